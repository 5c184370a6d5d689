//! The shipped routes and inhibitions, in a real Alertmanager.

use std::collections::BTreeSet;
use std::process::Command;

use fabricwatch_monitoring::webhook::Webhook;
use fabricwatch_testkit::{program, repository, wait_for};

use crate::servers::{Server, run};

/// Each alert's labels, and its receiver or "inhibited".
const ALERTS: [(&str, &str); 21] = [
    (
        "alertname=FabricManyPortsIsolated severity=critical scope=fleet instance=i subject=p incident=Several",
        "page",
    ),
    ("alertname=FabricProbePortIsolated severity=critical scope=host instance=i subject=p", "inhibited"),
    ("alertname=FabricProbePortIsolated severity=critical scope=host instance=j subject=p", "page"),
    ("alertname=FabricPeerSilent severity=warning scope=fleet check=probe_peer_unreachable", "ticket"),
    (
        "alertname=FabricManyLinksDown severity=critical scope=fleet instance=a check=port_down subject=p incident=Switch_leaf9",
        "page",
    ),
    (
        "alertname=FabricPortDown severity=critical scope=host instance=a check=port_down subject=p",
        "inhibited",
    ),
    ("alertname=FabricPortDown severity=critical scope=host instance=a check=port_down subject=q", "page"),
    ("alertname=FabricIpoibLinkDown severity=critical scope=host instance=a cause=port_down", "inhibited"),
    ("alertname=FabricIpoibLinkDown severity=critical scope=host instance=b cause=port_down", "page"),
    (
        "alertname=FabricFirmwareMismatch severity=warning scope=host instance=c check=firmware_mismatch",
        "ticket",
    ),
    (
        "alertname=FabricOddFirmware severity=warning scope=fleet instance=c check=firmware_mismatch",
        "inhibited",
    ),
    ("alertname=FabricOddMtu severity=warning scope=fleet instance=c check=ipoib_mtu_mismatch", "ticket"),
    ("alertname=FabricwatchDown severity=warning scope=daemon instance=d", "ticket"),
    (
        "alertname=FabricPortDown severity=critical scope=host instance=d check=port_down subject=p",
        "inhibited",
    ),
    ("alertname=FabricwatchBlind severity=warning scope=daemon instance=e", "ticket"),
    ("alertname=FabricwatchCheckUnknown severity=warning scope=daemon instance=e", "inhibited"),
    ("alertname=FabricwatchCheckUnknown severity=warning scope=daemon instance=f", "ticket"),
    (
        "alertname=FabricSubnetLinkDown severity=critical scope=host instance=s switch=leaf1 incident=Switch_leaf1",
        "page",
    ),
    ("alertname=FabricPortDown severity=critical scope=host instance=g switch=leaf1", "inhibited"),
    (
        "alertname=FabricSubnetLinkDown severity=critical scope=host instance=s switch=leaf2 incident=Link_7",
        "page",
    ),
    ("alertname=FabricPortDown severity=critical scope=host instance=h switch=leaf2", "page"),
];

#[test]
fn each_alert_is_paged_filed_or_inhibited() {
    let (Some(alertmanager), Some(amtool)) = (program("prometheus-alertmanager"), program("amtool")) else {
        return;
    };
    let webhook = Webhook::listen();
    let alertmanager = Server::alertmanager(&alertmanager, &webhook.address());
    let url = format!("--alertmanager.url=http://{}", alertmanager.address);
    for (row, (labels, _)) in ALERTS.iter().enumerate() {
        run(Command::new(&amtool)
            .args([&url, "alert", "add"])
            .args(labels.split(' ').map(|label| label.replace("Switch_", "Switch ")))
            .arg(format!("row={row}")));
    }

    let expected: BTreeSet<_> =
        ALERTS.iter().enumerate().map(|(row, (_, fate))| format!("{row} {fate}")).collect();
    wait_for("every alert's fate", || {
        let alerts = alertmanager.api("v2/alerts");
        let fates = alerts.as_array()?.iter().map(|alert| {
            let inhibited = alert["status"]["state"] == "suppressed";
            let fate = if inhibited { "inhibited" } else { alert["receivers"][0]["name"].as_str()? };
            Some(format!("{} {fate}", alert["labels"]["row"].as_str()?))
        });
        (fates.collect::<Option<BTreeSet<_>>>()? == expected).then_some(())
    });
}

#[test]
fn each_recipe_of_the_manual_silences_what_it_names_and_no_more() {
    let (Some(alertmanager), Some(_)) = (program("prometheus-alertmanager"), program("amtool")) else {
        return;
    };
    let webhook = Webhook::listen();
    let alertmanager = Server::alertmanager(&alertmanager, &webhook.address());
    let amtool = |command: &str| {
        let command = format!("{command} --alertmanager.url=http://{}", alertmanager.address);
        run(Command::new("sh").args(["-c", &command]))
    };
    let alerts = [
        ("alertname=FabricPortDown host=node7 switch=leaf2", true),
        ("alertname=FabricwatchDown host=node7", true),
        ("alertname=FabricManyLinksDown host=node8 switch=leaf1", true),
        ("alertname=FabricSubnetLinkDown host=admin switch=leaf1", true),
        ("alertname=FabricNfsTransportStalled host=node9 server=nas1", true),
        ("alertname=FabricNfsTransportStalled host=node9 server=nas2", false),
        ("alertname=FabricPortDown host=node70 switch=leaf10", false),
        ("alertname=DiskFull host=node7", false),
    ];
    for (row, (labels, _)) in alerts.iter().enumerate() {
        amtool(&format!("amtool alert add {labels} row={row} instance={row}"));
    }
    let manual = std::fs::read_to_string(repository().join("docs/alerts.md")).unwrap();
    let recipes: Vec<_> = manual.lines().filter(|line| line.starts_with("amtool silence add")).collect();
    assert_eq!(recipes.len(), 3);
    recipes.into_iter().for_each(|recipe| _ = amtool(recipe));

    for (row, (labels, silenced)) in alerts.into_iter().enumerate() {
        let found = alertmanager.api(&format!("v2/alerts?filter=row%3D{row}"));
        assert_eq!(found[0]["status"]["state"], if silenced { "suppressed" } else { "active" }, "{labels}");
    }
}

#[test]
fn the_manuals_check_of_the_routes_names_the_pager() {
    let Some(_) = program("amtool") else { return };
    let manual = std::fs::read_to_string(repository().join("docs/alerts.md")).unwrap();
    let commands = ["amtool check-config", "amtool config routes"]
        .map(|start| manual.lines().find(|line| line.starts_with(start)).expect(start));
    let mut shell = Command::new("sh");
    let output = shell
        .args(["-ec", &commands.join("\n")])
        .current_dir(repository().join("deploy/alertmanager"))
        .output()
        .unwrap();
    assert!(output.status.success() && output.stdout.ends_with(b"\npage\n"), "{output:?}");
}
