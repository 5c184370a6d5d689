//! Rates, and whatever else takes more than one snapshot to see. Snapshots hold only what was read.

mod paths;
mod speedometer;

use std::collections::BTreeMap;
use std::sync::Arc;

use foldhash::HashMap;

use paths::PathMeter;
pub use paths::Paths;
pub use speedometer::Speedometer;

use crate::Snapshot;
use crate::counters::{Role, Traffic, saturated};
use crate::device::Gid;
use crate::ethernet::Stat;
use crate::nfs::{Mount, Operation};
use crate::platform::drivers::is_routine;
use crate::rate::Mbps;
use crate::view::PortView;

#[derive(Clone, Debug, Default)]
pub struct Derived {
    /// By device and port number.
    ports: HashMap<String, BTreeMap<u32, PortFigures>>,
    /// The bits that FEC corrected, by interface.
    corrected_bits: HashMap<String, Speedometer>,
    /// By the mount's subject.
    mounts: HashMap<String, MountRates>,
}

#[derive(Clone, Debug, Default)]
pub struct PortFigures {
    /// The totals of RDMA and of the kernel's stack, each without the other.
    pub paths: Paths,
    pub rdma: ByteRates,
    pub stack: ByteRates,
    /// The error counters, by name.
    pub errors: BTreeMap<Arc<str>, Speedometer>,
    /// Ticks in which the port had data to send and no credit.
    pub waits: Speedometer,
    /// How often a RoCE port's GID table was seen to change.
    pub gid_changes: Option<u64>,
    generation: u64,
    meter: PathMeter,
    gids: Vec<Gid>,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct ByteRates {
    pub transmit: Speedometer,
    pub receive: Speedometer,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct MountRates {
    pub read_bytes: Speedometer,
    pub written_bytes: Speedometer,
    pub operations: Speedometer,
    round_trip_ms: Speedometer,
}

impl Derived {
    /// Takes in the next snapshot, and forgets what has left the host.
    pub fn update(&mut self, snapshot: &Snapshot) {
        // A device that cannot be read for now keeps its totals.
        if snapshot.listing.get().is_some() {
            self.ports.retain(|name, _| snapshot.device(name).is_some());
        }
        for view in snapshot.ports().filter(|view| !view.is_representor()) {
            let ports = self.ports.entry(view.device.name.clone()).or_default();
            ports.entry(view.port.number).or_default().update(snapshot, view);
        }

        let mut known = std::mem::take(&mut self.corrected_bits);
        for (name, netdev) in &snapshot.interfaces {
            if let Some(bits) = netdev.statistics.get().and_then(|found| found.get(Stat::CorrectedBits)) {
                let mut speedometer = known.remove(name).unwrap_or_default();
                speedometer.read(netdev.statistics.at, Some(bits));
                self.corrected_bits.insert(name.clone(), speedometer);
            }
        }

        let mut known = std::mem::take(&mut self.mounts);
        for mount in snapshot.mounts() {
            let subject = mount.subject();
            let mut rates = known.remove(&subject).unwrap_or_default();
            rates.update(snapshot, mount);
            self.mounts.insert(subject, rates);
        }
    }

    pub fn port(&self, view: PortView<'_>) -> Option<&PortFigures> {
        self.ports.get(&view.device.name)?.get(&view.port.number)
    }

    pub fn mount(&self, mount: &Mount) -> MountRates {
        self.mounts.get(&mount.subject()).copied().unwrap_or_default()
    }

    /// An estimate of the bit error rate before FEC. Few drivers count received bits, but a link that
    /// is up receives them at its line rate, busy or idle.
    pub fn bit_error_ratio(&self, interface: &str, speed: Mbps) -> Option<f64> {
        let corrected = self.corrected_bits.get(interface)?.per_second()?;
        Some(corrected / (speed.bytes_per_second() * 8.0)).filter(|ratio| ratio.is_finite())
    }
}

impl PortFigures {
    fn update(&mut self, snapshot: &Snapshot, view: PortView<'_>) {
        // A device that is registered anew restarts its counters.
        if self.generation != view.device.location.generation {
            self.generation = view.device.location.generation;
            self.rdma = ByteRates::default();
            self.errors.clear();
            self.waits = Speedometer::default();
        }
        self.paths = self.meter.read(snapshot, view);
        self.rdma.read(view, self.paths.rdma);
        self.stack.read(view, self.paths.stack);

        let stuck: Vec<_> = view.port.pma.get().into_iter().flat_map(saturated).collect();
        let counters = [&view.port.pma, &view.port.hw].into_iter().filter_map(|set| set.get());
        for (name, value) in counters.flat_map(|set| &set.values) {
            let speedometer = match Role::of(name) {
                Some(Role::TransmitWaits) => &mut self.waits,
                Some(role) if role.is_error() && !is_routine(view.device, name) => {
                    self.errors.entry(name.clone()).or_default()
                }
                _ => continue,
            };
            speedometer.read(view.counter_time(name), Some(*value).filter(|_| !stuck.contains(&&**name)));
        }

        if let Some(gids) = view.port.gids.get().filter(|_| view.is_roce()) {
            let changed = self.gids != *gids;
            self.gid_changes = Some(self.gid_changes.map_or(0, |changes| changes + u64::from(changed)));
            self.gids.clone_from(gids);
        }
    }
}

impl ByteRates {
    fn read(&mut self, view: PortView<'_>, totals: Traffic) {
        self.transmit.read(view.device.adapter.at, totals.transmit_bytes);
        self.receive.read(view.device.adapter.at, totals.receive_bytes);
    }
}

impl MountRates {
    fn update(&mut self, snapshot: &Snapshot, mount: &Mount) {
        let at = snapshot.nfs.at;
        let total =
            |field: fn(&Operation) -> u64| mount.operations.iter().map(field).reduce(u64::saturating_add);
        self.read_bytes.read(at, mount.bytes.map(|(read, _)| read));
        self.written_bytes.read(at, mount.bytes.map(|(_, written)| written));
        self.operations.read(at, total(|operation| operation.requests));
        self.round_trip_ms.read(at, total(|operation| operation.round_trip_ms));
    }

    /// None while the mount is idle.
    pub fn mean_round_trip_ms(&self) -> Option<f64> {
        let operations = self.operations.per_second().filter(|rate| *rate > 0.0)?;
        Some(self.round_trip_ms.per_second()? / operations)
    }
}
