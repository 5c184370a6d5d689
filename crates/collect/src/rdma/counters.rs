//! A directory with one counter to a file, whatever their names.

use std::sync::Arc;

use fabricwatch_model::Reading;
use fabricwatch_model::counters::{Counters, Role, is_traffic};

use crate::Reader;

/// No driver has a tenth as many. Each is a series.
const MAX_COUNTERS: usize = 4096;
/// Settings that live among the counters.
const NOT_COUNTERS: [&str; 2] = ["lifespan", "clear_counters"];
/// mlx5 fills the kernel's cache only when this one is read. Any other would ask the firmware by itself.
const REFRESHES_ALL: &str = "rx_write_requests";
/// Some firmware logs an error for each refused read. The pause doubles up to this many polls.
const LONGEST_PAUSE: u32 = 1024;

/// A counter that has moved is read on every poll, until it has rested for this many.
const LIVELY_POLLS: u32 = 120;

/// Which counters a poll reads. The others keep their last value.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Due {
    #[default]
    All,
    /// The lively ones, and those that a check needs.
    Judged,
    /// Traffic, link losses, and whatever else has moved lately.
    Lively,
    Traffic,
}

impl Due {
    pub fn in_poll(reader: &Reader) -> Self {
        match (reader.slow(), reader.watchful()) {
            (true, _) => Self::All,
            (false, true) => Self::Judged,
            (false, false) => Self::Lively,
        }
    }
}

#[derive(Default)]
pub struct CounterDir {
    /// Sorted by name.
    files: Reading<Vec<Counter>>,
}

#[derive(Default)]
struct Counter {
    name: Arc<str>,
    value: Reading<u64>,
    /// The briefest poll that reads it while it rests.
    resting: Due,
    lively_for: u32,
    failures: u32,
    pause: u32,
}

impl CounterDir {
    /// `refused` says what EINVAL means, if not failure.
    pub fn read(
        &mut self,
        reader: &mut Reader,
        dir: &str,
        refused: Option<&'static str>,
        due: Due,
    ) -> Reading<Counters> {
        // A device shows in sysfs a moment before its counters do.
        if reader.thorough() || self.files.is_failed() || reader.slow() && self.files.is_absent() {
            self.list(reader, dir);
        }
        let Reading::Present(files) = &mut self.files else {
            return self.files.as_ref().map(|_| Counters::default());
        };
        for first in [true, false] {
            for counter in files.iter_mut().filter(|counter| (&*counter.name == REFRESHES_ALL) == first) {
                if counter.is_due(due) {
                    counter.read(reader, dir, refused);
                }
            }
        }
        let mut counters = Counters { values: Vec::with_capacity(files.len()), failed: Vec::new() };
        for Counter { name, value, .. } in files {
            match value {
                Reading::Present(value) => counters.values.push((name.clone(), *value)),
                Reading::Failed(reason) => counters.failed.push((name.clone(), reason.clone())),
                Reading::Absent(_) => {}
            }
        }
        if counters.values.is_empty() && counters.failed.is_empty() {
            return Reading::absent("the driver has no such counters");
        }
        Reading::Present(counters)
    }

    fn list(&mut self, reader: &mut Reader, dir: &str) {
        let mut known = std::mem::take(&mut self.files).ok().unwrap_or_default().into_iter().peekable();
        self.files = reader.list(dir).absent_means("the driver has no such counters").and_then(|names| {
            if names.len() > MAX_COUNTERS {
                return Reading::failed(format!("{dir} has more than {MAX_COUNTERS} files"));
            }
            let counters =
                names.into_iter().filter(|name| !NOT_COUNTERS.contains(&name.as_str())).map(|name| {
                    while known.next_if(|counter| *counter.name < *name).is_some() {}
                    let kept = known.next_if(|counter| *counter.name == *name);
                    kept.unwrap_or_else(|| Counter::new(&name))
                });
            Reading::Present(counters.collect())
        });
    }
}

impl Counter {
    fn new(name: &str) -> Self {
        let resting = match Role::of(name) {
            _ if is_traffic(name) => Due::Traffic,
            Some(Role::LinkLosses) => Due::Lively,
            Some(_) => Due::Judged,
            None if name == REFRESHES_ALL => Due::Lively,
            None => Due::All,
        };
        Self { name: name.into(), resting, ..Self::default() }
    }

    fn is_due(&self, due: Due) -> bool {
        due <= self.resting || due <= Due::Lively && self.lively_for > 0
    }

    fn read(&mut self, reader: &mut Reader, dir: &str, refused: Option<&'static str>) {
        if self.pause > 0 {
            self.pause -= 1;
            return;
        }
        let before = self.value.value();
        self.value = reader.parse_unless(refused, dir, &self.name, |text| text.parse().ok());
        let moved = before.is_some() && before != self.value.value();
        reader.saw_link_loss |= moved && Role::LinkLosses.names().contains(&&*self.name);
        self.lively_for = if moved { LIVELY_POLLS } else { self.lively_for.saturating_sub(1) };
        if self.value.get().is_some() || !reader.host().caches() {
            self.failures = 0;
        } else {
            self.failures += 1;
            self.pause = 2u32.saturating_pow(self.failures - 1).min(LONGEST_PAUSE) - 1;
        }
    }
}
