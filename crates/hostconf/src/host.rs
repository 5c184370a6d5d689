//! Access to the host's files, within limits, with a record of what could not be read.

use std::collections::{BTreeMap, BTreeSet};
use std::io;

use fabricwatch_model::declared::Unreadable;
use fabricwatch_model::{Reading, Reason, ReasonKind, Source, text};

use crate::Files;
use crate::room::{IN_ONE_FILE, Room};
use crate::syntax::{Setting, UNKNOWN};

/// Files and folders opened in one pass. A thousand mounts as units, with automounts and drop-ins, fit.
const MAX_OPENED: usize = 20_000;
const MIB: usize = 1 << 20;
const MAX_FILE: usize = 4 * MIB;
/// Bytes of an automount map.
pub const LARGEST_FILE: usize = 16 * MIB;
/// Bytes of a line, with those that continue it. A line is split into words before any of them is counted.
const MAX_LINE: usize = 256 << 10;
/// Bytes of files and listings in one pass. A file counts each time that it is read.
const MAX_TOTAL: usize = 32 * MIB;
/// Nested includes.
const MAX_DEPTH: usize = 8;
const BYTE_ORDER_MARK: &[u8] = b"\xef\xbb\xbf";
const NULL: &str = "/dev/null";
/// Includes and links are followed only into these. Anywhere else may be a network mount, where a read can
/// hang or set off the automounter.
const LOCAL: [&str; 9] = [
    "/etc/",
    "/run/",
    "/lib/",
    "/usr/etc/",
    "/usr/lib/",
    "/usr/share/",
    "/var/lib/",
    "/var/run/",
    "/nix/store/",
];

pub struct Host<'a> {
    files: &'a mut dyn Files,
    opened: usize,
    bytes: usize,
    settings: usize,
    max_settings: usize,
    exhausted: bool,
    listed: BTreeSet<String>,
    /// By path, with the first reason.
    unreadable: BTreeMap<String, Reason>,
}

impl<'a> Host<'a> {
    pub fn new(files: &'a mut dyn Files, max_settings: usize) -> Self {
        Self {
            files,
            opened: 0,
            bytes: 0,
            settings: 0,
            max_settings,
            exhausted: false,
            listed: BTreeSet::new(),
            unreadable: BTreeMap::new(),
        }
    }

    pub fn finish(self) -> Vec<Unreadable> {
        let entry = |(path, reason): (_, Reason)| Unreadable {
            path,
            denied: reason.kind == ReasonKind::Denied,
            too_large: reason.kind == ReasonKind::TooLarge,
            reason: reason.to_string(),
        };
        self.unreadable.into_iter().map(entry).collect()
    }

    pub fn report(&mut self, path: &str, reason: impl Into<Reason>) {
        self.unreadable.entry(path.to_owned()).or_insert_with(|| reason.into());
    }

    /// Reports a file as too large. This replaces an earlier report about one of its lines.
    pub fn report_too_large(&mut self, path: &str, reason: String) {
        self.unreadable.insert(path.to_owned(), Reason::new(ReasonKind::TooLarge, reason));
    }

    /// `what` must be a word of ours or an allowed key. Other text from the file may be a credential.
    pub fn report_line(&mut self, path: &str, line: usize, what: &str) {
        self.report(path, format!("line {line}: {what} is misspelled, malformed or not understood"));
    }

    pub fn report_unknown(&mut self, settings: &[Setting]) {
        for setting in settings.iter().filter(|setting| setting.value == UNKNOWN) {
            self.report_line(&setting.path, setting.line, &setting.key);
        }
    }

    /// Reads a file and extracts its settings with `pick`. `write` turns them back into a file for captures, from which
    /// `pick` must get the same settings.
    pub fn load<T>(
        &mut self,
        path: &str,
        pick: impl FnOnce(&[u8], &mut Room) -> T,
        write: impl Fn(&T) -> Vec<u8>,
    ) -> Option<T> {
        let (real, bytes) = self.text(path, MAX_FILE)?;
        let mut room = Room::new(IN_ONE_FILE.min(self.max_settings - self.settings));
        let picked = pick(&bytes, &mut room);
        self.files.keep(&real, &|| write(&picked));
        if room.is_exceeded() {
            let limit = match room.used > IN_ONE_FILE && self.max_settings > IN_ONE_FILE {
                true => format!("{IN_ONE_FILE} entries"),
                false => format!("{} entries, with the files before it", self.max_settings),
            };
            self.report_too_large(path, format!("the file is not used, because it has more than {limit}"));
            return None;
        }
        self.settings += room.used;
        Some(picked)
    }

    /// The whole of a large file, for a reader that takes one line at a time and has limits of its own.
    pub fn load_large(&mut self, path: &str, reduce: impl Fn(&[u8]) -> Vec<u8>) -> Option<Vec<u8>> {
        let (real, bytes) = self.text(path, LARGEST_FILE)?;
        self.files.keep(&real, &|| reduce(&bytes));
        Some(bytes)
    }

    /// Where a path leads, and the text there.
    fn text(&mut self, path: &str, max_bytes: usize) -> Option<(String, Vec<u8>)> {
        let real = self.resolve(path)?;
        let reading = self.files.read(&real);
        // A folder among the files of a listing is not a file that we failed to read.
        let in_listing = path.rsplit_once('/').is_some_and(|(dir, _)| self.listed.contains(dir));
        if in_listing && reading.lacks_because(ReasonKind::IsFolder) {
            return None;
        }
        let mut bytes = self.present(path, reading)?;
        self.bytes += bytes.len().min(max_bytes);
        if let Some((reason, filler, length)) = refusal(&bytes, max_bytes) {
            self.report(path, reason);
            self.files.keep(&real, &|| vec![filler; length]);
            return None;
        }
        if bytes.starts_with(BYTE_ORDER_MARK) {
            bytes.drain(..BYTE_ORDER_MARK.len());
        }
        Some((real, bytes))
    }

    pub fn list(&mut self, dir: &str) -> Vec<String> {
        let Some(real) = self.resolve(dir) else { return Vec::new() };
        let reading = self.files.list(&real);
        let names = self.present(dir, reading).unwrap_or_default();
        self.bytes += names.iter().map(String::len).sum::<usize>();
        self.listed.insert(dir.to_owned());
        names
    }

    /// The paths of the files ending in `suffix`, sorted by name. A file hides those of the same name in later folders.
    pub fn layered(&mut self, dirs: &[impl AsRef<str>], suffix: &str) -> Vec<String> {
        let mut found = BTreeMap::new();
        for dir in dirs.iter().map(AsRef::as_ref) {
            for name in
                self.list(dir).into_iter().filter(|name| name.ends_with(suffix) && !name.starts_with('.'))
            {
                found.entry(name).or_insert_with_key(|name| format!("{dir}/{name}"));
            }
        }
        found.into_values().collect()
    }

    pub fn is_masked(&mut self, path: &str) -> bool {
        self.files.link(path).is_some_and(|target| beside(path, &target) == NULL)
    }

    /// Whether to follow an include. `seen` lets each file in once, which ends loops.
    pub fn may_include(&mut self, path: &str, depth: usize, seen: &mut BTreeSet<String>) -> bool {
        if depth > MAX_DEPTH {
            self.report(path, format!("includes are nested more than {MAX_DEPTH} deep"));
            return false;
        }
        seen.insert(path.to_owned())
    }

    /// Where a path leads, if it may be opened.
    fn resolve(&mut self, path: &str) -> Option<String> {
        self.opened += 1;
        if self.opened > MAX_OPENED || self.bytes > MAX_TOTAL {
            if !std::mem::replace(&mut self.exhausted, true) {
                let limit = format!("{MAX_OPENED} files or {} MiB", MAX_TOTAL / MIB);
                self.report_too_large(
                    path,
                    format!("more than {limit}; this file and the rest were not read"),
                );
            }
            return None;
        }
        // Even asking whether a path is a link can hang on a network mount, so each step is checked first.
        let real = fabricwatch_model::path::resolve(path, |step| match is_local(step) {
            true => Ok(self.files.link(step)),
            false => {
                Err(io::Error::other(format!("{step} is not read, because it may be on a network mount")))
            }
        });
        real.inspect_err(|error| self.report(path, error.to_string())).ok().filter(|real| real != NULL)
    }

    fn present<T>(&mut self, path: &str, reading: Reading<T>) -> Option<T> {
        if let Reading::Failed(reason) = &reading {
            self.report(path, reason.clone());
        }
        reading.ok()
    }
}

/// Whether a path is in one of the [`LOCAL`] folders or on the way to one; or to `/dev/null`, which masks a file.
fn is_local(path: &str) -> bool {
    let leads_to =
        |dir: &str| dir.strip_prefix(path).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'));
    leads_to(NULL) || LOCAL.iter().any(|dir| path.starts_with(dir) || leads_to(dir))
}

/// Why a file is refused, if it is. The byte and the length describe a stand-in file for captures, which is refused for
/// the same reason.
fn refusal(bytes: &[u8], max_bytes: usize) -> Option<(Reason, u8, usize)> {
    let too_large = |text: String| Reason::new(ReasonKind::TooLarge, text);
    if bytes.len() > max_bytes {
        Some((too_large(format!("the file is larger than {} MiB", max_bytes / MIB)), b'\n', max_bytes + 1))
    } else if bytes.contains(&0) {
        Some(("the file is binary or UTF-16, not UTF-8 text".into(), 0, 1))
    } else if bytes.contains(&b'\r') && !bytes.contains(&b'\n') {
        Some(("the lines end in a carriage return, without a line feed".into(), b'\r', 1))
    } else if has_long_line(bytes) {
        Some((too_large(format!("a line is longer than {} KiB", MAX_LINE >> 10)), b'x', MAX_LINE + 1))
    } else {
        None
    }
}

/// A comment may be of any length, and does not end a continued line. `;` starts one in some formats only.
fn has_long_line(bytes: &[u8]) -> bool {
    let mut continued = 0;
    let lines = bytes.split(|&byte| byte == b'\n').map(<[u8]>::trim_ascii);
    lines.filter(|line| !line.starts_with(b"#")).any(|line| {
        let length = continued + line.len();
        if line.ends_with(b"\\") {
            continued = length;
        } else if !line.starts_with(b";") {
            continued = 0;
        }
        length > MAX_LINE
    })
}

/// An absolute path without `.`, `..`, or doubled and trailing slashes.
pub fn normal(path: &str) -> String {
    let mut parts = Vec::new();
    for part in path.split('/') {
        match part {
            "" | "." => {}
            ".." => drop(parts.pop()),
            _ => parts.push(part),
        }
    }
    format!("/{}", parts.join("/"))
}

/// `target`, taken from the folder of `file` if it is relative.
pub fn beside(file: &str, target: &str) -> String {
    if target.starts_with('/') { normal(target) } else { normal(&format!("{file}/../{target}")) }
}

/// Text from inside a file, in the escaped form of host names.
pub fn escaped(name: &str) -> String {
    text::name(name.as_bytes())
}

/// A whole file as the source, for what it says by leaving something out.
pub fn whole(path: &str) -> Source {
    Source::File { path: path.to_owned(), line: None }
}
