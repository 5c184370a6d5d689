//! No command is better than the daemon, and none is `ok` without its baseline.

use std::fs::{self, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::os::unix::process::CommandExt;
use std::process::Command;

use fabricwatch_simhost::State;
use fabricwatch_testkit::{Daemon, wait_for};
use rustix::process::Signal;

use crate::{BINARY, Site, metric, problems, run, text};

const ERRORS: &str = "port_error_rate mlx5_0/1 critical";
const ERRORS_SERIES: &str =
    r#"fabric_check_status{check="port_error_rate",subject="mlx5_0/1",device="mlx5_0"}"#;
const LOST: &str = "baseline_lost baseline unknown";
const NOBODY: u32 = 65534;

/// A daemon with a fault that no single look can see.
fn corrupting(site: &mut Site, flags: Vec<String>) -> Daemon {
    let daemon = Daemon::start(BINARY, flags.into_iter().chain(["--interval=20ms".into()]));
    daemon.wait_for("port_error_rate", "mlx5_0/1", "ok");
    site.change(|host| _ = host.port(0).set("symbol_error", 5000));
    daemon.wait_for("port_error_rate", "mlx5_0/1", "critical");
    daemon
}

#[track_caller]
fn assert_every_command_sees_the_errors(site: &Site, judge: &str) {
    let report = site.check();
    assert_eq!(problems(&report), [ERRORS]);
    assert_eq!(report["origin"]["judge"], judge);
    for command in [&["check"][..], &["status"], &["watch", "--count=1"]] {
        let shown = site.run(command).stdout;
        assert!(shown.contains("CRITICAL: ") && shown.contains("\nChecked "), "{shown}");
    }
    assert_eq!(metric(&site.run(&["metrics"]).stdout, ERRORS_SERIES), Some(2.0));

    let file = site.path(&format!("{}.tar.gz", fastrand::u64(..)));
    assert!(site.run(&["capture", text(&file)]).stdout.contains("is critical"));
    let replayed = run(&["check", "--format=json", "--from", text(&file)]).json();
    assert_eq!(problems(&replayed), [ERRORS]);
    assert_eq!(replayed["events"], report["events"]);
    assert_eq!(replayed["events"][1]["check"], "port_error_rate");
}

#[test]
fn every_command_agrees_with_the_daemon_running_or_stopped() {
    let mut site = Site::new();
    let flags = site.flags();
    let mut daemon = corrupting(&mut site, flags);
    assert_every_command_sees_the_errors(&site, "daemon");
    site.configure("[checks.port_error_rate]\nenabled = false\n");
    assert_every_command_sees_the_errors(&site, "daemon_and_command");
    site.configure("");
    daemon.process.stop();
    assert_every_command_sees_the_errors(&site, "command");
}

#[test]
fn a_daemons_filter_hides_neither_its_faults_nor_ours() {
    let mut site = Site::new();
    site.configure("[[expect.port]]\ndevice = \"mlx4_*\"\n");
    let flags = [site.flags(), vec!["--collector.infiniband.device-exclude=mlx4".into()]].concat();
    let _daemon = corrupting(&mut site, flags);
    site.change(|host| host.port(1).state = State::Down);
    let found = problems(&site.check());
    assert!(
        found.contains(&ERRORS.into()) && found.contains(&"port_down mlx4_1/1 critical".into()),
        "{found:?}"
    );
}

#[test]
fn the_daemon_is_found_by_any_name_of_its_directory() {
    let mut site = Site::new();
    std::os::unix::fs::symlink(site.folder.path(), site.path("link")).unwrap();
    let [from, config, _] = site.flags().try_into().unwrap();
    let state = |name| format!("--state-dir={}", site.path(name).display());
    let names = ["link/state", "state", "state/", "link/link/state/", "root/../state"].map(state);
    let _daemon = corrupting(&mut site, vec![from.clone(), config.clone(), names[0].clone()]);
    for name in names {
        let report = run(&["check", "--format=json", &from, &config, &name]).json();
        assert_eq!(report["origin"]["judge"], "daemon", "{name}");
        let second = run(&["serve", "--web.listen-address=127.0.0.1:0", &from, &name]);
        assert!(second.code == 3 && second.stderr.contains("another fabricwatch"), "{}", second.stderr);
    }
}

#[test]
fn a_frozen_daemon_is_unknown_unless_our_own_look_is_worse() {
    let mut site = Site::new();
    let daemon = site.serve();
    wait_for("the first save", || site.path("state/state.json").metadata().ok());
    daemon.process.signal(Signal::STOP);
    assert_eq!(problems(&site.check()), ["daemon_not_answering daemon unknown"]);
    site.change(|host| host.port(0).state = State::Down);
    assert_eq!(site.run(&["check"]).code, 2);
}

#[test]
fn a_daemon_that_seldom_polls_is_not_relied_on_alone() {
    let mut site = Site::new();
    site.configure("interval = \"10m\"\n");
    let _daemon = Daemon::start(BINARY, site.flags());
    wait_for("the first save", || site.path("state/state.json").metadata().ok());
    site.change(|host| host.port(0).state = State::Down);
    assert_eq!(site.run(&["check"]).code, 2);
    assert!(site.run(&["status"]).stdout.contains("CRITICAL: "));
}

#[test]
fn a_lost_baseline_is_reported_until_it_is_accepted() {
    for contents in ["", r#"{"format": 2, "memory": {"adap"#, r#"{"format": 99}"#] {
        let site = Site::new();
        fs::create_dir(site.path("state")).unwrap();
        fs::write(site.path("state/state.json"), contents).unwrap();
        assert_eq!(problems(&site.check()), [LOST]);
        assert_eq!(metric(&site.run(&["metrics"]).stdout, "fabric_state_ok"), Some(0.0));
        site.serve().process.stop();
        assert_eq!(problems(&site.check()), [LOST]);

        let daemon = site.serve();
        assert_eq!(problems(&daemon.report()), [LOST]);
        assert!(daemon.get("/").contains("The baseline is lost"));
        assert_eq!(metric(&daemon.get("/metrics"), "fabric_state_ok"), Some(0.0));
        site.run(&["accept", "mlx5_0/1"]);
        assert_eq!(problems(&daemon.report()), [LOST]);
        assert_eq!(site.run(&["accept", "baseline"]).code, 0);
        assert_eq!(daemon.report()["status"], "ok");
        assert_eq!(metric(&daemon.get("/metrics"), "fabric_state_ok"), Some(1.0));
    }
}

#[test]
fn a_user_who_cannot_read_the_state_gets_unknown() {
    let site = Site::new();
    site.serve().process.stop();
    let set_mode = |name, mode| fs::set_permissions(site.path(name), Permissions::from_mode(mode)).unwrap();
    set_mode("", 0o755);
    set_mode("state", 0);
    let mut command = Command::new(BINARY);
    if rustix::process::geteuid().is_root() {
        // The build directory may be closed to other users.
        command = Command::new("./fabricwatch");
        command.current_dir(std::path::Path::new(BINARY).parent().unwrap()).uid(NOBODY).gid(NOBODY);
    }
    let output = command.args(["check", "--format=json"]).args(site.flags()).output().unwrap();
    set_mode("state", 0o755);
    assert_eq!(problems(&serde_json::from_slice(&output.stdout).unwrap()), [LOST]);
}

#[test]
fn accept_keeps_the_state_files_owner_and_mode() {
    let mut site = Site::new();
    site.serve().process.stop();
    site.change(|host| host.port(0).state = State::Down);
    let file = site.path("state/state.json");
    fs::set_permissions(&file, Permissions::from_mode(0o640)).unwrap();
    if rustix::process::geteuid().is_root() {
        std::os::unix::fs::chown(&file, Some(NOBODY), Some(NOBODY)).unwrap();
    }
    let before = file.metadata().unwrap();
    let mut command = Command::new("sh");
    command.args(["-c", r#"umask 077; exec "$0" "$@""#, BINARY, "accept"]).args(site.flags());
    assert!(command.output().unwrap().status.success());
    let after = file.metadata().unwrap();
    assert_ne!(after.ino(), before.ino());
    assert_eq!((after.uid(), after.gid(), after.mode()), (before.uid(), before.gid(), before.mode()));
}

#[test]
fn a_deleted_state_file_is_written_again() {
    let site = Site::new();
    let _daemon = site.serve();
    let stored = || fs::read_to_string(site.path("state/state.json")).ok();
    wait_for("the first save", stored);
    fs::remove_file(site.path("state/state.json")).unwrap();
    assert!(wait_for("the file", stored).contains("mlx5_0"));
}

#[test]
fn a_capture_with_a_million_adapters_is_refused() {
    let site = Site::new();
    let adapters = vec!["{}"; 1_000_000].join(",");
    fs::create_dir_all(site.path("root/fabricwatch")).unwrap();
    let state = format!(r#"{{"format":2,"memory":{{"adapters":[{adapters}]}}}}"#);
    fs::write(site.path("root/fabricwatch/state.json"), state).unwrap();
    let check = run(&["check", &site.flags()[0]]);
    assert!(
        check.code == 3 && check.stderr.contains("more than 20000 entries in adapters"),
        "{}",
        check.stderr
    );
}

#[test]
fn a_subnet_fault_that_a_stopped_daemon_left_is_not_ok() {
    let folder = tempfile::tempdir().unwrap();
    let [root, state, config] = ["host", "state", "config.toml"].map(|name| folder.path().join(name));
    fabricwatch_simhost::Host::new([fabricwatch_simhost::Adapter::infiniband(0)]).write_to(&root).unwrap();
    fs::write(&config, "[subnet]\nenabled = true\n").unwrap();
    fs::create_dir(&state).unwrap();
    let problem =
        serde_json::json!({"check": "subnet_link_down", "subject": "leaf1/3", "reported": "critical"});
    let stored = serde_json::json!({"format": 2, "memory": {}, "history": {"problems": [problem]}});
    fs::write(state.join("state.json"), stored.to_string()).unwrap();

    let flags = ["--path.rootfs", text(&root), "--state-dir", text(&state), "--config", text(&config)];
    let report = run(&[&["check", "--format=json"][..], &flags].concat()).json();
    assert_eq!(problems(&report), ["subnet_link_down leaf1/3 unknown"]);
}
