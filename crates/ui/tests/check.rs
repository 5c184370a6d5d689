mod common;

use common::{PLAIN, report};
use fabricwatch_model::report::{Skipped, UnavailableSource};
use fabricwatch_model::{Finding, Report, Source, Status};
use fabricwatch_ui::{Style, check};

fn dead_port(mounts: usize) -> Vec<Finding> {
    let mut port = Finding::new("port_down", Status::Critical, "mlx5_0/1", "No link");
    port.gap("DOWN", "ACTIVE", &Source::file("/etc/network/interfaces", 4))
        .with("physical_state", "Polling").with("missing", "link")
        .fix("Check the cable and the switch port, and then look at `ibportstate -C mlx5_0 -P 1 -D 0 1` once more.");
    port.since = Some(999_400);
    let mount = |n| Finding {
        caused_by: Some(port.id()),
        ..Finding::new("nfs_transport_stalled", Status::Critical, format!("/data{n}"), "Cannot connect")
    };
    [port.clone()].into_iter().chain((0..mounts).map(mount)).collect()
}

#[test]
fn evidence_is_not_said_twice() {
    let shown = |summary: &str, serial: &str| {
        let mut fault = Finding::new("subnet_link_down", Status::Critical, "0x1/7", summary);
        fault.with("cable_serial_number", "S1").with("serial", serial);
        fault.with("ends", serde_json::json!([{"name": "leaf1"}, {"name": "spine1"}]));
        let text = check(&report(vec![fault]), PLAIN, false);
        text.split_once("Evidence  ").unwrap().1.lines().next().unwrap().to_owned()
    };
    assert_eq!(shown("No link from leaf1 to spine1", "S1"), "cable serial number: S1");
    assert_eq!(shown("No link", "S2"), "cable serial number: S1; ends: name leaf1, name spine1; serial: S2");
}

#[test]
fn the_cause_leads_and_its_effects_follow_it() {
    let mut findings = dead_port(1);
    findings.insert(0, Finding::new("ipoib_mtu_mismatch", Status::Warning, "ib1", "MTU is 2044"));
    findings
        .push(Finding { note: true, ..Finding::new("roce_mtu_low", Status::Ok, "mlx5_2/1", "MTU is 1024") });
    findings.push(Finding::new("port_down", Status::Ok, "mlx5_2/1", "Active"));
    let mut report = report(findings);
    for check in ["port_flapping", "port_congested"] {
        report.skipped.push(Skipped {
            check: check.into(),
            reason: "needs history".into(),
            subjects: Vec::new(),
        });
    }
    let (collector, reason) = ("kernel_log".into(), "needs CAP_SYSLOG".into());
    report.unavailable.push(UnavailableSource { collector, target: String::new(), failed: false, reason });
    assert_eq!(
        check(&report, PLAIN, false),
        "\
CRITICAL: mlx5_0/1: No link (+2 more)

CRITICAL mlx5_0/1 [port_down]
  No link
  Actual    DOWN
  Expected  ACTIVE
  Based on  /etc/network/interfaces:4
  Evidence  physical state: Polling
  Since     1970-01-12 13:36:40 UTC (10 min ago)
  Fix       Check the cable and the switch port, and then look at
            `ibportstate -C mlx5_0 -P 1 -D 0 1` once more.
  Runbook   fabricwatch explain port_down
  As a result:
    CRITICAL /data0 [nfs_transport_stalled]
      Cannot connect

WARNING ib1 [ipoib_mtu_mismatch]
  MTU is 2044
  Runbook   fabricwatch explain ipoib_mtu_mismatch

Notes
- mlx5_2/1: MTU is 1024

Skipped
- port_flapping, port_congested: needs history

Not read
- kernel_log: needs CAP_SYSLOG
"
    );
    assert!(check(&report, PLAIN, true).contains("Passed\n- port_down mlx5_2/1: Active\n"));
}

#[test]
fn a_thousand_effects_are_counted_unless_asked_for() {
    let report = report(dead_port(1000));
    let brief = check(&report, PLAIN, false);
    assert!(brief.contains("and 995 more") && brief.lines().count() < 30, "{brief}");
    assert!(check(&report, PLAIN, true).contains("/data999 "));
}

#[test]
fn the_same_fault_on_many_cards_is_told_once() {
    let stuck =
        |(subject, summary)| Finding::new("port_counter_saturated", Status::Warning, subject, summary);
    let report = report(
        [("a/1", "Stuck"), ("b/1", "Stuck twice"), ("c/1", "Stuck"), ("d/1", "Stuck")].map(stuck).into(),
    );
    let brief = check(&report, PLAIN, false);
    assert!(
        brief.starts_with("WARNING: a/1: Stuck (+3 more)") && brief.contains("Also on   c/1, d/1"),
        "{brief}"
    );
    assert_eq!(brief.matches("Runbook").count(), 2);
    assert_eq!(check(&report, PLAIN, true).matches("Runbook").count(), 4);
}

#[test]
fn hostile_text_cannot_split_the_first_line_or_reach_the_terminal() {
    let name = "/a|b\n\x1b[2J\u{202e}";
    let mut finding = Finding::new("nfs_rdma_fallback", Status::Critical, name, name);
    finding.with(name, name).fix(name);
    let report = report(vec![finding]);
    let text = check(&report, PLAIN, true);
    assert_eq!(text.lines().next().unwrap(), r"CRITICAL: /a/b\n\u{1b}[2J\u{202e}: /a/b\n\u{1b}[2J\u{202e}");
    assert!(!text.contains(['\x1b', '\u{202e}']));
    let colored = check(&report, Style { color: true, ..PLAIN }, true);
    assert!(colored.starts_with("\x1b[1;31mCRITICAL") && !colored.contains("\x1b[2J"));
}

#[test]
fn with_no_problem_the_first_line_still_says_something() {
    let healthy = report(vec![Finding::new("port_down", Status::Ok, "mlx5_0/1", "Active")]);
    assert_eq!(check(&healthy, PLAIN, false), "OK: 1 check passed\n");
    let mut waiting = Finding { note: true, ..Finding::new("port_down", Status::Ok, "mlx5_0/1", "No link") };
    waiting.with("pending", true);
    assert!(
        check(&report(vec![waiting]), PLAIN, false)
            .starts_with("OK: 0 checks passed; 1 fault not yet confirmed\n")
    );
    let mut empty = Report { message: Some("No RDMA device".into()), ..report(Vec::new()) };
    empty.skipped.push(Skipped { check: "port_down".into(), reason: "no port".into(), subjects: Vec::new() });
    assert_eq!(
        check(&empty, PLAIN, false),
        "UNKNOWN: No RDMA device\nEvery check was skipped; --verbose says why.\n"
    );
    assert!(check(&empty, PLAIN, true).contains("port_down: no port"));
}
