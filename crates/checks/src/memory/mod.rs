//! What this host achieved before. It only rises by itself; `accept` lowers it.
//!
//! These types are the state file's format. A new field needs a default, and any other change a migration.

mod adapters;
mod losses;

use std::collections::BTreeMap;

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
                if self.rdma_mounts.len() < MAX_MOUNTS || self.rdma_mounts.contains_key(&mount.mountpoint) {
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
        let mut partitions: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for view in snapshot.ipoib().filter(|view| view.ipoib.mode.get().is_some()) {
            let Some(port) = view.port.filter(PortView::is_physical) else { continue };
            let partition = (&port.device.name, port.port.number, view.ipoib.pkey.unwrap_or_default());
            partitions.entry(partition).or_default().push(view);
        }
        let is_connected = |view: &&IpoibView| view.ipoib.mode.value() == Some(IpoibMode::Connected);
        let declared_datagram = |view: &IpoibView| {
            snapshot.declared_interface(view.name).mode.is_some_and(|mode| mode.value == IpoibMode::Datagram)
        };
        for ((.., pkey), views) in partitions {
            let Some(port) = views[0].port.and_then(|port| self.port_mut(port)) else { continue };
            let connected = views.iter().filter(is_connected).count();
            if connected == views.len() {
                port.connected_pkeys.insert(pkey);
            // Two interfaces of one partition in different modes cannot be told apart after a rename.
            } else if connected > 0 || views.iter().any(declared_datagram) {
                port.connected_pkeys.remove(&pkey);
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
