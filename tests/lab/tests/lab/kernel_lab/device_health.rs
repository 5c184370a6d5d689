//! What a driver says about its own adapter, through the real kernel's devlink, hwmon and ethtool. fabricwatch
//! runs without privileges throughout.

use fabricwatch_lab::{Adapter, Guest, Machine, Metrics, User};
use fabricwatch_model::Status::{self, Critical, Ok, Warning};
use fabricwatch_model::{Finding, Report};

const FAULT: &str = "device_fault";

#[test]
fn device_health() {
    Machine::new().with_steady_clock().with_adapter().run(|guest| {
        guest.stub_adapter();
        assert_eq!(guest.check(User::Nobody).status, Ok, "a driver without devlink is no fault");
        guest.sh("insmod /lab/labhealth.ko");
        failed_recovery(guest);
        heat(guest);
        guest.sh("modprobe rdma_rxe; insmod /lab/labnic.ko; ip link set nic0 up
            ip address add 192.0.2.1/24 dev nic0; rdma link add rxe2 type rxe netdev nic0");
        link_down_reason(guest);
        new_errors(guest);
    });
}

fn set(guest: &Guest, control: &str, value: &str) {
    guest.write(&format!("/sys/kernel/debug/labhealth/{control}"), value);
}

#[track_caller]
fn check(guest: &Guest, id: &str, subject: &str, status: Status) -> Finding {
    let report = guest.check(User::Nobody);
    let finding = report.finding(id, subject).unwrap_or_else(|| panic!("no {id}: {:?}", report.skipped));
    guest.log(format_args!("{}: {}", finding.summary, finding.remedy));
    assert_eq!(finding.status, status, "{finding:#?}");
    finding.clone()
}

fn failed_recovery(guest: &Guest) {
    set(guest, "fw_fatal", "1");
    set(guest, "recovery_fails", "1");
    set(guest, "fw_fatal", "1");
    let finding = check(guest, FAULT, Adapter::DEVICE, Critical);
    assert!(finding.summary.starts_with("The firmware failed and has not recovered"), "{finding:#?}");
    agrees_with_devlink(guest, [(0, 0), (2, 1)]);

    guest.sh("fabricwatch capture /tmp/capture.tar.gz");
    set(guest, "recovery_fails", "0");
    guest.follow_remedy(&finding, "devlink health recover");
    assert!(!check(guest, FAULT, Adapter::DEVICE, Ok).note, "old totals are no fault");

    let replayed = guest.try_sh(User::Root, "fabricwatch check --format json --from /tmp/capture.tar.gz");
    let replayed: Report = serde_json::from_str(&replayed.stdout).unwrap();
    assert_eq!(replayed.finding(FAULT, Adapter::DEVICE), Some(&finding));

    set(guest, "fw", "1");
    assert!(check(guest, FAULT, Adapter::DEVICE, Ok).note, "a reporter that cannot recover stays failed");
    agrees_with_devlink(guest, [(1, 0), (2, 2)]);
}

/// `expected` has the errors and recoveries of `fw` and `fw_fatal`.
fn agrees_with_devlink(guest: &Guest, expected: [(u32, u32); 2]) {
    let theirs = guest.try_sh(User::Nobody, "devlink -j health show").stdout;
    let theirs: serde_json::Value = serde_json::from_str(&theirs).unwrap();
    let handle = format!("pci/{}", Adapter::PCI_ADDRESS);
    let theirs = theirs["health"][&handle].as_array().unwrap();
    let metrics = Metrics { text: guest.try_sh(User::Nobody, "fabricwatch metrics").stdout };
    for (name, (errors, recoveries)) in ["fw", "fw_fatal"].into_iter().zip(expected) {
        let reporter = theirs.iter().find(|reporter| reporter["reporter"] == name).unwrap();
        let labels = [("handle", handle.as_str()), ("reporter", name)];
        let ours = |what: &str| metrics.value(&format!("fabric_device_reporter_{what}"), &labels);
        assert_eq!(ours("healthy") == 1.0, reporter["state"] == "healthy", "{reporter}");
        assert_eq!([ours("errors_total"), ours("recoveries_total")], [errors, recoveries].map(f64::from));
        assert_eq!([&reporter["error"], &reporter["recover"]], [errors, recoveries], "{reporter}");
    }
}

fn heat(guest: &Guest) {
    set(guest, "millidegrees", "106000");
    let finding = check(guest, FAULT, Adapter::DEVICE, Critical);
    assert_eq!(finding.summary, "The adapter is at 106 °C, and has reached its limit of 105 °C");
    set(guest, "millidegrees", "60000");
    check(guest, FAULT, Adapter::DEVICE, Ok);
}

fn link_down_reason(guest: &Guest) {
    guest.sh("ip link set nic0 carrier off");
    guest.wait_until("the port is down", || {
        guest.read("/sys/class/infiniband/rxe2/ports/1/state").contains("DOWN")
    });
    let theirs = guest.try_sh(User::Nobody, "ethtool nic0").stdout;
    assert!(theirs.contains("Link detected: no (Autoneg, FEC mismatch during override)"), "{theirs}");
    let finding = check(guest, "port_down", "rxe2/1", Critical);
    assert_eq!(finding.fact("driver_reason"), Some("the two ends use different FEC modes"));
    guest.sh("ip link set nic0 carrier on");
    guest.wait_until("the port is up", || {
        guest.read("/sys/class/infiniband/rxe2/ports/1/state").contains("ACTIVE")
    });
}

/// What only a daemon sees: a firmware error that is over at once, and blocks that FEC keeps losing.
fn new_errors(guest: &Guest) {
    const SIGNAL: &str = "port_signal_degraded";
    let daemon = guest.daemon("");
    daemon.wait_for("port_down", "rxe2/1", Ok);
    daemon.wait_for(FAULT, Adapter::DEVICE, Ok);
    daemon.wait_for(SIGNAL, "rxe2/1", Ok);
    set(guest, "fw_fatal", "1");
    guest.write("/sys/kernel/debug/labnic/lost_blocks_per_read", "40");
    let finding = daemon.wait_for(FAULT, Adapter::DEVICE, Critical);
    assert!(
        finding.summary.contains("had 1 error") && finding.summary.contains("and recovered"),
        "{finding:#?}"
    );
    assert!(daemon.wait_for(SIGNAL, "rxe2/1", Warning).summary.contains("damaged blocks"));

    guest.write("/sys/kernel/debug/labnic/lost_blocks_per_read", "0");
    daemon.reload("[checks.device_fault]\nwindow = '1s'\n[checks.port_signal_degraded]\nwindow = '1s'");
    daemon.wait_for(FAULT, Adapter::DEVICE, Ok);
    daemon.wait_for(SIGNAL, "rxe2/1", Ok);
    daemon.stop();
}
