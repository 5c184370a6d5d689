//! Ports.

use fabricwatch_model::Snapshot;
use fabricwatch_model::counters::{PMA_TRAFFIC, is_gauge, saturated};
use fabricwatch_model::view::PortView;

use super::devices::add_counters;
use crate::table::{Table, Writer};
use crate::value::label;

/// A table whose subjects are all ports.
pub fn table<'w, 's>(
    out: &'w mut Writer,
    title: &'static str,
    snapshot: &'s Snapshot,
) -> Table<'w, PortView<'s>, 2> {
    out.table(title, ["device", "port"], snapshot.ports(), |view| {
        [view.device.name.clone(), view.port.number.to_string()]
    })
}

fn kind(view: &PortView<'_>) -> &'static str {
    if view.is_representor() {
        "representor"
    } else if view.is_bond() {
        "bond"
    } else {
        view.device.location.kind.as_str()
    }
}

pub fn write(out: &mut Writer, snapshot: &Snapshot) {
    let mut ports = table(out, "Ports", snapshot);
    ports.info(
        "fabric_port_info",
        ["link_layer", "kind", "guid", "interface", "subnet_prefix"],
        "A port's identity.",
        |view| {
            let prefix = view.port.subnet_prefix.filter(|_| view.is_infiniband());
            Some([
                view.port.link_layer.as_str().to_owned(),
                kind(view).to_owned(),
                label(view.port.guid.map(|guid| guid.with_colons())),
                label(view.port.interface.as_ref()),
                label(prefix.map(|prefix| format!("{prefix:#018x}"))),
            ])
        },
    );
    ports.row(
        "fabric_port_state",
        "The port's logical state: 1 down, 2 init, 3 armed, 4 active, 5 active and deferring.",
        |view| view.port.state.value().map(|state| state.0),
    );
    ports.row(
        "fabric_port_physical_state",
        "The port's physical state: 1 sleep, 2 polling, 3 disabled, 4 training, 5 link up, 6 error recovery, 7 test.",
        |view| view.port.physical.value().map(|state| state.0),
    );
    ports.row("fabric_port_rate_bytes_per_second", "The nominal rate of a link that is up.", |view| {
        view.rate().map(|rate| rate.total)
    });
    ports.row("fabric_port_lanes", "The width of an InfiniBand link that is up.", |view| {
        view.rate().map(|rate| rate.lanes)
    });
    ports.row("fabric_port_lid", "An InfiniBand port's local identifier.", |view| {
        view.port.lid.value().filter(|_| view.is_infiniband())
    });
    ports.row("fabric_port_sm_lid", "The LID of an InfiniBand port's subnet manager.", |view| {
        view.port.sm_lid.value().filter(|_| view.is_infiniband())
    });

    ports.row("fabric_port_transmit_bytes_total", "Bytes sent.", |view| view.port.traffic().transmit_bytes);
    ports.row("fabric_port_receive_bytes_total", "Bytes received.", |view| view.port.traffic().receive_bytes);
    ports.row("fabric_port_transmit_packets_total", "Packets sent.", |view| {
        view.port.traffic().transmit_packets
    });
    ports.row("fabric_port_receive_packets_total", "Packets received.", |view| {
        view.port.traffic().receive_packets
    });
    ports.rows(
        "fabric_port_pma_total",
        ["counter"],
        "A counter in the port's counters folder, other than the bytes and packets sent and received.",
        |view, out| add_counters(out, view.port.pma.get(), |name| !PMA_TRAFFIC.contains(&name)),
    );
    ports.rows(
        "fabric_port_hw_total",
        ["counter"],
        "A counter in the port's hw_counters folder.",
        |view, out| {
            add_counters(out, view.port.hw.get(), |name| !is_gauge(name));
        },
    );
    ports.rows(
        "fabric_port_hw_value",
        ["counter"],
        "A value in the port's hw_counters folder that can also fall.",
        |view, out| {
            add_counters(out, view.port.hw.get(), is_gauge);
        },
    );
    ports.rows("fabric_port_saturated", ["counter"], "1 for a counter stuck at its maximum.", |view, out| {
        view.port.pma.get().into_iter().flat_map(saturated).for_each(|name| out.add([name], true));
    });
    ports.row("fabric_port_poll_reads", "Reads that went to the driver in the last poll.", |view| {
        snapshot.reads_in_poll(*view)
    });
}
