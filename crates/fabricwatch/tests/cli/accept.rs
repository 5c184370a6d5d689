//! `accept` and `clear`, each with the daemon running and stopped.

use std::process::Command;

use fabricwatch_simhost::State;
use fabricwatch_testkit::Daemon;
use serde_json::Value;

use crate::{BINARY, Site, problems};

const PORT: &str = "mlx5_0/1";
const HALF: &str = "100 Gb/sec (2X HDR)";

/// A site whose daemon has seen it healthy.
fn watched() -> (Site, Daemon) {
    let site = Site::new();
    let daemon = site.serve();
    daemon.wait_for("port_error_rate", PORT, "ok");
    (site, daemon)
}

fn stop_unless(running: bool, mut daemon: Daemon) -> Option<Daemon> {
    if !running {
        assert!(daemon.process.stop().success());
    }
    running.then_some(daemon)
}

#[track_caller]
fn succeed(site: &Site, arguments: &[&str]) -> String {
    let output = site.run(arguments);
    assert_eq!(output.code, 0, "{}", output.stderr);
    output.stdout
}

fn stored(site: &Site) -> Value {
    serde_json::from_slice(&std::fs::read(site.path("state/state.json")).unwrap()).unwrap()
}

fn stored_events(site: &Site, command: &str) -> Vec<String> {
    let state = stored(site);
    let events =
        state["history"]["events"].as_array().unwrap().iter().filter(|event| event["check"] == command);
    events.map(|event| event["summary"].as_str().unwrap().to_owned()).collect()
}

#[test]
fn accept_says_what_it_ended_and_can_be_tried_and_taken_back() {
    for running in [true, false] {
        let (mut site, daemon) = watched();
        site.change(|host| host.port(0).state = State::Disabled);
        daemon.wait_for("port_down", PORT, "critical");
        let daemon = stop_unless(running, daemon);

        let before = stored(&site);
        let tried = succeed(&site, &["accept", "--dry-run"]);
        assert!(tried.contains("mlx5_0/1 expected state: up -> may be down"), "{tried}");
        assert!(
            tried.contains("that this clears:\n  port_down mlx5_0/1") && !tried.contains("mlx4_1"),
            "{tried}"
        );
        assert_eq!(site.check()["status"], "critical");
        assert!(running || stored(&site) == before);
        assert_eq!(site.run(&["accept", "--undo"]).code, 3);

        let done = Command::new(BINARY).arg("accept").args(site.flags()).env("SUDO_USER", "alice").output();
        let done = String::from_utf8(done.unwrap().stdout).unwrap();
        assert_eq!(
            done.trim_end().rsplit_once('\n').unwrap().0,
            tried.trim_end().rsplit_once('\n').unwrap().0
        );
        assert!(!problems(&site.check()).iter().any(|problem| problem.starts_with("port_down")));
        let user = format!("(uid {}, sudo from alice)", rustix::process::geteuid().as_raw());
        let event = stored_events(&site, "accept").concat();
        assert!(event.contains(&user) && event.contains("Ended: port_down mlx5_0/1"), "{event}");

        assert!(succeed(&site, &["accept"]).contains("did not have to change"));
        drop(daemon);
        let _daemon = running.then(|| site.serve());
        assert!(succeed(&site, &["accept", "--undo"]).contains("this brings back:\n  port_down mlx5_0/1"));
        assert!(problems(&site.check()).contains(&"port_down mlx5_0/1 critical".into()));
        assert!(stored_events(&site, "accept").last().unwrap().contains("undone"));
        let again = site.run(&["accept", "--undo"]);
        assert!(again.code == 3 && again.stderr.contains("nothing to undo"), "{}", again.stderr);
    }
}

#[test]
fn undo_brings_back_the_errors_that_were_forgotten() {
    for running in [true, false] {
        let (mut site, daemon) = watched();
        site.change(|host| _ = host.port(0).set("symbol_error", 5000));
        daemon.wait_for("port_error_rate", PORT, "critical");
        let daemon = stop_unless(running, daemon);
        assert!(succeed(&site, &["accept"]).contains("that this clears:\n  port_error_rate mlx5_0/1"));
        assert!(
            succeed(&site, &["accept", "--undo"]).contains("this brings back:\n  port_error_rate mlx5_0/1")
        );
        let finding = daemon.unwrap_or_else(|| site.serve()).wait_for("port_error_rate", PORT, "critical");
        assert_eq!(finding["evidence"]["symbol_errors"], 5000);
    }
}

#[test]
fn clear_after_a_reseat_does_not_hide_half_the_width() {
    for running in [true, false] {
        let (mut site, daemon) = watched();
        site.change(|host| _ = host.port(0).set("symbol_error", 5000));
        let finding = daemon.wait_for("port_error_rate", PORT, "critical");
        assert!(finding["remedy"].as_str().unwrap().contains("fabricwatch clear mlx5_0/1"));
        let daemon = stop_unless(running, daemon);
        site.change(|host| host.port(0).set("symbol_error", 9000).rate = HALF.into());

        let mistyped = site.run(&["clear", "mlx5_7/1"]);
        assert!(mistyped.code == 3 && mistyped.stderr.contains("mlx5_7/1"));
        let said = succeed(&site, &["clear", PORT]);
        assert!(said.contains("that this clears:\n  port_error_rate mlx5_0/1"), "{said}");
        assert!(said.contains("that remain:\n  port_rate_degraded mlx5_0/1"), "{said}");
        assert_eq!(stored_events(&site, "clear").len(), 1);

        let daemon = daemon.unwrap_or_else(|| site.serve());
        daemon.wait_for("port_rate_degraded", PORT, "critical");
        daemon.wait_for("port_error_rate", PORT, "ok");
    }
}

#[test]
fn a_dry_run_makes_no_state_directory() {
    let site = Site::new();
    succeed(&site, &["accept", "--dry-run"]);
    assert!(!site.path("state").exists());
}
