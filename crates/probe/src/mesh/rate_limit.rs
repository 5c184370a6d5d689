//! A rate limit.

use std::time::Duration;

/// Allows `PER_SECOND` events a second, and two seconds' worth at once.
#[derive(Default)]
pub struct RateLimit<const PER_SECOND: u32> {
    /// Each allowed event moves this forward by 1/`PER_SECOND`. Events are refused while it is too far ahead of now.
    paid_at: Duration,
}

impl<const PER_SECOND: u32> RateLimit<PER_SECOND> {
    pub fn take(&mut self, now: Duration) -> bool {
        let paid_at = self.paid_at.max(now) + Duration::from_secs(1) / PER_SECOND;
        let allowed = paid_at <= now + Duration::from_secs(2);
        if allowed {
            self.paid_at = paid_at;
        }
        allowed
    }
}
