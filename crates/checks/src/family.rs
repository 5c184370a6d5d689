//! A group of checks, and the hooks that the engine calls for it.

use fabricwatch_model::Snapshot;
use fabricwatch_model::report::{Event, UnavailableSource};

use crate::engine::Debouncer;
use crate::maintenance::Cover;
use crate::subject::Meaning;
use crate::verdict::Verdict;
use crate::{Baseline, Check, Policy};

pub struct Family {
    /// What `check --only` and `--skip` call it.
    pub name: &'static str,
    /// Its heading in the manual.
    pub title: &'static str,
    pub checks: &'static [&'static Check],
    pub(crate) hooks: fn() -> Box<dyn Hooks>,
}

/// What a family may look at while it changes the baseline.
pub(crate) struct Observation<'a> {
    pub snapshot: &'a Snapshot,
    pub policy: &'a Policy,
    pub debouncer: &'a Debouncer,
    /// What is under maintenance. The baseline must not learn from it.
    pub work: &'a Cover,
    /// True for a one-off command such as `check`, which keeps only the baseline afterwards and no history.
    pub is_single: bool,
}

/// Each engine has its own hooks, so they may keep state from poll to poll. They run in the order of the families.
pub(crate) trait Hooks: Send + Sync {
    /// Updates the family's part of the baseline. It runs when a source of one of its checks has a new sample.
    fn learn(&mut self, _baseline: &mut Baseline, _seen: &Observation) {}

    /// Forgets the family's part of the baseline for one subject, or for all. Returns the subjects that matched.
    fn accept(&self, _baseline: &mut Baseline, _snapshot: &Snapshot, _subject: Option<&str>) -> Vec<String> {
        Vec::new()
    }

    /// What a typed name stands for, if the family knows it. The error lists the subjects that share the name.
    fn meaning(&self, _typed: &str, _: &Snapshot, _: &Baseline) -> Option<Result<Meaning, Vec<String>>> {
        None
    }

    /// The errors that `subject` covers: each finding's subject, with a name under which `check` keeps its counters.
    fn history_keys(
        &self,
        _check: &Check,
        _snapshot: &Snapshot,
        _baseline: &Baseline,
        _subject: Option<&str>,
    ) -> Vec<(String, String)> {
        Vec::new()
    }

    /// Adds what the family knows to a fault of any check.
    fn annotate(&self, _check: &Check, _fault: &mut Verdict, _snapshot: &Snapshot, _baseline: &Baseline) {}

    /// Called for an active fault, of any check, whose subject got no verdict. Returning a reason keeps the fault
    /// active.
    fn out_of_sight(
        &self,
        _check: &Check,
        _fault: &Verdict,
        _snapshot: &Snapshot,
        _baseline: &Baseline,
    ) -> Option<String> {
        None
    }

    /// The parts of the family's sources that gave nothing, although the source as a whole did.
    fn unavailable(&self, _snapshot: &Snapshot) -> Vec<UnavailableSource> {
        Vec::new()
    }

    /// Whether the host has, or had, any RDMA that this family knows of. If no family says so, the host is not called
    /// healthy.
    fn sees_rdma(&self, _snapshot: &Snapshot, _baseline: &Baseline) -> bool {
        false
    }

    /// Events since the last call, other than changes of findings. It runs on each poll, after `learn`.
    fn events(&mut self, _snapshot: &Snapshot) -> Vec<Event> {
        Vec::new()
    }

    /// What `events` has to remember across a restart.
    fn notes(&self) -> Option<serde_json::Value> {
        None
    }

    fn restore_notes(&mut self, _notes: &serde_json::Value) {}

    /// A message about the host as a whole, for the top of the report.
    fn message(&self, _snapshot: &Snapshot, _baseline: &Baseline) -> Option<String> {
        None
    }
}

/// For a family that needs none.
pub(crate) struct NoHooks;

impl Hooks for NoHooks {}
