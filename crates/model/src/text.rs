//! Text from the host stays text: in a label, a terminal or a suggested command.

use std::borrow::Cow;

/// A name from the host as a string. Bytes that are not UTF-8 become `\xNN` and a backslash is
/// doubled, so two different names never give the same string.
pub fn name(bytes: &[u8]) -> String {
    stfu8::encode_u8_pretty(bytes)
}

/// The bytes that [`name`] was given.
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

/// One line for a terminal or a log: control and direction-changing characters are spelled out.
pub fn printable(text: &str) -> Cow<'_, str> {
    let hidden = |c: char| c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    if !text.contains(hidden) {
        return Cow::Borrowed(text);
    }
    text.chars().map(|c| if hidden(c) { c.escape_default().to_string() } else { c.to_string() }).collect()
}

/// One word of a suggested shell command.
pub fn shell(word: &str) -> Cow<'_, str> {
    // Only a NUL cannot be quoted, and no name of the kernel's can hold one.
    shlex::try_quote(word).unwrap_or(Cow::Borrowed("''"))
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

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

        #[test]
        fn names_round_trip(raw in prop::collection::vec(prop_oneof![Just(b'\\'), Just(b'x'), any::<u8>()], 0..24)) {
            prop_assert_eq!(bytes(&name(&raw)).into_owned(), raw);
        }
    }
}
