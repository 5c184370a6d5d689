use fabricwatch_model::probe::{Peer, RoundTrip, Symptoms};

use super::place::locate;
use crate::prelude::*;

pub const CHECK: Check = Check {
    id: "probe_latency",
    title: "Round trips to a port's peers take much longer than before",
    severity: Status::Warning,
    about: About::Other,
    main_source: sources::PROBES,
    other_sources: &[],
    hold: Duration::from_secs(120),
    explained_by: &[
        "device_missing",
        "port_down",
        "probe_port_isolated",
        "roce_pause_storm",
        "port_congested",
    ],
    settings: &[
        Setting::number(
            "factor",
            2.0,
            "a round trip is too slow at this many times its baseline. ClusterKit uses 2.1 times the best \
             time.",
        ),
        Setting::number(
            "extra_microseconds",
            200.0,
            "the round trip must also be this much longer than its baseline. Echoes are timed in software, \
             so this leaves room for a CPU that wakes from deep sleep. The value is our own choice, and \
             was not tuned on RDMA hardware.",
        ),
    ],
    runbook: Runbook {
        meaning: "The path from this port to one or more peers has become slow. The probe mesh measures \
            this with echoes: small RDMA messages that the peer's daemon sends back.\n\n\
            It is reported when even the fastest quarter of the echoes is much slower than the baseline. A \
            busy host delays only some echoes, while a slow path delays them all.\n\n\
            The finding uses the peers' own results to say where the fault is: at this port, on a path, in \
            the whole fabric, or at the peer's port. A fault at the peer's port is only a note here.\n\n\
            A path that has been slow since the very first probe is not noticed.",
        impact: "Collective operations wait for their slowest path, so a whole job slows down.",
        diagnose: "fabricwatch ping PEER --device DEVICE   # compare with another peer\n\
            fabricwatch watch                       # is the port simply full?\n\
            fabricwatch bandwidth PEER              # is there a rate limit on the way?",
        fix: "Full queues are the usual cause. Look along the path for:\n\n\
            - a rate limit,\n\
            - pause frames,\n\
            - many hosts that send to one receiver, or\n\
            - a detour around a failed link.\n\n\
            If the path is meant to be longer now, run `fabricwatch accept PORT`.",
    },
    skip_reason: super::NO_MESH,
    observe: None,
    judge,
};

fn judge(cx: &Context, out: &mut Verdicts) {
    for (port, peers) in super::echoing_ports(cx, out) {
        let cx = &cx.about(&port.subject);
        let times = |peer: &Peer| {
            peer.round_trip.zip(cx.baseline.probes.round_trip(&port.subject.name, peer.address))
        };
        let timed: Vec<_> = peers.iter().copied().filter(|peer| times(peer).is_some()).collect();
        let is_slow = |peer: &&Peer| times(peer).is_some_and(|(now, usual)| is_slow(cx, now, usual));
        let slow: Vec<_> = timed.iter().copied().filter(is_slow).collect();
        let symptom = |seen: Symptoms| (!seen.unreachable).then_some(seen.slow);
        let blame = locate(port.probes, &slow, peers.len(), symptom);
        let slowest = |peers: &[&Peer]| {
            peers.iter().filter_map(|peer| times(peer)).max_by_key(|(now, _)| now.lowest_quartile)
        };
        let may_still_be_slow = timed.len() < peers.len() && cx.standing(&port.subject.name).is_some();
        match (slowest(blame.as_ref().map_or(&timed, |blame| &blame.peers)), &blame) {
            (Some((now, usual)), Some(blame)) => {
                let (now, usual) = (now.lowest_quartile, time(usual));
                let what = format!(
                    "Round trips to {} take {}, and took {usual} before",
                    super::names(&blame.peers),
                    time(now)
                );
                let advice = format!(
                    "Full queues are the usual cause. Try again with {}. If it is intended, run `fabricwatch accept {}`.",
                    port.ping(blame.peers[0], ""),
                    text::shell_subject(&port.subject.name),
                );
                blame
                    .report(out, &port, Status::Warning, &what, &advice)
                    .with("round_trip_seconds", now.as_secs_f64());
            }
            (Some((now, _)), None) if !may_still_be_slow => {
                out.ok(
                    &port.subject,
                    format!("Round trips are as usual, at up to {}", time(now.lowest_quartile)),
                );
            }
            _ => out.skip(&port.subject, "too few round trips have been timed"),
        }
    }
}

fn is_slow(cx: &Context, now: RoundTrip, usual: Duration) -> bool {
    let [least, quartile, usual] =
        [now.least, now.lowest_quartile, usual].map(|time| time.as_secs_f64() * 1e6);
    let extra = cx.number("extra_microseconds");
    // One echo at the old speed shows that the path still has it.
    quartile > usual * cx.number("factor") && quartile > usual + extra && least > usual + extra / 2.0
}

pub(super) fn time(time: Duration) -> String {
    match time.as_secs_f64() * 1e6 {
        micros @ ..1000.0 => format!("{micros:.0} µs"),
        micros => format!("{:.1} ms", micros / 1000.0),
    }
}
