//! RDMA devices.

use fabricwatch_model::Snapshot;
use fabricwatch_model::counters::{Counters, is_gauge};

use crate::table::{Samples, Writer};
use crate::value::label;

pub fn write(out: &mut Writer, snapshot: &Snapshot) {
    let mut listing = out.single("Device list", snapshot.listing.get().map(|()| snapshot));
    listing.row("fabric_devices", "RDMA devices that are watched.", |snapshot| snapshot.devices.len());
    listing.row("fabric_devices_excluded", "RDMA devices that are left out.", |snapshot| {
        snapshot.excluded.len()
    });

    let mut devices = out.table("Devices", ["device"], &snapshot.devices, |device| [device.name.clone()]);
    devices.info(
        "fabric_device_info",
        ["kind", "guid", "pci", "model", "board", "firmware", "driver", "driver_version", "driver_flavor"],
        "A device's identity.",
        |device| {
            let identity = &device.adapter.get()?.identity;
            let driver = identity.driver.as_ref();
            Some([
                device.location.kind.as_str().to_owned(),
                label(identity.guid.map(|guid| guid.with_colons())),
                label(device.location.pci.as_ref()),
                label(identity.model.as_ref()),
                label(identity.board.as_ref()),
                label(identity.firmware.get()),
                label(driver.map(|driver| &driver.name)),
                label(driver.and_then(|driver| driver.version.as_ref())),
                label(driver.map(|driver| driver.flavor())),
            ])
        },
    );
    devices.rows(
        "fabric_device_hw_total",
        ["counter"],
        "A counter in the device's hw_counters folder.",
        |device, out| {
            add_counters(out, device.adapter.get().and_then(|adapter| adapter.hw.get()), |name| {
                !is_gauge(name)
            });
        },
    );
    devices.rows(
        "fabric_device_hw_value",
        ["counter"],
        "A value in the device's hw_counters folder that can also fall.",
        |device, out| {
            add_counters(out, device.adapter.get().and_then(|adapter| adapter.hw.get()), is_gauge);
        },
    );

    let faults = snapshot.kernel_log.get().into_iter().flat_map(|log| &log.faults);
    let mut log = out.table("Kernel log", ["target", "kind"], faults, |fault| {
        [fault.target.clone(), fault.kind.as_str().to_owned()]
    });
    log.row("fabric_kernel_log_faults_total", "Kernel messages that report a fault.", |fault| fault.count);
}

pub fn add_counters(out: &mut Samples<'_, 1>, counters: Option<&Counters>, wanted: impl Fn(&str) -> bool) {
    for (name, value) in counters.iter().flat_map(|set| &set.values).filter(|(name, _)| wanted(name)) {
        out.add([name], *value);
    }
}
