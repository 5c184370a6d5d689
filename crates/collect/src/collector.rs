//! One poll: every source in turn, joined into a snapshot.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;
use std::time::{Duration, Instant};

use fabricwatch_model::declared::{DeclaredNetwork, DeclaredNfs};
use fabricwatch_model::device::{Adapter, Device};
use fabricwatch_model::interface::{Interface, Netdev};
use fabricwatch_model::kernel_log::KernelLog;
use fabricwatch_model::nfs::{NfsClient, NfsModule, NfsServer};
use fabricwatch_model::pcie::PciePath;
use fabricwatch_model::{Reading, Sample, Snapshot};

use crate::interface::InterfaceReader;
use crate::inventory::{DeviceFilter, Inventory, Survey};
use crate::poll::{Poll, Pool, Source, Sources};
use crate::{Host, Reader, kernel_log, nfs, pcie, rdma, roce, triggers};

/// What seldom changes is read on every twelfth poll, and at least once a minute.
const SLOW_POLLS: u32 = 12;
const SLOW_PERIOD: Duration = Duration::from_secs(60);
const LEAST_EXPIRY: Duration = Duration::from_secs(5);

/// Asks the daemon for a poll now.
pub type Waker = Arc<dyn Fn() + Send + Sync>;

#[derive(Clone)]
pub struct Options {
    pub interval: Duration,
    /// How long each stage of a poll waits for a read.
    pub deadline: Duration,
    pub watched: DeviceFilter,
    pub roce: roce::Options,
}

impl Default for Options {
    fn default() -> Self {
        let (interval, deadline) = (Duration::from_secs(5), Duration::from_secs(10));
        Self { interval, deadline, watched: Arc::new(|_| true), roce: roce::Options::default() }
    }
}

pub struct Collector {
    host: Arc<Host>,
    options: Options,
    pool: Pool,
    next_slow: Duration,
    wake: Option<Waker>,
    watched_links: triggers::Watched,
    sources: AllSources,
}

#[derive(Default)]
struct AllSources {
    inventory: Source<Survey, Inventory>,
    adapters: Sources<rdma::AdapterReader, Adapter>,
    pcie: Sources<pcie::PathReader, PciePath>,
    interfaces: Sources<InterfaceReader, Interface>,
    nfs: Source<nfs::ClientReader, NfsClient>,
    nfsd: Source<(), NfsServer>,
    nfs_module: Source<nfs::ModuleReader, NfsModule>,
    declared_network: Source<(), DeclaredNetwork>,
    declared_nfs: Source<(), DeclaredNfs>,
    kernel_log: Source<kernel_log::Follower, KernelLog>,
    roce: roce::Collector,
}

impl Collector {
    pub fn new(host: Arc<Host>, options: Options) -> Self {
        let (pool, watched_links, sources) = Default::default();
        Self { host, options, pool, next_slow: Duration::ZERO, wake: None, watched_links, sources }
    }

    /// The next poll reads everything afresh.
    pub fn configure(&mut self, options: Options) {
        (self.options, self.next_slow) = (options, Duration::ZERO);
    }

    /// Has `wake` called whenever the running kernel reports a change.
    pub fn wake_on_changes(&mut self, wake: Waker) -> std::io::Result<()> {
        if !self.host.is_kernel() {
            return Ok(());
        }
        self.wake = Some(wake.clone());
        triggers::start(Reader::new(self.host.clone()), self.watched_links.clone(), wake)
    }

    /// `now` is the monotonic time since the first poll, and `time` is seconds since the Unix epoch.
    pub fn poll(&mut self, now: Duration, time: u64) -> Snapshot {
        self.host.advance(now);
        let Options { interval, deadline, .. } = self.options;
        let slow = now >= self.next_slow || !self.host.caches();
        if slow {
            // Half a period early, so that jitter does not move it to the poll after.
            self.next_slow = (now + (interval * SLOW_POLLS).min(SLOW_PERIOD)).saturating_sub(interval / 2);
        }
        let (host, pool, expiry) = (&self.host, &self.pool, (interval * 3).max(LEAST_EXPIRY));
        let mut poll =
            Poll { host, pool, now, began: Instant::now(), slow, deadline, expiry, health: Vec::new() };
        let mut snapshot = Snapshot { now, time, ..Snapshot::default() };

        let (sources, watched) = (&mut self.sources, self.options.watched.clone());
        sources.inventory.start(&poll, move |survey, reader| Reading::Present(survey.read(reader, &watched)));
        sources.start_host_wide(&poll);
        poll.wait();
        let inventory = sources.inventory.sample(&mut poll, "inventory", "");
        snapshot.listing = inventory.read().and_then(|inventory| inventory.listing.clone());
        snapshot.interface_listing =
            inventory.read().and_then(|inventory| inventory.ipoib.as_ref().map(|_| ()));
        if let Some(inventory) = inventory.get() {
            sources.read_devices(&mut poll, inventory, &mut snapshot);
            sources.read_interfaces(&mut poll, inventory, &mut snapshot);
        }
        sources.sample_host_wide(&mut poll, &mut snapshot);
        sources.roce.poll(&mut poll, &self.options.roce, self.wake.as_ref(), &mut snapshot);

        snapshot.collectors = poll.health;
        let indexes = snapshot.interfaces.values().filter_map(|netdev| netdev.state.get()?.index);
        *self.watched_links.lock().unwrap() = indexes.collect();
        snapshot
    }
}

impl AllSources {
    fn start_host_wide(&mut self, poll: &Poll) {
        self.nfs.start(poll, |client, reader| client.read(reader));
        self.nfsd.start(poll, |(), reader| nfs::server(reader));
        self.nfs_module.start(poll, |module, reader| module.read(reader));
        self.kernel_log.start(poll, |log, reader| log.read(reader));
        self.declared_network
            .start(poll, |(), reader| Reading::Present(fabricwatch_hostconf::network(reader)));
        self.declared_nfs.start(poll, |(), reader| Reading::Present(fabricwatch_hostconf::nfs(reader)));
    }

    fn sample_host_wide(&mut self, poll: &mut Poll, snapshot: &mut Snapshot) {
        snapshot.nfs = self.nfs.sample(poll, "nfs", "");
        snapshot.nfsd = self.nfsd.sample(poll, "nfsd", "");
        snapshot.nfs_module = self.nfs_module.sample(poll, "nfs_module", "");
        snapshot.kernel_log = self.kernel_log.sample(poll, "kernel_log", "");
        snapshot.declared_network = self.declared_network.sample(poll, "network_files", "");
        snapshot.declared_nfs = self.declared_nfs.sample(poll, "nfs_files", "");
    }

    fn read_devices(&mut self, poll: &mut Poll, inventory: &Inventory, snapshot: &mut Snapshot) {
        (snapshot.host, snapshot.uptime) = (inventory.host.clone(), inventory.uptime);
        snapshot.excluded = inventory.excluded.clone();
        let functions =
            inventory.bare.as_ref().map(|bare| Arc::new(bare.iter().map(|(f, _)| f.clone()).collect()));
        snapshot.bare_functions = Sample { at: poll.now, reading: functions };

        // Virtual functions lead to their parent, so each path is read once.
        let used =
            inventory.sites.iter().filter_map(|s| s.location.link_function.as_ref().zip(s.link_dir.as_ref()));
        let bare =
            inventory.bare.get().into_iter().flatten().filter(|(f, _)| f.infiniband && !f.passed_to_guest());
        let paths: BTreeMap<_, _> =
            used.chain(bare.map(|(function, dir)| (&function.address, dir))).collect();
        for (address, dir) in &paths {
            let dir = (*dir).clone();
            self.pcie.get(address).start(poll, move |path, reader| path.read(reader, dir));
        }
        for site in &inventory.sites {
            let owned = site.clone();
            self.adapters.get(&site.name).start(poll, move |adapter, reader| adapter.read(reader, owned));
        }
        poll.wait();
        for site in &inventory.sites {
            let adapter = self.adapters.get(&site.name).sample(poll, "device", &site.name);
            snapshot.devices.push(Device {
                name: site.name.clone(),
                location: site.location.clone(),
                adapter,
            });
        }
        for address in paths.into_keys() {
            snapshot.pcie.insert(address.clone(), self.pcie.get(address).sample(poll, "pcie", address));
        }
        self.adapters.prune();
        self.pcie.prune();
    }

    fn read_interfaces(&mut self, poll: &mut Poll, inventory: &Inventory, snapshot: &mut Snapshot) {
        let under_ports =
            snapshot.ports().filter(|view| !view.port.representor).filter_map(|v| v.port.interface.clone());
        let mut names: BTreeSet<_> =
            under_ports.chain(inventory.ipoib.get().into_iter().flatten().cloned()).collect();
        // A bond names its members, which take a further round.
        while !names.is_empty() {
            for name in &names {
                let owned = name.clone();
                self.interfaces
                    .get(name)
                    .start(poll, move |interface, reader| interface.read(reader, &owned));
            }
            poll.wait();
            for name in std::mem::take(&mut names) {
                let state = self.interfaces.get(&name).sample(poll, "interface", &name);
                names.extend(state.get().and_then(|interface| interface.members.clone()).unwrap_or_default());
                snapshot.interfaces.insert(name, Netdev { state, port: None });
            }
            names.retain(|name| !snapshot.interfaces.contains_key(name));
        }
        self.interfaces.prune();
        attach_ipoib(snapshot, inventory);
    }
}

/// Finds each IPoIB interface's port, by its GUID or else by its PCI function and port number.
fn attach_ipoib(snapshot: &mut Snapshot, inventory: &Inventory) {
    let (mut by_guid, mut by_function) = (HashMap::new(), HashMap::new());
    for view in snapshot.ports().filter(|view| view.is_infiniband()) {
        let port = (view.device.name.clone(), view.port.number);
        by_guid.extend(view.port.guid.map(|guid| (guid, port.clone())));
        by_function.extend(view.device.location.pci.clone().map(|pci| ((pci, view.port.number), port)));
    }
    let watched: BTreeSet<_> = inventory.sites.iter().filter_map(|site| site.location.pci.as_ref()).collect();
    snapshot.interfaces.retain(|_, netdev| {
        let Some((interface, ipoib)) = netdev.state.get().and_then(|i| Some((i, i.ipoib.as_ref()?))) else {
            return true;
        };
        let function =
            interface.pci.clone().map(|pci| (pci, interface.dev_port.unwrap_or(0).saturating_add(1)));
        let port =
            ipoib.port_guid.and_then(|guid| by_guid.get(&guid)).or_else(|| by_function.get(&function?));
        // An excluded device takes its interfaces with it.
        let kept = port.is_some()
            || inventory.excluded.is_empty()
            || interface.pci.as_ref().is_some_and(|pci| watched.contains(pci));
        netdev.port = port.cloned();
        kept
    });
}
