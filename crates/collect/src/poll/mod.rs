//! Runs reads off the polling thread. A read can block for a minute and cannot be cancelled, so each source
//! has at most one in flight, a poll waits only until its deadline, and old data expires.

mod cadence;
mod pool;
mod source;

use std::sync::Arc;
use std::time::{Duration, Instant};

use fabricwatch_model::snapshot::CollectorHealth;

pub use cadence::{Cadence, Depth};
pub use pool::Pool;
pub use source::{Source, Sources};

use crate::Host;

/// One poll in progress: start some sources, [`Poll::wait`], then take their samples.
pub struct Poll<'a> {
    pub host: &'a Arc<Host>,
    pub pool: &'a Pool,
    /// The snapshot's clock stood at `now` at `began`.
    pub now: Duration,
    pub began: Instant,
    pub depth: Depth,
    /// Whether the host's configuration files are read.
    pub files: bool,
    pub deadline: Duration,
    /// How long a sample stands in for a read that has not returned.
    pub expiry: Duration,
    pub health: Vec<CollectorHealth>,
}

impl Poll<'_> {
    pub fn watchful(&self) -> bool {
        self.depth >= Depth::Watchful
    }

    pub fn slow(&self) -> bool {
        self.depth == Depth::Slow
    }

    /// Waits for the reads started since the last wait, or for the deadline.
    pub fn wait(&self) {
        self.pool.run(self.deadline);
    }
}
