//! A setting that does not do what it says.

use std::collections::BTreeSet;

use crate::policy::{Glob, closest};

/// A limit, because making one suggestion compares every name on the host.
const MAX_SUGGESTIONS: usize = 10;
const NAMES_SHOWN: usize = 8;

pub struct Flaw {
    pub place: Place,
    /// The place and its value, such as `expect.pcie mxl5_*`.
    pub subject: String,
    pub weight: Weight,
    pub problem: String,
    pub advice: String,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Weight {
    /// It is a finding of `config_ineffective`.
    Fault,
    /// It is a finding of the check with this id.
    ReportedBy(&'static str),
    /// Not a fault: the setting may be for other hosts that share the file, or for something that is not always there.
    Remark,
}

/// Where it is in the file.
pub struct Place {
    /// With dots, such as `expect.port` or `checks.port_flapping.warning`.
    pub path: String,
    /// The position in the list at `path`.
    pub index: Option<usize>,
    /// The key within that entry.
    pub key: Option<&'static str>,
}

impl Place {
    pub(super) fn item(path: &str, index: usize) -> Self {
        Self { path: path.to_owned(), index: Some(index), key: None }
    }

    pub(super) fn entry(path: &str, index: usize, key: &'static str) -> Self {
        Self { key: Some(key), ..Self::item(path, index) }
    }
}

/// The host's names of one kind.
pub(super) struct Names<'a> {
    pub noun: &'static str,
    pub all: BTreeSet<&'a str>,
}

impl<'a> Names<'a> {
    pub fn new(noun: &'static str, all: impl IntoIterator<Item = &'a str>) -> Self {
        Self { noun, all: all.into_iter().collect() }
    }

    /// A mount point that is named in full is looked up, as there can be thousands on both sides.
    pub fn has(&self, pattern: &Glob) -> bool {
        let is_one_path = pattern.as_str().starts_with('/') && !pattern.has_wildcard();
        self.all.contains(pattern.as_str())
            || !is_one_path && self.all.iter().any(|name| pattern.matches(name))
    }

    fn advice(&self, pattern: &Glob) -> String {
        if let Some(meant) = closest(pattern.as_str(), self.all.iter().copied()) {
            return format!("Did you mean {meant}?");
        }
        if is_other_syntax(pattern) {
            return "Write one name or shell pattern, with *, ? and [...]; not a regular expression or a list.".into();
        }
        let shown: Vec<_> = self.all.iter().copied().take(NAMES_SHOWN).collect();
        match self.all.len() {
            0 => "Remove it, unless it is meant for other hosts.".into(),
            1..=NAMES_SHOWN => format!("This host has {}.", shown.join(", ")),
            _ => format!("This host has {} and more.", shown.join(", ")),
        }
    }
}

/// Whether it reads as a regular expression or a list, which matches nothing on any host.
pub(super) fn is_other_syntax(pattern: &Glob) -> bool {
    let text = pattern.as_str();
    !text.starts_with('/') && (text.contains(['^', '$', '|', '\\', '{', '+', ',']) || text.contains("_.*"))
}

#[derive(Default)]
pub(super) struct Flaws {
    pub all: Vec<Flaw>,
    suggestions: usize,
}

impl Flaws {
    pub fn add(&mut self, weight: Weight, place: Place, value: impl ToString, problem: &str, advice: &str) {
        let subject = format!("{} {}", place.path, value.to_string());
        self.all.push(Flaw { place, subject, weight, problem: problem.into(), advice: advice.into() });
    }

    pub fn unmatched(&mut self, weight: Weight, place: Place, pattern: &Glob, names: &Names) {
        let weight =
            if weight == Weight::Remark && is_other_syntax(pattern) { Weight::Fault } else { weight };
        self.suggestions += 1;
        let advice = match self.suggestions <= MAX_SUGGESTIONS {
            true => fabricwatch_model::text::plain(&names.advice(pattern)),
            false => "Correct the name, or remove it.".into(),
        };
        self.add(weight, place, pattern, &format!("matches no {}", names.noun), &advice);
    }
}
