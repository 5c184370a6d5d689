//! Everything that one poll learned about the host.

use std::collections::BTreeMap;
use std::time::Duration;

use crate::declared::{DeclaredCeph, DeclaredNetwork, DeclaredNfs};
use crate::device::Device;
use crate::interface::Netdev;
use crate::kernel_log::KernelLog;
use crate::nfs::{NfsClient, NfsModule, NfsServer};
use crate::pcie::{PciePath, UnboundPciFunction};
use crate::report::HostIdentity;
use crate::sample::Samples;
use crate::{Reading, Sample};

#[derive(Clone, Debug, Default)]
pub struct Snapshot {
    /// Monotonic time since the collector started. Every window and hold runs on this clock.
    pub now: Duration,
    /// Seconds since the Unix epoch, for display and for what outlives the process.
    pub time: u64,
    pub host: HostIdentity,
    pub uptime: Option<Duration>,
    /// Changes with each boot.
    pub boot_id: Option<String>,
    /// Whether the list of RDMA devices can be trusted. With no driver loaded it is present and empty.
    pub listing: Reading<()>,
    /// Sorted by name.
    pub devices: Vec<Device>,
    /// Devices that exist and are not watched.
    pub excluded: Vec<String>,
    /// By the address of the adapter's physical function.
    pub pcie: BTreeMap<String, Sample<PciePath>>,
    pub unbound_functions: Sample<Vec<UnboundPciFunction>>,
    /// Whether the list of IPoIB interfaces can be trusted.
    pub interface_listing: Reading<()>,
    pub interfaces: BTreeMap<String, Netdev>,
    pub nfs: Sample<NfsClient>,
    pub nfsd: Sample<NfsServer>,
    pub nfs_module: Sample<NfsModule>,
    pub declared_network: Sample<DeclaredNetwork>,
    pub declared_nfs: Sample<DeclaredNfs>,
    pub declared_ceph: Sample<DeclaredCeph>,
    pub kernel_log: Sample<KernelLog>,
    pub subnet: crate::subnet::Sweeps,
    /// What every source delivered. The fields above arrange the same data by entity.
    pub samples: Samples,
    pub collectors: Vec<CollectorHealth>,
}

/// What the host says of itself.
#[derive(Clone, Debug, Default)]
pub struct HostFacts {
    pub identity: HostIdentity,
    pub uptime: Option<Duration>,
    pub boot_id: Option<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct CollectorHealth {
    pub collector: &'static str,
    /// The device, function or interface; empty for a collector of the whole host.
    pub target: String,
    pub outcome: Reading<()>,
    /// Many hosts lack this source, so its absence is not reported.
    pub optional: bool,
    pub duration: Duration,
    /// Time since the last read that finished; None before the first.
    pub age: Option<Duration>,
}
