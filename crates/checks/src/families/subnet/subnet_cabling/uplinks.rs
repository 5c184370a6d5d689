//! Finds switches that have fewer uplinks than similar switches.
//!
//! Cables are counted in the baseline, so one that is down still counts. `subnet_link_down` reports that, and a host
//! that is switched off changes nothing.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use fabricwatch_model::subnet::names::is_built_in;
use fabricwatch_model::subnet::{Guid, Topology};

use super::super::{SubnetBaseline, Switches, switch};
use crate::prelude::*;

pub struct Shortfall {
    pub guid: Guid,
    pub uplinks: usize,
    usual: usize,
    /// How many similar switches have the usual number.
    agreeing: usize,
}

struct Switch {
    /// Cables from the nearest switch that has hosts.
    tier: usize,
    hosts: usize,
    /// The far switch of each uplink.
    above: Vec<Guid>,
}

pub fn judge(
    cx: &Context,
    out: &mut Verdicts,
    subnet: &Topology,
    names: &Switches,
    is_planned: impl Fn(Guid) -> bool,
) {
    let baseline = &cx.baseline.subnet;
    for Shortfall { guid, uplinks, usual, agreeing } in shortfalls(subnet, baseline) {
        if is_planned(guid) {
            continue;
        } else if subnet.is_partial() {
            out.skip(switch(subnet, guid), "the sweep is partial");
        } else if super::may_list(out) {
            let summary = format!(
                "Switch {} has {}, where {agreeing} switches like it have {usual}",
                guid.describe(baseline.name(guid)),
                text::count(uplinks, "uplink"),
            );
            let accept = accept(&names.name(guid));
            out.warning(switch(subnet, guid), summary)
                .gap(text::count(uplinks, "uplink"), text::count(usual, "uplink"), &Source::host("the switches like it"))
                .with("kind", "uplinks")
                .fix(format!("Look for a cable that is loose or was never plugged in. If it is built that way: {accept}."));
        }
    }
}

/// Those that have not been accepted.
pub fn shortfalls(subnet: &Topology, baseline: &SubnetBaseline) -> Vec<Shortfall> {
    let switches = tiers(subnet, baseline);
    let mut shortfalls = Vec::new();
    for like in alike(subnet, &switches) {
        let median = |count: &dyn Fn(&Switch) -> usize| {
            let mut counts: Vec<_> = like.iter().map(|guid| count(&switches[guid])).collect();
            *counts.select_nth_unstable(like.len() / 2).1
        };
        let shared = shared_above(&like, &switches);
        let uplinks_of = |switch: &Switch| switch.above.iter().filter(|far| shared.contains(far)).count();
        let (usual, usual_hosts) = (median(&uplinks_of), median(&|switch| switch.hosts));
        let agreeing = like.iter().filter(|guid| uplinks_of(&switches[guid]) == usual).count();
        for guid in like.iter().copied().filter(|_| agreeing * 2 > like.len()) {
            let Switch { hosts, above, .. } = &switches[&guid];
            let uplinks = uplinks_of(&switches[&guid]);
            // It is connected to different switches than the rest are, like a small switch that is attached to a leaf.
            if uplinks * 2 <= above.len() || above.len() >= usual {
                continue;
            }
            // A switch for a few storage or login hosts is given fewer uplinks on purpose.
            let is_small = *hosts > 0 && hosts * 2 <= usual_hosts && uplinks * usual_hosts >= usual * hosts;
            if uplinks + baseline.retired_uplinks(guid) < usual
                && !is_small
                && !baseline.accepts_uplinks(guid, uplinks)
            {
                shortfalls.push(Shortfall { guid, uplinks, usual, agreeing });
            }
        }
    }
    shortfalls
}

/// The switches that more than half of a group have an uplink to.
fn shared_above(like: &[Guid], switches: &BTreeMap<Guid, Switch>) -> BTreeSet<Guid> {
    let mut below = BTreeMap::<Guid, usize>::new();
    for far in like.iter().flat_map(|guid| BTreeSet::from_iter(&switches[guid].above)) {
        *below.entry(*far).or_default() += 1;
    }
    below.into_iter().filter(|(_, count)| count * 2 > like.len()).map(|(far, _)| far).collect()
}

fn tiers(subnet: &Topology, baseline: &SubnetBaseline) -> BTreeMap<Guid, Switch> {
    let peers = |guid| baseline.cables_of(guid).map(|(_, far)| far.guid);
    let is_host = |guid: &Guid| {
        let name = subnet.node(*guid).map_or(baseline.name(*guid), |node| &node.description);
        !baseline.is_switch(*guid) && !is_built_in(name)
    };
    let mut switches = BTreeMap::new();
    for node in subnet.nodes.iter().filter(|node| node.is_switch()) {
        let hosts = peers(node.guid).filter(is_host).count();
        switches.extend((hosts > 0).then(|| (node.guid, Switch { tier: 0, hosts, above: Vec::new() })));
    }
    let mut waiting: VecDeque<_> = switches.keys().copied().collect();
    while let Some(guid) = waiting.pop_front() {
        let tier = switches[&guid].tier;
        let mut above = Vec::new();
        for far in peers(guid).filter(|far| baseline.is_switch(*far)) {
            let switch = switches.entry(far).or_insert_with(|| {
                waiting.push_back(far);
                Switch { tier: tier + 1, hosts: 0, above: Vec::new() }
            });
            // A spine with a host of its own looks like a leaf, so all of a leaf's cables to switches count as uplinks.
            above.extend((tier == 0 || switch.tier > tier).then_some(far));
        }
        switches.entry(guid).and_modify(|switch| switch.above = above);
    }
    switches
}

/// Groups of switches of one model and tier that are joined by the switches above them.
fn alike(subnet: &Topology, switches: &BTreeMap<Guid, Switch>) -> Vec<Vec<Guid>> {
    let sort =
        |guid: Guid| subnet.node(guid).map(|node| (node.device_id, node.ports.len(), switches[&guid].tier));
    let mut below = BTreeMap::<_, Vec<_>>::new();
    for (guid, switch) in switches {
        switch.above.iter().for_each(|above| below.entry((*above, sort(*guid))).or_default().push(*guid));
    }
    let mut grouped = BTreeSet::new();
    let mut groups = Vec::new();
    for first in switches.keys().filter(|guid| sort(**guid).is_some()) {
        let (mut group, mut waiting) = (Vec::new(), vec![*first]);
        while let Some(guid) = waiting.pop() {
            if grouped.insert(guid) {
                group.push(guid);
                waiting.extend(
                    switches[&guid]
                        .above
                        .iter()
                        .filter_map(|above| below.remove(&(*above, sort(guid))))
                        .flatten(),
                );
            }
        }
        groups.extend((!group.is_empty()).then_some(group));
    }
    groups
}
