//! Port counters, and what their names mean.

use std::collections::BTreeMap;
use std::sync::{Arc, LazyLock};

use foldhash::{HashMap, HashSet};

use crate::Reason;
use crate::platform::drivers::{DRIVERS, Sum};
use crate::subnet::Counter;

/// One directory of counters, under the kernel's names.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Counters {
    /// Sorted by name.
    pub values: Vec<(Arc<str>, u64)>,
    pub failed: Vec<(Arc<str>, Reason)>,
}

impl Counters {
    pub fn get(&self, name: &str) -> Option<u64> {
        // A linear search beats a binary one here: most names differ in length, so few bytes are compared.
        self.values.iter().find(|(other, _)| **other == *name).map(|(_, value)| *value)
    }

    /// The sum of all of `names`. None if one is missing, because a partial sum would look like a counter reset.
    pub fn sum(&self, names: &[&str]) -> Option<u64> {
        names.iter().try_fold(0u64, |sum, name| sum.checked_add(self.get(name)?))
    }
}

/// Bytes and packets in both directions, where the source counts them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Traffic {
    pub transmit_bytes: Option<u64>,
    pub receive_bytes: Option<u64>,
    pub transmit_packets: Option<u64>,
    pub receive_packets: Option<u64>,
}

/// The files of `counters/` that [`Traffic`] is made from.
pub const PMA_TRAFFIC: [&str; 4] =
    ["port_xmit_data", "port_rcv_data", "port_xmit_packets", "port_rcv_packets"];
const LEGACY_TRAFFIC: [&str; 4] =
    ["port_xmit_data_64", "port_rcv_data_64", "port_xmit_packets_64", "port_rcv_packets_64"];

/// For drivers without `counters/`: the sums that can make one field of [`Traffic`], best first.
fn hw_traffic(field: usize) -> impl Iterator<Item = Sum> {
    DRIVERS.iter().flat_map(move |driver| driver.traffic[field]).copied()
}

/// Whether `counters/` is proven to hold 64-bit traffic counters.
pub fn has_wide_traffic(pma: &Counters) -> bool {
    pma.get("unicast_xmit_packets").is_some()
}

/// Whether `name` is one that [`Traffic`] can be made from.
pub fn is_traffic(name: &str) -> bool {
    PMA_TRAFFIC.contains(&name)
        || (0..PMA_TRAFFIC.len()).flat_map(hw_traffic).any(|names| names.contains(&name))
}

/// Whether a counter is about the link itself: traffic, link losses or cable errors. These are read on every poll,
/// together with the port's state, so that the errors that come with losing a link can be told from other errors.
pub fn is_link_counter(name: &str) -> bool {
    const CABLE: [&str; 6] = [
        "link_downed",
        "link_error_recovery",
        "symbol_error",
        "port_rcv_errors",
        "local_link_integrity_errors",
        "excessive_buffer_overrun_errors",
    ];
    static ALL: LazyLock<HashSet<&str>> = LazyLock::new(|| {
        let of_drivers = (0..PMA_TRAFFIC.len()).flat_map(hw_traffic).flatten().copied();
        CABLE.into_iter().chain(LEGACY_TRAFFIC).chain(PMA_TRAFFIC).chain(of_drivers).collect()
    });
    ALL.contains(name)
}

impl Traffic {
    /// A port's traffic by its driver's own rule. `legacy` is old MLNX_OFED's `counters_ext/`. A counter that is
    /// stuck at its maximum gives no figure.
    pub fn of_port(pma: Option<&Counters>, legacy: Option<&Counters>, hw: Option<&Counters>) -> Self {
        let legacy = legacy.filter(|_| !pma.is_some_and(has_wide_traffic));
        // A source is chosen by which files exist, not by which could be read: switching to another
        // counter while one fails would look like a jump.
        let offers = |set: &Counters, name: &str| {
            set.get(name).is_some() || set.failed.iter().any(|(other, _)| **other == *name)
        };
        let field = |index: usize| {
            // The data counters count 4-byte words, whatever the link's width.
            let scale = if index < 2 { 4 } else { 1 };
            for (set, name) in [(legacy, LEGACY_TRAFFIC[index]), (pma, PMA_TRAFFIC[index])] {
                if let Some(set) = set.filter(|set| offers(set, name)) {
                    return set
                        .get(name)
                        .filter(|value| Some(*value) != pma_limit(name, set))?
                        .checked_mul(scale);
                }
            }
            let hw = hw?;
            hw.sum(hw_traffic(index).find(|names| offers(hw, names[0]))?)
        };
        Self {
            transmit_bytes: field(0),
            receive_bytes: field(1),
            transmit_packets: field(2),
            receive_packets: field(3),
        }
    }
}

/// The value at which a file in `counters/` stops counting. Error counters are narrow even on 64-bit hardware.
pub fn pma_limit(name: &str, pma: &Counters) -> Option<u64> {
    let bits = Counter::named(name)?.narrow_bits();
    let is_wide = bits == 64 || PMA_TRAFFIC.contains(&name) && has_wide_traffic(pma);
    (!is_wide).then(|| (1 << bits) - 1)
}

/// The counters of `counters/` that are stuck at their maximum.
pub fn saturated(pma: &Counters) -> impl Iterator<Item = &str> {
    pma.values.iter().filter(|(name, value)| pma_limit(name, pma) == Some(*value)).map(|(name, _)| &**name)
}

/// Whether a name in `hw_counters/` is a gauge, which can fall, and not a counter.
pub fn is_gauge(name: &str) -> bool {
    DRIVERS.iter().flat_map(|driver| driver.levels).any(|start| name.starts_with(start))
}

/// What a counter means, whatever name a driver gives it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Role {
    SymbolErrors,
    ReceiveErrors,
    LinkRecoveries,
    IntegrityErrors,
    CrcErrors,
    LinkLosses,
    TransmitWaits,
    TransmitDiscards,
    Retransmissions,
    RetriesExhausted,
    EcnMarks,
    CnpsSent,
    CnpsReceived,
}

/// The files of `counters/`, which InfiniBand's specification defines for all drivers.
const STANDARD_COUNTERS: &[(Role, &[&str])] = &[
    (Role::SymbolErrors, &["symbol_error"]),
    (Role::ReceiveErrors, &["port_rcv_errors"]),
    (Role::LinkRecoveries, &["link_error_recovery"]),
    (Role::IntegrityErrors, &["local_link_integrity_errors", "excessive_buffer_overrun_errors"]),
    (Role::LinkLosses, &["link_downed"]),
    (Role::TransmitWaits, &["port_xmit_wait"]),
    (Role::TransmitDiscards, &["port_xmit_discards"]),
];

/// A name means the same in every driver. So an unknown driver is checked by the names that it shares with known ones.
static NAMES: LazyLock<BTreeMap<Role, Vec<&str>>> = LazyLock::new(|| {
    let mut by_role: BTreeMap<Role, Vec<&str>> = BTreeMap::new();
    for (role, names) in STANDARD_COUNTERS.iter().chain(DRIVERS.iter().flat_map(|driver| driver.counters)) {
        let known = by_role.entry(*role).or_default();
        known.retain(|name| !names.contains(name));
        known.extend(*names);
    }
    by_role
});

impl Role {
    pub fn of(name: &str) -> Option<Self> {
        // Backwards, so that a name with two roles keeps the first.
        static ROLES: LazyLock<HashMap<&str, Role>> = LazyLock::new(|| {
            let roles = NAMES.iter().rev();
            roles.flat_map(|(role, names)| names.iter().map(|name| (*name, *role))).collect()
        });
        ROLES.get(name).copied()
    }

    /// Waits and congestion marks move on every busy fabric, and are no errors.
    pub fn is_error(self) -> bool {
        !matches!(self, Self::TransmitWaits | Self::EcnMarks | Self::CnpsSent | Self::CnpsReceived)
    }

    pub fn names(self) -> &'static [&'static str] {
        NAMES.get(&self).map_or(&[], Vec::as_slice)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn set(values: &[(&str, u64)]) -> Counters {
        let mut values: Vec<_> = values.iter().map(|(name, value)| (Arc::from(*name), *value)).collect();
        values.sort();
        Counters { values, failed: Vec::new() }
    }

    #[test]
    fn data_counters_are_words_and_driver_counters_are_bytes() {
        let pma = set(&[("port_xmit_data", 10), ("port_xmit_packets", 3)]);
        let traffic = Traffic::of_port(Some(&pma), None, None);
        assert_eq!((traffic.transmit_bytes, traffic.transmit_packets), (Some(40), Some(3)));
        assert_eq!(traffic.receive_bytes, None);

        let irdma = set(&[("ip4InOctets", 5), ("ip6InOctets", 6)]);
        assert_eq!(Traffic::of_port(None, None, Some(&irdma)).receive_bytes, Some(11));
        let half = set(&[("ip4InOctets", 5)]);
        assert_eq!(Traffic::of_port(None, None, Some(&half)).receive_bytes, None);
    }

    #[test]
    fn a_failing_counter_is_not_replaced_by_another() {
        let mut bnxt = set(&[("tx_bytes", 900)]);
        bnxt.failed.push(("tx_roce_only_bytes".into(), "EIO".into()));
        assert_eq!(Traffic::of_port(None, None, Some(&bnxt)).transmit_bytes, None);
    }

    #[test]
    fn legacy_counters_replace_only_narrow_ones() {
        let legacy = set(&[("port_xmit_data_64", 1 << 40)]);
        let narrow = set(&[("port_xmit_data", u32::MAX.into())]);
        assert_eq!(Traffic::of_port(Some(&narrow), Some(&legacy), None).transmit_bytes, Some(1 << 42));
        assert_eq!(saturated(&narrow).collect::<Vec<_>>(), ["port_xmit_data"]);
        let wide = set(&[("port_xmit_data", u32::MAX.into()), ("unicast_xmit_packets", 1)]);
        assert_eq!(saturated(&wide).count(), 0);
    }
}
