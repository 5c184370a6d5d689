//! One thing that is read on each poll, in isolation from all others.

use std::collections::BTreeMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use fabricwatch_model::snapshot::CollectorHealth;
use fabricwatch_model::{Reading, Sample, text};

use super::{Depth, Poll};
use crate::Reader;

/// `S` is what the reading code keeps between polls, and `T` what it delivers.
pub struct Source<S, T> {
    /// None while a read is in flight, and before the first.
    idle: Option<Box<(S, Reader)>>,
    in_flight_since: Option<Duration>,
    returned: Arc<Mutex<Option<Returned<S, T>>>>,
    last: Option<Sample<T>>,
    duration: Duration,
}

struct Returned<S, T> {
    kept: Option<Box<(S, Reader)>>,
    sample: Sample<T>,
    duration: Duration,
}

impl<S, T> Default for Source<S, T> {
    fn default() -> Self {
        Self {
            idle: None,
            in_flight_since: None,
            returned: Arc::default(),
            last: None,
            duration: Duration::ZERO,
        }
    }
}

impl<S: Default + Send + 'static, T: Send + Sync + 'static> Source<S, T> {
    /// Queues a read, unless the last one is still in flight.
    pub fn start(
        &mut self,
        poll: &Poll,
        read: impl FnOnce(&mut S, &mut Reader) -> Reading<T> + Send + 'static,
    ) {
        if self.is_busy() {
            return;
        }
        let depth = if self.idle.is_some() { poll.depth } else { Depth::Slow };
        let mut kept =
            self.idle.take().unwrap_or_else(|| Box::new((S::default(), Reader::new(poll.host.clone()))));
        let (returned, now, began) = (self.returned.clone(), poll.now, poll.began);
        self.in_flight_since = Some(now);
        poll.pool.add(Box::new(move || {
            let start = Instant::now();
            let at = now + (start - began);
            let (state, reader) = &mut *kept;
            reader.begin(at, depth);
            let (reading, kept) = match catch_unwind(AssertUnwindSafe(|| read(state, reader))) {
                Ok(reading) => (reading.map(Arc::new), Some(kept)),
                Err(_) => {
                    (Reading::failed("the collector panicked, which is a bug; the log has the details"), None)
                }
            };
            let sample = Sample { at, reading };
            *returned.lock().unwrap() = Some(Returned { kept, sample, duration: start.elapsed() });
        }));
    }

    /// Whether the last read delivered a value.
    pub fn has_sample(&self) -> bool {
        self.last.as_ref().is_some_and(|last| last.get().is_some())
    }

    fn is_busy(&mut self) -> bool {
        if let Some(Returned { kept, sample, duration }) = self.returned.lock().unwrap().take() {
            (self.idle, self.last, self.duration, self.in_flight_since) =
                (kept, Some(sample), duration, None);
        }
        self.in_flight_since.is_some()
    }

    /// The latest sample, unless it has expired. Also notes the source's health in the poll.
    pub fn sample(&mut self, poll: &mut Poll, collector: &'static str, target: &str) -> Sample<T> {
        self.is_busy();
        let waited =
            self.in_flight_since.map(|since| (poll.now + poll.began.elapsed()).saturating_sub(since));
        let age = self.last.as_ref().map(|last| poll.now.saturating_sub(last.at));
        let sample = match (&self.last, waited) {
            (Some(last), None) => last.clone(),
            (Some(last), Some(_)) if age <= Some(poll.expiry) => last.clone(),
            (_, Some(waited)) => {
                let reason =
                    format!("a read has not returned for {}; the driver may be stuck", text::span(waited));
                Sample { at: poll.now, reading: Reading::failed(reason) }
            }
            (None, None) => Sample::default(),
        };
        let (outcome, duration) = (sample.read().map(|_| ()), waited.unwrap_or(self.duration));
        poll.health.push(CollectorHealth { collector, target: target.to_owned(), outcome, duration, age });
        sample
    }
}

/// A source for each device, function or interface.
pub struct Sources<S, T>(BTreeMap<String, (Source<S, T>, bool)>);

impl<S, T> Default for Sources<S, T> {
    fn default() -> Self {
        Self(BTreeMap::new())
    }
}

impl<S: Default + Send + 'static, T: Send + Sync + 'static> Sources<S, T> {
    pub fn get(&mut self, target: &str) -> &mut Source<S, T> {
        if !self.0.contains_key(target) {
            self.0.insert(target.to_owned(), Default::default());
        }
        let (source, wanted) = self.0.get_mut(target).expect("just inserted");
        *wanted = true;
        source
    }

    pub fn knows(&self, target: &str) -> bool {
        self.0.contains_key(target)
    }

    /// Unlike [`Self::get`], this does not keep them from being pruned.
    pub fn known(&mut self) -> impl Iterator<Item = (&str, &mut Source<S, T>)> {
        self.0.iter_mut().map(|(target, (source, _))| (target.as_str(), source))
    }

    pub fn saw_link_loss(&mut self) -> bool {
        self.known().any(|(_, source)| {
            !source.is_busy() && source.idle.as_ref().is_some_and(|kept| kept.1.saw_link_loss)
        })
    }

    /// Drops the sources that were not asked for since the last call. A stuck one stays, so that a device
    /// that comes and goes cannot pile up threads.
    pub fn prune(&mut self) {
        self.0.retain(|_, (source, wanted)| std::mem::take(wanted) || source.is_busy());
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
    use std::sync::mpsc;

    use super::*;
    use crate::Host;
    use crate::poll::Pool;

    fn poll<'a>(host: &'a Arc<Host>, pool: &'a Pool, seconds: u64, deadline_ms: u64) -> Poll<'a> {
        let (now, deadline) = (Duration::from_secs(seconds), Duration::from_millis(deadline_ms));
        Poll {
            host,
            pool,
            now,
            began: Instant::now(),
            depth: Depth::Quick,
            files: false,
            deadline,
            expiry: Duration::from_secs(100),
            health: vec![],
        }
    }

    #[test]
    fn a_panic_costs_one_source_one_poll() {
        let (host, pool) = (Arc::new(Host::tree(Default::default())), Pool::default());
        let (mut broken, mut sound) = (Source::<(), u8>::default(), Source::<(), u8>::default());
        let mut first = poll(&host, &pool, 0, 60_000);
        broken.start(&first, |_, _| panic!("on purpose"));
        sound.start(&first, |_, _| Reading::Present(1));
        first.wait();
        assert!(broken.sample(&mut first, "a", "").reading.is_failed());
        assert_eq!(sound.sample(&mut first, "b", "").get(), Some(&1));

        broken.start(&first, |_, _| Reading::Present(2));
        first.wait();
        assert_eq!(broken.sample(&mut first, "a", "").get(), Some(&2));
    }

    #[test]
    fn a_stuck_read_is_not_repeated_and_its_data_expires() {
        static STARTED: AtomicU32 = AtomicU32::new(0);
        let (host, pool) = (Arc::new(Host::tree(Default::default())), Pool::default());
        let (mut stuck, mut sound) = (Source::<(), u8>::default(), Source::<(), u8>::default());
        let first = poll(&host, &pool, 0, 60_000);
        stuck.start(&first, |_, _| Reading::Present(1));
        first.wait();

        let (release, blocked) = mpsc::channel::<()>();
        let mut second = poll(&host, &pool, 5, 20);
        stuck.start(&second, move |_, _| Reading::Present(blocked.recv().map_or(2, |()| 3)));
        second.wait();
        assert_eq!(stuck.sample(&mut second, "a", "").get(), Some(&1));

        let mut late = poll(&host, &pool, 500, 60_000);
        stuck.start(&late, |_, _| Reading::Present(STARTED.fetch_add(1, Relaxed) as u8));
        sound.start(&late, |_, _| Reading::Present(7));
        late.wait();
        assert!(stuck.sample(&mut late, "a", "").reading.is_failed());
        assert_eq!(sound.sample(&mut late, "b", "").get(), Some(&7));
        assert_eq!(STARTED.load(Relaxed), 0);

        drop(release);
        while stuck.is_busy() {
            std::thread::yield_now();
        }
        assert_eq!(stuck.sample(&mut late, "a", "").get(), Some(&2));
    }
}
