//! What netlink, verbs and ethtool add to sysfs.

use fabricwatch_model::Snapshot;
use fabricwatch_model::counters::Counters;

use crate::poll::Poll;
use crate::{Reader, Waker};

/// The `[roce]` table of the configuration.
#[derive(Clone, Debug, Default, serde::Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Options {}

#[derive(Default)]
pub(crate) struct Collector {}

impl Collector {
    /// Runs last, on a snapshot that has all that sysfs shows. Only the daemon has a `wake`.
    pub fn poll(
        &mut self,
        _poll: &mut Poll,
        _options: &Options,
        _wake: Option<&Waker>,
        _snapshot: &mut Snapshot,
    ) {
    }
}

/// A port's hardware counters in one call.
#[derive(Default)]
pub(crate) struct HwCounters {}

impl HwCounters {
    /// None sends the caller to sysfs.
    pub fn read(&mut self, _reader: &mut Reader, _device: &str, _port: u32) -> Option<Counters> {
        None
    }
}
