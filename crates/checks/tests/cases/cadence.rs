//! What a live host's polls leave out, and how soon they catch up.

use std::sync::Arc;
use std::time::Duration;

use fabricwatch_collect::{Collector, Options};
use fabricwatch_model::Snapshot;
use fabricwatch_simhost::{Adapter, Host};

const ERRORS: &str = "sys/class/infiniband/mlx5_0/ports/1/counters/symbol_error";

struct Live {
    root: tempfile::TempDir,
    collector: Collector,
    polls: u32,
}

impl Live {
    /// After its first poll.
    fn new() -> Self {
        let root = tempfile::tempdir().unwrap();
        Host::new([Adapter::infiniband(0)]).write_to(root.path()).unwrap();
        let [top, sys, proc] = ["", "sys", "proc"].map(|name| root.path().join(name));
        let host = Arc::new(fabricwatch_collect::Host::live(top, sys, proc));
        let mut live = Self { root, collector: Collector::new(host, Options::default()), polls: 0 };
        live.poll();
        live
    }

    fn poll(&mut self) -> Snapshot {
        self.polls += 1;
        self.collector.poll(Duration::from_secs(5) * self.polls, 0)
    }

    /// Sets the error counter, and returns what the next poll makes of it.
    fn errors(&mut self, count: u64) -> u64 {
        std::fs::write(self.root.path().join(ERRORS), format!("{count}\n")).unwrap();
        self.poll().ports().next().unwrap().port.pma.get().unwrap().get("symbol_error").unwrap()
    }
}

#[test]
fn a_resting_error_counter_is_read_every_third_poll_and_a_moving_one_on_each() {
    let mut live = Live::new();
    assert_eq!([1, 2, 3, 4, 5].map(|count| live.errors(count)), [0, 0, 3, 4, 5]);
}

#[test]
fn in_doubt_nothing_that_is_judged_waits() {
    let mut live = Live::new();
    live.collector.set_in_doubt(true);
    assert_eq!(live.errors(1), 1);
}

#[test]
fn the_errors_of_a_link_loss_are_read_with_it() {
    for losses in
        [ERRORS.replace("symbol_error", "link_downed").as_str(), "sys/class/net/ib0/carrier_down_count"]
    {
        let mut live = Live::new();
        std::fs::write(live.root.path().join(losses), "77\n").unwrap();
        assert_eq!(live.errors(1000), 1000, "{losses}");
    }
}

#[test]
fn a_new_adapter_arrives_whole() {
    let (mut live, both) = (Live::new(), tempfile::tempdir().unwrap());
    Host::new([0, 1].map(Adapter::infiniband)).write_to(both.path()).unwrap();
    std::fs::remove_dir_all(live.root.path().join("sys")).unwrap();
    std::fs::rename(both.path().join("sys"), live.root.path().join("sys")).unwrap();
    let snapshot = live.poll();
    assert_eq!([snapshot.devices.len(), snapshot.pcie.len(), snapshot.ipoib().count()], [2; 3]);
}

#[test]
fn an_idle_port_costs_the_reads_that_the_manual_states() {
    let mut live = Live::new();
    let reads: Vec<_> = (0..12).map(|_| live.poll().ports().next().unwrap().port.reads).collect();
    assert_eq!(reads, [7, 7, 21, 7, 7, 21, 7, 7, 21, 7, 7, 54]);
}
