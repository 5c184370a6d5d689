//! One port's part in the mesh: it probes its peers, and answers theirs. No I/O and no clock.
//!
//! Three kinds of message are used. A greeting asks a peer's daemon for its queue pair. An echo is a datagram that the
//! daemon sends back. A knock is a connection request that the peer's kernel refuses, and needs no daemon.

mod ledger;
mod prober;
mod rate_limit;
mod responder;
#[cfg(test)]
mod tests;

use std::collections::HashSet;
use std::net::IpAddr;
use std::time::Duration;

use fabricwatch_model::probe::{Histogram, Member, PeerReport, PortProbes, address_tag};
use fabricwatch_wire::echo::{Echo, Greeting};

use self::prober::Prober;
use self::responder::Responder;

/// [`Mesh::tick`] asks to be called again within this.
const LONGEST_SLEEP: Duration = Duration::from_millis(500);
/// A longer gap between two calls means that this process was stopped or starved.
const STALL: Duration = Duration::from_secs(1);

/// What the mesh needs done. Neither call may block.
pub trait Network {
    /// Greets the peer's daemon, or knocks if there is no greeting. The outcome goes to [`Mesh::greeted`].
    fn greet(&mut self, peer: IpAddr, greeting: Option<Greeting>);
    /// False if the echo could not leave this host.
    fn send(&mut self, to: Destination, echo: &Echo) -> bool;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Destination {
    pub address: IpAddr,
    pub queue_pair: u32,
}

/// How a greeting ended.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Outcome {
    Daemon(Greeting),
    Kernel,
    Unresolved,
    Silent,
    /// This host could not ask, which says nothing about the peer.
    NotSent,
}

/// Two clocks, each since any fixed moment.
#[derive(Clone, Copy, Debug, Default)]
pub struct Time {
    pub now: Duration,
    /// How long this thread has waited for a CPU in all.
    pub waited: Duration,
}

pub struct Arrival<'a> {
    pub head: &'a [u8],
    pub length: usize,
    /// Only RoCE's packets carry the sender's IP address.
    pub source: Option<IpAddr>,
}

pub struct Mesh {
    address: IpAddr,
    instance: u64,
    /// The greeting that this port sends, or why it cannot send echoes.
    greeting: Result<Greeting, String>,
    classes: Vec<u8>,
    probers: Vec<Prober>,
    responder: Responder,
    round_trips: Histogram,
    random: fastrand::Rng,
    /// The time of the latest call, and the wait for a CPU before the latest tick.
    latest: Option<Duration>,
    waited_by_tick: Duration,
}

impl Mesh {
    /// `classes` are DSCP values.
    pub fn new(address: IpAddr, instance: u64, classes: &[u8]) -> Self {
        Self {
            address,
            instance,
            greeting: Err("the port is not open yet".into()),
            classes: if classes.is_empty() { vec![0] } else { classes.to_vec() },
            probers: Vec::new(),
            responder: Responder::default(),
            round_trips: Histogram::default(),
            random: fastrand::Rng::with_seed(instance),
            latest: None,
            waited_by_tick: Duration::ZERO,
        }
    }

    /// The queue pair that receives and its MTU, or why there is none.
    pub fn set_echoes(&mut self, port: Result<(u32, u32), String>) {
        let instance = self.instance;
        self.greeting =
            port.map(|(queue_pair, mtu)| Greeting { instance, queue_pair, mtu, ..Greeting::default() });
    }

    /// `peers` are probed, and `listed` are answered. Peers that stay keep their totals.
    pub fn set_peers(&mut self, peers: Vec<Member>, listed: HashSet<IpAddr>, now: Duration) {
        let mut before = std::mem::take(&mut self.probers);
        for member in peers {
            let kept = before.iter().position(|prober| prober.member.address == member.address);
            let mut prober =
                kept.map_or_else(|| Prober::new(member.clone(), now), |at| before.swap_remove(at));
            prober.member = member;
            self.probers.push(prober);
        }
        self.responder.set_listed(listed);
    }

    /// Sends what is due, and returns when to call it again.
    pub fn tick(&mut self, time: Time, network: &mut impl Network) -> Duration {
        self.notice_stall(time.now);
        self.waited_by_tick = time.waited;
        let own = self.greeting.as_ref().ok().copied();
        let mut next = time.now + LONGEST_SLEEP;
        for prober in &mut self.probers {
            if prober.begins_greeting(time.now) {
                network.greet(prober.member.address, own);
            }
            if let Some(own) = own
                && let Some((to, mut echo)) =
                    prober.next_echo(time.now, own.mtu, &self.classes, &mut self.random)
            {
                echo.seen = self.responder.seen_from(to.address, prober.instance());
                if network.send(to, &echo) {
                    prober.sent(&echo, time);
                }
            }
            next = next.min(prober.echo_due().filter(|_| own.is_some()).unwrap_or(next));
        }
        next
    }

    pub fn greeted(&mut self, peer: IpAddr, outcome: Outcome, now: Duration) {
        self.notice_stall(now);
        if let Some(prober) = self.probers.iter_mut().find(|prober| prober.member.address == peer) {
            prober.greeted(outcome, now);
        }
    }

    /// The answer to another port's greeting. None means that it is to be refused.
    pub fn welcome(&mut self, from: IpAddr, data: &[u8], now: Duration) -> Option<Greeting> {
        self.notice_stall(now);
        let answer = self.responder.welcome(from, data, *self.greeting.as_ref().ok()?, now)?;
        self.probers
            .iter_mut()
            .filter(|prober| prober.member.address == from)
            .for_each(Prober::expect_daemon);
        Some(answer)
    }

    pub fn receive(&mut self, arrival: &Arrival, time: Time, network: &mut impl Network) {
        self.notice_stall(time.now);
        let Some(echo) = Echo::decode(arrival.head, arrival.length) else {
            self.responder.dropped.malformed += 1;
            return;
        };
        if echo.is_reply {
            match self.probers.iter_mut().find(|prober| prober.owns(echo.cookie, arrival.source)) {
                Some(prober) => prober.replied(echo, time, &mut self.round_trips),
                None => self.responder.dropped.unknown_sender += 1,
            }
            return;
        }
        let Some((to, instance, seen)) = self.responder.admit(&echo, arrival.source, time.now) else {
            return;
        };
        if let Some(prober) = self.probers.iter_mut().find(|prober| prober.member.address == to.address) {
            prober.overheard(instance, echo.seen, time.now);
        }
        let report = |prober: &Prober| {
            Some(PeerReport { about: address_tag(prober.member.address), symptoms: prober.symptoms()? })
        };
        let reply = Echo {
            is_reply: true,
            seen,
            held: Duration::ZERO,
            waited: time.waited.saturating_sub(self.waited_by_tick),
            reports: self.probers.iter().filter_map(report).collect(),
            ..echo
        };
        if !network.send(to, &reply) {
            self.responder.excuse(reply.cookie);
        }
    }

    /// Call this when packets may have been dropped on this host. Echoes in flight are then not counted as lost, here
    /// or at the peers.
    pub fn lapse(&mut self) {
        self.responder.lapse();
        self.probers.iter_mut().for_each(Prober::lapse);
    }

    fn notice_stall(&mut self, now: Duration) {
        if self.latest.replace(now).is_some_and(|latest| now.saturating_sub(latest) > STALL) {
            self.lapse();
        }
    }

    pub fn report(&mut self, now: Duration) -> PortProbes {
        self.notice_stall(now);
        PortProbes {
            address: self.address,
            instance: self.instance,
            no_echoes: self.greeting.clone().err(),
            peers: self.probers.iter().map(|prober| prober.report(now)).collect(),
            round_trips: self.round_trips.clone(),
            dropped: self.responder.dropped,
        }
    }
}
