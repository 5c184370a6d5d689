//! RoCE: GIDs, Ceph, MTU, pauses, bonds and optics.

mod bond_member_down;
mod ceph;
mod ceph_rdma_config;
mod expect;
mod gids;
mod rdma_bypassed;
mod roce_gid_mismatch;
mod roce_mtu_low;
mod roce_pause_storm;
mod transceiver_out_of_range;

pub use ceph::Memory;
pub use expect::Expect;

use crate::Check;

pub(crate) const CHECKS: &[&Check] = &[
    &roce_gid_mismatch::CHECK,
    &ceph_rdma_config::CHECK,
    &roce_mtu_low::CHECK,
    &roce_pause_storm::CHECK,
    &bond_member_down::CHECK,
    &rdma_bypassed::CHECK,
    &transceiver_out_of_range::CHECK,
];

const NO_PORT: &str = "no RoCE port";
const PORT_DOWN: &str = "the port is down";
