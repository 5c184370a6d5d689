//! One source's access to the host, with what it keeps between polls to make the next one cheap.

use std::fs::File;
use std::io;
use std::mem::MaybeUninit;
use std::str::FromStr;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use fabricwatch_model::tree::Node;
use fabricwatch_model::{Reading, Reason, ReasonKind, text};
use fabricwatch_wire::REPLIES;
use foldhash::HashMap;
use rustix::fs::OFlags;
use rustix::io::Errno;

use super::resolve::LinkCache;
use super::{ATTRIBUTE_LIMIT, Host, too_large};

const REPLY_LIMIT: usize = 64 << 20;

pub struct Reader {
    host: Arc<Host>,
    links: LinkCache,
    /// Reading an open attribute again costs a seventh of opening it. An open sysfs file holds up neither
    /// the removal of its device nor the unloading of its driver; it then gives ENODEV.
    open: HashMap<String, OpenFile>,
    /// Kept only to spare an allocation for each attribute.
    path: String,
    buffer: Vec<u8>,
    now: Duration,
    /// An earlier read used these caches. A file that is read only once need not stay open.
    is_repeat: bool,
    has_begun: bool,
    reads: u32,
}

struct OpenFile {
    file: File,
    /// The latest read of the source used it.
    used: bool,
    host: Arc<Host>,
}

impl Drop for OpenFile {
    fn drop(&mut self) {
        self.host.spare_descriptors.fetch_add(1, Relaxed);
    }
}

/// What an error on `path` means: the platform lacks it, or it failed.
pub(crate) fn reading<T>(result: io::Result<T>, path: impl std::fmt::Display) -> Reading<T> {
    match result {
        Ok(value) => Reading::Present(value),
        Err(error) => match Errno::from_io_error(&error) {
            Some(Errno::NOENT | Errno::NOTDIR) => Reading::absent(format!("no {path}")),
            Some(Errno::OPNOTSUPP) => Reading::absent(format!("{path} is not supported")),
            errno => {
                let kind = match errno {
                    Some(Errno::ACCESS | Errno::PERM) => ReasonKind::Denied,
                    Some(Errno::ISDIR) => ReasonKind::IsFolder,
                    _ if error.kind() == io::ErrorKind::FileTooLarge => ReasonKind::TooLarge,
                    _ => ReasonKind::Other,
                };
                Reading::failed(Reason::new(kind, format!("{path}: {error}")))
            }
        },
    }
}

impl Reader {
    pub fn new(host: Arc<Host>) -> Self {
        Self {
            host,
            links: LinkCache::default(),
            open: HashMap::default(),
            path: String::new(),
            buffer: Vec::new(),
            now: Duration::ZERO,
            is_repeat: false,
            has_begun: false,
            reads: 0,
        }
    }

    /// Starts one read of the source.
    pub(crate) fn begin(&mut self, now: Duration) {
        self.now = now;
        self.reads = 0;
        self.is_repeat = std::mem::replace(&mut self.has_begun, true);
        self.links.forget_links();
        self.open.retain(|_, open| std::mem::take(&mut open.used));
    }

    /// Drops every cache, and closes every file.
    pub(crate) fn forget(&mut self) {
        *self = Self::new(self.host.clone());
    }

    pub fn host(&self) -> &Arc<Host> {
        &self.host
    }

    /// When this read began, on the snapshot's clock.
    pub fn now(&self) -> Duration {
        self.now
    }

    /// The attributes read and the requests made since this read began.
    pub fn reads(&self) -> u32 {
        self.reads
    }

    /// For paths whose links may have changed since this read began.
    pub fn forget_links(&mut self) {
        self.links.forget_links();
    }

    pub fn canonical(&mut self, path: &str) -> io::Result<String> {
        self.links.canonical(&self.host, path).map(str::to_owned)
    }

    pub fn exists(&mut self, path: &str) -> bool {
        self.last_link(path).is_ok()
    }

    /// The target of a link, even one that dangles.
    pub fn link(&mut self, path: &str) -> Option<String> {
        self.last_link(path).ok().flatten()
    }

    /// The last part of a link's target, which in sysfs is the name of a driver, device or interface.
    pub fn link_name(&mut self, dir: &str, name: &str) -> Option<String> {
        self.link(&format!("{dir}/{name}"))?.rsplit('/').next().map(str::to_owned)
    }

    pub(crate) fn last_link(&mut self, path: &str) -> io::Result<Option<String>> {
        let path = self.in_canonical_dir(path)?;
        self.host.link(&path)
    }

    fn in_canonical_dir(&mut self, path: &str) -> io::Result<String> {
        match path.rsplit_once('/') {
            Some((dir, name)) if name != ".." => {
                Ok([self.links.canonical(&self.host, dir)?, "/", name].concat())
            }
            _ => self.canonical(path),
        }
    }

    /// Names and inode numbers, sorted.
    pub fn entries(&mut self, dir: &str) -> Reading<Vec<(String, u64)>> {
        reading(self.canonical(dir).and_then(|dir| self.host.list(&dir)), dir)
    }

    pub fn list(&mut self, dir: &str) -> Reading<Vec<String>> {
        self.entries(dir).map(|entries| entries.into_iter().map(|(name, _)| name).collect())
    }

    /// A whole file of at most `limit` bytes.
    pub fn file(&mut self, path: &str, limit: usize) -> Reading<Vec<u8>> {
        self.unrecorded_file(path, limit).map(|bytes| {
            self.record(path, || bytes.clone());
            bytes
        })
    }

    /// A file of which a capture must hold only the part given to [`Self::record`].
    pub fn unrecorded_file(&mut self, path: &str, limit: usize) -> Reading<Vec<u8>> {
        let mut bytes = Vec::new();
        reading(self.load(path, limit, &mut bytes).map(|_| bytes), path)
    }

    /// A few bytes from within a file, or None if it ends before them. A capture holds only what is given to
    /// [`Self::record`].
    pub fn bytes_at<const N: usize>(&mut self, path: &str, offset: usize) -> Reading<Option<[u8; N]>> {
        self.reads = self.reads.saturating_add(1);
        let mut bytes = [0; N];
        let length = self.canonical(path).and_then(|path| {
            let result = self.host.read_at(&path, offset, &mut bytes);
            self.record_error(&path, &result);
            result
        });
        reading(length.map(|length| (length == N).then_some(bytes)), path)
    }

    pub fn record(&mut self, path: &str, contents: impl FnOnce() -> Vec<u8>) {
        if self.host.recording.is_some() {
            let path = self.canonical(path).unwrap_or_else(|_| path.to_owned());
            self.host.record(&path, || Node::File(contents()));
        }
    }

    fn load(&mut self, path: &str, limit: usize, buffer: &mut Vec<u8>) -> io::Result<Option<File>> {
        self.follow(path, |host, path| host.read(path, limit, buffer))
    }

    /// Calls `read` with a path that is free of links. The file itself is seldom one, so it is tried first.
    fn follow<T>(&mut self, path: &str, mut read: impl FnMut(&Host, &str) -> io::Result<T>) -> io::Result<T> {
        let mut path = self.in_canonical_dir(path)?;
        let mut result = read(&self.host, &path);
        if result.as_ref().is_err_and(|error| Errno::from_io_error(error) == Some(Errno::LOOP)) {
            path = self.canonical(&path)?;
            result = read(&self.host, &path);
        }
        self.record_error(&path, &result);
        result
    }

    fn record_error<T>(&self, path: &str, result: &io::Result<T>) {
        match result.as_ref().map_err(|error| Errno::from_io_error(error).unwrap_or(Errno::IO)) {
            Ok(_) | Err(Errno::NOENT | Errno::NOTDIR | Errno::ISDIR) => {}
            Err(errno) => self.host.record(path, || Node::Error(errno.raw_os_error())),
        }
    }

    /// Opens a device or a file to be polled, without blocking.
    pub fn open(&mut self, path: &str) -> io::Result<File> {
        let path = self.canonical(path)?;
        let result = self.host.open(&path, OFlags::NONBLOCK);
        self.record_error(&path, &result);
        result
    }

    /// A small file of sysfs or procfs, without the white space around it.
    pub fn attribute(&mut self, dir: &str, name: &str) -> io::Result<&[u8]> {
        self.reads = self.reads.saturating_add(1);
        let mut path = std::mem::take(&mut self.path);
        let mut buffer = std::mem::take(&mut self.buffer);
        path.clear();
        path.extend([dir, "/", name]);
        buffer.clear();
        let result =
            self.read_again(&path, &mut buffer).unwrap_or_else(|| self.read_first(&path, &mut buffer));
        self.path = path;
        self.buffer = buffer;
        result.map(|()| self.buffer.trim_ascii())
    }

    /// None if the file is not open, or its device has gone.
    fn read_again(&mut self, path: &str, buffer: &mut Vec<u8>) -> Option<io::Result<()>> {
        let open = self.open.get_mut(path)?;
        open.used = true;
        // Unlike sysfs, an ordinary file system goes on serving a file that was removed or replaced.
        let is_gone = !self.host.kernel && rustix::fs::fstat(&open.file).is_ok_and(|stat| stat.st_nlink == 0);
        let mut page = [MaybeUninit::uninit(); ATTRIBUTE_LIMIT + 1];
        match if is_gone { Err(Errno::NODEV) } else { rustix::io::pread(&open.file, &mut page, 0) } {
            Ok((_, [])) => Some(Err(too_large(ATTRIBUTE_LIMIT))),
            Ok((bytes, _)) => {
                buffer.extend_from_slice(bytes);
                Some(Ok(()))
            }
            Err(Errno::NODEV) => {
                self.open.remove(path);
                self.links.forget();
                None
            }
            Err(errno) => Some(Err(errno.into())),
        }
    }

    fn read_first(&mut self, path: &str, buffer: &mut Vec<u8>) -> io::Result<()> {
        let file = self.follow(path, |host, path| host.read_attribute(path, buffer))?;
        self.record(path, || buffer.clone());
        // Outside sysfs a descriptor would keep a mount busy.
        let wanted = self.is_repeat && path.starts_with("/sys/");
        let take_one = || self.host.spare_descriptors.fetch_update(Relaxed, Relaxed, |n| n.checked_sub(1));
        if let Some(file) = file.filter(|_| wanted && take_one().is_ok()) {
            self.open.insert(path.to_owned(), OpenFile { file, used: true, host: self.host.clone() });
        }
        Ok(())
    }

    pub fn parse<T>(&mut self, dir: &str, name: &str, parse: impl FnOnce(&str) -> Option<T>) -> Reading<T> {
        self.parse_unless(None, dir, name, parse)
    }

    /// For attributes that answer EINVAL when they have no value at present. `unset` says what that means.
    pub fn parse_unless<T>(
        &mut self,
        unset: Option<&'static str>,
        dir: &str,
        name: &str,
        parse: impl FnOnce(&str) -> Option<T>,
    ) -> Reading<T> {
        match (self.attribute(dir, name), unset) {
            (Err(error), Some(unset)) if Errno::from_io_error(&error) == Some(Errno::INVAL) => {
                Reading::absent(unset)
            }
            // Old kernels create `counters/` for every driver, and say so in the files.
            (Ok(b"N/A (no PMA)"), _) => Reading::absent("the driver has no such counters"),
            (result, _) => {
                reading(result, name).and_then(|bytes| match str::from_utf8(bytes).ok().and_then(parse) {
                    Some(value) => Reading::Present(value),
                    None => Reading::failed(format!("{name} reads \"{:.40}\"", text::name(bytes))),
                })
            }
        }
    }

    pub fn number<T: FromStr>(&mut self, dir: &str, name: &str) -> Reading<T> {
        self.parse(dir, name, |text| text.parse().ok())
    }

    pub fn hex<T: TryFrom<u64>>(&mut self, dir: &str, name: &str) -> Reading<T> {
        self.parse(dir, name, |text| {
            u64::from_str_radix(text.trim_start_matches("0x"), 16).ok()?.try_into().ok()
        })
    }

    /// An empty file is absent.
    pub fn text(&mut self, dir: &str, name: &str) -> Reading<String> {
        reading(self.attribute(dir, name), name).and_then(|bytes| match bytes {
            [] => Reading::absent(format!("{name} is empty")),
            _ => Reading::Present(text::name(bytes)),
        })
    }

    /// The kernel's answer to a request that is not a file read. A tree answers from its recording of `key`.
    pub fn ask(&mut self, key: &str, live: impl FnOnce() -> io::Result<Vec<u8>>) -> io::Result<Vec<u8>> {
        self.reads = self.reads.saturating_add(1);
        let path = format!("{REPLIES}/{key}");
        let mut bytes = Vec::new();
        let result =
            if self.host.kernel { live() } else { self.load(&path, REPLY_LIMIT, &mut bytes).map(|_| bytes) };
        self.record_error(&path, &result);
        result.inspect(|bytes| self.host.record(&path, || Node::File(bytes.clone())))
    }
}
