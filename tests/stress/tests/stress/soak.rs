//! A long run with everything happening at once. `FABRICWATCH_SOAK_POLLS` sets its length, and `--nocapture` shows
//! the figures.

use std::collections::BTreeSet;
use std::fs;
use std::time::Duration;

use fabricwatch_simhost::{Host, State, link};
use fabricwatch_testkit::Daemon;
use rustix::process::Signal;

use crate::churn::{FAST, generation};
use crate::rig::{Rig, ready};
use crate::watch::Watch;

/// The timeline stops growing at 1 MiB, and this host's baseline and history are far smaller.
const LARGEST_STATE_KIB: u64 = 1024 + 256;
/// Each of the two adapters keeps up to 95 files open: every counter, its PCIe path and its interface.
const MOST_DESCRIPTORS: u64 = 2 * 95 + 20;

#[derive(Clone, Copy, Debug)]
struct Usage {
    /// Heap and stacks.
    memory_kib: u64,
    threads: u64,
    descriptors: u64,
    state_kib: u64,
}

impl Usage {
    fn now(rig: &Rig, daemon: &Daemon) -> Self {
        let state_files = fs::read_dir(rig.beside("state")).unwrap();
        // A file that is being written may be renamed before we ask for its size.
        let state_bytes: u64 = state_files.filter_map(|file| Some(file.ok()?.metadata().ok()?.len())).sum();
        Self {
            memory_kib: daemon.status("RssAnon"),
            threads: daemon.status("Threads"),
            descriptors: daemon.descriptors(),
            state_kib: state_bytes / 1024,
        }
    }

    fn median(samples: &[Self]) -> Self {
        let median = |field: fn(&Self) -> u64| {
            let mut values: Vec<_> = samples.iter().map(field).collect();
            values.sort();
            values[values.len() / 2]
        };
        Self {
            memory_kib: median(|usage| usage.memory_kib),
            threads: median(|usage| usage.threads),
            descriptors: median(|usage| usage.descriptors),
            state_kib: median(|usage| usage.state_kib),
        }
    }
}

/// Devices and mounts come and go, and the adapter that stays has one fault after another.
fn host_after(changes: u32) -> Host {
    let mut host = generation(changes);
    host.port(0).set("symbol_error", u64::from(changes / 16 * 500 % 60_000));
    match changes / 4 % 4 {
        1 => host.port(0).state = State::Down,
        2 => host.adapters[0].pcie[0].current = link(2.5, 8),
        _ => {}
    }
    host
}

/// Two valid configurations, and one that is refused.
fn reload(rig: &Rig, daemon: &Daemon, number: u32) {
    let files = ["", "[checks.port_down]\nhold = \"0s\"\n", "[checks.no_such_check]\n"];
    fs::write(rig.beside("config.toml"), files[number as usize % files.len()]).unwrap();
    daemon.process.signal(Signal::HUP);
}

#[test]
fn soak() {
    let polls: u64 = std::env::var("FABRICWATCH_SOAK_POLLS").map_or(2000, |polls| polls.parse().unwrap());
    let Some(rig) = Rig::live(&host_after(0)) else { return };
    let daemon = ready(&mut rig.command("", &FAST));
    let mut fifths = [const { Vec::new() }; 5];
    let (mut changes, mut reloads) = (0, 0);
    let mut faults = BTreeSet::new();
    let mut reload_was_refused = false;
    while let Some(samples) = fifths.get_mut((daemon.polls() * 5 / polls) as usize) {
        samples.push(Usage::now(&rig, &daemon));
        changes += 1;
        host_after(changes).write_to(rig.path("/")).unwrap();
        if changes % 3 == 0 {
            reloads += 1;
            reload(&rig, &daemon, reloads);
            daemon.get("/");
        }
        // A long run has time for polls without a change, too: some 50 after each, in a million.
        std::thread::sleep(Duration::from_millis(polls / 20_000));
        // This scrapes until the polls have happened.
        daemon.wait_polls(5);
        reload_was_refused |= daemon.value("fabric_config_ok") == Some(0.0);
        for finding in daemon.report()["findings"].as_array().unwrap() {
            if finding["status"] == "critical" || finding["status"] == "warning" {
                faults.insert(finding["check"].as_str().unwrap().to_owned());
            }
        }
    }
    let medians = fifths.map(|samples| Usage::median(&samples));
    println!("{polls} polls, {changes} changes, {reloads} reloads; faults seen: {faults:?}");
    medians.iter().for_each(|fifth| println!("{fifth:?}"));
    assert!(faults.contains("port_down") && faults.contains("pcie_link_downtrained"), "faults were missed");
    assert!(reload_was_refused, "the reloads did not arrive");

    let [_, early, _, _, last] = medians;
    // On a busy machine the daemon starts up to a thread for each source, and each thread has its own heap.
    let more_threads = last.threads.saturating_sub(early.threads);
    assert!(more_threads <= 12, "threads grow");
    // A short run ends before the timeline is full. An event takes more room in memory than in the file.
    let more_events_kib = 3 * last.state_kib.saturating_sub(early.state_kib);
    let allowed_kib = early.memory_kib / 10 + 512 * (1 + more_threads) + more_events_kib;
    assert!(last.memory_kib <= early.memory_kib + allowed_kib, "memory grows");
    assert!(last.descriptors <= MOST_DESCRIPTORS, "descriptors grow");
    assert!((1..=LARGEST_STATE_KIB).contains(&last.state_kib), "the state directory grows, or is empty");
    host_after(0).write_to(rig.path("/")).unwrap();
    rig.assert_survived(daemon);
}
