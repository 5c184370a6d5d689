//! Whether we run in a virtual machine. A hypervisor can hide any one sign, so each counts by itself.

use fabricwatch_model::gpu::Gpu;
use fabricwatch_model::platform::pci::Role;

use crate::Reader;
use crate::sources::pcie;

/// The number of x86's `hypervisor` flag. `modalias` lists the flags as `/proc/cpuinfo` does, at less cost.
const HYPERVISOR_FLAG: &str = "009F";
/// What the firmware of a virtual machine gives as its maker or its product. Other processors have no such flag.
const FIRMWARE_NAMES: [&str; 6] = ["QEMU", "KVM", "VMware", "Xen", "OpenStack", "Virtual Machine"];

pub fn is_virtual_machine(reader: &mut Reader, gpus: &[Gpu]) -> bool {
    processor_says_so(reader)
        || firmware_says_so(reader)
        || gpus.iter().any(|gpu| bridges_say_so(reader, gpu))
}

fn processor_says_so(reader: &mut Reader) -> bool {
    let has_flag =
        |text: &str| text.starts_with("cpu:type:x86") && text.split(',').any(|flag| flag == HYPERVISOR_FLAG);
    reader.text("/sys/devices/system/cpu", "modalias").get().is_some_and(|text| has_flag(text))
}

fn firmware_says_so(reader: &mut Reader) -> bool {
    let mut names = ["sys_vendor", "product_name"]
        .into_iter()
        .filter_map(|file| reader.text("/sys/class/dmi/id", file).ok());
    names.any(|name| FIRMWARE_NAMES.iter().any(|known| name.starts_with(known)))
}

fn bridges_say_so(reader: &mut Reader, gpu: &Gpu) -> bool {
    let mut bridges = pcie::chain(&gpu.dir).skip(1);
    bridges.any(|(dir, _)| pcie::id(reader, dir).and_then(|id| id.role()) == Some(Role::EmulatedBridge))
}
