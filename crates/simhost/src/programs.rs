//! What programs need in order to use RDMA: device nodes, libraries and locked memory.

use fabricwatch_model::platform::drivers::DRIVERS;
use fabricwatch_model::tree::{Node, Tree};
use fabricwatch_wire::REPLIES;

use crate::Host;
use crate::sysfs::Dir;

const LIBRARIES: &str = "/usr/lib64";

/// By default the host has libibverbs with its providers and tools, and nobody's locked memory is limited.
#[derive(Clone, Debug, Default)]
pub struct Programs {
    /// `ib_uverbs` is not loaded.
    pub no_module: bool,
    /// We run in a container that has its own `/dev`.
    pub in_container: bool,
    /// Of each process that has queue pairs.
    pub memory: Memory,
    /// Starts slurmd, as root.
    pub slurmd: Option<Memory>,
}

/// A process's locked memory, in KiB.
#[derive(Clone, Copy, Debug, Default)]
pub struct Memory {
    pub limit: Option<u64>,
    pub pinned: u64,
    pub has_ipc_lock: bool,
}

pub(crate) fn write(host: &Host, tree: &mut Tree) {
    if host.roce.silent {
        return;
    }
    let programs = &host.programs;
    tree.line(format!("{REPLIES}/sees-host-files"), !programs.in_container);
    let adapters = host.adapters.iter().filter(|adapter| adapter.registered && !programs.no_module);
    for (number, adapter) in (0..).zip(adapters) {
        Dir::new(tree, format!("/sys/class/infiniband_verbs/uverbs{number}"))
            .put("ibdev", &adapter.name)
            .put("dev", format_args!("231:{}", 192 + number));
        if !programs.in_container {
            tree.insert(format!("/dev/infiniband/uverbs{number}"), Node::File(Vec::new()));
        }
    }
    tree.line("/usr/bin/ibv_devinfo", "");
    tree.line(format!("{LIBRARIES}/libibverbs.so.1"), "");
    for provider in DRIVERS.iter().map(|driver| driver.providers()[0]) {
        tree.line(format!("{LIBRARIES}/libibverbs/lib{provider}-rdmav34.so"), "");
        tree.line(format!("/etc/libibverbs.d/{provider}.driver"), format_args!("driver {provider}"));
    }

    for (pid, (_, name, _)) in (4000..).zip(&host.roce.processes) {
        write_process(tree, pid, name, programs.memory);
    }
    if let Some(memory) = programs.slurmd {
        tree.line("/usr/sbin/slurmd", "");
        tree.line("/sys/fs/cgroup/system.slice/slurmd.service/cgroup.procs", 900);
        write_process(tree, 900, "slurmd", Memory { has_ipc_lock: true, ..memory });
    }
}

fn write_process(tree: &mut Tree, pid: u32, name: &str, memory: Memory) {
    let limit = memory.limit.map_or("unlimited".into(), |kib| (kib * 1024).to_string());
    let (pinned, capabilities) = (memory.pinned, u64::from(memory.has_ipc_lock) << 14);
    Dir::new(tree, format!("/proc/{pid}"))
        .put("limits", format_args!("Max locked memory         {limit:<20} {limit:<20} bytes     "))
        .put("uid_map", "         0          0 4294967295")
        .put(
            "status",
            format_args!(
                "Name:\t{name}\nPPid:\t1\nVmLck:\t       0 kB\nVmPin:\t{pinned:>8} kB\nCapEff:\t{capabilities:016x}"
            ),
        );
}
