//! The host behind `--demo`: a pure function of the time since the start.

use std::time::Duration;

use fabricwatch_model::subnet::{Counter, End, Speed};
use fabricwatch_model::tree::Tree;

use crate::{Adapter, Host, Mount, State, Subnet, link, mesh, roce};

/// The faults repeat with this period.
pub const CYCLE: Duration = Duration::from_secs(300);

/// The configuration that goes with it. In the default windows of an hour these faults would never clear.
pub const DEMO_CONFIG: &str = "\
[checks.port_error_rate]
window = \"1m\"

[checks.port_flapping]
window = \"2m\"

[checks.probe_loss]
window = \"1m\"

[checks.subnet_link_degraded]
hold = \"10s\"

[checks.subnet_port_errors]
window = \"1m\"
errors = 20

[probe]
peers = [\"10.0.0.[1-4,7]\"]

[subnet]
enabled = true
switches = true
";

/// A fault of the demonstration, and the finding that it must give.
#[derive(Clone, Copy, Debug)]
pub struct Fault {
    pub check: &'static str,
    pub subject: &'static str,
    /// Seconds into each cycle.
    pub start: u64,
    pub end: u64,
}

const DOWNTRAINED: Fault =
    Fault { check: "pcie_link_downtrained", subject: "0000:41:00.0", start: 0, end: 45 };
const STARVED: Fault = Fault { check: "pcie_bandwidth_limited", ..DOWNTRAINED };
const FALLBACK: Fault = Fault { check: "nfs_rdma_fallback", subject: "/scratch", start: 0, end: 60 };
const WRONG_MODE: Fault = Fault { check: "ipoib_mode_mismatch", subject: "ib3", start: 0, end: 70 };
const PULLED: Fault = Fault { check: "port_down", subject: "mlx5_2/1", start: 75, end: 150 };
const STALLED: Fault = Fault { check: "nfs_transport_stalled", subject: "/data", ..PULLED };
const STALLED_TOO: Fault = Fault { subject: "/scratch", ..STALLED };
const SYMBOL_ERRORS: Fault = Fault { check: "port_error_rate", subject: "mlx5_1/1", start: 160, end: 190 };
const DEGRADED: Fault = Fault { check: "port_rate_degraded", subject: "mlx5_1/1", start: 190, end: 240 };

pub const FAULTS: [Fault; 9] =
    [WRONG_MODE, DOWNTRAINED, STARVED, FALLBACK, PULLED, STALLED, STALLED_TOO, SYMBOL_ERRORS, DEGRADED];

/// The failing cable of `mlx5_1` as a sweep sees it, from port 1 of the second leaf.
pub const SUBNET_FAULTS: [Fault; 2] = [
    Fault { check: "subnet_port_errors", subject: "0x0002c90300a00002/1", ..SYMBOL_ERRORS },
    Fault { check: "subnet_link_degraded", subject: "0x0002c90300a00002/1", ..DEGRADED },
];

impl Fault {
    /// The time in this state so far.
    pub(crate) fn spent(self, seconds: f64) -> f64 {
        let (cycle, length) = (CYCLE.as_secs_f64(), (self.end - self.start) as f64);
        (seconds / cycle).floor() * length + (seconds % cycle - self.start as f64).clamp(0.0, length)
    }

    /// How often it has begun.
    fn count(self, seconds: f64) -> u64 {
        (seconds as u64 + CYCLE.as_secs() - self.start) / CYCLE.as_secs()
    }

    pub fn is_on(self, seconds: f64) -> bool {
        (self.start..self.end).contains(&(seconds as u64 % CYCLE.as_secs()))
    }
}

/// Total bytes of a flow that swings around `gbps` with a period of its own, after days of the same.
fn flow(gbps: f64, seconds: f64) -> u64 {
    let pace = 5.0 + gbps % 7.0;
    ((400_000.0 + seconds + 0.3 * pace * (seconds / pace).sin()) * gbps * 125e6) as u64
}

pub fn demo(elapsed: Duration) -> Tree {
    demo_host(elapsed).tree()
}

/// Two InfiniBand cards for jobs, a RoCE card for storage, and an old card on a second fabric.
pub fn demo_host(elapsed: Duration) -> Host {
    let now = elapsed.as_secs_f64();
    let compute = |index| Adapter::infiniband(index).behind_switch();
    let mut host = Host::new([compute(0), compute(1), Adapter::roce(2), Adapter::mlx4(3)]);
    host.name = "demo-node".into();
    host.uptime += elapsed;
    host.adapters[3].name = "mlx4_0".into();
    for adapter in &mut host.adapters {
        adapter.description = format!("demo-node {}", adapter.name);
    }
    for adapter in &mut host.adapters[..3] {
        adapter.health = crate::Health::mlx5();
        adapter.health.sensors[0].1 += f64::from(3 * adapter.index) + (now / 50.0).sin();
    }

    host.port(0).carried(flow(131.0, now), flow(118.0, now));
    (host.interface(0).transmit_bytes, host.interface(0).receive_bytes) = (flow(0.4, now), flow(0.3, now));
    failing_cable(&mut host, now);
    storage(&mut host, now);
    old_card(&mut host, now);
    roce::demo(&mut host, now);
    mesh::demo(&mut host, now);
    let subnets = [compute_subnet(&host, now), old_subnet(&host, now)];
    host.join(&subnets);
    host
}

/// Symbol errors rise, and then the link retrains on one lane.
fn failing_cable(host: &mut Host, now: f64) {
    let busy = now - 0.8 * DEGRADED.spent(now);
    let errors = 3 + SYMBOL_ERRORS.spent(now) as u64;
    let port = host.port(1);
    port.carried(flow(122.0, busy), flow(127.0, busy)).set("symbol_error", errors.min(u16::MAX.into()));
    if DEGRADED.is_on(now) {
        port.rate = "50 Gb/sec (1X HDR)".into();
    }
}

/// `/scratch` was mounted after a TCP mount of the same server; later the cable is pulled.
fn storage(host: &mut Host, now: f64) {
    let linked = now - PULLED.spent(now);
    let on_tcp = FALLBACK.spent(now);
    let mount = |mountpoint, server: &str| Mount {
        server: server.into(),
        client: "10.0.2.7".into(),
        stalled: PULLED.is_on(now),
        ..Mount::rdma(mountpoint)
    };
    let data = Mount {
        read_bytes: flow(38.0, linked),
        written_bytes: flow(9.0, linked),
        nconnect: 4,
        ..mount("/data", "10.0.2.1")
    };
    let by_rdma = [6.0, 17.0].map(|gbps| flow(gbps, linked - on_tcp));
    let by_tcp = [2.0, 5.0].map(|gbps| flow(gbps, on_tcp) - flow(gbps, 0.0));
    let scratch = Mount {
        rdma: !FALLBACK.is_on(now),
        read_bytes: by_rdma[0] + by_tcp[0],
        written_bytes: by_rdma[1] + by_tcp[1],
        ..mount("/scratch", "10.0.2.2")
    };

    let port = host.port(2);
    port.carried(data.written_bytes + by_rdma[1], data.read_bytes + by_rdma[0]);
    let marks = flow(38.0, linked) / 20_000_000;
    port.set("np_ecn_marked_roce_packets", marks)
        .set("np_cnp_sent", marks / 2)
        .set("rp_cnp_handled", marks / 9);
    if PULLED.is_on(now) {
        port.state = State::Down;
    }
    let interface = host.interface(2);
    interface.carrier_losses += PULLED.count(now);
    interface.receive_bytes = flow(0.2, linked) + by_tcp[0];
    interface.transmit_bytes = flow(0.1, linked) + by_tcp[1];

    host.mounts = vec![data, scratch];
    if FALLBACK.is_on(now) {
        let by_hand = Mount { rdma: false, port: None, fstab: None, ..mount("/mnt/tools", "10.0.2.2") };
        host.mounts.insert(1, by_hand);
    }
    host.file(
        "/etc/sysconfig/network-scripts/ifcfg-ens2np0",
        "DEVICE=ens2np0\nONBOOT=yes\nBOOTPROTO=none\nIPADDR=10.0.2.7\nPREFIX=24\nMTU=9000\n",
    );
}

/// The card has trained at the lowest PCIe speed, and its interface has come up in datagram mode.
fn old_card(host: &mut Host, now: f64) {
    let busy = now - 0.7 * DOWNTRAINED.spent(now);
    let by_ip = [3.0, 4.0].map(|gbps| flow(gbps, busy));
    host.port(3).carried(flow(25.0, busy) + by_ip[0], flow(19.0, busy) + by_ip[1]);
    if DOWNTRAINED.is_on(now) {
        host.adapters[3].pcie[0].current = link(2.5, 8);
    }
    let interface = host.interface(3).connect(!WRONG_MODE.is_on(now));
    [interface.transmit_bytes, interface.receive_bytes] = by_ip;
    interface.ip = Some([10, 0, 3, 7].into());
    host.file(
        "/etc/sysconfig/network-scripts/ifcfg-ib3",
        "DEVICE=ib3\nTYPE=InfiniBand\nONBOOT=yes\nCONNECTED_MODE=yes\nIPADDR=10.0.3.7\nPREFIX=24\n",
    );
}

/// Two leaves under a spine. Each leaf has one of our cards and two other hosts.
fn compute_subnet(host: &Host, now: f64) -> Subnet {
    let mut subnet = Subnet::new(Speed::Hdr);
    let uptime = Duration::from_secs(196 * 86_400 + now as u64);
    let spine = subnet.switch("spine01", 0x0002_c903_00a0_0010, 10);
    for index in 0..2u8 {
        let number = index + 1;
        let leaf_guid = 0x0002_c903_00a0_0000 + u64::from(number);
        let leaf = subnet.switch(&format!("leaf0{number}"), leaf_guid, 10 + u16::from(number));
        let own = subnet.local(&host.adapters[usize::from(index)]);
        let lanes = if index == 1 && DEGRADED.is_on(now) { 1 } else { 4 };
        subnet.cable(own, leaf, 1, lanes);
        for slot in 1..=2 {
            let node = 2 * index + slot;
            let guid = 0x0c42_a103_0070_0000 + u64::from(node);
            let other = subnet.adapter(&format!("node0{node} mlx5_0"), guid, node.into());
            let uplink = End { guid: leaf, port: 6 + slot };
            for (end, gbps) in [(other, 90.0), (uplink, 140.0)] {
                // The data counters count 4-byte words.
                subnet.count(end, Counter::TransmitData, flow(gbps + f64::from(node), now) / 4);
                subnet.count(end, Counter::ReceiveData, flow(gbps - f64::from(node), now) / 4);
            }
            subnet.cable(other, leaf, 1 + slot, 4);
            subnet.cable(uplink, spine, node, 4);
            if node == 1 {
                subnet.manager(other, now as u32);
            }
        }
        subnet.quantum(leaf, uptime);
    }
    subnet.quantum(spine, uptime);
    subnet
}

/// One switch between the old card and an archive server.
fn old_subnet(host: &Host, now: f64) -> Subnet {
    let mut subnet = Subnet::new(Speed::Fdr);
    let switch = subnet.switch("old-switch", 0x0002_c903_00b0_0001, 2);
    let own = subnet.local(&host.adapters[3]);
    let archive = subnet.adapter("archive mlx4_0", 0x0002_c903_00b1_0000, 1);
    subnet.cable(own, switch, 1, 4);
    subnet.cable(archive, switch, 2, 4);
    subnet.manager(archive, now as u32);
    subnet
}
