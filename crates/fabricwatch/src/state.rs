//! The state file: `{"format": 1, "memory": {...}}`, replaced atomically and only when it has changed.

use std::fs::File;
use std::io::{self, ErrorKind, Read};
use std::path::{Path, PathBuf};

use fabricwatch_checks::Memory;
use rustix::fs::{FlockOperation, flock};
use serde::{Deserialize, Serialize};

use crate::output;

const FORMAT: u32 = 1;
const NAME: &str = "state.json";
pub const LIMIT: usize = 64 << 20;

#[derive(Serialize, Deserialize)]
struct Stored<M> {
    format: u32,
    memory: M,
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("the state file cannot be read: {0}")]
    Unreadable(io::Error),
    #[error("the state file is damaged: {0}")]
    Damaged(#[from] serde_json::Error),
    #[error("the state file has format {0}, from a newer fabricwatch; this one reads format {FORMAT}")]
    Newer(u32),
    #[error("another fabricwatch is using the state directory")]
    Busy,
    #[error("the state cannot be saved: {0}")]
    Unwritable(io::Error),
}

pub fn encode(memory: &Memory) -> Vec<u8> {
    serde_json::to_vec_pretty(&Stored { format: FORMAT, memory }).expect("the memory is plain data")
}

pub fn decode(bytes: &[u8]) -> Result<Memory, Error> {
    #[derive(Deserialize)]
    struct Version {
        format: u32,
    }
    match serde_json::from_slice(bytes)? {
        Version { format } if format > FORMAT => Err(Error::Newer(format)),
        _ => Ok(serde_json::from_slice::<Stored<Memory>>(bytes)?.memory),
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

pub fn read(dir: &Path) -> Result<Memory, Error> {
    match load(&dir.join(NAME)) {
        Ok(bytes) => decode(&bytes),
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(Memory::default()),
        Err(error) => Err(Error::Unreadable(error)),
    }
}

/// The right to write a state directory, which one process has at a time.
pub struct Store {
    dir: PathBuf,
    _lock: File,
}

impl Store {
    /// A file that cannot be understood is set aside intact, and never written over.
    pub fn open(dir: &Path) -> Result<(Self, Memory), Error> {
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
        let memory = match read(dir) {
            Err(error @ (Error::Damaged(_) | Error::Newer(_))) => {
                let aside = set_aside(dir).map_err(|cause| {
                    Error::Unwritable(io::Error::other(format!("{error}, and moving it failed: {cause}")))
                })?;
                tracing::warn!(
                    "{error}; it is set aside as {}, and the memory starts afresh",
                    aside.display()
                );
                Memory::default()
            }
            other => other?,
        };
        Ok((Self { dir: dir.into(), _lock: lock }, memory))
    }

    pub fn save(&self, memory: &Memory) -> Result<(), Error> {
        let (path, bytes) = (self.dir.join(NAME), encode(memory));
        // Part of the memory is not stored, so it can change while the file does not.
        if load(&path).is_ok_and(|stored| stored == bytes) {
            return Ok(());
        }
        output::write_atomically(&path, &bytes).map_err(Error::Unwritable)
    }
}

fn set_aside(dir: &Path) -> io::Result<PathBuf> {
    let mut names = (1..).map(|number| dir.join(format!("{NAME}.aside-{number}")));
    let free = names.find(|name| name.symlink_metadata().is_err()).expect("the numbers do not end");
    std::fs::rename(dir.join(NAME), &free)?;
    Ok(free)
}
