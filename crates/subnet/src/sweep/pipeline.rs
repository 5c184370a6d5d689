//! Keeps a bounded number of requests in flight, and retries the lost ones until a deadline.

use std::io;
use std::ops::ControlFlow;
use std::time::{Duration, Instant};

use fabricwatch_model::subnet::Statistics;
use fabricwatch_wire::mad::{Data, Rejection, Request};

use super::{Options, Progress, Transport};
use crate::flights::Flights;

/// How often progress is reported, and so the longest wait for a packet.
const TICK: Duration = Duration::from_millis(100);

pub enum Outcome<'a> {
    Answered(&'a Data),
    Refused,
    Unanswered,
}

/// A stage of the sweep: a queue of questions, whose answers may add more.
pub trait Work {
    type Task: Copy;

    fn next(&mut self) -> Option<Self::Task>;

    /// Called before each attempt. None drops a task that has become needless.
    fn request(&mut self, task: Self::Task, retry: bool) -> Option<Request>;

    fn complete(&mut self, task: Self::Task, outcome: Outcome<'_>);

    fn progress(&self) -> Progress;
}

struct Attempt<T> {
    task: T,
    request: Request,
    retries: u8,
}

pub struct Pipeline<'a> {
    transport: &'a mut dyn Transport,
    options: Options,
    watch: &'a mut dyn FnMut(Progress) -> ControlFlow<()>,
    started: Instant,
    reported: Instant,
    statistics: Statistics,
}

impl<'a> Pipeline<'a> {
    pub fn new(
        transport: &'a mut dyn Transport,
        options: Options,
        watch: &'a mut dyn FnMut(Progress) -> ControlFlow<()>,
    ) -> Self {
        let started = Instant::now();
        Self { transport, options, watch, started, reported: started, statistics: Statistics::default() }
    }

    pub fn statistics(&self) -> Statistics {
        Statistics { seconds: self.started.elapsed().as_secs_f64(), ..self.statistics }
    }

    /// Returns once every task is complete. Those that the deadline cuts off complete as unanswered.
    pub fn run<W: Work>(&mut self, work: &mut W) -> io::Result<()> {
        let mut flights = Flights::new(self.options.timeout);
        while self.may_continue(work) {
            while flights.len() < self.options.in_flight {
                let Some(task) = work.next() else { break };
                self.send(&mut flights, work, task, 0)?;
            }
            if flights.is_empty() {
                return Ok(());
            }
            let Some((attempt, reply)) = flights.receive(self.transport, TICK)? else { continue };
            let answer =
                reply.as_ref().map_or(Err(Rejection::Unusable), |packet| attempt.request.answer(packet));
            self.statistics.recovered += u64::from(answer.is_ok() && attempt.retries > 0);
            match answer {
                Ok(data) => work.complete(attempt.task, Outcome::Answered(data)),
                Err(Rejection::Refused) => work.complete(attempt.task, Outcome::Refused),
                Err(Rejection::Unusable) => {
                    self.statistics.lost += 1;
                    if attempt.retries < self.options.retries {
                        self.send(&mut flights, work, attempt.task, attempt.retries + 1)?;
                    } else {
                        work.complete(attempt.task, Outcome::Unanswered);
                    }
                }
            }
        }
        for attempt in flights.into_tasks() {
            work.complete(attempt.task, Outcome::Unanswered);
        }
        while let Some(task) = work.next() {
            work.complete(task, Outcome::Unanswered);
        }
        Ok(())
    }

    fn may_continue(&mut self, work: &impl Work) -> bool {
        let now = Instant::now();
        if now - self.reported >= TICK {
            self.reported = now;
            self.statistics.timed_out |= (self.watch)(work.progress()).is_break();
        }
        self.statistics.timed_out |= now - self.started >= self.options.deadline;
        !self.statistics.timed_out
    }

    fn send<W: Work>(
        &mut self,
        flights: &mut Flights<Attempt<W::Task>>,
        work: &mut W,
        task: W::Task,
        retries: u8,
    ) -> io::Result<()> {
        let Some(request) = work.request(task, retries > 0) else { return Ok(()) };
        self.statistics.requests += 1;
        // Each attempt has its own id, so a late reply is never taken for a newer one.
        let transaction = self.statistics.requests as u32;
        let packet = request.encode(transaction, self.options.management_key);
        self.transport.send(request.destination(), &packet, self.options.timeout)?;
        flights.push(transaction, Attempt { task, request, retries });
        Ok(())
    }
}
