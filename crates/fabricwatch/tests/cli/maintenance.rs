//! `maintenance`, with the daemon running and stopped.

use fabricwatch_simhost::State;
use fabricwatch_testkit::{Daemon, wait_for};
use serde_json::Value;

use crate::{Site, metric, problems, run, text};

const PORT: &str = "mlx5_0/1";
const MARK: &str = r#"fabric_check_maintenance{check="port_down",subject="mlx5_0/1",device="mlx5_0"}"#;
const UNTIL: &str = "fabric_maintenance_until_timestamp_seconds";

fn boot(site: &mut Site, id: &str) -> Daemon {
    site.change(|host| _ = host.file("/proc/sys/kernel/random/boot_id", id));
    site.serve()
}

#[track_caller]
fn maintenance(site: &Site, arguments: &[&str]) -> String {
    let output = site.run(&[&["maintenance"], arguments].concat());
    assert_eq!(output.code, 0, "{}", output.stderr);
    output.stdout
}

fn events(report: &Value) -> Vec<&str> {
    let events = report["events"].as_array().unwrap().iter().filter(|event| event["check"] == "maintenance");
    events.map(|event| event["summary"].as_str().unwrap()).collect()
}

#[test]
fn it_marks_a_fault_outlasts_a_reboot_and_says_what_differs() {
    for running in [true, false] {
        let mut site = Site::new();
        let mut daemon = boot(&mut site, "first");
        daemon.wait_for("port_down", PORT, "ok");
        assert!(running || daemon.process.stop().success());
        let said = maintenance(&site, &["MLX5_0", "--for", "2h", "--reason", "new firmware"]);
        assert!(said.contains("Maintenance of mlx5_0 until") && said.contains("--end mlx5_0"), "{said}");
        drop(daemon);

        site.change(|host| host.port(0).state = State::Disabled);
        let restarted = site.serve();
        assert_eq!(
            restarted.wait_for("port_down", PORT, "critical")["evidence"]["maintenance"],
            "new firmware"
        );
        drop(restarted);
        site.change(|host| host.adapters[0].firmware = "20.99.1".into());
        let mut daemon = boot(&mut site, "second");
        daemon.wait_for("port_down", PORT, "critical");
        let scrape = daemon.get("/metrics");
        assert_eq!((metric(&scrape, MARK), metric(&scrape, UNTIL)), (Some(1.0), None));
        assert!(running || daemon.process.stop().success());

        assert!(maintenance(&site, &[]).contains("left), by "));
        assert_eq!(site.run(&["check"]).code, 2);
        for view in [&["check"][..], &["status"], &["watch", "-n", "1"]] {
            let shown = Vec::from_iter(site.run(view).stdout.split_whitespace().map(str::to_owned)).join(" ");
            assert!(shown.contains("(in maintenance)") && shown.contains("Maintenance of mlx5_0"), "{shown}");
        }
        let capture = site.path("capture.tar.gz");
        assert_eq!(site.run(&["capture", text(&capture)]).code, 0);
        let replayed = run(&["check", "--format=json", "--from", text(&capture)]).json();
        assert_eq!(replayed["findings"][0]["evidence"]["maintenance"], "new firmware");

        let said = maintenance(&site, &["--end", "mlx5_0"]);
        assert!(said.contains("New faults:\n  port_down mlx5_0/1") && said.contains("-> 20.99.1"), "{said}");
        let daemon = if running { daemon } else { site.serve() };
        daemon.wait_for("port_down", PORT, "critical");
        assert_eq!(metric(&daemon.get("/metrics"), MARK), None);
        let report = daemon.report();
        let [began, ended] = events(&report)[..] else { panic!("{report}") };
        assert!([began, ended].iter().all(|event| event.contains("(uid ") && event.contains("new firmware")));
        assert_eq!(maintenance(&site, &["--end"]), "No maintenance is in progress.\n");
    }
}

#[test]
fn errors_of_the_work_do_not_page_afterwards() {
    for running in [true, false] {
        let mut site = Site::new();
        let mut daemon = site.serve();
        daemon.wait_for("port_error_rate", PORT, "ok");
        maintenance(&site, &["--for=1h", "--reason=recabling"]);
        let until = daemon.report()["maintenance"][0]["until"].as_f64();
        assert!(until.is_some() && metric(&daemon.get("/metrics"), UNTIL) == until);
        site.change(|host| _ = host.port(0).set("symbol_error", 5000));
        daemon.wait_for("port_error_rate", PORT, "critical");
        site.change(|host| _ = host.port(0).set("link_downed", 9));
        assert!(running || daemon.process.stop().success());

        assert!(maintenance(&site, &["--end"]).contains("no longer count:\n  port_error_rate mlx5_0/1"));
        assert_eq!(problems(&site.check()), [""; 0]);
        let daemon = if running { daemon } else { site.serve() };
        daemon.wait_for("port_error_rate", PORT, "ok");
        site.change(|host| _ = host.port(0).set("symbol_error", 10_000));
        daemon.wait_for("port_error_rate", PORT, "critical");
    }
}

#[test]
fn it_ends_by_itself() {
    let site = Site::new();
    let daemon = site.serve();
    maintenance(&site, &["--for", "1s", "--reason", "a quick look"]);
    let report = wait_for("the end", || Some(daemon.report()).filter(|report| events(report).len() == 2));
    assert!(
        events(&report)[1].ends_with("has expired: a quick look. Nothing differs from before"),
        "{report}"
    );
    assert_eq!(metric(&daemon.get("/metrics"), UNTIL), None);
}

#[test]
fn a_mistake_is_named_and_starts_nothing() {
    let site = Site::new();
    let long = "x".repeat(100_000);
    for (arguments, words) in [
        (&["mxl5_0", "--for=1h", "--reason=x"][..], "did you mean mlx5_0?"),
        (&["mlx5_0", "mlx5_7", "--for=1h", "--reason=x"], "nothing is known about mlx5_7"),
        (&["", "--for=1h", "--reason=x"], "nothing is known"),
        (&["--for=15d", "--reason=x"], "14 days"),
        (&["--for=0s", "--reason=x"], "1 second"),
        (&["--for=2", "--reason=x"], "such as 30s"),
        (&["--for=1h", "--reason= "], "200 characters"),
        (&["--for=1h", "--reason", &long], "200 characters"),
        (&["--for=1h"], "--reason"),
        (&["mlx5_0"], "--for"),
        (&["--end", "--for=1h", "--reason=x"], "cannot be used with"),
        (&["--end", "mlx5_0"], "no maintenance names mlx5_0"),
    ] {
        let output = site.run(&[&["maintenance"], arguments].concat());
        assert!(output.code == 3 && output.stderr.contains(words), "{words}: {}", output.stderr);
    }
    assert_eq!(maintenance(&site, &[]), "No maintenance is in progress.\n");
}
