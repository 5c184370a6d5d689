//! One alert for each check, and a `promtool` case that fires it.

use std::fmt::Write;

use fabricwatch_checks::{About, Check, checks};
use fabricwatch_model::Status;
use heck::ToUpperCamelCase;
use serde_json::json;

const GENERATED: &str = "# Generated from the checks: run `FABRICWATCH_UPDATE=1 cargo test generated`.\n";

/// The shipped scrape interval, in seconds.
const SCRAPE: u64 = 15;
/// A cause that Prometheus sees this many seconds after its effect still arrives within the shipped `group_wait`.
const GROUP_WAIT_COVERS: u64 = 30;

/// Labels that an alert drops once its annotations have used them, so that it stays the same alert when they change.
const BLANKED: &str = r#"summary: "", remedy: "", actual: "", expected: "", source: """#;

/// What the first alert spells out, and the others refer to by these YAML anchors. A page's labels and annotations are
/// Go templates.
const SHARED: [(&str, &str); 3] = [
    // The daemon's configuration can make any check critical.
    ("severity", "{{ if eq $value 2.0 }}critical{{ else }}warning{{ end }}"),
    (
        "description",
        "{{ with $labels.cause }}Caused by {{ . }} on {{ $labels.cause_subject }}. {{ end }}\
         {{ with $labels.actual }}Actual: {{ . }}. Expected: {{ $labels.expected }} (source: {{ $labels.source }}). {{ end }}\
         {{ with $labels.remedy }}{{ . }}{{ else }}Run `fabricwatch check` on the host for the evidence and the fix, \
         and `fabricwatch explain {{ $labels.check }}`.{{ end }}",
    ),
    ("remedy", "{{ $labels.remedy }}"),
];

/// `FabricPortDown` for `port_down`.
fn name(id: &str) -> String {
    format!("Fabric{}", id.to_upper_camel_case())
}

/// How long the alert waits, in seconds, so that a cause with a longer hold can show first.
fn wait_for_cause(check: &Check) -> u64 {
    let causes = check.explained_by.iter().filter_map(|id| fabricwatch_checks::find(id));
    let lag = causes.map(|cause| cause.hold.saturating_sub(check.hold)).max().unwrap_or_default();
    lag.as_secs().next_multiple_of(SCRAPE).saturating_sub(GROUP_WAIT_COVERS)
}

/// The label `incident` of a check whose faults are the subnet's. Alertmanager groups by it.
fn incident(check: &Check) -> Option<&'static str> {
    match check.id {
        "subnet_manager" | "port_no_subnet_manager" => {
            Some("Subnet manager{{ with $labels.fabric }} of {{ . }}{{ end }}")
        }
        id if id.starts_with("subnet_") => Some(
            r#"{{ if eq $labels.actual "gone" }}Switch {{ or $labels.switch $labels.subject }}{{ else }}Link {{ $labels.subject }}{{ with $labels.switch }} of {{ . }}{{ end }}{{ end }}"#,
        ),
        id if id.starts_with("switch_") => Some("Switch {{ or $labels.switch $labels.subject }}"),
        _ => None,
    }
}

fn expression(check: &Check) -> String {
    let faults = |more: &str| format!(r#"subject:fabric_fault:alerting{{check="{}"{more}}}"#, check.id);
    let mut expression = faults("");
    // Each host checks its own cables, and sees its switch fail. Its alert then pages, and this one stays silent.
    if check.about == About::SubnetLink {
        expression += " unless on (job, instance, subject) subject:fabric_check_status:reported_by_host";
    }
    if check.id == "subnet_link_down" {
        let paged = r#"last_over_time(ALERTS{alertname="FabricManyLinksDown", switch!=""}[5m])"#;
        expression += &format!(" unless ({} and on (switch) {paged})", faults(r#", actual="gone""#));
    }
    expression
}

pub fn rules() -> String {
    let mut text = GENERATED.to_owned() + include_str!("alerts.yml");
    for (index, check) in checks().enumerate() {
        let [severity, description, remedy] = SHARED.map(|(anchor, template)| match index {
            0 => format!("&{anchor} {}", json!(template)),
            _ => format!("*{anchor}"),
        });
        let incident = incident(check).map(|template| format!(", incident: {}", json!(template)));
        let incident = incident.unwrap_or_default();
        let (name, expression) = (name(check.id), expression(check));
        let wait = match wait_for_cause(check) {
            0 => String::new(),
            seconds => format!("\n        for: {seconds}s"),
        };
        let summary = json!(format!(
            "{{{{ $labels.subject }}}} on {{{{ or $labels.host $labels.instance }}}}: {{{{ or $labels.summary `{}` }}}}",
            check.title.replace('`', "'")
        ));
        write!(
            text,
            "
      - alert: {name}
        expr: {expression}{wait}
        labels: {{severity: {severity}, scope: host, {BLANKED}{incident}}}
        annotations:
          summary: {summary}
          description: {description}
          remedy: {remedy}
          runbook_url: *runbook
"
        )
        .expect("writing to a string");
    }
    text
}

/// Each check has one subject at its worst status, one that is ok and one that is unknown. There is no text, as
/// from a daemon of version 0.1.0.
pub fn cases() -> String {
    let mut series = String::new();
    let mut expectations = String::new();
    for check in checks() {
        let id = check.id;
        let name = name(id);
        let worst = check.severity;
        for (subject, status) in [("bad", worst), ("good", Status::Ok), ("unread", Status::Unknown)] {
            let labels = format!(r#"instance="node7:19849", check="{id}", subject="{subject}""#);
            let code = status.code();
            series += &format!("      - {{series: 'fabric_check_status{{{labels}}}', values: {code}x2}}\n");
        }
        let summary = json!(format!("bad on node7: {}", check.title.replace('`', "'")));
        let incident = match incident(check) {
            Some(template) if template.starts_with("Subnet manager") => ", incident: Subnet manager",
            Some(template) if template.starts_with("Switch") => ", incident: Switch bad",
            Some(_) => ", incident: Link bad",
            None => "",
        };
        expectations += &format!(
            r#"      - alertname: {name}
        eval_time: 2m
        exp_alerts:
          - exp_labels: {{severity: {worst}, scope: host, instance: "node7:19849", host: node7, check: {id}, subject: bad{incident}}}
            exp_annotations:
              summary: {summary}
              description: Run `fabricwatch check` on the host for the evidence and the fix, and `fabricwatch explain {id}`.
              remedy: ""
              runbook_url: http://node7:19849/runbooks/{id}
"#
        );
    }
    format!(
        "{GENERATED}rule_files: [../rules/checks.yml]\ntests:\n  - interval: 1m\n    input_series:\n      \
         - {{series: 'fabric_host_info{{instance=\"node7:19849\", hostname=\"node7\"}}', values: 1x2}}\n{series}    \
         alert_rule_test:\n{expectations}"
    )
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_an_alert_whose_cause_comes_much_later_waits() {
        let wait = |id| super::wait_for_cause(fabricwatch_checks::find(id).unwrap());
        assert_eq!(
            [wait("port_down"), wait("nfs_transport_stalled"), wait("subnet_port_errors")],
            [0, 0, 60]
        );
    }
}
