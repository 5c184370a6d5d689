//! Ceph's RDMA messenger: the device, port and GID that it is told to use.

mod baseline;
mod ceph_rdma_config;

pub use self::baseline::CephBaseline;
use crate::families::ceph_settings::{device_name, gid_index, port, port_number, settings};
use crate::prelude::*;

pub const FAMILY: Family = Family {
    name: "ceph",
    title: "Ceph",
    checks: &[&ceph_rdma_config::CHECK],
    hooks: || Box::new(CephHooks),
};

struct CephHooks;

impl Hooks for CephHooks {
    fn learn(&mut self, baseline: &mut Baseline, seen: &Observation) {
        baseline.ceph.observe(seen.snapshot);
    }

    fn accept(&self, baseline: &mut Baseline, _: &Snapshot, subject: Option<&str>) -> Vec<String> {
        baseline.ceph.accept(subject)
    }
}
