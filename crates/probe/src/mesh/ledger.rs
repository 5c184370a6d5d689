//! What the echoes to one peer add up to: totals, round trips, and the largest size that passes.

use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use fabricwatch_model::probe::{EchoKind, RoundTrip, Symptoms, Tally};
use fabricwatch_wire::echo::HEAD;

const LOSS_WINDOW: Duration = Duration::from_secs(60);
const ROUND_TRIP_WINDOW: Duration = Duration::from_secs(10);
const LEAST_ROUND_TRIPS: usize = 8;
/// An MTU problem is assumed once this many full-size echoes were lost and as many small ones passed, with no full-size
/// echo passing in between.
const SIZE_EVIDENCE: u32 = 16;
/// Packets are padded to a multiple of this.
const SIZE_STEP: u32 = 4;

pub enum Fate {
    /// `waited` is how long both ends waited for a CPU meanwhile.
    Answered {
        round_trip: Duration,
        waited: Duration,
    },
    Lost {
        arrived: Option<bool>,
    },
}

/// A binary search for the largest echo that passes.
struct Search {
    passes: EchoKind,
    fails: u32,
}

#[derive(Default)]
pub struct Ledger {
    /// The smaller of both ends' MTUs.
    pub full_size: u32,
    totals: BTreeMap<EchoKind, Tally>,
    /// For each echo of the last minute: when its outcome became known, and whether it was lost.
    recent: VecDeque<(Duration, bool)>,
    recent_losses: usize,
    round_trips: VecDeque<(Duration, Duration)>,
    round_trip: Option<RoundTrip>,
    best_quartile: Option<Duration>,
    /// The full-size echoes that were lost since one last passed.
    full_lost: u32,
    small_passed: u32,
    search: Option<Search>,
}

impl Ledger {
    pub fn record(&mut self, kind: EchoKind, fate: Fate, now: Duration) {
        let lost = matches!(fate, Fate::Lost { .. });
        if self.is_trial(kind) {
            match &mut self.search {
                Some(search) if lost => search.fails = kind.bytes,
                Some(search) => search.passes = kind,
                None => {}
            }
            return;
        }
        let tally = self.totals.entry(kind).or_default();
        tally.sent += 1;
        let is_small = kind.bytes == HEAD as u32;
        match fate {
            Fate::Lost { arrived } => {
                *match arrived {
                    Some(false) => &mut tally.lost_out,
                    Some(true) => &mut tally.lost_back,
                    None => &mut tally.lost_either_way,
                } += 1;
                self.full_lost = self.full_lost.saturating_add(u32::from(!is_small));
            }
            Fate::Answered { round_trip, waited } if is_small => {
                self.add_round_trip(round_trip, waited, now);
                self.small_passed = self.small_passed.saturating_add(1);
                if self.search.is_none() && self.small_passed.min(self.full_lost) >= SIZE_EVIDENCE {
                    self.search = Some(Search { passes: kind, fails: self.full_size });
                    // These echoes were lost because of their size. That is reported separately, so do not count them
                    // as loss too.
                    (self.recent, self.recent_losses) = Default::default();
                }
            }
            Fate::Answered { .. } => (self.full_lost, self.small_passed, self.search) = (0, 0, None),
        }
        if is_small || self.search.is_none() {
            self.recent.push_back((now, lost));
            self.recent_losses += usize::from(lost);
        }
    }

    fn add_round_trip(&mut self, round_trip: Duration, waited: Duration, now: Duration) {
        // A slow echo says nothing about the path if the wait for a CPU explains much of it.
        if waited > round_trip / 4 && self.best_quartile.is_some_and(|best| round_trip > best * 3 / 2) {
            return;
        }
        self.round_trips.push_back((now, round_trip));
        self.rank_round_trips();
    }

    fn rank_round_trips(&mut self) {
        let mut sorted: Vec<_> = self.round_trips.iter().map(|(_, round_trip)| *round_trip).collect();
        sorted.sort_unstable();
        self.round_trip = (sorted.len() >= LEAST_ROUND_TRIPS)
            .then(|| RoundTrip { least: sorted[0], lowest_quartile: sorted[sorted.len() / 4] });
        let quartile = self.round_trip.map(|round_trip| round_trip.lowest_quartile);
        self.best_quartile = self.best_quartile.into_iter().chain(quartile).min();
    }

    pub fn expire(&mut self, now: Duration) {
        let old = self.recent.partition_point(|(at, _)| *at + LOSS_WINDOW < now);
        self.recent_losses -= self.recent.drain(..old).filter(|(_, lost)| *lost).count();
        let old = self.round_trips.partition_point(|(at, _)| *at + ROUND_TRIP_WINDOW < now);
        if old > 0 {
            self.round_trips.drain(..old);
            self.rank_round_trips();
        }
    }

    pub fn forget_round_trips(&mut self) {
        self.round_trips.clear();
        self.round_trip = None;
    }

    /// Keeps only the totals and the best round trip.
    pub fn start_afresh(&mut self) {
        let totals = std::mem::take(&mut self.totals);
        *self =
            Self { totals, full_size: self.full_size, best_quartile: self.best_quartile, ..Self::default() };
    }

    /// Whether the echo is part of the search for the largest size. Such echoes count in no total.
    pub fn is_trial(&self, kind: EchoKind) -> bool {
        kind.bytes != HEAD as u32 && kind.bytes != self.full_size
    }

    /// The echo that would narrow the search.
    pub fn trial(&self) -> Option<EchoKind> {
        let Search { passes, fails } = self.search.as_ref()?;
        let bytes = (passes.bytes + fails) / 2 / SIZE_STEP * SIZE_STEP;
        (bytes > passes.bytes).then_some(EchoKind { bytes, ..*passes })
    }

    pub fn largest_passing(&self) -> Option<u32> {
        self.search.as_ref().filter(|_| self.trial().is_none()).map(|search| search.passes.bytes)
    }

    pub fn totals(&self) -> Vec<(EchoKind, Tally)> {
        self.totals.iter().map(|(kind, tally)| (*kind, *tally)).collect()
    }

    pub fn round_trip(&self) -> Option<RoundTrip> {
        self.round_trip
    }

    pub fn symptoms(&self) -> Symptoms {
        Symptoms {
            unreachable: false,
            loses_echoes: self.recent_losses >= 2 && self.recent_losses * 100 > self.recent.len(),
            drops_full_size: self.search.is_some(),
            slow: self
                .round_trip
                .zip(self.best_quartile)
                .is_some_and(|(now, best)| now.lowest_quartile > 2 * best),
        }
    }
}
