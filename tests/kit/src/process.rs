//! Programs that a test starts, and that end with it.

use std::ffi::OsStr;
use std::process::{Child, Command, ExitStatus, Stdio};

use rustix::process::{Pid, kill_process};
use serde_json::Value;
use tempfile::NamedTempFile;

use crate::{get, wait_for};

/// Killed when dropped. A failing test prints the end of its output.
pub struct Process {
    child: Child,
    output: NamedTempFile,
}

impl Process {
    pub fn start(command: &mut Command) -> Self {
        let output = NamedTempFile::new().unwrap();
        let sink = || output.as_file().try_clone().unwrap();
        let child = command.stdin(Stdio::null()).stdout(sink()).stderr(sink()).spawn().unwrap();
        Self { child, output }
    }

    pub fn id(&self) -> u32 {
        self.child.id()
    }

    /// Standard output and standard error so far.
    pub fn log(&self) -> String {
        String::from_utf8_lossy(&std::fs::read(self.output.path()).unwrap()).into_owned()
    }

    #[track_caller]
    pub fn wait_for_log(&self, text: &str) {
        wait_for(text, || self.log().contains(text).then_some(()));
    }

    pub fn signal(&self, signal: rustix::process::Signal) {
        kill_process(Pid::from_child(&self.child), signal).unwrap();
    }

    /// Sends SIGTERM and waits for the end.
    pub fn stop(&mut self) -> ExitStatus {
        self.signal(rustix::process::Signal::TERM);
        wait_for("the process to end", || self.child.try_wait().unwrap())
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
        if std::thread::panicking() {
            let log = self.log();
            let lines: Vec<_> = log.lines().collect();
            eprintln!("{}", lines[lines.len().saturating_sub(30)..].join("\n"));
        }
    }
}

/// `fabricwatch serve` on a free port of loopback.
pub struct Daemon {
    pub process: Process,
    /// `127.0.0.1:PORT`.
    pub address: String,
}

impl Daemon {
    /// Returns once the first poll is served.
    pub fn start(binary: impl AsRef<OsStr>, arguments: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        let daemon = Self::listening(Command::new(binary).arg("serve").args(arguments));
        wait_for("the first poll", || get(&daemon.url("/readyz")).filter(|(status, _)| *status == 200));
        daemon
    }

    /// Runs a `serve` command, and returns once it has logged its address.
    pub fn listening(command: &mut Command) -> Self {
        let process = Process::start(command.args(["--web.listen-address", "127.0.0.1:0"]));
        let address = wait_for("the daemon to listen", || {
            let log = process.log();
            let rest = log.split_once("127.0.0.1:")?.1;
            Some(format!("127.0.0.1:{}", &rest[..rest.find(|c: char| !c.is_ascii_digit())?]))
        });
        Self { process, address }
    }

    pub fn url(&self, path: &str) -> String {
        format!("http://{}{path}", self.address)
    }

    pub fn get(&self, path: &str) -> String {
        let (status, body) = get(&self.url(path)).expect("the daemon answers");
        assert_eq!(status, 200, "{path}: {body}");
        body
    }

    pub fn report(&self) -> Value {
        serde_json::from_str(&self.get("/api/v1/report")).unwrap()
    }

    /// Waits until a finding has `status`, and returns it.
    #[track_caller]
    pub fn wait_for(&self, check: &str, subject: &str, status: &str) -> Value {
        wait_for(&format!("{check} {subject} to be {status}"), || {
            let wanted = |f: &&Value| f["check"] == check && f["subject"] == subject && f["status"] == status;
            self.report()["findings"].as_array()?.iter().find(wanted).cloned()
        })
    }
}
