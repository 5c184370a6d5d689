//! The baseline of mounts and of the server, and the NFS files that cannot be read.

use std::collections::HashSet;

use fabricwatch_model::declared::{Transport, Unreadable};
use fabricwatch_model::nfs::Mount;
use fabricwatch_model::report::UnavailableSource;

use super::SERVER;
use super::nfs_rdma_fallback::files_allow_tcp;
use crate::families::files;
use crate::prelude::*;
use crate::subject::{Meaning, is_server};

/// Automounters and containers can make mount points without end.
pub const MAX_MOUNTS: usize = 4096;

pub struct NfsHooks;

impl Hooks for NfsHooks {
    fn learn(&mut self, baseline: &mut Baseline, seen: &Observation) {
        if seen.snapshot.nfs.get().is_some() {
            remember_mounts(baseline, seen.snapshot);
        }
        baseline.nfsd_rdma |= seen.snapshot.nfsd_serves_rdma().ok() == Some(true);
    }

    /// A mount that is not mounted, or a server that is stopped, has no transport to accept. Its baseline stays as it
    /// is.
    fn accept(&self, baseline: &mut Baseline, snapshot: &Snapshot, subject: Option<&str>) -> Vec<String> {
        let named = |name: &str| subject.is_none_or(|subject| subject == name);
        let mut matched: Vec<_> = baseline.rdma_mounts.keys().filter(|name| named(name)).cloned().collect();
        for mount in own_mounts(snapshot).filter(|mount| is_meant(mount, subject)) {
            matched.extend((!named(&mount.mountpoint)).then(|| mount.mountpoint.clone()));
            baseline.rdma_mounts.remove(&mount.mountpoint);
        }
        let is_running = snapshot.nfsd.get().is_some_and(|server| !server.listeners.is_empty());
        if subject.map_or(is_running, |name| name == SERVER) && std::mem::take(&mut baseline.nfsd_rdma) {
            matched.push(SERVER.into());
        }
        matched
    }

    fn meaning(
        &self,
        typed: &str,
        snapshot: &Snapshot,
        _: &Baseline,
    ) -> Option<Result<Meaning, Vec<String>>> {
        let served = snapshot.mounts().iter().filter(|mount| is_server(typed, mount.server()));
        let parts: Vec<_> = served.map(Mount::subject).collect();
        (!parts.is_empty()).then(|| Ok(Meaning { subject: typed.into(), parts }))
    }

    fn sees_rdma(&self, snapshot: &Snapshot, _: &Baseline) -> bool {
        snapshot.mounts().iter().any(|mount| mount.transport == Some(Transport::Rdma))
    }

    fn history_keys(
        &self,
        check: &Check,
        snapshot: &Snapshot,
        _: &Baseline,
        subject: Option<&str>,
    ) -> Vec<(String, String)> {
        let Some(client) = snapshot.nfs.get() else { return Vec::new() };
        let key = |mount: &Mount| {
            if check.id == super::nfs_rdma_errors::CHECK.id {
                Some(client.connections.get(mount.connection?)?.key())
            } else {
                let is_by_mount = [super::nfs_stale::CHECK.id, super::nfs_slow::CHECK.id].contains(&check.id);
                is_by_mount.then(|| super::counted_at(mount))
            }
        };
        let mounts = client.mounts.iter().filter(|mount| is_meant(mount, subject));
        mounts.filter_map(|mount| Some((mount.subject(), key(mount)?))).collect()
    }

    fn out_of_sight(&self, _: &Check, fault: &Verdict, snapshot: &Snapshot, _: &Baseline) -> Option<String> {
        files::lost_expectation(fault, unreadable(snapshot))
    }

    fn unavailable(&self, snapshot: &Snapshot) -> Vec<UnavailableSource> {
        let hidden = snapshot.nfs.get().and_then(|client| client.other_namespaces.reason());
        let namespaces = hidden.map(|reason| UnavailableSource {
            collector: "nfs".into(),
            target: "other mount namespaces".into(),
            failed: false,
            reason: reason.into(),
        });
        namespaces.into_iter().chain(files::unavailable("nfs_files", unreadable(snapshot))).collect()
    }
}

/// A server's name covers its mounts.
fn is_meant(mount: &Mount, subject: Option<&str>) -> bool {
    subject.is_none_or(|name| name == mount.subject() || is_server(name, mount.server()))
}

pub fn own_mounts(snapshot: &Snapshot) -> impl Iterator<Item = &Mount> {
    snapshot.mounts().iter().filter(|mount| mount.namespace.is_none())
}

/// Adds the RDMA mounts to the baseline. When that is full, a mount that has fallen back to TCP is never evicted, since
/// it is still there.
fn remember_mounts(baseline: &mut Baseline, snapshot: &Snapshot) {
    let known = &mut baseline.rdma_mounts;
    let (on_rdma, others): (Vec<_>, Vec<_>) =
        own_mounts(snapshot).partition(|mount| mount.transport == Some(Transport::Rdma));
    for mount in others.into_iter().filter(|mount| files_allow_tcp(snapshot, mount)) {
        known.remove(&mount.mountpoint);
    }

    let mounted: HashSet<_> = own_mounts(snapshot).map(|mount| &mount.mountpoint).collect();
    let gone = known.keys().filter(|mountpoint| !mounted.contains(mountpoint)).cloned().collect();
    let newcomers = on_rdma.iter().filter(|mount| !known.contains_key(&mount.mountpoint)).count();
    let excess = (known.len() + newcomers).saturating_sub(MAX_MOUNTS);
    for mountpoint in baseline.unmounted.evict(gone, excess) {
        known.remove(&mountpoint);
    }
    for mount in on_rdma {
        if known.len() < MAX_MOUNTS || known.contains_key(&mount.mountpoint) {
            known.insert(mount.mountpoint.clone(), mount.export.clone());
        }
    }
}

fn unreadable(snapshot: &Snapshot) -> &[Unreadable] {
    snapshot.declared_nfs.get().map_or(&[], |files| &files.unreadable)
}
