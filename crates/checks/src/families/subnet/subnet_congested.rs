use fabricwatch_model::subnet::Counter::TransmitWait;
use fabricwatch_model::subnet::{Attachment, Link, Topology};

use super::unseen::Unseen;
use super::{Ends, Switches, link_at};
use crate::prelude::*;

pub const CHECK: Check = Check {
    id: "subnet_congested",
    title: "A switch port keeps waiting to send",
    severity: Status::Warning,
    about: About::Other,
    main_source: sources::SWEEP,
    other_sources: &[],
    hold: Duration::ZERO,
    explained_by: &["subnet_link_down", "subnet_link_degraded"],
    settings: &[
        Setting::minutes(
            "window",
            10,
            "how far back waiting counts. It must be spread over five sweeps, or over half the window if \
             sweeps are further apart. These times are our own choice, so the check only warns.",
        ),
        Setting::number(
            "wait_share",
            0.05,
            "the share of the link's rate that may be lost to waiting for credit over the window. Waiting \
             is counted in ticks. ibdiagnet's manual says that a tick is 8 bytes on Quantum switches, and \
             we assume the same for others. No vendor publishes a limit. Five percent is our own choice. \
             It is higher than for `port_congested`, because a large subnet always has some busy port.",
        ),
    ],
    runbook: Runbook {
        meaning: "A link of the subnet is congested. For a sustained time, a switch port had data to send, \
            but the far end gave it no credit (permission to send).\n\n\
            Congestion spreads backwards from its cause, and so affects many links at once. A subnet \
            therefore gets only two alerts: one for its links to hosts, and one for its links between \
            switches.\n\n\
            Short bursts are not reported. The check needs the daemon, and it skips a port whose 32-bit \
            counter is full.",
        impact: "Throughput falls and latency rises, also for traffic that only shares a link with the congested path.",
        diagnose: "fabricwatch sweep                            # slow or missing links further on\n\
            perfquery -x LID PORT; sleep 10; perfquery -x LID PORT   # is PortXmitWait still rising?",
        fix: "Follow the congested links in the direction of the traffic, to where the waiting ends.\n\n\
            - **If it ends at a host,** that host takes in data too slowly. Either many hosts send to it \
            at once, or its PCIe link is slow. Run `fabricwatch check` there to check its PCIe link.\n\
            - **If it ends between switches,** look for a lost or degraded link, or for unbalanced \
            routes.\n\n\
            If your workload always fills the fabric, raise `wait_share`.",
    },
    skip_reason: super::IDLE,
    observe: Some(observe),
    judge,
};

const FEWEST_READINGS: f64 = 5.0;

/// The switch ends of a link whose counter can still rise, each with its value.
fn waits<'a>(link: &Link<'a>) -> impl Iterator<Item = (Attachment<'a>, u64)> + use<'a> {
    link.ends.into_iter().filter(|at| at.node.is_switch()).filter_map(|at| {
        let counters = at.port.counters.as_deref().filter(|counters| !counters.is_saturated(TransmitWait))?;
        Some((at, counters.get(TransmitWait)?))
    })
}

/// The wait ticks per second of a link that is fully stalled, and the most ticks that are allowed in the window.
fn limits(cx: &Context, switches: &Switches, subnet: &Topology, link: &Link) -> Option<(f64, f64)> {
    let stall = link.rate()?.rate().total.wait_ticks_per_second();
    let mut subject = link_at(subnet, link.ends[0].end());
    link.ends.iter().for_each(|at| switches.attach(&mut subject, at.node.guid, Some(at.port.number)));
    Some((stall, stall * cx.about(subject).number("wait_share") * cx.span("window").as_secs_f64()))
}

fn observe(cx: &Context, history: &mut History) {
    let sweep = &cx.snapshot.subnet.latest;
    let switches = Switches::of(cx.snapshot, &cx.baseline.subnet);
    for subnet in sweep.get().into_iter().flatten() {
        for link in subnet.links() {
            let Some((_, budget)) = limits(cx, &switches, subnet, &link) else { continue };
            for (at, value) in waits(&link) {
                let mut recorder = history.at(&at.end().to_string(), sweep.at, 0);
                recorder.record_sustained(TransmitWait.name(), value, budget, FEWEST_READINGS);
            }
        }
    }
}

fn judge(cx: &Context, out: &mut Verdicts) {
    let switches = Switches::of(cx.snapshot, &cx.baseline.subnet);
    // The other checks of the family report a sweep that failed.
    if let Reading::Absent(reason) | Reading::Failed(reason) = &cx.snapshot.subnet.latest.reading {
        out.blind = Some(reason.clone());
    }
    for subnet in cx.snapshot.subnet.latest.get().into_iter().flatten() {
        if cx.history.is_none() {
            out.skip(super::whole(subnet), NEEDS_HISTORY);
            continue;
        }
        Unseen::of(subnet, &cx.baseline.subnet).skip_cables(out, subnet);
        let (before, mut judged) = (out.judged.len(), 0);
        for link in subnet.links() {
            judged += usize::from(judge_link(cx, out, &switches, subnet, &link));
        }
        let (links, faults) = (subnet.links().count(), out.judged.len() - before);
        if judged > 0 {
            let but = (faults > 0).then(|| format!(", apart from {}", text::count(faults, "finding")));
            let count = format!("{judged} of {} checked", text::count(links, "link"));
            out.ok(
                super::whole(subnet),
                format!("{count}: no sustained congestion{}", but.unwrap_or_default()),
            )
            .with("links", links)
            .with("links_judged", judged);
        } else if subnet.links().any(|link| waits(&link).next().is_some()) {
            out.skip(super::whole(subnet), NEEDS_HISTORY);
        } else {
            out.skip(super::whole(subnet), "the wait counters of all switch ports are full or missing");
        }
    }
    switches.attach_all(cx, out);
}

/// Returns whether the link could be judged.
fn judge_link(cx: &Context, out: &mut Verdicts, switches: &Switches, subnet: &Topology, link: &Link) -> bool {
    let ends = Ends::of(link);
    let subject = link_at(subnet, ends.subject());
    let rises =
        waits(link).filter_map(|(at, _)| Some((at, cx.rise(&at.end().to_string(), TransmitWait.name())?)));
    let rises = Vec::from_iter(rises);
    let limits = limits(cx, switches, subnet, link);
    let worst = rises.iter().max_by(|a, b| a.1.sustained.total_cmp(&b.1.sustained)).zip(limits);
    if let Some(((at, rise), (stall, _))) = worst.filter(|((_, rise), (_, budget))| rise.sustains(*budget)) {
        let share = (rise.count / rise.over.as_secs_f64() / stall).min(1.0);
        let summary = format!(
            "Link {ends} is congested: at the {} end, waiting for credit cost {:.0} % of the link over {}",
            if at.end() == ends.subject() { "first" } else { "second" },
            100.0 * share,
            text::span(rise.over),
        );
        let finding = ends.add_to(out.warning(subject, summary)).with("wait_share", share);
        if link.ends[1].node.is_switch() {
            finding
                .affects(format!("the links between switches in the subnet of {}", subnet.name()))
                .fix("Look further on for a host that takes data slowly, and for lost or degraded links.");
        } else {
            finding
                .affects(format!("the links to hosts in the subnet of {}", subnet.name()))
                .fix("The host takes data too slowly. Look for many senders to it, and run `fabricwatch check` there.");
        }
        return true;
    }
    // A full counter stays full, so it must not keep a fault active forever.
    let is_full =
        |at: &Attachment| at.port.counters.as_ref().is_some_and(|all| all.is_saturated(TransmitWait));
    let readable = link.ends.iter().filter(|at| at.node.is_switch() && !is_full(at)).count();
    if (limits.is_none() || rises.len() < readable) && cx.standing(&subject.name).is_some() {
        out.skip(subject, "its wait counters or its rate could not be read");
    }
    worst.is_some()
}
