//! One module for each kernel interface, and the order in which they are read.

mod arp;
mod device;
mod devlink;
mod ethtool;
pub mod gpu;
pub mod host_facts;
mod host_files;
mod interface;
mod inventory;
pub mod kernel_log;
mod link;
pub mod mesh;
mod netlink;
pub mod nfs;
mod nvme;
mod pci_bus;
mod pcie;
mod physical_layer;
mod programs;
mod queue_pairs;
mod rdma_resources;
pub mod subnet;
mod temperature;
mod transceiver;
mod verbs;
mod verbs_events;

use crate::schedule::{Stage, scheduled};

/// Every source. Put a new one into any stage after those whose data names its targets.
pub fn stages() -> Vec<Stage> {
    vec![
        vec![
            scheduled::<host_facts::HostSource>(),
            scheduled::<inventory::DeviceListSource>(),
            scheduled::<nfs::ClientSource>(),
            scheduled::<nfs::ServerSource>(),
            scheduled::<nvme::NvmeSource>(),
            scheduled::<kernel_log::KernelLogSource>(),
            scheduled::<mesh::MemberSource>(),
        ],
        vec![
            scheduled::<device::IdentitySource>(),
            scheduled::<pci_bus::PciBusSource>(),
            scheduled::<inventory::IpoibListSource>(),
            scheduled::<netlink::NetlinkSource>(),
            scheduled::<nfs::ModuleSource>(),
            scheduled::<nfs::AnswerSource>(),
            scheduled::<host_files::NfsFiles>(),
        ],
        vec![scheduled::<device::StateSource>()],
        vec![scheduled::<device::DetailSource>()],
        vec![scheduled::<pcie::PcieSource>(), scheduled::<interface::InterfaceSource>()],
        vec![scheduled::<interface::BondMemberSource>(), scheduled::<gpu::GpuSource>()],
        vec![
            scheduled::<host_files::NetworkFiles>(),
            scheduled::<host_files::CephFiles>(),
            scheduled::<gpu::GpuLinkSource>(),
            scheduled::<gpu::AcsSource>(),
            scheduled::<rdma_resources::ResourceSource>(),
            scheduled::<rdma_resources::ListenerSource>(),
            scheduled::<queue_pairs::QueuePairSource>(),
            scheduled::<verbs::VerbsSource>(),
            scheduled::<verbs_events::EventSource>(),
            scheduled::<link::LinkSource>(),
            scheduled::<device::PartitionSource>(),
        ],
        // ethtool goes by name, so it is asked only once rtnetlink has shown that the name is the right interface's.
        vec![
            scheduled::<ethtool::StatisticsSource>(),
            scheduled::<ethtool::SettingsSource>(),
            scheduled::<transceiver::TransceiverSource>(),
            scheduled::<physical_layer::LinkDownReasonSource>(),
            scheduled::<physical_layer::IpoibStatisticsSource>(),
            scheduled::<devlink::DevlinkSource>(),
            scheduled::<temperature::TemperatureSource>(),
            scheduled::<mesh::MeshSource>(),
            scheduled::<programs::LockedMemorySource>(),
            // After `verbs`, because opening a device makes the kernel load ib_uverbs if it can.
            scheduled::<programs::VerbsAccessSource>(),
            scheduled::<arp::ArpSource>(),
        ],
        vec![scheduled::<subnet::SubnetSource>(), scheduled::<device::CardSource>()],
        vec![scheduled::<subnet::switches::SwitchSource>()],
    ]
}
