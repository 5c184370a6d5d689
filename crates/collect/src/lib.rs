//! Reads the host into a [`fabricwatch_model::Snapshot`]: one scheduler, and one module for each source.

pub mod capture;
mod collector;
mod host;
mod options;
mod query;
pub mod schedule;
mod sources;
mod triggers;

pub use collector::Collector;
pub use host::{Host, Reader};
pub use options::{DeviceFilter, Events, Options, QueryOptions};
pub use schedule::Waker;
pub use sources::gpu::acs_record;
pub use sources::host_facts::{SIMULATED, host_identity};
pub use sources::{kernel_log, mesh, nfs, subnet};

/// The paths under which release 0.1.0 offered these types, for programs that embed it.
#[doc(hidden)]
pub mod roce {
    pub use crate::options::{Events, QueryOptions as Options};
}

/// Compiles the manual's example of a source.
#[cfg(doctest)]
#[doc = include_str!("../../../docs/architecture.md")]
struct Architecture;
