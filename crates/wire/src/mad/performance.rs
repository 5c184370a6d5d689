//! The attributes of performance management (InfiniBand Architecture Specification, volume 1, 16.1).

use fabricwatch_model::subnet::{Counter, PortCounters};

use super::{Data, number};

/// Each counter's offset in PortCounters, in bits, and in PortCountersExtended, in bytes.
pub(super) fn offsets(counter: Counter) -> (Option<usize>, usize) {
    match counter {
        Counter::SymbolErrors => (Some(32), 72),
        Counter::LinkRecoveries => (Some(48), 80),
        Counter::LinkDowned => (Some(56), 88),
        Counter::ReceiveErrors => (Some(64), 96),
        Counter::RemotePhysicalErrors => (Some(80), 104),
        Counter::SwitchRelayErrors => (Some(96), 112),
        Counter::TransmitDiscards => (Some(112), 120),
        Counter::TransmitConstraintErrors => (Some(128), 128),
        Counter::ReceiveConstraintErrors => (Some(136), 136),
        Counter::IntegrityErrors => (Some(152), 144),
        Counter::BufferOverruns => (Some(156), 152),
        Counter::Vl15Dropped => (Some(176), 160),
        Counter::TransmitWait => (Some(320), 168),
        Counter::TransmitData => (Some(192), 8),
        Counter::ReceiveData => (Some(224), 16),
        Counter::TransmitPackets => (Some(256), 24),
        Counter::ReceivePackets => (Some(288), 32),
        Counter::UnicastTransmitPackets => (None, 40),
        Counter::UnicastReceivePackets => (None, 48),
        Counter::MulticastTransmitPackets => (None, 56),
        Counter::MulticastReceivePackets => (None, 64),
    }
}

/// Which counters an agent keeps, from its ClassPortInfo. The default is the least that any agent has.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Abilities {
    wide_traffic: bool,
    unicast_and_multicast: bool,
    transmit_wait: bool,
    wide_errors: bool,
    all_ports: bool,
}

impl Abilities {
    pub fn decode(data: &Data) -> Self {
        // The second mask shares its word with a 5-bit response time.
        let (first, second) = (number(data, 2, 2), number(data, 4, 4) >> 5);
        let wide_traffic = first & (1 << 9 | 1 << 10) != 0;
        Self {
            wide_traffic,
            unicast_and_multicast: first & 1 << 9 != 0,
            transmit_wait: first & 1 << 12 != 0,
            wide_errors: wide_traffic && second & 1 << 1 != 0,
            all_ports: first & 1 << 8 != 0,
        }
    }

    /// Recent hardware has every counter in the extended attribute, which halves the requests.
    pub fn needs_narrow(self) -> bool {
        !self.wide_errors
    }

    pub fn has_extended(self) -> bool {
        self.wide_traffic
    }

    /// Whether one request for the sum over all ports can stand for each port's narrow counters, if it is zero.
    pub fn can_sum_narrow(self) -> bool {
        self.all_ports && self.wide_traffic && self.needs_narrow()
    }

    fn is_wide(self, counter: Counter) -> bool {
        match counter {
            _ if counter <= Counter::TransmitWait => self.wide_errors,
            _ if counter <= Counter::ReceivePackets => self.wide_traffic,
            _ => self.unicast_and_multicast,
        }
    }

    /// Reads PortCounters. A counter that also has a 64-bit version is left out, so that losing the reply with that one
    /// cannot look like a reset.
    pub fn read_narrow(self, data: &Data, counters: &mut PortCounters) {
        for &counter in Counter::ALL {
            let offered = counter != Counter::TransmitWait || self.transmit_wait;
            let Some(offset) = offsets(counter).0.filter(|_| offered && !self.is_wide(counter)) else {
                continue;
            };
            let bits = counter.narrow_bits();
            let word = number(data, offset / 8, 8) << (offset % 8);
            counters.set(counter, word >> (64 - bits), bits);
        }
    }

    /// Reads PortCountersExtended.
    pub fn read_extended(self, data: &Data, counters: &mut PortCounters) {
        for &counter in Counter::ALL.iter().filter(|counter| self.is_wide(**counter)) {
            counters.set(counter, number(data, offsets(counter).1, 8), 64);
        }
    }
}
