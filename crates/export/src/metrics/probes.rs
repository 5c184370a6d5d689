//! What the probes measured. Flows, classes and sizes are summed, so that a port's series stay few.

use std::time::Duration;

use fabricwatch_model::Snapshot;
use fabricwatch_model::probe::{Peer, PeerState, PortProbes, ServerAnswer};
use fabricwatch_model::probed::all_echoes;

use crate::table::Writer;

const STATES: [(PeerState, &str); 5] = [
    (PeerState::Starting, "starting"),
    (PeerState::Echoing, "echoing"),
    (PeerState::KernelOnly, "kernel_only"),
    (PeerState::Unresolved, "unresolved"),
    (PeerState::Silent, "silent"),
];

struct Port<'a> {
    device: &'a str,
    number: &'a str,
    probes: &'a PortProbes,
}

impl Port<'_> {
    fn echoes(&self) -> bool {
        self.probes.no_echoes.is_none()
    }
}

pub fn write(out: &mut Writer, snapshot: &Snapshot) {
    let ports = snapshot.samples.all::<PortProbes>().filter_map(|(target, _)| {
        let (device, number) = target.rsplit_once('/')?;
        Some(Port { device, number, probes: snapshot.samples.read(target).ok()? })
    });
    let ports: Vec<_> = ports.collect();
    write_ports(out, &ports);
    write_peers(out, &ports);
    write_servers(out, snapshot);
}

fn write_ports(out: &mut Writer, ports: &[Port]) {
    let mut table = out.table("Probing ports", ["device", "port"], ports, |port| [port.device, port.number]);
    table.info(
        "fabric_probe_info",
        ["address", "sends"],
        "The address that a port probes from, and whether it sends echoes or only knocks.",
        |port| {
            Some([port.probes.address.to_string(), if port.echoes() { "echoes" } else { "knocks" }.into()])
        },
    );
    table.rows(
        "fabric_probe_peers",
        ["state"],
        "Peers that are starting, echoing, kernel_only (no daemon), unresolved or silent.",
        |port, out| {
            for (state, name) in STATES {
                out.add([name], port.probes.peers.iter().filter(|peer| peer.state == state).count());
            }
        },
    );
    table.histogram("fabric_probe_rtt_seconds", "Round trips of the echoes to all peers.", |port| {
        port.echoes().then_some(&port.probes.round_trips)
    });
    table.rows(
        "fabric_probe_dropped_total",
        ["reason"],
        "Packets that got no answer: malformed, unknown_sender or over_rate_limit.",
        |port, out| {
            let dropped = port.probes.dropped;
            out.add(["malformed"], dropped.malformed);
            out.add(["unknown_sender"], dropped.unknown_sender);
            out.add(["over_rate_limit"], dropped.over_rate_limit);
        },
    );
}

fn write_peers(out: &mut Writer, ports: &[Port]) {
    let peers = ports.iter().flat_map(|port| port.probes.peers.iter().map(move |peer| (port, peer)));
    let labels = ["device", "port", "peer", "peer_address"];
    let mut table = out.table("Probed peers", labels, peers, |(port, peer)| {
        [port.device.to_owned(), port.number.to_owned(), peer.name.clone(), peer.address.to_string()]
    });
    table.row(
        "fabric_probe_up",
        "1 if the peer's daemon or kernel answers over RDMA.",
        |(_, peer)| match peer.state {
            PeerState::Starting => None,
            PeerState::Echoing | PeerState::KernelOnly => Some(true),
            PeerState::Unresolved | PeerState::Silent => Some(false),
        },
    );
    let echoes = |(port, peer): &(&Port, &Peer)| port.echoes().then(|| all_echoes(peer));
    table.row(
        "fabric_probe_sent_total",
        "Echoes sent that have since been answered or counted as lost.",
        |pair| Some(echoes(pair)?.sent),
    );
    table.rows(
        "fabric_probe_lost_total",
        ["direction"],
        "Echoes lost on the way out, on the way back, or in an unknown direction.",
        |pair, out| {
            let Some(echoes) = echoes(pair) else { return };
            out.add(["out"], echoes.lost_out);
            out.add(["back"], echoes.lost_back);
            out.add(["unknown"], echoes.lost_either_way);
        },
    );
    table.row(
        "fabric_probe_rtt_min_seconds",
        "The fastest round trip of the last few seconds.",
        |(_, peer)| Some(seconds(peer.round_trip?.least)),
    );
}

fn write_servers(out: &mut Writer, snapshot: &Snapshot) {
    let servers = snapshot.samples.all::<ServerAnswer>();
    let servers = servers.filter_map(|(address, sample)| Some((address, sample.get()?.clone())));
    let round_trip = |(_, answer): &(&str, ServerAnswer)| match answer {
        ServerAnswer::Answered { round_trip } => Some(seconds(*round_trip)),
        _ => None,
    };
    let mut table = out.table("Probed NFS servers", ["address"], servers, |(address, _)| [*address]);
    table.row("fabric_probe_nfs_up", "1 if the server's RDMA listener answers an empty call.", |server| {
        round_trip(server).is_some()
    });
    table.row(
        "fabric_probe_nfs_rtt_seconds",
        "How long the NFS server took to answer the empty call.",
        round_trip,
    );
}

/// In tenths of a microsecond, since a round trip may take only two microseconds.
fn seconds(time: Duration) -> f64 {
    (time.as_nanos() / 100) as f64 / 1e7
}
