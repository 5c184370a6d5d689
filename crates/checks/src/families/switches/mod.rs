//! What switches report about themselves and their cables.
//!
//! As in the subnet family, each check has one finding for the subnet, and one for each switch or link at fault. A
//! switch that cannot be read is skipped by name, which keeps its fault active and raises no new alert.

mod cables;
mod expect;
mod hooks;
mod round;
mod subnet_cable_out_of_range;
mod subnet_link_signal;
mod switch_fan;
mod switch_firmware;
mod switch_power;
mod switch_rebooted;
mod switch_temperature;

pub use self::expect::Expect;
use crate::prelude::*;

pub const CHECKS: &[&Check] = &[
    &switch_fan::CHECK,
    &switch_power::CHECK,
    &switch_temperature::CHECK,
    &switch_firmware::CHECK,
    &switch_rebooted::CHECK,
    &subnet_link_signal::CHECK,
    &subnet_cable_out_of_range::CHECK,
];

pub const FAMILY: Family = Family {
    name: "switches",
    title: "Switches and cables",
    checks: CHECKS,
    hooks: || Box::<hooks::SwitchHooks>::default(),
};

const IDLE: &str = "no switch was asked";
/// The sweep has the names of the switches, and what their ports lead to.
const TOPOLOGY: &[&[fabricwatch_model::SourceId]] = &[&[sources::SWEEP]];
