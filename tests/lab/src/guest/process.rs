//! Programs in the guest.

use std::fs::File;
use std::io::{Read, Seek};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, ExitStatus, Stdio};

use rustix::process::{Pid, Signal, kill_process, kill_process_group};

use super::{Guest, PATIENCE};

#[derive(Clone, Copy, Debug, Default)]
pub enum User {
    /// No capability and no supplementary group.
    #[default]
    Nobody,
    Root,
}

impl User {
    pub(super) fn id(self) -> u32 {
        match self {
            Self::Nobody => 65534,
            Self::Root => 0,
        }
    }
}

#[derive(Debug)]
pub struct Outcome {
    /// `None` if a signal ended the program.
    pub code: Option<i32>,
    /// Trimmed. Standard error goes to the guest's log.
    pub stdout: String,
}

fn bash(script: &str) -> [&str; 5] {
    ["bash", "-euo", "pipefail", "-c", script]
}

impl Guest {
    /// Runs a bash script as root and returns its output. Every command in it must succeed.
    #[track_caller]
    pub fn sh(&self, script: &str) -> String {
        let outcome = self.try_sh(User::Root, script);
        assert_eq!(outcome.code, Some(0), "failed: {script}\n{}", outcome.stdout);
        outcome.stdout
    }

    /// Runs a bash script that may fail.
    pub fn try_sh(&self, user: User, script: &str) -> Outcome {
        self.log(format_args!("$ {script}"));
        // Not a pipe, which a server started by the script would hold open.
        let mut output = tempfile::tempfile().expect("a temporary file");
        let status = Command::new("timeout")
            .args(["--signal=KILL", &PATIENCE.as_secs().to_string()])
            .args(bash(script))
            .uid(user.id())
            .gid(user.id())
            .stdin(Stdio::null())
            .stdout(output.try_clone().expect("a second descriptor"))
            .status()
            .expect("bash starts");
        let mut stdout = String::new();
        output.rewind().and_then(|()| File::read_to_string(&mut output, &mut stdout)).expect("text");
        Outcome { code: status.code(), stdout: stdout.trim().into() }
    }

    /// Starts a bash script as root in the background. Its output goes to the guest's log.
    pub fn spawn(&self, script: &str) -> Job<'_> {
        self.log(format_args!("$ {script} &"));
        let [program, args @ ..] = bash(script);
        Job::start(self, Command::new(program).args(args))
    }
}

/// A background program. Dropping it kills it and its children.
pub struct Job<'a> {
    guest: &'a Guest,
    child: Child,
}

impl<'a> Job<'a> {
    pub(super) fn start(guest: &'a Guest, command: &mut Command) -> Self {
        let child = command.process_group(0).stdin(Stdio::null()).spawn();
        Self { guest, child: child.unwrap_or_else(|error| panic!("cannot start {command:?}: {error}")) }
    }

    pub fn pid(&self) -> u32 {
        self.child.id()
    }

    /// `None` while it runs.
    pub fn status(&mut self) -> Option<ExitStatus> {
        self.child.try_wait().expect("the job is our child")
    }

    /// Waits for it to end, which must be with success.
    #[track_caller]
    pub fn finish(mut self) {
        let guest = self.guest;
        let status = guest.wait_for("the job ends", || self.status().ok_or("it still runs"));
        assert!(status.success(), "the job failed: {status}");
    }

    pub(super) fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.child), signal).expect("the job is our child");
    }
}

impl Drop for Job<'_> {
    /// Does not wait, because a process that is stuck on a dead mount may never end.
    fn drop(&mut self) {
        if self.status().is_none() {
            kill_process_group(Pid::from_child(&self.child), Signal::KILL).expect("the job leads a group");
        }
    }
}
