//! A whole host.

use std::collections::BTreeMap;
use std::io;
use std::path::Path;
use std::time::Duration;

use fabricwatch_model::probe::PortProbes;
use fabricwatch_model::tree::{Node, Tree};

use crate::sysfs::Dir;
use crate::{Adapter, Gpu, Interface, Mount, Nfsd, Port, arp, mesh, nfs, roce};

/// The state of the `rpcrdma` module.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Module {
    Loaded,
    /// MLNX_OFED's stand-in, which loads and does nothing.
    Dummy,
    Installed,
    Missing,
}

#[derive(Clone, Debug)]
pub struct Host {
    pub name: String,
    pub kernel: String,
    pub uptime: Duration,
    /// The version of MLNX_OFED. None for the inbox drivers.
    pub ofed: Option<String>,
    pub adapters: Vec<Adapter>,
    pub gpus: Vec<Gpu>,
    pub mounts: Vec<Mount>,
    pub nfsd: Option<Nfsd>,
    pub nvme: Vec<crate::NvmeController>,
    pub rpcrdma: Module,
    /// The kernel log: uptime and text.
    pub log: Vec<(Duration, String)>,
    /// Laid over everything else, by absolute path.
    pub files: BTreeMap<String, Node>,
    pub roce: roce::Roce,
    pub programs: crate::programs::Programs,
    pub routes: arp::Routes,
    /// By port, such as `mlx5_0/1`. They are read only where `[probe]` has peers.
    pub probes: BTreeMap<String, PortProbes>,
}

impl Host {
    pub fn new(adapters: impl IntoIterator<Item = Adapter>) -> Self {
        Self {
            name: "node7".into(),
            kernel: "6.12.0-55.el10.x86_64".into(),
            uptime: Duration::from_secs(12 * 86_400),
            ofed: None,
            adapters: adapters.into_iter().collect(),
            gpus: Vec::new(),
            mounts: Vec::new(),
            nfsd: None,
            nvme: Vec::new(),
            rpcrdma: Module::Loaded,
            log: Vec::new(),
            files: BTreeMap::new(),
            roce: roce::Roce::default(),
            programs: Default::default(),
            routes: arp::Routes::default(),
            probes: BTreeMap::new(),
        }
    }

    /// The first port of the adapter at this position.
    pub fn port(&mut self, adapter: usize) -> &mut Port {
        &mut self.adapters[adapter].ports[0]
    }

    /// The first interface of [`Self::port`].
    pub fn interface(&mut self, adapter: usize) -> &mut Interface {
        &mut self.port(adapter).interfaces[0]
    }

    /// Adds or replaces a file. The path must not lead through a link.
    pub fn file(&mut self, path: &str, content: impl Into<Vec<u8>>) -> &mut Self {
        self.files.insert(path.into(), Node::File(content.into()));
        self
    }

    /// Logs a kernel message at the present uptime.
    pub fn say(&mut self, message: impl Into<String>) -> &mut Self {
        self.log.push((self.uptime, message.into()));
        self
    }

    pub fn tree(&self) -> Tree {
        let mut tree = Tree::default();
        for dir in ["/run", "/usr", "/sys/bus/pci/devices", "/sys/class/infiniband", "/sys/class/net"] {
            tree.insert(dir, Node::Dir);
        }
        let seconds = self.uptime.as_secs_f64();
        Dir::new(&mut tree, "/proc")
            .put("sys/kernel/hostname", &self.name)
            .put("sys/kernel/osrelease", &self.kernel)
            .put("uptime", format_args!("{seconds:.2} {:.2}", seconds * 40.0));
        let records = self.log.iter().enumerate();
        let records = records.map(|(n, (at, text))| format!("4,{n},{},-;{text}\n", at.as_micros()));
        tree.insert("/dev/kmsg", Node::File(records.collect::<String>().into_bytes()));

        // The driver numbers virtual functions after the physical ones.
        let mut next_name = self.adapters.iter().map(|adapter| adapter.index + 1).max().unwrap_or(0);
        for adapter in &self.adapters {
            adapter.write(&mut tree, next_name);
            next_name += adapter.virtual_functions;
        }
        for gpu in &self.gpus {
            gpu.write(&mut tree, &self.adapters[gpu.adapter]);
        }
        self.write_modules(&mut tree);
        nfs::write(&self.mounts, self.uptime, &mut tree);
        crate::nvme::write(&self.nvme, &mut tree);
        if let Some(nfsd) = &self.nfsd {
            nfsd.write(&mut tree);
        }
        roce::write(self, &mut tree);
        crate::programs::write(self, &mut tree);
        arp::write(self, &mut tree);
        mesh::write(self, &mut tree);
        for (path, node) in &self.files {
            tree.insert(path, node.clone());
        }
        tree
    }

    /// See [`crate::write_tree`].
    pub fn write_to(&self, folder: impl AsRef<Path>) -> io::Result<()> {
        crate::write_tree(&self.tree(), folder.as_ref())
    }

    fn write_modules(&self, tree: &mut Tree) {
        let mut load = |name: &str, version: Option<&str>| {
            let mut module = Dir::new(tree, format!("/sys/module/{name}"));
            module.put("initstate", "live").put("taint", if self.ofed.is_some() { "OE" } else { "" });
            if let Some(version) = version {
                module.put("version", version);
            }
        };
        let ofed = self.ofed.as_deref();
        load("ib_core", None);
        if ofed.is_some() {
            load("mlx_compat", ofed);
        }
        for adapter in &self.adapters {
            load(adapter.chip.driver(), ofed.or(adapter.chip.is_mlx4().then_some("4.0-0")));
        }
        match self.rpcrdma {
            Module::Loaded => load("rpcrdma", None),
            Module::Dummy => load("rpcrdma", Some("2.0.1")),
            Module::Installed | Module::Missing => {}
        }
        tree.line("/sys/module/ib_core/parameters/netns_mode", "Y");
        if self.rpcrdma == Module::Loaded {
            let mut statistics = Dir::new(tree, "/proc/sys/sunrpc/svc_rdma");
            let calls = self.nfsd.as_ref().map_or(0, |nfsd| nfsd.calls);
            for (name, value) in
                [("read", calls / 4), ("recv", calls), ("sq_starve", 0), ("write", calls / 2)]
            {
                statistics.put(format_args!("rdma_stat_{name}"), value);
            }
        }

        let base = if ofed.is_some() { "extra/mlnx-ofa_kernel" } else { "kernel" };
        let core = format!("{base}/drivers/infiniband/core/ib_core.ko.xz");
        let mut modules = format!("{core}:");
        if self.rpcrdma != Module::Missing {
            modules += &format!("\n{base}/net/sunrpc/xprtrdma/rpcrdma.ko.xz: {core}");
        }
        tree.line(format!("/lib/modules/{}/modules.dep", self.kernel), modules);
    }
}
