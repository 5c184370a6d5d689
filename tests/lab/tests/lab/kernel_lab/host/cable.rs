//! Faults of the wire between two Soft-RoCE devices.

use fabricwatch_lab::Guest;
use fabricwatch_model::Status::{Critical, Ok, Warning};

const PORT: &str = "rxe1/1";
const TRANSPORT: &str = "rdma_transport_errors";
/// The default window would keep the warning for five minutes.
const SHORT_WINDOW: &str = "[checks.rdma_transport_errors]\nwindow = '10s'";

/// Each loss is far shorter than a poll.
pub fn flaps(guest: &Guest) {
    const FLAPPING: &str = "port_flapping";
    // The guest has only just booted. The hold is the default, which the lab's short interval would scale down.
    let config = "[checks.port_down]\nhold = '10s'\n[checks.port_flapping]\nboot_grace = '0s'\n";
    let daemon = guest.daemon(config);
    daemon.wait_for(FLAPPING, PORT, Ok);
    guest.write("/tmp/flaps", &"link set sw1 down\nlink set sw1 up\n".repeat(3));
    for (losses, status) in [(3, Warning), (6, Critical)] {
        guest.sh("ip -batch /tmp/flaps");
        daemon.wait_for(FLAPPING, PORT, status);
        assert_eq!(daemon.fresh_report().finding(FLAPPING, PORT).unwrap().evidence["losses"], losses);
    }
    daemon.assert_no_fault_but(&[FLAPPING]);
    daemon.stop();

    let daemon = guest.daemon(config);
    let report = daemon.report();
    let faults: Vec<_> =
        report.problems().map(|f| (f.check.as_str(), f.subject.as_str(), f.status)).collect();
    assert_eq!(faults, [(FLAPPING, PORT, Critical)], "the losses outlast a restart");
    daemon.reload(&format!("{config}window = '5s'"));
    daemon.wait_for(FLAPPING, PORT, Ok);
    daemon.wait_until_healthy();
    daemon.stop();
}

pub fn loses_packets(guest: &Guest) {
    // The server fetches what a client writes with RDMA reads, so it is the one that has to ask again.
    const PORT: &str = "rxe0/1";
    let daemon = guest.daemon(SHORT_WINDOW);
    daemon.wait_for(TRANSPORT, PORT, Ok);
    guest.lose_packets(3);
    let writer = guest.spawn(
        "until [ -e /tmp/enough ]; do dd if=/dev/zero of=/mnt/a/file bs=64K count=4 oflag=direct status=none; done",
    );
    let finding = daemon.wait_for(TRANSPORT, PORT, Warning);
    assert!(finding.evidence["retransmissions"].as_u64() >= Some(10), "{finding:#?}");

    guest.lose_packets(0);
    guest.write("/tmp/enough", "");
    writer.finish();
    daemon.wait_for(TRANSPORT, PORT, Ok);
    daemon.wait_until_healthy();
    daemon.assert_no_fault_but(&[TRANSPORT]);
    daemon.stop();
}

pub fn is_pulled_under_a_mount(guest: &Guest) {
    const STALLED: &str = "nfs_transport_stalled";
    let daemon = guest.daemon(SHORT_WINDOW);
    daemon.wait_for(STALLED, "/mnt/a", Ok);
    guest.pull_cable();
    let writer = guest.spawn("dd if=/dev/zero of=/mnt/a/file bs=4K count=1 conv=fsync status=none");

    let down = daemon.wait_for("port_down", PORT, Critical);
    assert_eq!((down.fact("actual"), down.fact("expected")), (Some("down"), Some("up")));
    daemon.wait_for(STALLED, "/mnt/a", Critical);
    // The daemon still polls beside a mount that hangs whoever touches it.
    let report = daemon.fresh_report();
    let pages: Vec<_> = report.problems().filter(|f| f.status == Critical && f.caused_by.is_none()).collect();
    assert_eq!(pages, [&down], "one cable is one page");
    assert_eq!(report.findings[0], down);
    assert_eq!(report.finding(STALLED, "/mnt/a").unwrap().caused_by, Some(down.id()));

    guest.plug_cable();
    daemon.wait_for("port_down", PORT, Ok);
    writer.finish();
    daemon.wait_for(STALLED, "/mnt/a", Ok);
    daemon.wait_until_healthy();
    // The queue pair really runs out of retries.
    daemon.assert_no_fault_but(&["port_down", STALLED, TRANSPORT]);
    daemon.stop();
}
