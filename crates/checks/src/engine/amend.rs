//! What a person can do to the baseline and the history: accept a change, clear errors, or undo an `accept`.

use std::collections::{BTreeMap, BTreeSet};

use fabricwatch_model::report::{Event, FindingId};
use fabricwatch_model::{Report, Snapshot};
use serde::{Deserialize, Serialize};

use super::Engine;
use super::debounce::{Debouncer, SavedProblem};
use super::news::News;
use super::outcome::{self, Outcome};
use super::story::Deed;
use crate::baseline::{Change, Lowering};
use crate::history::SavedWindows;
use crate::maintenance::{Cover, Request};
use crate::verdict::Verdict;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Amendment {
    /// Takes the present state of one subject, or of all, as the baseline.
    Accept(Option<String>),
    /// Forgets a subject's errors, link losses and kernel messages.
    Clear(String),
    /// Takes back the last acceptance that changed something.
    Undo,
    /// Starts or ends planned work.
    Maintenance(Request),
}

impl Amendment {
    pub fn subject(&self) -> Option<&str> {
        match self {
            Self::Accept(subject) => subject.as_deref(),
            Self::Clear(subject) => Some(subject),
            Self::Undo | Self::Maintenance(_) => None,
        }
    }
}

/// Why an amendment was not made.
#[derive(Clone, Debug, PartialEq)]
pub enum Refusal {
    UnknownSubject(String),
    /// The name, and the subjects that share it.
    SharedName(String, Vec<String>),
    NothingToUndo,
    /// With the reason in words.
    Maintenance(String),
}

/// What it takes to undo an acceptance. This is part of the state file's format.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Acceptance {
    baseline: Lowering,
    /// The errors that it forgot, by check.
    windows: BTreeMap<String, SavedWindows>,
    ended: Vec<SavedProblem>,
}

/// The errors that were forgotten.
#[derive(Default)]
struct Forgotten {
    /// Every finding whose counters were looked for, whether or not they had risen.
    findings: BTreeSet<FindingId>,
    changes: Vec<Change>,
    /// By check.
    windows: BTreeMap<String, SavedWindows>,
}

impl Engine {
    /// Takes the state in `snapshot` as the baseline. Returns the subjects that `subject` covers.
    ///
    /// Unlike [`Engine::amend`], it leaves no event and cannot be undone.
    pub fn accept(&mut self, snapshot: &Snapshot, subject: Option<&str>) -> Vec<String> {
        self.learn(snapshot);
        let (mut matched, _) = self.lower_baseline(snapshot, subject);
        self.forget_errors(snapshot, subject, |_| true);
        matched.extend(self.debouncer.release_unconfirmed(|fault| covers(subject, fault)));
        self.deed = Some(Deed::Accept);
        matched.sort();
        matched.dedup();
        matched
    }

    /// Judges `snapshot`, makes the amendment in the name of `user`, and judges again. Returns the second report.
    pub fn amend(
        &mut self,
        snapshot: &Snapshot,
        amendment: &Amendment,
        user: &str,
    ) -> (Result<Outcome, Refusal>, Report) {
        let before = self.judge(snapshot);
        let events = self.changes.clone();
        match self.apply(snapshot, amendment, user, &before, None) {
            Ok((outcome, mut report)) => {
                self.record(events, outcome.event(amendment, user, snapshot), &mut report);
                (Ok(outcome), report)
            }
            Err(refusal) => (Err(refusal), before),
        }
    }

    /// Adds `event` to a poll that was judged twice. `earlier` has the events of the first time.
    pub(super) fn record(&mut self, mut earlier: Vec<Event>, event: Option<Event>, report: &mut Report) {
        earlier.append(&mut self.changes);
        earlier.extend(event.clone());
        self.changes = earlier;
        self.timeline.extend(event);
        report.events = self.timeline.recent();
    }

    /// What [`Engine::amend`] would do. Call it after judging `snapshot`.
    pub fn rehearse(&self, snapshot: &Snapshot, amendment: &Amendment) -> Result<Outcome, Refusal> {
        let mut copy =
            Self::new(self.policy.clone(), self.baseline.clone(), self.mode).with_history(self.history());
        copy.debouncer = self.debouncer.clone();
        copy.derived = self.derived.clone();
        copy.amend(snapshot, amendment, "").0
    }

    /// [`Engine::amend`] for the state file of a stopped daemon. A single poll sees less than the daemon did, so the
    /// faults that the amendment does not touch stay as they were stored.
    pub fn amend_stored(
        &mut self,
        snapshot: &Snapshot,
        amendment: &Amendment,
        user: &str,
    ) -> Result<Outcome, Refusal> {
        let mut stored = self.debouncer.clone();
        let mut timeline = self.timeline.clone();
        let before = self.judge(snapshot);
        timeline.extend(self.changes.iter().filter(|event| !event.is_of_a_check()).cloned());
        let (outcome, _) = self.apply(snapshot, amendment, user, &before, Some(&stored))?;

        let touched: BTreeSet<_> =
            outcome.ended.iter().chain(&outcome.returned).map(|fault| fault.id()).collect();
        touched.iter().for_each(|id| stored.copy_from(&self.debouncer, id));
        timeline.extend(self.changes.drain(..).filter(|event| {
            touched.contains(&FindingId { check: event.check.clone(), subject: event.subject.clone() })
        }));
        timeline.extend(outcome.event(amendment, user, snapshot));
        self.debouncer = stored;
        self.timeline = timeline;
        Ok(outcome)
    }

    /// `before` is the report on `snapshot`. `stored` has the faults of a daemon that is stopped.
    fn apply(
        &mut self,
        snapshot: &Snapshot,
        amendment: &Amendment,
        user: &str,
        before: &Report,
        stored: Option<&Debouncer>,
    ) -> Result<(Outcome, Report), Refusal> {
        let meaning = amendment.subject().map(|typed| self.meaning(snapshot, typed)).transpose()?.flatten();
        let subject = match &meaning {
            Some(meaning) => Some(meaning.subject.as_str()),
            None => amendment.subject().map(|typed| outcome::as_reported(before, typed)),
        };
        let (mut outcome, report) = match (amendment, subject) {
            (Amendment::Maintenance(request), _) => self.carry_out(request, user, snapshot, before),
            (Amendment::Undo, _) => self.undo(snapshot, before),
            (Amendment::Clear(_), Some(subject)) => self.clear(snapshot, subject, before),
            (_, subject) => self.accept_changes(snapshot, subject, before, stored),
        }?;
        outcome.add_remaining(meaning.as_ref().map_or(&[], |meaning| &meaning.parts), &report);
        Ok((outcome, report))
    }

    fn accept_changes(
        &mut self,
        snapshot: &Snapshot,
        subject: Option<&str>,
        before: &Report,
        stored: Option<&Debouncer>,
    ) -> Result<(Outcome, Report), Refusal> {
        let old = self.baseline.clone();
        let standing = self.debouncer.clone();
        let (matched, unseen) = self.lower_baseline(snapshot, subject);
        self.baseline.drop_needless_exemptions(&old, before);
        let faults: BTreeSet<_> = outcome::faults(before).map(|fault| fault.id()).collect();
        let forgotten = self.forget_errors(snapshot, subject, |id| {
            faults.contains(id) && (subject.is_some() || !is_unconfirmed(&standing, id))
        });
        if let Some(name) = subject.filter(|name| matched.is_empty() && !outcome::mentions(before, name)) {
            return Err(Refusal::UnknownSubject(name.into()));
        }
        let mut changes = self.baseline.changes_since(&old, snapshot);
        changes.extend(forgotten.changes);

        // A fault must not end just because this single poll cannot check it.
        let releasable = stored.map(|stored| {
            let unconfirmed = stored.clone().release_unconfirmed(|_| true);
            let changed = changes.iter().map(|change| change.subject.clone());
            changed.chain(unconfirmed).collect::<BTreeSet<_>>()
        });
        self.debouncer.release_unconfirmed(|fault| {
            covers(subject, fault)
                && releasable.as_ref().is_none_or(|names| names.contains(&fault.subject.name))
        });

        self.deed = Some(Deed::Accept);
        let report = self.judge(snapshot);
        let outcome = Outcome { unseen, ..Outcome::new(changes, subject, before, &report) };
        if !outcome.changes.is_empty() || !outcome.ended.is_empty() {
            self.last_acceptance = Some(Acceptance {
                baseline: Lowering::new(old, self.baseline.clone()),
                windows: forgotten.windows,
                ended: outcome.ended.iter().filter_map(|fault| standing.save_one(&fault.id())).collect(),
            });
        }
        Ok((outcome, report))
    }

    fn clear(
        &mut self,
        snapshot: &Snapshot,
        subject: &str,
        before: &Report,
    ) -> Result<(Outcome, Report), Refusal> {
        let old = self.baseline.clone();
        let is_adapter = self.baseline.forget_errors(snapshot, subject);
        self.baseline.drop_needless_exemptions(&old, before);
        let forgotten = self.forget_errors(snapshot, Some(subject), |_| true);
        if !is_adapter && forgotten.findings.is_empty() && !outcome::mentions(before, subject) {
            return Err(Refusal::UnknownSubject(subject.into()));
        }
        for id in &forgotten.findings {
            self.debouncer
                .forget(&id.check, |fault| fault.unconfirmed.is_some() && fault.subject.name == id.subject);
        }
        let mut changes = self.baseline.changes_since(&old, snapshot);
        changes.extend(forgotten.changes);
        self.deed = Some(Deed::Clear);
        let report = self.judge(snapshot);
        Ok((Outcome::new(changes, Some(subject), before, &report), report))
    }

    fn undo(&mut self, snapshot: &Snapshot, before: &Report) -> Result<(Outcome, Report), Refusal> {
        let Acceptance { baseline, mut windows, ended } =
            self.last_acceptance.take().ok_or(Refusal::NothingToUndo)?;
        let old = self.baseline.clone();
        baseline.undo(&mut self.baseline);
        self.relearn(&self.cover(snapshot), snapshot);
        for runner in &mut self.runners {
            runner.history.put_back(windows.remove(runner.check.id).unwrap_or_default());
            runner.invalidate();
        }
        self.debouncer.reinstate(ended);
        self.deed = Some(Deed::Undo);
        let report = self.judge(snapshot);
        let outcome = Outcome::new(self.baseline.changes_since(&old, snapshot), None, before, &report);
        Ok((Outcome { remaining: Vec::new(), ..outcome }, report))
    }

    /// Returns the subjects that matched, and what was left alone because `snapshot` does not show it.
    fn lower_baseline(&mut self, snapshot: &Snapshot, subject: Option<&str>) -> (Vec<String>, Vec<String>) {
        let old = self.baseline.clone();
        let mut matched = Vec::from_iter(self.baseline.accept_loss(subject));
        for state in &self.families {
            matched.extend(state.hooks.accept(&mut self.baseline, snapshot, subject));
        }
        let unseen = self.baseline.keep_unseen(&old, snapshot, subject);
        // What someone accepts is learnt even while it is being worked on.
        let work = subject.map(|name| self.cover(snapshot).except(name, snapshot, &old));
        self.relearn(&work.unwrap_or_default(), snapshot);
        (matched, unseen)
    }

    pub(super) fn relearn(&mut self, work: &Cover, snapshot: &Snapshot) {
        self.families.iter_mut().for_each(|state| state.news = News::default());
        self.learn_except(work, snapshot);
    }

    /// Empties the windows behind the findings that `subject` covers and that are `wanted`.
    fn forget_errors(
        &mut self,
        snapshot: &Snapshot,
        subject: Option<&str>,
        wanted: impl Fn(&FindingId) -> bool,
    ) -> Forgotten {
        let mut forgotten = Forgotten::default();
        for runner in &mut self.runners {
            runner.invalidate();
            let check = runner.check;
            if check.observe.is_none() {
                continue;
            }
            let families = self.families.iter();
            let keys =
                families.flat_map(|state| state.hooks.history_keys(check, snapshot, &self.baseline, subject));
            let mut emptied = BTreeSet::new();
            for (name, key) in keys {
                let id = FindingId { check: check.id.into(), subject: name };
                if !wanted(&id) {
                    continue;
                }
                let windows = forgotten.windows.entry(id.check.clone()).or_default();
                if runner.history.clear(&key, windows) {
                    let what = format!("errors counted by {}", check.id);
                    forgotten.changes.push(Change::new(&id.subject, what, "counted", "forgotten"));
                    emptied.insert(id.subject.clone());
                }
                forgotten.findings.insert(id);
            }
            // End the fault now. Otherwise it would stay active until the check has new readings.
            self.debouncer.forget(check.id, |fault| emptied.contains(&fault.subject.name));
        }
        forgotten.changes.dedup();
        forgotten.windows.retain(|_, windows| !windows.is_empty());
        forgotten
    }
}

fn covers(subject: Option<&str>, fault: &Verdict) -> bool {
    subject.is_none_or(|name| fault.subject.is_covered_by(name))
}

fn is_unconfirmed(debouncer: &Debouncer, id: &FindingId) -> bool {
    debouncer.standing(&id.check, &id.subject).is_some_and(|fault| fault.unconfirmed.is_some())
}
