//! Counts link losses, also those between two polls, and notes their times in the memory.

use std::collections::HashMap;
use std::time::Duration;

use fabricwatch_model::Snapshot;
use fabricwatch_model::counters::pma_limit;
use fabricwatch_model::roce::{AsyncEvent, Stat};
use fabricwatch_model::view::PortView;

use super::Memory;

/// Enough for any sensible threshold, and a bound on the state file.
const MAX_LOSSES: usize = 100;
/// A link goes down with its host, and a large server takes many minutes from there to its kernel.
const SHUTDOWN: u64 = 15 * 60;
/// The wall clock was stepped if it and the monotonic clock disagree by more than this many seconds.
const CLOCK_STEP: u64 = 5;
/// Sources are read at different moments, so one may show a loss some polls after another.
const SETTLING_POLLS: u32 = 2;

#[derive(Default)]
pub struct Losses {
    ports: HashMap<String, Tally>,
    /// The Unix time at which the monotonic clock stood at 0.
    epoch: Option<u64>,
}

/// Several sources may each see the same loss, so the losses are the most that any one of them has seen.
#[derive(Default)]
struct Tally {
    generation: u64,
    had_link: bool,
    /// Each source's last value, and the losses that it has seen since the port was last quiet.
    sources: [(Option<u64>, u64); 5],
    drops: u64,
    counted: u64,
    quiet_polls: u32,
}

impl Losses {
    pub fn observe(
        &mut self,
        snapshot: &Snapshot,
        memory: &mut Memory,
        window: Duration,
        boot_grace: Duration,
    ) {
        let now = snapshot.time;
        let epoch = now.saturating_sub(snapshot.now.as_secs());
        let before = *self.epoch.get_or_insert(epoch);
        let step = if epoch.abs_diff(before) > CLOCK_STEP { epoch as i64 - before as i64 } else { 0 };
        self.epoch = Some(before.saturating_add_signed(step));

        let mut known = std::mem::take(&mut self.ports);
        for view in snapshot.ports().filter(PortView::is_physical) {
            let subject = view.subject();
            let generation = crate::links::generation(view);
            let mut tally =
                known.remove(&subject).filter(|tally| tally.generation == generation).unwrap_or_default();
            tally.generation = generation;
            let new = tally.count(snapshot, view).min(MAX_LOSSES as u64) as usize;
            self.ports.insert(subject, tally);
            // A port that was never in use may train and drop as it likes.
            if let Some(port) = memory.port_mut(view).filter(|port| port.was_active) {
                port.losses.extend(std::iter::repeat_n(now.saturating_add_signed(-step), new));
            }
        }

        let boot = snapshot.uptime.map(|uptime| now.saturating_sub(uptime.as_secs()));
        let around_boot =
            boot.map_or(0..0, |boot| boot.saturating_sub(SHUTDOWN)..boot + boot_grace.as_secs());
        for port in memory.adapters.iter_mut().flat_map(|adapter| adapter.ports.values_mut()) {
            port.losses.iter_mut().for_each(|time| *time = time.saturating_add_signed(step).min(now));
            port.losses.retain(|time| now - time <= window.as_secs() && !around_boot.contains(time));
            port.losses.drain(..port.losses.len().saturating_sub(MAX_LOSSES));
        }
    }
}

impl Tally {
    /// The losses since the last poll.
    fn count(&mut self, snapshot: &Snapshot, view: PortView<'_>) -> u64 {
        if let Some(state) = view.port.state.value() {
            self.drops += u64::from(self.had_link && !state.has_link());
            self.had_link = state.has_link();
        }
        let pma = view.port.pma.get().filter(|_| view.is_infiniband());
        let downed =
            pma.and_then(|pma| pma.get("link_downed").filter(|n| Some(*n) != pma_limit("link_downed", pma)));
        // IPoIB also drops its carrier for a new subnet manager, so it stands in only for a counter that is blind.
        let stand_in =
            || snapshot.interface(snapshot.interfaces_of(view).next().filter(|_| downed.is_none())?);
        let carrier = view.interface.or_else(stand_in).and_then(|interface| interface.carrier_losses.value());
        let events = snapshot.roce.devices.get(&view.device.name).and_then(|device| device.events.get());
        let events =
            events.map(|events| events.get(&(view.port.number, AsyncEvent::PortError)).copied().unwrap_or(0));
        let cable = view.port.interface.as_deref().and_then(|name| snapshot.ethernet_statistics(name).ok());
        // On InfiniBand the event also comes when a port merely falls back to INIT.
        let events = events.filter(|_| downed.is_none());
        let values =
            [Some(self.drops), downed, carrier, events, cable.and_then(|cable| cable.get(Stat::LinkLosses))];

        let mut moved = false;
        for ((last, seen), value) in self.sources.iter_mut().zip(values) {
            let rise = value.zip(*last).map_or(0, |(value, last)| value.saturating_sub(last));
            (*last, *seen, moved) = (value, seen.saturating_add(rise), moved || rise > 0);
        }
        let most = self.sources.iter().map(|(_, seen)| *seen).max().unwrap_or(0);
        let new = most - std::mem::replace(&mut self.counted, most);
        // Some sources count a loss only once the link is back.
        self.quiet_polls = if moved || !self.had_link { 0 } else { self.quiet_polls.saturating_add(1) };
        if self.quiet_polls == SETTLING_POLLS {
            self.counted = 0;
            self.sources.iter_mut().for_each(|(_, seen)| *seen = 0);
        }
        new
    }
}
