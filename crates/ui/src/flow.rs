//! Rates between two snapshots. Each is taken over its own samples' times, and a counter that fell gives none.

use std::collections::HashMap;
use std::time::Duration;

use fabricwatch_model::Snapshot;
use fabricwatch_model::counters::{Role, Traffic};
use fabricwatch_model::nfs::{Mount, Operation};
use fabricwatch_model::view::PortView;

use crate::words;

#[derive(Clone, Copy)]
struct Interval(f64);

impl Interval {
    fn new(from: Duration, to: Duration) -> Option<Self> {
        (to > from).then(|| Self((to - from).as_secs_f64()))
    }

    fn rate(self, old: Option<u64>, new: Option<u64>) -> Option<f64> {
        Some(new?.checked_sub(old?)? as f64 / self.0)
    }

    fn bytes(self, old: Traffic, new: Traffic) -> [Option<f64>; 2] {
        [self.rate(old.transmit_bytes, new.transmit_bytes), self.rate(old.receive_bytes, new.receive_bytes)]
    }
}

/// Bytes per second, out and then in.
#[derive(Default)]
pub struct PortFlow {
    pub rdma: [Option<f64>; 2],
    pub kernel: [Option<f64>; 2],
    /// Bytes per second that the link can carry each way.
    pub capacity: Option<f64>,
    /// The error counters that rose, and by how much.
    pub errors: Vec<(String, u64)>,
}

impl PortFlow {
    /// A rate as a percentage of the link's.
    pub fn share(&self, rate: Option<f64>) -> Option<f64> {
        Some((100.0 * rate? / self.capacity.filter(|capacity| *capacity > 0.0)?).min(100.0))
    }

    /// How full the link is in one direction, in percent.
    pub fn load(&self, way: usize) -> Option<f64> {
        self.share(Some(self.rdma[way]? + self.kernel[way].unwrap_or(0.0)))
    }

    pub fn error_text(&self) -> String {
        words::joined(self.errors.iter().map(|(name, rise)| Some(format!("{name} +{rise}"))), ", ")
    }
}

#[derive(Default)]
pub struct MountFlow {
    /// Bytes per second.
    pub read: Option<f64>,
    pub written: Option<f64>,
    operations: Option<f64>,
    round_trip_ms: Option<f64>,
}

impl MountFlow {
    pub fn bytes(&self) -> u64 {
        (self.read.unwrap_or(0.0) + self.written.unwrap_or(0.0)) as u64
    }

    /// Read, write, operations per second and mean round trip.
    pub fn columns(&self) -> [String; 4] {
        let operations = self.operations.map_or("-".into(), |rate| words::scaled(rate).replace(' ', ""));
        let round_trip = self.round_trip_ms.map_or("-".into(), |ms| format!("{ms:.2} ms"));
        [words::bit_rate(self.read), words::bit_rate(self.written), operations, round_trip]
    }
}

pub struct Flows<'a> {
    before: Option<&'a Snapshot>,
    now: &'a Snapshot,
    mounts_before: HashMap<String, &'a Mount>,
}

impl<'a> Flows<'a> {
    pub fn new(before: Option<&'a Snapshot>, now: &'a Snapshot) -> Self {
        let mounts = before.into_iter().flat_map(Snapshot::mounts);
        Self { before, now, mounts_before: mounts.map(|mount| (mount.subject(), mount)).collect() }
    }

    pub fn port(&self, view: PortView) -> PortFlow {
        let mut flow = PortFlow {
            capacity: view.rate().value().map(|rate| rate.payload().bytes_per_second()),
            ..PortFlow::default()
        };
        let Some((old, interval)) = self.port_before(view) else { return flow };
        if let Some((old, new)) = self.before.and_then(|before| before.paths(old)).zip(self.now.paths(view)) {
            flow.rdma = interval.bytes(old.rdma, new.rdma);
            flow.kernel = interval.bytes(old.stack, new.stack);
        }
        for (old, new) in [(&old.port.pma, &view.port.pma), (&old.port.hw, &view.port.hw)] {
            let (Some(old), Some(new)) = (old.get(), new.get()) else { continue };
            let errors = new.values.iter().filter(|(name, _)| Role::of(name).is_some_and(is_error));
            let rises = errors
                .filter_map(|(name, value)| Some((name.to_string(), value.checked_sub(old.get(name)?)?)));
            flow.errors.extend(rises.filter(|(_, rise)| *rise > 0));
        }
        flow
    }

    fn port_before(&self, view: PortView) -> Option<(PortView<'a>, Interval)> {
        let old = self.before?.port(&view.device.name, view.port.number)?;
        let interval = Interval::new(old.device.adapter.at, view.device.adapter.at)?;
        (old.device.location.generation == view.device.location.generation).then_some((old, interval))
    }

    pub fn mount(&self, new: &Mount) -> MountFlow {
        let interval = self.before.and_then(|before| Interval::new(before.nfs.at, self.now.nfs.at));
        let (Some(interval), Some(old)) = (interval, self.mounts_before.get(&new.subject())) else {
            return MountFlow::default();
        };
        let summed = |field: fn(&Operation) -> u64| {
            let total = |mount: &Mount| mount.operations.iter().map(field).reduce(u64::saturating_add);
            interval.rate(total(old), total(new))
        };
        let operations = summed(|operation| operation.requests);
        let waited = summed(|operation| operation.round_trip_ms);
        MountFlow {
            read: interval.rate(old.bytes.map(|bytes| bytes.0), new.bytes.map(|bytes| bytes.0)),
            written: interval.rate(old.bytes.map(|bytes| bytes.1), new.bytes.map(|bytes| bytes.1)),
            operations,
            round_trip_ms: waited.zip(operations.filter(|rate| *rate > 0.0)).map(|(ms, count)| ms / count),
        }
    }
}

/// Waits and congestion marks move on every busy fabric.
fn is_error(role: Role) -> bool {
    !matches!(role, Role::TransmitWaits | Role::EcnMarks | Role::CnpsSent | Role::CnpsReceived)
}
