//! Sweeps an InfiniBand subnet: discovery by directed route, which needs no subnet manager, then
//! the counters of every linked port. It runs over any [`Transport`], and can be recorded and replayed.

mod flights;
mod local;
mod names;
pub mod plan;
mod planes;
mod recording;
pub mod survey;
mod sweep;

pub use fabricwatch_wire::mad::{Destination, Packet, Received, Transport};
pub use local::{NoPort, Scope, Swept, choose_ports, each_subnet};
pub use names::{NameMap, NameMapError};
pub use planes::{Exits, Split, split_exits};
pub use recording::{Recorder, replay};
pub use sweep::{Options, Progress, sweep};
