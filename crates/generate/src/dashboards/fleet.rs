//! Every host: what is broken, and what stands out.

use fabricwatch_model::counters::Role;

use super::findings::{SILENT, faults};
use super::panel::{Panel, words};
use super::{Dashboard, LINK_ERRORS, Scope, counters, labelled, probes, risen};

fn hosts(title: &str, description: &str, condition: &str) -> Panel {
    Panel::stat(title, description, "none", &format!("sum(fabric_status{{$here}} {condition})"))
}

pub fn dashboard() -> Dashboard {
    let panels = vec![
        hosts("Critical", "Hosts whose worst finding is critical.", "== bool 2").alarm("red"),
        hosts("Warning", "Hosts whose worst finding is a warning.", "== bool 1").alarm("orange"),
        hosts("Unknown", "Hosts with no fault, where something could not be checked.", "== bool 3").alarm("purple"),
        Panel::stat(
            "Not answering",
            "Daemons that Prometheus cannot scrape. A table below names them.",
            "none",
            r#"sum(1 - up{$here, job=~".*fabricwatch.*"})"#,
        )
        .alarm("purple"),
        hosts("Healthy", "Hosts on which every check passes.", "== bool 0").alarm("green"),
        Panel::stat("Active ports", "Ports in the state ACTIVE.", "none", "sum(fabric_port_state{$here} >= bool 4)"),
        faults(".*").size(24, 10),
        not_answering().size(8, 8),
        Panel::graph("Faults over time", "How many ports, mounts and other subjects have a fault, for each check.", "none")
            .size(8, 8)
            .set("decimals", 0)
            .query("count by (check) (subject:fabric_check_status:fault{$here})", "{{check}}"),
        Panel::table("Hosts that differ", "A host is listed when 80 % of similar hosts share another value.")
            .size(8, 8)
            .query("subject:fabric_trait:odd{$here}", "")
            .labels(&[("instance", "Host"), ("subject", "Subject"), ("trait", "Setting"), ("actual", "This host"), ("usual", "Similar hosts")])
            .hosts_link_to("host")
            .set("noValue", "none"),
        Panel::row("Traffic and errors"),
        Panel::graph("Traffic", "The total of all ports, averaged over five minutes.", "bps")
            .query("8 * sum(instance:fabric_port_transmit_bytes:rate5m{$here})", "sent")
            .query("8 * sum(instance:fabric_port_receive_bytes:rate5m{$here})", "received"),
        Panel::graph("NFS traffic by transport", "Bytes read and written by all clients, averaged over five minutes.", "Bps")
            .query("sum by (transport) (instance_transport:fabric_nfs_bytes:rate5m{$here})", "{{transport}}"),
        ports("Busiest ports", "Traffic in the busier direction as a share of the link rate, averaged over five minutes.")
            .value("Utilisation", "percentunit", "topk(20, port:fabric_port_utilisation:ratio_rate5m{$here})")
            .largest_first("Utilisation"),
        link_errors(),
        Panel::row("Inventory"),
        Panel::table("Adapters", "The number of adapters (PCI physical functions) with each board, firmware and driver.")
            .size(16, 8)
            .labels(&[("model", "Model"), ("board", "Board"), ("firmware", "Firmware"), ("driver", "Driver"), ("driver_flavor", "Build")])
            .value(
                "Count",
                "none",
                r#"count by (model, board, firmware, driver, driver_flavor) (fabric_device_info{$here, kind="physical"})"#,
            )
            .largest_first("Count"),
        Panel::table("Link rates", "Physical ports with a link, by rate.")
            .size(8, 8)
            .labels(&[("link_layer", "Link layer"), ("rate", "Gb/s")])
            .value(
                "Ports",
                "none",
                r#"count_values by (link_layer) ("rate", port:fabric_port_rate_bytes_per_second:peer{$here} / 125e6)"#,
            )
            .largest_first("Ports"),
    ];
    Dashboard {
        name: "fleet",
        title: "Fleet",
        description: "What is broken on any host, worst first.",
        scope: Scope::Fleet,
        panels: [panels, probes::of_fleet()].concat(),
    }
}

fn ports(title: &str, description: &str) -> Panel {
    Panel::table(title, description)
        .size(12, 8)
        .labels(&[("instance", "Host"), ("device", "Device"), ("port", "Port")])
        .hosts_link_to("host")
}

fn not_answering() -> Panel {
    let column = |expr: &str, otherwise: i8| {
        format!(
            "max by (instance) ({expr} and on (job, instance) {SILENT}) or {otherwise} * group by (instance) ({SILENT})"
        )
    };
    Panel::table(
        "Hosts not answering",
        "The host is switched off, Prometheus cannot reach it, or its daemon is not running.",
    )
    .labels(&[("instance", "Host")])
    .value("Silent for", "dtdurations", &column("time() - instance:fabric_last_answer:timestamp_seconds", -1))
    .state(
        "Maintenance",
        words(&[("no", "text"), ("maintenance", "blue")]),
        &column("instance:fabric_maintenance:until > bool 0", 0),
    )
    .unknown_if_negative("Silent for")
    .largest_first("Silent for")
    .hosts_link_to("host")
    .set("noValue", "none")
}

fn link_errors() -> Panel {
    let by_port = |expr: &str| format!("sum by (instance, device, port, counter) ({expr})");
    let named = |expr: &str, counter| by_port(&labelled(expr, "counter", counter));
    let ethernet = |name: &str| risen(&format!("fabric_ethernet_{name}_total{{$here}}"));
    let of_port =
        |set: &str, roles: &[Role]| risen(&format!("fabric_port_{set}_total{{$here, {}}}", counters(roles)));
    let carrier = format!(
        r#"fabric_port_info{{$here, link_layer="Ethernet", kind!~"virtual|subfunction|representor"}}
           * on (job, instance, interface) group_left () ({})"#,
        risen("fabric_interface_carrier_losses_total{$here}")
    );
    let rows = [
        by_port(&of_port("pma", &LINK_ERRORS)),
        by_port(&of_port("hw", &[Role::CrcErrors])),
        named(&ethernet("crc_errors"), "Ethernet CRC errors"),
        named(&ethernet("symbol_errors"), "Ethernet symbol errors"),
        // Several sources can see the same loss. They get the same labels, so the first that has any counts.
        named(&of_port("pma", &[Role::LinkLosses]), "link losses"),
        named(&ethernet("link_losses"), "link losses"),
        named(&carrier, "link losses"),
    ];
    ports(
        "Ports with link errors",
        "The 100 largest counts of errors and link losses in the chosen time range.",
    )
    .labels(&[("counter", "Counter")])
    .value("Count", "locale", &format!("topk(100, {})", rows.join(" or ")))
    .largest_first("Count")
    .set("noValue", "none")
}
