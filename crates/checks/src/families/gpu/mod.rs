//! The way from each adapter to the GPUs beside it.

mod gpu_direct_blocked;
mod gpu_link_degraded;

use fabricwatch_model::gpu::Gpus;

use crate::family::NoHooks;
use crate::prelude::*;

pub const FAMILY: Family = Family {
    name: "gpu",
    title: "GPUs",
    checks: &[&gpu_direct_blocked::CHECK, &gpu_link_degraded::CHECK],
    hooks: || Box::new(NoHooks),
};

/// The subject of findings about all of a host's GPUs together.
const ALL_GPUS: &str = "GPUs";

/// None on a host that has no GPU, or no adapter on a PCI bus.
fn gpus<'a>(cx: &Context<'a>, out: &mut Verdicts) -> Option<&'a Gpus> {
    let gpus = cx.snapshot.gpus();
    if gpus.is_absent() {
        return None;
    }
    out.need_all(ALL_GPUS, gpus).filter(|gpus| !gpus.all.is_empty())
}
