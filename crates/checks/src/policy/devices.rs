//! The `[devices]` table.

use serde::{Deserialize, Deserializer};

use super::Glob;

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Devices {
    /// Every device, if it is empty.
    #[serde(deserialize_with = "whole_devices")]
    pub include: Vec<Glob>,
    pub exclude: Vec<Glob>,
}

/// Reads `include`, where naming a port includes its device. `exclude` does not do that, as it would hide the device's
/// other port.
fn whole_devices<'de, D: Deserializer<'de>>(input: D) -> Result<Vec<Glob>, D::Error> {
    let device = |pattern: Glob| pattern.split_port().map_or(pattern, |(device, _)| device);
    Ok(Vec::<Glob>::deserialize(input)?.into_iter().map(device).collect())
}

impl Devices {
    /// Whether a device's PCI address can make a difference.
    pub fn has_addresses(&self) -> bool {
        self.include.iter().chain(&self.exclude).any(Glob::may_be_address)
    }

    pub fn includes(&self, name: &str, address: Option<&str>) -> bool {
        self.include.is_empty() || self.include.iter().any(|pattern| pattern.matches_device(name, address))
    }

    pub fn excludes(&self, name: &str, address: Option<&str>) -> bool {
        self.exclude.iter().any(|pattern| pattern.matches_device(name, address))
    }
}
