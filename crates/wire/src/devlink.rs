//! The health reporters of the generic netlink family `devlink`. The numbers are those of `linux/devlink.h`.

use std::collections::BTreeMap;
use std::io;

use fabricwatch_model::health::Reporter;

use crate::ethtool::command;
use crate::netlink::{self, Query};
use crate::{Bus, KernelQuery, Request, malformed};

pub(crate) const REPORTER_GET: u8 = 52;
pub(crate) const BUS: u16 = 1;
pub(crate) const DEVICE: u16 = 2;
pub(crate) const PORT: u16 = 3;
pub(crate) const REPORTER: u16 = 114;
pub(crate) const NAME: u16 = 115;
pub(crate) const STATE: u16 = 116;
pub(crate) const ERRORS: u16 = 117;
pub(crate) const RECOVERIES: u16 = 118;
/// Sent only for a reporter that has a way to recover.
pub(crate) const AUTO_RECOVER: u16 = 121;

/// It names the device, because a dump of all would wait for the lock of any one that is stuck.
pub fn query(family: u16, bus: Bus, device: &str) -> Query {
    command(REPORTER_GET).text(BUS, bus.as_str()).text(DEVICE, device).dump(family)
}

/// The reporters of a device and of its ports. Older kernels answer with those of every device.
pub fn reporters(host: &mut dyn KernelQuery, bus: Bus, device: &str) -> io::Result<Vec<Reporter>> {
    let reply = host.ask(&Request::HealthReporters(device, bus))?;
    let mut found = BTreeMap::new();
    for message in netlink::each::<4>(&reply) {
        let (_, message) = message?;
        if message.text(BUS).as_deref() != Some(bus.as_str())
            || message.text(DEVICE).as_deref() != Some(device)
        {
            continue;
        }
        let port = message.u32(PORT).map(|index| format!("/{index}")).unwrap_or_default();
        let fields = message.nest(REPORTER)?;
        let incomplete = || malformed("a health reporter lacks its name, state or counts");
        let reporter = Reporter {
            handle: format!("{}/{device}{port}", bus.as_str()),
            name: fields.text(NAME).ok_or_else(incomplete)?,
            failed: fields.u8(STATE).ok_or_else(incomplete)? != 0,
            errors: fields.u64(ERRORS).ok_or_else(incomplete)?,
            recoveries: fields.u64(RECOVERIES).ok_or_else(incomplete)?,
            can_recover: fields.bytes(AUTO_RECOVER).is_some(),
        };
        found.insert((port, reporter.name.clone()), reporter);
    }
    Ok(found.into_values().collect())
}
