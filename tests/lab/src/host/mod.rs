//! The half of the lab that runs on the host.

mod cache;
mod initramfs;
mod machine;
mod monitor;

pub use cache::Cache;
pub use machine::Machine;
