//! The temperature sensors that an adapter's driver registers with hwmon. Each value read is a firmware command.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use fabricwatch_model::device::{Device, FunctionKind};
use fabricwatch_model::health::{Temperature, Temperatures};
use fabricwatch_model::{Reading, Snapshot};

use super::{device, devlink};
use crate::Reader;
use crate::schedule::{Context, Period, Source, Target};

/// In thousandths of a degree. An empty cage reads 0, and mlx5 shows a temperature below 0 as about 8,000 °C.
const PLAUSIBLE: RangeInclusive<i32> = 1..=250_000;

#[derive(Default)]
pub struct TemperatureSource {
    sensors: Vec<Sensor>,
}

/// What stays the same until the link changes, as it does with another transceiver.
struct Sensor {
    dir: String,
    /// Such as `temp1_input`.
    file: String,
    name: String,
    limit: Option<f64>,
}

impl Source for TemperatureSource {
    type Data = Temperatures;
    /// With the device's PCI address.
    type Trigger = (u64, String);
    const NAME: &'static str = "temperature";
    const PERIOD: Period = Period::Slow;
    const OPTIONAL: bool = true;

    fn targets(snapshot: &Snapshot, _: &Context) -> Vec<Target<Self::Trigger>> {
        let target = |device: &Device| {
            let trigger = (devlink::device_changes(snapshot, device), device.location.pci.clone()?);
            Some(Target::new(&device.name, trigger).quiet_if(true))
        };
        let adapters =
            device::responsive(snapshot).filter(|device| device.location.kind == FunctionKind::Physical);
        adapters.filter_map(target).collect()
    }

    fn read(&mut self, reader: &mut Reader, _: &str, (_, address): &Self::Trigger) -> Reading<Temperatures> {
        if self.sensors.is_empty() {
            self.sensors = find_sensors(reader, address);
        }
        let mut found = BTreeMap::new();
        for Sensor { dir, file, name, limit } in &self.sensors {
            let in_transceiver = name.to_lowercase().starts_with("module");
            match celsius(reader, dir, file) {
                Reading::Present(celsius) => {
                    found.insert(name.clone(), Temperature { celsius, limit: *limit, in_transceiver });
                }
                // A transceiver may have been pulled out.
                Reading::Failed(reason) if !in_transceiver => return Reading::Failed(reason),
                _ => {}
            }
        }
        match found.is_empty() {
            true => Reading::absent("the driver shows no temperature"),
            false => Reading::Present(Temperatures(found)),
        }
    }
}

fn find_sensors(reader: &mut Reader, address: &str) -> Vec<Sensor> {
    let parent = format!("/sys/bus/pci/devices/{address}/hwmon");
    let mut sensors: Vec<Sensor> = Vec::new();
    for chip in reader.list(&parent).ok().unwrap_or_default() {
        let dir = format!("{parent}/{chip}");
        for file in reader.list(&dir).ok().unwrap_or_default() {
            let Some(channel) = file.strip_suffix("_input").filter(|name| name.starts_with("temp")) else {
                continue;
            };
            let mut name = reader.text(&dir, &format!("{channel}_label")).ok().unwrap_or(channel.into());
            if sensors.iter().any(|other| other.name == name) {
                name = format!("{name} {channel}");
            }
            let limit = celsius(reader, &dir, &format!("{channel}_crit")).ok();
            sensors.push(Sensor { dir: dir.clone(), file, name, limit });
        }
    }
    sensors
}

fn celsius(reader: &mut Reader, dir: &str, file: &str) -> Reading<f64> {
    reader.number(dir, file).and_then(|thousandths: i32| match PLAUSIBLE.contains(&thousandths) {
        true => Reading::Present(f64::from(thousandths) / 1000.0),
        false => Reading::absent("the sensor has no value"),
    })
}
