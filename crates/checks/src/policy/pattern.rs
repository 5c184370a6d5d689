//! Names and patterns, in the spellings that other tools print.

use std::fmt;

use fabricwatch_model::view::PortView;
use glob::{MatchOptions, Pattern};
use serde::Deserialize;

pub const WILDCARDS: [char; 3] = ['*', '?', '['];

/// A name, or a shell pattern with `*`, `?` and `[...]`. Letter case counts only in a mount point.
#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "String")]
pub struct Glob {
    written: Pattern,
    /// The pattern in our spelling, if it is a PCI address or a port as another tool spells it.
    respelled: Option<Pattern>,
}

impl TryFrom<String> for Glob {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let text = without_spare_slashes(text.trim());
        // Matching backtracks at each star.
        if text.is_empty() || text.matches('*').count() > 8 {
            return Err("expected a name, or a pattern with at most 8 stars".into());
        }
        let written = Pattern::new(&text).map_err(|error| format!("not a valid pattern: {}", error.msg))?;
        let respelled = full_address(&text).or_else(|| port_with_slash(&text));
        Ok(Self { written, respelled: respelled.and_then(|text| Pattern::new(&text).ok()) })
    }
}

/// As the kernel shows a mount point.
fn without_spare_slashes(text: &str) -> String {
    match text.starts_with('/') {
        true => {
            let folders: Vec<_> = text.split('/').filter(|folder| !["", "."].contains(folder)).collect();
            format!("/{}", folders.join("/"))
        }
        false => text.trim_end_matches('/').to_owned(),
    }
}

/// lspci leaves out the domain 0000, nvidia-smi gives it eight digits, and a card is often named without a function.
fn full_address(text: &str) -> Option<String> {
    let (domain, bus, slot) = match text.split(':').collect::<Vec<_>>()[..] {
        [bus, slot] => (0, bus, slot),
        [domain, bus, slot] => (u32::from_str_radix(domain, 16).ok()?, bus, slot),
        _ => return None,
    };
    let is_byte = |part: &str| part.len() == 2 && part.chars().all(|c| c.is_ascii_hexdigit() || c == '?');
    let function = if is_byte(slot) { ".*" } else { "" };
    is_byte(bus).then(|| format!("{domain:04x}:{bus}:{slot}{function}"))
}

/// UCX and NCCL write `mlx5_0:1`.
fn port_with_slash(text: &str) -> Option<String> {
    let (device, port) = text.split_once(':')?;
    let is_port = port == "*" || port.parse::<u32>().is_ok();
    (is_port && !device.starts_with('/')).then(|| format!("{device}/{port}"))
}

impl Glob {
    pub(crate) fn any() -> Self {
        Self { written: Pattern::new("*").expect("a star is a valid pattern"), respelled: None }
    }

    /// A name in which no character is a wildcard.
    pub(crate) fn literal(name: &str) -> Option<Self> {
        Self::try_from(Pattern::escape(name)).ok()
    }

    pub fn matches(&self, name: &str) -> bool {
        if self.as_str().starts_with('/') && !self.has_wildcard() {
            return self.is(name);
        }
        let options = MatchOptions { case_sensitive: name.starts_with('/'), ..MatchOptions::new() };
        let by_pattern = |pattern: &Pattern| pattern.matches_with(name, options);
        self.is(name) || by_pattern(&self.written) || self.respelled.as_ref().is_some_and(by_pattern)
    }

    /// Whether it is this very name.
    pub fn is(&self, name: &str) -> bool {
        if name.starts_with('/') { self.as_str() == name } else { self.as_str().eq_ignore_ascii_case(name) }
    }

    /// A pattern is meant for the host's own ports. A virtual function has to be named.
    pub(crate) fn selects(&self, view: PortView<'_>) -> bool {
        if view.is_physical() { self.matches(&view.device.name) } else { self.is(&view.device.name) }
    }

    /// Only a pattern that looks like a PCI address is compared with the address, so that `*1` matches names alone.
    pub(crate) fn matches_device(&self, name: &str, address: Option<&str>) -> bool {
        self.matches(name) || self.may_be_address() && address.is_some_and(|address| self.matches(address))
    }

    pub(crate) fn may_be_address(&self) -> bool {
        self.as_str().contains(':')
    }

    pub(crate) fn has_wildcard(&self) -> bool {
        self.as_str().contains(WILDCARDS)
    }

    /// `mlx5_0` and 1, for `mlx5_0/1` or `mlx5_0:1`.
    pub(crate) fn split_port(&self) -> Option<(Self, u32)> {
        let (device, port) = self.respelled.as_ref().unwrap_or(&self.written).as_str().rsplit_once('/')?;
        Some((Self::try_from(device.to_owned()).ok()?, port.parse().ok()?))
    }

    /// Reads `device = "mlx5_0/1"` as `device = "mlx5_0"` with `port = 1`, unless `port` is another.
    pub(crate) fn move_port_to(&mut self, port: &mut Option<u32>) {
        let agrees = |(_, number): &(Self, u32)| port.is_none_or(|port| port == *number);
        if let Some((device, number)) = self.split_port().filter(agrees) {
            *self = device;
            *port = Some(number);
        }
    }

    pub fn as_str(&self) -> &str {
        self.written.as_str()
    }
}

impl fmt::Display for Glob {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.as_str())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ordinary_spellings_name_the_same_thing_and_no_other() {
        for (written, name, other) in [
            ("0000:0B:00.0", "0000:0b:00.0", "0000:0b:00.1"),
            ("0b:00.0", "0000:0b:00.0", "0001:0b:00.0"),
            ("00000000:0B:00.0", "0000:0b:00.0", "0000:0c:00.0"),
            ("0B:00.*", "0000:0b:00.1", "0000:0b:01.0"),
            ("0b:00", "0000:0b:00.1", "0000:0b:01.0"),
            ("MLX5_*", "mlx5_2", "mlx4_0"),
            ("ibp257s0", "ibP257s0", "ibP257s1"),
            ("mlx5_2:1", "mlx5_2/1", "mlx5_2/2"),
            ("//data/./a//", "/data/a", "/Data/a"),
            ("/data:1", "/data:1", "/data/1"),
            ("/", "/", "/data"),
        ] {
            let pattern = Glob::try_from(written.to_owned()).unwrap();
            assert!(pattern.matches(name) && !pattern.matches(other), "{written}");
        }
    }
}
