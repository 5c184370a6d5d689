use fabricwatch_model::report::HostIdentity;
use fabricwatch_model::{Finding, Report, Status};
use fabricwatch_ui::Style;

pub const PLAIN: Style = Style { color: false, width: 80 };

pub fn report(findings: Vec<Finding>) -> Report {
    let status = findings.iter().map(|finding| finding.status).max().unwrap_or(Status::Unknown);
    Report::new(HostIdentity::default(), 1_000_000, status, findings)
}
