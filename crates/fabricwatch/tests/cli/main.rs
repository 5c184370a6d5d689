//! The built program, used as its users use it.

mod accept;
mod capture;
mod commands;
mod conf_d;
mod config;
mod contributed;
mod corpus;
mod drain;
mod error_counters;
mod events;
mod fleet;
mod generate;
mod host_text;
mod inventory;
mod maintenance;
mod nagios;
mod odd_hosts;
mod passed_on;
mod serve;
mod slurm;
mod state;
mod verdict;

use std::path::{Path, PathBuf};
use std::process::Command;

use fabricwatch_simhost::{Adapter, Host};
use fabricwatch_testkit::Daemon;
use serde_json::Value;

/// `tests/ship/aarch64` names a program for another architecture.
const BINARY: &str = match option_env!("FABRICWATCH_CROSS_BUILT") {
    Some(path) => path,
    None => env!("CARGO_BIN_EXE_fabricwatch"),
};

struct Output {
    code: i32,
    stdout: String,
    stderr: String,
}

impl Output {
    fn json(&self) -> Value {
        serde_json::from_str(&self.stdout)
            .unwrap_or_else(|error| panic!("{error}: {}{}", self.stdout, self.stderr))
    }
}

fn run(arguments: &[&str]) -> Output {
    let output = Command::new(BINARY).args(arguments).output().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    Output { code: output.status.code().unwrap(), stdout: text(output.stdout), stderr: text(output.stderr) }
}

/// The check, subject and status of each finding that is not `ok`.
fn problems(report: &Value) -> Vec<String> {
    let findings = report["findings"].as_array().unwrap().iter().filter(|finding| finding["status"] != "ok");
    findings
        .map(|finding| ["check", "subject", "status"].map(|key| finding[key].as_str().unwrap()).join(" "))
        .collect()
}

/// A simulated host in a folder, with a configuration and a state directory beside it.
struct Site {
    host: Host,
    folder: tempfile::TempDir,
}

impl Site {
    fn new() -> Self {
        let site = Self {
            host: Host::new([Adapter::infiniband(0), Adapter::mlx4(1)]),
            folder: tempfile::tempdir().unwrap(),
        };
        site.write();
        site.configure("");
        site
    }

    fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    fn write(&self) {
        self.host.write_to(self.path("root")).unwrap();
    }

    fn change(&mut self, change: impl FnOnce(&mut Host)) {
        change(&mut self.host);
        self.write();
    }

    fn configure(&self, text: &str) {
        std::fs::write(self.path("config.toml"), text).unwrap();
    }

    fn flags(&self) -> Vec<String> {
        let flag = |(flag, name)| format!("{flag}={}", self.path(name).display());
        [("--from", "root"), ("--config", "config.toml"), ("--state-dir", "state")].map(flag).into()
    }

    fn run(&self, arguments: &[&str]) -> Output {
        run(&[arguments, &self.flags().iter().map(String::as_str).collect::<Vec<_>>()].concat())
    }

    fn check(&self) -> Value {
        self.run(&["check", "--format", "json"]).json()
    }

    fn serve(&self) -> Daemon {
        Daemon::start(BINARY, self.flags().into_iter().chain(["--interval=20ms".into()]))
    }
}

fn text(path: &Path) -> &str {
    path.to_str().unwrap()
}

fn metric(scrape: &str, series: &str) -> Option<f64> {
    scrape.lines().find_map(|line| line.strip_prefix(series)?.strip_prefix(' ')?.parse().ok())
}
