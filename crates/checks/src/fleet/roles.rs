//! Sorts hosts into kinds: by name where the names follow a scheme, and then by their cards.
//!
//! The hard case is a host whose cards differ from the rest. It either has a different role, or is exactly the outlier
//! that we are looking for. [`Build::is_odd_one_of`] decides.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use fabricwatch_model::inventory::{Inventory, PortRow};

use super::Kind;
use super::cards::cards;
use super::vote::is_rare;

/// A build is compared with only this many more common ones, which keeps the cost linear.
const MOST_CANDIDATES: usize = 32;

pub fn kinds(hosts: &[Inventory]) -> Vec<Kind> {
    let families = families(hosts);
    let names_tell_roles = families.len() > 1;
    let of_family = |(stem, members): (String, Vec<usize>)| {
        kinds_by_cards(hosts, &members, names_tell_roles && !stem.is_empty())
    };
    let mut kinds: Vec<_> = families.into_iter().flat_map(of_family).collect();
    kinds.iter_mut().for_each(|kind| kind.hosts.sort_unstable());
    kinds.sort_by_key(|kind| (Reverse(kind.hosts.len()), kind.hosts[0]));
    kinds
}

/// `gpu` for `gpu017.example.org`. Empty for a name without a number, or with a single letter before it, which is as
/// often a rack as a role.
fn stem(name: &str) -> String {
    let label = name.split('.').next().unwrap_or(name);
    let before_number = label.find(|c: char| c.is_ascii_digit()).map_or("", |digit| &label[..digit]);
    let stem = before_number.trim_end_matches(['-', '_']);
    if stem.len() > 1 { stem.to_lowercase() } else { String::new() }
}

/// The hosts by the stem of their name. Unless most hosts share theirs with another, names say nothing.
fn families(hosts: &[Inventory]) -> BTreeMap<String, Vec<usize>> {
    let mut families: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for (index, host) in hosts.iter().enumerate() {
        families.entry(stem(&host.host.name)).or_default().push(index);
    }
    let series = families.iter().filter(|(stem, members)| !stem.is_empty() && members.len() > 1);
    if series.map(|(_, members)| members.len()).sum::<usize>() * 2 > hosts.len() {
        return families;
    }
    BTreeMap::from([(String::new(), (0..hosts.len()).collect())])
}

fn kinds_by_cards(hosts: &[Inventory], members: &[usize], is_named_role: bool) -> Vec<Kind> {
    let mut builds: BTreeMap<Cards, Build> = BTreeMap::new();
    for index in members {
        let host = &hosts[*index];
        let own = Vec::from_iter(cards(host).into_values());
        let mut counts = Cards::new();
        for card in &own {
            *counts.entry((card.model.as_deref(), card.link_layer.as_deref())).or_default() += 1;
        }
        let build = builds.entry(counts.clone()).or_insert(Build { cards: counts, ..Build::default() });
        build.add(*index, host, &own);
    }
    let mut builds = Vec::from_iter(builds.into_values());
    builds.sort_by_key(|build| Reverse(build.hosts.len()));

    let mut kinds: Vec<(Build, Vec<usize>)> = Vec::new();
    for build in builds {
        let candidates = kinds.iter_mut().take(MOST_CANDIDATES);
        let fitting = candidates.filter(|(usual, _)| build.is_odd_one_of(usual, is_named_role));
        match fitting.min_by_key(|(usual, _)| build.changes_from(usual)) {
            Some((_, odd_hosts)) => odd_hosts.extend(build.hosts),
            None => kinds.push((build, Vec::new())),
        }
    }
    let kind = |(build, odd_hosts): (Build, Vec<usize>)| Kind {
        description: build.description(),
        hosts: [build.hosts, odd_hosts].concat(),
    };
    kinds.into_iter().map(kind).collect()
}

/// How many cards there are of each model and link layer.
type Cards<'a> = BTreeMap<(Option<&'a str>, Option<&'a str>), usize>;

/// The hosts that have the same cards, and all that any of them has.
#[derive(Default)]
struct Build<'a> {
    cards: Cards<'a>,
    hosts: Vec<usize>,
    boards: BTreeSet<&'a str>,
    pci_addresses: BTreeSet<&'a str>,
    mountpoints: BTreeSet<&'a str>,
}

impl<'a> Build<'a> {
    fn add(&mut self, index: usize, host: &'a Inventory, cards: &[&'a PortRow]) {
        self.hosts.push(index);
        self.boards.extend(cards.iter().filter_map(|card| card.board.as_deref()));
        self.pci_addresses.extend(cards.iter().filter_map(|card| card.pci_address.as_deref()));
        let fixed = host.mounts.iter().flatten().filter(|mount| !mount.on_demand);
        self.mountpoints.extend(fixed.map(|mount| mount.mountpoint.as_str()));
    }

    fn size(&self) -> usize {
        self.cards.values().sum()
    }

    /// How many of our cards the other build lacks.
    fn cards_beyond(&self, other: &Self) -> usize {
        self.cards
            .iter()
            .map(|(card, count)| count.saturating_sub(*other.cards.get(card).unwrap_or(&0)))
            .sum()
    }

    /// How many cards were taken out, put in or exchanged.
    fn changes_from(&self, usual: &Self) -> usize {
        self.cards_beyond(usual).max(usual.cards_beyond(self))
    }

    /// Whether these hosts should have the same cards as the more numerous `usual` ones. The more their cards differ,
    /// the more other evidence is needed. `is_named_role` is true if their names suggest the same role.
    fn is_odd_one_of(&self, usual: &Self, is_named_role: bool) -> bool {
        let (few, many) = (self.hosts.len(), usual.hosts.len());
        if !is_rare(few, many) || usual.size() == 0 {
            return false;
        }
        // A small difference, such as seven cards instead of eight, is a fault and not a design.
        if self.changes_from(usual) * 4 <= usual.size() {
            return true;
        }
        // Hosts break one at a time. If many differ in the same way, they were bought that way.
        if few > 1 && few * 5 > many {
            return false;
        }
        let has_no_mount_of_its_own = self.mountpoints.is_subset(&usual.mountpoints);
        let is_same_machine = self.boards.is_subset(&usual.boards)
            && (self.pci_addresses.is_empty() || !self.pci_addresses.is_disjoint(&usual.pci_addresses));
        if self.cards_beyond(usual) == 0 {
            let has_half = self.size() * 2 >= usual.size();
            is_named_role || has_no_mount_of_its_own && (self.size() == 0 || has_half && is_same_machine)
        } else if self.size() == usual.size() {
            // Cards of another model on the same fabric, or the same cards set to another link layer.
            let models = |build: &Self| BTreeSet::from_iter(build.cards.keys().map(|(model, _)| *model));
            let layers = |build: &Self| BTreeSet::from_iter(build.cards.keys().map(|(_, layer)| *layer));
            let is_alike = models(self) == models(usual) || layers(self) == layers(usual);
            is_alike && (is_named_role || has_no_mount_of_its_own)
        } else {
            is_named_role && self.changes_from(usual) == 1
        }
    }

    fn description(&self) -> String {
        if self.cards.is_empty() {
            return "no RDMA card".into();
        }
        let parts = self.cards.iter().map(|((model, layer), count)| {
            let layer = layer.map(|layer| format!(" ({layer})")).unwrap_or_default();
            format!("{count} x {}{layer}", model.unwrap_or("card"))
        });
        parts.collect::<Vec<_>>().join(", ")
    }
}
