//! Joins between a port and the interfaces whose cables carry it.

use std::collections::BTreeMap;

use super::PortView;
use crate::ethernet::{Settings, Statistics};
use crate::interface::Netdev;
use crate::link::Link;
use crate::transceiver::Transceiver;
use crate::{Reading, Sample, Snapshot};

impl Snapshot {
    fn of_interface<T>(&self, name: &str, part: fn(&Netdev) -> &Sample<T>) -> Reading<&T> {
        self.interfaces.get(name).map(|netdev| part(netdev).read()).unwrap_or_default()
    }

    pub fn link(&self, interface: &str) -> Reading<&Link> {
        self.of_interface(interface, |netdev| &netdev.link)
    }

    pub fn ethernet_statistics(&self, interface: &str) -> Reading<&Statistics> {
        self.of_interface(interface, |netdev| &netdev.statistics)
    }

    pub fn ethernet_settings(&self, interface: &str) -> Reading<&Settings> {
        self.of_interface(interface, |netdev| &netdev.settings)
    }

    pub fn transceiver(&self, interface: &str) -> Reading<&Transceiver> {
        self.of_interface(interface, |netdev| &netdev.transceiver)
    }

    /// How many requests this poll sent to the driver for a port, including ethtool's requests about its cables.
    pub fn reads_in_poll(&self, view: PortView<'_>) -> u32 {
        let cables = self.cables_of(view).iter().filter_map(|name| self.interfaces.get(name));
        let requests = cables.flat_map(|netdev| {
            [
                (netdev.statistics.at, netdev.statistics.reads),
                (netdev.settings.at, netdev.settings.reads),
                (netdev.transceiver.at, netdev.transceiver.reads),
            ]
        });
        view.port.reads + requests.filter(|(at, _)| *at >= self.now).map(|(_, reads)| reads).sum::<u32>()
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
