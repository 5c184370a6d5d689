//! Remembers which paths are links, so that the files of one directory cost no further lookups.

use std::io::{self, ErrorKind};

use fabricwatch_model::path;
use foldhash::HashMap;
use rustix::io::Errno;

use super::Host;

#[derive(Default)]
pub struct LinkCache {
    steps: HashMap<String, Entry>,
    /// The last path that was asked for, and the answer. A directory is asked for once for each of its files.
    last: Option<(String, String)>,
}

#[derive(Clone)]
enum Entry {
    Link(String),
    NoLink,
    Missing,
}

impl LinkCache {
    pub fn forget(&mut self) {
        self.last = None;
        self.steps.clear();
    }

    /// Keeps only the directories that never turn into links.
    pub fn forget_links(&mut self) {
        self.last = None;
        self.steps.retain(|path, entry| {
            let fixed = path.starts_with("/sys/devices")
                || path.starts_with("/sys/kernel/sunrpc")
                || ["/sys", "/sys/class", "/sys/class/net", "/proc"].contains(&&**path);
            fixed && matches!(entry, Entry::NoLink)
        });
    }

    /// `path` with no link and no `..` in it. The root is the empty string.
    pub fn canonical(&mut self, host: &Host, path: &str) -> io::Result<&str> {
        let last = match self.last.take().filter(|(asked, _)| asked == path) {
            Some(last) => last,
            None => (path.to_owned(), self.resolve(host, path)?),
        };
        Ok(&self.last.insert(last).1)
    }

    fn resolve(&mut self, host: &Host, path: &str) -> io::Result<String> {
        path::resolve(path, |step| match self.look_up(host, step)? {
            Entry::Link(target) => Ok(Some(target)),
            Entry::NoLink => Ok(None),
            Entry::Missing => Err(Errno::NOENT.into()),
        })
    }

    fn look_up(&mut self, host: &Host, path: &str) -> io::Result<Entry> {
        if let Some(known) = self.steps.get(path) {
            return Ok(known.clone());
        }
        let entry = match host.link(path) {
            Ok(target) => target.map_or(Entry::NoLink, Entry::Link),
            Err(error) if error.kind() == ErrorKind::NotFound => Entry::Missing,
            Err(error) => return Err(error),
        };
        self.steps.insert(path.to_owned(), entry.clone());
        Ok(entry)
    }
}
