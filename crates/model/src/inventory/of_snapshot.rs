//! Picks the inventory out of a snapshot.

use std::collections::HashSet;

use super::{Inventory, MountRow, PortRow, SCHEMA};
use crate::Snapshot;
use crate::device::{Card, LinkLayer, Partitions};
use crate::nfs::NfsClient;
use crate::transceiver::Transceiver;
use crate::view::PortView;

impl Inventory {
    /// Switchdev representors and the planes of an XDR port are left out, because they have no cable of their own.
    pub fn of(snapshot: &Snapshot) -> Self {
        let views = snapshot.ports().filter(|view| !view.is_representor() && !view.is_plane());
        let mut ports: Vec<_> = views.map(|view| port_row(snapshot, view)).collect();
        // mlx5_2 before mlx5_10.
        ports.sort_by_cached_key(|row| {
            let stem = row.device.trim_end_matches(|c: char| c.is_ascii_digit());
            (stem.to_owned(), row.device.len(), row.device.clone(), row.port)
        });
        let mut cards = snapshot.devices.iter().filter(|device| !device.location.kind.is_derived());
        Self {
            schema: SCHEMA,
            host: snapshot.host.clone(),
            ports,
            incomplete: snapshot.listing.get().is_none() || cards.any(|card| card.adapter.get().is_none()),
            mounts: snapshot.nfs.get().map(mount_rows),
        }
    }
}

fn port_row(snapshot: &Snapshot, view: PortView<'_>) -> PortRow {
    let (device, identity) = (view.device, &view.adapter.identity);
    let label = snapshot.samples.read::<Card>(&device.name).ok();
    let path = device.location.link_function.as_ref().and_then(|address| snapshot.pcie.get(address)?.get());
    let name = main_interface(snapshot, view);
    let interface = name.and_then(|name| snapshot.interface(name));
    let partitions = snapshot.samples.read::<Partitions>(&device.name).ok();
    let cables = |part: fn(&Transceiver) -> &str| {
        let modules = snapshot.cables_of(view).iter().filter_map(|name| snapshot.transceiver(name).ok());
        let values: Vec<_> = modules.map(part).filter(|value| !value.is_empty()).collect();
        (!values.is_empty()).then(|| values.join(", "))
    };
    PortRow {
        device: device.name.clone(),
        port: view.port.number,
        is_virtual: device.location.kind.is_derived(),
        model: identity.model.clone(),
        part_number: label.and_then(|label| label.part.clone()),
        serial_number: label.and_then(|label| label.serial.clone()),
        board: identity.board.clone(),
        firmware: identity.firmware.get().cloned(),
        driver: identity.driver.as_ref().map(|driver| driver.name.clone()),
        driver_version: identity.driver.as_ref().and_then(|driver| match (&driver.version, driver.ofed) {
            // Most in-kernel drivers have no version. Say so, or it would look as if the version could not be read.
            (None, Some(false)) => Some("inbox".into()),
            (version, _) => version.clone(),
        }),
        guid: view.port.guid.filter(|_| view.is_infiniband()).or(identity.guid).map(|guid| guid.to_string()),
        pci_address: device.location.pci.clone(),
        numa_node: path.and_then(|path| path.numa_node),
        nearest_gpus: path.and_then(|path| snapshot.nearest_gpus(path)),
        pcie_link: path.and_then(|path| path.bottleneck().ok()).map(|(_, mode)| mode.to_string()),
        link_layer: (view.port.link_layer != LinkLayer::Unknown)
            .then(|| view.port.link_layer.as_str().into()),
        active: view.port.state.value().map(|state| state.is_active()),
        rate_gbps: view.rate().value().map(|rate| rate.total.gbps()),
        interface: name.map(String::from),
        mtu: interface.and_then(|interface| interface.mtu.value()),
        mode: interface.and_then(|found| found.ipoib.as_ref()?.mode.value()).map(|mode| mode.as_str().into()),
        partitions: partitions
            .and_then(|partitions| partitions.0.get(&view.port.number))
            .map(|keys| keys.iter().map(|key| format!("{key:#06x}")).collect()),
        cable_vendor: cables(|module| &module.vendor),
        cable_part_number: cables(|module| &module.part),
        cable_serial_number: cables(|module| &module.serial),
    }
}

/// An IPoIB interface is made before the children for its partitions, so it has the lowest index.
fn main_interface<'a>(snapshot: &'a Snapshot, view: PortView<'a>) -> Option<&'a str> {
    let index = |name: &&str| snapshot.interface(name).and_then(|found| found.index).unwrap_or(u32::MAX);
    let bond = snapshot.bond_under(view).map(|(bond, _)| bond);
    bond.or_else(|| snapshot.interfaces_of(view).min_by_key(index))
}

/// The mounts of containers come and go with them, and are left out.
fn mount_rows(client: &NfsClient) -> Vec<MountRow> {
    let automounts: HashSet<_> = client.automounts.iter().map(String::as_str).collect();
    let own = client.mounts.iter().filter(|mount| mount.namespace.is_none());
    let mut rows: Vec<_> = own
        .map(|mount| {
            let path = mount.mountpoint.as_str();
            let mut folders = path.match_indices('/').map(|(slash, _)| &path[..slash]).chain([path]);
            MountRow {
                mountpoint: path.into(),
                transport: mount.transport.map(|transport| transport.as_str().into()),
                version: Some(mount.version.clone()).filter(|version| !version.is_empty()),
                on_demand: folders.any(|folder| automounts.contains(folder)),
            }
        })
        .collect();
    rows.sort_by(|a, b| a.mountpoint.cmp(&b.mountpoint));
    rows
}
