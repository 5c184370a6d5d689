//! The registers about one port of a switch: its cable, its signal, and what went wrong.

use std::time::Duration;

use fabricwatch_model::subnet::switch::{Cable, Signal};
use fabricwatch_model::transceiver::{Limits, Measure, Quantity, Transceiver};

use super::{Register, words};

/// By the code of the cable's type.
pub(super) const CABLE_KINDS: [&str; 4] =
    ["unidentified", "active cable", "optical module", "passive copper"];
const PASSIVE: u32 = 3;
pub(super) const EMPTY: u32 = 4;
/// No module emits 30 dBm, which is a watt, and none has an upper limit as low as 30 µW.
const MOST_DBM: i16 = 30;

/// The register has only the alarm limits, so they stand for the warning limits too.
fn limits(high: f64, low: f64) -> Option<Limits> {
    (low < high).then_some(Limits { low_alarm: low, low_warning: low, high_warning: high, high_alarm: high })
}

impl Register<'_> {
    /// None for an empty cage. `lanes` is how many the port uses.
    pub fn cable(self, lanes: u8) -> Option<Cable> {
        let kind = Some(self.bits(0x0c, 28, 31)).filter(|kind| *kind != EMPTY)?;
        let [vendor, part, serial] = [0x1c, 0x2c, 0x44].map(|at| self.text(at, 16));
        let measures = if kind == PASSIVE { Vec::new() } else { self.measures(lanes.clamp(1, 8).into()) };
        Some(Cable {
            kind: CABLE_KINDS.get(kind as usize).unwrap_or(&CABLE_KINDS[0]),
            module: Transceiver { form: "", vendor, part, serial, measures },
        })
    }

    /// What a module does not measure reads 0, and is left out.
    fn measures(self, lanes: usize) -> Vec<Measure> {
        let celsius = |at| f64::from(self.half(at) as i16) / 256.0;
        let single = |quantity, value: f64, limits| {
            (value != 0.0).then(|| Measure { quantity, values: vec![value], limits })
        };
        let measures = [
            single(Quantity::Temperature, celsius(0x54), limits(celsius(0x88), celsius(0x8a))),
            single(Quantity::Voltage, f64::from(self.half(0x56)) / 1e4, None),
            self.light(Quantity::TransmitPower, 0x68, 0x94, lanes),
            self.light(Quantity::ReceivePower, 0x58, 0x90, lanes),
        ];
        measures.into_iter().flatten().collect()
    }

    /// We ask for microwatts. Old firmware ignores that and gives whole dBm, which shows in the size of the upper limit.
    fn light(self, quantity: Quantity, at: usize, limits_at: usize, lanes: usize) -> Option<Measure> {
        let values: Vec<_> = (0..lanes).map(|lane| self.half(at + 2 * lane) as i16).collect();
        let [high, low] = [0, 2].map(|offset| self.half(limits_at + offset) as i16);
        let in_dbm = match high != low {
            true => high <= MOST_DBM,
            false if values.iter().any(|value| *value > MOST_DBM) => false,
            // -1 does not count, because a field that was never written reads as -1 too.
            false if values.iter().any(|value| *value < -1) => true,
            // Nothing is measured, or the unit cannot be told.
            false => return None,
        };
        // Many active cables have limits for the light that they send, and do not measure it.
        if quantity == Quantity::TransmitPower && values.iter().all(|value| *value == 0) {
            return None;
        }
        let watts = |value: i16| match in_dbm {
            true => 10f64.powf(f64::from(value.min(MOST_DBM)) / 10.0) / 1e3,
            false => f64::from(value as u16) / 1e6,
        };
        let values = values.into_iter().map(watts).collect();
        Some(Measure { quantity, values, limits: limits(watts(high), watts(low)) })
    }

    pub fn signal(self) -> Signal {
        Signal {
            since_cleared: Duration::from_millis(self.long(0x08)),
            received_bits: self.long(0x10),
            symbol_errors: self.long(0x18),
            corrected_bits: self.long(0x20),
            effective_errors: self.long(0x84),
            raw_error_ratio: self.ratio(0x68),
            effective_error_ratio: self.ratio(0x6c),
            symbol_error_ratio: self.ratio(0x70),
        }
    }

    fn ratio(self, at: usize) -> Option<f64> {
        match (self.bits(at, 0, 3), self.bits(at, 8, 15)) {
            (0, 0) => None,
            // The switch's way to say that there were no errors.
            (15, 255) => Some(0.0),
            // Parsing gives the nearest number, where a power would print as 2.9999999999999997e-8.
            (coefficient, magnitude) => format!("{coefficient}e-{magnitude}").parse().ok(),
        }
    }

    /// Why the link last went down. None if it never has.
    pub fn last_down(self) -> Option<String> {
        const REMOTE: u32 = 2;
        let [local, remote] = [0x0c, 0x10].map(|at| words::down_reason(self.bits(at, 0, 7)));
        match (local, remote) {
            (Some(local), Some(remote)) if self.bits(0x08, 0, 3) == REMOTE && local != remote => {
                Some(format!("{local}; at the far end, {remote}"))
            }
            (None, Some(remote)) => Some(format!("at the far end, {remote}")),
            (local, _) => local,
        }
    }

    /// What is wrong with the link now. None if nothing is.
    pub fn advice(self) -> Option<String> {
        words::advice(self.bits(0x0c, 0, 15), &self.text(0x14, 200))
    }
}
