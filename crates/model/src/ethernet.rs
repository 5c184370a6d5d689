//! The Ethernet side of a RoCE port, in terms that do not depend on the driver.

use std::collections::BTreeMap;

use crate::Reading;
use crate::rate::Mbps;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Direction {
    Receive,
    Transmit,
}

impl Direction {
    pub const BOTH: [Self; 2] = [Self::Receive, Self::Transmit];

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Receive => "receive",
            Self::Transmit => "transmit",
        }
    }
}

/// What a line of `ethtool -S` means.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Stat {
    /// Received ones stop our transmitter. Without a priority, they are those that stop the whole link.
    PauseFrames(Direction),
    PauseMicroseconds(Direction),
    /// The adapter kept pausing its peer for long enough to be noted.
    PauseStormWarnings,
    /// The adapter gave up pausing its peer, and dropped packets instead.
    PauseStormErrors,
    /// Everything on the cable: RDMA, the kernel's stack and virtual functions.
    WireBytes(Direction),
    RdmaBytes(Direction),
    /// This function's Ethernet traffic without RDMA.
    EthernetBytes(Direction),
    Discards(Direction),
    /// Packets that found no buffer in an Ethernet receive queue.
    OutOfBuffer,
    /// Packets that the adapter itself marked, because the host took them too slowly.
    EcnMarked,
    CrcErrors,
    /// Symbol errors that FEC did not repair.
    SymbolErrors,
    CorrectedBits,
    CorrectedBlocks,
    UncorrectableBlocks,
    LinkLosses,
    /// `unplug`, `bus_stuck`, `high_temperature` or `shorted`.
    ModuleEvents(&'static str),
    PcieSignalErrors(Direction),
    /// Seconds in which `read` or `write` was stalled for more than 30 % of the time.
    PcieStallEvents(&'static str),
    /// A gauge: the share of the last second in which `read` or `write` was stalled.
    PcieStallPercent(&'static str),
    PcieOverflows,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Statistics {
    /// By meaning and priority. A priority of None means the whole port.
    pub values: BTreeMap<(Stat, Option<u8>), u64>,
}

impl Statistics {
    /// The value for the whole port.
    pub fn get(&self, stat: Stat) -> Option<u64> {
        self.values.get(&(stat, None)).copied()
    }

    /// The value for the whole port, if there is one, and then that of each priority.
    pub fn each(&self, stat: Stat) -> impl Iterator<Item = (Option<u8>, u64)> {
        self.values.range((stat, None)..=(stat, Some(u8::MAX))).map(|((_, priority), n)| (*priority, *n))
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Settings {
    pub link_modes: Reading<LinkModes>,
    pub fec: Reading<Fec>,
    pub pause: Reading<Pause>,
    pub dcb: Reading<Dcb>,
}

/// Modes under the kernel's names, such as `100000baseCR4/Full`.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct LinkModes {
    pub supported: Vec<String>,
    pub advertised: Vec<String>,
    /// What the other end advertises. Empty without autonegotiation.
    pub peer: Vec<String>,
}

impl LinkModes {
    pub fn speed(mode: &str) -> Option<Mbps> {
        mode.split_once("base")?.0.parse().ok().map(Mbps)
    }

    pub fn fastest(modes: &[String]) -> Option<Mbps> {
        modes.iter().filter_map(|mode| Self::speed(mode)).max()
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Fec {
    /// `off`, `rs`, `baser` or `llrs`.
    pub mode: Option<&'static str>,
    pub corrected_blocks: Option<u64>,
    pub uncorrectable_blocks: Option<u64>,
}

/// Flow control of the whole link (802.3x).
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Pause {
    pub receive: bool,
    pub transmit: bool,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Dcb {
    /// The priorities with PFC on. None if the driver does not say.
    pub pfc: Option<Vec<u8>>,
    /// The traffic class of each priority.
    pub classes: Option<[u8; 8]>,
    /// The percentage of bandwidth that ETS guarantees to each traffic class.
    pub shares: Option<[u8; 8]>,
    /// The priority of each DSCP. Empty where the adapter trusts the VLAN tag instead.
    pub dscp: BTreeMap<u8, u8>,
}
