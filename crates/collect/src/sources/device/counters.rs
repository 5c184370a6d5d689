//! Directories with one counter to a file, whatever their names.

use std::sync::Arc;

use fabricwatch_model::Reading;
use fabricwatch_model::counters::Counters;
use fabricwatch_model::device::{DevicePaths, LinkLayer, Port};
use fabricwatch_model::platform::drivers::DRIVERS;
use fabricwatch_wire::rdma;
use rustix::io::Errno;

use crate::Reader;
use crate::schedule::Backoff;

/// No driver has a tenth as many. Each is a series.
const MAX_COUNTERS: usize = 4096;
/// Settings that live among the counters.
const NOT_COUNTERS: [&str; 2] = ["lifespan", "clear_counters"];
const REFUSED: &str = "the firmware refuses it";
const NO_COUNTERS: &str = "the driver has no such counters";

/// Which counters a source reads, by name. It must not change until the source's cache is dropped.
pub type Selection = fn(&str) -> bool;

/// A port's three directories.
#[derive(Default)]
pub struct PortCounters {
    pma: CounterDir,
    legacy: CounterDir,
    hw: CounterDir,
    netlink: Backoff,
}

impl PortCounters {
    pub fn read(&mut self, reader: &mut Reader, paths: &DevicePaths, port: &mut Port, selected: Selection) {
        let dir = format!("{}/ports/{}", paths.dir, port.number);
        // Firmware is free to refuse the physical port's counters on Ethernet and to a virtual function.
        let may_refuse = paths.location.kind.is_derived() || port.link_layer != LinkLayer::InfiniBand;
        let refused = may_refuse.then_some("the firmware has no such counter");
        port.pma = self.pma.read(reader, &format!("{dir}/counters"), refused, selected);
        port.legacy = self.legacy.read(reader, &format!("{dir}/counters_ext"), refused, selected);

        let hw_dir = format!("{dir}/hw_counters");
        let none_selected = self.hw.list(reader, &hw_dir, selected).get().is_some_and(Vec::is_empty);
        let by_netlink =
            if none_selected { None } else { self.ask_netlink(reader, &paths.name, port.number) };
        port.hw = match by_netlink {
            Some(mut counters) => {
                counters.values.retain(|(name, _)| selected(name));
                Reading::Present(counters)
            }
            None => self.hw.read_listed(reader, &hw_dir, None),
        };
    }

    /// All hardware counters in one call. Each file of `hw_counters/` can cost as much as that call.
    fn ask_netlink(&mut self, reader: &mut Reader, device: &str, port: u32) -> Option<Counters> {
        if self.netlink.skips() {
            return None;
        }
        let counters = rdma::counters(reader, device, port).ok().filter(|found| !found.values.is_empty());
        match counters {
            Some(_) => self.netlink.succeeded(),
            None => self.netlink.failed(),
        }
        counters
    }

    /// Has every counter that was backed off tried again at the next read.
    pub fn end_pauses(&mut self) {
        self.netlink.succeeded();
        for dir in [&mut self.pma, &mut self.legacy, &mut self.hw] {
            if let Reading::Present(files) = &mut dir.files {
                files.iter_mut().for_each(|counter| counter.backoff.succeeded());
            }
        }
    }
}

#[derive(Default)]
pub struct CounterDir {
    /// Sorted by name.
    files: Reading<Vec<Counter>>,
    listing: Backoff,
}

#[derive(Default)]
struct Counter {
    name: Arc<str>,
    /// Its driver needs it to be read before the others.
    is_first: bool,
    value: Reading<u64>,
    backoff: Backoff,
}

impl CounterDir {
    /// `refused` says what EINVAL means, if not failure.
    pub fn read(
        &mut self,
        reader: &mut Reader,
        dir: &str,
        refused: Option<&'static str>,
        selected: Selection,
    ) -> Reading<Counters> {
        self.list(reader, dir, selected);
        self.read_listed(reader, dir, refused)
    }

    fn list(&mut self, reader: &mut Reader, dir: &str, selected: Selection) -> &Reading<Vec<Counter>> {
        if self.files.get().is_some() || self.listing.skips() {
            return &self.files;
        }
        self.files = reader.list(dir).absent_means(NO_COUNTERS).and_then(|names| {
            if names.len() > MAX_COUNTERS {
                return Reading::failed(format!("{dir} has more than {MAX_COUNTERS} files"));
            }
            let names = names.iter().filter(|name| !NOT_COUNTERS.contains(&name.as_str()) && selected(name));
            let counter = |name: &String| Counter {
                name: name.as_str().into(),
                is_first: DRIVERS.iter().any(|driver| driver.read_first == Some(name)),
                ..Counter::default()
            };
            Reading::Present(names.map(counter).collect())
        });
        // A device shows in sysfs a moment before its counters do, so a missing directory is looked for again.
        if self.files.get().is_none() {
            self.listing.failed();
        }
        &self.files
    }

    fn read_listed(
        &mut self,
        reader: &mut Reader,
        dir: &str,
        refused: Option<&'static str>,
    ) -> Reading<Counters> {
        let Reading::Present(files) = &mut self.files else {
            return self.files.as_ref().map(|_| Counters::default());
        };
        let mut newly_refused = Vec::new();
        for first in [true, false] {
            for counter in files.iter_mut().filter(|counter| counter.is_first == first) {
                if counter.backoff.skips() {
                    continue;
                }
                counter.value =
                    reader.parse_unless(Some(REFUSED), dir, &counter.name, |text| text.parse().ok());
                if counter.value == Reading::absent(REFUSED) {
                    counter.value = refusal(refused, &counter.name);
                    newly_refused.push(counter.name.clone());
                }
                counter.backoff.follow(&counter.value);
            }
        }
        // Stop asking for refused counters, because the driver logs each refusal. But if all are refused, the firmware
        // may only be restarting.
        if files.iter().any(|counter| counter.value.get().is_some()) {
            for counter in files.iter_mut().filter(|counter| newly_refused.contains(&counter.name)) {
                counter.backoff.give_up_if_repeated();
            }
        }
        let mut counters = Counters { values: Vec::with_capacity(files.len()), failed: Vec::new() };
        for Counter { name, value, .. } in files {
            match value {
                Reading::Present(value) => counters.values.push((name.clone(), *value)),
                Reading::Failed(reason) => counters.failed.push((name.clone(), reason.clone())),
                Reading::Absent(_) => {}
            }
        }
        if counters.values.is_empty() && counters.failed.is_empty() {
            return Reading::absent(NO_COUNTERS);
        }
        Reading::Present(counters)
    }
}

/// What EINVAL stands for: `meaning` if there is one, or else a failure.
fn refusal(meaning: Option<&'static str>, name: &str) -> Reading<u64> {
    meaning.map_or_else(|| crate::host::reading(Err(Errno::INVAL.into()), name), Reading::absent)
}
