//! What a program needs in order to use RDMA: a way to open the device, and memory that it may lock.

use std::collections::BTreeMap;

/// What the host's files say about opening its devices. Finding this out opens none of them.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct VerbsAccess {
    /// By the name of each device that has an active port.
    pub devices: BTreeMap<String, Access>,
    /// Signs that programs want RDMA here. They are looked for only when something is missing.
    pub demand: Demand,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Access {
    /// `provider` is None for a driver whose library we do not know, or a libibverbs built on the site.
    Ready {
        node: String,
        provider: Option<String>,
    },
    /// The kernel has `ib_uverbs`, and this driver does not work with it.
    KernelOnlyDriver,
    /// The kernel's side is complete, and the host has no libibverbs. Containers bring their own.
    NoLibrary,
    /// Something is missing in our own sandbox or container, which says nothing about the host.
    Sandboxed,
    Lacks(Missing),
}

#[derive(Clone, Debug, PartialEq)]
pub enum Missing {
    /// `ib_uverbs`.
    Module,
    /// `number` is the major and the minor number.
    Node { path: String, number: Option<(u32, u32)> },
    /// The library through which libibverbs drives this kind of adapter.
    Provider(String),
    /// The library is installed, and no file in `/etc/libibverbs.d` tells libibverbs to load it.
    ProviderEntry(String),
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Demand {
    /// The path of an installed program that runs RDMA jobs, such as `mpirun`.
    pub job_software: Option<String>,
    /// The path of an installed test program, such as `ibv_devinfo`.
    pub tool: Option<String>,
    /// The module for GPUDirect RDMA is loaded.
    pub gpu_direct: bool,
    /// libibverbs is installed. That alone says little, since packages such as tcpdump pull it in.
    pub library: bool,
}

/// The locked-memory limits of the processes that matter to RDMA.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct LockedMemory {
    /// The processes that have queue pairs, except our own.
    pub users: Vec<Process>,
    /// Daemons such as slurmd, whose jobs inherit their limit.
    pub launchers: Vec<Process>,
    /// There are more users or launchers, which `/proc` hides from us.
    pub some_hidden: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Process {
    pub pid: u32,
    pub name: String,
    /// The soft limit in bytes. None is unlimited.
    pub limit: Option<u64>,
    /// In bytes. Memory that is registered for RDMA counts in `VmPin`, while `VmLck` stays 0.
    pub pinned: u64,
    /// It has `CAP_IPC_LOCK`, so the kernel does not apply the limit.
    pub is_exempt: bool,
    /// The systemd unit in which a launcher was found.
    pub unit: Option<&'static str>,
}
