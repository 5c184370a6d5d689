//! `/sys/class/net`: IPoIB interfaces, and the Ethernet interfaces under RoCE and iWARP ports.

use std::collections::{BTreeMap, BTreeSet};

use fabricwatch_model::counters::Traffic;
use fabricwatch_model::declared::IpoibMode;
use fabricwatch_model::device::{FunctionKind, Guid, LinkLayer};
use fabricwatch_model::interface::{Interface, InterfaceList, Ipoib, Netdev};
use fabricwatch_model::rate::Mbps;
use fabricwatch_model::{Reading, Sample, Snapshot};
use foldhash::HashMap;

use super::{link, pcie};
use crate::Reader;
use crate::schedule::{Backoff, Context, Period, Source, Target, fingerprint};

pub const CLASS: &str = "/sys/class/net";
/// `ARPHRD_INFINIBAND`. A bond of IPoIB interfaces has it too.
pub const INFINIBAND_TYPE: &str = "32";
const IFF_UP: u32 = 1;
const DOWN: Option<&str> = Some("the interface is down");

#[derive(Default)]
pub struct InterfaceSource {
    /// What changes only with the link is carried over from here.
    last: Interface,
    /// Its index, flags, carrier and losses at the last read. Joining or leaving a bond changes the flags.
    link: Option<u64>,
    speed: Backoff,
}

impl Source for InterfaceSource {
    type Data = Interface;
    type Trigger = u64;
    const NAME: &'static str = "interface";
    const PERIOD: Period = Period::Fast;
    const OPTIONAL: bool = true;

    fn targets(snapshot: &Snapshot, _: &Context) -> Vec<Target<u64>> {
        let ipoib = snapshot.samples.read::<InterfaceList>("").ok().into_iter().flat_map(|list| &list.ipoib);
        let mut triggers = BTreeMap::from_iter(ipoib.map(|(name, inode)| (name, *inode)));
        for view in snapshot.ports().filter(|view| !view.port.representor) {
            // A port's rate follows its interface's speed, which changes without a new carrier when a bond's does.
            let rate = view.port.rate.value().map(|rate| rate.total.0);
            let trigger = fingerprint((view.device.location.generation, rate));
            triggers.extend(view.port.interface.as_ref().map(|name| (name, trigger)));
        }
        triggers.into_iter().map(|(name, trigger)| Target::new(name, trigger)).collect()
    }

    fn read(&mut self, reader: &mut Reader, name: &str, _: &u64) -> Reading<Interface> {
        let dir = &format!("{CLASS}/{name}");
        let index = reader.number(dir, "ifindex").ok();
        let flags = reader.hex::<u32>(dir, "flags");
        let carrier = reader.parse_unless(DOWN, dir, "carrier", |text| Some(text.parse::<u8>().ok()? != 0));
        let carrier_losses = reader.number(dir, "carrier_down_count");
        let link = Some(fingerprint((index, flags.value(), carrier.value(), carrier_losses.value())));
        if link != self.link || index.is_none() {
            if let Err(error) = reader.canonical(dir) {
                return crate::host::reading(Err(error), dir);
            }
            *self = Self { last: identity(reader, dir), link, speed: Backoff::default() };
        }

        let interface = &mut self.last;
        interface.index = index;
        interface.up = flags.map(|flags| flags & IFF_UP != 0);
        interface.carrier = carrier;
        interface.carrier_losses = carrier_losses;
        interface.mtu = reader.number(dir, "mtu");
        interface.traffic = Traffic {
            transmit_bytes: reader.number(dir, "statistics/tx_bytes").ok(),
            receive_bytes: reader.number(dir, "statistics/rx_bytes").ok(),
            transmit_packets: reader.number(dir, "statistics/tx_packets").ok(),
            receive_packets: reader.number(dir, "statistics/rx_packets").ok(),
        };
        if let Some(members) = &mut interface.members {
            let names = reader.text(dir, "bonding/slaves").ok().unwrap_or_default();
            *members =
                names.split_whitespace().filter(|name| !name.contains('/')).map(str::to_owned).collect();
            interface.active_backup =
                reader.text(dir, "bonding/mode").get().is_some_and(|mode| mode.starts_with("active-backup"));
            interface.active_member =
                interface.active_backup.then(|| reader.text(dir, "bonding/active_slave").ok()).flatten();
        } else if let Some(ipoib) = &mut interface.ipoib {
            ipoib.mode = match ipoib.kernel_lacks_connected_mode {
                true => Reading::Present(IpoibMode::Datagram),
                false => ipoib_mode(reader, dir, name),
            };
        }
        if interface.ipoib.is_none() {
            interface.receive_errors = reader.number(dir, "statistics/rx_errors").ok();
            // Asking for the speed takes the kernel's network lock and, on most adapters, a firmware command.
            if interface.speed.get().is_none() && !self.speed.skips() {
                interface.speed = speed(reader, dir);
                self.speed.failed();
            }
        }
        Reading::Present(interface.clone())
    }

    fn attach(snapshot: &mut Snapshot, _: &Context) {
        for (name, state) in snapshot.samples.all() {
            snapshot
                .interfaces
                .entry(name.to_owned())
                .or_insert_with(|| Netdev { state, ..Netdev::default() });
        }
    }
}

/// The members of the bonds that [`InterfaceSource`] found, and the bonds of the members that it found. They are
/// read in the same way, one stage later.
#[derive(Default)]
pub struct BondMemberSource(InterfaceSource);

impl Source for BondMemberSource {
    type Data = Interface;
    type Trigger = u64;
    const NAME: &'static str = InterfaceSource::NAME;
    const PERIOD: Period = InterfaceSource::PERIOD;
    const OPTIONAL: bool = InterfaceSource::OPTIONAL;

    fn targets(snapshot: &Snapshot, _: &Context) -> Vec<Target<u64>> {
        let bonds = snapshot.interfaces.values().filter_map(|netdev| netdev.state.get());
        let members = bonds.flat_map(|bond| {
            let speed = bond.speed.value().map_or(0, |speed| speed.0.into());
            bond.members.iter().flatten().map(move |name| (name, speed))
        });
        let found = snapshot.interfaces.values().filter_map(|netdev| netdev.state.get());
        let masters = BTreeSet::from_iter(found.filter_map(|member| Some((member.bond.as_ref()?, 0))));
        let unread = members.chain(masters).filter(|(name, _)| !snapshot.interfaces.contains_key(*name));
        unread.map(|(name, trigger)| Target::new(name, trigger)).collect()
    }

    fn read(&mut self, reader: &mut Reader, name: &str, trigger: &u64) -> Reading<Interface> {
        self.0.read(reader, name, trigger)
    }

    fn attach(snapshot: &mut Snapshot, context: &Context) {
        InterfaceSource::attach(snapshot, context);
        find_ipoib_ports(snapshot);
    }
}

/// A trigger that changes when the link has been renegotiated or set up anew.
pub fn link_changes(interface: &Interface) -> u64 {
    fingerprint((
        interface.index,
        interface.up.value(),
        interface.carrier.value(),
        interface.carrier_losses.value(),
    ))
}

/// Gives each interface its sample of one source.
pub fn attach<T: Send + Sync + 'static>(snapshot: &mut Snapshot, field: fn(&mut Netdev) -> &mut Sample<T>) {
    for (name, netdev) in &mut snapshot.interfaces {
        *field(netdev) = snapshot.samples.get(name);
    }
}

/// Finds each IPoIB interface's port, by its GUID or else by its PCI function and port number.
fn find_ipoib_ports(snapshot: &mut Snapshot) {
    let mut by_guid = HashMap::default();
    let mut by_function = HashMap::default();
    for device in snapshot.devices.iter().filter(|device| device.location.kind != FunctionKind::Management) {
        let ports = device.adapter.get().into_iter().flat_map(|adapter| &adapter.ports);
        for port in ports.filter(|port| port.link_layer == LinkLayer::InfiniBand) {
            let found = (&device.name, port.number);
            by_guid.extend(port.guid.map(|guid| (guid, found)));
            by_function.extend(device.location.pci.as_deref().map(|pci| ((pci, port.number), found)));
        }
    }
    let watched: BTreeSet<_> =
        snapshot.devices.iter().filter_map(|device| device.location.pci.as_ref()).collect();
    snapshot.interfaces.retain(|_, netdev| {
        let Some(interface) = netdev.state.get() else { return true };
        let Some(ipoib) = &interface.ipoib else { return true };
        let function =
            interface.pci.as_deref().map(|pci| (pci, interface.dev_port.unwrap_or(0).saturating_add(1)));
        let port = ipoib.port_guid.and_then(|guid| by_guid.get(&guid).copied());
        let port = port.or_else(|| by_function.get(&function?).copied());
        // An excluded device takes its interfaces with it.
        let kept = port.is_some()
            || snapshot.excluded.is_empty()
            || interface.pci.as_ref().is_some_and(|pci| watched.contains(pci));
        netdev.port = port.map(|(device, number)| (device.clone(), number));
        kept
    });
    for (name, netdev) in &snapshot.interfaces {
        if let Some((device, port)) = &netdev.port
            && let Ok(index) = snapshot.devices.binary_search_by(|other| other.name.cmp(device))
        {
            snapshot.devices[index].ipoib.push((name.clone(), *port));
        }
    }
}

fn speed(reader: &mut Reader, dir: &str) -> Reading<Mbps> {
    reader.parse_unless(DOWN, dir, "speed", |text| text.parse::<i64>().ok()).and_then(|speed| {
        match u32::try_from(speed) {
            Ok(0 | u32::MAX) | Err(_) => Reading::absent("the interface does not report its speed"),
            Ok(speed) => Reading::Present(Mbps(speed)),
        }
    })
}

fn ipoib_mode(reader: &mut Reader, dir: &str, name: &str) -> Reading<IpoibMode> {
    let parse = |text: &str| {
        [IpoibMode::Datagram, IpoibMode::Connected].into_iter().find(|mode| mode.as_str() == text)
    };
    match reader.parse(dir, "mode", parse) {
        // A child that was made over netlink has no `mode` file, and tells its mode only there.
        Reading::Absent(_) => match link::read(reader, name).ok().and_then(|link| link.ipoib) {
            Some(child) => Reading::Present(child.mode),
            None => Reading::absent("the interface has no mode file"),
        },
        mode => mode,
    }
}

fn identity(reader: &mut Reader, dir: &str) -> Interface {
    let address = reader.text(dir, "address").ok();
    let is_ipoib = reader.text(dir, "type").get().is_some_and(|kind| kind == INFINIBAND_TYPE);
    let switch_port = if is_ipoib { None } else { reader.text(dir, "phys_port_name").ok() };
    let representor = switch_port.as_deref().is_some_and(is_representor);
    let function = pcie::function_dir(reader, &format!("{dir}/device"));
    // mlx5 names its uplink `p0` in legacy mode too. Only in switchdev mode has it representors beside it.
    let switchdev_uplink = switch_port.is_some() && !representor && has_representors(reader, dir);
    let enslaved = reader.exists(&format!("{dir}/bonding_slave"));
    Interface {
        pci: function.and_then(|dir| dir.rsplit('/').next().map(str::to_owned)),
        // Reading `dev_id` on a kernel that has `dev_port` logs a notice.
        dev_port: reader.number(dir, "dev_port").ok().or_else(|| reader.hex(dir, "dev_id").ok()),
        ipoib: is_ipoib.then(|| ipoib(reader, dir, address.as_deref())),
        bond: reader.link_name(dir, "master").filter(|_| enslaved),
        members: reader.exists(&format!("{dir}/bonding")).then(Vec::new),
        representor,
        switchdev_uplink,
        address,
        ..Interface::default()
    }
}

/// `pf0vf3`, `c1pf0sf7`. The uplink is `p0`.
pub fn is_representor(phys_port_name: &str) -> bool {
    phys_port_name.contains("pf")
}

/// `p0`, or `p0s1` for a part of a split port.
pub fn is_uplink(phys_port_name: &str) -> bool {
    phys_port_name.strip_prefix('p').is_some_and(|rest| rest.starts_with(|c: char| c.is_ascii_digit()))
}

/// `dir` is that of an interface or an RDMA device.
pub fn has_representors(reader: &mut Reader, dir: &str) -> bool {
    let net = format!("{dir}/device/net");
    let names = reader.list(&net).ok().unwrap_or_default();
    names.iter().any(|name| {
        reader.text(&format!("{net}/{name}"), "phys_port_name").get().is_some_and(|n| is_representor(n))
    })
}

fn ipoib(reader: &mut Reader, dir: &str, address: Option<&str>) -> Ipoib {
    let bytes = |text: &str| -> Option<[u8; 20]> {
        text.split(':')
            .map(|byte| u8::from_str_radix(byte, 16).ok())
            .collect::<Option<Vec<_>>>()?
            .try_into()
            .ok()
    };
    let address = address.and_then(bytes);
    // A child made over netlink has no `pkey` file, but its broadcast group holds the key.
    let pkey = reader.hex(dir, "pkey").ok();
    let kernel_lacks_connected_mode = pkey.is_some() && reader.text(dir, "mode").is_absent();
    let pkey =
        pkey.or_else(|| reader.parse(dir, "broadcast", bytes).ok().map(|b| u16::from_be_bytes([b[8], b[9]])));
    Ipoib {
        mode: Reading::absent("a bond has no mode of its own"),
        pkey,
        can_connect: address.map(|address| address[0] & 0x80 != 0),
        kernel_lacks_connected_mode,
        port_guid: address.and_then(|address| Some(Guid(u64::from_be_bytes(*address.last_chunk()?)))),
    }
}
