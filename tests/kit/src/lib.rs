//! What every end-to-end test needs: programs, processes, waits and HTTP on loopback.

mod process;
pub mod released;

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, Instant};

pub use process::{Daemon, Process};

/// Long enough for a loaded machine. A passing test never waits this long.
const PATIENCE: Duration = Duration::from_secs(120);

/// The checkout in which the tests were built.
pub fn repository() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).ancestors().nth(2).expect("the kit is two levels down")
}

/// Says that a test cannot run. Under `tests/run`, which installs everything, that is a failure.
pub fn skip(reason: &str) {
    assert!(std::env::var("FABRICWATCH_TESTS").as_deref() != Ok("all"), "{reason}");
    announce_skip(reason);
}

/// Not `eprintln!`, whose output the test harness hides when a test passes.
fn announce_skip(reason: &str) {
    let thread = std::thread::current();
    let line = format!("SKIPPED, wholly or in part: {}: {reason}\n", thread.name().unwrap_or("a test"));
    let _ = std::io::stderr().write_all(line.as_bytes());
}

/// A program on the PATH or in the system's `sbin`; else the test is skipped.
pub fn program(name: &str) -> Option<PathBuf> {
    let found = which::which(name).or_else(|_| which::which_in(name, Some("/usr/sbin:/sbin"), "/")).ok();
    if found.is_none() {
        skip(&format!("{name} is not installed"));
    }
    found
}

/// The daemon, for tests outside its own package; else the test is skipped.
pub fn fabricwatch() -> Option<PathBuf> {
    let found = std::env::var_os("FABRICWATCH_BIN").map(PathBuf::from);
    if found.is_none() {
        skip("FABRICWATCH_BIN does not name the daemon");
    }
    found
}

/// A folder of other people's data or programs, which even `tests/run` can do without.
pub fn optional_folder(variable: &str) -> Option<PathBuf> {
    let found = std::env::var_os(variable).map(PathBuf::from);
    if found.is_none() {
        announce_skip(&format!("{variable} is not set"));
    }
    found
}

/// Every host of `$FABRICWATCH_CORPUS`, unpacked, by name.
pub fn corpus_hosts() -> Vec<(String, tempfile::TempDir)> {
    let Some(corpus) = optional_folder("FABRICWATCH_CORPUS") else { return Vec::new() };
    let mut hosts = Vec::new();
    for entry in
        ["hosts", "kernel"].iter().flat_map(|part| std::fs::read_dir(corpus.join(part)).unwrap().flatten())
    {
        let Some(name) = entry.file_name().to_string_lossy().strip_suffix(".tar.gz").map(str::to_owned)
        else {
            continue;
        };
        let folder = tempfile::tempdir().unwrap();
        let status = Command::new("tar").arg("xzf").arg(entry.path()).arg("-C").arg(folder.path()).status();
        assert!(status.unwrap().success(), "{name} does not unpack");
        hosts.push((name, folder));
    }
    hosts.sort_by(|a, b| a.0.cmp(&b.0));
    hosts
}

#[track_caller]
pub fn wait_for<T>(what: &str, mut probe: impl FnMut() -> Option<T>) -> T {
    let start = Instant::now();
    loop {
        if let Some(value) = probe() {
            return value;
        }
        assert!(start.elapsed() < PATIENCE, "gave up waiting for {what}");
        std::thread::sleep(Duration::from_millis(25));
    }
}

/// The status and body, or None if nothing answers.
pub fn get(url: &str) -> Option<(u16, String)> {
    let config = ureq::config::Config::builder().proxy(None).http_status_as_error(false);
    let mut response = config.timeout_global(Some(PATIENCE)).build().new_agent().get(url).call().ok()?;
    let body = response.body_mut().with_config().limit(u64::MAX).read_to_string().ok()?;
    Some((response.status().as_u16(), body))
}

/// Fails unless a generated file of the repository is current. `FABRICWATCH_UPDATE=1` rewrites it.
#[track_caller]
pub fn assert_generated(path: &str, expected: &str) {
    let file = repository().join(path);
    if std::env::var_os("FABRICWATCH_UPDATE").is_some() {
        std::fs::create_dir_all(file.parent().unwrap()).unwrap();
        std::fs::write(&file, expected).unwrap();
    }
    let current = std::fs::read_to_string(&file).is_ok_and(|text| text == expected);
    assert!(current, "{path} is out of date: run `FABRICWATCH_UPDATE=1 cargo test generated`");
}
