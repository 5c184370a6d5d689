//! Lets serde read a tree. The target's type decides what a scalar is, so `1234` can be a user's name.

use std::collections::HashSet;
use std::fmt::Display;

use serde::de::value::{MapDeserializer, SeqDeserializer};
use serde::de::{self, Deserializer, Expected, IntoDeserializer, Unexpected, Visitor};

use crate::{Error, Kind, Node, shown_name};

/// Serde creates errors without a line number. The innermost node that the error passes through fills in its own.
const NO_LINE: usize = 0;

impl de::Error for Error {
    fn custom<T: Display>(reason: T) -> Self {
        Self::new(NO_LINE, reason.to_string())
    }

    fn invalid_type(_: Unexpected, expected: &dyn Expected) -> Self {
        Self::custom(format_args!("expected {expected}"))
    }

    fn unknown_field(name: &str, known: &'static [&'static str]) -> Self {
        // An unknown key with a digit is not shown: a misspelled key seldom has one, and a password often does.
        let has_digit = name.contains(|c: char| c.is_ascii_digit());
        let shown = if has_digit { "(not shown, since it may be a secret)".into() } else { shown_name(name) };
        Self::custom(format_args!("unknown field {shown}, expected one of {}", known.join(", ")))
    }

    fn invalid_value(found: Unexpected, expected: &dyn Expected) -> Self {
        Self::invalid_type(found, expected)
    }
}

impl Node {
    fn locate<T>(&self, result: Result<T, Error>) -> Result<T, Error> {
        result.map_err(|error| if error.line == NO_LINE { Error { line: self.line, ..error } } else { error })
    }

    fn refuse_duplicate_keys(&self) -> Result<(), Error> {
        let mut seen = HashSet::new();
        match self.pairs().find(|(key, _)| !seen.insert(&key.text)) {
            Some((key, _)) => Err(Error::new(key.line, format!("duplicate key {}", shown_name(&key.text)))),
            None => Ok(()),
        }
    }
}

impl<'de> Deserializer<'de> for &Node {
    type Error = Error;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        self.refuse_duplicate_keys()?;
        self.locate(match self.kind {
            Kind::Mapping => MapDeserializer::new(self.pairs()).deserialize_any(visitor),
            Kind::Sequence => {
                SeqDeserializer::new(self.children.iter().map(|child| &**child)).deserialize_any(visitor)
            }
            Kind::Quoted => visitor.visit_str(&self.text),
            Kind::Plain => match self.text.as_str() {
                _ if self.is_null() => visitor.visit_unit(),
                "true" | "True" | "TRUE" => visitor.visit_bool(true),
                "false" | "False" | "FALSE" => visitor.visit_bool(false),
                text => match text.parse() {
                    Ok(number) => visitor.visit_i64(number),
                    Err(_) => visitor.visit_str(text),
                },
            },
        })
    }

    fn deserialize_string<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        match self.kind {
            Kind::Plain | Kind::Quoted => self.locate(visitor.visit_str(&self.text)),
            Kind::Mapping | Kind::Sequence => self.deserialize_any(visitor),
        }
    }

    fn deserialize_identifier<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        self.deserialize_string(visitor)
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        if self.is_null() { visitor.visit_none() } else { visitor.visit_some(self) }
    }

    serde::forward_to_deserialize_any! {
        bool i8 i16 i32 i64 u8 u16 u32 u64 f32 f64 char str bytes byte_buf unit unit_struct newtype_struct seq tuple
        tuple_struct map struct enum ignored_any
    }
}

impl IntoDeserializer<'_, Error> for &Node {
    type Deserializer = Self;

    fn into_deserializer(self) -> Self {
        self
    }
}
