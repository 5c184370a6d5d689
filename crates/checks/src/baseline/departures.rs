//! Decides what a full part of the baseline forgets.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

/// The entries that are in the baseline but gone from the host, in the order in which they went. Unlike timestamps, an
/// order survives a wrong clock.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Departures<K>(Vec<K>);

impl<K: Ord> Departures<K> {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Records everything that is `gone` now, and returns the `excess` entries that went first, to be forgotten.
    pub(crate) fn evict(&mut self, mut gone: BTreeSet<K>, excess: usize) -> Vec<K> {
        self.0.retain(|key| gone.remove(key));
        self.0.extend(gone);
        self.0.drain(..excess.min(self.0.len())).collect()
    }
}
