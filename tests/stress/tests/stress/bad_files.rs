//! Empty, huge, binary and looping files, in every place that is read.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::os::unix::fs::symlink;
use std::path::Path;

use fabricwatch_hostconf::Files;
use fabricwatch_model::Reading;
use fabricwatch_testkit::wait_for;

use crate::rig::{Rig, both_ways, files, host};
use crate::watch::{Watch, success};

/// Learns which files of other programs are looked for, and names some in each folder that is listed.
#[derive(Default)]
struct Wanted(BTreeSet<String>);

impl Files for Wanted {
    fn read(&mut self, path: &str) -> Reading<Vec<u8>> {
        self.0.insert(path.into());
        Reading::absent("no such file")
    }

    fn list(&mut self, dir: &str) -> Reading<Vec<String>> {
        let names = ["a.autofs", "a.conf", "a.mount", "a.network", "a.nmconnection", "a.yaml", "ifcfg-ib1"];
        Reading::Present(names.into_iter().filter(|_| !dir.contains("/a.")).map(String::from).collect())
    }

    fn link(&mut self, _: &str) -> Option<String> {
        None
    }
}

/// Spoils every file but the witness's: first under a running daemon, and then from the start.
fn survives(spoil: impl Fn(&Path, &str) + Sync) {
    let (host, mut wanted) = (host(), Wanted::default());
    drop((fabricwatch_hostconf::network(&mut wanted), fabricwatch_hostconf::nfs(&mut wanted)));
    drop(fabricwatch_hostconf::ceph(&mut wanted));
    assert!(wanted.0.contains("/etc/fstab") && wanted.0.iter().any(|path| path.ends_with("netplan/a.yaml")));
    let (tree, witness) = (host.tree(), host.adapters[0].address());
    wanted.0.extend(files(&tree).filter(|path| !path.contains(&witness)).map(String::from));

    both_ways(&host, |rig| {
        let mut running = Some(rig.start());
        for path in &wanted.0 {
            rig.replace(path, |new| spoil(new, path));
        }
        for _ in 0..2 {
            let daemon = running.take().unwrap_or_else(|| rig.start());
            // What cannot be read has no series, and is never 0.
            let series = "fabric_port_receive_bytes_total{device=\"mlx5_1\",port=\"1\"}";
            wait_for("the spoilt counter to go", || daemon.value(series).is_none().then_some(()));
            daemon.wait_polls(3);
            assert_ne!(daemon.report()["status"], "ok");
            rig.assert_survived(daemon);
        }
    });
}

#[test]
fn empty() {
    survives(|new, _| fs::write(new, "").unwrap());
}

#[test]
fn huge() {
    survives(|new, _| File::create(new).unwrap().set_len(64 << 30).unwrap());
}

#[test]
fn binary() {
    survives(|new, path| {
        let mut bytes = [0; 3000];
        fastrand::Rng::with_seed(path.bytes().map(u64::from).sum()).fill(&mut bytes);
        fs::write(new, bytes).unwrap();
    });
}

#[test]
fn looping() {
    survives(|new, path| symlink(path, new).unwrap());
}

#[test]
fn links_among_the_devices_that_loop_or_lead_upwards() {
    both_ways(&host(), |rig| {
        let daemon = rig.start();
        let links = [
            ("infiniband/self", "self"),
            ("infiniband/root", "../../../../../../../.."),
            ("infiniband/here", "."),
            ("infiniband/mlx5_1/device/physfn", "."),
            ("infiniband/mlx5_1/ports/2", ".."),
            ("net/longer", "longer/longer"),
        ];
        for (name, target) in links {
            symlink(target, rig.path(&format!("/sys/class/{name}"))).unwrap();
        }
        rig.write("/sys/class/net/bond2/bonding/slaves", "bond2 longer . ..\n");
        daemon.wait_polls(15);
        rig.assert_survived(daemon);
    });
}

/// The size of a file says little about the memory that its contents take.
#[test]
fn a_mount_table_of_very_many_short_lines() {
    let Some(rig) = Rig::live(&host()) else { return };
    let daemon = rig.start();
    let line = |n| format!("device a:/ mounted on /{n} with fstype nfs\n");
    rig.write("/proc/self/mountstats", (0..1_000_000).map(line).collect::<String>());
    wait_for("a refusal", || daemon.report()["unavailable"].to_string().contains("more than").then_some(()));
    assert_eq!(daemon.value(&success("nfs", "")), Some(0.0));
    rig.assert_survived(daemon);
}
