//! A flood in the kernel log.

use crate::rig::{both_ways, host};
use crate::watch::Watch;

const FLOOD: usize = 50_000;

/// Floods the log with `message`, and then logs one fault of a real adapter.
fn survives(message: impl Fn(usize) -> String + Sync) {
    let mut flooded = host();
    let address = flooded.adapters[1].address();
    for number in 0..FLOOD {
        flooded.say(message(number));
    }
    flooded.say(format!("mlx5_core {address}: poll_health:1087:(pid 0): Fatal error 1 detected"));
    both_ways(&host(), |rig| {
        let daemon = rig.start();
        flooded.write_to(rig.path("/")).unwrap();
        daemon.wait_for("device_fault", "mlx5_1", "critical");
        daemon.wait_polls(3);
        let series = daemon.get("/metrics").matches("\nfabric_kernel_log_faults_total").count();
        assert!((1..=4096).contains(&series), "{series} series");
        let lines = daemon.process.log().lines().count();
        assert!(lines < 200, "the flood became {lines} lines of our own log");
        rig.assert_survived(daemon);
    });
}

#[test]
fn of_one_fault_among_other_messages() {
    survives(|number| match number % 2 {
        0 => "ib1: transmit timeout: latency 1000 msecs".into(),
        _ => format!("IN=eth0 OUT= SRC=192.0.2.1 DST=192.0.2.2 ID={number}"),
    });
}

#[test]
fn of_faults_on_ever_new_interfaces() {
    survives(|number| format!("ib9.{number:04x}: transmit timeout: latency 1000 msecs"));
}
