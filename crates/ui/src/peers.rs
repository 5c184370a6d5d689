//! The mesh's peers, as `status` and the page show them.

use fabricwatch_model::Report;
use fabricwatch_model::probe::PeerState;
use fabricwatch_model::probed::ProbedPeer;

use crate::words;

/// With more peers than this, a port's healthy peers in the same state share a row.
const LISTED: usize = 16;

/// A row only gives measurements. It is the findings that say whose fault a silent peer is.
pub struct PeerRow {
    pub port: String,
    pub peers: String,
    pub state: String,
    pub round_trip: String,
    pub lost: String,
}

/// Each port's troubled peers come first.
pub fn rows(report: &Report) -> Vec<PeerRow> {
    let fold = report.probes.len() > LISTED;
    let mut rows = Vec::new();
    for of_port in report.probes.chunk_by(|one, next| one.port == next.port) {
        let mut peers: Vec<_> = of_port.iter().collect();
        peers.sort_by_key(|peer| (is_reachable(peer), is_well(peer), peer.state));
        let alike = |one: &&ProbedPeer, next: &&ProbedPeer| {
            fold && is_well(one) && is_well(next) && one.state == next.state
        };
        rows.extend(peers.chunk_by(alike).map(row));
    }
    rows
}

fn is_reachable(peer: &ProbedPeer) -> bool {
    !matches!(peer.state, PeerState::Unresolved | PeerState::Silent)
}

fn is_well(peer: &ProbedPeer) -> bool {
    is_reachable(peer) && peer.largest_passing.is_none() && losses(peer).is_empty()
}

/// Several peers have a row together only if none has lost anything.
fn row(peers: &[&ProbedPeer]) -> PeerRow {
    let first = peers[0];
    let state = match (first.state, first.largest_passing) {
        (PeerState::Echoing, Some(bytes)) => &format!("answers up to {bytes} bytes"),
        (PeerState::Echoing, None) => "answers",
        (PeerState::KernelOnly, _) => "its kernel answers",
        (PeerState::Starting, _) => "not yet asked",
        (PeerState::Unresolved, _) => "NO ROUTE OR ARP",
        (PeerState::Silent, _) => "NO ANSWER",
    };
    let times = || peers.iter().filter_map(|peer| peer.round_trip_seconds);
    let mut range = vec![times().reduce(f64::min).map(time), times().reduce(f64::max).map(time)];
    range.dedup();
    let lost =
        match (peers.iter().fold(0u64, |sum, peer| sum.saturating_add(peer.echoes.sent)), losses(first)) {
            (0, _) => String::new(),
            (sent, losses) if losses.is_empty() => format!("0 of {sent}"),
            (sent, losses) => format!("{losses} of {sent}"),
        };
    PeerRow {
        port: first.port.clone(),
        peers: words::some_of(&peers.iter().map(|peer| &peer.peer).collect::<Vec<_>>(), 1),
        state: state.into(),
        round_trip: words::joined(range, " to "),
        lost,
    }
}

/// `12 out, 3 back`.
fn losses(peer: &ProbedPeer) -> String {
    let echoes = peer.echoes;
    let ways = [(echoes.lost_out, "out"), (echoes.lost_back, "back"), (echoes.lost_either_way, "either way")];
    words::joined(ways.map(|(lost, way)| (lost > 0).then(|| format!("{lost} {way}"))), ", ")
}

fn time(seconds: f64) -> String {
    match seconds * 1e6 {
        micro @ ..99.95 => format!("{micro:.1} µs"),
        micro @ ..999.5 => format!("{micro:.0} µs"),
        micro => format!("{:.1} ms", micro / 1e3),
    }
}
