//! What decides whether a node is drained: selection, severity, unconfirmed faults and the boot.

use std::process::Command;
use std::time::Duration;

use fabricwatch_simhost::State;
use fabricwatch_testkit::{Process, wait_for};

use crate::{BINARY, Site, metric, problems};

const EXPECTED: &str = "[[expect.port]]\ndevice = '*'\n";
const DOWN: &str = "port_down mlx5_0/1 critical";

fn with_port(state: State, configuration: &str) -> Site {
    let mut site = Site::new();
    site.configure(&format!("{configuration}\n{EXPECTED}"));
    site.change(|host| host.port(0).state = state);
    site
}

fn code(site: &Site, flags: &[&str]) -> i32 {
    site.run(&[&["check"], flags].concat()).code
}

#[test]
fn checks_and_families_are_selected_however_they_are_typed() {
    let site = with_port(State::Down, "");
    for (flags, expected) in [
        (&["--only", "links"][..], 2),
        (&["--only", "PCIe, Port-Down,"], 2),
        (&["--only", "pcie", "--only", "port_down"], 2),
        (&["--only", "pcie"], 0),
        (&["--skip", "nfs,LINKS"], 0),
        (&["--only", "links", "--skip", "port_down"], 0),
        (&["--local"], 2),
        (&["--only", "nfs"], 3),
        (&["--only", "pcie", "--skip", "pcie"], 3),
        (&["--only", ""], 3),
    ] {
        assert_eq!(code(&site, flags), expected, "{flags:?}");
    }
    let shown = site.run(&["check", "--skip=port_down"]).stdout;
    assert!(shown.contains("1 problem left out: port_down mlx5_0/1 (critical, by --skip)"), "{shown}");
    assert!(site.run(&["check", "--only=nfs"]).stdout.starts_with("UNKNOWN: None of the selected checks"));
    let typo = site.run(&["check", "--skip=subent"]);
    assert!(typo.code == 3 && typo.stdout.contains("did you mean `subnet`?"), "{}", typo.stdout);
    assert!(site.run(&["explain"]).stdout.contains("(family nfs)"));
}

#[test]
fn a_lost_baseline_cannot_be_selected_away() {
    let site = Site::new();
    std::fs::create_dir(site.path("state")).unwrap();
    std::fs::write(site.path("state/state.json"), "{").unwrap();
    let report = site.run(&["check", "--only=pcie", "--local", "--format=json"]).json();
    assert_eq!(problems(&report), ["baseline_lost baseline unknown"]);
    assert!(site.run(&["check", "--skip=baseline_lost"]).stderr.contains("always counts"));
}

#[test]
fn a_missing_subnet_manager_is_not_local_whether_confirmed_or_not() {
    let mut site = with_port(State::Init, "");
    assert_eq!((code(&site, &[]), code(&site, &["--local"])), (2, 0));
    site.configure("boot_grace = '1h'");
    site.change(|host| host.uptime = Duration::from_secs(60));
    assert_eq!((code(&site, &["--strict"]), code(&site, &["--strict", "--local"])), (2, 0));
}

#[test]
fn strict_counts_an_unconfirmed_fault_and_wait_outlasts_it() {
    let mut site = with_port(State::Active, "[checks.port_down]\nhold = '1h'");
    let daemon = site.serve();
    site.change(|host| host.port(0).state = State::Down);
    let strict = wait_for("the fault to be seen", || {
        Some(site.run(&["check", "--strict", "--format=json"])).filter(|output| output.code == 2)
    });
    let report = strict.json();
    assert_eq!(problems(&report), [DOWN]);
    assert!(report["findings"][0]["remedy"].as_str().unwrap().contains("cable"));
    assert_eq!((code(&site, &[]), &daemon.report()["status"]), (0, &"ok".into()));

    let mut waiting = Command::new(BINARY);
    let waiting = Process::start(waiting.args(["check", "--wait=1h"]).args(site.flags()));
    assert_eq!(code(&site, &["--strict", "--wait=1500ms"]), 2);
    assert_eq!(waiting.log(), "");
    site.change(|host| host.port(0).state = State::Active);
    waiting.wait_for_log("OK: ");
    assert!(!waiting.log().contains("not yet confirmed"));
}

#[test]
fn a_severity_reaches_the_exit_code_the_report_and_the_metrics() {
    let site = with_port(State::Down, "[checks.port_down]\nseverity = 'Warning'");
    assert_eq!(code(&site, &[]), 1);
    let daemon = site.serve();
    daemon.wait_for("port_down", "mlx5_0/1", "warning");
    let series = r#"fabric_check_status{check="port_down",subject="mlx5_0/1",device="mlx5_0"}"#;
    assert_eq!(metric(&daemon.get("/metrics"), series), Some(1.0));
}

#[test]
fn config_check_lists_a_subject_that_matches_nothing_and_its_odd_threshold() {
    let site = Site::new();
    site.configure("[[checks.port_flapping.for]]\nsubject = 'mxl5_0'\nwarning = 50\n");
    let listing = site.run(&["config", "check"]).stdout;
    assert!(
        listing
            .contains(":2: note: checks.port_flapping.for mxl5_0 matches no subject. Did you mean mlx5_0?"),
        "{listing}"
    );
    assert!(
        listing.contains(":3: warning: checks.port_flapping.for mxl5_0 warning 50 is above critical"),
        "{listing}"
    );
}

#[test]
fn a_slow_boot_drains_nothing_before_during_or_after_the_daemons_start() {
    let mut site = with_port(State::Down, "boot_grace = '10m'");
    let at = |site: &mut Site, uptime| site.change(|host| host.uptime = Duration::from_secs(uptime));
    let codes = |site: &Site| (code(site, &[]), code(site, &["--strict"]));
    at(&mut site, 200);
    assert_eq!(codes(&site), (0, 2));
    let mut daemon = site.serve();
    assert_eq!(codes(&site), (0, 2));
    daemon.process.stop();
    at(&mut site, 500);
    assert_eq!(codes(&site), (0, 2));
    // A grace that began anew with this start would last until 1,100 s.
    let daemon = site.serve();
    assert_eq!(codes(&site), (0, 2));
    at(&mut site, 810);
    daemon.wait_for("port_down", "mlx5_0/1", "critical");
}
