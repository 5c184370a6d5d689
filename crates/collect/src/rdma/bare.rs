//! Adapters that are on the bus and have no RDMA device.

use std::collections::BTreeSet;
use std::sync::Arc;

use fabricwatch_model::Reading;
use fabricwatch_model::pcie::BareFunction;

use super::Site;
use super::site::manages_nvswitch;
use crate::Reader;

const BUS: &str = "/sys/bus/pci/devices";
const MELLANOX: u16 = 0x15b3;

/// Each with its sysfs directory.
pub fn bare_functions<'a>(
    reader: &mut Reader,
    sites: impl Iterator<Item = &'a Arc<Site>>,
) -> Reading<Vec<(BareFunction, String)>> {
    let used: BTreeSet<_> = sites.filter_map(|site| site.location.pci.as_deref()).collect();
    reader.list(BUS).map(|addresses| {
        let unused = addresses.into_iter().filter(|address| !used.contains(address.as_str()));
        unused.filter_map(|address| examine(reader, address)).collect()
    })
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
