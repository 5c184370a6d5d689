//! One target of one source: when it is due, its read in flight, and its last sample.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use fabricwatch_model::{Reading, Reason, ReasonKind, Sample, text};

use super::period::runs_out;
use super::{Backoff, Poll, Source};
use crate::Reader;

/// Caches and back-offs last no longer than this.
const CACHE_LIFETIME: Duration = Duration::from_secs(600);
/// While a read has not returned, the last sample is used for two more periods, and for at least this long.
const LEAST_PATIENCE: Duration = Duration::from_secs(5);

pub struct Slot<S: Source> {
    name: Arc<str>,
    /// Set while a poll goes through the source's targets, once it has come to this one.
    pub is_wanted: bool,
    /// None while a read is in flight, before the first, and after a panic.
    idle: Option<Box<Kept<S>>>,
    in_flight: bool,
    returned: Arc<Mutex<Option<Returned<S>>>>,
    /// When the latest read was started, and with which trigger. None makes the target due.
    started: Option<(Duration, S::Trigger)>,
    in_flight_since: Duration,
    cached_since: Duration,
    /// Spaces out the early rereads that follow an incomplete sample.
    retries: Backoff,
    last: Option<Sample<S::Data>>,
    /// How long the last read took.
    duration: Duration,
}

/// What passes to the thread that reads, and back.
struct Kept<S> {
    source: S,
    reader: Reader,
}

struct Returned<S: Source> {
    kept: Option<Box<Kept<S>>>,
    sample: Sample<S::Data>,
    duration: Duration,
}

impl<S: Source> Slot<S> {
    pub fn new(name: Arc<str>) -> Self {
        Self {
            name,
            is_wanted: false,
            idle: None,
            in_flight: false,
            returned: Arc::default(),
            started: None,
            in_flight_since: Duration::ZERO,
            cached_since: Duration::ZERO,
            retries: Backoff::default(),
            last: None,
            duration: Duration::ZERO,
        }
    }

    pub fn name(&self) -> &Arc<str> {
        &self.name
    }

    pub fn read_next(&mut self) {
        self.started = None;
    }

    /// Also takes in the result of a read that has returned.
    pub fn is_busy(&mut self) -> bool {
        if self.in_flight
            && let Some(returned) = self.returned.lock().unwrap().take()
        {
            self.idle = returned.kept;
            self.last = Some(returned.sample);
            self.duration = returned.duration;
            self.in_flight = false;
        }
        self.in_flight
    }

    /// If the trigger changes during a read, it still differs afterwards, and so starts another read.
    pub fn start_if_due(&mut self, poll: &Poll, period: Duration, trigger: S::Trigger) {
        if self.is_busy() {
            return;
        }
        let context = poll.context;
        let period = if runs_in_background::<S>(poll) { period.max(2 * self.duration) } else { period };
        let unchanged_since =
            self.started.as_ref().filter(|(_, before)| *before == trigger).map(|(at, _)| *at);
        let is_fresh = |at| !runs_out(poll.now.saturating_sub(at), period, context.options.interval);
        if unchanged_since.is_some_and(is_fresh) && !self.is_retry_due() {
            return;
        }
        let forget = unchanged_since.is_none()
            || !context.host.has_periods()
            || runs_out(poll.now.saturating_sub(self.cached_since), CACHE_LIFETIME, period);
        if forget {
            self.cached_since = poll.now;
        }
        self.started = Some((poll.now, trigger.clone()));
        self.start(poll, trigger, forget);
    }

    fn is_retry_due(&mut self) -> bool {
        if !self.last.as_ref().and_then(Sample::get).is_some_and(S::is_incomplete) {
            self.retries.succeeded();
            return false;
        }
        if self.retries.skips() {
            return false;
        }
        self.retries.failed();
        true
    }

    fn start(&mut self, poll: &Poll, trigger: S::Trigger, forget: bool) {
        let host = &poll.context.host;
        let new = || Box::new(Kept { source: S::default(), reader: Reader::new(host.clone()) });
        let mut kept = self.idle.take().unwrap_or_else(new);
        let name = self.name.clone();
        let returned = self.returned.clone();
        let sequence = self.last.as_ref().map_or(0, |last| last.sequence) + 1;
        let (now, began) = (poll.now, poll.began);
        self.in_flight = true;
        self.in_flight_since = now;

        let job = move || {
            let start = Instant::now();
            let at = now + (start - began);
            let outcome = catch_unwind(AssertUnwindSafe(|| {
                if forget {
                    kept.source.forget();
                    kept.reader.forget();
                }
                kept.reader.begin(at);
                kept.source.read(&mut kept.reader, &name, &trigger)
            }));
            let reads = kept.reader.reads();
            let kept = outcome.is_ok().then_some(kept);
            let reading = outcome.unwrap_or_else(|_| {
                Reading::failed("the collector panicked, which is a bug; the log has the details")
            });
            let sample = Sample { at, sequence, reads, reading: reading.map(Arc::new) };
            *returned.lock().unwrap() = Some(Returned { kept, sample, duration: start.elapsed() });
        };
        match poll.context.wake.clone().filter(|_| runs_in_background::<S>(poll)) {
            Some(wake) => poll.pool.add_background(Box::new(move || {
                job();
                wake();
            })),
            None => poll.pool.add(Box::new(job)),
        }
    }

    /// The latest sample, unless it has expired.
    pub fn sample(&mut self, poll: &Poll, period: Duration) -> Sample<S::Data> {
        let Some(waited) = self.waited(poll) else { return self.last.clone().unwrap_or_default() };
        let patience = self.longest_read().unwrap_or(2 * period).max(LEAST_PATIENCE);
        let reading = match &self.last {
            Some(last) if waited <= patience => return last.clone(),
            None if waited <= patience && runs_in_background::<S>(poll) => {
                Reading::absent(Reason::new(ReasonKind::Pending, "its first read has not ended"))
            }
            _ => Reading::failed(Reason::new(
                ReasonKind::Stuck,
                format!(
                    "a read has not returned for {}; {} may be stuck, or this host may be short of CPU time",
                    text::span(waited),
                    S::WAITS_FOR
                ),
            )),
        };
        let sequence = self.last.as_ref().map_or(0, |last| last.sequence);
        Sample { at: poll.now, sequence, reads: 0, reading }
    }

    /// The longest that the latest read may take, if its source says so.
    pub fn longest_read(&self) -> Option<Duration> {
        Some(S::BACKGROUND?(&self.started.as_ref()?.1))
    }

    /// How long the read in flight has taken so far.
    fn waited(&mut self, poll: &Poll) -> Option<Duration> {
        self.is_busy().then(|| self.so_far(poll))
    }

    fn so_far(&self, poll: &Poll) -> Duration {
        (poll.now + poll.began.elapsed()).saturating_sub(self.in_flight_since)
    }

    /// How long the last read took, or the one in flight has taken.
    pub fn duration(&self, poll: &Poll) -> Duration {
        if self.in_flight && !runs_in_background::<S>(poll) { self.so_far(poll) } else { self.duration }
    }

    pub fn age(&self, poll: &Poll) -> Option<Duration> {
        self.last.as_ref().map(|last| poll.now.saturating_sub(last.at))
    }
}

/// A single command waits for everything, and a copy of a host answers at once.
fn runs_in_background<S: Source>(poll: &Poll) -> bool {
    S::BACKGROUND.is_some() && poll.context.wake.is_some() && poll.context.host.has_periods()
}
