//! Polls keep their schedule, so `rate()` is true although a scrape serves a stored poll.

use std::fs;
use std::time::Instant;

use fabricwatch_simhost::{Adapter, Host};
use fabricwatch_testkit::{fabricwatch, program, wait_for};

use crate::servers::{Prometheus, Setup};
use crate::simulated::Simulated;

const BYTES_PER_SECOND: f64 = 1e10;

/// The defaults (a poll every 5 s, a scrape every 15 s and a window of 5 min), 25 times as fast.
#[test]
fn constant_traffic_gives_a_rate_within_two_percent() {
    let (Some(binary), Some(prometheus)) = (fabricwatch(), program("prometheus")) else { return };
    let node = Simulated::start(&binary, &Host::new([Adapter::infiniband(0)]), "200ms");
    let targets = vec![(node.daemon.address.as_str(), "")];
    let prometheus =
        Prometheus::start(&prometheus, &Setup { targets, interval: "600ms", hold: "1h", alertmanager: None });
    let counter = node.folder.path().join("sys/class/infiniband/mlx5_0/ports/1/counters/port_xmit_data");
    let aside = node.folder.path().join("next");

    let start = Instant::now();
    let worst = std::thread::scope(|scope| {
        // Every window of a stretch must be right. A stretch in which the machine starved the test is not counted.
        let error = format!("abs(rate(fabric_port_transmit_bytes_total[12s]) / {BYTES_PER_SECOND} - 1)");
        let worst = format!(
            "max_over_time({error}[6s:600ms]) and count_over_time(fabric_port_transmit_bytes_total[21s]) >= 34"
        );
        let judge = scope.spawn(move || {
            wait_for("a true rate", || prometheus.number(&worst).filter(|error| *error < 0.02))
        });
        while !judge.is_finished() {
            let words = (start.elapsed().as_secs_f64() * BYTES_PER_SECOND / 4.0) as u64;
            fs::write(&aside, format!("{words}\n")).unwrap();
            fs::rename(&aside, &counter).unwrap();
            std::thread::sleep(std::time::Duration::from_millis(5));
        }
        judge.join().unwrap()
    });
    println!("the worst of ten windows in a row was off by {:.2} %", worst * 100.0);
}
