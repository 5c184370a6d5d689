//! NVMe over Fabrics, on the host that uses the storage.

mod baseline;
mod nvme_rdma_fallback;

use fabricwatch_model::nvme::NvmeSubsystems;

pub use self::baseline::NvmeBaseline;
use crate::prelude::*;

pub const FAMILY: Family = Family {
    name: "nvme",
    title: "NVMe over Fabrics",
    checks: &[&nvme_rdma_fallback::CHECK],
    hooks: || Box::new(NvmeHooks),
};

struct NvmeHooks;

impl Hooks for NvmeHooks {
    fn learn(&mut self, baseline: &mut Baseline, seen: &Observation) {
        if let Some(subsystems) = subsystems(seen.snapshot).ok() {
            let has_fault =
                |name: &str| seen.debouncer.standing(nvme_rdma_fallback::CHECK.id, name).is_some();
            baseline.nvme.learn(subsystems, |name| seen.work.has(name), has_fault);
        }
    }

    fn accept(&self, baseline: &mut Baseline, snapshot: &Snapshot, subject: Option<&str>) -> Vec<String> {
        subsystems(snapshot).ok().map(|_| baseline.nvme.accept(subject)).unwrap_or_default()
    }
}

fn subsystems(snapshot: &Snapshot) -> Reading<&NvmeSubsystems> {
    snapshot.samples.read("")
}
