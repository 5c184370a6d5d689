//! Our values against those of the standard tools, and RDMA against TCP.

use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};

use fabricwatch_lab::{Daemon, Guest, Machine, SERVER};
use fabricwatch_model::Status;
use serde_json::Value;

use super::{numbers, scrape, stub_nic, wait_for_samples};

const RXE1: (&str, &str) = ("device", "rxe1");

#[test]
fn roce_values_agree_with_the_standard_tools() {
    Machine::new().run(|guest| {
        guest.soft_roce();
        let config = "[[expect.roce]]\ndevice = 'rxe1'\ncarries_rdma = true\n\
            [checks.rdma_bypassed]\nwindow = '20s'\npackets_per_second = 10\n";
        let daemon = guest.daemon(config);
        traffic(guest, &daemon);
        counters(guest, &daemon);
        verbs(guest, &daemon);
        resources(guest);
        daemon.assert_no_fault_but(&["rdma_bypassed", "rdma_transport_errors"]);
        daemon.stop();
        stub_nic::agrees_with_ethtool_and_dcb(guest);
    });
}

fn json(guest: &Guest, command: &str) -> Vec<Value> {
    serde_json::from_str(&guest.sh(command)).expect("a JSON array")
}

fn traffic(guest: &Guest, daemon: &Daemon) {
    let sent = || {
        daemon.fresh_report();
        let metrics = daemon.metrics();
        let labels = |path| [RXE1, ("path", path), ("direction", "transmit")];
        ["rdma", "stack"].map(|path| metrics.value("fabric_port_path_packets_total", &labels(path)))
    };
    let idle = sent();
    let server = guest.spawn("ib_write_bw -d rxe0 -x 1 -n 50 -F");
    guest.wait_until("ib_write_bw listens", || !guest.sh("ss -Hltn sport = 18515").is_empty());
    guest.sh(&format!("ib_write_bw -d rxe1 -x 1 -n 50 -F {SERVER}"));
    server.finish();
    let after_rdma = sent();
    guest.log(format_args!("RDMA and stack packets: {idle:?}, after ib_write_bw {after_rdma:?}"));
    // 50 messages of 64 KiB, in packets of 1 KiB. The two programs also talk over TCP.
    assert!(after_rdma[0] - idle[0] >= 3200.0);
    assert!(after_rdma[1] - idle[1] < 320.0);

    let listener = TcpListener::bind((SERVER, 0)).unwrap();
    let mut client = TcpStream::connect(listener.local_addr().unwrap()).unwrap();
    client.set_nodelay(true).unwrap();
    let (mut server, mut messages) = (listener.accept().unwrap().0, 0.0);
    let report = daemon.wait_until("TCP bypasses RDMA", |report| {
        for _ in 0..200 {
            client.write_all(&[0; 1000]).unwrap();
            server.read_exact(&mut [0; 1000]).unwrap();
            messages += 1.0;
        }
        report.finding("rdma_bypassed", "rxe1/1").is_some_and(|finding| finding.status == Status::Warning)
    });
    guest.log(&report.finding("rdma_bypassed", "rxe1/1").unwrap().summary);
    let after_tcp = sent();
    guest.log(format_args!("after {messages} TCP messages {after_tcp:?}"));
    assert_eq!(after_tcp[0], after_rdma[0]);
    assert!(after_tcp[1] - after_rdma[1] >= messages * 0.9);
}

fn counters(guest: &Guest, daemon: &Daemon) {
    let metrics = daemon.metrics();
    let theirs = json(guest, "rdma -j statistic show link rxe1/1").remove(0);
    let theirs =
        theirs.as_object().unwrap().iter().filter(|(name, _)| !["ifname", "port"].contains(&name.as_str()));
    let compared = theirs.map(|(name, value)| {
        assert_eq!(
            Some(metrics.value("fabric_port_hw_total", &[RXE1, ("counter", name)])),
            value.as_f64(),
            "{name}"
        );
    });
    let compared = compared.count();
    assert!(compared >= 15);
    assert_eq!(metrics.values("fabric_port_hw_total", &[RXE1]).len(), compared);
    // They came in one request, and not file by file.
    assert!(metrics.value("fabric_port_poll_reads", &[RXE1]) < 10.0);
}

fn verbs(guest: &Guest, daemon: &Daemon) {
    for (interface_mtu, rdma_mtu) in [(9000, 4096.0), (1500, 1024.0)] {
        guest.sh(&format!("ip link set veth1 mtu {interface_mtu}"));
        wait_for_samples(guest, daemon, "fabric_port_mtu_bytes", &[RXE1], |found| found == [rdma_mtu]);
        let (theirs, metrics) = (guest.sh("ibv_devinfo -v -d rxe1"), daemon.metrics());
        assert_eq!(numbers(&theirs, &["active_mtu"]), [rdma_mtu]);
        assert_eq!(numbers(&theirs, &["max_mtu"]), metrics.values("fabric_port_max_mtu_bytes", &[RXE1]));
        for resource in ["qp", "cq", "mr", "pd", "srq"] {
            let limit = metrics.value("fabric_device_resource_limit", &[RXE1, ("resource", resource)]);
            assert_eq!(numbers(&theirs.replace(':', "$:"), &[&format!("\tmax_{resource}$")]), [limit]);
        }
        // `GID[  1]:  ::ffff:192.0.2.2, RoCE v2`
        let gids: Vec<_> =
            theirs.lines().filter_map(|line| line.trim().strip_prefix("GID[")?.split_once("]:")).collect();
        assert_eq!(metrics.value("fabric_port_gids", &[RXE1]), gids.len() as f64);
        for (index, rest) in gids {
            let (gid, version) = rest.trim().split_once(", RoCE v").unwrap();
            let gid = gid
                .parse::<std::net::Ipv6Addr>()
                .unwrap()
                .segments()
                .map(|group| format!("{group:04x}"))
                .join(":");
            metrics.value(
                "fabric_port_gid_info",
                &[RXE1, ("index", index.trim()), ("gid", &gid), ("roce_version", version)],
            );
        }
    }
}

fn resources(guest: &Guest) {
    let _server = guest.spawn(&format!("rping -s -P -a {SERVER}"));
    guest.wait_until("rping listens", || guest.sh("rdma resource show cm_id").contains("LISTEN"));
    let client = guest.spawn(&format!("exec rping -c -a {SERVER}"));
    let connected = || guest.sh("rdma resource show qp type RC state RTS").lines().count() == 2;
    guest.wait_until("rping is connected", connected);
    guest.sh(&format!("kill -STOP {}", client.pid()));

    // Contexts are left out, since a scrape has one of its own for a moment.
    let metrics = guest.wait_for("resources agree with rdma", || {
        let metrics = scrape(guest);
        for device in json(guest, "rdma -j resource show") {
            for resource in ["pd", "cq", "qp", "cm_id", "mr", "srq"] {
                let labels = [("device", device["ifname"].as_str().unwrap()), ("resource", resource)];
                if Some(metrics.value("fabric_device_resources", &labels)) != device[resource].as_f64() {
                    return Err(format!("{resource} of {device} in\n{}", metrics.text));
                }
            }
        }
        Ok(metrics)
    });
    let pairs = json(guest, "rdma -j resource show qp link rxe1/1");
    assert_eq!(pairs.len(), 2);
    for pair in &pairs {
        let [kind, state, owner] = ["type", "state", "comm"].map(|key| pair[key].as_str().unwrap());
        assert_eq!(
            metrics.value("fabric_device_queue_pairs", &[RXE1, ("type", kind), ("state", state)]),
            1.0
        );
        let owner = owner.trim_matches(['[', ']']);
        assert_eq!(metrics.value("fabric_device_owner_queue_pairs", &[RXE1, ("owner", owner)]), 1.0);
    }
    assert_eq!(metrics.value("fabric_device_listeners", &[("device", "rxe0")]), 1.0);
}
