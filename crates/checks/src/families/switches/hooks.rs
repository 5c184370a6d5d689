//! The baseline of the switches, and what they add to the faults of the subnet's links.

use std::collections::{BTreeMap, BTreeSet};

use fabricwatch_model::subnet::switch::{SurveyedSwitch, SwitchPort};
use fabricwatch_model::subnet::{End, Guid};

use super::cables::{self, Port};
use super::{round, subnet_link_signal};
use crate::baseline::switches::BOOT_SLACK;
use crate::prelude::*;

/// The checks of the sweep whose faults a cable can cause.
const OF_CABLES: [&str; 3] = ["subnet_link_down", "subnet_link_degraded", "subnet_port_errors"];

#[derive(Default)]
pub struct SwitchHooks {
    /// When each switch was last under planned work. A reboot from then may be noticed only after the work has ended.
    worked_on: BTreeMap<Guid, u64>,
}

/// When the switches were asked, in seconds since the Unix epoch.
pub fn asked_at(snapshot: &Snapshot) -> u64 {
    snapshot.time.saturating_sub(snapshot.now.saturating_sub(snapshot.subnet.switches.at).as_secs())
}

fn surveyed(snapshot: &Snapshot, guid: Guid) -> Option<&SurveyedSwitch> {
    round::surveys(snapshot).find_map(|(_, survey)| survey.switch(guid))
}

fn surveyed_port(snapshot: &Snapshot, end: End) -> Option<&SwitchPort> {
    surveyed(snapshot, end.guid)?.health.get()?.port(end.port)
}

impl Hooks for SwitchHooks {
    fn learn(&mut self, baseline: &mut Baseline, seen: &Observation) {
        if seen.snapshot.subnet.switches.get().is_none() {
            return;
        }
        // Forget a switch whose removal was accepted, so that its firmware no longer counts towards the majority.
        let is_gone = |guid: &Guid| {
            baseline.subnet.cables_of(*guid).next().is_none() && surveyed(seen.snapshot, *guid).is_none()
        };
        let gone = BTreeSet::from_iter(baseline.subnet.switches.0.keys().copied().filter(is_gone));
        let switches = &mut baseline.subnet.switches.0;
        switches.retain(|guid, _| !gone.contains(guid));
        self.worked_on.retain(|guid, _| !gone.contains(guid));
        let under_work =
            switches.keys().filter(|guid| !seen.work.is_empty() && seen.work.has(&guid.to_string()));
        self.worked_on.extend(under_work.map(|guid| (*guid, seen.snapshot.time)));

        let time = asked_at(seen.snapshot);
        for (subnet, survey) in round::surveys(seen.snapshot) {
            for SurveyedSwitch { guid, health } in &survey.switches {
                let Some(health) = health.get() else { continue };
                let known = switches.entry(*guid).or_default();
                known.observe(&survey.subnet, health);

                let uptime = health.uptime.as_secs();
                let booted = time.saturating_sub(uptime);
                let was_planned = self.worked_on.get(guid).is_some_and(|until| booted <= until + BOOT_SLACK);
                if uptime > 0 && known.has_rebooted(time, uptime) && !was_planned {
                    known.reboot_noticed = Some(seen.snapshot.time);
                }

                let counts = health.ports.iter().filter(|_| seen.is_single).filter_map(|said| {
                    let port = Port { subnet, end: End { guid: *guid, port: said.number }, said };
                    Some((said.number, subnet_link_signal::totals(port, time)?))
                });
                known.earlier_counts = std::mem::replace(&mut known.counts, counts.collect());
            }
        }
    }

    fn accept(&self, baseline: &mut Baseline, _: &Snapshot, subject: Option<&str>) -> Vec<String> {
        baseline.subnet.switches.accept(subject)
    }

    fn history_keys(
        &self,
        check: &Check,
        _: &Snapshot,
        baseline: &Baseline,
        subject: Option<&str>,
    ) -> Vec<(String, String)> {
        if check.id == subnet_link_signal::CHECK.id {
            baseline.subnet.history_keys(subject)
        } else {
            Vec::new()
        }
    }

    /// Adds what the switch at each end says of the cable and the link.
    fn annotate(&self, check: &Check, fault: &mut Verdict, snapshot: &Snapshot, baseline: &Baseline) {
        let Kind::SubnetLink(near) = fault.subject.kind else { return };
        if !OF_CABLES.contains(&check.id) {
            return;
        }
        let ends = [near].into_iter().chain(baseline.subnet.peer(near));
        let ports = Vec::from_iter(ends.filter_map(|end| Some((end, surveyed_port(snapshot, end)?))));
        let mut named_cable = None;
        for (end, port) in &ports {
            let cable =
                port.cable.get().map(cables::identity).filter(|cable| named_cable.as_ref() != Some(cable));
            // If the link was still up when the switch was asked, its reason is that of an earlier loss.
            let is_outdated = check.id == "subnet_link_down" && port.signal.get().is_some();
            let last_down = port.last_down.get().filter(|_| !is_outdated);
            fault.summary +=
                &format!("; at {}", cables::on_panel(*end, baseline.subnet.name(end.guid), port));
            if let Some(cable) = cable {
                fault.summary += &format!(" ({cable})");
                named_cable = Some(cable);
            }
            if let Some(advice) = port.advice.get() {
                fault.summary += &format!(", the switch says: {advice}");
                fault.with("switch_says", advice.as_str());
            }
            if let Some(reason) = last_down {
                fault.summary += &format!(", last down: {reason}");
                fault.with("last_down", reason.as_str());
            }
        }
        if let Some((_, port)) = ports.first() {
            cables::add_evidence(fault, port);
        }
    }

    /// The switch that showed the fault is silent, or was not reached.
    fn out_of_sight(
        &self,
        check: &Check,
        fault: &Verdict,
        snapshot: &Snapshot,
        _: &Baseline,
    ) -> Option<String> {
        if !super::CHECKS.iter().any(|ours| ours.id == check.id) {
            return None;
        }
        let silence = |guid| match surveyed(snapshot, guid) {
            Some(switch) => switch.health.reason(),
            None => Some("the switch was not reached"),
        };
        let reason = match fault.subject.kind {
            Kind::SubnetNode(guid) => silence(guid),
            _ => cables::witnesses(fault).find_map(|end| {
                silence(end.guid)
                    .or(surveyed_port(snapshot, end).is_none().then_some("the port was not read"))
            }),
        };
        reason.map(str::to_owned)
    }
}
