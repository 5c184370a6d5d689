//! The syntax of the automounter's master maps and file maps.

use super::is_export;
use super::options::Options;
use crate::host::Host;
use crate::syntax::{lines, write};

/// A line of a master map. An include has `+name` as its folder and no map.
pub struct MasterLine {
    pub line: usize,
    pub folder: String,
    pub map: String,
    pub options: Options,
}

/// A line of a file map. An include has `+name` as its key and no mounts.
pub struct MapLine {
    pub line: usize,
    pub key: String,
    pub options: Options,
    pub mounts: Vec<Offset>,
}

/// One mount of an entry. A plain entry has one, at `/`.
pub struct Offset {
    pub path: String,
    pub options: Options,
    /// The first, if there are replicas.
    pub export: String,
}

/// Stands in for a map that is not a file. The name of an LDAP map can hold more than we should keep.
const ELSEWHERE: &str = "-elsewhere";

pub fn master(host: &mut Host, path: &str) -> Option<Vec<MasterLine>> {
    let reduced = |entry: &MasterLine| match entry.map.as_str() {
        "" => (entry.line, quoted(&entry.folder)),
        map => (entry.line, format!("{} {}{}", quoted(&entry.folder), quoted(map), dashed(entry.options))),
    };
    host.load(path, |bytes| entries(bytes, master_line), |lines| write(lines.iter().map(reduced)))
}

pub fn map(host: &mut Host, path: &str) -> Vec<MapLine> {
    let offset = |mount: &Offset| {
        format!(" {}{} {}", quoted(&mount.path), dashed(mount.options), quoted(&mount.export))
    };
    let reduced = |entry: &MapLine| {
        let mounts: String = entry.mounts.iter().map(offset).collect();
        (entry.line, format!("{}{}{mounts}", quoted(&entry.key), dashed(entry.options)))
    };
    // An executable map is a program, which is never run.
    let pick = |bytes: &[u8]| {
        if bytes.starts_with(b"#!") || bytes.starts_with(b"\x7fELF") {
            Vec::new()
        } else {
            entries(bytes, map_line)
        }
    };
    host.load(path, pick, |lines| write(lines.iter().map(reduced))).unwrap_or_default()
}

/// The file that `[type[,format]:]name` refers to, if it is one. A bare name is looked up in /etc.
pub fn file(map: &str) -> Option<String> {
    let name = match map.split_once(':') {
        Some(("file" | "file,sun", name)) => name,
        None if !map.is_empty() && !map.starts_with('-') => map,
        _ => return None,
    };
    Some(if name.starts_with('/') { name.to_owned() } else { format!("/etc/{name}") })
}

fn entries<T>(bytes: &[u8], entry: fn(usize, &[String]) -> Option<T>) -> Vec<T> {
    let lines = lines(bytes, &['#'], Some(" "));
    lines
        .into_iter()
        .filter_map(|(line, text)| entry(line, &shlex::split(&text.replace(['\0', '\r'], " "))?))
        .collect()
}

fn quoted(word: &str) -> String {
    shlex::try_quote(word).unwrap_or_default().into_owned()
}

fn dashed(options: Options) -> String {
    if options.given { format!(" -{options}") } else { String::new() }
}

fn is_include(word: &str) -> bool {
    word.strip_prefix('+').is_some_and(|map| map.starts_with("dir:") || file(map).is_some())
}

fn master_line(line: usize, words: &[String]) -> Option<MasterLine> {
    let mut options = Options::default();
    let (folder, map) = match words {
        [include, ..] if is_include(include) => (include, ""),
        [folder, map, rest @ ..] if folder.starts_with('/') => {
            // Two dashes mark an option of the automounter itself.
            for list in rest.iter().filter(|word| !word.starts_with("--")) {
                options.add(list.trim_start_matches('-'));
            }
            (
                folder,
                if matches!(map.as_str(), "-hosts" | "-null") || file(map).is_some() {
                    map
                } else {
                    ELSEWHERE
                },
            )
        }
        _ => return None,
    };
    Some(MasterLine { line, folder: folder.clone(), map: map.to_owned(), options })
}

/// `key [-options] location...`, or `key [-options] [/offset [-options] location...]...`.
fn map_line(line: usize, words: &[String]) -> Option<MapLine> {
    let (key, rest) = words.split_first()?;
    let mut entry = MapLine { line, key: key.clone(), options: Options::default(), mounts: Vec::new() };
    if key.starts_with('+') {
        return is_include(key).then_some(entry);
    }
    let at =
        |path: &str| Offset { path: path.to_owned(), options: Options::default(), export: String::new() };
    for word in rest {
        if let Some(list) = word.strip_prefix('-') {
            entry.mounts.last_mut().map_or(&mut entry.options, |mount| &mut mount.options).add(list);
        } else if word.starts_with('/') {
            entry.mounts.push(at(word));
        } else {
            if entry.mounts.is_empty() {
                entry.mounts.push(at("/"));
            }
            if let Some(mount) =
                entry.mounts.last_mut().filter(|mount| mount.export.is_empty() && is_export(word))
            {
                mount.export.clone_from(word);
            }
        }
    }
    let nfs = entry.options.nfs;
    entry.mounts.retain(|mount| !mount.export.is_empty() && mount.options.nfs.or(nfs) != Some(false));
    (!entry.mounts.is_empty()).then_some(entry)
}
