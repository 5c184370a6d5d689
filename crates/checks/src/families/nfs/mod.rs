//! NFS over RDMA, on the client and the server.

mod expected;
mod hooks;
mod nfs_mount_missing;
mod nfs_rdma_errors;
mod nfs_rdma_fallback;
mod nfs_rdma_unavailable;
mod nfs_server_unreachable;
mod nfs_slow;
mod nfs_stale;
mod nfs_transport_stalled;
mod nfsd_rdma_listener_missing;

use std::collections::HashMap;

use fabricwatch_model::declared::Transport;
use fabricwatch_model::nfs::{Connection, Mount, NfsClient};

pub(super) use self::nfsd_rdma_listener_missing::is_stopped as is_server_stopped;
use crate::prelude::*;

pub const FAMILY: Family = Family {
    name: "nfs",
    title: "NFS",
    checks: &[
        &nfs_rdma_unavailable::CHECK,
        &nfs_rdma_fallback::CHECK,
        &nfs_mount_missing::CHECK,
        &nfs_transport_stalled::CHECK,
        &nfs_server_unreachable::CHECK,
        &nfs_rdma_errors::CHECK,
        &nfs_stale::CHECK,
        &nfs_slow::CHECK,
        &nfsd_rdma_listener_missing::CHECK,
    ],
    hooks: || Box::new(hooks::NfsHooks),
};

/// The subjects that are no mount points.
const SERVER: &str = "nfsd";
const MODULE: &str = "rpcrdma";
const NO_MOUNT: &str = "no NFS mount";

fn service(name: &str) -> Subject {
    Subject::new(Kind::Service, name)
}

/// Marks a fault as one of NFS over RDMA, so that a missing module or a dead port can be named as its cause.
fn over_rdma(fault: &mut Verdict) -> &mut Verdict {
    fault
        .depends_on(Dependency::Subject(Kind::Service, MODULE.into()))
        .depends_on(Dependency::AnyPort)
        .with("transport", "rdma")
}

fn client<'a>(cx: &Context<'a>, out: &mut Verdicts) -> Option<&'a NfsClient> {
    out.need_all("mounts", cx.snapshot.nfs.read())
}

/// Each mount as a subject on its port. Many mounts share few addresses, so each port is looked up once.
fn subjects<'a>(
    cx: &Context<'a>,
    client: &'a NfsClient,
) -> impl Iterator<Item = (Subject, &'a Mount)> + use<'a> {
    let (snapshot, mut ports) = (cx.snapshot, HashMap::new());
    // If an adapter has gone, the one port that remains may not be the one that the mount was using.
    let all_seen = cx.baseline.adapters.iter().all(|adapter| adapter.present)
        && snapshot.devices.iter().all(|device| device.adapter.get().is_some());
    client.mounts.iter().map(move |mount| {
        let has_address = |port: &PortView| {
            mount.client_address.is_some_and(|own| snapshot.addresses_of(*port).contains(&own))
        };
        let find = || snapshot.port_under(mount).filter(|port| all_seen || has_address(port));
        let port = ports.entry((mount.client_address, mount.transport)).or_insert_with(find);
        let subject = Subject::on(Kind::Mount, mount.subject(), *port);
        (Subject { server: server_of(&mount.export), ..subject }, mount)
    })
}

/// The name under which a mount's own counters are kept. Bind mounts share theirs.
fn counted_at(mount: &Mount) -> String {
    mount.counted_at.clone().unwrap_or_else(|| mount.subject())
}

/// `nfs1` of `nfs1:/data`.
fn server_of(export: &str) -> Option<String> {
    export.split_once(":/").map(|(server, _)| server.to_owned()).filter(|server| !server.is_empty())
}

fn connection<'a>(client: &'a NfsClient, mount: &Mount) -> Reading<&'a Connection> {
    let connection = mount.connection.and_then(|index| client.connections.get(index));
    connection.map_or(Reading::absent("the kernel shows no transport statistics for it"), Reading::Present)
}

/// Groups the findings of all mounts on one connection, so that its fault pages once.
fn about<'a>(finding: &'a mut Verdict, connection: &Connection) -> &'a mut Verdict {
    let shared = format!(
        "every NFS {} mount of {} over {}",
        connection.version,
        connection.server,
        name(connection.transport)
    );
    if connection.transport == Transport::Rdma {
        over_rdma(finding);
    }
    finding.with("transport", connection.transport.as_str()).affects(shared)
}

fn name(transport: Transport) -> String {
    transport.as_str().to_uppercase()
}

/// The command that makes a mount as its file asks, where the file has one.
fn mount_command(mountpoint: &str, source: &Source) -> Option<String> {
    let Source::File { path, .. } = source else { return None };
    if path.ends_with("fstab") {
        return Some(format!("mount {}", shell(mountpoint)));
    }
    // A drop-in lies in `NAME.mount.d`.
    let unit =
        path.split('/').map(|part| part.trim_end_matches(".d")).find(|part| part.ends_with(".mount"))?;
    Some(format!("systemctl start {}", text::shell_operand(unit)))
}
