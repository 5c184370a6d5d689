//! The nodes found so far, and a directed route to each of their ports.

use std::collections::HashMap;

use fabricwatch_model::subnet::{End, Guid, Missing, Node, NodeKind, Port};
use fabricwatch_wire::mad::{Capabilities, NodeInfo, Route};

/// Bounds memory when a faulty switch invents nodes. The largest subnets have about half as many.
const MAX_PORTS: usize = 1 << 18;
/// In hops. It leaves room for the nodes behind a switch that has been given a longer route.
const LONGEST_DETOUR: usize = 12;

pub struct Found {
    pub node: Node,
    pub info: NodeInfo,
    pub capabilities: Capabilities,
    /// The port that requests to a switch come in by. These form a tree with the origin at its root.
    entry: u8,
}

/// A port of a node that was found.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Place {
    pub node: usize,
    pub port: u8,
}

#[derive(Default)]
pub struct Graph {
    /// The local node is first.
    pub found: Vec<Found>,
    by_guid: HashMap<Guid, usize>,
    ports: usize,
}

impl Graph {
    pub fn origin(&self) -> Option<Place> {
        Some(Place { node: 0, port: self.found.first()?.info.entry_port })
    }

    pub fn end(&self, place: Place) -> End {
        End { guid: self.found[place.node].node.guid, port: place.port }
    }

    pub fn is_switch(&self, place: Place) -> bool {
        self.found[place.node].node.is_switch()
    }

    pub fn port_mut(&mut self, place: Place) -> &mut Port {
        let ports = &mut self.found[place.node].node.ports;
        let index = ports.binary_search_by_key(&place.port, |port| port.number).unwrap_or_else(|index| {
            ports.insert(index, Port { number: place.port, ..Port::default() });
            index
        });
        &mut ports[index]
    }

    pub fn peer(&self, place: Place) -> Option<Place> {
        let end = self.found[place.node].node.port(place.port)?.peer?;
        Some(Place { node: self.by_guid[&end.guid], port: end.port })
    }

    /// Records a node that answered through the port `from`, or the local node. Returns where the request
    /// came in, and whether the node is new.
    pub fn add(&mut self, info: NodeInfo, from: Option<Place>) -> Result<(Place, bool), Missing> {
        let known = self.by_guid.get(&info.guid).copied();
        let place = Place { node: known.unwrap_or(self.found.len()), port: info.entry_port };
        if from.is_some() && place.port == 0 {
            return Err(Missing::Peer);
        }
        let twin = known.is_some_and(|node| {
            let first = &self.found[node].info;
            (first.kind, first.port_count) != (info.kind, info.port_count) || self.peer(place).is_some()
        });
        if twin {
            return Err(Missing::DuplicateGuid);
        }
        let is_switch = info.kind == NodeKind::Switch;
        self.ports += if is_switch { usize::from(info.port_count) * usize::from(known.is_none()) } else { 1 };
        if self.ports > MAX_PORTS {
            return Err(Missing::OverLimit);
        }
        if known.is_none() {
            let port = |number| Port { number, guid: info.port_guid, ..Port::default() };
            let node = Node {
                guid: info.guid,
                kind: info.kind,
                system_guid: info.system_guid,
                vendor_id: info.vendor_id,
                device_id: info.device_id,
                ports: if is_switch {
                    (0..=info.port_count).map(port).collect()
                } else {
                    vec![port(place.port)]
                },
                ..Node::default()
            };
            self.by_guid.insert(info.guid, place.node);
            self.found.push(Found { node, info, capabilities: Capabilities::default(), entry: place.port });
        }
        self.port_mut(place).guid = info.port_guid;
        if let Some(from) = from {
            self.port_mut(from).peer = Some(self.end(place));
            self.port_mut(place).peer = Some(self.end(from));
        }
        Ok((place, known.is_none()))
    }

    /// The ports that a request to `place` leaves by, last hop first. Only switches forward, so each port
    /// of an adapter is reached over its own cable.
    fn way_back(&self, place: Place) -> impl Iterator<Item = Place> {
        let before = |place: &Place| {
            let port = if self.is_switch(*place) { self.found[place.node].entry } else { place.port };
            let entry = Place { port, ..*place };
            self.peer(entry).filter(|_| Some(entry) != self.origin())
        };
        std::iter::successors(before(&place), before)
    }

    /// The route to `place`, or through it to its far end. None if that takes too many hops.
    pub fn route(&self, place: Place, through: bool) -> Option<Route> {
        let exits = through.then_some(place).into_iter().chain(self.way_back(place));
        let mut hops: Vec<_> = exits.map(|exit| exit.port).collect();
        hops.reverse();
        Route::new(hops)
    }

    /// After a lost request, reroutes the last switch on the way to `place` through its next cable. A bad link then
    /// costs a few retries, instead of hiding everything behind it.
    pub fn detour(&mut self, place: Place) {
        let last = std::iter::once(place).chain(self.way_back(place)).find(|place| self.is_switch(*place));
        let Some(Place { node, .. }) = last.filter(|switch| switch.node != 0) else { return };
        let Found { entry, info, .. } = self.found[node];
        let leads_home = |port: &u8| {
            self.peer(Place { node, port: *port }).is_some_and(|peer| {
                (self.is_switch(peer) || Some(peer) == self.origin())
                    && peer.node != node
                    && self.way_back(peer).all(|exit| exit.node != node)
                    && self.way_back(peer).count() < LONGEST_DETOUR
            })
        };
        if let Some(port) = (entry + 1..=info.port_count).chain(1..entry).find(leads_home) {
            self.found[node].entry = port;
        }
    }
}
