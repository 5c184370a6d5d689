//! Gives the switches their turns, within the limits on rate and time.

use std::collections::VecDeque;
use std::io;
use std::time::{Duration, Instant};

use fabricwatch_model::subnet::Statistics;
use fabricwatch_wire::mad::{Destination, Transport};

use super::{Interview, Options, Progress};
use crate::flights::Flights;

/// How often progress is reported.
const TICK: Duration = Duration::from_millis(100);
/// The most replies that may be about to arrive, so that they cannot overflow the port's receive queue.
const WINDOW: usize = 32;
/// A request older than this no longer counts against the window, so that silent switches cannot fill it.
const PROMPT_REPLY: Duration = Duration::from_millis(20);
/// How long to wait before asking a busy switch again. It is also the longest sleep, so that this moment is not missed.
const BUSY_PAUSE: Duration = Duration::from_millis(20);
/// Sleeps end a little late. Requests that are overdue by up to this long are still sent, to keep up the rate.
const CATCH_UP: Duration = Duration::from_millis(5);

/// An interview with a question left is in exactly one of the three queues, so no switch has two requests in flight.
struct Rounds<'a> {
    transport: &'a mut dyn Transport,
    interviews: &'a mut [Interview],
    options: Options,
    ready: VecDeque<usize>,
    flights: Flights<usize>,
    /// The switches that said they were busy, each with the time to ask again.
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
        flights: Flights::new(options.timeout),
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
        let recent = self.flights.younger_than(PROMPT_REPLY, now);
        for _ in recent..WINDOW {
            let Some(&interview) = self.ready.front() else { break };
            if self.next_turn > now {
                return Ok(BUSY_PAUSE.min(self.next_turn - now));
            }
            self.next_turn += Duration::from_secs(1) / self.options.rate.max(1);
            self.ready.pop_front();
            self.send(interview)?;
        }
        Ok(BUSY_PAUSE)
    }

    fn send(&mut self, index: usize) -> io::Result<()> {
        let interview = &self.interviews[index];
        let Some(query) = interview.question() else { return Ok(()) };
        self.statistics.requests += 1;
        let transaction = self.statistics.requests as u32;
        let packet = query.encode(transaction, self.options.vendor_key);
        self.transport.send(Destination::Vendor(interview.lid), &packet, self.options.timeout)?;
        self.flights.push(transaction, index);
        Ok(())
    }

    fn receive(&mut self, wait: Duration) -> io::Result<()> {
        if self.flights.is_empty() {
            std::thread::sleep(wait);
            return Ok(());
        }
        let Some((index, reply)) = self.flights.receive(self.transport, wait)? else { return Ok(()) };
        self.statistics.lost += u64::from(reply.is_none());
        let interview = &mut self.interviews[index];
        interview.hear(reply.as_ref());
        match interview.question() {
            Some(_) if interview.is_busy() => self.resting.push_back((Instant::now() + BUSY_PAUSE, index)),
            Some(_) => self.ready.push_back(index),
            None => {}
        }
        Ok(())
    }
}
