//! Everything that one poll learned about the host.

use std::collections::BTreeMap;
use std::time::Duration;

use crate::declared::{DeclaredNetwork, DeclaredNfs};
use crate::device::Device;
use crate::interface::Netdev;
use crate::kernel_log::KernelLog;
use crate::nfs::{NfsClient, NfsModule, NfsServer};
use crate::pcie::{BareFunction, PciePath};
use crate::report::HostIdentity;
use crate::{Reading, Sample};

#[derive(Clone, Debug, Default)]
pub struct Snapshot {
    /// Monotonic time since the collector started. Every window and hold runs on this clock.
    pub now: Duration,
    /// Seconds since the Unix epoch, for display and for what outlives the process.
    pub time: u64,
    pub host: HostIdentity,
    pub uptime: Option<Duration>,
    /// Whether the list of RDMA devices can be trusted. With no driver loaded it is present and empty.
    pub listing: Reading<()>,
    /// Sorted by name.
    pub devices: Vec<Device>,
    /// Devices that exist and are not watched.
    pub excluded: Vec<String>,
    /// By the address of the adapter's physical function.
    pub pcie: BTreeMap<String, Sample<PciePath>>,
    pub bare_functions: Sample<Vec<BareFunction>>,
    /// Whether the list of IPoIB interfaces can be trusted.
    pub interface_listing: Reading<()>,
    pub interfaces: BTreeMap<String, Netdev>,
    pub nfs: Sample<NfsClient>,
    pub nfsd: Sample<NfsServer>,
    pub nfs_module: Sample<NfsModule>,
    pub declared_network: Sample<DeclaredNetwork>,
    pub declared_nfs: Sample<DeclaredNfs>,
    pub kernel_log: Sample<KernelLog>,
    pub roce: crate::roce::Sources,
    pub subnet: crate::subnet::Sweeps,
    pub collectors: Vec<CollectorHealth>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct CollectorHealth {
    pub collector: &'static str,
    /// The device, function or interface; empty for a collector of the whole host.
    pub target: String,
    pub outcome: Reading<()>,
    pub duration: Duration,
    /// Time since the last read that finished; None before the first.
    pub age: Option<Duration>,
}
