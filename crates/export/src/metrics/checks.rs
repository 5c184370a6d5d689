//! Verdicts.

use fabricwatch_model::Report;

use crate::table::Writer;
use crate::value::label;

pub fn write(out: &mut Writer, report: &Report) {
    let mut host = out.single("Host", Some(report));
    host.row("fabric_status", "The worst finding: 0 ok, 1 warning, 2 critical, 3 unknown.", |report| {
        report.status.code()
    });
    host.info("fabric_host_info", ["hostname", "kernel"], "The host's name and kernel.", |report| {
        Some([report.host.name.clone(), label(report.host.kernel.as_ref())])
    });
    host.row("fabric_simulated", "1 if the host is the demo's invention.", |report| report.host.simulated);

    let mut findings = out.table("Findings", ["check", "subject", "device"], &report.findings, |finding| {
        [finding.check.as_str(), &finding.subject, finding.device.as_deref().unwrap_or_default()]
    });
    findings.row("fabric_check_status", "0 ok, 1 warning, 2 critical, 3 unknown.", |finding| {
        finding.status.code()
    });
    findings.info(
        "fabric_check_mismatch_info",
        ["actual", "expected", "source"],
        "A fault's fact and intent, and the kind of source that the intent came from.",
        |finding| {
            let fact = |key| finding.fact(key).filter(|_| finding.status.is_fault()).map(str::to_owned);
            Some([fact("actual")?, fact("expected")?, fact("source")?])
        },
    );
    findings.info(
        "fabric_check_explained",
        ["cause", "cause_subject"],
        "1 for a finding that another fault explains.",
        |finding| finding.caused_by.as_ref().map(|cause| [cause.check.clone(), cause.subject.clone()]),
    );
}
