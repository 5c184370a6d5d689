//! The counters that a performance management agent keeps for a port.

use serde::{Serialize, Serializer};

macro_rules! counters {
    ($($variant:ident $name:literal $bits:literal,)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
        pub enum Counter { $($variant,)* }

        impl Counter {
            pub const ALL: &[Self] = &[$(Self::$variant,)*];

            /// The name that the kernel gives it on a local port.
            pub fn name(self) -> &'static str {
                match self { $(Self::$variant => $name,)* }
            }

            pub fn named(name: &str) -> Option<Self> {
                match name { $($name => Some(Self::$variant),)* _ => None }
            }

            /// Its size in the PortCounters attribute; 64 if only PortCountersExtended has it.
            pub fn narrow_bits(self) -> usize {
                match self { $(Self::$variant => $bits,)* }
            }
        }
    };
}

counters! {
    SymbolErrors "symbol_error" 16,
    LinkRecoveries "link_error_recovery" 8,
    LinkDowned "link_downed" 8,
    ReceiveErrors "port_rcv_errors" 16,
    RemotePhysicalErrors "port_rcv_remote_physical_errors" 16,
    SwitchRelayErrors "port_rcv_switch_relay_errors" 16,
    TransmitDiscards "port_xmit_discards" 16,
    TransmitConstraintErrors "port_xmit_constraint_errors" 8,
    ReceiveConstraintErrors "port_rcv_constraint_errors" 8,
    IntegrityErrors "local_link_integrity_errors" 4,
    BufferOverruns "excessive_buffer_overrun_errors" 4,
    Vl15Dropped "VL15_dropped" 16,
    TransmitWait "port_xmit_wait" 32,
    TransmitData "port_xmit_data" 32,
    ReceiveData "port_rcv_data" 32,
    TransmitPackets "port_xmit_packets" 32,
    ReceivePackets "port_rcv_packets" 32,
    UnicastTransmitPackets "unicast_xmit_packets" 64,
    UnicastReceivePackets "unicast_rcv_packets" 64,
    MulticastTransmitPackets "multicast_xmit_packets" 64,
    MulticastReceivePackets "multicast_rcv_packets" 64,
}

impl Counter {
    /// The errors that point at the cable or its ends, and not at routing, partitions or congestion.
    pub const PHYSICAL_ERRORS: [Self; 5] = [
        Self::SymbolErrors,
        Self::LinkRecoveries,
        Self::ReceiveErrors,
        Self::IntegrityErrors,
        Self::BufferOverruns,
    ];
}

/// Values as the hardware has them: the two data counters are in 4-byte words.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct PortCounters {
    values: [u64; Counter::ALL.len()],
    /// One bit for each counter.
    present: u32,
    saturated: u32,
}

impl PortCounters {
    /// Records a counter that is `bits` wide. It is saturated when all of those bits are set.
    pub fn set(&mut self, counter: Counter, value: u64, bits: usize) {
        let bit = 1 << counter as u8;
        self.values[counter as usize] = value;
        self.present |= bit;
        self.saturated &= !bit;
        if value.trailing_ones() as usize >= bits {
            self.saturated |= bit;
        }
    }

    pub fn get(&self, counter: Counter) -> Option<u64> {
        (self.present >> counter as u8 & 1 == 1).then(|| self.values[counter as usize])
    }

    pub fn is_saturated(&self, counter: Counter) -> bool {
        self.saturated >> counter as u8 & 1 == 1
    }
}

impl Serialize for PortCounters {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(
            Counter::ALL.iter().filter_map(|&counter| Some((counter.name(), self.get(counter)?))),
        )
    }
}
