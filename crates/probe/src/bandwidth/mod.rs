//! Measures the speed of RDMA writes or reads, to a daemon that allows it or through a port's own loopback.

mod client;
mod expect;
mod loopback;
mod server;
mod stream;

use std::io;
use std::time::Duration;

pub use client::to_peer;
pub use expect::{Ceiling, Ceilings, Judgement, Limit};
use fabricwatch_sys::queues::{Domain, Grant, Queues};
pub use fabricwatch_wire::bandwidth::{Operation, Refusal};
pub use loopback::loopback;
use rustix::process::{Resource, geteuid, getrlimit};
pub use server::Server;

use crate::connection::Failure;

/// The far end closes a test after this long.
pub const LONGEST_TEST: Duration = Duration::from_secs(10);
pub const ROUNDS: u32 = 3;
/// Every message goes to the same memory, so this is also the largest message.
const MOST_MEMORY: usize = 1 << 20;
const PAGE: usize = 4096;
/// With smaller messages, posting them is slower than a fast link.
pub const FULL_SPEED_MEMORY: usize = 64 << 10;
/// Every adapter allows this many reads in flight.
const READS: u8 = 16;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Measurement {
    /// The rate of the payload in the best round.
    pub bits_per_second: f64,
    /// The size that the messages grew to.
    pub message_bytes: usize,
    /// The largest message that fitted into the memory of both ends.
    pub room_bytes: usize,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Progress {
    /// From 1 to [`ROUNDS`].
    pub round: u32,
    pub bits_per_second: f64,
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Connection(#[from] Failure),
    #[error("its daemon refused the test")]
    Refused(Refusal),
    #[error("what listens there is not a fabricwatch of this version")]
    Stranger,
    #[error("the connection was made, and then no data got through")]
    Stalled,
    #[error("the transfer failed: {0}")]
    Broken(fabricwatch_sys::queues::Failure),
}

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        Failure::Local(error).into()
    }
}

/// Queues with as much memory as the locked-memory limit leaves room for, and that amount. The adapter's own queues
/// count against the limit too, so `set_up` is part of each try.
fn largest_queues<T>(
    domain: &Domain,
    grant: Grant,
    completions: u32,
    mut set_up: impl FnMut(&mut Queues) -> io::Result<T>,
) -> io::Result<(Queues, usize, T)> {
    // Drivers log each refusal, so nothing is tried that is sure to fail.
    let mut bytes = 1 << lockable().unwrap_or(usize::MAX).clamp(PAGE, MOST_MEMORY).ilog2();
    loop {
        let made = Queues::new(domain, bytes, grant, completions)
            .and_then(|mut queues| set_up(&mut queues).map(|made| (queues, bytes, made)));
        match made {
            Err(error) if error.kind() == io::ErrorKind::OutOfMemory && bytes > PAGE => bytes /= 2,
            made => return made,
        }
    }
}

/// How many more bytes this process may lock. None if there is no limit, as is usual for root.
fn lockable() -> Option<usize> {
    let limit = getrlimit(Resource::Memlock).current.filter(|_| !geteuid().is_root())?;
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    let kibibytes = status.lines().find_map(|line| line.strip_prefix("VmPin:")?.split_whitespace().next());
    limit.saturating_sub(1024 * kibibytes?.parse::<u64>().ok()?).try_into().ok()
}

/// The access to its memory that the server must grant for an operation.
fn grant_for(operation: Operation) -> Grant {
    match operation {
        Operation::Write => Grant::Write,
        Operation::Read => Grant::Read,
    }
}
