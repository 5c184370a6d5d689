use crate::roce::*;

const CEPH: &str = "ceph_rdma_config";
const OWN: &str = "0000:0000:0000:0000:0000:ffff:0a00:0007";

/// `options` go without their prefix, one to a line.
pub fn configured(options: &str) -> Host {
    let options: String = options.lines().map(|line| format!("ms_async_rdma_{line}\n")).collect();
    let mut host = roce();
    host.file("/etc/ceph/ceph.conf", format!("[global]\nms type = async+rdma\n{options}"));
    host
}

fn judged(options: &str, subject: &str, status: Status) -> Finding {
    found(&once(&configured(options), ""), CEPH, subject, status)
}

#[test]
fn a_missing_or_dead_port_is_critical() {
    assert!(judged("device_name = mlx5_4", "mlx5_4/1", Critical).remedy.contains("device_name = mlx5_0"));
    assert_eq!(
        judged("port_num = 2", "mlx5_0/2", Critical).fact("expected_from"),
        Some("/etc/ceph/ceph.conf:3")
    );
    let mut host = configured("");
    host.port(0).state = State::Down;
    let finding = found(&once(&host, ""), CEPH, PORT, Critical);
    assert_eq!(finding.caused_by.unwrap().check, "port_down");
    host.adapters.clear();
    found(&once(&host, ""), CEPH, "ceph", Critical);
}

#[test]
fn a_wrong_gid_comes_with_the_right_one() {
    for (options, index) in [
        ("gid_idx = 7", 3),
        ("gid_idx = 2\nroce_ver = 1", 3),
        ("gid_idx = 3\nroce_ver = 0", 2),
        ("local_gid = 0000:0000:0000:0000:0000:ffff:0a00:0008", 3),
        ("local_gid = ::ffff:10.0.0.7", 3),
        (&format!("local_gid = {OWN}\ngid_idx = 1"), 3),
    ] {
        let finding = judged(options, PORT, Critical);
        assert!(finding.remedy.contains(&format!("gid_idx = {index}`")), "{options}: {finding:#?}");
        assert_eq!(finding.remedy.contains(OWN), options.contains("local_gid"));
    }
}

#[test]
fn sound_settings_are_quiet() {
    for options in
        ["gid_idx = 3", "gid_idx = 2", "gid_idx = 3\nroce_ver = 1", "gid_idx = 7\ncm = true\ntype = iwarp"]
    {
        assert!(!judged(options, PORT, Ok).note, "{options}");
    }
    for options in ["", &format!("local_gid = {OWN}")] {
        let finding = judged(options, PORT, Ok);
        assert!(finding.note && finding.remedy.contains("gid_idx = 3"), "{finding:#?}");
    }
    let mut host = roce();
    host.file("/etc/ceph/ceph.conf", "[global]\n# ms_type = async+rdma\nms_async_rdma_device_name = gone\n");
    assert_eq!(skipped(&once(&host, ""), CEPH), "Ceph is not configured to use RDMA");
}

#[test]
fn a_slot_that_passes_to_another_address_is_noticed_until_accepted() {
    let mut bench = expecting(configured("gid_idx = 3"), "");
    found(bench.run_for(35, |_| {}), CEPH, PORT, Ok);
    addresses(&mut bench.host, &["10.9.9.9"]);
    found(bench.run_for(35, |_| {}), CEPH, PORT, Ok);
    addresses(&mut bench.host, &["10.9.9.9", "10.0.0.7"]);
    let finding = found(bench.run_for(35, |_| {}), CEPH, PORT, Critical);
    assert_eq!((finding.fact("source"), &finding.evidence["right_index"]), (Some("memory"), &5.into()));

    // It outlives a restart.
    bench.stop().poll().is(CEPH, PORT, Critical);
    bench.accept(Some(PORT));
    found(bench.run_for(35, |_| {}), CEPH, PORT, Ok);
}

#[test]
fn what_cannot_be_read_is_not_judged() {
    judged("gid_idx = three", "ceph", Unknown);
    let mut host = configured("gid_idx = 3");
    replace(&mut host, "/gids/3", EIO);
    found(&once(&host, ""), CEPH, PORT, Unknown);
    replace(&mut host, "ceph.conf", EIO);
    found(&once(&host, ""), CEPH, "ceph", Unknown);
}
