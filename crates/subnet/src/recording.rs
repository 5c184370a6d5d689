//! A sweep's packets as a capture holds them, and their replay through the same sweep.
//!
//! A recording is a line of JSON, and then each exchange in the order in which it ended: the LID, the
//! request, and the reply, which is empty if none came. A packet is its length and its bytes, without
//! trailing zeros. Numbers are 16 bits, big-endian.
//!
//! The order matters. The first way by which a switch answers becomes the route to all that lies behind it,
//! so a replay asks the recorded questions only if replies arrive as they did.

use std::collections::{BTreeMap, HashMap, VecDeque};
use std::io;
use std::ops::ControlFlow;
use std::time::Duration;

use fabricwatch_model::subnet::{Guid, Statistics, Topology};
use fabricwatch_model::text;
use fabricwatch_wire::mad::{self, Destination, PACKET_SIZE, Packet, Received, Transport};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::{Options, sweep};

/// Bounds the memory that a damaged recording can take. A subnet of 2,000 adapters has 50,000.
const MAX_EXCHANGES: usize = 1 << 20;

#[derive(Serialize, Deserialize)]
struct Header {
    in_flight: usize,
    retries: u8,
    statistics: Statistics,
    /// What the node name map changed, so that a replay needs no map.
    names: BTreeMap<Guid, String>,
}

fn lid(to: Destination) -> u16 {
    match to {
        Destination::Directed => u16::MAX,
        Destination::Performance(lid) | Destination::Vendor(lid) => lid,
    }
}

/// What is kept of a packet: no key, no transaction id and no trailing zeros.
fn stored(packet: &Packet) -> Vec<u8> {
    let mut packet = *packet;
    mad::erase_keys(&mut packet);
    mad::set_transaction(&mut packet, 0);
    let length = packet.iter().rposition(|byte| *byte != 0).map_or(0, |last| last + 1);
    packet[..length].to_vec()
}

/// Passes packets on, and keeps a copy.
pub struct Recorder<'a> {
    transport: &'a mut dyn Transport,
    /// Requests that await a reply, by transaction id.
    waiting: HashMap<u32, (Destination, Packet)>,
    exchanges: Vec<u8>,
}

impl<'a> Recorder<'a> {
    pub fn new(transport: &'a mut dyn Transport) -> Self {
        Self { transport, waiting: HashMap::new(), exchanges: Vec::new() }
    }

    /// The recording of a sweep that ran with `options` and found `topology`.
    pub fn finish(self, options: Options, topology: &Topology) -> Vec<u8> {
        let renamed = topology.nodes.iter().filter(|node| node.name != node.description);
        let header = Header {
            in_flight: options.in_flight,
            retries: options.retries,
            statistics: topology.statistics,
            names: renamed.map(|node| (node.guid, node.name.clone())).collect(),
        };
        self.with_header(&header)
    }

    pub(crate) fn with_header(self, header: &impl Serialize) -> Vec<u8> {
        let header = serde_json::to_vec(header).expect("the keys are strings");
        [&header[..], b"\n", &self.exchanges].concat()
    }

    fn end_exchange(&mut self, transaction: u32, reply: Option<&Packet>) {
        let Some((to, request)) = self.waiting.remove(&transaction) else { return };
        self.exchanges.extend(lid(to).to_be_bytes());
        for bytes in [stored(&request), reply.map(stored).unwrap_or_default()] {
            self.exchanges.extend((bytes.len() as u16).to_be_bytes());
            self.exchanges.extend(bytes);
        }
    }
}

impl Transport for Recorder<'_> {
    fn send(&mut self, to: Destination, packet: &Packet, timeout: Duration) -> io::Result<()> {
        self.waiting.insert(mad::transaction(packet), (to, *packet));
        self.transport.send(to, packet, timeout)
    }

    fn receive(&mut self, wait: Duration) -> io::Result<Option<Received>> {
        let received = self.transport.receive(wait)?;
        match &received {
            Some(Received::Reply(reply)) => self.end_exchange(mad::transaction(reply), Some(reply)),
            Some(Received::Lost(request)) => self.end_exchange(mad::transaction(request), None),
            None => {}
        }
        Ok(received)
    }

    fn abandon(&mut self, transaction: u32) {
        self.end_exchange(transaction, None);
        self.transport.abandon(transaction);
    }
}

struct Answer<'a> {
    /// Its place among the exchanges.
    position: usize,
    reply: &'a [u8],
}

/// Answers requests from a recording. A request that is not in it is reported as lost, after all recorded replies.
#[derive(Default)]
pub(crate) struct Player<'a> {
    /// By LID and request. A request that was sent again has several answers.
    answers: HashMap<(u16, Vec<u8>), VecDeque<Answer<'a>>>,
    /// By position and transaction id.
    arriving: BTreeMap<(usize, u32), Received>,
}

fn take_number(bytes: &mut &[u8]) -> Option<u16> {
    bytes.split_off(..2)?.try_into().ok().map(u16::from_be_bytes)
}

fn take_packet<'a>(bytes: &mut &'a [u8]) -> Option<&'a [u8]> {
    let length = usize::from(take_number(bytes)?);
    bytes.split_off(..length).filter(|_| length <= PACKET_SIZE)
}

impl<'a> Player<'a> {
    fn parse(mut exchanges: &'a [u8]) -> Option<Self> {
        let mut player = Self::default();
        for position in 0..MAX_EXCHANGES {
            if exchanges.is_empty() {
                return Some(player);
            }
            let lid = take_number(&mut exchanges)?;
            let request = take_packet(&mut exchanges)?;
            let reply = take_packet(&mut exchanges)?;
            player.answers.entry((lid, request.to_vec())).or_default().push_back(Answer { position, reply });
        }
        None
    }

    /// The position of the next exchange with this request, and its reply if one came.
    pub(crate) fn take(&mut self, to: Destination, request: &Packet) -> Option<(usize, Option<Packet>)> {
        let answer = self.answers.get_mut(&(lid(to), stored(request)))?.pop_front()?;
        let mut reply = [0; PACKET_SIZE];
        reply[..answer.reply.len()].copy_from_slice(answer.reply);
        mad::set_transaction(&mut reply, mad::transaction(request));
        Some((answer.position, (!answer.reply.is_empty()).then_some(reply)))
    }
}

impl Transport for Player<'_> {
    fn send(&mut self, to: Destination, request: &Packet, _: Duration) -> io::Result<()> {
        let (position, reply) = self.take(to, request).unwrap_or((usize::MAX, None));
        let received = reply.map_or(Received::Lost(*request), Received::Reply);
        self.arriving.insert((position, mad::transaction(request)), received);
        Ok(())
    }

    fn receive(&mut self, _: Duration) -> io::Result<Option<Received>> {
        Ok(self.arriving.pop_first().map(|(_, received)| received))
    }
}

pub(crate) fn split_header<H: DeserializeOwned>(recording: &[u8]) -> Option<(H, Player<'_>)> {
    let line_end = recording.iter().position(|byte| *byte == b'\n')?;
    Some((serde_json::from_slice(&recording[..line_end]).ok()?, Player::parse(&recording[line_end + 1..])?))
}

fn parse(recording: &[u8]) -> Option<(Header, Player<'_>)> {
    let (header, player): (Header, _) = split_header(recording)?;
    Duration::try_from_secs_f64(header.statistics.seconds).ok()?;
    let is_sane =
        (1..=Options::MAX_IN_FLIGHT).contains(&header.in_flight) && header.retries <= Options::MAX_RETRIES;
    is_sane.then_some((header, player))
}

/// Sweeps a recording, which is untrusted. Nothing is sent.
pub fn replay(recording: &[u8]) -> io::Result<Topology> {
    let damaged = || io::Error::new(io::ErrorKind::InvalidData, "the recorded sweep is damaged");
    let (header, mut player) = parse(recording).ok_or_else(damaged)?;
    let options = Options { in_flight: header.in_flight, retries: header.retries, ..Options::default() };
    let mut topology = sweep(&mut player, options, &mut |_| ControlFlow::Continue(()))?;
    topology.statistics = header.statistics;
    for node in &mut topology.nodes {
        if let Some(name) = header.names.get(&node.guid) {
            node.name = text::printable(name).to_string();
        }
    }
    Ok(topology)
}
