//! What the network configuration asks of each interface, and which file has the last word.

use std::collections::BTreeMap;

use glob::Pattern;
use serde::{Deserialize, Serialize};

use super::Unreadable;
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
    pub mode: Option<Intent<IpoibMode>>,
    pub mtu: Option<Intent<u32>>,
    /// Whether it is started at boot.
    pub at_boot: Option<Intent<bool>>,
    /// Where it is given a static address.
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
        // A profile left behind by another manager says nothing against the one that is started.
        let starts = |profile: &DeclaredInterface| profile.at_boot.as_ref().map(|boot| boot.value);
        if profiles.iter().any(|profile| starts(profile) == Some(true)) {
            profiles.retain(|profile| starts(profile) != Some(false));
        }
        let mut declared = DeclaredInterface {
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

/// The part of an address that lasts. Of IPoIB's 20 bytes that is the last 8, the port GUID: the flags and
/// the queue pair number change with the mode and from boot to boot.
fn identity(address: &str) -> String {
    let bytes: Vec<&str> = address.trim().split([':', '-']).collect();
    bytes[bytes.len().saturating_sub(8)..].join(":").to_ascii_lowercase()
}
