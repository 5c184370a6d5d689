//! Which devices and IPoIB interfaces exist, and where.

use std::collections::BTreeMap;
use std::sync::Arc;

use fabricwatch_model::device::{DeviceList, DevicePaths};
use fabricwatch_model::interface::InterfaceList;
use fabricwatch_model::{Reading, Snapshot};

use super::device::{CLASS, paths};
use super::interface::{CLASS as NET, INFINIBAND_TYPE};
use crate::Reader;
use crate::schedule::{Context, Period, Source, Target, fingerprint};

/// A name with its inode, which changes when a device is registered anew.
type Entry = (String, u64);

/// Every device depends on this, so it follows links and reads no file that a driver could block.
#[derive(Default)]
pub struct DeviceListSource {
    known: BTreeMap<Entry, Arc<DevicePaths>>,
}

impl Source for DeviceListSource {
    type Data = DeviceList;
    type Trigger = ();
    const NAME: &'static str = "inventory";
    const PERIOD: Period = Period::Fast;
    const WAITS_FOR: &'static str = "the kernel";
    const OPTIONAL: bool = true;

    fn targets(_: &Snapshot, _: &Context) -> Vec<Target<()>> {
        Target::host(())
    }

    fn read(&mut self, reader: &mut Reader, _: &str, (): &()) -> Reading<DeviceList> {
        let entries = match reader.entries(CLASS) {
            // The class appears with the first driver. Without any class, we are not looking at a whole sysfs.
            Reading::Absent(_) if reader.exists("/sys/class") => Reading::Present(Vec::new()),
            other => other,
        };
        entries.map(|entries| {
            let mut known = std::mem::take(&mut self.known);
            for entry in entries {
                // A software device follows its interface through renames, so it is looked up each time.
                let kept = known.remove(&entry).filter(|paths| paths.location.parent_interface.is_none());
                let generation = if reader.host().is_kernel() { entry.1 } else { 0 };
                let found = kept.or_else(|| paths::find(reader, &entry.0, generation).map(Arc::new));
                self.known.extend(found.map(|paths| (entry, paths)));
            }
            DeviceList(self.known.values().cloned().collect())
        })
    }

    fn attach(snapshot: &mut Snapshot, _: &Context) {
        snapshot.listing = snapshot.samples.read::<DeviceList>("").map(|_| ());
    }
}

/// Every device of the last listing, watched or not.
pub fn listed(snapshot: &Snapshot) -> &[Arc<DevicePaths>] {
    snapshot.samples.read::<DeviceList>("").ok().map_or(&[], |list| &list.0)
}

/// A trigger that changes when a device comes, goes, or is registered anew.
pub fn device_changes(snapshot: &Snapshot) -> u64 {
    fingerprint(Vec::from_iter(listed(snapshot).iter().map(|paths| (&paths.name, paths.location.generation))))
}

/// A host full of containers has thousands of interfaces, so each is asked only once whether it is IPoIB.
#[derive(Default)]
pub struct IpoibListSource {
    is_ipoib: BTreeMap<Entry, bool>,
}

impl Source for IpoibListSource {
    type Data = InterfaceList;
    type Trigger = u64;
    const NAME: &'static str = "interface_list";
    const PERIOD: Period = Period::Normal;
    const WAITS_FOR: &'static str = "the kernel";
    const OPTIONAL: bool = true;

    fn targets(snapshot: &Snapshot, _: &Context) -> Vec<Target<u64>> {
        Target::host(device_changes(snapshot))
    }

    fn read(&mut self, reader: &mut Reader, _: &str, _: &u64) -> Reading<InterfaceList> {
        reader.entries(NET).map(|entries| {
            let mut known = std::mem::take(&mut self.is_ipoib);
            for entry in entries {
                let is_ipoib = known.remove(&entry).unwrap_or_else(|| {
                    let kind = reader.file(&format!("{NET}/{}/type", entry.0), 64);
                    kind.get().is_some_and(|kind| kind.trim_ascii() == INFINIBAND_TYPE.as_bytes())
                });
                self.is_ipoib.insert(entry, is_ipoib);
            }
            let ipoib =
                Vec::from_iter(self.is_ipoib.iter().filter(|(_, is)| **is).map(|(entry, _)| entry.clone()));
            let names = self.is_ipoib.keys().map(|(name, _)| name.clone());
            let loaded = !ipoib.is_empty() || reader.exists("/sys/module/ib_ipoib");
            InterfaceList {
                // The bonding driver keeps a control file among the interfaces.
                names: names.filter(|name| name != "bonding_masters").collect(),
                ipoib,
                ipoib_loaded: (loaded || reader.exists("/sys/module")).then_some(loaded),
            }
        })
    }

    fn attach(snapshot: &mut Snapshot, _: &Context) {
        snapshot.interface_listing = snapshot.samples.read::<InterfaceList>("").map(|_| ());
    }
}
