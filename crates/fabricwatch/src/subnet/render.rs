//! A sweep as text and as JSON.

use std::collections::BTreeMap;

use fabricwatch_model::subnet::{End, Guid, Link, LinkRate, NodeKind, Topology};
use fabricwatch_model::{Report, text};
use serde::Serialize;

use crate::output;

/// The verdict as `check` gives it, and then what the subnet holds.
pub fn text(report: &Report, subnet: &Topology, verbose: bool) -> String {
    let nodes = |kind| subnet.nodes.iter().filter(|node| node.kind == kind).count();
    let (switches, routers) = (nodes(NodeKind::Switch), nodes(NodeKind::Router));
    let mut rates = BTreeMap::<_, usize>::new();
    subnet.links().for_each(|link| *rates.entry(link.rate()).or_default() += 1);
    let rate = |rate: Option<LinkRate>| rate.map_or("an unknown rate".into(), |rate| rate.to_string());
    let statistics = subnet.statistics;

    let mut lines = vec![format!(
        "Subnet of {}{}: {switches} switch{}, {}{}, {}",
        text::printable(&subnet.name()),
        if subnet.is_partial() { " (partial)" } else { "" },
        if switches == 1 { "" } else { "es" },
        text::count(nodes(NodeKind::Adapter), "adapter"),
        if routers == 0 { String::new() } else { format!(", {}", text::count(routers, "router")) },
        text::count(rates.values().sum::<usize>(), "link"),
    )];
    lines.extend(
        rates.iter().rev().map(|(at, links)| format!("  {} at {}", text::count(*links, "link"), rate(*at))),
    );
    for (manager, at) in subnet.managers.iter().filter_map(|manager| Some((manager, subnet.at(manager.at)?)))
    {
        let priority = manager.priority.map(|priority| format!(", priority {priority}")).unwrap_or_default();
        lines.push(format!("  Subnet manager on {at}: {}{priority}", manager.state.as_str()));
    }
    lines.push(format!(
        "  Swept in {:.2} s; {} of {} requests lost",
        statistics.seconds, statistics.lost, statistics.requests
    ));
    if verbose {
        lines.push("\nLinks".into());
        lines.extend(subnet.links().map(|link| {
            format!("  {link}: {}, {}", link.state().map_or("?", |state| state.name()), rate(link.rate()))
        }));
    }
    format!("{}\n{}\n", fabricwatch_ui::check(report, output::style(), verbose), lines.join("\n"))
}

#[derive(Serialize)]
struct Document<'a> {
    #[serde(flatten)]
    report: &'a Report,
    topology: Option<TopologyWithLinks<'a>>,
}

#[derive(Serialize)]
struct TopologyWithLinks<'a> {
    partial: bool,
    #[serde(flatten)]
    topology: &'a Topology,
    links: Vec<Cable<'a>>,
}

#[derive(Serialize)]
struct Cable<'a> {
    ends: [NamedEnd<'a>; 2],
    state: Option<&'static str>,
    #[serde(flatten)]
    rate: Option<LinkRate>,
    rate_gbps: Option<f64>,
    mtu: Option<u16>,
}

#[derive(Serialize)]
struct NamedEnd<'a> {
    name: &'a str,
    guid: Guid,
    port: u8,
}

impl<'a> From<Link<'a>> for Cable<'a> {
    fn from(link: Link<'a>) -> Self {
        Self {
            ends: link.ends.map(|at| {
                let End { guid, port } = at.end();
                NamedEnd { name: &at.node.name, guid, port }
            }),
            state: link.state().map(|state| state.name()),
            rate: link.rate(),
            rate_gbps: link.rate().map(|rate| rate.rate().total.gbps()),
            mtu: link.statuses().filter_map(|status| status.mtu).min(),
        }
    }
}

/// On one line: indented, a large subnet would take three times the memory.
pub fn json(report: &Report, subnet: Option<&Topology>) -> serde_json::Result<String> {
    let topology = subnet.map(|topology| TopologyWithLinks {
        partial: topology.is_partial(),
        topology,
        links: topology.links().map(Cable::from).collect(),
    });
    Ok(serde_json::to_string(&Document { report, topology })? + "\n")
}
