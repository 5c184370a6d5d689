//! Network interfaces that belong to RDMA ports.

use std::collections::BTreeSet;

use crate::counters::Traffic;
use crate::declared::{InterfaceKind, IpoibMode, StartedInterface};
use crate::device::Guid;
use crate::ethernet::{Settings, Statistics};
use crate::link::Link;
use crate::rate::Mbps;
use crate::transceiver::Transceiver;
use crate::{Reading, Sample, Snapshot};

#[derive(Clone, Debug, Default)]
pub struct Netdev {
    pub state: Sample<Interface>,
    /// The device and port of an IPoIB interface.
    pub port: Option<(String, u32)>,
    pub link: Sample<Link>,
    pub statistics: Sample<Statistics>,
    pub settings: Sample<Settings>,
    pub transceiver: Sample<Transceiver>,
}

/// What `/sys/class/net` holds.
#[derive(Debug, Default)]
pub struct InterfaceList {
    pub names: BTreeSet<String>,
    /// The IPoIB interfaces, each with its inode, which changes when the name passes to another interface.
    pub ipoib: Vec<(String, u64)>,
    /// Whether `ib_ipoib` is loaded. None if the kernel's modules are not shown.
    pub ipoib_loaded: Option<bool>,
}

impl Snapshot {
    /// The names of all interfaces, also of those that have nothing to do with RDMA.
    pub fn interface_names(&self) -> Reading<&BTreeSet<String>> {
        self.samples.read::<InterfaceList>("").map(|list| &list.names)
    }

    pub fn is_ipoib_loaded(&self) -> Option<bool> {
        self.samples.read::<InterfaceList>("").ok()?.ipoib_loaded
    }

    /// The interfaces that a profile starts at boot but that do not exist. Empty while interfaces cannot be listed.
    pub fn missing_interfaces(&self) -> Vec<StartedInterface> {
        let Some(files) = self.declared_network.get() else { return Vec::new() };
        let Some(names) = self.interface_names().ok() else { return Vec::new() };
        let exists = |started: &StartedInterface| {
            // Every IPoIB interface of a watched device is read, so one that was not read is of another kind.
            let needs_address =
                !started.is_named() && started.kind == InterfaceKind::Ipoib && self.excluded.is_empty();
            let mut candidates =
                names.iter().filter(|name| !needs_address || self.interfaces.contains_key(*name));
            let address = |name: &str| self.interface(name)?.address.as_deref();
            names.contains(&started.name) || candidates.any(|name| started.fits(name, address(name)))
        };
        files.started_at_boot().into_iter().filter(|started| !exists(started)).collect()
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Interface {
    pub index: Option<u32>,
    /// The hardware address, as sysfs prints it.
    pub address: Option<String>,
    /// Administratively up.
    pub up: Reading<bool>,
    pub carrier: Reading<bool>,
    pub carrier_losses: Reading<u64>,
    pub mtu: Reading<u32>,
    /// Ethernet only.
    pub speed: Reading<Mbps>,
    pub traffic: Traffic,
    /// Ethernet only: damaged frames of every kind.
    pub receive_errors: Option<u64>,
    pub pci: Option<String>,
    /// The RDMA port number minus 1.
    pub dev_port: Option<u32>,
    pub ipoib: Option<Ipoib>,
    /// The bond that this interface is a member of.
    pub bond: Option<String>,
    /// Set if this interface is a bond.
    pub members: Option<Vec<String>>,
    /// This is a bond in which one member carries the traffic, and the others stand by.
    pub active_backup: bool,
    /// The member that carries the traffic of such a bond.
    pub active_member: Option<String>,
    /// Stands for a virtual function's port on a switchdev e-switch.
    pub representor: bool,
    /// The uplink of a switchdev e-switch, whose statistics include RDMA.
    pub switchdev_uplink: bool,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Ipoib {
    pub mode: Reading<IpoibMode>,
    /// With the membership bit set, as the kernel shows it.
    pub pkey: Option<u16>,
    /// False under mlx5's enhanced IPoIB, which has only datagram mode.
    pub can_connect: Option<bool>,
    /// The kernel was built without `CONFIG_INFINIBAND_IPOIB_CM`.
    pub kernel_lacks_connected_mode: bool,
    pub port_guid: Option<Guid>,
}
