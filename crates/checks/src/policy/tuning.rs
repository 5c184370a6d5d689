//! The `[checks.ID]` tables. Their keys come from the checks, so we read them by hand, in such a way that
//! an error points at the key or value that is wrong.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use serde::de::{DeserializeSeed, Error, MapAccess, Visitor};
use serde::{Deserialize, Deserializer};

use super::values;
use crate::{Check, Value};

#[derive(Clone, Debug, Default)]
pub struct Tunings {
    disabled: BTreeSet<&'static str>,
    values: BTreeMap<&'static str, BTreeMap<&'static str, Value>>,
}

impl Tunings {
    pub(crate) fn is_enabled(&self, check: &str) -> bool {
        !self.disabled.contains(check)
    }

    pub(crate) fn value(&self, check: &str, name: &str) -> Option<Value> {
        self.values.get(check)?.get(name).copied()
    }
}

impl<'de> Deserialize<'de> for Tunings {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        let mut tunings = Self::default();
        Table { tunings: &mut tunings, check: None }.deserialize(input)?;
        Ok(tunings)
    }
}

/// `[checks]`, or the table of one check.
struct Table<'a> {
    tunings: &'a mut Tunings,
    check: Option<&'static Check>,
}

impl<'de> DeserializeSeed<'de> for Table<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, input: D) -> Result<(), D::Error> {
        input.deserialize_map(self)
    }
}

impl<'de> Visitor<'de> for Table<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a table, such as [checks.port_flapping] with `enabled = false` below it")
    }

    fn visit_map<M: MapAccess<'de>>(self, mut map: M) -> Result<(), M::Error> {
        let Some(check) = self.check else {
            while let Some(CheckId(check)) = map.next_key()? {
                map.next_value_seed(Table { tunings: self.tunings, check: Some(check) })?;
            }
            return Ok(());
        };
        while let Some((name, default)) = map.next_key_seed(Key(check))? {
            let value = match default {
                Some(Value::Number(_)) => Value::Number(map.next_value::<Threshold>()?.0),
                Some(Value::Span(_)) if name == "window" => Value::Span(map.next_value::<Window>()?.0),
                Some(Value::Span(_)) => Value::Span(map.next_value::<Span>()?.0),
                None => {
                    self.tunings.disabled.extend((!map.next_value::<bool>()?).then_some(check.id));
                    continue;
                }
            };
            self.tunings.values.entry(check.id).or_default().insert(name, value);
        }
        Ok(())
    }
}

struct CheckId(&'static Check);

impl<'de> Deserialize<'de> for CheckId {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        let id = String::deserialize(input)?;
        crate::find(&id).map(Self).ok_or_else(|| values::no_such_check(id))
    }
}

/// Gives a key's name and its default. `enabled` has none.
struct Key(&'static Check);

impl<'de> DeserializeSeed<'de> for Key {
    type Value = (&'static str, Option<Value>);

    fn deserialize<D: Deserializer<'de>>(self, input: D) -> Result<Self::Value, D::Error> {
        let (key, check) = (String::deserialize(input)?, self.0);
        let own = check.settings.iter().map(|setting| (setting.name, Some(setting.default)));
        let keys: Vec<_> =
            [("enabled", None), ("hold", Some(Value::Span(check.hold)))].into_iter().chain(own).collect();
        keys.iter().copied().find(|(name, _)| *name == key).ok_or_else(|| {
            let names: Vec<_> = keys.iter().map(|(name, _)| format!("`{name}`")).collect();
            D::Error::custom(format!("unknown field `{key}`, expected one of {}", names.join(", ")))
        })
    }
}

#[derive(Deserialize)]
struct Span(#[serde(deserialize_with = "values::span")] std::time::Duration);

#[derive(Deserialize)]
#[serde(try_from = "Span")]
struct Window(std::time::Duration);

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
