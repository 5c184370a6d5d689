//! The host's GPUs: where they sit on the PCI bus, and what lies between them and the adapters.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::pcie::PciePath;
use crate::platform::pci::PciId;
use crate::{Reading, Snapshot};

/// A root port, and the upstream port of a switch below it.
const BRIDGES_TO_A_SWITCH: usize = 2;

#[derive(Clone, Debug, PartialEq)]
pub struct Gpu {
    pub address: String,
    /// Its directory in sysfs.
    pub dir: String,
    pub id: PciId,
    /// Its class is VGA, as that of a card for desktops is. Cards for servers have other classes.
    pub is_graphics_card: bool,
    /// Its data goes to the processor over a link of its own, as on GH200 and GB200, and not over PCIe.
    pub has_processor_link: bool,
    pub driver: Option<String>,
    pub numa_node: Option<u32>,
    /// The addresses of the bridges above it, the root port first.
    pub bridges: Vec<String>,
}

impl Gpu {
    pub fn is_passed_to_guest(&self) -> bool {
        self.driver.as_deref().is_some_and(|driver| driver.contains("vfio") || driver == "pci-stub")
    }

    /// How many bridges the GPU shares with a device that sits below `bridges`. None unless they share a PCIe switch.
    pub fn shared_bridges(&self, bridges: &[&str]) -> Option<usize> {
        let shared = self.bridges.iter().zip(bridges).take_while(|(own, other)| own == *other).count();
        (shared >= BRIDGES_TO_A_SWITCH).then_some(shared)
    }

    /// The downstream switch ports that traffic crosses from the GPU to a device below `bridges`. Empty without a
    /// shared switch. Below a root port, bridges alternate between upstream and downstream ports.
    pub fn ports_towards<'a>(&'a self, bridges: &[&'a str]) -> Vec<&'a str> {
        let Some(shared) = self.shared_bridges(bridges) else { return Vec::new() };
        let both =
            self.bridges.iter().map(String::as_str).enumerate().chain(bridges.iter().copied().enumerate());
        both.filter(|(depth, _)| *depth >= shared && depth % 2 == 0).map(|(_, port)| port).collect()
    }

    pub fn distance(&self, adapter: &PciePath) -> Distance {
        match self.numa_node.zip(adapter.numa_node) {
            _ if self.shared_bridges(&adapter.bridges()).is_some() => Distance::SameSwitch,
            Some((own, other)) if own == other => Distance::SameNumaNode,
            Some(_) => Distance::OtherNumaNode,
            None => Distance::NoSharedSwitch,
        }
    }
}

/// From a GPU to an adapter, the shortest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Distance {
    SameSwitch,
    SameNumaNode,
    /// The kernel names no NUMA node, as on a host that has only one.
    NoSharedSwitch,
    OtherNumaNode,
}

impl Distance {
    pub fn words(self) -> &'static str {
        match self {
            Self::SameSwitch => "same PCIe switch",
            Self::SameNumaNode => "same NUMA node",
            Self::NoSharedSwitch => "no shared PCIe switch",
            Self::OtherNumaNode => "other NUMA node",
        }
    }
}

/// The GPUs that are nearest to an adapter. There are several if they are equally near.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct NearestGpus {
    pub pci_addresses: Vec<String>,
    pub distance: Distance,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Gpus {
    /// Sorted by address.
    pub all: Vec<Gpu>,
    /// The processor, the firmware or a GPU's bridges say that this is a virtual machine.
    pub in_virtual_machine: bool,
    /// The GPUs whose every memory address the IOMMU translates, which it does not under `iommu=pt`.
    pub translated: Vec<String>,
    /// NVIDIA's driver runs a GPU, but no module is loaded that gives adapters access to GPU memory.
    pub lacks_peer_memory: bool,
}

impl Gpus {
    pub fn nearest(&self, adapter: &PciePath) -> Option<NearestGpus> {
        let bridges = adapter.bridges();
        let rank = |gpu: &Gpu| (gpu.distance(adapter), std::cmp::Reverse(gpu.shared_bridges(&bridges)));
        let best = self.all.iter().map(rank).min()?;
        let nearest = self.all.iter().filter(|gpu| rank(gpu) == best);
        Some(NearestGpus {
            pci_addresses: nearest.map(|gpu| gpu.address.clone()).collect(),
            distance: best.0,
        })
    }

    /// The GPUs that the host itself uses.
    pub fn own(&self) -> impl Iterator<Item = &Gpu> {
        self.all.iter().filter(|gpu| !gpu.is_passed_to_guest())
    }
}

/// The PCIe links from one GPU up to the first switch that it shares with an adapter, or else to its root port.
#[derive(Clone, Debug, PartialEq)]
pub struct GpuLinks(pub PciePath);

/// The control word of a port's Access Control Services. It is 0 for a port that has none.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct AcsControl(pub u16);

impl AcsControl {
    /// The bits that `lspci` calls ReqRedir and CmpltRedir.
    pub const REDIRECTS: u16 = 0x000c;

    pub fn redirects(self) -> bool {
        self.0 & Self::REDIRECTS != 0
    }
}

/// The switch ports between GPUs and adapters, by address.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct AcsPorts(pub BTreeMap<String, Reading<AcsControl>>);

impl PciePath {
    /// The addresses of the bridges above the adapter, the root port first.
    pub fn bridges(&self) -> Vec<&str> {
        self.functions.iter().skip(1).rev().map(|bridge| bridge.address.as_str()).collect()
    }
}

impl Snapshot {
    pub fn gpus(&self) -> Reading<&Gpus> {
        self.samples.read("")
    }

    pub fn nearest_gpus(&self, adapter: &PciePath) -> Option<NearestGpus> {
        self.gpus().ok()?.nearest(adapter)
    }
}
