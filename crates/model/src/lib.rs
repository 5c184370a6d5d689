//! The data that every other crate shares. Nothing here performs I/O.

pub mod counters;
pub mod declared;
pub mod device;
pub mod intent;
pub mod interface;
pub mod kernel_log;
pub mod nfs;
pub mod pcie;
pub mod rate;
pub mod reading;
pub mod report;
pub mod roce;
pub mod snapshot;
pub mod subnet;
pub mod text;
pub mod tree;
pub mod view;

pub use intent::{Intent, Source};
pub use reading::{Reading, Reason, Sample};
pub use report::{Finding, Report, Status};
pub use snapshot::Snapshot;
