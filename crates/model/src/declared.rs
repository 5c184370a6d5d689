//! What the host's own files say it should look like.

use serde::{Deserialize, Serialize};

use crate::{Intent, Source};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum IpoibMode {
    Datagram,
    Connected,
}

impl IpoibMode {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Datagram => "datagram",
            Self::Connected => "connected",
        }
    }
}

/// An NFS transport, without its address family.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Transport {
    Rdma,
    Tcp,
    Udp,
}

impl Transport {
    /// Reads a netid, such as `rdma6`. RPC over TLS is TCP.
    pub fn parse(netid: &str) -> Option<Self> {
        match netid.trim_end_matches('6') {
            "rdma" => Some(Self::Rdma),
            "tcp" | "tcp-with-tls" => Some(Self::Tcp),
            "udp" => Some(Self::Udp),
            _ => None,
        }
    }

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Rdma => "rdma",
            Self::Tcp => "tcp",
            Self::Udp => "udp",
        }
    }
}

/// What the network configuration asks of one interface. Its own file outranks openib.conf.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct DeclaredInterface {
    pub mode: Option<Intent<IpoibMode>>,
    pub mtu: Option<Intent<u32>>,
    /// Whether it is started at boot.
    pub at_boot: Option<Intent<bool>>,
    /// Where it is given a static address.
    pub addressed: Option<Source>,
}

/// An NFS mount in fstab, a mount unit or an automount map.
#[derive(Clone, Debug, PartialEq)]
pub struct DeclaredMount {
    pub mountpoint: String,
    /// `server:/path`.
    pub export: String,
    /// The transport that mount.nfs asks the kernel for, if anything names one.
    pub transport: Option<Intent<Transport>>,
    /// False for `noauto`, automounts and units that nothing starts.
    pub at_boot: bool,
    pub source: Source,
}

/// A file that exists and could not be read or understood.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Unreadable {
    pub path: String,
    pub reason: String,
    /// We lack the privilege, as is usual for NetworkManager's and netplan's files.
    pub denied: bool,
}

/// The files that configure interfaces.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct DeclaredNetwork {
    pub unreadable: Vec<Unreadable>,
}

impl DeclaredNetwork {
    /// `address` is the hardware address as sysfs prints it.
    pub fn interface(&self, _name: &str, _address: Option<&str>) -> DeclaredInterface {
        DeclaredInterface::default()
    }
}

/// The files that configure the NFS client and server.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct DeclaredNfs {
    /// One per mount point, without wildcard map entries.
    pub mounts: Vec<DeclaredMount>,
    /// The server's files ask for an RDMA listener in so many words: `rdma-port`, `rdma=20049`, `--rdma`.
    pub server_rdma: Option<Source>,
    /// A bare `rdma=y`, which upstream ships as the default and so proves little.
    pub server_rdma_stock: Option<Source>,
    /// The server's files turn the RDMA listener off.
    pub server_rdma_off: Option<Source>,
    /// rdma.conf keeps the module from being loaded at boot, or modprobe.d forbids it.
    pub module_disabled: Option<Source>,
    pub unreadable: Vec<Unreadable>,
}

impl DeclaredNfs {
    /// The transport that was asked for when `export` was mounted on `mountpoint`.
    pub fn requested(&self, _mountpoint: &str, _export: &str) -> Option<Intent<Transport>> {
        None
    }
}
