//! A switch that replaces another inherits its cables in the baseline, so that any cable left unplugged is reported.

use std::collections::{BTreeMap, BTreeSet};

use fabricwatch_model::subnet::{Guid, Node, Topology};

use super::SubnetBaseline;
use super::switches::plain;

impl SubnetBaseline {
    /// Call it before the links of these sweeps are learnt.
    pub(super) fn follow_replaced_switches(&mut self, subnets: &[Topology]) {
        for new in subnets.iter().flat_map(|subnet| &subnet.nodes).filter(|node| node.is_switch()) {
            if !self.nodes.contains_key(&new.guid)
                && let Some(old) = self.predecessor(new, subnets)
            {
                self.hand_over(old, new.guid);
            }
        }
    }

    /// The missing switch to which most of the new one's cables used to lead. Failing that, a missing neighbour
    /// of its neighbours that has its name.
    fn predecessor(&self, new: &Node, subnets: &[Topology]) -> Option<Guid> {
        let is_missing =
            |guid: &Guid| self.is_switch(*guid) && subnets.iter().all(|subnet| subnet.node(*guid).is_none());
        let far_ends: Vec<_> = new.ports.iter().filter_map(|port| port.peer).collect();
        let mut cables_taken = BTreeMap::<_, usize>::new();
        for old in far_ends.iter().filter_map(|far| Some(self.peer(*far)?.guid)).filter(is_missing) {
            *cables_taken.entry(old).or_default() += 1;
        }
        if let Some((old, _)) = cables_taken.into_iter().find(|(_, taken)| taken * 2 > far_ends.len()) {
            return Some(old);
        }

        let is_namesake = |guid: &Guid| plain(self.name(*guid)).eq_ignore_ascii_case(plain(&new.name));
        let neighbours = far_ends.iter().filter_map(|far| self.nodes.get(&far.guid));
        let nearby: BTreeSet<_> =
            neighbours.flat_map(|node| node.cables.values()).map(|cable| cable.peer.guid).collect();
        let old = nearby.into_iter().filter(is_missing).find(is_namesake)?;
        // Unmanaged switches all have their maker's name.
        let namesakes = self.nodes.keys().filter(|guid| self.is_switch(**guid) && is_namesake(guid));
        (!new.name.is_empty() && namesakes.count() == 1).then_some(old)
    }

    fn hand_over(&mut self, old: Guid, new: Guid) {
        let Some(node) = self.nodes.remove(&old) else { return };
        self.nodes.insert(new, node);
        self.cabling.hand_over(old, new);
        for cable in self.nodes.values_mut().flat_map(|node| node.cables.values_mut()) {
            if cable.peer.guid == old {
                cable.peer.guid = new;
            }
        }
    }
}
