use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::os::unix::net::UnixDatagram;
use std::process::Command;

use fabricwatch_simhost::{Adapter, Mount, State};
use fabricwatch_testkit::{Daemon, get, wait_for};
use rustix::process::Signal;

use crate::{BINARY, Site, metric, problems};

#[test]
fn a_fault_is_served_logged_and_cleared() {
    let mut site = Site::new();
    let mut daemon = site.serve();
    assert_eq!(daemon.get("/healthz"), "ok\n");
    assert_eq!(get(&daemon.url("/nothing")).unwrap().0, 404);
    assert!(daemon.get("/").contains("mlx5_0") && daemon.get("/runbooks/port_down").contains("Diagnosis"));

    site.change(|host| host.port(0).state = State::Down);
    let finding = daemon.wait_for("port_down", "mlx5_0/1", "critical");
    assert_eq!(finding["device"], "mlx5_0");
    let status = r#"fabric_check_status{check="port_down",subject="mlx5_0/1",device="mlx5_0"}"#;
    assert_eq!(metric(&daemon.get("/metrics"), status), Some(2.0));
    daemon.process.wait_for_log("check=port_down subject=mlx5_0/1 status=critical");

    site.change(|host| host.port(0).state = State::Active);
    daemon.wait_for("port_down", "mlx5_0/1", "ok");
    let report = daemon.report();
    let events = report["events"].as_array().unwrap().iter().filter(|event| event["check"] == "port_down");
    assert_eq!(events.map(|event| event["to"].as_str().unwrap()).collect::<Vec<_>>(), ["critical", "ok"]);
    assert!(daemon.process.stop().success());
}

#[test]
fn a_compressed_scrape_is_whole() {
    let site = Site::new();
    let daemon = site.serve();
    wait_for("a later poll", || {
        metric(&daemon.get("/metrics"), "fabric_polls_total").filter(|polls| *polls > 2.0)
    });
    let url = daemon.url("");
    let mut stream = TcpStream::connect(url.trim_start_matches("http://")).unwrap();
    stream.write_all(b"GET /metrics HTTP/1.0\r\nAccept-Encoding: gzip\r\n\r\n").unwrap();
    let mut response = BufReader::new(stream);
    response.by_ref().lines().find(|line| line.as_ref().unwrap().is_empty());
    let text = std::io::read_to_string(flate2::read::GzDecoder::new(response)).unwrap();
    assert_eq!(metric(&text, "fabric_config_ok"), Some(1.0));
}

#[test]
fn the_daemon_waits_for_a_driver_to_load() {
    let mut site = Site::new();
    site.change(|host| host.adapters.clear());
    let daemon = site.serve();
    daemon.process.wait_for_log("--demo");
    assert_eq!(daemon.report()["status"], "unknown");
    site.change(|host| host.adapters.push(Adapter::roce(0)));
    daemon.wait_for("port_down", "mlx5_0/1", "ok");
}

#[test]
fn a_bad_reload_keeps_the_old_configuration() {
    let site = Site::new();
    let daemon = site.serve();
    site.configure("[[expect.port]]\ndevice = \"mlx5_0\"\nrate_gbps = 800\n");
    daemon.process.signal(Signal::HUP);
    daemon.wait_for("port_rate_degraded", "mlx5_0/1", "critical");

    site.configure("[[expect.prot]]\n");
    daemon.process.signal(Signal::HUP);
    daemon.process.wait_for_log("config.toml:1: unknown key `prot`");
    wait_for("the refusal to be exported", || {
        metric(&daemon.get("/metrics"), "fabric_config_ok").filter(|ok| *ok == 0.0)
    });
    assert_eq!(problems(&daemon.report()), ["port_rate_degraded mlx5_0/1 critical"]);

    site.configure("");
    daemon.process.signal(Signal::HUP);
    daemon.wait_for("port_rate_degraded", "mlx5_0/1", "ok");
}

#[test]
fn check_takes_the_daemons_report_only_for_the_same_host() {
    let mut site = Site::new();
    let mut daemon = site.serve();
    site.change(|host| _ = host.port(0).set("symbol_error", 5000));
    daemon.wait_for("port_error_rate", "mlx5_0/1", "critical");
    site.configure("# A comment changes nothing.\n");
    assert_eq!(problems(&site.check()), ["port_error_rate mlx5_0/1 critical"]);

    let alone = |report: serde_json::Value| {
        let skips = report["skipped"].as_array().unwrap();
        report["status"] == "ok"
            && skips.iter().any(|skip| {
                skip["check"] == "port_error_rate" && skip["reason"] == "needs history from a running daemon"
            })
    };
    let other = Site::new();
    let (from, state) = (&other.flags()[0], &site.flags()[2]);
    assert!(alone(crate::run(&["check", "--format=json", from, state]).json()));
    site.configure("[checks.port_flapping]\nenabled = false\n");
    assert_eq!(problems(&site.check()), ["port_error_rate mlx5_0/1 critical"]);
    site.configure("");
    daemon.process.stop();
    std::fs::remove_dir_all(site.path("state")).unwrap();
    assert!(alone(site.check()));
}

#[test]
fn log_lines_can_be_json_and_keep_hostile_text_on_one_line() {
    let mut site = Site::new();
    site.change(|host| host.mounts.push(Mount::fallback("/data\nlevel=info \x1b[2J")));
    for format in ["json", "logfmt"] {
        let daemon =
            Daemon::start(BINARY, site.flags().into_iter().chain([format!("--log.format={format}")]));
        daemon.process.wait_for_log("nfs_rdma_fallback");
        for line in daemon.process.log().lines() {
            assert!(!line.contains('\x1b'), "{line}");
            assert!(
                if format == "json" {
                    serde_json::from_str::<serde_json::Value>(line).is_ok()
                } else {
                    line.starts_with("ts=")
                },
                "{line}"
            );
        }
    }
}

#[test]
fn systemd_hears_of_start_watchdog_and_stop_however_long_the_period() {
    let site = Site::new();
    let socket = UnixDatagram::bind(site.path("notify")).unwrap();
    socket.set_read_timeout(Some(std::time::Duration::from_secs(120))).unwrap();
    let hears = |word: &str| {
        let mut message = [0; 64];
        while !socket.recv(&mut message).map(|length| message[..length].starts_with(word.as_bytes())).unwrap()
        {
        }
    };
    let script = r#"WATCHDOG_PID=$$ exec "$0" "$@""#;
    let mut command = Command::new("sh");
    command.args(["-c", script, BINARY, "serve", "--interval=1h"]).args(site.flags());
    let daemon =
        Daemon::listening(command.env("NOTIFY_SOCKET", site.path("notify")).env("WATCHDOG_USEC", "400000"));
    ["READY=1", "WATCHDOG=1", "WATCHDOG=1"].into_iter().for_each(hears);
    daemon.process.signal(Signal::TERM);
    hears("STOPPING=1");
}
