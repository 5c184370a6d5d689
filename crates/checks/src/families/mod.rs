//! The checks, a file for each, in groups by what they look at.

mod access;
pub mod ceph;
pub mod config;
mod files;
mod gpu;
mod ipoib;
pub(crate) mod links;
mod network;
pub(crate) mod nfs;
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
