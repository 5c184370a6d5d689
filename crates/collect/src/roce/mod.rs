//! What netlink, verbs and ethtool add to sysfs. Most of it costs firmware commands, so it is read on slow
//! polls and when sysfs shows a change, and virtual functions are asked for next to nothing.

mod ask;
mod devices;
mod events;
mod interfaces;
mod paced;
mod queue_pairs;

use std::time::Duration;

use fabricwatch_model::counters::Counters;
use fabricwatch_model::declared::DeclaredCeph;
use fabricwatch_model::snapshot::CollectorHealth;
use fabricwatch_model::{Reading, Snapshot};
use fabricwatch_wire::{REPLIES, rdma};
use serde::Deserialize;

use crate::poll::{Poll, Source};
use crate::{Reader, Waker};

/// The `[roce]` table of the configuration.
#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Options {
    /// Whether devices are opened at all.
    pub verbs: bool,
    pub events: Events,
    /// Driver statistics, link modes, FEC, pause and DCB.
    pub ethtool: bool,
    pub transceivers: bool,
    /// Queue pairs are not listed on a device that has more, since each costs a firmware command.
    pub max_queue_pairs: u64,
}

impl Default for Options {
    fn default() -> Self {
        Self { verbs: true, events: Events::Auto, ethtool: true, transceivers: true, max_queue_pairs: 4096 }
    }
}

/// Which devices are kept open for their asynchronous events.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Events {
    /// Those that can be removed while they are open.
    Auto,
    Always,
    Never,
}

#[derive(Default)]
pub(crate) struct Collector {
    devices: devices::Devices,
    interfaces: interfaces::Interfaces,
    ceph: Source<(), DeclaredCeph>,
}

impl Collector {
    /// Runs last, on a snapshot that has all that sysfs shows. Only the daemon has a `wake`.
    pub fn poll(
        &mut self,
        poll: &mut Poll,
        options: &Options,
        wake: Option<&Waker>,
        snapshot: &mut Snapshot,
    ) {
        if poll.files {
            self.ceph.start(poll, |(), reader| Reading::Present(fabricwatch_hostconf::ceph(reader)));
        }
        self.devices.start(poll, options, snapshot);
        self.interfaces.start(poll, snapshot);
        poll.wait();
        snapshot.roce.ceph = self.ceph.sample(poll, "ceph_files", "");

        // The second round asks only what the first has shown to be safe.
        let known = poll.health.len();
        self.devices.follow_up(poll, options, wake, snapshot);
        self.interfaces.follow_up(poll, options, snapshot);
        poll.wait();
        self.interfaces.finish(poll, options, snapshot);
        self.devices.finish(snapshot);

        // A plain copy of sysfs lacks every reply for one reason, which is said once.
        let asked = poll.health.len() > known;
        if asked && !poll.host.is_kernel() && !Reader::new(poll.host.clone()).exists(REPLIES) {
            poll.health.truncate(known);
            let (outcome, duration) = (Reading::absent(ask::NOT_RECORDED), Duration::ZERO);
            poll.health.push(CollectorHealth {
                collector: "netlink",
                target: String::new(),
                outcome,
                duration,
                age: None,
            });
        }
    }
}

/// A port's hardware counters in one call. Each file of `hw_counters/` can cost as much as that call.
#[derive(Default)]
pub(crate) struct HwCounters {
    refused: bool,
}

impl HwCounters {
    /// None sends the caller to sysfs. After a refusal, netlink is tried again on slow polls.
    pub fn read(&mut self, reader: &mut Reader, device: &str, port: u32) -> Option<Counters> {
        if self.refused && !reader.slow() {
            return None;
        }
        let counters = rdma::counters(reader, device, port).ok().filter(|found| !found.values.is_empty());
        self.refused = counters.is_none();
        counters
    }
}
