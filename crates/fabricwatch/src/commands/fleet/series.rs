//! A host's inventory from its metrics, for a daemon that serves no inventory and for Prometheus.

use std::collections::HashMap;

use fabricwatch_model::Guid;
use fabricwatch_model::inventory::{Inventory, MountRow, PortRow, SCHEMA};
use fabricwatch_model::pcie::{LinkMode, Speed};
use fabricwatch_model::report::HostIdentity;

/// The metrics that [`inventory`] reads.
pub const OF_INVENTORY: [&str; 15] = [
    "fabric_host_info",
    "fabric_devices",
    "fabric_device_info",
    "fabric_port_info",
    "fabric_port_state",
    "fabric_port_rate_bytes_per_second",
    "fabric_pcie_numa_node",
    "fabric_pcie_bandwidth_bytes_per_second",
    "fabric_pcie_link_transfers_per_second",
    "fabric_pcie_link_lanes",
    "fabric_ipoib_info",
    "fabric_interface_mtu_bytes",
    "fabric_transceiver_info",
    "fabric_nfs_mount_info",
    "fabric_collector_success",
];
/// The values of `fabric_port_state` for a port that carries traffic.
const ACTIVE: [f64; 2] = [4.0, 5.0];

pub struct Series {
    pub name: &'static str,
    pub labels: Vec<(String, String)>,
    pub value: f64,
}

impl Series {
    /// Empty if it is absent, which Prometheus takes for the same.
    pub fn label(&self, name: &str) -> &str {
        self.labels.iter().find(|(key, _)| key == name).map_or("", |(_, value)| value)
    }

    pub fn text(&self, name: &str) -> Option<String> {
        Some(self.label(name)).filter(|value| !value.is_empty()).map(str::to_owned)
    }
}

/// The series of [`OF_INVENTORY`] in a scrape. None if one of them is malformed.
pub fn parse(scrape: &str) -> Option<Vec<Series>> {
    let mut series = Vec::new();
    for line in scrape.split_inclusive('\n') {
        let name = line.split(['{', ' ']).next();
        let Some(name) = OF_INVENTORY.into_iter().find(|wanted| Some(*wanted) == name) else { continue };
        let (_, family) = nom_openmetrics::parser::family(line).ok()?;
        series.extend(family.samples.iter().map(|sample| Series {
            name,
            labels: sample.labels().iter().map(|label| (label.name.into(), label.value.clone())).collect(),
            value: sample.number(),
        }));
    }
    Some(series)
}

/// The series of one metric, by the values of some of their labels.
pub fn index<'a, const N: usize>(
    series: &'a [Series],
    name: &'a str,
    labels: [&str; N],
) -> HashMap<[&'a str; N], &'a Series> {
    named(series, name).map(|series| (labels.map(|label| series.label(label)), series)).collect()
}

pub fn named<'a>(series: &'a [Series], name: &'a str) -> impl Iterator<Item = &'a Series> {
    series.iter().filter(move |series| series.name == name)
}

/// None if the series are not those of a host.
pub fn inventory(series: &[Series]) -> Option<Inventory> {
    let host = named(series, "fabric_host_info").next()?;
    let host =
        HostIdentity { name: host.label("hostname").into(), kernel: host.text("kernel"), simulated: false };
    // A device that could not be read is counted, and has no identity.
    let identified = named(series, "fabric_device_info").count() as f64;
    let incomplete = named(series, "fabric_devices").next().is_none_or(|all| all.value > identified);
    Some(Inventory { schema: SCHEMA, host, ports: ports(series), incomplete, mounts: mounts(series) })
}

fn ports(series: &[Series]) -> Vec<PortRow> {
    let by_device = |name| index(series, name, ["device"]);
    let by_port = |name| index(series, name, ["device", "port"]);
    let (devices, numa_nodes) = (by_device("fabric_device_info"), by_device("fabric_pcie_numa_node"));
    let (states, rates) = (by_port("fabric_port_state"), by_port("fabric_port_rate_bytes_per_second"));
    let pcie_links = slowest_links(series);
    let cables = by_port("fabric_transceiver_info");
    let mtus = index(series, "fabric_interface_mtu_bytes", ["interface"]);
    // A port's own interface has a shorter name than those of its partitions, such as ib0.8001.
    let mut all_ipoib: Vec<_> = named(series, "fabric_ipoib_info").collect();
    all_ipoib.sort_by_key(|series| (series.label("interface").len(), series.label("interface")));
    let ipoib: HashMap<_, _> = all_ipoib
        .into_iter()
        .rev()
        .map(|series| ([series.label("device"), series.label("port")], series))
        .collect();

    let row = |(key, port): ([&str; 2], &Series)| {
        let device = key[0];
        let of_card = |label| devices.get(&[device])?.text(label);
        let of_cable = |label| cables.get(&key)?.text(label);
        let interface = port.text("interface").or_else(|| ipoib.get(&key)?.text("interface"));
        let port_guid = port.text("guid").filter(|_| port.label("link_layer") == "InfiniBand");
        let guid = port_guid.or_else(|| of_card("guid")).and_then(|guid| guid.parse::<Guid>().ok());
        let inbox = || of_card("driver_flavor").filter(|flavor| flavor == "inbox");
        Some(PortRow {
            device: device.into(),
            port: key[1].parse().ok()?,
            is_virtual: ["virtual", "subfunction"].contains(&port.label("kind")),
            model: of_card("model"),
            board: of_card("board"),
            firmware: of_card("firmware"),
            driver: of_card("driver"),
            driver_version: of_card("driver_version").or_else(inbox),
            guid: guid.map(|guid| guid.to_string()),
            pci_address: of_card("pci"),
            numa_node: numa_nodes.get(&[device]).map(|node| node.value as u32),
            pcie_link: pcie_links.get(device).map(LinkMode::to_string),
            link_layer: port
                .text("link_layer")
                .filter(|layer| ["InfiniBand", "Ethernet"].contains(&layer.as_str())),
            active: states.get(&key).map(|state| ACTIVE.contains(&state.value)),
            rate_gbps: rates.get(&key).map(|bytes| bytes.value * 8.0 / 1e9),
            mtu: interface.as_deref().and_then(|name| Some(mtus.get(&[name])?.value as u32)),
            interface,
            mode: ipoib.get(&key).and_then(|interface| interface.text("mode")),
            cable_vendor: of_cable("vendor"),
            cable_part_number: of_cable("part"),
            cable_serial_number: of_cable("serial"),
            ..PortRow::default()
        })
    };
    let is_plugged_in =
        |(_, port): &(_, &Series)| !["representor", "management"].contains(&port.label("kind"));
    let mut ports: Vec<_> =
        by_port("fabric_port_info").into_iter().filter(is_plugged_in).filter_map(row).collect();
    // mlx5_2 before mlx5_10.
    ports.sort_by_cached_key(|row| {
        let stem = row.device.trim_end_matches(|c: char| c.is_ascii_digit());
        (stem.to_owned(), row.device.len(), row.device.clone(), row.port)
    });
    ports
}

/// For each device, the link that sets the bandwidth of its PCIe path. The lowest figures will not do, because
/// those of a link inside a card are only nominal.
fn slowest_links(series: &[Series]) -> HashMap<&str, LinkMode> {
    let bandwidths = index(series, "fabric_pcie_bandwidth_bytes_per_second", ["device"]);
    let lanes = index(series, "fabric_pcie_link_lanes", ["device", "link"]);
    let mut speeds =
        Vec::from_iter(index(series, "fabric_pcie_link_transfers_per_second", ["device", "link"]));
    // Among equally slow links, pick the one nearest to the card, which has the highest address.
    speeds.sort_by_key(|(link, _)| *link);
    let slowest = speeds.into_iter().filter_map(|(link @ [device, _], speed)| {
        let speed = Speed::ALL.into_iter().find(|known| known.gts() == speed.value / 1e9)?;
        let mode = LinkMode { speed, width: lanes.get(&link)?.value as u8 };
        let path_gbps = bandwidths.get(&[device])?.value * 8.0 / 1e9;
        ((mode.bandwidth().gbps() - path_gbps).abs() < 0.001).then_some((device, mode))
    });
    slowest.collect()
}

fn mounts(series: &[Series]) -> Option<Vec<MountRow>> {
    named(series, "fabric_collector_success")
        .find(|read| read.label("collector") == "nfs" && read.value == 1.0)?;
    let of_host =
        named(series, "fabric_nfs_mount_info").filter(|mount| mount.label("mount_namespace").is_empty());
    let rows = of_host.map(|mount| MountRow {
        mountpoint: mount.label("mountpoint").into(),
        transport: mount.text("transport"),
        version: mount.text("version"),
        // No metric says whether a mount is on demand. Assume so, or an idle host would be blamed for a missing
        // automount.
        on_demand: true,
    });
    let mut rows: Vec<_> = rows.collect();
    rows.sort_by(|a, b| a.mountpoint.cmp(&b.mountpoint));
    Some(rows)
}
