//! Ports that are down where identical cards have a link.

use std::collections::{BTreeMap, BTreeSet};

use crate::families::links::{card, model};
use crate::prelude::*;

/// Which of a card's cages: the PCI function's number, and the port's place among its device's cables.
type Cage<'a> = (Option<&'a str>, usize);
type Card<'a> = BTreeMap<Cage<'a>, PortView<'a>>;

/// Each such port, with what its siblings show.
pub fn odd_ports(snapshot: &Snapshot) -> BTreeMap<String, &'static str> {
    let mut models: BTreeMap<_, BTreeMap<_, Card>> = BTreeMap::new();
    for device in &snapshot.devices {
        let function = device.location.pci.as_deref().and_then(|address| address.rsplit('.').next());
        for (place, view) in snapshot.ports_of(device).filter(PortView::is_physical).enumerate() {
            if let Some(model) = model(&view.adapter.identity) {
                let cards = models.entry(model).or_default();
                cards.entry(card(device)).or_default().insert((function, place), view);
            }
        }
    }

    let mut odd = BTreeMap::new();
    for cards in models.values() {
        let on_most = |holds: &dyn Fn(&Card) -> bool| {
            cards.values().filter(|card| holds(card)).count() * 2 > cards.len()
        };
        let is_lit = |card: &Card| card.values().any(|view| view.port.has_link());
        let most_are_lit = on_most(&is_lit);
        let mut usual = BTreeSet::from_iter(cards.values().flat_map(Card::keys));
        usual.retain(|cage| on_most(&|card| card.get(*cage).is_some_and(|view| view.port.has_link())));
        for card in cards.values() {
            let down = card.iter().filter(|(cage, view)| usual.contains(cage) && !view.port.has_link());
            let reason = "the same port is up on most cards of its model in this host";
            odd.extend(down.map(|(_, view)| (view.subject(), reason)));
            // The cards may each use a different port.
            if usual.is_empty() && most_are_lit && !is_lit(card) {
                let reason = "most cards of its model in this host have a link";
                odd.extend(card.values().next().map(|view| (view.subject(), reason)));
            }
        }
    }
    odd
}
