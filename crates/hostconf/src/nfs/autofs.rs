//! The mounts that the automounter's maps describe.

use std::collections::BTreeSet;

use fabricwatch_model::Source;
use fabricwatch_model::declared::{
    Automount, AutomountsBuilder, BrokenMount, Request, Requests, Transport, TransportOption,
};

use super::maps::{self, MasterLine};
use super::options::Options;
use crate::host::{Host, escaped, normal};
use crate::syntax::ini::{self, Allow, Dialect};
use crate::syntax::{boolean, first_word, last};

const DIRS: [&str; 3] = ["/etc", "/etc/autofs", "/usr/etc"];
const DIRECT: &str = "/-";
/// One map can serve many folders, so the mounts can outnumber the lines.
const MAX_MOUNTS: usize = 200_000;
/// A `*` key takes the memory of this many others.
const WILDCARD_MOUNTS: usize = 4;
/// Bytes in the names of those mounts, which repeat their folder and their key.
const MAX_NAMES: usize = 16 << 20;

struct Automounter<'a, 'b> {
    host: &'a mut Host<'b>,
    requests: &'a mut Requests,
    broken: &'a mut Vec<BrokenMount>,
    /// Whether an entry's options add to those of the master map, as by default, or replace them.
    append: bool,
    /// The files that were read as master maps. None is also read as a file map, because a capture keeps only one
    /// reduced copy of a file.
    masters: BTreeSet<String>,
    maps: BTreeSet<String>,
    folders: BTreeSet<String>,
    mounts: AutomountsBuilder,
    count: usize,
    names: usize,
}

/// What a line of the master map hands down to its map.
struct Parent {
    folder: String,
    option: Option<TransportOption>,
    nfs: Option<bool>,
}

/// Adds the mounts to `requests`, which must already hold the defaults of nfsmount.conf.
pub fn read(host: &mut Host, requests: &mut Requests, broken: &mut Vec<BrokenMount>) {
    let allow: Allow = |section, key, value| {
        (section == "autofs" && matches!(key, "append_options" | "master_map_name"))
            .then(|| first_word(value))
    };
    let settings =
        DIRS.iter().find_map(|dir| ini::load(host, &format!("{dir}/autofs.conf"), Dialect::Nfs, allow));
    let get = |key| last(settings.as_deref()?, "autofs", key).map(|setting| setting.value.as_str());
    let append = get("append_options").and_then(boolean).unwrap_or(true);
    let paths = match get("master_map_name").filter(|name| *name != "auto.master") {
        Some(name) => maps::file(&escaped(name)).into_iter().collect(),
        None => DIRS.map(|dir| format!("{dir}/auto.master")).to_vec(),
    };

    let (masters, maps, folders) = Default::default();
    let mut automounter = Automounter {
        host,
        requests,
        broken,
        append,
        masters,
        maps,
        folders,
        mounts: AutomountsBuilder::default(),
        count: 0,
        names: 0,
    };
    paths.iter().find_map(|path| automounter.master(path, 0));
    automounter.requests.automounts = automounter.mounts.finish();
}

impl Automounter<'_, '_> {
    /// None if the file was not read.
    fn master(&mut self, path: &str, depth: usize) -> Option<()> {
        let path = &normal(path);
        (!self.maps.contains(path) && self.host.may_include(path, depth, &mut self.masters)).then_some(())?;
        for MasterLine { line, folder, map, options } in maps::master(self.host, path, self.broken)? {
            let folder = escaped(&folder);
            if let Some(include) = folder.strip_prefix('+') {
                let paths = match include.strip_prefix("dir:") {
                    Some(dir) => self.host.layered(&[normal(dir)], ".autofs"),
                    None => maps::file(include).into_iter().collect(),
                };
                for path in paths {
                    self.master(&path, depth + 1);
                }
                continue;
            }
            // The first line for a folder wins, which is also how `-null` works.
            let folder = normal(&folder);
            if folder != DIRECT && !self.folders.insert(folder.clone()) {
                continue;
            }
            let option = options.transport(|| Source::file(path, line));
            if map == "-hosts" {
                self.requests.host_folders.insert(folder, Request { export: None, option });
            } else if let Some(file) = maps::file(&escaped(&map)) {
                self.map(&file, &Parent { folder, option, nfs: options.nfs }, 0, &mut BTreeSet::new());
            }
        }
        Some(())
    }

    fn map(&mut self, path: &str, parent: &Parent, depth: usize, seen: &mut BTreeSet<String>) {
        let path = &normal(path);
        if self.is_full() || self.masters.contains(path) || !self.host.may_include(path, depth, seen) {
            return;
        }
        self.maps.insert(path.clone());
        let Some(text) = maps::load_map(self.host, path) else { return };
        for entry in maps::map_lines(&text) {
            let entry = match entry {
                Ok(entry) => entry,
                Err(malformed) => {
                    malformed.report(self.host, path, self.broken);
                    continue;
                }
            };
            let key = escaped(&entry.key);
            if let Some(file) = key.strip_prefix('+').and_then(maps::file) {
                self.map(&file, parent, depth + 1, seen);
            }
            if key.starts_with('/') != (parent.folder == DIRECT) {
                continue;
            }
            let source = Source::file(path, entry.line);
            for offset in entry.mounts {
                self.count += 1;
                let keys = key.len().saturating_mul(1 + offset.export.matches('&').count());
                let rest = path.len() + parent.folder.len() + offset.path.len() + offset.export.len();
                self.names = self.names.saturating_add(keys).saturating_add(rest);
                if self.is_full() {
                    let limit = format!("{MAX_MOUNTS} mounts or {} MiB of names", MAX_NAMES >> 20);
                    return self.host.report_too_large(path, format!("the maps hold more than {limit}"));
                }
                if offset.options.nfs.or(entry.options.nfs).or(parent.nfs) == Some(false) {
                    continue;
                }
                let inherit = |outer, inner| self.inherit(outer, inner, &source);
                let option = inherit(inherit(parent.option.clone(), entry.options), offset.options);
                let below = normal(&escaped(&offset.path));
                if key == "*" {
                    self.count += WILDCARD_MOUNTS - 1;
                    let offsets = self.requests.wildcards.entry(parent.folder.clone()).or_default();
                    offsets
                        .entry(below.trim_end_matches('/').to_owned())
                        .or_insert(Request { export: None, option });
                    continue;
                }
                let folder = if parent.folder == DIRECT { "" } else { &parent.folder };
                let mountpoint = normal(&format!("{folder}/{key}{below}"));
                let export = escaped(&offset.export).replace('&', &key);
                let transport = self.requests.resolve(&mountpoint, &export, option.as_ref());
                self.mounts.push(Automount {
                    mountpoint: &mountpoint,
                    export: &export,
                    option,
                    asks_for_rdma: transport.is_some_and(|transport| transport.value == Transport::Rdma),
                    source: source.clone(),
                });
            }
        }
    }

    fn is_full(&self) -> bool {
        self.count > MAX_MOUNTS || self.names > MAX_NAMES
    }

    fn inherit(
        &self,
        outer: Option<TransportOption>,
        inner: Options,
        source: &Source,
    ) -> Option<TransportOption> {
        let outer = outer.filter(|_| self.append || !inner.given);
        match inner.transport(|| source.clone()) {
            Some(own) => Some(TransportOption {
                has_proto: own.has_proto || outer.is_some_and(|o| o.has_proto),
                ..own
            }),
            None => outer,
        }
    }
}
