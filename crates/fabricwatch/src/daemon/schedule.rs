//! When to poll. Times are since the first poll.

use std::time::Duration;

/// Extra polls keep this distance from the poll before them.
const LEAST_GAP: Duration = Duration::from_millis(200);
/// How many extra polls may come in a row. After that there is one for each period, so events at most double
/// the load on the adapters.
const BURST: u32 = 5;

/// Regular polls stay on a fixed grid, so that a sample's age at a scrape is constant and `rate()` is true.
pub struct Schedule {
    interval: Duration,
    regular: Duration,
    last: Duration,
    extra_wanted: bool,
    extras_left: u32,
    pub missed: u64,
}

impl Schedule {
    pub fn new(interval: Duration) -> Self {
        Self {
            interval,
            regular: Duration::ZERO,
            last: Duration::ZERO,
            extra_wanted: false,
            extras_left: BURST,
            missed: 0,
        }
    }

    pub fn set_interval(&mut self, interval: Duration, now: Duration) {
        if interval != self.interval {
            (self.interval, self.regular) = (interval, now);
        }
    }

    pub fn ask_for_extra(&mut self) {
        self.extra_wanted = true;
    }

    pub fn next(&self) -> Duration {
        if self.extra_wanted && self.extras_left > 0 {
            self.regular.min(self.last + LEAST_GAP)
        } else {
            self.regular
        }
    }

    /// Notes that a poll begins.
    pub fn begin(&mut self, now: Duration) {
        (self.last, self.extra_wanted) = (now, false);
        let Some(late) = now.checked_sub(self.regular) else {
            self.extras_left = self.extras_left.saturating_sub(1);
            return;
        };
        // Polls that were due meanwhile are dropped, not made up for.
        self.missed += (late.as_nanos() / self.interval.as_nanos()) as u64;
        self.regular =
            now + self.interval - Duration::from_nanos((late.as_nanos() % self.interval.as_nanos()) as u64);
        self.extras_left = BURST.min(self.extras_left + 1);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn late_polls_do_not_move_the_grid() {
        let mut schedule = Schedule::new(Duration::from_secs(5));
        for began in [3, 5_040, 21_000] {
            schedule.begin(Duration::from_millis(began));
        }
        assert_eq!((schedule.next(), schedule.missed), (Duration::from_secs(25), 2));
    }

    #[test]
    fn a_storm_of_events_at_most_doubles_the_polls() {
        let (mut schedule, mut polls) = (Schedule::new(Duration::from_secs(5)), 0);
        while schedule.next() < Duration::from_secs(500) {
            schedule.begin(schedule.next());
            schedule.ask_for_extra();
            polls += 1;
        }
        assert!((195..=205).contains(&polls), "{polls}");
    }
}
