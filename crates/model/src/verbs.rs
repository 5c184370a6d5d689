//! What RDMA netlink and verbs know about a device.

use std::collections::{BTreeMap, BTreeSet};
use std::net::SocketAddr;

use serde::{Deserialize, Serialize};

/// Objects in use, under the kernel's names: `pd`, `cq`, `qp`, `cm_id`, `mr`, `ctx` and `srq`.
pub type Resources = BTreeMap<String, u64>;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Owner {
    Process(u32),
    /// A kernel module, such as `rpcrdma`.
    Module(String),
    /// A process outside our PID namespace.
    Hidden,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct QueuePair {
    /// `RC`, `UD` and so on.
    pub kind: &'static str,
    /// `RTS`, `ERR` and so on.
    pub state: &'static str,
    pub owner: Owner,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct QueuePairs {
    /// By type and state.
    pub states: BTreeMap<(&'static str, &'static str), u64>,
    /// By kind of owner (`process`, `module` or `other`) and its name. Only the largest are named.
    pub owners: BTreeMap<(&'static str, String), u64>,
    /// The ids of all processes that have any.
    pub processes: BTreeSet<u32>,
}

/// An RDMA-CM identifier in the state LISTEN.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Listener {
    /// None for a native InfiniBand address.
    pub address: Option<SocketAddr>,
    pub owner: Owner,
}

impl Listener {
    /// The NFS client's half of `rpcrdma` never listens.
    pub fn is_nfsd(&self) -> bool {
        matches!(&self.owner, Owner::Module(name) if name == "rpcrdma" || name == "svcrdma")
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Verbs {
    /// The most that the device can have, under the names of [`Resources`].
    pub limits: Resources,
    pub ports: BTreeMap<u32, VerbsPort>,
}

/// In bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct VerbsPort {
    pub active_mtu: u32,
    pub max_mtu: u32,
}

/// How often each event has come since we began to listen, by port. Port 0 is the device itself.
pub type EventCounts = BTreeMap<(u32, AsyncEvent), u64>;

/// The asynchronous events that reach everyone who has the device open.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum AsyncEvent {
    DeviceFatal,
    SpeedChange,
    PortActive,
    PortError,
    LidChange,
    PkeyChange,
    SmChange,
    ClientReregister,
    GidChange,
}

impl AsyncEvent {
    pub const OF_DEVICE: [Self; 2] = [Self::DeviceFatal, Self::SpeedChange];
    pub const OF_PORT: [Self; 7] = [
        Self::PortActive,
        Self::PortError,
        Self::LidChange,
        Self::PkeyChange,
        Self::SmChange,
        Self::ClientReregister,
        Self::GidChange,
    ];

    /// From `enum ibv_event_type`.
    pub fn from_code(code: u32) -> Option<Self> {
        Some(match code {
            8 => Self::DeviceFatal,
            9 => Self::PortActive,
            10 => Self::PortError,
            11 => Self::LidChange,
            12 => Self::PkeyChange,
            13 => Self::SmChange,
            17 => Self::ClientReregister,
            18 => Self::GidChange,
            20 => Self::SpeedChange,
            _ => return None,
        })
    }

    pub fn as_str(self) -> &'static str {
        match self {
            Self::DeviceFatal => "device_fatal",
            Self::SpeedChange => "speed_change",
            Self::PortActive => "port_active",
            Self::PortError => "port_error",
            Self::LidChange => "lid_change",
            Self::PkeyChange => "pkey_change",
            Self::SmChange => "sm_change",
            Self::ClientReregister => "client_reregister",
            Self::GidChange => "gid_change",
        }
    }
}
