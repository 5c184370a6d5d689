//! Two Soft-RoCE interfaces in one subnet, and a peer in another network namespace that asks for the second.

use std::collections::BTreeSet;

use fabricwatch_lab::{Guest, Machine, User};
use fabricwatch_model::{Finding, Status};

const NETWORK: &str = "link add switch up type bridge
netns add peer
link add peer0 netns peer type veth peer name sw9
link set sw9 master switch up
link add first address 02:00:00:00:00:01 type veth peer name sw1
link add second address 02:00:00:00:00:02 type veth peer name sw2
link set sw1 master switch up
link set sw2 master switch up
address add 192.0.2.1/24 dev first
address add 192.0.2.2/24 dev second
link set first up
link set second up
route add 192.0.2.0/24 dev first table 101
route add 192.0.2.0/24 dev second table 102
";

#[test]
fn arp_flux_agrees_with_arping_and_ends_with_its_remedy() {
    Machine::new().run(|guest| {
        guest.write("/tmp/network", NETWORK);
        // The bridge stands for a switch, so it must not answer for the host itself.
        guest.sh("modprobe -a veth bridge crc32_generic rdma_rxe ib_uverbs && ip -batch /tmp/network
             ip link set switch arp off
             ip -n peer address add 192.0.2.9/24 dev peer0 && ip -n peer link set peer0 up
             rdma link add rxe0 type rxe netdev first && rdma link add rxe1 type rxe netdev second");
        guest.wait_until("both ports are active", || guest.sh("rdma link").matches("ACTIVE").count() == 2);

        // arp_ignore, rp_filter and arp_filter, and who answers with plain routes.
        let table: [([u8; 3], &[&str]); 5] = [
            ([0, 2, 0], &["first", "second"]),
            ([0, 1, 0], &["first"]),
            ([0, 0, 1], &["first"]),
            ([1, 2, 0], &["second"]),
            ([1, 1, 0], &[]),
        ];
        for (values, answering) in table {
            configure(guest, values);
            if let Some(finding) = compare(guest, answering) {
                guest.follow_remedy(&finding, "sysctl");
                compare(guest, &["second"]);
            }
        }

        configure(guest, [1, 1, 0]);
        let daemon = guest.daemon("[checks.arp_flux]\nhold = '0s'\n");
        daemon.wait_for("arp_flux", "second", Status::Warning);
        guest.sh("fabricwatch capture /tmp/arp.tar.gz");
        guest.sh("ip rule add from 192.0.2.1 table 101 && ip rule add from 192.0.2.2 table 102");
        daemon.wait_for("arp_flux", "second", Status::Ok);
        daemon.stop();
        compare(guest, &["second"]);
        let replayed = guest.try_sh(User::Root, "fabricwatch check --from /tmp/arp.tar.gz").stdout;
        assert!(replayed.contains("no interface answers"), "{replayed}");

        // A route over both interfaces passes the strict filter on either.
        guest.sh(
            "ip rule del table 102 && ip route replace 192.0.2.0/24 nexthop dev first nexthop dev second",
        );
        compare(guest, &["second"]);

        configure(guest, [0, 0, 0]);
        guest.sh("modprobe vrf && ip link add blue up type vrf table 7 && ip link set second master blue");
        compare(guest, &["second"]);
        guest.sh("ip link set first master blue");
        compare(guest, &["first", "second"]);
    });
}

fn configure(guest: &Guest, values: [u8; 3]) {
    for (setting, value) in ["arp_ignore", "rp_filter", "arp_filter"].into_iter().zip(values) {
        for (folder, value) in [("all", value), ("first", 0), ("second", 0)] {
            guest.write(&format!("/proc/sys/net/ipv4/conf/{folder}/{setting}"), &value.to_string());
        }
    }
}

/// Holds both `arping` and our verdict on the second interface to `expected`. Returns the fault, if there is one.
#[track_caller]
fn compare(guest: &Guest, expected: &[&str]) -> Option<Finding> {
    guest.wait_for(&format!("arping is answered by {expected:?}"), || {
        // With a deadline and no count, it lists every reply to its broadcasts.
        let replies = guest.try_sh(User::Root, "ip netns exec peer arping -b -w 1 -I peer0 192.0.2.2").stdout;
        let macs = [("first", "00:00:01]"), ("second", "00:00:02]")];
        let heard =
            BTreeSet::from_iter(macs.iter().filter(|(_, mac)| replies.contains(mac)).map(|own| own.0));
        let agrees = replies.contains("Sent") && heard == expected.iter().copied().collect();
        if agrees { Ok(()) } else { Err(replies) }
    });
    let words = match expected {
        ["second"] => None,
        ["first"] => Some("only first answers"),
        [] => Some("no interface answers"),
        _ => Some("first answers too"),
    };
    // On a loaded machine a read can miss its deadline.
    let report = guest.wait_for("a verdict", || {
        let report = guest.check(User::Nobody);
        if report.status == Status::Unknown { Err("it cannot tell") } else { Ok(report) }
    });
    let fault = report.finding("arp_flux", "second").filter(|finding| finding.status == Status::Warning);
    assert_eq!(fault.is_some(), words.is_some(), "{fault:?}");
    assert!(fault.zip(words).is_none_or(|(fault, words)| fault.summary.contains(words)), "{fault:?}");
    fault.cloned()
}
