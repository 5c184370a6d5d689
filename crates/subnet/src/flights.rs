//! Matches replies to the requests in flight, for the sweep and for the survey of switches.

use std::collections::VecDeque;
use std::io;
use std::time::{Duration, Instant};

use fabricwatch_wire::mad::{self, Packet, Received, Transport};

/// The kernel reports a lost request by itself. This long after it should have, we stop waiting.
const GRACE: Duration = Duration::from_millis(500);

/// The requests that await a reply, each with the caller's task.
pub struct Flights<T> {
    timeout: Duration,
    /// Oldest first.
    all: VecDeque<Flight<T>>,
}

struct Flight<T> {
    task: T,
    transaction: u32,
    sent: Instant,
}

impl<T> Flights<T> {
    /// `timeout` is the one that the requests are sent with.
    pub fn new(timeout: Duration) -> Self {
        Self { timeout, all: VecDeque::new() }
    }

    pub fn len(&self) -> usize {
        self.all.len()
    }

    pub fn is_empty(&self) -> bool {
        self.all.is_empty()
    }

    /// How many were sent less than `age` before `now`.
    pub fn younger_than(&self, age: Duration, now: Instant) -> usize {
        self.all.iter().rev().take_while(|flight| now - flight.sent < age).count()
    }

    /// Adds a request that has just been sent.
    pub fn push(&mut self, transaction: u32, task: T) {
        self.all.push_back(Flight { task, transaction, sent: Instant::now() });
    }

    /// Waits up to `wait` for a request to end. Returns its task, with the reply unless the request was lost.
    /// A packet that belongs to no request is dropped.
    pub fn receive(
        &mut self,
        transport: &mut dyn Transport,
        wait: Duration,
    ) -> io::Result<Option<(T, Option<Packet>)>> {
        let limit = self.timeout.saturating_add(GRACE);
        let overdue = self.all.front().filter(|oldest| oldest.sent.elapsed() > limit);
        let received = transport.receive(if overdue.is_some() { Duration::ZERO } else { wait })?;
        let (transaction, reply) = match (received, overdue) {
            (Some(Received::Reply(packet)), _) => (mad::transaction(&packet), Some(packet)),
            (Some(Received::Lost(packet)), _) => (mad::transaction(&packet), None),
            (None, Some(oldest)) => {
                transport.abandon(oldest.transaction);
                (oldest.transaction, None)
            }
            (None, None) => return Ok(None),
        };
        let position = self.all.iter().position(|flight| flight.transaction == transaction);
        Ok(position.and_then(|position| self.all.remove(position)).map(|flight| (flight.task, reply)))
    }

    /// The tasks of the requests that never ended.
    pub fn into_tasks(self) -> impl Iterator<Item = T> {
        self.all.into_iter().map(|flight| flight.task)
    }
}
