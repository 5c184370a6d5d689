//! Notices cards that come, go or are replaced, and new firmware.

use std::collections::BTreeMap;
use std::time::Duration;

use fabricwatch_model::Snapshot;
use fabricwatch_model::device::{Device, FunctionKind};
use fabricwatch_model::report::{Event, EventKind};
use serde::{Deserialize, Serialize};

/// For this long after a boot, a card's driver may be still to load.
const DRIVERS_LOAD: Duration = Duration::from_secs(300);

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Cards {
    /// By PCI address.
    known: BTreeMap<String, Card>,
    /// False until every card has been read once. Until then, a card that appears is not reported as new.
    complete: bool,
    /// The devices that the configuration left out at the last look. They are not new either.
    excluded: Vec<String>,
}

/// A failed read keeps the value from before.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct Card {
    name: String,
    guid: Option<String>,
    firmware: Option<String>,
    /// On the snapshots' clock. None if only an earlier daemon has seen it.
    #[serde(skip)]
    last_seen: Option<Duration>,
}

impl Cards {
    pub fn changes(&mut self, snapshot: &Snapshot) -> Vec<Event> {
        if snapshot.listing.is_failed() {
            return Vec::new();
        }
        let mut events = Vec::new();
        let mut tell = |kind, name: &str, summary| {
            events.push(Event::new(snapshot.time, kind, Event::CARD, name, summary));
        };
        // Virtual functions and software devices come and go on demand.
        let cards = snapshot.devices.iter().filter(|device| device.location.kind == FunctionKind::Physical);
        let present: BTreeMap<_, _> =
            cards.filter_map(|device| Some((device.location.pci.as_ref()?, device))).collect();
        for (&address, device) in &present {
            let mut card = Card::of(device, snapshot.now);
            match self.known.remove(address) {
                None if self.complete && !self.excluded.contains(&card.name) => {
                    let summary = format!("A card was added at {address}{}", card.identity());
                    tell(EventKind::CardAdded, &card.name, summary);
                }
                None => {}
                Some(old) if differ(&old.guid, &card.guid).is_some() => {
                    let (old, new) = (old.identity(), card.identity());
                    let summary = format!("The card at {address}{old} was replaced by another{new}");
                    tell(EventKind::CardReplaced, &card.name, summary);
                }
                Some(old) => {
                    if let Some((old, new)) = differ(&old.firmware, &card.firmware) {
                        let summary = format!("The firmware changed from {old} to {new}");
                        tell(EventKind::FirmwareChanged, &card.name, summary);
                    }
                    card.guid = card.guid.or(old.guid);
                    card.firmware = card.firmware.or(old.firmware);
                }
            }
            self.known.insert(address.clone(), card);
        }

        let is_booting = snapshot.uptime.is_some_and(|uptime| uptime < DRIVERS_LOAD);
        self.known.retain(|address, card| {
            let may_be_there = present.contains_key(address)
                || snapshot.excluded.contains(&card.name)
                || is_booting && card.last_seen.is_none()
                || may_be_on_the_bus(snapshot, address, card);
            if !may_be_there {
                let summary =
                    format!("The card at {address}{} is gone: removed, or off the bus", card.identity());
                tell(EventKind::CardRemoved, &card.name, summary);
            }
            may_be_there
        });
        self.complete |= !is_booting && snapshot.listing.get().is_some();
        self.excluded.clone_from(&snapshot.excluded);
        events
    }
}

/// A card whose driver is unloaded has no device, and has not been removed.
fn may_be_on_the_bus(snapshot: &Snapshot, address: &str, card: &Card) -> bool {
    let unbound = &snapshot.unbound_functions;
    let is_from_before = card.last_seen.is_some_and(|seen| unbound.at <= seen);
    unbound.get().is_some_and(|all| is_from_before || all.iter().any(|function| function.address == address))
}

fn differ<'a>(old: &'a Option<String>, new: &'a Option<String>) -> Option<(&'a String, &'a String)> {
    old.as_ref().zip(new.as_ref()).filter(|(old, new)| old != new)
}

impl Card {
    fn of(device: &Device, now: Duration) -> Self {
        let identity = device.adapter.get().map(|adapter| &adapter.identity);
        Self {
            name: device.name.clone(),
            guid: identity.and_then(|identity| identity.guid).map(|guid| guid.with_colons()),
            firmware: identity.and_then(|identity| identity.firmware.get().cloned()),
            last_seen: Some(now),
        }
    }

    /// Such as ` (GUID 0002:c903:0000:0001, firmware 2.42.5000)`, or nothing.
    fn identity(&self) -> String {
        let facts = [("GUID", &self.guid), ("firmware", &self.firmware)];
        let known = facts.iter().filter_map(|(name, value)| Some(format!("{name} {}", value.as_ref()?)));
        let known = Vec::from_iter(known).join(", ");
        if known.is_empty() { known } else { format!(" ({known})") }
    }
}
