//! What an engine hands on to the next one, through the state file.

use std::collections::BTreeMap;

use fabricwatch_model::report::FindingId;
use serde::{Deserialize, Serialize};

use super::Engine;
use super::amend::Acceptance;
use super::causes::{Causes, Explanation};
use super::clock::{Clock, Moment};
use super::debounce::{Debouncer, SavedProblem};
use super::timeline::Timeline;
use crate::Baseline;
use crate::history::SavedWindows;
use crate::maintenance::{MAX_AT_ONCE, Work};
use crate::recent_errors;

/// Of more problems than this, the mildest start afresh after a restart.
const MAX_PROBLEMS: usize = 10_000;

/// The active faults, the counter windows behind them, and the events.
///
/// This is part of the state file's format. A new field needs a default, and any other change a migration.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct SavedHistory {
    last_poll: Option<Moment>,
    /// A digest of the `[[expect.*]]` tables that the faults were judged by.
    expectations: u64,
    problems: Vec<SavedProblem>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    healthy_in_boot: Vec<FindingId>,
    causes: Vec<Explanation>,
    /// By check.
    windows: BTreeMap<String, SavedWindows>,
    events: Timeline,
    /// What the hooks need in order to tell what has changed meanwhile, by the id of their family's first check.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    notes: BTreeMap<String, serde_json::Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    last_acceptance: Option<Acceptance>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    maintenance: Vec<Work>,
}

impl SavedHistory {
    pub fn timeline(&self) -> &Timeline {
        &self.events
    }
}

impl Engine {
    /// Goes on where an earlier engine stopped. Call it before the first verdict.
    pub fn with_history(mut self, saved: SavedHistory) -> Self {
        let SavedHistory {
            last_poll,
            expectations,
            problems,
            healthy_in_boot,
            causes,
            mut windows,
            events,
            notes,
            last_acceptance,
            maintenance,
        } = saved;
        self.clock = Clock::restore(last_poll);
        self.debouncer = Debouncer::restore(problems);
        self.debouncer.set_healthy(healthy_in_boot);
        self.causes = Causes::restore(causes);
        self.timeline = events;
        for state in &mut self.families {
            if let Some(notes) = notes.get(state.family.checks[0].id) {
                state.hooks.restore_notes(notes);
            }
        }
        self.last_acceptance = last_acceptance;
        self.works = maintenance.into_iter().take(MAX_AT_ONCE).collect();
        for runner in &mut self.runners {
            runner.history = windows.remove(runner.check.id).unwrap_or_default().into();
        }
        self.recent_errors = windows.remove(recent_errors::NAME).unwrap_or_default().into();
        self.release_if_expectations_differ(expectations);
        self
    }

    /// Merges in a state file that became readable only after the start. Faults found meanwhile stay active, and their
    /// windows are then used instead of the file's, which are on another clock.
    pub fn adopt(&mut self, baseline: Baseline, stored: SavedHistory) {
        let mut own = self.history();
        let mut events = stored.events.clone();
        events.extend(own.events.iter().cloned());
        let last_acceptance = stored.last_acceptance.clone();
        // The two engines' clocks differ, so each maintenance runs until its end by the wall clock.
        let mut maintenance = [&stored.maintenance[..], &own.maintenance].concat();
        let merged = if own.problems.is_empty() {
            stored
        } else {
            own.problems.extend(stored.problems);
            own
        };
        for work in &mut maintenance {
            work.deadline =
                merged.last_poll.as_ref().map_or(work.deadline, |poll| poll.engine_time_at(work.until));
        }
        *self = Self::new(self.policy.clone(), baseline, self.mode).with_history(SavedHistory {
            events,
            last_acceptance,
            maintenance,
            ..merged
        });
    }

    pub fn history(&self) -> SavedHistory {
        let windows = self.runners.iter().map(|runner| (runner.check.id.to_owned(), runner.history.save()));
        let windows = windows.chain([(recent_errors::NAME.to_owned(), self.recent_errors.save())]);
        let families = self.families.iter();
        let notes =
            families.filter_map(|state| Some((state.family.checks[0].id.into(), state.hooks.notes()?)));
        SavedHistory {
            last_poll: self.clock.save(),
            expectations: self.policy.expect.digest(),
            problems: self.debouncer.save(MAX_PROBLEMS),
            healthy_in_boot: self.debouncer.save_healthy(MAX_PROBLEMS),
            causes: self.causes.save(MAX_PROBLEMS),
            windows: windows.filter(|(_, windows)| !windows.is_empty()).collect(),
            events: self.timeline.clone(),
            notes: notes.collect(),
            last_acceptance: self.last_acceptance.clone(),
            maintenance: self.works.clone(),
        }
    }
}
