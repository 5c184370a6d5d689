//! Adapters that are on the bus and have no RDMA device.

use std::collections::BTreeSet;

use fabricwatch_model::Reading;
use fabricwatch_model::pcie::BareFunction;

use super::CLASS;
use super::site::manages_nvswitch;
use crate::Reader;

const BUS: &str = "/sys/bus/pci/devices";
const MELLANOX: u16 = 0x15b3;

#[derive(Default)]
pub struct BareFunctions {
    devices: Vec<(String, u64)>,
    /// Slow polls that still search after a change: a function gets its next driver, or leaves the bus, only later.
    settling: u8,
    found: Reading<Vec<(BareFunction, String)>>,
}

impl BareFunctions {
    /// Each with its sysfs directory. The bus is searched when a device comes or goes, and else seldom.
    pub fn read(&mut self, reader: &mut Reader) -> Reading<Vec<(BareFunction, String)>> {
        let devices = reader.entries(CLASS).ok().unwrap_or_default();
        let idle = self.found.get().is_none_or(|found| found.iter().any(|(function, _)| function.infiniband));
        if reader.thorough() || devices != self.devices || reader.slow() && (idle || self.settling > 0) {
            self.settling = if devices != self.devices { 2 } else { self.settling.saturating_sub(1) };
            reader.forget_links();
            let function = |(name, _): &(String, u64)| {
                let dir = crate::pcie::function_dir(reader, &format!("{CLASS}/{name}/device"))?;
                dir.rsplit('/').next().map(str::to_owned)
            };
            let used: BTreeSet<_> = devices.iter().filter_map(function).collect();
            self.found = reader.list(BUS).map(|addresses| {
                let unused = addresses.into_iter().filter(|address| !used.contains(address));
                unused.filter_map(|address| examine(reader, address)).collect()
            });
            self.devices = devices;
        }
        self.found.clone()
    }
}

fn examine(reader: &mut Reader, address: String) -> Option<(BareFunction, String)> {
    let dir = reader.canonical(&format!("{BUS}/{address}")).ok()?;
    let class = reader.hex::<u32>(&dir, "class").ok()? >> 8;
    let infiniband = match class {
        0x0207 | 0x0c06 => true,
        // ConnectX-3 and older in VPI mode are "other network controllers", as are Wi-Fi cards.
        0x0280 | 0x0200 if reader.hex(&dir, "vendor").ok() == Some(MELLANOX) => class == 0x0280,
        // Any other maker's Ethernet function matters only if it once had an RDMA device.
        0x0200 => false,
        _ => return None,
    };
    let has = |reader: &mut Reader, name: &str| reader.exists(&format!("{dir}/{name}"));
    if has(reader, "physfn") || manages_nvswitch(reader, &dir) {
        return None;
    }
    let interfaces = reader.list(&format!("{dir}/net")).ok().unwrap_or_default();
    let bonded = interfaces.iter().any(|name| has(reader, &format!("net/{name}/bonding_slave")));
    // A device that belongs to another network namespace leaves its class directory behind.
    let lent = reader.host().is_kernel() && has(reader, "infiniband");
    Some((BareFunction { address, infiniband, driver: reader.link_name(&dir, "driver"), bonded, lent }, dir))
}
