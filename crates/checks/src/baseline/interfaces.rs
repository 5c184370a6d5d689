//! The baseline of IPoIB interfaces and of bonds.

use std::collections::{BTreeMap, BTreeSet};

use fabricwatch_model::Snapshot;
use serde::{Deserialize, Serialize};

use super::Departures;

/// Ports and bonds that are there are always kept. Of those that are gone, each list keeps this many.
const MAX_GONE: usize = 1024;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct InterfaceBaseline {
    /// The IPoIB interfaces that have had a carrier: by port and partition, the name that each last had.
    pub ipoib: BTreeMap<String, BTreeMap<u16, String>>,
    /// The IPoIB interfaces, by name, that may be down although the same interface is up on other cards.
    pub accepted: BTreeSet<String>,
    /// Each bond's members, with their best speed in Mb/s.
    pub bonds: BTreeMap<String, BTreeMap<String, Option<u32>>>,
    #[serde(skip_serializing_if = "Departures::is_empty")]
    pub gone_ports: Departures<String>,
    #[serde(skip_serializing_if = "Departures::is_empty")]
    pub gone_bonds: Departures<String>,
}

impl InterfaceBaseline {
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    /// `ports` has the keys of the ports that are there.
    pub(crate) fn forget_long_gone(&mut self, snapshot: &Snapshot, ports: &BTreeSet<String>) {
        let exists = |name: &String| snapshot.interfaces.contains_key(name);
        trim(&mut self.ipoib, &mut self.gone_ports, |key| ports.contains(key));
        trim(&mut self.bonds, &mut self.gone_bonds, exists);
        if self.accepted.len() > MAX_GONE {
            self.accepted.retain(exists);
        }
    }

    pub(crate) fn observe_bonds(&mut self, snapshot: &Snapshot) {
        for (bond, netdev) in &snapshot.interfaces {
            let Some(members) = netdev.state.get().and_then(|bond| bond.members.as_ref()) else { continue };
            let known = self.bonds.entry(bond.clone()).or_default();
            // With as many members as before, one that has gone was renamed or replaced.
            if members.len() >= known.len() {
                known.retain(|name, _| members.contains(name));
                for name in members {
                    known.entry(name.clone()).or_default();
                }
            }
            for (name, best) in known {
                let speed = snapshot.interface(name).and_then(|member| member.speed.value());
                *best = speed.map(|speed| speed.0).max(*best);
            }
        }
    }

    /// A bond can be accepted by its own name, or by that of its RDMA port or device.
    pub(crate) fn accept_bonds(&mut self, snapshot: &Snapshot, subject: Option<&str>) -> Vec<String> {
        let named = snapshot
            .ports()
            .filter(|view| subject.is_some_and(|name| name == view.subject() || name == view.device.name));
        let under = Vec::from_iter(named.filter_map(|view| Some(snapshot.bond_under(view)?.0)));
        let is_meant = |bond: &str| subject.is_none_or(|name| name == bond) || under.contains(&bond);
        let matched = self.bonds.keys().filter(|bond| is_meant(bond)).cloned().collect();
        for (bond, known) in self.bonds.iter_mut().filter(|(bond, _)| is_meant(bond)) {
            let Some(members) = snapshot.interface(bond).and_then(|bond| bond.members.as_ref()) else {
                continue;
            };
            known.retain(|name, _| members.contains(name));
            for (name, best) in known {
                // A member that is down has no speed, and keeps its best.
                let speed = snapshot.interface(name).and_then(|member| member.speed.value());
                *best = speed.map(|speed| speed.0).or(*best);
            }
        }
        matched
    }
}

fn trim<V>(
    known: &mut BTreeMap<String, V>,
    order: &mut Departures<String>,
    exists: impl Fn(&String) -> bool,
) {
    let gone = BTreeSet::from_iter(known.keys().filter(|key| !exists(key)).cloned());
    let excess = gone.len().saturating_sub(MAX_GONE);
    for key in order.evict(gone, excess) {
        known.remove(&key);
    }
}
