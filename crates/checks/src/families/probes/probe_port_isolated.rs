use fabricwatch_model::probe::{Peer, PeerState};

use super::Port;
use super::place::{ENOUGH_PEERS, Place};
use super::probe_peer_unreachable::{advice, blame, how};
use crate::prelude::*;

pub const CHECK: Check = Check {
    id: "probe_port_isolated",
    title: "A port reaches hardly any of its peers over RDMA",
    severity: Status::Critical,
    about: About::Other,
    main_source: sources::PROBES,
    other_sources: &[],
    hold: Duration::from_secs(20),
    explained_by: &[
        "device_missing",
        "port_down",
        "port_no_subnet_manager",
        "ipoib_link_down",
        "roce_gid_mismatch",
    ],
    settings: &[],
    runbook: Runbook {
        meaning: "This port seems to be cut off from the fabric: most of its peers in the probe mesh do \
            not answer over RDMA. Stopped daemons are not the cause, because a peer's kernel answers even \
            without its daemon.\n\n\
            It is reported when both of these are true:\n\n\
            - At least three peers, and three quarters of all peers, do not answer.\n\
            - The peers that still answer do not have the same trouble with them.\n\n\
            It is critical if at least three of those peers are known to be switched on, because their \
            addresses resolve.\n\n\
            If their addresses do not resolve, the peers may simply be switched off. It is then critical \
            only if this port has reached a peer before, and three peers were lost within two minutes. \
            Otherwise it is a warning.",
        impact: "Jobs and mounts that use RDMA on this port hang or fail, although its link may be up and \
            `ping` and SSH may work.",
        diagnose: "fabricwatch ping PEER --device DEVICE   # names the step that fails\n\
            ip route get PEER from ADDRESS          # does the route leave by this port?\n\
            ip neigh show                           # FAILED means no answer to ARP\n\
            rdma link                               # the interface of each port",
        fix: "1. Drain the node.\n\
            2. If the peers' addresses resolve, something drops only RDMA. On RoCE, look for a rule that \
            blocks UDP port 4791 at the switch port. On InfiniBand, check the partition.\n\
            3. If the addresses do not resolve, check the VLAN or partition of the switch port, then this \
            host's address and routes.\n\n\
            If the peers were switched off on purpose, run `fabricwatch accept PORT`, or remove them from \
            the list of peers.",
    },
    skip_reason: super::NO_MESH,
    observe: None,
    judge,
};

/// Hosts that are switched off to save power go one by one. A port that is cut off loses all peers at once.
const TOGETHER: Duration = Duration::from_secs(120);

fn judge(cx: &Context, out: &mut Verdicts) {
    for port in super::ports(cx, out) {
        let all = text::count(port.probes.peers.len(), "peer");
        let reached = port.probes.peers.iter().filter(|peer| super::is_reached(peer)).count();
        match blame(&port).filter(|blame| blame.place == Place::ThisPort) {
            Some(blame) => {
                let failed = &blame.peers;
                let what = format!(
                    "{} of {all} cannot be reached ({}): {}",
                    failed.len(),
                    super::names(failed),
                    how(failed)
                );
                let advice = advice(&port, failed);
                if is_certain(cx, &port, failed) {
                    blame.report(out, &port, Status::Critical, &what, &advice);
                } else {
                    out.warning(
                        &port.subject,
                        format!("{what}. Either they are off, or this port is cut off"),
                    )
                    .with("peers", super::names(failed))
                    .fix(format!("See whether those hosts are up. {advice}"));
                }
            }
            None if reached > 0 => _ = out.ok(&port.subject, format!("Reaches {reached} of {all}")),
            None => {
                out.skip(&port.subject, "too few peers have been tried to tell a bad port from bad peers")
            }
        }
    }
}

fn is_certain(cx: &Context, port: &Port, failed: &[&Peer]) -> bool {
    // A peer that answers ARP is switched on.
    let switched_on = failed.iter().filter(|peer| peer.state == PeerState::Silent).count();
    let latest = failed.iter().map(|peer| peer.state_age).min().unwrap_or_default();
    let together = failed.iter().filter(|peer| peer.state_age - latest <= TOGETHER).count();
    switched_on >= ENOUGH_PEERS
        || together >= ENOUGH_PEERS && cx.baseline.probes.has_reached(&port.subject.name)
}
