//! The PCIe links of each GPU that is beside an adapter.

use fabricwatch_model::gpu::{Distance, Gpu, GpuLinks};
use fabricwatch_model::pcie::{Function, PciePath};
use fabricwatch_model::{Reading, Snapshot};

use crate::Reader;
use crate::schedule::{Context, Period, Source, Target};
use crate::sources::pcie::{chain, is_asleep, link_mode};

#[derive(Default)]
pub struct GpuLinkSource {
    /// The GPU first, with the ids and the best link of each function.
    functions: Vec<Function>,
}

impl Source for GpuLinkSource {
    type Data = GpuLinks;
    /// The GPU's directory, and how many of the bridges above it are to be read.
    type Trigger = (String, usize);
    const NAME: &'static str = "gpu_links";
    const PERIOD: Period = Period::Slow;
    const WAITS_FOR: &'static str = "the kernel";
    const OPTIONAL: bool = true;

    fn targets(snapshot: &Snapshot, _: &Context) -> Vec<Target<Self::Trigger>> {
        let Some(gpus) = snapshot.gpus().ok().filter(|gpus| !gpus.all.is_empty()) else { return Vec::new() };
        let adapters: Vec<_> = snapshot.pcie.values().filter_map(|path| path.get()).collect();
        let bridges: Vec<_> = adapters.iter().map(|path| path.bridges()).collect();
        let is_beside =
            |gpu: &&Gpu| adapters.iter().any(|path| gpu.distance(path) != Distance::OtherNumaNode);
        let target = |gpu: &Gpu| {
            // The links that it shares with an adapter are read with the adapter's.
            let shared = bridges.iter().filter_map(|bridges| gpu.shared_bridges(bridges)).max().unwrap_or(0);
            let trigger = if gpus.in_virtual_machine {
                Reading::absent("a virtual machine's PCIe figures are not real")
            } else if gpu.has_processor_link {
                Reading::absent("the GPU's data goes over its own link to the processor, not over PCIe")
            } else {
                Reading::Present((gpu.dir.clone(), gpu.bridges.len() - shared))
            };
            Target::provided(&gpu.address, trigger).quiet_if(true)
        };
        gpus.all.iter().filter(is_beside).map(target).collect()
    }

    fn read(&mut self, reader: &mut Reader, _: &str, (dir, bridges): &Self::Trigger) -> Reading<GpuLinks> {
        if is_asleep(reader, dir) {
            return Reading::absent("the GPU is asleep");
        }
        if self.functions.is_empty() || self.functions.iter().any(|function| function.maximum.is_failed()) {
            let identify = |(dir, address): (&str, &str)| Function {
                address: address.to_owned(),
                vendor: reader.hex(dir, "vendor").ok(),
                device: reader.hex(dir, "device").ok(),
                removable: reader.text(dir, "removable").get().is_some_and(|text| text == "removable"),
                maximum: link_mode(reader, dir, ["max_link_speed", "max_link_width"]),
                ..Function::default()
            };
            self.functions = chain(dir).take(1 + bridges).map(identify).collect();
        }
        // Both ends of a link report its state, so the lower one is enough.
        for ((dir, _), function) in chain(dir).zip(&mut self.functions).step_by(2) {
            function.current = link_mode(reader, dir, ["current_link_speed", "current_link_width"]);
        }
        Reading::Present(GpuLinks(PciePath { functions: self.functions.clone(), numa_node: None }))
    }
}
