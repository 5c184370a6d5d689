//! node_exporter's InfiniBand series, with its labels and values, for dashboards that were made for it.

use fabricwatch_model::Snapshot;

use super::ports;
use crate::table::Writer;
use crate::value::label;

/// A port's folder of counters.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Directory {
    /// `counters/`.
    Pma,
    /// `counters_ext/`.
    Legacy,
    /// `hw_counters/`.
    Hw,
}

macro_rules! counters {
    ($($directory:ident $file:literal $name:literal,)*) => {
        &[$((Directory::$directory, $file, concat!("node_infiniband_", $name, "_total"))),*]
    };
}

/// Folder, file and node_exporter's name for it.
pub const NODE_EXPORTER_COUNTERS: &[(Directory, &str, &str)] = counters![
    Legacy "port_multicast_rcv_packets" "legacy_multicast_packets_received",
    Legacy "port_multicast_xmit_packets" "legacy_multicast_packets_transmitted",
    Legacy "port_rcv_data_64" "legacy_data_received_bytes",
    Legacy "port_rcv_packets_64" "legacy_packets_received",
    Legacy "port_unicast_rcv_packets" "legacy_unicast_packets_received",
    Legacy "port_unicast_xmit_packets" "legacy_unicast_packets_transmitted",
    Legacy "port_xmit_data_64" "legacy_data_transmitted_bytes",
    Legacy "port_xmit_packets_64" "legacy_packets_transmitted",
    Pma "excessive_buffer_overrun_errors" "excessive_buffer_overrun_errors",
    Pma "link_downed" "link_downed",
    Pma "link_error_recovery" "link_error_recovery",
    Pma "local_link_integrity_errors" "local_link_integrity_errors",
    Pma "multicast_rcv_packets" "multicast_packets_received",
    Pma "multicast_xmit_packets" "multicast_packets_transmitted",
    Pma "port_rcv_constraint_errors" "port_constraint_errors_received",
    Pma "port_xmit_constraint_errors" "port_constraint_errors_transmitted",
    Pma "port_rcv_data" "port_data_received_bytes",
    Pma "port_xmit_data" "port_data_transmitted_bytes",
    Pma "port_rcv_discards" "port_discards_received",
    Pma "port_xmit_discards" "port_discards_transmitted",
    Pma "port_rcv_errors" "port_errors_received",
    Pma "port_rcv_packets" "port_packets_received",
    Pma "port_xmit_packets" "port_packets_transmitted",
    Pma "port_xmit_wait" "port_transmit_wait",
    Pma "unicast_rcv_packets" "unicast_packets_received",
    Pma "unicast_xmit_packets" "unicast_packets_transmitted",
    Pma "port_rcv_remote_physical_errors" "port_receive_remote_physical_errors",
    Pma "port_rcv_switch_relay_errors" "port_receive_switch_relay_errors",
    Pma "symbol_error" "symbol_error",
    Pma "VL15_dropped" "vl15_dropped",
    Hw "duplicate_request" "duplicate_requests_packets",
    Hw "implied_nak_seq_err" "implied_nak_seq_errors",
    Hw "local_ack_timeout_err" "local_ack_timeout_errors",
    Hw "np_cnp_sent" "np_cnp_packets_sent",
    Hw "np_ecn_marked_roce_packets" "np_ecn_marked_roce_packets_received",
    Hw "out_of_buffer" "out_of_buffer_drops",
    Hw "out_of_sequence" "out_of_sequence_packets_received",
    Hw "packet_seq_err" "packet_sequence_errors",
    Hw "req_cqe_error" "req_cqes_errors",
    Hw "req_cqe_flush_error" "req_cqes_flush_errors",
    Hw "req_remote_access_errors" "req_remote_access_errors",
    Hw "req_remote_invalid_request" "req_remote_invalid_request_errors",
    Hw "resp_cqe_error" "resp_cqes_errors",
    Hw "resp_cqe_flush_error" "resp_cqes_flush_errors",
    Hw "resp_local_length_error" "resp_local_length_errors",
    Hw "resp_remote_access_errors" "resp_remote_access_errors",
    Hw "rnr_nak_retry_err" "rnr_nak_retry_packets_received",
    Hw "roce_adp_retrans" "roce_adp_retransmits",
    Hw "roce_adp_retrans_to" "roce_adp_retransmits_timeout",
    Hw "roce_slow_restart" "roce_slow_restart_used",
    Hw "roce_slow_restart_cnps" "roce_slow_restart_cnps",
    Hw "roce_slow_restart_trans" "roce_slow_restart",
    Hw "rp_cnp_handled" "rp_cnp_packets_handled",
    Hw "rp_cnp_ignored" "rp_cnp_ignored_packets_received",
    Hw "rx_atomic_requests" "rx_atomic_requests",
    Hw "rx_dct_connect" "rx_dct_connect_requests",
    Hw "rx_read_requests" "rx_read_requests",
    Hw "rx_write_requests" "rx_write_requests",
    Hw "rx_icrc_encapsulated" "rx_icrc_encapsulated_errors",
];

pub fn write(out: &mut Writer, snapshot: &Snapshot) {
    const HELP: &str = "As in node_exporter.";

    let mut devices = out.table("Devices", ["device"], &snapshot.devices, |device| [device.name.clone()]);
    devices.info("node_infiniband_info", ["board_id", "firmware_version", "hca_type"], HELP, |device| {
        let identity = &device.adapter.get()?.identity;
        Some([identity.board.as_ref(), identity.firmware.get(), identity.model.as_ref()].map(label))
    });

    let mut ports = ports::table(out, "Ports", snapshot);
    ports.row("node_infiniband_state_id", HELP, |view| view.port.state.value().map(|state| state.0));
    ports.row("node_infiniband_physical_state_id", HELP, |view| {
        view.port.physical.value().map(|state| state.0)
    });
    // The file's own figure, also for a link that is down.
    ports.row("node_infiniband_rate_bytes_per_second", HELP, |view| {
        view.port.rate.value().map(|rate| rate.total)
    });
    ports.row("node_infiniband_lifespan_seconds", HELP, |view| view.port.hw_lifespan.map(|ms| ms / 1000));
    for &(directory, file, name) in NODE_EXPORTER_COUNTERS {
        let scale = if name.ends_with("_bytes_total") { 4.0 } else { 1.0 };
        ports.row(name, HELP, |view| {
            let counters = match directory {
                Directory::Pma => &view.port.pma,
                Directory::Legacy => &view.port.legacy,
                Directory::Hw => &view.port.hw,
            };
            Some(counters.get()?.get(file)? as f64 * scale)
        });
    }
}
