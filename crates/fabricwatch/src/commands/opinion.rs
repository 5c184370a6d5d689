//! How `check`, `status`, `watch`, `metrics` and `capture` reach a verdict. The rule is that it is never better than
//! the running daemon's.

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};
use std::time::Duration;

use anyhow::Result;
use fabricwatch_checks::{Engine, Mode, SavedHistory, may_be_booting};
use fabricwatch_model::derived::Derived;
use fabricwatch_model::report::{BASELINE_LOST, DAEMON_NOT_ANSWERING, Event, Judge, Origin};
use fabricwatch_model::{Finding, Report, Snapshot, Status, text};

use crate::daemon::control::{self, LastPoll};
use crate::setup::Setup;
use crate::state::State;

/// A daemon that polls less often, or whose last poll is older, is not relied on alone.
const FRESH: Duration = Duration::from_secs(15);

pub enum Daemon {
    Absent,
    /// The state directory is that of a daemon which watches something else.
    OfAnotherHost,
    /// It runs and gives no verdict, for this reason.
    Silent(String),
    Answered(Box<LastPoll>),
}

impl Daemon {
    pub fn ask(setup: &Setup) -> Self {
        match control::last_poll(setup) {
            None => Self::Absent,
            Some(Err(_)) => Self::Silent("does not answer".into()),
            Some(Ok(None)) => Self::Silent("has not finished its first poll".into()),
            Some(Ok(Some(poll))) if poll.host_id != setup.host_id => Self::OfAnotherHost,
            Some(Ok(Some(poll))) if poll.stale => {
                Self::Silent(format!("has not polled for {}", text::span(poll.age)))
            }
            Some(Ok(Some(poll))) => Self::Answered(Box::new(poll)),
        }
    }

    /// For a command that shows its own readings beside the verdict. Each simulated host runs on its own clock, so
    /// a daemon's verdict would not fit them.
    pub fn ask_unless_simulated(setup: &Setup) -> Self {
        if setup.flags.demo { Self::Absent } else { Self::ask(setup) }
    }

    /// The stored state, less a history that is not this host's.
    pub fn stored_state(&self, setup: &Setup) -> State {
        match self {
            // A daemon in a container reads the live host by other paths.
            Self::OfAnotherHost if !setup.is_live() => {
                State { history: SavedHistory::default(), ..setup.state() }
            }
            _ => setup.state(),
        }
    }
}

/// The command's own verdict on one snapshot. With a history, it is what a daemon that started now would say.
pub fn judge(setup: &Setup, state: State, snapshot: &Snapshot) -> (Report, Derived) {
    let has_history = state.history != SavedHistory::default();
    // A health check can run before the daemon has started, and must give the boot the same grace.
    let is_ahead_of_daemon = may_be_booting(snapshot) && setup.expects_daemon();
    let mode = if has_history || is_ahead_of_daemon { setup.daemon_mode() } else { Mode::Once };
    let mut engine = Engine::new(setup.config.policy(), state.baseline, mode).with_history(state.history);
    let mut report = engine.judge(snapshot);

    // Events and `since` come from the daemon. Remove those that only this command has added.
    report.events.truncate(report.events.len().saturating_sub(engine.changes().len()));
    let begun = engine.changes().iter().filter(|change| !change.from.is_some_and(Status::is_fault));
    let begun: HashSet<_> = begun.map(|change| (&change.check, &change.subject)).collect();
    for finding in &mut report.findings {
        if begun.contains(&(&finding.check, &finding.subject)) {
            finding.since = None;
        }
    }
    if setup.is_live() && setup.sweep().is_some() {
        let unswept = engine.changes().iter().filter_map(|change| not_swept_again(change, &report)).collect();
        add_worse(&mut report, unswept);
    }
    (report, engine.derived().clone())
}

/// A stored subnet fault ends when the command does not sweep. That does not mean that it is fixed.
fn not_swept_again(change: &Event, report: &Report) -> Option<Finding> {
    let is_of_subnet = change.check.starts_with("subnet_") || change.check.starts_with("switch_");
    let was = change.from.filter(|status| status.is_fault() && is_of_subnet)?;
    report.skipped.iter().find(|skipped| skipped.check == change.check && skipped.subjects.is_empty())?;
    let summary = format!(
        "The daemon last reported this as {was}. This command does not sweep the subnet, so it cannot \
     tell whether that has changed"
    );
    let mut finding = Finding::new(&change.check, Status::Unknown, &change.subject, summary);
    finding.fix("Start the daemon, or run `fabricwatch sweep`.").with("lies_in", "subnet");
    Some(finding)
}

/// `own_look` is called only where the daemon's verdict is not enough.
pub fn verdict(setup: &Setup, daemon: &Daemon, own_look: impl FnOnce() -> Report) -> Result<Report> {
    let mut report = match daemon {
        Daemon::Answered(poll) => with_daemon(setup, poll, own_look),
        Daemon::Silent(reason) => {
            let mut report = own_look();
            add_worse(&mut report, vec![not_answering(reason)]);
            alone(report, &format!("the daemon {reason}"))
        }
        Daemon::Absent | Daemon::OfAnotherHost => alone(own_look(), "no daemon was found for this host"),
    };
    let captured = setup.captured_faults()?;
    if !captured.is_empty() {
        add_worse(&mut report, captured);
        let summary = "Read from the capture, including the faults that the daemon reported then.".into();
        report.origin = Some(Origin { judge: Judge::DaemonAndCommand, age_seconds: 0, summary });
    }
    Ok(report)
}

fn alone(report: Report, reason: &str) -> Report {
    let summary = format!("Checked directly just now, because {reason}.");
    Report { origin: Some(Origin { judge: Judge::Command, age_seconds: 0, summary }), ..report }
}

fn with_daemon(setup: &Setup, poll: &LastPoll, own_look: impl FnOnce() -> Report) -> Report {
    let mut report = poll.report.clone();
    let age_seconds = poll.age.as_secs();
    let by_daemon = format!("Checked by the daemon {} ago", text::span(Duration::from_secs(age_seconds)));
    let same_settings = poll.config_id == setup.config_id();
    if same_settings && poll.age.max(poll.interval) <= FRESH {
        report.origin = Some(Origin { judge: Judge::Daemon, age_seconds, summary: by_daemon + "." });
        return report;
    }

    let mut own = own_look();
    // The daemon knows best whether it has its baseline, and it may read what we may not.
    own.findings
        .retain(|finding| finding.check != BASELINE_LOST && (finding.status.is_fault() || !same_settings));
    add_worse(&mut report, own.findings);
    let reason = match same_settings {
        true => format!("the daemon polls every {}", text::span(poll.interval)),
        false => "the daemon runs with another configuration, device filter or version".into(),
    };
    let summary = format!("{by_daemon}, and again just now, because {reason}. The worse result is shown.");
    Report {
        time: own.time,
        origin: Some(Origin { judge: Judge::DaemonAndCommand, age_seconds, summary }),
        ..report
    }
}

fn not_answering(reason: &str) -> Finding {
    let summary = format!("The daemon {reason}, so faults that only it can see may be missing");
    let mut finding = Finding::new(DAEMON_NOT_ANSWERING, Status::Unknown, "daemon", summary);
    finding.fix(
        "Read its log with `journalctl -u fabricwatch`. If it is stuck, or was just upgraded, restart it.",
    );
    finding
}

/// Takes in each of `others` that the report lacks, or that is worse than the report's.
fn add_worse(report: &mut Report, others: Vec<Finding>) {
    let known: HashMap<_, _> = report.findings.iter().map(|finding| (finding.id(), finding.status)).collect();
    let is_worse = |other: &Finding| known.get(&other.id()).is_none_or(|status| other.status > *status);
    let worse: Vec<_> = others.into_iter().filter(is_worse).collect();
    if worse.is_empty() {
        return;
    }
    let replaced: HashSet<_> = worse.iter().map(Finding::id).collect();
    let checks: HashSet<_> = worse.iter().map(|finding| &finding.check).collect();
    report.skipped.retain(|skipped| !skipped.subjects.is_empty() || !checks.contains(&skipped.check));
    report.findings.retain(|finding| !replaced.contains(&finding.id()));
    report.findings.extend(worse);
    // A cause is never milder than its effects, so it stays ahead of them.
    report.findings.sort_by_key(|finding| (Reverse(finding.status), finding.caused_by.is_some()));
    report.status = report.findings[0].status;
}
