//! IPoIB interfaces, and the Ethernet interfaces under RoCE and iWARP ports.

use fabricwatch_model::Snapshot;

use crate::table::Writer;
use crate::value::label;

pub fn write(out: &mut Writer, snapshot: &Snapshot) {
    let read =
        snapshot.interfaces.iter().filter_map(|(name, netdev)| Some((netdev.state.get()?, name, netdev)));
    let mut table = out.table("Interfaces", ["interface"], read, |(_, name, _)| [name.to_string()]);
    table.info(
        "fabric_ipoib_info",
        ["mode", "declared_mode", "pkey", "device", "port"],
        "An IPoIB interface, with the mode that the host's files ask for.",
        |(state, name, netdev)| {
            let (ipoib, port) = (state.ipoib.as_ref()?, netdev.port.as_ref());
            Some([
                label(ipoib.mode.value().map(|mode| mode.as_str())),
                label(snapshot.declared_interface(name).mode.map(|mode| mode.value.as_str())),
                label(ipoib.pkey.map(|pkey| format!("{pkey:#06x}"))),
                label(port.map(|(device, _)| device)),
                label(port.map(|(_, number)| number)),
            ])
        },
    );
    table.row("fabric_interface_up", "1 if administratively up.", |(state, ..)| state.up.value());
    table.row("fabric_interface_carrier", "1 with a carrier.", |(state, ..)| state.carrier.value());
    table.row("fabric_interface_carrier_losses_total", "Times that the carrier was lost.", |(state, ..)| {
        state.carrier_losses.value()
    });
    table.row("fabric_interface_mtu_bytes", "The interface's MTU.", |(state, ..)| state.mtu.value());
    table.row("fabric_interface_transmit_bytes_total", "Bytes sent by the kernel stack.", |(state, ..)| {
        state.traffic.transmit_bytes
    });
    table.row(
        "fabric_interface_receive_bytes_total",
        "Bytes received by the kernel stack.",
        |(state, ..)| state.traffic.receive_bytes,
    );
    table.row("fabric_interface_transmit_packets_total", "Packets sent.", |(state, ..)| {
        state.traffic.transmit_packets
    });
    table.row("fabric_interface_receive_packets_total", "Packets received.", |(state, ..)| {
        state.traffic.receive_packets
    });
}
