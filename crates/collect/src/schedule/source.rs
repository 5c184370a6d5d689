//! What a source declares about itself.

use std::hash::{BuildHasher, Hash};
use std::time::Duration;

use fabricwatch_model::{Reading, Snapshot};

use super::{Context, Period};
use crate::Reader;

/// One kind of reading. Each target gets a value of this type, which keeps what makes its next read cheap.
pub trait Source: Default + Send + 'static {
    /// What it delivers. Checks name the source by this type, and find it in [`Snapshot::samples`].
    type Data: Send + Sync + 'static;
    /// What a read depends on. When a target's trigger changes, it is read at once and without its caches.
    type Trigger: Clone + PartialEq + Send + 'static;

    /// The `collector` in reports and metrics.
    const NAME: &'static str;
    const PERIOD: Period;
    /// True if many hosts lack this source, so that its absence is not reported.
    const OPTIONAL: bool = false;
    /// What a read that does not return is most likely waiting for. The message says that this "may be stuck".
    const WAITS_FOR: &'static str = "the driver";
    /// Set for a read that takes longer than a poll should, and gives the longest that it may take. A daemon does
    /// not wait for it, and it rests at least as long as it ran. A single command waits that long for it.
    const BACKGROUND: Option<fn(&Self::Trigger) -> Duration> = None;

    /// What there is to read, by what earlier stages have put into the snapshot.
    fn targets(snapshot: &Snapshot, context: &Context) -> Vec<Target<Self::Trigger>>;

    /// Runs on a thread of its own, and may block.
    fn read(&mut self, reader: &mut Reader, target: &str, trigger: &Self::Trigger) -> Reading<Self::Data>;

    /// Whether the target was caught half set up. It is then read again at the next poll, and from there less and
    /// less often.
    fn is_incomplete(_data: &Self::Data) -> bool {
        false
    }

    /// Copies the samples into the snapshot's devices, interfaces or mounts. This is for data that many checks use
    /// together.
    fn attach(_snapshot: &mut Snapshot, _context: &Context) {}

    /// Drops caches and back-offs: when the trigger changes, and at least every ten minutes. A source that keeps
    /// more than a cache, such as its place in a log, overrides this.
    fn forget(&mut self) {
        *self = Self::default();
    }
}

/// A device, a PCI function or an interface that a source reads; or the host as a whole.
pub struct Target<T> {
    pub(super) name: String,
    pub(super) trigger: Reading<T>,
    pub(super) quiet: bool,
}

impl<T> Target<T> {
    pub fn new(name: impl Into<String>, trigger: T) -> Self {
        Self::provided(name, Reading::Present(trigger))
    }

    /// Without a trigger the target is not read, and its sample gives the same reason.
    pub fn provided(name: impl Into<String>, trigger: Reading<T>) -> Self {
        Self { name: name.into(), trigger, quiet: false }
    }

    /// The one target of a source that is about the whole host.
    pub fn host(trigger: T) -> Vec<Self> {
        vec![Self::new("", trigger)]
    }

    /// A quiet target shows in reports and metrics only when it fails. Hundreds of virtual functions would
    /// otherwise add several series each that all say the same.
    pub fn quiet_if(self, quiet: bool) -> Self {
        Self { quiet, ..self }
    }
}

/// A trigger for a source that needs to know only whether something has changed.
pub fn fingerprint(value: impl Hash) -> u64 {
    foldhash::quality::FixedState::default().hash_one(value)
}
