use std::fs;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use fabricwatch_model::tree::Node;
use fabricwatch_simhost::{Adapter, CYCLE, Host, Mount, demo, write_tree};

#[test]
fn links_are_spelled_as_the_kernel_spells_them_and_all_resolve() {
    let with_functions = Adapter { virtual_functions: 2, ..Adapter::roce(2) };
    let mut host = Host::new([
        Adapter::mlx4(0),
        Adapter::infiniband(1).behind_switch(),
        with_functions,
        Adapter::bond(3),
    ]);
    host.mounts.push(Mount::rdma("/my data"));
    let folder = tempfile::tempdir().unwrap();
    host.write_to(&folder).unwrap();

    let target = |path| fs::read_link(folder.path().join(path)).unwrap().into_os_string();
    assert_eq!(target("sys/class/net/ib0"), "../../devices/pci0000:10/0000:10:01.0/0000:11:00.0/net/ib0");
    assert_eq!(target("sys/class/infiniband/mlx4_0/device"), "../../../0000:11:00.0");
    assert_eq!(target("sys/class/infiniband/mlx4_0/device/driver"), "../../../../bus/pci/drivers/mlx4_core");
    assert_eq!(target("sys/class/infiniband/mlx5_5/device/physfn"), "../0000:31:00.0");
    assert_eq!(host.adapters[1].address(), "0000:23:00.0");
    for (path, node) in host.tree().iter() {
        assert!(matches!(node, Node::Error(_)) || folder.path().join(&path[1..]).exists(), "{path}");
    }
}

#[test]
fn a_reader_never_meets_half_a_device_or_half_a_file() {
    let folder = tempfile::tempdir().unwrap();
    let class = folder.path().join("sys/class/infiniband");
    fs::write(folder.path().join("config.toml"), "").unwrap();
    let mut host = Host::new([Adapter::infiniband(0)]);
    host.write_to(&folder).unwrap();
    let done = AtomicBool::new(false);
    std::thread::scope(|scope| {
        scope.spawn(|| {
            while !done.load(Ordering::Relaxed) {
                for device in fs::read_dir(&class).unwrap() {
                    let counter = device.unwrap().path().join("ports/1/counters/symbol_error");
                    fs::read_to_string(counter).unwrap().trim().parse::<u64>().unwrap();
                }
            }
        });
        let written = (1..8).try_for_each(|round| {
            host.port(0).set("symbol_error", round.into());
            host.adapters.push(Adapter::roce(round));
            host.write_to(&folder)
        });
        done.store(true, Ordering::Relaxed);
        written.unwrap();
    });
    assert_eq!(fs::read_to_string(class.join("mlx5_0/ports/1/counters/symbol_error")).unwrap(), "7\n");

    host.adapters.truncate(1);
    let mut tree = host.tree();
    tree.insert("/proc/uptime", Node::Error(5));
    write_tree(&tree, folder.path()).unwrap();
    assert_eq!(fs::read_dir(&class).unwrap().count(), 1);
    assert!(fs::read(folder.path().join("proc/uptime")).is_err());
    host.write_to(&folder).unwrap();
    assert!(fs::read(folder.path().join("proc/uptime")).is_ok());
    assert!(folder.path().join("config.toml").exists());
}

#[test]
fn a_huge_host_has_no_two_things_of_one_name() {
    let mut host = Host::new((0..80).map(Adapter::roce));
    host.adapters[14].virtual_functions = 1000;
    host.mounts = (0..1000).map(|n| Mount { nconnect: 16, ..Mount::rdma(&format!("/m{n}")) }).collect();
    let tree = host.tree();
    assert_eq!(tree.children("/sys/class/infiniband").len(), 1080);
    assert_eq!(tree.children("/sys/class/net").len(), 1080);
    assert_eq!(tree.children("/sys/bus/pci/devices").len(), 1160);
}

#[test]
fn the_demonstrations_counters_never_fall() {
    let mut before = demo(Duration::ZERO);
    for seconds in (7..2 * CYCLE.as_secs()).step_by(7) {
        let after = demo(Duration::from_secs(seconds));
        for (path, node) in after.iter() {
            let number = |node: &Node| match node {
                Node::File(text) => str::from_utf8(text).ok()?.trim().parse::<u64>().ok(),
                _ => None,
            };
            if ["counters/", "statistics/", "_count"].iter().any(|part| path.contains(part)) {
                assert!(number(node) >= before.get(path).and_then(number), "{path} at {seconds} s");
            }
        }
        before = after;
    }
}
