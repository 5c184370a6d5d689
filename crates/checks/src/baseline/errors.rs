//! The errors that the baseline holds: link losses, and how far the kernel log has been dealt with.

use std::time::Duration;

use fabricwatch_model::Snapshot;
use serde::{Deserialize, Serialize};

use super::{AdapterBaseline, Baseline};

/// The log and the clocks are read at slightly different moments.
const MARGIN: Duration = Duration::from_secs(1);

/// A moment on the kernel log's own clock, which nobody can set.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct BootMoment {
    boot_id: String,
    uptime: Duration,
}

impl AdapterBaseline {
    /// Marks the kernel's messages so far as dealt with.
    pub(crate) fn mark_log(&mut self, snapshot: &Snapshot) {
        let boot = snapshot.boot_id.clone().zip(snapshot.uptime);
        self.log_accepted = Some(snapshot.time);
        self.log_accepted_in = boot.map(|(boot_id, uptime)| BootMoment { boot_id, uptime });
    }

    /// Whether a message of this age is older than the last `accept` or `clear`, by every clock that can tell.
    pub(crate) fn has_dealt_with(&self, age: Duration, snapshot: &Snapshot) -> bool {
        let age = age.saturating_add(MARGIN);
        let by_wall =
            self.log_accepted.is_some_and(|mark| snapshot.time.saturating_sub(age.as_secs()) <= mark);
        let by_boot = self.log_accepted_in.as_ref().is_none_or(|mark| {
            snapshot.boot_id.as_ref() == Some(&mark.boot_id)
                && snapshot.uptime.is_some_and(|uptime| uptime.saturating_sub(age) <= mark.uptime)
        });
        by_wall && by_boot
    }
}

impl Baseline {
    /// Forgets the link losses of a port. For a device or its PCI address, it forgets those of all its ports, and
    /// its kernel messages. Returns whether `subject` is any of these.
    pub(crate) fn forget_errors(&mut self, snapshot: &Snapshot, subject: &str) -> bool {
        self.subnet.switches.forget_reboot(subject);
        let mut matched = false;
        for adapter in &mut self.adapters {
            let name = adapter.subject(snapshot);
            let whole = subject == name || adapter.pci.as_deref() == Some(subject);
            if whole && snapshot.kernel_log.get().is_some() {
                adapter.mark_log(snapshot);
            }
            matched |= whole;
            for (number, port) in &mut adapter.ports {
                if whole || subject == format!("{name}/{number}") {
                    port.losses.clear();
                    matched = true;
                }
            }
        }
        matched
    }
}
