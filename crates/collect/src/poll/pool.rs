//! Worker threads: one while reads are quick, more as soon as any is slow.

use std::collections::VecDeque;
use std::sync::{Arc, Condvar, Mutex};
use std::time::{Duration, Instant};

/// With jobs waiting and none taken for this long, the workers are doubled.
const STALL: Duration = Duration::from_millis(10);
const IDLE: Duration = Duration::from_secs(60);

type Job = Box<dyn FnOnce() + Send>;

#[derive(Default)]
struct State {
    queue: VecDeque<(u64, Job)>,
    /// Jobs of earlier rounds are no longer waited for.
    round: u64,
    unfinished: usize,
    taken: u64,
    workers: usize,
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

    /// Runs the added jobs, and returns when they are done or `deadline` has passed.
    pub fn run(&self, deadline: Duration) {
        let start = Instant::now();
        let mut state = self.0.state.lock().unwrap();
        let mut more = 1;
        while state.unfinished > 0 && start.elapsed() < deadline {
            self.add_workers(&mut state, more);
            let taken = state.taken;
            let patience =
                if state.queue.is_empty() { deadline.saturating_sub(start.elapsed()) } else { STALL };
            state = self.0.done.wait_timeout_while(state, patience, |state| state.unfinished > 0).unwrap().0;
            // At that pace the queue would outlast the next few stalls.
            let slow = (state.taken - taken) as usize * 4 < state.queue.len();
            more = if slow { (state.workers - state.idle).max(1) } else { 0 };
        }
        (state.round, state.unfinished) = (state.round + 1, 0);
    }

    fn add_workers(&self, state: &mut State, count: usize) {
        for n in 0..count.min(state.queue.len()) {
            if n < state.idle {
                self.0.work.notify_one();
                continue;
            }
            let shared = self.0.clone();
            // If no thread can be had, the jobs wait for one that is busy.
            if std::thread::Builder::new().name("collect".into()).spawn(move || work(&shared)).is_ok() {
                state.workers += 1;
            }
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
    state.workers -= 1;
}
