//! Probes one peer: when to greet it, what to send, and what became of each echo.
//!
//! A timeout alone never marks an echo as lost, because a stopped daemon does not reply either. There must be evidence:
//! a reply to a later echo, an answer to a greeting, or silence from the peer's kernel too.

use std::collections::VecDeque;
use std::net::IpAddr;
use std::time::Duration;

use fabricwatch_model::probe::{EchoKind, Histogram, Member, Peer, PeerReport, PeerState, Symptoms};
use fabricwatch_wire::echo::{Echo, FLOWS, Greeting, HEAD, Seen};

use super::ledger::{Fate, Ledger};
use super::{Destination, Outcome, Time};

/// The mean is 200 ms.
const ECHO_GAP_MILLIS: std::ops::RangeInclusive<u64> = 150..=250;
/// How much later than its successors an echo may arrive.
const REORDERING: Duration = Duration::from_millis(1500);
/// After this long without a reply, a greeting finds out why.
const GREET_AFTER: Duration = Duration::from_secs(2);
const KNOCK_GAP: Duration = Duration::from_secs(10);
const LEAST_GREETING_GAP: Duration = Duration::from_secs(1);
/// The peer counts as unreachable after this many unanswered greetings in a row. A single one may just be lost, or meet
/// a cold ARP cache.
const MAX_UNANSWERED_GREETINGS: u8 = 2;
const MAX_UNDER_WAY: usize = 256;

struct UnderWay {
    sequence: u32,
    kind: EchoKind,
    sent: Time,
    arrived: Option<bool>,
}

pub struct Prober {
    pub member: Member,
    state: PeerState,
    state_since: Duration,
    /// The answer of the peer's daemon to the latest greeting.
    session: Option<Greeting>,
    /// When the greeting under way began, and whether this process has run ever since.
    greeting: Option<(Duration, bool)>,
    greeted_at: Option<Duration>,
    greeting_gap: Duration,
    unanswered_greetings: u8,
    replied_at: Duration,
    echo_due: Duration,
    sequence: u32,
    /// Counts through the kinds of echo.
    turn: usize,
    under_way: VecDeque<UnderWay>,
    reports: Vec<PeerReport>,
    ledger: Ledger,
}

impl Prober {
    pub fn new(member: Member, now: Duration) -> Self {
        Self {
            member,
            state: PeerState::Starting,
            state_since: now,
            session: None,
            greeting: None,
            greeted_at: None,
            greeting_gap: LEAST_GREETING_GAP,
            unanswered_greetings: 0,
            replied_at: now,
            echo_due: now,
            sequence: 0,
            turn: 0,
            under_way: VecDeque::new(),
            reports: Vec::new(),
            ledger: Ledger::default(),
        }
    }

    pub fn instance(&self) -> Option<u64> {
        self.session.map(|session| session.instance)
    }

    pub fn owns(&self, cookie: u64, source: Option<IpAddr>) -> bool {
        self.session.is_some_and(|session| session.cookie == cookie)
            && source.is_none_or(|source| source == self.member.address)
    }

    pub fn begins_greeting(&mut self, now: Duration) -> bool {
        let begins = self.greeting.is_none()
            && (self.session.is_none() || now >= self.replied_at + GREET_AFTER)
            && self.greeted_at.is_none_or(|at| now >= at + self.greeting_gap);
        if begins {
            self.greeting = Some((now, true));
        }
        begins
    }

    /// The peer's daemon has just greeted us, so greet it back without the usual delay.
    pub fn expect_daemon(&mut self) {
        if self.session.is_none() {
            self.greeting_gap = LEAST_GREETING_GAP;
        }
    }

    pub fn greeted(&mut self, outcome: Outcome, now: Duration) {
        let Some((began, undisturbed)) = self.greeting.take() else { return };
        self.greeted_at = Some(now);
        self.greeting_gap = LEAST_GREETING_GAP;
        match outcome {
            Outcome::Daemon(answer) => {
                if !self.owns(answer.cookie, None) {
                    self.under_way.clear();
                    self.sequence = answer.seen.highest;
                    self.echo_due = now;
                }
                self.learn(answer.seen, began);
                self.session = Some(answer);
                self.settle(began, now);
                self.replied_at = now;
                self.enter(PeerState::Echoing, now);
            }
            _ if !undisturbed || self.session.is_some() && self.replied_at > began => {}
            Outcome::NotSent => self.greeting_gap = KNOCK_GAP,
            Outcome::Kernel => {
                self.session = None;
                self.under_way.clear();
                self.greeting_gap = KNOCK_GAP;
                self.enter(PeerState::KernelOnly, now);
            }
            Outcome::Unresolved | Outcome::Silent
                if self.unanswered_greetings + 1 < MAX_UNANSWERED_GREETINGS =>
            {
                self.unanswered_greetings += 1
            }
            Outcome::Unresolved | Outcome::Silent => {
                self.settle(now, now);
                self.greeting_gap = KNOCK_GAP / 2;
                self.enter(
                    if outcome == Outcome::Silent { PeerState::Silent } else { PeerState::Unresolved },
                    now,
                );
            }
        }
    }

    fn enter(&mut self, state: PeerState, now: Duration) {
        if matches!(state, PeerState::Echoing | PeerState::KernelOnly) {
            self.unanswered_greetings = 0;
        }
        if state != self.state {
            (self.state, self.state_since) = (state, now);
            self.reports.clear();
            self.ledger.start_afresh();
        }
    }

    pub fn echo_due(&self) -> Option<Duration> {
        self.session.map(|_| self.echo_due)
    }

    pub fn next_echo(
        &mut self,
        now: Duration,
        mtu: u32,
        classes: &[u8],
        random: &mut fastrand::Rng,
    ) -> Option<(Destination, Echo)> {
        let session = self.session.filter(|_| now >= self.echo_due)?;
        self.echo_due = now + Duration::from_millis(random.u64(ECHO_GAP_MILLIS));
        self.ledger.full_size = mtu.min(session.mtu);
        self.ledger.expire(now);
        let is_searching = self.under_way.iter().any(|echo| self.ledger.is_trial(echo.kind));
        let kind = self.ledger.trial().filter(|_| !is_searching).unwrap_or_else(|| {
            self.turn += 1;
            EchoKind {
                bytes: [self.ledger.full_size, HEAD as u32][self.turn % 2],
                dscp: classes[self.turn / 2 % classes.len()],
                flow: (self.turn / 2 / classes.len() % usize::from(FLOWS)) as u8,
            }
        });
        self.sequence = self.sequence.wrapping_add(1);
        let to = Destination { address: self.member.address, queue_pair: session.queue_pair };
        Some((to, Echo::request(kind, session.cookie, self.sequence)))
    }

    pub fn sent(&mut self, echo: &Echo, sent: Time) {
        if self.under_way.len() == MAX_UNDER_WAY {
            self.under_way.pop_front();
        }
        self.under_way.push_back(UnderWay { sequence: echo.sequence, kind: echo.kind, sent, arrived: None });
    }

    pub fn replied(&mut self, reply: Echo, time: Time, round_trips: &mut Histogram) {
        self.replied_at = time.now;
        self.enter(PeerState::Echoing, time.now);
        self.reports = reply.reports;
        self.notice_lapse(reply.seen);
        let place =
            self.under_way.iter().position(|echo| (echo.sequence, echo.kind) == (reply.sequence, reply.kind));
        let Some(echo) = place.and_then(|place| self.under_way.remove(place)) else { return };
        let round_trip = time.now.saturating_sub(echo.sent.now + reply.held);
        let waited = reply.waited + time.waited.saturating_sub(echo.sent.waited);
        round_trips.add(round_trip);
        self.ledger.record(echo.kind, Fate::Answered { round_trip, waited }, time.now);
        self.learn(reply.seen, echo.sent.now);
        self.settle(echo.sent.now, time.now);
    }

    /// Each request from the peer says which of our echoes it has received. That helps while no reply to them arrives.
    pub fn overheard(&mut self, instance: u64, seen: Seen, now: Duration) {
        if self.instance() == Some(instance) && seen != Seen::default() {
            self.learn(seen, now.saturating_sub(REORDERING));
        }
    }

    fn notice_lapse(&mut self, seen: Seen) {
        if let Some(session) = &mut self.session
            && std::mem::replace(&mut session.seen.lapses, seen.lapses) != seen.lapses
        {
            self.under_way.clear();
        }
    }

    /// Takes in the peer's list of received echoes. `seen` is complete for all that were sent by `as_of`.
    fn learn(&mut self, seen: Seen, as_of: Duration) {
        self.notice_lapse(seen);
        for echo in self.under_way.iter_mut().filter(|echo| echo.arrived != Some(true)) {
            let arrived = seen.has(echo.sequence).filter(|arrived| *arrived || echo.sent.now <= as_of);
            echo.arrived = arrived.or(echo.arrived);
        }
    }

    /// Counts as lost whatever should have been answered by `as_of`.
    fn settle(&mut self, as_of: Duration, now: Duration) {
        let overdue = self.under_way.partition_point(|echo| echo.sent.now + REORDERING <= as_of);
        for echo in self.under_way.drain(..overdue) {
            self.ledger.record(echo.kind, Fate::Lost { arrived: echo.arrived }, now);
        }
    }

    pub fn lapse(&mut self) {
        self.under_way.clear();
        self.ledger.forget_round_trips();
        if let Some((_, undisturbed)) = &mut self.greeting {
            *undisturbed = false;
        }
    }

    /// What to tell other peers about this one. None while we know too little.
    pub fn symptoms(&self) -> Option<Symptoms> {
        match self.state {
            PeerState::Starting => None,
            PeerState::Echoing => Some(self.ledger.symptoms()),
            PeerState::KernelOnly => Some(Symptoms::default()),
            PeerState::Unresolved | PeerState::Silent => {
                Some(Symptoms { unreachable: true, ..Symptoms::default() })
            }
        }
    }

    pub fn report(&self, now: Duration) -> Peer {
        Peer {
            address: self.member.address,
            name: self.member.name.clone(),
            state: self.state,
            state_age: now.saturating_sub(self.state_since),
            echoes: self.ledger.totals(),
            round_trip: self.ledger.round_trip(),
            largest_passing: self.ledger.largest_passing(),
            reports: self.reports.clone(),
        }
    }
}
