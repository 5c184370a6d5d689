//! Replies as a subnet would send them, for simulated hosts. Speeds go up to NDR, without FDR10.

use std::collections::VecDeque;
use std::io;
use std::time::Duration;

use fabricwatch_model::subnet::switch::SwitchHealth;
use fabricwatch_model::subnet::{Attachment, Counter, Guid, ManagerState, Modes, NodeKind, Topology};

use super::subnet::{SPEEDS, WIDTHS};
use super::{
    DATA, Data, Destination, GET_RESPONSE, Packet, ROUTE, Received, Transport, number, performance, switch,
};

/// Answers for the nodes of a topology, as seen from its origin.
pub struct Fabric<'a> {
    topology: &'a Topology,
    switches: &'a [(Guid, SwitchHealth)],
    replies: VecDeque<Received>,
}

impl<'a> Fabric<'a> {
    pub fn new(topology: &'a Topology) -> Self {
        Self { topology, switches: &[], replies: VecDeque::new() }
    }

    /// These switches also answer questions about their health. The others stay silent.
    pub fn with_switches(self, switches: &'a [(Guid, SwitchHealth)]) -> Self {
        Self { switches, ..self }
    }

    /// None for a request that reaches nobody, or that a sweep does not send.
    fn reply(&self, to: Destination, request: &Packet) -> Option<Packet> {
        let mut reply = *request;
        reply[3] = GET_RESPONSE;
        let data: &mut Data = reply.last_chunk_mut()?;
        let attribute = number(request, 16, 2);
        match to {
            Destination::Directed => {
                let at = self.follow(&request[ROUTE + 1..][..request[7].into()])?;
                match attribute {
                    0x10 => data
                        .iter_mut()
                        .take(64)
                        .zip(at.node.description.bytes())
                        .for_each(|(to, from)| *to = from),
                    0x11 => node_info(at, data),
                    0x15 => self.port_info(Attachment { port: at.node.port(request[23])?, ..at }, data)?,
                    0x20 => self.manager_info(at, data)?,
                    _ => return None,
                }
            }
            Destination::Vendor(lid) => {
                let node = self.at_lid(lid)?.node;
                let (_, health) = self.switches.iter().find(|(guid, _)| *guid == node.guid)?;
                return Some(switch::simulate::reply(health, request));
            }
            Destination::Performance(lid) => {
                let agent = self.at_lid(lid)?;
                match attribute {
                    // Every counter is in the extended attribute.
                    0x01 => put(data, 2, 6, 0x1200_0000_0040),
                    0x1d => {
                        let counters = agent.node.port(request[DATA + 1])?.counters.as_ref()?;
                        for &counter in Counter::ALL {
                            put(data, performance::offsets(counter).1, 8, counters.get(counter).unwrap_or(0));
                        }
                    }
                    _ => return None,
                }
            }
        }
        Some(reply)
    }

    fn at_lid(&self, lid: u16) -> Option<Attachment<'a>> {
        self.topology.ports().find(|at| at.port.status.is_some_and(|status| status.lid == lid))
    }

    /// The port by which a directed route enters its last node.
    fn follow(&self, exits: &[u8]) -> Option<Attachment<'a>> {
        let origin = self.topology.at(self.topology.origin)?;
        exits.iter().try_fold(origin, |at, exit| self.topology.at(at.node.port(*exit)?.peer?))
    }

    fn port_info(&self, at: Attachment, data: &mut Data) -> Option<()> {
        const EXTENDED_SPEEDS: u64 = 1 << 14;
        let status = at.port.status?;
        let runs_manager = self.topology.managers.iter().any(|manager| manager.at == at.end());
        let active = Modes::new(status.active.map(|rate| rate.width), status.active.map(|rate| rate.speed));
        let widths = |modes: Modes| mask(WIDTHS, modes.widths());
        let speeds = |field: usize, modes: Modes| mask(SPEEDS[field], modes.speeds());
        // The codes 1 to 5 stand for 256 to 4096 bytes.
        let mtu =
            |bytes: Option<u16>| bytes.and_then(|bytes| (bytes / 128).checked_ilog2()).unwrap_or(0) as u8;
        put(data, 16, 2, status.lid.into());
        put(data, 20, 4, EXTENDED_SPEEDS | u64::from(runs_manager) << 1);
        data[29] = widths(status.enabled);
        data[30] = widths(status.supported);
        data[31] = widths(active);
        data[32] = speeds(0, status.supported) << 4 | status.state.0;
        data[33] = status.physical.0 << 4;
        data[35] = speeds(0, active) << 4 | speeds(0, status.enabled);
        data[36] = mtu(status.mtu) << 4;
        data[41] = mtu(status.mtu_supported);
        data[62] = speeds(1, active) << 4 | speeds(1, status.supported);
        data[63] = speeds(1, status.enabled);
        Some(())
    }

    fn manager_info(&self, at: Attachment, data: &mut Data) -> Option<()> {
        let manager = self.topology.managers.iter().find(|manager| manager.at.guid == at.node.guid)?;
        let state = match manager.state {
            ManagerState::Inactive => 0,
            ManagerState::Discovering => 1,
            ManagerState::Standby => 2,
            ManagerState::Master => 3,
            ManagerState::Silent => return None,
        };
        put(data, 16, 4, manager.activity?.into());
        data[20] = manager.priority? << 4 | state;
        Some(())
    }
}

impl Transport for Fabric<'_> {
    fn send(&mut self, to: Destination, request: &Packet, _: Duration) -> io::Result<()> {
        self.replies.push_back(self.reply(to, request).map_or(Received::Lost(*request), Received::Reply));
        Ok(())
    }

    fn receive(&mut self, _: Duration) -> io::Result<Option<Received>> {
        Ok(self.replies.pop_front())
    }
}

fn node_info(at: Attachment, data: &mut Data) {
    data[2] = match at.node.kind {
        NodeKind::Adapter => 1,
        NodeKind::Switch => 2,
        NodeKind::Router => 3,
    };
    data[3] = at.node.ports.last().map_or(0, |port| port.number);
    put(data, 4, 8, at.node.system_guid.0);
    put(data, 12, 8, at.node.guid.0);
    put(data, 20, 8, at.port.guid.0);
    put(data, 30, 2, at.node.device_id.into());
    data[36] = at.port.number;
    put(data, 37, 3, at.node.vendor_id.into());
}

/// Writes a big-endian field.
fn put(data: &mut Data, offset: usize, length: usize, value: u64) {
    data[offset..offset + length].copy_from_slice(&value.to_be_bytes()[8 - length..]);
}

/// A bit for each of `members`, at its position in `meanings`.
fn mask<T: PartialEq>(meanings: &[T], members: impl Iterator<Item = T>) -> u8 {
    let bits = members.filter_map(|member| meanings.iter().position(|meaning| *meaning == member));
    bits.fold(0, |mask, bit| mask | 1 << bit)
}
