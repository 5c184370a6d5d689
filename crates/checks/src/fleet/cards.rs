//! Counts cards and active ports.

use std::collections::{BTreeMap, HashSet};

use fabricwatch_model::inventory::{Inventory, PortRow};

use super::Member;
use super::vote::{Question, Results};

const CARDS: Question = Question {
    what: "number of cards",
    remedy: "Compare `lspci` on this host and on a similar host. If a card is not listed, reseat or \
        replace it. If it is, `dmesg` says why its driver did not start.",
    is_version: false,
};
const ACTIVE_PORTS: Question = Question {
    what: "number of active ports",
    remedy: "Compare `fabricwatch status` on this host and on a similar host, then check the cable and the \
        switch port of each port that differs.",
    is_version: false,
};

/// Virtual functions come and go with guests and containers, and are never compared.
pub fn real_ports(host: &Inventory) -> impl Iterator<Item = &PortRow> {
    host.ports.iter().filter(|port| !port.is_virtual)
}

/// The first port of each card. A card with two ports often has two devices, which are functions of one PCI slot.
pub fn cards(host: &Inventory) -> BTreeMap<&str, &PortRow> {
    let mut cards = BTreeMap::new();
    for port in real_ports(host) {
        let slot = port.pci_address.as_deref().and_then(|address| Some(address.rsplit_once('.')?.0));
        cards.entry(slot.unwrap_or(&port.device)).or_insert(port);
    }
    cards
}

pub fn compare(members: &[Member], results: &mut Results) {
    let complete = || members.iter().filter(|(_, host)| !host.incomplete);
    // Without addresses the devices of one card count as several, so the two ways to count cannot be mixed.
    let has_addresses = |host: &Inventory| real_ports(host).all(|port| port.pci_address.is_some());
    let by_address = complete().filter(|(_, host)| has_addresses(host)).count() * 2 >= complete().count();
    let counts = complete().filter_map(|(index, host)| {
        let count = match by_address {
            true => has_addresses(host).then(|| cards(host).len())?,
            false => real_ports(host).map(|port| &port.device).collect::<HashSet<_>>().len(),
        };
        Some((*index, count.to_string()))
    });
    let odd: HashSet<_> = results.vote(&CARDS, counts.collect()).iter().map(|(host, _)| *host).collect();

    // A host that was reported for a missing card is not reported again for that card's ports.
    let active = complete().filter(|(index, _)| !odd.contains(index)).filter_map(|(index, host)| {
        let count: Option<usize> = real_ports(host).map(|port| port.active.map(usize::from)).sum();
        Some((*index, count?.to_string()))
    });
    results.vote(&ACTIVE_PORTS, active.collect());
}
