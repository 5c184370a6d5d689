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

    /// How fast `port_xmit_wait` rises on a link of this rate that can send nothing. A tick is the time that 8 bytes take.
    pub fn wait_ticks_per_second(self) -> f64 {
        self.bytes_per_second() / 8.0
    }
}

impl fmt::Display for Mbps {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} Gb/s", self.gbps())
    }
}

/// The speed of one lane, slowest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "UPPERCASE")]
pub enum Speed {
    Sdr,
    Ddr,
    Qdr,
    Fdr10,
    Fdr,
    Edr,
    Hdr,
    Ndr,
    Xdr,
}

struct Generation {
    speed: Speed,
    name: &'static str,
    /// What the kernel quotes for one lane.
    lane: Mbps,
    /// The share of that which is left for data.
    payload: f64,
}

/// In the order of [`Speed`]. Up to QDR the quoted rate includes 8b/10b coding, and FDR's 14.0625 Gb/s lanes
/// carry 64b/66b. The others are quoted after coding.
const GENERATIONS: [Generation; 9] = [
    Generation { speed: Speed::Sdr, name: "SDR", lane: Mbps(2_500), payload: 0.8 },
    Generation { speed: Speed::Ddr, name: "DDR", lane: Mbps(5_000), payload: 0.8 },
    Generation { speed: Speed::Qdr, name: "QDR", lane: Mbps(10_000), payload: 0.8 },
    Generation { speed: Speed::Fdr10, name: "FDR10", lane: Mbps(10_000), payload: 1.0 },
    Generation { speed: Speed::Fdr, name: "FDR", lane: Mbps(14_000), payload: 14.0625 / 14.0 * 64.0 / 66.0 },
    Generation { speed: Speed::Edr, name: "EDR", lane: Mbps(25_000), payload: 1.0 },
    Generation { speed: Speed::Hdr, name: "HDR", lane: Mbps(50_000), payload: 1.0 },
    Generation { speed: Speed::Ndr, name: "NDR", lane: Mbps(100_000), payload: 1.0 },
    Generation { speed: Speed::Xdr, name: "XDR", lane: Mbps(200_000), payload: 1.0 },
];

impl Generation {
    fn named(name: &str) -> Option<&'static Self> {
        GENERATIONS.iter().find(|generation| generation.name == name)
    }
}

impl Speed {
    /// Slowest first.
    pub fn all() -> impl Iterator<Item = Self> {
        GENERATIONS.iter().map(|generation| generation.speed)
    }

    pub fn name(self) -> &'static str {
        GENERATIONS[self as usize].name
    }

    pub fn lane_rate(self) -> Mbps {
        GENERATIONS[self as usize].lane
    }
}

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
            Some(word) => Generation::named(word).map(|generation| generation.name),
            None => lanes.map(|_| Speed::Sdr.name()),
        };
        Some(Self { total: Mbps::from_gbps(gbps), lanes, generation })
    }

    /// What is left for data on InfiniBand, after line coding.
    pub fn payload(self) -> Mbps {
        let share = self.generation.and_then(Generation::named).map_or(1.0, |generation| generation.payload);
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
