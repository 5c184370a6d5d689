//! What a running daemon shows of itself.

use std::fs;
use std::time::Duration;

use fabricwatch_testkit::{Daemon, wait_for};

/// The value of a series, given with its labels, in a scrape.
pub fn value(scrape: &str, series: &str) -> Option<f64> {
    scrape.lines().find_map(|line| line.strip_prefix(series)?.strip_prefix(' ')?.parse().ok())
}

pub fn success(collector: &str, target: &str) -> String {
    format!("fabric_collector_success{{collector=\"{collector}\",target=\"{target}\"}}")
}

pub trait Watch {
    fn value(&self, series: &str) -> Option<f64>;

    /// A number from `/proc/PID/status`. Sizes are in KiB.
    fn status(&self, field: &str) -> u64;

    fn descriptors(&self) -> u64;

    #[track_caller]
    fn wait_for_value(&self, series: &str, wanted: f64) {
        wait_for(&format!("{series} to be {wanted}"), || self.value(series).filter(|value| *value == wanted));
    }

    fn polls(&self) -> u64 {
        self.value("fabric_polls_total").unwrap() as u64
    }

    fn wait_polls(&self, count: u64) {
        let end = self.polls() + count;
        wait_for("more polls", || (self.polls() >= end).then_some(()));
    }
}

impl Watch for Daemon {
    fn value(&self, series: &str) -> Option<f64> {
        let scrape = self.get("/metrics");
        // This is called in loops, which on a large host would take the CPU from the daemon.
        std::thread::sleep(Duration::from_micros(scrape.len() as u64 / 20));
        value(&scrape, series)
    }

    fn status(&self, field: &str) -> u64 {
        let status = fs::read_to_string(format!("/proc/{}/status", self.process.id())).unwrap();
        let rest = status.lines().find_map(|line| line.strip_prefix(field)?.strip_prefix(':')).unwrap();
        rest.split_whitespace().next().unwrap().parse().unwrap()
    }

    fn descriptors(&self) -> u64 {
        fs::read_dir(format!("/proc/{}/fd", self.process.id())).unwrap().count() as u64
    }
}
