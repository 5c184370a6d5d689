//! What a simulated host answers over netlink, ethtool and verbs, kept as files of its tree.

use std::collections::BTreeMap;
use std::net::{Ipv4Addr, SocketAddr};

use fabricwatch_model::declared::IpoibMode;
use fabricwatch_model::ethernet::{Dcb, Fec, LinkModes, Pause};
use fabricwatch_model::health::LinkDownReason;
use fabricwatch_model::link::{Bond, BondMember, IpoibLink, Link};
use fabricwatch_model::nfs::RDMA_PORT;
use fabricwatch_model::transceiver::{Limits, Measure, Quantity, Transceiver};
use fabricwatch_model::tree::Tree;
use fabricwatch_model::verbs::{Listener, Owner, QueuePair, Verbs, VerbsPort};
use fabricwatch_wire::simulate::Replies;

use crate::{Adapter, Fault, Host, Interface, Port, health};

/// The part of a [`Host`] that sysfs does not show. What is not set here is healthy.
#[derive(Clone, Debug, Default)]
pub struct Roce {
    /// No replies at all, as in a copy of sysfs.
    pub silent: bool,
    /// nfsd does not listen on any device, whatever `portlist` says.
    pub nfsd_is_deaf: bool,
    /// By the name of the interface.
    pub cables: BTreeMap<String, Cable>,
    /// The processes that have queue pairs: the device, the process's name, and how many.
    pub processes: Vec<(String, String, usize)>,
}

/// The Ethernet side of an mlx5 port or of a bond's member. An IPoIB interface has only the statistics set here.
#[derive(Clone, Debug)]
pub struct Cable {
    pub pfc: Vec<u8>,
    /// Lines of `ethtool -S`, laid over the usual ones.
    pub statistics: BTreeMap<String, u64>,
    /// Leaves out the usual ones, as for another driver.
    pub only_these: bool,
    /// None is passive copper.
    pub optics: Option<Optics>,
    /// The LACP aggregator of a bond's member. The active one is 1.
    pub aggregator: u16,
    /// What the driver says while there is no carrier.
    pub down_reason: Option<LinkDownReason>,
}

#[derive(Clone, Debug)]
pub struct Optics {
    pub celsius: f64,
    pub receive_milliwatts: [f64; 4],
}

impl Default for Cable {
    fn default() -> Self {
        let optics = Optics { celsius: 41.5, receive_milliwatts: [0.81, 0.78, 0.84, 0.8] };
        Self {
            pfc: vec![3],
            statistics: BTreeMap::new(),
            only_these: false,
            optics: Some(optics),
            aggregator: 1,
            down_reason: None,
        }
    }
}

impl Cable {
    pub fn set(&mut self, name: &str, value: u64) -> &mut Self {
        self.statistics.insert(name.into(), value);
        self
    }
}

impl Roce {
    pub fn cable(&mut self, interface: &str) -> &mut Cable {
        self.cables.entry(interface.into()).or_default()
    }
}

const ALWAYS: &str = "rx_discards_phy tx_discards_phy rx_out_of_buffer rx_crc_errors_phy rx_pcs_symbol_err_phy \
    rx_corrected_bits_phy tx_pause_storm_warning_events tx_pause_storm_error_events module_unplug \
    module_high_temp rx_pci_signal_integrity tx_pci_signal_integrity outbound_pci_stalled_rd \
    outbound_pci_stalled_wr outbound_pci_stalled_rd_events outbound_pci_stalled_wr_events \
    outbound_pci_buffer_overflow rx_prio3_marked";

pub(crate) fn write(host: &Host, tree: &mut Tree) {
    if host.roce.silent {
        return;
    }
    for adapter in host.adapters.iter().filter(|adapter| adapter.registered) {
        write_device(host, adapter, tree);
        health::write_replies(adapter, tree);
        for port in &adapter.ports {
            for interface in &port.interfaces {
                write_interface(host, port, interface, false, tree);
                interface.members.iter().for_each(|member| write_interface(host, port, member, true, tree));
            }
        }
    }
}

fn write_device(host: &Host, adapter: &Adapter, tree: &mut Tree) {
    let module = |name: &str| Owner::Module(name.into());
    let mut pairs =
        vec![(QueuePair { kind: "GSI", state: "RTS", owner: module("ib_core") }, adapter.ports.len())];
    let addresses =
        Vec::from_iter(adapter.ports.iter().flat_map(|port| &port.interfaces).filter_map(|i| i.ip));
    let mounts =
        host.mounts.iter().filter(|m| m.rdma && addresses.iter().any(|ip| ip.to_string() == m.client));
    let connections = mounts.count();
    pairs.push((QueuePair { kind: "RC", state: "RTS", owner: module("rpcrdma") }, connections));
    for (pid, (_, name, count)) in (4000..).zip(&host.roce.processes).filter(|(_, p)| p.0 == adapter.name) {
        tree.line(format!("/proc/{pid}/comm"), name);
        pairs.push((QueuePair { kind: "RC", state: "RTS", owner: Owner::Process(pid) }, *count));
    }

    let (name, mut replies) = (&adapter.name, Replies(tree));
    let total = pairs.iter().map(|(_, count)| *count as u64).sum::<u64>();
    replies.queue_pairs(name, &pairs);
    let in_use = [("pd", 2 + total / 16), ("cq", 2 * total), ("qp", total), ("mr", 40 * (total - 1))];
    replies.resources(name, in_use.into_iter().chain([("cm_id", connections as u64)]));

    let serving = host.nfsd.as_ref().is_some_and(|nfsd| nfsd.rdma) && !host.roce.nfsd_is_deaf;
    let listener = serving.then(|| Listener {
        address: Some(SocketAddr::new(Ipv4Addr::UNSPECIFIED.into(), RDMA_PORT)),
        owner: module("rpcrdma"),
    });
    replies.listeners(name, listener.as_slice());

    let ports = adapter.ports.iter().map(|port| {
        let room = port.interfaces.first().filter(|_| port.ethernet).map(|i| i.mtu.saturating_sub(96));
        VerbsPort { active_mtu: 1 << room.unwrap_or(4096).clamp(256, 4096).ilog2(), max_mtu: 4096 }
    });
    let limits = [("qp", 1 << 17), ("cq", 1 << 24), ("mr", 1 << 24), ("pd", 1 << 23), ("srq", 1 << 23)];
    let limits = limits.map(|(name, most)| (name.to_owned(), most)).into();
    replies.verbs(name, &Verbs { limits, ports: (1..).zip(ports).collect() });
}

fn write_interface(host: &Host, port: &Port, interface: &Interface, is_member: bool, tree: &mut Tree) {
    let name = &interface.name;
    let cable = host.roce.cables.get(name).cloned().unwrap_or_default();
    // The driver counts frames with a bad CRC among the interface's own errors too.
    if let Some(damaged) = cable.statistics.get("rx_crc_errors_phy")
        && let Ok(file) = tree.resolve(&format!("/sys/class/net/{name}/statistics/rx_errors"))
    {
        tree.line(file, damaged);
    }
    let mut replies = Replies(tree);
    let mode = if interface.connected { IpoibMode::Connected } else { IpoibMode::Datagram };
    let link = Link {
        index: interface.index,
        address: None,
        addresses: interface.ip.into_iter().map(Into::into).collect(),
        ipoib: (!port.ethernet).then_some(IpoibLink { mode, pkey: interface.pkey }),
        bond: (!interface.members.is_empty()).then_some(Bond { aggregator: Some(1) }),
        member: is_member.then_some(BondMember {
            up: interface.up && interface.carrier,
            link_failures: interface.carrier_losses.saturating_sub(1) as u32,
            aggregator: Some(cable.aggregator),
        }),
    };
    replies.link(name, &link);
    if !port.ethernet && !cable.statistics.is_empty() {
        replies.statistics(name, cable.statistics.clone());
    }
    if let Some(reason) = cable.down_reason {
        replies.link_down_reason(name, reason);
    }
    if !port.ethernet || link.bond.is_some() {
        return;
    }

    let mut statistics = BTreeMap::from_iter(ALWAYS.split(' ').map(|name| (name.to_owned(), 0)));
    statistics.insert("link_down_events_phy".into(), interface.carrier_losses.saturating_sub(1));
    for (way, data, stack) in
        [("rx", "port_rcv_data", interface.receive_bytes), ("tx", "port_xmit_data", interface.transmit_bytes)]
    {
        let rdma = port.counters.get(data).map_or(0, |words| words.saturating_mul(4));
        let bytes = [
            ("vport_rdma_unicast_bytes", rdma),
            ("vport_unicast_bytes", stack),
            ("bytes_phy", rdma.saturating_add(stack)),
        ];
        statistics.extend(bytes.map(|(name, value)| (format!("{way}_{name}"), value)));
        for priority in &cable.pfc {
            statistics
                .extend(["pause", "pause_duration"].map(|name| (format!("{way}_prio{priority}_{name}"), 0)));
        }
    }
    if cable.only_these {
        statistics.clear();
    }
    statistics.extend(cable.statistics);
    replies.statistics(name, statistics);

    let modes = ["25000baseSR/Full", "50000baseSR2/Full", "100000baseSR4/Full"].map(String::from).to_vec();
    replies.link_modes(name, &LinkModes { advertised: modes.clone(), supported: modes, peer: Vec::new() });
    replies.pause(name, Pause::default());
    replies.fec(name, &Fec { mode: Some("rs"), corrected_blocks: Some(0), uncorrectable_blocks: Some(0) });
    let (classes, shares) = (Some([0, 0, 0, 1, 0, 0, 2, 0]), Some([20, 80, 0, 0, 0, 0, 0, 0]));
    replies.dcb(name, &Dcb { pfc: Some(cable.pfc), classes, shares, dscp: [(26, 3), (48, 6)].into() });
    replies.transceiver(name, &module(interface.index, cable.optics));
}

fn module(serial: u32, optics: Option<Optics>) -> Transceiver {
    let measure = |quantity, values: &[f64], limits: [f64; 4], scale: f64| {
        let [low_alarm, low_warning, high_warning, high_alarm] = limits.map(|limit| limit * scale);
        let values = values.iter().map(|value| value * scale).collect();
        Measure {
            quantity,
            values,
            limits: Some(Limits { low_alarm, low_warning, high_warning, high_alarm }),
        }
    };
    let measures = optics.iter().flat_map(|optics| {
        [
            measure(Quantity::Temperature, &[optics.celsius], [-5.0, 0.0, 70.0, 75.0], 1.0),
            measure(Quantity::Voltage, &[3.29], [2.97, 3.13, 3.47, 3.63], 1.0),
            measure(Quantity::Bias, &[6.8; 4], [2.0, 3.0, 10.0, 12.0], 1e-3),
            measure(Quantity::TransmitPower, &[0.9; 4], [0.07, 0.14, 1.74, 3.47], 1e-3),
            measure(Quantity::ReceivePower, &optics.receive_milliwatts, [0.047, 0.093, 1.74, 3.47], 1e-3),
        ]
    });
    Transceiver {
        form: "QSFP28",
        vendor: "Simulated".into(),
        part: if optics.is_some() { "100G-SR4" } else { "100G-CR4" }.into(),
        serial: format!("S{serial:06}"),
        measures: measures.collect(),
    }
}

/// The receiver fades before the storage link goes down, and the switch pauses it after its return.
const FADING: Fault = Fault { check: "transceiver_out_of_range", subject: "ens2np0", start: 0, end: 75 };
const STORM: Fault = Fault { check: "roce_pause_storm", subject: "ens2np0", start: 160, end: 250 };
pub const FAULTS: [Fault; 2] = [FADING, STORM];

/// Adds to the demonstration host, `seconds` after its start.
pub(crate) fn demo(host: &mut Host, seconds: f64) {
    for device in ["mlx5_0", "mlx5_1"] {
        host.roce.processes.push((device.into(), "python3".into(), 48));
    }
    host.roce.processes.push(("mlx4_0".into(), "gmx_mpi".into(), 15));

    let paused = 4e3 * (90_000.0 + seconds) + 4.5e5 * STORM.spent(seconds);
    let cable = host.roce.cable("ens2np0");
    cable
        .set("rx_prio3_pause_duration", paused as u64)
        .set("rx_prio3_pause", (paused / 40.0) as u64)
        .set("tx_prio3_pause_duration", (6e2 * (90_000.0 + seconds)) as u64)
        .set("tx_prio3_pause", (15.0 * (90_000.0 + seconds)) as u64)
        .set("rx_corrected_bits_phy", (90.0 * (90_000.0 + seconds) + 4e5 * FADING.spent(seconds)) as u64);
    cable.optics = Some(Optics {
        celsius: 44.0 + (seconds / 40.0).sin(),
        receive_milliwatts: [0.81, 0.78, if FADING.is_on(seconds) { 0.06 } else { 0.84 }, 0.8],
    });
}
