//! Short names for the sources that checks read, and for those that are read together.

use fabricwatch_model::SourceId;
use fabricwatch_model::declared::{DeclaredCeph, DeclaredNetwork, DeclaredNfs};
use fabricwatch_model::device::{DeviceList, Identity, PortDetails, PortStates};
use fabricwatch_model::ethernet::{Settings, Statistics};
use fabricwatch_model::gpu::{AcsPorts, GpuLinks, Gpus};
use fabricwatch_model::health::{IpoibStatistics, LinkDownReason, Reporters, Temperatures};
use fabricwatch_model::interface::{Interface, InterfaceList};
use fabricwatch_model::kernel_log::KernelLog;
use fabricwatch_model::link::Link;
use fabricwatch_model::nfs::{NfsClient, NfsModule, NfsServer};
use fabricwatch_model::pcie::{PciePath, UnboundPciFunction};
use fabricwatch_model::probe::PortProbes;
use fabricwatch_model::snapshot::HostFacts;
use fabricwatch_model::subnet::Topology;
use fabricwatch_model::transceiver::Transceiver;
use fabricwatch_model::verbs::{EventCounts, Listener, QueuePairs, Verbs};

pub const HOST: SourceId = SourceId::of::<HostFacts>();
pub const DEVICE_LIST: SourceId = SourceId::of::<DeviceList>();
pub const IDENTITY: SourceId = SourceId::of::<Identity>();
pub const PORT_STATES: SourceId = SourceId::of::<PortStates>();
pub const PORT_DETAILS: SourceId = SourceId::of::<PortDetails>();
pub const VERBS: SourceId = SourceId::of::<Verbs>();
pub const VERBS_EVENTS: SourceId = SourceId::of::<EventCounts>();
pub const LISTENERS: SourceId = SourceId::of::<Vec<Listener>>();
pub const QUEUE_PAIRS: SourceId = SourceId::of::<QueuePairs>();
pub const VERBS_ACCESS: SourceId = SourceId::of::<fabricwatch_model::programs::VerbsAccess>();
pub const LOCKED_MEMORY: SourceId = SourceId::of::<fabricwatch_model::programs::LockedMemory>();
pub const PARTITIONS: SourceId = SourceId::of::<fabricwatch_model::device::Partitions>();
pub const PCIE: SourceId = SourceId::of::<PciePath>();
pub const PCI_BUS: SourceId = SourceId::of::<Vec<UnboundPciFunction>>();
pub const GPUS: SourceId = SourceId::of::<Gpus>();
pub const GPU_LINKS: SourceId = SourceId::of::<GpuLinks>();
pub const ACS: SourceId = SourceId::of::<AcsPorts>();
pub const IPOIB_LIST: SourceId = SourceId::of::<InterfaceList>();
pub const INTERFACE: SourceId = SourceId::of::<Interface>();
pub const NETLINK: SourceId = SourceId::of::<Link>();
pub const ARP: SourceId = SourceId::of::<Vec<fabricwatch_model::arp::SharedSubnet>>();
pub const ETHERNET_STATISTICS: SourceId = SourceId::of::<Statistics>();
pub const ETHERNET_SETTINGS: SourceId = SourceId::of::<Settings>();
pub const IPOIB_STATISTICS: SourceId = SourceId::of::<IpoibStatistics>();
pub const LINK_DOWN_REASON: SourceId = SourceId::of::<LinkDownReason>();
pub const DEVLINK: SourceId = SourceId::of::<Reporters>();
pub const TEMPERATURE: SourceId = SourceId::of::<Temperatures>();
pub const TRANSCEIVER: SourceId = SourceId::of::<Transceiver>();
pub const NFS_CLIENT: SourceId = SourceId::of::<NfsClient>();
pub const NFS_SERVER: SourceId = SourceId::of::<NfsServer>();
pub const NFS_ANSWERS: SourceId = SourceId::of::<fabricwatch_model::probe::ServerAnswer>();
pub const NFS_MODULE: SourceId = SourceId::of::<NfsModule>();
pub const NVME: SourceId = SourceId::of::<fabricwatch_model::nvme::NvmeSubsystems>();
pub const NETWORK_FILES: SourceId = SourceId::of::<DeclaredNetwork>();
pub const NFS_FILES: SourceId = SourceId::of::<DeclaredNfs>();
pub const CEPH_FILES: SourceId = SourceId::of::<DeclaredCeph>();
pub const KERNEL_LOG: SourceId = SourceId::of::<KernelLog>();
pub const PROBES: SourceId = SourceId::of::<PortProbes>();
pub const SWITCHES: SourceId = SourceId::of::<Vec<fabricwatch_model::subnet::switch::SwitchSurvey>>();
pub const SWEEP: SourceId = SourceId::of::<Vec<Topology>>();

/// What the snapshot joins into its devices, their ports, and the interfaces of those.
pub const PORTS: &[SourceId] =
    &[DEVICE_LIST, IDENTITY, PORT_STATES, PORT_DETAILS, IPOIB_LIST, INTERFACE, NETLINK];
