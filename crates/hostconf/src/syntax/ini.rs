//! Files of `[section]` and `key = value` lines, in each program's own dialect.

use std::rc::Rc;

use super::{Setting, lines, write};
use crate::host::Host;

#[derive(Clone, Copy, PartialEq)]
pub enum Dialect {
    /// Comments take a whole line, and a backslash continues one.
    Systemd,
    /// GLib's key files, which have no continuation.
    Keyfile,
    /// nfs-utils and autofs: keys in any case (given in lower case), quotes, comments after a blank.
    Nfs,
    /// Blanks and dashes in a key are underscores; quotes; comments anywhere outside them.
    Ceph,
}

/// Given a section, a key and its value, the part of the value that is needed.
pub type Allow = fn(&str, &str, &str) -> Option<String>;

/// Longer section names are cut, since each is looked at once per key.
const MAX_SECTION: usize = 4200;

pub fn load(host: &mut Host, path: &str, dialect: Dialect, allow: Allow) -> Option<Vec<Setting>> {
    let picked =
        host.load(path, |bytes| pick(bytes, path.into(), dialect, allow), |picked| reduced(picked, dialect))?;
    Some(picked.into_iter().map(|(_, setting)| setting).collect())
}

/// Each setting comes with the line of its section's header, or 0.
fn pick(bytes: &[u8], path: Rc<str>, dialect: Dialect, allow: Allow) -> Vec<(usize, Setting)> {
    let continued = match dialect {
        Dialect::Systemd => Some(" "),
        Dialect::Keyfile => None,
        Dialect::Nfs | Dialect::Ceph => Some(""),
    };
    let (mut header, mut section): (usize, Rc<str>) = (0, "".into());
    let mut picked = Vec::new();
    for (line, text) in lines(bytes, &['#', ';'], continued) {
        if let Some(rest) = text.strip_prefix('[') {
            let name: String = rest.chars().take_while(|&c| c != ']').take(MAX_SECTION).collect();
            (header, section) = (line, name.trim_ascii().into());
        } else if let Some((key, value)) = text.split_once('=') {
            let key = dialect.key(key.trim_ascii());
            if let Some(value) = allow(&section, &key, dialect.value(value.trim_ascii())) {
                // A final backslash would continue the line once it is written back.
                let value = value.trim_end_matches(|c: char| c == '\\' || c.is_ascii_whitespace()).to_owned();
                picked.push((
                    header,
                    Setting { path: path.clone(), line, section: section.clone(), key, value },
                ));
            }
        }
    }
    picked
}

fn reduced(picked: &[(usize, Setting)], dialect: Dialect) -> Vec<u8> {
    let quote = if matches!(dialect, Dialect::Nfs | Dialect::Ceph) { "\"" } else { "" };
    let (mut pieces, mut written) = (Vec::new(), 0);
    for (header, Setting { line, section, key, value, .. }) in picked {
        if std::mem::replace(&mut written, *header) != *header {
            pieces.push((*header, format!("[{section}]")));
        }
        pieces.push((*line, format!("{key}={quote}{value}{quote}")));
    }
    write(pieces)
}

impl Dialect {
    fn key(self, key: &str) -> String {
        match self {
            Self::Systemd | Self::Keyfile => key.to_owned(),
            Self::Nfs => key.to_ascii_lowercase(),
            Self::Ceph => key.split_ascii_whitespace().collect::<Vec<_>>().join("_").replace('-', "_"),
        }
    }

    fn value(self, value: &str) -> &str {
        if matches!(self, Self::Systemd | Self::Keyfile) {
            return value;
        }
        let quoted =
            value.strip_prefix(['"', '\'']).map(|rest| rest.split(['"', '\'']).next().unwrap_or(rest));
        let ends = |&(at, _): &(usize, &str)| {
            self == Self::Ceph || at == 0 || value.as_bytes()[at - 1].is_ascii_whitespace()
        };
        let bare = || {
            let bare = value.match_indices(['#', ';']).find(ends).map_or(value, |(at, _)| &value[..at]);
            bare.split(['"', '\'']).next().unwrap_or(bare)
        };
        quoted.unwrap_or_else(bare).trim_ascii()
    }
}
