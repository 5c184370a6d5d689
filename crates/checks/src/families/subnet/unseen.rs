//! The nodes and cables that are in the baseline but were not in the last sweep.
//!
//! Only a port that answers "down" proves a loss. Whatever lies behind a port that did not answer may be healthy.

use std::collections::{BTreeMap, BTreeSet};

use fabricwatch_model::subnet::{End, Guid, Topology};

use super::{Ends, SubnetBaseline, link_at};
use crate::prelude::*;

/// Remembered nodes that were not reached, and are joined to each other.
#[derive(Default)]
pub(super) struct Island {
    pub nodes: BTreeSet<Guid>,
    /// Whether every cable to it is down.
    pub cut_off: bool,
}

/// A remembered cable with an end that is down.
pub(super) struct Loss {
    pub down: End,
    pub peer: End,
    /// The island that `peer` is on.
    pub island: Option<usize>,
}

#[derive(Default)]
pub(super) struct Unseen {
    pub islands: Vec<Island>,
    pub losses: Vec<Loss>,
    /// The subject of every remembered cable that the sweep did not cross.
    cables: BTreeSet<End>,
}

fn is_down(subnet: &Topology, end: End) -> bool {
    let port = subnet.at(end).map(|at| at.port);
    port.is_some_and(|port| port.peer.is_none() && port.status.is_some_and(|status| !status.state.has_link()))
}

impl Unseen {
    pub fn of(subnet: &Topology, baseline: &SubnetBaseline) -> Self {
        let mut unseen = Self::default();
        let mut island_of = BTreeMap::new();
        for near in subnet.ports().filter(|at| at.port.peer.is_none()).map(|at| at.end()) {
            let Some(peer) = baseline.cable(near).map(|cable| cable.peer) else { continue };
            let island = subnet.node(peer.guid).is_none().then(|| {
                island_of.get(&peer.guid).copied().unwrap_or_else(|| {
                    let (index, island) = (unseen.islands.len(), unseen.explore(peer.guid, subnet, baseline));
                    island_of.extend(island.nodes.iter().map(|guid| (*guid, index)));
                    unseen.islands.push(island);
                    index
                })
            });
            unseen.cables.insert(baseline.ends(near, peer).subject());
            if is_down(subnet, near) && !(is_down(subnet, peer) && peer < near) {
                unseen.losses.push(Loss { down: near, peer, island });
            }
        }
        unseen
    }

    /// Only switches are followed: an adapter's other ports may be on another subnet.
    fn explore(&mut self, start: Guid, subnet: &Topology, baseline: &SubnetBaseline) -> Island {
        let mut island = Island { nodes: [start].into(), cut_off: true };
        let mut waiting = vec![start];
        while let Some(guid) = waiting.pop() {
            for (near, far) in baseline.cables_of(guid).filter(|_| baseline.is_switch(guid)) {
                self.cables.insert(baseline.ends(near, far).subject());
                if subnet.node(far.guid).is_none() {
                    waiting.extend(island.nodes.insert(far.guid).then_some(far.guid));
                } else if subnet.at(far).is_some() {
                    island.cut_off &= is_down(subnet, far);
                }
            }
        }
        island
    }

    pub fn skip_cables(&self, out: &mut Verdicts, subnet: &Topology) {
        self.cables
            .iter()
            .for_each(|end| out.skip(link_at(subnet, *end), "the link is down or was not reached"));
    }

    /// Skips what may or may not be there.
    pub fn skip_doubtful(&self, out: &mut Verdicts, subnet: &Topology, baseline: &SubnetBaseline) {
        let lost = self.losses.iter().map(|loss| baseline.ends(loss.down, loss.peer));
        let lost: BTreeSet<_> = lost.map(|ends| Ends::subject(&ends)).collect();
        let nodes = self.islands.iter().filter(|island| !island.cut_off).flat_map(|island| &island.nodes);
        let switches =
            nodes.filter(|guid| baseline.is_switch(**guid)).map(|guid| super::switch(subnet, *guid));
        for unseen in self.cables.difference(&lost).map(|end| link_at(subnet, *end)).chain(switches) {
            out.skip(unseen, "it was not reached by the sweep");
        }
    }
}
