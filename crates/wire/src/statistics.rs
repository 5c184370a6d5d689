//! `ethtool -S`: what each driver's names mean.
//!
//! The reply is what the two ioctls return: all the names, of 32 bytes each, and then all the values.

use std::collections::HashMap;
use std::io;
use std::sync::LazyLock;

use fabricwatch_model::ethernet::{Direction, Stat, Statistics};

use crate::netlink::c_text;
use crate::{InterfaceQuery, KernelQuery, Request, malformed};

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

/// A statistic, and the priority that it counts.
type Meaning = (Stat, Option<u8>);
type Meanings = HashMap<Vec<u8>, Meaning>;

/// Built once, because a large adapter has thousands of names to look up, nearly all of them per queue.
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

/// What each of an interface's values means. Keep it between reads: the names are four fifths of a reply.
#[derive(Clone, Debug, Default)]
pub struct Names(Vec<Option<Meaning>>);

impl Names {
    /// Asks for the names again only when the number of values has changed, or the values alone cannot be
    /// had, as from a capture.
    pub fn read(&mut self, host: &mut dyn KernelQuery, interface: &str) -> io::Result<Statistics> {
        if !self.0.is_empty()
            && let Ok(values) = host.ask(&Request::Interface(interface, InterfaceQuery::StatisticValues))
            && values.len() == self.0.len() * VALUE_BYTES
        {
            return Ok(self.decode(&values));
        }
        self.0.clear();
        let reply = host.ask(&Request::Interface(interface, InterfaceQuery::Statistics))?;
        if !reply.len().is_multiple_of(NAME_BYTES + VALUE_BYTES) {
            return Err(malformed("names and values differ in number"));
        }
        let count = reply.len() / (NAME_BYTES + VALUE_BYTES);
        let (names, values) = reply.split_at(count * NAME_BYTES);
        self.0 = names.chunks(NAME_BYTES).map(|name| MEANINGS.get(c_text(name)).copied()).collect();
        Ok(self.decode(values))
    }

    fn decode(&self, values: &[u8]) -> Statistics {
        let mut statistics = Statistics::default();
        for (meaning, value) in self.0.iter().zip(values.as_chunks().0) {
            if let Some(meaning) = meaning {
                let sum = statistics.values.entry(*meaning).or_default();
                *sum = sum.wrapping_add(u64::from_ne_bytes(*value));
            }
        }
        statistics
    }
}

/// A single read, of names and values.
pub fn statistics(host: &mut dyn KernelQuery, interface: &str) -> io::Result<Statistics> {
    Names::default().read(host, interface)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The CRC errors that a driver with these statistics has, and what it was asked.
    fn read(names: &mut Names, driver: &[(&str, u64)], recorded: bool) -> (Option<u64>, Vec<InterfaceQuery>) {
        let mut asked = Vec::new();
        let mut kernel = |request: &Request| {
            let Request::Interface(_, query) = *request else { panic!("{request:?}") };
            asked.push(query);
            let names = driver.iter().flat_map(|(name, _)| format!("{name:\0<NAME_BYTES$}").into_bytes());
            let values = driver.iter().flat_map(|(_, value)| value.to_ne_bytes());
            match query {
                InterfaceQuery::Statistics => Ok(names.chain(values).collect()),
                _ if recorded => Err(io::ErrorKind::NotFound.into()),
                _ => Ok(values.collect()),
            }
        };
        let errors = names.read(&mut kernel, "eth0").unwrap().get(Stat::CrcErrors);
        (errors, asked)
    }

    #[test]
    fn names_are_asked_for_again_only_when_their_number_changes() {
        use InterfaceQuery::{StatisticValues, Statistics};
        const CRC: &str = "rx_crc_errors_phy";
        let names = &mut Names::default();
        assert_eq!(read(names, &[(CRC, 1)], false), (Some(1), vec![Statistics]));
        assert_eq!(read(names, &[(CRC, 2)], false), (Some(2), vec![StatisticValues]));
        let more_queues = [("rx1_bytes", 900), (CRC, 3)];
        assert_eq!(read(names, &more_queues, false), (Some(3), vec![StatisticValues, Statistics]));
        assert_eq!(read(names, &more_queues, false), (Some(3), vec![StatisticValues]));
    }

    #[test]
    fn a_capture_that_holds_only_the_whole_reply_can_be_read_repeatedly() {
        let names = &mut Names::default();
        for errors in [1, 2] {
            assert_eq!(read(names, &[("rx_crc_errors_phy", errors)], true).0, Some(errors));
        }
    }
}
