//! The InfiniBand subnet, as a sweep finds it.

mod address;
mod counters;
mod speed;
mod topology;

pub use address::{End, Guid};
pub use counters::{Counter, PortCounters};
pub use speed::{LinkRate, Modes, Speed, Width};
pub use topology::{
    Attachment, Gap, Link, Manager, ManagerState, Missing, Node, NodeKind, Port, PortStatus, Statistics,
    Topology,
};

use crate::Sample;

#[derive(Clone, Debug, Default)]
pub struct Sweeps {
    /// The latest sweep of each subnet that this host is on. Absent unless sweeping is turned on.
    pub latest: Sample<Vec<Topology>>,
    /// The most links that get metrics of their own.
    pub link_budget: usize,
}
