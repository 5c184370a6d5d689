//! From a change in a host's tree to an alert, and to a page.

use std::time::Duration;

use fabricwatch_simhost::{Adapter, Host, Mount, State, link};
use fabricwatch_testkit::{fabricwatch, get, program, wait_for};
use serde_json::Value;

use crate::servers::{Prometheus, Server, Setup};
use crate::simulated::Simulated;

#[test]
fn a_downtrained_link_and_a_fallback_fire_and_resolve() {
    let (Some(binary), Some(prometheus)) = (fabricwatch(), program("prometheus")) else { return };
    let mut healthy = Host::new([Adapter::mlx4(0)]);
    healthy.mounts.push(Mount::rdma("/data"));
    let node = Simulated::start(&binary, &healthy, "250ms");
    let targets = vec![(node.daemon.address.as_str(), "")];
    let prometheus =
        Prometheus::start(&prometheus, &Setup { targets, interval: "1s", hold: "1s", alertmanager: None });
    prometheus.wait_for_calm();

    let mut sick = healthy.clone();
    sick.adapters[0].pcie[0].current = link(2.5, 8);
    sick.mounts[0].rdma = false;
    node.become_like(&sick);
    for (name, actual, expected) in [
        ("FabricPcieLinkDowntrained", "Actual: 2.5 GT/s x8", "Expected: 8 GT/s x8"),
        ("FabricNfsRdmaFallback", "Actual: tcp", "Expected: rdma"),
    ] {
        let alert = prometheus.wait_for_alert(name);
        assert_eq!(alert["labels"]["severity"], "critical");
        let [description, url] =
            ["description", "runbook_url"].map(|key| alert["annotations"][key].as_str().unwrap());
        assert!(description.contains(actual) && description.contains(expected), "{description}");
        let (status, runbook) = get(url).expect("the runbook's link leads to the daemon");
        assert!(status == 200 && runbook.contains(alert["labels"]["check"].as_str().unwrap()), "{runbook}");
    }

    node.become_like(&healthy);
    prometheus.wait_for_calm();
}

/// The path and body of the next message within `patience`.
fn receive(webhook: &tiny_http::Server, patience: Duration) -> Option<(String, Value)> {
    let mut request = webhook.recv_timeout(patience).unwrap()?;
    let message = (request.url().to_owned(), serde_json::from_reader(request.as_reader()).unwrap());
    request.respond(tiny_http::Response::empty(200)).unwrap();
    Some(message)
}

#[test]
fn a_dead_port_with_a_stalled_mount_is_one_page() {
    let (Some(binary), Some(prometheus), Some(alertmanager)) =
        (fabricwatch(), program("prometheus"), program("prometheus-alertmanager"))
    else {
        return;
    };
    let mut healthy = Host::new([Adapter::roce(0), Adapter::infiniband(1)]);
    healthy.mounts.push(Mount::rdma("/data"));
    let node = Simulated::start(&binary, &healthy, "250ms");
    let webhook = tiny_http::Server::http("127.0.0.1:0").unwrap();
    let alertmanager = Server::alertmanager(&alertmanager, &webhook.server_addr().to_string());
    let targets = vec![(node.daemon.address.as_str(), "")];
    let setup = Setup { targets, interval: "1s", hold: "3s", alertmanager: Some(&alertmanager) };
    let prometheus = Prometheus::start(&prometheus, &setup);
    prometheus.wait_for_calm();
    let next = |what| wait_for(what, || receive(&webhook, Duration::from_secs(1)));
    // Longer than the shortened group_wait and group_interval together.
    let assert_silence = || assert_eq!(receive(&webhook, Duration::from_secs(5)), None);

    let mut pulled = healthy.clone();
    pulled.port(0).state = State::Down;
    pulled.mounts[0].stalled = true;
    node.become_like(&pulled);
    let (path, page) = next("the page");
    assert_eq!((path.as_str(), &page["status"]), ("/page", &"firing".into()));
    let [alert] = page["alerts"].as_array().unwrap().as_slice() else { panic!("{page:#}") };
    assert_eq!(alert["labels"]["alertname"], "FabricPortDown");
    assert!(alert["annotations"]["summary"].as_str().unwrap().contains("mlx5_0/1"), "{alert:#}");

    // The stall does reach Alertmanager, and is held back there.
    wait_for("the stall to be inhibited", || {
        let alerts = alertmanager.api("v2/alerts?filter=check%3Dnfs_transport_stalled");
        (alerts[0]["status"]["state"] == "suppressed").then_some(())
    });
    assert_silence();

    node.become_like(&healthy);
    let (path, resolution) = next("the resolution");
    assert_eq!((path.as_str(), &resolution["status"]), ("/page", &"resolved".into()));
    assert_eq!(resolution["alerts"][0]["fingerprint"], alert["fingerprint"]);
    prometheus.wait_for_calm();
    assert_silence();
}
