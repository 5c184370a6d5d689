//! How much each poll reads.

use std::time::Duration;

/// Each depth includes those before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Depth {
    /// States, traffic, mounts, and counters that have moved lately.
    Quick,
    /// Also what checks judge but is at rest: rates, error counters, the PCIe path, an interface's settings.
    Watchful,
    /// Also what seldom changes.
    Slow,
}

/// A depth is reached once in so many polls, and at least once in so long.
const PERIODS: [(Depth, u32, Duration); 2] =
    [(Depth::Watchful, 3, Duration::from_secs(15)), (Depth::Slow, 12, Duration::from_secs(60))];

/// When each of [`PERIODS`] is next due. By default all are.
#[derive(Default)]
pub struct Cadence([Duration; 2]);

impl Cadence {
    /// The depth of the poll at `now`, which is at least `least`.
    pub fn next(&mut self, now: Duration, interval: Duration, least: Depth) -> Depth {
        let due = PERIODS.iter().zip(self.0).filter(|(_, due)| now >= *due);
        let depth = due.map(|((depth, ..), _)| *depth).fold(least, Depth::max);
        for ((_, polls, longest), due) in PERIODS.iter().zip(&mut self.0).filter(|(p, _)| p.0 <= depth) {
            // Half a period early, so that jitter does not move it to the poll after.
            *due = (now + (interval * *polls).min(*longest)).saturating_sub(interval / 2);
        }
        depth
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn depths(seconds: u64, least: Depth) -> String {
        let (mut cadence, interval) = (Cadence::default(), Duration::from_secs(seconds));
        (0..13).map(|n| ['.', 'w', 'S'][cadence.next(interval * n, interval, least) as usize]).collect()
    }

    #[test]
    fn a_long_interval_or_a_doubt_makes_polls_deeper() {
        assert_eq!(depths(5, Depth::Quick), "S..w..w..w..S");
        assert_eq!(depths(5, Depth::Watchful), "SwwwwwwwwwwwS");
        assert_eq!(depths(15, Depth::Quick), "SwwwSwwwSwwwS");
        assert_eq!(depths(60, Depth::Quick), "SSSSSSSSSSSSS");
    }
}
