//! An InfiniBand subnet, as the host that sweeps it sees it.

use serde_json::json;

use super::findings::faults;
use super::panel::{Panel, words};
use super::{Dashboard, Scope, labelled, risen};

const CABLE: &str = "{{name}} port {{port}} to {{peer_name}}";

/// Multiplies by the names of each cable's ends. A link that is down has no series, so they are remembered for `span`.
fn with_names(expr: &str, span: &str) -> String {
    let names = |series: &str| format!("group by (guid, port, name, peer_name) ({series})");
    let info = "fabric_subnet_link_info{$here}";
    let (now, earlier) = (names(info), names(&format!("last_over_time({info}[{span}])")));
    format!(
        "({expr}) * on (guid, port) group_left (name, peer_name)
         topk by (guid, port) (1, {now} or on (guid, port) {earlier})"
    )
}

/// The ten cables with most of `expr`, of those that have any.
fn worst(expr: &str) -> String {
    with_names(&format!("topk(10, {expr} > 0)"), "15m")
}

/// The sweeper's faults that `matcher` chooses, with the `guid`, `port` and `name` of the switch that each is about.
fn down(matcher: &str) -> String {
    let faults =
        format!(r#"subject:fabric_check_status:fault{{$here, check="subnet_link_down", {matcher}}}"#);
    let named = format!(
        r#"label_join(fabric_fault_info{{$here, check="subnet_link_down"}}, "name", "", "switch")
           and on (subject) {faults} or on (subject) {faults}"#
    );
    format!(
        r#"group by (guid, port, name) (label_replace(label_replace({named},
           "guid", "$1", "subject", "([^/]*).*"), "port", "$1", "subject", ".*/(.*)"))"#
    )
}

fn worst_cables() -> Panel {
    let down = labelled(&down(r#"subject=~"0x[0-9a-f]+/[0-9]+""#), "problem", "down now");
    let ten_most = |name: &str, problem| {
        let risen = risen(&format!("fabric_subnet_link_{name}_total{{$here}}"));
        labelled(&format!("topk(10, sum by (guid, port) ({risen}))"), "problem", problem)
    };
    let rows = [down.clone(), ten_most("errors", "errors"), ten_most("downed", "link losses")].join(" or ");
    // A link that has been down for longer than the range has only the name that its fault gives.
    let expr = format!("{} or on (guid, port, problem) {down}", with_names(&rows, "$__range"));
    Panel::table(
        "Worst cables",
        "First every link that is down or stuck. Then the ten with the most errors, and the ten that went down most often, in the chosen time range.",
    )
    .labels(&[("problem", "Problem")])
    .value("Count", "locale", &expr)
    .labels(&[("name", "Switch"), ("port", "Port"), ("peer_name", "Peer"), ("guid", "GUID")])
    .sorted_by(&[("Problem", false), ("Count", true)])
    .style("Problem", "mappings", json!([{"type": "value", "options": {"down now": {"color": "red"}}}]))
    .style("Problem", "custom.cellOptions", json!({"type": "color-text"}))
    .set("noValue", "none")
}

fn switches() -> Panel {
    let ports = "fabric_subnet_switch_ports{$here}";
    let earlier = format!("last_over_time({ports}[$__range])");
    let reached = format!("group by (guid, name) ({ports})");
    let missing = format!(
        "topk by (guid) (1, group by (guid, name) ({earlier})) or on (guid) {}",
        down(r#"actual="gone""#)
    );
    // While the sweeper is silent or has no sweep, nothing is known of any switch.
    let state = format!(
        "{reached} or on (guid) 0 * ({missing}) and on () fabric_subnet_nodes{{$here}} or on (guid) 2 * ({missing})"
    );
    let column = |series: &str| format!("max by (guid) ({series}) or -1 * group by (guid) ({missing})");
    Panel::table("Switches", "Every switch that was seen in the chosen time range, and every switch that is still reported missing.")
        .labels(&[("name", "Switch")])
        .state("State", words(&[("not reached", "red"), ("up", "green"), ("unknown", "purple")]), &state)
        .value("Linked", "none", &column("fabric_subnet_switch_linked_ports{$here}"))
        .value("Ports", "none", &column(&earlier))
        .labels(&[("guid", "GUID")])
        .unknown_if_negative("Linked")
        .unknown_if_negative("Ports")
        .sorted_by(&[("State", false)])
}

/// Counters move once a sweep, so the window has to span several.
fn rate(name: &str) -> String {
    format!("rate(fabric_subnet_link_{name}_total{{$here}}[10m])")
}

pub fn dashboard() -> Dashboard {
    Dashboard {
        name: "subnet",
        title: "Subnet",
        description: "Every switch and cable of an InfiniBand subnet, from the host that sweeps it.",
        scope: Scope::Host("fabric_subnet_sweep_age_seconds"),
        panels: [overview(), cables(), sweeps()].concat(),
    }
}

fn overview() -> Vec<Panel> {
    let count = |title, description, series: &str| {
        Panel::stat(title, description, "none", &format!("sum(fabric_subnet_{series})"))
    };
    vec![
        count("Switches", "Switches that the last sweep reached.", r#"nodes{$here, kind="switch"}"#),
        count("Adapters", "Adapters that the last sweep reached.", r#"nodes{$here, kind="adapter"}"#),
        count("Cables", "Links that are up.", "links{$here}"),
        count("Master managers", "Each subnet needs exactly one master subnet manager.", r#"managers{$here, state="master"}"#),
        count("Standby managers", "Managers that can take over.", r#"managers{$here, state="standby"}"#),
        Panel::stat(
            "Last sweep",
            "A partial sweep lost packets, and may miss nodes.",
            "none",
            "max(fabric_subnet_sweep_partial{$here})",
        )
        .set("mappings", words(&[("complete", "green"), ("partial", "orange")])),
        faults("subnet_.*").size(24, 6),
        Panel::table("Subnet managers", "The manager with the highest priority should be the master.")
            .size(12, 8)
            .query("fabric_subnet_manager_info{$here}", "")
            .labels(&[
                ("subnet", "Subnet"),
                ("name", "Node"),
                ("guid", "GUID"),
                ("state", "State"),
                ("priority", "Priority"),
            ]),
        Panel::graph(
            "Cables by width and speed",
            "The number of links at each width and speed. When a link comes back slower, one line falls and another rises.",
            "none",
        )
        .set("decimals", 0)
        .query("fabric_subnet_links{$here}", "{{subnet}} {{width}} {{speed}}"),
    ]
}

fn cables() -> Vec<Panel> {
    let by_end = |title, description, name| {
        Panel::graph(title, description, "cps")
            .query(&worst(&rate(name)), &format!("{CABLE}, {{{{end}}}} end"))
            .set("noValue", "none")
    };
    let busy = |way| worst(&format!("{} / fabric_subnet_link_rate_bytes_per_second{{$here}}", rate(way)));
    vec![
        Panel::row("The ten worst cables"),
        worst_cables(),
        by_end("Errors", "Link errors. The near end is the switch that is named first.", "errors"),
        Panel::graph("Link losses", "Times that a link went down in ten minutes.", "none")
            .query(&worst(&format!("600 * {}", rate("downed"))), CABLE)
            .set("noValue", "none"),
        by_end(
            "Transmit waits",
            "Time that a port waited for the other end to let it send, in the port's ticks. It shows where the congestion is.",
            "transmit_wait_ticks",
        ),
        by_end("Discards", "Packets that a port gave up sending.", "transmit_discards"),
        Panel::graph(
            "Utilisation",
            "Traffic as a share of the link's data rate, counted at the switch.",
            "percentunit",
        )
        .size(24, 8)
        .query(&busy("transmit_bytes"), &format!("{CABLE}, sent"))
        .query(&busy("receive_bytes"), &format!("{CABLE}, received")),
        Panel::row("Inventory"),
        Panel::table("Cables", "Each cable is listed once, under the switch port that it is plugged into.")
            .size(14, 10)
            .query("fabric_subnet_link_info{$here}", "")
            .labels(&[
                ("name", "Switch"),
                ("guid", "GUID"),
                ("port", "Port"),
                ("peer_name", "Peer"),
                ("peer_port", "Peer's port"),
                ("width", "Width"),
                ("speed", "Speed"),
                ("state", "State"),
            ]),
        switches().size(10, 10),
    ]
}

fn sweeps() -> Vec<Panel> {
    vec![
        Panel::row("Sweeps"),
        Panel::graph("Sweep time", "How long a sweep takes, and how old the last one is.", "s")
            .query("fabric_subnet_sweep_duration_seconds{$here}", "{{subnet}} duration")
            .query("fabric_subnet_sweep_age_seconds{$here}", "{{subnet}} age"),
        Panel::graph("Management packets", "Requests in each sweep, and those that got no answer.", "none")
            .query("fabric_subnet_sweep_requests{$here}", "{{subnet}} sent")
            .query("fabric_subnet_sweep_lost_requests{$here}", "{{subnet}} lost"),
    ]
}
