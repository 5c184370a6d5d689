//! An expected version of firmware or of a driver.

use std::cmp::Ordering::{self, Equal, Greater, Less};
use std::fmt;

use serde::de::{Error, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};

use super::Glob;

/// Each operator with the orderings that satisfy it. `>=` comes before `>`, so that the longer one matches first.
const OPERATORS: [(&str, &[Ordering]); 7] = [
    (">=", &[Greater, Equal]),
    ("<=", &[Less, Equal]),
    ("==", &[Equal]),
    ("!=", &[Less, Greater]),
    (">", &[Greater]),
    ("<", &[Less]),
    ("=", &[Equal]),
];

/// A pattern such as `28.39.*`, or comparisons that must all hold, such as `>=28.39, <28.42`.
#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "String")]
pub struct ExpectedVersion {
    written: String,
    rule: Rule,
}

#[derive(Clone, Debug)]
enum Rule {
    Pattern(Glob),
    Comparisons(Vec<Comparison>),
}

#[derive(Clone, Debug)]
struct Comparison {
    allowed: &'static [Ordering],
    limit: Vec<u64>,
}

impl Comparison {
    fn parse(text: &str) -> Option<Self> {
        let (limit, allowed) = OPERATORS
            .iter()
            .find_map(|(operator, allowed)| Some((text.trim().strip_prefix(operator)?, *allowed)))?;
        let parts = limit.trim().trim_end_matches(".*").split(['.', '-']);
        Some(Self { allowed, limit: parts.map(|part| part.parse().ok()).collect::<Option<_>>()? })
    }

    /// Only as many numbers count as the limit has: 28.39.1002 is a 28.39, and so is not above it.
    fn holds_for(&self, version: &[u64]) -> bool {
        let mut version = version.to_vec();
        version.resize(self.limit.len(), 0);
        self.allowed.contains(&version.cmp(&self.limit))
    }
}

impl TryFrom<String> for ExpectedVersion {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let written = text.trim().to_owned();
        let rule = if written.contains(['<', '>', '=', '≥', '≤']) || written.starts_with(['~', '^']) {
            let comparisons = written.split(',').map(Comparison::parse).collect::<Option<_>>();
            Rule::Comparisons(
                comparisons.ok_or("expected a comparison such as \">=28.39\" or \">=28.39, <28.42\"")?,
            )
        } else {
            Rule::Pattern(text.try_into()?)
        };
        Ok(Self { written, rule })
    }
}

impl ExpectedVersion {
    pub fn matches(&self, version: &str) -> bool {
        match &self.rule {
            Rule::Pattern(pattern) => pattern.matches(version),
            Rule::Comparisons(all) => {
                let numbers = version_numbers(version);
                !numbers.is_empty() && all.iter().all(|comparison| comparison.holds_for(&numbers))
            }
        }
    }

    pub fn as_str(&self) -> &str {
        &self.written
    }
}

impl fmt::Display for ExpectedVersion {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.written)
    }
}

/// One version, or a list of which any will do, as during a rollout.
#[derive(Clone, Debug)]
pub struct ExpectedVersions(Vec<ExpectedVersion>);

impl ExpectedVersions {
    pub fn matches(&self, version: &str) -> bool {
        self.0.iter().any(|expected| expected.matches(version))
    }
}

impl fmt::Display for ExpectedVersions {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&Vec::from_iter(self.0.iter().map(ExpectedVersion::as_str)).join(" or "))
    }
}

impl<'de> Deserialize<'de> for ExpectedVersions {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        input.deserialize_any(OneOrMore).map(Self)
    }
}

struct OneOrMore;

impl<'de> Visitor<'de> for OneOrMore {
    type Value = Vec<ExpectedVersion>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a version in quotes, or a list such as [\"28.39.*\", \"28.41.1000\"]")
    }

    fn visit_str<E: Error>(self, text: &str) -> Result<Self::Value, E> {
        Ok(vec![text.to_owned().try_into().map_err(E::custom)?])
    }

    fn visit_seq<S: SeqAccess<'de>>(self, mut list: S) -> Result<Self::Value, S::Error> {
        let versions =
            std::iter::from_fn(|| list.next_element().transpose()).collect::<Result<Vec<_>, _>>()?;
        if versions.is_empty() {
            return Err(S::Error::custom("no version can meet an empty list; name at least one"));
        }
        Ok(versions)
    }
}

/// 24, 10, 1, 1 and 4, of `24.10-1.1.4`.
pub(crate) fn version_numbers(version: &str) -> Vec<u64> {
    version.split(|c: char| !c.is_ascii_digit()).filter_map(|part| part.parse().ok()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn comparisons_go_by_number_and_only_as_deep_as_they_are_written() {
        for (written, meets, fails) in [
            (">=28.39", "28.39.1002", "28.9.4000"),
            (" >= 28.39.* ", "29.1.1", "28.38.9999"),
            (">28.39", "28.100.1", "28.39.1002"),
            ("<=28.39", "28.39.1002", "28.40.1"),
            ("<28.39.1002", "28.39.1001", "28.39.1002"),
            (">=28.39, <28.42", "28.41.1000", "28.42.1000"),
            ("=28.39", "28.39.1002", "28.3.9"),
            ("!=28.39.1002", "28.39.2048", "28.39.1002"),
            (">=24.10-1.1", "24.10-1.1.4", "24.10-0.7.0"),
            ("<25", "24.10-1.1.4", "unversioned"),
        ] {
            let expected = ExpectedVersion::try_from(written.to_owned()).unwrap();
            assert!(expected.matches(meets) && !expected.matches(fails), "{written}");
        }
    }

    #[test]
    fn what_only_looks_like_a_comparison_is_refused() {
        for written in
            [">=", "=>28.39", ">=latest", "~28.39", ">=28.39 <28.42", "28.39>=", "≥28.39", ">28,39"]
        {
            assert!(ExpectedVersion::try_from(written.to_owned()).is_err(), "{written}");
        }
    }
}
