//! The identity of an InfiniBand node or port, and its two spellings.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::text;

/// Displayed and serialized as infiniband-diags and OpenSM write it: `0x0c42a10300651f20`. All output about the subnet
/// uses that form. This host's own devices and ports use [`Guid::with_colons`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Guid(pub u64);

impl Guid {
    /// Reads sysfs's `0c42:a103:0065:1f20`. None for all zeros, which is what an unassigned virtual function has.
    pub fn parse(text: &str) -> Option<Self> {
        let digits = text.replace(':', "");
        u64::from_str_radix(&digits, 16).ok().filter(|guid| digits.len() == 16 && *guid != 0).map(Self)
    }

    /// As the kernel writes it: `0c42:a103:0065:1f20`.
    pub fn with_colons(self) -> String {
        let [a, b, c, d] = [48, 32, 16, 0].map(|shift| (self.0 >> shift) as u16);
        format!("{a:04x}:{b:04x}:{c:04x}:{d:04x}")
    }

    /// `"leaf0" (0x0002c90300a1b2c3)`.
    pub fn describe(self, name: &str) -> String {
        if name.is_empty() { self.to_string() } else { format!("\"{}\" ({self})", text::printable(name)) }
    }
}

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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_spellings_read_back() {
        let guid = Guid(0x0002_c903_00a1_b2c3);
        assert_eq!(guid.to_string(), "0x0002c90300a1b2c3");
        assert_eq!(guid.with_colons(), "0002:c903:00a1:b2c3");
        assert_eq!(guid.to_string().parse(), Ok(guid));
        assert_eq!(guid.with_colons().parse(), Ok(guid));
        assert_eq!(Guid::parse(&guid.with_colons()), Some(guid));
        assert_eq!(Guid::parse("0000:0000:0000:0000"), None);
    }
}
