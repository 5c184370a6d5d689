//! The baseline of adapters, kept by GUID and PCI address so that renames do not matter.

use std::collections::{BTreeMap, BTreeSet};

use fabricwatch_model::Snapshot;
use fabricwatch_model::device::{Card, Device, FunctionKind, LinkLayer};
use fabricwatch_model::kernel_log::LogKind;
use fabricwatch_model::pcie::LinkMode;
use fabricwatch_model::rate::Rate;
use fabricwatch_model::view::PortView;
use serde::{Deserialize, Serialize};

use super::Baseline;

pub const MAX_ADAPTERS: usize = 1024;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct AdapterBaseline {
    /// The name that it last had.
    pub name: String,
    pub guid: Option<String>,
    /// None for a software device.
    pub pci: Option<String>,
    /// Kept so that a finding can still give the serial number when the card no longer answers.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub card: Option<Card>,
    /// The best state of each PCIe link, from the adapter upwards.
    pub pcie: Vec<LinkMode>,
    /// Its PCIe link is not compared with its siblings'.
    pub pcie_accepted: bool,
    /// The firmware that was accepted although its siblings have another.
    pub accepted_firmware: Option<String>,
    /// Kernel messages up to this Unix time were accepted or cleared, and are ignored.
    pub log_accepted: Option<u64>,
    /// The same moment by the uptime, since the wall clock may have been wrong.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub log_accepted_in: Option<super::BootMoment>,
    /// The driver's complaint about this slot's power, which it repeats at each boot, was accepted.
    pub slot_power_accepted: bool,
    /// A virtual function in a guest, which the host may take back.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub guest_function: bool,
    pub ports: BTreeMap<u32, PortBaseline>,
    #[serde(skip)]
    pub present: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct PortBaseline {
    pub ethernet: bool,
    pub was_active: bool,
    /// Its state has never been readable, so it may have been active without our knowing.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub never_read: bool,
    /// Such as `200 Gb/s (4X HDR)`.
    pub best_rate: Option<String>,
    /// The best rate with the other link layer, for a port that can be InfiniBand or Ethernet.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub other_best_rate: Option<String>,
    /// It was last active with the other link layer.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub changed_type: bool,
    /// Its state was accepted, so it is not compared with the host's other ports.
    pub accepted: bool,
    /// The Unix times of recent link losses.
    pub losses: Vec<u64>,
    /// The partitions whose IPoIB interface was in connected mode.
    pub connected_pkeys: BTreeSet<u16>,
}

impl PortBaseline {
    pub fn best_rate(&self) -> Option<Rate> {
        Rate::parse(self.best_rate.as_deref()?)
    }

    fn observe(&mut self, view: PortView<'_>) {
        let ethernet = view.port.link_layer == LinkLayer::Ethernet;
        if ethernet != self.ethernet && view.port.link_layer != LinkLayer::Unknown {
            self.ethernet = ethernet;
            self.changed_type = self.was_active && !self.changed_type;
            self.accepted = false;
            std::mem::swap(&mut self.best_rate, &mut self.other_best_rate);
        }
        self.never_read &= view.port.state.get().is_none();
        if view.port.is_active() {
            // Accepting a port that was down does not accept a low rate when it comes up.
            self.accepted &= self.was_active;
            self.was_active = true;
            self.changed_type = false;
            let better = |rate: &Rate| self.best_rate().is_none_or(|best| rate.payload() > best.payload());
            if let Some(rate) = certain_rate(view).filter(better) {
                self.best_rate = Some(rate.to_string());
            }
        }
    }

    /// Lowers the baseline to what the port shows now. A port that is down or unreadable keeps its best rate.
    fn accept(&mut self, view: Option<PortView<'_>>) {
        self.accepted = true;
        self.losses.clear();
        let Some(view) = view.filter(|view| view.port.state.get().is_some()) else { return };
        self.was_active = view.port.is_active();
        self.changed_type = false;
        if self.was_active {
            self.connected_pkeys.clear();
            self.best_rate = certain_rate(view).map(|rate| rate.to_string()).or(self.best_rate.take());
        }
    }
}

/// While its interface has no speed, an Ethernet port's `rate` file holds a placeholder.
fn certain_rate(view: PortView<'_>) -> Option<Rate> {
    let has_speed = view.interface.is_none_or(|interface| interface.speed.get().is_some());
    view.rate().ok().filter(|_| has_speed && !view.is_bond())
}

fn pcie_links(snapshot: &Snapshot, address: Option<&String>) -> Option<Vec<LinkMode>> {
    snapshot.pcie.get(address?)?.get()?.links().map(|link| link.current().ok()).collect()
}

struct Seen<'a> {
    device: &'a Device,
    guid: Option<String>,
    pci: Option<&'a String>,
}

/// Ways to recognise a card, surest first. The last two also catch a card that has replaced another.
const WAYS_TO_MATCH: [fn(&AdapterBaseline, &Seen) -> bool; 5] = [
    |known, seen| known.guid == seen.guid && known.pci.as_ref() == seen.pci && known.name == seen.device.name,
    |known, seen| known.guid.is_some() && known.guid == seen.guid && known.pci.as_ref() == seen.pci,
    |known, seen| known.guid.is_some() && known.guid == seen.guid,
    |known, seen| known.pci.is_some() && known.pci.as_ref() == seen.pci,
    |known, seen| known.pci.is_none() && seen.pci.is_none() && known.name == seen.device.name,
];

pub fn observe(baseline: &mut Baseline, snapshot: &Snapshot) {
    let Baseline { adapters, removed_adapters, .. } = baseline;
    // An older state file may list an XDR adapter's management device as a card.
    adapters.retain(|known| {
        snapshot.device(&known.name).is_none_or(|device| device.location.kind != FunctionKind::Management)
    });
    // Virtual functions come and go with guests.
    let devices = snapshot.devices.iter().filter(|device| !device.location.kind.is_derived());
    let mut unmatched: Vec<_> = devices
        .map(|device| Seen {
            device,
            guid: device
                .adapter
                .get()
                .and_then(|adapter| adapter.identity.guid)
                .map(|guid| guid.with_colons()),
            pci: device.location.pci.as_ref().filter(|_| device.location.kind != FunctionKind::Software),
        })
        .collect();
    adapters.iter_mut().for_each(|adapter| adapter.present = false);
    for alike in WAYS_TO_MATCH {
        unmatched.retain(|seen| {
            let known = adapters.iter_mut().find(|known| !known.present && alike(known, seen));
            known.map(|known| known.update(seen, snapshot)).is_none()
        });
    }
    adapters.sort_by_key(|adapter| adapter.present);
    make_room(adapters, unmatched.len());
    unmatched.sort_by_key(|seen| seen.pci.is_none());
    for seen in unmatched.iter().take(MAX_ADAPTERS.saturating_sub(adapters.len())) {
        let mut by_guid = WAYS_TO_MATCH[1..3].iter();
        let returned = by_guid.find_map(|alike| removed_adapters.iter().position(|known| alike(known, seen)));
        let mut adapter = returned.map(|index| removed_adapters.remove(index)).unwrap_or_default();
        adapter.update(seen, snapshot);
        adapters.push(adapter);
    }
}

/// Forgets the adapters that went first. A missing card that was in use is a fault, so it is the last to go.
fn make_room(adapters: &mut Vec<AdapterBaseline>, newcomers: usize) {
    let mut excess = (adapters.len() + newcomers).saturating_sub(MAX_ADAPTERS);
    for spare_cards in [true, false] {
        adapters.retain(|adapter| {
            let stays = excess == 0 || adapter.present || spare_cards && adapter.is_card_in_use();
            excess -= usize::from(!stays);
            stays
        });
    }
}

impl AdapterBaseline {
    fn update(&mut self, seen: &Seen, snapshot: &Snapshot) {
        // A software device's GUID follows its interface's address, which may be random.
        if seen.pci.is_some() && self.guid.is_some() && seen.guid.is_some() && self.guid != seen.guid {
            // A guest gets whichever virtual function is free, so a new one inherits nothing from its slot.
            *self = if self.guest_function { Self::default() } else { self.of_the_slot(seen, snapshot) };
        }
        let links = pcie_links(snapshot, seen.pci);
        if self.pci.as_ref() != seen.pci {
            self.pci = seen.pci.cloned();
            self.pcie.clear();
            self.pcie_accepted = false;
            self.slot_power_accepted = false;
        }
        match links {
            Some(links) if links.len() != self.pcie.len() => self.pcie = links,
            Some(links) => self.pcie.iter_mut().zip(links).for_each(|(best, now)| {
                if now.bandwidth() > best.bandwidth() {
                    *best = now;
                }
            }),
            None => {}
        }
        self.name.clone_from(&seen.device.name);
        self.guid = seen.guid.clone().or(self.guid.take());
        self.card = snapshot.samples.read::<Card>(&self.name).ok().cloned().or(self.card.take());
        self.guest_function = seen.device.location.is_guest_function();
        self.present = true;
        for view in snapshot.ports_of(seen.device).filter(|view| !view.is_representor()) {
            let new = || PortBaseline { never_read: true, ..PortBaseline::default() };
            self.ports.entry(view.port.number).or_insert_with(new).observe(view);
        }
    }

    /// What a replacement card inherits from this one: the link rates to reach, but not its errors or what was
    /// accepted.
    fn of_the_slot(&self, new: &Seen, snapshot: &Snapshot) -> Self {
        let numbers: Vec<_> = snapshot.ports_of(new.device).map(|view| view.port.number).collect();
        let mut ports = self.ports.clone();
        // A device shows in sysfs a moment before its ports do.
        ports.retain(|number, _| numbers.is_empty() || numbers.contains(number));
        ports.values_mut().for_each(|port| port.losses.clear());
        Self {
            pci: self.pci.clone(),
            pcie: self.pcie.clone(),
            pcie_accepted: self.pcie_accepted,
            ports,
            ..Self::default()
        }
    }

    fn is_card_in_use(&self) -> bool {
        self.pci.is_some() && !self.guest_function && self.ports.values().any(|port| port.was_active)
    }

    /// What is kept of it once its absence is accepted.
    fn removed(&self) -> Self {
        let mut kept = self.clone();
        for port in kept.ports.values_mut() {
            port.was_active = false;
            port.never_read = true;
            port.changed_type = false;
            port.losses.clear();
        }
        kept
    }

    /// Its name, unless another device has taken that since it went.
    pub fn subject(&self, snapshot: &Snapshot) -> String {
        match self.pci.as_ref().or(self.guid.as_ref()) {
            Some(identity) if !self.present && snapshot.device(&self.name).is_some() => identity.clone(),
            _ => self.name.clone(),
        }
    }
}

/// Accepts one subject, or all. A device's name covers its ports and its PCIe link.
pub fn accept(baseline: &mut Baseline, snapshot: &Snapshot, subject: Option<&str>) -> Vec<String> {
    let Baseline { adapters, removed_adapters, .. } = baseline;
    let mut matched = Vec::new();
    adapters.retain_mut(|adapter| {
        let name = adapter.subject(snapshot);
        let whole = subject.is_none_or(|subject| subject == name);
        if whole || adapter.pci.is_some() && subject == adapter.pci.as_deref() {
            matched.extend(adapter.pci.clone());
            matched.extend((whole || !adapter.present).then(|| name.clone()));
            // Without a list of devices, none is known to be gone.
            if !adapter.present && snapshot.listing.get().is_some() {
                removed_adapters.extend(adapter.guid.is_some().then(|| adapter.removed()));
                return false;
            }
            if let Some(links) = pcie_links(snapshot, adapter.pci.as_ref()) {
                adapter.pcie = links;
                adapter.pcie_accepted = true;
            }
        }
        if whole {
            let identity =
                snapshot.device(&adapter.name).and_then(|device| Some(&device.adapter.get()?.identity));
            adapter.accepted_firmware = identity.and_then(|identity| identity.firmware.get().cloned());
            adapter.mark_log(snapshot);
            let mut log = snapshot.kernel_log.get().into_iter().flat_map(|log| &log.faults);
            adapter.slot_power_accepted |= log
                .any(|fault| fault.kind == LogKind::SlotPower && adapter.pci.as_ref() == Some(&fault.target));
        }
        for (number, port) in &mut adapter.ports {
            let name = format!("{name}/{number}");
            if whole || subject == Some(&name) {
                port.accept(snapshot.port(&adapter.name, *number).filter(|_| adapter.present));
                matched.push(name);
            }
        }
        true
    });
    removed_adapters.drain(..removed_adapters.len().saturating_sub(MAX_ADAPTERS));
    matched
}
