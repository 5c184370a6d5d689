//! The NFS server.

use fabricwatch_model::nfs::RDMA_PORT;
use fabricwatch_model::tree::Tree;

use crate::sysfs::Dir;

#[derive(Clone, Debug)]
pub struct Nfsd {
    /// Whether there is an RDMA listener beside the TCP one.
    pub rdma: bool,
    pub threads: u32,
    pub calls: u64,
    pub read_bytes: u64,
    pub written_bytes: u64,
}

impl Nfsd {
    pub fn rdma() -> Self {
        Self { rdma: true, threads: 16, calls: 0, read_bytes: 0, written_bytes: 0 }
    }

    pub fn tcp() -> Self {
        Self { rdma: false, ..Self::rdma() }
    }

    pub(crate) fn write(&self, tree: &mut Tree) {
        let Self { threads, calls, read_bytes, written_bytes, .. } = self;
        // Each listener appears twice, for IPv4 and IPv6.
        let rdma = format!("rdma {RDMA_PORT}\n").repeat(if self.rdma { 2 } else { 0 });
        let statistics = format!(
            "rc 0 0 {calls}\nfh 0 0 0 0 0\nio {read_bytes} {written_bytes}\nth {threads} 0{}\n\
             net {calls} 0 {calls} 1\nrpc {calls} 0 0 0 0\nproc4 2 0 {calls}",
            " 0.000".repeat(10)
        );
        Dir::new(tree, "/proc")
            .put("fs/nfsd/portlist", format_args!("{rdma}tcp 2049\ntcp 2049"))
            .put("fs/nfsd/threads", threads)
            .put("net/rpc/nfsd", statistics);
    }
}
