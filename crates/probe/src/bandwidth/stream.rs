//! Keeps a connection full of writes or reads, and times them.

use std::time::{Duration, Instant};

use fabricwatch_sys::queues::{Pair, Queues, Remote, Work};

use super::{Error, LONGEST_TEST, Measurement, Operation, Progress, ROUNDS};
use crate::connection::{ANSWER_TIMEOUT, RemovalCheck};

/// The most messages in flight.
pub const DEPTH: u32 = 128;
const ROUND: Duration = Duration::from_secs(2);
const LOOK: Duration = Duration::from_millis(100);

/// How much data is in flight. It starts small, so that a slow link drains quickly, and grows until a fast link is
/// full.
#[derive(Clone, Copy, Debug)]
struct Window {
    bytes: usize,
    room: usize,
}

impl Window {
    /// With enough data in flight to last this long, the link stays busy while our thread wakes up.
    const SPAN: Duration = Duration::from_millis(10);

    fn new(room: usize) -> Self {
        Self { bytes: 128 << 10, room }
    }

    fn message(self) -> usize {
        (self.bytes / 8).min(self.room)
    }

    fn depth(self) -> usize {
        (self.bytes / self.message()).min(DEPTH as usize)
    }

    /// To be called each time that a window's worth has completed.
    fn passed_in(&mut self, time: Duration) {
        if time < Self::SPAN && self.depth() < DEPTH as usize {
            self.bytes *= 2;
        }
    }
}

pub struct Stream<'a> {
    pub queues: &'a mut Queues,
    pub pair: Pair,
    pub presence: &'a RemovalCheck,
    pub operation: Operation,
    pub remote: Remote,
    /// The size of the smaller of both ends' buffers, in bytes.
    pub room: usize,
}

impl Stream<'_> {
    pub fn measure(&mut self, progress: &mut dyn FnMut(Progress)) -> Result<Measurement, Error> {
        let (began, mut window) = (Instant::now(), Window::new(self.room));
        let (mut best, mut longest) = (0.0, Duration::ZERO);
        for round in 1..=ROUNDS {
            // On a very slow link a round takes long to drain, and the far end would close the next one.
            if began.elapsed() + longest + ROUND / 2 > LONGEST_TEST {
                break;
            }
            let start = Instant::now();
            let rate = self
                .round(&mut window, &mut |bits_per_second| progress(Progress { round, bits_per_second }))?;
            (best, longest) = (rate.max(best), start.elapsed().max(longest));
        }
        Ok(Measurement { bits_per_second: best, message_bytes: window.message(), room_bytes: self.room })
    }

    /// A round starts and ends with nothing in flight, so a delay in our process can lower the result but never raise
    /// it.
    fn round(&mut self, window: &mut Window, progress: &mut dyn FnMut(f64)) -> Result<f64, Error> {
        let work = match self.operation {
            Operation::Write => Work::Write(self.remote),
            Operation::Read => Work::Read(self.remote),
        };
        let start = Instant::now();
        let rate = |bytes: u64, now: Instant| 8.0 * bytes as f64 / (now - start).as_secs_f64();
        let (mut now, mut looked, mut under_way, mut done) = (start, start, 0, 0);
        let mut window_began = (start, 0);
        loop {
            while under_way < window.depth() && now - start < ROUND {
                // A write's completion does not say how large it was, so the size is passed as the id.
                self.queues.post(self.pair, window.message() as u64, 0..window.message(), work)?;
                under_way += 1;
            }
            if under_way == 0 {
                return Ok(rate(done, now));
            }
            let completion =
                self.presence.wait(self.queues, Instant::now() + ANSWER_TIMEOUT)?.ok_or(Error::Stalled)?;
            completion.outcome.map_err(Error::Broken)?;
            (now, under_way, done) = (Instant::now(), under_way - 1, done + completion.id);
            if done - window_began.1 >= window.bytes as u64 {
                window.passed_in(now - window_began.0);
                window_began = (now, done);
            }
            if now - looked >= LOOK {
                looked = now;
                self.presence.check()?;
                progress(rate(done, now));
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The message size and depth that a link of this rate ends with.
    fn settled(gigabits: f64, room: usize) -> (usize, usize) {
        let mut window = Window::new(room);
        for _ in 0..100 {
            window.passed_in(Duration::from_secs_f64(8.0 * window.bytes as f64 / (gigabits * 1e9)));
        }
        (window.message(), window.depth())
    }

    #[test]
    fn the_window_grows_with_the_link_and_stays_within_memory_and_the_queue() {
        assert_eq!(settled(0.01, 1 << 20), (16 << 10, 8));
        assert_eq!(settled(10.0, 1 << 20), (1 << 20, 16));
        assert_eq!(settled(400.0, 1 << 20), (1 << 20, 128));
        assert_eq!(settled(400.0, 4096), (4096, 128));
        assert_eq!(settled(400.0, 1), (1, 128));
    }
}
