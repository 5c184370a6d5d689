//! Sweeps an InfiniBand subnet: discovery by directed route, which needs no subnet manager, then
//! the counters of every linked port. Only Get requests can be built here.

mod graphviz;
mod local;
pub mod mad;
mod names;
mod sweep;

pub use fabricwatch_umad::{Destination, Error, Packet, Received};
pub use graphviz::graphviz;
pub use local::{Scope, sweep_host};
pub use names::{NameMap, NameMapError};
pub use sweep::{Options, Progress, Transport, sweep};
