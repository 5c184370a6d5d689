//! All that a check may look at.

use std::time::Duration;

use fabricwatch_model::declared::Unreadable;
use fabricwatch_model::derived::Derived;
use fabricwatch_model::view::PortView;
use fabricwatch_model::{Reading, Snapshot, Status};

use crate::engine::Debouncer;
use crate::history::{History, Rise};
use crate::policy::{Expect, Policy};
use crate::subject::Subject;
use crate::verdict::Verdict;
use crate::verdicts::Verdicts;
use crate::{Baseline, Check, Value};

pub struct Context<'a> {
    pub snapshot: &'a Snapshot,
    pub derived: &'a Derived,
    pub baseline: &'a Baseline,
    pub expect: &'a Expect,
    /// What this check's `observe` has recorded. None for a single verdict, which has no history.
    pub history: Option<&'a History>,
    /// Whose thresholds [`Context::number`] gives.
    pub(crate) subject: Option<Subject>,
    pub(crate) policy: &'a Policy,
    pub(crate) check: &'static Check,
    pub(crate) debouncer: &'a Debouncer,
}

impl<'a> Context<'a> {
    /// A copy of this context that gives the thresholds of one subject.
    pub fn about(&self, subject: impl Into<Subject>) -> Self {
        Self { subject: Some(subject.into()), ..*self }
    }

    /// A threshold. Each can be set by subject, so call [`Context::about`] first.
    pub fn number(&self, setting: &str) -> f64 {
        let subject = self.subject.as_ref().expect("a threshold belongs to a subject");
        let own = self.policy.checks.value_for(self.check.id, setting, subject);
        match own.or_else(|| self.policy.setting(self.check, setting)) {
            Some(Value::Number(number)) => number,
            _ => panic!("{} declares no number named {setting}", self.check.id),
        }
    }

    pub fn span(&self, setting: &str) -> Duration {
        match self.policy.setting(self.check, setting) {
            Some(Value::Span(span)) => span,
            _ => panic!("{} declares no duration named {setting}", self.check.id),
        }
    }

    /// How much a counter rose in the check's window. None until it has been read twice.
    pub fn rise(&self, subject: &str, counter: &str) -> Option<Rise> {
        self.history?.rise(subject, counter)
    }

    /// The rise of those of `counters` that have one, added up.
    pub fn rise_of(&self, subject: &str, counters: &[&str]) -> Option<Rise> {
        counters.iter().filter_map(|counter| self.rise(subject, counter)).reduce(Rise::plus)
    }

    /// The status of a fault on `subject` that the check would give `status`.
    pub fn severity(&self, subject: &Subject, status: Status) -> Status {
        self.policy.checks.severity(self.check.id, subject).unwrap_or(status)
    }

    /// The subject's active fault: the one that this check last reported.
    pub fn standing(&self, subject: &str) -> Option<&'a Verdict> {
        self.debouncer.standing(self.check.id, subject)
    }

    /// Why what the host's files ask of its interfaces is not fully known.
    pub fn unread_network_files(&self) -> Option<String> {
        unread(self.snapshot.declared_network.read().map(|files| &files.unreadable[..]))
    }

    /// The same for NFS.
    pub fn unread_nfs_files(&self) -> Option<String> {
        unread(self.snapshot.declared_nfs.read().map(|files| &files.unreadable[..]))
    }

    /// The ports that have a cable of their own. Devices that cannot be read are listed as skipped.
    pub fn physical_ports(&self, out: &mut Verdicts) -> impl Iterator<Item = PortView<'a>> + use<'a> {
        for device in self.snapshot.devices.iter().filter(|device| device.adapter.reading.is_failed()) {
            out.skip(device, "the device cannot be read");
        }
        self.snapshot.ports().filter(PortView::is_physical)
    }
}

/// Why some files could not be read. Files that only root may read are normal, and do not count.
fn unread(files: Reading<&[Unreadable]>) -> Option<String> {
    let Reading::Present(files) = files else { return files.reason().map(str::to_owned) };
    files.iter().find(|file| !file.denied).map(|file| format!("{}: {}", file.path, file.reason))
}
