//! Numbers, times and sentences, worded once for the terminal and the page.

use std::time::{Duration, UNIX_EPOCH};

use fabricwatch_model::text;

/// Three significant digits and an SI prefix: `12.3 G`.
pub fn scaled(mut value: f64) -> String {
    let mut prefixes = ["k", "M", "G", "T"].into_iter();
    let mut prefix = "";
    while value >= 999.5 {
        let Some(next) = prefixes.next() else { break };
        (value, prefix) = (value / 1000.0, next);
    }
    let decimals = match value {
        _ if prefix.is_empty() => 0,
        ..9.995 => 2,
        ..99.95 => 1,
        _ => 0,
    };
    format!("{value:.decimals$} {prefix}")
}

/// Bytes per second as bits, like the links' own rates. What was not measured is never 0.
pub fn bit_rate(bytes_per_second: Option<f64>) -> String {
    bytes_per_second.map_or("-".into(), |rate| format!("{}b/s", scaled(rate * 8.0)))
}

/// `2026-03-01 04:05:06 UTC`.
pub fn date(unix_seconds: u64) -> String {
    const END_OF_9999: u64 = 253_402_300_799;
    let time = UNIX_EPOCH + Duration::from_secs(unix_seconds.min(END_OF_9999));
    humantime::format_rfc3339_seconds(time).to_string().replace('T', " ").replace('Z', " UTC")
}

/// `04:05:06`, in UTC.
pub fn clock(unix_seconds: u64) -> String {
    date(unix_seconds)[11..19].to_owned()
}

pub fn between(earlier: u64, later: u64) -> String {
    text::span(Duration::from_secs(later.saturating_sub(earlier)))
}

/// `a, b, c and 9 more`.
pub fn some_of(names: &[impl AsRef<str>], most: usize) -> String {
    let shown: Vec<_> = names.iter().take(most).map(AsRef::as_ref).collect();
    match names.len() - shown.len() {
        0 => shown.join(", "),
        rest => format!("{} and {rest} more", shown.join(", ")),
    }
}

/// The parts that are there, with `separator` between them.
pub fn joined(parts: impl IntoIterator<Item = Option<String>>, separator: &str) -> String {
    parts.into_iter().flatten().filter(|part| !part.is_empty()).collect::<Vec<_>>().join(separator)
}

/// A piece of a remedy: prose or a command.
#[derive(Debug, PartialEq)]
pub enum Part<'a> {
    Prose(&'a str),
    /// Without its backticks.
    Command(&'a str),
}

/// Only for a remedy or a literal, in which every backtick is our own: see [`text::plain`] and [`text::shell`].
/// Summaries, reasons and events quote the host as it is, and have no commands.
pub fn parts(remedy: &str) -> Vec<Part<'_>> {
    if remedy.matches('`').count() % 2 == 1 {
        return vec![Part::Prose(remedy)];
    }
    let kinds = [Part::Prose, Part::Command].into_iter().cycle();
    remedy.split('`').zip(kinds).map(|(text, kind)| kind(text)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rates_keep_three_digits_across_a_prefix() {
        let shown = [0.0, 124.9e6, 124.99e6, 1.2499e9, 25e9].map(|bytes| bit_rate(Some(bytes)));
        assert_eq!(shown, ["0 b/s", "999 Mb/s", "1.00 Gb/s", "10.0 Gb/s", "200 Gb/s"]);
    }

    #[test]
    fn a_remedy_has_its_commands_in_pairs_of_backticks() {
        use Part::{Command, Prose};
        assert_eq!(
            parts("It's `umount '/a b'` now"),
            [Prose("It's "), Command("umount '/a b'"), Prose(" now")]
        );
        assert_eq!(parts("an odd ` mark"), [Prose("an odd ` mark")]);
    }
}
