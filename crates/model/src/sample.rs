//! What each source delivered, and when. A source is known by the type of its data.

use std::any::{Any, TypeId};
use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use foldhash::HashMap;

use crate::Reading;

/// The result of one read of one target, such as a device or an interface.
#[derive(Debug)]
pub struct Sample<T: ?Sized> {
    /// When the read began, on the monotonic clock that [`crate::Snapshot::now`] uses.
    pub at: Duration,
    /// Rises by one with each read of the target, from 1. It is 0 where nothing was read.
    pub sequence: u64,
    /// The files that were read and the requests that were made for it.
    pub reads: u32,
    pub reading: Reading<Arc<T>>,
}

impl<T: ?Sized> Sample<T> {
    pub fn get(&self) -> Option<&T> {
        self.reading.get().map(Arc::as_ref)
    }

    pub fn read(&self) -> Reading<&T> {
        self.reading.as_ref().map(Arc::as_ref)
    }

    /// Another reading, with this one's time and sequence number.
    pub fn with<U: ?Sized>(&self, reading: Reading<Arc<U>>) -> Sample<U> {
        Sample { at: self.at, sequence: self.sequence, reads: self.reads, reading }
    }
}

impl<T: ?Sized> Clone for Sample<T> {
    fn clone(&self) -> Self {
        self.with(self.reading.clone())
    }
}

impl<T: ?Sized> Default for Sample<T> {
    fn default() -> Self {
        Self { at: Duration::ZERO, sequence: 0, reads: 0, reading: Reading::default() }
    }
}

/// Names a source by the type of its data: `SourceId::of::<NfsClient>()`.
#[derive(Clone, Copy)]
pub struct SourceId {
    // These are function pointers because `TypeId::of` and `type_name` cannot both be called in a constant.
    type_id: fn() -> TypeId,
    type_name: fn() -> &'static str,
}

impl SourceId {
    pub const fn of<T: 'static>() -> Self {
        Self { type_id: TypeId::of::<T>, type_name: std::any::type_name::<T> }
    }
}

impl PartialEq for SourceId {
    fn eq(&self, other: &Self) -> bool {
        (self.type_id)() == (other.type_id)()
    }
}

impl Eq for SourceId {}

impl fmt::Debug for SourceId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str((self.type_name)())
    }
}

/// Tells whether a source has delivered anything new, for any of its targets.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Progress {
    /// Rises whenever a target gets a new sample, its sample expires, or a target appears or disappears.
    pub changes: u64,
    /// When the newest sample was read.
    pub latest: Duration,
    /// The time from one read of a target to the next.
    pub period: Duration,
}

/// When one target was last read, and which of its reads that was.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Stamp {
    pub at: Duration,
    pub sequence: u64,
}

#[derive(Clone, Debug, Default)]
struct OneSource {
    progress: Progress,
    by_target: BTreeMap<Arc<str>, Sample<dyn Any + Send + Sync>>,
}

/// The latest sample of every source and target. A source of the whole host has the one target "".
#[derive(Clone, Debug, Default)]
pub struct Samples(HashMap<TypeId, OneSource>);

impl Samples {
    /// Two sources may deliver one type for different targets. They then count as one.
    pub fn add<T: Any + Send + Sync>(
        &mut self,
        progress: Progress,
        samples: impl IntoIterator<Item = (Arc<str>, Sample<T>)>,
    ) {
        let source = self.0.entry(TypeId::of::<T>()).or_default();
        source.progress = Progress {
            changes: source.progress.changes + progress.changes,
            latest: source.progress.latest.max(progress.latest),
            period: progress.period,
        };
        let untyped = samples.into_iter().map(|(target, Sample { at, sequence, reads, reading })| {
            let reading = reading.map(|data| data as Arc<dyn Any + Send + Sync>);
            (target, Sample { at, sequence, reads, reading })
        });
        // Targets mostly come in order, and a map is built from those without a search for each.
        source.by_target.append(&mut untyped.collect());
    }

    /// It is absent if the source has no such target.
    pub fn get<T: Any + Send + Sync>(&self, target: &str) -> Sample<T> {
        self.untyped(TypeId::of::<T>(), target).map(typed).unwrap_or_default()
    }

    /// Like [`Self::get`], without the sample's time.
    pub fn read<T: Any + Send + Sync>(&self, target: &str) -> Reading<&T> {
        let sample = self.untyped(TypeId::of::<T>(), target);
        let reading = sample.map(Sample::read).unwrap_or_default();
        reading.map(|data| data.downcast_ref().expect("samples are filed under their type"))
    }

    /// Every target, sorted by name.
    pub fn all<T: Any + Send + Sync>(&self) -> impl Iterator<Item = (&str, Sample<T>)> {
        let targets = self.0.get(&TypeId::of::<T>()).into_iter().flat_map(|source| &source.by_target);
        targets.map(|(target, sample)| (&**target, typed(sample)))
    }

    /// None in a snapshot that no collector made.
    pub fn progress(&self, source: SourceId) -> Option<Progress> {
        Some(self.0.get(&(source.type_id)())?.progress)
    }

    pub fn stamp(&self, source: SourceId, target: &str) -> Option<Stamp> {
        let sample = self.untyped((source.type_id)(), target)?;
        Some(Stamp { at: sample.at, sequence: sample.sequence })
    }

    fn untyped(&self, source: TypeId, target: &str) -> Option<&Sample<dyn Any + Send + Sync>> {
        self.0.get(&source)?.by_target.get(target)
    }
}

fn typed<T: Any + Send + Sync>(sample: &Sample<dyn Any + Send + Sync>) -> Sample<T> {
    sample
        .with(sample.reading.clone().map(|data| data.downcast().expect("samples are filed under their type")))
}
