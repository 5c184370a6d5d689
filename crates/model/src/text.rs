//! Escapes text from the host, so that it is safe in a metric label, in a terminal and in a suggested command.

use std::borrow::Cow;
use std::path::Path;

/// A name from the host as a string. Bytes that are not UTF-8 become `\xNN` and a backslash is
/// doubled, so two different names never give the same string.
pub fn name(bytes: &[u8]) -> String {
    stfu8::encode_u8_pretty(bytes)
}

/// The inverse of [`name`].
pub fn bytes(name: &str) -> Cow<'_, [u8]> {
    match name.contains('\\').then(|| stfu8::decode_u8(name)) {
        Some(Ok(decoded)) => Cow::Owned(decoded),
        _ => Cow::Borrowed(name.as_bytes()),
    }
}

/// A field of fstab, utab or the kernel's mount tables, where `\040` is a space.
pub fn mount_field(field: &[u8]) -> String {
    let mut decoded = Vec::with_capacity(field.len());
    let mut rest = field;
    while let [first, tail @ ..] = rest {
        if let [b'\\', a @ b'0'..=b'3', b @ b'0'..=b'7', c @ b'0'..=b'7', after @ ..] = rest {
            decoded.push((a - b'0') << 6 | (b - b'0') << 3 | (c - b'0'));
            rest = after;
        } else {
            decoded.push(*first);
            rest = tail;
        }
    }
    name(&decoded)
}

fn is_hidden(c: char) -> bool {
    c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// One line for a terminal or a log: control and direction-changing characters are spelled out.
pub fn printable(text: &str) -> Cow<'_, str> {
    if !text.contains(is_hidden) {
        return Cow::Borrowed(text);
    }
    text.chars().map(|c| if is_hidden(c) { c.escape_default().to_string() } else { c.to_string() }).collect()
}

/// A name from the host in the prose of a remedy, where a backtick would start a command.
pub fn plain(name: &str) -> String {
    name.replace('`', r"\x60")
}

/// Quotes a [`name`] as one word of a suggested shell command.
pub fn shell(name: &str) -> String {
    quote(&bytes(name))
}

/// [`shell`], for a place where a leading dash would make it an option. No option may follow it.
pub fn shell_operand(name: &str) -> String {
    end_options(name) + &shell(name)
}

/// A subject as the last word of one of our own commands, which take it as the report spells it.
pub fn shell_subject(subject: &str) -> String {
    end_options(subject) + &quote(subject.as_bytes())
}

/// A path of the user's as one word, which no program takes for an option.
pub fn shell_path(path: &Path) -> String {
    let path = path.as_os_str().as_encoded_bytes();
    if path.starts_with(b"-") { quote(&[b"./", path].concat()) } else { quote(path) }
}

fn end_options(word: &str) -> String {
    if word.starts_with('-') { "-- " } else { "" }.to_owned()
}

/// The result survives being shown and copied, and holds no backtick, which would end the command in a remedy.
fn quote(word: &[u8]) -> String {
    let is_fragile = |c: char| is_hidden(c) || c == '`' || c.is_whitespace() && c != ' ';
    let text = str::from_utf8(word).ok().filter(|text| !text.contains(is_fragile) && !text.contains("  "));
    if let Some(quoted) = text.and_then(|text| shlex::try_quote(text).ok()) {
        return quoted.into_owned();
    }
    let spell = |&byte: &u8| match byte.is_ascii_graphic() && !br"`'\!".contains(&byte) {
        true => char::from(byte).to_string(),
        false => format!(r"\x{byte:02x}"),
    };
    format!("$'{}'", word.iter().map(spell).collect::<String>())
}

/// `1 port`, `2 ports`.
pub fn count(n: impl TryInto<u64>, noun: &str) -> String {
    let n = n.try_into().unwrap_or(u64::MAX);
    format!("{n} {noun}{}", if n == 1 { "" } else { "s" })
}

/// A span in the one unit that suits it: `45 s`, `10 min`, `2.5 h`.
pub fn span(duration: std::time::Duration) -> String {
    let seconds = duration.as_secs_f64();
    let (value, unit) = match seconds {
        ..120.0 => (seconds, "s"),
        ..3600.0 => (seconds / 60.0, "min"),
        ..172_800.0 => (seconds / 3600.0, "h"),
        _ => (seconds / 86_400.0, "days"),
    };
    format!("{} {unit}", if value < 10.0 { (value * 10.0).round() / 10.0 } else { value.round() })
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    #[test]
    fn hostile_names_stay_text() {
        assert_eq!(mount_field(br"/mnt/my\040data"), "/mnt/my data");
        assert_ne!(name(b"a\xff"), name(br"a\xFF"));
        assert_eq!(printable("a\x1b[2J\nb"), r"a\u{1b}[2J\nb");
        assert_eq!(shell("/mnt/$(reboot)"), "'/mnt/$(reboot)'");
    }

    /// The words that bash makes of a command line.
    fn through_bash(words: &str) -> Vec<Vec<u8>> {
        let script = format!(r"printf '%s\0' {words}");
        let output = std::process::Command::new("bash").args(["-c", &script]).output().unwrap();
        output.stdout.split_inclusive(|byte| *byte == 0).map(|word| word[..word.len() - 1].to_vec()).collect()
    }

    #[test]
    fn a_quoted_word_names_the_same_bytes() {
        let mut names: Vec<Vec<u8>> = (1..=255).map(|byte| vec![b'/', byte, b'a']).collect();
        let odd = [r"/a\x41", r"/a\\b\", "/it's \"x\"", "/a`echo b`", "/a  b", "/é\u{202e}", "/é", "~", ""];
        names.extend(odd.map(Vec::from));
        let line = names.iter().map(|raw| shell(&name(raw))).collect::<Vec<_>>().join(" ");
        assert_eq!(through_bash(&line), names);
        assert_eq!(printable(&line), line);
        assert!(!line.contains('`') && !line.contains("  "), "{line}");
    }

    #[test]
    fn a_leading_dash_is_no_option() {
        assert_eq!([shell_operand("-f"), shell_operand("nas")], ["-- -f", "nas"]);
        assert_eq!(shell_path(Path::new("-x.tar.gz")), "./-x.tar.gz");
        assert_eq!(through_bash(&shell_subject(r"-a\\b")), [&b"--"[..], br"-a\\b"]);
    }

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

        #[test]
        fn names_round_trip(raw in prop::collection::vec(prop_oneof![Just(b'\\'), Just(b'x'), any::<u8>()], 0..24)) {
            prop_assert_eq!(bytes(&name(&raw)).into_owned(), raw);
        }
    }
}
