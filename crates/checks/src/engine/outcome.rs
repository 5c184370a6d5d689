//! What an amendment did, for the person who asked and for the timeline.

use std::collections::{BTreeMap, BTreeSet};

use fabricwatch_model::report::{Event, EventKind};
use fabricwatch_model::{Finding, Report, Snapshot, Status};
use serde::{Deserialize, Serialize};

use super::Engine;
use super::amend::{Amendment, Refusal};
use crate::baseline::Change;
use crate::maintenance::Done;
use crate::policy::Glob;
use crate::subject::Meaning;

/// An event names at most this many changes, and as many faults.
const MAX_NAMED: usize = 20;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Outcome {
    pub changes: Vec<Change>,
    /// As they were last seen.
    pub ended: Vec<Finding>,
    pub returned: Vec<Finding>,
    /// The subject's faults that are still active afterwards.
    pub remaining: Vec<Finding>,
    /// What was left as it was, because it could not be looked at.
    pub unseen: Vec<String>,
    #[serde(default)]
    pub maintenance: Option<Done>,
}

impl Outcome {
    pub(super) fn new(changes: Vec<Change>, subject: Option<&str>, before: &Report, after: &Report) -> Self {
        let is_meant = |fault: &&Finding| subject.is_none_or(|name| is_about(fault, name));
        Self {
            changes,
            ended: only_in(before, after),
            returned: only_in(after, before).into_iter().filter(|new| severity(new).is_fault()).collect(),
            remaining: faults(after).filter(is_meant).cloned().collect(),
            unseen: Vec::new(),
            maintenance: None,
        }
    }

    /// Adds the faults that stand on parts of the subject.
    pub(super) fn add_remaining(&mut self, parts: &[String], after: &Report) {
        let listed: BTreeSet<_> = self.remaining.iter().map(Finding::id).collect();
        let is_new = |fault: &&Finding| parts.contains(&fault.subject) && !listed.contains(&fault.id());
        self.remaining.extend(faults(after).filter(is_new).cloned());
    }

    pub(super) fn event(&self, amendment: &Amendment, user: &str, snapshot: &Snapshot) -> Option<Event> {
        let (kind, command, deed) = match amendment {
            Amendment::Accept(_) => (EventKind::Accepted, Event::ACCEPT, "The present state was accepted"),
            Amendment::Clear(_) => (EventKind::Cleared, Event::CLEAR, "The errors so far were cleared"),
            Amendment::Maintenance(_) => return self.maintenance.as_ref()?.event(Some(user), snapshot),
            Amendment::Undo => (EventKind::AcceptUndone, Event::ACCEPT, "The last acceptance was undone"),
        };
        let name = |fault: &Finding| format!("{} {}", fault.check, fault.subject);
        let parts = [
            Some(format!("{deed} by {user}")),
            list("Ended", self.ended.iter().map(name)),
            list("Returned", self.returned.iter().map(name)),
            list("Changed", self.changes.iter().map(Change::to_string)),
        ];
        let summary = Vec::from_iter(parts.into_iter().flatten()).join(". ");
        let subject = amendment.subject().unwrap_or(&snapshot.host.name);
        Some(Event::new(snapshot.time, kind, command, subject, summary))
    }
}

impl Engine {
    /// What a typed name stands for, if it is a switch, a port of one, or a server. None for any other name.
    pub(super) fn meaning(&self, snapshot: &Snapshot, typed: &str) -> Result<Option<Meaning>, Refusal> {
        let found = self.hooks().find_map(|hooks| hooks.meaning(typed, snapshot, &self.baseline));
        found.transpose().map_err(|sharing| Refusal::SharedName(typed.into(), sharing))
    }
}

fn list(heading: &str, items: impl ExactSizeIterator<Item = String>) -> Option<String> {
    let more = items.len().saturating_sub(MAX_NAMED);
    let mut named: Vec<_> = items.take(MAX_NAMED).collect();
    named.extend((more > 0).then(|| format!("and {more} more")));
    (!named.is_empty()).then(|| format!("{heading}: {}", named.join("; ")))
}

/// A fault that is waiting out its hold counts, since accepting it would otherwise end it unseen.
fn severity(finding: &Finding) -> Status {
    if finding.is_pending() { Status::Warning } else { finding.status }
}

pub(super) fn faults(report: &Report) -> impl Iterator<Item = &Finding> {
    report.findings.iter().filter(|finding| severity(finding).is_fault())
}

/// The problems of one report that the other does not have.
fn only_in(one: &Report, other: &Report) -> Vec<Finding> {
    let others: BTreeMap<_, _> =
        other.findings.iter().map(|finding| (finding.id(), severity(finding))).collect();
    let is_missing = |finding: &&Finding| {
        others.get(&finding.id()).copied().unwrap_or(Status::Ok) < severity(finding).min(Status::Warning)
    };
    one.findings.iter().filter(is_missing).cloned().collect()
}

fn is_about(finding: &Finding, name: &str) -> bool {
    finding.subject == name || finding.device.as_deref() == Some(name)
}

/// Whether any check has judged or skipped the subject.
pub(super) fn mentions(report: &Report, name: &str) -> bool {
    report.findings.iter().any(|finding| is_about(finding, name))
        || report.skipped.iter().flat_map(|skipped| &skipped.subjects).any(|subject| subject == name)
}

/// The report's own spelling of a subject that someone typed, such as `0000:0b:00.0` for `0B:00.0`. A name that
/// fits several subjects, or none, stays as it was typed.
pub(super) fn as_reported<'a>(report: &'a Report, typed: &'a str) -> &'a str {
    let name = Glob::try_from(typed.to_owned()).ok().filter(|name| !name.has_wildcard());
    let Some(name) = name.filter(|_| !mentions(report, typed)) else { return typed };
    let judged = report.findings.iter().flat_map(|finding| finding.device.iter().chain([&finding.subject]));
    let skipped = report.skipped.iter().flat_map(|skipped| &skipped.subjects);
    let meant: BTreeSet<_> = judged.chain(skipped).filter(|known| name.matches(known)).collect();
    meant.first().filter(|_| meant.len() == 1).map_or(typed, |known| known)
}
