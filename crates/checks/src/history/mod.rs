//! Bounded windows over counters, by each reading's own monotonic time.

mod odometer;
mod window;

use std::collections::BTreeMap;
use std::time::Duration;

use foldhash::HashMap;
use serde::{Deserialize, Serialize};

pub use self::odometer::Odometer;
use self::window::{Entry, Window};

/// A counter with no rise in its window is forgotten once it has been missing from this many runs of its check.
const MISSING_RUNS: u32 = 720;
/// The state file gets at most this many windows and steps of one check, which is about 2 MB.
const MAX_SAVED: usize = 10_000;

/// One check's counters, by subject.
#[derive(Default)]
pub struct History {
    subjects: HashMap<String, Vec<Window>>,
    /// On the engine's clock, as all times in the windows are.
    now: Duration,
    /// The engine's clock less that of the snapshots.
    clock_offset: Duration,
    span: Duration,
}

/// A [`History`] as the state file has it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct SavedWindows(BTreeMap<String, Vec<Window>>);

/// A subject's counters at one moment.
pub struct Recorder<'a> {
    windows: &'a mut Vec<Window>,
    part: &'a str,
    at: Duration,
    generation: u64,
    link: LinkState,
    span: Duration,
}

/// A link that is down, dropping or training produces errors, discards and timeouts that say nothing about its health
/// once it is up. So a rise counts only if the link stayed up from one reading to the next.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct LinkState {
    pub down: bool,
    /// How often it was lost, by each of the counters that can tell. None for one that cannot be read.
    pub losses: [Option<u64>; 2],
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Rise {
    pub count: f64,
    /// The rise with each reading's contribution capped, so that a single burst cannot make it large.
    pub sustained: f64,
    /// How much of the window we have watched.
    pub over: Duration,
    /// The time of the last reading at which the counter had risen.
    pub last: Option<Duration>,
}

impl History {
    /// Moves the window to `now`, which is on the snapshots' clock, and forgets what has left it.
    pub(crate) fn advance(&mut self, now: Duration, clock_offset: Duration, span: Duration) {
        self.now = now.saturating_add(clock_offset);
        self.clock_offset = clock_offset;
        self.span = span;
        let start = self.now.saturating_sub(span);
        self.subjects.retain(|_, windows| {
            windows.retain_mut(|window| {
                window.drop_steps_before(start);
                window.missing = window.missing.saturating_add(1);
                window.missing <= MISSING_RUNS || !window.steps.is_empty()
            });
            !windows.is_empty()
        });
    }

    /// Readings of different `generation`s are never compared, as across a re-registration of the device.
    pub fn at(&mut self, subject: &str, at: Duration, generation: u64) -> Recorder<'_> {
        Recorder {
            windows: self.subjects.entry(subject.to_owned()).or_default(),
            part: "",
            at: at.saturating_add(self.clock_offset),
            generation,
            link: LinkState::default(),
            span: self.span,
        }
    }

    /// Sets the parts that a subject has now, such as a bond's members. What a part counts while it is away is ignored.
    pub fn set_parts(&mut self, subject: &str, parts: &[String]) {
        let windows = self.subjects.get_mut(subject).into_iter().flatten();
        let gone = windows.filter(|window| !window.part.is_empty() && !parts.contains(&window.part));
        gone.for_each(Window::forget_reading);
    }

    /// Moves a subject's rises so far into `forgotten`. Returns whether there were any.
    pub(crate) fn clear(&mut self, subject: &str, forgotten: &mut SavedWindows) -> bool {
        let windows = self.subjects.get_mut(subject).into_iter().flatten();
        let risen: Vec<_> = windows.filter_map(Window::take_rises).collect();
        if risen.is_empty() {
            return false;
        }
        forgotten.0.insert(subject.to_owned(), risen);
        true
    }

    /// Undoes [`History::clear`]. What has risen since stays.
    pub(crate) fn put_back(&mut self, forgotten: SavedWindows) {
        for (subject, earlier) in forgotten.0 {
            let windows = self.subjects.entry(subject).or_default();
            for mut old in earlier {
                match windows.iter_mut().find(|now| now.counter == old.counter && now.part == old.part) {
                    Some(now) => now.put_back(&mut old),
                    None => windows.push(old),
                }
            }
        }
    }

    /// Sets a subject's rises so far apart from those of the planned work that begins.
    pub(crate) fn begin_work(&mut self, subject: &str) {
        self.subjects.get_mut(subject).into_iter().flatten().for_each(Window::begin_work);
    }

    /// See [`Window::end_work`].
    pub(crate) fn end_work(&mut self, subject: &str, fresh: Duration) -> bool {
        let windows = self.subjects.get_mut(subject).into_iter().flatten();
        windows.fold(false, |any, window| window.end_work(fresh) | any)
    }

    pub(crate) fn has_rises(&self, subject: &str) -> bool {
        self.subjects.get(subject).into_iter().flatten().any(|window| !window.steps.is_empty())
    }

    /// For when every counter has started again. Their rises so far stay.
    pub(crate) fn forget_readings(&mut self) {
        self.subjects.values_mut().flatten().for_each(Window::forget_reading);
    }

    /// How long ago a time such as [`Rise::last`] was.
    pub fn age_of(&self, time: Duration) -> Duration {
        self.now.saturating_sub(time)
    }

    /// The sum over the subject's parts.
    pub fn rise(&self, subject: &str, counter: &str) -> Option<Rise> {
        let start = self.now.saturating_sub(self.span);
        let windows = self.subjects.get(subject)?.iter().filter(|window| window.counter == counter);
        windows.filter_map(|window| window.rise_since(start)).reduce(Rise::plus)
    }

    /// If not all subjects fit, those whose counters rose most are kept, and then those that were read last.
    pub(crate) fn save(&self) -> SavedWindows {
        let total = |windows: &[Window]| windows.iter().map(Window::total).sum::<f64>();
        let mut subjects: Vec<_> =
            self.subjects.iter().map(|(name, windows)| (total(windows), name, windows)).collect();
        let missing = |windows: &[Window]| windows.iter().map(|window| window.missing).min();
        subjects
            .sort_by(|a, b| b.0.total_cmp(&a.0).then_with(|| (missing(a.2), a.1).cmp(&(missing(b.2), b.1))));
        let mut saved = BTreeMap::new();
        let mut size = 0;
        for (_, name, windows) in subjects {
            size += windows.iter().map(|window| 1 + window.steps.len()).sum::<usize>();
            if size > MAX_SAVED {
                break;
            }
            saved.insert(name.clone(), windows.clone());
        }
        SavedWindows(saved)
    }
}

impl SavedWindows {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

impl From<SavedWindows> for History {
    fn from(saved: SavedWindows) -> Self {
        Self { subjects: saved.0.into_iter().collect(), ..Self::default() }
    }
}

impl<'a> Recorder<'a> {
    pub fn on_link(self, link: LinkState) -> Self {
        Self { link, ..self }
    }

    pub fn of_part(self, part: &'a str) -> Self {
        Self { part, ..self }
    }

    pub fn record(&mut self, counter: &str, value: u64) {
        self.record_capped(counter, value, f64::INFINITY);
    }

    /// For a counter of errors that come in bursts: it also counts those between a reset and the next reading.
    /// It must be one counter of the hardware, because a sum can fall without having started again.
    pub fn record_errors(&mut self, counter: &str, value: u64) {
        self.add(counter, value, f64::INFINITY, Odometer::read_from_zero);
    }

    /// Records a counter whose errors must persist to be a fault. Each reading's contribution is capped, so that
    /// [`Rise::sustained`] needs at least `readings` readings to reach `budget`. If readings are too far apart for
    /// that, it needs at least half the window.
    pub fn record_sustained(&mut self, counter: &str, value: u64, budget: f64, readings: f64) {
        let elapsed = self.at.saturating_sub(self.window(counter).at);
        let share = readings.recip().max(2.0 * elapsed.div_duration_f64(self.span));
        self.record_capped(counter, value, budget * share);
    }

    /// One reading adds at most `cap` to [`Rise::sustained`].
    pub fn record_capped(&mut self, counter: &str, value: u64, cap: f64) {
        self.add(counter, value, cap, Odometer::read);
    }

    fn add(&mut self, counter: &str, value: u64, cap: f64, read: fn(&mut Odometer, u64) -> u64) {
        let entry = Entry { at: self.at, value, generation: self.generation, link: self.link, cap, read };
        let span = self.span;
        self.window(counter).record(entry, span);
    }

    fn window(&mut self, counter: &str) -> &mut Window {
        let known =
            self.windows.iter().position(|window| window.counter == counter && window.part == self.part);
        let index = known.unwrap_or_else(|| {
            self.windows.push(Window::new(counter, self.part));
            self.windows.len() - 1
        });
        &mut self.windows[index]
    }
}

impl LinkState {
    /// A count of losses that fell to 0 was only reset.
    fn stayed_up_since(self, before: Self) -> bool {
        let mut counts =
            self.losses.into_iter().zip(before.losses).filter_map(|(now, before)| now.zip(before));
        let no_loss = counts.all(|(now, before)| now == before || now == 0);
        no_loss && !self.down && !before.down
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
mod tests;
