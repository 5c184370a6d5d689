//! Every error counter of a port, including those that no check uses.

use std::borrow::Cow;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::Snapshot;
use crate::counters::{Role, is_gauge, pma_limit};
use crate::ethernet::{Direction, Stat};
use crate::interface::Netdev;
use crate::view::PortView;

#[derive(Clone, Debug, PartialEq)]
pub struct ErrorCounter<'a> {
    /// The Ethernet interface that keeps the counter. Empty for one of the RDMA port itself.
    pub interface: &'a str,
    pub name: Cow<'a, str>,
    pub total: u64,
    /// It is stuck at its maximum, so the true total may be larger.
    pub saturated: bool,
    /// When it was read, on the snapshot's clock.
    pub at: Duration,
}

/// How much an error counter has risen recently.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ErrorRise {
    pub port: String,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub interface: String,
    pub counter: String,
    pub rise: u64,
    /// The time that the rise was counted over.
    pub seconds: u64,
}

impl Snapshot {
    /// The standard counters, the driver's, and those of each Ethernet cable, including counters at zero.
    pub fn error_counters<'a>(&'a self, view: PortView<'a>) -> Vec<ErrorCounter<'a>> {
        let mut all = Vec::new();
        for (set, is_standard) in [(&view.port.pma, true), (&view.port.hw, false)] {
            let Some(set) = set.get() else { continue };
            let errors = set.values.iter().filter(|(name, _)| counts_errors(name));
            all.extend(errors.map(|(name, total)| ErrorCounter {
                interface: "",
                name: Cow::Borrowed(name),
                total: *total,
                saturated: is_standard && pma_limit(name, set) == Some(*total),
                at: view.counter_time(name),
            }));
        }
        for interface in self.cables_of(view) {
            if let Some(netdev) = self.interfaces.get(interface) {
                add_ethernet(&mut all, interface, netdev);
            }
        }
        all
    }
}

fn add_ethernet<'a>(all: &mut Vec<ErrorCounter<'a>>, interface: &'a str, netdev: &Netdev) {
    let mut add = |name, total, at| all.push(ErrorCounter { interface, name, total, saturated: false, at });
    let statistics = netdev.statistics.get();
    let of_port = |stat| statistics.and_then(|statistics| statistics.get(stat));
    for (&(stat, priority), total) in statistics.into_iter().flat_map(|statistics| &statistics.values) {
        match (ethernet_name(stat), priority) {
            (Some(name), None) => add(name, *total, netdev.statistics.at),
            (Some(name), Some(priority)) => {
                add(format!("{name}_priority_{priority}").into(), *total, netdev.statistics.at);
            }
            (None, _) => {}
        }
    }
    // Some drivers give this figure with the FEC mode and not among their statistics.
    let uncorrectable = netdev.settings.get().and_then(|settings| settings.fec.get()?.uncorrectable_blocks);
    if let (None, Some(total)) = (of_port(Stat::UncorrectableBlocks), uncorrectable) {
        add(UNCORRECTABLE.into(), total, netdev.settings.at);
    }
    // The kernel's count is only a fallback: it includes the driver's start, so it is 1 on a link that was never lost.
    let carrier_losses = netdev.state.get().and_then(|state| state.carrier_losses.value());
    if let (None, Some(total)) = (of_port(Stat::LinkLosses), carrier_losses) {
        add("carrier_down_count".into(), total, netdev.state.at);
    }
}

const UNCORRECTABLE: &str = "fec_uncorrectable_blocks";

/// Each driver has its own names in `ethtool -S`, so these are ours. Pauses, marks and what FEC repaired are no errors.
fn ethernet_name(stat: Stat) -> Option<Cow<'static, str>> {
    let name = match stat {
        Stat::CrcErrors => "crc_errors",
        Stat::SymbolErrors => "symbol_errors",
        Stat::UncorrectableBlocks => UNCORRECTABLE,
        Stat::LinkLosses => "link_losses",
        Stat::Discards(Direction::Receive) => "receive_discards",
        Stat::Discards(Direction::Transmit) => "transmit_discards",
        Stat::OutOfBuffer => "out_of_buffer",
        Stat::PauseStormWarnings => "pause_storm_warnings",
        Stat::PauseStormErrors => "pause_storm_errors",
        Stat::PcieSignalErrors(Direction::Receive) => "pcie_receive_signal_errors",
        Stat::PcieSignalErrors(Direction::Transmit) => "pcie_transmit_signal_errors",
        Stat::PcieOverflows => "pcie_overflows",
        Stat::ModuleEvents(event) => return Some(format!("module_{event}").into()),
        _ => return None,
    };
    Some(name.into())
}

/// Drivers have hundreds of counters that no check uses, such as `out_of_sequence` and `ip4InDiscards`. We treat one as
/// an error counter if a word in its name starts with one of these.
const ERROR_WORDS: [&str; 16] = [
    "err", "fail", "bad", "invalid", "drop", "discard", "timeout", "retr", "nak", "dup", "out_of_", "oos",
    "missing", "exceed",
    // mlx4 abbreviates the errors of its send and receive queues, as in `sq_num_rae`.
    "sq_num_", "rq_num_",
];

fn counts_errors(name: &str) -> bool {
    let bytes = name.as_bytes();
    let starts_word = |at: &usize| *at == 0 || bytes[at - 1] == b'_' || bytes[*at].is_ascii_uppercase();
    let is_error_word = |at: usize| {
        let is_there =
            |word: &[u8]| bytes[at..].get(..word.len()).is_some_and(|text| text.eq_ignore_ascii_case(word));
        ERROR_WORDS.iter().any(|word| is_there(word.as_bytes()))
    };
    match Role::of(name) {
        Some(role) => role.is_error(),
        None => (0..bytes.len()).filter(starts_word).any(is_error_word) && !is_gauge(name),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::subnet::Counter;

    #[test]
    fn the_standard_error_counters_are_the_twelve_of_the_specification() {
        let errors: Vec<_> = Counter::ALL.iter().copied().filter(|c| counts_errors(c.name())).collect();
        assert_eq!(errors, Counter::ALL[..12]);
    }

    #[test]
    fn a_drivers_errors_are_told_from_its_traffic_and_congestion() {
        let errors = "out_of_buffer out_of_sequence duplicate_request rnr_nak_retry_err req_cqe_error rx_icrc_encapsulated \
            sq_num_rae ip4InDiscards tcpInOptErrors rx_drops link_downed";
        for name in errors.split_whitespace() {
            assert!(counts_errors(name), "{name}");
        }
        let others = "rx_write_requests np_cnp_sent lifespan active_qps ip4InOctets ack_deferred interrupts";
        for name in others.split_whitespace() {
            assert!(!counts_errors(name), "{name}");
        }
    }
}
