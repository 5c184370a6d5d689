//! NFS clients and servers: RDMA against TCP.

use serde_json::json;

use super::findings::faults;
use super::panel::Panel;
use super::{Dashboard, Scope, rate};

const SERVER: &str = "{{instance}} to {{server}} ({{transport}})";

/// A superblock's rate, added up by `labels`, among which may be its mount's transport and server.
fn sum_by(labels: &str, rate: &str) -> String {
    let mounts = "on (job, instance, mountpoint, mount_namespace) group_left (transport, server) \
        fabric_nfs_mount_info{$here}";
    format!("sum by ({labels}) ({rate} * {mounts})")
}

/// The mean of a time for each read and write, by `labels`. An idle mount has none.
fn mean(labels: &str, name: &str) -> String {
    let sum = |name| sum_by(labels, &rate(name, r#", operation=~"READ|WRITE""#));
    format!("{} / ({} > 0)", sum(name), sum("nfs_requests"))
}

fn round_trip_by_server() -> Panel {
    Panel::graph("Round trip by server", "The mean time from sending a read or a write to its reply.", "s")
        .query(&mean("server, operation", "nfs_round_trip_seconds"), "{{server}} {{operation}}")
}

/// The part of the host's dashboard.
pub fn of_host() -> Vec<Panel> {
    let bytes = |name| sum_by("mountpoint", &rate(name, ""));
    vec![
        Panel::row("NFS"),
        mount_table(&[]).size(24, 6),
        Panel::graph(
            "NFS throughput",
            "Bytes that went to or came from a server. Cached reads do not count.",
            "Bps",
        )
        .query(&bytes("nfs_read_bytes"), "{{mountpoint}} read")
        .query(&bytes("nfs_written_bytes"), "{{mountpoint}} written"),
        round_trip_by_server(),
    ]
}

fn mount_table(first_columns: &[(&str, &str)]) -> Panel {
    let transports =
        json!([{"type": "value", "options": {"rdma": {"color": "green"}, "tcp": {"color": "orange"}}}]);
    Panel::table("Mounts", "Transport is what the mount uses now. Asked for is what fstab, the automounter or a mount unit says.")
        .query("fabric_nfs_mount_info{$here}", "")
        .labels(first_columns)
        .labels(&[
            ("mountpoint", "Mount point"),
            ("export", "Export"),
            ("version", "Version"),
            ("transport", "Transport"),
            ("requested_transport", "Asked for"),
        ])
        .style("Transport", "mappings", transports)
        .style("Transport", "custom.cellOptions", json!({"type": "color-text"}))
}

pub fn dashboard() -> Dashboard {
    Dashboard {
        name: "nfs",
        title: "NFS",
        description: "NFS over RDMA and over TCP: mounts, throughput, latency and connections.",
        scope: Scope::Hosts(r#"{__name__=~"fabric_nfs_mount_info|fabric_nfsd_listener_info"}"#),
        panels: [mounts(), performance(), by_mount(), connections(), servers()].concat(),
    }
}

fn mounts() -> Vec<Panel> {
    let count = |title, description, series: &str| {
        Panel::stat(title, description, "none", &format!("count({series}) or vector(0)")).size(6, 4)
    };
    vec![
        count("On RDMA", "Mounts that use RDMA.", r#"fabric_nfs_mount_info{$here, transport="rdma"}"#),
        count(
            "On TCP",
            "Mounts that use TCP, including those that should use RDMA.",
            r#"fabric_nfs_mount_info{$here, transport="tcp"}"#,
        ),
        count(
            "Fallen back",
            "Mounts that should use RDMA and do not.",
            r#"subject:fabric_check_status:fault{$here, check="nfs_rdma_fallback"}"#,
        )
        .alarm("red"),
        count(
            "Stalled",
            "Mounts whose server does not answer.",
            r#"subject:fabric_check_status:fault{$here, check="nfs_transport_stalled"}"#,
        )
        .alarm("red"),
        faults("nfs.*").size(24, 6),
        mount_table(&[("instance", "Host")]).hosts_link_to("host"),
    ]
}

fn performance() -> Vec<Panel> {
    let operation = "{{operation}} over {{transport}}";
    let (read, written) = (rate("nfs_read_bytes", ""), rate("nfs_written_bytes", ""));
    vec![
        Panel::row("By server"),
        round_trip_by_server(),
        Panel::graph("Throughput by server", "Bytes that all chosen clients read and wrote.", "Bps")
            .query(&sum_by("server", &format!("({read} + {written})")), "{{server}}"),
        Panel::row("RDMA compared with TCP"),
        Panel::graph(
            "Throughput",
            "Bytes that went to or came from a server. Cached reads do not count.",
            "Bps",
        )
        .query(&sum_by("transport", &read), "read over {{transport}}")
        .query(&sum_by("transport", &written), "written over {{transport}}"),
        Panel::graph(
            "Round trip",
            "The mean time from sending a request to its reply. It includes the network and the server.",
            "s",
        )
        .query(&mean("transport, operation", "nfs_round_trip_seconds"), operation),
        Panel::graph("Requests", "Requests completed, by operation.", "ops")
            .query(&sum_by("transport, operation", &rate("nfs_requests", "")), operation),
        Panel::graph(
            "Time in the queue",
            "The mean time that a request waits in the client before it is sent.",
            "s",
        )
        .query(&mean("transport, operation", "nfs_queue_seconds"), operation),
        Panel::graph("Busiest mounts", "The ten mounts that read and write the most.", "Bps")
            .query(&format!("topk(10, {read} + {written})"), "{{instance}} {{mountpoint}}"),
        Panel::graph(
            "Retransmissions and timeouts",
            "Requests that were sent again, and those that timed out.",
            "ops",
        )
        .query(
            &format!("sum({}) - sum({})", rate("nfs_transmissions", ""), rate("nfs_requests", "")),
            "retransmissions",
        )
        .query(&format!("sum({})", rate("nfs_major_timeouts", "")), "major timeouts"),
    ]
}

fn by_mount() -> Vec<Panel> {
    const MOUNT: &str = "{{instance}} {{mountpoint}}";
    // The operations that `nfs_slow` checks.
    const SMALL: &str = r#", operation=~"GETATTR|LOOKUP|ACCESS""#;
    let sum = |name, only| format!("sum without (operation) ({})", rate(name, only));
    let mean = |name| format!("topk(10, {} / ({} > 0))", sum(name, SMALL), sum("nfs_requests", SMALL));
    vec![
        Panel::row("By mount"),
        Panel::graph("Operations by mount", "The ten mounts that complete most requests.", "ops")
            .query(&format!("topk(10, {})", sum("nfs_requests", "")), MOUNT),
        Panel::graph(
            "Errors by mount",
            "Requests that failed. LOOKUP and OPEN fail for every missing file; GETATTR fails on a stale handle.",
            "ops",
        )
        .query(&format!("topk(10, {})", rate("nfs_errors", "")), "{{instance}} {{mountpoint}} {{operation}}"),
        Panel::graph(
            "Small operations: wait in the client",
            "The mean time before a GETATTR, LOOKUP or ACCESS is sent, on the ten slowest mounts.",
            "s",
        )
        .query(&mean("nfs_queue_seconds"), MOUNT),
        Panel::graph(
            "Small operations: wait for the server",
            "The mean time from sending a GETATTR, LOOKUP or ACCESS to its reply, on the ten slowest mounts.",
            "s",
        )
        .query(&mean("nfs_round_trip_seconds"), MOUNT),
    ]
}

fn connections() -> Vec<Panel> {
    let trouble = rate("nfs_connection_rdma", r#", counter=~"failed_marshals|bad_replies|mrs_orphaned""#);
    vec![
        Panel::row("Connections"),
        Panel::graph(
            "Connections being opened",
            "A value that stays above zero means that the server cannot be reached. The mount's other counters do not move in that case.",
            "none",
        )
        .size(8, 8)
        .set("decimals", 0)
        .query("topk(10, fabric_nfs_connection_lanes_connecting{$here})", SERVER),
        Panel::graph(
            "Reconnects",
            "A few are normal, because the client closes an idle connection and opens it again later.",
            "cps",
        )
        .size(8, 8)
        .query(&format!("topk(10, {})", rate("nfs_connection_connects", "")), SERVER),
        Panel::graph(
            "RDMA errors",
            "Requests that could not be built, bad replies, and memory regions that were lost.",
            "cps",
        )
        .size(8, 8)
        .query(&format!("sum by (counter) ({trouble})"), "{{counter}}"),
    ]
}

fn servers() -> Vec<Panel> {
    vec![
        Panel::row("Servers"),
        Panel::table("Listeners", "A server that has no row for rdma serves only TCP.")
            .size(8, 8)
            .query("fabric_nfsd_listener_info{$here}", "")
            .labels(&[("instance", "Host"), ("transport", "Transport"), ("port", "Port")])
            .hosts_link_to("host"),
        Panel::graph("Served", "Bytes read and written for clients.", "Bps")
            .size(8, 8)
            .query(&rate("nfsd_read_bytes", ""), "{{instance}} read")
            .query(&rate("nfsd_written_bytes", ""), "{{instance}} written"),
        Panel::graph("Calls", "All calls, and the messages that arrived over RDMA.", "ops")
            .size(8, 8)
            .query(&rate("nfsd_calls", ""), "{{instance}} all")
            .query(&rate("nfsd_rdma", r#", counter="recv""#), "{{instance}} over RDMA"),
    ]
}
