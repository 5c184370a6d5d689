//! Decides when the engine's state is worth a write. A healthy host's windows move all the time, and are saved
//! only when the daemon stops.

use std::path::Path;
use std::time::Duration;

use fabricwatch_checks::{Baseline, Engine, Timeline};
use fabricwatch_model::Status;
use fabricwatch_model::report::Event;

use super::state_writer::StateWriter;
use crate::state::State;

/// While a fault is active, a daemon that is killed loses at most this much of its counter history.
const CHECKPOINT: Duration = Duration::from_secs(300);
/// Each write includes the whole timeline, so a flapping port must not cause one on every poll. On average, a full
/// timeline is written at most once in this time. The pause shrinks in proportion for a smaller one.
const PAUSE_WHEN_FULL: Duration = Duration::from_secs(300);
/// Writes may get this far ahead of that pace, so that the events of one incident are all saved at once.
const BURST: Duration = Duration::from_secs(1800);

pub struct Saver {
    pub writer: StateWriter,
    /// The baseline that was last submitted, and when.
    baseline: Baseline,
    submitted_at: Duration,
    /// Something has changed that must outlast a crash.
    due: bool,
    /// The change must be saved without the usual pause, as after `accept`.
    urgent: bool,
    /// Each write moves this forward by its pause. Writes wait while it is more than `BURST` ahead of now.
    rested_at: Duration,
}

impl Saver {
    pub fn start(dir: &Path) -> Self {
        Self {
            writer: StateWriter::start(dir),
            baseline: Baseline::default(),
            submitted_at: Duration::ZERO,
            due: true,
            urgent: true,
            rested_at: Duration::ZERO,
        }
    }

    /// Has the next [`Saver::save_if_due`] save, whatever has changed.
    pub fn mark_due(&mut self) {
        self.urgent = true;
    }

    /// `status` is that of the engine's last report.
    pub fn save_if_due(&mut self, engine: &Engine, status: Status, now: Duration) {
        self.due |= !engine.changes().is_empty()
            || *engine.baseline() != self.baseline
            || status.is_fault() && now.saturating_sub(self.submitted_at) >= CHECKPOINT;
        self.urgent |= engine.changes().iter().any(Event::is_milestone);
        let may_write = self.rested_at <= now + BURST;
        if (self.urgent || self.due && may_write) && self.save(engine) {
            let pause = PAUSE_WHEN_FULL.mul_f64(engine.timeline().size() as f64 / Timeline::MAX_SIZE as f64);
            self.rested_at = self.rested_at.clamp(now, now + BURST) + pause;
            self.urgent = false;
            self.baseline.clone_from(engine.baseline());
            self.submitted_at = now;
            self.due = false;
        }
    }

    /// Returns false until the writer has read and locked the state file.
    pub fn save(&self, engine: &Engine) -> bool {
        self.writer.submit(|| State { baseline: engine.baseline().clone(), history: engine.history() })
    }
}

#[cfg(test)]
mod tests {
    use fabricwatch_checks::{Mode, Policy};

    use super::*;

    #[test]
    fn only_a_standing_fault_is_saved_again_and_again() {
        let dir = tempfile::tempdir().unwrap();
        let engine = Engine::new(Policy::default(), Baseline::default(), Mode::Once);
        let mut saver = Saver::start(dir.path());
        fabricwatch_testkit::wait_for("the state", || saver.writer.take_late_state());
        let mut last_save = |status, seconds| {
            saver.save_if_due(&engine, status, Duration::from_secs(seconds));
            saver.submitted_at.as_secs()
        };
        assert_eq!(last_save(Status::Ok, 5), 5);
        assert_eq!(last_save(Status::Ok, 1000), 5);
        assert_eq!(last_save(Status::Warning, 1005), 1005);
        assert_eq!(last_save(Status::Warning, 1300), 1005);
        assert_eq!(last_save(Status::Warning, 1305), 1305);
    }

    #[test]
    fn a_flapping_port_does_not_rewrite_a_large_timeline_on_each_poll() {
        let dir = tempfile::tempdir().unwrap();
        let mut engine = Engine::new(Policy::default(), Baseline::default(), Mode::Once);
        let mut saver = Saver::start(dir.path());
        fabricwatch_testkit::wait_for("the state", || saver.writer.take_late_state());
        let event =
            |check, subject: &str| Event::new(0, Default::default(), check, subject, "x".repeat(1000));
        (0..500).for_each(|port| engine.announce(event(Event::LINK, &port.to_string())));
        let mut is_saved = |check, poll: u64| {
            let now = Duration::from_secs(5 * poll);
            engine.announce(Event { summary: String::new(), ..event(check, "mlx5_0/1") });
            engine.judge(&Default::default());
            saver.save_if_due(&engine, Status::Ok, now);
            saver.submitted_at == now
        };
        let saved: Vec<_> = (1..=240).filter(|poll| is_saved(Event::LINK, *poll)).collect();
        assert_eq!(saved[..10], [1, 2, 3, 4, 5, 6, 7, 8, 9, 10]);
        assert!((15..25).contains(&saved.len()), "{saved:?}");
        assert!(is_saved(Event::ACCEPT, 241) && is_saved(Event::ACCEPT, 242));
    }
}
