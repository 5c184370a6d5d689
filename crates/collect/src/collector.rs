//! One poll: every source in turn, joined into a snapshot.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;
use std::time::{Duration, Instant};

use fabricwatch_model::declared::{DeclaredNetwork, DeclaredNfs, Transport};
use fabricwatch_model::device::{Adapter, Device};
use fabricwatch_model::interface::{Interface, Netdev};
use fabricwatch_model::kernel_log::KernelLog;
use fabricwatch_model::nfs::{NfsClient, NfsModule, NfsServer};
use fabricwatch_model::pcie::{BareFunction, PciePath};
use fabricwatch_model::report::HostIdentity;
use fabricwatch_model::{Reading, Sample, Snapshot};

use crate::interface::InterfaceReader;
use crate::inventory::{self, DeviceFilter};
use crate::poll::{Cadence, Depth, Poll, Pool, Source, Sources};
use crate::{Host, Reader, kernel_log, nfs, pcie, rdma, roce, triggers};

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
    cadence: Cadence,
    in_doubt: bool,
    mounts: Vec<(String, Option<Transport>)>,
    wake: Option<Waker>,
    watched_links: triggers::Watched,
    sources: AllSources,
}

type Sites = Vec<Arc<rdma::Site>>;

#[derive(Default)]
struct AllSources {
    host: Source<HostIdentity, (HostIdentity, Option<Duration>)>,
    devices: Source<inventory::Devices, Sites>,
    listed: Sample<Sites>,
    bare: Source<rdma::BareFunctions, Vec<(BareFunction, String)>>,
    ipoib: Source<inventory::IpoibInterfaces, Vec<String>>,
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
        let (pool, cadence, watched_links, sources, in_doubt, mounts) = Default::default();
        Self { host, options, pool, cadence, in_doubt, mounts, wake: None, watched_links, sources }
    }

    /// The next poll reads everything afresh.
    pub fn configure(&mut self, options: Options) {
        (self.options, self.cadence) = (options, Cadence::default());
    }

    /// Set this while a verdict may rest on an old reading. Every poll then reads all that checks judge, and the
    /// host's configuration files, which otherwise wait for a slow poll or a change of mounts.
    pub fn set_in_doubt(&mut self, in_doubt: bool) {
        self.in_doubt = in_doubt;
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
        let least = match (self.host.caches(), self.in_doubt) {
            (false, _) => Depth::Slow,
            (true, true) => Depth::Watchful,
            (true, false) => Depth::Quick,
        };
        let depth = self.cadence.next(now, interval, least);
        let (host, pool, expiry) = (&self.host, &self.pool, (interval * 3).max(LEAST_EXPIRY));
        let mut poll = Poll {
            host,
            pool,
            now,
            began: Instant::now(),
            depth,
            files: false,
            deadline,
            expiry,
            health: Vec::new(),
        };
        let mut snapshot = Snapshot { now, time, ..Snapshot::default() };

        let sources = &mut self.sources;
        sources.start_host_wide(&poll);
        // Each round wakes a thread, so a quick poll expects the last one's devices and has only one.
        if !poll.watchful() {
            sources.start_known(&poll, &self.options.watched);
        }
        poll.wait();
        let listed = sources.list_devices(&mut poll);
        snapshot.nfs = sources.nfs.sample(&mut poll, "nfs", "");
        let mounts =
            snapshot.mounts().iter().map(|mount| (mount.mountpoint.clone(), mount.transport)).collect();
        let remounted = std::mem::replace(&mut self.mounts, mounts) != self.mounts;
        poll.files = poll.slow() || remounted || self.in_doubt;
        if poll.files {
            sources.start_files(&poll);
        }
        if poll.files || poll.watchful() {
            sources.nfs_module.start(&poll, |module, reader| module.read(reader));
        }
        if poll.watchful() {
            sources.start_known(&poll, &self.options.watched);
        }
        sources.read_devices(&mut poll, &listed, &self.options.watched, &mut snapshot);
        sources.read_interfaces(&mut poll, &mut snapshot);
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
        self.devices.start(poll, |devices, reader| devices.read(reader));
        if poll.watchful() {
            self.start_searches(poll);
        }
        self.host.start(poll, inventory::host);
        self.nfs.start(poll, |client, reader| client.read(reader));
        // What the host lacks is looked for again on watchful polls.
        if poll.watchful() || self.nfsd.has_sample() {
            self.nfsd.start(poll, |(), reader| nfs::server(reader));
        }
        if poll.watchful() || self.kernel_log.has_sample() {
            self.kernel_log.start(poll, |log, reader| log.read(reader));
        }
    }

    /// A device that comes or goes makes the poll watchful. So does a lost link: the errors that came with the loss
    /// must be read with it, or they would count against the link that follows.
    fn list_devices(&mut self, poll: &mut Poll) -> Sample<Sites> {
        let listed = self.devices.sample(poll, "inventory", "");
        let before = std::mem::replace(&mut self.listed, listed.clone());
        if !poll.watchful()
            && (before.get() != listed.get()
                || self.adapters.saw_link_loss()
                || self.interfaces.saw_link_loss())
        {
            poll.depth = Depth::Watchful;
            self.start_searches(poll);
            poll.wait();
        }
        listed
    }

    /// A host full of containers has thousands of interfaces to go through.
    fn start_searches(&mut self, poll: &Poll) {
        self.bare.start(poll, |bare, reader| bare.read(reader));
        self.ipoib.start(poll, |ipoib, reader| ipoib.read(reader));
    }

    /// The devices of the last listing, and the interfaces of the last poll.
    fn start_known(&mut self, poll: &Poll, watched: &DeviceFilter) {
        for site in self.listed.get().into_iter().flatten().filter(|site| watched(&site.name)) {
            let owned = site.clone();
            self.adapters.get(&site.name).start(poll, move |adapter, reader| adapter.read(reader, owned));
        }
        for (name, source) in self.interfaces.known() {
            start_interface(source, poll, name);
        }
    }

    fn start_files(&mut self, poll: &Poll) {
        self.declared_network
            .start(poll, |(), reader| Reading::Present(fabricwatch_hostconf::network(reader)));
        self.declared_nfs.start(poll, |(), reader| Reading::Present(fabricwatch_hostconf::nfs(reader)));
    }

    fn sample_host_wide(&mut self, poll: &mut Poll, snapshot: &mut Snapshot) {
        (snapshot.host, snapshot.uptime) =
            self.host.sample(poll, "host", "").get().cloned().unwrap_or_default();
        snapshot.nfsd = self.nfsd.sample(poll, "nfsd", "");
        snapshot.nfs_module = self.nfs_module.sample(poll, "nfs_module", "");
        snapshot.kernel_log = self.kernel_log.sample(poll, "kernel_log", "");
        snapshot.declared_network = self.declared_network.sample(poll, "network_files", "");
        snapshot.declared_nfs = self.declared_nfs.sample(poll, "nfs_files", "");
    }

    fn read_devices(
        &mut self,
        poll: &mut Poll,
        listed: &Sample<Sites>,
        watched: &DeviceFilter,
        snapshot: &mut Snapshot,
    ) {
        let bare = self.bare.sample(poll, "pci_bus", "");
        snapshot.listing = listed.read().map(|_| ());
        let (sites, excluded): (Vec<_>, Vec<_>) =
            listed.get().into_iter().flatten().partition(|site| watched(&site.name));
        snapshot.excluded = excluded.iter().map(|site| site.name.clone()).collect();
        let functions =
            || bare.get().into_iter().flatten().filter(|(function, _)| watched(&function.address));
        let reading =
            bare.read().map(|_| Arc::new(functions().map(|(function, _)| function.clone()).collect()));
        snapshot.bare_functions = Sample { at: bare.at, reading };

        // Virtual functions lead to their parent, so each path is read once.
        let used =
            sites.iter().filter_map(|site| site.location.link_function.as_ref().zip(site.link_dir.as_ref()));
        let idle = functions().filter(|(function, _)| function.infiniband && !function.passed_to_guest());
        let mut paths: BTreeMap<_, _> =
            used.chain(idle.map(|(function, dir)| (&function.address, dir))).collect();
        for (address, dir) in &paths {
            let source = self.pcie.get(address);
            if poll.watchful() || !source.has_sample() {
                let dir = (*dir).clone();
                source.start(poll, move |path, reader| path.read(reader, dir));
            }
        }
        poll.wait();
        for site in sites {
            let adapter = self.adapters.get(&site.name).sample(poll, "device", &site.name);
            if adapter.reading.is_absent() {
                snapshot.excluded.push(site.name.clone());
                site.location.link_function.as_ref().and_then(|address| paths.remove(address));
            } else {
                snapshot.devices.push(Device {
                    name: site.name.clone(),
                    location: site.location.clone(),
                    adapter,
                });
            }
        }
        for address in paths.into_keys() {
            snapshot.pcie.insert(address.clone(), self.pcie.get(address).sample(poll, "pcie", address));
        }
        self.adapters.prune();
        self.pcie.prune();
    }

    fn read_interfaces(&mut self, poll: &mut Poll, snapshot: &mut Snapshot) {
        let ipoib = self.ipoib.sample(poll, "interface_list", "");
        snapshot.interface_listing = ipoib.read().map(|_| ());
        let under_ports =
            snapshot.ports().filter(|view| !view.port.representor).filter_map(|v| v.port.interface.clone());
        let mut names: BTreeSet<_> = under_ports.chain(ipoib.get().into_iter().flatten().cloned()).collect();
        // A bond names its members, which take a further round.
        while !names.is_empty() {
            for name in &names {
                if !self.interfaces.knows(name) {
                    start_interface(self.interfaces.get(name), poll, name);
                }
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
        attach_ipoib(snapshot);
    }
}

fn start_interface(source: &mut Source<InterfaceReader, Interface>, poll: &Poll, name: &str) {
    let name = name.to_owned();
    source.start(poll, move |interface, reader| interface.read(reader, &name));
}

/// Finds each IPoIB interface's port, by its GUID or else by its PCI function and port number.
fn attach_ipoib(snapshot: &mut Snapshot) {
    let (mut by_guid, mut by_function) = (HashMap::new(), HashMap::new());
    for view in snapshot.ports().filter(|view| view.is_infiniband()) {
        let port = (view.device.name.clone(), view.port.number);
        by_guid.extend(view.port.guid.map(|guid| (guid, port.clone())));
        by_function.extend(view.device.location.pci.clone().map(|pci| ((pci, view.port.number), port)));
    }
    let watched: BTreeSet<_> =
        snapshot.devices.iter().filter_map(|device| device.location.pci.as_ref()).collect();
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
            || snapshot.excluded.is_empty()
            || interface.pci.as_ref().is_some_and(|pci| watched.contains(pci));
        netdev.port = port.cloned();
        kept
    });
}
