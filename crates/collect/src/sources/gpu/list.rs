//! Finds the GPUs on the PCI bus. The kernel answers all of this from memory, without asking a device.

use std::collections::BTreeMap;

use fabricwatch_model::gpu::{Gpu, Gpus};
use fabricwatch_model::platform::pci::{PciId, is_gpu};
use fabricwatch_model::{Reading, Snapshot};

use super::virtual_machine::is_virtual_machine;
use crate::Reader;
use crate::schedule::{Context, Period, Source, Target};
use crate::sources::pci_bus::BUS;
use crate::sources::pcie;

const VGA_CLASS: u32 = 0x0300;
/// Where NCCL looks for a module that lends a GPU's memory to adapters.
const PEER_MEMORY: [&str; 3] = [
    "/sys/module/nvidia_peermem",
    "/sys/kernel/mm/memory_peers/nv_mem",
    "/sys/kernel/mm/memory_peers/nv_mem_nc",
];

#[derive(Default)]
pub struct GpuSource {
    /// By address. None for a function that is no GPU, as most are.
    known: BTreeMap<String, Option<Gpu>>,
    in_virtual_machine: Option<bool>,
}

impl Source for GpuSource {
    type Data = Gpus;
    type Trigger = ();
    const NAME: &'static str = "gpus";
    const PERIOD: Period = Period::Slow;
    const WAITS_FOR: &'static str = "the kernel";
    const OPTIONAL: bool = true;

    fn targets(snapshot: &Snapshot, _: &Context) -> Vec<Target<()>> {
        Vec::from_iter((!snapshot.pcie.is_empty()).then(|| Target::new("", ()).quiet_if(true)))
    }

    fn read(&mut self, reader: &mut Reader, _: &str, (): &()) -> Reading<Gpus> {
        reader.list(BUS).map(|addresses| {
            let mut known = std::mem::take(&mut self.known);
            for address in addresses {
                let gpu = known.remove(&address).unwrap_or_else(|| identify(reader, &address));
                self.known.insert(address, gpu);
            }
            let with_driver = |gpu: &Gpu| Gpu { driver: reader.link_name(&gpu.dir, "driver"), ..gpu.clone() };
            let all: Vec<_> = self.known.values().flatten().map(with_driver).collect();
            if all.is_empty() {
                return Gpus::default();
            }
            let translated = all.iter().filter(|gpu| {
                reader.text(&gpu.dir, "iommu_group/type").get().is_some_and(|mode| mode.starts_with("DMA"))
            });
            Gpus {
                translated: translated.map(|gpu| gpu.address.clone()).collect(),
                in_virtual_machine: *self
                    .in_virtual_machine
                    .get_or_insert_with(|| is_virtual_machine(reader, &all)),
                lacks_peer_memory: all.iter().any(|gpu| gpu.driver.as_deref() == Some("nvidia"))
                    && !PEER_MEMORY.iter().any(|path| reader.exists(path)),
                all,
            }
        })
    }
}

fn identify(reader: &mut Reader, address: &str) -> Option<Gpu> {
    let dir = reader.canonical(&format!("{BUS}/{address}")).ok()?;
    let class = reader.hex::<u32>(&dir, "class").ok()?;
    // Displays and accelerators. The ids of all other functions need not be read.
    if !matches!(class >> 16, 0x03 | 0x12) {
        return None;
    }
    let vendor = reader.hex(&dir, "vendor").ok().filter(|vendor| is_gpu(*vendor, class))?;
    // Older captures have a GPU's maker and not its model.
    let id = PciId { vendor, device: reader.hex(&dir, "device").ok().unwrap_or_default() };
    let mut bridges: Vec<_> = pcie::chain(&dir).skip(1).collect();
    let is_part_of_processor = id.is_intel() && bridges.is_empty();
    if id.is_console_chip() || is_part_of_processor || reader.exists(&format!("{dir}/physfn")) {
        return None;
    }
    let port = bridges.first().and_then(|(dir, _)| pcie::id(reader, dir));
    bridges.reverse();
    Some(Gpu {
        address: address.to_owned(),
        id,
        is_graphics_card: class >> 8 == VGA_CLASS,
        has_processor_link: port.is_some_and(|port| port.is_grace_gpu_port()),
        driver: None,
        numa_node: reader.number(&dir, "numa_node").ok(),
        bridges: bridges.iter().map(|(_, address)| (*address).to_owned()).collect(),
        dir,
    })
}
