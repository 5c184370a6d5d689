//! From snapshots, history and intent to findings. Nothing here performs I/O or reads a clock.

mod check;
mod context;
mod engine;
mod history;
mod ipoib;
mod links;
pub mod memory;
mod nfs;
mod pcie;
pub mod policy;
mod prelude;
pub mod roce;
pub mod subnet;
mod verdicts;

pub use check::{Check, Runbook, Setting, Value};
pub use engine::{Engine, Mode};
pub use memory::Memory;
pub use policy::Policy;

/// Every check, by family. Within a report, findings of equal status keep this order.
pub const FAMILIES: [(&str, &[&Check]); 6] = [
    ("Links", links::CHECKS),
    ("PCIe", pcie::CHECKS),
    ("IPoIB", ipoib::CHECKS),
    ("NFS", nfs::CHECKS),
    ("RoCE", roce::CHECKS),
    ("Subnet", subnet::CHECKS),
];

pub fn checks() -> impl Iterator<Item = &'static Check> {
    FAMILIES.iter().flat_map(|(_, checks)| checks.iter().copied())
}

pub fn find(id: &str) -> Option<&'static Check> {
    checks().find(|check| check.id == id)
}
