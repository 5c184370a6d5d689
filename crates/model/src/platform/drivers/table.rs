//! The drivers that we know. `docs/platforms.md` says how each was tested.

use super::KnownDriver;
use crate::counters::Role::*;
use crate::kernel_log::LogKind::*;
use crate::kernel_log::Meaning::{Fault, Halt, Recovery, Start};

pub static DRIVERS: &[KnownDriver] = &[MLX5, MLX4, BNXT_RE, IRDMA, EFA, HFI1, QIB, RXE, SIW, ERDMA, IONIC];

const NOTHING_KNOWN: KnownDriver = KnownDriver {
    name: "",
    rdma_module: "",
    other_modules: &[],
    provider_names: &[],
    cards: &[],
    counters: &[],
    traffic: [&[]; 4],
    levels: &[],
    routine_counters: &[],
    read_first: None,
    messages: &[],
    loss_advice: None,
    reset_tool: None,
};

const MLX5: KnownDriver = KnownDriver {
    name: "mlx5",
    rdma_module: "mlx5_ib",
    other_modules: &["mlx5_core"],
    cards: &[(0x15b3, 0x1011..=0x1025), (0x15b3, 0xa2d2..=0xa2df)],
    counters: &[
        (CrcErrors, &["rx_icrc_encapsulated"]),
        (
            Retransmissions,
            &["local_ack_timeout_err", "packet_seq_err", "implied_nak_seq_err", "roce_adp_retrans"],
        ),
        (RetriesExhausted, &["req_transport_retries_exceeded"]),
        (EcnMarks, &["np_ecn_marked_roce_packets"]),
        (CnpsSent, &["np_cnp_sent"]),
        (CnpsReceived, &["rp_cnp_handled", "rp_cnp_ignored"]),
    ],
    read_first: Some("rx_write_requests"),
    // Left out on purpose: `Link down`, which the port shows, `PCIe slot power capability was not advertised`, and
    // health reports of less than error severity.
    messages: &[
        ("firmware version: ", Start),
        ("health recovery succeeded", Recovery(&[Firmware, CommandTimeout])),
        ("PCIe slot advertised sufficient power", Recovery(&[SlotPower])),
        ("Cable plugged", Recovery(&[Cable])),
        ("Cable unplugged", Recovery(&[Cable])),
        ("Detected insufficient power on the PCIe slot", Fault(SlotPower)),
        ("High temperature", Fault(Thermal)),
        ("High Temperature", Fault(Thermal)),
        ("Cable error", Fault(Cable)),
        ("health recovery failed", Halt),
        ("PCI slot is unavailable", Fault(Firmware)),
        ("device's health compromised", Fault(Firmware)),
        ("Fatal error ", Fault(Firmware)),
        (", severity(0) ", Fault(Firmware)),
        (", severity(1) ", Fault(Firmware)),
        (", severity(2) ", Fault(Firmware)),
        (", severity(3) ", Fault(Firmware)),
        ("timeout. Will cause a leak of a command resource", Fault(CommandTimeout)),
        ("No done completion", Fault(CommandTimeout)),
        ("TX timeout detected", Fault(TransmitTimeout)),
    ],
    ..NOTHING_KNOWN
};

const MLX4: KnownDriver = KnownDriver {
    name: "mlx4",
    rdma_module: "mlx4_ib",
    other_modules: &["mlx4_core", "mlx4_en"],
    cards: &[(0x15b3, 0x1002..=0x1010), (0x15b3, 0x6340..=0x6778)],
    counters: &[(Retransmissions, &["sq_num_oos", "sq_num_to"]), (RetriesExhausted, &["sq_num_tree"])],
    messages: &[
        ("mlx4_restart_one was ended, ret=0", Start),
        ("Gb/s available PCIe bandwidth", Start),
        ("Bad cable detected", Fault(Cable)),
        ("Unsupported cable detected", Fault(Cable)),
        ("Internal error detected", Fault(Firmware)),
        ("device is going to be reset", Fault(Firmware)),
        ("timed out (go bit not cleared)", Fault(CommandTimeout)),
        ("TX timeout on queue", Fault(TransmitTimeout)),
    ],
    ..NOTHING_KNOWN
};

const BNXT_RE: KnownDriver = KnownDriver {
    name: "bnxt_re",
    rdma_module: "bnxt_re",
    other_modules: &["bnxt_en"],
    counters: &[
        (Retransmissions, &["to_retransmits", "seq_err_naks_rcvd"]),
        (RetriesExhausted, &["max_retry_exceeded"]),
        (EcnMarks, &["rx_ecn_marked_pkts"]),
        (CnpsSent, &["tx_cnp_pkts"]),
        (CnpsReceived, &["rx_cnp_pkts"]),
    ],
    traffic: [
        &[&["tx_roce_only_bytes"], &["tx_bytes"]],
        &[&["rx_roce_only_bytes"], &["rx_bytes"]],
        &[&["tx_roce_only_pkts"], &["tx_pkts"]],
        &[&["rx_roce_only_pkts"], &["rx_pkts"]],
    ],
    levels: &["active_", "watermark_", "db_fifo_register"],
    messages: &[
        ("Gb/s available PCIe bandwidth", Start),
        // The driver sends no further command after a stall.
        ("FW STALL Detected", Halt),
        ("Fatal firmware reset event", Fault(Firmware)),
        ("Firmware fatal reset event", Fault(Firmware)),
        ("Chip temperature has crossed the critical", Fault(Thermal)),
        ("Chip temperature has crossed the fatal", Fault(Thermal)),
        ("Chip temperature has crossed the shutdown", Fault(Thermal)),
    ],
    ..NOTHING_KNOWN
};

const IRDMA: KnownDriver = KnownDriver {
    name: "irdma",
    rdma_module: "irdma",
    provider_names: &["irdma", "i40iw"],
    other_modules: &["ice", "i40e", "i40iw"],
    counters: &[
        (Retransmissions, &["tcpRetransSegs"]),
        (EcnMarks, &["RxECNMrkd"]),
        (CnpsSent, &["cnpSent"]),
        (CnpsReceived, &["cnpHandled", "cnpIgnored"]),
    ],
    traffic: [
        &[&["ip4OutOctets", "ip6OutOctets"]],
        &[&["ip4InOctets", "ip6InOctets"]],
        &[&["ip4OutPkts", "ip6OutPkts"]],
        &[&["ip4InPkts", "ip6InPkts"]],
    ],
    messages: &[
        ("Gb/s available PCIe bandwidth", Start),
        ("critical PE Error", Fault(Firmware)),
        ("HMC Error", Fault(Firmware)),
        ("PE Push Error", Fault(Firmware)),
        ("Firmware recovery mode detected", Halt),
    ],
    ..NOTHING_KNOWN
};

const EFA: KnownDriver = KnownDriver {
    name: "efa",
    rdma_module: "efa",
    cards: &[(0x1d0f, 0xefa0..=0xefa3)],
    // Not `retrans_pkts`: EFA sprays packets over many paths, and sends some again as a matter of course.
    counters: &[
        (Retransmissions, &["retrans_timeout_events", "impaired_remote_conn_events"]),
        (RetriesExhausted, &["unresponsive_remote_events"]),
    ],
    traffic: [&[&["tx_bytes"]], &[&["rx_bytes"]], &[&["tx_pkts"]], &[&["rx_pkts"]]],
    messages: &[
        ("Wait for completion (polling) timeout", Fault(CommandTimeout)),
        ("didn't send any completion for admin cmd", Fault(CommandTimeout)),
    ],
    loss_advice: Some("a security group that does not allow all traffic to and from itself; then ask AWS"),
    ..NOTHING_KNOWN
};

const HFI1: KnownDriver = KnownDriver {
    name: "hfi1",
    rdma_module: "hfi1",
    provider_names: &["hfi1verbs"],
    cards: &[(0x8086, 0x24f0..=0x24f1)],
    // Omni-Path replays damaged packets on the link itself. The vendor's monitor ignores both counters.
    routine_counters: &["local_link_integrity_errors", "link_error_recovery"],
    messages: &[
        ("Critical temperature reached", Fault(Thermal)),
        ("8051 host command", Fault(CommandTimeout)),
    ],
    loss_advice: Some("links with errors further on: `opareport -o errors`"),
    reset_tool: Some("opapmaquery -o clearportstatus"),
    ..NOTHING_KNOWN
};

const QIB: KnownDriver = KnownDriver {
    name: "qib",
    rdma_module: "ib_qib",
    provider_names: &["ipathverbs"],
    cards: &[(0x1077, 0x7220..=0x7220), (0x1077, 0x7322..=0x7322)],
    messages: &[("Fatal Hardware Error, no longer usable", Halt)],
    ..NOTHING_KNOWN
};

const RXE: KnownDriver = KnownDriver {
    name: "rxe",
    rdma_module: "rdma_rxe",
    counters: &[(Retransmissions, &["completer_retry_err"]), (RetriesExhausted, &["retry_exceeded_err"])],
    traffic: [&[], &[], &[&["sent_pkts"]], &[&["rcvd_pkts"]]],
    ..NOTHING_KNOWN
};

const SIW: KnownDriver = KnownDriver { name: "siw", rdma_module: "siw", ..NOTHING_KNOWN };

const ERDMA: KnownDriver = KnownDriver {
    name: "erdma",
    rdma_module: "erdma",
    traffic: [&[&["tx_bytes_cnt"]], &[&["rx_bytes_cnt"]], &[&["tx_packets_cnt"]], &[&["rx_packets_cnt"]]],
    ..NOTHING_KNOWN
};

const IONIC: KnownDriver = KnownDriver {
    name: "ionic",
    rdma_module: "ionic_rdma",
    other_modules: &["ionic"],
    counters: &[
        (Retransmissions, &["req_rx_pkt_seq_err", "req_rx_impl_nak_seq_err"]),
        (RetriesExhausted, &["req_tx_retry_excd_err"]),
        (EcnMarks, &["rx_rdma_ecn_pkts"]),
        (CnpsSent, &["tx_rdma_cnp_pkts"]),
        (CnpsReceived, &["rx_rdma_cnp_pkts"]),
    ],
    traffic: [
        &[&["tx_rdma_ucast_bytes", "tx_rdma_mcast_bytes"]],
        &[&["rx_rdma_ucast_bytes", "rx_rdma_mcast_bytes"]],
        &[&["tx_rdma_ucast_pkts", "tx_rdma_mcast_pkts"]],
        &[&["rx_rdma_ucast_pkts", "rx_rdma_mcast_pkts"]],
    ],
    ..NOTHING_KNOWN
};
