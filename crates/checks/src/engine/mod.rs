//! Runs the checks on each snapshot, and keeps what must last from one to the next.
//!
//! It knows no family and no check: what is special to one is in its [`Hooks`].

mod amend;
mod boot;
mod causes;
mod clock;
mod debounce;
mod idle;
mod maintenance;
mod news;
mod outcome;
mod runner;
mod saved;
mod story;
mod timeline;

use std::time::Duration;

use fabricwatch_model::derived::Derived;
use fabricwatch_model::report::{Event, EventKind, SCHEMA, Skipped, UnavailableSource};
use fabricwatch_model::{Reading, Report, Snapshot, Source, Status};

use self::amend::Acceptance;
pub use self::amend::{Amendment, Refusal};
pub use self::boot::may_be_booting;
use self::causes::{Causes, Entry};
use self::clock::Clock;
pub(crate) use self::debounce::Debouncer;
use self::debounce::Round;
use self::news::News;
pub use self::outcome::Outcome;
use self::runner::Runner;
pub use self::saved::SavedHistory;
use self::story::Deed;
pub use self::timeline::Timeline;
use crate::context::Context;
use crate::family::{Family, Hooks, Observation};
use crate::history::History;
use crate::maintenance::{Cover, Work};
use crate::verdict::Verdict;
use crate::verdicts::Verdicts;
use crate::{Baseline, Check, FAMILIES, Policy, recent_errors};

/// The poll period that the default holds are meant for. At a shorter one they shrink with it, to a tenth.
const USUAL_INTERVAL: Duration = Duration::from_secs(5);

#[derive(Clone, Copy, Debug)]
pub enum Mode {
    /// Each snapshot is judged by itself, with no history and no holds.
    Once,
    /// `live` is false for a recording, which gets no boot grace: nothing in it is still to start.
    Daemon { interval: Duration, live: bool },
}

pub struct Engine {
    policy: Policy,
    mode: Mode,
    baseline: Baseline,
    derived: Derived,
    families: Vec<FamilyState>,
    runners: Vec<Runner>,
    recent_errors: History,
    clock: Clock,
    debouncer: Debouncer,
    causes: Causes,
    timeline: Timeline,
    changes: Vec<Event>,
    /// Events from outside, for the next verdict.
    announced: Vec<Event>,
    /// What was done since the last verdict.
    deed: Option<Deed>,
    last_acceptance: Option<Acceptance>,
    /// The planned work that is in force, oldest first.
    works: Vec<Work>,
    subjects: maintenance::Subjects,
}

struct FamilyState {
    family: &'static Family,
    hooks: Box<dyn Hooks>,
    news: News,
}

impl Engine {
    pub fn new(policy: Policy, baseline: Baseline, mode: Mode) -> Self {
        let start =
            |family: &'static Family| FamilyState { family, hooks: (family.hooks)(), news: News::default() };
        Self {
            policy,
            mode,
            baseline,
            derived: Derived::default(),
            families: FAMILIES.into_iter().map(start).collect(),
            runners: crate::checks().map(Runner::new).collect(),
            recent_errors: History::default(),
            clock: Clock::default(),
            debouncer: Debouncer::default(),
            causes: Causes::default(),
            timeline: Timeline::default(),
            changes: Vec::new(),
            announced: Vec::new(),
            deed: None,
            last_acceptance: None,
            works: Vec::new(),
            subjects: Default::default(),
        }
    }

    /// Leaves out all other checks.
    pub fn only(mut self, checks: &[&'static Check]) -> Self {
        self.runners.retain(|runner| checks.iter().any(|check| check.id == runner.check.id));
        self
    }

    pub fn configure(&mut self, policy: Policy, mode: Mode) {
        let earlier = std::mem::replace(&mut self.policy, policy);
        self.mode = mode;
        self.deed = Some(Deed::Reload);
        self.release_if_expectations_differ(earlier.expect.digest());
        self.runners.iter_mut().for_each(Runner::invalidate);
    }

    /// Ends faults that cannot be checked if the expectations have changed. They would otherwise outlive their
    /// expectation.
    fn release_if_expectations_differ(&mut self, earlier_digest: u64) {
        if earlier_digest != self.policy.expect.digest() {
            self.debouncer.release_unconfirmed(|fault| fault.basis == Some(Source::Config));
        }
    }

    pub fn baseline(&self) -> &Baseline {
        &self.baseline
    }

    /// Another name for [`Engine::baseline`].
    pub fn memory(&self) -> &Baseline {
        &self.baseline
    }

    /// Rates and other figures, as of the last snapshot that was judged.
    pub fn derived(&self) -> &Derived {
        &self.derived
    }

    /// Every event of the last report, of which its timeline may hold only the end.
    pub fn changes(&self) -> &[Event] {
        &self.changes
    }

    /// All events that are kept.
    pub fn timeline(&self) -> &Timeline {
        &self.timeline
    }

    /// Makes `event` one of the next verdict's.
    pub fn announce(&mut self, event: Event) {
        self.announced.push(event);
    }

    /// Adds an event that no verdict will follow.
    pub fn add_last_event(&mut self, event: Event) {
        self.timeline.extend([event]);
    }

    pub fn judge(&mut self, snapshot: &Snapshot) -> Report {
        let report = self.judge_once(snapshot);
        self.end_expired(snapshot, report)
    }

    fn judge_once(&mut self, snapshot: &Snapshot) -> Report {
        self.changes.clear();
        if self.is_daemon() && self.clock.advance(snapshot) {
            self.note_reboot(snapshot);
        }
        if self.is_daemon() && !self.is_booting(snapshot) {
            self.clock.end_boot_grace();
        }
        let now = self.clock.now(snapshot);
        self.works.iter_mut().for_each(|work| work.follow_clock(now, snapshot.time));
        self.derived.update(snapshot);
        self.learn(snapshot);
        let error_rises = match self.mode {
            Mode::Daemon { .. } => {
                recent_errors::follow(&mut self.recent_errors, snapshot, self.clock.offset())
            }
            Mode::Once => Vec::new(),
        };
        self.changes.append(&mut self.announced);
        let is_daemon = self.is_daemon();
        for state in &mut self.families {
            self.changes.extend(state.hooks.events(snapshot).into_iter().filter(|_| is_daemon));
        }

        let mut entries = Vec::with_capacity(self.subjects.len());
        let mut skipped = Vec::new();
        for index in 0..self.runners.len() {
            let check = self.runners[index].check;
            let mut verdicts = self.run(index, snapshot);
            self.settle(check, &mut verdicts, snapshot);
            let skip = |(reason, subjects)| Skipped { check: check.id.into(), reason, subjects };
            let has_reason = verdicts.blind.is_some() || check.is_always_mentioned();
            if verdicts.judged.is_empty() && verdicts.skipped.is_empty() && has_reason {
                let reason = verdicts.blind.as_deref().unwrap_or(check.skip_reason);
                skipped.push(skip((reason.into(), Vec::new())));
            }
            skipped.extend(verdicts.skipped.into_iter().map(skip));
            entries.extend(verdicts.judged.into_iter().map(|verdict| Entry {
                check,
                verdict,
                caused_by: None,
            }));
        }

        if !self.hooks().any(|hooks| hooks.sees_rdma(snapshot, &self.baseline)) {
            idle::skip_if_all_pass(&mut entries, &mut skipped);
        }

        let no_port_left = !snapshot.ports().any(|view| view.port.is_active());
        self.causes.link(&mut entries, self.clock.now(snapshot), self.pace(), no_port_left);
        let mut findings = Vec::with_capacity(entries.len());
        self.subjects.clear();
        for Entry { check, mut verdict, caused_by } in entries {
            if verdict.status.is_fault() {
                self.hooks().for_each(|hooks| hooks.annotate(check, &mut verdict, snapshot, &self.baseline));
            }
            self.subjects.push((check.id, verdict.subject.clone()));
            findings.push(verdict.into_finding(check.id, caused_by));
        }
        findings.extend(self.baseline.loss());
        causes::order(&mut findings);
        self.mark(&mut findings, snapshot);

        self.deed = None;
        self.timeline.extend(self.changes.iter().cloned());
        Report {
            schema: SCHEMA,
            status: findings.iter().map(|finding| finding.status).max().unwrap_or(Status::Unknown),
            host: snapshot.host.clone(),
            time: snapshot.time,
            message: self.hooks().find_map(|hooks| hooks.message(snapshot, &self.baseline)),
            findings,
            skipped,
            error_rises,
            probes: fabricwatch_model::probed::ProbedPeer::all(snapshot),
            unavailable: self.unavailable(snapshot),
            events: self.timeline.recent(),
            maintenance: self.works.iter().map(Work::public).collect(),
            origin: None,
        }
    }

    fn hooks(&self) -> impl Iterator<Item = &dyn Hooks> {
        self.families.iter().map(|state| &*state.hooks)
    }

    fn is_daemon(&self) -> bool {
        matches!(self.mode, Mode::Daemon { .. })
    }

    fn pace(&self) -> f64 {
        match self.mode {
            Mode::Daemon { interval, .. } => interval.div_duration_f64(USUAL_INTERVAL).clamp(0.1, 1.0),
            Mode::Once => 1.0,
        }
    }

    fn note_reboot(&mut self, snapshot: &Snapshot) {
        self.debouncer.set_healthy(Vec::new());
        for runner in &mut self.runners {
            runner.history.forget_readings();
        }
        self.recent_errors.forget_readings();
        // The boot was a while before this poll, but after all that the timeline has so far.
        let booted = snapshot.time.saturating_sub(snapshot.uptime.unwrap_or_default().as_secs());
        let latest = self.timeline.iter().next_back().map_or(0, |event| event.time);
        let time = booted.max(latest).min(snapshot.time);
        let summary = "The host was rebooted, which reset its counters. Earlier errors still count";
        self.changes.push(Event::new(time, EventKind::Booted, Event::HOST, &snapshot.host.name, summary));
    }

    fn learn(&mut self, snapshot: &Snapshot) {
        self.learn_except(&self.cover(snapshot), snapshot);
    }

    fn learn_except(&mut self, work: &Cover, snapshot: &Snapshot) {
        let is_single = !self.is_daemon();
        let seen =
            Observation { snapshot, policy: &self.policy, debouncer: &self.debouncer, work, is_single };
        self.baseline.learn_except(work, snapshot.time, |baseline| {
            for FamilyState { family, hooks, news } in &mut self.families {
                let sources = family.checks.iter().flat_map(|check| check.sources());
                if news.take(snapshot, sources) || is_single {
                    hooks.learn(baseline, &seen);
                }
            }
        });
    }

    fn run(&mut self, index: usize, snapshot: &Snapshot) -> Verdicts {
        let clock_offset = self.is_daemon().then(|| self.clock.offset());
        let runner = &mut self.runners[index];
        let context = Context {
            snapshot,
            derived: &self.derived,
            baseline: &self.baseline,
            expect: &self.policy.expect,
            history: None,
            subject: None,
            policy: &self.policy,
            check: runner.check,
            debouncer: &self.debouncer,
        };
        runner.verdicts(context, clock_offset)
    }

    fn settle(&mut self, check: &'static Check, verdicts: &mut Verdicts, snapshot: &Snapshot) {
        let Mode::Daemon { .. } = self.mode else { return };
        let default_hold = check.hold.mul_f64(self.pace());
        let out_of_sight = |fault: &Verdict| {
            let mut families = self.families.iter();
            families.find_map(|state| state.hooks.out_of_sight(check, fault, snapshot, &self.baseline))
        };
        let round = Round {
            check: check.id,
            hold: &|subject| self.policy.checks.hold(check.id, subject).unwrap_or(default_hold),
            severity: &|subject| self.policy.checks.severity(check.id, subject),
            booting: self.is_booting(snapshot),
            now: snapshot.now,
            time: snapshot.time,
            sample: &|subject| news::current_sample(snapshot, check.main_source, subject),
            deed: self.deed,
            excluded: &snapshot.excluded,
            ignored: &|subject| self.policy.ignored(check.id, subject),
            out_of_sight: &out_of_sight,
        };
        self.debouncer.settle(&round, verdicts, &mut self.changes);
    }

    fn unavailable(&self, snapshot: &Snapshot) -> Vec<UnavailableSource> {
        let mut all = Vec::new();
        for source in &snapshot.collectors {
            let reason = match &source.outcome {
                Reading::Failed(reason) => reason,
                Reading::Absent(reason) if !source.optional => reason,
                _ => continue,
            };
            all.push(UnavailableSource {
                collector: source.collector.into(),
                target: source.target.clone(),
                failed: source.outcome.is_failed(),
                reason: reason.to_string(),
            });
        }
        all.extend(self.hooks().flat_map(|hooks| hooks.unavailable(snapshot)));
        all
    }
}
