use fabricwatch_model::probe::{Peer, PeerState};

use super::Port;
use super::place::{Blame, locate};
use crate::prelude::*;

pub const CHECK: Check = Check {
    id: "probe_peer_unreachable",
    title: "A port cannot reach some of its peers over RDMA",
    severity: Status::Warning,
    about: About::Other,
    main_source: sources::PROBES,
    other_sources: &[],
    hold: Duration::from_secs(45),
    explained_by: &["device_missing", "port_down", "probe_port_isolated"],
    settings: &[],
    runbook: Runbook {
        meaning: "This port gets no answer over RDMA from some of its peers in the probe mesh, neither \
            from their daemon nor from their kernel.\n\n\
            Each peer is also probed by another of this port's peers. fabricwatch uses that second opinion \
            to locate the fault, and gives the result as `blamed` in the evidence:\n\n\
            - If the other host cannot reach the peer either, the fault is at the peer. That is only a \
            note here.\n\
            - If the other host can reach it, the fault is on the path between the two ports. Both ends \
            give a warning.\n\
            - If half of the peers or more are unreachable for other hosts too, a switch may have lost its \
            uplinks. That is a warning.\n\n\
            A peer is not reported if only its daemon is stopped.",
        impact: "A job that spans the two ports hangs or fails, while jobs on other hosts run.",
        diagnose: "fabricwatch ping PEER --device DEVICE   # here, from the far end, and from a third host\n\
            ssh PEER fabricwatch status             # what the far end sees\n\
            fabricwatch sweep                       # InfiniBand: links between switches",
        fix: "- **If the fault is on the path,** check the routes, access lists and partitions of the \
            switches between the two ports.\n\
            - **If the fault is at the peer,** repair that host, or remove it from the list of peers on \
            all hosts.",
    },
    skip_reason: super::NO_MESH,
    observe: None,
    judge,
};

fn judge(cx: &Context, out: &mut Verdicts) {
    for port in super::ports(cx, out) {
        if let Some(blame) = blame(&port) {
            let what = format!("Cannot reach {}: {}", super::names(&blame.peers), how(&blame.peers));
            blame.report(out, &port, Status::Warning, &what, &advice(&port, &blame.peers));
            continue;
        }
        let in_state = |state| Vec::from_iter(port.probes.peers.iter().filter(|peer| peer.state == state));
        let (starting, without_daemon) = (in_state(PeerState::Starting), in_state(PeerState::KernelOnly));
        let reached = format!("Reaches {}", text::count(port.probes.peers.len() - starting.len(), "peer"));
        if !starting.is_empty() && cx.standing(&port.subject.name).is_some() {
            out.skip(&port.subject, "some peers have not been tried yet");
        } else if without_daemon.is_empty() || port.probes.no_echoes.is_some() {
            out.ok(&port.subject, reached);
        } else {
            out.ok(
                &port.subject,
                format!("{reached}; only the kernel answers at {}", super::names(&without_daemon)),
            );
        }
    }
}

pub(super) fn blame<'a>(port: &Port<'a>) -> Option<Blame<'a>> {
    let peers = &port.probes.peers;
    let failed: Vec<_> = peers.iter().filter(|peer| super::is_unreachable(peer)).collect();
    locate(port.probes, &failed, peers.len(), |seen| Some(seen.unreachable))
}

pub(super) fn how(failed: &[&Peer]) -> &'static str {
    match failed.iter().filter(|peer| peer.state == PeerState::Silent).count() {
        0 => "no route, or no answer to ARP",
        silent if silent == failed.len() => "no answer over RDMA",
        _ => "no answer over RDMA, and some do not answer ARP either",
    }
}

pub(super) fn advice(port: &Port, failed: &[&Peer]) -> String {
    let (peer, suspects) = match failed.iter().find(|peer| peer.state == PeerState::Silent) {
        Some(peer) => (peer, "a rule that drops UDP port 4791 (RoCE), or a wrong partition (InfiniBand)"),
        None => (&failed[0], "a wrong VLAN, partition, address or route"),
    };
    format!("The usual cause is {suspects}. Try again with {}.", port.ping(peer, ""))
}
