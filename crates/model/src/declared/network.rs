//! What the network configuration asks of each interface, and which file wins when they disagree.

use std::collections::{BTreeMap, BTreeSet};

use glob::Pattern;
use serde::{Deserialize, Serialize};

use super::{InterfaceKind, StartedInterface, Unreadable};
use crate::{Intent, Source};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum IpoibMode {
    Datagram,
    Connected,
}

impl IpoibMode {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Datagram => "datagram",
            Self::Connected => "connected",
        }
    }
}

/// What the network configuration asks of one interface. Its own file outranks openib.conf.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct DeclaredInterface {
    /// The type that its profile states.
    pub kind: Option<InterfaceKind>,
    pub mode: Option<Intent<IpoibMode>>,
    pub mtu: Option<Intent<u32>>,
    /// Whether it is started at boot.
    pub at_boot: Option<Intent<bool>>,
    /// The line that gives it a static address, if any.
    pub addressed: Option<Source>,
}

/// The files that configure interfaces.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct DeclaredNetwork {
    /// What openib.conf asks of every IPoIB interface. Its MTU is meant for connected mode.
    pub ipoib: DeclaredInterface,
    pub profiles: Profiles,
    pub unreadable: Vec<Unreadable>,
}

impl DeclaredNetwork {
    /// `address` is the hardware address as sysfs prints it.
    pub fn interface(&self, name: &str, address: Option<&str>) -> DeclaredInterface {
        let ipoib = address.is_none_or(is_ipoib);
        let mut profiles = self.profiles.matching(name, address, ipoib);
        // A leftover profile of another network manager must not override the profile that is started.
        let starts = |profile: &DeclaredInterface| profile.at_boot.as_ref().map(|boot| boot.value);
        if profiles.iter().any(|profile| starts(profile) == Some(true)) {
            profiles.retain(|profile| starts(profile) != Some(false));
        }
        let mut declared = DeclaredInterface {
            kind: profiles.iter().find_map(|profile| profile.kind),
            mode: profiles.iter().find_map(|profile| profile.mode.clone()),
            mtu: profiles.iter().find_map(|profile| profile.mtu.clone()),
            at_boot: profiles.iter().find_map(|profile| profile.at_boot.clone()),
            addressed: profiles.iter().find_map(|profile| profile.addressed.clone()),
        };
        if ipoib {
            declared.mode = declared.mode.or_else(|| self.ipoib.mode.clone());
            declared.at_boot = declared.at_boot.or_else(|| self.ipoib.at_boot.clone());
            if declared.mode.as_ref().is_some_and(|mode| mode.value == IpoibMode::Connected) {
                declared.mtu = declared.mtu.or_else(|| self.ipoib.mtu.clone());
            }
        }
        declared
    }

    /// The interfaces that the administrator's profiles start at boot, by name, each with its strongest profile.
    pub fn started_at_boot(&self) -> Vec<StartedInterface> {
        let mut profiles = Vec::from_iter(&self.profiles.all);
        profiles.sort_by_key(|(manager, ..)| *manager);
        let mut seen = BTreeSet::new();
        let mut started = BTreeMap::new();
        for (manager, matcher, declared) in profiles {
            let Some(name) = matcher.label() else { continue };
            let is_first = seen.insert((manager, name));
            let Some(boot) = declared.at_boot.as_ref().filter(|boot| boot.value && is_first) else {
                continue;
            };
            if !is_stock(&boot.source) {
                started.entry(name).or_insert_with(|| StartedInterface {
                    name: name.to_owned(),
                    kind: kind(name, matcher, declared),
                    source: boot.source.clone(),
                    addressed: declared.addressed.is_some(),
                    matcher: matcher.clone(),
                });
            }
        }
        started.into_values().collect()
    }
}

fn is_stock(source: &Source) -> bool {
    matches!(source, Source::File { path, .. } if path.starts_with("/usr/") || path.starts_with("/lib/"))
}

/// Signs of IPoIB win over a type of Ethernet, because people copy that type from other profiles and netplan requires
/// it.
fn kind(name: &str, matcher: &Matcher, declared: &DeclaredInterface) -> InterfaceKind {
    let by_name = InterfaceKind::of_name(name);
    let has_guid = matcher.addresses.iter().any(|address| address.split(':').count() == 8);
    match declared.kind {
        Some(stated) if stated != InterfaceKind::Ethernet => stated,
        _ if by_name == InterfaceKind::Bond => by_name,
        _ if declared.mode.is_some() || has_guid || matcher.ipoib == Some(true) => InterfaceKind::Ipoib,
        Some(stated) if by_name == InterfaceKind::Other => stated,
        _ => by_name,
    }
}

/// The kinds of file that describe an interface, strongest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Manager {
    Netplan,
    NetworkManager,
    Ifcfg,
    Networkd,
    NetworkdDevice,
    Ifupdown,
}

/// The interfaces that a profile is for. Every condition that is given must hold.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Matcher {
    pub names: Vec<Pattern>,
    pub except_names: Vec<Pattern>,
    /// Hardware addresses, as colon-separated hex.
    pub addresses: Vec<String>,
    /// Only IPoIB interfaces, or only the others.
    pub ipoib: Option<bool>,
}

impl Matcher {
    pub fn named(name: &str) -> Self {
        Self { names: Pattern::new(&Pattern::escape(name)).into_iter().collect(), ..Self::default() }
    }

    pub fn addressed(address: &str) -> Self {
        Self { addresses: vec![address.to_owned()], ..Self::default() }
    }

    /// Whether it lists its interfaces by name, without wildcards.
    pub fn is_literal(&self) -> bool {
        !self.names.is_empty() && self.names.iter().all(|name| !name.as_str().contains(['*', '?', '[']))
    }

    /// The first name or pattern, or else the first address.
    fn label(&self) -> Option<&str> {
        self.names.first().map(Pattern::as_str).or(self.addresses.first().map(String::as_str))
    }

    pub(super) fn may_match(&self, name: &str, address: Option<&str>) -> bool {
        let identity = address.map(identity).or_else(|| self.addresses.first().cloned());
        self.matches(name, identity.as_deref(), self.ipoib.unwrap_or_default())
    }

    fn matches(&self, name: &str, identity: Option<&str>, ipoib: bool) -> bool {
        // A partition or a VLAN (`ib0.8001`) has its parent's address, so that alone does not select it.
        let inherited = self.names.is_empty() && name.contains('.');
        (self.names.is_empty() || self.names.iter().any(|pattern| pattern.matches(name)))
            && !self.except_names.iter().any(|pattern| pattern.matches(name))
            && (self.addresses.is_empty()
                || !inherited && self.addresses.iter().any(|a| Some(&**a) == identity))
            && self.ipoib.is_none_or(|wanted| wanted == ipoib)
    }
}

/// Every manager's profiles, indexed by name and address.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Profiles {
    all: Vec<(Manager, Matcher, DeclaredInterface)>,
    by_name: BTreeMap<String, Vec<usize>>,
    by_address: BTreeMap<String, Vec<usize>>,
    by_pattern: Vec<usize>,
}

impl Profiles {
    /// Of one manager's profiles that match an interface, the first added applies.
    pub fn push(&mut self, manager: Manager, mut matcher: Matcher, declared: DeclaredInterface) {
        let index = self.all.len();
        matcher.addresses = matcher.addresses.iter().map(|address| identity(address)).collect();
        if matcher.is_literal() {
            for name in &matcher.names {
                self.by_name.entry(name.as_str().to_owned()).or_default().push(index);
            }
        } else if matcher.addresses.is_empty() {
            self.by_pattern.push(index);
        } else {
            for address in &matcher.addresses {
                self.by_address.entry(address.clone()).or_default().push(index);
            }
        }
        self.all.push((manager, matcher, declared));
    }

    /// At most one profile per manager, strongest first.
    fn matching(&self, name: &str, address: Option<&str>, ipoib: bool) -> Vec<&DeclaredInterface> {
        let identity = address.map(identity);
        let by_address = identity.as_ref().and_then(|identity| self.by_address.get(identity));
        let mut found: Vec<usize> = [self.by_name.get(name), by_address, Some(&self.by_pattern)]
            .into_iter()
            .flatten()
            .flatten()
            .copied()
            .filter(|&index| self.all[index].1.matches(name, identity.as_deref(), ipoib))
            .collect();
        found.sort_by_key(|&index| (self.all[index].0, index));
        found.dedup_by_key(|index| self.all[*index].0);
        found.into_iter().map(|index| &self.all[index].2).collect()
    }
}

fn is_ipoib(address: &str) -> bool {
    address.split(':').count() == 20
}

/// The part of a hardware address that never changes. Of IPoIB's 20 bytes that is the last 8, the port GUID: the flags
/// and the queue pair number change with the mode and from boot to boot.
fn identity(address: &str) -> String {
    let bytes: Vec<&str> = address.trim().split([':', '-']).collect();
    bytes[bytes.len().saturating_sub(8)..].join(":").to_ascii_lowercase()
}
