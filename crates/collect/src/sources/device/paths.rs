//! Where an RDMA device sits in sysfs.

use fabricwatch_model::device::{DevicePaths, FunctionKind, Location};
use fabricwatch_model::pcie::{is_address, slot};
use fabricwatch_model::platform::pci::{NVSWITCH_MARK, PciId};

use crate::Reader;
use crate::sources::{interface, pcie};

/// None for a stray file among the devices, or one that has just gone.
pub fn find(reader: &mut Reader, name: &str, generation: u64) -> Option<DevicePaths> {
    let dir = reader.canonical(&format!("{}/{name}", super::CLASS)).ok()?;
    if reader.list(&dir).is_absent() {
        return None;
    }
    let mut location = Location { generation, ..Default::default() };
    let mut device = format!("{dir}/device");
    if dir.starts_with("/sys/devices/virtual/") || reader.exists(&format!("{dir}/parent")) {
        location.kind = FunctionKind::Software;
        // rxe names its interface; siw shows it only in its one GID. Neither asks any hardware.
        let parent = reader.text(&dir, "parent").ok();
        location.parent_interface = parent.or_else(|| reader.text(&dir, "ports/1/gid_attrs/ndevs/0").ok());
        if let Some(parent) = &location.parent_interface {
            device = format!("{}/{parent}/device", interface::CLASS);
        }
    } else if reader.exists(&format!("{device}/sfnum")) {
        location.kind = FunctionKind::Sub;
    }

    let mut link_dir = pcie::function_dir(reader, &device);
    let address = |dir: &String| dir.rsplit('/').next().map(str::to_owned);
    location.pci = link_dir.as_ref().and_then(address);
    location.pci = location.pci.or_else(|| reader.link_name(&dir, "device").filter(|name| is_address(name)));
    location.link_function = location.pci.clone();
    if let Some(physical) = link_dir.as_ref().and_then(|dir| reader.link_name(dir, "physfn")) {
        if location.kind == FunctionKind::Physical {
            location.kind = FunctionKind::Virtual;
        }
        location.link_function = Some(physical);
        link_dir = link_dir.and_then(|dir| pcie::function_dir(reader, &format!("{dir}/physfn")));
    }
    let may_be_mlx5 = reader.link_name(&device, "driver").is_none_or(|driver| driver.starts_with("mlx5"));
    if may_be_mlx5 && location.kind != FunctionKind::Software && is_management_device(reader, &dir) {
        location.kind = FunctionKind::Management;
    }
    Some(DevicePaths { name: name.to_owned(), dir, location: location.into(), link_dir })
}

/// The ids of the device's own PCI function. They are files, so [`find`] leaves them to the device's own source.
pub fn pci_id(reader: &mut Reader, paths: &DevicePaths) -> Option<PciId> {
    let device = match &paths.location.parent_interface {
        Some(parent) => format!("{}/{parent}/device", interface::CLASS),
        None => format!("{}/device", paths.dir),
    };
    pcie::function_dir(reader, &device).and_then(|dir| pcie::id(reader, &dir))
}

/// Whether this is an XDR adapter's management device. That shares a PCI function with the adapter's main device, and
/// has a port for each plane where the main device has one. It is usually called `smi0`, but whoever adds it may choose
/// the name.
fn is_management_device(reader: &mut Reader, dir: &str) -> bool {
    let Some((class, name)) = dir.rsplit_once('/').filter(|(class, _)| *class != super::CLASS) else {
        return false;
    };
    let has_one_port = |reader: &mut Reader, name: &str| {
        reader.list(&format!("{class}/{name}/ports")).get().is_some_and(|ports| ports.len() == 1)
    };
    let devices = reader.list(class).ok().unwrap_or_default();
    // Old kernels list software devices here too. Those have no board.
    let has_parent = devices
        .iter()
        .filter(|other| *other != name)
        .any(|other| has_one_port(reader, other) && reader.exists(&format!("{class}/{other}/board_id")));
    has_parent && (name.starts_with("smi") || !has_one_port(reader, name))
}

/// Only some functions of an NVSwitch bridge say what it is, in vital product data that usually only root can read.
pub fn manages_nvswitch(reader: &mut Reader, function_dir: &str) -> bool {
    pcie::id(reader, function_dir).is_some_and(PciId::may_manage_nvswitch)
        && (0..8).any(|function| {
            let path = format!("{}.{function}/vpd", slot(function_dir));
            let vpd = reader.unrecorded_file(&path, 32 << 10).ok().unwrap_or_default();
            let marked = vpd.windows(NVSWITCH_MARK.len()).any(|window| window == NVSWITCH_MARK);
            if marked {
                reader.record(&path, || NVSWITCH_MARK.to_vec());
            }
            marked
        })
}
