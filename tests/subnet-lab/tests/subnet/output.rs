//! Text, Graphviz, names and messages.

use std::fs;
use std::process::Command;

use fabricwatch_testkit::program;

use super::*;

#[test]
fn a_node_name_map_is_read_as_ibnetdiscover_reads_it() {
    let Some(subnet) = Subnet::managed(&Network::small()) else { return };
    let plain = subnet.sweep();
    let guid = |name| text(&node(&plain, name)["guid"]);
    let decimal = u64::from_str_radix(&guid("hca3")[2..], 16).unwrap();
    let (leaf0, leaf1, leaf2) = (guid("leaf0"), guid("leaf1"), guid("leaf2"));
    let map = format!(
        "# racks\r\n{leaf0} \"rack 1\" # top\r\n\t{leaf1}\tbare name\n{leaf2} \"slot#4\"\n{leaf0} \"again\"\n{decimal} \"db\""
    );
    fs::write(subnet.lab.path("map"), map).unwrap();

    let report = subnet.sweep_with(&["--node-name-map", "map"]);
    let theirs = subnet.lab.tool("ibnetdiscover", &["-l", "--node-name-map", "map"]);
    for node in list(&report["topology"]["nodes"]) {
        let name = format!("\"{}\"", text(&node["name"]));
        assert!(
            theirs.lines().any(|line| line.contains(text(&node["guid"])) && line.ends_with(&name)),
            "{name}: {theirs}"
        );
    }
    assert_eq!(node(&report, "rack 1")["description"], "leaf0");

    fs::write(subnet.lab.path("map"), "leaf0 0x1\n").unwrap();
    let refused = subnet.run(&["sweep", "--node-name-map", "map"]);
    assert_eq!(refused.status.code(), Some(3));
    assert!(String::from_utf8_lossy(&refused.stderr).contains("line 1"), "{refused:?}");
}

#[test]
fn a_hostile_description_stays_text_on_a_terminal_and_in_graphviz() {
    let mut network = Network::small();
    network.cable(("hca5", 1), ("leaf1", 2), "1xHDR").describe("hca5", "\x1b[2J<b>&lt;\\N\\");
    let Some(subnet) = Subnet::managed(&network) else { return };
    let shown = String::from_utf8(subnet.run(&["sweep"]).stdout).unwrap();
    assert!(mentions(&shown, &["6 switches", "16 adapters", "24 links", "1X HDR", "[2J<b>"]), "{shown}");
    assert!(!shown.contains('\x1b'));

    let Some(dot) = program("dot") else { return };
    let graph = subnet.run(&["sweep", "--format", "dot"]);
    assert_eq!(graph.status.code(), Some(2));
    fs::write(subnet.lab.path("graph"), graph.stdout).unwrap();
    let drawn = Command::new(dot).arg("-Tjson").arg(subnet.lab.path("graph")).output().unwrap();
    assert_eq!(String::from_utf8_lossy(&drawn.stderr), "");
    let drawn: Value = serde_json::from_slice(&drawn.stdout).unwrap();
    assert_eq!((list(&drawn["objects"]).len(), list(&drawn["edges"]).len()), (22, 24));
    assert_eq!(list(&drawn["edges"]).iter().filter(|edge| edge["color"] == "red").count(), 1);
    assert!(drawn.to_string().contains(r#"[2J<b>&lt;\\\\N\\\\""#));
}

#[test]
fn a_port_that_is_not_there_is_explained() {
    let Some(subnet) = Subnet::start(Lab::unmanaged, &Network::small()) else { return };
    let report = subnet.sweep_with(&["--port", "mlx5_9/1"]);
    assert_eq!(report["status"], "unknown");
    assert!(report.to_string().contains("no InfiniBand port mlx5_9/1; it has ibsim0/1"), "{report}");
}

#[test]
fn a_fault_of_the_hosts_own_port_names_the_switch_and_port_at_its_far_end() {
    let Some(subnet) = Subnet::managed(&Network::small()) else { return };
    let swept = subnet.sweep();
    let device = subnet.lab.path("host/sys/class/infiniband/mlx5_0");
    fs::create_dir_all(device.join("ports/1")).unwrap();
    let guid = text(&node(&swept, "hca6")["guid"]);
    let files = [
        ("node_guid", &*[&guid[2..6], &guid[6..10], &guid[10..14], &guid[14..]].join(":")),
        ("ports/1/link_layer", "InfiniBand"),
        ("ports/1/state", "1: DOWN"),
        ("ports/1/phys_state", "2: Polling"),
    ];
    files.iter().for_each(|(name, value)| fs::write(device.join(name), format!("{value}\n")).unwrap());

    let checked = subnet.run(&["check", "--from", "host", "--format", "json"]);
    let report: Value = serde_json::from_slice(&checked.stdout).unwrap();
    let finding = list(&report["findings"]).iter().find(|finding| finding["check"] == "port_down").unwrap();
    assert!(text(&finding["summary"]).ends_with(&port(&swept, "leaf1", 3)), "{finding}");
    assert_eq!(finding["evidence"]["peer_port"], 3);
}
