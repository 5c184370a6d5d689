//! The InfiniBand subnets of a simulated host, recorded as a capture holds them.

use std::ops::ControlFlow;
use std::time::Duration;

use fabricwatch_model::device::{PhysicalState, PortState};
use fabricwatch_model::subnet::switch::SwitchHealth;
use fabricwatch_model::subnet::{
    Counter, End, Guid, LinkRate, LocalPort, Manager, ManagerState, Modes, Node, NodeKind, Port,
    PortCounters, PortStatus, Speed, Topology, Width,
};
use fabricwatch_subnet::{Options, Recorder, survey, sweep};
use fabricwatch_wire::SubnetReply;
use fabricwatch_wire::mad::simulate::Fabric;

use crate::{Adapter, Host};

const MELLANOX: u32 = 0x02c9;
const QUANTUM: u16 = 54000;
const SWITCH_PORTS: u8 = 8;
/// A round trip of one management packet, in seconds.
const ROUND_TRIP: f64 = 50e-6;
const DOWN: PortState = PortState(1);
const ACTIVE: PortState = PortState(4);
const POLLING: PhysicalState = PhysicalState(2);
const LINK_UP: PhysicalState = PhysicalState(5);

/// A subnet whose ports all have one speed. Every cable starts healthy, at 4X.
#[derive(Clone, Debug)]
pub struct Subnet {
    speed: Speed,
    topology: Topology,
    local_ports: Vec<LocalPort>,
    /// The switches that answer questions about their health.
    switches: Vec<(Guid, SwitchHealth)>,
}

impl Subnet {
    pub fn new(speed: Speed) -> Self {
        Self { speed, topology: Topology::default(), local_ports: Vec::new(), switches: Vec::new() }
    }

    /// Adds a switch of eight ports.
    pub fn switch(&mut self, name: &str, guid: u64, lid: u16) -> Guid {
        let ports = (0..=SWITCH_PORTS).map(|number| self.port(number, Guid(guid), lid)).collect();
        self.add(NodeKind::Switch, name, Guid(guid), ports);
        Guid(guid)
    }

    /// Adds another host's adapter, and returns its port.
    pub fn adapter(&mut self, name: &str, guid: u64, lid: u16) -> End {
        self.add(NodeKind::Adapter, name, Guid(guid), vec![self.port(1, Guid(guid), lid)]);
        End { guid: Guid(guid), port: 1 }
    }

    /// Adds the first port of one of the simulated host's own adapters, with its counters.
    pub fn local(&mut self, adapter: &Adapter) -> End {
        let own = &adapter.ports[0];
        let end = self.adapter(&adapter.description, adapter.guid, own.lid as u16);
        let guid = Guid(adapter.port_guid(0));
        self.port_mut(end).guid = guid;
        for &counter in Counter::ALL {
            self.count(end, counter, own.counters.get(counter.name()).copied().unwrap_or(0));
        }
        let device = adapter.name.clone();
        self.local_ports.push(LocalPort { device, number: end.port, guid, active: true, linked: true });
        end
    }

    /// Joins a port to a switch, or changes the lanes of the cable there. The switch sees the port's traffic.
    pub fn cable(&mut self, end: End, switch: Guid, port: u8, lanes: u8) {
        let far = End { guid: switch, port };
        let active = Some(LinkRate { width: Width(lanes), speed: self.speed });
        for (near, peer) in [(end, far), (far, end)] {
            let port = self.port_mut(near);
            port.peer = Some(peer);
            port.counters.get_or_insert_default();
            let link =
                |status| PortStatus { state: ACTIVE, physical: LINK_UP, active, mtu: Some(4096), ..status };
            port.status = port.status.map(link);
        }
        let counters = self.port_mut(end).counters.clone().unwrap_or_default();
        self.count(far, Counter::ReceiveData, counters.get(Counter::TransmitData).unwrap_or(0));
        self.count(far, Counter::TransmitData, counters.get(Counter::ReceiveData).unwrap_or(0));
    }

    pub fn count(&mut self, end: End, counter: Counter, value: u64) {
        let counters: &mut PortCounters = self.port_mut(end).counters.get_or_insert_default();
        counters.set(counter, value, 64);
    }

    /// Runs the master subnet manager on this port.
    pub fn manager(&mut self, at: End, activity: u32) {
        let master =
            Manager { at, state: ManagerState::Master, priority: Some(14), activity: Some(activity) };
        self.topology.managers.push(master);
    }

    /// Makes a switch a Quantum that reports on itself and on the cables added so far. It is healthy until the caller
    /// changes the result.
    pub fn quantum(&mut self, guid: Guid, uptime: Duration) -> &mut SwitchHealth {
        let index = self.topology.nodes.iter().position(|node| node.guid == guid).expect("no such switch");
        self.topology.nodes[index].device_id = QUANTUM;
        let is_switch = |end: End| self.topology.node(end.guid).is_some_and(Node::is_switch);
        self.switches.push((guid, crate::switch::healthy(&self.topology.nodes[index], uptime, is_switch)));
        &mut self.switches.last_mut().expect("it was just added").1
    }

    fn port(&self, number: u8, guid: Guid, lid: u16) -> Port {
        let modes = Modes::new([Width(1), Width(4)], [Speed::Sdr, self.speed]);
        let status = PortStatus {
            lid,
            state: DOWN,
            physical: POLLING,
            active: None,
            enabled: modes,
            supported: modes,
            mtu: None,
            mtu_supported: Some(4096),
        };
        Port { number, guid, status: Some(status), ..Port::default() }
    }

    fn add(&mut self, kind: NodeKind, name: &str, guid: Guid, ports: Vec<Port>) {
        self.topology.nodes.push(Node {
            guid,
            kind,
            name: name.into(),
            description: name.into(),
            system_guid: guid,
            vendor_id: MELLANOX,
            ports,
            ..Node::default()
        });
        self.topology.nodes.sort_by_key(|node| node.guid);
    }

    fn port_mut(&mut self, end: End) -> &mut Port {
        let node = self.topology.nodes.iter_mut().find(|node| node.guid == end.guid).expect("no such node");
        node.ports.iter_mut().find(|port| port.number == end.port).expect("no such port")
    }

    fn seen_from(&self, from: &LocalPort) -> Topology {
        let origin = self.topology.ports().find(|at| at.port.guid == from.guid).expect("a local port").end();
        Topology { origin, ..self.topology.clone() }
    }

    fn record_survey(&self, from: &LocalPort) -> Vec<u8> {
        let topology = self.seen_from(from);
        let mut fabric = Fabric::new(&topology).with_switches(&self.switches);
        let mut recorder = Recorder::new(&mut fabric);
        let options = survey::Options { rate: u32::MAX, ..survey::Options::default() };
        let mut survey =
            survey::survey(&mut recorder, &topology, options, &mut |_| {}).expect("no port to fail");
        survey.statistics.seconds = survey.statistics.requests as f64 * ROUND_TRIP;
        recorder.finish_survey(&survey)
    }

    fn record(&self, from: &LocalPort) -> Vec<u8> {
        let topology = self.seen_from(from);
        let mut fabric = Fabric::new(&topology);
        let mut recorder = Recorder::new(&mut fabric);
        let swept = sweep(&mut recorder, Options::default(), &mut |_| ControlFlow::Continue(()));
        let mut swept = swept.expect("the local adapter answers");
        swept.statistics.seconds = swept.statistics.requests as f64 * ROUND_TRIP;
        recorder.finish(Options::default(), &swept)
    }
}

impl Host {
    /// Records a sweep, and a survey of the switches, from each of this host's ports on these subnets.
    pub fn join(&mut self, subnets: &[Subnet]) -> &mut Self {
        let mut ports = Vec::new();
        for subnet in subnets {
            for port in &subnet.local_ports {
                self.file(&SubnetReply::Sweep(port).path(), subnet.record(port));
                self.file(&SubnetReply::Switches(&port.to_string()).path(), subnet.record_survey(port));
                ports.push(port);
            }
        }
        self.file(&SubnetReply::Ports.path(), serde_json::to_vec(&ports).expect("plain data"))
    }
}
