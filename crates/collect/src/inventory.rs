//! Which devices and interfaces exist, and where.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use fabricwatch_model::Reading;
use fabricwatch_model::report::HostIdentity;

use crate::Reader;
use crate::interface::{CLASS as NET, INFINIBAND_TYPE};
use crate::rdma::{CLASS, Site};

/// Marks a capture of a simulated host.
pub const SIMULATED: &str = "/fabricwatch/simulated";

/// Whether to watch a device, by its name or, for an adapter without a device, its PCI address.
pub type DeviceFilter = Arc<dyn Fn(&str) -> bool + Send + Sync>;

/// A name with its inode, which changes when a device is registered anew.
type Entry = (String, u64);

/// Every device depends on this, so it follows links and reads no file that a driver could block.
#[derive(Default)]
pub struct Devices(BTreeMap<Entry, Arc<Site>>);

impl Devices {
    pub fn read(&mut self, reader: &mut Reader) -> Reading<Vec<Arc<Site>>> {
        let entries = match reader.entries(CLASS) {
            // The class appears with the first driver. Without any class, we are not looking at a whole sysfs.
            Reading::Absent(_) if reader.exists("/sys/class") => Reading::Present(Vec::new()),
            other => other,
        };
        entries.map(|entries| {
            if reader.slow() || !self.0.keys().eq(&entries) {
                self.locate(reader, entries);
            }
            self.0.values().cloned().collect()
        })
    }

    fn locate(&mut self, reader: &mut Reader, entries: Vec<Entry>) {
        reader.forget_links();
        let mut known = std::mem::take(&mut self.0);
        for key in entries {
            // A software device follows its interface through renames.
            let kept = known
                .remove(&key)
                .filter(|site| reader.host().caches() && site.location.parent_interface.is_none());
            let generation = if reader.host().is_kernel() { key.1 } else { 0 };
            let site =
                kept.or_else(|| Site::find(reader, &format!("{CLASS}/{}", key.0), generation).map(Arc::new));
            self.0.extend(site.map(|site| (key, site)));
        }
    }
}

/// Whether each interface is IPoIB. A host full of containers has thousands, so each is asked once.
#[derive(Default)]
pub struct IpoibInterfaces(BTreeMap<Entry, bool>);

impl IpoibInterfaces {
    pub fn read(&mut self, reader: &mut Reader) -> Reading<Vec<String>> {
        reader.entries(NET).map(|entries| {
            if !reader.host().caches() || !self.0.keys().eq(&entries) {
                reader.forget_links();
                let mut known = std::mem::take(&mut self.0);
                for key in entries {
                    let kept = known.remove(&key).filter(|_| reader.host().caches());
                    let is_ipoib = kept.unwrap_or_else(|| {
                        let kind = reader.file(&format!("{NET}/{}/type", key.0), 64);
                        kind.get().is_some_and(|kind| kind.trim_ascii() == INFINIBAND_TYPE.as_bytes())
                    });
                    self.0.insert(key, is_ipoib);
                }
            }
            self.0.iter().filter(|(_, is)| **is).map(|((name, _), _)| name.clone()).collect()
        })
    }
}

/// The host's identity, which is kept between polls, and its uptime.
pub fn host(identity: &mut HostIdentity, reader: &mut Reader) -> Reading<(HostIdentity, Option<Duration>)> {
    if reader.slow() {
        identity.name = reader.text("/proc/sys/kernel", "hostname").ok().unwrap_or_else(|| "unnamed".into());
        identity.kernel = reader.text("/proc/sys/kernel", "osrelease").ok();
        identity.simulated = reader.host().is_simulated() || reader.exists(SIMULATED);
    }
    Reading::Present((identity.clone(), uptime(reader)))
}

pub fn uptime(reader: &mut Reader) -> Option<Duration> {
    reader
        .parse("/proc", "uptime", |text| {
            Duration::try_from_secs_f64(text.split(' ').next()?.parse().ok()?).ok()
        })
        .ok()
}
