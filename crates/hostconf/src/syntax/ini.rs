//! Files of `[section]` and `key = value` lines, in each program's own dialect.

use std::rc::Rc;

use super::{Setting, UNKNOWN, lines, write};
use crate::host::Host;
use crate::room::Room;

#[derive(Clone, Copy, PartialEq)]
pub enum Dialect {
    /// Comments take a whole line, and a backslash continues one.
    Systemd,
    /// GLib's key files, which have no continuation.
    Keyfile,
    /// nfs-utils and autofs: keys in any case (given in lower case), quotes, and comments outside them.
    Nfs,
    /// Blanks in a key are underscores; quotes, and comments outside them. One stray line spoils the file.
    Ceph,
}

/// Given a section, a key and its value, the part of the value that is needed.
pub type Allow = fn(&str, &str, &str) -> Option<String>;

/// Longer section names are cut, since each is looked at once per key.
const MAX_SECTION: usize = 4200;
/// What a capture keeps in place of a malformed line. Each is malformed in the same way when it is read again.
const BAD_HEADER: &str = "[section";
const BAD_LINE: &str = "the text";

pub fn load(host: &mut Host, path: &str, dialect: Dialect, allow: Allow) -> Option<Vec<Setting>> {
    let pick = |bytes: &[u8], room: &mut Room| {
        room.fill(pick(bytes, path.into(), dialect, allow), |(_, setting)| setting.count())
    };
    let picked = host.load(path, pick, |picked| reduced(picked, dialect))?;
    let settings: Vec<_> = picked.into_iter().map(|(_, setting)| setting).collect();
    host.report_unknown(&settings);
    Some(settings)
}

/// Each setting comes with the line of its section's header, or 0.
fn pick(
    bytes: &[u8],
    path: Rc<str>,
    dialect: Dialect,
    allow: Allow,
) -> impl Iterator<Item = (usize, Setting)> {
    let continued = match dialect {
        Dialect::Systemd | Dialect::Nfs => Some(" "),
        Dialect::Keyfile => None,
        Dialect::Ceph => Some(""),
    };
    let (mut header, mut section): (usize, Rc<str>) = (0, "".into());
    lines(bytes, &['#', ';'], continued).filter_map(move |(line, text)| {
        let found = if let Some(rest) = text.strip_prefix('[') {
            let name = rest.split_once(']').map(|(name, _)| name);
            (header, section) = (line, dialect.section(name.unwrap_or_default()));
            name.is_none().then(|| (BAD_HEADER.to_owned(), UNKNOWN.to_owned()))
        } else {
            dialect.assignment(&text, |key, value| allow(&section, key, value))
        };
        let (key, value) = found?;
        Some((header, Setting { path: path.clone(), line, section: section.clone(), key, value }))
    })
}

fn reduced(picked: &[(usize, Setting)], dialect: Dialect) -> Vec<u8> {
    let (mut pieces, mut written) = (Vec::new(), 0);
    for (header, Setting { line, section, key, value, .. }) in picked {
        if std::mem::replace(&mut written, *header) != *header && header != line {
            pieces.push((*header, format!("[{section}]")));
        }
        let text = match key.as_str() {
            BAD_HEADER | BAD_LINE => key.clone(),
            _ if value == UNKNOWN && dialect != Dialect::Ceph => key.clone(),
            _ if dialect.has_quotes() => format!("{key}=\"{value}\""),
            _ => format!("{key}={value}"),
        };
        pieces.push((*line, text));
    }
    write(pieces)
}

impl Dialect {
    fn has_quotes(self) -> bool {
        matches!(self, Self::Nfs | Self::Ceph)
    }

    fn section(self, name: &str) -> Rc<str> {
        let name: String = name.chars().take(MAX_SECTION).collect();
        if self == Self::Ceph { &name } else { name.trim_ascii() }.into()
    }

    /// The key and the needed part of its value, if the key is wanted.
    fn assignment(
        self,
        text: &str,
        allow: impl Fn(&str, &str) -> Option<String>,
    ) -> Option<(String, String)> {
        let (key, value) = match text.split_once('=') {
            Some((key, value)) => (key, self.value(value.trim_ascii())),
            None if self == Self::Ceph => return Some((BAD_LINE.to_owned(), UNKNOWN.to_owned())),
            None => (text.split([' ', '\t', ':']).next()?, None),
        };
        let key = self.key(key.trim_ascii());
        let needed = allow(&key, value.unwrap_or_default())?;
        // A final backslash would continue the line once it is written back.
        let needed = needed.trim_end_matches(|c: char| c == '\\' || c.is_ascii_whitespace());
        Some((key, if value.is_some() { needed } else { UNKNOWN }.to_owned()))
    }

    fn key(self, key: &str) -> String {
        match self {
            Self::Systemd | Self::Keyfile => key.to_owned(),
            Self::Nfs => key.to_ascii_lowercase(),
            Self::Ceph => key.split_ascii_whitespace().collect::<Vec<_>>().join("_"),
        }
    }

    /// None if a quote is unmatched.
    fn value(self, value: &str) -> Option<&str> {
        if !self.has_quotes() {
            return Some(value);
        }
        let inner = match value.chars().next() {
            Some(quote @ ('"' | '\'')) => value[1..].split_once(quote)?.0,
            _ => value.split(['#', ';']).next()?,
        };
        (!inner.contains('"')).then(|| inner.trim_ascii())
    }
}
