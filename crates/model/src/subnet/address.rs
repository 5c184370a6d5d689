//! How nodes and ports are identified.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::text;

/// Written as infiniband-diags and OpenSM write it, so that it can be pasted into their commands.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Guid(pub u64);

impl fmt::Display for Guid {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:#018x}", self.0)
    }
}

impl FromStr for Guid {
    type Err = String;

    /// Also reads the kernel's `0c42:a103:0065:1f20`.
    fn from_str(text: &str) -> Result<Self, String> {
        let digits = text.trim().to_ascii_lowercase().replace(':', "");
        let value = u64::from_str_radix(digits.strip_prefix("0x").unwrap_or(&digits), 16);
        value.map(Self).map_err(|_| format!("{text:?} is not a GUID such as 0x0002c90300a1b2c3"))
    }
}

impl Serialize for Guid {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for Guid {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer)?.parse().map_err(serde::de::Error::custom)
    }
}

/// One end of a cable.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct End {
    /// The node's GUID.
    pub guid: Guid,
    pub port: u8,
}

impl End {
    /// `"leaf0" (0x0002c90300a1b2c3) port 21`.
    pub fn describe(self, name: &str) -> String {
        format!("{} port {}", self.guid.describe(name), self.port)
    }
}

impl Guid {
    /// `"leaf0" (0x0002c90300a1b2c3)`.
    pub fn describe(self, name: &str) -> String {
        if name.is_empty() { self.to_string() } else { format!("\"{}\" ({self})", text::printable(name)) }
    }
}

impl fmt::Display for End {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.guid, self.port)
    }
}
