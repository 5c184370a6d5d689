//! Goes through the switch ports of each subnet for one check, and joins the two ends of a cable in one finding.

use std::collections::{BTreeMap, HashSet};

use fabricwatch_model::ReasonKind;
use fabricwatch_model::subnet::switch::{Cable, SwitchPort};
use fabricwatch_model::subnet::{End, Link, Topology};

use super::round::{self, Tally};
use crate::families::subnet::{self, Ends};
use crate::prelude::*;

/// A port of a switch that answered.
#[derive(Clone, Copy)]
pub struct Port<'a> {
    pub subnet: &'a Topology,
    pub end: End,
    pub said: &'a SwitchPort,
}

impl<'a> Port<'a> {
    pub fn link(&self) -> Option<Link<'a>> {
        let near = self.subnet.at(self.end)?;
        Some(Link { ends: [near, self.subnet.at(near.port.peer?)?] })
    }

    /// Both ends of its cable, also while the link is down. None if it has never had a link.
    fn ends<'b>(&self, cx: &Context<'b>) -> Option<Ends<'b>> {
        let peer = self.subnet.at(self.end).and_then(|at| at.port.peer);
        Some(cx.baseline.subnet.ends(self.end, peer.or_else(|| cx.baseline.subnet.peer(self.end))?))
    }

    pub fn subject(&self, cx: &Context) -> Subject {
        subnet::link_at(self.subnet, self.ends(cx).map_or(self.end, |ends| ends.subject()))
    }
}

/// What is wrong at one end of a cable.
pub struct Complaint {
    pub what: String,
    pub remedy: String,
}

/// `judge` gets each port, with the thresholds of its link and the name to type for that. A switch counts as judged
/// if one of its ports was.
pub fn each_port(
    cx: &Context,
    out: &mut Verdicts,
    problem: &str,
    healthy: &str,
    judge: impl Fn(&Context, Port, &str) -> Reading<Option<Complaint>>,
) {
    round::each_subnet(cx, out, |out, names, subnet, survey| {
        let mut tally = Tally::new(out);
        let mut complaints = BTreeMap::<_, Vec<_>>::new();
        let mut unjudged = BTreeMap::new();
        let mut judged = HashSet::new();
        for switch in &survey.switches {
            let outcome = switch.health.as_ref().and_then(|health| {
                let mut outcome = Reading::absent("the switch reports nothing about its ports");
                for said in &health.ports {
                    let port = Port { subnet, end: End { guid: switch.guid, port: said.number }, said };
                    let mut subject = port.subject(cx);
                    let name = subject.name.clone();
                    for (end, _) in port.ends(cx).map_or(vec![(port.end, "")], |ends| ends.0.into()) {
                        names.attach(&mut subject, end.guid, Some(end.port));
                    }
                    let found =
                        judge(&cx.about(subject), port, &names.link_name(port.end)).map(|complaint| {
                            judged.insert(port.end);
                            if let Some(complaint) = complaint {
                                complaints.entry(name.clone()).or_default().push((port, complaint));
                            }
                        });
                    // Empty cages and passive cables are many, and are listed only if they had a fault.
                    let had_fault =
                        cx.standing(&name).is_some_and(|fault| witnesses(fault).any(|end| end == port.end));
                    let is_listed =
                        had_fault || found.is_failed() || found.lacks_because(ReasonKind::Pending);
                    if let Some(reason) = found.reason().filter(|_| is_listed) {
                        unjudged.insert(name, (port, reason.to_owned(), had_fault));
                    }
                    // The reason of a port with a link says more than that of an empty cage.
                    let says_more = found.is_failed() || outcome.is_absent() && port.link().is_some();
                    if outcome.get().is_none() && (found.get().is_some() || says_more) {
                        outcome = found;
                    }
                }
                outcome
            });
            tally.count(out, subnet::switch(subnet, switch.guid), outcome);
        }
        for (name, (port, reason, had_fault)) in unjudged {
            // A fault that only the other end had, and has no more, is over.
            let is_over = !had_fault
                && cx.standing(&name).is_some_and(|fault| witnesses(fault).all(|end| judged.contains(&end)));
            if !complaints.contains_key(&name) && !is_over {
                out.skip(port.subject(cx), &reason);
            }
        }
        complaints.into_values().for_each(|ends| report(cx, out, problem, &ends));
        tally.sum_up(out, subnet, healthy);
    });
}

/// The switch ports that showed a fault of a link.
pub fn witnesses(fault: &Verdict) -> impl Iterator<Item = End> {
    fault.dependencies.iter().filter_map(|dependency| match dependency {
        Dependency::Subject(Kind::SubnetLink(end), _) => Some(*end),
        _ => None,
    })
}

fn report(cx: &Context, out: &mut Verdicts, problem: &str, complaints: &[(Port, Complaint)]) {
    let (first, Complaint { remedy, .. }) = &complaints[0];
    let name = |port: &Port| port.subnet.node(port.end.guid).map_or("", |node| &node.name).to_owned();
    let each = complaints.iter().map(|(port, complaint)| {
        let cable = port.said.cable.get().map(|cable| format!(" ({})", identity(cable))).unwrap_or_default();
        format!("at {}{cable}, {}", on_panel(port.end, &name(port), port.said), complaint.what)
    });
    let each = Vec::from_iter(each).join("; ");
    let ends = first.ends(cx);
    let link =
        ends.as_ref().map_or_else(|| format!("at {}", first.end.describe(&name(first))), Ends::to_string);
    let finding = out.warning(first.subject(cx), format!("Link {link} {problem}: {each}")).fix(remedy);
    add_evidence(finding, first.said);
    if let Some(ends) = ends {
        ends.add_to(finding);
    }
    for (port, _) in complaints {
        finding.depends_on(Dependency::Subject(Kind::SubnetLink(port.end), port.end.to_string()));
    }
}

/// `panel port 4/2 of "leaf1"`.
pub fn on_panel(end: End, switch: &str, port: &SwitchPort) -> String {
    let switch = if switch.is_empty() { end.guid.to_string() } else { format!("{switch:?}") };
    match port.label.as_str() {
        "" => format!("port {} of {switch}", end.port),
        label => format!("panel port {label} of {switch}"),
    }
}

/// `optical module Mellanox MMA1T00-HS, serial MT2001FT00001`.
pub fn identity(Cable { kind, module }: &Cable) -> String {
    let words =
        [kind, module.vendor.as_str(), module.part.as_str()].into_iter().filter(|word| !word.is_empty());
    round::part(&Vec::from_iter(words).join(" "), &module.serial)
}

pub fn add_evidence(finding: &mut Verdict, port: &SwitchPort) {
    let mut facts = vec![("panel_port", &port.label)];
    if let Some(Cable { module, .. }) = port.cable.get() {
        facts.extend([
            ("cable_vendor", &module.vendor),
            ("cable_part_number", &module.part),
            ("cable_serial_number", &module.serial),
        ]);
    }
    for (key, value) in facts.into_iter().filter(|(_, value)| !value.is_empty()) {
        finding.with(key, value.as_str());
    }
}
