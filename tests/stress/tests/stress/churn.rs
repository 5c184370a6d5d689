//! Devices, interfaces and mounts that come and go, at any moment of a poll.

use fabricwatch_simhost::{Adapter, Host, Mount};
use fabricwatch_testkit::wait_for;

use crate::rig::{WITNESS, both_ways, ready};
use crate::watch::{Watch, value};

pub const FAST: [&str; 3] = ["serve", "--interval", "1ms"];

/// The host after this many changes. No name of a device, interface or mount comes twice, so a table that never
/// forgets one keeps growing. Only the RDMA mount point recurs: up to 4,096 of those are remembered on purpose.
pub fn generation(number: u32) -> Host {
    let mut host = Host::new([Adapter::infiniband(0)]);
    if number % 3 != 2 {
        let mut adapter = if number.is_multiple_of(3) { Adapter::infiniband(1) } else { Adapter::roce(2) };
        adapter.name = format!("hca{number}");
        let interface = &mut adapter.ports[0].interfaces[0];
        (interface.name, interface.index) = (format!("net{number}"), 100 + number);
        host.adapters.push(adapter);
        host.mounts =
            vec![Mount::rdma(&format!("/job/{}", number % 100)), Mount::fallback(&format!("/tmp/{number}"))];
    }
    host
}

#[test]
fn the_witness_is_in_every_scrape_and_the_last_state_is_found() {
    both_ways(&generation(0), |rig| {
        let daemon = ready(&mut rig.command("", &FAST));
        let witness = format!("fabric_port_state{{device=\"{WITNESS}\",port=\"1\"}}");
        for number in 1..=30 {
            generation(number).write_to(rig.path("/")).unwrap();
            daemon.wait_polls(1);
            assert_eq!(value(&daemon.get("/metrics"), &witness), Some(4.0));
        }
        let expected = [
            ("fabric_device_info", &[WITNESS, "hca30"][..]),
            ("fabric_ipoib_info", &["ib0", "net30"]),
            ("fabric_nfs_mount_info", &["/job/30", "/tmp/30"]),
        ];
        for (metric, names) in expected {
            wait_for(&format!("{metric} to be {names:?}"), || {
                let scrape = daemon.get("/metrics");
                let found: Vec<_> = scrape.lines().filter(|line| line.starts_with(metric)).collect();
                let named = |name: &&str| found.iter().any(|line| line.contains(&format!("\"{name}\"")));
                (found.len() == names.len() && names.iter().all(named)).then_some(())
            });
        }
        rig.assert_survived(daemon);
    });
}
