//! What switches say of themselves and of their cables: the fabric, then one switch, then one cable.

use serde_json::{Value, json};

use super::findings::faults;
use super::panel::{Panel, datasource, words};
use super::{Dashboard, Scope, labelled};

const FABRIC: &str = "$here";
const SWITCH: &str = r#"$here, guid="$guid""#;
const CABLE: &str = r#"$here, guid="$guid", port="$port""#;

pub fn dashboard() -> Dashboard {
    Dashboard {
        name: "switches",
        title: "Switches",
        description: "The fans, power supplies, temperatures, firmware and cables of the switches, from the host that queries them.",
        scope: Scope::Switches,
        panels: [fabric(), one_switch(), one_cable()].concat(),
    }
}

/// The variables that choose a switch and a cable. Switches can share a name, so each is offered with its GUID.
pub fn variables() -> Vec<Value> {
    let variable = |name: &str, label: &str, query: &str, regex: &str| {
        json!({
            "type": "query",
            "name": name,
            "label": label,
            "datasource": datasource(),
            "query": query,
            "regex": regex,
            "refresh": 2,
            "sort": 7,
        })
    };
    vec![
        variable(
            "guid",
            "Switch",
            r#"query_result(label_join(fabric_subnet_switch_ports{instance="$instance"}, "title", " ", "name", "guid"))"#,
            r#"/guid="(?<value>[^"]+)".*title="(?<text>.+)"/"#,
        ),
        variable(
            "port",
            "Cable at port",
            r#"label_values(fabric_subnet_link_info{instance="$instance", guid="$guid"}, port)"#,
            "",
        ),
    ]
}

fn switch(name: &str, matchers: &str) -> String {
    format!("fabric_subnet_switch_{name}{{{matchers}}}")
}

fn cable(name: &str, matchers: &str) -> String {
    format!("fabric_subnet_cable_{name}{{{matchers}}}")
}

fn dbm(watts: &str) -> String {
    format!("10 * log10(1000 * ({watts} > 0))")
}

/// Adds the names of a cable's ends.
fn with_names(expr: &str) -> String {
    format!(
        "({expr}) * on (guid, port) group_left (name, peer_name) group by (guid, port, name, peer_name) (fabric_subnet_link_info{{$here}})"
    )
}

/// Makes a column a link to this dashboard, with each of `variables` set from a column of the row.
fn opens(table: Panel, column: &str, title: &str, variables: &[(&str, &str)]) -> Panel {
    let chosen = variables.iter().map(|(name, column)| format!("var-{name}=${{__data.fields.{column}}}&"));
    let url = format!(
        "/d/fabricwatch-switches?{}${{instance:queryparam}}&${{datasource:queryparam}}&${{__url_time_range}}",
        chosen.collect::<String>()
    );
    table.style(column, "links", json!([{"title": title, "url": url}]))
}

fn opens_switch(table: Panel) -> Panel {
    opens(table, "Switch", "Show this switch below", &[("guid", "GUID")])
}

fn opens_cable(table: Panel) -> Panel {
    opens(opens_switch(table), "Port", "Show this cable below", &[("guid", "GUID"), ("port", "Port")])
}

fn fabric() -> Vec<Panel> {
    let answered = switch("answered", FABRIC);
    let count = |title, description, expr: String| Panel::stat(title, description, "none", &expr);
    let bad = |name| format!("sum(1 - {})", switch(name, FABRIC));
    vec![
        count("Answered", "Switches that answered when they were last asked.", format!("sum({answered})")),
        count("Silent", "Switches that did not answer, so their health is unknown.", bad("answered"))
            .alarm("purple"),
        count(
            "Skipped",
            "Switches whose model fabricwatch does not know, or that refuse its queries. `fabricwatch sweep --switches` says why.",
            format!("count({}) - (count({answered}) or vector(0))", switch("ports", FABRIC)),
        ),
        count("Bad fans", "Fans that their switch reports as too slow or too fast.", bad("fan_ok"))
            .alarm("orange"),
        count("Dead supplies", "Power supplies that are installed but deliver no power.", bad("supply_ok"))
            .alarm("orange"),
        Panel::stat(
            "Age of readings",
            "The time since the switches were last queried.",
            "s",
            "max(fabric_subnet_survey_age_seconds{$here})",
        ),
        faults("switch_.*|subnet_.*").size(24, 6),
        worst_switches(),
        worst_cables(),
    ]
}

fn worst_switches() -> Panel {
    let all = format!("group by (guid) ({})", switch("ports", FABRIC));
    let column = |expr: String| format!("{expr} or -1 * {all}");
    let bad = |name| column(format!("sum by (guid) (1 - {})", switch(name, FABRIC)));
    let state = format!(
        "max by (guid, name) ({}) or 2 * group by (guid, name) ({})",
        switch("answered", FABRIC),
        switch("ports", FABRIC)
    );
    let chip = switch("temperature_celsius", r#"$here, sensor="0""#);
    let table = Panel::table("Switches, worst first", "Click a switch to see it below.")
        .labels(&[("name", "Switch")])
        .state("State", words(&[("silent", "purple"), ("answered", "green"), ("skipped", "text")]), &state)
        .value("Dead supplies", "none", &bad("supply_ok"))
        .value("Bad fans", "none", &bad("fan_ok"))
        .value("Chip", "celsius", &column(format!("max by (guid) ({chip})")))
        .value(
            "Uptime",
            "dtdurations",
            &column(format!("max by (guid) ({})", switch("uptime_seconds", FABRIC))),
        )
        .labels(&[("guid", "GUID")])
        .sorted_by(&[("Dead supplies", true), ("Bad fans", true), ("Chip", true)]);
    opens_switch(
        ["Dead supplies", "Bad fans", "Chip", "Uptime"].into_iter().fold(table, Panel::unknown_if_negative),
    )
}

fn worst_cables() -> Panel {
    let errors = format!("round(increase({}[$__range])) > 0", cable("effective_errors_total", FABRIC));
    let rankings = [
        (format!("topk(10, {errors})"), "errors after FEC"),
        (format!("bottomk(5, {})", dbm(&cable("receive_power_watts", FABRIC))), "least light, dBm"),
        (format!("topk(5, {})", cable("temperature_celsius", FABRIC)), "most heat, °C"),
    ];
    let rows = rankings.map(|(expr, ranking)| labelled(&expr, "ranking", ranking)).join(" or ");
    let table = Panel::table(
        "Worst cables",
        "The ten cables with the most uncorrected errors in the chosen time range, the five with the least light and \
         the five hottest. The last two groups may be healthy. Click a port to see its cable below.",
    )
    .labels(&[("ranking", "Ranked by")])
    .value("Reading", "locale", &with_names(&rows))
    .labels(&[("name", "Switch"), ("port", "Port"), ("peer_name", "Peer"), ("end", "Read at end"), ("guid", "GUID")])
    .sorted_by(&[("Ranked by", false), ("Reading", true)])
    .set("noValue", "none");
    opens_cable(table)
}

fn one_switch() -> Vec<Panel> {
    let own = r#"(fabric_subnet_link_info{$here, guid="$guid"} or fabric_subnet_link_info{$here, peer_guid="$guid"})"#;
    let plugged = cable("info", r#"$here, end="near""#);
    let cables = Panel::table("Its cables", "A cable between two switches is listed under the one with the lower GUID. Click a port to see it below.")
        .query(&format!("{own} * on (subnet, guid, port) group_left (kind, part, serial) {plugged} or on (subnet, guid, port) {own}"), "")
        .labels(&[
            ("name", "Switch"),
            ("port", "Port"),
            ("peer_name", "Peer"),
            ("peer_port", "Peer's port"),
            ("kind", "Kind"),
            ("part", "Part"),
            ("serial", "Serial"),
            ("guid", "GUID"),
        ]);
    vec![
        Panel::row("Switch ${guid:text}"),
        Panel::table("Identity", "The model, serial number and firmware that the switch reports.")
            .size(24, 4)
            .query(&switch("info", SWITCH), "")
            .labels(&[
                ("name", "Switch"),
                ("product", "Product"),
                ("part", "Part"),
                ("serial", "Serial"),
                ("psid", "PSID"),
                ("firmware", "Firmware"),
            ]),
        Panel::graph(
            "Temperatures",
            "Sensor 0 is the switch chip. The limits come from the switch.",
            "celsius",
        )
        .size(8, 8)
        .query(&switch("temperature_celsius", SWITCH), "sensor {{sensor}}")
        .query(&switch("temperature_limit_celsius", SWITCH), "limit of sensor {{sensor}}"),
        Panel::graph("Fans", "The speed of each fan. One fan drawer can hold several fans.", "rotrpm")
            .size(8, 8)
            .query(&switch("fan_speed_rpm", SWITCH), "fan {{fan}}"),
        Panel::timeline(
            "Supplies",
            "Whether each power supply delivers power.",
            words(&[("dead", "orange"), ("ok", "green")]),
        )
        .size(8, 8)
        .query(&switch("supply_ok", SWITCH), "supply {{supply}}"),
        opens_cable(cables),
    ]
}

fn one_cable() -> Vec<Panel> {
    let risen = |name| format!("increase({}[30m])", cable(name, CABLE));
    vec![
        Panel::row("Cable at port $port of ${guid:text}"),
        Panel::table("Ends", "The near end is in the chosen switch. An end in a host is not read.")
            .size(24, 5)
            .query(&cable("info", CABLE), "")
            .labels(&[
                ("end", "End"),
                ("panel_port", "Port on the panel"),
                ("kind", "Kind"),
                ("vendor", "Vendor"),
                ("part", "Part"),
                ("serial", "Serial"),
            ]),
        Panel::graph("Errors that were not corrected", "New errors in half an hour.", "none")
            .query(&risen("effective_errors_total"), "{{end}} end, after FEC")
            .query(&risen("symbol_errors_total"), "{{end}} end, after retransmission"),
        Panel::graph(
            "Error ratios",
            "Errors per bit since the counters were cleared. Raw errors are counted before error correction, and some are normal.",
            "sci",
        )
        .signed()
        .set("custom", json!({"showPoints": "never", "scaleDistribution": {"type": "log", "log": 10}}))
        .query(&format!("{} > 0", cable("error_ratio", CABLE)), "{{end}} end, {{stage}}")
        .set("noValue", "none"),
        Panel::graph("Light received", "The optical power on the weakest lane that is in use. Copper cables have no such reading.", "dBm")
            .signed()
            .query(&dbm(&cable("receive_power_watts", CABLE)), "{{end}} end"),
        Panel::graph("Module temperature", "Passive copper cables report no temperature.", "celsius")
            .query(&cable("temperature_celsius", CABLE), "{{end}} end"),
    ]
}
