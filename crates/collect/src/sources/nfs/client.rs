//! Joins the kernel's tables into mounts and the connections that they share.

use std::collections::{BTreeMap, HashMap};
use std::net::IpAddr;

use fabricwatch_model::nfs::{Connection, Lane, Mount, NfsClient};
use fabricwatch_model::{Reading, Snapshot};

use super::mountstats::Table;
use super::namespaces::Namespaces;
use super::sunrpc::Switches;
use super::tables;
use crate::Reader;
use crate::schedule::{Context, Period, Source, Target};

#[derive(Default)]
pub struct ClientSource {
    namespaces: Namespaces,
    /// None before the first read.
    volumes: Option<HashMap<String, IpAddr>>,
}

impl Source for ClientSource {
    type Data = NfsClient;
    type Trigger = ();
    const NAME: &'static str = "nfs";
    const PERIOD: Period = Period::Fast;
    const WAITS_FOR: &'static str = "the kernel";
    const OPTIONAL: bool = true;

    fn targets(_: &Snapshot, _: &Context) -> Vec<Target<()>> {
        Target::host(())
    }

    fn read(&mut self, reader: &mut Reader, _: &str, (): &()) -> Reading<NfsClient> {
        tables::mounts(reader, "self").map(|mut table| {
            let volumes = Some(tables::volumes(reader));
            let search = volumes != self.volumes;
            self.volumes = volumes;
            let own = table.mounts.iter().filter_map(|(mount, _)| mount.device_id.clone()).collect();
            if let Some(prefix) = reader.host().mount_prefix() {
                as_the_host_sees(&mut table, &prefix);
            }
            if reader.exists("/proc/fs/nfsfs") {
                table.mounts.extend(self.namespaces.mounts(reader, own, search));
            } else {
                self.namespaces.searched = Reading::Present(());
            }
            let other_namespaces = self.namespaces.searched.clone();
            let mut client =
                NfsClient { automounts: table.automounts, other_namespaces, ..NfsClient::default() };
            self.join(reader, &mut client, table.mounts);
            client
        })
    }

    fn attach(snapshot: &mut Snapshot, _: &Context) {
        snapshot.nfs = snapshot.samples.get("");
    }
}

impl ClientSource {
    fn join(&self, reader: &mut Reader, client: &mut NfsClient, mounts: Vec<(Mount, Vec<Lane>)>) {
        // Of stacked mounts, the last is on top.
        let top: BTreeMap<_, _> =
            mounts.into_iter().map(|m| ((m.0.namespace, m.0.mountpoint.clone()), m)).collect();
        let mut switches = Switches::default();
        let mut superblocks = HashMap::new();
        let mut connections = HashMap::new();
        let mut ordinals = HashMap::new();
        for (mut mount, lanes) in top.into_values() {
            let superblock = (mount.device_id.clone())
                .unwrap_or_else(|| format!("{} {:?} {:?}", mount.export, mount.age_seconds, mount.bytes));
            let first = superblocks.entry(superblock).or_insert_with(|| mount.subject());
            mount.counted_at = Some(first.clone()).filter(|first| *first != mount.subject());

            let address = mount
                .device_id
                .as_ref()
                .and_then(|id| self.volumes.as_ref()?.get(id).copied())
                .or(mount.server_address);
            if let Some(transport) = mount.transport.filter(|_| !lanes.is_empty()) {
                let server = address.map_or_else(|| mount.server().to_owned(), |address| address.to_string());
                let name = (server, mount.version.clone(), transport);
                // NFSv4 finds its client by the server's identity, so there the port that was asked for says nothing.
                let port = mount.port.filter(|_| !mount.version.starts_with('4'));
                mount.connection =
                    Some(*connections.entry((name.clone(), port, lanes.len())).or_insert_with(|| {
                        let ordinal = *ordinals.entry(name.clone()).and_modify(|n| *n += 1).or_insert(0);
                        let live = switches.state(
                            reader,
                            mount.device_id.as_deref(),
                            address,
                            transport,
                            lanes.len(),
                        );
                        client.connections.push(Connection {
                            server: name.0,
                            version: name.1,
                            transport,
                            ordinal,
                            lanes,
                            live,
                        });
                        client.connections.len() - 1
                    }));
            }
            client.mounts.push(mount);
        }
    }
}

/// In a container the host's mounts appear below the folder where its root is mounted. The rest are our own.
fn as_the_host_sees(table: &mut Table, prefix: &str) {
    let strip = |mountpoint: &mut String| {
        match mountpoint.strip_prefix(prefix.trim_end_matches('/')) {
            Some("") => *mountpoint = "/".into(),
            Some(rest) if rest.starts_with('/') => *mountpoint = rest.into(),
            _ => return false,
        }
        true
    };
    table.mounts.retain_mut(|(mount, _)| strip(&mut mount.mountpoint));
    table.automounts.retain_mut(strip);
}
