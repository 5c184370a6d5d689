//! The syntaxes that several programs share.

pub mod ini;
pub mod shell;
pub mod yaml;

use std::rc::Rc;

use fabricwatch_model::{Intent, Source};

/// Stands in for a value of which only the presence matters, such as an IP address.
pub const SET: &str = "set";

/// One `key=value` that passed an allow-list.
#[derive(Clone, Debug)]
pub struct Setting {
    pub path: Rc<str>,
    pub line: usize,
    pub section: Rc<str>,
    pub key: String,
    pub value: String,
}

impl Setting {
    pub fn is(&self, section: &str, key: &str) -> bool {
        &*self.section == section && self.key == key
    }

    pub fn source(&self) -> Source {
        Source::file(&*self.path, self.line)
    }

    pub fn intent<T>(&self, parse: impl FnOnce(&str) -> Option<T>) -> Option<Intent<T>> {
        parse(&self.value).map(|value| Intent::new(value, self.source()))
    }
}

/// The last assignment to a key, unless that one clears it.
pub fn last<'a>(settings: &'a [Setting], section: &str, key: &str) -> Option<&'a Setting> {
    settings.iter().rfind(|setting| setting.is(section, key)).filter(|setting| !setting.value.is_empty())
}

pub fn boolean(word: &str) -> Option<bool> {
    match word.to_ascii_lowercase().as_str() {
        "1" | "t" | "true" | "y" | "yes" | "on" => Some(true),
        "0" | "f" | "false" | "n" | "no" | "off" => Some(false),
        _ => None,
    }
}

/// The value of a setting that takes one word. What follows, often a misplaced comment, is left behind.
pub fn first_word(value: &str) -> String {
    value.split(|c: char| c.is_ascii_whitespace() || c == '#').next().unwrap_or_default().to_owned()
}

/// [`SET`], or nothing for an empty value.
pub fn presence(value: &str) -> String {
    if value.is_empty() { "" } else { SET }.to_owned()
}

/// Trimmed lines with their numbers, less those that start with a `comment` character. With `continued`, a
/// final backslash is replaced by that string and the next line.
pub fn lines(bytes: &[u8], comment: &[char], continued: Option<&str>) -> Vec<(usize, String)> {
    let mut lines: Vec<(usize, String)> = Vec::new();
    let mut open = false;
    for (index, line) in String::from_utf8_lossy(bytes).lines().map(str::trim_ascii).enumerate() {
        if line.starts_with(comment) || line.is_empty() && !open {
            continue;
        }
        if !open {
            lines.push((index + 1, String::new()));
        }
        let head = continued.zip(line.strip_suffix('\\'));
        open = head.is_some();
        if let Some((_, text)) = lines.last_mut() {
            let (joint, head) = head.unwrap_or(("", line));
            text.extend([head, joint]);
        }
    }
    lines
}

/// A file with each piece on the line of its number, and nothing on the others.
pub fn write(pieces: impl IntoIterator<Item = (usize, impl AsRef<[u8]>)>) -> Vec<u8> {
    let (mut file, mut at) = (Vec::new(), 1);
    for (line, piece) in pieces {
        file.resize(file.len() + line.saturating_sub(at), b'\n');
        at = at.max(line);
        file.extend(piece.as_ref());
    }
    file.push(b'\n');
    file
}
