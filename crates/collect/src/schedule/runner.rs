//! One source with all of its targets.

use std::sync::Arc;
use std::time::Duration;

use fabricwatch_model::sample::Progress;
use fabricwatch_model::snapshot::CollectorHealth;
use fabricwatch_model::{Reading, Sample, Snapshot};
use foldhash::HashMap;

use super::slot::Slot;
use super::{Poll, Source, fingerprint};

/// A source of any type, as the scheduler holds it.
pub struct Scheduled(Box<dyn Run>);

pub fn scheduled<S: Source>() -> Scheduled {
    Scheduled(Box::new(Runner::<S> {
        slots: HashMap::default(),
        wanted: Vec::new(),
        delivered: 0,
        changes: 0,
    }))
}

impl Scheduled {
    pub(super) fn start(&mut self, poll: &Poll, snapshot: &Snapshot) {
        self.0.start(poll, snapshot);
    }

    pub(super) fn longest_read(&self, poll: &Poll) -> Duration {
        self.0.longest_read(poll)
    }

    pub(super) fn deliver(&mut self, poll: &Poll, snapshot: &mut Snapshot) {
        self.0.deliver(poll, snapshot);
    }

    pub(super) fn read_next(&mut self) {
        self.0.read_next();
    }
}

trait Run: Send {
    /// Queues a read of each target that is due.
    fn start(&mut self, poll: &Poll, snapshot: &Snapshot);
    /// How long a single command waits for a source that a daemon reads in the background. Otherwise zero.
    fn longest_read(&self, poll: &Poll) -> Duration;
    /// Puts each target's latest sample, and its health, into the snapshot.
    fn deliver(&mut self, poll: &Poll, snapshot: &mut Snapshot);
    fn read_next(&mut self);
}

struct Runner<S: Source> {
    slots: HashMap<Arc<str>, Slot<S>>,
    /// The targets of this poll.
    wanted: Vec<Wanted>,
    /// A fingerprint of the samples of the last poll, by which a change is noticed.
    delivered: u64,
    changes: u64,
}

struct Wanted {
    name: Arc<str>,
    /// Whether it is read at all, or why not.
    is_read: Reading<()>,
    quiet: bool,
}

impl<S: Source> Run for Runner<S> {
    fn start(&mut self, poll: &Poll, snapshot: &Snapshot) {
        let period = S::PERIOD.length(poll.context);
        for target in S::targets(snapshot, poll.context) {
            let is_read = target.trigger.as_ref().map(|_| ());
            let name = match (self.slots.get_mut(&*target.name), target.trigger.ok()) {
                (Some(slot), _) if slot.is_wanted => continue,
                (known, Some(trigger)) => {
                    let slot = match known {
                        Some(slot) => slot,
                        None => {
                            let name = Arc::<str>::from(target.name);
                            self.slots.entry(name.clone()).or_insert(Slot::new(name))
                        }
                    };
                    slot.is_wanted = true;
                    slot.start_if_due(poll, period, trigger);
                    slot.name().clone()
                }
                (_, None) => target.name.into(),
            };
            self.wanted.push(Wanted { name, is_read, quiet: target.quiet });
        }
        // A stuck read keeps its slot, so that a device that comes and goes cannot pile up threads.
        self.slots.retain(|_, slot| std::mem::take(&mut slot.is_wanted) || slot.is_busy());
    }

    fn longest_read(&self, poll: &Poll) -> Duration {
        match poll.context.wake {
            Some(_) => Duration::ZERO,
            None => self.slots.values().filter_map(Slot::longest_read).max().unwrap_or_default(),
        }
    }

    fn deliver(&mut self, poll: &Poll, snapshot: &mut Snapshot) {
        let period = S::PERIOD.length(poll.context);
        let mut samples = Vec::with_capacity(self.wanted.len());
        for Wanted { name, is_read, quiet } in self.wanted.drain(..) {
            let mut slot = self.slots.get_mut(&name).filter(|_| is_read.get().is_some());
            let sample = match &mut slot {
                Some(slot) => slot.sample(poll, period),
                None => Sample { reading: is_read.and_then(|()| Reading::default()), ..Sample::default() },
            };
            if sample.reading.is_failed() || slot.is_some() && !quiet {
                snapshot.collectors.push(CollectorHealth {
                    collector: S::NAME,
                    target: name.to_string(),
                    outcome: sample.read().map(|_| ()),
                    optional: S::OPTIONAL,
                    duration: slot.as_ref().map(|slot| slot.duration(poll)).unwrap_or_default(),
                    age: slot.and_then(|slot| slot.age(poll)),
                });
            }
            samples.push((name, sample));
        }

        let each =
            samples.iter().map(|(name, sample)| (name, sample.sequence, sample.at, sample.reading.reason()));
        let delivered = fingerprint(Vec::from_iter(each));
        self.changes += u64::from(std::mem::replace(&mut self.delivered, delivered) != delivered);
        let latest = samples.iter().map(|(_, sample)| sample.at).max().unwrap_or_default();
        snapshot.samples.add(Progress { changes: self.changes, latest, period }, samples);
        S::attach(snapshot, poll.context);
    }

    fn read_next(&mut self) {
        if S::BACKGROUND.is_none() {
            self.slots.values_mut().for_each(Slot::read_next);
        }
    }
}
