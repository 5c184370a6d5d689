//! Reports that the baseline was lost, until somebody accepts that. Without it, a link that came back slower looks
//! healthy.

use fabricwatch_model::report::BASELINE_LOST;
use fabricwatch_model::{Finding, Status};

use super::Baseline;

const SUBJECT: &str = "baseline";

impl Baseline {
    pub(crate) fn loss(&self) -> Option<Finding> {
        let summary = format!(
            "The baseline is lost, so a missing adapter or a slower link may go unnoticed: {}",
            self.lost.as_ref()?
        );
        let mut finding = Finding::new(BASELINE_LOST, Status::Unknown, SUBJECT, summary);
        finding.fix(
            "If the state file cannot be read, fix its permissions or run as a user who may read it. \
             Otherwise stop the daemon and restore the file. If you have no copy, check that `fabricwatch \
             status` shows every adapter, link and mount as it should be, then run `fabricwatch accept \
             baseline`.",
        );
        Some(finding)
    }

    /// Returns the loss's subject if `subject` covers it.
    pub(crate) fn accept_loss(&mut self, subject: Option<&str>) -> Option<String> {
        let covered = subject.is_none_or(|name| name == SUBJECT);
        self.lost.take_if(|_| covered).map(|_| SUBJECT.to_owned())
    }
}
