//! All that a check may look at.

use std::time::Duration;

use fabricwatch_model::Snapshot;
use fabricwatch_model::view::PortView;

use crate::history::{History, Rise};
use crate::policy::{Expect, Policy};
use crate::verdicts::Verdicts;
use crate::{Check, Memory, Value};

pub struct Context<'a> {
    pub snapshot: &'a Snapshot,
    pub memory: &'a Memory,
    pub expect: &'a Expect,
    /// What this check's `observe` has recorded. None for a single verdict, which has no history.
    pub history: Option<&'a History>,
    pub(crate) policy: &'a Policy,
    pub(crate) check: &'static Check,
}

impl<'a> Context<'a> {
    pub fn number(&self, setting: &str) -> f64 {
        match self.policy.setting(self.check, setting) {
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

    /// The ports that have a cable of their own. Devices that cannot be read are listed as skipped.
    pub fn physical_ports(&self, out: &mut Verdicts) -> impl Iterator<Item = PortView<'a>> + use<'a> {
        for device in self.snapshot.devices.iter().filter(|device| device.adapter.reading.is_failed()) {
            out.skip(device, "the device cannot be read");
        }
        self.snapshot.ports().filter(PortView::is_physical)
    }
}
