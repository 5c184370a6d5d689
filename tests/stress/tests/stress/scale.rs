//! Ten times the usual size: 80 adapters, 1,000 virtual functions, and 1,000 mounts with `nconnect=16`.

use std::collections::HashMap;
use std::fs;
use std::os::unix::fs::symlink;

use fabricwatch_model::tree::Node;
use fabricwatch_simhost::{Adapter, Host, Mount};
use fabricwatch_testkit::wait_for;

use crate::rig::{Rig, WITNESS_TRAFFIC, ready};
use crate::watch::Watch;

/// The budget in docs/performance.md: series for the host, an adapter, a virtual function, and a mount that has a
/// server of its own.
const BUDGET: [usize; 4] = [100, 250, 100, 70];
const DESCRIPTORS: u64 = 512;

fn large_host() -> Host {
    let adapter = |index| match index % 2 {
        0 => Adapter::infiniband(index),
        _ => Adapter { virtual_functions: 25, ..Adapter::roce(index) },
    };
    let mount = |number| Mount {
        server: format!("10.200.{}.{}", number / 250, 1 + number % 250),
        nconnect: 16,
        ..Mount::rdma(&format!("/data/{number}"))
    };
    Host { mounts: (0..1000).map(mount).collect(), ..Host::new((0..80).map(adapter)) }
}

/// Equal files are hard links, which spares the disk 100,000 blocks.
fn write_compactly(rig: &Rig, host: &Host) {
    fs::remove_dir_all(rig.path("/")).unwrap();
    let (tree, mut written) = (host.tree(), HashMap::new());
    for (name, node) in tree.iter() {
        let path = rig.path(name);
        match node {
            Node::Dir => fs::create_dir_all(path).unwrap(),
            Node::Link(target) => symlink(target, path).unwrap(),
            Node::File(bytes) => {
                // A file system limits the links to one file.
                if written.get(bytes).is_none_or(|first| fs::hard_link(first, &path).is_err()) {
                    fs::write(&path, bytes).unwrap();
                    written.insert(bytes, path);
                }
            }
            Node::Error(_) => {}
        }
    }
}

#[test]
fn everything_is_read_within_the_descriptor_limit_and_the_series_budget() {
    let Some(rig) = Rig::live(&Host::new([])) else { return };
    write_compactly(&rig, &large_host());
    // This one will change, so it must not be a link.
    rig.write(WITNESS_TRAFFIC, "0\n");
    let daemon = ready(&mut rig.command(&format!("ulimit -n {DESCRIPTORS}"), &["serve", "--interval", "2s"]));
    let count = |scrape: &str, metric: &str| scrape.lines().filter(|line| line.starts_with(metric)).count();
    let scrape = wait_for("every device and mount", || {
        daemon.wait_polls(1);
        let scrape = daemon.get("/metrics");
        let found = ["fabric_port_state{", "fabric_nfs_mount_info{"].map(|metric| count(&scrape, metric));
        (found == [1080, 1000]).then_some(scrape)
    });
    let series = count(&scrape, "fabric_");
    let (peak, threads, descriptors) =
        (daemon.status("VmHWM"), daemon.status("Threads"), daemon.descriptors());
    println!("{series} series, {peak} KiB at most, {threads} threads, {descriptors} descriptors");
    let budget: usize = BUDGET.iter().zip([1, 80, 1000, 1000]).map(|(each, count)| each * count).sum();
    assert!(series <= budget, "{series} series, of {budget}");

    rig.assert_watching(&daemon);
    let seen = daemon.process.log() + &daemon.get("/api/v1/report");
    assert!(!seen.contains("Too many open files"));
    rig.assert_survived(daemon);
}
