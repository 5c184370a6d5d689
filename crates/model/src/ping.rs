//! What `ping` found out about one host. The fields are those of its JSON.

use std::net::IpAddr;
use std::time::Duration;

use serde::Serialize;

use crate::Status;

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Ping {
    /// As it was asked for.
    pub host: String,
    /// Ok if it was reached, critical if not, and unknown if this host could not try.
    pub status: Status,
    pub summary: String,
    pub failed_step: Option<Step>,
    pub remedy: Option<String>,
    /// What was not tested, and why.
    pub notes: Vec<String>,
    pub address: Option<IpAddr>,
    pub from: Option<Origin>,
    /// Connection requests that the remote kernel answered. Their times include both kernels' work.
    pub knocks: Option<Exchanges>,
    pub echoes: Option<Echoes>,
}

impl Ping {
    /// Nothing is known yet.
    pub fn new(host: &str) -> Self {
        Self {
            host: host.into(),
            status: Status::Unknown,
            summary: String::new(),
            failed_step: None,
            remedy: None,
            notes: Vec::new(),
            address: None,
            from: None,
            knocks: None,
            echoes: None,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Step {
    /// The name has no address, or the address does not answer ARP.
    Address,
    /// No RDMA port that is up leads there.
    Route,
    NoAnswer,
    /// The path works, and the NFS server does not.
    Listener,
}

impl Step {
    pub fn words(self) -> &'static str {
        match self {
            Self::Address => "address",
            Self::Route => "route",
            Self::NoAnswer => "no answer",
            Self::Listener => "listener",
        }
    }
}

/// The local end.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Origin {
    pub device: String,
    pub port: u8,
    pub address: IpAddr,
    /// None on iWARP.
    pub gid: Option<std::net::Ipv6Addr>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Exchanges {
    pub sent: u32,
    pub answered: u32,
    pub round_trip_seconds: Option<Spread>,
}

impl Exchanges {
    pub fn new(sent: u32, mut round_trips: Vec<Duration>) -> Self {
        round_trips.sort();
        let at = |index: usize| round_trips[index].as_secs_f64();
        let last = round_trips.len().checked_sub(1);
        let spread = last.map(|last| Spread { min: at(0), median: at(last / 2), max: at(last) });
        Self { sent, answered: round_trips.len() as u32, round_trip_seconds: spread }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Spread {
    pub min: f64,
    pub median: f64,
    pub max: f64,
}

/// Datagrams that the far daemon sent back.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Echoes {
    pub bytes: u32,
    #[serde(flatten)]
    pub exchanges: Exchanges,
    /// Of the lost ones, those whose direction is known.
    pub lost_out: u32,
    pub lost_back: u32,
}
