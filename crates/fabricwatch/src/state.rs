//! The state file: `{"format": 3, "memory": {...}, "history": {...}}`, replaced atomically.
//!
//! `memory` is the baseline. Each format only added fields, so an earlier one reads with their defaults: format 1 had no
//! `history`, and format 2 no NVMe subsystems.

pub mod bounds;

use std::fs::{File, Permissions};
use std::io::{self, ErrorKind, Read};
use std::os::unix::fs::{MetadataExt, PermissionsExt, fchown};
use std::path::{Path, PathBuf};

use fabricwatch_checks::{Baseline, SavedHistory};
use rustix::fs::{FlockOperation, flock};
use serde::{Deserialize, Serialize};

use crate::output;

const FORMAT: u32 = 3;
const NAME: &str = "state.json";
pub const LIMIT: usize = 64 << 20;

#[derive(Default, PartialEq, Deserialize)]
pub struct State {
    #[serde(rename = "memory")]
    pub baseline: Baseline,
    #[serde(default)]
    pub history: SavedHistory,
}

impl State {
    /// What stands in for a state that could not be loaded.
    pub fn lost(reason: impl ToString) -> Self {
        Self {
            baseline: Baseline { lost: Some(reason.to_string()), ..Baseline::default() },
            ..Self::default()
        }
    }
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("the state file cannot be read: {0}")]
    Unreadable(io::Error),
    #[error("the state file is damaged: {0}")]
    Damaged(#[from] serde_json::Error),
    #[error("the state file holds more than fabricwatch ever writes: {0}")]
    TooLarge(String),
    #[error("the state file has format {0}, from a newer fabricwatch; this one reads format {FORMAT}")]
    Newer(u32),
    #[error("another fabricwatch is using the state directory")]
    Busy,
    #[error("the state cannot be saved: {0}")]
    Unwritable(io::Error),
}

/// Leaves out a history that is too large to load, since a file that fails to load would lose the baseline too.
pub fn encode(baseline: &Baseline, history: &SavedHistory) -> Vec<u8> {
    let bytes = encode_whole(baseline, history);
    if bytes.len() <= LIMIT && bounds::excess(&bytes).is_none() {
        return bytes;
    }
    tracing::warn!("The history is too large for the state file, and will be lost at a restart");
    encode_whole(baseline, &SavedHistory::default())
}

fn encode_whole(baseline: &Baseline, history: &SavedHistory) -> Vec<u8> {
    #[derive(Serialize)]
    struct Stored<'a> {
        format: u32,
        memory: &'a Baseline,
        history: &'a SavedHistory,
    }
    serde_json::to_vec(&Stored { format: FORMAT, memory: baseline, history })
        .expect("the state is plain data")
}

pub fn decode(bytes: &[u8]) -> Result<State, Error> {
    #[derive(Deserialize)]
    struct Version {
        format: u32,
    }
    match serde_json::from_slice(bytes)? {
        Version { format } if format > FORMAT => Err(Error::Newer(format)),
        _ => match bounds::excess(bytes) {
            Some(excess) => Err(Error::TooLarge(excess)),
            None => Ok(serde_json::from_slice(bytes)?),
        },
    }
}

fn load(path: &Path) -> io::Result<Vec<u8>> {
    if !path.metadata()?.is_file() {
        return Err(io::Error::other("it is not a regular file"));
    }
    let mut bytes = Vec::new();
    File::open(path)?.take(LIMIT as u64).read_to_end(&mut bytes)?;
    Ok(bytes)
}

pub fn is_missing(dir: &Path) -> bool {
    dir.join(NAME).try_exists().is_ok_and(|exists| !exists)
}

pub fn read_whole(dir: &Path) -> Result<State, Error> {
    match load(&dir.join(NAME)) {
        Ok(bytes) => decode(&bytes),
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(State::default()),
        Err(error) => Err(Error::Unreadable(error)),
    }
}

/// The right to write a state directory, which one process has at a time.
pub struct Store {
    dir: PathBuf,
    history: SavedHistory,
    _lock: File,
}

impl Store {
    /// A file that cannot be understood is set aside intact, and the baseline then says that it is lost.
    pub fn open(dir: &Path) -> Result<(Self, Baseline), Error> {
        let lock = std::fs::create_dir_all(dir).and_then(|()| File::open(dir)).map_err(Error::Unwritable)?;
        match flock(&lock, FlockOperation::NonBlockingLockExclusive) {
            Err(rustix::io::Errno::WOULDBLOCK) => return Err(Error::Busy),
            result => result.map_err(|errno| Error::Unwritable(errno.into()))?,
        }
        // A process that was killed while writing leaves one of these.
        for entry in std::fs::read_dir(dir).into_iter().flatten().flatten() {
            if entry.file_name().to_string_lossy().starts_with(output::TEMPORARY) {
                let _ = std::fs::remove_file(entry.path());
            }
        }
        let State { baseline, history } = match read_whole(dir) {
            Err(error @ (Error::Damaged(_) | Error::TooLarge(_) | Error::Newer(_))) => {
                let aside = set_aside(dir).map_err(|cause| {
                    Error::Unwritable(io::Error::other(format!("{error}, and moving it failed: {cause}")))
                })?;
                tracing::warn!(
                    "{error}; it is set aside as {}, and the baseline and history start afresh",
                    aside.display()
                );
                State::lost(format!("{error}; it is kept as {}", aside.display()))
            }
            other => other?,
        };
        Ok((Self { dir: dir.into(), history, _lock: lock }, baseline))
    }

    /// What the file held when it was opened.
    pub fn history(&self) -> &SavedHistory {
        &self.history
    }

    /// Leaves the history as it was.
    pub fn save(&self, baseline: &Baseline) -> Result<(), Error> {
        self.save_whole(baseline, &self.history)
    }

    pub fn save_whole(&self, baseline: &Baseline, history: &SavedHistory) -> Result<(), Error> {
        let path = self.dir.join(NAME);
        let write = || {
            std::fs::create_dir_all(&self.dir)?;
            // Root's `accept` must leave a file that the service can read, whatever root's umask is.
            let (owner, mode) = match path.metadata() {
                Ok(old) => (old.clone(), old.mode() & 0o777),
                Err(_) => (self.dir.metadata()?, 0o644),
            };
            output::replace(&path, &encode(baseline, history), |file| {
                // Only root may give a file away, and some file systems have no owners or modes.
                let _ = fchown(file, Some(owner.uid()), Some(owner.gid()));
                let _ = file.set_permissions(Permissions::from_mode(mode));
                Ok(())
            })
        };
        write().map_err(Error::Unwritable)
    }
}

/// The file also stays in its place until the next save, so that a crash before then does not hide the loss.
fn set_aside(dir: &Path) -> io::Result<PathBuf> {
    let mut names = (1..).map(|number| dir.join(format!("{NAME}.aside-{number}")));
    let free = names.find(|name| name.symlink_metadata().is_err()).expect("the numbers do not end");
    let path = dir.join(NAME);
    std::fs::hard_link(&path, &free).or_else(|_| std::fs::rename(&path, &free))?;
    Ok(free)
}
