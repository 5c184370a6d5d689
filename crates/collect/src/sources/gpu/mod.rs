//! GPUs, their links, and the switch ports between them and the adapters.

mod acs;
pub mod acs_record;
mod links;
mod list;
mod virtual_machine;

pub use acs::AcsSource;
pub use links::GpuLinkSource;
pub use list::GpuSource;
