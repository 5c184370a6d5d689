//! Counts link losses, also those between two polls, and notes their times in the baseline.

use std::collections::HashMap;

use fabricwatch_model::Snapshot;
use fabricwatch_model::counters::pma_limit;
use fabricwatch_model::ethernet::Stat;
use fabricwatch_model::verbs::AsyncEvent;
use fabricwatch_model::view::PortView;

use super::port_flapping::CHECK as FLAPPING;
use crate::Baseline;
use crate::family::Observation;
use crate::history::Odometer;
use crate::port_key::generation;

/// Enough for any sensible threshold, and a bound on the state file.
pub const MAX_LOSSES: usize = 100;
/// In seconds. Losses this long before a boot are blamed on the shutdown: a large server takes many minutes to restart.
const SHUTDOWN: u64 = 15 * 60;
/// The wall clock was stepped if it and the monotonic clock disagree by more than this many seconds.
const CLOCK_STEP: u64 = 5;
/// Sources are read at different moments, so one may show a loss some polls after another.
const SETTLING_POLLS: u32 = 2;

#[derive(Default)]
pub struct Losses {
    ports: HashMap<String, Tally>,
    /// The ports whose losses are not yet in the timeline, and how many they are.
    pub untold: Vec<(String, u64)>,
    /// The Unix time at which the monotonic clock stood at 0.
    epoch: Option<u64>,
}

/// Counts one port's link losses. Several sources may see the same loss, so the result is their maximum and not their
/// sum.
#[derive(Default)]
struct Tally {
    generation: u64,
    had_link: bool,
    /// Each source, and the losses that it has seen since the port was last quiet.
    sources: [(Odometer, u64); 5],
    drops: u64,
    counted: u64,
    quiet_polls: u32,
}

impl Losses {
    pub fn observe(&mut self, baseline: &mut Baseline, seen: &Observation) {
        let snapshot = seen.snapshot;
        let now = snapshot.time;
        self.follow_clock(snapshot, baseline);

        let mut known = std::mem::take(&mut self.ports);
        for view in snapshot.ports().filter(PortView::is_physical) {
            let subject = view.subject();
            let generation = generation(view);
            let mut tally =
                known.remove(&subject).filter(|tally| tally.generation == generation).unwrap_or_default();
            tally.generation = generation;
            let lost = tally.count(snapshot, view);
            self.untold.extend((lost > 0).then(|| (subject.clone(), lost)));
            let new = lost.min(MAX_LOSSES as u64) as usize;
            self.ports.insert(subject, tally);
            // A port that was never in use may train and drop as it likes.
            if let Some(port) = baseline.port_mut(view).filter(|port| port.was_active) {
                port.losses.extend(std::iter::repeat_n(now, new));
            }
        }

        forget_old(baseline, seen);
    }

    /// Moves the remembered times along when the wall clock is stepped. None of them lies in the future.
    fn follow_clock(&mut self, snapshot: &Snapshot, baseline: &mut Baseline) {
        let epoch = snapshot.time.wrapping_sub(snapshot.now.as_secs());
        let before = *self.epoch.get_or_insert(epoch);
        let drift = epoch.wrapping_sub(before).cast_signed();
        let step = if drift.unsigned_abs() > CLOCK_STEP { drift } else { 0 };
        self.epoch = Some(before.wrapping_add_signed(step));
        for adapter in &mut baseline.adapters {
            // A log mark in the future came from a wrong clock. It is useless unless the uptime was stored with it.
            let is_ahead =
                |mark: &mut u64| mark.saturating_add_signed(step) > snapshot.time.saturating_add(CLOCK_STEP);
            if adapter.log_accepted_in.is_none() {
                adapter.log_accepted.take_if(is_ahead);
            }
            let losses = adapter.ports.values_mut().flat_map(|port| &mut port.losses);
            for time in losses.chain(&mut adapter.log_accepted) {
                *time = time.saturating_add_signed(step).min(snapshot.time);
            }
        }
    }
}

/// Forgets the losses that have left the window, and those that came with a reboot.
fn forget_old(baseline: &mut Baseline, seen: &Observation) {
    let seconds = |setting| seen.policy.span(&FLAPPING, setting).unwrap_or_default().as_secs();
    let now = seen.snapshot.time;
    let boot = seen.snapshot.uptime.map(|uptime| now.saturating_sub(uptime.as_secs()));
    for adapter in &mut baseline.adapters {
        for (number, port) in &mut adapter.ports {
            // A reboot does not fix a link that was already flapping, so its losses are kept.
            let is_flapping =
                seen.debouncer.standing(FLAPPING.id, &format!("{}/{number}", adapter.name)).is_some();
            let shutdown = if is_flapping { 0 } else { SHUTDOWN };
            let around_boot = boot.map_or(0..0, |boot| {
                boot.saturating_sub(shutdown)..boot.saturating_add(seconds("boot_grace"))
            });
            port.losses.retain(|time| now - time <= seconds("window") && !around_boot.contains(time));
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
        let mut moved = false;
        let values = [Some(self.drops)].into_iter().chain(totals(snapshot, view));
        for ((odometer, seen), value) in self.sources.iter_mut().zip(values) {
            // While a source has no value, the others count the losses. It starts from scratch when it returns, so that
            // none is counted twice.
            let Some(value) = value else {
                *odometer = Odometer::default();
                continue;
            };
            let rise = odometer.read(value);
            *seen = seen.saturating_add(rise);
            moved |= rise > 0;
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

/// The losses so far by the adapter's counter, the carrier, the verbs events and the Ethernet statistics.
pub fn totals(snapshot: &Snapshot, view: PortView<'_>) -> [Option<u64>; 4] {
    const DOWNED: &str = "link_downed";
    let pma = view.port.pma.get().filter(|_| view.is_infiniband());
    let downed = pma.and_then(|pma| pma.get(DOWNED).filter(|count| Some(*count) != pma_limit(DOWNED, pma)));
    // IPoIB's carrier and the verbs event also drop when the subnet manager changes. So on InfiniBand they are used
    // only if the adapter's counter is unreadable or full.
    if downed.is_some() {
        return [downed, None, None, None];
    }
    let interface = snapshot.interfaces_of(view).next().and_then(|name| snapshot.interface(name));
    let events = view.device.events.get();
    let cable = view.port.interface.as_deref().and_then(|name| snapshot.ethernet_statistics(name).ok());
    [
        None,
        interface.and_then(|interface| interface.carrier_losses.value()),
        events.map(|events| events.get(&(view.port.number, AsyncEvent::PortError)).copied().unwrap_or(0)),
        cable.and_then(|cable| cable.get(Stat::LinkLosses)),
    ]
}
