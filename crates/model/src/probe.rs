//! What the probes have measured. These are facts; the checks decide whose fault they are.

use std::net::IpAddr;
use std::time::Duration;

use serde::{Deserialize, Serialize};

/// One local port's view of the mesh. Its target in [`crate::Snapshot::samples`] is the port, such as `mlx5_0/1`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PortProbes {
    /// The address that the port probes from, and by which the others know it.
    pub address: IpAddr,
    /// Changes whenever the totals start again from zero.
    pub instance: u64,
    /// Why this port sends only connection requests (knocks) and no echoes, such as a build without verbs.
    pub no_echoes: Option<String>,
    pub peers: Vec<Peer>,
    /// The round trips of all echoes to all peers.
    pub round_trips: Histogram,
    pub dropped: Dropped,
}

/// A port of another host that this port probes, and that probes this one.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Peer {
    pub address: IpAddr,
    /// As the configuration has it: a host name, or else the address.
    pub name: String,
    pub state: PeerState,
    /// How long it has been in that state.
    pub state_age: Duration,
    /// Totals for each kind of echo that has been sent to it.
    pub echoes: Vec<(EchoKind, Tally)>,
    /// The round trip of small echoes in the last few seconds. None if too few came back, or if this host stalled
    /// meanwhile.
    pub round_trip: Option<RoundTrip>,
    /// Set while small echoes pass and full ones do not: the most bytes that still pass.
    pub largest_passing: Option<u32>,
    /// What the peer last reported about its own peers. Empty unless its state is `Echoing`.
    pub reports: Vec<PeerReport>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum PeerState {
    /// Nothing is known yet.
    Starting,
    /// Its daemon answers.
    Echoing,
    /// Its kernel answers and no daemon does. The path works.
    KernelOnly,
    /// Its address does not resolve: there is no route, or no answer to ARP.
    Unresolved,
    /// Its address resolves, and neither a daemon nor its kernel answers over RDMA.
    Silent,
}

/// Echoes differ in flow, traffic class and size, because a fault may affect only some kinds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct EchoKind {
    /// Each flow has a queue pair and a flow label of its own, so switches may route it another way.
    pub flow: u8,
    pub dscp: u8,
    pub bytes: u32,
}

/// Counts only echoes whose outcome is known. An echo is left out of every count if either daemon was stopped,
/// restarting or short of CPU when it was sent.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Tally {
    pub sent: u64,
    /// The request never reached the peer.
    pub lost_out: u64,
    /// The peer got the request, and its reply never came.
    pub lost_back: u64,
    /// Lost one way or the other: nothing came back that could tell which.
    pub lost_either_way: u64,
}

/// The time on the network. The time that the peer took to answer has been subtracted.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct RoundTrip {
    pub least: Duration,
    /// A busy host makes some echoes slow. Only a slow path makes the fastest quarter slow.
    pub lowest_quartile: Duration,
}

/// What a peer reports about one of its own peers. With it, a check can tell a bad port from a bad path.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct PeerReport {
    /// The [`address_tag`] of the port that it is about.
    pub about: u16,
    pub symptoms: Symptoms,
}

/// What went wrong with a peer in about the last minute.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Symptoms {
    pub unreachable: bool,
    pub loses_echoes: bool,
    pub drops_full_size: bool,
    /// Its lowest quartile is more than twice the best that the reporter has measured to it.
    pub slow: bool,
}

/// An address in the two bytes that an echo has room for. The ports of one /16 all have different tags.
pub fn address_tag(address: IpAddr) -> u16 {
    let bits = match address {
        IpAddr::V4(address) => u128::from(address.to_bits()),
        IpAddr::V6(address) => address.to_bits(),
    };
    (0..8).fold(0, |tag, word| tag ^ (bits >> (16 * word)) as u16)
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Histogram {
    /// For each of [`Self::BOUNDS`], the round trips above the bound before it and up to this one. Then the slower ones.
    pub counts: [u64; Histogram::BOUNDS.len() + 1],
    pub sum: Duration,
}

impl Histogram {
    /// In seconds.
    pub const BOUNDS: [f64; 11] = [5e-6, 1e-5, 2.5e-5, 5e-5, 1e-4, 2.5e-4, 1e-3, 2.5e-3, 1e-2, 5e-2, 0.25];

    pub fn add(&mut self, round_trip: Duration) {
        self.counts[Self::BOUNDS.partition_point(|bound| *bound < round_trip.as_secs_f64())] += 1;
        self.sum += round_trip;
    }
}

/// Totals of the packets that reached this port and got no answer.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Dropped {
    pub malformed: u64,
    /// From a host that is not listed, or with a cookie that we did not give out.
    pub unknown_sender: u64,
    pub over_rate_limit: u64,
}

/// A port that is listed in `[probe] peers`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Member {
    pub address: IpAddr,
    /// See [`Peer::name`].
    pub name: String,
}

/// What an NFS server's RDMA listener said to a connection and an empty call. Its target in the samples is the
/// server's address and port, as [`std::net::SocketAddr`] prints them.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ServerAnswer {
    Answered {
        round_trip: Duration,
    },
    /// Its kernel answered, and nothing listens.
    Refused,
    /// It took the connection, and did not answer the call.
    NoReply,
    Unresolved,
    Silent,
}
