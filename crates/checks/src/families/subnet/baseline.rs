//! The remembered topology. GUIDs are unique in the world, so all subnets share one map, and it does not
//! matter which local port a sweep left by.

use std::collections::{BTreeMap, BTreeSet};

use fabricwatch_model::Snapshot;
use fabricwatch_model::subnet::names::is_placeholder;
use fabricwatch_model::subnet::{self, End, Guid, Link, LinkRate, ManagerState, NodeKind, Topology};
use serde::{Deserialize, Serialize};

use super::moves::Cabling;
use super::{Ends, has_master};
use crate::baseline::Departures;
use crate::baseline::switches::SwitchBaseline;
use crate::maintenance::Cover;

/// More than a subnet can address.
pub(super) const MAX_NODES: usize = 1 << 16;
/// With more local ports than this, those that no longer sweep are forgotten.
const MAX_MASTERS: usize = 1024;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct SubnetBaseline {
    pub(super) nodes: BTreeMap<Guid, Node>,
    /// By the local port that sweeps.
    pub(super) masters: BTreeMap<String, Master>,
    #[serde(skip_serializing_if = "Departures::is_empty")]
    unseen: Departures<Guid>,
    #[serde(skip_serializing_if = "Cabling::is_empty")]
    pub(super) cabling: Cabling,
    #[serde(skip_serializing_if = "SwitchBaseline::is_empty")]
    pub(crate) switches: SwitchBaseline,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Node {
    pub name: String,
    pub kind: NodeKind,
    /// By port. Each cable is kept at both of its ends, unless another has taken one of them.
    pub cables: BTreeMap<u8, Cable>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Cable {
    pub peer: End,
    pub best: Option<LinkRate>,
    /// Its absence was accepted. It may be down, and is kept only to remember its rate.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    accepted: bool,
    /// Another cable took its place. Its ends are the ports that this left empty.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub displaced: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Master {
    pub at: End,
    /// The master before it, and when the change was seen, in seconds since the Unix epoch.
    pub replaced: Option<(End, u64)>,
}

impl SubnetBaseline {
    /// The cable that should be at a port.
    pub(super) fn cable(&self, end: End) -> Option<&Cable> {
        self.stored(end).filter(|cable| !cable.accepted)
    }

    /// The far end of the cable that a port last had, even if that may be down.
    pub(crate) fn peer(&self, end: End) -> Option<End> {
        self.stored(end).map(|cable| cable.peer)
    }

    fn stored(&self, end: End) -> Option<&Cable> {
        self.nodes.get(&end.guid)?.cables.get(&end.port)
    }

    pub(crate) fn name(&self, guid: Guid) -> &str {
        self.nodes.get(&guid).map_or("", |node| &node.name)
    }

    /// A host that had a name, and is too early in its boot to have given it to its adapter again.
    pub(super) fn is_booting(&self, node: &subnet::Node) -> bool {
        !node.is_switch() && is_placeholder(&node.name) && !is_placeholder(self.name(node.guid))
    }

    /// A node's name, which a host keeps while it boots.
    pub(super) fn lasting_name<'a>(&'a self, node: &'a subnet::Node) -> &'a str {
        if self.is_booting(node) { self.name(node.guid) } else { &node.name }
    }

    pub(crate) fn is_switch(&self, guid: Guid) -> bool {
        self.nodes.get(&guid).is_some_and(|node| node.kind == NodeKind::Switch)
    }

    /// A node's cables, each as its own end and the far one.
    pub(crate) fn cables_of(&self, guid: Guid) -> impl Iterator<Item = (End, End)> {
        let cables = self.nodes.get(&guid).into_iter().flat_map(|node| &node.cables);
        cables
            .filter(|(_, cable)| !cable.accepted)
            .map(move |(&port, cable)| (End { guid, port }, cable.peer))
    }

    /// In the order that a link of a sweep has.
    pub(crate) fn ends(&self, a: End, b: End) -> Ends<'_> {
        let mut ends = [a, b];
        ends.sort_by_key(|end| (self.nodes.get(&end.guid).map(|node| node.kind), *end));
        Ends(ends.map(|end| (end, self.name(end.guid))))
    }

    pub(crate) fn observe(&mut self, snapshot: &Snapshot, work: &Cover) {
        let Some(subnets) = snapshot.subnet.latest.get() else { return };
        self.follow_replaced_switches(subnets);
        self.make_room(subnets);
        let is_worked_on = |end: End| !work.is_empty() && work.has(&end.to_string());
        for subnet in subnets {
            let links = subnet.links().filter(|link| !link.ends.iter().any(|at| is_worked_on(at.end())));
            let links: Vec<_> = links.collect();
            self.note_moves(subnet, &links);
            links.into_iter().for_each(|link| self.observe_link(link));
            if !self.masters.get(&subnet.name()).is_some_and(|master| is_worked_on(master.at)) {
                self.observe_master(subnet, snapshot.time);
            }
        }
    }

    fn make_room(&mut self, subnets: &[Topology]) {
        let seen = BTreeSet::from_iter(subnets.iter().flat_map(|subnet| &subnet.nodes).map(|node| node.guid));
        let gone = BTreeSet::from_iter(self.nodes.keys().copied().filter(|guid| !seen.contains(guid)));
        let excess = (seen.len() + gone.len()).saturating_sub(MAX_NODES);
        for guid in self.unseen.evict(gone, excess) {
            let ports = Vec::from_iter(
                self.nodes.get(&guid).into_iter().flat_map(|node| node.cables.keys().copied()),
            );
            for port in ports {
                self.take_cable(End { guid, port });
            }
            self.nodes.remove(&guid);
        }
        if self.masters.len() > MAX_MASTERS {
            self.masters.retain(|name, _| subnets.iter().any(|subnet| subnet.name() == *name));
        }
    }

    /// Updates the baseline for a link that is new. It replaces one cable that was at its ports, so a moved cable or a
    /// replaced card is not reported as lost. If it displaces a second cable, that one is still expected. So is a link
    /// between switches whose port now leads to a host.
    ///
    /// Returns the best rate of the cable that was moved, if that joined the same nodes.
    fn replace_cables(&mut self, link: &Link) -> Option<LinkRate> {
        let [near, far] = link.ends.map(|at| at.end());
        let old = [near, far].map(|end| self.take_cable(end).map(|cable| (end, cable)));
        let old = Vec::from_iter(old.into_iter().flatten());
        let best_between = |a: End, b: End| {
            let joins = |x: End, y: End| [(x.guid, y.guid), (y.guid, x.guid)].contains(&(a.guid, b.guid));
            let rates =
                old.iter().filter(|(end, cable)| joins(*end, cable.peer)).filter_map(|(_, cable)| cable.best);
            rates.reduce(|slowest, rate| if rate.is_below(slowest) { rate } else { slowest })
        };
        let to_a_host = link.ends.iter().any(|at| !at.node.is_switch());
        let owed = match old[..] {
            [(_, first), (_, second)] => Some((first.peer, second.peer)),
            [(end, cable)] if to_a_host && self.is_switch(end.guid) && self.is_switch(cable.peer.guid) => {
                Some((end, cable.peer))
            }
            _ => None,
        };
        if let Some((a, b)) = owed.filter(|(a, b)| self.is_switch(a.guid) || self.is_switch(b.guid)) {
            let accepted = old.iter().any(|(_, cable)| cable.accepted);
            let best = best_between(a, b);
            for (end, peer) in [(a, b), (b, a)].into_iter().filter(|(end, _)| ![near, far].contains(end)) {
                if let Some(node) = self.nodes.get_mut(&end.guid) {
                    node.cables.entry(end.port).or_insert(Cable { peer, best, accepted, displaced: true });
                }
            }
        }
        old.iter().for_each(|(_, cable)| self.forget_if_bare(cable.peer.guid));
        best_between(near, far)
    }

    fn observe_link(&mut self, link: Link) {
        let [near, far] = link.ends;
        let peers = link.ends.map(|at| self.stored(at.end()).map(|cable| cable.peer));
        let mut best = None;
        if peers != [Some(far.end()), Some(near.end())] {
            best = self.replace_cables(&link);
            let newcomers = link.ends.iter().filter(|at| !self.nodes.contains_key(&at.node.guid)).count();
            if self.nodes.len() + newcomers > MAX_NODES {
                return;
            }
        }
        for (near, far) in [(near, far), (far, near)] {
            let is_named = !near.node.name.is_empty() && !self.is_booting(near.node);
            let node = self.nodes.entry(near.node.guid).or_default();
            node.kind = near.node.kind;
            if is_named {
                node.name.clone_from(&near.node.name);
            }
            let new = Cable { peer: far.end(), best, accepted: false, displaced: false };
            let cable = node.cables.entry(near.port.number).or_insert(new);
            *cable = Cable { best: cable.best, ..new };
            if let Some(rate) = link.rate().filter(|rate| cable.best.is_none_or(|best| best.is_below(*rate)))
            {
                cable.best = Some(rate);
            }
        }
    }

    fn observe_master(&mut self, subnet: &Topology, time: u64) {
        let mut masters = subnet.managers.iter().filter(|manager| manager.state == ManagerState::Master);
        if let (Some(only), None) = (masters.next(), masters.next()) {
            let master = self.masters.entry(subnet.name()).or_insert(Master { at: only.at, replaced: None });
            if master.at != only.at {
                *master = Master { at: only.at, replaced: Some((master.at, time)) };
            }
        }
    }

    /// Removes a cable from both of its ends.
    fn take_cable(&mut self, end: End) -> Option<Cable> {
        let cable = self.nodes.get_mut(&end.guid)?.cables.remove(&end.port)?;
        if self.stored(cable.peer).is_some_and(|back| back.peer == end) {
            self.nodes.get_mut(&cable.peer.guid)?.cables.remove(&cable.peer.port);
        }
        Some(cable)
    }

    fn forget_if_bare(&mut self, guid: Guid) {
        if self.nodes.get(&guid).is_some_and(|node| node.cables.is_empty()) {
            self.nodes.remove(&guid);
        }
    }

    /// Accepts a cable, a node's cables or a change of master, or with no subject all that was swept. A cable
    /// that works takes its present rate. Any other may stay down, and keeps its best.
    pub(crate) fn accept(&mut self, snapshot: &Snapshot, subject: Option<&str>) -> Vec<String> {
        let subnets = snapshot.subnet.latest.get().map_or(&[][..], Vec::as_slice);
        let named = subject.and_then(|subject| match subject.split_once('/') {
            Some((guid, port)) => Some((guid.parse::<Guid>().ok()?, Some(port.parse::<u8>().ok()?))),
            None => Some((subject.parse().ok()?, None)),
        });
        let is_meant = |end: End| match subject {
            Some(_) => {
                named.is_some_and(|(guid, port)| guid == end.guid && port.is_none_or(|port| port == end.port))
            }
            None => subnets.iter().any(|subnet| subnet.at(end).is_some()),
        };
        self.accept_cabling(subnets, is_meant);
        let mut working = BTreeMap::new();
        for subnet in subnets {
            let is_managed = has_master(subnet);
            let is_settled = |link: &Link| !is_managed || link.state().is_some_and(|state| state.is_active());
            for link in subnet.links().filter(is_settled) {
                working.extend(link.ends.map(|at| (at.end(), link.rate())));
            }
        }

        let mut found = false;
        for (&guid, node) in &mut self.nodes {
            for (&port, cable) in &mut node.cables {
                let end = End { guid, port };
                if is_meant(end) || is_meant(cable.peer) {
                    found = true;
                    cable.accepted = !working.contains_key(&end);
                    cable.best = working.get(&end).copied().flatten().or(cable.best);
                }
            }
        }
        let Some(subject) = subject else {
            let swept = subnets.iter().map(Topology::name);
            return swept.filter(|name| self.masters.remove(name).is_some()).collect();
        };
        found |= self.masters.remove(subject).is_some();
        found.then(|| subject.to_owned()).into_iter().collect()
    }
}
