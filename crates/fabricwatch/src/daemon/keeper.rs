//! Loads and saves the memory on a thread of its own, so that a full, read-only or hanging disk does not stop monitoring.

use std::path::Path;
use std::sync::{Arc, Condvar, Mutex};
use std::time::Duration;

use fabricwatch_checks::Memory;

use crate::setup::Setup;
use crate::state::{self, Store};

const RETRY: Duration = Duration::from_secs(10);
/// How long the start, a stop, or `accept` waits for the disk.
const PATIENCE: Duration = Duration::from_secs(2);

#[derive(Default)]
struct Work {
    /// What the file held, until the poll loop takes it.
    loaded: Option<Memory>,
    /// The file has been read and is ours to write.
    open: bool,
    unsaved: Option<Arc<Memory>>,
    error: Option<String>,
    /// The newest memory has not had its first try.
    fresh: bool,
}

#[derive(Clone, Default)]
pub struct Saved(Arc<(Mutex<Work>, Condvar)>);

pub struct Keeper {
    /// The memory as it was last handed to the thread. None without a state directory.
    offered: Option<Arc<Memory>>,
    shared: Saved,
}

impl Keeper {
    pub fn start(setup: &Setup) -> Self {
        let shared = Saved::default();
        if let Some(dir) = setup.state_dir.clone() {
            let writer = shared.clone();
            std::thread::spawn(move || writer.write(&dir, &writer.open(&dir)));
        } else if setup.is_live() {
            tracing::info!(
                "There is no state directory, so the memory lasts only until the daemon stops; see --state-dir"
            );
        }
        Self { offered: setup.state_dir.as_ref().map(|_| Arc::default()), shared }
    }

    pub fn wait_for_memory(&mut self) -> Memory {
        let (work, signal) = &*self.shared.0;
        let (mut work, wait) =
            signal.wait_timeout_while(work.lock().unwrap(), PATIENCE, |work| work.loaded.is_none()).unwrap();
        if wait.timed_out() {
            tracing::warn!("The state directory does not answer; monitoring starts without the memory");
            work.error = Some("the disk does not answer".into());
        }
        work.loaded.take().unwrap_or_default()
    }

    /// The stored memory, if it could be had only after the start. It replaces what was learned meanwhile.
    pub fn late_memory(&mut self) -> Option<Memory> {
        let memory = self.shared.0.0.lock().unwrap().loaded.take()?;
        self.offered = Some(Arc::default());
        Some(memory).filter(|memory| *memory != Memory::default())
    }

    pub fn offer(&mut self, memory: &Memory) {
        if let Some(offered) = self.offered.as_mut().filter(|offered| ***offered != *memory) {
            let (work, signal) = &*self.shared.0;
            let mut work = work.lock().unwrap();
            if work.open && work.loaded.is_none() {
                *offered = memory.clone().into();
                (work.unsaved, work.fresh) = (Some(offered.clone()), true);
                signal.notify_all();
            }
        }
    }

    pub fn is_ok(&self) -> Option<bool> {
        self.offered.as_ref().map(|_| self.shared.0.0.lock().unwrap().error.is_none())
    }

    pub fn saved(&self) -> Saved {
        self.shared.clone()
    }
}

impl Saved {
    /// Waits, briefly, until the newest memory is on disk.
    pub fn wait(&self) -> Result<(), String> {
        let (work, signal) = &*self.0;
        let (work, wait) =
            signal.wait_timeout_while(work.lock().unwrap(), PATIENCE, |work| work.fresh).unwrap();
        if wait.timed_out() {
            Err("the disk does not answer".into())
        } else {
            work.error.clone().map_or(Ok(()), Err)
        }
    }

    fn open(&self, dir: &Path) -> Store {
        let deliver = |memory, open| {
            let mut work = self.0.0.lock().unwrap();
            (work.loaded, work.open) = (Some(memory), open);
            self.0.1.notify_all();
        };
        let mut first = true;
        loop {
            match Store::open(dir) {
                Ok((store, memory)) => {
                    self.finish(dir, Ok(()));
                    deliver(memory, true);
                    return store;
                }
                Err(error) => self.finish(dir, Err(error)),
            }
            // A file that we may not write can still be read.
            if std::mem::take(&mut first) {
                deliver(state::read(dir).unwrap_or_default(), false);
            }
            std::thread::sleep(RETRY);
        }
    }

    fn write(&self, dir: &Path, store: &Store) {
        let (work, signal) = &*self.0;
        loop {
            let Some(memory) = signal
                .wait_timeout_while(work.lock().unwrap(), RETRY, |work| !work.fresh)
                .unwrap()
                .0
                .unsaved
                .clone()
            else {
                continue;
            };
            let result = store.save(&memory);
            let saved = result.is_ok();
            self.finish(dir, result);
            let mut work = work.lock().unwrap();
            if work.unsaved.as_ref().is_some_and(|newest| Arc::ptr_eq(newest, &memory)) {
                (work.fresh, work.unsaved) = (false, Some(memory).filter(|_| !saved));
                signal.notify_all();
            }
        }
    }

    /// Logs only the first failure of a run, and its end.
    fn finish(&self, dir: &Path, result: Result<(), state::Error>) {
        let error = result.err().map(|error| format!("{}: {error}", dir.display()));
        let before = std::mem::replace(&mut self.0.0.lock().unwrap().error, error.clone());
        match (before, error) {
            (None, Some(error)) => {
                tracing::warn!("{error}; monitoring goes on, and saving will be tried again")
            }
            (Some(_), None) => tracing::info!("The state is being saved again"),
            _ => {}
        }
    }
}
