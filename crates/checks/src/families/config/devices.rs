//! Settings that name devices, ports, cards and interfaces.

use fabricwatch_model::Snapshot;
use fabricwatch_model::device::DeviceList;
use fabricwatch_model::text;

use super::flaw::{Flaws, Names, Place, Weight};
use crate::policy::{Expect, Glob};

/// An RDMA device, watched or not.
struct Listed<'a> {
    name: &'a str,
    address: Option<&'a str>,
    is_watched: bool,
}

struct Inventory<'a> {
    snapshot: &'a Snapshot,
    devices: Vec<Listed<'a>>,
    names: Names<'a>,
    names_and_addresses: Names<'a>,
}

pub(super) fn review(expect: &Expect, snapshot: &Snapshot, out: &mut Flaws) {
    if !snapshot.interface_listing.is_failed() {
        interfaces(expect, snapshot, out);
    }
    if snapshot.listing.is_failed() {
        return;
    }
    let host = Inventory::of(snapshot);
    host.selection(expect, out);
    host.devices(expect, out);
    host.ports(expect, out);
    host.roce_ports(expect, out);
    host.cards(expect, out);
}

impl<'a> Inventory<'a> {
    fn of(snapshot: &'a Snapshot) -> Self {
        let list = snapshot.samples.read::<DeviceList>("").ok();
        let listed = |name: &'a str, is_watched| {
            let paths = list.and_then(|list| list.0.iter().find(|paths| paths.name == name));
            // A software device only borrows the address of its interface.
            let paths = paths.filter(|paths| paths.location.parent_interface.is_none());
            Listed { name, address: paths.and_then(|paths| paths.location.pci.as_deref()), is_watched }
        };
        let watched = snapshot.devices.iter().map(|device| listed(&device.name, true));
        let devices: Vec<_> =
            watched.chain(snapshot.excluded.iter().map(|name| listed(name, false))).collect();
        let names = Names::new("RDMA device", devices.iter().map(|device| device.name));
        let both = devices.iter().flat_map(|device| device.address.into_iter().chain([device.name]));
        let names_and_addresses = Names::new("RDMA device", both);
        Self { snapshot, devices, names, names_and_addresses }
    }

    fn matching(&self, pattern: &Glob) -> impl Iterator<Item = &Listed<'a>> {
        self.devices.iter().filter(|device| pattern.matches_device(device.name, device.address))
    }

    /// Whether a pattern matches only excluded devices. Matching some of them besides watched ones is fine.
    fn is_left_out(&self, pattern: &Glob) -> bool {
        self.matching(pattern).next().is_some() && self.matching(pattern).all(|device| !device.is_watched)
    }

    fn selection(&self, expect: &Expect, out: &mut Flaws) {
        for (index, pattern) in expect.scope.devices.include.iter().enumerate() {
            let place = Place::item("devices.include", index);
            if self.matching(pattern).next().is_none() {
                out.unmatched(Weight::Fault, place, pattern, &self.names_and_addresses);
            } else if self.is_left_out(pattern) {
                left_out(out, place, pattern);
            }
        }
        // Read the sample itself, because the snapshot's list of cards without a device omits the excluded ones.
        let bare = self.snapshot.samples.read::<Vec<fabricwatch_model::pcie::UnboundPciFunction>>("").ok();
        for (index, pattern) in expect.scope.devices.exclude.iter().enumerate() {
            let place = Place::item("devices.exclude", index);
            let is_bare_card = bare.into_iter().flatten().any(|function| pattern.matches(&function.address));
            if is_bare_card || self.matching(pattern).next().is_some() {
                continue;
            }
            match pattern.split_port() {
                Some((device, _)) => {
                    let advice = format!(
                        "Exclude {}, or name the port in [[ignore]].",
                        text::plain(&device.to_string())
                    );
                    out.add(Weight::Fault, place, pattern, "names a port, and excludes nothing", &advice);
                }
                None => out.unmatched(Weight::Remark, place, pattern, &self.names_and_addresses),
            }
        }
        let ports: Vec<_> = self.snapshot.ports().map(|view| view.subject()).collect();
        let devices = self.snapshot.devices.iter().map(|device| &device.name);
        let ports = Names::new("port that is watched", devices.chain(&ports).map(String::as_str));
        for (index, pattern) in expect.scope.sweep_ports.iter().enumerate() {
            if !ports.has(pattern) {
                out.unmatched(Weight::Remark, Place::item("subnet.ports", index), pattern, &ports);
            }
        }
    }

    /// Returns whether the entry names a watched device. Unless the entry is `required`, it is fine if none exists.
    fn binds(&self, pattern: &Glob, required: bool, place: Place, out: &mut Flaws) -> bool {
        if !self.names.has(pattern) {
            let weight = if required { Weight::ReportedBy("device_missing") } else { Weight::Remark };
            match self.matching(pattern).next() {
                Some(device) => {
                    let advice = format!("Did you mean {}?", text::plain(device.name));
                    out.add(
                        weight,
                        place,
                        pattern,
                        "is a PCI address, where a device's name is needed",
                        &advice,
                    );
                }
                None => out.unmatched(weight, place, pattern, &self.names),
            }
            return false;
        }
        let is_left_out = self.is_left_out(pattern);
        if is_left_out && required {
            left_out(out, place, pattern);
        }
        !is_left_out
    }

    fn devices(&self, expect: &Expect, out: &mut Flaws) {
        let adapters = self.snapshot.devices.iter().filter_map(|device| device.adapter.get());
        let boards = Names::new("board", adapters.filter_map(|adapter| adapter.identity.board.as_deref()));
        for (index, entry) in expect.device.iter().enumerate() {
            let place = |key| Place::entry("expect.device", index, key);
            let required = entry.least_count() > 0;
            if self.binds(&entry.device, required, place("device"), out)
                && self.is_read(&entry.device)
                && let Some(board) = entry.board.as_ref().filter(|board| !boards.has(board))
            {
                let weight = if required { Weight::ReportedBy("device_missing") } else { Weight::Remark };
                out.unmatched(weight, place("board"), board, &boards);
            }
        }
    }

    fn is_read(&self, pattern: &Glob) -> bool {
        let mut devices = self.snapshot.devices.iter().filter(|device| pattern.matches(&device.name));
        devices.all(|device| device.adapter.get().is_some())
    }

    fn ports(&self, expect: &Expect, out: &mut Flaws) {
        for (index, entry) in expect.port.iter().enumerate() {
            let place = |key| Place::entry("expect.port", index, key);
            if !self.binds(&entry.device, entry.wants_up(), place("device"), out)
                || !self.is_read(&entry.device)
            {
                continue;
            }
            let covered: Vec<_> = self.snapshot.ports().filter(|view| entry.covers(*view)).collect();
            let is_bare = entry.up.is_none() && entry.rate_gbps.is_none() && entry.partitions.is_none();
            let is_overruled = || covered.iter().all(|view| expect.port_up(*view) == Some(false));
            if let Some(port) = entry.port.filter(|_| covered.is_empty()) {
                let weight = if entry.wants_up() { Weight::ReportedBy("port_down") } else { Weight::Remark };
                let advice = "Most cards show each cable as a device of its own, with port 1.";
                out.add(weight, place("port"), format!("{}/{port}", entry.device), "matches no port", advice);
            } else if is_bare && !entry.device.has_wildcard() && !covered.is_empty() && is_overruled() {
                let problem = "has no effect, as another entry says that it is unused";
                let advice = "Set `up = true` in the later entry, or remove one of them.";
                out.add(Weight::Fault, place("device"), &entry.device, problem, advice);
            }
        }
    }

    fn roce_ports(&self, expect: &Expect, out: &mut Flaws) {
        let ports = self.snapshot.ports().filter(|view| view.is_roce());
        let names = Names::new("RoCE port", ports.map(|view| view.device.name.as_str()));
        for (index, entry) in expect.roce.iter().enumerate() {
            let place = Place::entry("expect.roce", index, "device");
            let mut covered = self.snapshot.ports().filter(|view| entry.covers(*view));
            if self.is_left_out(&entry.device) {
                left_out(out, place, &entry.device);
            } else if self.is_read(&entry.device)
                && !covered.any(|view| view.is_roce() || !entry.needs_roce())
            {
                let weight = Weight::ReportedBy("roce_gid_mismatch");
                match entry.port.filter(|_| names.has(&entry.device)) {
                    Some(port) => {
                        let value = format!("{}/{port}", entry.device);
                        out.add(weight, place, value, "matches no RoCE port", "Correct `port`.");
                    }
                    None => out.unmatched(weight, place, &entry.device, &names),
                }
            }
        }
    }

    fn cards(&self, expect: &Expect, out: &mut Flaws) {
        let addresses = || self.snapshot.pcie.keys().map(String::as_str);
        let devices = addresses().filter_map(|address| Some(self.snapshot.device_on(address)?.name.as_str()));
        let cards = Names::new("adapter on a PCI bus", addresses().chain(devices));
        for (index, entry) in expect.pcie.iter().enumerate() {
            let place = Place::entry("expect.pcie", index, "device");
            if cards.has(&entry.device) {
                if entry.speed_gts.is_none() && entry.width.is_none() {
                    out.add(
                        Weight::Fault,
                        place,
                        &entry.device,
                        "expects nothing",
                        "Add `speed_gts` or `width`.",
                    );
                }
            } else if self.is_left_out(&entry.device) {
                left_out(out, place, &entry.device);
            } else {
                out.unmatched(Weight::Fault, place, &entry.device, &cards);
            }
        }
    }
}

fn left_out(out: &mut Flaws, place: Place, pattern: &Glob) {
    let advice =
        "Remove it, or change [devices] or the --collector.infiniband flags so that the device is watched.";
    out.add(Weight::Fault, place, pattern, "names only devices that are not watched", advice);
}

fn interfaces(expect: &Expect, snapshot: &Snapshot, out: &mut Flaws) {
    let names = Names::new("IPoIB interface", snapshot.ipoib().map(|view| view.name));
    for (index, entry) in expect.ipoib.iter().enumerate().filter(|(_, entry)| !names.has(&entry.interface)) {
        let other = snapshot.interfaces.keys().find(|name| entry.interface.matches(name));
        let weight = match other {
            Some(name) if snapshot.interface(name).is_none() => continue,
            _ if entry.up == Some(false) => Weight::Remark,
            Some(_) => Weight::Fault,
            None => Weight::ReportedBy("ipoib_link_down"),
        };
        out.unmatched(weight, Place::entry("expect.ipoib", index, "interface"), &entry.interface, &names);
    }
}
