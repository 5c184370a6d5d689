//! Adapters that are on the bus and have no RDMA device.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use fabricwatch_model::pcie::UnboundPciFunction;
use fabricwatch_model::platform::drivers::KnownDriver;
use fabricwatch_model::platform::pci::{MELLANOX, PciId};
use fabricwatch_model::{Reading, Snapshot};

use super::device::paths::manages_nvswitch;
use super::inventory;
use crate::Reader;
use crate::schedule::{Context, Period, Source, Target};

pub const BUS: &str = "/sys/bus/pci/devices";

#[derive(Default)]
pub struct PciBusSource {
    /// By address. None for a function that is no RDMA adapter's, as most are.
    known: BTreeMap<String, Option<AdapterFunction>>,
}

/// What does not change while a function stays on the bus.
struct AdapterFunction {
    dir: String,
    id: Option<PciId>,
    infiniband: bool,
}

impl Source for PciBusSource {
    type Data = Vec<UnboundPciFunction>;
    /// The functions that have a device.
    type Trigger = BTreeSet<String>;
    const NAME: &'static str = "pci_bus";
    /// A function gets its next driver, or leaves the bus, some seconds after its device has gone.
    const PERIOD: Period = Period::Normal;
    const WAITS_FOR: &'static str = "the kernel";
    const OPTIONAL: bool = true;

    fn targets(snapshot: &Snapshot, _: &Context) -> Vec<Target<Self::Trigger>> {
        // A software device's function is that of its interface, and may still lack a device of its own.
        let on_hardware =
            inventory::listed(snapshot).iter().filter(|paths| paths.location.parent_interface.is_none());
        Target::host(on_hardware.filter_map(|paths| paths.location.pci.clone()).collect())
    }

    fn read(&mut self, reader: &mut Reader, _: &str, used: &Self::Trigger) -> Reading<Self::Data> {
        reader.list(BUS).map(|addresses| {
            let mut known = std::mem::take(&mut self.known);
            for address in addresses.into_iter().filter(|address| !used.contains(address)) {
                let function = known.remove(&address).unwrap_or_else(|| classify(reader, &address));
                self.known.insert(address, function);
            }
            let adapters =
                self.known.iter().filter_map(|(address, function)| Some((address, function.as_ref()?)));
            adapters.map(|(address, function)| examine(reader, address, function)).collect()
        })
    }

    fn attach(snapshot: &mut Snapshot, context: &Context) {
        let all = snapshot.samples.get::<Self::Data>("");
        let watched = |function: &&UnboundPciFunction| (context.options.watched)(&function.address);
        snapshot.unbound_functions =
            all.with(all.read().map(|all| Arc::new(all.iter().filter(watched).cloned().collect())));
    }
}

fn classify(reader: &mut Reader, address: &str) -> Option<AdapterFunction> {
    let dir = reader.canonical(&format!("{BUS}/{address}")).ok()?;
    let class = reader.hex::<u32>(&dir, "class").ok()? >> 8;
    if class >> 8 != 0x02 && class != 0x0c06 {
        return None;
    }
    let vendor = reader.hex(&dir, "vendor").ok();
    let id = vendor.zip(reader.hex(&dir, "device").ok()).map(|(vendor, device)| PciId { vendor, device });
    let infiniband = match class {
        // A "fabric controller", as Omni-Path cards are.
        0x0208 if id.is_some_and(|id| KnownDriver::of_card(id.vendor, id.device).is_some()) => true,
        0x0207 | 0x0c06 => true,
        // ConnectX-3 and older in VPI mode are "other network controllers", as are Wi-Fi cards.
        0x0280 | 0x0200 if vendor == Some(MELLANOX) => class == 0x0280,
        // Any other maker's Ethernet function matters only if it once had an RDMA device, or its probe failed.
        0x0200 => false,
        _ => return None,
    };
    let is_virtual = reader.exists(&format!("{dir}/physfn"));
    (!is_virtual && !manages_nvswitch(reader, &dir)).then_some(AdapterFunction { dir, id, infiniband })
}

fn examine(reader: &mut Reader, address: &str, function: &AdapterFunction) -> UnboundPciFunction {
    let dir = &function.dir;
    let interfaces = reader.list(&format!("{dir}/net")).ok().unwrap_or_default();
    let mut unbound = UnboundPciFunction {
        id: function.id,
        loaded_modules: Vec::new(),
        address: address.to_owned(),
        dir: dir.clone(),
        infiniband: function.infiniband,
        driver: reader.link_name(dir, "driver"),
        bonded: interfaces.iter().any(|name| reader.exists(&format!("{dir}/net/{name}/bonding_slave"))),
        // A device that belongs to another network namespace leaves its class directory behind.
        in_other_netns: reader.host().is_kernel() && reader.exists(&format!("{dir}/infiniband")),
    };
    if let Some(driver) = unbound.known_driver() {
        let modules = [driver.pci_module(), driver.rdma_module].into_iter();
        unbound.loaded_modules =
            modules.filter(|module| reader.exists(&format!("/sys/module/{module}"))).collect();
    }
    unbound
}
