//! What is kept of one target's answer.

use fabricwatch_checks::fleet::UNREACHABLE;
use fabricwatch_model::fleet::Member;
use fabricwatch_model::inventory::Inventory;
use fabricwatch_model::report::HostIdentity;
use fabricwatch_model::{Finding, Report, Status};

use crate::setup::unix_time;

pub struct Answer {
    pub member: Member,
    pub inventory: Option<Inventory>,
    pub passed: Passed,
}

/// A host's `ok` findings, as JSON. They are nearly all of its report, and take five times the memory unpacked.
#[derive(Default)]
pub struct Passed(Box<[u8]>);

impl Passed {
    pub fn unpack(&self) -> Vec<Finding> {
        if self.0.is_empty() { Vec::new() } else { serde_json::from_slice(&self.0).expect("we wrote it") }
    }
}

/// Why there is no answer. It does not name the host, so that hosts with the same reason can be listed together.
pub struct Failure {
    pub reason: String,
    pub remedy: &'static str,
}

impl Failure {
    pub fn new(reason: impl Into<String>, remedy: &'static str) -> Self {
        Self { reason: reason.into(), remedy }
    }

    pub fn finding(self, target: &str) -> Finding {
        let mut finding = Finding::new(UNREACHABLE, Status::Unknown, target, self.reason);
        finding.fix(self.remedy);
        finding
    }
}

impl Answer {
    pub fn new(target: &str, mut report: Report, inventory: Option<Inventory>, keep_passed: bool) -> Self {
        let (passed, problems): (Vec<_>, Vec<_>) =
            report.findings.into_iter().partition(|finding| finding.status == Status::Ok);
        report.status = problems.iter().map(|finding| finding.status).fold(report.status, Status::max);
        report.findings = problems;
        (report.events, report.probes, report.error_rises) = Default::default();
        let passed = match keep_passed {
            true => Passed(serde_json::to_vec(&passed).expect("a finding is plain data").into()),
            false => Passed::default(),
        };
        Self { member: Member { target: target.into(), report, cannot_tell: Vec::new() }, inventory, passed }
    }

    /// `name` is the best guess at the host's name.
    pub fn missing(target: &str, name: &str, failure: Failure) -> Self {
        let host = HostIdentity { name: name.into(), ..HostIdentity::default() };
        let report = Report::new(host, unix_time(), Status::Unknown, vec![failure.finding(target)]);
        Self::new(target, report, None, false)
    }
}
