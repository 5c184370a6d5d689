//! Logs what is new in a report.

use std::collections::HashSet;

use fabricwatch_model::report::{Event, EventKind, UnavailableSource};
use fabricwatch_model::{Report, Status, text};

/// One poll logs at most this many events, which the log's queue has room for.
const MAX_EVENTS: usize = 800;
/// The same for each other kind of line.
const MAX_LINES: usize = 100;

/// `last` is None for a daemon's first report.
pub fn report(report: &Report, changes: &[Event], last: Option<&Report>) {
    for change in changes.iter().take(MAX_EVENTS) {
        event(report, change);
    }
    if changes.len() > MAX_EVENTS {
        tracing::warn!("{} more events are not logged; see `fabricwatch events`", changes.len() - MAX_EVENTS);
    }
    if last.is_none() {
        inherited_faults(report, changes);
    }
    if let Some(message) = &report.message
        && last.is_none_or(|last| last.message != report.message)
    {
        tracing::warn!("{message}");
    }
    unavailable(&report.unavailable, last.map_or(&[], |last| &last.unavailable));
}

pub fn event(report: &Report, event: &Event) {
    let kind = (!event.kind.is_other()).then(|| event.kind.name());
    let count = event.count;
    let check = event.check.as_str();
    let subject = event.subject.as_str();
    let status = event.to.as_str();
    let was = event.from.map(Status::as_str);
    let summary = text::printable(&event.summary);
    let finding = report.finding(check, subject);
    let remedy = finding.map(|finding| finding.remedy.as_str()).filter(|remedy| !remedy.is_empty());
    match event.to {
        Status::Critical => tracing::error!(kind, check, subject, status, was, remedy, "{summary}"),
        Status::Ok => tracing::info!(kind, check, subject, status, was, count, "{summary}"),
        _ => tracing::warn!(kind, check, subject, status, was, remedy, "{summary}"),
    }
}

/// Logs the faults that were active before the restart. They cause no event, but this daemon's log should still show
/// them.
fn inherited_faults(report: &Report, changes: &[Event]) {
    let changed: HashSet<_> = changes.iter().map(|change| (&change.check, &change.subject)).collect();
    let faults = report.findings.iter().filter(|finding| finding.status.is_fault());
    for fault in faults.filter(|fault| !changed.contains(&(&fault.check, &fault.subject))).take(MAX_LINES) {
        let unchanged = Event {
            from: Some(fault.status),
            to: fault.status,
            ..Event::new(report.time, EventKind::Other, &fault.check, &fault.subject, &fault.summary)
        };
        event(report, &unchanged);
    }
}

fn unavailable(now: &[UnavailableSource], before: &[UnavailableSource]) {
    let known: HashSet<_> = before.iter().map(|old| (&old.collector, &old.target, old.failed)).collect();
    let is_new = |new: &&UnavailableSource| !known.contains(&(&new.collector, &new.target, new.failed));
    for new in now.iter().filter(is_new).take(MAX_LINES) {
        let collector = new.collector.as_str();
        let source = Some(new.target.as_str()).filter(|target| !target.is_empty());
        match new.failed {
            true => tracing::warn!(collector, source, "Cannot read: {}", new.reason),
            false => tracing::info!(collector, source, "Not available: {}", new.reason),
        }
    }
}
