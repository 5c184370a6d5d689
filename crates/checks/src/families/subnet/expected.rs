//! The part of `subnet_link_down` that compares a subnet with `[[expect.link]]`.

use fabricwatch_model::subnet::{Attachment, End, Missing, Node, Topology};

use super::expect::{self, Expect};
use super::subnet_link_down::RESEAT;
use super::{Switches, link_at};
use crate::policy::Glob;
use crate::prelude::*;

fn is_named(cx: &Context, pattern: &Glob, node: &Node) -> bool {
    expect::names(pattern, node.guid, &node.name)
        || expect::names(pattern, node.guid, cx.baseline.subnet.lasting_name(node))
}

pub(super) fn ports(cx: &Context, out: &mut Verdicts, subnet: &Topology, entry: &Expect) {
    let Some(number) = entry.port.filter(|_| entry.up != Some(false)) else { return };
    for node in subnet.nodes.iter().filter(|node| is_named(cx, &entry.node, node)) {
        let end = End { guid: node.guid, port: number };
        let near = end.describe(&node.name);
        let port = node.port(number);
        let far = port.and_then(|port| subnet.at(port.peer?));
        let wrong = |far: &Attachment| {
            entry.peer.as_ref().filter(|peer| !far.node.name.is_empty() && !is_named(cx, peer, far.node))
        };
        let is_down = port
            .map_or(!subnet.is_partial(), |port| port.status.is_some_and(|status| !status.state.has_link()));
        match far {
            Some(far) => {
                if let Some(peer) = wrong(&far) {
                    out.critical(
                        link_at(subnet, end),
                        format!("{near} is cabled to {far}; the configuration expects {peer}"),
                    )
                    .gap(far.node.guid, peer, &Source::Config)
                    .fix("Move the cable, or correct [[expect.link]].");
                }
            }
            // A remembered cable has been reported with both of its ends.
            None if port.is_some() && cx.baseline.subnet.cable(end).is_some() => {}
            None if is_down => {
                let to = entry.peer.as_ref().map(|peer| format!(" to {peer}")).unwrap_or_default();
                let baseline = &cx.baseline.subnet;
                let led_to_a_host = baseline.peer(end).is_some_and(|far| !baseline.is_switch(far.guid));
                out.add(
                    if led_to_a_host { Status::Warning } else { Status::Critical },
                    link_at(subnet, end),
                    format!("{near} has no link; the configuration expects one{to}"),
                )
                .gap("down", "up", &Source::Config)
                .fix(RESEAT);
            }
            None => out.skip(link_at(subnet, end), "it was not reached by the sweep"),
        }
    }
}

pub(super) fn nodes(cx: &Context, out: &mut Verdicts, all: &[Topology], entry: &Expect, names: &Switches) {
    let subnets: Vec<_> = all.iter().filter(|subnet| entry.applies_to(subnet)).collect();
    let nodes = subnets.iter().flat_map(|subnet| &subnet.nodes);
    let found = nodes.clone().filter(|node| is_named(cx, &entry.node, node)).count();
    let wanted = entry.count.unwrap_or(usize::from(entry.up != Some(false)));
    if subnets.is_empty() || found >= wanted {
        return;
    }
    let pattern = entry.node.as_str();
    let mut group = Subject::new(Kind::Group, pattern);
    let mut gaps = subnets.iter().flat_map(|subnet| &subnet.gaps);
    if gaps.any(|gap| gap.missing <= Missing::Description) {
        return out.skip(group, "it was not reached by the sweep");
    }
    let baseline = &cx.baseline.subnet;
    let missing = baseline.nodes.keys().copied().filter(|guid| {
        all.iter().all(|subnet| subnet.node(*guid).is_none())
            && expect::names(&entry.node, *guid, baseline.name(*guid))
    });
    let (switches, hosts): (Vec<_>, Vec<_>) = missing.partition(|guid| baseline.is_switch(*guid));
    if let ([only], 1) = (&switches[..], wanted - found) {
        names.attach(&mut group, *only, None);
    }
    // A host that reboots is gone for a while.
    let may_be_rebooting = switches.is_empty() && found + hosts.len() >= wanted;
    out.add(
        if may_be_rebooting { Status::Warning } else { Status::Critical },
        group,
        format!(
            "The subnet has {} named {pattern}; the configuration expects {wanted}",
            text::count(found, "node")
        ),
    )
    .lies_in(Location::Subnet)
    .gap(found, wanted, &Source::Config)
    .fix("Check the power and cables of the missing nodes, or correct [[expect.link]].");
}
