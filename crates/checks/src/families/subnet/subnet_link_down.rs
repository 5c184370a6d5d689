use std::collections::BTreeMap;

use fabricwatch_model::device::PhysicalState;
use fabricwatch_model::subnet::{Gap, Missing, Topology};

use super::baseline::MAX_NODES;
use super::unseen::{Loss, Unseen};
use super::{Ends, Switches, expect, expected, link_at};
use crate::prelude::*;

pub const CHECK: Check = Check {
    id: "subnet_link_down",
    title: "A link or node of the subnet is gone, or a link is stuck in INIT",
    severity: Status::Critical,
    about: About::SubnetLink,
    main_source: sources::SWEEP,
    other_sources: &[],
    hold: super::TWO_SWEEPS,
    explained_by: &["subnet_manager"],
    settings: &[],
    runbook: Runbook {
        meaning: "A link or a switch of the subnet is down, or a link is not active. The check has no \
            threshold.\n\n\
            It is reported when:\n\n\
            - a port is down that had a cable in an earlier sweep, or that `[[expect.link]]` names, or\n\
            - a link is physically up, but no subnet manager has activated it.\n\n\
            It is critical, except for a link that is known to lead to a host. That is only a warning, \
            even if the configuration expects the link, because a reboot also takes it down or leaves it \
            in INIT.\n\n\
            A switch that is cut off gives one finding, which includes everything behind it.\n\n\
            A node that just does not answer is not reported as gone. The sweep is then incomplete \
            (partial), and this check is `unknown`.",
        impact: "A host behind the link is cut off from the fabric. If the link is between switches, \
            traffic moves to the other links, so jobs keep running, but more slowly and with no error.",
        diagnose: "fabricwatch sweep\n\
            iblinkinfo --switches-only | grep -v Active   # Polling: no signal. Disabled: turned off\n\
            journalctl -u opensm                          # on the master's host: why a link stays in INIT",
        fix: "1. Check that the far end has power.\n\
            2. If the switch port is disabled, turn it on with `ibportstate LID PORT enable`.\n\
            3. If the link is in INIT and its far end does not answer, check whether that host has hung.\n\
            4. Otherwise, reseat the cable at both ends. If that does not help, replace it.\n\n\
            If the change is intended, run `fabricwatch accept SUBJECT`. For hosts that are sometimes \
            switched off, set `up = false` in `[[expect.link]]`.",
    },
    skip_reason: super::IDLE,
    observe: None,
    judge,
};

pub(super) const RESEAT: &str = "Check that the far end has power, then reseat or replace the cable.";

const DISABLED: PhysicalState = PhysicalState(3);

fn judge(cx: &Context, out: &mut Verdicts) {
    let subnets = super::subnets(cx, out);
    let switches = Switches::of(cx.snapshot, &cx.baseline.subnet);
    for subnet in subnets {
        let before = out.judged.len();
        lost(cx, out, subnet, &switches);
        inactive(cx, out, subnet);
        for entry in cx.expect.link.iter().filter(|entry| entry.applies_to(subnet)) {
            expected::ports(cx, out, subnet, entry);
        }
        let faults = out.judged.len() - before;
        without_room(cx, out, subnet);
        match subnet.gaps.iter().filter(|gap| gap.missing.hides_nodes()).collect::<Vec<_>>()[..] {
            [] => super::sum_up(out, subnet, faults, "none is missing or stuck"),
            ref gaps => partial(cx, out, subnet, gaps),
        }
    }
    cx.expect.link.iter().for_each(|entry| expected::nodes(cx, out, subnets, entry, &switches));
    switches.attach_all(cx, out);
}

fn without_room(cx: &Context, out: &mut Verdicts, subnet: &Topology) {
    let left_out =
        subnet.links().filter(|link| cx.baseline.subnet.cable(link.ends[0].end()).is_none()).count();
    if left_out > 0 && cx.baseline.subnet.nodes.len() + 1 >= MAX_NODES {
        let links = text::count(left_out, "link");
        let reason =
            format!("the baseline is full at {MAX_NODES} nodes, so the loss of {links} would go unnoticed");
        out.unknown(Subject::new(Kind::Group, "baseline"), &reason)
            .fix("Sweep fewer subnets from this host.");
    }
}

fn may_be_down(cx: &Context, subnet: &Topology, ends: &Ends) -> bool {
    expect::of_cable(&cx.expect.link, subnet, ends, |entry| entry.up) == Some(false)
}

/// Whether a remembered cable has something other than a switch at one end.
fn leads_to_a_host(cx: &Context, ends: &Ends) -> bool {
    ends.0.iter().any(|(end, _)| !cx.baseline.subnet.is_switch(end.guid))
}

fn lost(cx: &Context, out: &mut Verdicts, subnet: &Topology, names: &Switches) {
    let baseline = &cx.baseline.subnet;
    let unseen = Unseen::of(subnet, baseline);
    unseen.skip_doubtful(out, subnet, baseline);
    let ends = |loss: &Loss| baseline.ends(loss.down, loss.peer);
    let remedy = |cables: &[Ends], name: &str| {
        let mut ports = cables.iter().flat_map(|ends| ends.0).filter_map(|(end, _)| subnet.at(end));
        let disabled = ports.find(|at| at.port.status.is_some_and(|status| status.physical == DISABLED));
        let advice = if let Some(at) = disabled {
            let enable = super::diags(subnet, "ibportstate", at, Some("enable"));
            &format!("The port was turned off. Find out why; {enable} turns it on.")
        } else if leads_to_a_host(cx, &cables[0]) {
            "Check whether the host is off or rebooting. If it runs and has its driver loaded, reseat or replace the cable."
        } else {
            RESEAT
        };
        format!("{advice} If it was removed on purpose: {}.", accept(name))
    };

    let mut switches = BTreeMap::<_, Vec<_>>::new();
    for loss in unseen.losses.iter().filter(|loss| !may_be_down(cx, subnet, &ends(loss))) {
        match loss
            .island
            .filter(|island| unseen.islands[*island].cut_off && baseline.is_switch(loss.peer.guid))
        {
            Some(island) => switches.entry((island, loss.peer.guid)).or_default().push(ends(loss)),
            None => {
                let (ends, status) = (ends(loss), subnet.at(loss.down).and_then(|at| at.port.status));
                let state = status.map_or("down", |status| status.physical.name());
                let subject = link_at(subnet, ends.subject());
                let mut summary = format!("Link {ends} is down ({state})");
                if baseline.cable(loss.down).is_some_and(|cable| cable.displaced) {
                    summary += "; a cable was moved into the place of another, which leaves one link fewer";
                }
                let finding = match leads_to_a_host(cx, &ends) {
                    true => out.warning(subject, summary),
                    false => out.critical(subject, summary),
                };
                ends.add_to(finding)
                    .gap("down", "up", &Source::Baseline)
                    .fix(remedy(std::slice::from_ref(&ends), &names.link_name(ends.subject())));
            }
        }
    }
    for ((island, guid), cables) in switches {
        let island = &unseen.islands[island].nodes;
        let summary = format!(
            "Switch {} is gone, and {} with it: {} down, such as {}",
            guid.describe(baseline.name(guid)),
            text::count(island.len() - 1, "node"),
            text::count(cables.len(), "link"),
            cables[0],
        );
        let finding =
            out.critical(super::switch(subnet, guid), summary).gap("gone", "present", &Source::Baseline);

        finding.with("port", cables[0].subject().to_string());
        cables[0]
            .add_to(finding)
            .affects(island.first().unwrap_or(&guid).to_string())
            .fix(remedy(&cables, &names.name(guid)));
    }
}

/// Reports links in INIT or ARMED. Without a master subnet manager they share one finding, with that as its cause.
fn inactive(cx: &Context, out: &mut Verdicts, subnet: &Topology) {
    let baseline = &cx.baseline.subnet;
    let mut stuck = BTreeMap::new();
    for at in subnet.ports().filter(|at| at.port.number != 0) {
        let state = at.port.status.map(|status| status.state);
        let Some(state) = state.filter(|state| state.has_link() && !state.is_active()) else { continue };
        let peer = at.port.peer.or_else(|| Some(baseline.cable(at.end())?.peer));
        let ends = peer.map(|peer| baseline.ends(at.end(), peer));
        if !ends.as_ref().is_some_and(|ends| may_be_down(cx, subnet, ends)) {
            stuck.insert(ends.as_ref().map_or(at.end(), Ends::subject), (at, ends, state.name()));
        }
    }
    let trained = Source::host("its trained link");
    if !stuck.is_empty() && !super::has_master(subnet) && !subnet.is_partial() {
        let summary = format!(
            "{} in INIT or ARMED, with no subnet manager to activate them",
            text::count(stuck.len(), "link")
        );
        out.critical(super::whole(subnet), summary)
            .gap("INIT", "ACTIVE", &trained)
            .fix("Start a subnet manager.");
        return;
    }
    for (name, (at, ends, state)) in stuck {
        let link = ends.as_ref().map_or(format!("at {at}"), Ends::to_string);
        let silent = if at.port.peer.is_none() { ", and its far end does not answer" } else { "" };
        let summary = format!("Link {link} is stuck in {state}{silent}");
        // An adapter may answer or be silent while its host boots, and a far end that was never seen may be one.
        let may_be_booting = ends.as_ref().is_none_or(|ends| leads_to_a_host(cx, ends));
        let finding = match may_be_booting {
            true => out.warning(link_at(subnet, name), summary),
            false => out.critical(link_at(subnet, name), summary),
        };
        finding.gap(state, "ACTIVE", &trained).fix(match at.port.peer {
            None => "Check that the far end is running and has its driver loaded.",
            Some(_) => {
                "Both ends answer, so read the master subnet manager's log: it says why it refuses a port."
            }
        });
        if let Some(ends) = ends {
            ends.add_to(finding);
        }
    }
}

fn partial(cx: &Context, out: &mut Verdicts, subnet: &Topology, gaps: &[&Gap]) {
    let (Gap { missing, at }, baseline) = (*gaps[0], &cx.baseline.subnet);
    let near = at.describe(subnet.node(at.guid).map_or("", |node| &node.name));
    let far = baseline
        .cable(at)
        .map_or("the node".into(), |cable| cable.peer.guid.describe(baseline.name(cable.peer.guid)));
    // Counters are read last. If some were read before the deadline, discovery had finished.
    let cut_short = subnet.statistics.timed_out && subnet.ports().all(|at| at.port.counters.is_none());
    let (first, remedy) = match missing {
        _ if cut_short => ("it ran out of time".into(), "Raise `deadline` under [subnet]."),
        Missing::Peer => (
            format!("{far} behind {near} does not answer"),
            "Check that node and its cable. If the subnet manager protects reads with an M_Key, set `m_key` under [subnet].",
        ),
        Missing::DuplicateGuid => (
            format!("the node behind {near} has the GUID of another"),
            "If no cable was moved during the sweep, give one of the two nodes a new GUID.",
        ),
        Missing::OverLimit => (
            format!("the nodes behind {near} are beyond the sweep's limit on hops or ports"),
            "Sweep from a host nearer to it.",
        ),
        _ => (format!("{near} does not answer"), "Check that node and the cables that lead to it."),
    };
    out.unknown(
        super::whole(subnet),
        &format!("the sweep is partial, with {}: {first}", text::count(gaps.len(), "gap")),
    )
    .with("partial", true)
    .with("gaps", serde_json::json!(gaps[..gaps.len().min(20)]))
    .fix(remedy);
}
