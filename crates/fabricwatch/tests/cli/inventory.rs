//! The inventory, from `status` and from the daemon.

use fabricwatch_model::inventory::Inventory;
use fabricwatch_simhost::rack;

use crate::{Site, run};

fn first_of_rack() -> Site {
    let mut site = Site::new();
    site.change(|host| *host = rack().remove(0));
    site
}

#[test]
fn status_lists_each_port_in_every_format() {
    let mut site = first_of_rack();
    site.change(|host| host.adapters[1].board = "=cmd|' /C calc'!A0".into());
    let table = site.run(&["status", "--format=csv"]).stdout;
    let lines: Vec<_> = table.lines().collect();
    assert_eq!(lines.len(), 5);
    assert!(lines[0].starts_with("host,device,port,model,part_number,serial_number,board,firmware,driver,"));
    assert_eq!(
        lines[1],
        "node01,mlx5_0,1,MT4123,MCX653105A-HDAT,MT2231X00100,MT_0000000223,20.39.3560,mlx5_core,inbox,\
         0x0c42a10300660000,0000:11:00.0,0,16 GT/s x16,InfiniBand,true,200,ib0,4092,datagram,0xffff,,,,false"
    );
    assert!(lines[2].contains(",'=cmd|"), "{}", lines[2]);

    let json = site.run(&["status", "--format=json"]).json();
    for column in lines[0].split(',').skip(1) {
        assert!(json["ports"][0].get(column).is_some(), "{column}");
    }
    assert_eq!(json["mounts"][0]["transport"], "rdma");
    assert!(site.run(&["status"]).stdout.contains("MCX653105A-HDAT  MT2231X00100"));
}

#[test]
fn the_json_names_the_nearest_gpu_only_where_there_is_one() {
    let mut site = first_of_rack();
    assert_eq!(site.run(&["status", "--format=json"]).json()["ports"][0].get("nearest_gpus"), None);
    site.change(|host| host.gpus.push(fabricwatch_simhost::Gpu::beside(0)));
    assert_eq!(
        site.run(&["status", "--format=json"]).json()["ports"][0]["nearest_gpus"],
        serde_json::json!({"pci_addresses": ["0000:19:00.0"], "distance": "same_numa_node"})
    );
}

#[test]
fn the_daemon_serves_the_inventory_and_lends_the_labels_that_only_it_can_read() {
    let site = first_of_rack();
    let own = site.run(&["status", "--format=json"]).json();
    // With so long an interval it keeps its first poll, in which the labels could be read.
    let daemon = fabricwatch_testkit::Daemon::start(
        crate::BINARY,
        site.flags().into_iter().chain(["--interval=1h".into()]),
    );
    assert_eq!(serde_json::from_str::<serde_json::Value>(&daemon.get("/api/v1/inventory")).unwrap(), own);

    std::fs::remove_file(site.path("root/sys/class/infiniband/mlx5_0/device/vpd")).unwrap();
    let serial = || site.run(&["status", "--format=json"]).json()["ports"][0]["serial_number"].clone();
    assert_eq!(serial(), "MT2231X00100");
    drop(daemon);
    assert!(serial().is_null());
}

#[test]
fn the_findings_of_fleet_have_runbooks() {
    for id in ["fleet_outlier", "fleet_unreachable"] {
        let output = run(&["explain", id]);
        assert!(output.stdout.starts_with(id) && output.stdout.contains("DIAGNOSIS"), "{}", output.stderr);
        assert!(run(&["explain"]).stdout.contains(id));
    }
}

#[test]
fn among_captures_of_real_hosts_only_the_faulty_twins_are_outliers() {
    let Some(corpus) = fabricwatch_testkit::optional_folder("FABRICWATCH_CORPUS") else { return };
    let load = |name: &str| -> Inventory {
        let file = corpus.join(format!("hosts/{name}.tar.gz"));
        serde_json::from_value(run(&["status", "--format=json", "--from", crate::text(&file)]).json())
            .unwrap()
    };
    let mut hosts = vec![load("gcm-a100-low-rate"), load("gcm-a100-pcie-downtrained")];
    for name in
        ["gcm-a100-good", "gpud-h100", "hwloc-mlx4-fdr", "pcp-mlx4-port-down", "node-exporter-fixture"]
    {
        hosts.extend(vec![load(name); if name == "gcm-a100-good" { 6 } else { 4 }]);
    }
    let outliers = fabricwatch_checks::fleet::compare(&hosts).outliers;
    let found = Vec::from_iter(outliers.iter().map(|(host, finding)| format!("{host} {}", finding.summary)));
    let has = |start: &str| found.iter().any(|line| line.starts_with(start));
    assert!(has("0 Rate is 100 Gb/s") && has("1 PCIe link"), "{found:#?}");
    assert!(outliers.iter().all(|(host, _)| *host < 2), "{found:#?}");
}
