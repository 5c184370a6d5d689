//! Where cables were before they moved. The rest of the baseline follows a cable to its new place at once.

use std::collections::{BTreeMap, BTreeSet};

use fabricwatch_model::subnet::names::is_placeholder;
use fabricwatch_model::subnet::{Attachment, End, Guid, Link, Topology};
use serde::{Deserialize, Serialize};

use super::SubnetBaseline;
use super::subnet_cabling::uplinks;
use crate::baseline::Facts;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Cabling {
    /// By node and port, at both ends of each cable that has moved.
    former: BTreeMap<Guid, BTreeMap<u8, Former>>,
    /// The switches that were accepted with fewer uplinks than similar switches, and how many they have.
    uplinks: BTreeMap<Guid, usize>,
}

/// Where a port used to lead.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Former {
    pub peer: End,
    pub name: String,
}

impl Cabling {
    pub fn is_empty(&self) -> bool {
        self.former.is_empty() && self.uplinks.is_empty()
    }

    fn forget(&mut self, end: End) -> Option<Former> {
        let ports = self.former.get_mut(&end.guid)?;
        let former = ports.remove(&end.port);
        if ports.is_empty() {
            self.former.remove(&end.guid);
        }
        former
    }

    fn each(&self) -> impl Iterator<Item = (End, &Former)> {
        self.former
            .iter()
            .flat_map(|(&guid, ports)| ports.iter().map(move |(&port, former)| (End { guid, port }, former)))
    }

    /// For a switch that takes the place of another.
    pub fn hand_over(&mut self, old: Guid, new: Guid) {
        let (ports, uplinks) = (self.former.remove(&old), self.uplinks.remove(&old));
        self.former.extend(ports.map(|ports| (new, ports)));
        self.uplinks.extend(uplinks.map(|uplinks| (new, uplinks)));
        for former in self.former.values_mut().flat_map(BTreeMap::values_mut) {
            if former.peer.guid == old {
                former.peer.guid = new;
            }
        }
    }
}

impl SubnetBaseline {
    pub(super) fn former(&self, end: End) -> Option<&Former> {
        self.cabling.former.get(&end.guid)?.get(&end.port)
    }

    /// Call it with all links of a sweep, before any of them is learnt.
    pub(super) fn note_moves(&mut self, subnet: &Topology, links: &[Link]) {
        let nodes = &self.nodes;
        self.cabling.former.retain(|guid, _| nodes.contains_key(guid));
        self.cabling.uplinks.retain(|guid, _| nodes.contains_key(guid));
        for [near, far] in links.iter().map(|link| link.ends.map(|at| at.end())) {
            // The cable is moving back to its original port. Do not remember the wrong port that it leaves.
            if self.former(near).is_some_and(|former| former.peer == far) {
                continue;
            }
            for (end, now) in [(near, far), (far, near)] {
                // A displaced entry only pairs two ports that were left empty. No real cable ever joined them.
                let Some(peer) = self
                    .cable(end)
                    .filter(|cable| !cable.displaced && cable.peer != now)
                    .map(|cable| cable.peer)
                else {
                    continue;
                };
                for (end, peer) in [(end, peer), (peer, end)] {
                    let name = self.name(peer.guid).to_owned();
                    self.cabling
                        .former
                        .entry(end.guid)
                        .or_default()
                        .entry(end.port)
                        .or_insert(Former { peer, name });
                }
            }
        }
        let is_settled = |link: &&Link| {
            let [near, far] = link.ends;
            self.is_in_place(subnet, near, far) || self.is_in_place(subnet, far, near)
        };
        for at in links.iter().filter(is_settled).flat_map(|link| link.ends).collect::<Vec<_>>() {
            self.cabling.forget(at.end());
        }
    }

    /// Whether `far` is what `near` used to lead to, or has replaced that.
    fn is_in_place(&self, subnet: &Topology, near: Attachment, far: Attachment) -> bool {
        let Some(Former { peer, name }) = self.former(near.end()) else { return false };
        let old = subnet.node(peer.guid);
        let is_new = !self.nodes.contains_key(&far.node.guid) && (!far.node.is_switch() || old.is_none());
        // A card that came from another host takes this host's name.
        let took_its_name =
            !is_placeholder(name) && far.node.name == *name && old.is_none_or(|old| old.name != *name);
        *peer == far.end() || is_new || took_its_name
    }

    /// Cables to other switches whose removal was accepted.
    pub(super) fn retired_uplinks(&self, guid: Guid) -> usize {
        let cables = self.nodes.get(&guid).into_iter().flat_map(|node| &node.cables);
        cables
            .filter(|(port, cable)| {
                self.is_switch(cable.peer.guid) && self.cable(End { guid, port: **port }).is_none()
            })
            .count()
    }

    pub(super) fn accepts_uplinks(&self, guid: Guid, uplinks: usize) -> bool {
        self.cabling.uplinks.get(&guid).is_some_and(|accepted| uplinks >= *accepted)
    }

    /// Accepts the current position of some cables. Accepting one of two swapped cables accepts both.
    pub(super) fn accept_cabling(&mut self, subnets: &[Topology], is_meant: impl Fn(End) -> bool) {
        let meant = self
            .cabling
            .each()
            .map(|(end, _)| end)
            .filter(|end| is_meant(*end) || self.peer(*end).is_some_and(&is_meant));
        for end in meant.collect::<BTreeSet<_>>() {
            let left = self.cabling.forget(end).map(|former| former.peer);
            // If a third cable is now in the port that this one left, it keeps its own record of where it belongs.
            if let Some(left) = left.filter(|left| self.former(*left).is_some_and(|back| back.peer == end)) {
                self.cabling.forget(left);
            }
        }
        for short in subnets.iter().flat_map(|subnet| uplinks::shortfalls(subnet, self)).collect::<Vec<_>>() {
            // Port 0 stands for the switch itself.
            if is_meant(End { guid: short.guid, port: 0 }) {
                self.cabling.uplinks.insert(short.guid, short.uplinks);
            }
        }
    }

    pub(super) fn describe_cabling(&self, facts: &mut Facts) {
        for (end, former) in self.cabling.each() {
            if self.peer(end).is_some_and(|peer| self.ends(end, peer).subject() == end) {
                facts.add(
                    &end.to_string(),
                    "earlier far end",
                    Some(former.peer.describe(&former.name)),
                    "forgotten",
                );
            } else if let Some(peer) = self.peer(end).filter(|peer| self.former(*peer).is_none()) {
                facts.add(
                    &peer.to_string(),
                    "earlier place",
                    Some(former.peer.describe(&former.name)),
                    "forgotten",
                );
            }
        }
        for (guid, uplinks) in &self.cabling.uplinks {
            facts.add(
                &guid.to_string(),
                "expected uplinks",
                Some(uplinks.to_string()),
                "as on similar switches",
            );
        }
    }
}
