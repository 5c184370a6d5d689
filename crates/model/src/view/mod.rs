//! Joins across a snapshot: a port with its adapter and interface, a mount with its port.

mod cables;

use std::net::IpAddr;
use std::time::Duration;

use crate::counters::is_link_counter;
use crate::declared::{DeclaredInterface, Transport};
use crate::device::{Adapter, Device, FunctionKind, LinkLayer, Port};
use crate::interface::{Interface, Ipoib, Netdev};
use crate::nfs::{Mount, RDMA_PORT};
use crate::rate::{Mbps, Rate};
use crate::verbs::{Listener, VerbsPort};
use crate::{Intent, Reading, Snapshot, Source};

#[derive(Clone, Copy, Debug)]
pub struct PortView<'a> {
    pub device: &'a Device,
    pub adapter: &'a Adapter,
    pub port: &'a Port,
    /// The interface under an Ethernet port.
    pub interface: Option<&'a Interface>,
}

impl PortView<'_> {
    pub fn subject(&self) -> String {
        format!("{}/{}", self.device.name, self.port.number)
    }

    pub fn is_infiniband(&self) -> bool {
        self.port.link_layer == LinkLayer::InfiniBand
    }

    pub fn is_roce(&self) -> bool {
        self.port.link_layer == LinkLayer::Ethernet
            && self.adapter.identity.node_type.as_deref() != Some("RNIC")
    }

    pub fn is_representor(&self) -> bool {
        self.port.representor || self.interface.is_some_and(|interface| interface.representor)
    }

    /// Whether the port has a cable of its own.
    pub fn is_physical(&self) -> bool {
        !self.device.location.kind.is_derived() && !self.is_representor()
    }

    /// A virtual function or a subfunction, on its host or in a guest.
    pub fn is_virtual(&self) -> bool {
        let location = &self.device.location;
        matches!(location.kind, FunctionKind::Virtual | FunctionKind::Sub) || location.is_guest_function()
    }

    /// One plane of an XDR port, which is judged as a whole.
    pub fn is_plane(&self) -> bool {
        self.device.location.kind == FunctionKind::Management
    }

    pub fn is_omni_path(&self) -> bool {
        self.adapter.identity.driver.as_ref().is_some_and(|driver| driver.name == "hfi1")
    }

    pub fn has_type_file(&self) -> bool {
        self.adapter.identity.ports.iter().any(|port| port.number == self.port.number && port.has_type_file)
    }

    /// When one of the port's counters was read.
    pub fn counter_time(&self, name: &str) -> Duration {
        if self.port.has_link() && is_link_counter(name) {
            self.device.adapter.at
        } else {
            self.device.details_at
        }
    }

    /// The RDMA MTU, as verbs give it.
    pub fn verbs(&self) -> Reading<VerbsPort> {
        self.device.verbs.read().and_then(|verbs| {
            let port = verbs.ports.get(&self.port.number).copied();
            port.map_or(Reading::absent("verbs give no MTU for this port"), Reading::Present)
        })
    }

    pub fn is_bond(&self) -> bool {
        self.device.name.contains("_bond_")
            || self.interface.is_some_and(|interface| interface.members.is_some())
    }

    /// The rate of a link that is up. On Ethernet the `rate` file is a translation that older kernels cap
    /// at 100 Gb/s, so the interface's own speed comes first and lanes mean nothing.
    pub fn rate(&self) -> Reading<Rate> {
        let plain = |total| Rate { total, lanes: None, generation: None };
        match &self.port.state {
            Reading::Present(state) if !state.has_link() => return Reading::absent("the port is down"),
            Reading::Failed(reason) => return Reading::Failed(reason.clone()),
            _ => {}
        }
        if self.port.link_layer != LinkLayer::Ethernet {
            return self.port.rate.clone();
        }
        match self.interface.map(|interface| &interface.speed) {
            Some(Reading::Present(speed)) => Reading::Present(plain(*speed)),
            // An unknown speed reads as 1X SDR.
            Some(_) if self.port.rate.value().is_some_and(|rate| rate.total == Mbps(2500)) => {
                Reading::absent("the interface does not report its speed")
            }
            _ => self.port.rate.clone().map(|rate| plain(rate.total)),
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub struct IpoibView<'a> {
    pub name: &'a str,
    pub interface: &'a Interface,
    pub ipoib: &'a Ipoib,
    pub port: Option<PortView<'a>>,
}

impl<'a> IpoibView<'a> {
    pub fn device(&self) -> Option<&'a str> {
        self.port.map(|port| port.device.name.as_str())
    }
}

impl Snapshot {
    pub fn device(&self, name: &str) -> Option<&Device> {
        let index = self.devices.binary_search_by(|device| device.name.as_str().cmp(name)).ok()?;
        Some(&self.devices[index])
    }

    pub fn interface(&self, name: &str) -> Option<&Interface> {
        self.interfaces.get(name)?.state.get()
    }

    pub fn ports_of<'a>(&'a self, device: &'a Device) -> impl Iterator<Item = PortView<'a>> {
        device.adapter.get().into_iter().flat_map(move |adapter| {
            adapter.ports.iter().map(move |port| {
                let interface = port.interface.as_deref().and_then(|name| self.interface(name));
                PortView { device, adapter, port, interface }
            })
        })
    }

    /// The ports of every device that could be read.
    pub fn ports(&self) -> impl Iterator<Item = PortView<'_>> {
        self.devices.iter().flat_map(|device| self.ports_of(device))
    }

    pub fn port(&self, device: &str, number: u32) -> Option<PortView<'_>> {
        self.ports_of(self.device(device)?).find(|view| view.port.number == number)
    }

    pub fn ipoib(&self) -> impl Iterator<Item = IpoibView<'_>> {
        self.interfaces.iter().filter_map(|(name, Netdev { state, port, .. })| {
            let interface = state.get()?;
            let port = port.as_ref().and_then(|(device, number)| self.port(device, *number));
            Some(IpoibView { name, interface, ipoib: interface.ipoib.as_ref()?, port })
        })
    }

    /// A port's interfaces: the one under it on Ethernet, or those on it on InfiniBand.
    pub fn interfaces_of<'a>(&'a self, view: PortView<'a>) -> impl Iterator<Item = &'a str> {
        let ipoib = view.device.ipoib.iter().filter(move |(_, port)| *port == view.port.number);
        view.port.interface.as_deref().into_iter().chain(ipoib.map(|(name, _)| name.as_str()))
    }

    /// The addresses that were configured on an interface. Link-local ones are automatic, and are left out.
    pub fn addresses_on(&self, interface: &str) -> impl Iterator<Item = IpAddr> + use<'_> {
        let addresses = self.link(interface).ok().into_iter().flat_map(|link| link.addresses.iter().copied());
        addresses.filter(|address| match address {
            IpAddr::V4(address) => !address.is_link_local(),
            IpAddr::V6(address) => !address.is_unicast_link_local(),
        })
    }

    /// The IP addresses that reach the network through a port.
    pub fn addresses_of(&self, view: PortView<'_>) -> Vec<IpAddr> {
        let gids = view.port.gids.get().filter(|_| view.is_roce()).into_iter().flatten();
        let mut addresses: Vec<_> = gids.filter_map(|gid| gid.address()).collect();
        addresses.extend(self.interfaces_of(view).flat_map(|name| self.addresses_on(name)));
        addresses.sort();
        addresses.dedup();
        addresses
    }

    /// The device under whose name a PCIe path is reported: the physical function's, or else the first device that uses
    /// the path.
    pub fn device_on(&self, address: &str) -> Option<&Device> {
        let users =
            self.devices.iter().filter(|device| device.location.link_function.as_deref() == Some(address));
        users.min_by_key(|device| device.location.kind.is_derived())
    }

    pub fn declared_interface(&self, name: &str) -> DeclaredInterface {
        let address = self.interface(name).and_then(|interface| interface.address.as_deref());
        self.declared_network.get().map(|files| files.interface(name, address)).unwrap_or_default()
    }

    pub fn mounts(&self) -> &[Mount] {
        self.nfs.get().map_or(&[], |client| &client.mounts)
    }

    /// Whether this host's NFS server has an RDMA listener on some device.
    pub fn nfsd_serves_rdma(&self) -> Reading<bool> {
        self.nfsd.read().and_then(|server| match (server.rdma_port(), self.nfsd_listens()) {
            _ if !server.listeners_known => Reading::absent("no /proc/fs/nfsd/portlist"),
            (None, _) => Reading::Present(false),
            // The listener may be on an excluded device.
            _ if !self.excluded.is_empty() => Reading::Present(true),
            // Without netlink, `portlist` is believed.
            (_, Reading::Absent(_)) => Reading::Present(true),
            (_, proven) => proven,
        })
    }

    /// Whether nfsd really listens on some RDMA device. `portlist` can name RDMA when it does not.
    pub fn nfsd_listens(&self) -> Reading<bool> {
        if self.devices.is_empty() && self.excluded.is_empty() {
            return self.listing.clone().map(|()| false);
        }
        let mut verdict = Reading::absent("no RDMA device is watched");
        for device in &self.devices {
            let listeners = device.adapter.read().and_then(|_| device.listeners.read());
            // Before Linux 5.5 a container sees nothing that the kernel owns, not even ib_core's queue pair.
            let pairs = device.queue_pairs.read().ok();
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

    /// The transport that the host asked for. Its files describe only its own mount namespace.
    pub fn requested_transport(&self, mount: &Mount) -> Option<Intent<Transport>> {
        let files = self.declared_nfs.get().filter(|_| mount.namespace.is_none());
        files.and_then(|files| files.requested(&mount.mountpoint, &mount.export)).or_else(|| {
            let source = Source::host("the mount's port=20049, the NFS/RDMA port");
            (mount.port == Some(RDMA_PORT)).then(|| Intent::new(Transport::Rdma, source))
        })
    }

    /// The port that a mount's traffic leaves by, where addresses show it or there is only one.
    pub fn port_under(&self, mount: &Mount) -> Option<PortView<'_>> {
        let by_address = mount.client_address.and_then(|address| {
            self.ports()
                .filter(PortView::is_physical)
                .find(|view| self.addresses_of(*view).contains(&address))
        });
        by_address.or_else(|| {
            let mut ports = self.ports().filter(PortView::is_physical);
            ports.next().filter(|_| ports.next().is_none() && mount.transport == Some(Transport::Rdma))
        })
    }
}
