//! The InfiniBand subnet, as a sweep finds it. docs/subnet.md has the series budget.

use std::collections::BTreeMap;
use std::time::Duration;

use fabricwatch_model::Snapshot;
use fabricwatch_model::subnet::{Counter, Link, ManagerState, NodeKind, PortCounters, Topology};

use crate::table::{Samples, Writer};
use crate::value::label;

pub fn write(out: &mut Writer, snapshot: &Snapshot, link_budget: usize) {
    let sweeps = &snapshot.subnet;
    let subnets = sweeps.latest.get().map_or(&[][..], Vec::as_slice);
    summary(out, subnets, snapshot.now.saturating_sub(sweeps.latest.at), link_budget);
    switches(out, subnets);
    links(out, subnets, link_budget);
}

fn summary(out: &mut Writer, subnets: &[Topology], age: Duration, budget: usize) {
    let mut table = out.table("Subnets", ["subnet"], subnets, |subnet| [subnet.name()]);
    table.row(
        "fabric_subnet_sweep_age_seconds",
        "Time from the start of the last sweep to the poll.",
        |_| age,
    );
    table.row("fabric_subnet_sweep_duration_seconds", "How long the last sweep took.", |subnet| {
        Duration::from_secs_f64(subnet.statistics.seconds)
    });
    table.row("fabric_subnet_sweep_partial", "1 if part of the subnet did not answer.", |subnet| {
        subnet.is_partial()
    });
    table.row("fabric_subnet_sweep_requests", "Management packets that the last sweep sent.", |subnet| {
        subnet.statistics.requests
    });
    table.row(
        "fabric_subnet_sweep_lost_requests",
        "Management packets of the last sweep that got no usable reply.",
        |subnet| subnet.statistics.lost,
    );
    table.rows("fabric_subnet_nodes", ["kind"], "Nodes that answered.", |subnet, out| {
        for kind in [NodeKind::Switch, NodeKind::Router, NodeKind::Adapter] {
            out.add([kind.as_str()], subnet.nodes.iter().filter(|node| node.kind == kind).count());
        }
    });
    table.rows("fabric_subnet_links", ["width", "speed"], "Cables with a link.", |subnet, out| {
        let mut counts = BTreeMap::<_, usize>::new();
        subnet.links().for_each(|link| *counts.entry(link.rate()).or_default() += 1);
        for (rate, count) in counts {
            out.add([&label(rate.map(|rate| rate.width)), rate.map_or("", |rate| rate.speed.name())], count);
        }
    });
    table.row(
        "fabric_subnet_links_over_budget",
        "Links that have no series of their own, because the subnet has more than link_metrics.",
        |subnet| subnet.links().count().saturating_sub(budget),
    );
    table.rows("fabric_subnet_managers", ["state"], "Subnet managers.", |subnet, out| {
        use ManagerState::{Discovering, Inactive, Master, Silent, Standby};
        for state in [Master, Standby, Discovering, Inactive, Silent] {
            out.add(
                [state.as_str()],
                subnet.managers.iter().filter(|manager| manager.state == state).count(),
            );
        }
    });
    let labels = ["guid", "port", "name", "state", "priority"];
    table.rows("fabric_subnet_manager_info", labels, "Where each subnet manager runs.", |subnet, out| {
        for manager in &subnet.managers {
            let (guid, port) = (manager.at.guid.to_string(), manager.at.port.to_string());
            let name = subnet.node(manager.at.guid).map_or("", |node| &node.name);
            out.add([&guid, &port, name, manager.state.as_str(), &label(manager.priority)], true);
        }
    });
}

fn switches(out: &mut Writer, subnets: &[Topology]) {
    let nodes = subnets.iter().flat_map(|subnet| subnet.nodes.iter().map(move |node| (subnet, node)));
    let switches = nodes.filter(|(_, node)| node.is_switch());
    let mut table = out.table("Switches", ["subnet", "guid", "name"], switches, |(subnet, node)| {
        [subnet.name(), node.guid.to_string(), node.name.clone()]
    });
    table.row("fabric_subnet_switch_ports", "Ports, without the management port.", |(_, node)| {
        node.ports.iter().filter(|port| port.number != 0).count()
    });
    table.row("fabric_subnet_switch_linked_ports", "Ports that have a link.", |(_, node)| {
        let ports = node.ports.iter().filter(|port| port.number != 0);
        ports.map(|port| Some(usize::from(port.status?.state.has_link()))).sum::<Option<usize>>()
    });
}

/// Links between switches come first: no host's own metrics cover them.
pub(super) fn within_budget(subnet: &Topology, budget: usize) -> impl Iterator<Item = (&Topology, Link<'_>)> {
    let mut links: Vec<_> = subnet.links().collect();
    links.sort_by_key(|link| link.ends[1].node.kind);
    links.into_iter().take(budget).map(move |link| (subnet, link))
}

fn each_end(link: &Link, out: &mut Samples<'_, 1>, value: impl Fn(&PortCounters) -> Option<u64>) {
    for (name, end) in ["near", "far"].into_iter().zip(link.ends) {
        out.add([name], end.port.counters.as_deref().and_then(&value));
    }
}

fn links(out: &mut Writer, subnets: &[Topology], budget: usize) {
    let links = subnets.iter().flat_map(|subnet| within_budget(subnet, budget));
    let mut table = out.table("Subnet links", ["subnet", "guid", "port"], links, |(subnet, link)| {
        [subnet.name(), link.ends[0].node.guid.to_string(), link.ends[0].port.number.to_string()]
    });
    table.info(
        "fabric_subnet_link_info",
        ["name", "peer_guid", "peer_port", "peer_name", "peer_kind", "width", "speed", "state"],
        "A cable. Its near end is the switch, or the switch with the lower GUID.",
        |(_, link)| {
            let [near, far] = link.ends;
            Some([
                near.node.name.clone(),
                far.node.guid.to_string(),
                far.port.number.to_string(),
                far.node.name.clone(),
                far.node.kind.as_str().into(),
                label(link.rate().map(|rate| rate.width)),
                label(link.rate().map(|rate| rate.speed.name())),
                label(link.state().map(|state| state.name())),
            ])
        },
    );
    table.row(
        "fabric_subnet_link_rate_bytes_per_second",
        "The link's data rate, after line coding.",
        |(_, link)| link.rate().map(|rate| rate.rate().payload()),
    );

    let near = |link: &Link, counter| link.ends[0].port.counters.as_ref()?.get(counter);
    // A 32-bit data counter sticks within seconds of traffic, and would then look like an idle link.
    let bytes = |link: &Link, counter| {
        let counters = link.ends[0].port.counters.as_ref().filter(|counters| !counters.is_saturated(counter));
        Some(counters?.get(counter)? as f64 * 4.0)
    };
    table.row("fabric_subnet_link_transmit_bytes_total", "Data from the near end.", |(_, link)| {
        bytes(link, Counter::TransmitData)
    });
    table.row("fabric_subnet_link_receive_bytes_total", "Data to the near end.", |(_, link)| {
        bytes(link, Counter::ReceiveData)
    });
    table.row("fabric_subnet_link_downed_total", "Losses of the link, at the near end.", |(_, link)| {
        near(link, Counter::LinkDowned)
    });
    table.rows(
        "fabric_subnet_link_errors_total",
        ["end"],
        "The sum of symbol, receive, integrity and overrun errors and link recoveries.",
        |(_, link), out| {
            each_end(link, out, |counters| {
                Counter::PHYSICAL_ERRORS
                    .iter()
                    .try_fold(0u64, |sum, error| sum.checked_add(counters.get(*error)?))
            });
        },
    );
    table.rows(
        "fabric_subnet_link_transmit_discards_total",
        ["end"],
        "Packets dropped because the port was down or congested.",
        |(_, link), out| each_end(link, out, |counters| counters.get(Counter::TransmitDiscards)),
    );
    table.rows(
        "fabric_subnet_link_transmit_wait_ticks_total",
        ["end"],
        "Ticks in which the port had data to send and no credit.",
        |(_, link), out| each_end(link, out, |counters| counters.get(Counter::TransmitWait)),
    );
}
