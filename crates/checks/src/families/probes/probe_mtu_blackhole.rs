use super::place::locate;
use crate::prelude::*;

pub const CHECK: Check = Check {
    id: "probe_mtu_blackhole",
    title: "Small packets reach a port's peers, but full-sized ones are lost",
    severity: Status::Critical,
    about: About::Other,
    main_source: sources::PROBES,
    other_sources: &[],
    hold: Duration::from_secs(30),
    explained_by: &["device_missing", "port_down", "probe_port_isolated"],
    settings: &[],
    runbook: Runbook {
        meaning: "Something on the path drops large packets, usually a switch port whose MTU is too small. \
            Small probe packets (echoes) come back from the peer, but those of the full RDMA MTU do not. \
            The finding gives the largest size that gets through.\n\n\
            - It is critical when the fault is at this port: at least three peers, and three quarters of \
            all peers, are affected, and other hosts do not have the same trouble with them.\n\
            - It is a warning when the fault is on a path, or in the whole fabric.\n\
            - It is a note when the fault is at the peer's port, because that host reports it.",
        impact: "Connections open, and then hang on the first large message, or fail with \"transport \
            retry counter exceeded\". No counter on this host shows the cause.",
        diagnose: "fabricwatch ping PEER --device DEVICE --size 1024   # repeat with other sizes\n\
            ip link show                                        # the interface's MTU\n\
            ibv_devinfo | grep active_mtu                       # the RDMA MTU that follows from it",
        fix: "Raise the MTU of the switch ports on the path. RoCE needs about 100 bytes more than the RDMA \
            MTU, so use 4200 for an RDMA MTU of 4096.\n\n\
            If you cannot change the switches yet, lower the interface's MTU to the same value on all \
            hosts.",
    },
    skip_reason: super::NO_MESH,
    observe: None,
    judge,
};

fn judge(cx: &Context, out: &mut Verdicts) {
    for (port, peers) in super::echoing_ports(cx, out) {
        let affected: Vec<_> = peers.iter().copied().filter(|peer| peer.largest_passing.is_some()).collect();
        let symptom =
            |seen: fabricwatch_model::probe::Symptoms| (!seen.unreachable).then_some(seen.drops_full_size);
        let Some(blame) = locate(port.probes, &affected, peers.len(), symptom) else {
            out.ok(
                &port.subject,
                format!("No MTU problem was seen on the way to {}", text::count(peers.len(), "peer")),
            );
            continue;
        };
        let largest = blame.peers.iter().filter_map(|peer| peer.largest_passing).min().unwrap_or_default();
        let full = blame.peers[0].echoes.iter().map(|(kind, _)| kind.bytes).max().unwrap_or(largest + 1);
        let what = format!(
            "Echoes of over {largest} bytes to {} vanish, and smaller ones pass",
            super::names(&blame.peers)
        );
        let advice = format!(
            "Raise the switches' MTU to that of the hosts. Try again with {}.",
            port.ping(blame.peers[0], &format!(" --size={full}"))
        );
        blame.report(out, &port, Status::Critical, &what, &advice).with("largest_passing_bytes", largest);
    }
}
