//! The mesh's [`Network`] on a real port. Whatever can block is done on other threads.

use std::collections::HashMap;
use std::net::IpAddr;
use std::sync::mpsc::{self, SyncSender};
use std::time::{Duration, Instant};

use fabricwatch_sys::cm::AddressVector;
use fabricwatch_sys::queues::{Origin, ROUTING_HEADER};
use fabricwatch_wire::echo::{Echo, Greeting};

use super::Port;
use super::child::{News, Postbox};
use crate::echo::greeting::greet;
use crate::echo::socket::{Flows, Socket, flows};
use crate::mesh::{Destination, Network, Outcome};

/// Eight peers in eight classes, and as many again for others.
const MAX_WAYS: usize = 128;
const IDLE: Duration = Duration::from_secs(60);
const RETRY: Duration = Duration::from_secs(5);

/// An address and a DSCP value.
pub type WayKey = (IpAddr, u8);
pub type Sender = (Origin, [u8; ROUTING_HEADER]);

struct Way {
    flows: Option<Flows>,
    used: Instant,
    /// When to make the handles, or to make them anew.
    due: Option<Instant>,
}

/// A request for address handles. It holds the path to the peer, or else a datagram's sender to derive the path from.
type WayRequest = (WayKey, Result<AddressVector, Sender>);

pub struct Link {
    port: Port,
    postbox: Postbox,
    /// The socket, and the queue to the thread that makes its address handles.
    open: Option<(Socket, SyncSender<WayRequest>)>,
    ways: HashMap<WayKey, Way>,
    /// The ways to our own peers, from their greetings.
    pub paths: HashMap<IpAddr, AddressVector>,
    /// While a datagram is being handled: where it came from, and when it was read.
    pub in_hand: Option<(Sender, Instant)>,
}

impl Link {
    pub fn new(port: Port, postbox: Postbox) -> Self {
        Self { port, postbox, open: None, ways: HashMap::new(), paths: HashMap::new(), in_hand: None }
    }

    pub fn socket(&mut self) -> Option<&mut Socket> {
        self.open.as_mut().map(|(socket, _)| socket)
    }

    /// Returns the queue pair that receives, and the MTU.
    pub fn open(&mut self) -> std::io::Result<(u32, u32)> {
        let socket = Socket::open(&self.port.device, self.port.number, self.port.address)?;
        let (queue, wanted) = mpsc::sync_channel::<(WayKey, Result<_, Sender>)>(MAX_WAYS);
        let (domain, postbox, port) = (socket.domain.clone(), self.postbox.clone(), self.port.number);
        let opened = (socket.queue_pair(), socket.mtu);
        std::thread::Builder::new().name("ways".into()).spawn(move || {
            for (key, path) in wanted {
                let path = path.or_else(|(origin, header)| domain.way_back(port, origin, header));
                postbox.post(News::Way(
                    opened.0,
                    key,
                    path.and_then(|path| flows(&domain, path, key.1)).ok(),
                ));
            }
        })?;
        self.open = Some((socket, queue));
        Ok(opened)
    }

    pub fn close(&mut self) {
        self.open = None;
        self.ways.clear();
    }

    /// `queue_pair` tells which socket they were made for.
    pub fn add_way(&mut self, queue_pair: u32, key: WayKey, flows: Option<Flows>) {
        let is_current = self.socket().is_some_and(|socket| socket.queue_pair() == queue_pair);
        if let Some(way) = self.ways.get_mut(&key).filter(|_| is_current) {
            way.due = flows.is_none().then(|| Instant::now() + RETRY);
            way.flows = flows.or(way.flows.take());
        }
    }

    /// A handle holds the next hop's hardware address, which may have changed. The old one serves meanwhile.
    pub fn renew_ways(&mut self, address: IpAddr) {
        for (_, way) in self.ways.iter_mut().filter(|(key, _)| key.0 == address) {
            way.due.get_or_insert_with(Instant::now);
        }
    }
}

impl Network for Link {
    fn greet(&mut self, peer: IpAddr, greeting: Option<Greeting>) {
        let (postbox, source, service) = (self.postbox.clone(), self.port.address, self.port.service);
        let started = std::thread::Builder::new().name("greeting".into()).spawn(move || {
            let (outcome, path) = greet(source, (peer, service).into(), greeting);
            postbox.post(News::Greeted(peer, outcome, path));
        });
        if started.is_err() {
            self.postbox.post(News::Greeted(peer, Outcome::NotSent, None));
        }
    }

    fn send(&mut self, to: Destination, echo: &Echo) -> bool {
        let Some((socket, maker)) = &mut self.open else { return false };
        let (key, now) = ((to.address, echo.kind.dscp), Instant::now());
        if !self.ways.contains_key(&key) {
            self.ways.retain(|_, way| way.used + IDLE > now);
            // Replies must not use up the address handles that our own echoes need.
            if echo.is_reply && self.ways.len() >= MAX_WAYS {
                return false;
            }
        }
        let way = self.ways.entry(key).or_insert(Way { flows: None, used: now, due: Some(now) });
        way.used = now;
        let in_hand = self.in_hand.filter(|_| echo.is_reply);
        if way.due.is_some_and(|due| due <= now)
            && let Some(path) =
                self.paths.get(&to.address).copied().map(Ok).or(in_hand.map(|(sender, _)| Err(sender)))
            && maker.try_send((key, path)).is_ok()
        {
            way.due = None;
        }
        let held = in_hand.map(|(_, read)| read.elapsed()).unwrap_or_default();
        let echo = Echo { held, ..echo.clone() };
        way.flows.as_ref().is_some_and(|flows| socket.send(flows, to.queue_pair, &echo).is_ok())
    }
}
