//! `ethtool -S`: what each driver's names mean.
//!
//! The reply is what the two ioctls return: all the names, of 32 bytes each, and then all the values.

use std::collections::HashMap;
use std::io;
use std::sync::LazyLock;

use fabricwatch_model::roce::{Direction, Stat, Statistics};

use crate::netlink::c_text;
use crate::{Ask, InterfaceQuery, Request, malformed};

pub const NAME_BYTES: usize = 32;
pub const VALUE_BYTES: usize = 8;

/// In a name, `@` stands for `rx` or `tx` and `#` for a priority. Names of one meaning are added up.
///
/// Left out on purpose: `rx_bytes` and `tx_bytes`, which are the wire's in bnxt_en and the kernel's in
/// mlx5; bnxt_en's `cos` counters, which count by queue; mlx4's pause durations, whose unit is not time.
type Directed = (&'static str, fn(Direction) -> Stat);
const DIRECTED: &[Directed] = &[
    // mlx5
    ("@_prio#_pause", Stat::PauseFrames),
    ("@_prio#_pause_duration", Stat::PauseMicroseconds),
    ("@_global_pause", Stat::PauseFrames),
    ("@_global_pause_duration", Stat::PauseMicroseconds),
    ("@_bytes_phy", Stat::WireBytes),
    ("@_prio#_bytes", Stat::WireBytes),
    ("@_vport_rdma_unicast_bytes", Stat::RdmaBytes),
    ("@_vport_rdma_multicast_bytes", Stat::RdmaBytes),
    ("@_vport_unicast_bytes", Stat::EthernetBytes),
    ("@_vport_multicast_bytes", Stat::EthernetBytes),
    ("@_vport_broadcast_bytes", Stat::EthernetBytes),
    ("@_discards_phy", Stat::Discards),
    ("@_prio#_discards", Stat::Discards),
    ("@_pci_signal_integrity", Stat::PcieSignalErrors),
    // mlx4_en
    ("@_pause", Stat::PauseFrames),
    ("@_pause_prio_#", Stat::PauseFrames),
    // bnxt_en
    ("@_pause_frames", Stat::PauseFrames),
    ("@_pfc_ena_frames_pri#", Stat::PauseFrames),
    ("pfc_pri#_@_duration_us", Stat::PauseMicroseconds),
    ("@_bytes_pri#", Stat::WireBytes),
    ("@_stat_discard", Stat::Discards),
    // ice
    ("link_xoff_@.nic", Stat::PauseFrames),
    ("@_priority_#_xoff.nic", Stat::PauseFrames),
    ("@_bytes.nic", Stat::WireBytes),
    ("@_dropped.nic", Stat::Discards),
    // ionic
    ("frames_@_pause", Stat::PauseFrames),
    ("@_pause_1us_count", Stat::PauseMicroseconds),
    ("@_pripause_#_1us_count", Stat::PauseMicroseconds),
    ("octets_@_ok", Stat::WireBytes),
    ("frames_@_dropped", Stat::Discards),
];

const PLAIN: &[(&str, Stat)] = &[
    // mlx5
    ("tx_pause_storm_warning_events", Stat::PauseStormWarnings),
    ("tx_pause_storm_error_events", Stat::PauseStormErrors),
    ("rx_out_of_buffer", Stat::OutOfBuffer),
    ("rx_prio#_marked", Stat::EcnMarked),
    ("rx_crc_errors_phy", Stat::CrcErrors),
    ("rx_pcs_symbol_err_phy", Stat::SymbolErrors),
    ("rx_corrected_bits_phy", Stat::CorrectedBits),
    ("link_down_events_phy", Stat::LinkLosses),
    ("module_unplug", Stat::ModuleEvents("unplug")),
    ("module_bus_stuck", Stat::ModuleEvents("bus_stuck")),
    ("module_high_temp", Stat::ModuleEvents("high_temperature")),
    ("module_bad_shorted", Stat::ModuleEvents("shorted")),
    ("outbound_pci_stalled_rd", Stat::PcieStallPercent("read")),
    ("outbound_pci_stalled_wr", Stat::PcieStallPercent("write")),
    ("outbound_pci_stalled_rd_events", Stat::PcieStallEvents("read")),
    ("outbound_pci_stalled_wr_events", Stat::PcieStallEvents("write")),
    ("outbound_pci_buffer_overflow", Stat::PcieOverflows),
    // bnxt_en
    ("continuous_pause_events", Stat::PauseStormErrors),
    ("continuous_roce_pause_events", Stat::PauseStormErrors),
    ("rx_total_ring_discards", Stat::OutOfBuffer),
    ("rx_fcs_err_frames", Stat::CrcErrors),
    ("rx_pcs_symbol_err", Stat::SymbolErrors),
    ("rx_corrected_bits", Stat::CorrectedBits),
    ("rx_fec_corrected_blocks", Stat::CorrectedBlocks),
    ("rx_fec_uncorrectable_blocks", Stat::UncorrectableBlocks),
    ("link_down_events", Stat::LinkLosses),
    // ice
    ("rx_crc_errors.nic", Stat::CrcErrors),
    // ionic
    ("frames_rx_bad_fcs", Stat::CrcErrors),
];

type Meanings = HashMap<Vec<u8>, (Stat, Option<u8>)>;

/// Spelled out once, because a large adapter has thousands of names, nearly all of them per queue.
static MEANINGS: LazyLock<Meanings> = LazyLock::new(|| {
    let directed = DIRECTED.iter().flat_map(|(name, stat)| {
        [("rx", Direction::Receive), ("tx", Direction::Transmit)]
            .map(|(word, direction)| (name.replace('@', word), stat(direction)))
    });
    let mut meanings = Meanings::new();
    for (name, stat) in directed.chain(PLAIN.iter().map(|(name, stat)| (name.to_string(), *stat))) {
        if name.contains('#') {
            meanings.extend((0..8).map(|p| (name.replace('#', &p.to_string()).into(), (stat, Some(p)))));
        } else {
            meanings.insert(name.into(), (stat, None));
        }
    }
    meanings
});

pub fn statistics(host: &mut dyn Ask, interface: &str) -> io::Result<Statistics> {
    let reply = host.ask(&Request::Interface(interface, InterfaceQuery::Statistics))?;
    if !reply.len().is_multiple_of(NAME_BYTES + VALUE_BYTES) {
        return Err(malformed("names and values differ in number"));
    }
    let (names, values) = reply.split_at(reply.len() / (NAME_BYTES + VALUE_BYTES) * NAME_BYTES);
    let mut statistics = Statistics::default();
    for (name, value) in names.chunks(NAME_BYTES).zip(values.as_chunks().0) {
        if let Some(meaning) = MEANINGS.get(c_text(name)) {
            let sum = statistics.values.entry(*meaning).or_default();
            *sum = sum.wrapping_add(u64::from_ne_bytes(*value));
        }
    }
    Ok(statistics)
}
