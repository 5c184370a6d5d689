//! What the state file carries from one daemon to the next.

use fabricwatch_lab::{Adapter, Guest, User};
use fabricwatch_model::Status::{Critical, Ok};

const DEGRADED: &str = "port_rate_degraded";
const RENAMED: &str = "ibp1s0/1";
/// `IB_WIDTH_2X` and `IB_SPEED_QDR`.
const TWO_LANES: u8 = 16;
const QDR: u8 = 4;

pub fn half_rate_after_a_rename(guest: &Guest, card: &Adapter) {
    let daemon = guest.daemon("");
    assert!(daemon.wait_for(DEGRADED, Adapter::PORT, Ok).summary.contains("100 Gb/s"));
    daemon.stop();

    card.set("width", TWO_LANES);
    guest.sh(&format!("rdma dev set {} name ibp1s0", Adapter::DEVICE));
    let daemon = guest.daemon("");
    let finding = daemon.wait_for(DEGRADED, RENAMED, Critical);
    assert!(finding.fact("actual").unwrap().starts_with("50 Gb/s"), "{finding:#?}");
    assert!(finding.fact("expected").unwrap().starts_with("100 Gb/s"), "{finding:#?}");
    assert_eq!(finding.fact("source"), Some("memory"));
    daemon.assert_no_fault_but(&[DEGRADED]);

    guest.follow_remedy(&finding, "fabricwatch accept");
    assert_eq!(daemon.report().status, Ok, "accept returns once the daemon has judged again");
    daemon.stop();

    // With no daemon, the state file has the accepted rate. Root's `accept` leaves it fit for the daemon's user.
    card.set("speed", QDR);
    let report = guest.check(User::Nobody);
    let finding = report.finding(DEGRADED, RENAMED).unwrap();
    assert!(finding.status == Critical && finding.fact("expected").unwrap().starts_with("50 Gb/s"));
    guest.follow_remedy(finding, "fabricwatch accept");
    assert_eq!(guest.check(User::Nobody).status, Ok);
}
