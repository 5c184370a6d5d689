//! The `[subnet]` table of the configuration. `sweep` uses all of it but `enabled`, `interval` and `link_metrics`.

use std::path::{Path, PathBuf};
use std::time::Duration;

use fabricwatch_checks::policy::values;
use fabricwatch_subnet::{NameMap, NameMapError, Options};
use serde::de::Error;
use serde::{Deserialize, Deserializer};

#[derive(Clone, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    pub enabled: bool,
    #[serde(deserialize_with = "span")]
    pub interval: Duration,
    /// `mlx5_0` or `mlx5_0/1`. Every InfiniBand port, if it is empty.
    pub ports: Vec<String>,
    pub node_name_map: Option<PathBuf>,
    pub link_metrics: usize,
    #[serde(deserialize_with = "within::<1, 64, _>")]
    in_flight: u8,
    #[serde(deserialize_with = "span")]
    timeout: Duration,
    #[serde(deserialize_with = "within::<0, 20, _>")]
    retries: u8,
    #[serde(deserialize_with = "span")]
    pub deadline: Duration,
    #[serde(deserialize_with = "key")]
    m_key: u64,
}

impl Default for Config {
    fn default() -> Self {
        let Options { in_flight, timeout, retries, deadline, management_key } = Options::default();
        Self {
            enabled: false,
            interval: Duration::from_secs(60),
            ports: Vec::new(),
            node_name_map: None,
            link_metrics: 8000,
            in_flight: in_flight as u8,
            timeout,
            retries,
            deadline,
            m_key: management_key,
        }
    }
}

impl Config {
    pub fn options(&self) -> Options {
        let Self { in_flight, timeout, retries, deadline, m_key, .. } = *self;
        Options { in_flight: in_flight.into(), timeout, retries, deadline, management_key: m_key }
    }

    /// However short the interval, the subnet is left alone for half of the time.
    pub fn period(&self, sweep: Duration) -> Duration {
        self.interval.max(2 * sweep)
    }

    /// The configured map, else that of infiniband-diags if it exists.
    pub fn names(&self) -> Result<NameMap, NameMapError> {
        let default = Some(Path::new(NameMap::DEFAULT_PATH)).filter(|path| path.exists());
        self.node_name_map.as_deref().or(default).map_or(Ok(NameMap::default()), NameMap::read)
    }
}

fn span<'de, D: Deserializer<'de>>(input: D) -> Result<Duration, D::Error> {
    Some(values::span(input)?)
        .filter(|span| span.as_millis() > 0)
        .ok_or_else(|| D::Error::custom("expected at least 1ms"))
}

fn within<'de, const LEAST: i64, const MOST: i64, D: Deserializer<'de>>(input: D) -> Result<u8, D::Error> {
    let number = Some(i64::deserialize(input)?).filter(|number| (LEAST..=MOST).contains(number));
    number
        .map(|number| number as u8)
        .ok_or_else(|| D::Error::custom(format!("expected a number from {LEAST} to {MOST}")))
}

/// Text, because TOML's integers end at 2^63.
fn key<'de, D: Deserializer<'de>>(input: D) -> Result<u64, D::Error> {
    let text = String::deserialize(input).unwrap_or_default().trim().to_ascii_lowercase();
    let key = text.strip_prefix("0x").and_then(|digits| u64::from_str_radix(digits, 16).ok());
    key.ok_or_else(|| D::Error::custom("expected a key in quotes, as in opensm.conf: \"0x0000000000000001\""))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn settings_that_would_flood_the_subnet_or_stall_the_sweep_are_refused() {
        for (line, words) in [
            ("in_flight = 0", "from 1 to 64"),
            ("in_flight = 500", "from 1 to 64"),
            ("retries = 1000", "from 0 to 20"),
            ("interval = '0s'", "at least 1ms"),
            ("m_key = 17", "in quotes"),
        ] {
            let error = toml::from_str::<Config>(line).err().expect(line).to_string();
            assert!(error.contains(words), "{error}");
        }
        let config: Config = toml::from_str("m_key = '0XFFFFFFFFFFFFFFFE'").unwrap();
        assert_eq!(config.options().management_key, u64::MAX - 1);
    }
}
