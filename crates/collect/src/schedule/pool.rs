//! Worker threads: one while reads are quick, more as soon as any is slow.

use std::collections::VecDeque;
use std::sync::{Arc, Condvar, Mutex};
use std::time::{Duration, Instant};

/// While the queue moves slowly, the round's workers are doubled this often.
const STALL: Duration = Duration::from_millis(10);
/// A queue also moves slowly when the host is short of CPU, and more threads do not help with that. So a round gets
/// more workers than this only when nothing has moved for `BLOCKED`.
const TEAM: usize = 16;
const BLOCKED: Duration = Duration::from_millis(100);
const STACK: usize = 1 << 20;
const IDLE: Duration = Duration::from_secs(60);

/// The round of the jobs that nobody waits for.
const NO_ROUND: u64 = u64::MAX;

type Job = Box<dyn FnOnce() + Send>;

#[derive(Default)]
struct State {
    queue: VecDeque<(u64, Job)>,
    /// Jobs of earlier rounds are no longer waited for.
    round: u64,
    unfinished: usize,
    taken: u64,
    idle: usize,
    closed: bool,
}

#[derive(Default)]
struct Shared {
    state: Mutex<State>,
    work: Condvar,
    done: Condvar,
}

#[derive(Default)]
pub struct Pool(Arc<Shared>);

impl Pool {
    pub fn add(&self, job: Job) {
        let mut state = self.0.state.lock().unwrap();
        let round = state.round;
        state.queue.push_back((round, job));
        state.unfinished += 1;
    }

    /// Runs a job that no poll waits for.
    pub fn add_background(&self, job: Job) {
        let mut state = self.0.state.lock().unwrap();
        state.queue.push_back((NO_ROUND, job));
        self.add_workers(&state, 1);
    }

    /// Runs the added jobs, and returns when they are done or `deadline` has passed.
    pub fn run(&self, deadline: Duration) {
        let start = Instant::now();
        let mut state = self.0.state.lock().unwrap();
        let mut workers = 0;
        let mut more_workers = 1;
        let mut last_progress = start;
        while state.unfinished > 0 && start.elapsed() < deadline {
            self.add_workers(&state, more_workers);
            workers += more_workers;
            let taken = state.taken;
            let patience =
                if state.queue.is_empty() { deadline.saturating_sub(start.elapsed()) } else { STALL };
            state = self.0.done.wait_timeout_while(state, patience, |state| state.unfinished > 0).unwrap().0;
            let progress = (state.taken - taken) as usize;
            let blocked = progress == 0 && last_progress.elapsed() >= BLOCKED;
            if progress > 0 || blocked {
                last_progress = Instant::now();
            }
            more_workers = match progress * 4 < state.queue.len() {
                true if blocked => 2 * TEAM,
                true => workers.min(TEAM.saturating_sub(workers)),
                false => 0,
            };
        }
        state.round += 1;
        state.unfinished = 0;
    }

    fn add_workers(&self, state: &State, count: usize) {
        for n in 0..count.min(state.queue.len()) {
            if n < state.idle {
                self.0.work.notify_one();
                continue;
            }
            let shared = self.0.clone();
            // If no thread can be had, the jobs wait for one that is busy.
            let _ = std::thread::Builder::new()
                .name("collect".into())
                .stack_size(STACK)
                .spawn(move || work(&shared));
        }
    }
}

impl Drop for Pool {
    fn drop(&mut self) {
        self.0.state.lock().unwrap().closed = true;
        self.0.work.notify_all();
    }
}

fn work(shared: &Shared) {
    let mut state = shared.state.lock().unwrap();
    while !state.closed {
        if let Some((round, job)) = state.queue.pop_front() {
            state.taken += 1;
            drop(state);
            job();
            state = shared.state.lock().unwrap();
            if round == state.round {
                state.unfinished -= 1;
                if state.unfinished == 0 {
                    shared.done.notify_one();
                }
            }
            continue;
        }
        state.idle += 1;
        let (woken, wait) = shared.work.wait_timeout(state, IDLE).unwrap();
        state = woken;
        state.idle -= 1;
        if wait.timed_out() && state.queue.is_empty() {
            break;
        }
    }
}
