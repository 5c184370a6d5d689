//! The PCIe path of each adapter.

use fabricwatch_model::Snapshot;
use fabricwatch_model::pcie::{AerSeverity, LinkMode, PciePath};
use fabricwatch_model::rate::Mbps;

use crate::table::Writer;

fn transfers(mode: LinkMode) -> f64 {
    f64::from(mode.speed.0) * 1e6
}

/// What the path would carry with every link at the best that both of its ends can do.
fn capability(path: &PciePath) -> Option<Mbps> {
    // None sorts first, so one unknown link makes the whole unknown.
    path.links().map(|link| link.capability().map(LinkMode::bandwidth)).min()?
}

pub fn write(out: &mut Writer, snapshot: &Snapshot) {
    let paths = snapshot.pcie.iter();
    let paths: Vec<_> =
        paths.filter_map(|(address, path)| Some((&snapshot.device_on(address)?.name, path.get()?))).collect();

    let mut adapters = out.table("PCIe paths", ["device"], &paths, |(device, _)| [device.to_string()]);
    adapters.row(
        "fabric_pcie_bandwidth_bytes_per_second",
        "The bandwidth of the slowest PCIe link between the adapter and the root port, after line coding.",
        |(_, path)| path.bottleneck().map(|(_, mode)| mode.bandwidth()),
    );
    adapters.row(
        "fabric_pcie_max_bandwidth_bytes_per_second",
        "The PCIe path's bandwidth if every link ran at the best that both of its ends support.",
        |(_, path)| capability(path),
    );
    adapters.row("fabric_pcie_numa_node", "The adapter's NUMA node.", |(_, path)| path.numa_node);
    adapters.rows(
        "fabric_pcie_errors_total",
        ["function", "severity"],
        "AER messages of a function on the path. A shared bridge appears under each of its devices.",
        |(_, path), out| {
            for function in &path.functions {
                for (severity, counts) in AerSeverity::ALL.iter().zip(&function.aer) {
                    out.add([&function.address, severity.as_str()], counts.get().map(|counts| counts.total));
                }
            }
        },
    );

    let links = paths.iter().flat_map(|(device, path)| path.links().map(move |link| (device, link)));
    let mut links = out.table("PCIe links", ["device", "link"], links, |(device, link)| {
        [device.to_string(), link.lower.address.clone()]
    });
    links.row("fabric_pcie_link_transfers_per_second", "The speed of one lane.", |(_, link)| {
        link.current().map(transfers)
    });
    links.row(
        "fabric_pcie_link_max_transfers_per_second",
        "The highest lane speed that both ends support.",
        |(_, link)| link.capability().map(transfers),
    );
    links.row("fabric_pcie_link_lanes", "The link's width.", |(_, link)| {
        link.current().map(|mode| mode.width)
    });
    links.row("fabric_pcie_link_max_lanes", "The most lanes that both ends support.", |(_, link)| {
        link.capability().map(|mode| mode.width)
    });
}
