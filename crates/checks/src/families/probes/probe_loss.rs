use fabricwatch_model::probe::{Peer, Symptoms};

use super::place::{Blame, Place, locate};
use super::{Port, losses};
use crate::prelude::*;

pub const CHECK: Check = Check {
    id: "probe_loss",
    title: "Probe packets between a port and its peers are being lost",
    severity: Status::Warning,
    about: About::Other,
    main_source: sources::PROBES,
    other_sources: &[],
    hold: Duration::from_secs(30),
    explained_by: &["device_missing", "port_down", "port_flapping", "port_error_rate", "probe_port_isolated"],
    settings: &[
        Setting::minutes("window", 5, "how far back lost echoes count."),
        Setting::number(
            "share",
            0.01,
            "the share of the echoes to one peer that may be lost in the window. A healthy fabric loses \
             almost none. One percent is our own choice.",
        ),
        Setting::number(
            "packets",
            5.0,
            "at least this many echoes to one peer must be lost, however short the window is.",
        ),
    ],
    runbook: Runbook {
        meaning: "Packets are being lost between this port and one or more peers. The probe mesh measures \
            this with echoes: RDMA messages that the peer's daemon sends back.\n\n\
            The finding tells you:\n\n\
            - **In which direction** they are lost. Each reply says how many requests have arrived.\n\
            - **Whether only some kinds** are lost. Echoes vary in flow, traffic class and size.\n\
            - **Where the fault is,** according to the peers' own results: at this port, on a path, in the \
            whole fabric, or at the peer's port. A fault at the peer's port is only a note here.\n\n\
            Echoes to a daemon that is stopped, or that gets no CPU time, do not count.",
        impact: "RDMA resends everything that follows a lost packet, so even a little loss costs a lot of \
            throughput. If one flow or traffic class is dead, some connections hang while others work.",
        diagnose: "fabricwatch ping PEER --device DEVICE --count 200   # add --dscp to try a class\n\
            fabricwatch status                                  # errors and pauses, at both ends\n\
            fabricwatch sweep                                   # InfiniBand: errors between switches",
        fix: "- **If only some flows lose packets,** one of several equal paths is bad. Check the links \
            between switches, and the members of any bond.\n\
            - **If only one traffic class loses packets,** check the switches' queues, PFC and access \
            lists for that class.\n\
            - **If all kinds are lost,** look for a bad cable or for congestion.\n\n\
            After the repair, run `fabricwatch clear PORT` so that the earlier losses no longer count.",
    },
    skip_reason: super::NO_MESH,
    observe: Some(losses::observe),
    judge,
};

/// Peers report only on the last minute. Older loss cannot be confirmed by them, and would wrongly be blamed on the
/// path.
const RECENT: Duration = Duration::from_secs(40);
/// A port's loss affects its peers unevenly. A peer that has reached this share of the threshold counts as affected
/// too.
const ALSO_HIT: f64 = 0.25;

fn judge(cx: &Context, out: &mut Verdicts) {
    for (port, peers) in super::echoing_ports(cx, out) {
        let cx = &cx.about(&port.subject);
        let name = &port.subject.name;
        let losses: Vec<_> =
            peers.iter().filter_map(|peer| Some((*peer, losses::of(cx, name, peer)?))).collect();
        if losses.is_empty() {
            out.skip(&port.subject, NEEDS_HISTORY);
            continue;
        }
        let spent = |loss: &losses::Loss| {
            let Some(rate) = loss.sent_per_second else { return 0.0 };
            loss.count / cx.number("packets").max(cx.number("share") * rate * cx.span("window").as_secs_f64())
        };
        let blame = |least: f64| {
            let hit = losses.iter().filter(|(_, loss)| spent(loss) >= least).map(|(peer, _)| *peer);
            let symptom = |seen: Symptoms| (!seen.unreachable).then_some(seen.loses_echoes);
            locate(port.probes, &Vec::from_iter(hit), losses.len(), symptom)
        };
        let Some(narrow) = blame(1.0) else {
            out.ok(&port.subject, format!("No sustained loss with {}", text::count(losses.len(), "peer")));
            continue;
        };
        let wide = blame(ALSO_HIT).filter(|wide| matches!(wide.place, Place::ThisPort | Place::Fabric));
        let blame = wide.unwrap_or(narrow);
        let blamed =
            losses.iter().filter(|(peer, _)| blame.peers.iter().any(|it| it.address == peer.address));
        let blamed: Vec<_> = blamed.map(|(_, loss)| loss).collect();
        if blamed.iter().any(|loss| loss.quiet_for <= RECENT) {
            report(cx, out, &port, &blame, &blamed);
        } else if let Some(standing) = cx.standing(name) {
            let mut fault = standing.clone();
            fault.unconfirmed = None;
            out.judged.push(fault);
        } else {
            out.note(
                &port.subject,
                format!("Echoes to {} were lost a while ago", super::names(&blame.peers)),
            );
        }
    }
}

fn report(cx: &Context, out: &mut Verdicts, port: &Port, blame: &Blame, losses: &[&losses::Loss]) {
    let (name, peers): (_, &[&Peer]) = (&port.subject.name, &blame.peers);
    let lost: f64 = losses.iter().map(|loss| loss.count).sum();
    let sent: f64 =
        losses.iter().filter_map(|loss| Some(loss.sent_per_second? * loss.over.as_secs_f64())).sum();
    let over = text::span(losses.iter().map(|loss| loss.over).max().unwrap_or_default());
    let (direction, way) = losses::direction(cx, name, peers);
    let percent = 100.0 * lost / sent.max(lost);
    let mut what =
        format!("{lost:.0} echoes to {} were lost in {over} ({percent:.1} %), {way}", super::names(peers));

    let list = |values: &[u32]| Vec::from_iter(values.iter().map(u32::to_string)).join(", ");
    let mut evidence = vec![("direction", direction.to_owned())];
    let mut suspect = "At the switch ports, errors suggest a bad cable, and discards suggest congestion";
    let mut flags = String::from(" --count=200");
    if let Some((sizes, _)) = losses::confined_to(cx, name, peers, losses::BYTES) {
        what += &format!(", at a size of {} bytes", list(&sizes));
        flags += &format!(" --size={}", sizes[0]);
        evidence.push(("bytes", list(&sizes)));
    }
    if let Some((flows, all)) = losses::confined_to(cx, name, peers, losses::FLOW) {
        what += &format!(", on {} of {all} flows", flows.len());
        suspect = "One of several equal paths is bad, such as a link between switches or a member of a bond";
        evidence.push(("flows", list(&flows)));
    }
    if let Some((classes, _)) = losses::confined_to(cx, name, peers, losses::DSCP) {
        what += &format!(", with DSCP {}", list(&classes));
        suspect = "See how the switches queue and filter that class";
        flags += &format!(" --dscp={}", classes[0]);
        evidence.push(("dscp", list(&classes)));
    }
    let advice = format!("{suspect}. Try again with {}.", port.ping(peers[0], &flags));
    let verdict = blame.report(out, port, Status::Warning, &what, &advice).with("lost", lost.round() as u64);
    evidence.into_iter().for_each(|(key, value)| _ = verdict.with(key, value));
}
