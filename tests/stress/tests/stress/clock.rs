//! A wall clock that is stepped, as by NTP or on a board with a flat battery.

use std::fs;
use std::path::Path;

use fabricwatch_testkit::{skip, wait_for};

use crate::rig::{both_ways, host, ready};
use crate::watch::Watch;

const YEAR: i64 = 365 * 86_400;

#[test]
fn a_step_neither_raises_nor_clears_a_fault() {
    let library = format!("/usr/lib/{}-linux-gnu/faketime/libfaketimeMT.so.1", std::env::consts::ARCH);
    if !Path::new(&library).exists() {
        return skip("libfaketime is not installed");
    }
    both_ways(&host(), |rig| {
        let step = |seconds: i64| rig.write("/clock", format!("{seconds:+}\n"));
        step(0);
        let mut command = rig.serve(&format!("export LD_PRELOAD={library}"));
        command.env("FAKETIME_TIMESTAMP_FILE", rig.path("/clock"));
        let daemon = ready(command.envs([("FAKETIME_NO_CACHE", "1"), ("FAKETIME_DONT_FAKE_MONOTONIC", "1")]));

        // Of all faults, flapping alone is remembered by the wall clock.
        rig.write("/sys/class/infiniband/mlx5_1/ports/1/counters/link_downed", "20\n");
        let faults = || {
            let scrape = daemon.get("/metrics");
            let fault = |line: &&str| line.starts_with("fabric_check_status") && !line.ends_with(" 0");
            scrape.lines().filter(fault).map(String::from).collect::<Vec<_>>()
        };
        let before = wait_for("flapping", || Some(faults()).filter(|f| f.concat().contains("port_flapping")));

        let time = || daemon.value("fabric_last_poll_timestamp_seconds").unwrap() as i64;
        let start = time();
        for offset in [86_400, -86_400, 20 * YEAR, -20 * YEAR, 86_400 - start, 0] {
            step(offset);
            wait_for("the step", || ((time() - start - offset).abs() < 3600).then_some(()));
            daemon.wait_polls(8);
            daemon.get("/");
            assert_eq!(faults(), before, "after a step to {offset:+} s");
        }
        assert!(fs::exists(rig.beside("state/state.json")).unwrap());
        rig.assert_survived(daemon);
    });
}
