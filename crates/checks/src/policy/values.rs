//! The kinds of value in the configuration. Each refuses what would silently do nothing.

use std::fmt;
use std::time::Duration;

use fabricwatch_model::pcie::Speed;
use fabricwatch_model::rate::Mbps;
use serde::de::{DeserializeOwned, Error, IntoDeserializer};
use serde::{Deserialize, Deserializer};

pub use super::pattern::Glob;

/// A word such as `"rdma"`, in any letter case.
pub fn word<'de, D: Deserializer<'de>, T: DeserializeOwned>(input: D) -> Result<Option<T>, D::Error> {
    T::deserialize(String::deserialize(input)?.trim().to_lowercase().into_deserializer()).map(Some)
}

/// `"30s"`, `"10m"`, `"1h 30m"`.
pub fn span<'de, D: Deserializer<'de>>(input: D) -> Result<Duration, D::Error> {
    let text = String::deserialize(input)
        .map_err(|_| D::Error::custom("expected a duration in quotes, such as \"30s\""))?;
    // The message quotes the value after its colon. Cut that off, since errors never show the file's values.
    parse_span(&text).map_err(|error| D::Error::custom(error.split(':').next().unwrap_or_default()))
}

pub fn parse_span(text: &str) -> Result<Duration, String> {
    // To humantime a capital M is a month, which nobody means here.
    match humantime::parse_duration(&text.trim().to_lowercase()) {
        Ok(span) if span.as_secs() <= 366 * 86_400 => Ok(span),
        Ok(_) => Err("longer than a year".into()),
        Err(error) => Err(format!("not a duration such as 30s or 10m: {error}")),
    }
}

pub fn rate<'de, D: Deserializer<'de>>(input: D) -> Result<Option<Mbps>, D::Error> {
    match f64::deserialize(input)? {
        gbps @ 0.01..=12_800.0 => Ok(Some(Mbps::from_gbps(gbps))),
        _ => Err(D::Error::custom("expected a rate in Gb/s, such as 200")),
    }
}

/// Partition keys, as numbers or as text: `[0x8001, "0x7fff"]`.
pub fn partitions<'de, D: Deserializer<'de>>(input: D) -> Result<Option<Vec<u16>>, D::Error> {
    #[derive(Deserialize)]
    #[serde(untagged)]
    enum Key {
        Number(u16),
        Text(String),
    }
    let number = |key| match key {
        Key::Number(number) => Some(number),
        Key::Text(text) => u16::from_str_radix(text.trim().to_lowercase().strip_prefix("0x")?, 16).ok(),
    };
    let keys = Vec::<Key>::deserialize(input).ok().and_then(|keys| {
        keys.into_iter().map(|key| number(key).filter(|key| key & 0x7fff != 0)).collect::<Option<_>>()
    });
    keys.map(Some)
        .ok_or_else(|| D::Error::custom("expected a list of partition keys, such as [0x7fff, 0x8001]"))
}

pub fn pcie_speed<'de, D: Deserializer<'de>>(input: D) -> Result<Option<Speed>, D::Error> {
    let gts = f64::deserialize(input)?;
    let speed = Speed::ALL.into_iter().find(|speed| speed.gts() == gts);
    speed
        .map(Some)
        .ok_or_else(|| D::Error::custom("expected GT/s, not a generation: 2.5, 5, 8, 16, 32 or 64"))
}

pub fn pcie_width<'de, D: Deserializer<'de>>(input: D) -> Result<Option<u8>, D::Error> {
    match u8::deserialize(input)? {
        lanes @ (1 | 2 | 4 | 8 | 12 | 16 | 32) => Ok(Some(lanes)),
        _ => Err(D::Error::custom("expected a number of lanes: 1, 2, 4, 8, 12, 16 or 32")),
    }
}

pub fn check_pattern<'de, D: Deserializer<'de>>(input: D) -> Result<Option<Glob>, D::Error> {
    let pattern = Glob::deserialize(input)?;
    if crate::checks().any(|check| pattern.matches(check.id)) {
        Ok(Some(pattern))
    } else {
        Err(no_such_check(pattern))
    }
}

pub fn no_such_check<E: Error>(id: impl fmt::Display) -> E {
    let id = id.to_string();
    let advice = match super::closest(&id, crate::checks().map(|check| check.id)) {
        Some(meant) => format!("did you mean `{meant}`?"),
        None => "`fabricwatch explain` lists them".into(),
    };
    E::custom(format!("no check is named `{id}`; {advice}"))
}
