//! Each fault is found and named with the part to replace, and nothing else is.

use std::fs;
use std::process::Command;

use fabricwatch_subnet_lab::switches::table::{FORE, MFSL, MSPS};

use super::*;
use crate::daemon::settles_to;

/// Gives each switch a fault of its own, and returns the words of the findings.
fn break_things(lab: &Lab, switches: &mut Switches) -> Vec<Vec<String>> {
    switches.change(lab, "leaf0", |switch| _ = switch.fan_rpm.insert(3, 1100));
    switches.change(lab, "leaf1", |switch| switch.supplies[1].watts = 0);
    switches.change(lab, "leaf2", |switch| switch.chip_celsius = 107.0);
    switches.change(lab, "leaf3", |switch| switch.firmware = [27, 2000, 1886]);
    switches.change(lab, "spine0", |switch| switch.uptime_seconds = 90);
    switches.change(lab, "leaf1", |switch| switch.cable(3).received_microwatts[2] = 20);
    let serial = |name| switches.get(name).serial.as_str();
    let leaf1 = switches.get("leaf1");
    let findings: [&[&str]; 6] = [
        &["switch_fan warning", "\"leaf0\"", "fan 3 is too slow at 1100 rpm", serial("leaf0")],
        &["switch_power warning", "\"leaf1\"", "supply 2", &leaf1.supplies[1].serial],
        &["switch_temperature critical", "\"leaf2\"", "107 °C", "105 °C", serial("leaf2")],
        &["switch_firmware warning", "\"leaf3\"", "27.2000.1886", "27.2010.3118", serial("leaf3")],
        &["switch_rebooted warning", "\"spine0\"", serial("spine0")],
        &["subnet_cable_out_of_range warning", "\"leaf1\"", "port 3", "\"hca6\"", &leaf1.cables[&3].serial],
    ];
    findings.iter().map(|words| words.iter().map(|word| word.to_string()).collect()).collect()
}

/// Lends the words in the form that the assertions take.
fn with_words(findings: &[Vec<String>], assert: impl FnOnce(&[&[&str]])) {
    let words: Vec<Vec<&str>> =
        findings.iter().map(|words| words.iter().map(String::as_str).collect()).collect();
    assert(&words.iter().map(Vec::as_slice).collect::<Vec<_>>());
}

fn summary<'a>(report: &'a Value, check: &str) -> &'a str {
    text(&list(&report["findings"]).iter().find(|finding| finding["check"] == check).expect(check)["summary"])
}

#[test]
fn a_sweep_names_each_fault_and_its_part() {
    let Some((subnet, mut switches)) = quantums() else { return };
    switches.change(&subnet.lab, "leaf3", |switch| switch.cable(1).is_copper = true);
    let healthy = subnet.ask_switches();
    assert_problems(&healthy, &[]);
    assert_eq!(healthy["status"], "ok");
    assert!(summary(&healthy, "switch_fan").starts_with("6 of 6 switches checked"));

    let mut expected = break_things(&subnet.lab, &mut switches);
    switches.change(&subnet.lab, "leaf2", |switch| switch.cable(2).symbol_errors = 5000);
    let serial = &switches.get("leaf2").cables[&2].serial;
    expected
        .push(["subnet_link_signal warning", "\"hca9\"", "rose by 5000", serial].map(String::from).into());
    with_words(&expected, |expected| assert_problems(&subnet.ask_switches(), expected));
}

#[test]
fn the_daemon_names_each_fault_and_sees_it_mended() {
    let Some((Subnet { lab, binary }, mut switches)) = quantums() else { return };
    // The cable that goes bad is plugged in only after the switches were first asked.
    lab.console("Unlink \"leaf1\"[3]");
    let daemon = lab.daemon_with(&binary, "switches = true\nswitch_interval = \"300ms\"\n");
    settles_to(&daemon, &[]);
    daemon.wait_for("switch_rebooted", "ibsim0/1", "ok");
    settles_to(&daemon, &[]);
    lab.console("ReLink \"leaf1\"[3]");

    let healthy = ["leaf0", "leaf1", "leaf2", "leaf3"].map(|name| (name, switches.get(name).clone()));
    let expected = break_things(&lab, &mut switches);
    with_words(&expected, |expected| settles_to(&daemon, expected));
    for (name, healthy) in healthy {
        switches.change(&lab, name, |switch| *switch = healthy);
    }
    settles_to(&daemon, &[&["switch_rebooted warning", "\"spine0\""]]);
}

#[test]
fn the_daemon_raises_nothing_for_a_silent_switch_and_exports_none_of_its_readings() {
    let Some((Subnet { lab, binary }, mut switches)) = quantums() else { return };
    switches.change(&lab, "spine1", |switch| switch.silent = true);
    let daemon = lab.daemon_with(&binary, "switches = true\n");
    settles_to(&daemon, &[]);
    let finding = daemon.wait_for("switch_fan", "ibsim0/1", "ok");
    assert!(text(&finding["summary"]).starts_with("5 of 6 switches checked"), "{finding}");
    assert_problems(&daemon.report(), &[]);
    let metrics = daemon.get("/metrics");
    let temperatures = |name| {
        let guid = format!("{:016x}", switches.get(name).guid);
        metrics.lines().filter(|line| line.contains("celsius") && line.contains(&guid)).count()
    };
    assert!(temperatures("spine0") > 0);
    assert_eq!(temperatures("spine1"), 0);
}

#[test]
fn what_a_switch_does_not_tell_is_neither_a_fault_nor_health() {
    let Some((subnet, mut switches)) = quantums() else { return };
    switches.change(&subnet.lab, "spine1", |switch| switch.silent = true);
    switches.change(&subnet.lab, "spine0", wants_the_key);
    switches.change(&subnet.lab, "leaf0", |switch| switch.refused = vec![MSPS, FORE, MFSL]);
    let report = subnet.ask_switches();
    assert_problems(&report, &[]);
    for name in ["spine0", "spine1"] {
        let switch = entry(&report, name);
        assert_eq!(switch["status"], "unknown");
        assert!(mentions(text(&switch["reason"]), &["does not answer", "vs_key"]), "{switch}");
        assert!(["uptime_seconds", "fans", "temperatures"].iter().all(|field| switch[field].is_null()));
    }
    let refusing = entry(&report, "leaf0");
    assert_eq!(refusing["supplies"], Value::Null);
    assert_eq!(refusing["missing"]["supplies"]["status"], "skipped");
    for (check, judged) in [("switch_fan", 3), ("switch_power", 3), ("switch_temperature", 4)] {
        assert!(
            summary(&report, check).starts_with(&format!("{judged} of 6 ")),
            "{}",
            summary(&report, check)
        );
    }

    for name in ["leaf0", "leaf1", "leaf2", "leaf3"] {
        switches.change(&subnet.lab, name, |switch| switch.silent = true);
    }
    assert_eq!(subnet.ask_switches()["status"], "unknown");
}

#[test]
fn a_lost_link_is_reported_with_its_cable_and_the_reason_that_the_switch_gives() {
    let Some((subnet, mut switches)) = quantums() else { return };
    assert_problems(&subnet.ask_switches(), &[]);
    subnet.lab.console("Unlink \"leaf2\"[2]");
    switches.change(&subnet.lab, "leaf2", |switch| switch.cable(2).down_reason = 25);
    let report = subnet.ask_switches();
    assert_problems(&report, &[&["subnet_link_down", "\"hca9\""]]);
    let is_it = |finding: &&Value| finding["check"] == "subnet_link_down" && finding["status"] != "ok";
    let finding = list(&report["findings"]).iter().find(is_it).unwrap().to_string();
    assert!(mentions(&finding, &[&switches.get("leaf2").cables[&2].serial, "overheated"]), "{finding}");
}

#[test]
fn a_capture_replays_to_the_same_findings_and_holds_no_key() {
    let Some((subnet, mut switches)) = quantums() else { return };
    let mut expected = break_things(&subnet.lab, &mut switches);
    // A first reading shows no reboot.
    expected.retain(|words| !words[0].starts_with("switch_rebooted"));
    switches.change(&subnet.lab, "leaf0", wants_the_key);
    switches.change(&subnet.lab, "spine1", |switch| switch.silent = true);
    let config = format!("[subnet]\nenabled = true\nswitches = true\nvs_key = \"{KEY}\"\n");
    fs::write(subnet.lab.path("config.toml"), config).unwrap();
    let live = subnet.sweep_with(&["--switches", "--config", "config.toml"]);
    with_words(&expected, |expected| assert_problems(&live, expected));
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("capture.tar.gz");
    let captured = subnet.run(&["capture", file.to_str().unwrap(), "--config", "config.toml"]);
    assert!(captured.status.success(), "{captured:?}");
    let Subnet { lab, binary } = subnet;
    drop(lab);

    let replay = |command: &[&str]| -> Value {
        let output =
            Command::new(&binary).args(command).args(["--format", "json", "--from"]).arg(&file).output();
        serde_json::from_slice(&output.as_ref().unwrap().stdout).unwrap_or_else(|_| panic!("{output:?}"))
    };
    let swept = replay(&["sweep", "--switches"]);
    assert_eq!(swept["switches"], live["switches"]);
    assert_eq!(problems(&swept), problems(&live));
    assert_eq!(problems(&replay(&["check"])), problems(&live));

    let unpacked = Command::new("tar").arg("xzOf").arg(&file).output().unwrap().stdout;
    // Replies are stored as their bytes, so a key that was left in one would show.
    assert!(String::from_utf8_lossy(&unpacked).contains(&switches.get("leaf0").serial));
    for bytes in [&unpacked, &captured.stdout, &captured.stderr, live.to_string().as_bytes()] {
        let text = String::from_utf8_lossy(bytes);
        assert!(!text.contains(&KEY[2..]) && !text.contains(str::from_utf8(KEY_IN_A_PACKET).unwrap()));
    }
}
