//! The NFS server, and the module that gives client and server their RDMA transport.

use fabricwatch_model::Snapshot;
use fabricwatch_model::nfs::RpcRdma;

use crate::table::Writer;

pub fn write(out: &mut Writer, snapshot: &Snapshot) {
    let mut server = out.single("NFS server", snapshot.nfsd.get());
    server.row("fabric_nfsd_threads", "Server threads.", |server| server.threads);
    server.row("fabric_nfsd_calls_total", "Calls served.", |server| server.calls);
    server.row("fabric_nfsd_read_bytes_total", "Bytes read for clients.", |server| {
        server.bytes.map(|(read, _)| read)
    });
    server.row("fabric_nfsd_written_bytes_total", "Bytes written for clients.", |server| {
        server.bytes.map(|(_, written)| written)
    });
    server.rows(
        "fabric_nfsd_rdma_total",
        ["counter"],
        "A counter of the kernel's NFS over RDMA server, svc_rdma.",
        |server, out| {
            server.rdma.iter().for_each(|(name, value)| out.add([name], *value));
        },
    );

    let listeners = snapshot.nfsd.get().into_iter().flat_map(|server| &server.listeners);
    let mut listeners = out.table("NFS listeners", ["transport", "port"], listeners, |(transport, port)| {
        [transport.clone(), port.to_string()]
    });
    listeners.row("fabric_nfsd_listener_info", "A listener in the server's portlist.", |_| true);

    let mut module = out.single("NFS over RDMA", snapshot.nfs_module.get());
    module.info(
        "fabric_nfs_module_info",
        ["state"],
        "The state of the rpcrdma module: loaded, installed, dummy or missing.",
        |module| {
            let state = match module.rpcrdma {
                RpcRdma::Loaded => "loaded",
                RpcRdma::Installed { .. } => "installed",
                RpcRdma::Dummy => "dummy",
                RpcRdma::Missing => "missing",
            };
            Some([state.to_owned()])
        },
    );
}
