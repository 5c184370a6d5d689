//! The daemon on a large host, against itself on one a tenth of the size.

use std::time::Duration;

use fabricwatch_simhost::{Host, Mount};
use tempfile::TempDir;

use crate::exporter::Exporter;
use crate::measure::{Rounds, warn_of_missed_polls};
use crate::{table, tree};

/// Of polls and of scrapes.
const PERIOD: Duration = Duration::from_secs(2);

fn write_host(size: u32) -> TempDir {
    let mut host = Host::new((0..8 * size).map(tree::adapter));
    for (index, adapter) in host.adapters.iter_mut().enumerate() {
        adapter.virtual_functions = 12 + index as u32 % 2;
    }
    // Each mount has a server, and so sixteen lanes, of its own.
    let mount = |n| Mount {
        nconnect: 16,
        server: format!("10.9.{}.{}", n / 250, n % 250 + 1),
        ..Mount::rdma(&format!("/mnt/{n}"))
    };
    host.mounts = (0..100 * size).map(mount).collect();
    let folder = tempfile::tempdir().unwrap();
    host.write_to(&folder).unwrap();
    folder
}

pub fn run() {
    let trees = [10, 1].map(write_host);
    let interval = format!("--interval={}s", PERIOD.as_secs());
    let polls_a_minute = 60.0 / PERIOD.as_secs_f64();
    // With all the descriptors that it wants, only the small host keeps every file open. With 256, neither keeps any.
    for descriptors in ["hard", "256"] {
        let daemons =
            trees.each_ref().map(|tree| Exporter::fabricwatch(tree.path(), descriptors, &[&interval]));
        let mut rounds = Rounds::new(PERIOD);
        rounds.measure(daemons.each_ref(), PERIOD * 12, || {});
        let [large, small] = rounds.measure(daemons.each_ref(), PERIOD * 24, || {});

        println!("\nulimit -n {descriptors}");
        table::heading("80 adapters, 1,000 VFs, 1,000 mounts", "8 adapters, 100 VFs, 100 mounts");
        table::row(
            "CPU for a poll and a scrape, ms",
            1,
            large.cpu_ms_a_minute / polls_a_minute,
            small.cpu_ms_a_minute / polls_a_minute,
        );
        table::row("Median scrape latency, ms", 2, large.median_latency_ms, small.median_latency_ms);
        table::row("Peak resident memory, MiB", 1, large.peak_mib, small.peak_mib);
        table::row("Series", 0, daemons[0].series() as f64, daemons[1].series() as f64);
        daemons.iter().for_each(warn_of_missed_polls);
    }
}
