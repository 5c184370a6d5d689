//! Joins the kernel's tables into mounts and the connections that they share.

use std::collections::{BTreeMap, HashMap};
use std::net::IpAddr;

use fabricwatch_model::Reading;
use fabricwatch_model::nfs::{Connection, Lane, LiveState, Mount, NfsClient};

use super::mountstats::Table;
use super::namespaces::Namespaces;
use super::sunrpc::Switches;
use super::tables;
use crate::Reader;

#[derive(Default)]
pub struct ClientReader {
    namespaces: Namespaces,
    volumes: HashMap<String, IpAddr>,
    /// Connections with nothing to do, by the mount that names them. Their lanes wait for a watchful poll.
    idle: HashMap<String, LiveState>,
}

impl ClientReader {
    pub fn read(&mut self, reader: &mut Reader) -> Reading<NfsClient> {
        // Device numbers and client ids are reused from one mount to the next.
        reader.forget_links();
        tables::mounts(reader, "self").map(|mut table| {
            let volumes = tables::volumes(reader);
            let search = reader.slow() || volumes != self.volumes;
            self.volumes = volumes;
            if search || reader.watchful() {
                self.idle.clear();
            }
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

    fn join(&mut self, reader: &mut Reader, client: &mut NfsClient, mounts: Vec<(Mount, Vec<Lane>)>) {
        // Of stacked mounts, the last is on top.
        let top: BTreeMap<_, _> =
            mounts.into_iter().map(|m| ((m.0.namespace, m.0.mountpoint.clone()), m)).collect();
        let mut switches = Switches::default();
        let (mut superblocks, mut connections, mut ordinals) =
            (HashMap::new(), HashMap::new(), HashMap::new());
        for (mut mount, lanes) in top.into_values() {
            let superblock = (mount.device_id.clone())
                .unwrap_or_else(|| format!("{} {:?} {:?}", mount.export, mount.age_seconds, mount.bytes));
            let first = superblocks.entry(superblock).or_insert_with(|| mount.subject());
            mount.counted_at = Some(first.clone()).filter(|first| *first != mount.subject());

            let address = mount
                .device_id
                .as_ref()
                .and_then(|id| self.volumes.get(id).copied())
                .or(mount.server_address);
            if let Some(transport) = mount.transport.filter(|_| !lanes.is_empty()) {
                let server = address.map_or_else(|| mount.server().to_owned(), |address| address.to_string());
                let name = (server, mount.version.clone(), transport);
                // NFSv4 finds its client by the server's identity, so there the port that was asked for says nothing.
                let port = mount.port.filter(|_| !mount.version.starts_with('4'));
                mount.connection =
                    Some(*connections.entry((name.clone(), port, lanes.len())).or_insert_with(|| {
                        let ordinal = *ordinals.entry(name.clone()).and_modify(|n| *n += 1).or_insert(0);
                        let live = unless_idle(&mut self.idle, mount.subject(), || {
                            switches.state(
                                reader,
                                mount.device_id.as_deref(),
                                address,
                                transport,
                                lanes.len(),
                            )
                        });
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

fn unless_idle(
    idle: &mut HashMap<String, LiveState>,
    mount: String,
    read: impl FnOnce() -> Reading<LiveState>,
) -> Reading<LiveState> {
    let live = idle.get(&mount).copied().map_or_else(read, Reading::Present);
    idle.extend(
        live.value().filter(|live| live.queued == Some(0) && live.connecting == 0).map(|live| (mount, live)),
    );
    live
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
