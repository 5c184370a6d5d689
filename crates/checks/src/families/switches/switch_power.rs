use fabricwatch_model::subnet::switch::Supply;

use super::round::{self, Switch};
use crate::baseline::switches::dead_supplies;
use crate::families::links::accept;
use crate::prelude::*;

pub const CHECK: Check = Check {
    id: "switch_power",
    title: "A power supply of a switch delivers no power",
    severity: Status::Warning,
    about: About::Other,
    main_source: sources::SWITCHES,
    other_sources: super::TOPOLOGY,
    hold: Duration::ZERO,
    explained_by: &[],
    settings: &[],
    runbook: Runbook {
        meaning: "A supply is present and delivers no DC power, while another does. The layout of this register is not \
            documented: ours is guesswork, taken from ibswinfo, so this is never more than a warning, and a supply's own fan \
            is only a note. A switch with one supply is no fault. One that reports no working supply, as directors do, is skipped.",
        impact: "None yet. The switch has no spare, so a fault of the other supply or of its feed takes all its links down.",
        diagnose: "fabricwatch sweep --switches   # do other switches on the same feed have it too?",
        fix: "Look at the supply's light before you trust the finding. Check its cord and its outlet, then reseat it, then \
            replace it. If it is left unplugged on purpose, run `fabricwatch accept SWITCH`.",
    },
    skip_reason: super::IDLE,
    observe: None,
    judge: |cx, out| round::each_switch(cx, out, "no power supply has failed", judge),
};

fn judge(cx: &Context, out: &mut Verdicts, switch: Switch) -> Reading<()> {
    switch.health.supplies.as_ref().and_then(|supplies| {
        if !supplies.iter().any(|supply| supply.delivers) {
            return Reading::absent("the switch reports no working supply, although it runs");
        }
        let known = cx.baseline.subnet.switches.get(switch.guid);
        let is_accepted = |supply: &Supply| known.is_some_and(|known| known.accepted_supplies.contains(&supply.number));
        let dead = Vec::from_iter(dead_supplies(supplies).filter(|supply| !is_accepted(supply)));
        if let Some(first) = dead.first() {
            let names = Vec::from_iter(dead.iter().copied().map(name)).join(" and ");
            switch
                .report(out, Status::Warning, &format!("gets no power from {names}"))
                .with("supply", first.number)
                .with("supply_serial_number", first.serial_number.as_str())
                .fix(format!(
                    "Check the supply's light, its cord and its outlet; then reseat or replace it. If it is unplugged on purpose: {}.",
                    accept(switch.to_type)
                ));
        } else if let Some(supply) = supplies.iter().find(|supply| supply.delivers && supply.fan_works == Some(false)) {
            out.note(switch.subject(), format!("Switch {switch} may have a failed fan in {}", name(supply)));
        }
        Reading::Present(())
    })
}

fn name(supply: &Supply) -> String {
    match round::part(&supply.part_number, &supply.serial_number).as_str() {
        "" => format!("supply {}", supply.number),
        part => format!("supply {} ({part})", supply.number),
    }
}
