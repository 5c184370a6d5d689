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
    load(host, path, master_line, reduced)
}

pub fn map(host: &mut Host, path: &str) -> Vec<MapLine> {
    let offset = |mount: &Offset| {
        format!(" {}{} {}", quoted(&mount.path), dashed(mount.options), quoted(&mount.export))
    };
    let reduced = |entry: &MapLine| {
        let mounts: String = entry.mounts.iter().map(offset).collect();
        (entry.line, format!("{}{}{mounts}", quoted(&entry.key), dashed(entry.options)))
    };
    load(host, path, map_line, reduced).unwrap_or_default()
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

fn load<T>(
    host: &mut Host,
    path: &str,
    entry: fn(usize, &[String]) -> Option<T>,
    reduced: impl Fn(&T) -> (usize, String),
) -> Option<Vec<T>> {
    // A malformed line is an error that holds its number.
    let parse = |(line, text): (usize, String)| match shlex::split(&text.replace('\r', " ")) {
        Some(words) if !words.iter().any(|word| Options::parse(word.trim_start_matches('-')).misspelled) => {
            entry(line, &words).map(Ok)
        }
        _ => Some(Err(line)),
    };
    // An executable map is a program, which is never run.
    let pick = |bytes: &[u8]| -> Vec<_> {
        lines(if bytes.starts_with(b"#!") { b"" } else { bytes }, &['#'], Some(""))
            .filter_map(parse)
            .collect()
    };
    let written =
        |entry: &Result<T, usize>| entry.as_ref().map_or_else(|&line| (line, "\"".into()), &reduced);
    let entries = host.load(path, pick, |entries| write(entries.iter().map(written)))?;
    let report = |&line: &usize| host.report_line(path, line, "a quote or proto");
    entries.iter().filter_map(|entry| entry.as_ref().err()).take(1).for_each(report);
    Some(entries.into_iter().flatten().collect())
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
