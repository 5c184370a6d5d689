//! Compares each cable with the cable plan. A cable that no plan covers is compared with the baseline.

mod misplaced;
mod planned;
mod resolved;
pub(super) mod uplinks;

use fabricwatch_model::subnet::{End, Link, Topology};

use self::misplaced::Home;
use self::resolved::Resolved;
use super::Switches;
use super::unseen::Unseen;
use crate::prelude::*;

pub const CHECK: Check = Check {
    id: "subnet_cabling",
    title: "A cable of the subnet is not where it belongs",
    severity: Status::Warning,
    about: About::Other,
    main_source: sources::SWEEP,
    other_sources: &[],
    hold: super::TWO_SWEEPS,
    explained_by: &["subnet_link_down"],
    settings: &[],
    runbook: Runbook {
        meaning: "A cable of the subnet is in the wrong place, or is missing.\n\n\
            If you have a cable plan, it is reported when a cable is:\n\n\
            - in the wrong port,\n\
            - swapped with another,\n\
            - missing, or\n\
            - not listed in the plan.\n\n\
            Where no plan applies, it is reported when:\n\n\
            - a cable has moved since an earlier sweep, or\n\
            - a switch has fewer uplinks than most switches of the same model and tier.\n\n\
            It is not reported for a card or cable that was replaced in the same place, or for a host that \
            has not yet given its adapter a name. A link that worked before and is now down is reported by \
            `subnet_link_down` instead.\n\n\
            The check is `unknown` while the plan cannot be read, or while a name in it matches several \
            nodes.",
        impact: "Traffic still flows, so nothing else reports a problem. But a host on the wrong switch or \
            rail is further from its neighbours than the scheduler assumes. A switch that lacks an uplink \
            has less bandwidth. The subnet manager may also fall back from fat-tree routing to a slower \
            method.",
        diagnose: "fabricwatch sweep --plan plan.csv   # each cable, where it is and where it belongs\n\
            fabricwatch sweep --format plan     # the cabling as it is now\n\
            iblinkinfo --switches-only          # every port of every switch",
        fix: "1. Drain the host, because its link will be down for some seconds.\n\
            2. Move the cable to the port that the finding names.\n\n\
            If the cable is in the right place, correct its line in the plan instead. The next sweep reads \
            the plan again.\n\n\
            If you have no plan, run `fabricwatch accept SUBJECT` to accept the cable's new place, or the \
            switch's number of uplinks.",
    },
    skip_reason: super::IDLE,
    observe: None,
    judge,
};

fn judge(cx: &Context, out: &mut Verdicts) {
    let subnets = super::subnets(cx, out);
    if subnets.is_empty() {
        return;
    }
    let reading = &cx.snapshot.subnet.plan;
    if let Reading::Failed(reason) = reading {
        out.unknown(plan_subject(), reason).fix("Correct the file. The next sweep reads it again.");
        out.blind = Some(reason.clone());
        return;
    }
    let plan = reading.get().map(|plan| Resolved::new(plan, subnets, &cx.baseline.subnet));
    let switches = Switches::of(cx.snapshot, &cx.baseline.subnet);
    if let Some(plan) = &plan {
        planned::judge(cx, out, subnets, plan);
    }
    for subnet in subnets {
        let before = out.judged.len();
        let is_planned = |link: &Link| plan.as_ref().is_some_and(|plan| plan.covers(link));
        moved(cx, out, subnet, subnet.links().filter(|link| !is_planned(link)), &switches);
        uplinks::judge(cx, out, subnet, &switches, |guid| plan.as_ref().is_some_and(|plan| plan.names(guid)));
        let faults = out.judged.len() - before;
        let healthy = if plan.is_some() { "none outside the plan has moved" } else { "none has moved" };
        super::sum_up(out, subnet, faults, healthy);
        Unseen::of(subnet, &cx.baseline.subnet).skip_doubtful(out, subnet, &cx.baseline.subnet);
    }
    switches.attach_all(cx, out);
}

fn plan_subject() -> Subject {
    Subject::new(Kind::Group, "plan")
}

/// Whether there is room for one more finding.
fn may_list(out: &mut Verdicts) -> bool {
    out.may_list(Status::Warning, "cables")
}

fn moved<'a>(
    cx: &Context,
    out: &mut Verdicts,
    subnet: &Topology,
    links: impl Iterator<Item = Link<'a>>,
    switches: &Switches,
) {
    let baseline = &cx.baseline.subnet;
    let home = |end: End| {
        let former = baseline.former(end)?;
        Some(Home {
            end: Some(former.peer),
            label: former.peer.describe(&former.name),
            source: Source::Baseline,
        })
    };
    // If a cable took the place of another, `subnet_link_down` already reports the ports that were left empty.
    let left_empty = |end: End| {
        baseline.cable(end).is_some_and(|cable| cable.displaced)
            && subnet.at(end).is_some_and(|at| at.port.peer.is_none())
    };
    let has_moved = |link: &Link| {
        let [near, far] = link.ends.map(|at| baseline.former(at.end()).map(|former| former.peer));
        let is_home = near == Some(link.ends[1].end()) || far == Some(link.ends[0].end());
        near.or(far).is_some() && !is_home && !near.into_iter().chain(far).any(left_empty)
    };
    let otherwise = |end| format!("If it was moved on purpose: {}.", accept(&switches.link_name(end)));
    misplaced::report(cx, out, subnet, links.filter(has_moved), home, otherwise);
}
