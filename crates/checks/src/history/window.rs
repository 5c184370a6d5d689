//! The recent rises of one counter.

use std::collections::VecDeque;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{LinkState, Odometer, Rise};

/// A window holds about this many steps. Closer readings are merged, and a counter at rest needs none.
pub const STEPS: u32 = 60;

/// All times are on the engine's clock.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Window {
    pub counter: String,
    /// Tells apart the counters of one name that a subject has several of, such as a bond's members.
    pub part: String,
    generation: u64,
    link: LinkState,
    odometer: Odometer,
    /// Since when the counter has been watched.
    first: Duration,
    /// The latest reading.
    pub at: Duration,
    last_rise: Option<Duration>,
    pub steps: VecDeque<Step>,
    /// The latest reading is this daemon's own.
    #[serde(skip)]
    read_by_us: bool,
    /// For how many runs of the check it has had no reading.
    #[serde(skip)]
    pub missing: u32,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Step {
    from: Duration,
    to: Duration,
    count: f64,
    sustained: f64,
    /// It is from before the latest planned work, so nothing is merged into it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    before_work: bool,
}

/// One reading of a counter.
pub struct Entry {
    pub at: Duration,
    pub value: u64,
    pub generation: u64,
    pub link: LinkState,
    /// The most that it may add to [`Rise::sustained`].
    pub cap: f64,
    pub read: fn(&mut Odometer, u64) -> u64,
}

impl Window {
    pub fn new(counter: &str, part: &str) -> Self {
        Self { counter: counter.into(), part: part.into(), ..Self::default() }
    }

    pub fn record(&mut self, entry: Entry, span: Duration) {
        self.missing = 0;
        if self.odometer.is_set() && entry.at <= self.at {
            return;
        }
        // We cannot tell when a counter rose while no daemon ran. After a long pause, assume that it was long ago.
        let after_long_pause = !self.read_by_us && entry.at.saturating_sub(self.at) > span;
        if self.steps.is_empty() && (after_long_pause || !self.odometer.is_set()) {
            self.first = entry.at;
        }
        let count = if entry.generation == self.generation && entry.link.stayed_up_since(self.link) {
            (entry.read)(&mut self.odometer, entry.value)
        } else {
            // This reading does not count, but it may confirm that the previous one was a reset.
            let waiting = self.odometer.confirmed_fall(entry.value);
            let count = waiting.map_or(0, |value| (entry.read)(&mut self.odometer, value));
            self.odometer = Odometer::default();
            self.odometer.read(entry.value);
            count
        } as f64;
        if count > 0.0 {
            self.last_rise = Some(entry.at);
            if !after_long_pause {
                self.add(
                    Step {
                        from: self.at,
                        to: entry.at,
                        count,
                        sustained: count.min(entry.cap),
                        before_work: false,
                    },
                    span / STEPS,
                );
            }
        }
        self.generation = entry.generation;
        self.link = entry.link;
        self.at = entry.at;
        self.read_by_us = true;
    }

    fn add(&mut self, step: Step, grain: Duration) {
        match self
            .steps
            .back_mut()
            .filter(|last| !last.before_work && step.to.saturating_sub(last.from) <= grain)
        {
            Some(last) => {
                last.to = step.to;
                last.count += step.count;
                last.sustained += step.sustained;
            }
            None => self.steps.push_back(step),
        }
    }

    /// The next reading is not compared with the last. The rises so far stay.
    pub fn forget_reading(&mut self) {
        self.odometer = Odometer::default();
        self.last_rise = None;
    }

    /// Forgets the rises so far. Returns the window as it was, if there were any.
    pub fn take_rises(&mut self) -> Option<Self> {
        let earlier = (!self.steps.is_empty()).then(|| self.clone());
        self.steps.clear();
        // What it has counted since an earlier daemon's last reading is from before now too.
        if !self.read_by_us {
            self.forget_reading();
        }
        earlier
    }

    /// Undoes [`Window::take_rises`].
    pub fn put_back(&mut self, earlier: &mut Self) {
        earlier.steps.append(&mut self.steps);
        self.steps = std::mem::take(&mut earlier.steps);
        self.first = self.first.min(earlier.first);
    }

    pub fn begin_work(&mut self) {
        self.steps.iter_mut().for_each(|step| step.before_work = true);
    }

    /// Forgets the rises since [`Window::begin_work`], and returns whether there were any. If the latest reading is
    /// older than `fresh`, the next rise may still come from the maintenance, and is ignored too.
    pub fn end_work(&mut self, fresh: Duration) -> bool {
        self.link.down |= self.at < fresh || !self.read_by_us;
        let all = self.steps.len();
        self.steps.retain(|step| step.before_work);
        self.steps.len() < all
    }

    pub fn drop_steps_before(&mut self, start: Duration) {
        while self.steps.front().is_some_and(|step| step.to < start) {
            self.steps.pop_front();
        }
    }

    pub fn total(&self) -> f64 {
        self.steps.iter().map(|step| step.count).sum()
    }

    /// None until the counter has been read twice.
    pub fn rise_since(&self, start: Duration) -> Option<Rise> {
        let over = self.at.checked_sub(self.first.max(start)).filter(|_| self.at > self.first)?;
        let mut rise = Rise { count: 0.0, sustained: 0.0, over, last: self.last_rise };
        for step in &self.steps {
            // A step that began before the window counts for the part that lies inside.
            let length = step.to.saturating_sub(step.from);
            let inside = step.to.saturating_sub(step.from.max(start)).div_duration_f64(length);
            rise.count += step.count * inside;
            rise.sustained += step.sustained * inside;
        }
        Some(rise)
    }
}
