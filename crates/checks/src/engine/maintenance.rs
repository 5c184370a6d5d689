//! Starts and ends planned work, and marks the findings that it covers.

use std::collections::{BTreeMap, HashMap};
use std::time::Duration;

use fabricwatch_model::report::FindingId;
use fabricwatch_model::{Finding, Report, Snapshot};

use super::amend::Refusal;
use super::outcome::{self, Outcome};
use super::{Engine, Runner};
use crate::maintenance::{self, Cover, Done, MAX_AT_ONCE, Picture, Request, Review, Target, Work};
use crate::subject::{Meaning, Subject, is_server};

/// The check of each finding of the last report, and its subject in full.
pub(super) type Subjects = Vec<(&'static str, Subject)>;

impl Engine {
    pub(super) fn cover(&self, snapshot: &Snapshot) -> Cover {
        Cover::of(&self.works, snapshot, &self.baseline)
    }

    /// Where several cover a finding, the latest gives the reason.
    pub(super) fn mark(&self, findings: &mut [Finding], snapshot: &Snapshot) {
        for work in &self.works {
            let cover = Cover::of([work], snapshot, &self.baseline);
            for index in self.covered(&cover, findings) {
                findings[index].with("maintenance", work.reason.as_str());
            }
        }
    }

    /// The positions of the findings that are covered, or whose cause is. Causes come before their effects.
    fn covered(&self, cover: &Cover, findings: &[Finding]) -> Vec<usize> {
        let mut known = HashMap::new();
        let subjects: HashMap<_, _> =
            self.subjects.iter().map(|(check, subject)| ((*check, subject.name.as_str()), subject)).collect();
        let is_meant = |id: &FindingId| match subjects.get(&(id.check.as_str(), id.subject.as_str())) {
            Some(subject) => cover.covers(subject),
            // A cause that has just ended goes on explaining its effects for a while.
            None => cover.has(&id.subject),
        };
        let is_covered = |index: &usize| {
            let (id, cause) = (findings[*index].id(), findings[*index].caused_by.as_ref());
            let is_covered = is_meant(&id)
                || cause.is_some_and(|cause| is_meant(cause) || known.get(cause) == Some(&true));
            known.insert(id, is_covered);
            is_covered
        };
        (0..findings.len()).filter(is_covered).collect()
    }

    fn covered_in<'a>(&self, cover: &Cover, report: &'a Report) -> Vec<&'a Finding> {
        self.covered(cover, &report.findings).into_iter().map(|index| &report.findings[index]).collect()
    }

    /// `before` is the report on `snapshot`.
    pub(super) fn carry_out(
        &mut self,
        request: &Request,
        user: &str,
        snapshot: &Snapshot,
        before: &Report,
    ) -> Result<(Outcome, Report), Refusal> {
        request.validate().map_err(Refusal::Maintenance)?;
        match request {
            Request::Start { subjects, length, reason } => {
                let work = Work {
                    targets: self.resolve(subjects, snapshot, before)?,
                    reason: Vec::from_iter(reason.split_whitespace()).join(" "),
                    user: user.into(),
                    since: snapshot.time,
                    until: snapshot.time.saturating_add(length.as_secs()),
                    deadline: self.clock.now(snapshot).saturating_add(*length),
                    before: Picture::default(),
                };
                self.start(work, snapshot, before)
            }
            Request::End { subjects } => {
                let ended = self.take_works(subjects, snapshot, before)?;
                Ok(self.end(ended, snapshot, before))
            }
        }
    }

    fn resolve(
        &self,
        typed: &[String],
        snapshot: &Snapshot,
        report: &Report,
    ) -> Result<Vec<Target>, Refusal> {
        maintenance::resolve(typed, snapshot, &self.baseline, report, |name| {
            // A server of which nothing is mounted is known only to the findings about that.
            let mut servers = self.subjects.iter().filter_map(|(_, subject)| subject.server.clone());
            let server = servers.find(|server| is_server(name, server));
            Ok(self.meaning(snapshot, name)?.or(server.map(|subject| Meaning { subject, parts: Vec::new() })))
        })
    }

    /// Starts a maintenance. It replaces one with the same subjects, which is how a maintenance is extended or
    /// shortened.
    fn start(
        &mut self,
        mut work: Work,
        snapshot: &Snapshot,
        before: &Report,
    ) -> Result<(Outcome, Report), Refusal> {
        let cover = Cover::of([&work], snapshot, &self.baseline);
        let covered = self.covered_in(&cover, before);
        let already = self.cover(snapshot);
        match self.works.iter().position(|other| other.targets == work.targets) {
            Some(index) => {
                let earlier = self.works.remove(index);
                work = Work { since: earlier.since, before: earlier.before, ..work };
            }
            None if self.works.len() >= MAX_AT_ONCE => {
                let reason =
                    format!("{MAX_AT_ONCE} maintenances are in force, which is the limit; end one first");
                return Err(Refusal::Maintenance(reason));
            }
            None => work.before = Picture::take(&cover, snapshot, &covered),
        }
        for index in 0..self.runners.len() {
            for key in self.counters(index, &cover, &already, snapshot).values().flatten() {
                self.runners[index].history.begin_work(key);
            }
        }
        let faults = covered.into_iter().filter(|finding| finding.status.is_fault());
        let done = Done::Started { maintenance: work.public(), covered: faults.map(Review::line).collect() };
        self.works.push(work);
        Ok((Outcome { maintenance: Some(done), ..Outcome::default() }, self.judge_once(snapshot)))
    }

    /// Takes the `typed` subjects out of the work that is in force, or with none all of it.
    fn take_works(
        &mut self,
        typed: &[String],
        snapshot: &Snapshot,
        report: &Report,
    ) -> Result<Vec<Work>, Refusal> {
        let mut meant = Vec::new();
        let mut whole_host = typed.is_empty();
        for name in typed {
            // What was worked on may be gone, or go by another name.
            let resolved = self.resolve(std::slice::from_ref(name), snapshot, report);
            let is_host = resolved.as_ref().is_ok_and(Vec::is_empty) && self.cover(snapshot).is_whole_host();
            let targets = || self.works.iter().flat_map(|work| &work.targets);
            let mut found: Vec<_> = targets().filter(|target| target.is_called(name)).cloned().collect();
            if found.is_empty() {
                let aliases = resolved.unwrap_or_default();
                found.extend(
                    targets()
                        .filter(|target| aliases.iter().any(|alias| alias.anchors == target.anchors))
                        .cloned(),
                );
            }
            if found.is_empty() && !is_host {
                return Err(Refusal::Maintenance(format!(
                    "no maintenance names {name}; `fabricwatch maintenance` lists those in force, and `--end` alone ends them all"
                )));
            }
            whole_host |= is_host;
            meant.extend(found);
        }

        let mut ended = Vec::new();
        for work in std::mem::take(&mut self.works) {
            let (over, rest): (Vec<_>, Vec<_>) =
                work.targets.iter().cloned().partition(|target| typed.is_empty() || meant.contains(target));
            match (over.is_empty(), rest.is_empty()) {
                (true, true) if whole_host => ended.push(work),
                (true, _) => self.works.push(work),
                (false, true) => ended.push(work),
                (false, false) => {
                    let [mut over, mut rest] = [over, rest].map(|targets| Work { targets, ..work.clone() });
                    let covers = [&over, &rest].map(|part| Cover::of([part], snapshot, &self.baseline));
                    over.before = over.before.without(&covers[1]);
                    rest.before = rest.before.without(&covers[0]);
                    ended.push(over);
                    self.works.push(rest);
                }
            }
        }
        Ok(ended)
    }

    /// Ends the work whose time is up. `report` is the one on `snapshot`, and what is returned takes its place.
    pub(super) fn end_expired(&mut self, snapshot: &Snapshot, report: Report) -> Report {
        let now = self.clock.now(snapshot);
        let expired: Vec<_> = self.works.extract_if(.., |work| work.is_over(now, snapshot.time)).collect();
        if expired.is_empty() {
            return report;
        }
        let earlier = self.changes.clone();
        let (outcome, mut report) = self.end(expired, snapshot, &report);
        if let Some(done) = outcome.maintenance {
            self.record(earlier, done.event(None, snapshot), &mut report);
        }
        report
    }

    /// `ended` is no longer among the work in force. `last` is the last report under it.
    fn end(&mut self, ended: Vec<Work>, snapshot: &Snapshot, last: &Report) -> (Outcome, Report) {
        // The baseline is about to learn the new state, after which a card that has moved is no longer in its slot.
        let covers: Vec<_> = ended.iter().map(|work| Cover::of([work], snapshot, &self.baseline)).collect();
        let forgiven = self.forget_errors_of_work(&Cover::of(&ended, snapshot, &self.baseline), snapshot);
        let old = self.baseline.clone();
        self.relearn(&self.cover(snapshot), snapshot);
        self.runners.iter_mut().for_each(Runner::invalidate);
        let report = self.judge_once(snapshot);

        let is_gone = |fault: &&Finding| outcome::faults(&report).all(|other| other.id() != fault.id());
        let forgotten = outcome::faults(last).filter(|fault| forgiven.contains(&fault.id())).filter(is_gone);
        let forgotten: Vec<_> = forgotten.cloned().collect();
        let learnt = self.baseline.changes_since(&old, snapshot);
        let review = |(work, cover): (&Work, &Cover)| {
            let covered = self.covered_in(cover, &report);
            let now = Picture::take(cover, snapshot, &covered);
            Review {
                forgotten: forgotten
                    .iter()
                    .filter(|fault| cover.has(&fault.subject))
                    .map(Review::line)
                    .collect(),
                learnt: learnt
                    .iter()
                    .filter(|change| cover.has(&change.subject))
                    .map(ToString::to_string)
                    .collect(),
                ..Review::new(work.public(), [&work.before, &now], &covered, &report.findings)
            }
        };
        let done = Done::Ended(ended.iter().zip(&covers).map(review).collect());
        (Outcome { maintenance: Some(done), ended: forgotten, ..Outcome::default() }, report)
    }

    /// Returns the findings that had any. What rose before the work goes on counting.
    fn forget_errors_of_work(&mut self, ended: &Cover, snapshot: &Snapshot) -> Vec<FindingId> {
        // A counter that was read earlier than this may yet show more of the work.
        let fresh = self.clock.now(snapshot).saturating_sub(Duration::from_secs(2));
        let going_on = self.cover(snapshot);
        let mut forgiven = Vec::new();
        for index in 0..self.runners.len() {
            for (subject, keys) in self.counters(index, ended, &going_on, snapshot) {
                let Runner { check, history, .. } = &mut self.runners[index];
                if keys.iter().filter(|key| history.end_work(key, fresh)).count() == 0 {
                    continue;
                }
                // End the fault now. Otherwise it would stay active until the check has new readings.
                if !keys.iter().any(|key| history.has_rises(key)) {
                    self.debouncer.forget(check.id, |fault| fault.subject.name == subject);
                }
                forgiven.push(FindingId { check: check.id.into(), subject });
            }
        }
        forgiven
    }

    /// The names under which one check keeps its counters, by subject, for what is `within` one cover and `outside` another.
    fn counters(
        &self,
        runner: usize,
        within: &Cover,
        outside: &Cover,
        snapshot: &Snapshot,
    ) -> BTreeMap<String, Vec<String>> {
        let check = self.runners[runner].check;
        let mut counters = BTreeMap::<_, Vec<_>>::new();
        for hooks in self.hooks().filter(|_| check.observe.is_some()) {
            for (subject, key) in hooks.history_keys(check, snapshot, &self.baseline, None) {
                if within.has(&subject) && !outside.has(&subject) {
                    counters.entry(subject).or_default().push(key);
                }
            }
        }
        counters
    }
}
