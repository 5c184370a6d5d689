//! Reads the host into a [`fabricwatch_model::Snapshot`]. One module per kernel source.

pub mod capture;
mod collector;
mod declared;
mod host;
mod interface;
mod inventory;
pub mod kernel_log;
pub mod nfs;
mod pcie;
mod poll;
mod rdma;
pub mod roce;
mod triggers;

pub use collector::{Collector, Options, Waker};
pub use host::{Host, Reader};
pub use inventory::{DeviceFilter, SIMULATED};
