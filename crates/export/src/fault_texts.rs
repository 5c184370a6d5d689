//! The summary and remedy of each fault, as labels. A label whose value changes makes a new series, and many summaries
//! hold a count that moves with each poll. So the texts are kept as they were when the fault began.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::sync::Arc;

use fabricwatch_model::report::FindingId;
use fabricwatch_model::{Finding, Report, Status, text};

/// At most this many faults of a host have their words exported. The rest still alert, without them.
const MAX_FAULTS: usize = 200;
/// The longest values, in bytes.
const MAX_NAME: usize = 255;
const MAX_SUMMARY: usize = 500;
const MAX_REMEDY: usize = 1000;

/// The daemon keeps one of these from poll to poll.
#[derive(Clone, Debug, Default)]
pub struct FaultTexts(HashMap<FindingId, Arc<FaultText>>);

#[derive(Debug)]
pub(crate) struct FaultText {
    status: Status,
    cause: Option<FindingId>,
    since: Option<u64>,
    /// The values of [`FaultTexts::LABELS`].
    pub labels: [String; 6],
}

impl FaultTexts {
    pub(crate) const LABELS: [&str; 6] = ["host", "switch", "server", "lies_in", "summary", "remedy"];

    /// The words for the faults of `report`. A fault keeps those that it has until its status or its cause changes.
    #[must_use]
    pub fn following(&self, report: &Report) -> Self {
        let faults = report.findings.iter().filter(|finding| finding.status.is_fault());
        let mut faults: Vec<_> = faults.map(|fault| (fault, self.get(fault))).collect();
        // Faults that page come first. Among equals, those that have texts already keep them.
        faults
            .sort_by_key(|(fault, kept)| (fault.caused_by.is_some(), Reverse(fault.status), kept.is_none()));
        let texts = faults.into_iter().take(MAX_FAULTS).map(|(fault, kept)| {
            (fault.id(), kept.cloned().unwrap_or_else(|| Arc::new(FaultText::new(fault, &report.host.name))))
        });
        Self(texts.collect())
    }

    pub(crate) fn get(&self, finding: &Finding) -> Option<&Arc<FaultText>> {
        let kept = finding.status.is_fault().then(|| self.0.get(&finding.id()))??;
        (kept.status == finding.status && kept.cause == finding.caused_by && kept.since == finding.since)
            .then_some(kept)
    }
}

impl FaultText {
    fn new(fault: &Finding, host: &str) -> Self {
        let name = |key| one_line(fault.fact(key).unwrap_or_default(), MAX_NAME);
        Self {
            status: fault.status,
            cause: fault.caused_by.clone(),
            since: fault.since,
            labels: [
                one_line(host, MAX_NAME),
                name("switch"),
                name("server"),
                name("lies_in"),
                one_line(&fault.summary, MAX_SUMMARY),
                one_line(&fault.remedy, MAX_REMEDY),
            ],
        }
    }
}

/// At most `limit` bytes. A command in backticks is kept whole or left out, since half of one may do something else.
fn one_line(words: &str, limit: usize) -> String {
    const CUT: char = '…';
    let line = text::printable(words);
    if line.len() <= limit {
        return line.into_owned();
    }
    let end = (0..=limit - CUT.len_utf8()).rfind(|end| line.is_char_boundary(*end)).unwrap_or(0);
    let mut kept = &line[..end];
    if kept.matches('`').count() % 2 == 1 {
        kept = kept.rsplit_once('`').map_or(kept, |(before, _)| before);
    }
    format!("{kept}{CUT}")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn report(findings: impl IntoIterator<Item = Finding>) -> Report {
        Report { findings: findings.into_iter().collect(), ..crate::empty_report() }
    }

    #[test]
    fn the_words_change_only_with_the_status_or_the_cause() {
        let mut texts = FaultTexts::default();
        let mut poll = |status, cause: Option<&str>, summary: &str| {
            let mut finding = Finding::new("port_error_rate", status, "mlx5_0/1", summary);
            finding.caused_by = cause.map(|check| FindingId { check: check.into(), subject: "p".into() });
            texts = texts.following(&report([finding.clone()]));
            texts.get(&finding).map(|text| text.labels[4].clone())
        };
        assert_eq!(poll(Status::Warning, None, "10 errors").unwrap(), "10 errors");
        assert_eq!(poll(Status::Warning, None, "11 errors").unwrap(), "10 errors");
        assert_eq!(poll(Status::Critical, None, "900 errors").unwrap(), "900 errors");
        assert_eq!(poll(Status::Critical, Some("port_down"), "901 errors").unwrap(), "901 errors");
        assert_eq!(poll(Status::Ok, None, "No errors"), None);
        assert_eq!(poll(Status::Unknown, None, "Unreadable"), None);
        assert_eq!(poll(Status::Critical, Some("port_down"), "7 errors").unwrap(), "7 errors");
    }

    #[test]
    fn past_the_limit_a_page_takes_the_place_of_a_warning() {
        let warnings = || (0..2 * MAX_FAULTS).map(|n| Finding::new("c", Status::Warning, n.to_string(), ""));
        let page = Finding::new("c", Status::Critical, "last", "");
        let texts = FaultTexts::default().following(&report(warnings()));
        let texts = texts.following(&report(warnings().chain([page.clone()])));
        assert_eq!(texts.0.len(), MAX_FAULTS);
        assert!(texts.get(&page).is_some());
    }

    #[test]
    fn long_words_are_cut_between_characters_and_outside_commands() {
        assert_eq!(one_line("ééééé", 8), "éé…");
        assert_eq!(one_line("Run `a`, then `umount /data/scratch`.", 29), "Run `a`, then …");
        assert_eq!(one_line("a\nb", 8), r"a\nb");
    }
}
