//! Which devices and interfaces exist, and where. Nothing here sends a firmware command.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use fabricwatch_model::Reading;
use fabricwatch_model::pcie::BareFunction;
use fabricwatch_model::report::HostIdentity;

use crate::Reader;
use crate::interface::{CLASS as NET, INFINIBAND_TYPE};
use crate::rdma::{self, Site};

const CLASS: &str = "/sys/class/infiniband";
/// Marks a capture of a simulated host.
pub const SIMULATED: &str = "/fabricwatch/simulated";

/// Whether to watch a device, by its name or, for an adapter without a device, its PCI address.
pub type DeviceFilter = Arc<dyn Fn(&str) -> bool + Send + Sync>;

#[derive(Default)]
pub struct Inventory {
    pub host: HostIdentity,
    pub uptime: Option<Duration>,
    pub listing: Reading<()>,
    pub sites: Vec<Arc<Site>>,
    pub excluded: Vec<String>,
    /// With their sysfs directories.
    pub bare: Reading<Vec<(BareFunction, String)>>,
    pub ipoib: Reading<Vec<String>>,
}

#[derive(Default)]
pub struct Survey {
    host: HostIdentity,
    /// By name and inode, which changes when a device is registered anew.
    sites: BTreeMap<(String, u64), Arc<Site>>,
    is_ipoib: BTreeMap<(String, u64), bool>,
    bare: Reading<Vec<(BareFunction, String)>>,
}

impl Survey {
    pub fn read(&mut self, reader: &mut Reader, watched: &DeviceFilter) -> Inventory {
        if reader.slow() {
            self.host.name =
                reader.text("/proc/sys/kernel", "hostname").ok().unwrap_or_else(|| "unnamed".into());
            self.host.kernel = reader.text("/proc/sys/kernel", "osrelease").ok();
            self.host.simulated = reader.host().is_simulated() || reader.exists(SIMULATED);
        }
        let mut inventory =
            Inventory { host: self.host.clone(), uptime: uptime(reader), ..Default::default() };
        let entries = match reader.entries(CLASS) {
            // The class appears with the first driver. Without any class, we are not looking at a whole sysfs.
            Reading::Absent(_) if reader.exists("/sys/class") => Reading::Present(Vec::new()),
            other => other,
        };
        inventory.listing = entries.as_ref().map(|_| ());
        let entries = entries.ok().unwrap_or_default();
        if reader.slow() || !self.sites.keys().eq(&entries) {
            self.locate(reader, entries);
            self.bare = rdma::bare_functions(reader, self.sites.values());
        }
        for site in self.sites.values() {
            if watched(&site.name) && !site.manages_nvswitch {
                inventory.sites.push(site.clone());
            } else {
                inventory.excluded.push(site.name.clone());
            }
        }
        inventory.bare = self.bare.clone().map(|mut bare| {
            bare.retain(|(function, _)| watched(&function.address));
            bare
        });
        inventory.ipoib = self.ipoib(reader);
        inventory
    }

    fn locate(&mut self, reader: &mut Reader, entries: Vec<(String, u64)>) {
        reader.forget_links();
        let mut known = std::mem::take(&mut self.sites);
        for key in entries {
            // A software device follows its interface through renames.
            let kept = known
                .remove(&key)
                .filter(|site| reader.host().caches() && site.location.parent_interface.is_none());
            let generation = if reader.host().is_kernel() { key.1 } else { 0 };
            let site =
                kept.or_else(|| Site::find(reader, &format!("{CLASS}/{}", key.0), generation).map(Arc::new));
            self.sites.extend(site.map(|site| (key, site)));
        }
    }

    fn ipoib(&mut self, reader: &mut Reader) -> Reading<Vec<String>> {
        reader.entries(NET).map(|entries| {
            if !reader.host().caches() || !self.is_ipoib.keys().eq(&entries) {
                reader.forget_links();
                let mut known = std::mem::take(&mut self.is_ipoib);
                for key in entries {
                    let kept = known.remove(&key).filter(|_| reader.host().caches());
                    let is_ipoib = kept.unwrap_or_else(|| {
                        let kind = reader.file(&format!("{NET}/{}/type", key.0), 64);
                        kind.get().is_some_and(|kind| kind.trim_ascii() == INFINIBAND_TYPE.as_bytes())
                    });
                    self.is_ipoib.insert(key, is_ipoib);
                }
            }
            self.is_ipoib.iter().filter(|(_, is)| **is).map(|((name, _), _)| name.clone()).collect()
        })
    }
}

pub fn uptime(reader: &mut Reader) -> Option<Duration> {
    reader
        .parse("/proc", "uptime", |text| {
            Duration::try_from_secs_f64(text.split(' ').next()?.parse().ok()?).ok()
        })
        .ok()
}
