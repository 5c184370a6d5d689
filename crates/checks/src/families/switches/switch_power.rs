use fabricwatch_model::subnet::switch::Supply;

use super::round::{self, Switch};
use crate::baseline::switches::dead_supplies;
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
        meaning: "One power supply of the switch is installed but delivers no DC power, while another one \
            works.\n\n\
            The register that reports this is not documented. We read it the way ibswinfo does, which is \
            guesswork. So this check is never more than a warning, and a failed fan inside a supply is \
            only a note.\n\n\
            A switch with only one supply is not reported. A switch that reports no working supply at all, \
            as director switches do, is skipped.",
        impact: "There is no effect yet, but the switch has no spare supply. If the other supply or its \
            feed fails, all the switch's links go down.",
        diagnose: "fabricwatch sweep --switches   # do other switches on the same feed have it too?",
        fix: "1. Look at the supply's light, to confirm that the finding is right.\n\
            2. Check its power cord and its outlet.\n\
            3. Reseat the supply. If that does not help, replace it.\n\n\
            If the supply is unplugged on purpose, run `fabricwatch accept SWITCH`.",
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
