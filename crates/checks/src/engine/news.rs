//! Tells whether some sources have delivered anything since they were last looked at.

use fabricwatch_model::{Snapshot, SourceId};

use crate::subject::Subject;

#[derive(Default)]
pub struct News {
    /// Each source's count of changes, at the last look.
    seen: Vec<Option<u64>>,
}

impl News {
    /// Whether any of the sources has a new sample. Always true for a snapshot without sample counts, such as one built
    /// by hand.
    pub fn take(&mut self, snapshot: &Snapshot, sources: impl Iterator<Item = SourceId>) -> bool {
        let counts: Vec<_> = sources.map(|source| changes(snapshot, source)).collect();
        let is_news = counts != self.seen || counts.iter().all(Option::is_none);
        self.seen = counts;
        is_news
    }
}

fn changes(snapshot: &Snapshot, source: SourceId) -> Option<u64> {
    snapshot.samples.progress(source).map(|progress| progress.changes)
}

/// Differs from one sample of a subject to the next. None if no further sample can be counted on: the source has
/// nothing to read, or is long overdue.
pub fn current_sample(snapshot: &Snapshot, source: SourceId, subject: &Subject) -> Option<u64> {
    let progress = snapshot.samples.progress(source)?;
    // Each target is read at its own moments, so another's sample says nothing about this subject.
    let mut targets = std::iter::once(&subject.name).chain(&subject.device);
    let (at, number) = match targets.find_map(|target| snapshot.samples.stamp(source, target)) {
        Some(own) => (own.at, own.sequence),
        None => (progress.latest, progress.changes),
    };
    (snapshot.now.saturating_sub(at) <= progress.period.saturating_mul(2)).then_some(number)
}
