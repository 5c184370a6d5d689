//! How fast a counter rises.

use std::time::Duration;

/// A rate over a shorter time is mostly noise, and is used only until there is a better one.
const SHORTEST_SPAN: Duration = Duration::from_secs(1);

/// Follows one counter, by the times of its own readings.
#[derive(Clone, Copy, Debug, Default)]
pub struct Speedometer {
    /// The reading that the next one is compared with.
    mark: Option<(Duration, u64)>,
    /// The latest rise, and the time that it took.
    step: Option<(u64, Duration)>,
}

impl Speedometer {
    /// A counter that fell was reset or has wrapped, and has no rate until its next reading.
    pub fn read(&mut self, at: Duration, value: Option<u64>) {
        let Some(((marked_at, marked), value)) = self.mark.zip(value) else {
            *self = Self { mark: value.map(|value| (at, value)), step: None };
            return;
        };
        let span = at.saturating_sub(marked_at);
        if span.is_zero() {
            return;
        }
        let step = value.checked_sub(marked).map(|rise| (rise, span));
        if span >= SHORTEST_SPAN || step.is_none() {
            *self = Self { mark: Some((at, value)), step };
        } else if self.step.is_none_or(|(_, last_span)| last_span < span) {
            self.step = step;
        }
    }

    pub fn rise(&self) -> Option<u64> {
        Some(self.step?.0)
    }

    /// The time that the latest rise took.
    pub fn span(&self) -> Option<Duration> {
        Some(self.step?.1)
    }

    pub fn per_second(&self) -> Option<f64> {
        self.step.map(|(rise, span)| rise as f64 / span.as_secs_f64())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn rates<const N: usize>(readings: [(u64, u64); N]) -> [Option<f64>; N] {
        let mut speedometer = Speedometer::default();
        readings.map(|(milliseconds, value)| {
            speedometer.read(Duration::from_millis(milliseconds), Some(value));
            speedometer.per_second()
        })
    }

    #[test]
    fn a_reset_gives_no_rate_and_a_repeated_sample_keeps_the_last() {
        assert_eq!(
            rates([(0, 100), (5000, 150), (5000, 150), (10_000, 3), (15_000, 8)]),
            [None, Some(10.0), Some(10.0), None, Some(1.0)]
        );
    }

    #[test]
    fn an_extra_poll_does_not_replace_a_rate_with_noise() {
        assert_eq!(
            rates([(0, 0), (5000, 50), (5200, 90), (10_000, 100)]),
            [None, Some(10.0), Some(10.0), Some(10.0)]
        );
    }
}
