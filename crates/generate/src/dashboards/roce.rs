//! RoCE on one host: who pauses whom, what is marked and lost, and the optics.

use fabricwatch_model::counters::Role;

use super::findings::faults;
use super::panel::{Panel, words};
use super::{Dashboard, Scope, counters, rate};

const PORT: &str = "{{device}}/{{port}}";

/// Leaves out InfiniBand ports.
fn on_ethernet(expr: &str) -> String {
    format!(r#"{expr} and on (device, port) fabric_port_info{{$here, link_layer="Ethernet"}}"#)
}

/// An interface's counters by priority, or that of the whole link where it has no others. Both would count twice.
fn by_priority(name: &str) -> String {
    format!("{} or ignoring (priority) {}", rate(name, r#", priority!="""#), rate(name, r#", priority="""#))
}

pub fn dashboard() -> Dashboard {
    Dashboard {
        name: "roce",
        title: "RoCE",
        description: "One host's RoCE congestion, pauses, losses, addressing and optics.",
        scope: Scope::Host(r#"fabric_port_info{link_layer="Ethernet"}"#),
        panels: [congestion(), setup(), physical()].concat(),
    }
}

fn congestion() -> Vec<Panel> {
    let paused = |title, description, direction: &str| {
        let seconds = rate("ethernet_pause_seconds", &format!(r#", direction="{direction}""#));
        Panel::graph(title, description, "percentunit").query(&seconds, "{{interface}} {{priority}}")
    };
    let lost = counters(&[Role::Retransmissions, Role::RetriesExhausted]);
    vec![
        faults(".*").size(24, 6),
        Panel::graph("RDMA and other traffic", "\"stack\" is what goes through the kernel's network stack. It rises when a program falls back from RDMA to TCP.", "bps")
            .query(&on_ethernet(&format!("8 * {}", rate("port_path_bytes", ""))), &format!("{PORT} {{{{path}}}} {{{{direction}}}}")),
        Panel::graph(
            "ECN and CNPs",
            "ECN marks received and congestion notifications (CNPs) sent mean congestion on the way to this host. CNPs received tell this host to slow down.",
            "pps",
        )
        .query(&rate("port_congestion", ""), &format!("{PORT} {{{{signal}}}}")),
        Panel::row("Pauses and losses"),
        paused("Paused by the switch", "The share of time that this host could not send, by priority. If it is high, look for congestion in the network.", "receive"),
        paused("Pausing the switch", "The share of time that this host could not receive, by priority. If it is high, check this host's PCIe link and memory bandwidth.", "transmit"),
        Panel::graph("Pause frames", "Many pause frames are normal, as long as the time spent paused stays low.", "pps")
            .size(8, 8)
            .query(
                &format!("sum by (interface, direction) ({})", rate("ethernet_pause_frames", "")),
                "{{interface}} {{direction}}",
            ),
        Panel::graph("Discards", "Packets that the port dropped. A lossless priority should have none.", "pps")
            .size(8, 8)
            .query(
                &format!("sum by (interface, direction) ({})", by_priority("ethernet_discards")),
                "{{interface}} {{direction}}",
            ),
        Panel::graph("Retransmissions", "Timeouts, sequence errors and exhausted retries. They mean that RDMA packets were lost.", "cps")
            .size(8, 8)
            .query(&on_ethernet(&format!("sum by (device, port) ({})", rate("port_hw", &format!(", {lost}")))), PORT),
    ]
}

fn setup() -> Vec<Panel> {
    vec![
        Panel::row("Setup"),
        Panel::table("GIDs", "The RDMA addresses of each port. A program that is configured with a fixed GID index breaks when the index changes.")
            .size(16, 8)
            .query("fabric_port_gid_info{$here}", "")
            .labels(&[
                ("device", "Device"),
                ("port", "Port"),
                ("index", "Index"),
                ("roce_version", "RoCE"),
                ("address", "Address"),
                ("interface", "Interface"),
                ("gid", "GID"),
            ]),
        Panel::table("Ports", "The RDMA MTU, and how often the GID table changed in this range.")
            .size(8, 8)
            .labels(&[("device", "Device"), ("port", "Port")])
            .value("MTU", "none", &on_ethernet("max by (device, port) (fabric_port_mtu_bytes{$here})"))
            .value("GID changes", "none", "max by (device, port) (round(increase(fabric_port_gid_changes_total{$here}[$__range])))"),
        Panel::timeline("Priority flow control", "The priorities that are lossless.", words(&[("off", "text"), ("on", "green")]))
            .query(
                "fabric_ethernet_pfc_enabled{$here} and max_over_time(fabric_ethernet_pfc_enabled{$here}[$__range] @ end()) > 0",
                "{{interface}} priority {{priority}}",
            )
            .set("noValue", "none"),
        Panel::graph("Queue pairs", "The number of queue pairs in each state. Those in the error state have usually lost their peer.", "none")
            .set("decimals", 0)
            .query("sum by (device, state) (fabric_device_queue_pairs{$here})", "{{device}} {{state}}"),
    ]
}

fn physical() -> Vec<Panel> {
    let dbm = |watts: &str| format!("10 * log10(1000 * ({watts} > 0))");
    vec![
        Panel::row("Cable and optics"),
        Panel::graph(
            "Damaged frames",
            "Errors that forward error correction (FEC) could not repair. Corrected errors are normal.",
            "cps",
        )
        .size(8, 8)
        .query(&rate("ethernet_crc_errors", ""), "{{interface}} bad checksums")
        .query(
            &rate("ethernet_fec_blocks", r#", outcome="uncorrectable""#),
            "{{interface}} uncorrectable blocks",
        ),
        Panel::graph(
            "Light received",
            "The optical power on each lane, and the transceiver's lower limits. The daemon needs CAP_NET_ADMIN to read them.",
            "dBm",
        )
        .size(8, 8)
        .signed()
        .query(&dbm("fabric_transceiver_receive_power_watts{$here}"), "{{interface}} lane {{lane}}")
        .query(
            &dbm(r#"fabric_transceiver_receive_power_threshold_watts{$here, threshold=~".*low.*"}"#),
            "{{interface}} {{threshold}}",
        ),
        Panel::graph(
            "Transceiver temperature",
            "Passive copper cables report no temperature. The daemon needs CAP_NET_ADMIN to read it.",
            "celsius",
        )
        .size(8, 8)
        .query("fabric_transceiver_temperature_celsius{$here}", "{{interface}}"),
    ]
}
