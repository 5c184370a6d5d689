//! What this host achieved before. It only rises by itself; `accept` lowers it.
//!
//! These types are the state file's format. A new field needs a default, and any other change a migration.

mod adapters;
mod losses;

use std::collections::{BTreeMap, BTreeSet};

use fabricwatch_model::Snapshot;
use fabricwatch_model::declared::{IpoibMode, Transport};
use fabricwatch_model::view::{IpoibView, PortView};
use serde::{Deserialize, Serialize};

pub use adapters::{AdapterMemory, PortMemory};
pub(crate) use losses::Losses;

/// Automounters and containers can make mount points without end. Further ones are not remembered.
const MAX_MOUNTS: usize = 4096;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Memory {
    pub adapters: Vec<AdapterMemory>,
    /// The export that was last seen over RDMA, by mount point.
    pub rdma_mounts: BTreeMap<String, String>,
    pub nfsd_rdma: bool,
    pub roce: crate::roce::Memory,
    pub subnet: crate::subnet::Memory,
}

impl Memory {
    /// A device that is there now.
    pub fn adapter(&self, name: &str) -> Option<&AdapterMemory> {
        self.adapters.iter().find(|adapter| adapter.present && adapter.name == name)
    }

    pub fn port(&self, view: PortView<'_>) -> Option<&PortMemory> {
        self.adapter(&view.device.name)?.ports.get(&view.port.number)
    }

    fn port_mut(&mut self, view: PortView<'_>) -> Option<&mut PortMemory> {
        let adapter =
            self.adapters.iter_mut().find(|adapter| adapter.present && adapter.name == view.device.name)?;
        adapter.ports.get_mut(&view.port.number)
    }

    pub fn was_connected(&self, view: IpoibView<'_>) -> bool {
        let port = view.port.and_then(|port| self.port(port));
        port.is_some_and(|port| port.connected_pkeys.contains(&view.ipoib.pkey.unwrap_or_default()))
    }

    pub(crate) fn observe(&mut self, snapshot: &Snapshot) {
        adapters::observe(&mut self.adapters, snapshot);
        self.observe_ipoib(snapshot);
        for mount in snapshot.mounts().iter().filter(|mount| mount.namespace.is_none()) {
            if mount.transport == Some(Transport::Rdma) {
                if self
                    .rdma_mounts
                    .get(&mount.mountpoint)
                    .map_or(self.rdma_mounts.len() < MAX_MOUNTS, |e| *e != mount.export)
                {
                    self.rdma_mounts.insert(mount.mountpoint.clone(), mount.export.clone());
                }
            } else if crate::nfs::files_allow_tcp(snapshot, mount) {
                self.rdma_mounts.remove(&mount.mountpoint);
            }
        }
        self.nfsd_rdma |= crate::nfs::serves_rdma(snapshot).ok() == Some(true);
        self.roce.observe(snapshot);
        self.subnet.observe(snapshot);
    }

    /// Interfaces start in datagram mode and are then switched, so connected mode is the higher state.
    fn observe_ipoib(&mut self, snapshot: &Snapshot) {
        let mut seen: BTreeMap<_, BTreeSet<_>> = BTreeMap::new();
        for view in snapshot.ipoib() {
            let Some((port, mode)) = view.port.zip(view.ipoib.mode.value()) else { continue };
            seen.entry((&port.device.name, port.port.number, view.ipoib.pkey.unwrap_or_default()))
                .or_default()
                .insert(mode);
        }
        for ((device, number, pkey), modes) in seen {
            let Some(port) = snapshot.port(device, number).and_then(|port| self.port_mut(port)) else {
                continue;
            };
            // Two interfaces of one partition in different modes cannot be told apart after a rename.
            if modes.len() > 1 {
                port.connected_pkeys.remove(&pkey);
            } else if modes.contains(&IpoibMode::Connected) {
                port.connected_pkeys.insert(pkey);
            }
        }
    }

    /// Takes the present state as the remembered one, for one subject or for all. Returns the subjects that matched.
    pub(crate) fn accept(&mut self, snapshot: &Snapshot, subject: Option<&str>) -> Vec<String> {
        let named = |name: &str| subject.is_none_or(|subject| subject == name);
        let mut matched = adapters::accept(&mut self.adapters, snapshot, subject);
        for view in snapshot.ipoib().filter(|view| named(view.name)) {
            if let Some(port) = view.port.and_then(|port| self.port_mut(port)) {
                port.connected_pkeys.remove(&view.ipoib.pkey.unwrap_or_default());
            }
            matched.push(view.name.to_owned());
        }
        matched.extend(self.rdma_mounts.keys().filter(|mountpoint| named(mountpoint)).cloned());
        self.rdma_mounts.retain(|mountpoint, _| !named(mountpoint));
        if named(crate::nfs::SERVER) && std::mem::take(&mut self.nfsd_rdma) {
            matched.push(crate::nfs::SERVER.into());
        }
        matched.extend(self.roce.accept(subject));
        matched.extend(self.subnet.accept(snapshot, subject));
        self.observe(snapshot);
        matched
    }
}
