//! Lists of hosts as Slurm and clush write them: `node[001-256,300],login1`.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

/// The most names that one list may stand for.
pub const LIMIT: usize = 131_072;
/// As in DNS.
const LONGEST_NAME: usize = 253;

/// No message quotes the list, because it may come from a file with secrets.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Error {
    Brackets,
    NotARange,
    Backwards,
    TooLong,
    TooMany,
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Brackets => f.write_str("a square bracket is missing or out of place"),
            Self::NotARange => f.write_str("square brackets hold numbers and ranges, as in node[01-16,20]"),
            Self::Backwards => f.write_str("a range runs backwards; write the lower number first"),
            Self::TooLong => write!(f, "a name is longer than the limit of {LONGEST_NAME} characters"),
            Self::TooMany => write!(f, "there are more than the limit of {LIMIT} names"),
        }
    }
}

impl std::error::Error for Error {}

/// Splits a list at commas and white space, except inside brackets.
pub fn words(list: &str) -> impl Iterator<Item = &str> {
    let mut inside = false;
    let parts = list.split(move |c: char| {
        inside = c == '[' || inside && c != ']';
        !inside && (c == ',' || c.is_whitespace())
    });
    parts.filter(|word| !word.is_empty())
}

/// Every name, in the order written. A range keeps the width of its first number.
pub fn expand(list: &str) -> Result<Vec<String>, Error> {
    let mut all = Vec::new();
    for word in words(list) {
        all.append(&mut expand_word(word, LIMIT - all.len())?);
    }
    Ok(all)
}

fn expand_word(word: &str, room: usize) -> Result<Vec<String>, Error> {
    let mut names = vec![String::new()];
    let mut rest = word;
    while !rest.is_empty() {
        let (choices, after) = match rest.strip_prefix('[') {
            Some(opened) => {
                let (inside, after) = opened.split_once(']').ok_or(Error::Brackets)?;
                (numbers(inside, room / names.len())?, after)
            }
            None => {
                let (text, after) = rest.split_at(rest.find('[').unwrap_or(rest.len()));
                if text.contains(']') {
                    return Err(Error::Brackets);
                }
                (vec![text.to_owned()], after)
            }
        };
        let longest = |texts: &[String]| texts.iter().map(String::len).max().unwrap_or(0);
        if longest(&names) + longest(&choices) > LONGEST_NAME {
            return Err(Error::TooLong);
        }
        names = names.iter().flat_map(|name| choices.iter().map(move |end| format!("{name}{end}"))).collect();
        rest = after;
    }
    if names.len() > room { Err(Error::TooMany) } else { Ok(names) }
}

/// What is between two brackets: `1-5`, `01-16,20`, or with a step `0-14/2`.
fn numbers(ranges: &str, room: usize) -> Result<Vec<String>, Error> {
    if ranges.contains('[') {
        return Err(Error::Brackets);
    }
    let number = |text: &str| {
        let digits =
            Some(text.trim()).filter(|text| text.len() <= 18 && text.bytes().all(|c| c.is_ascii_digit()));
        digits.and_then(|digits| digits.parse::<u64>().ok()).ok_or(Error::NotARange)
    };
    let mut all = Vec::new();
    for range in ranges.split(',') {
        let (range, step) = range.split_once('/').unwrap_or((range, "1"));
        let (first, last) = range.split_once('-').unwrap_or((range, range));
        let (width, first) = (first.trim().len(), number(first)?);
        let span = number(last)?.checked_sub(first).ok_or(Error::Backwards)?;
        let step = number(step)?;
        let steps = span.checked_div(step).ok_or(Error::NotARange)?;
        if steps >= (room - all.len()) as u64 {
            return Err(Error::TooMany);
        }
        all.extend((0..=steps).map(|index| format!("{:0width$}", first + index * step)));
    }
    Ok(all)
}

/// The names as one list, with the last number of each folded into ranges. [`expand`] gives them back, each once.
pub fn fold<S: AsRef<str>>(names: impl IntoIterator<Item = S>) -> String {
    // By the text around the number. The numbers sort by their width first, which keeps 9 before 10.
    let mut groups: BTreeMap<(String, String), BTreeSet<(usize, u64)>> = BTreeMap::new();
    let mut words = BTreeSet::new();
    for name in names {
        let name = name.as_ref();
        match last_number(name) {
            Some((before, number, after)) => {
                _ = groups.entry((before.into(), after.into())).or_default().insert(number)
            }
            None => _ = words.insert(name.to_owned()),
        }
    }
    for ((before, after), numbers) in groups {
        let (open, close) = if numbers.len() > 1 { ("[", "]") } else { ("", "") };
        words.insert(format!("{before}{open}{}{close}{after}", ranges(numbers)));
    }
    Vec::from_iter(words).join(",")
}

/// Splits a name around its last number, which is returned as its width and its value. An interface's number, as in
/// `node7-ib0`, is skipped.
fn last_number(name: &str) -> Option<(&str, (usize, u64), &str)> {
    let is_digit = |c: char| c.is_ascii_digit();
    let is_interface = |last: &str| ["ib", "eth", "roce", "rdma"].contains(&last.trim_end_matches(is_digit));
    let host = name.rsplit_once('-').filter(|(host, last)| is_interface(last) && host.contains(is_digit));
    let end = host.map_or(name, |(host, _)| host).rfind(is_digit)? + 1;
    let before = name[..end].trim_end_matches(is_digit);
    let digits = Some(&name[before.len()..end]).filter(|digits| digits.len() <= 18)?;
    Some((before, (digits.len(), digits.parse().ok()?), &name[end..]))
}

fn ranges(numbers: BTreeSet<(usize, u64)>) -> String {
    let mut runs: Vec<(usize, u64, u64)> = Vec::new();
    for (width, number) in numbers {
        match runs.last_mut() {
            Some((least, _, last))
                if *last + 1 == number && number.to_string().len().max(*least) == width =>
            {
                *last = number
            }
            _ => runs.push((width, number, number)),
        }
    }
    let written = runs.into_iter().map(|(width, first, last)| match first == last {
        true => format!("{first:0width$}"),
        false => format!("{first:0width$}-{last:0width$}"),
    });
    written.collect::<Vec<_>>().join(",")
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    #[test]
    fn lists_expand_and_fold() {
        for (list, names) in [
            ("192.0.2.[1-3]", "192.0.2.1 192.0.2.2 192.0.2.3"),
            ("login,node[008-010,300]", "login node008 node009 node010 node300"),
            ("n[9-11]-ib0", "n9-ib0 n10-ib0 n11-ib0"),
            ("n[1,01]", "n1 n01"),
        ] {
            assert_eq!(expand(list).unwrap().join(" "), names);
            assert_eq!(fold(names.split(' ').rev()), list);
        }
        assert_eq!(expand(" r[1-2]n[0-2/2, 7]\r\n").unwrap().join(" "), "r1n0 r1n2 r1n7 r2n0 r2n2 r2n7");
    }

    #[test]
    fn mistakes_and_huge_lists_are_refused() {
        for (list, error) in [
            ("n[1-2", Error::Brackets),
            ("n1-2]", Error::Brackets),
            ("n[[1]]", Error::Brackets),
            ("n[]", Error::NotARange),
            ("n[a-c]", Error::NotARange),
            ("n[1-5/0]", Error::NotARange),
            ("n[5-1]", Error::Backwards),
            ("n[0-999999999999999999]", Error::TooMany),
            ("n[1-999]m[1-999]", Error::TooMany),
            ("n[1-131072],m", Error::TooMany),
            (&"[1]".repeat(100_000), Error::TooLong),
        ] {
            assert_eq!(expand(list), Err(error), "{list}");
        }
        assert_eq!(expand("n[1-131072]").unwrap().len(), LIMIT);
    }

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

        #[test]
        fn folding_loses_no_name(names in prop::collection::btree_set("[ab]0?[019]{0,2}(-ib[01])?", 0..40)) {
            let again = expand(&fold(&names)).unwrap();
            prop_assert_eq!(again.len(), names.len());
            prop_assert_eq!(BTreeSet::from_iter(again), names);
        }
    }
}
