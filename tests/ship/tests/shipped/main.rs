//! What is shipped, checked with the programs that will use it. Nothing is installed on this machine.

mod chart;
mod packages;
mod prometheus;
mod unit;

use std::net::TcpListener;
use std::path::Path;
use std::process::Command;

/// The output of a command that must succeed.
#[track_caller]
fn run(command: &mut Command) -> String {
    let output = command.output().unwrap();
    let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    assert!(output.status.success(), "{command:?}\n{stdout}{stderr}");
    stdout
}

#[track_caller]
fn bash(folder: &Path, script: &str) -> String {
    run(Command::new("bash").args(["-euo", "pipefail", "-c", script]).current_dir(folder))
}

/// For programs that cannot be given port 0.
fn free_port() -> u16 {
    TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port()
}
