//! A stale mount pages, and nothing that only looks like one does.

use crate::bench::*;

const STALE: &str = "nfs_stale";

fn started() -> Bench {
    Bench::started(mounting([Mount::rdma("/data")]))
}

/// Polls for this many seconds, with the same calls before each poll.
fn using(bench: &mut Bench, seconds: u64, calls: impl Fn(&mut Mount)) -> &mut Bench {
    bench.run(seconds / 15, 15, |host| calls(&mut host.mounts[0]))
}

/// An NFSv4 session outlives its export.
fn withdrawn(mount: &mut Mount) {
    mount.fail("GETATTR", 3);
    mount.call("SEQUENCE", 1, 0, 1);
}

fn stale() -> Bench {
    let mut bench = started();
    using(&mut bench, 105, withdrawn).quiet();
    using(&mut bench, 45, withdrawn).pages(&["nfs_stale /data"]);
    bench
}

#[test]
fn a_withdrawn_export_is_critical_until_something_succeeds() {
    let mut bench = stale();
    bench.is(STALE, "/data", Critical).says("10.0.0.1 refused 24 requests").advises("list /export/data");
    using(&mut bench, 15, |mount| _ = mount.call("GETATTR", 1, 0, 1)).quiet().is(STALE, "/data", Ok);
}

#[test]
fn it_is_found_when_only_df_uses_the_mount() {
    for operation in ["STATFS", "FSSTAT"] {
        using(&mut started(), 150, |mount| _ = mount.fail(operation, 1)).pages(&["nfs_stale /data"]);
    }
}

#[test]
fn it_is_found_with_a_poll_every_minute() {
    let mut bench = Bench::new(mounting([Mount::rdma("/data")]));
    bench.options.interval = Duration::from_secs(60);
    bench.run(4, 60, |host| withdrawn(&mut host.mounts[0])).pages(&["nfs_stale /data"]);
}

#[test]
fn it_stands_when_programs_give_up_and_ends_with_a_new_mount() {
    let mut bench = stale();
    using(&mut bench, 300, |_| {}).stop().poll().poll().is(STALE, "/data", Critical).unconfirmed();
    bench.host.mounts[0].mounted_at = bench.host.uptime;
    bench.poll().quiet();
}

#[test]
fn missing_files_denied_access_and_requests_without_a_reply_are_quiet() {
    let lookalikes: [fn(&mut Mount); 3] = [
        |mount| _ = mount.fail("LOOKUP", 500),
        |mount| _ = mount.fail("OPEN", 500),
        // As with a Kerberos ticket that has run out.
        |mount| mount.fail("GETATTR", 5).unanswered += 5,
    ];
    for calls in lookalikes {
        using(&mut started(), 180, calls).quiet().is(STALE, "/data", Ok);
    }
}

#[test]
fn a_deleted_file_on_a_mount_that_otherwise_works_is_quiet() {
    for works in ["READ", "READDIR", "STATFS"] {
        let mut bench = started();
        for _ in 0..3 {
            bench.host.mounts[0].call(works, 1, 0, 1);
            using(&mut bench, 90, |mount| _ = mount.fail("GETATTR", 1000)).quiet();
        }
    }
}

#[test]
fn one_burst_of_failures_on_an_idle_mount_is_quiet() {
    let mut bench = started();
    using(&mut bench, 15, withdrawn);
    using(&mut bench, 150, |_| {});
    using(&mut bench, 15, |mount| _ = mount.fail("GETATTR", 1000)).quiet();
    using(&mut bench, 60, |_| {}).quiet();
}

#[test]
fn it_cannot_tell_from_totals_or_without_a_count_of_errors() {
    let mut bench = started();
    bench.once().is(STALE, "/data", Ok);
    bench.edit(|host| _ = host.mounts[0].fail("GETATTR", 1000)).once().skips(STALE, "needs history");

    let Some(Node::File(table)) = bench.host.tree().get("/proc/self/mountstats").cloned() else { panic!() };
    let table = String::from_utf8(table).unwrap();
    let head = table.split_once("per-op statistics").unwrap().0;
    let before_linux_5_3 = format!("{head}per-op statistics\n\tGETATTR: 9 9 0 900 900 0 4 5");
    bench.put("mountstats", file(&before_linux_5_3)).once().skips(STALE, "Linux 5.3");
    bench.mend().put("mountstats", EIO).once().is(STALE, "mounts", Unknown);
}
