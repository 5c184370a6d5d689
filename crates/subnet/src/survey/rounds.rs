//! Gives the switches their turns, within the limits on rate and time.

use std::collections::VecDeque;
use std::io;
use std::time::{Duration, Instant};

use fabricwatch_model::subnet::Statistics;
use fabricwatch_wire::mad::{self, Destination, Received, Transport};

use super::{Interview, Options, Progress};

/// How often progress is reported.
const TICK: Duration = Duration::from_millis(100);
/// The kernel reports a lost request by itself. This long after it should have, we stop waiting.
const GRACE: Duration = Duration::from_millis(500);
/// The most replies that may be about to arrive, so that they cannot overflow the port's receive queue.
const WINDOW: usize = 32;
/// A request older than this no longer counts against the window, so that silent switches cannot fill it.
const PROMPT: Duration = Duration::from_millis(20);
/// How long to wait before asking a busy switch again. It is also the longest sleep, so that this moment is not missed.
const REST: Duration = Duration::from_millis(20);
/// Sleeps end a little late. Requests that are overdue by up to this long are still sent, to keep up the rate.
const CATCH_UP: Duration = Duration::from_millis(5);

struct Flight {
    interview: usize,
    transaction: u32,
    sent: Instant,
}

/// An interview with a question left is in exactly one of the three queues, so no switch has two requests in flight.
struct Rounds<'a> {
    transport: &'a mut dyn Transport,
    interviews: &'a mut [Interview],
    options: Options,
    ready: VecDeque<usize>,
    /// Oldest first.
    flights: VecDeque<Flight>,
    /// With the end of each rest.
    resting: VecDeque<(Instant, usize)>,
    /// When the rate allows the next request.
    next_turn: Instant,
    statistics: Statistics,
}

/// Returns when every interview is over, or at the deadline.
pub fn run(
    transport: &mut dyn Transport,
    interviews: &mut [Interview],
    options: Options,
    watch: &mut dyn FnMut(Progress),
) -> io::Result<Statistics> {
    let started = Instant::now();
    let mut reported = started;
    let of = interviews.len();
    let mut rounds = Rounds {
        ready: (0..of).filter(|index| interviews[*index].question().is_some()).collect(),
        transport,
        interviews,
        options,
        flights: VecDeque::new(),
        resting: VecDeque::new(),
        next_turn: started,
        statistics: Statistics::default(),
    };
    while rounds.unfinished() > 0 && started.elapsed() < options.deadline {
        let wait = rounds.send_what_is_due()?;
        rounds.receive(wait)?;
        if reported.elapsed() >= TICK {
            reported = Instant::now();
            watch(Progress { done: of - rounds.unfinished(), of, requests: rounds.statistics.requests });
        }
    }
    let seconds = started.elapsed().as_secs_f64();
    Ok(Statistics { seconds, timed_out: rounds.unfinished() > 0, ..rounds.statistics })
}

impl Rounds<'_> {
    fn unfinished(&self) -> usize {
        self.ready.len() + self.flights.len() + self.resting.len()
    }

    /// Returns how long to wait before more may be due.
    fn send_what_is_due(&mut self) -> io::Result<Duration> {
        let now = Instant::now();
        let rested = self.resting.partition_point(|(until, _)| *until <= now);
        self.ready.extend(self.resting.drain(..rested).map(|(_, interview)| interview));
        self.next_turn = self.next_turn.max(now.checked_sub(CATCH_UP).unwrap_or(now));
        let recent = self.flights.iter().rev().take_while(|flight| now - flight.sent < PROMPT).count();
        for _ in recent..WINDOW {
            let Some(&interview) = self.ready.front() else { break };
            if self.next_turn > now {
                return Ok(REST.min(self.next_turn - now));
            }
            self.next_turn += Duration::from_secs(1) / self.options.rate.max(1);
            self.ready.pop_front();
            self.send(interview)?;
        }
        Ok(REST)
    }

    fn send(&mut self, index: usize) -> io::Result<()> {
        let interview = &self.interviews[index];
        let Some(query) = interview.question() else { return Ok(()) };
        self.statistics.requests += 1;
        let transaction = self.statistics.requests as u32;
        let packet = query.encode(transaction, self.options.vendor_key);
        self.transport.send(Destination::Vendor(interview.lid), &packet, self.options.timeout)?;
        self.flights.push_back(Flight { interview: index, transaction, sent: Instant::now() });
        Ok(())
    }

    fn receive(&mut self, wait: Duration) -> io::Result<()> {
        let Some(oldest) = self.flights.front() else {
            std::thread::sleep(wait);
            return Ok(());
        };
        let overdue = oldest.sent.elapsed() > self.options.timeout.saturating_add(GRACE);
        let received = self.transport.receive(if overdue { Duration::ZERO } else { wait })?;
        let position = match &received {
            Some(Received::Reply(packet) | Received::Lost(packet)) => {
                self.flights.iter().position(|flight| flight.transaction == mad::transaction(packet))
            }
            None => overdue.then_some(0),
        };
        let Some(flight) = position.and_then(|position| self.flights.remove(position)) else { return Ok(()) };
        let reply = match &received {
            Some(Received::Reply(packet)) => Some(packet),
            Some(Received::Lost(_)) => None,
            None => {
                self.transport.abandon(flight.transaction);
                None
            }
        };
        self.statistics.lost += u64::from(reply.is_none());
        let interview = &mut self.interviews[flight.interview];
        interview.hear(reply);
        match interview.question() {
            Some(_) if interview.is_busy() => {
                self.resting.push_back((Instant::now() + REST, flight.interview))
            }
            Some(_) => self.ready.push_back(flight.interview),
            None => {}
        }
        Ok(())
    }
}
