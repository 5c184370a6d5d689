//! Describes adapters, their ports, PCIe links and interfaces. Virtual functions come and go, and are left out.

use std::collections::{BTreeMap, BTreeSet};

use fabricwatch_checks::policy::ExpectedVersion;
use fabricwatch_checks::roce::rdma_mtu;
use fabricwatch_model::device::Device;
use fabricwatch_model::pcie::{LinkMode, PciePath, Speed};
use fabricwatch_model::view::{IpoibView, PortView};
use toml::Value;

use super::patterns::{Shape, any_bus, fold, literal, same_beginning};
use super::{Described, Entry, Section};

const DEVICE_SHAPES: &[Shape] = &[same_beginning, any_bus];

impl<'a> Described<'a> {
    fn own_devices(&self) -> impl Iterator<Item = &'a Device> + use<'a> {
        self.snapshot.devices.iter().filter(|device| !device.location.kind.is_derived())
    }

    /// Those that are not watched are among them, so that no pattern comes to cover one.
    fn device_names(&self) -> BTreeSet<&'a str> {
        self.own_devices()
            .map(|device| &device.name)
            .chain(&self.snapshot.excluded)
            .map(String::as_str)
            .collect()
    }

    /// Entries that say of each port what `settings` gives. They name a port only where a device's ports differ.
    fn by_port(&self, settings: impl Fn(PortView<'_>) -> Option<Entry>) -> Vec<Entry> {
        let mut described = Vec::new();
        for device in self.own_devices() {
            let ports = self.snapshot.ports_of(device).filter(PortView::is_physical);
            let ports = Vec::from_iter(ports.map(|view| (view.port.number, settings(view))));
            let are_alike = ports.windows(2).all(|pair| pair[0].1 == pair[1].1);
            for (number, settings) in ports {
                let port = (!are_alike).then(|| ("port", number.into()));
                described.extend(
                    settings.map(|settings| (&*device.name, port.into_iter().chain(settings).collect())),
                );
            }
        }
        entries("device", described, &self.device_names(), DEVICE_SHAPES)
    }
}

/// One entry for each pattern of names with the same settings. `key` takes the pattern.
fn entries(
    key: &'static str,
    described: Vec<(&str, Entry)>,
    all: &BTreeSet<&str>,
    shapes: &[Shape],
) -> Vec<Entry> {
    let mut groups: Vec<(Entry, BTreeSet<&str>)> = Vec::new();
    for (name, settings) in described {
        match groups.iter_mut().find(|(shared, _)| *shared == settings) {
            Some((_, names)) => _ = names.insert(name),
            None => groups.push((settings, [name].into())),
        }
    }
    let mut entries = Vec::new();
    for (settings, names) in groups {
        for (pattern, _) in fold(&names, all, shapes) {
            entries.push([(key, pattern.into())].into_iter().chain(settings.clone()).collect());
        }
    }
    entries
}

/// 200 and 2.5, as people write them.
fn number(value: f64) -> Value {
    if value.fract() == 0.0 { Value::Integer(value as i64) } else { Value::Float(value) }
}

pub fn devices(host: &Described) -> Section {
    let names = host.own_devices().map(|device| device.name.as_str()).collect();
    let mut entries: Vec<Entry> = fold(&names, &host.device_names(), DEVICE_SHAPES)
        .into_iter()
        .map(|(pattern, count)| vec![("device", pattern.into()), ("count", (count as i64).into())])
        .collect();

    let versions = Vec::from_iter(host.own_devices().map(|device| (device, firmware(host, device))));
    match versions.first().and_then(|(_, first)| first.clone()) {
        Some(first) if versions.iter().all(|(_, version)| version.as_ref() == Some(&first)) => {
            entries.iter_mut().for_each(|entry| entry.push(("firmware", first.clone().into())));
        }
        _ => entries.extend(firmware_by_board(host, versions)),
    }
    let comment = "The adapters that must be present, and their firmware. During a rollout, list the old and \
     the new version.";
    Section { table: "device", comment, entries }
}

/// As a pattern that only this version meets.
fn firmware(host: &Described, device: &Device) -> Option<String> {
    let version = device.adapter.get()?.identity.firmware.get()?;
    let pattern = literal(version).filter(|_| host.is_sound("firmware_mismatch", &device.name))?;
    ExpectedVersion::try_from(pattern.clone())
        .is_ok_and(|expected| expected.matches(version))
        .then_some(pattern)
}

fn firmware_by_board(host: &Described, versions: Vec<(&Device, Option<String>)>) -> Vec<Entry> {
    let mut by_board: BTreeMap<String, BTreeSet<String>> = BTreeMap::new();
    let mut without_board = Vec::new();
    for (device, version) in versions {
        let Some(version) = version else { continue };
        match device.adapter.get().and_then(|adapter| literal(adapter.identity.board.as_deref()?)) {
            Some(board) => _ = by_board.entry(board).or_default().insert(version),
            None => without_board.push((device.name.as_str(), vec![("firmware", version.into())])),
        }
    }
    let boards = by_board.into_iter().map(|(board, versions)| {
        vec![("board", board.into()), ("firmware", Vec::from_iter(versions).into())]
    });
    boards.chain(entries("device", without_board, &host.device_names(), DEVICE_SHAPES)).collect()
}

pub fn ports(host: &Described) -> Section {
    let entries = host.by_port(|view| {
        let subject = view.subject();
        if !view.port.state.value()?.has_link() {
            return host.is_sound("port_down", &subject).then(|| vec![("up", false.into())]);
        }
        // Without its interface, a bond shows the rate of one member.
        let is_known = view.port.is_active() && (!view.is_bond() || view.interface.is_some());
        let rate = view.rate().ok().map(|rate| rate.total.gbps()).filter(|gbps| {
            is_known && (0.01..=12_800.0).contains(gbps) && host.is_sound("port_rate_degraded", &subject)
        });
        Some([("up", true.into())].into_iter().chain(rate.map(|gbps| ("rate_gbps", number(gbps)))).collect())
    });
    Section {
        table: "port",
        comment: "Ports, with their minimum rate. A port with `up = false` may stay uncabled.",
        entries,
    }
}

pub fn pcie(host: &Described) -> Section {
    let card = |(address, path): (&String, &fabricwatch_model::Sample<PciePath>)| {
        let device = host.snapshot.device_on(address).filter(|device| !device.location.kind.is_derived())?;
        let is_meant =
            host.is_sound("pcie_link_downtrained", address) && !device.location.is_guest_function();
        let LinkMode { speed, width } = least_mode(path.get()?).filter(|_| is_meant)?;
        Some((device.name.as_str(), vec![("speed_gts", number(speed.gts())), ("width", width.into())]))
    };
    let cards = host.snapshot.pcie.iter().filter_map(card).collect();
    let entries = entries("device", cards, &host.device_names(), DEVICE_SHAPES);
    Section {
        table: "pcie",
        comment: "The minimum speed, in GT/s, and number of lanes of each PCIe link.",
        entries,
    }
}

/// The card's own link, lowered to any link above it that carries less: the expectation holds for those too.
fn least_mode(path: &PciePath) -> Option<LinkMode> {
    let own = path.links().next().filter(|link| !link.is_nominal())?.current().ok()?;
    let modes = path.links().filter(|link| !link.is_nominal()).filter_map(|link| link.current().ok());
    let least = modes.filter(|mode| mode.bandwidth() < own.bandwidth()).fold(own, LinkMode::lower);
    (Speed::ALL.contains(&least.speed) && [1, 2, 4, 8, 12, 16, 32].contains(&least.width)).then_some(least)
}

pub fn ipoib(host: &Described) -> Section {
    let is_in_use = |view: &IpoibView<'_>| {
        view.interface.carrier.value() == Some(true)
            && (view.interface.members.is_some() || view.port.is_some_and(|port| port.is_physical()))
    };
    let described = host.snapshot.ipoib().filter(is_in_use).map(|view| {
        let is_mode_sound = host.is_sound("ipoib_mode_mismatch", view.name);
        let mode = view.ipoib.mode.value().filter(|_| is_mode_sound);
        // The wrong mode brings the wrong MTU.
        let mtu = view
            .interface
            .mtu
            .value()
            .filter(|_| is_mode_sound && host.is_sound("ipoib_mtu_mismatch", view.name));
        let settings = [
            Some(("up", true.into())),
            mode.map(|mode| ("mode", mode.as_str().into())),
            mtu.map(|mtu| ("mtu", mtu.into())),
        ];
        (view.name, settings.into_iter().flatten().collect())
    });
    let all = host.snapshot.interfaces.keys().map(String::as_str).collect();
    // `ib*` would also cover the interfaces of virtual functions that a twin makes later.
    let entries = entries("interface", described.collect(), &all, &[any_bus]);
    Section {
        table: "ipoib",
        comment: "The IPoIB interfaces that are in use, with their mode and minimum MTU.",
        entries,
    }
}

pub fn roce(host: &Described) -> Section {
    let entries = host.by_port(|view| {
        let mtu = rdma_mtu(view).ok().filter(|_| view.is_roce() && view.port.is_active())?;
        [256, 512, 1024, 2048, 4096].contains(&mtu).then(|| vec![("mtu", mtu.into())])
    });
    Section {
        table: "roce",
        comment: "The minimum RDMA MTU of RoCE ports. It follows from the interface's MTU.",
        entries,
    }
}
