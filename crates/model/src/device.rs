//! RDMA devices and their ports.

use std::collections::BTreeMap;
use std::net::{IpAddr, Ipv6Addr};
use std::sync::Arc;
use std::time::Duration;

pub use crate::Guid;
use crate::counters::{Counters, Traffic};
use crate::platform::pci::PciId;
use crate::rate::Rate;
use crate::verbs::{EventCounts, Listener, QueuePairs, Resources, Verbs};
use crate::{Reading, Sample};

#[derive(Clone, Debug, Default)]
pub struct Device {
    pub name: String,
    pub location: Arc<Location>,
    /// Joined from three sources: [`Identity`], [`PortStates`] and [`PortDetails`]. It has the time of the states.
    pub adapter: Sample<Adapter>,
    /// When the [`PortDetails`] were read.
    pub details_at: Duration,
    /// The names of its IPoIB interfaces in order, each with the number of its port.
    pub ipoib: Vec<(String, u32)>,
    pub resources: Sample<Resources>,
    pub queue_pairs: Sample<QueuePairs>,
    pub listeners: Sample<Vec<Listener>>,
    pub verbs: Sample<Verbs>,
    pub events: Sample<EventCounts>,
}

/// Every RDMA device, watched or not, sorted by name.
#[derive(Debug, Default)]
pub struct DeviceList(pub Vec<Arc<DevicePaths>>);

/// Where an RDMA device is in sysfs.
#[derive(Debug, PartialEq)]
pub struct DevicePaths {
    pub name: String,
    pub dir: String,
    pub location: Arc<Location>,
    /// The directory of [`Location::link_function`].
    pub link_dir: Option<String>,
}

/// What each poll reads of a device's ports: their state and, while they have a link, its counters.
#[derive(Debug, Default)]
pub struct PortStates(pub Vec<Port>);

/// What is read less often than [`PortStates`]: rates, addresses, all other counters, and everything about representor
/// ports.
#[derive(Debug, Default)]
pub struct PortDetails {
    pub ports: Vec<Port>,
    /// The device's own `hw_counters/`.
    pub hw: Reading<Counters>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum FunctionKind {
    /// Also a virtual function seen from inside a guest, where it is the only adapter. See
    /// [`Location::is_guest_function`].
    #[default]
    Physical,
    Virtual,
    Sub,
    /// rxe and siw, which run on any interface.
    Software,
    /// The second device of an XDR adapter, for subnet management. Its ports are the planes of the first one's.
    Management,
}

impl FunctionKind {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Physical => "physical",
            Self::Virtual => "virtual",
            Self::Sub => "subfunction",
            Self::Software => "software",
            Self::Management => "management",
        }
    }

    /// Whether it is created from a parent function. Such functions come and go on demand, and share the parent's link.
    pub fn is_derived(self) -> bool {
        matches!(self, Self::Virtual | Self::Sub | Self::Management)
    }
}

/// Where a device sits. Finding this out sends no firmware command.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Location {
    pub kind: FunctionKind,
    /// The device's own PCI function; for a software device, that of its interface.
    pub pci: Option<String>,
    /// The id of that function.
    pub pci_id: Option<PciId>,
    /// The function whose PCIe link carries the device: the parent, for a virtual function.
    pub link_function: Option<String>,
    /// The interface under a software device.
    pub parent_interface: Option<String>,
    /// Changes when the device is registered anew, which restarts its counters.
    pub generation: u64,
}

impl Location {
    /// A virtual function inside a guest. Its parent is on the hypervisor, where we cannot see it.
    pub fn is_guest_function(&self) -> bool {
        self.kind == FunctionKind::Physical && self.pci_id.is_some_and(PciId::is_virtual_function)
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Driver {
    pub name: String,
    pub version: Option<String>,
    /// Whether it is a vendor's out-of-tree build. None where the module cannot be seen.
    pub ofed: Option<bool>,
}

impl Driver {
    pub fn flavor(&self) -> &'static str {
        match self.ofed {
            Some(true) => "ofed",
            Some(false) => "inbox",
            None => "unknown",
        }
    }
}

/// What is printed on a card's label. The functions of one card share it.
#[derive(Clone, Debug, Default, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct Card {
    pub part: Option<String>,
    pub serial: Option<String>,
}

/// The partition keys of a device's active InfiniBand ports, by port number. They are sorted.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Partitions(pub BTreeMap<u32, Vec<u16>>);

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Identity {
    pub guid: Option<Guid>,
    /// Shared by the functions of one card, even if it spans two slots.
    pub system_guid: Option<Guid>,
    pub node_type: Option<String>,
    pub description: Option<String>,
    pub firmware: Reading<String>,
    pub board: Option<String>,
    pub model: Option<String>,
    pub pci_id: Option<PciId>,
    pub driver: Option<Driver>,
    pub ports: Vec<PortIdentity>,
    /// In switchdev mode, the interfaces of the ports that have a cable.
    pub uplink_interfaces: BTreeMap<u32, String>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct PortIdentity {
    pub number: u32,
    pub link_layer: LinkLayer,
    /// A switchdev e-switch port, which has no cable.
    pub representor: bool,
    /// Its PCI function has `mlx4_portN`, which chooses between InfiniBand and Ethernet.
    pub has_type_file: bool,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Adapter {
    pub identity: Arc<Identity>,
    pub hw: Reading<Counters>,
    pub ports: Vec<Port>,
}

/// The number in `4: ACTIVE`, or the position of a bare name.
fn code(text: &str, names: &[&str]) -> Option<u8> {
    let head = text.split(':').next()?.trim();
    let position = || names.iter().position(|name| name.eq_ignore_ascii_case(head))?.try_into().ok();
    head.parse().ok().or_else(position)
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PortState(pub u8);

impl PortState {
    pub const ARMED: Self = Self(3);
    const NAMES: [&str; 6] = ["NOP", "DOWN", "INIT", "ARMED", "ACTIVE", "ACTIVE_DEFER"];

    pub fn parse(text: &str) -> Option<Self> {
        code(text, &Self::NAMES).map(Self)
    }

    pub fn name(self) -> &'static str {
        Self::NAMES.get(usize::from(self.0)).unwrap_or(&"UNKNOWN")
    }

    pub fn is_active(self) -> bool {
        matches!(self.0, 4 | 5)
    }

    /// The cable has trained, whether or not a subnet manager has configured the port.
    pub fn has_link(self) -> bool {
        matches!(self.0, 2..=5)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PhysicalState(pub u8);

impl PhysicalState {
    pub const DISABLED: Self = Self(3);
    pub const LINK_UP: Self = Self(5);
    const NAMES: [&str; 8] =
        ["Unknown", "Sleep", "Polling", "Disabled", "Training", "LinkUp", "LinkErrorRecovery", "PhyTest"];

    pub fn parse(text: &str) -> Option<Self> {
        code(text, &Self::NAMES).map(Self)
    }

    pub fn name(self) -> &'static str {
        Self::NAMES.get(usize::from(self.0)).unwrap_or(&"Unknown")
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum LinkLayer {
    /// Also Omni-Path.
    InfiniBand,
    /// RoCE and iWARP.
    Ethernet,
    /// EFA, or an unreadable file.
    #[default]
    Unknown,
}

impl LinkLayer {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::InfiniBand => "InfiniBand",
            Self::Ethernet => "Ethernet",
            Self::Unknown => "Unknown",
        }
    }
}

/// An occupied slot of an Ethernet port's GID table.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Gid {
    pub index: u32,
    pub gid: Ipv6Addr,
    /// 1 or 2. Kernels before 4.5 do not say.
    pub roce_version: Option<u8>,
    pub interface: Option<String>,
}

impl Gid {
    /// The IP address that the entry stands for. The MAC-derived default entries have none.
    pub fn address(&self) -> Option<IpAddr> {
        (!self.gid.is_unicast_link_local()).then(|| self.gid.to_canonical())
    }

    /// All eight groups, as sysfs prints them and Ceph wants them.
    pub fn long_form(&self) -> String {
        self.gid.segments().map(|group| format!("{group:04x}")).join(":")
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Port {
    pub number: u32,
    pub link_layer: LinkLayer,
    pub state: Reading<PortState>,
    pub physical: Reading<PhysicalState>,
    pub rate: Reading<Rate>,
    pub lid: Reading<u32>,
    pub sm_lid: Reading<u32>,
    pub guid: Option<Guid>,
    /// The upper half of GID 0, which tells InfiniBand subnets apart where their managers set it.
    pub subnet_prefix: Option<u64>,
    /// The interface under an Ethernet port.
    pub interface: Option<String>,
    /// A switchdev e-switch port, which has no cable.
    pub representor: bool,
    pub gids: Reading<Vec<Gid>>,
    /// `counters/`.
    pub pma: Reading<Counters>,
    /// `counters_ext/` of old MLNX_OFED.
    pub legacy: Reading<Counters>,
    /// `hw_counters/`.
    pub hw: Reading<Counters>,
    /// How long the kernel caches `hw_counters/`, in milliseconds.
    pub hw_lifespan: Option<u64>,
    /// Reads in this poll that went to the driver. On real adapters each is a firmware command or several.
    pub reads: u32,
}

impl Port {
    pub fn traffic(&self) -> Traffic {
        Traffic::of_port(self.pma.get(), self.legacy.get(), self.hw.get())
    }

    pub fn is_active(&self) -> bool {
        self.state.value().is_some_and(PortState::is_active)
    }

    pub fn has_link(&self) -> bool {
        self.state.value().is_some_and(PortState::has_link)
    }
}
