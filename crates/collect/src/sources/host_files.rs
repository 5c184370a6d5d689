//! Other programs' configuration files. Each set is read again at once when what it describes changes, since
//! that is when someone may have edited it.

use fabricwatch_hostconf::Files;
use fabricwatch_model::declared::{DeclaredCeph, DeclaredNetwork, DeclaredNfs};
use fabricwatch_model::{Reading, Snapshot};

use super::nfs;
use crate::Reader;
use crate::schedule::{Context, Period, Source, Target, fingerprint};

#[derive(Default)]
pub struct NfsFiles;

impl Source for NfsFiles {
    type Data = DeclaredNfs;
    type Trigger = u64;
    const NAME: &'static str = "nfs_files";
    const PERIOD: Period = Period::Slow;
    const WAITS_FOR: &'static str = "a file system";

    fn targets(snapshot: &Snapshot, _: &Context) -> Vec<Target<u64>> {
        Target::host(nfs::changes(snapshot))
    }

    fn read(&mut self, reader: &mut Reader, _: &str, _: &u64) -> Reading<DeclaredNfs> {
        let mut files = fabricwatch_hostconf::nfs(reader);
        nfs::links::follow(reader, &mut files);
        Reading::Present(files)
    }

    fn attach(snapshot: &mut Snapshot, _: &Context) {
        snapshot.declared_nfs = snapshot.samples.get("");
    }
}

#[derive(Default)]
pub struct NetworkFiles;

impl Source for NetworkFiles {
    type Data = DeclaredNetwork;
    type Trigger = u64;
    const NAME: &'static str = "network_files";
    const PERIOD: Period = Period::Slow;
    const WAITS_FOR: &'static str = "a file system";

    fn targets(snapshot: &Snapshot, _: &Context) -> Vec<Target<u64>> {
        Target::host(interface_changes(snapshot))
    }

    fn read(&mut self, reader: &mut Reader, _: &str, _: &u64) -> Reading<DeclaredNetwork> {
        Reading::Present(fabricwatch_hostconf::network(reader))
    }

    fn attach(snapshot: &mut Snapshot, _: &Context) {
        snapshot.declared_network = snapshot.samples.get("");
    }
}

#[derive(Default)]
pub struct CephFiles;

impl Source for CephFiles {
    type Data = DeclaredCeph;
    type Trigger = u64;
    const NAME: &'static str = "ceph_files";
    const PERIOD: Period = Period::Slow;
    const WAITS_FOR: &'static str = "a file system";

    fn targets(snapshot: &Snapshot, _: &Context) -> Vec<Target<u64>> {
        Target::host(gid_changes(snapshot))
    }

    fn read(&mut self, reader: &mut Reader, _: &str, _: &u64) -> Reading<DeclaredCeph> {
        Reading::Present(fabricwatch_hostconf::ceph(reader))
    }

    fn attach(snapshot: &mut Snapshot, _: &Context) {
        snapshot.declared_ceph = snapshot.samples.get("");
    }
}

fn interface_changes(snapshot: &Snapshot) -> u64 {
    let settings = snapshot.interfaces.iter().map(|(name, netdev)| {
        let interface = netdev.state.get()?;
        let mode = interface.ipoib.as_ref().and_then(|ipoib| ipoib.mode.value()).map(|mode| mode.as_str());
        Some((name, interface.up.value(), interface.mtu.value(), mode))
    });
    fingerprint(Vec::from_iter(settings))
}

fn gid_changes(snapshot: &Snapshot) -> u64 {
    let physical = snapshot.ports().filter(|view| view.is_physical());
    let gids = physical.flat_map(|view| view.port.gids.get().into_iter().flatten());
    fingerprint(Vec::from_iter(gids.map(|gid| (gid.index, gid.gid))))
}

impl Files for Reader {
    fn read(&mut self, path: &str) -> Reading<Vec<u8>> {
        self.unrecorded_file(path, fabricwatch_hostconf::LARGEST_FILE)
    }

    fn list(&mut self, dir: &str) -> Reading<Vec<String>> {
        Reader::list(self, dir)
    }

    fn link(&mut self, path: &str) -> Option<String> {
        Reader::link(self, path)
    }

    fn keep(&mut self, path: &str, needed: &dyn Fn() -> Vec<u8>) {
        self.record(path, needed);
    }
}
