//! Expectations of the subnet.

use fabricwatch_model::Snapshot;
use fabricwatch_model::subnet::Topology;

use super::flaw::{Flaws, Names, Place, Weight};
use crate::families::subnet::names;
use crate::policy::{Expect, Glob, Sweeping};

pub(super) fn review(expect: &Expect, snapshot: &Snapshot, out: &mut Flaws) {
    let Some(first) = expect.link.first() else { return };
    let place = Place::item("expect.link", 0);
    match (snapshot.subnet.latest.get(), expect.scope.sweeping) {
        (Some(subnets), _) => links(expect, subnets, out),
        (None, Sweeping::On) => {}
        (None, Sweeping::ByHand) => {
            let problem = "is checked only by `fabricwatch sweep`";
            out.add(
                Weight::Remark,
                place,
                &first.node,
                problem,
                "For the daemon, set `enabled = true` under [subnet].",
            );
        }
        (None, Sweeping::Unset) => {
            let advice = "Set `enabled = true` under [subnet], or `enabled = false` if [[expect.link]] is only \
                          for `fabricwatch sweep`.";
            out.add(Weight::Fault, place, &first.node, "has no effect, as the subnet is not swept", advice);
        }
    }
}

fn links(expect: &Expect, subnets: &[Topology], out: &mut Flaws) {
    let ports: Vec<_> = subnets.iter().map(Topology::name).collect();
    let ports = Names::new("subnet that was swept", ports.iter().map(String::as_str));
    let all_nodes = subnets.iter().flat_map(|subnet| &subnet.nodes);
    let nodes = Names::new("node of the subnet", all_nodes.map(|node| node.name.as_str()));
    for (index, entry) in expect.link.iter().enumerate() {
        let place = |key| Place::entry("expect.link", index, key);
        let meant: Vec<_> = subnets.iter().filter(|subnet| entry.applies_to(subnet)).collect();
        if let Some(subnet) = entry.subnet.as_ref().filter(|_| meant.is_empty()) {
            out.unmatched(Weight::Fault, place("subnet"), subnet, &ports);
            continue;
        }
        if meant.iter().any(|subnet| subnet.is_partial()) {
            continue;
        }
        let exists = |pattern: &Glob| {
            meant.iter().flat_map(|subnet| &subnet.nodes).any(|node| names(pattern, node.guid, &node.name))
        };
        let may_be_off = entry.up == Some(false);
        if !exists(&entry.node) {
            let is_required = entry.count.map_or(!may_be_off, |count| count > 0);
            let weight = if is_required { Weight::ReportedBy("subnet_link_down") } else { Weight::Remark };
            out.unmatched(weight, place("node"), &entry.node, &nodes);
        } else if let Some(peer) = entry.peer.as_ref().filter(|peer| !exists(peer)) {
            let weight = match entry.port {
                _ if may_be_off => Weight::Remark,
                Some(_) => Weight::ReportedBy("subnet_link_down"),
                None => Weight::Fault,
            };
            out.unmatched(weight, place("peer"), peer, &nodes);
        }
    }
}
