//! A source that is not read on every poll.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};
use std::time::Duration;

use fabricwatch_model::{Reading, Sample};

use crate::Reader;
use crate::poll::{Poll, Source};

/// However short the interval, what is costly is not read more often on a real adapter.
const COSTLY_PERIOD: Duration = Duration::from_secs(10);

#[derive(Clone, Copy, PartialEq)]
pub enum Pace {
    Always,
    Slow,
    Costly,
    /// Only when the state that it depends on changes.
    OnChange,
}

impl Pace {
    pub fn always_if(condition: bool) -> Self {
        if condition { Self::Always } else { Self::Slow }
    }
}

pub struct Paced<T, S = ()> {
    source: Source<S, T>,
    /// When the last read was started, and a hash of the state at that time.
    started: Option<(Duration, u64)>,
    /// How old the last sample had become by then.
    stood: Duration,
}

impl<T, S> Default for Paced<T, S> {
    fn default() -> Self {
        Self { source: Source::default(), started: None, stood: Duration::ZERO }
    }
}

impl<T: Send + Sync + 'static, S: Default + Send + 'static> Paced<T, S> {
    /// Starts a read if it is the first, if `state` has changed, or if `pace` says so.
    pub fn start(
        &mut self,
        poll: &Poll,
        pace: Pace,
        state: impl Hash,
        read: impl FnOnce(&mut S, &mut Reader) -> Reading<T> + Send + 'static,
    ) {
        let state = BuildHasherDefault::<DefaultHasher>::default().hash_one(state);
        let since = self.started.map_or(Duration::ZERO, |(at, _)| poll.now.saturating_sub(at));
        let due = match pace {
            Pace::Always => true,
            Pace::Costly if poll.host.is_kernel() => poll.slow() && since >= COSTLY_PERIOD,
            Pace::OnChange if poll.host.is_kernel() => false,
            _ => poll.slow(),
        };
        if due || self.started.is_none_or(|(_, before)| before != state) {
            (self.started, self.stood) = (Some((poll.now, state)), since);
            self.source.start(poll, read);
        }
    }

    /// A sample that was meant to stand for a slow period expires that much later.
    pub fn sample(&mut self, poll: &mut Poll, collector: &'static str, target: &str) -> Sample<T> {
        poll.expiry += self.stood;
        let sample = self.source.sample(poll, collector, target);
        poll.expiry -= self.stood;
        sample
    }
}

/// Stands in for a source that is not read.
pub fn absent<T>(reason: &'static str) -> Sample<T> {
    Sample { at: Duration::ZERO, reading: Reading::absent(reason) }
}

pub const TURNED_OFF: &str = "it is turned off in the configuration";
