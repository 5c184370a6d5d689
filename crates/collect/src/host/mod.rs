//! Where readings come from: the running kernel, a folder, or a tree in memory.
//!
//! Collectors name files by their usual absolute paths, escaped as by [`text::name`]. We follow symbolic
//! links ourselves, so that none can lead out of a folder or a container's view of the host.

mod reader;
mod resolve;

use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, Read};
use std::mem::MaybeUninit;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{DirEntryExt, FileExt, FileTypeExt};
use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicUsize;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use fabricwatch_model::text;
use fabricwatch_model::tree::{Node, Tree};
use rustix::fs::{Mode, OFlags};
use rustix::io::Errno;
use rustix::process::{Resource, getrlimit};

pub use reader::Reader;
pub(crate) use reader::reading;

const SYSFS_MAGIC: rustix::fs::FsWord = 0x6265_6572;
/// A sysfs attribute is at most a page.
const ATTRIBUTE_LIMIT: usize = 4096;
/// More names than this in one directory are refused.
const MAX_ENTRIES: usize = 200_000;

enum Backend {
    Disk { root: PathBuf, sys: PathBuf, proc: PathBuf },
    Memory(Mutex<Arc<Tree>>),
}

pub struct Host {
    backend: Backend,
    simulation: Option<fn(Duration) -> Tree>,
    /// Sources keep to their periods and use their caches. Without this, each poll reads everything anew.
    periods: bool,
    /// True for the machine that we run on, whose ports can send our packets.
    live: bool,
    /// `/sys` is a real sysfs, so netlink and ioctls describe the same machine.
    kernel: bool,
    /// How many more descriptors may stay open between polls.
    spare_descriptors: AtomicUsize,
    recording: Option<Mutex<Tree>>,
    /// For an unpacked capture: the failed reads and the links that are in its manifest and not on disk.
    manifest: Option<Arc<Tree>>,
}

impl Host {
    /// The running host, which a container may have mounted elsewhere.
    pub fn live(root: PathBuf, sys: PathBuf, proc: PathBuf) -> Self {
        let kernel = rustix::fs::statfs(&sys).is_ok_and(|fs| fs.f_type == SYSFS_MAGIC);
        // The rest is for HTTP clients and for reads in flight.
        let spare = getrlimit(Resource::Nofile).current.unwrap_or(u64::MAX).saturating_sub(256).min(4096);
        let spare_descriptors = AtomicUsize::new(spare as usize);
        Self {
            periods: true,
            live: true,
            kernel,
            spare_descriptors,
            ..Self::new(Backend::Disk { root, sys, proc })
        }
    }

    pub fn folder(root: &Path) -> Self {
        Self::new(Backend::Disk { root: root.into(), sys: root.join("sys"), proc: root.join("proc") })
    }

    pub(crate) fn unpacked(root: &Path, manifest: Tree) -> Self {
        Self { manifest: Some(manifest.into()), ..Self::folder(root) }
    }

    pub fn tree(tree: Tree) -> Self {
        Self::new(Backend::Memory(Mutex::new(tree.into())))
    }

    /// A tree that is made anew for each poll, from the time since the first.
    pub fn simulated(simulation: fn(Duration) -> Tree) -> Self {
        Self { simulation: Some(simulation), ..Self::tree(simulation(Duration::ZERO)) }
    }

    fn new(backend: Backend) -> Self {
        let spare_descriptors = AtomicUsize::new(0);
        Self {
            backend,
            simulation: None,
            periods: false,
            live: false,
            kernel: false,
            spare_descriptors,
            recording: None,
            manifest: None,
        }
    }

    /// Reads a folder or a tree as a live host is read: each source by its own period, and with its caches.
    pub fn with_periods(self) -> Self {
        Self { periods: true, ..self }
    }

    /// Keeps a copy of all that is read from now on.
    pub fn recording(self) -> Self {
        Self { recording: Some(Mutex::default()), ..self }
    }

    pub fn recorded(&self) -> Tree {
        self.recording.as_ref().map(|tree| tree.lock().unwrap().clone()).unwrap_or_default()
    }

    /// Swaps the contents of a host in memory.
    pub fn replace(&self, tree: Tree) {
        if let Backend::Memory(current) = &self.backend {
            *current.lock().unwrap() = tree.into();
        }
    }

    pub fn is_kernel(&self) -> bool {
        self.kernel
    }

    pub(crate) fn is_live(&self) -> bool {
        self.live
    }

    pub(crate) fn is_recording(&self) -> bool {
        self.recording.is_some()
    }

    pub(crate) fn is_device(&self, path: &str) -> bool {
        let Backing::Disk(file) = self.backing(path) else { return false };
        file.symlink_metadata().is_ok_and(|file| file.file_type().is_char_device())
    }

    pub(crate) fn is_simulated(&self) -> bool {
        self.simulation.is_some()
    }

    pub(crate) fn has_periods(&self) -> bool {
        self.periods
    }

    pub(crate) fn advance(&self, elapsed: Duration) {
        if let Some(simulation) = self.simulation {
            self.replace(simulation(elapsed));
        }
    }

    /// Where the host's root is among our own mounts, unless it is `/`.
    pub(crate) fn mount_prefix(&self) -> Option<String> {
        let Backend::Disk { root, .. } = &self.backend else { return None };
        (self.kernel && root.parent().is_some()).then(|| text::name(root.as_os_str().as_bytes()))
    }

    fn record(&self, path: &str, node: impl FnOnce() -> Node) {
        if let Some(tree) = &self.recording {
            tree.lock().unwrap().insert(path, node());
        }
    }

    /// Records in the capture that a name exists, without replacing contents that were recorded already.
    fn record_name(&self, path: impl FnOnce() -> String) {
        if let Some(tree) = &self.recording {
            let (mut tree, path) = (tree.lock().unwrap(), path());
            if tree.get(&path).is_none() {
                tree.insert(path, Node::Dir);
            }
        }
    }

    fn backing(&self, path: &str) -> Backing {
        if let Some(manifest) = &self.manifest
            && matches!(manifest.get(path), Some(Node::Error(_) | Node::Link(_)))
        {
            return Backing::Memory(manifest.clone());
        }
        match &self.backend {
            Backend::Memory(tree) => Backing::Memory(tree.lock().unwrap().clone()),
            Backend::Disk { root, sys, proc } => {
                let below = |top: &str| {
                    path.strip_prefix(top).filter(|rest| rest.is_empty() || rest.starts_with('/'))
                };
                let (base, rest) = (below("/sys").map(|rest| (sys, rest)))
                    .or_else(|| below("/proc").map(|rest| (proc, rest)))
                    .unwrap_or((root, path));
                // With an empty rest this ends in a slash, so a base that is itself a link is followed.
                let mut file = PathBuf::with_capacity(base.as_os_str().len() + 1 + rest.len());
                file.push(base);
                file.push(OsStr::from_bytes(&text::bytes(rest.trim_start_matches('/'))));
                Backing::Disk(file)
            }
        }
    }

    /// The target of a link, or None for anything else that exists.
    fn link(&self, path: &str) -> io::Result<Option<String>> {
        let target = match self.backing(path) {
            Backing::Memory(tree) => match tree.get(path).ok_or(Errno::NOENT)? {
                Node::Link(target) => Some(target.clone()),
                _ => None,
            },
            // The kernel's link to our own process id would mean nothing in a capture.
            Backing::Disk(_) if self.kernel && path == "/proc/self" => None,
            Backing::Disk(file) => match rustix::fs::readlink(file, Vec::new()) {
                Ok(target) => Some(text::name(target.as_bytes())),
                Err(Errno::INVAL) => None,
                Err(errno) => return Err(errno.into()),
            },
        };
        match &target {
            Some(target) => self.record(path, || Node::Link(target.clone())),
            None => self.record_name(|| path.to_owned()),
        }
        Ok(target)
    }

    /// Opens a file on disk. A link gives ELOOP.
    fn open(&self, path: &str, flags: OFlags) -> io::Result<File> {
        let Backing::Disk(file) = self.backing(path) else { return Err(Errno::OPNOTSUPP.into()) };
        let flags = flags | OFlags::RDONLY | OFlags::NOFOLLOW | OFlags::CLOEXEC | OFlags::NOCTTY;
        Ok(rustix::fs::open(file, flags, Mode::empty())?.into())
    }

    /// Appends a file to `buffer`, and returns it if it is on disk. A link gives ELOOP.
    fn read(&self, path: &str, limit: usize, buffer: &mut Vec<u8>) -> io::Result<Option<File>> {
        let mut file = None;
        if let Backing::Memory(tree) = self.backing(path) {
            match tree.get(path).ok_or(Errno::NOENT)? {
                Node::File(bytes) => buffer.extend(bytes.iter().take(limit + 1)),
                Node::Dir => return Err(Errno::ISDIR.into()),
                Node::Link(_) => return Err(Errno::LOOP.into()),
                Node::Error(errno) => return Err(io::Error::from_raw_os_error(*errno)),
            }
        } else {
            // Else the first reads are 32 bytes long.
            buffer.reserve(1024);
            file.insert(self.open(path, OFlags::empty())?).take(limit as u64 + 1).read_to_end(buffer)?;
        }
        if buffer.len() > limit { Err(too_large(limit)) } else { Ok(file) }
    }

    /// The same for a small file. sysfs gives all of an attribute at the first read, so there is no second.
    fn read_attribute(&self, path: &str, buffer: &mut Vec<u8>) -> io::Result<Option<File>> {
        // Only a live host is read often enough for that to matter.
        if !self.live || !path.starts_with("/sys/") {
            return self.read(path, ATTRIBUTE_LIMIT, buffer);
        }
        let file = self.open(path, OFlags::empty())?;
        let mut page = [MaybeUninit::uninit(); ATTRIBUTE_LIMIT + 1];
        let length = rustix::io::retry_on_intr(|| {
            let (bytes, _) = rustix::io::read(&file, &mut page)?;
            buffer.extend_from_slice(bytes);
            Ok(bytes.len())
        })?;
        if length > ATTRIBUTE_LIMIT { Err(too_large(ATTRIBUTE_LIMIT)) } else { Ok(Some(file)) }
    }

    /// Reads no more of a file than fits `buffer`, and returns how much there was.
    fn read_at(&self, path: &str, offset: usize, buffer: &mut [u8]) -> io::Result<usize> {
        if let Backing::Disk(_) = self.backing(path) {
            return self.open(path, OFlags::empty())?.read_at(buffer, offset as u64);
        }
        let mut start = Vec::new();
        match self.read(path, offset + buffer.len(), &mut start) {
            Err(error) if error.kind() != io::ErrorKind::FileTooLarge => Err(error),
            _ => start.get(offset..).unwrap_or_default().read(buffer),
        }
    }

    /// Names with their inode numbers, sorted.
    fn list(&self, dir: &str) -> io::Result<Vec<(String, u64)>> {
        let mut entries: Vec<_> = match self.backing(dir) {
            Backing::Memory(tree) => match tree.get(dir).ok_or(Errno::NOENT)? {
                Node::Dir => tree.children(dir).into_iter().map(|name| (name.to_owned(), 0)).collect(),
                Node::Error(errno) => return Err(io::Error::from_raw_os_error(*errno)),
                _ => return Err(Errno::NOTDIR.into()),
            },
            Backing::Disk(folder) => std::fs::read_dir(folder)?
                .take(MAX_ENTRIES + 1)
                .map(|entry| entry.map(|entry| (text::name(entry.file_name().as_bytes()), entry.ino())))
                .collect::<io::Result<_>>()?,
        };
        if let Some(manifest) = &self.manifest {
            entries.extend(manifest.children(dir).into_iter().map(|name| (name.to_owned(), 0)));
            entries.retain(|(name, _)| !crate::capture::is_added_by_macos(name));
            entries.sort_unstable();
            entries.dedup_by(|a, b| a.0 == b.0);
        }
        if entries.len() > MAX_ENTRIES {
            return Err(io::Error::other(format!("more than {MAX_ENTRIES} entries")));
        }
        entries.sort_unstable();
        for (name, _) in &entries {
            self.record_name(|| format!("{dir}/{name}"));
        }
        Ok(entries)
    }
}

/// What holds one path.
enum Backing {
    Disk(PathBuf),
    Memory(Arc<Tree>),
}

fn too_large(limit: usize) -> io::Error {
    io::Error::new(io::ErrorKind::FileTooLarge, format!("larger than the limit of {} KiB", limit / 1024))
}
