//! Bounded windows over counters, by each reading's own monotonic time.

use std::collections::{HashMap, VecDeque};
use std::time::Duration;

/// A window holds about this many steps. Closer readings are merged, and a counter at rest needs none.
const STEPS: u32 = 60;
/// A counter with no rise in its window is forgotten once it has been missing from this many polls.
const MISSING_POLLS: u32 = 720;

/// One check's counters, by subject and name.
#[derive(Default)]
pub struct History {
    subjects: HashMap<String, Vec<(String, Window)>>,
    now: Duration,
    span: Duration,
}

/// A subject's counters at one moment.
pub struct Recorder<'a> {
    windows: &'a mut Vec<(String, Window)>,
    at: Duration,
    generation: u64,
    span: Duration,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Rise {
    pub count: f64,
    /// The same, with each reading's share capped as the check asked. One burst cannot make it large.
    pub sustained: f64,
    /// How much of the window we have watched.
    pub over: Duration,
    /// The time of the last reading at which the counter had risen.
    pub last: Option<Duration>,
}

/// Turns a counter's readings into rises.
#[derive(Clone, Copy, Default)]
pub struct Odometer {
    value: Option<u64>,
    /// The value before a fall in the latest reading.
    before_fall: Option<u64>,
}

#[derive(Default)]
struct Window {
    generation: u64,
    odometer: Odometer,
    first: Duration,
    at: Duration,
    last_rise: Option<Duration>,
    steps: VecDeque<Step>,
    missing: u32,
}

struct Step {
    from: Duration,
    to: Duration,
    count: f64,
    sustained: f64,
}

impl History {
    /// Moves the window, and forgets what has left it.
    pub(crate) fn advance(&mut self, now: Duration, span: Duration) {
        (self.now, self.span) = (now, span);
        let start = now.saturating_sub(span);
        self.subjects.retain(|_, windows| {
            windows.retain_mut(|(_, window)| {
                while window.steps.front().is_some_and(|step| step.to < start) {
                    window.steps.pop_front();
                }
                window.missing = window.missing.saturating_add(1);
                window.missing <= MISSING_POLLS || !window.steps.is_empty()
            });
            !windows.is_empty()
        });
    }

    /// Readings of different `generation`s are never compared, as across a re-registration of the device.
    pub fn at(&mut self, subject: &str, at: Duration, generation: u64) -> Recorder<'_> {
        if !self.subjects.contains_key(subject) {
            self.subjects.insert(subject.to_owned(), Vec::new());
        }
        Recorder {
            windows: self.subjects.get_mut(subject).expect("just inserted"),
            at,
            generation,
            span: self.span,
        }
    }

    /// Forgets how much a subject's counters have risen so far.
    pub(crate) fn clear(&mut self, subject: &str) {
        self.subjects.get_mut(subject).into_iter().flatten().for_each(|(_, window)| window.steps.clear());
    }

    pub fn rise(&self, subject: &str, counter: &str) -> Option<Rise> {
        let (_, window) = self.subjects.get(subject)?.iter().find(|(name, _)| name == counter)?;
        let start = self.now.saturating_sub(self.span);
        let over = window.at.checked_sub(window.first.max(start)).filter(|_| window.at > window.first)?;
        let mut rise = Rise { count: 0.0, sustained: 0.0, over, last: window.last_rise };
        for step in &window.steps {
            // A step that began before the window counts for the part that lies inside.
            let inside = step.to.saturating_sub(step.from.max(start)).div_duration_f64(step.to - step.from);
            rise.count += step.count * inside;
            rise.sustained += step.sustained * inside;
        }
        Some(rise)
    }
}

impl Recorder<'_> {
    pub fn record(&mut self, counter: &str, value: u64) {
        self.record_capped(counter, value, f64::INFINITY);
    }

    /// [`Rise::sustained`] reaches `budget` in no fewer than `readings` readings, or, where they are too far apart
    /// for that, in no less than half the window.
    pub fn record_sustained(&mut self, counter: &str, value: u64, budget: f64, readings: f64) {
        let last = self.windows.iter().find(|(name, _)| name == counter).map(|(_, window)| window.at);
        let elapsed = self.at.saturating_sub(last.unwrap_or(self.at));
        self.record_capped(
            counter,
            value,
            budget * readings.recip().max(2.0 * elapsed.div_duration_f64(self.span)),
        );
    }

    /// One reading adds at most `cap` to [`Rise::sustained`].
    pub fn record_capped(&mut self, counter: &str, value: u64, cap: f64) {
        let (at, generation) = (self.at, self.generation);
        let Some((_, window)) = self.windows.iter_mut().find(|(name, _)| name == counter) else {
            let window =
                Window { generation, odometer: Odometer::at(value), first: at, at, ..Window::default() };
            return self.windows.push((counter.to_owned(), window));
        };
        window.missing = 0;
        if at <= window.at {
            return;
        }
        if generation != window.generation {
            window.odometer = Odometer::at(value);
        }
        let count = window.odometer.read(value) as f64;
        if count > 0.0 {
            window.add(Step { from: window.at, to: at, count, sustained: count.min(cap) }, self.span / STEPS);
        }
        (window.generation, window.at) = (generation, at);
    }
}

impl Odometer {
    fn at(value: u64) -> Self {
        Self { value: Some(value), before_fall: None }
    }

    /// A fall is a reset or a wrap, and nothing tells which, so it counts as no rise. If the old value is back in
    /// the next reading, the fall was the firmware's glitch.
    pub fn read(&mut self, value: u64) -> u64 {
        let base = self.before_fall.filter(|before| value >= *before).or(self.value).unwrap_or(value);
        *self = Self { value: Some(value), before_fall: (value < base).then_some(base) };
        value.saturating_sub(base)
    }
}

impl Window {
    fn add(&mut self, step: Step, grain: Duration) {
        self.last_rise = Some(step.to);
        match self.steps.back_mut().filter(|last| step.to - last.from <= grain) {
            Some(last) => {
                last.to = step.to;
                last.count += step.count;
                last.sustained += step.sustained;
            }
            None => self.steps.push_back(step),
        }
    }
}

impl Rise {
    pub fn plus(self, other: Self) -> Self {
        Self {
            count: self.count + other.count,
            sustained: self.sustained + other.sustained,
            over: self.over.max(other.over),
            last: self.last.max(other.last),
        }
    }

    /// With a margin for the rounding of the shares that add up to it.
    pub fn sustains(self, budget: f64) -> bool {
        self.sustained >= budget * 0.999
    }

    pub fn whole(self) -> u64 {
        self.count.round() as u64
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    /// One reading a second, each with its generation.
    fn watch(span: u64, readings: impl IntoIterator<Item = (u64, u64)>) -> History {
        let mut history = History::default();
        for (second, (generation, value)) in (0..).map(Duration::from_secs).zip(readings) {
            history.advance(second, Duration::from_secs(span));
            history.at("port", second, generation).record_capped("errors", value, 10.0);
        }
        history
    }

    fn count(values: &[u64]) -> Option<u64> {
        watch(600, values.iter().map(|value| (0, *value))).rise("port", "errors").map(Rise::whole)
    }

    #[test]
    fn resets_wraps_and_glitches_are_no_spikes() {
        assert_eq!(count(&[9000]), None);
        assert_eq!(count(&[9000, 9000]), Some(0));
        assert_eq!(count(&[9000, 0, 3]), Some(3));
        assert_eq!(count(&[u32::MAX.into(), 4, 6]), Some(2));
        assert_eq!(count(&[9000, 0, 9001]), Some(1));
        assert_eq!(watch(600, [(1, 5), (2, 9000), (2, 9002)]).rise("port", "errors").unwrap().whole(), 2);
    }

    #[test]
    fn a_burst_is_not_sustained_and_leaves_the_window() {
        let burst = |quiet| {
            watch(60, [(0, 0)].into_iter().chain(vec![(0, 5000); quiet])).rise("port", "errors").unwrap()
        };
        assert_eq!((burst(5).count, burst(5).sustained), (5000.0, 10.0));
        assert_eq!(burst(62).count, 0.0);
    }

    #[test]
    fn a_subject_that_has_gone_is_forgotten_after_its_last_rise() {
        for (last, kept) in [(5, false), (6, true)] {
            let mut history = watch(3600, [(0, 5), (0, last)]);
            (0..=MISSING_POLLS).for_each(|_| history.advance(Duration::from_secs(2), history.span));
            assert_eq!(history.subjects.contains_key("port"), kept);
        }
    }

    fn seeded() -> Config {
        Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
    }

    proptest! {
        #![proptest_config(seeded())]

        /// A step of 0 stands for a reset. The counter is 32 bits wide and starts near its end.
        #[test]
        fn never_counts_more_than_happened(steps in prop::collection::vec(0u32..1000, 2..200)) {
            let values = steps.iter().scan(u32::MAX - 20_000, |value, step| {
                *value = if step % 37 == 0 { 0 } else { value.wrapping_add(*step) };
                Some(u64::from(*value))
            });
            let happened: u64 = steps[1..].iter().map(|step| u64::from(*step)).sum();
            prop_assert!(count(&values.collect::<Vec<_>>()).unwrap() <= happened);
        }

        #[test]
        fn a_steady_rate_is_exact_and_bounded(rate in 1u64..1000, span in 10u64..400, seconds in 2u64..900) {
            let history = watch(span, (0..=seconds).map(|second| (0, second * rate)));
            prop_assert_eq!(history.rise("port", "errors").unwrap().whole(), rate * span.min(seconds));
            prop_assert!(history.subjects["port"][0].1.steps.len() <= 2 * STEPS as usize + 2);
        }
    }
}
