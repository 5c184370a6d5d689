//! Says where a cable is and where it belongs, by a plan or by the baseline, and recognises two that were swapped.

use std::collections::HashSet;

use fabricwatch_model::subnet::{Attachment, End, Link, Topology};

use super::super::{Ends, link_at};
use crate::prelude::*;

/// Where the cable from some port should lead.
pub struct Home {
    /// None if that node is not in the subnet.
    pub end: Option<End>,
    pub label: String,
    pub source: Source,
}

/// `links` are those that are wrong. `otherwise` says what to do if the link with that subject is right after all.
pub fn report<'a>(
    cx: &Context,
    out: &mut Verdicts,
    subnet: &Topology,
    links: impl Iterator<Item = Link<'a>>,
    home: impl Fn(End) -> Option<Home>,
    otherwise: impl Fn(End) -> String,
) {
    let mut told = HashSet::new();
    for link in links {
        let subject = link.ends[0].end();
        let Some((fixed, plug, right)) = plug_to_move(subnet, &link, &home) else { continue };
        if told.contains(&subject) || !super::may_list(out) {
            continue;
        }
        let place = right.end.and_then(|end| subnet.at(end));
        let occupant = place.and_then(|at| subnet.at(at.port.peer?));
        let partner =
            occupant.filter(|other| home(plug.end()).is_some_and(|home| home.end == Some(other.end())));
        let remembered = right.source == Source::Baseline;
        let label = &right.label;
        let (kind, summary, advice) = match partner {
            Some(other) => {
                told.extend(right.end.into_iter().chain([other.end()]));
                let summary = format!(
                    "Swapped cables: the one from {fixed} is in {plug}, and the one from {other} is in {label}; \
                     each {} in the other's place",
                    if remembered { "was" } else { "belongs" }
                );
                (
                    "swapped",
                    summary,
                    format!("Exchange the plugs in {} and {}.", prose(plug), text::plain(label)),
                )
            }
            None => {
                let (kind, title, verb) =
                    if remembered { ("moved", "Moved", "was") } else { ("wrong", "Wrong", "belongs") };
                let summary =
                    format!("{title} cable: the one from {fixed} is in {plug}, and {verb} in {label}");
                let taken = if occupant.is_some() { ", once that is free" } else { "" };
                (
                    kind,
                    summary,
                    format!("Move the plug from {} to {}{taken}.", prose(plug), text::plain(label)),
                )
            }
        };
        let finding = out.warning(link_at(subnet, subject), summary);
        Ends::of(&link)
            .add_to(finding)
            .gap(plug, label, &right.source)
            .with("kind", kind)
            .fix(format!("{advice} {}", otherwise(subject)));
        // The port that it left may be reported as down.
        if let Some((end, cable)) = right.end.and_then(|end| Some((end, cx.baseline.subnet.cable(end)?))) {
            let down = cx.baseline.subnet.ends(end, cable.peer).subject();
            finding.depends_on(Dependency::Subject(Kind::SubnetLink(down), down.to_string()));
        }
    }
}

fn prose(at: Attachment) -> String {
    text::plain(&at.to_string())
}

/// Returns the end that is right, the end that is wrong, and where that belongs. A link does not show which of its
/// plugs was misplaced, so this guesses. It prefers the end that is on the right node but in the wrong port, then one
/// that is not at a host, then one whose proper port is free.
fn plug_to_move<'a>(
    subnet: &Topology,
    link: &Link<'a>,
    home: impl Fn(End) -> Option<Home>,
) -> Option<(Attachment<'a>, Attachment<'a>, Home)> {
    let [first, second] = link.ends;
    let choices = [(first, second), (second, first)].into_iter();
    let choices = choices.filter_map(|(fixed, plug)| Some((fixed, plug, home(fixed.end())?)));
    choices.max_by_key(|(fixed, plug, right)| {
        let is_free = right.end.and_then(|end| subnet.at(end)).is_some_and(|at| at.port.peer.is_none());
        (right.end.is_some_and(|end| end.guid == plug.node.guid), !fixed.node.is_switch(), is_free)
    })
}
