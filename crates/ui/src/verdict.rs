//! A report, arranged for reading.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use fabricwatch_model::{Finding, Report, Status, text};
use serde_json::Value;

use crate::words;

/// A problem that has no known cause, and the problems that it causes.
#[derive(Clone)]
pub struct Incident<'a> {
    pub cause: &'a Finding,
    pub effects: Vec<&'a Finding>,
    /// Other subjects of which the same check says the very same.
    pub alike: Vec<&'a str>,
}

impl Incident<'_> {
    /// The words that introduce the effects. Mounts of one connection share a fault, and none of them causes it.
    pub fn relation(&self) -> &'static str {
        if self.effects.iter().all(|effect| effect.check == self.cause.check) {
            "Likewise"
        } else {
            "As a result"
        }
    }

    /// The cause's evidence, after the subjects that it stands for too.
    pub fn evidence(&self) -> Vec<(String, String)> {
        let alike = (!self.alike.is_empty()).then(|| ("Also on".into(), words::some_of(&self.alike, 20)));
        alike.into_iter().chain(evidence(self.cause)).collect()
    }

    pub fn status(&self) -> Status {
        self.effects.iter().map(|effect| effect.status).fold(self.cause.status, Status::max)
    }
}

/// Every problem exactly once, the worst incident first.
pub fn incidents(report: &Report) -> Vec<Incident<'_>> {
    let mut incidents: Vec<Incident> = Vec::new();
    let mut placed: HashMap<(&str, &str), usize> = HashMap::new();
    // A report lists causes before their effects.
    for finding in report.problems() {
        let cause = finding.caused_by.as_ref().and_then(|id| placed.get(&(&*id.check, &*id.subject)));
        let index = cause.copied().unwrap_or(incidents.len());
        match incidents.get_mut(index) {
            Some(incident) => incident.effects.push(finding),
            None => incidents.push(Incident { cause: finding, effects: Vec::new(), alike: Vec::new() }),
        }
        placed.insert((&finding.check, &finding.subject), index);
    }
    incidents.sort_by_key(|incident| Reverse(incident.status()));
    incidents
}

/// The same, with incidents that differ only in their subject folded into the first of them.
pub fn folded(report: &Report) -> Vec<Incident<'_>> {
    let mut folded: Vec<Incident> = Vec::new();
    let mut first = HashMap::new();
    for incident in incidents(report) {
        let Finding { check, status, summary, subject, .. } = incident.cause;
        let next = folded.len();
        let index = if incident.effects.is_empty() {
            *first.entry((check, status.code(), summary, incident.cause.maintenance())).or_insert(next)
        } else {
            next
        };
        match folded.get_mut(index) {
            Some(first) => first.alike.push(subject),
            None => folded.push(incident),
        }
    }
    folded
}

/// `2 critical, 1 warning`, or what stands in where there is no problem.
pub fn tally(report: &Report) -> String {
    let count = |status| {
        let n = report.problems().filter(|finding| finding.status == status).count();
        (n > 0).then(|| {
            if status == Status::Warning { text::count(n, "warning") } else { format!("{n} {status}") }
        })
    };
    let problems = words::joined([Status::Critical, Status::Warning, Status::Unknown].map(count), ", ");
    match &report.message {
        _ if !problems.is_empty() => problems,
        Some(message) if report.status != Status::Ok => message.clone(),
        _ if report.findings.is_empty() => "nothing to check".into(),
        _ => {
            let waiting = pending(report).count();
            let waiting =
                (waiting > 0).then(|| format!("{} not yet confirmed", text::count(waiting, "fault")));
            words::joined(
                [Some(format!("{} passed", text::count(passed(report).len(), "check"))), waiting],
                "; ",
            )
        }
    }
}

/// The faults that the daemon has seen and is waiting to see again. They still count as `ok`.
pub fn pending(report: &Report) -> impl Iterator<Item = &Finding> {
    notes(report).filter(|finding| finding.evidence.contains_key("pending"))
}

/// The remark on the whole host, unless [`tally`] has made it.
pub fn message(report: &Report) -> Option<&str> {
    report.message.as_deref().filter(|message| **message != tally(report))
}

pub fn notes(report: &Report) -> impl Iterator<Item = &Finding> {
    report.findings.iter().filter(|finding| finding.note && finding.status == Status::Ok)
}

/// The checks that judged something and found nothing wrong.
pub fn passed(report: &Report) -> BTreeSet<&str> {
    let failed: BTreeSet<_> =
        report.problems().chain(pending(report)).map(|finding| finding.check.as_str()).collect();
    report.findings.iter().map(|finding| finding.check.as_str()).filter(|id| !failed.contains(id)).collect()
}

/// A finding's evidence as labelled lines, the gap between fact and intent first.
pub fn evidence(finding: &Finding) -> Vec<(String, String)> {
    const GAP: [(&str, &str); 3] =
        [("actual", "Actual"), ("expected", "Expected"), ("expected_from", "Based on")];
    let gap =
        GAP.iter().filter_map(|(key, label)| Some((label.to_string(), plain(finding.evidence.get(*key)?))));
    let mut lines: Vec<_> = gap.collect();
    // Scripts need the rest in full. A reader needs only what the lines above have not said.
    let repeats_serial = finding.evidence.get("serial") == finding.evidence.get("cable_serial_number");
    let is_named = |end: &Value| end["name"].as_str().is_some_and(|name| finding.summary.contains(name));
    let ends = finding.evidence.get("ends").and_then(Value::as_array);
    let repeats_ends = ends.is_some_and(|ends| ends.iter().all(is_named));
    let restates = |key: &str| {
        ["source", "affects", "port", "lies_in", "pending"].contains(&key)
            || key == "serial" && repeats_serial
            || key == "ends" && repeats_ends
            || key.starts_with("actual")
            || key.starts_with("expected")
            || key.starts_with("pending_")
    };
    let rest = finding.evidence.iter().filter(|(key, _)| !restates(key)).map(|(key, value)| {
        let value = plain(value);
        let said = value.is_empty()
            || value.len() > 1 && format!(" {} ", finding.summary).contains(&format!(" {value} "));
        (!said).then(|| format!("{}: {value}", key.replace('_', " ")))
    });
    let facts = words::joined(rest, "; ");
    if !facts.is_empty() {
        lines.push(("Evidence".into(), facts));
    }
    lines
}

fn plain(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::Bool(yes) => if *yes { "yes" } else { "no" }.into(),
        Value::String(text) => text.clone(),
        Value::Number(number) => match number.as_f64() {
            Some(real) if number.is_f64() && real.abs() >= 0.01 => {
                ((real * 1000.0).round() / 1000.0).to_string()
            }
            _ => number.to_string(),
        },
        Value::Array(items) => words::some_of(&items.iter().map(plain).collect::<Vec<_>>(), 12),
        Value::Object(fields) => {
            words::joined(fields.iter().map(|(key, value)| Some(format!("{key} {}", plain(value)))), ", ")
        }
    }
}

/// `0000:41:00.0 on mlx4_0`, where the subject does not name its device.
pub fn title(finding: &Finding) -> String {
    match &finding.device {
        Some(device) if !finding.subject.starts_with(device.as_str()) => {
            format!("{} on {device}", finding.subject)
        }
        _ => finding.subject.clone(),
    }
}

/// For each reason, the checks that were skipped for it.
pub fn skipped(report: &Report) -> BTreeMap<&str, Vec<String>> {
    let mut reasons: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for skipped in &report.skipped {
        reasons.entry(skipped.reason.as_str()).or_default().push(match skipped.subjects.as_slice() {
            [] => skipped.check.clone(),
            [subject] => format!("{} ({subject})", skipped.check),
            [first, rest @ ..] => format!("{} ({first} +{})", skipped.check, rest.len()),
        });
    }
    reasons
}

/// For each reason, the sources that gave nothing. Those that should have come first.
pub fn unavailable(report: &Report) -> Vec<(Status, String, &str)> {
    let mut sources: BTreeMap<_, Vec<&str>> = BTreeMap::new();
    for source in &report.unavailable {
        let targets = sources.entry((!source.failed, &source.collector, source.reason.as_str())).or_default();
        targets.extend(Some(source.target.as_str()).filter(|target| !target.is_empty()));
    }
    let line = |((absent, collector, reason), targets): ((bool, &String, _), Vec<&str>)| {
        let targets = (!targets.is_empty()).then(|| format!("({})", words::some_of(&targets, 3)));
        let name = words::joined([Some(collector.clone()), targets], " ");
        (if absent { Status::Ok } else { Status::Unknown }, name, reason)
    };
    sources.into_iter().map(line).collect()
}

/// The worst status of each subject.
pub struct Marks<'a> {
    worst: HashMap<&'a str, Status>,
    pending: HashSet<&'a str>,
}

impl<'a> Marks<'a> {
    pub fn new(report: &'a Report) -> Self {
        let mut worst = HashMap::new();
        for finding in report.problems() {
            let status = worst.entry(finding.subject.as_str()).or_insert(finding.status);
            *status = finding.status.max(*status);
        }
        Self { worst, pending: pending(report).map(|finding| finding.subject.as_str()).collect() }
    }

    pub fn of(&self, subject: &str) -> Status {
        self.worst.get(subject).copied().unwrap_or(Status::Ok)
    }

    pub fn look(&self, subject: &str) -> Look {
        Look::new(self.of(subject), self.pending.contains(subject))
    }
}

/// A status as it is drawn. A fault that is not yet confirmed counts as `ok`, but must not look healthy.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Look {
    Ok,
    Confirming,
    Unknown,
    Warning,
    Critical,
}

impl Look {
    fn new(status: Status, has_pending_fault: bool) -> Self {
        if status == Status::Ok && has_pending_fault { Self::Confirming } else { status.into() }
    }

    pub fn of(report: &Report) -> Self {
        Self::new(report.status, pending(report).next().is_some())
    }

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Ok => "ok",
            Self::Confirming => "confirming",
            Self::Unknown => "unknown",
            Self::Warning => "warning",
            Self::Critical => "critical",
        }
    }
}

impl From<Status> for Look {
    fn from(status: Status) -> Self {
        match status {
            Status::Ok => Self::Ok,
            Status::Unknown => Self::Unknown,
            Status::Warning => Self::Warning,
            Status::Critical => Self::Critical,
        }
    }
}
