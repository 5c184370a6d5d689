//! The baseline of each switch. The daemon saves the state file at each change, so little here may change with time.

use std::collections::{BTreeMap, BTreeSet};

use fabricwatch_model::subnet::Guid;
use fabricwatch_model::subnet::switch::{Supply, SwitchHealth};
use serde::{Deserialize, Serialize};

use super::Facts;
use crate::policy::version_numbers;

/// In seconds: how exactly a switch's boot time is known. Each switch is asked some time after the survey begins.
pub(crate) const BOOT_SLACK: u64 = 120;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
pub(crate) struct SwitchBaseline(pub(crate) BTreeMap<Guid, Known>);

/// Times are in seconds since the Unix epoch.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Known {
    pub subnet: String,
    pub psid: String,
    pub firmware: String,
    /// This version was accepted although similar switches run another.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub accepted_firmware: Option<String>,
    /// A Unix time since its last boot, and its uptime in seconds at that time.
    running: Option<(u64, u64)>,
    /// When its last reboot was noticed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reboot_noticed: Option<u64>,
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    dead_supplies: BTreeSet<u8>,
    /// The dead supplies that were accepted.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub accepted_supplies: BTreeSet<u8>,
    /// Each port's totals at the latest run of the `sweep` command, and at the run before. The daemon uses its history
    /// instead.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub counts: BTreeMap<u8, Count>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub earlier_counts: BTreeMap<u8, Count>,
}

/// A port's totals at one run of the `sweep` command, which the next run compares with.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Count {
    /// Seconds since the Unix epoch.
    pub time: u64,
    pub errors: u64,
    pub losses: Option<u64>,
}

/// The firmware that most switches of one subnet and PSID have, and of equally common ones the newest.
#[derive(Clone, Copy)]
pub(crate) struct Usual<'a> {
    pub firmware: &'a str,
    pub switches: usize,
    pub of: usize,
}

impl Known {
    pub fn observe(&mut self, subnet: &str, health: &SwitchHealth) {
        self.subnet = subnet.into();
        self.psid.clone_from(&health.psid);
        self.firmware.clone_from(&health.firmware);
        self.accepted_firmware.take_if(|accepted| *accepted != health.firmware);
        if let Some(supplies) = health.supplies.get() {
            self.dead_supplies = dead_supplies(supplies).map(|supply| supply.number).collect();
            self.accepted_supplies.retain(|number| self.dead_supplies.contains(number));
        }
    }

    /// Records the uptime at `time`, and returns whether the switch has booted since it was last seen.
    ///
    /// A lower uptime is not the only sign: between two readings far apart, the uptime can pass its old value again. So
    /// we also check whether the boot came after the stored time. That time is renewed whenever the uptime has doubled,
    /// so this host's clock would have to jump by half the uptime to cause a false report.
    pub fn has_rebooted(&mut self, time: u64, uptime: u64) -> bool {
        let booted = time.saturating_sub(uptime);
        let rebooted = self
            .running
            .is_some_and(|(then, earlier)| uptime < earlier || booted > then.saturating_add(BOOT_SLACK));
        if rebooted || self.running.is_none_or(|(_, earlier)| uptime / 2 >= earlier) {
            self.running = Some((time, uptime));
        }
        rebooted
    }
}

impl SwitchBaseline {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(crate) fn get(&self, guid: Guid) -> Option<&Known> {
        self.0.get(&guid)
    }

    /// The usual firmware by subnet and PSID. A silent switch still counts, so that its silence cannot change the
    /// majority.
    pub(crate) fn usual_firmware(&self) -> BTreeMap<(&str, &str), Usual<'_>> {
        let mut votes = BTreeMap::<_, BTreeMap<&str, usize>>::new();
        for known in self.0.values().filter(|known| !known.psid.is_empty() && is_version(&known.firmware)) {
            *votes.entry((&*known.subnet, &*known.psid)).or_default().entry(&known.firmware).or_default() +=
                1;
        }
        let winners = votes.into_iter().filter_map(|(group, votes)| {
            let (&firmware, &switches) =
                votes.iter().max_by_key(|(firmware, switches)| (**switches, version_numbers(firmware)))?;
            Some((group, Usual { firmware, switches, of: votes.values().sum() }))
        });
        winners.collect()
    }

    /// Accepts the odd firmware, the dead supplies and the reboot of one switch, or of all. Returns the switches
    /// that had any.
    pub(crate) fn accept(&mut self, subject: Option<&str>) -> Vec<String> {
        let usual = self.usual_firmware();
        let is_odd = |known: &Known| {
            usual.get(&(&*known.subnet, &*known.psid)).is_some_and(|usual| usual.firmware != known.firmware)
        };
        let odd =
            BTreeSet::from_iter(self.0.iter().filter(|(_, known)| is_odd(known)).map(|(guid, _)| *guid));
        let mut matched = Vec::new();
        for (guid, known) in
            self.0.iter_mut().filter(|(guid, _)| subject.is_none_or(|name| name == guid.to_string()))
        {
            let before = known.clone();
            // Firmware that is the usual one now is not accepted: it must be found if the switch misses an update.
            if odd.contains(guid) {
                known.accepted_firmware = Some(known.firmware.clone());
            }
            known.accepted_supplies.clone_from(&known.dead_supplies);
            known.reboot_noticed = None;
            matched.extend((*known != before).then(|| guid.to_string()));
        }
        matched
    }

    /// For `clear`.
    pub fn forget_reboot(&mut self, subject: &str) {
        if let Some((_, known)) = self.0.iter_mut().find(|(guid, _)| guid.to_string() == subject) {
            known.reboot_noticed = None;
        }
    }

    pub fn describe(&self, facts: &mut Facts) {
        for (guid, known) in &self.0 {
            let name = guid.to_string();
            facts.add(&name, "accepted firmware", known.accepted_firmware.as_ref(), "none");
            facts.add(&name, "last reboot", known.reboot_noticed.map(|_| "remembered"), "forgotten");
            for number in &known.accepted_supplies {
                facts.add(&name, &format!("power supply {number}"), Some("may be off"), "expected to work");
            }
        }
    }
}

/// Firmware that fills in no version gives zeros.
pub(crate) fn is_version(firmware: &str) -> bool {
    version_numbers(firmware).iter().any(|number| *number > 0)
}

/// The supplies that deliver no power. Empty if none works, since the switch is running and the report must be wrong.
pub(crate) fn dead_supplies(supplies: &[Supply]) -> impl Iterator<Item = &Supply> {
    let is_credible = supplies.iter().any(|supply| supply.delivers);
    supplies.iter().filter(move |supply| is_credible && !supply.delivers)
}
