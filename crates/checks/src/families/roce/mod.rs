//! RoCE: GIDs, the MTU, pauses, and traffic that should be RDMA.

pub(crate) mod expect;
pub(super) mod gids;
mod rdma_bypassed;
mod roce_gid_mismatch;
mod roce_mtu_low;
mod roce_pause_storm;

pub use expect::Expect;
#[doc(hidden)]
pub use roce_mtu_low::rdma_mtu;

use crate::Family;
use crate::family::NoHooks;

pub const FAMILY: Family = Family {
    name: "roce",
    title: "RoCE",
    checks: &[
        &roce_gid_mismatch::CHECK,
        &roce_mtu_low::CHECK,
        &roce_pause_storm::CHECK,
        &rdma_bypassed::CHECK,
    ],
    hooks: || Box::new(NoHooks),
};

const NO_PORT: &str = "no RoCE port";
