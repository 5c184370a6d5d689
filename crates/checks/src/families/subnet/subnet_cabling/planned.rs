//! The differences between a plan and the subnet: wrong cables, then missing links, then extra ones.

use fabricwatch_model::subnet::names::{is_placeholder, plain};
use fabricwatch_model::subnet::{Attachment, End, Link, Topology};

use super::super::{Ends, expect, link_at};
use super::misplaced::{self, Home};
use super::resolved::{Cable, Resolved};
use super::{may_list, plan_subject};
use crate::prelude::*;

#[derive(Clone, Copy, PartialEq)]
enum Fit {
    Right,
    /// A node that does not say who it is may be the planned one.
    Unnamed,
    Wrong,
    Extra,
    /// The plan does not cover it, or is ambiguous.
    Outside,
}

/// What became of a planned cable.
#[derive(Clone, Copy, PartialEq)]
enum Fate {
    /// One of its ports has a link, which is judged.
    Linked,
    /// It is down, which `subnet_link_down` reports or the configuration allows.
    Down,
    Missing,
    /// Neither of its nodes is in the sweep, or no port of theirs said that it is down.
    Unseen,
}

pub fn judge(cx: &Context, out: &mut Verdicts, subnets: &[Topology], plan: &Resolved) {
    let links =
        subnets.iter().map(|subnet| subnet.links().map(|link| (link, fit(cx, plan, &link))).collect());
    let links: Vec<Vec<_>> = links.collect();
    let those = |index: usize, wanted| {
        links[index].iter().filter(move |(_, fit)| *fit == wanted).map(|(link, _)| *link)
    };
    let home = |end: End| {
        let (place, line) = plan.far_end(end)?;
        let at = place.end.and_then(|end| locate(subnets, end));
        let label = at.map_or_else(|| place.planned.to_string(), |(_, at)| at.to_string());
        Some(Home { end: place.end, label, source: Source::file(plan.file, line) })
    };
    for (index, subnet) in subnets.iter().enumerate() {
        let otherwise = |_| "If the cabling is right, correct the plan.".into();
        misplaced::report(cx, out, subnet, those(index, Fit::Wrong), home, otherwise);
    }
    let fates: Vec<_> = plan.cables.iter().map(|cable| fate(cx, out, subnets, plan, cable)).collect();
    for (index, subnet) in subnets.iter().enumerate() {
        those(index, Fit::Extra).for_each(|link| extra(out, subnet, plan, &link));
        for link in those(index, Fit::Unnamed) {
            out.skip(link_at(subnet, link.ends[0].end()), "the node at its far end has no name yet");
        }
    }

    let fits = |wanted| links.iter().flatten().filter(|(_, fit)| *fit == wanted).count();
    let fated = |wanted| fates.iter().filter(|fate| **fate == wanted).count();
    let counts = [
        (fits(Fit::Right), "right", "as planned"),
        (fits(Fit::Wrong), "wrong", "wrong"),
        (fated(Fate::Missing), "missing", "missing"),
        (fits(Fit::Extra), "extra", "extra"),
        (fated(Fate::Down), "down", "down"),
        (fits(Fit::Unnamed), "unnamed", "to nodes without a name"),
        (fated(Fate::Unseen), "unseen", "not seen"),
    ];
    let told =
        counts.iter().filter(|(count, ..)| *count > 0).map(|(count, _, words)| format!("{count} {words}"));
    let summary = format!(
        "{} has {}: {}",
        text::printable(plan.file),
        text::count(plan.cables.len(), "cable"),
        told.collect::<Vec<_>>().join(", ")
    );
    let finding = if let Some(first) = plan.doubts.first() {
        let lines = text::count(plan.doubts.len(), "line");
        out.unknown(
            plan_subject(),
            &format!("{lines} of {} cannot be used; {first}", text::printable(plan.file)),
        )
        .fix("Write each node's whole name or its GUID, as `fabricwatch sweep --format plan` does.")
    } else if fated(Fate::Unseen) > 0 && subnets.iter().any(Topology::is_partial) {
        out.unknown(plan_subject(), &format!("the sweep is partial; {summary}"))
            .fix("See `subnet_link_down` for what does not answer.")
    } else if fated(Fate::Unseen) > 0 && fits(Fit::Wrong) + fated(Fate::Missing) + fated(Fate::Down) == 0 {
        // No other finding leads to these cables.
        let line = plan
            .cables
            .iter()
            .zip(&fates)
            .find(|(_, fate)| **fate == Fate::Unseen)
            .map_or(0, |(cable, _)| cable.line);
        out.unknown(plan_subject(), &format!("neither end of line {line} is in the sweep; {summary}")).fix(
            "Compare the names with those of `fabricwatch sweep --format plan`. Check the node name map, and that \
             the plan is for this subnet.",
        )
    } else {
        out.note(plan_subject(), summary)
    };
    for (count, key, _) in counts {
        finding.with(key, count);
    }
}

fn locate(subnets: &[Topology], end: End) -> Option<(&Topology, Attachment<'_>)> {
    subnets.iter().find_map(|subnet| Some((subnet, subnet.at(end)?)))
}

fn fit(cx: &Context, plan: &Resolved, link: &Link) -> Fit {
    if plan.is_doubtful(link) || !plan.covers(link) {
        return Fit::Outside;
    }
    let [first, second] = link.ends;
    let mut planned = [(first, second), (second, first)]
        .into_iter()
        .filter_map(|(near, far)| Some((plan.far_end(near.end())?.0, far)));
    let Some((wanted, found)) = planned.next() else { return Fit::Extra };
    if wanted.end == Some(found.end()) {
        return Fit::Right;
    }
    if plan.names(found.node.guid) {
        return Fit::Wrong;
    }
    // The plan does not know the far node. It may be the planned one with a new GUID, or one that has not set its name
    // yet.
    let name = cx.baseline.subnet.lasting_name(found.node);
    let stands_in = wanted.end.is_none() && wanted.planned.port == found.port.number;
    let node = &wanted.planned.node;
    let is_anonymous = node.guid.is_some() && is_placeholder(&node.name) && !found.node.is_switch();
    if stands_in && (is_anonymous || plain(name).eq_ignore_ascii_case(plain(&node.name))) {
        Fit::Right
    } else if is_placeholder(name) && (stands_in || !found.node.is_switch()) {
        Fit::Unnamed
    } else {
        Fit::Wrong
    }
}

/// Reports the cable if it is missing.
fn fate(cx: &Context, out: &mut Verdicts, subnets: &[Topology], plan: &Resolved, cable: &Cable) -> Fate {
    let mut ports: Vec<_> = cable.places.iter().filter_map(|place| locate(subnets, place.end?)).collect();
    ports.sort_by_key(|(_, at)| (at.node.kind, at.end()));
    if ports.iter().any(|(_, at)| at.port.peer.is_some()) {
        return Fate::Linked;
    }
    let source = Source::file(plan.file, cable.line);
    let [near, far] = cable.places.map(|place| place.planned);
    // A switch shows all of its ports, so one that it lacks is a mistake in the plan.
    for end in cable.places.iter().filter_map(|place| place.end) {
        let lacks_port = |subnet: &&Topology| {
            subnet.node(end.guid).is_some_and(|node| node.is_switch() && node.port(end.port).is_none())
        };
        if let Some(subnet) = subnets.iter().find(lacks_port).filter(|subnet| !subnet.is_partial()) {
            if may_list(out) {
                let summary = format!("Missing link: {near} to {far}; the switch has no port {}", end.port);
                out.warning(link_at(subnet, end), summary)
                    .gap("no port", "a link", &source)
                    .with("kind", "missing")
                    .fix("Correct the plan.");
            }
            return Fate::Missing;
        }
    }
    let is_down = |at: &Attachment| at.port.status.is_some_and(|status| !status.state.has_link());
    let Some(&(subnet, at)) = ports.iter().find(|(_, at)| is_down(at)) else {
        // Keep any earlier fault of this cable active.
        if let Some(subnet) = subnets.iter().find(|subnet| subnet.is_partial()) {
            for end in cable.places.iter().filter_map(|place| place.end.or(place.remembered)) {
                out.skip(link_at(subnet, end), "it was not reached by the sweep");
            }
        }
        return Fate::Unseen;
    };
    let ends = Ends(cable.places.map(|place| {
        let unknown = End { port: place.planned.port, ..End::default() };
        (place.end.or(place.remembered).unwrap_or(unknown), place.planned.node.name.as_str())
    }));
    let may_be_down = expect::of_cable(&cx.expect.link, subnet, &ends, |entry| entry.up) == Some(false);
    if may_be_down || ports.iter().any(|(_, at)| cx.baseline.subnet.cable(at.end()).is_some()) {
        return Fate::Down;
    }
    if may_list(out) {
        let other = if cable.places[0].end == Some(at.end()) { cable.places[1] } else { cable.places[0] };
        let (absent, advice) = match other.end {
            Some(_) => ("", "Plug the cable in, or reseat it at both ends."),
            None => (
                ", which is not in the subnet",
                "Check that the node is switched on and the cable plugged in.",
            ),
        };
        let subject = link_at(subnet, at.end());
        let same_link = Dependency::Subject(subject.kind, subject.name.clone());
        out.warning(
            subject,
            format!("Missing link: {at} is down, and should lead to {}{absent}", other.planned),
        )
        .gap("down", other.planned, &source)
        .with("kind", "missing")
        .depends_on(same_link)
        .fix(format!("{advice} If it is not needed, take line {} out of the plan.", cable.line));
    }
    Fate::Missing
}

fn extra(out: &mut Verdicts, subnet: &Topology, plan: &Resolved, link: &Link) {
    if may_list(out) {
        let finding = out
            .warning(link_at(subnet, link.ends[0].end()), format!("Extra link: {link} is not in the plan"));
        Ends::of(link)
            .add_to(finding)
            .gap("a link", "none", &Source::File { path: plan.file.into(), line: None })
            .with("kind", "extra")
            .fix("Add the cable to the plan, or unplug it.");
    }
}
