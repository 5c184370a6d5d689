//! Each adapter's devlink health reporters. Reading them takes no privilege and no firmware command.

use std::collections::BTreeSet;

use fabricwatch_model::device::{Device, FunctionKind};
use fabricwatch_model::health::Reporters;
use fabricwatch_model::{Reading, ReasonKind, Snapshot};
use fabricwatch_wire::{Bus, devlink};

use super::netlink;
use crate::schedule::{Context, Period, Source, Target, fingerprint};
use crate::{Reader, query};

const AUXILIARY_DEVICES: &str = "/sys/bus/auxiliary/devices";

#[derive(Default)]
pub struct DevlinkSource {
    /// The devlink devices to ask about.
    handles: Vec<(Bus, String)>,
}

/// Changes when the device is registered anew, stops answering, or gains or loses a link.
pub fn device_changes(snapshot: &Snapshot, device: &Device) -> u64 {
    let links = Vec::from_iter(snapshot.ports_of(device).map(|view| view.port.has_link()));
    fingerprint((device.location.generation, links))
}

impl Source for DevlinkSource {
    type Data = Reporters;
    /// With the device's PCI functions. A bond has one for each member.
    type Trigger = (u64, BTreeSet<String>);
    const NAME: &'static str = "devlink";
    /// An error that is over by the next read still shows in the counts.
    const PERIOD: Period = Period::Slow;
    const OPTIONAL: bool = true;

    fn targets(snapshot: &Snapshot, context: &Context) -> Vec<Target<Self::Trigger>> {
        let target = |device: &Device| {
            let cables = snapshot.ports_of(device).flat_map(|view| snapshot.cables_of(view));
            let members = cables.filter_map(|name| snapshot.interface(name)?.pci.clone());
            let functions = members.chain([device.location.pci.clone()?]).collect();
            let trigger = (device_changes(snapshot, device), functions);
            Some(
                Target::provided(&device.name, netlink::if_answered(snapshot, context, trigger))
                    .quiet_if(true),
            )
        };
        let adapters =
            snapshot.devices.iter().filter(|device| device.location.kind == FunctionKind::Physical);
        adapters.filter_map(target).collect()
    }

    fn read(&mut self, reader: &mut Reader, _: &str, (_, functions): &Self::Trigger) -> Reading<Reporters> {
        if self.handles.is_empty() {
            self.handles = handles(reader, functions);
        }
        let mut all = Vec::new();
        let mut nothing = Reading::absent("the driver has no devlink health reporters");
        for (bus, name) in &self.handles {
            match query::DEVLINK.reading(devlink::reporters(reader, *bus, name)) {
                Reading::Present(reporters) => all.extend(reporters),
                // The kernel says "no such device" of one whose driver does not use devlink.
                Reading::Absent(reason) if reason.kind == ReasonKind::OtherNamespace => {}
                Reading::Absent(reason) => nothing = Reading::Absent(reason),
                Reading::Failed(reason) => return Reading::Failed(reason),
            }
        }
        if all.is_empty() { nothing } else { Reading::Present(Reporters(all)) }
    }
}

/// On newer kernels mlx5 keeps the reporters of its Ethernet queues on an auxiliary device below the function.
fn handles(reader: &mut Reader, functions: &BTreeSet<String>) -> Vec<(Bus, String)> {
    let mut handles = Vec::from_iter(functions.iter().map(|address| (Bus::Pci, address.clone())));
    let names = reader.list(AUXILIARY_DEVICES).ok().unwrap_or_default();
    for name in names.into_iter().filter(|name| name.contains(".eth.")) {
        let path = reader.link(&format!("{AUXILIARY_DEVICES}/{name}")).unwrap_or_default();
        if path.rsplit('/').nth(1).is_some_and(|parent| functions.contains(parent)) {
            handles.push((Bus::Auxiliary, name));
        }
    }
    handles
}
