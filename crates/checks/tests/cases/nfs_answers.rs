//! `nfs_server_unreachable`, on answers that the real source replays.

use crate::bench::*;

const CHECK: &str = "nfs_server_unreachable";
const ANSWERED: &str = r#"{"answered": {"round_trip": {"secs": 0, "nanos": 90000}}}"#;

fn probing(mounts: impl IntoIterator<Item = Mount>) -> Bench {
    let mut bench = Bench::new(mounting(mounts));
    bench.probes_nfs_servers = true;
    answers(&mut bench, ANSWERED).poll();
    bench
}

fn answers<'a>(bench: &'a mut Bench, json: &str) -> &'a mut Bench {
    bench.edit(|host| _ = host.file(&fabricwatch_collect::nfs::recorded_answer("10.0.0.1:20049"), json))
}

#[test]
fn a_server_that_fails_twice_is_at_fault_for_all_its_mounts() {
    for (answer, status, words, advice) in [
        (r#""refused""#, Critical, "refuses RDMA connections on port 20049", "echo 'rdma 20049'"),
        (r#""silent""#, Critical, "does not answer over RDMA", "`fabricwatch ping 10.0.0.1`"),
        (r#""unresolved""#, Critical, "cannot be found", "the route to it"),
        (r#""no_reply""#, Warning, "does not answer NFS calls", "nfsd threads"),
    ] {
        let mut bench = probing([Mount::rdma("/data"), Mount::rdma("/home")]);
        bench.quiet().is(CHECK, "/home", Ok);
        answers(&mut bench, answer).after(60).quiet().after(60);
        bench.is(CHECK, "/data", status).says(words).advises(advice);
        bench.pages(&["nfs_server_unreachable /data"]);
        answers(&mut bench, ANSWERED).after(60).after(60).quiet();
    }
}

#[test]
fn a_restart_between_two_calls_is_no_fault() {
    let mut bench = probing([Mount::rdma("/data")]);
    answers(&mut bench, r#""refused""#).after(60).run(10, PERIOD, |_| {}).quiet();
    answers(&mut bench, ANSWERED).after(10).quiet().after(60).quiet();
}

#[test]
fn a_dead_port_of_this_host_is_the_cause() {
    let mut bench = probing([Mount::rdma("/data")]);
    answers(&mut bench, r#""unresolved""#).edit(|host| host.port(0).state = State::Down).after(60).after(60);
    bench.is(CHECK, "/data", Critical).caused_by("port_down");
}

#[test]
fn without_an_answer_it_says_why() {
    Bench::started(mounting([Mount::rdma("/data")])).skips(CHECK, "`nfs_servers` under [probe]");
    probing([Mount::tcp("/data")]).skips(CHECK, "an RDMA mount");
    let mut bench = probing([Mount::rdma("/data")]);
    answers(&mut bench, "{").after(60).after(60).is(CHECK, "/data", Unknown).says("damaged");
}
