//! Decides who is answered.

use std::collections::HashSet;
use std::hash::{BuildHasher, RandomState};
use std::net::IpAddr;
use std::time::Duration;

use fabricwatch_model::probe::Dropped;
use fabricwatch_wire::echo::{Echo, Greeting, Seen};

use super::Destination;
use super::rate_limit::RateLimit;

const MAX_GUESTS: usize = 64;
/// A daemon and a few runs of `ping`.
const MAX_GUESTS_OF_ONE_ADDRESS: usize = 4;
/// A guest that has been silent for this long may lose its place to another.
const IDLE: Duration = Duration::from_secs(60);

/// A process that has greeted this port.
struct Guest {
    at: Destination,
    instance: u64,
    cookie: u64,
    seen: Seen,
    heard: Duration,
    replies: RateLimit<100>,
}

#[derive(Default)]
pub struct Responder {
    pub dropped: Dropped,
    listed: HashSet<IpAddr>,
    guests: Vec<Guest>,
    greetings: RateLimit<50>,
    replies: RateLimit<1000>,
    /// Keyed by the operating system's randomness, so that one cookie tells nothing about the next.
    secret: RandomState,
    cookies_given: u64,
}

impl Responder {
    pub fn set_listed(&mut self, listed: HashSet<IpAddr>) {
        self.guests.retain(|guest| listed.contains(&guest.at.address));
        self.listed = listed;
    }

    pub fn is_listed(&self, address: IpAddr) -> bool {
        self.listed.contains(&address)
    }

    pub fn welcome(
        &mut self,
        address: IpAddr,
        data: &[u8],
        own: Greeting,
        now: Duration,
    ) -> Option<Greeting> {
        if !self.is_listed(address) {
            self.dropped.unknown_sender += 1;
            return None;
        }
        let Some(Greeting { instance, queue_pair, .. }) = Greeting::decode(data) else {
            self.dropped.malformed += 1;
            return None;
        };
        let at = Destination { address, queue_pair };
        let known = self.guests.iter().position(|guest| (guest.at, guest.instance) == (at, instance));
        let place = self.greetings.take(now).then(|| known.or_else(|| self.add(at, instance, now))).flatten();
        let Some(place) = place else {
            self.dropped.over_rate_limit += 1;
            return None;
        };
        let guest = &mut self.guests[place];
        guest.heard = now;
        Some(Greeting { cookie: guest.cookie, seen: guest.seen, ..own })
    }

    fn add(&mut self, at: Destination, instance: u64, now: Duration) -> Option<usize> {
        self.guests.retain(|guest| now.saturating_sub(guest.heard) < IDLE);
        let same_address =
            || self.guests.iter().enumerate().filter(|(_, guest)| guest.at.address == at.address);
        if same_address().count() >= MAX_GUESTS_OF_ONE_ADDRESS {
            let (quietest, _) = same_address().min_by_key(|(_, guest)| guest.heard)?;
            self.guests.remove(quietest);
        }
        if self.guests.len() >= MAX_GUESTS {
            return None;
        }
        self.cookies_given += 1;
        let cookie = self.secret.hash_one(self.cookies_given);
        let (seen, replies) = Default::default();
        self.guests.push(Guest { at, instance, cookie, seen, heard: now, replies });
        Some(self.guests.len() - 1)
    }

    /// Decides whether to answer a request. If so, returns where to, the sender's instance, and which of its echoes
    /// arrived.
    pub fn admit(
        &mut self,
        request: &Echo,
        source: Option<IpAddr>,
        now: Duration,
    ) -> Option<(Destination, u64, Seen)> {
        let is_sender = |guest: &&mut Guest| {
            guest.cookie == request.cookie && source.is_none_or(|source| source == guest.at.address)
        };
        let Some(guest) = self.guests.iter_mut().find(is_sender) else {
            self.dropped.unknown_sender += 1;
            return None;
        };
        guest.heard = now;
        guest.seen.add(request.sequence);
        if guest.replies.take(now) && self.replies.take(now) {
            return Some((guest.at, guest.instance, guest.seen));
        }
        self.dropped.over_rate_limit += 1;
        self.excuse(request.cookie);
        None
    }

    /// Which echoes have arrived from a peer's daemon. All zeros if it has not greeted us.
    pub fn seen_from(&self, address: IpAddr, instance: Option<u64>) -> Seen {
        let guest =
            self.guests.iter().find(|guest| guest.at.address == address && Some(guest.instance) == instance);
        guest.map(|guest| guest.seen).unwrap_or_default()
    }

    /// Notes that this host failed to reply to one of the guest's requests, so that the guest does not blame the
    /// fabric.
    pub fn excuse(&mut self, cookie: u64) {
        for guest in self.guests.iter_mut().filter(|guest| guest.cookie == cookie) {
            guest.seen.lapses = guest.seen.lapses.wrapping_add(1);
        }
    }

    pub fn lapse(&mut self) {
        for guest in &mut self.guests {
            guest.seen.lapses = guest.seen.lapses.wrapping_add(1);
        }
    }
}
