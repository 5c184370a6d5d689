//! Notices that a port's counters were reset. The event explains why a total is lower than the errors reported earlier.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use fabricwatch_model::Snapshot;
use fabricwatch_model::counters::is_gauge;
use fabricwatch_model::report::{Event, EventKind};
use fabricwatch_model::view::PortView;

use crate::history::Odometer;
use crate::port_key::history_key;

/// Counters are read at different periods, so one reset shows in some of them up to this much later.
const SAME_RESET: Duration = Duration::from_secs(60);
/// A counter of 32 bits that falls from here has more likely wrapped. One that saturates stops just above.
const ABOUT_TO_WRAP: std::ops::Range<u64> = 1 << 31..u32::MAX as u64;
/// An event names at most this many counters.
const MAX_NAMED: usize = 6;
/// Of more ports than this, those that are gone are forgotten.
const MAX_PORTS: usize = 4096;

#[derive(Default)]
pub struct Resets {
    ports: HashMap<String, Port>,
}

#[derive(Default)]
struct Port {
    generation: Option<u64>,
    counters: HashMap<Arc<str>, Counter>,
    last_reset: Option<Duration>,
}

#[derive(Default)]
struct Counter {
    odometer: Odometer,
    read_at: Option<Duration>,
    /// The last two readings, the latest first.
    values: [u64; 2],
    /// It fell in the port's last reset, so another fall is another reset.
    was_reset: bool,
}

impl Resets {
    pub fn observe(&mut self, snapshot: &Snapshot) -> Vec<Event> {
        if self.ports.len() > MAX_PORTS {
            self.ports.clear();
        }
        let reset = |view: PortView<'_>| {
            let summary = self.ports.entry(history_key(view)).or_default().observe(view, snapshot.now)?;
            Some(Event::new(
                snapshot.time,
                EventKind::CountersReset,
                Event::COUNTERS,
                &view.subject(),
                summary,
            ))
        };
        snapshot.ports().filter(PortView::is_physical).filter_map(reset).collect()
    }
}

impl Port {
    fn observe(&mut self, view: PortView<'_>, now: Duration) -> Option<String> {
        let generation = view.device.location.generation;
        if self.generation.replace(generation).is_some_and(|before| before != generation) {
            self.counters.clear();
            return Some(
                "The device was registered again, for example by a driver reload, which restarts its \
                 counters"
                    .into(),
            );
        }
        // A bond's counters are sums, which also fall when a member leaves.
        let sets = [&view.port.pma, &view.port.hw].into_iter().filter(|_| !view.is_bond());
        let mut fallen = Vec::new();
        for (name, value) in sets.filter_map(|set| set.get()).flat_map(|set| &set.values) {
            let counter = self.counters.entry(name.clone()).or_default();
            let before = counter.read(*value, view.counter_time(name)).filter(|_| !is_gauge(name));
            fallen
                .extend(before.map(|before| (name, before, std::mem::replace(&mut counter.was_reset, true))));
        }
        let is_recent = self.last_reset.is_some_and(|at| now.saturating_sub(at) < SAME_RESET);
        if fallen.is_empty() || is_recent && fallen.iter().all(|(_, _, again)| !again) {
            return None;
        }
        self.last_reset = Some(now);
        for (name, counter) in &mut self.counters {
            counter.was_reset = fallen.iter().any(|(fallen, ..)| *fallen == name);
        }
        // Name the smallest values first: they are the error counts, which the reader cares about.
        fallen.sort_by_key(|(name, before, _)| (*before, *name));
        let named = fallen.iter().take(MAX_NAMED).map(|(name, before, _)| format!("{name} {before}"));
        let more = (fallen.len() > MAX_NAMED).then(|| format!("and {} more", fallen.len() - MAX_NAMED));
        Some(format!(
            "The port's counters were reset. Before: {}",
            Vec::from_iter(named.chain(more)).join(", ")
        ))
    }
}

impl Counter {
    /// The value before a reset, once a second reading has shown that the fall was no glitch.
    fn read(&mut self, value: u64, at: Duration) -> Option<u64> {
        if self.read_at.replace(at) == Some(at) {
            return None;
        }
        let [latest, before] = self.values;
        let has_fallen = self.odometer.confirmed_fall(value).is_some();
        self.odometer.read(value);
        self.values = [value, latest];
        (has_fallen && !ABOUT_TO_WRAP.contains(&before)).then_some(before)
    }
}
