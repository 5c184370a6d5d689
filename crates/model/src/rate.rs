//! Link rates.

use std::fmt;

use serde::{Deserialize, Serialize};

/// A rate in Mb/s.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Mbps(pub u32);

impl Mbps {
    pub fn from_gbps(gbps: f64) -> Self {
        Self((gbps * 1000.0).round() as u32)
    }

    pub fn gbps(self) -> f64 {
        f64::from(self.0) / 1000.0
    }

    pub fn bytes_per_second(self) -> f64 {
        f64::from(self.0) * 125_000.0
    }
}

impl fmt::Display for Mbps {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} Gb/s", self.gbps())
    }
}

const GENERATIONS: [&str; 9] = ["SDR", "DDR", "QDR", "FDR10", "FDR", "EDR", "HDR", "NDR", "XDR"];

/// A port's `rate` file. It means nothing unless the link is up.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Rate {
    pub total: Mbps,
    pub lanes: Option<u8>,
    pub generation: Option<&'static str>,
}

impl Rate {
    /// Reads `100 Gb/sec (4X EDR)`, and our own form of it. Early 4.x kernels leave out the name for SDR.
    pub fn parse(text: &str) -> Option<Self> {
        let (number, detail) = text.split_once("Gb/s")?;
        let gbps = number.trim().parse().ok().filter(|gbps| (0.0..1e6).contains(gbps))?;
        let mut words = detail.trim_start_matches("ec").trim().trim_matches(['(', ')']).split_whitespace();
        let lanes = words.next().and_then(|word| word.strip_suffix('X')?.parse().ok());
        let generation = match words.next() {
            Some(word) => GENERATIONS.into_iter().find(|name| *name == word),
            None => lanes.map(|_| "SDR"),
        };
        Some(Self { total: Mbps::from_gbps(gbps), lanes, generation })
    }

    /// What is left for data on InfiniBand: up to QDR the figure includes 8b/10b coding, and FDR's
    /// 14.0625 Gb/s lanes carry 64b/66b. Later generations are quoted after coding.
    pub fn payload(self) -> Mbps {
        let share = match self.generation {
            Some("SDR" | "DDR" | "QDR") => 0.8,
            Some("FDR") => 14.0625 / 14.0 * 64.0 / 66.0,
            _ => 1.0,
        };
        Mbps::from_gbps(self.total.gbps() * share)
    }
}

impl fmt::Display for Rate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.lanes, self.generation) {
            (Some(lanes), Some(generation)) => write!(f, "{} ({lanes}X {generation})", self.total),
            (Some(lanes), None) => write!(f, "{} ({lanes}X)", self.total),
            _ => self.total.fmt(f),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_every_shape() {
        let shown = |text| Rate::parse(text).map(|rate| rate.to_string());
        assert_eq!(shown("2.5 Gb/sec (1X SDR)").unwrap(), "2.5 Gb/s (1X SDR)");
        assert_eq!(shown("10 Gb/sec (4X)").unwrap(), "10 Gb/s (4X SDR)");
        assert_eq!(shown("1600 Gb/sec (4X GDR)").unwrap(), "1600 Gb/s (4X)");
        assert_eq!(shown("400 Gb/sec").unwrap(), "400 Gb/s");
        assert_eq!(shown("NaN Gb/sec"), None);
        assert_eq!(shown(""), None);
    }

    #[test]
    fn qdr_and_fdr10_carry_different_payloads() {
        let payload = |text| Rate::parse(text).unwrap().payload().0;
        assert_eq!(payload("40 Gb/sec (4X QDR)"), 32_000);
        assert_eq!(payload("40 Gb/sec (4X FDR10)"), 40_000);
        assert_eq!(payload("56 Gb/sec (4X FDR)"), 54_545);
    }
}
