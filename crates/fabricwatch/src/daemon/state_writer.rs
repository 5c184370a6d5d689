//! Loads and saves the state on a thread of its own, so that a full, read-only or hanging disk does not stop
//! monitoring.

use std::path::Path;
use std::sync::{Arc, Condvar, Mutex, MutexGuard};
use std::time::Duration;

use crate::state::{self, State, Store};

const RETRY: Duration = Duration::from_secs(10);
/// How often to check that the file still exists.
const FILE_CHECK_PERIOD: Duration = Duration::from_secs(2);
/// How long the start, a stop, or `accept` waits for the disk.
const DISK_TIMEOUT: Duration = Duration::from_secs(2);
const HANGING: &str = "the disk does not answer";

#[derive(Clone)]
pub struct StateWriter(Arc<Shared>);

#[derive(Default)]
struct Shared {
    work: Mutex<Work>,
    changed: Condvar,
}

#[derive(Default)]
struct Work {
    /// What the file held, until the poll loop takes it.
    loaded: Option<State>,
    /// The file has been read and is ours to write.
    open: bool,
    unsaved: Option<Arc<State>>,
    /// No attempt to save `unsaved` has ended yet.
    untried: bool,
    error: Option<String>,
}

impl StateWriter {
    pub fn start(dir: &Path) -> Self {
        let shared = Arc::new(Shared::default());
        let writer = Self(shared.clone());
        let dir = dir.to_owned();
        std::thread::spawn(move || shared.write(&dir, &shared.open(&dir)));
        writer
    }

    /// Waits, briefly, for what the file holds.
    pub fn wait_for_state(&self) -> State {
        let (mut work, timed_out) = self.0.wait_while(DISK_TIMEOUT, |work| work.loaded.is_none());
        if timed_out {
            tracing::warn!("The state directory does not answer; monitoring starts without the saved state");
            work.error = Some(HANGING.into());
        }
        work.loaded.take().unwrap_or_else(|| State::lost(HANGING))
    }

    /// The file's contents, if it became readable only after the daemon started.
    pub fn take_late_state(&self) -> Option<State> {
        self.0.lock().loaded.take()
    }

    /// Has a state saved in the background. Returns false, without making it, while the file is not ours to write.
    pub fn submit(&self, state: impl FnOnce() -> State) -> bool {
        let mut work = self.0.lock();
        if !work.open || work.loaded.is_some() {
            return false;
        }
        work.unsaved = Some(Arc::new(state()));
        work.untried = true;
        self.0.changed.notify_all();
        true
    }

    pub fn is_ok(&self) -> bool {
        self.0.lock().error.is_none()
    }

    /// Waits, briefly, until the newest state is on disk.
    pub fn flush(&self) -> Result<(), String> {
        let (work, timed_out) = self.0.wait_while(DISK_TIMEOUT, |work| work.untried);
        if timed_out { Err(HANGING.into()) } else { work.error.clone().map_or(Ok(()), Err) }
    }
}

impl Shared {
    fn lock(&self) -> MutexGuard<'_, Work> {
        self.work.lock().unwrap()
    }

    /// Also returns whether the time ran out.
    fn wait_while(&self, limit: Duration, condition: fn(&mut Work) -> bool) -> (MutexGuard<'_, Work>, bool) {
        let (work, wait) = self.changed.wait_timeout_while(self.lock(), limit, condition).unwrap();
        (work, wait.timed_out())
    }

    fn deliver(&self, state: State, open: bool) {
        let mut work = self.lock();
        work.loaded = Some(state);
        work.open = open;
        self.changed.notify_all();
    }

    fn open(&self, dir: &Path) -> Store {
        let mut first = true;
        loop {
            match Store::open(dir) {
                Ok((store, baseline)) => {
                    self.note_result(dir, Ok(()));
                    self.deliver(State { baseline, history: store.history().clone() }, true);
                    return store;
                }
                Err(error) => self.note_result(dir, Err(error)),
            }
            // A file that we may not write can still be read.
            if std::mem::take(&mut first) {
                self.deliver(state::read_whole(dir).unwrap_or_else(State::lost), false);
            }
            std::thread::sleep(RETRY);
        }
    }

    fn write(&self, dir: &Path, store: &Store) {
        let mut last = None;
        loop {
            let pause = if self.lock().error.is_some() { RETRY } else { FILE_CHECK_PERIOD };
            let unsaved = self.wait_while(pause, |work| !work.untried).0.unsaved.clone();
            let Some(state) = unsaved.or_else(|| last.clone().filter(|_| state::is_missing(dir))) else {
                continue;
            };
            last = Some(state.clone());
            let result = store.save_whole(&state.baseline, &state.history);
            let saved = result.is_ok();
            self.note_result(dir, result);
            let mut work = self.lock();
            if work.unsaved.as_ref().is_some_and(|newest| Arc::ptr_eq(newest, &state)) {
                work.untried = false;
                if saved {
                    work.unsaved = None;
                }
                self.changed.notify_all();
            }
        }
    }

    /// Logs only the first failure of a run, and its end.
    fn note_result(&self, dir: &Path, result: Result<(), state::Error>) {
        let error = result.err().map(|error| format!("{}: {error}", dir.display()));
        let before = std::mem::replace(&mut self.lock().error, error.clone());
        match (before, error) {
            (None, Some(error)) => {
                tracing::warn!("{error}; monitoring goes on, and saving will be tried again")
            }
            (Some(_), None) => tracing::info!("The state is being saved again"),
            _ => {}
        }
    }
}
