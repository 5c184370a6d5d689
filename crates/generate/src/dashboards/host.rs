//! One host, from its PCIe slots to its interfaces.

use fabricwatch_model::counters::Role;
use serde_json::Value;

use super::findings::{SILENT, STATUS, faults};
use super::panel::{Panel, words};
use super::{Dashboard, LINK_ERRORS, Scope, counters, nfs, probes};

const PORT: &str = "{{device}}/{{port}}";
const COUNTER: &str = "{{device}}/{{port}} {{counter}}";

fn port_states() -> Value {
    let waiting = "orange";
    words(&[
        ("NOP", "text"),
        ("DOWN", "red"),
        ("INIT", waiting),
        ("ARMED", waiting),
        ("ACTIVE", "green"),
        ("ACTIVE_DEFER", "green"),
    ])
}

pub fn dashboard() -> Dashboard {
    Dashboard {
        name: "host",
        title: "Host",
        description: "One host's ports, errors, PCIe links, IPoIB interfaces and NFS mounts.",
        scope: Scope::Host("fabric_status"),
        panels: [
            overview(),
            ports(),
            errors(),
            adapters(),
            pcie(),
            ipoib(),
            nfs::of_host(),
            probes::of_host(),
            daemon(),
        ]
        .concat(),
    }
}

fn overview() -> Vec<Panel> {
    vec![
        Panel::stat(
            "Status",
            "The host's worst finding.",
            "none",
            &format!("fabric_status{{$here}} or 4 + ({SILENT})"),
        )
        .set("mappings", words(&[&STATUS[..], &[("not answering", "purple")]].concat()))
        .size(3, 7),
        faults(".*").size(21, 7),
        Panel::timeline(
            "History",
            "Every finding that was not ok at some time in this range.",
            words(&STATUS),
        )
        .size(24, 6)
        .query(
            "fabric_check_status{$here} and max_over_time(fabric_check_status{$here}[$__range] @ end()) > 0",
            "{{check}} {{subject}}",
        )
        .set("noValue", "no faults"),
    ]
}

fn ports() -> Vec<Panel> {
    let mut traffic = Panel::graph("Traffic", "RDMA traffic. On InfiniBand it includes IPoIB.", "bps");
    let mut utilisation =
        Panel::graph("Utilisation", "Traffic as a share of the link rate.", "percentunit").set("max", 1);
    for (way, word) in [("transmit", "sent"), ("receive", "received")] {
        let (rate, legend) = (
            format!("rate(fabric_port_{way}_bytes_total{{$here}}[$__rate_interval])"),
            format!("{PORT} {word}"),
        );
        traffic = traffic.query(&format!("8 * {rate}"), &legend);
        utilisation =
            utilisation.query(&format!("{rate} / fabric_port_rate_bytes_per_second{{$here}}"), &legend);
    }
    vec![
        Panel::row("Ports"),
        Panel::table("Ports", "Each port with its adapter. A port that is down has no rate.")
            .query(
                "fabric_port_info{$here} * on (job, instance, device) group_left (model, firmware) fabric_device_info{$here}",
                "",
            )
            .labels(&[("device", "Device"), ("port", "Port"), ("link_layer", "Link layer")])
            .state("State", port_states(), "max by (device, port) (fabric_port_state{$here})")
            .value("Rate", "bps", "8 * max by (device, port) (fabric_port_rate_bytes_per_second{$here})")
            .value("Lanes", "none", "max by (device, port) (fabric_port_lanes{$here})")
            .value("LID", "none", "max by (device, port) (fabric_port_lid{$here})")
            .labels(&[("interface", "Interface"), ("model", "Model"), ("firmware", "Firmware")]),
        traffic,
        utilisation,
        Panel::timeline("State", "A gap means that the port could not be read.", port_states())
            .query("fabric_port_state{$here}", PORT),
        Panel::graph("Rate", "The rate that each link trained at.", "bps")
            .query("8 * fabric_port_rate_bytes_per_second{$here}", PORT),
    ]
}

fn errors() -> Vec<Panel> {
    // A counter that never moved in the range is left out, or a healthy host would draw dozens of flat lines.
    let moving = |title, description, metric: &str, roles: &[Role]| {
        let series = format!("{metric}{{$here, {}}}", counters(roles));
        let expr = format!("rate({series}[$__rate_interval]) and increase({series}[$__range] @ end()) > 0");
        Panel::graph(title, description, "cps").query(&expr, COUNTER).set("noValue", "none")
    };
    let link = [&LINK_ERRORS[..], &[Role::LinkLosses]].concat();
    vec![
        Panel::row("Errors"),
        moving(
            "Link errors",
            "These errors usually come from a bad cable or transceiver.",
            "fabric_port_pma_total",
            &link,
        ),
        moving(
            "Transport errors",
            "Retransmissions, exhausted retries and bad checksums. They mean that packets are lost or damaged on the way.",
            "fabric_port_hw_total",
            &[Role::Retransmissions, Role::RetriesExhausted, Role::CrcErrors],
        ),
        moving(
            "Congestion",
            "Time that the port waited for the switch to let it send, in the adapter's ticks, and packets that it discarded instead of sending.",
            "fabric_port_pma_total",
            &[Role::TransmitWaits, Role::TransmitDiscards],
        ),
        Panel::table(
            "Saturated counters",
            "These counters are full, so new errors no longer show in the graphs. Reset them with perfquery.",
        )
        .size(12, 8)
        .query("fabric_port_saturated{$here}", "")
        .labels(&[("device", "Device"), ("port", "Port"), ("counter", "Counter")])
        .set("noValue", "none"),
    ]
}

fn adapters() -> Vec<Panel> {
    vec![
        Panel::row("Adapter health"),
        Panel::graph(
            "Temperature",
            "The limits come from the adapter. Some drivers do not report them.",
            "celsius",
        )
        .size(12, 8)
        .query("fabric_device_temperature_celsius{$here}", "{{device}} {{sensor}}")
        .query("fabric_device_temperature_limit_celsius{$here}", "{{device}} {{sensor}} limit"),
        Panel::graph(
            "Driver errors",
            "Errors that the driver has reported to `devlink health` since it was loaded.",
            "none",
        )
        .size(12, 8)
        .query(
            "sum by (device, reporter) (fabric_device_reporter_errors_total{$here})",
            "{{device}} {{reporter}}",
        ),
    ]
}

fn pcie() -> Vec<Panel> {
    let link = |name: &str| format!("max by (device, link) (fabric_pcie_link_{name}{{$here}})");
    vec![
        Panel::row("PCIe"),
        Panel::table("Links", "Each PCIe link between the adapter and the CPU, named after the end nearer the adapter. Best is what both ends support.")
            .labels(&[("device", "Device"), ("link", "Link")])
            .value("GT/s", "none", &(link("transfers_per_second") + " / 1e9"))
            .value("Best GT/s", "none", &(link("max_transfers_per_second") + " / 1e9"))
            .value("Lanes", "none", &link("lanes"))
            .value("Best lanes", "none", &link("max_lanes")),
        Panel::graph("Bandwidth", "The bandwidth of the slowest PCIe link to each adapter. A second line appears if it could be higher.", "bps")
            .query("8 * fabric_pcie_bandwidth_bytes_per_second{$here}", "{{device}}")
            .query(
                "8 * (fabric_pcie_max_bandwidth_bytes_per_second{$here} > fabric_pcie_bandwidth_bytes_per_second{$here})",
                "{{device}} could carry",
            ),
        Panel::graph("PCIe errors", "Errors that the adapter and the bridges above it have reported (AER).", "cps")
            .query("sum by (device, severity) (rate(fabric_pcie_errors_total{$here}[$__rate_interval]))", "{{device}} {{severity}}"),
    ]
}

fn ipoib() -> Vec<Panel> {
    let ipoib =
        |expr: &str| format!("max by (interface) ({expr}) and on (interface) fabric_ipoib_info{{$here}}");
    let traffic = |way: &str| {
        ipoib(&format!("8 * rate(fabric_interface_{way}_bytes_total{{$here}}[$__rate_interval])"))
    };
    vec![
        Panel::row("IPoIB"),
        Panel::table("Interfaces", "Mode is the IPoIB mode in use. Declared is the one that the host's network configuration asks for.")
            .size(12, 8)
            .query("fabric_ipoib_info{$here}", "")
            .labels(&[
                ("interface", "Interface"),
                ("device", "Device"),
                ("pkey", "Partition"),
                ("mode", "Mode"),
                ("declared_mode", "Declared"),
            ])
            .value("MTU", "none", &ipoib("fabric_interface_mtu_bytes{$here}"))
            .state(
                "Carrier",
                words(&[("no", "red"), ("yes", "green")]),
                &ipoib("fabric_interface_carrier{$here}"),
            ),
        Panel::graph("IPoIB traffic", "What the kernel's network stack sends over InfiniBand.", "bps")
            .query(&traffic("transmit"), "{{interface}} sent")
            .query(&traffic("receive"), "{{interface}} received"),
    ]
}

fn daemon() -> Vec<Panel> {
    vec![
        Panel::row("fabricwatch"),
        Panel::timeline(
            "Collectors",
            "Whether fabricwatch could read each source of data.",
            words(&[("failing", "red"), ("ok", "green")]),
        )
        .query("min by (collector) (fabric_collector_success{$here})", "{{collector}}"),
        Panel::graph(
            "Read time",
            "The slowest read of each source. If reading a device is slow, its firmware is busy.",
            "s",
        )
        .query("fabric_collector_duration_seconds{$here}", "{{collector}}"),
    ]
}
