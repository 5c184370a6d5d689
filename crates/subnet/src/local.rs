//! Sweeps from this host's own ports.

use std::io;
use std::ops::ControlFlow;
use std::time::Duration;

use fabricwatch_model::subnet::Topology;
use fabricwatch_umad::{Channel, Destination, Error, Packet, Received, Umad};

use crate::{Options, Progress, Transport, sweep};

impl Transport for Channel<'_> {
    fn send(&mut self, to: Destination, packet: &Packet, timeout: Duration) -> io::Result<()> {
        Channel::send(self, to, packet, timeout)
    }

    fn receive(&mut self, wait: Duration) -> io::Result<Option<Received>> {
        Channel::receive(self, wait)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scope {
    FirstSubnet,
    EverySubnet,
}

/// Sweeps from the linked ports among `wanted` (none means all), active ones first, each subnet once.
pub fn sweep_host(
    wanted: &[String],
    scope: Scope,
    options: Options,
    watch: &mut dyn FnMut(Progress) -> ControlFlow<()>,
) -> Result<Vec<Topology>, Error> {
    let umad = Umad::load()?;
    let ports = umad.linked_ports(wanted)?;
    each_subnet(
        &ports,
        scope,
        |port| port.guid,
        |port| {
            let swept = sweep(&mut umad.open(port)?, options, watch);
            Ok(Topology {
                device: port.device(),
                ..swept.map_err(|error| Error::Io(port.to_string(), error))?
            })
        },
    )
}

/// A port that cannot sweep, such as a virtual function, is passed over unless no port can.
fn each_subnet<P, E>(
    ports: &[P],
    scope: Scope,
    guid: impl Fn(&P) -> u64,
    mut sweep: impl FnMut(&P) -> Result<Topology, E>,
) -> Result<Vec<Topology>, E> {
    let mut subnets = Vec::<Topology>::new();
    let mut failure = None;
    for port in ports {
        if subnets.iter().flat_map(Topology::ports).any(|seen| seen.port.guid.0 == guid(port)) {
            continue;
        }
        match sweep(port) {
            Ok(new) if scope == Scope::FirstSubnet => return Ok(vec![new]),
            Ok(new) => {
                // A partial sweep can miss another local port. A shared switch still shows that it is one subnet.
                let switches = || new.nodes.iter().filter(|node| node.is_switch());
                match subnets.iter_mut().find(|old| switches().any(|node| old.node(node.guid).is_some())) {
                    Some(old) if old.nodes.len() < new.nodes.len() => *old = new,
                    Some(_) => {}
                    None => subnets.push(new),
                }
            }
            Err(error) => failure = failure.or(Some(error)),
        }
    }
    failure.filter(|_| subnets.is_empty()).map_or(Ok(subnets), Err)
}

#[cfg(test)]
mod tests {
    use fabricwatch_model::subnet::{Guid, Node, NodeKind, Port};

    use super::*;

    /// Ports 1 to 3 are on one switch, which hides port 3 from the others; 4 is on another; 5 cannot sweep.
    fn run(ports: &[u64], scope: Scope) -> (Vec<u64>, Result<usize, &'static str>) {
        let mut swept = Vec::new();
        let result = each_subnet(
            ports,
            scope,
            |port| *port,
            |&port| {
                swept.push(port);
                let (adapters, switch) = match port {
                    1 | 2 => (vec![1, 2], 10),
                    3 => (vec![3], 10),
                    4 => (vec![4], 11),
                    _ => return Err("no permission"),
                };
                let node = |guid, kind| {
                    let ports = vec![Port { guid: Guid(guid), ..Port::default() }];
                    Node { guid: Guid(guid), kind, ports, ..Node::default() }
                };
                let adapters = adapters.into_iter().map(|guid| node(guid, NodeKind::Adapter));
                Ok(Topology {
                    nodes: adapters.chain([node(switch, NodeKind::Switch)]).collect(),
                    ..Topology::default()
                })
            },
        );
        (swept, result.map(|subnets| subnets.len()))
    }

    #[test]
    fn each_subnet_is_swept_once() {
        assert_eq!(run(&[1, 2, 4], Scope::EverySubnet), (vec![1, 4], Ok(2)));
        assert_eq!(run(&[1, 3], Scope::EverySubnet), (vec![1, 3], Ok(1)));
        assert_eq!(run(&[5, 1, 4], Scope::FirstSubnet), (vec![5, 1], Ok(1)));
        assert_eq!(run(&[5], Scope::EverySubnet), (vec![5], Err("no permission")));
    }
}
