//! The checks. Each has a file, and each folder is a family of checks that look at the same thing.
//!
//! A family may import from another, but never in a circle. What two families need from each other goes into a file
//! beside this one, or into `baseline`.

mod access;
pub mod ceph;
mod ceph_settings;
pub mod config;
mod files;
mod gpu;
mod ipoib;
mod links;
mod network;
mod nfs;
pub(crate) mod nvme;
mod pcie;
pub(crate) mod probes;
pub mod roce;
pub mod sources;
pub mod subnet;
pub mod switches;

use crate::Family;

/// Within a report, findings of equal status keep this order. Links come first, because other families add to the
/// baseline of its ports.
pub const FAMILIES: [&Family; 14] = [
    &links::FAMILY,
    &pcie::FAMILY,
    &gpu::FAMILY,
    &ipoib::FAMILY,
    &nfs::FAMILY,
    &nvme::FAMILY,
    &roce::FAMILY,
    &network::FAMILY,
    &access::FAMILY,
    &ceph::FAMILY,
    &subnet::FAMILY,
    &switches::FAMILY,
    &probes::FAMILY,
    &config::FAMILY,
];
