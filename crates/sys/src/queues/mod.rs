//! Sending and receiving through libibverbs. A build without it has the same types, and can open no [`Domain`].
//!
//! With many drivers a device cannot be removed while any of these exists, and no event says that somebody is trying.
//! So they belong in a command, or in a child process that can be killed.

#[cfg_attr(not(feature = "verbs"), path = "absent.rs")]
mod live;

use std::ops::Range;

pub use live::{Address, Domain, Queues};

/// A received datagram starts with this many bytes of routing header, which its length includes.
pub const ROUTING_HEADER: usize = 40;
/// The Q_Key that the kernel's connection manager hands out for `RDMA_PS_UDP`.
pub const DATAGRAM_KEY: u32 = fabricwatch_wire::rdma_cm::DATAGRAM_QKEY;

/// What the far end of a connection may do to our memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Grant {
    Nothing,
    Read,
    Write,
}

/// A queue pair of one [`Queues`], by the number that peers know it by.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Pair(pub u32);

/// The address and key with which a peer can read or write memory.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Remote {
    pub address: u64,
    pub key: u32,
}

/// What to do with a range of our memory.
#[derive(Clone, Copy)]
pub enum Work<'a> {
    Receive,
    /// The address must live until the completion. One that is over the MTU completes, and is never sent.
    Datagram {
        to: &'a Address,
        pair: u32,
        key: u32,
    },
    Send,
    Write(Remote),
    Read(Remote),
}

/// Every piece of work ends in one. After a failure, its queue pair is of no more use.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Completion {
    /// As given to [`Queues::post`]. Only this says whether it was a send or a receive.
    pub id: u64,
    pub pair: Pair,
    pub outcome: Result<(), Failure>,
    /// The number of bytes received.
    pub bytes: usize,
    /// The queue pair that a datagram came from.
    pub sender: u32,
    pub origin: Origin,
}

/// What [`Domain::way_back`] needs of a received datagram, besides its routing header.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Origin {
    pub lid: u16,
    pub service_level: u8,
    pub path_bits: u8,
    /// Whether the datagram had a routing header. Within an InfiniBand subnet it has none, and those 40 bytes are
    /// garbage.
    pub has_header: bool,
}

/// An `ibv_wc_status` other than success.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Failure(pub u32);

impl std::fmt::Display for Failure {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let meaning = match self.0 {
            1 => "a message did not fit its buffer",
            5 => "the connection was closed",
            9..=11 => "the far end refused the request",
            12 => "the far end acknowledged nothing, after every retry",
            13 => "the far end had no buffer ready",
            _ => "the adapter reported an error",
        };
        write!(f, "{meaning} (completion status {})", self.0)
    }
}

impl std::error::Error for Failure {}

/// Offsets into the memory of a [`Queues`].
pub type Bytes = Range<usize>;
