//! The sweep sees what infiniband-diags sees.

use std::collections::{BTreeMap, BTreeSet};

use super::*;

/// Every width and speed that the simulator has, and a dual-port adapter.
fn mixed() -> Network {
    let mut network = Network::small();
    let rates = ["1xHDR", "2xHDR", "4xEDR", "4xFDR", "4xQDR", "4xFDR10", "4xDDR", "4xSDR"];
    for (index, rate) in (4u8..).zip(rates) {
        network.cable((&format!("hca{index}"), 1), (&format!("leaf{}", index / 4), index % 4 + 1), rate);
    }
    network.device_id("leaf2", 0xc738).device_id("hca8", 0x1003).device_id("hca9", 0x1003);
    network.cable(("hca15", 2), ("leaf0", 9), "4xHDR").cable(("hca0", 2), ("leaf1", 9), "4xHDR");
    network
}

/// Each port with a far end: its node, itself, the far node and the far port.
fn cabled(report: &Value) -> Vec<[&Value; 4]> {
    let nodes = list(&report["topology"]["nodes"]);
    let ports = || nodes.iter().flat_map(|node| list(&node["ports"]).iter().map(move |port| (node, port)));
    let by_end: BTreeMap<_, _> =
        ports().map(|(node, port)| ((text(&node["guid"]), port["number"].as_u64()), (node, port))).collect();
    let far = |peer: &'_ Value| by_end.get(&(peer["guid"].as_str()?, peer["port"].as_u64())).copied();
    ports().filter_map(|(node, port)| far(&port["peer"]).map(|far| [node, port, far.0, far.1])).collect()
}

pub fn assert_equals_ibnetdiscover(subnet: &Subnet, report: &Value) {
    let squeezed = |line: &str| line.split_whitespace().collect::<Vec<_>>().join(" ");
    let address = |node: &Value, port: &Value| {
        let kind = if node["kind"] == "switch" { "SW" } else { "CA" };
        format!("{kind} {} {} {}", port["status"]["lid"], port["number"], text(&port["guid"]))
    };
    let line = |[node, port, far_node, far_port]: [&Value; 4]| {
        let rate = &port["status"]["active"];
        let (near, far) = (address(node, port), address(far_node, far_port));
        let names = format!("'{}' - '{}'", text(&node["description"]), text(&far_node["description"]));
        squeezed(&format!("{near} {}x {} - {far} ( {names} )", rate["width"], text(&rate["speed"])))
    };
    let ours: BTreeSet<_> = cabled(report).into_iter().map(line).collect();
    let theirs = subnet.lab.tool("ibnetdiscover", &["-p"]);
    let theirs: BTreeSet<_> = theirs.lines().filter(|line| line.ends_with(')')).map(squeezed).collect();
    assert_eq!(ours.symmetric_difference(&theirs).collect::<Vec<_>>(), [""; 0]);
    assert_eq!(list(&report["topology"]["links"]).len() * 2, theirs.len());
    assert_eq!(
        list(&report["topology"]["nodes"]).len(),
        subnet.lab.tool("ibnetdiscover", &["-l"]).lines().count()
    );
}

#[test]
fn nodes_links_and_speeds_equal_those_of_ibnetdiscover_and_iblinkinfo() {
    let Some(subnet) = Subnet::managed(&mixed()) else { return };
    let report = subnet.sweep();
    assert_equals_ibnetdiscover(&subnet, &report);
    let speeds = list(&report["topology"]["links"]).iter().map(|link| text(&link["speed"]));
    assert_eq!(speeds.collect::<BTreeSet<_>>(), ["SDR", "DDR", "QDR", "FDR10", "FDR", "EDR", "HDR"].into());

    let gbps = BTreeMap::from([
        ("SDR", "2.5Gbps"),
        ("DDR", "5.0Gbps"),
        ("QDR", "10.0Gbps"),
        ("FDR10", "10.0Gbps(FDR10)"),
        ("FDR", "14.0625Gbps"),
        ("EDR", "25.78125Gbps"),
        ("HDR", "53.125Gbps"),
    ]);
    let theirs = subnet.lab.tool("iblinkinfo", &["-l"]).replace(' ', "");
    let end = |port: &Value| format!("{}{}[]", port["status"]["lid"], port["number"]);
    for [node, port, _, far] in cabled(&report) {
        let rate = &port["status"]["active"];
        let link = format!("{}X{}Active/LinkUp", rate["width"], gbps[text(&rate["speed"])]);
        let near = format!("{}\"{}\"{}", text(&port["guid"]), text(&node["name"]), end(port));
        let line = format!("{near}==({link})==>{}{}", text(&far["guid"]), end(far));
        assert!(theirs.contains(&line), "no {line} in {theirs}");
    }
    let ports = list(&report["topology"]["nodes"]).iter().flat_map(|node| list(&node["ports"]));
    let down =
        ports.filter(|port| port["status"]["state"] == "DOWN" && port["status"]["physical"] == "Polling");
    assert_eq!(down.count(), theirs.matches("Down/Polling").count());
}

/// The `Name:....value` lines of `perfquery` and `smpquery`.
fn fields(output: &str) -> BTreeMap<String, String> {
    let pairs = output.lines().filter_map(|line| line.split_once(":."));
    pairs.map(|(name, value)| (name.into(), value.trim_start_matches('.').into())).collect()
}

#[test]
fn enabled_modes_and_mtu_equal_those_of_smpquery() {
    let Some(subnet) = Subnet::managed(&mixed()) else { return };
    let report = subnet.sweep();
    for port in &list(&node(&report, "leaf1")["ports"])[1..=4] {
        let status = &port["status"];
        let address = [status["lid"].to_string(), port["number"].to_string()];
        let theirs = fields(&subnet.lab.tool("smpquery", &["portinfo", &address[0], &address[1]]));
        assert_eq!(status["mtu"].to_string(), theirs["NeighborMTU"]);
        assert_eq!(status["mtu_supported"].to_string(), theirs["MtuCap"]);
        for (ours, suffix) in [(&status["enabled"], "Enabled"), (&status["supported"], "Supported")] {
            let widths: BTreeSet<_> = list(&ours["widths"]).iter().map(|lanes| format!("{lanes}X")).collect();
            assert_eq!(
                widths,
                theirs[&format!("LinkWidth{suffix}")].split(" or ").map(String::from).collect()
            );
            let count = |field: &str| theirs[&format!("{field}{suffix}")].matches("Gbps").count();
            assert_eq!(list(&ours["speeds"]).len(), count("LinkSpeed") + count("LinkSpeedExt"));
        }
    }
}

/// Our name, the name in `perfquery` and at the simulator's console, and a value to set.
const NARROW: [(&str, &str, u64); 13] = [
    ("symbol_error", "SymbolErrorCounter", 40_001),
    ("link_error_recovery", "LinkErrorRecoveryCounter", 202),
    ("link_downed", "LinkDownedCounter", 203),
    ("port_rcv_errors", "PortRcvErrors", 40_004),
    ("port_rcv_remote_physical_errors", "PortRcvRemotePhysicalErrors", 40_005),
    ("port_rcv_switch_relay_errors", "PortRcvSwitchRelayErrors", 40_006),
    ("port_xmit_discards", "PortXmitDiscards", 40_007),
    ("port_xmit_constraint_errors", "PortXmitConstraintErrors", 208),
    ("port_rcv_constraint_errors", "PortRcvConstraintErrors", 209),
    ("local_link_integrity_errors", "LocalLinkIntegrityErrors", 10),
    ("excessive_buffer_overrun_errors", "ExcessiveBufferOverrunErrors", 11),
    ("VL15_dropped", "VL15Dropped", 40_012),
    ("port_xmit_wait", "PortXmitWait", 2_000_000_013),
];
const EXTENDED: [(&str, &str, u64); 8] = [
    ("port_xmit_data", "PortXmitData", 1 << 41),
    ("port_rcv_data", "PortRcvData", 1 << 42),
    ("port_xmit_packets", "PortXmitPkts", 1 << 43),
    ("port_rcv_packets", "PortRcvPkts", 1 << 44),
    ("unicast_xmit_packets", "PortUnicastXmitPkts", 1 << 45),
    ("unicast_rcv_packets", "PortUnicastRcvPkts", 1 << 46),
    ("multicast_xmit_packets", "PortMulticastXmitPkts", 1 << 47),
    // The simulator accepts a value for this one, and then reports 0.
    ("multicast_rcv_packets", "PortMulticastRcvPkts", 0),
];

#[test]
fn counters_equal_those_of_perfquery_and_are_not_reset() {
    let Some(subnet) = Subnet::managed(&Network::small()) else { return };
    for target in ["\"leaf2\"[3]", "\"hca5\"[1]"] {
        for (attribute, counters) in [("PortCounters", &NARROW[..]), ("PortCountersExtended", &EXTENDED)] {
            for (_, name, value) in counters {
                let name = name.replace("Multicast", "MultiCast");
                subnet.lab.console(&format!("PerformanceSet {target} {attribute}.{name}={value}"));
            }
        }
    }
    let perfquery = |report: &Value| -> Vec<_> {
        let query = |port: &Value, flags: &[&str]| {
            let address = [port["status"]["lid"].to_string(), port["number"].to_string()];
            fields(&subnet.lab.tool("perfquery", &[flags, &[&address[0], &address[1]]].concat()))
        };
        let both =
            |port| query(port, &[]).into_iter().chain(query(port, &["-x"])).collect::<BTreeMap<_, _>>();
        cabled(report).into_iter().map(|[_, port, ..]| both(port)).collect()
    };
    // The simulator counts management packets as traffic, so those four counters lie between two readings.
    let before = perfquery(&subnet.sweep());
    let report = subnet.sweep();
    let after = perfquery(&report);
    assert_eq!(after.len(), 48);
    for (index, [node, port, ..]) in cabled(&report).into_iter().enumerate() {
        let was_set = node["name"] == "hca5" || node["name"] == "leaf2" && port["number"] == 3;
        for (ours, theirs, value) in NARROW.into_iter().chain(EXTENDED) {
            let [before, after] = [&before, &after].map(|all| all[index][theirs].parse::<u64>().unwrap());
            let read = port["counters"][ours].as_u64().unwrap();
            assert!((before..=after).contains(&read), "{ours} of {port}: {before}, {after}");
            assert!(before == after || EXTENDED[..4].iter().any(|traffic| traffic.0 == ours), "{ours} moved");
            assert!(!was_set || (value..value + (1 << 30)).contains(&read), "{ours} of {port}");
        }
    }
}
