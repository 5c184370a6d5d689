//! Estimates the memory that JSON needs before it is decoded. Three bytes, `{},`, can decode to hundreds, so a limit on
//! the file's size is not enough.

use std::cell::Cell;
use std::fmt;

use serde::de::{DeserializeSeed, Error, MapAccess, SeqAccess, Visitor};

const MAX_LIST: usize = 20_000;
/// A number or a text weighs 1, and a list or a table this much, besides what it holds.
const CONTAINER: usize = 8;

/// The most that a section, such as `memory.adapters`, may weigh. Each has room for what the daemon keeps at most.
fn budget(section: &str) -> usize {
    match section {
        "subnet" => 10_000_000,
        "windows" => 8_000_000,
        "adapters" => 500_000,
        _ => 1_500_000,
    }
}

/// Says what is too large, if anything is. Bad syntax is left to the decoder, which stops at the same place.
pub fn excess(bytes: &[u8]) -> Option<String> {
    let scale = Scale { depth: 0, section: "the file", left: &Cell::new(budget("")) };
    let error = scale.deserialize(&mut serde_json::Deserializer::from_slice(bytes)).err()?;
    error.is_data().then(|| error.to_string())
}

#[derive(Clone, Copy)]
struct Scale<'a> {
    depth: usize,
    section: &'a str,
    left: &'a Cell<usize>,
}

impl Scale<'_> {
    fn add<E: Error>(self, weight: usize) -> Result<(), E> {
        let left = self.left.get().checked_sub(weight);
        self.left.set(left.ok_or_else(|| E::custom(format!("too many entries in {:.40}", self.section)))?);
        Ok(())
    }
}

impl<'de> DeserializeSeed<'de> for Scale<'_> {
    type Value = ();

    fn deserialize<D: serde::Deserializer<'de>>(self, json: D) -> Result<(), D::Error> {
        json.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Scale<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("JSON")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<(), A::Error> {
        self.add(CONTAINER)?;
        // No section begins inside a list.
        let inner = Scale { depth: self.depth + 2, ..self };
        for _ in 0..=MAX_LIST {
            if list.next_element_seed(inner)?.is_none() {
                return Ok(());
            }
        }
        Err(Error::custom(format!("a list of more than {MAX_LIST} entries in {:.40}", self.section)))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut table: A) -> Result<(), A::Error> {
        self.add(CONTAINER)?;
        let depth = self.depth + 1;
        while let Some(key) = table.next_key::<String>()? {
            match depth {
                2 => table.next_value_seed(Scale { depth, section: &key, left: &Cell::new(budget(&key)) }),
                _ => table.next_value_seed(Scale { depth, ..self }),
            }?;
        }
        Ok(())
    }

    fn visit_unit<E: Error>(self) -> Result<(), E> {
        self.add(1)
    }

    fn visit_bool<E: Error>(self, _: bool) -> Result<(), E> {
        self.add(1)
    }

    fn visit_i64<E: Error>(self, _: i64) -> Result<(), E> {
        self.add(1)
    }

    fn visit_u64<E: Error>(self, _: u64) -> Result<(), E> {
        self.add(1)
    }

    fn visit_f64<E: Error>(self, _: f64) -> Result<(), E> {
        self.add(1)
    }

    fn visit_str<E: Error>(self, _: &str) -> Result<(), E> {
        self.add(1)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn list(item: &str, count: usize) -> String {
        format!("[{}]", vec![item; count].join(","))
    }

    #[test]
    fn a_list_is_bounded_wherever_it_is() {
        for (before, after) in [("", ""), (r#"{"history":{"events":"#, "}}"), (r#"{"memory":["#, "]}")] {
            let measure = |count| excess(format!("{before}{}{after}", list("{}", count)).as_bytes());
            assert_eq!(measure(MAX_LIST), None);
            assert!(measure(MAX_LIST + 1).unwrap().contains("more than 20000"));
        }
    }

    #[test]
    fn many_short_lists_are_bounded_too() {
        let adapters = list(&format!(r#"{{"pcie":{}}}"#, list("{}", 100)), 1000);
        let found = excess(format!(r#"{{"memory":{{"adapters":{adapters}}}}}"#).as_bytes());
        assert!(found.unwrap().contains("too many entries in adapters"));
    }
}
