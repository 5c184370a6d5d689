use std::os::unix::fs::MetadataExt;
use std::process::Command;
use std::time::Duration;

use fabricwatch_testkit::{Daemon, Process, wait_for};

use serde_json::Value;

use crate::{BINARY, Site, metric, problems};

const ERRORS: &str = "port_error_rate";
const PORT: &str = "mlx5_0/1";
const HALF: &str = "100 Gb/sec (2X HDR)";

/// A port that was seen at full rate, and is now at half of it under another name.
fn degraded_and_renamed() -> Site {
    let mut site = Site::new();
    assert!(site.serve().process.stop().success());
    site.change(|host| {
        host.adapters[0].name = "ibp65s0".into();
        host.port(0).rate = HALF.into();
    });
    assert_eq!(problems(&site.check()), ["port_rate_degraded ibp65s0/1 critical"]);
    site
}

fn wait_for_polls(daemon: &Daemon, count: f64) {
    let polls = || metric(&daemon.get("/metrics"), "fabric_polls_total").unwrap();
    let before = polls();
    wait_for("more polls", || (polls() > before + count).then_some(()));
}

#[test]
fn accept_lowers_the_baseline_without_a_daemon() {
    let site = degraded_and_renamed();
    let mistyped = site.run(&["accept", "ibp65s1/1"]);
    assert!(mistyped.code == 3 && mistyped.stderr.contains("ibp65s1/1"));
    assert_eq!(site.check()["status"], "critical");
    assert_eq!(site.run(&["accept", "ibp65s0/1"]).code, 0);
    assert_eq!(site.check()["status"], "ok");
}

#[test]
fn accept_lowers_the_baseline_of_a_running_daemon_for_good() {
    let site = degraded_and_renamed();
    let daemon = site.serve();
    assert_eq!(
        daemon.wait_for("port_rate_degraded", "ibp65s0/1", "critical")["evidence"]["source"],
        "memory"
    );
    assert_eq!(site.run(&["accept"]).code, 0);
    assert_eq!(daemon.report()["status"], "ok");
    drop(daemon);
    assert_eq!(site.check()["status"], "ok");
}

#[test]
fn accept_reads_afresh_what_a_live_daemon_carries_over() {
    let site = Site::new();
    let flags: Vec<_> = site.flags().iter().map(|flag| flag.replace("--from", "--path.rootfs")).collect();
    let with = |first: &[&'static str]| {
        first.iter().copied().chain(flags.iter().map(String::as_str)).collect::<Vec<_>>()
    };
    let daemon = Daemon::start(BINARY, with(&["--interval", "5s"]));
    daemon.wait_for("port_rate_degraded", "mlx5_0/1", "ok");
    std::fs::write(site.path("root/sys/class/infiniband/mlx5_0/ports/1/rate"), "40 Gb/sec (4X QDR)\n")
        .unwrap();
    assert_eq!(crate::run(&with(&["accept", "mlx5_0/1"])).code, 0);
    let finding = daemon.wait_for("port_rate_degraded", "mlx5_0/1", "ok");
    assert!(finding["summary"].as_str().unwrap().contains("40 Gb/s"), "{finding}");
}

#[test]
fn accept_says_what_it_cannot_clear() {
    let site = Site::new();
    site.configure("[[expect.port]]\ndevice = \"mlx5_0\"\nrate_gbps = 800\n");
    assert!(
        site.run(&["accept", "mlx5_0"])
            .stdout
            .contains("sets the expectation:\n  port_rate_degraded mlx5_0/1")
    );
}

#[test]
fn a_healthy_busy_host_is_saved_only_at_the_start_and_the_stop() {
    let mut site = Site::new();
    let file = site.path("state/state.json");
    let identity = || file.metadata().ok().map(|file| (file.ino(), file.mtime_nsec()));
    let mut daemon = site.serve();
    let before = wait_for("the first save", identity);
    for waits in 1..4 {
        site.change(|host| _ = host.port(0).carried(1 << 30, 1 << 30).set("port_xmit_wait", waits));
        wait_for_polls(&daemon, 5.0);
    }
    assert_eq!(identity(), Some(before));
    daemon.process.stop();
    assert_ne!(
        stored(&site)["history"]["windows"]["port_congested"].to_string().matches("sustained").count(),
        0
    );
}

fn stored(site: &Site) -> Value {
    let bytes = std::fs::read(site.path("state/state.json")).unwrap_or_default();
    serde_json::from_slice(&bytes).unwrap_or_default()
}

/// Returns the daemon and its finding.
fn corrupting(site: &mut Site) -> (Daemon, Value) {
    let daemon = site.serve();
    daemon.wait_for(ERRORS, PORT, "ok");
    site.change(|host| _ = host.port(0).set("symbol_error", 5000));
    let finding = daemon.wait_for(ERRORS, PORT, "critical");
    (daemon, finding)
}

#[test]
fn a_fault_and_the_events_outlast_a_kill_and_a_stop() {
    let mut site = Site::new();
    let (daemon, finding) = corrupting(&mut site);
    let events_of = |daemon: &Daemon| {
        let mut events = daemon.report()["events"].as_array().unwrap().clone();
        events.retain(|event| event["check"] != "daemon");
        events
    };
    let events = events_of(&daemon);
    wait_for("the fault on disk", || stored(&site)["history"]["problems"].get(0).cloned());
    drop(daemon);
    for _ in 0..2 {
        let mut daemon = site.serve();
        wait_for_polls(&daemon, 3.0);
        let kept = daemon.wait_for(ERRORS, PORT, "critical");
        assert_eq!((&kept["since"], &kept["evidence"]), (&finding["since"], &finding["evidence"]));
        assert_eq!(events_of(&daemon), events);
        assert!(daemon.process.stop().success());
    }
}

#[test]
fn accept_without_a_daemon_forgets_the_stored_errors_of_its_subject_only() {
    let mut site = Site::new();
    corrupting(&mut site).0.process.stop();
    for (subject, status) in [("mlx4_1/1", "critical"), (PORT, "ok")] {
        assert_eq!(site.run(&["accept", subject]).code, 0);
        let mut daemon = site.serve();
        wait_for_polls(&daemon, 3.0);
        assert_eq!(daemon.report()["status"], status);
        daemon.process.stop();
    }
}

#[test]
fn a_state_file_of_an_earlier_format_becomes_one_of_format_3() {
    for sample in [include_str!("formats/state-1.json"), include_str!("formats/state-2.json")] {
        let site = Site::new();
        let old: Value = serde_json::from_str(sample).unwrap();
        std::fs::create_dir(site.path("state")).unwrap();
        std::fs::write(site.path("state/state.json"), sample).unwrap();
        site.serve().process.stop();
        let new = stored(&site);
        assert_eq!(new["format"], 3);
        assert!(new["history"]["last_poll"].is_object());
        // This host has nothing that would change these.
        for part in ["rdma_mounts", "nfsd_rdma", "roce", "subnet"] {
            assert_eq!(new["memory"][part], old["memory"][part]);
        }
        assert_eq!(std::fs::read_dir(site.path("state")).unwrap().count(), 1, "it was set aside");
    }
}

#[test]
fn state_files_of_formats_2_and_3_open_whole() {
    for (format, sample) in
        [(2, include_str!("formats/state-2.json")), (3, include_str!("formats/state-3.json"))]
    {
        let sample: Value = serde_json::from_str(sample).unwrap();
        let baseline: fabricwatch_checks::Baseline =
            serde_json::from_value(sample["memory"].clone()).unwrap();
        let history: fabricwatch_checks::SavedHistory =
            serde_json::from_value(sample["history"].clone()).unwrap();
        assert_eq!(serde_json::json!({"format": format, "memory": baseline, "history": history}), sample);
    }
}

#[test]
fn a_damaged_or_newer_file_is_set_aside_intact() {
    let site = Site::new();
    std::fs::create_dir(site.path("state")).unwrap();
    for (number, contents, words) in
        [(1, r#"{"format": 1, "memory": {"adap"#, "damaged"), (2, r#"{"format": 99, "new": []}"#, "newer")]
    {
        std::fs::write(site.path("state/state.json"), contents).unwrap();
        let check = site.run(&["check"]);
        assert!(check.code == 3 && check.stdout.contains(words), "{}", check.stdout);
        let mut daemon = site.serve();
        daemon.process.wait_for_log(words);
        daemon.process.stop();
        assert_eq!(
            std::fs::read_to_string(site.path(&format!("state/state.json.aside-{number}"))).unwrap(),
            contents
        );
        assert_eq!(site.run(&["check"]).stderr, "");
    }
}

#[test]
fn a_state_file_of_format_1_opens_whole() {
    let stored: Value = serde_json::from_str(include_str!("formats/state-1.json")).unwrap();
    let memory: fabricwatch_checks::Baseline = serde_json::from_value(stored["memory"].clone()).unwrap();
    // The sample uses every field. A new one fails here, because it needs a new format with a sample of its own.
    assert_eq!(serde_json::to_value(memory).unwrap(), stored["memory"]);
}

#[test]
fn two_hundred_kills_never_leave_a_state_file_that_fails_to_load() {
    let site = Site::new();
    let (rate, file) =
        (site.path("root/sys/class/infiniband/mlx5_0/ports/1/rate"), site.path("state/state.json"));
    let (mut random, mut gbps) = (fastrand::Rng::with_seed(1), 200);
    // The baseline rises with the rate, so the daemon is writing all the time.
    let mut raise = || {
        gbps += 1;
        std::fs::write(&rate, format!("{gbps} Gb/sec (4X HDR)\n")).unwrap();
        std::thread::sleep(Duration::from_micros(300));
    };
    for kill in 0..200 {
        let before = std::fs::read(&file).ok();
        let mut command = Command::new(BINARY);
        let daemon = Process::start(
            command.args(["serve", "--interval=1ms", "--web.listen-address=127.0.0.1:0"]).args(site.flags()),
        );
        wait_for("a write", || {
            raise();
            (std::fs::read(&file).ok() != before).then_some(())
        });
        (0..random.u32(0..40)).for_each(|_| raise());
        assert!(!daemon.log().contains("set aside"), "{}", daemon.log());
        drop(daemon);
        let stored: Value = serde_json::from_slice(&std::fs::read(&file).unwrap())
            .unwrap_or_else(|error| panic!("kill {kill}: {error}"));
        assert_eq!(stored["memory"]["adapters"].as_array().unwrap().len(), 2);
    }
    site.serve().process.stop();
    assert_eq!(std::fs::read_dir(site.path("state")).unwrap().count(), 1, "temporary files were left behind");
}
