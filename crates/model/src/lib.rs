//! The data that every other crate shares. Nothing here performs I/O.

pub mod declared;
pub mod intent;
pub mod reading;
pub mod report;
pub mod text;

pub use intent::{Intent, Source};
pub use reading::{Reading, Reason, Sample};
pub use report::{Finding, Report, Status};
