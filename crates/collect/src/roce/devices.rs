//! What RDMA netlink and verbs say of each device.

use std::collections::BTreeMap;

use fabricwatch_model::device::{Device, Gid};
use fabricwatch_model::nfs::NfsServer;
use fabricwatch_model::roce::{DeviceSources, Listener, Meter, QueuePairs, Resources, Verbs};
use fabricwatch_model::{Reading, Snapshot};
use fabricwatch_wire::rdma;

use super::events::{self, Watch};
use super::paced::{Pace, Paced, TURNED_OFF, absent};
use super::{Events, Options, ask, queue_pairs};
use crate::Waker;
use crate::poll::Poll;

#[derive(Default)]
pub struct Devices(BTreeMap<String, Watched>);

#[derive(Default)]
struct Watched {
    resources: Paced<Resources>,
    queue_pairs: Paced<QueuePairs>,
    listeners: Paced<Vec<Listener>>,
    verbs: Paced<Verbs>,
    events: Watch,
    /// Whether nfsd was among the listeners at the last poll.
    serves_nfs: bool,
    ports: BTreeMap<u32, Port>,
}

#[derive(Default)]
struct Port {
    gids: Option<Vec<Gid>>,
    gid_changes: u64,
    meter: Meter,
}

/// A device whose sysfs files are stuck is left alone: these requests would only queue up behind them.
fn responsive(snapshot: &Snapshot) -> impl Iterator<Item = &Device> {
    snapshot.devices.iter().filter(|device| device.adapter.get().is_some())
}

impl Devices {
    pub fn start(&mut self, poll: &Poll, options: &Options, snapshot: &Snapshot) {
        if snapshot.listing.get().is_some() {
            self.0.retain(|name, _| snapshot.device(name).is_some());
        }
        let nfs_port = snapshot.nfsd.get().and_then(NfsServer::rdma_port);
        let unheard = nfs_port.is_some() && !self.0.values().any(|watched| watched.serves_nfs);
        for device in responsive(snapshot) {
            let watched = self.0.entry(device.name.clone()).or_default();
            let (generation, own) = (device.location.generation, !device.location.kind.is_derived());

            let name = device.name.clone();
            watched.resources.start(poll, Pace::Slow, generation, move |(), reader| {
                ask::RDMA.reading(rdma::resources(reader, &name))
            });
            let name = device.name.clone();
            watched.listeners.start(
                poll,
                Pace::always_if(own && unheard),
                (generation, nfs_port),
                move |(), reader| ask::RDMA.reading(rdma::listeners(reader, &name)),
            );
            let (name, limit) = (device.name.clone(), options.max_queue_pairs);
            watched.queue_pairs.start(poll, Pace::Costly, (generation, limit), move |(), reader| {
                queue_pairs::read(reader, &name, limit)
            });
            if options.verbs && own {
                // The RDMA MTU follows the interface's on Ethernet, and is set with the link on InfiniBand.
                let ports = snapshot.ports_of(device).filter(|view| view.is_physical());
                let ports =
                    ports.map(|view| (view.port.is_active(), view.interface.and_then(|i| i.mtu.value())));
                let name = device.name.clone();
                watched.verbs.start(
                    poll,
                    Pace::Costly,
                    (generation, Vec::from_iter(ports)),
                    move |(), reader| ask::VERBS.reading(fabricwatch_wire::verbs(reader, &name)),
                );
            }
        }
    }

    pub fn follow_up(
        &mut self,
        poll: &mut Poll,
        options: &Options,
        wake: Option<&Waker>,
        snapshot: &mut Snapshot,
    ) {
        let mut all = BTreeMap::new();
        for device in responsive(snapshot) {
            let (name, own) = (&device.name, !device.location.kind.is_derived());
            let watched = self.0.entry(name.clone()).or_default();
            let known = poll.health.len();
            let mut sources = DeviceSources {
                resources: watched.resources.sample(poll, "rdma_resources", name),
                listeners: watched.listeners.sample(poll, "rdma_listeners", name),
                queue_pairs: watched.queue_pairs.sample(poll, "rdma_queue_pairs", name),
                verbs: match (options.verbs, own) {
                    (true, true) => watched.verbs.sample(poll, "verbs", name),
                    (true, false) => absent("virtual functions are not opened"),
                    (false, _) => absent(TURNED_OFF),
                },
                ..DeviceSources::default()
            };
            // Hundreds of virtual functions would each add several series that say the same.
            if !own {
                let theirs = poll.health.split_off(known);
                poll.health.extend(theirs.into_iter().filter(|health| health.outcome.is_failed()));
            }
            watched.serves_nfs =
                sources.listeners.get().is_some_and(|found| found.iter().any(Listener::is_nfsd));

            let wanted = match options.events {
                Events::Auto => events::can_stay_open(device),
                other => other == Events::Always,
            };
            sources.events = match wake.filter(|_| wanted && options.verbs && own) {
                Some(wake) => watched.events.keep_open(device, wake, poll.slow()),
                None => {
                    watched.events = Watch::default();
                    Reading::absent("the device is not kept open")
                }
            };
            all.insert(name.clone(), sources);
        }
        snapshot.roce.devices = all;
    }

    /// Adds what takes more than one poll to see.
    pub fn finish(&mut self, snapshot: &mut Snapshot) {
        let mut all = std::mem::take(&mut snapshot.roce.devices);
        for view in snapshot.ports().filter(|view| !view.is_representor()) {
            let (name, number) = (&view.device.name, view.port.number);
            let Some((watched, sources)) = self.0.get_mut(name).zip(all.get_mut(name)) else { continue };
            let port = watched.ports.entry(number).or_default();
            sources.paths.insert(number, port.meter.read(snapshot, view));
            if let Some(gids) = view.port.gids.get().filter(|_| view.is_roce()) {
                if port.gids.as_ref() != Some(gids) {
                    port.gid_changes += u64::from(port.gids.replace(gids.clone()).is_some());
                }
                sources.gid_changes.insert(number, port.gid_changes);
            }
        }
        snapshot.roce.devices = all;
    }
}
