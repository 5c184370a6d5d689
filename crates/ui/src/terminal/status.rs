//! `status`: what ibstat, ibdev2netdev, show_gids, lspci and nfsstat would say, on one screen.

use fabricwatch_model::device::Gid;
use fabricwatch_model::inventory::PortRow;
use fabricwatch_model::transceiver::Quantity;
use fabricwatch_model::view::PortView;
use fabricwatch_model::{Reading, Report, Snapshot, Status};

use super::table::Row;
use super::{Screen, Style};
use crate::error_totals::{self, PortErrors};
use crate::inventory::{self, Card, Inventory};
use crate::{peers, words};

/// `rows` are the ports of the snapshot's inventory, to which the daemon may have added what only root can read.
pub fn status(snapshot: &Snapshot, rows: &[PortRow], report: &Report, style: Style) -> String {
    let host = Inventory::new(snapshot, report);
    let mut screen = Screen::new(style);
    screen.header(snapshot, report);
    screen.problems(report, 10);
    let cards = || host.cards.iter();
    screen.table(
        ["DEVICE", "MODEL", "FIRMWARE", "DRIVER", "GUID", ">VFS"],
        cards().map(|card| device(&host, card)),
    );
    let rows = || rows.iter().filter(|row| !row.is_virtual);
    let mut first_ports = Vec::from_iter(rows());
    first_ports.dedup_by_key(|row| &row.device);
    screen.table(
        ["DEVICE", "BOARD", "PART NUMBER", "SERIAL NUMBER"],
        first_ports.into_iter().filter_map(label),
    );
    screen.table(
        ["DEVICE", "PCI", ">NUMA", "SLOWEST PCIE LINK", "CAN DO"],
        cards().filter_map(|card| pcie(&host, card)),
    );
    screen.table(["DEVICE", "NEAREST GPU", "DISTANCE"], cards().filter_map(|card| nearest_gpus(&host, card)));
    screen.table(
        ["PORT", "TYPE", "STATE", "RATE", ">MTU", ">LID", ">SM"],
        host.ports().map(|view| port(&host, view)),
    );
    screen.table(
        ["PORT", "ERROR COUNTER", ">TOTAL", "RISE"],
        error_totals::of_ports(&host, report).iter().flat_map(errors),
    );
    screen.table(
        ["INTERFACE", "PORT", "STATE", ">MTU", "MODE", "ADDRESS"],
        host.ports().flat_map(|view| interfaces(&host, view)),
    );
    screen.table(
        ["INTERFACE", "FEC", "PFC", "MODULE", ">TEMP", ">WEAKEST RX"],
        host.ports().flat_map(|view| snapshot.cables_of(view)).filter_map(|name| cable(&host, name)),
    );
    screen.table(["PORT", "CABLE VENDOR", "PART NUMBER", "SERIAL NUMBER"], rows().filter_map(cable_label));
    screen.table(["PORT", "PARTITIONS"], rows().filter_map(partitions));
    screen.table(["PORT", ">GID", "ROCE", "ADDRESS", "INTERFACE"], host.ports().flat_map(gids));
    let peers = peers::rows(report).into_iter();
    screen.table(
        ["PORT", "PEER", "STATE", ">ROUND TRIP", ">ECHOES LOST"],
        peers.map(|row| (Status::Ok, [row.port, row.peers, row.state, row.round_trip, row.lost])),
    );
    let mounts = host.mounts(|_| 0).into_iter().map(|mount| {
        let cells = [mount.subject(), mount.export.clone(), mount.version.clone(), host.transport(mount)];
        (host.marks.of(&cells[0]), cells)
    });
    screen.table(["MOUNT", "EXPORT", "NFS", "TRANSPORT"], mounts);

    let server =
        snapshot.nfsd.get().and_then(inventory::server).map(|server| format!("The NFS server {server}."));
    let excluded = (!snapshot.excluded.is_empty())
        .then(|| format!("Not watched: {}.", words::some_of(&snapshot.excluded, 8)));
    for remark in [server, excluded].into_iter().flatten() {
        screen.gap();
        screen.hang("  ", &remark);
    }
    screen.text
}

fn cell(value: Option<impl ToString>) -> String {
    value.map(|value| value.to_string()).unwrap_or_default()
}

fn device(host: &Inventory, card: &Card) -> Row<6> {
    let name = &card.device.name;
    let identity = card.device.adapter.get().map(|adapter| &adapter.identity);
    let cells = [
        name.clone(),
        identity.map_or("unreadable".into(), |identity| cell(identity.model.as_ref())),
        cell(identity.and_then(|identity| identity.firmware.get())),
        cell(card.driver()),
        cell(identity.and_then(|identity| identity.guid).map(|guid| guid.with_colons())),
        cell(Some(card.functions).filter(|count| *count > 0)),
    ];
    (host.marks.of(name), cells)
}

/// A row of names and numbers, if any is known. It has no status, so it gets no mark.
fn label_row(subject: String, values: [&Option<String>; 3]) -> Option<Row<4>> {
    let [first, second, third] = values.map(|value| cell(value.as_ref()));
    values.iter().any(|value| value.is_some()).then_some((Status::Ok, [subject, first, second, third]))
}

fn label(row: &PortRow) -> Option<Row<4>> {
    label_row(row.device.clone(), [&row.board, &row.part_number, &row.serial_number])
}

fn cable_label(row: &PortRow) -> Option<Row<4>> {
    let values = [&row.cable_vendor, &row.cable_part_number, &row.cable_serial_number];
    label_row(format!("{}/{}", row.device, row.port), values)
}

/// Full membership of the default partition alone is what a subnet without partitions gives, and is not worth a row.
fn partitions(row: &PortRow) -> Option<Row<2>> {
    let keys = row.partitions.as_ref().filter(|keys| **keys != ["0xffff"])?;
    let listed = if keys.is_empty() { "none".into() } else { keys.join(" ") };
    Some((Status::Ok, [format!("{}/{}", row.device, row.port), listed]))
}

fn pcie(host: &Inventory, card: &Card) -> Option<Row<5>> {
    let (link, capability) = match card.path.clone().and_then(|path| path.bottleneck()) {
        _ if card.address.is_empty() => return None,
        Reading::Present((link, mode)) => {
            (format!("{mode} ({:.0} Gb/s)", mode.bandwidth().gbps()), link.capability())
        }
        Reading::Absent(_) => ("-".into(), None),
        Reading::Failed(_) => ("unreadable".into(), None),
    };
    let numa_node = card.path.get().and_then(|path| path.numa_node);
    let cells = [card.device.name.clone(), card.address.into(), cell(numa_node), link, cell(capability)];
    Some((host.marks.of(card.address), cells))
}

fn nearest_gpus(host: &Inventory, card: &Card) -> Option<Row<3>> {
    let nearest = host.snapshot.nearest_gpus(card.path.get()?)?;
    let worst = nearest.pci_addresses.iter().map(|address| host.marks.of(address)).max()?;
    Some((
        worst,
        [card.device.name.clone(), nearest.pci_addresses.join(" "), nearest.distance.words().into()],
    ))
}

fn port(host: &Inventory, view: PortView) -> Row<7> {
    let [lid, manager] = inventory::lids(view).map(cell);
    let (kind, state) = (inventory::port_kind(view).into(), inventory::port_state(view));
    let mtu = cell(view.verbs().value().map(|port| port.active_mtu));
    (
        host.marks.of(&view.subject()),
        [view.subject(), kind, state, cell(view.rate().value()), mtu, lid, manager],
    )
}

/// A counter's total has no status, so these rows get no mark.
fn errors(port: &PortErrors) -> impl Iterator<Item = Row<4>> {
    port.counters.iter().map(|counter| {
        let total = format!("{}{}", counter.total, if counter.saturated { " (saturated)" } else { "" });
        (Status::Ok, [port.port.clone(), counter.name.clone(), total, counter.rise.clone()])
    })
}

/// The Ethernet link under a RoCE port, where the driver says anything about it.
fn cable(host: &Inventory, name: &str) -> Option<Row<6>> {
    let (settings, module) =
        (host.snapshot.ethernet_settings(name).ok(), host.snapshot.transceiver(name).ok());
    let pfc = settings.and_then(|settings| settings.dcb.get()?.pfc.as_ref()).map(|priorities| {
        let listed = words::joined(priorities.iter().map(|priority| Some(priority.to_string())), ",");
        if listed.is_empty() { "off".into() } else { listed }
    });
    let lowest = |quantity| module?.measure(quantity)?.values.iter().copied().reduce(f64::min);
    // Modules measure down to 0.1 microwatts, which is -40 dBm.
    let dbm = |watts: f64| 10.0 * (watts.max(1e-7) * 1000.0).log10();
    let cells = [
        name.into(),
        cell(settings.and_then(|settings| settings.fec.get()?.mode)),
        cell(pfc),
        cell(module.map(|module| format!("{} {} {}", module.form, module.vendor, module.part))),
        cell(lowest(Quantity::Temperature).map(|celsius| format!("{celsius:.0} C"))),
        cell(lowest(Quantity::ReceivePower).map(|watts| format!("{:.1} dBm", dbm(watts)))),
    ];
    cells[1..].iter().any(|cell| !cell.is_empty()).then(|| (host.marks.of(name), cells))
}

fn interfaces<'a>(host: &'a Inventory, view: PortView<'a>) -> impl Iterator<Item = Row<6>> {
    host.interfaces(view).into_iter().map(move |(name, interface)| {
        let cells = [
            name.into(),
            view.subject(),
            inventory::interface_state(interface).into(),
            cell(interface.and_then(|interface| interface.mtu.value())),
            cell(interface.map(inventory::interface_role)),
            cell(host.addresses(name)),
        ];
        (host.marks.of(name), cells)
    })
}

fn gids(view: PortView<'_>) -> impl Iterator<Item = Row<5>> {
    view.port.gids.get().filter(|_| view.is_roce()).into_iter().flatten().map(move |entry| {
        let Gid { index, gid, roce_version, interface } = entry;
        let version = cell(roce_version.map(|version| format!("v{version}")));
        let address = gid.to_canonical().to_string();
        (Status::Ok, [view.subject(), index.to_string(), version, address, cell(interface.as_ref())])
    })
}
