//! The `[checks.ID]` and `[[checks.ID.for]]` tables. Their keys come from the checks, so we read them by hand, in
//! such a way that an error points at the key or value that is wrong.

use std::collections::BTreeMap;
use std::fmt;
use std::time::Duration;

use fabricwatch_model::Status;
use serde::de::{DeserializeSeed, Error, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};

use super::{Glob, values};
use crate::subject::Subject;
use crate::{Check, Value};

/// A limit, because every subject is compared with every entry in every poll.
const MAX_ENTRIES: usize = 1000;

#[derive(Clone, Debug, Default)]
pub struct Tunings {
    /// The configuration's `boot_grace`, which applies to every check.
    pub boot_grace: Option<Duration>,
    by_check: BTreeMap<&'static str, Tuning>,
}

/// `[checks.ID]`, or one of its `for` entries.
#[derive(Clone, Debug, Default)]
pub(crate) struct Tuning {
    /// Every `for` entry has one.
    pub subject: Option<Glob>,
    pub values: BTreeMap<&'static str, Value>,
    severity: Option<Status>,
    disabled: bool,
    entries: Vec<Tuning>,
}

impl Tunings {
    pub(crate) fn is_enabled(&self, check: &str) -> bool {
        self.by_check.get(check).is_none_or(|tuning| !tuning.disabled)
    }

    /// What is set for all subjects.
    pub(crate) fn value(&self, check: &str, name: &str) -> Option<Value> {
        self.by_check.get(check)?.values.get(name).copied()
    }

    pub(crate) fn value_for(&self, check: &str, name: &str, subject: &Subject) -> Option<Value> {
        self.lookup(check, subject, |tuning| tuning.values.get(name).copied())
    }

    pub(crate) fn hold(&self, check: &str, subject: &Subject) -> Option<Duration> {
        match self.value_for(check, "hold", subject)? {
            Value::Span(span) => Some(span),
            Value::Number(_) => None,
        }
    }

    pub(crate) fn severity(&self, check: &str, subject: &Subject) -> Option<Status> {
        self.lookup(check, subject, |tuning| tuning.severity)
    }

    /// A check's `for` entries, in the order of the file.
    pub(crate) fn entries(&self, check: &str) -> &[Tuning] {
        self.by_check.get(check).map_or(&[], |tuning| &tuning.entries)
    }

    /// The last entry that matches and sets the key counts, and then the check's own table.
    fn lookup<T>(&self, check: &str, subject: &Subject, key: impl Fn(&Tuning) -> Option<T>) -> Option<T> {
        let tuning = self.by_check.get(check)?;
        let applies =
            |entry: &&Tuning| entry.subject.as_ref().is_some_and(|name| subject.is_matched_by(name));
        tuning.entries.iter().rev().filter(applies).chain([tuning]).find_map(key)
    }
}

impl<'de> Deserialize<'de> for Tunings {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        input.deserialize_map(AllChecks)
    }
}

const A_TABLE: &str = "a table, such as [checks.port_flapping] with `enabled = false` below it";

struct AllChecks;

impl<'de> Visitor<'de> for AllChecks {
    type Value = Tunings;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(A_TABLE)
    }

    fn visit_map<M: MapAccess<'de>>(self, mut map: M) -> Result<Tunings, M::Error> {
        let mut tunings = Tunings::default();
        while let Some(CheckId(check)) = map.next_key()? {
            tunings.by_check.insert(check.id, map.next_value_seed(Table { check, is_entry: false })?);
        }
        Ok(tunings)
    }
}

/// Reads a [`Tuning`].
#[derive(Clone, Copy)]
struct Table {
    check: &'static Check,
    is_entry: bool,
}

impl<'de> DeserializeSeed<'de> for Table {
    type Value = Tuning;

    fn deserialize<D: Deserializer<'de>>(self, input: D) -> Result<Tuning, D::Error> {
        input.deserialize_map(self)
    }
}

impl<'de> Visitor<'de> for Table {
    type Value = Tuning;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(A_TABLE)
    }

    fn visit_map<M: MapAccess<'de>>(self, mut map: M) -> Result<Tuning, M::Error> {
        let mut tuning = Tuning::default();
        while let Some((name, default)) = map.next_key_seed(Key(self))? {
            match (name, default) {
                ("enabled", _) => tuning.disabled = !map.next_value::<bool>()?,
                ("subject", _) => tuning.subject = Some(map.next_value()?),
                ("severity", _) => tuning.severity = map.next_value::<Word>()?.0.map(Status::from),
                ("for", _) => tuning.entries = map.next_value_seed(Entries(self.check))?,
                ("window", _) => _ = tuning.values.insert(name, Value::Span(map.next_value::<Window>()?.0)),
                (_, Some(Value::Span(_))) => {
                    _ = tuning.values.insert(name, Value::Span(map.next_value::<Span>()?.0))
                }
                _ => _ = tuning.values.insert(name, Value::Number(map.next_value::<Threshold>()?.0)),
            }
        }
        if self.is_entry && tuning.subject.is_none() {
            return Err(M::Error::missing_field("subject"));
        }
        Ok(tuning)
    }
}

/// Reads the `for` entries of a check.
struct Entries(&'static Check);

impl<'de> DeserializeSeed<'de> for Entries {
    type Value = Vec<Tuning>;

    fn deserialize<D: Deserializer<'de>>(self, input: D) -> Result<Self::Value, D::Error> {
        input.deserialize_seq(self)
    }
}

impl<'de> Visitor<'de> for Entries {
    type Value = Vec<Tuning>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a sequence")
    }

    fn visit_seq<S: SeqAccess<'de>>(self, mut list: S) -> Result<Self::Value, S::Error> {
        let mut entries = Vec::new();
        while let Some(entry) = list.next_element_seed(Table { check: self.0, is_entry: true })? {
            if entries.len() == MAX_ENTRIES {
                return Err(S::Error::custom(format!("more than {MAX_ENTRIES} entries; use a pattern")));
            }
            entries.push(entry);
        }
        Ok(entries)
    }
}

struct CheckId(&'static Check);

impl<'de> Deserialize<'de> for CheckId {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        let id = String::deserialize(input)?;
        crate::find(&id).map(Self).ok_or_else(|| values::no_such_check(id))
    }
}

/// Gives a key's name, and its default if it is a number or a duration.
struct Key(Table);

impl<'de> DeserializeSeed<'de> for Key {
    type Value = (&'static str, Option<Value>);

    fn deserialize<D: Deserializer<'de>>(self, input: D) -> Result<Self::Value, D::Error> {
        let (key, Table { check, is_entry }) = (String::deserialize(input)?, self.0);
        let mut keys =
            if is_entry { vec![("subject", None)] } else { vec![("enabled", None), ("for", None)] };
        keys.extend([("hold", Some(Value::Span(check.hold))), ("severity", None)]);
        // All subjects of a check share its history, and so its windows.
        let settings =
            check.settings.iter().filter(|setting| !is_entry || matches!(setting.default, Value::Number(_)));
        keys.extend(settings.map(|setting| (setting.name, Some(setting.default))));
        keys.iter().copied().find(|(name, _)| *name == key).ok_or_else(|| {
            let id = check.id;
            let names: Vec<_> = keys.iter().map(|(name, _)| format!("`{name}`")).collect();
            D::Error::custom(match key.as_str() {
                "subject" => format!("a setting for one subject goes under [[checks.{id}.for]]"),
                "enabled" => "to turn a check off for one subject, use [[ignore]]".into(),
                _ if check.settings.iter().any(|setting| setting.name == key) => {
                    format!("`{key}` is the same for all subjects; set it under [checks.{id}]")
                }
                _ => format!("unknown field `{key}`, expected one of {}", names.join(", ")),
            })
        })
    }
}

#[derive(Deserialize)]
struct Word(#[serde(deserialize_with = "values::word")] Option<Severity>);

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum Severity {
    Warning,
    Critical,
}

impl From<Severity> for Status {
    fn from(severity: Severity) -> Self {
        match severity {
            Severity::Warning => Self::Warning,
            Severity::Critical => Self::Critical,
        }
    }
}

#[derive(Deserialize)]
struct Span(#[serde(deserialize_with = "values::span")] Duration);

#[derive(Deserialize)]
#[serde(try_from = "Span")]
struct Window(Duration);

impl TryFrom<Span> for Window {
    type Error = &'static str;

    fn try_from(Span(span): Span) -> Result<Self, Self::Error> {
        if span.is_zero() {
            Err("a window cannot be empty; `enabled = false` turns a check off")
        } else {
            Ok(Self(span))
        }
    }
}

#[derive(Deserialize)]
#[serde(try_from = "f64")]
struct Threshold(f64);

impl TryFrom<f64> for Threshold {
    type Error = &'static str;

    fn try_from(number: f64) -> Result<Self, Self::Error> {
        if number > 0.0 && number.is_finite() { Ok(Self(number)) } else { Err("expected a number above 0") }
    }
}
