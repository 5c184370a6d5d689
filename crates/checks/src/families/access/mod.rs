//! What keeps programs from using a port whose link is good.

mod memlock_low;
mod pkey_missing;
mod verbs_unavailable;
mod virtual_function_down;

use fabricwatch_model::device::Device;
use fabricwatch_model::platform::drivers::KnownDriver;
use fabricwatch_model::verbs::Owner;

use crate::family::NoHooks;
use crate::prelude::*;

pub const FAMILY: Family = Family {
    name: "access",
    title: "Access to a port",
    checks: &[
        &verbs_unavailable::CHECK,
        &memlock_low::CHECK,
        &pkey_missing::CHECK,
        &virtual_function_down::CHECK,
    ],
    hooks: || Box::new(NoHooks),
};

/// Keeps a subject's active fault by listing it as skipped. A subject without a fault, such as a spare port, is not
/// listed.
fn keep_fault(cx: &Context, out: &mut Verdicts, subject: Subject, reason: &str) {
    if cx.standing(&subject.name).is_some() {
        out.skip(subject, reason);
    }
}

/// Whether a program other than ours has queue pairs on the device.
fn is_used_by_a_program(device: &Device) -> bool {
    let mut owners = device.queue_pairs.get().into_iter().flat_map(|pairs| pairs.owners.keys());
    owners.any(|(kind, name)| *kind != "module" && name != "fabricwatch")
}

/// Whether a part of the kernel, such as NFS or NVMe, has connections or waits for them on the device.
fn is_used_by_the_kernel(device: &Device) -> bool {
    // These have queue pairs on an idle device too.
    let is_a_user = |module: &str| {
        !["ib_core", "ib_mad", "ib_ipoib"].contains(&module) && KnownDriver::with_module(module).is_none()
    };
    let mut owners = device.queue_pairs.get().into_iter().flat_map(|pairs| pairs.owners.keys());
    let mut listeners = device.listeners.get().into_iter().flatten();
    owners.any(|(kind, name)| *kind == "module" && is_a_user(name))
        || listeners.any(|listener| matches!(&listener.owner, Owner::Module(name) if is_a_user(name)))
}
