//! RoCE: GIDs, Ceph, MTU, pauses, bonds and optics.

use crate::Check;

pub(crate) const CHECKS: &[&Check] = &[];

/// An `[[expect.roce]]` table.
#[derive(Clone, Debug, serde::Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Expect {}
