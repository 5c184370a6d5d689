//! The data that every other crate shares. Nothing here performs I/O.

pub mod arp;
pub mod counters;
pub mod declared;
pub mod derived;
pub mod device;
pub mod error_counters;
pub mod ethernet;
mod event;
pub mod fleet;
pub mod gpu;
mod guid;
pub mod health;
pub mod hostlist;
pub mod intent;
pub mod interface;
pub mod inventory;
pub mod kernel_log;
pub mod link;
pub mod nfs;
pub mod nvme;
pub mod path;
pub mod pcie;
pub mod ping;
pub mod platform;
pub mod probe;
pub mod probed;
pub mod programs;
pub mod rate;
pub mod reading;
pub mod report;
#[doc(hidden)]
pub mod roce;
pub mod sample;
pub mod snapshot;
pub mod subnet;
pub mod text;
pub mod transceiver;
pub mod tree;
pub mod verbs;
pub mod view;

pub use guid::Guid;
pub use intent::{Intent, Source};
pub use reading::{Reading, Reason, ReasonKind};
pub use report::{Finding, Report, Status};
pub use sample::{Sample, SourceId};
pub use snapshot::Snapshot;
