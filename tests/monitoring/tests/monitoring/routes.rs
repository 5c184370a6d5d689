//! The shipped routes and inhibitions, in a real Alertmanager.

use std::collections::BTreeSet;
use std::process::Command;

use fabricwatch_testkit::{program, wait_for};

use crate::servers::{Server, run};

/// Each alert's labels, and its receiver or "inhibited".
const ALERTS: [(&str, &str); 13] = [
    (
        "alertname=FabricManyLinksDown severity=critical scope=fleet instance=a check=port_down subject=p",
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
];

#[test]
fn each_alert_is_paged_filed_or_inhibited() {
    let (Some(alertmanager), Some(amtool)) = (program("prometheus-alertmanager"), program("amtool")) else {
        return;
    };
    let webhook = tiny_http::Server::http("127.0.0.1:0").unwrap();
    let alertmanager = Server::alertmanager(&alertmanager, &webhook.server_addr().to_string());
    let url = format!("--alertmanager.url=http://{}", alertmanager.address);
    for (row, (labels, _)) in ALERTS.iter().enumerate() {
        run(Command::new(&amtool)
            .args([&url, "alert", "add"])
            .args(labels.split(' '))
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
