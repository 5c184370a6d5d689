//! Finds the link losses that happened while no daemon ran, by comparing with the counters that the last daemon saw.

use std::collections::{BTreeMap, HashSet};

use fabricwatch_model::Snapshot;
use fabricwatch_model::view::PortView;
use serde::{Deserialize, Serialize};

use crate::families::links::losses;
use crate::port_key::generation;

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct LossCounters {
    boot_id: Option<String>,
    /// Only the ports that had a link. Some counters count a loss only when the link returns, and the loss of a port
    /// that was down has been reported already.
    ports: BTreeMap<String, Totals>,
    /// The ports that this daemon has seen.
    #[serde(skip)]
    watched: HashSet<String>,
}

#[derive(Serialize, Deserialize)]
struct Totals {
    generation: u64,
    losses: [Option<u64>; 4],
}

impl LossCounters {
    /// Each port that this daemon sees for the first time and that has lost its link meanwhile, and how often.
    pub fn while_stopped(&mut self, snapshot: &Snapshot) -> Vec<(String, u64)> {
        if snapshot.boot_id.is_some() && self.boot_id != snapshot.boot_id {
            self.boot_id.clone_from(&snapshot.boot_id);
            self.ports.clear();
        }
        let mut lost = Vec::new();
        let mut watched = HashSet::new();
        let mut earlier = std::mem::take(&mut self.ports);
        for view in snapshot.ports().filter(PortView::is_physical) {
            let port = view.subject();
            let now = Totals { generation: generation(view), losses: losses::totals(snapshot, view) };
            let before = earlier.remove(&port).filter(|before| before.generation == now.generation);
            if let Some(before) = before.filter(|_| !self.watched.contains(&port)) {
                let pairs = now.losses.into_iter().zip(before.losses);
                let counted = pairs.filter_map(|(now, before)| now?.checked_sub(before?)).max();
                let is_down = view.port.state.value().is_some_and(|state| !state.has_link());
                let count = counted.unwrap_or(0).max(is_down.into());
                lost.extend((count > 0).then(|| (port.clone(), count)));
            }
            if view.port.has_link() {
                self.ports.insert(port.clone(), now);
            }
            watched.insert(port);
        }
        self.watched = watched;
        lost
    }
}
