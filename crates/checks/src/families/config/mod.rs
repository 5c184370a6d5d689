//! Whether our own configuration does what it says. The report and `config check` both take it from [`flaws`].

mod config_ineffective;
mod devices;
mod flaw;
mod ignores;
mod mounts;
mod subnet;
mod switches;
mod values;

use fabricwatch_model::{Report, Snapshot};

use self::flaw::Flaws;
pub use self::flaw::{Flaw, Place, Weight};
use crate::family::NoHooks;
use crate::{Baseline, Family, Policy};

pub const FAMILY: Family = Family {
    name: "config",
    title: "Own configuration",
    checks: &[&config_ineffective::CHECK],
    hooks: || Box::new(NoHooks),
};

/// Every setting that has no effect on this host, or must be a mistake. A setting is not blamed for something that
/// could not be read. An `[[ignore]]` that matches nothing is found only with a `report`, which lists the subjects.
pub fn flaws(
    policy: &Policy,
    snapshot: &Snapshot,
    baseline: &Baseline,
    report: Option<&Report>,
) -> Vec<Flaw> {
    let mut out = Flaws::default();
    devices::review(&policy.expect, snapshot, &mut out);
    mounts::review(&policy.expect, snapshot, &mut out);
    subnet::review(&policy.expect, snapshot, &mut out);
    switches::review(&policy.expect, snapshot, &mut out);
    ignores::review(policy, snapshot, baseline, report, &mut out);
    values::review(policy, &mut out);
    out.all
}
