//! NFS mounts, their transports, and the server.

use std::net::{IpAddr, SocketAddr};

use crate::Reading;
use crate::declared::Transport;

/// The port that IANA assigns to NFS over RDMA.
pub const RDMA_PORT: u16 = 20049;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct NfsClient {
    /// One per mount point and namespace. Of stacked mounts, the top one.
    pub mounts: Vec<Mount>,
    /// Mounts of one server and version share a connection, and each of them repeats its statistics.
    pub connections: Vec<Connection>,
    /// Where autofs waits to mount something.
    pub automounts: Vec<String>,
    /// Whether other mount namespaces were searched.
    pub other_namespaces: Reading<()>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Mount {
    pub mountpoint: String,
    /// The inode of the mount namespace, unless it is our own.
    pub namespace: Option<u64>,
    /// `server:/path`.
    pub export: String,
    /// `major:minor`, which mounts of one superblock share.
    pub device_id: Option<String>,
    pub version: String,
    /// The live transport. The kernel does not keep the one that was asked for.
    pub transport: Option<Transport>,
    /// The port that was asked for. The kernel still shows it after the mount has fallen back to TCP.
    pub port: Option<u16>,
    pub server_address: Option<IpAddr>,
    pub client_address: Option<IpAddr>,
    pub age_seconds: Option<u64>,
    /// Bytes read from and written to the server.
    pub bytes: Option<(u64, u64)>,
    pub operations: Vec<Operation>,
    /// None before Linux 5.3, which counts no errors.
    pub results: Option<Results>,
    /// Mounts of one superblock share their counters. This names the mount that reports them, if it is another one.
    pub counted_at: Option<String>,
    /// An index into [`NfsClient::connections`].
    pub connection: Option<usize>,
}

impl Mount {
    pub fn subject(&self) -> String {
        match self.namespace {
            Some(namespace) => format!("{} (mnt:{namespace})", self.mountpoint),
            None => self.mountpoint.clone(),
        }
    }

    /// The address that an RDMA mount connects to. None for a mount of another namespace, which may be on another
    /// network.
    pub fn rdma_listener(&self) -> Option<SocketAddr> {
        let address = self
            .server_address
            .filter(|_| self.transport == Some(Transport::Rdma) && self.namespace.is_none())?;
        // A link-local address means nothing without its interface, which the kernel does not show here.
        if matches!(address, IpAddr::V6(address) if address.is_unicast_link_local()) {
            return None;
        }
        Some((address, self.port.filter(|port| *port != 0).unwrap_or(RDMA_PORT)).into())
    }

    pub fn server(&self) -> &str {
        self.export.split_once(":/").map_or(&self.export, |(server, _)| server)
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Operation {
    pub name: &'static str,
    pub requests: u64,
    pub transmissions: u64,
    pub major_timeouts: u64,
    pub queue_ms: u64,
    pub round_trip_ms: u64,
    pub execute_ms: u64,
    /// Since Linux 5.3. It includes ordinary results, such as "no such file".
    pub errors: Option<u64>,
}

/// How a mount's requests have ended, since it was mounted.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Results {
    /// Of all operations on files and folders, also those that [`Mount::operations`] leaves out.
    pub successes: u64,
    /// Failures of the operations that need nothing but a valid file handle. Neither a missing file nor its
    /// permissions make them fail.
    pub handle_failures: u64,
    /// The size of all replies to those operations. A request that timed out or was never sent adds nothing.
    pub handle_reply_bytes: u64,
}

/// One RPC client: the transports to one server.
#[derive(Clone, Debug, PartialEq)]
pub struct Connection {
    /// The address where it is known, else the name.
    pub server: String,
    pub version: String,
    pub transport: Transport,
    /// Tells apart connections that agree in the three fields above. Usually 0.
    pub ordinal: u32,
    /// One per `nconnect` lane or trunked path.
    pub lanes: Vec<Lane>,
    pub live: Reading<LiveState>,
}

impl Connection {
    pub fn key(&self) -> String {
        format!("{} {} {} {}", self.server, self.version, self.transport.as_str(), self.ordinal)
    }

    /// The sum over all lanes, if every lane has the field.
    pub fn total(&self, field: impl Fn(&Lane) -> Option<u64>) -> Option<u64> {
        self.lanes.iter().try_fold(0u64, |sum, lane| Some(sum.saturating_add(field(lane)?)))
    }
}

/// One `xprt:` line.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Lane {
    pub source_port: u64,
    /// RDMA counts successes and TCP counts attempts too. UDP has none.
    pub connects: Option<u64>,
    pub sends: u64,
    pub receives: u64,
    pub bad_xids: u64,
    /// The backlog's length, added up at each send.
    pub backlog: u64,
    /// In the order of [`RDMA_FIELDS`]. Old kernels print fewer.
    pub rdma: Vec<u64>,
}

/// Fields 11 to 26 of an `xprt: rdma` line. The 27th is always 0.
pub const RDMA_FIELDS: [&str; 16] = [
    "read_chunks",
    "write_chunks",
    "reply_chunks",
    "requested_bytes",
    "replied_bytes",
    "pullup_copies",
    "fixup_copies",
    "hardway_registrations",
    "failed_marshals",
    "bad_replies",
    "nomsg_calls",
    "mrs_recycled",
    "mrs_orphaned",
    "mrs_allocated",
    "local_invalidations",
    "send_context_shortages",
];

impl Lane {
    pub fn rdma_field(&self, name: &str) -> Option<u64> {
        self.rdma.get(RDMA_FIELDS.iter().position(|field| *field == name)?).copied()
    }
}

/// A connection as `/sys/kernel/sunrpc` shows it. Mountstats looks healthy all through an outage.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct LiveState {
    pub connected: u32,
    pub connecting: u32,
    /// Requests that wait for a transport or for a reply.
    pub queued: Option<u64>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct NfsServer {
    /// Transport and port, from `portlist`. Empty while the server is stopped.
    pub listeners: Vec<(String, u16)>,
    pub threads: Option<u64>,
    pub calls: Option<u64>,
    /// Bytes read and written for clients.
    pub bytes: Option<(u64, u64)>,
    /// The live counters of `svc_rdma`.
    pub rdma: Vec<(&'static str, u64)>,
    /// False where `portlist` cannot be seen.
    pub listeners_known: bool,
}

impl NfsServer {
    pub fn rdma_port(&self) -> Option<u16> {
        self.listeners.iter().find(|(transport, _)| transport == "rdma").map(|(_, port)| *port)
    }
}

/// The state of `rpcrdma`, the one module behind both client and server.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum RpcRdma {
    Loaded,
    /// MLNX_OFED built without NFS/RDMA installs one that loads and does nothing.
    Dummy,
    /// Not loaded; `modprobe` would take this file.
    Installed {
        path: String,
    },
    Missing,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct NfsModule {
    pub rpcrdma: RpcRdma,
    /// The running `ib_core` is a vendor's.
    pub ofed: bool,
}
