//! NVMe over Fabrics: lost RDMA paths, and the memory of those that the kernel has deleted.

use fabricwatch_simhost::NvmeController as Path;

use crate::bench::*;

const FALLBACK: &str = "nvme_rdma_fallback";
const NQN: &str = "nqn.2024-01.org.example:data";
const FAULT: &str = "nvme_rdma_fallback nqn.2024-01.org.example:data";

fn connected(paths: impl IntoIterator<Item = Path>) -> Bench {
    Bench::started(Host { nvme: paths.into_iter().collect(), ..roce() })
}

fn reconnecting(path: Path) -> Path {
    Path { state: "connecting", ..path }
}

#[test]
fn a_move_to_tcp_is_critical_until_rdma_is_back() {
    let mut bench = connected([Path::rdma(NQN), Path::tcp(NQN)]);
    bench.is(FALLBACK, NQN, Ok);
    bench.edit(|host| host.nvme[0].state = "connecting").after_details().quiet().settle().pages(&[FAULT]);
    bench
        .is(FALLBACK, NQN, Critical)
        .says("runs on TCP; nvme0 cannot connect to 10.0.0.1")
        .gap("tcp", "rdma");
    bench.edit(|host| host.nvme[0].state = "live").settle().quiet();
}

#[test]
fn one_look_without_a_baseline_finds_it() {
    let host = Host { nvme: vec![reconnecting(Path::rdma(NQN))], ..roce() };
    Bench::new(host).once().is(FALLBACK, NQN, Critical).says("no working path");
}

#[test]
fn a_deleted_controller_is_remembered_over_a_reboot_until_it_is_accepted() {
    let mut bench = connected([Path::tcp(NQN), Path::rdma(NQN)]);
    bench.edit(|host| host.nvme.truncate(1)).reboot().poll().after(600).settle();
    bench
        .is(FALLBACK, NQN, Critical)
        .from("memory")
        .advises(&format!("nvme connect --transport=rdma --nqn={NQN} --traddr=10.0.0.1 --trsvcid=4420"))
        .advises(&format!("fabricwatch accept {NQN}"));
    bench.accept(Some(NQN)).quiet().stop().settle().does_not_mention(FALLBACK);
}

#[test]
fn a_subsystem_that_is_gone_is_critical_only_if_it_was_seen_to_fail() {
    let mut bench = connected([Path::rdma(NQN)]);
    bench.edit(|host| host.nvme.clear()).settle().is(FALLBACK, NQN, Warning).says("no longer connected");
    bench.accept(None).quiet();

    // The daemon starts during the outage.
    let mut bench = connected([reconnecting(Path::rdma(NQN))]);
    bench.settle().after_details().edit(|host| host.nvme.clear()).stop().settle();
    bench.is(FALLBACK, NQN, Critical).says("was deleted");
}

#[test]
fn discovery_tcp_by_request_and_a_first_attempt_that_fails_are_quiet() {
    let well_known = Path { kind: None, ..Path::rdma("nqn.2014-08.org.nvmexpress.discovery") };
    let named = Path { kind: Some("discovery"), ..Path::rdma("nqn.2024-01.org.example:finder") };
    let mut bench = connected([Path::tcp(NQN), well_known, named]);
    bench.edit(|host| host.nvme.iter_mut().for_each(|path| path.state = "connecting"));
    bench.settle().quiet().does_not_mention(FALLBACK);
    bench.edit(|host| host.nvme = vec![reconnecting(Path::rdma(NQN))]).after_details();
    bench.edit(|host| host.nvme.clear()).settle().quiet();
}

#[test]
fn losing_one_of_two_rdma_paths_is_a_note() {
    let second = Path { address: "traddr=10.0.1.1,trsvcid=4420".into(), ..Path::rdma(NQN) };
    let mut bench = connected([Path::rdma(NQN), second]);
    bench.edit(|host| host.nvme.truncate(1)).settle().is(FALLBACK, NQN, Ok).note().says("10.0.1.1 is lost");
    assert!(!bench.accept(Some(NQN)).is(FALLBACK, NQN, Ok).0.note);
}

#[test]
fn a_dead_port_or_a_dead_server_is_one_page() {
    let mut bench = connected([Path::rdma(NQN), Path::rdma("nqn.2024-01.org.example:logs")]);
    let fail = |host: &mut Host| host.nvme.iter_mut().for_each(|path| path.state = "connecting");
    bench.edit(fail).settle().pages(&[FAULT]);
    bench
        .edit(|host| host.port(0).state = State::Down)
        .settle()
        .is(FALLBACK, NQN, Critical)
        .caused_by("port_down");
}

#[test]
fn what_cannot_be_read_is_unknown_and_is_not_accepted() {
    let mut bench = connected([Path::rdma(NQN)]);
    bench.edit(|host| host.nvme[0].state = "resetting").settle().skips(FALLBACK, "being reset");
    bench.put("nvme0/state", EIO).settle().is(FALLBACK, "NVMe subsystems", Unknown);
    bench.accept(None).mend().edit(|host| host.nvme.clear()).settle().only(&[FAULT]);
}

#[test]
fn volumes_that_come_and_go_can_be_ignored_and_do_not_fill_the_baseline() {
    let volume = |number| Path::rdma(&format!("nqn.2024-01.org.example:pvc-{number}"));
    let mut bench = connected((0..1024).map(volume));
    bench.configure("[[ignore]]\ncheck = 'nvme_rdma_fallback'\nsubject = 'nqn.*:pvc-*'");
    bench.edit(|host| host.nvme = vec![Path::rdma(NQN)]).settle().quiet();
    let stored = serde_json::to_value(&bench.baseline().nvme).unwrap();
    assert_eq!(stored["subsystems"].as_object().unwrap().len(), 1024);
    bench.edit(|host| host.nvme.clear()).settle().only(&[FAULT]);
}
