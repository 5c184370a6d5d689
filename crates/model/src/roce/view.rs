//! Joins between a port and what netlink, verbs and ethtool say of it.

use std::collections::BTreeMap;

use super::{
    DeviceSources, InterfaceSources, Link, Listener, Paths, Settings, Statistics, Transceiver, VerbsPort,
};
use crate::view::PortView;
use crate::{Reading, Sample, Snapshot};

impl Snapshot {
    fn of_device<T>(&self, name: &str, part: fn(&DeviceSources) -> &Sample<T>) -> Reading<&T> {
        self.roce.devices.get(name).map(|sources| part(sources).read()).unwrap_or_default()
    }

    fn of_interface<T>(&self, name: &str, part: fn(&InterfaceSources) -> &Sample<T>) -> Reading<&T> {
        self.roce.interfaces.get(name).map(|sources| part(sources).read()).unwrap_or_default()
    }

    pub fn link(&self, interface: &str) -> Reading<&Link> {
        self.of_interface(interface, |sources| &sources.link)
    }

    pub fn ethernet_statistics(&self, interface: &str) -> Reading<&Statistics> {
        self.of_interface(interface, |sources| &sources.statistics)
    }

    pub fn ethernet_settings(&self, interface: &str) -> Reading<&Settings> {
        self.of_interface(interface, |sources| &sources.settings)
    }

    pub fn transceiver(&self, interface: &str) -> Reading<&Transceiver> {
        self.of_interface(interface, |sources| &sources.transceiver)
    }

    pub fn verbs_port(&self, view: PortView<'_>) -> Reading<VerbsPort> {
        self.of_device(&view.device.name, |sources| &sources.verbs).and_then(|verbs| {
            let port = verbs.ports.get(&view.port.number).copied();
            port.map_or(Reading::absent("verbs give no MTU for this port"), Reading::Present)
        })
    }

    /// Whether nfsd really listens on some RDMA device. `portlist` can name RDMA when it does not.
    pub fn nfsd_listens(&self) -> Reading<bool> {
        if self.devices.is_empty() && self.excluded.is_empty() {
            return self.listing.clone().map(|()| false);
        }
        let mut verdict = Reading::absent("no RDMA device is watched");
        for device in &self.devices {
            let listeners = device
                .adapter
                .read()
                .and_then(|_| self.of_device(&device.name, |sources| &sources.listeners));
            // Before Linux 5.5 a container sees nothing that the kernel owns, not even ib_core's queue pair.
            let pairs = self.of_device(&device.name, |sources| &sources.queue_pairs).ok();
            let blind = pairs.is_some_and(|pairs| pairs.owners.keys().all(|(kind, _)| *kind != "module"))
                && self.ports_of(device).any(|view| view.is_infiniband() || view.is_roce());
            match listeners.map(|found| found.iter().any(Listener::is_nfsd)) {
                Reading::Present(true) => return Reading::Present(true),
                Reading::Present(false) if blind && verdict.is_absent() => {
                    verdict =
                        Reading::absent("the kernel's listeners are hidden: use the host's PID namespace");
                }
                other if other.is_failed() || verdict.is_absent() => verdict = other,
                _ => {}
            }
        }
        verdict
    }

    /// RDMA and the kernel's stack, each without the other.
    pub fn paths(&self, view: PortView<'_>) -> Option<&Paths> {
        self.roce.devices.get(&view.device.name)?.paths.get(&view.port.number)
    }

    /// The name and members of the bond that an Ethernet port stands for. Its interface can be the bond
    /// itself or, depending on the kernel, one member.
    pub fn bond_under<'a>(&'a self, view: PortView<'a>) -> Option<(&'a str, &'a [String])> {
        let through_member = view.interface?.bond.as_deref().filter(|_| view.is_bond());
        let name = through_member.or(view.port.interface.as_deref())?;
        Some((name, self.interface(name)?.members.as_deref()?))
    }

    /// The Ethernet interfaces whose cables carry a port: a bond's members, or the one interface.
    pub fn cables_of<'a>(&'a self, view: PortView<'a>) -> &'a [String] {
        match self.bond_under(view) {
            _ if !view.is_physical() || view.is_infiniband() => &[],
            Some((_, members)) => members,
            None => view.port.interface.as_slice(),
        }
    }

    /// Each of those interfaces, with the first port that uses it. A software device can share an adapter's.
    pub fn cables(&self) -> BTreeMap<&str, PortView<'_>> {
        let mut cables = BTreeMap::new();
        for view in self.ports() {
            for name in self.cables_of(view) {
                cables.entry(name.as_str()).or_insert(view);
            }
        }
        cables
    }
}
