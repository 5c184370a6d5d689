//! Everything that a maintenance covers, on the host as it is now.

use std::collections::BTreeSet;

use fabricwatch_model::Snapshot;
use fabricwatch_model::device::FunctionKind;
use fabricwatch_model::subnet::End;
use fabricwatch_model::view::PortView;

use super::{Target, Work};
use crate::Baseline;
use crate::subject::{Kind, Subject};

/// The default covers nothing.
#[derive(Default)]
pub(crate) struct Cover {
    whole_host: bool,
    /// What was asked for.
    anchors: BTreeSet<String>,
    /// What was asked for and all of its parts, under the names that subjects have.
    names: BTreeSet<String>,
    /// What is left out all the same.
    exceptions: BTreeSet<String>,
}

impl Cover {
    pub fn of<'a>(
        works: impl IntoIterator<Item = &'a Work>,
        snapshot: &Snapshot,
        baseline: &Baseline,
    ) -> Self {
        let mut cover = Self::default();
        for work in works {
            cover.whole_host |= work.targets.is_empty();
            cover.anchors.extend(work.targets.iter().flat_map(|target| &target.anchors).cloned());
        }
        if !cover.whole_host && !cover.is_empty() {
            cover.names.clone_from(&cover.anchors);
            cover.add_cards(snapshot, baseline);
            cover.add_cables(snapshot, baseline);
            cover.add_interfaces(snapshot);
            let mounts = mounts_by_server(snapshot, baseline).into_iter();
            cover
                .names
                .extend(mounts.filter(|(server, _)| cover.anchors.contains(server)).map(|(_, mount)| mount));
        }
        cover
    }

    /// Leaves out one subject, with its parts.
    pub fn except(self, subject: &str, snapshot: &Snapshot, baseline: &Baseline) -> Self {
        let target = Target { name: subject.into(), anchors: vec![subject.into()] };
        let work = Work { targets: vec![target], ..Work::default() };
        Self { exceptions: Self::of([&work], snapshot, baseline).names, ..self }
    }

    pub fn is_empty(&self) -> bool {
        !self.whole_host && self.anchors.is_empty()
    }

    pub fn is_whole_host(&self) -> bool {
        self.whole_host
    }

    pub fn has(&self, name: &str) -> bool {
        (self.whole_host || self.names.contains(name)) && !self.exceptions.contains(name)
    }

    pub fn covers(&self, subject: &Subject) -> bool {
        let has = |name: &Option<String>| name.as_deref().is_some_and(|name| self.has(name));
        match subject.kind {
            // A subnet is named after a local port, but maintenance on that port does not cover it.
            Kind::Subnet => self.whole_host || self.anchors.contains(&subject.name),
            // These are only reached through a local device, so maintenance on that device does not cover them.
            Kind::SubnetLink(_) | Kind::SubnetNode(_) => self.has(&subject.name),
            Kind::Mount => self.has(&subject.name) || has(&subject.server),
            _ => self.has(&subject.name) || has(&subject.device) || has(&subject.port),
        }
    }

    /// Maintenance on a card covers its slot, whichever card is in it now.
    fn add_cards(&mut self, snapshot: &Snapshot, baseline: &Baseline) {
        let is_meant = |name: &String, pci: &Option<String>| {
            self.anchors.contains(name) || pci.as_ref().is_some_and(|pci| self.anchors.contains(pci))
        };
        for adapter in baseline.adapters.iter().filter(|adapter| is_meant(&adapter.name, &adapter.pci)) {
            let name = adapter.subject(snapshot);
            self.names.extend(adapter.ports.keys().map(|number| format!("{name}/{number}")));
            self.names.insert(name);
            self.names.extend(adapter.pci.clone());
        }
        for device in snapshot.devices.iter().filter(|device| is_meant(&device.name, &device.location.pci)) {
            self.names.insert(device.name.clone());
            self.names.extend(
                device.location.pci.clone().filter(|_| device.location.kind != FunctionKind::Software),
            );
            self.names.extend(snapshot.ports_of(device).map(|view| view.subject()));
        }
        // An interface that went with its card is known only by the key of its port, which begins with the address.
        for (port, interfaces) in &baseline.interfaces.ipoib {
            if port.split(' ').next().is_some_and(|card| self.names.contains(card)) {
                self.names.extend(interfaces.values().cloned());
            }
        }
    }

    /// A cable has two ends, and either may be a port of this host.
    fn add_cables(&mut self, snapshot: &Snapshot, baseline: &Baseline) {
        let end_of = |view: PortView<'_>| {
            Some(End { guid: view.adapter.identity.guid?, port: view.port.number.try_into().ok()? })
        };
        let ports = snapshot.ports().filter(PortView::is_infiniband);
        let own: Vec<_> =
            ports.filter_map(|view| Some((view.subject(), end_of(view)?.to_string()))).collect();
        for (port, end) in &own {
            if self.names.contains(port) {
                self.names.insert(end.clone());
            }
        }
        let parts = baseline.subnet.touched_by_work(&self.names, snapshot);
        self.names.extend(parts);
        for (port, end) in own {
            if self.names.contains(&end) {
                self.names.insert(port);
            }
        }
    }

    fn add_interfaces(&mut self, snapshot: &Snapshot) {
        for view in snapshot.ports() {
            if self.names.contains(&view.subject()) {
                self.names.extend(snapshot.interfaces_of(view).map(str::to_owned));
            }
        }
    }
}

/// Each mount that is there or remembered, after its server's name and again after its address.
pub(super) fn mounts_by_server(snapshot: &Snapshot, baseline: &Baseline) -> BTreeSet<(String, String)> {
    let mut pairs = BTreeSet::new();
    for mount in snapshot.mounts() {
        pairs.insert((mount.server().to_owned(), mount.subject()));
        pairs.extend(mount.server_address.map(|address| (address.to_string(), mount.subject())));
    }
    for (mountpoint, export) in &baseline.rdma_mounts {
        pairs.extend(export.split_once(":/").map(|(server, _)| (server.to_owned(), mountpoint.clone())));
    }
    pairs
}
