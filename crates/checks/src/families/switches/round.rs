//! Goes through the switches of each subnet for one check, and counts how many could be judged.

use std::fmt;

use fabricwatch_model::subnet::switch::{SwitchHealth, SwitchSurvey};
use fabricwatch_model::subnet::{Guid, Topology};

use crate::families::subnet::{self, Switches};
use crate::prelude::*;

/// A switch that answered.
#[derive(Clone, Copy)]
pub struct Switch<'a> {
    pub subnet: &'a Topology,
    pub guid: Guid,
    pub name: &'a str,
    /// Its name if no other switch has that, else its GUID.
    pub to_type: &'a str,
    pub health: &'a SwitchHealth,
}

impl Switch<'_> {
    pub fn subject(&self) -> Subject {
        subnet::switch(self.subnet, self.guid)
    }

    /// Adds a finding that begins with the switch's name and ends with what is on its label.
    pub fn report<'v>(&self, out: &'v mut Verdicts, status: Status, what: &str) -> &'v mut Verdict {
        let finding = out.add(status, self.subject(), format!("Switch {self} {what}"));
        if let Some(product) = self.health.product.get().filter(|product| !product.serial_number.is_empty()) {
            finding.summary +=
                &format!("; the switch is {}", part(&product.part_number, &product.serial_number));
            finding.with("part_number", &*product.part_number).with("serial_number", &*product.serial_number);
        }
        finding
    }
}

impl fmt::Display for Switch<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.guid.describe(self.name))
    }
}

/// `MQM8790-HS2F, serial MT2001X00001`, or as much of that as is known.
pub fn part(name: &str, serial: &str) -> String {
    match (name.trim(), serial) {
        (name, "") => name.into(),
        ("", serial) => format!("serial {serial}"),
        (name, serial) => format!("{name}, serial {serial}"),
    }
}

/// Each subnet whose switches were asked, with their answers.
pub fn surveys(snapshot: &Snapshot) -> impl Iterator<Item = (&Topology, &SwitchSurvey)> {
    snapshot.subnet.switches.get().into_iter().flatten().filter_map(|survey| {
        let subnets = snapshot.subnet.latest.get()?;
        Some((subnets.iter().find(|subnet| subnet.name() == survey.subnet)?, survey))
    })
}

/// Calls `judge` for each subnet whose switches were asked, and lets its findings be known by the switches' names.
pub fn each_subnet<'a>(
    cx: &Context<'a>,
    out: &mut Verdicts,
    mut judge: impl FnMut(&mut Verdicts, &Switches, &'a Topology, &'a SwitchSurvey),
) {
    if out.need_all("switches", cx.snapshot.subnet.switches.read()).is_none() {
        return;
    }
    // The subnet family reports a sweep that failed.
    if let Reading::Absent(reason) | Reading::Failed(reason) = &cx.snapshot.subnet.latest.reading {
        out.blind = Some(reason.clone());
    }
    let names = Switches::of(cx.snapshot, &cx.baseline.subnet);
    surveys(cx.snapshot).for_each(|(subnet, survey)| judge(out, &names, subnet, survey));
    names.attach_all(cx, out);
}

/// `judge` adds the switch's fault if it has one, and returns whether it could tell. Its context has the
/// thresholds of that switch. `healthy` ends the finding for the subnet.
pub fn each_switch(
    cx: &Context,
    out: &mut Verdicts,
    healthy: &str,
    judge: impl Fn(&Context, &mut Verdicts, Switch) -> Reading<()>,
) {
    each_subnet(cx, out, |out, names, subnet, survey| {
        let mut tally = Tally::new(out);
        for surveyed in &survey.switches {
            let guid = surveyed.guid;
            let name = subnet.node(guid).map_or(cx.baseline.subnet.name(guid), |node| &node.name);
            let mut subject = subnet::switch(subnet, guid);
            names.attach(&mut subject, guid, None);
            let outcome = surveyed.health.as_ref().and_then(|health| {
                judge(
                    &cx.about(&subject),
                    out,
                    Switch { subnet, guid, name, to_type: &names.name(guid), health },
                )
            });
            tally.count(out, subject, outcome);
        }
        tally.sum_up(out, subnet, healthy);
    });
}

/// How the switches of one subnet fared.
pub struct Tally {
    /// How many verdicts there were before this subnet's.
    earlier: usize,
    switches: usize,
    judged: usize,
    /// Why the first switch failed, or else why the first was skipped.
    excuse: Reading<()>,
}

impl Tally {
    pub fn new(out: &Verdicts) -> Self {
        Self { earlier: out.judged.len(), switches: 0, judged: 0, excuse: Reading::Present(()) }
    }

    pub fn count(&mut self, out: &mut Verdicts, switch: Subject, outcome: Reading<()>) {
        self.switches += 1;
        let Some(reason) = outcome.reason() else { return self.judged += 1 };
        out.skip(switch, reason);
        if self.excuse.get().is_some() || self.excuse.is_absent() && outcome.is_failed() {
            self.excuse = outcome;
        }
    }

    /// The finding for the subnet. With no switch judged it is `unknown` if one failed, and else skipped.
    pub fn sum_up(self, out: &mut Verdicts, subnet: &Topology, healthy: &str) {
        let Self { earlier, switches, judged, excuse } = self;
        let whole = subnet::whole(subnet);
        let count =
            format!("{judged} of {switches} {} checked", if switches == 1 { "switch" } else { "switches" });
        let finding = match excuse {
            _ if judged > 0 => {
                let faults = out.judged[earlier..].iter().filter(|verdict| verdict.status.is_fault()).count();
                let but = (faults > 0).then(|| format!(", apart from {}", text::count(faults, "finding")));
                out.ok(whole, format!("{count}: {healthy}{}", but.unwrap_or_default()))
            }
            Reading::Failed(reason) => out.unknown(whole, &format!("{count}: {reason}")).fix(
                "Check that a subnet manager runs, and whether it protects vendor requests with a key (VS_Key).",
            ),
            Reading::Absent(reason) => return out.skip(whole, &reason),
            Reading::Present(()) => return out.skip(whole, "the subnet has no switch"),
        };
        finding.with("switches", switches).with("switches_judged", judged);
    }
}
