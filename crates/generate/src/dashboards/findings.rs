//! The table of what is wrong, which every dashboard starts with, and the marks on its graphs.

use serde_json::{Value, json};

use super::panel::{Panel, datasource, words};

pub const STATUS: [(&str, &str); 4] =
    [("ok", "green"), ("warning", "orange"), ("critical", "red"), ("unknown", "purple")];

/// The daemons that Prometheus cannot scrape.
pub const SILENT: &str = r#"up{$here, job=~".*fabricwatch.*"} == 0"#;

/// The faults of the checks that match the regular expression `checks`.
pub fn faults(checks: &str) -> Panel {
    const SAME_FAULT: &str = "on (job, instance, check, subject)";
    let faults = format!(r#"subject:fabric_fault:described{{$here, check=~"{checks}"}}"#);
    let column = |expr: String, otherwise: i8| {
        format!(
            "max by (instance, check, subject) ({expr}) or {otherwise} * group by (instance, check, subject) ({faults})"
        )
    };
    let age = column(
        format!("time() - subject:fabric_fault:since_timestamp_seconds and {SAME_FAULT} {faults}"),
        -1,
    );
    let silent = column(format!("{faults} > bool 0 and on (job, instance) up == 0"), 0);
    let planned = column(format!("{faults} > bool 0 unless {SAME_FAULT} subject:fabric_fault:unplanned"), 0);
    let open = json!([{"type": "regex", "options": {"pattern": ".+", "result": {"text": "open"}}}]);
    Panel::table(
        "Faults",
        "The worst come first. If a fault has a cause, fix that cause first. The summary was written when the fault \
         began or last changed its status. A host that does not answer still shows its last faults, which may have ended.",
    )
    .state("Status", words(&STATUS), &with_runbook(&faults))
    .value("Age", "dtdurations", &age)
    .labels(&[("instance", "Host"), ("check", "Check"), ("subject", "Subject"), ("summary", "Summary"), ("cause", "Cause")])
    .state("Seen", words(&[("now", "text"), ("host not answering", "purple")]), &silent)
    .state("Maintenance", words(&[("no", "text"), ("maintenance", "blue")]), &planned)
    .labels(&[("runbook", "Runbook")])
    .unknown_if_negative("Age")
    .largest_first("Status")
    .hosts_link_to("host")
    .style("Summary", "custom.minWidth", json!(400))
    .style("Summary", "custom.cellOptions", json!({"type": "auto", "wrapText": true}))
    .style("Runbook", "mappings", open)
    .style("Runbook", "links", json!([{"title": "Runbook", "url": "${__value.raw}", "targetBlank": true}]))
    .widths(&[("Status", 90), ("Age", 110), ("Maintenance", 125), ("Runbook", 100)])
    .set("noValue", "none")
}

/// Adds the label `runbook`, by the alerts' rule: it lies under the target's label `runbooks`, or else on the host's
/// own daemon. A query cannot see Prometheus's external labels, so the dashboard's variable stands in for those.
fn with_runbook(faults: &str) -> String {
    let chosen = format!(r#"label_replace({faults}, "runbooks", "$runbooks", "runbooks", "")"#);
    let joined = format!(r#"label_join({chosen}, "runbook", " ", "runbooks", "instance", "check")"#);
    // Only the first that matches does anything, because its result has no spaces.
    let rewrites = [
        ("(.+?)/* .* (.*)", "$1/$2"),
        (" ([^:]*) (.*)", "http://$1:19849/runbooks/$2"),
        (" (.*) (.*)", "http://$1/runbooks/$2"),
    ];
    rewrites.iter().fold(joined, |expr, (pattern, address)| {
        format!(r#"label_replace({expr}, "runbook", "{address}", "runbook", "{pattern}")"#)
    })
}

/// The variable that [`with_runbook`] reads.
pub fn runbooks_variable() -> Value {
    json!({
        "type": "textbox",
        "name": "runbooks",
        "label": "Runbooks at",
        "description": "Such as https://monitor.example.org:19849/runbooks. If this is empty, runbook links lead to the faulty host.",
        "query": "",
    })
}

/// Marks on every graph. Each series' value is the time of its mark, so a mark is exact at any zoom.
pub fn annotations(matcher: &str) -> Value {
    let marks = |name: &str, color: &str, metric: &str, title: &str| {
        json!({
            "name": name,
            "datasource": datasource(),
            "enable": true,
            "iconColor": color,
            "expr": format!("1000 * last_over_time({metric}{{{matcher}}}[$__rate_interval]) > $__from"),
            "useValueForTime": true,
            "titleFormat": title,
            "textFormat": "{{instance}}",
        })
    };
    json!({"list": [
        marks("Reboots", "blue", "fabric_boot_time_seconds", "Booted"),
        marks("Faults", "red", "fabric_fault_since_timestamp_seconds", "{{check}} began on {{subject}}"),
    ]})
}
