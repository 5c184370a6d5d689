//! The links, counters and managers of a whole InfiniBand subnet.

use fabricwatch_model::{Finding, Snapshot};
use serde::{Deserialize, Serialize};

use crate::Check;

pub const CHECKS: &[&Check] = &[];

/// An `[[expect.link]]` table.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Expect {}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Memory {}

impl Memory {
    pub(crate) fn observe(&mut self, _snapshot: &Snapshot) {}

    pub(crate) fn accept(&mut self, _snapshot: &Snapshot, _subject: Option<&str>) -> Vec<String> {
        Vec::new()
    }
}

pub(crate) fn annotate(_snapshot: &Snapshot, _findings: &mut [Finding]) {}
