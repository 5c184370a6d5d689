//! NFS over RDMA, on the client and the server.

mod nfs_mount_missing;
mod nfs_rdma_errors;
mod nfs_rdma_fallback;
mod nfs_rdma_unavailable;
mod nfs_transport_stalled;
mod nfsd_rdma_listener_missing;

use std::collections::HashMap;

use fabricwatch_model::declared::Transport;
use fabricwatch_model::nfs::{Connection, Mount, NfsClient};

pub use nfs_rdma_fallback::files_allow_tcp;
pub use nfsd_rdma_listener_missing::serves_rdma;

use crate::prelude::*;

pub const CHECKS: &[&Check] = &[
    &nfs_rdma_unavailable::CHECK,
    &nfs_rdma_fallback::CHECK,
    &nfs_mount_missing::CHECK,
    &nfs_transport_stalled::CHECK,
    &nfs_rdma_errors::CHECK,
    &nfsd_rdma_listener_missing::CHECK,
];

/// The subjects that are no mount points.
pub const SERVER: &str = "nfsd";
pub const MODULE: &str = "rpcrdma";
const NO_MOUNT: &str = "no NFS mount";

fn client<'a>(cx: &Context<'a>, out: &mut Verdicts) -> Option<&'a NfsClient> {
    out.need_all("mounts", cx.snapshot.nfs.read())
}

/// Each mount as a subject on its port. Many mounts share few addresses, so each port is looked up once.
fn subjects<'a>(
    cx: &Context<'a>,
    client: &'a NfsClient,
) -> impl Iterator<Item = (Subject, &'a Mount)> + use<'a> {
    let (snapshot, mut ports) = (cx.snapshot, HashMap::new());
    client.mounts.iter().map(move |mount| {
        let port = ports
            .entry((mount.client_address, mount.transport))
            .or_insert_with(|| snapshot.port_under(mount));
        (Subject::on(mount.subject(), *port), mount)
    })
}

fn connection<'a>(client: &'a NfsClient, mount: &Mount) -> Reading<&'a Connection> {
    let connection = mount.connection.and_then(|index| client.connections.get(index));
    connection.map_or(Reading::absent("the kernel shows no transport statistics for it"), Reading::Present)
}

/// One fault of a connection is one page, however many mounts it has.
fn about<'a>(
    finding: &'a mut fabricwatch_model::Finding,
    connection: &Connection,
) -> &'a mut fabricwatch_model::Finding {
    let shared = format!(
        "every NFS {} mount of {} over {}",
        connection.version,
        connection.server,
        name(connection.transport)
    );
    finding.with("transport", connection.transport.as_str()).with(SHARED, shared)
}

fn name(transport: Transport) -> String {
    transport.as_str().to_uppercase()
}
