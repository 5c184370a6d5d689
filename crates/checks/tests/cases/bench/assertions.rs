//! What tests assert of a report and of one finding.

use std::collections::HashSet;

use fabricwatch_model::Status::Warning;
use fabricwatch_model::{Finding, Report};

/// What holds for every report.
pub fn assert_well_formed(report: &Report) {
    let mut seen = HashSet::new();
    for finding in &report.findings {
        let check = fabricwatch_checks::find(&finding.check).unwrap();
        assert!(seen.insert(finding.id()), "twice: {finding:#?}");
        assert!(finding.status <= check.severity && !finding.summary.contains("panicked"), "{finding:#?}");
        if finding.status.is_fault() {
            assert!(!finding.remedy.is_empty(), "{finding:#?}");
            assert!(finding.status == Warning || finding.fact("source") != Some("siblings"), "{finding:#?}");
        }
        let cause = finding.caused_by.as_ref().filter(|id| report.finding(&id.check, &id.subject).is_some());
        let cause = cause.filter(|id| report.finding(&id.check, &id.subject).unwrap().status.is_fault());
        assert!(cause.is_none_or(|id| seen.contains(id)), "before its cause: {finding:#?}");
    }
    for check in fabricwatch_checks::checks().filter(|check| check.is_always_mentioned()) {
        let judged = report.findings.iter().any(|finding| finding.check == check.id);
        assert!(judged || report.skipped.iter().any(|skipped| skipped.check == check.id), "{}", check.id);
    }
}

/// A finding, and what can be asserted of it.
pub struct Seen(pub Finding);

impl Seen {
    #[track_caller]
    fn holds(self, condition: impl FnOnce(&Finding) -> bool) -> Self {
        assert!(condition(&self.0), "{:#?}", self.0);
        self
    }

    #[track_caller]
    pub fn says(self, words: &str) -> Self {
        self.holds(|finding| finding.summary.contains(words))
    }

    #[track_caller]
    pub fn advises(self, words: &str) -> Self {
        self.holds(|finding| finding.remedy.contains(words))
    }

    #[track_caller]
    pub fn does_not_advise(self, words: &str) -> Self {
        self.holds(|finding| !finding.remedy.contains(words))
    }

    #[track_caller]
    pub fn from(self, source: &str) -> Self {
        self.holds(|finding| finding.fact("source") == Some(source))
    }

    #[track_caller]
    pub fn gap(self, actual: &str, expected: &str) -> Self {
        self.holds(|finding| {
            (finding.fact("actual"), finding.fact("expected")) == (Some(actual), Some(expected))
        })
    }

    #[track_caller]
    pub fn note(self) -> Self {
        self.holds(|finding| finding.note)
    }

    #[track_caller]
    pub fn unconfirmed(self) -> Self {
        self.holds(|finding| finding.evidence.contains_key("unconfirmed"))
    }

    #[track_caller]
    pub fn caused_by(self, check: &str) -> Self {
        self.holds(|finding| finding.caused_by.as_ref().is_some_and(|cause| cause.check == check))
    }
}
