//! Saves the memory on a thread of its own, so that a full, read-only or hanging disk does not stop monitoring.

use std::path::Path;
use std::sync::{Arc, Condvar, Mutex};
use std::time::Duration;

use fabricwatch_checks::Memory;

use crate::setup::Setup;
use crate::state::{self, Store};

const RETRY: Duration = Duration::from_secs(10);
/// How long a stop, or `accept`, waits for the disk.
const PATIENCE: Duration = Duration::from_secs(2);

#[derive(Default)]
struct Work {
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
    pub fn start(setup: &Setup) -> (Self, Memory) {
        let shared = Saved::default();
        let Some(dir) = setup.state_dir.clone() else {
            if setup.is_live() {
                tracing::info!(
                    "There is no state directory, so the memory lasts only until the daemon stops; see --state-dir"
                );
            }
            return (Self { offered: None, shared }, setup.memory());
        };
        let (store, memory) = match Store::open(&dir) {
            Ok((store, memory)) => (Some(store), memory),
            Err(error) => {
                shared.finish(&dir, Err(error));
                (None, setup.memory())
            }
        };
        let writer = shared.clone();
        std::thread::spawn(move || writer.write(&dir, store));
        (Self { offered: Some(memory.clone().into()), shared }, memory)
    }

    pub fn offer(&mut self, memory: &Memory) {
        if let Some(offered) = self.offered.as_mut().filter(|offered| ***offered != *memory) {
            *offered = memory.clone().into();
            let (work, signal) = &*self.shared.0;
            let mut work = work.lock().unwrap();
            (work.unsaved, work.fresh) = (Some(offered.clone()), true);
            signal.notify_all();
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

    fn write(&self, dir: &Path, mut store: Option<Store>) {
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
            let result = match &store {
                Some(store) => store.save(&memory),
                None => Store::open(dir).and_then(|(opened, _)| store.insert(opened).save(&memory)),
            };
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
