//! What ceph.conf asks of RDMA.

use super::Unreadable;
use crate::{Intent, Source};

/// Ceph also takes settings from its monitors' database, so finding none here does not prove that it avoids RDMA.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct DeclaredCeph {
    /// One for each set of options with which some messenger selects RDMA, the confirmed ones first.
    pub rdma: Vec<CephRdma>,
    pub unreadable: Vec<Unreadable>,
}

/// The options that some of Ceph's programs share. None stands for Ceph's default.
#[derive(Clone, Debug, PartialEq)]
pub struct CephRdma {
    /// Who uses them: `osd.3`, or a whole kind such as `osd` or `client`.
    pub users: Vec<String>,
    /// True if one of `users` is a client, or a daemon that systemd starts on this host. False if the host shows no
    /// Ceph daemon at all: the options may then be meant for other hosts that share the file.
    pub confirmed: bool,
    /// The line that selects RDMA for the public network.
    pub public: Option<Source>,
    /// The line that selects RDMA for the cluster network, which only OSDs use.
    pub cluster: Option<Source>,
    /// `ms_async_rdma_device_name`. By default the first device, whatever its state.
    pub device: Option<Intent<String>>,
    /// `ms_async_rdma_port_num`, by default 1.
    pub port: Option<Intent<u32>>,
    /// `ms_async_rdma_gid_idx`, by default 0.
    pub gid_index: Option<Intent<u32>>,
    /// `ms_async_rdma_local_gid` as written. Ceph wants all eight groups. Only builds with the legacy
    /// experimental verbs use it and `roce_version`.
    pub local_gid: Option<Intent<String>>,
    /// `ms_async_rdma_roce_ver`: 0 is RoCE v1, 1 (the default) is v2, and 2 is v1.5.
    pub roce_version: Option<Intent<u32>>,
    /// `ms_async_rdma_cm`, by default false: whether the RDMA connection manager sets up connections.
    pub connection_manager: Option<Intent<bool>>,
    /// `ms_async_rdma_type`: `ib` (the default, also for RoCE) or `iwarp`.
    pub rdma_type: Option<Intent<String>>,
}
