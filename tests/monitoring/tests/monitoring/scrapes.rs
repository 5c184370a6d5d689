//! Scrapes of real hosts' captures and of built trees, against promtool and node_exporter.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use fabricwatch_simhost::{Adapter, Host, Mount, Nfsd, demo_host};
use fabricwatch_testkit::{Process, corpus_hosts, fabricwatch, get, optional_folder, wait_for};
use regex_lite::Regex;
use tempfile::TempDir;

use crate::servers::{run, versions};

fn hostile() -> Host {
    let mut host = Host::new([Adapter::infiniband(0), Adapter::infiniband(1), Adapter::bond(2)]);
    host.adapters[0].name = "a b,\"c\"} 1".into();
    host.adapters[0].firmware = "1\"\\\n2".into();
    host.adapters[1].virtual_functions = 2;
    host.port(1).set("Tx,32", 1).set("tx_32", 2).set("active_qps", 3).set("symbol_error", 65535);
    host.mounts =
        ["/a b", "/a\nb", "/a\"b", "/a b"].map(|name| Mount { nconnect: 16, ..Mount::fallback(name) }).into();
    host.nfsd = Some(Nfsd::rdma());
    host
}

/// The corpus, if there is one, and some built trees.
fn trees() -> Vec<(String, TempDir)> {
    let built = [("demo", demo_host(Duration::ZERO)), ("hostile", hostile()), ("empty", Host::new([]))].map(
        |(name, host)| {
            let folder = tempfile::tempdir().unwrap();
            host.write_to(&folder).unwrap();
            (name.to_owned(), folder)
        },
    );
    corpus_hosts().into_iter().chain(built).collect()
}

fn scrape(binary: &Path, tree: &TempDir) -> String {
    run(Command::new(binary).args(["metrics", "--compat.node-exporter", "--from"]).arg(tree.path()))
}

/// Each value by its name and sorted labels. No two may have the same.
fn samples(text: &str) -> BTreeMap<(&str, BTreeSet<&str>), f64> {
    let pair = Regex::new(r#"\w+="(\\.|[^"\\])*""#).unwrap();
    let mut samples = BTreeMap::new();
    for line in text.lines().filter(|line| !line.starts_with('#')) {
        let (series, value) = line.rsplit_once(' ').unwrap();
        let (name, labels) = series.split_once('{').unwrap_or((series, ""));
        let key = (name, pair.find_iter(labels).map(|found| found.as_str()).collect());
        assert_eq!(samples.insert(key, value.parse().unwrap()), None, "{series} appears twice");
    }
    samples
}

#[test]
fn every_tree_passes_promtool_and_keeps_its_devices() {
    let Some(binary) = fabricwatch() else { return };
    let promtools = versions("promtool");
    for (name, tree) in trees() {
        let text = scrape(&binary, &tree);
        let file = tree.path().join(format!("{name}.prom"));
        fs::write(&file, &text).unwrap();
        for promtool in &promtools {
            run(Command::new(promtool).args(["check", "metrics"]).stdin(fs::File::open(&file).unwrap()));
        }
        let entries = fs::read_dir(tree.path().join("sys/class/infiniband")).into_iter().flatten().flatten();
        let devices = entries.filter(|entry| entry.path().is_dir()).count();
        let exported = samples(&text).keys().filter(|(metric, _)| *metric == "fabric_device_info").count();
        assert_eq!(exported, devices, "{name}");
    }
}

#[test]
fn every_series_of_node_exporter_is_ours_too() {
    let (Some(binary), Some(peers)) = (fabricwatch(), optional_folder("FABRICWATCH_PEERS")) else { return };
    let listening = Regex::new(r"address=(127\.0\.0\.1:\d+)\s").unwrap();
    let (mut read, mut compared, mut differences) = (0, 0, Vec::new());
    // Our labels escape a backslash, and node_exporter's do not.
    for (name, tree) in
        trees().into_iter().filter(|(name, tree)| name != "hostile" && tree.path().join("sys").is_dir())
    {
        let exporter = Process::start(
            Command::new(peers.join("prometheus-node-exporter"))
                .args([
                    "--collector.disable-defaults",
                    "--collector.infiniband",
                    "--web.listen-address=127.0.0.1:0",
                ])
                .arg(format!("--path.sysfs={}/sys", tree.path().display())),
        );
        let address =
            wait_for("node_exporter to listen", || Some(listening.captures(&exporter.log())?[1].to_owned()));
        let (_, theirs) = get(&format!("http://{address}/metrics")).unwrap();
        let mut theirs = samples(&theirs);
        theirs.retain(|(metric, _), _| metric.starts_with("node_infiniband_"));

        let ours = scrape(&binary, &tree);
        let ours = samples(&ours);
        let differing = theirs.iter().filter(|(key, value)| ours.get(key) != Some(value));
        differences.extend(
            differing.map(|(key, value)| format!("{name}: {key:?} is {:?}, not {value}", ours.get(key))),
        );
        println!("{name}: {} series", theirs.len());
        read += usize::from(!theirs.is_empty());
        compared += theirs.len();
    }
    println!("{compared} series of {read} trees");
    assert!(compared > 0 && differences.is_empty(), "{}", differences.join("\n"));
}
