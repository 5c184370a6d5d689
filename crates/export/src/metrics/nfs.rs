//! The NFS client. Mountstats repeats a superblock's and a connection's figures under each of their
//! mounts; here each appears once, so that sums are true.

use std::time::Duration;

use fabricwatch_model::Snapshot;
use fabricwatch_model::nfs::{Connection, Mount, RDMA_FIELDS};

use crate::table::Writer;
use crate::value::label;

const MOUNT: [&str; 2] = ["mountpoint", "mount_namespace"];

fn mount_labels(mount: &&Mount) -> [String; 2] {
    [mount.mountpoint.clone(), label(mount.namespace)]
}

pub fn write(out: &mut Writer, snapshot: &Snapshot) {
    let connections = snapshot.nfs.get().map_or(&[][..], |client| &client.connections);
    write_mounts(out, snapshot, connections);
    write_superblocks(out, snapshot.mounts());
    write_connections(out, connections);
}

fn write_mounts(out: &mut Writer, snapshot: &Snapshot, connections: &[Connection]) {
    let mut mounts = out.table("NFS mounts", MOUNT, snapshot.mounts(), mount_labels);
    mounts.info(
        "fabric_nfs_mount_info",
        ["transport", "requested_transport", "export", "server", "version", "connection", "counted_at"],
        "A mount, with the transport in use and the one that the host asked for.",
        |mount| {
            let connection = mount.connection.and_then(|index| connections.get(index));
            Some([
                label(mount.transport.map(|transport| transport.as_str())),
                label(snapshot.requested_transport(mount).map(|asked| asked.value.as_str())),
                mount.export.clone(),
                connection.map_or(mount.server(), |connection| &connection.server).to_owned(),
                mount.version.clone(),
                label(connection.map(|connection| connection.ordinal)),
                label(mount.counted_at.as_ref()),
            ])
        },
    );
}

fn write_superblocks(out: &mut Writer, mounts: &[Mount]) {
    let counted = mounts.iter().filter(|mount| mount.counted_at.is_none());
    let mut table = out.table("NFS superblocks", MOUNT, counted.clone(), mount_labels);
    table.row("fabric_nfs_read_bytes_total", "Bytes read from the server.", |mount| {
        mount.bytes.map(|(read, _)| read)
    });
    table.row("fabric_nfs_written_bytes_total", "Bytes written to the server.", |mount| {
        mount.bytes.map(|(_, written)| written)
    });

    // Most mounts never use most operations.
    let operations = counted
        .flat_map(|mount| mount.operations.iter().map(move |operation| (mount, operation)))
        .filter(|(_, operation)| operation.requests > 0 || matches!(operation.name, "READ" | "WRITE"));
    let labels = [MOUNT[0], MOUNT[1], "operation"];
    let mut table = out.table("NFS operations", labels, operations, |(mount, operation)| {
        let [mountpoint, namespace] = mount_labels(mount);
        [mountpoint, namespace, operation.name.to_owned()]
    });
    table.row("fabric_nfs_requests_total", "Requests completed.", |(_, operation)| operation.requests);
    table.row("fabric_nfs_transmissions_total", "Requests sent, repeats included.", |(_, operation)| {
        operation.transmissions
    });
    table
        .row("fabric_nfs_major_timeouts_total", "Major timeouts.", |(_, operation)| operation.major_timeouts);
    table.row(
        "fabric_nfs_errors_total",
        "Requests that returned an error, including ordinary ones such as a missing file.",
        |(_, operation)| operation.errors,
    );
    table.row("fabric_nfs_queue_seconds_total", "Time spent waiting to be sent.", |(_, operation)| {
        Duration::from_millis(operation.queue_ms)
    });
    table.row("fabric_nfs_round_trip_seconds_total", "Time from sending to the reply.", |(_, operation)| {
        Duration::from_millis(operation.round_trip_ms)
    });
    table.row("fabric_nfs_request_seconds_total", "Time from start to finish.", |(_, operation)| {
        Duration::from_millis(operation.execute_ms)
    });
}

fn write_connections(out: &mut Writer, connections: &[Connection]) {
    let labels = ["server", "version", "transport", "connection"];
    let mut table = out.table("NFS connections", labels, connections, |c| {
        [c.server.clone(), c.version.clone(), c.transport.as_str().to_owned(), c.ordinal.to_string()]
    });
    table.row(
        "fabric_nfs_connection_lanes",
        "Transports to the server: one for each nconnect connection or trunked path.",
        |c| c.lanes.len(),
    );
    table.row("fabric_nfs_connection_lanes_connected", "Transports that are connected.", |c| {
        c.live.value().map(|live| live.connected)
    });
    table.row("fabric_nfs_connection_lanes_connecting", "Transports that are trying to connect.", |c| {
        c.live.value().map(|live| live.connecting)
    });
    table.row(
        "fabric_nfs_connection_queued_requests",
        "Requests that wait for a transport or a reply.",
        |c| c.live.value().map(|live| live.queued),
    );
    table.row("fabric_nfs_connection_connects_total", "Connections made. TCP counts attempts too.", |c| {
        c.total(|lane| lane.connects)
    });
    table.row("fabric_nfs_connection_sends_total", "Calls sent.", |c| c.total(|lane| Some(lane.sends)));
    table.row("fabric_nfs_connection_receives_total", "Replies received.", |c| {
        c.total(|lane| Some(lane.receives))
    });
    table.row("fabric_nfs_connection_bad_xids_total", "Replies that matched no call.", |c| {
        c.total(|lane| Some(lane.bad_xids))
    });
    table.row("fabric_nfs_connection_backlog_total", "The backlog's length, added up at each send.", |c| {
        c.total(|lane| Some(lane.backlog))
    });
    table.rows(
        "fabric_nfs_connection_rdma_total",
        ["counter"],
        "An RDMA counter from the xprt line of /proc/self/mountstats.",
        |c, out| {
            for (index, name) in RDMA_FIELDS.into_iter().enumerate() {
                out.add([name], c.total(|lane| lane.rdma.get(index).copied()));
            }
        },
    );
}
