//! What a host is made of, in the form in which hosts are listed and compared. Its JSON form is public.

mod of_snapshot;

use serde::{Deserialize, Serialize};

use crate::report::HostIdentity;

pub const SCHEMA: u32 = 1;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Inventory {
    pub schema: u32,
    pub host: HostIdentity,
    /// Sorted by device and port.
    pub ports: Vec<PortRow>,
    /// Some device, or the list of them, could not be read, so the host may have more ports than these.
    #[serde(default)]
    pub incomplete: bool,
    /// The NFS mounts. None if they could not be read.
    #[serde(default)]
    pub mounts: Option<Vec<MountRow>>,
}

/// One port, with its card and its cable. A value that could not be read, or does not apply, is None.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct PortRow {
    pub device: String,
    pub port: u32,
    /// A virtual function or a subfunction, which is no card of its own. In a guest it is the card, and this is false.
    pub is_virtual: bool,
    pub model: Option<String>,
    pub part_number: Option<String>,
    pub serial_number: Option<String>,
    /// The board id, which NVIDIA calls PSID.
    pub board: Option<String>,
    pub firmware: Option<String>,
    pub driver: Option<String>,
    pub driver_version: Option<String>,
    pub guid: Option<String>,
    pub pci_address: Option<String>,
    pub numa_node: Option<u32>,
    /// Left out on a host without GPUs.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub nearest_gpus: Option<crate::gpu::NearestGpus>,
    /// The slowest link between the card and the root port, such as `16 GT/s x16`.
    pub pcie_link: Option<String>,
    /// `InfiniBand` or `Ethernet`.
    pub link_layer: Option<String>,
    pub active: Option<bool>,
    /// None while the port has no link.
    pub rate_gbps: Option<f64>,
    /// The Ethernet interface or bond under the port, or its first IPoIB interface.
    pub interface: Option<String>,
    /// The interface's MTU, in bytes.
    pub mtu: Option<u32>,
    /// IPoIB's mode: `datagram` or `connected`.
    pub mode: Option<String>,
    /// The InfiniBand partition keys, such as `0xffff`, sorted.
    pub partitions: Option<Vec<String>>,
    /// Under a bond, this and the next two list the cables of its members.
    pub cable_vendor: Option<String>,
    pub cable_part_number: Option<String>,
    pub cable_serial_number: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct MountRow {
    pub mountpoint: String,
    /// `rdma`, `tcp` or `udp`.
    pub transport: Option<String>,
    /// Of NFS, such as `4.2`.
    pub version: Option<String>,
    /// An automounter mounts it when it is used, so its absence on another host means nothing.
    pub on_demand: bool,
}
