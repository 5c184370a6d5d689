use crate::roce::*;

const BYPASSED: &str = "rdma_bypassed";
const GB: u64 = 1_000_000_000;

/// Bytes a second, as the port and as its interface count them.
fn flowing(port: u64, interface: u64) -> impl FnMut(&mut Host) {
    move |host| {
        *host.port(0).counters.entry("port_xmit_data".into()).or_default() += port * PERIOD / 4;
        host.interface(0).transmit_bytes += interface * PERIOD;
    }
}

#[test]
fn tcp_on_a_port_that_is_meant_for_rdma_is_a_fault() {
    let mut bench = expecting(roce(), &expect("carries_rdma = true"));
    found(bench.run_for(30, flowing(0, 20_000)), BYPASSED, PORT, Ok);
    found(bench.run_for(10, flowing(0, 10 * GB)), BYPASSED, PORT, Ok);
    found(bench.run_for(30, flowing(1000, GB)), BYPASSED, PORT, Warning);
    found(bench.run_for(10, flowing(GB, GB)), BYPASSED, PORT, Ok);
}

#[test]
fn ceph_is_an_intent_that_the_configuration_can_overrule() {
    let report = |host, expect: &str| expecting(host, expect).run_for(40, flowing(0, GB)).clone();
    let finding = found(&report(crate::ceph::configured(""), ""), BYPASSED, PORT, Warning);
    assert!(finding.summary.starts_with("RDMA carries 0 Gb/s and the kernel stack"), "{}", finding.summary);
    assert_eq!(finding.fact("source"), Some("file"));
    skipped(&report(crate::ceph::configured(""), &expect("carries_rdma = false")), BYPASSED);
    skipped(&report(roce(), ""), BYPASSED);
}

#[test]
fn ipoib_does_not_pass_for_rdma() {
    let report = |port| {
        expecting(Host::new([Adapter::infiniband(0)]), &expect("carries_rdma = true"))
            .run_for(40, flowing(port, GB))
            .clone()
    };
    found(&report(GB + GB / 30), BYPASSED, PORT, Warning);
    found(&report(2 * GB), BYPASSED, PORT, Ok);
}

#[test]
fn without_counters_or_history_it_cannot_tell() {
    let mut host = roce();
    assert_eq!(
        skipped(&once(&host, &expect("carries_rdma = true")), BYPASSED),
        "needs history from a running daemon"
    );
    replace(&mut host, "/counters/", EIO);
    found(&once(&host, &expect("carries_rdma = true")), BYPASSED, PORT, Unknown);
}
