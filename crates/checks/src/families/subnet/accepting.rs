//! The subnet's part in `accept` and `clear`: what was looked at, what changed, and where a link's errors are kept.

use std::collections::BTreeSet;

use fabricwatch_model::Snapshot;
use fabricwatch_model::subnet::{End, Guid};

use super::SubnetBaseline;
use crate::baseline::Facts;

impl SubnetBaseline {
    /// Restores from `old` the subnets that were not swept completely, and returns whether `subject` covers any of
    /// them. A link or node that was accepted by name is not restored, because only the daemon sweeps.
    pub(crate) fn keep_unswept(&mut self, old: &Self, snapshot: &Snapshot, subject: Option<&str>) -> bool {
        let subnets = snapshot.subnet.latest.get().into_iter().flatten();
        let swept: Vec<_> = subnets.filter(|subnet| !subnet.statistics.timed_out).collect();
        let lowered = self.clone();
        for (port, master) in &old.masters {
            if !swept.iter().any(|subnet| subnet.name() == *port) {
                self.masters.insert(port.clone(), *master);
            }
        }
        if subject.is_none() {
            let seen =
                old.reachable_from(swept.iter().flat_map(|subnet| &subnet.nodes).map(|node| node.guid));
            let unseen = old.nodes.iter().filter(|(guid, _)| !seen.contains(guid));
            self.nodes.extend(unseen.map(|(guid, node)| (*guid, node.clone())));
        }
        *self != lowered || subject.is_none() && swept.is_empty() && !self.nodes.is_empty()
    }

    fn reachable_from(&self, start: impl Iterator<Item = Guid>) -> BTreeSet<Guid> {
        let mut reached = BTreeSet::new();
        let mut waiting: Vec<_> = start.collect();
        while let Some(guid) = waiting.pop() {
            if reached.insert(guid) {
                waiting.extend(self.cables_of(guid).map(|(_, far)| far.guid));
            }
        }
        reached
    }

    /// Each cable once, with the end that is its subject first.
    fn each_cable(&self) -> impl Iterator<Item = (End, End)> {
        let both_ways = self.nodes.keys().flat_map(|guid| self.cables_of(*guid));
        both_ways.filter(|(near, far)| self.ends(*near, *far).subject() == *near)
    }

    pub(crate) fn describe(&self, facts: &mut Facts) {
        for (near, far) in self.each_cable() {
            let Some(cable) = self.cable(near) else { continue };
            let rate = cable.best.map(|rate| format!(" at {rate}")).unwrap_or_default();
            let link = format!("to {}{rate}", far.describe(self.name(far.guid)));
            facts.add(&near.to_string(), "expected link", Some(link), "may be down");
        }
        self.describe_cabling(facts);
        self.switches.describe(facts);
        for (port, master) in &self.masters {
            let earlier = master.replaced.map(|(end, _)| end.describe(self.name(end.guid)));
            facts.add(port, "earlier subnet manager", earlier, "forgotten");
        }
    }

    /// Our spelling of `GUID` or `GUID/PORT`, if that node is remembered.
    pub(super) fn spelling(&self, typed: &str) -> Option<String> {
        let (node, port) = typed.split_once('/').map_or((typed, None), |(node, port)| (node, Some(port)));
        // Require a GUID's usual form, because a short name such as `b1` is valid hexadecimal too.
        let is_guid = node.to_ascii_lowercase().starts_with("0x") || Guid::parse(node).is_some();
        let guid = node.parse().ok().filter(|guid| is_guid && self.nodes.contains_key(guid))?;
        Some(match port {
            Some(port) => End { guid, port: port.parse().ok()? }.to_string(),
            None => guid.to_string(),
        })
    }

    /// Both ends of the cables that `subject` covers, each with its cable's subject. Either end names a cable.
    pub(crate) fn history_keys(&self, subject: Option<&str>) -> Vec<(String, String)> {
        let is_named = |end: &End| {
            subject.is_none_or(|name| name == end.to_string() || name.parse().ok() == Some(end.guid))
        };
        let cables = self.each_cable().filter(|(near, far)| is_named(near) || is_named(far));
        cables.flat_map(|(near, far)| [near, far].map(|end| (near.to_string(), end.to_string()))).collect()
    }
}
