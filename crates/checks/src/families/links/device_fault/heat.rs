//! An adapter's temperatures against its own limits.

use fabricwatch_model::device::Device;
use fabricwatch_model::health::{Temperature, Temperatures};

use crate::families::links::card;
use crate::prelude::*;

/// Marks the faults that a sensor showed.
pub const SHOWN_BY: &str = "temperature";
/// A fault ends this many degrees below where it starts, so that it does not come and go with each reading.
const HYSTERESIS: f64 = 2.0;

pub fn read<'a>(cx: &Context<'a>, device: &Device) -> Reading<&'a Temperatures> {
    cx.snapshot.samples.read(&device.name)
}

/// Whether any sensor has a limit to be judged by.
pub fn has_limit(cx: &Context, device: &Device) -> bool {
    read(cx, device).ok().is_some_and(|all| all.0.values().any(|sensor| sensor.limit.is_some()))
}

/// Reports the worst sensor, and returns whether any shows a fault.
pub fn report_fault(cx: &Context, out: &mut Verdicts, device: &Device) -> bool {
    let sensors = read(cx, device).ok().into_iter().flat_map(|all| &all.0);
    let faults =
        sensors.filter_map(|(name, sensor)| Some((status(cx, device, sensor)?, name, sensor, sensor.limit?)));
    let Some((status, name, sensor, limit)) = faults.max_by_key(|(status, ..)| *status) else { return false };
    let part = if sensor.in_transceiver { "transceiver" } else { "adapter" };
    let how = if sensor.celsius >= limit { "has reached" } else { "is close to" };
    out.add(status, device, format!("The {part} is at {:.0} °C, and {how} its limit of {limit:.0} °C", sensor.celsius))
        .with("kind", "thermal")
        .with("sensor", name.as_str())
        .with("celsius", sensor.celsius)
        .with("limit_celsius", limit)
        .shown_by(vec![SHOWN_BY.into()])
        .affects(format!("card {} (thermal)", card(device)))
        .fix("Check the fans and the airflow over the card. A server card in a desktop case needs a fan of its own.");
    true
}

fn status(cx: &Context, device: &Device, sensor: &Temperature) -> Option<Status> {
    let standing = cx.standing(&device.name).filter(|fault| super::was_shown_by(fault, SHOWN_BY));
    let reaches = |status, threshold: f64| {
        let stands = standing.is_some_and(|fault| fault.status >= status);
        (sensor.celsius >= threshold - if stands { HYSTERESIS } else { 0.0 }).then_some(status)
    };
    let limit = sensor.limit?;
    // Healthy optics run within a few degrees of their limit.
    if sensor.in_transceiver {
        return reaches(Status::Warning, limit);
    }
    reaches(Status::Critical, limit)
        .or_else(|| reaches(Status::Warning, limit - cx.about(device).number("temperature_margin")))
}
