//! The entries of automount maps. A large site has 100,000, and the last reading is held while the next is made,
//! so the names share one string and an entry allocates nothing of its own.

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::Arc;

use super::{Transport, TransportOption};
use crate::{Intent, Source};

/// One mount of a map.
pub struct Automount<'a> {
    pub mountpoint: &'a str,
    pub export: &'a str,
    pub option: Option<TransportOption>,
    /// Whether the entry's own options, or nfsmount.conf, ask for RDMA.
    pub asks_for_rdma: bool,
    pub source: Source,
}

#[derive(Clone, Debug, PartialEq)]
struct Line {
    file: Arc<str>,
    number: usize,
}

#[derive(Clone, Debug, PartialEq)]
struct Entry {
    mountpoint: Range<usize>,
    /// Where the export ends in the shared string. It starts where the mount point ends.
    export_end: usize,
    transport: Option<Transport>,
    transport_line: Option<Line>,
    has_proto: bool,
    asks_for_rdma: bool,
    line: Option<Line>,
}

/// Collects the mounts in the order of the maps.
#[derive(Default)]
pub struct AutomountsBuilder {
    names: String,
    files: BTreeSet<Arc<str>>,
    entries: Vec<Entry>,
}

impl AutomountsBuilder {
    pub fn push(&mut self, mount: Automount) {
        let start = self.names.len();
        self.names.extend([mount.mountpoint, mount.export]);
        let option = mount.option.as_ref();
        let entry = Entry {
            mountpoint: start..start + mount.mountpoint.len(),
            export_end: self.names.len(),
            transport: option.map(|option| option.transport.value),
            transport_line: option.and_then(|option| self.line(&option.transport.source)),
            has_proto: option.is_some_and(|option| option.has_proto),
            asks_for_rdma: mount.asks_for_rdma,
            line: self.line(&mount.source),
        };
        self.entries.push(entry);
    }

    /// The automounter takes the first entry for a mount point.
    pub fn finish(self) -> Automounts {
        let Self { names, mut entries, .. } = self;
        let name = |entry: &Entry| &names[entry.mountpoint.clone()];
        entries.sort_unstable_by_key(|entry| (name(entry), entry.mountpoint.start));
        entries.dedup_by_key(|entry| name(entry));
        Automounts { names, entries }
    }

    fn line(&mut self, source: &Source) -> Option<Line> {
        let Source::File { path, line } = source else { return None };
        if !self.files.contains(path.as_str()) {
            self.files.insert(path.as_str().into());
        }
        Some(Line { file: self.files.get(path.as_str())?.clone(), number: (*line)? })
    }
}

/// One for each mount point, sorted by it.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Automounts {
    names: String,
    entries: Vec<Entry>,
}

impl Automounts {
    pub fn get(&self, mountpoint: &str) -> Option<Automount<'_>> {
        let found = self.entries.binary_search_by_key(&mountpoint, |entry| self.mountpoint(entry));
        self.unpack(&self.entries[found.ok()?])
    }

    /// In the order of the maps.
    pub fn iter(&self) -> impl Iterator<Item = Automount<'_>> {
        let mut entries = Vec::from_iter(&self.entries);
        entries.sort_by_key(|entry| entry.mountpoint.start);
        entries.into_iter().filter_map(|entry| self.unpack(entry))
    }

    pub fn asking_for_rdma(&self) -> impl Iterator<Item = Automount<'_>> {
        self.entries.iter().filter(|entry| entry.asks_for_rdma).filter_map(|entry| self.unpack(entry))
    }

    fn mountpoint(&self, entry: &Entry) -> &str {
        &self.names[entry.mountpoint.clone()]
    }

    fn unpack(&self, entry: &Entry) -> Option<Automount<'_>> {
        let source = |line: &Line| Source::file(&*line.file, line.number);
        let option = entry.transport.zip(entry.transport_line.as_ref()).map(|(transport, line)| {
            TransportOption { transport: Intent::new(transport, source(line)), has_proto: entry.has_proto }
        });
        Some(Automount {
            mountpoint: self.mountpoint(entry),
            export: &self.names[entry.mountpoint.end..entry.export_end],
            option,
            asks_for_rdma: entry.asks_for_rdma,
            source: source(entry.line.as_ref()?),
        })
    }
}
