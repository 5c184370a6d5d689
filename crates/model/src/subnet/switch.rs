//! What InfiniBand switches say of themselves and of their cables, when they are asked in band.
//!
//! Each part is read by a request of its own. It is absent if the switch does not offer it, and failed if no answer came.

use std::time::Duration;

use super::Guid;
use crate::Reading;
use crate::transceiver::Transceiver;

/// One round of questions to the switches of one subnet.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct SwitchSurvey {
    /// The [`Topology::name`](super::Topology::name) of the subnet.
    pub subnet: String,
    /// Every switch that the sweep found, sorted by GUID.
    pub switches: Vec<SurveyedSwitch>,
    pub statistics: super::Statistics,
}

impl SwitchSurvey {
    pub fn switch(&self, guid: Guid) -> Option<&SurveyedSwitch> {
        Some(&self.switches[self.switches.binary_search_by_key(&guid, |switch| switch.guid).ok()?])
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct SurveyedSwitch {
    pub guid: Guid,
    /// Absent if we do not know its device id, or it refuses such requests. Failed if it is silent.
    pub health: Reading<SwitchHealth>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct SwitchHealth {
    /// The board's id, such as `MT_0000000063`. Firmware is comparable only within one.
    pub psid: String,
    /// Such as `27.2000.1886`.
    pub firmware: String,
    pub uptime: Duration,
    pub product: Reading<Product>,
    /// Only the positions that hold a fan.
    pub fans: Reading<Vec<Fan>>,
    /// Only the supplies that are present. The register's layout is not documented.
    pub supplies: Reading<Vec<Supply>>,
    /// A sensor that reads 0 is left out.
    pub temperatures: Reading<Vec<Temperature>>,
    /// Sorted by number.
    pub ports: Vec<SwitchPort>,
}

impl SwitchHealth {
    pub fn port(&self, number: u8) -> Option<&SwitchPort> {
        self.ports.iter().find(|port| port.number == number)
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Product {
    pub name: String,
    pub part_number: String,
    pub serial_number: String,
    pub revision: String,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Fan {
    /// The switch's number for its speed sensor. A drawer can hold several.
    pub number: u8,
    pub rpm: Option<u32>,
    /// The switch's own least and greatest speed.
    pub limits_rpm: Option<(u32, u32)>,
    /// The switch's own verdict. None if it gave none.
    pub speed: Option<FanSpeed>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FanSpeed {
    InRange,
    TooSlow,
    TooFast,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Supply {
    /// From 1.
    pub number: u8,
    /// Whether it delivers DC power.
    pub delivers: bool,
    /// None if it does not report on its fan.
    pub fan_works: Option<bool>,
    pub watts: Option<u32>,
    pub part_number: String,
    pub serial_number: String,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Temperature {
    /// 0 is the chip. Others measure the air.
    pub sensor: u16,
    pub celsius: f64,
    pub peak_celsius: Option<f64>,
    /// The switch's own limit.
    pub high_limit_celsius: Option<f64>,
    /// The lower of the switch's two limits. Below it, the switch considers an overheating to be over.
    pub low_limit_celsius: Option<f64>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct SwitchPort {
    /// The InfiniBand port number, as in the topology.
    pub number: u8,
    /// As it is labelled on the panel, such as `7` or `4/2`.
    pub label: String,
    /// Absent for an empty cage.
    pub cable: Reading<Cable>,
    /// Absent without a link.
    pub signal: Reading<Signal>,
    /// Why the link last went down, in words. Absent if it never has.
    pub last_down: Reading<String>,
    /// What the switch says is wrong with the link now, in words. Absent if nothing is.
    pub advice: Reading<String>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Cable {
    /// Such as `passive copper` or `optical module`.
    pub kind: &'static str,
    /// Its identity, temperature and light, with its own limits.
    pub module: Transceiver,
}

/// The counts and ratios cover the time since the port's counters were cleared.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Signal {
    pub since_cleared: Duration,
    pub received_bits: u64,
    /// Bits that FEC corrected.
    pub corrected_bits: u64,
    /// Errors that FEC could not correct. Applications feel these on EDR.
    pub effective_errors: u64,
    /// Errors that retransmission on the link did not repair either. Applications feel these on HDR and later.
    pub symbol_errors: u64,
    /// Errors for each bit before FEC, after it, and after retransmission. 0 for none, and None if the switch gives no ratio.
    pub raw_error_ratio: Option<f64>,
    pub effective_error_ratio: Option<f64>,
    pub symbol_error_ratio: Option<f64>,
}
