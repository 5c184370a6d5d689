//! Pauses a read that does not work. Some firmware logs an error each time that it is asked.

use fabricwatch_model::Reading;

/// Every pause also ends when the scheduler drops the source's cache: when the link or the device changes, and at least
/// every ten minutes.
#[derive(Default)]
pub struct Backoff {
    failures: u32,
    reads_to_skip: u32,
}

impl Backoff {
    /// Whether to leave this read out.
    pub fn skips(&mut self) -> bool {
        let skips = self.reads_to_skip > 0;
        self.reads_to_skip = self.reads_to_skip.saturating_sub(1);
        skips
    }

    /// The first failure is retried at the next read. Then the pause doubles with each.
    pub fn failed(&mut self) {
        self.reads_to_skip = 2u32.saturating_pow(self.failures) - 1;
        self.failures = self.failures.saturating_add(1);
    }

    /// After two failures in a row, stops reading until the source's cache is dropped.
    pub fn give_up_if_repeated(&mut self) {
        if self.failures >= 2 {
            self.reads_to_skip = u32::MAX;
        }
    }

    pub fn succeeded(&mut self) {
        *self = Self::default();
    }

    /// Updates the pause from a reading. An absent one is not retried until the source's cache is dropped, since asking
    /// again would not help.
    pub fn follow<T>(&mut self, reading: &Reading<T>) {
        match reading {
            Reading::Present(_) => self.succeeded(),
            Reading::Absent(_) => self.reads_to_skip = u32::MAX,
            Reading::Failed(_) => self.failed(),
        }
    }
}
