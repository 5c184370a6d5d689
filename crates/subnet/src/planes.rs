//! An XDR adapter with several planes is two devices. Its management device (`smi0`) has a port for each plane
//! and sends only directed routes. The parent has the traffic, and sends only what is routed by LID. All of
//! these ports have one GUID.

use std::io;
use std::time::Duration;

use fabricwatch_model::subnet::{Guid, LocalPort};
use fabricwatch_wire::mad::{Destination, Packet, Received, Transport};

/// The ports with the GUID of this one, itself too. A virtual function has a GUID of 0 until it is given one.
fn namesakes<'a>(port: &LocalPort, all: &'a [LocalPort]) -> impl Iterator<Item = &'a LocalPort> {
    let guid = port.guid;
    all.iter().filter(move |other| other.guid == guid && guid != Guid(0))
}

fn is_plane(port: &LocalPort, all: &[LocalPort]) -> bool {
    namesakes(port, all).any(|other| other.device == port.device && other.number != port.number)
}

/// The port whose plane this is.
pub(crate) fn parent<'a>(port: &LocalPort, all: &'a [LocalPort]) -> Option<&'a LocalPort> {
    namesakes(port, all).find(|other| is_plane(port, all) && !is_plane(other, all))
}

/// Which port or transport each kind of packet leaves by.
#[derive(Debug)]
pub struct Exits<T> {
    pub directed: T,
    pub performance: T,
}

/// The two ports that a sweep from `port` needs, or None if it sends everything itself.
pub fn split_exits<'a>(port: &'a LocalPort, all: &'a [LocalPort]) -> Option<Exits<&'a LocalPort>> {
    if is_plane(port, all) {
        return Some(Exits { directed: port, performance: parent(port, all)? });
    }
    let planes = namesakes(port, all).filter(|other| is_plane(other, all));
    let plane = planes.min_by_key(|plane| (!plane.linked, plane.number))?;
    Some(Exits { directed: plane, performance: port })
}

/// Two transports used as one. A sweep finishes discovery before it asks for counters, so the replies that it waits for
/// always arrive on the transport that it last sent on.
pub struct Split<T> {
    exits: Exits<T>,
    last: Destination,
}

impl<T> Split<T> {
    pub fn new(exits: Exits<T>) -> Self {
        Self { exits, last: Destination::Directed }
    }

    fn in_use(&mut self) -> &mut T {
        match self.last {
            Destination::Directed => &mut self.exits.directed,
            Destination::Performance(_) | Destination::Vendor(_) => &mut self.exits.performance,
        }
    }
}

impl<T: Transport> Transport for Split<T> {
    fn send(&mut self, to: Destination, packet: &Packet, timeout: Duration) -> io::Result<()> {
        self.last = to;
        self.in_use().send(to, packet, timeout)
    }

    fn receive(&mut self, wait: Duration) -> io::Result<Option<Received>> {
        self.in_use().receive(wait)
    }

    fn abandon(&mut self, transaction: u32) {
        self.in_use().abandon(transaction);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::choose_ports;

    /// Two XDR adapters, the first with a dead plane; an ordinary card; and a card with no GUIDs.
    fn host() -> Vec<LocalPort> {
        let devices = [
            ("smi0", 4, 7),
            ("smi1", 2, 8),
            ("mlx5_0", 1, 7),
            ("mlx5_1", 1, 8),
            ("mlx5_2", 1, 9),
            ("mlx4_0", 2, 0),
        ];
        let mut ports = Vec::new();
        for (device, count, guid) in devices {
            for number in 1..=count {
                let linked = !ports.is_empty();
                ports.push(LocalPort {
                    device: device.into(),
                    number,
                    guid: Guid(guid),
                    active: linked,
                    linked,
                });
            }
        }
        ports
    }

    #[test]
    fn directed_routes_leave_by_a_live_plane_and_counter_queries_by_its_parent() {
        let all = host();
        let exits = |name: &str| {
            let port = all.iter().find(|port| port.to_string() == name).unwrap();
            split_exits(port, &all).map(|exits| format!("{} {}", exits.directed, exits.performance))
        };
        assert_eq!(exits("mlx5_0/1").unwrap(), "smi0/2 mlx5_0/1");
        assert_eq!(exits("mlx5_1/1").unwrap(), "smi1/1 mlx5_1/1");
        assert_eq!(exits("smi0/4").unwrap(), "smi0/4 mlx5_0/1");
        assert_eq!((exits("mlx5_2/1"), exits("mlx4_0/1")), (None, None));
    }

    #[test]
    fn a_plane_is_swept_from_only_by_name() {
        let chosen = |wanted: &[String]| {
            let ports = choose_ports(host(), wanted, &|_| true).unwrap();
            Vec::from_iter(ports.iter().map(LocalPort::to_string)).join(" ")
        };
        assert_eq!(chosen(&[]), "mlx5_0/1 mlx5_1/1 mlx5_2/1 mlx4_0/1 mlx4_0/2");
        assert_eq!(chosen(&["smi0/3".into()]), "smi0/3");
    }
}
