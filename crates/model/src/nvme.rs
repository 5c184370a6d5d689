//! This host's connections to NVMe storage on the network (NVMe over Fabrics).

use std::collections::BTreeMap;
use std::net::IpAddr;

/// The controllers of each subsystem, by the subsystem's name (NQN). A controller is one path to it.
/// Discovery controllers carry no data, and are left out.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct NvmeSubsystems(pub BTreeMap<String, Vec<Controller>>);

#[derive(Clone, Debug, PartialEq)]
pub struct Controller {
    /// Such as `nvme0`.
    pub name: String,
    /// `rdma`, `tcp`, `fc` or `loop`.
    pub transport: String,
    pub state: ControllerState,
    /// As the kernel shows it: `traddr=192.0.2.1,trsvcid=4420`.
    pub address: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ControllerState {
    Live,
    /// It has no connection, and keeps trying until `ctrl_loss_tmo` runs out.
    Connecting,
    /// It is new or being reset, which takes a moment.
    Starting,
    /// It is being deleted, or is dead.
    Ending,
}

impl Controller {
    pub fn is_rdma(&self) -> bool {
        self.transport == "rdma"
    }

    pub fn is_live(&self) -> bool {
        self.state == ControllerState::Live
    }
}

/// One value of a controller's address, such as that of `traddr`.
pub fn address_part<'a>(address: &'a str, key: &str) -> Option<&'a str> {
    address.split(',').find_map(|part| part.strip_prefix(key)?.strip_prefix('='))
}

/// This host's end of a path. The kernel shows it only if the connection was made with `--host-traddr`.
pub fn own_address(address: &str) -> Option<IpAddr> {
    address_part(address, "host_traddr")?.parse().ok()
}
