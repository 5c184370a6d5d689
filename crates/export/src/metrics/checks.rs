//! Verdicts.

use fabricwatch_model::Report;

use crate::FaultTexts;
use crate::table::Writer;
use crate::value::label;

pub fn write(out: &mut Writer, report: &Report, texts: &FaultTexts) {
    let mut host = out.single("Host", Some(report));
    host.row("fabric_status", "The worst finding: 0 ok, 1 warning, 2 critical, 3 unknown.", |report| {
        report.status.code()
    });
    host.info("fabric_host_info", ["hostname", "kernel"], "The host's name and kernel.", |report| {
        Some([report.host.name.clone(), label(report.host.kernel.as_ref())])
    });
    host.row("fabric_simulated", "1 if the host is simulated, as with --demo.", |report| {
        report.host.simulated
    });

    let mut findings = out.table("Findings", ["check", "subject", "device"], &report.findings, |finding| {
        [finding.check.as_str(), &finding.subject, finding.device.as_deref().unwrap_or_default()]
    });
    findings.row(
        "fabric_check_status",
        "A check's result for one subject: 0 ok, 1 warning, 2 critical, 3 unknown.",
        |finding| finding.status.code(),
    );
    findings.info(
        "fabric_check_mismatch_info",
        ["actual", "expected", "source"],
        "A fault's actual and expected values, and the kind of source that set the expectation.",
        |finding| {
            let fact = |key| finding.fact(key).filter(|_| finding.status.is_fault()).map(str::to_owned);
            Some([fact("actual")?, fact("expected")?, fact("source")?])
        },
    );
    findings.info(
        "fabric_fault_info",
        FaultTexts::LABELS,
        "A fault's summary and fix, as worded when it began or when its status or cause last changed.",
        |finding| Some(texts.get(finding)?.labels.clone()),
    );
    findings.row(
        "fabric_fault_since_timestamp_seconds",
        "When the daemon first reported a fault.",
        |finding| finding.since.filter(|_| finding.status.is_fault()),
    );
    findings.info(
        "fabric_check_explained",
        ["cause", "cause_subject"],
        "1 for a finding that is caused by another fault.",
        |finding| finding.caused_by.as_ref().map(|cause| [cause.check.clone(), cause.subject.clone()]),
    );
}

/// What the administrator has set aside, for the rules that look across hosts.
pub fn write_exemptions(out: &mut Writer, report: &Report) {
    let ignored = report.skipped.iter().filter(|skipped| skipped.is_by_choice()).flat_map(|skipped| {
        let whole_check = skipped.subjects.is_empty().then_some("");
        let subjects = skipped.subjects.iter().map(String::as_str).chain(whole_check);
        subjects.map(|subject| [skipped.check.as_str(), subject])
    });
    out.table("Ignored", ["check", "subject"], ignored, |labels| *labels).row(
        "fabric_check_ignored",
        "1 for what the configuration ignores. With no subject, the check is turned off.",
        |_| true,
    );
    // The hosts on a switch see it go down before a sweep gives it a finding that could be marked.
    let subjects = report.maintenance.iter().flat_map(|work| &work.subjects);
    out.table("Subjects under maintenance", ["subject"], subjects, |subject| [*subject]).row(
        "fabric_maintenance_subject",
        "1 for each subject that a maintenance names, such as a switch.",
        |_| true,
    );
}
