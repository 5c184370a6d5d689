//! Describes NFS mounts and the NFS server.

use std::collections::{BTreeMap, HashMap, HashSet};

use fabricwatch_model::Snapshot;
use fabricwatch_model::declared::Transport;

use super::patterns::literal;
use super::{Described, Entry, Section};

/// More mounts than this in one folder become a pattern.
const MOST_NAMED: usize = 8;
/// Container runtimes and jobs mount volumes below these.
const PASSING: [&str; 6] =
    ["/var/lib/kubelet", "/var/lib/docker", "/var/lib/containers", "/var/lib/containerd", "/run", "/tmp"];

pub fn mounts(host: &Described) -> Section {
    let own = host.snapshot.mounts().iter().filter(|mount| mount.namespace.is_none());
    let mounts: BTreeMap<_, _> = own.map(|mount| (mount.mountpoint.as_str(), mount.transport)).collect();
    let is_permanent = permanence(host.snapshot, &mounts);
    let mut by_folder: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for (&path, &transport) in mounts.iter().filter(|(path, _)| is_permanent(path)) {
        let transport = transport.filter(|_| host.is_sound("nfs_rdma_fallback", path));
        by_folder.entry(folders_above(path).next().unwrap_or_default()).or_default().push((path, transport));
    }

    let mut entries = Vec::new();
    for (folder, named) in by_folder {
        let prefix = format!("{folder}/");
        let below = mounts.range(prefix.as_str()..).take_while(|(path, _)| path.starts_with(&prefix));
        let are_alike = named.iter().all(|(_, transport)| *transport == named[0].1);
        if named.len() > MOST_NAMED && are_alike && !folder.is_empty() && below.count() == named.len() {
            entries.extend(literal(folder).map(|folder| entry(folder + "/*", named[0].1)));
        } else {
            entries.extend(
                named.into_iter().filter_map(|(path, transport)| Some(entry(literal(path)?, transport))),
            );
        }
    }
    let comment = "What must be mounted. Remove any that was mounted by hand.\n\
        Automounts are left out: they are checked against the transport in their own maps.";
    Section { table: "nfs", comment, entries }
}

fn entry(pattern: String, transport: Option<Transport>) -> Entry {
    let transport = transport.filter(|transport| ["rdma", "tcp"].contains(&transport.as_str()));
    let transport = transport.map(|transport| ("transport", transport.as_str().into()));
    [("mountpoint", pattern.into()), ("mounted", true.into())].into_iter().chain(transport).collect()
}

/// The nearest first, and without the root.
fn folders_above(path: &str) -> impl Iterator<Item = &str> {
    path.rmatch_indices('/').map(|(slash, _)| &path[..slash]).filter(|folder| !folder.is_empty())
}

/// Returns a test for whether an identical host would have a mount point at all times.
fn permanence<'a>(
    snapshot: &'a Snapshot,
    mounts: &'a BTreeMap<&str, Option<Transport>>,
) -> impl Fn(&str) -> bool + 'a {
    let files = snapshot.declared_nfs.get();
    let declared = files.into_iter().flat_map(|files| &files.mounts);
    let at_boot: HashMap<_, _> = declared.map(|mount| (mount.mountpoint.as_str(), mount.at_boot)).collect();
    let automounts = snapshot.nfs.get().into_iter().flat_map(|client| &client.automounts);
    let automounts: HashSet<_> = automounts.map(String::as_str).collect();
    let host_name = snapshot.host.name.split('.').next().unwrap_or_default();
    move |path| {
        let is_on_demand = folders_above(path).chain([path]).any(|folder| automounts.contains(folder))
            || files.is_some_and(|files| files.requests.is_automount(path));
        let is_named_for_host =
            !host_name.is_empty() && path.split('/').any(|part| part.split('.').next() == Some(host_name));
        // The kernel itself mounts what a server exports below a mount, and drops it when it is idle.
        let is_passing =
            || folders_above(path).any(|folder| PASSING.contains(&folder) || mounts.contains_key(folder));
        !is_on_demand && !is_named_for_host && at_boot.get(path).copied().unwrap_or_else(|| !is_passing())
    }
}

pub fn server(host: &Described) -> Section {
    let offers_rdma = host.snapshot.nfsd.get().is_some_and(|server| server.rdma_port().is_some());
    let listens = offers_rdma && host.snapshot.nfsd_listens().value() == Some(true);
    let entries = Vec::from_iter(listens.then(|| vec![("rdma", true.into())]));
    Section { table: "nfsd", comment: "The NFS server must run, and listen for RDMA.", entries }
}
