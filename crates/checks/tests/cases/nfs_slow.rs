//! Slow small operations, and the busy or idle mounts that are no fault.

use crate::bench::*;

const SLOW: &str = "nfs_slow";
const PERIOD: u64 = 30;

fn started() -> Bench {
    Bench::started(mounting([Mount::rdma("/data"), Mount::rdma("/home")]))
}

/// Polls for this many minutes, with 20 GETATTRs on `/data` before each poll.
fn waiting(bench: &mut Bench, minutes: u64, queue_ms: u64, round_trip_ms: u64) -> &mut Bench {
    bench.run(minutes * 2, PERIOD, |host| _ = host.mounts[0].call("GETATTR", 20, queue_ms, round_trip_ms))
}

#[test]
fn slow_replies_are_put_down_to_the_server_and_end_when_they_are_fast() {
    let mut bench = started();
    waiting(&mut bench, 4, 0, 411).quiet();
    waiting(&mut bench, 2, 0, 411).only(&["nfs_slow /data"]);
    let found = bench.is(SLOW, "/data", Warning).says("411 ms for the server").advises("ping -c5 10.0.0.1").0;
    assert_eq!(found.fact("lies_in"), Some("server"));
    waiting(&mut bench, 3, 0, 1).quiet();
}

#[test]
fn a_long_queue_is_put_down_to_the_client() {
    let mut bench = started();
    let found = waiting(&mut bench, 6, 300, 2).is(SLOW, "/data", Warning).says("300 ms in this client").0;
    assert_eq!((found.fact("waits_in"), found.fact("lies_in")), (Some("client"), None));
}

#[test]
fn far_slower_than_before_is_a_fault_below_the_limit_and_lasts() {
    let with_past = |round_trip_ms| {
        let mut host = mounting([Mount::rdma("/data")]);
        host.mounts[0].call("LOOKUP", 10_000, 0, round_trip_ms);
        Bench::started(host)
    };
    let mut bench = with_past(1);
    waiting(&mut bench, 6, 0, 40).is(SLOW, "/data", Warning).says("ms before");
    waiting(&mut bench, 10, 0, 40).is(SLOW, "/data", Warning);
    // It has always been that slow, or is still fast enough for anyone.
    waiting(&mut with_past(30), 6, 0, 40).quiet();
    waiting(&mut with_past(0), 6, 0, 10).quiet();
}

#[test]
fn large_transfers_excuse_it_only_if_they_can_be_what_it_waits_for() {
    // The mount that transfers, the MiB before each poll, and the milliseconds that each takes.
    for (mount, mebibytes, transfer_ms, status) in
        [(0, 30_000, 300, Ok), (1, 30_000, 300, Ok), (0, 30, 400, Warning), (0, 30_000, 2, Warning)]
    {
        let mut bench = started();
        bench.host.mounts[mount].latency = Duration::ZERO;
        bench.run(12, PERIOD, |host| {
            host.mounts[0].call("GETATTR", 20, 350, 50);
            host.mounts[mount].written_bytes += mebibytes << 20;
            host.mounts[mount].call("WRITE", 0, 0, 0).round_trip_ms += mebibytes * transfer_ms;
        });
        bench.is(SLOW, "/data", status);
    }
}

#[test]
fn an_idle_mount_and_one_long_wait_are_quiet() {
    let mut bench = started();
    bench.run(14, PERIOD, |host| _ = host.mounts[0].call("GETATTR", 1, 0, 900)).quiet();
    bench.is(SLOW, "/data", Ok).says("idle");
    bench.host.mounts[0].call("GETATTR", 50, 0, 60_000);
    for _ in 0..7 {
        waiting(&mut bench, 1, 0, 1).quiet();
    }
}

#[test]
fn a_server_that_is_far_away_can_have_its_own_limit() {
    let mut bench = started();
    bench.configure("[[checks.nfs_slow.for]]\nsubject = '/data'\nmilliseconds = 500");
    waiting(&mut bench, 6, 0, 411).quiet();
}

#[test]
fn it_cannot_tell_from_one_look() {
    let mut bench = started();
    bench.edit(|host| _ = host.mounts[0].call("GETATTR", 500, 0, 411)).once().skips(SLOW, "needs history");
    bench.put("mountstats", EIO).once().is(SLOW, "mounts", Unknown);
}
