//! What happens to cards and ports that is no fault in itself, for the timeline.

mod cards;
mod resets;
mod unwatched;

use fabricwatch_model::report::{Event, EventKind};
use fabricwatch_model::{Snapshot, text};
use serde::{Deserialize, Serialize};

/// This is part of the state file's format. A new field needs a default.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct EventFinder {
    cards: cards::Cards,
    losses: unwatched::LossCounters,
    #[serde(skip)]
    resets: resets::Resets,
}

impl EventFinder {
    /// `losses` has each port that has lost its link since the last call, and how often.
    pub fn events(&mut self, snapshot: &Snapshot, losses: Vec<(String, u64)>) -> Vec<Event> {
        let mut events = self.cards.changes(snapshot);
        events.extend(self.resets.observe(snapshot));
        for (port, count) in self.losses.while_stopped(snapshot) {
            events.push(link_lost(snapshot, &port, count, " while fabricwatch was not running"));
        }
        for (port, count) in losses {
            let is_back = snapshot.ports().any(|view| view.port.has_link() && view.subject() == port);
            events.push(link_lost(snapshot, &port, count, if is_back { ", and is back" } else { "" }));
        }
        events
    }
}

fn link_lost(snapshot: &Snapshot, port: &str, count: u64, rest: &str) -> Event {
    let often = if count == 1 { String::new() } else { format!(" {}", text::count(count, "time")) };
    let summary = format!("The link was lost{often}{rest}");
    Event { count: Some(count), ..Event::new(snapshot.time, EventKind::LinkLost, Event::LINK, port, summary) }
}
