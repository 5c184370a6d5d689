//! The `[[expect.*]]` tables. Where several entries match, the last one that sets a key counts.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use fabricwatch_model::declared::{IpoibMode, Transport};
use fabricwatch_model::device::Identity;
use fabricwatch_model::pcie::Speed;
use fabricwatch_model::rate::Mbps;
use fabricwatch_model::view::PortView;
use serde::{Deserialize, Deserializer};

use super::Devices;
use super::values::{self, Glob};

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Expect {
    pub device: Vec<ExpectDevice>,
    #[serde(deserialize_with = "ports")]
    pub port: Vec<ExpectPort>,
    pub pcie: Vec<ExpectPcie>,
    pub ipoib: Vec<ExpectIpoib>,
    pub nfs: Vec<ExpectNfs>,
    pub nfsd: Vec<ExpectNfsd>,
    #[serde(deserialize_with = "crate::families::roce::expect::entries")]
    pub roce: Vec<crate::families::roce::Expect>,
    pub link: Vec<crate::families::subnet::Expect>,
    pub switch: Vec<crate::families::switches::Expect>,
    #[serde(skip)]
    pub scope: Scope,
}

/// What the rest of the configuration tells us to read. An expectation about anything else has no effect.
#[derive(Clone, Debug, Default)]
pub struct Scope {
    pub devices: Devices,
    pub sweeping: Sweeping,
    /// `[subnet] switches`, in a daemon that sweeps.
    pub asks_switches: bool,
    /// `[subnet] ports`.
    pub sweep_ports: Vec<Glob>,
}

/// `[subnet] enabled`.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Sweeping {
    /// Also for a program that embeds the checks, and sweeps as it likes.
    #[default]
    On,
    /// Set to false: the expectations are for `fabricwatch sweep`.
    ByHand,
    Unset,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ExpectDevice {
    #[serde(default = "Glob::any")]
    pub device: Glob,
    /// Narrows the entry to devices with this board id.
    pub board: Option<Glob>,
    /// At least this many must match. Virtual functions do not count.
    pub count: Option<usize>,
    pub firmware: Option<super::ExpectedVersions>,
    pub driver_version: Option<super::ExpectedVersions>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ExpectPort {
    pub device: Glob,
    /// Every port, if it is left out.
    pub port: Option<u32>,
    /// True if no entry for the port sets it.
    pub up: Option<bool>,
    #[serde(default, deserialize_with = "values::rate")]
    pub rate_gbps: Option<Mbps>,
    /// The InfiniBand partitions that it must be in. It may be in more.
    #[serde(default, deserialize_with = "values::partitions")]
    pub partitions: Option<Vec<u16>>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ExpectPcie {
    /// The RDMA device's name or its PCI address.
    pub device: Glob,
    #[serde(default, deserialize_with = "values::pcie_speed")]
    pub speed_gts: Option<Speed>,
    #[serde(default, deserialize_with = "values::pcie_width")]
    pub width: Option<u8>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ExpectIpoib {
    pub interface: Glob,
    #[serde(default, deserialize_with = "values::word")]
    pub mode: Option<IpoibMode>,
    pub mtu: Option<u32>,
    pub up: Option<bool>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ExpectNfs {
    pub mountpoint: Glob,
    #[serde(default, deserialize_with = "values::word")]
    pub transport: Option<Transport>,
    /// False for a mount that comes and goes.
    pub mounted: Option<bool>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ExpectNfsd {
    pub rdma: bool,
}

impl ExpectDevice {
    /// How many devices must match. An entry for a board needs none by default, so that one file can list all boards of
    /// a site.
    pub(crate) fn least_count(&self) -> usize {
        self.count.unwrap_or(self.board.is_none().into())
    }

    pub(crate) fn covers(&self, name: &str, identity: &Identity) -> bool {
        let has_board = |wanted: &Glob| identity.board.as_deref().is_some_and(|board| wanted.matches(board));
        self.device.matches(name) && self.board.as_ref().is_none_or(has_board)
    }
}

impl ExpectPort {
    pub fn wants_up(&self) -> bool {
        self.up != Some(false)
    }

    pub(crate) fn covers(&self, view: PortView<'_>) -> bool {
        self.device.selects(view) && self.port.is_none_or(|port| port == view.port.number)
    }
}

fn ports<'de, D: Deserializer<'de>>(input: D) -> Result<Vec<ExpectPort>, D::Error> {
    let mut entries = Vec::<ExpectPort>::deserialize(input)?;
    entries.iter_mut().for_each(|entry| entry.device.move_port_to(&mut entry.port));
    Ok(entries)
}

/// A key's value in the last entry that matches and sets it.
pub fn latest<'a, E, T>(
    entries: &'a [E],
    matches: impl Fn(&E) -> bool,
    key: impl Fn(&'a E) -> Option<T>,
) -> Option<T> {
    entries.iter().rev().filter(|entry| matches(entry)).find_map(key)
}

impl Expect {
    /// Tells whether the tables have changed. Another version of the program may give another digest.
    pub(crate) fn digest(&self) -> u64 {
        BuildHasherDefault::<DefaultHasher>::default().hash_one(format!("{self:?}"))
    }

    pub fn of_port<T>(&self, view: PortView<'_>, key: impl Fn(&ExpectPort) -> Option<T>) -> Option<T> {
        latest(&self.port, |entry| entry.covers(view), key)
    }

    /// Whether the port should be up. None if no entry names it.
    pub fn port_up(&self, view: PortView<'_>) -> Option<bool> {
        self.of_port(view, |entry| entry.up).or_else(|| self.of_port(view, |_| Some(true)))
    }

    pub fn of_ipoib<T>(&self, interface: &str, key: impl Fn(&ExpectIpoib) -> Option<T>) -> Option<T> {
        latest(&self.ipoib, |entry| entry.interface.matches(interface), key)
    }

    pub fn of_mount<T>(&self, mountpoint: &str, key: impl Fn(&ExpectNfs) -> Option<T>) -> Option<T> {
        latest(&self.nfs, |entry| entry.mountpoint.matches(mountpoint), key)
    }
}
