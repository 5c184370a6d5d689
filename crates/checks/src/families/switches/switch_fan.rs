use fabricwatch_model::subnet::switch::{Fan, FanSpeed};

use super::round::{self, Switch};
use crate::prelude::*;

pub const CHECK: Check = Check {
    id: "switch_fan",
    title: "A fan of a switch is too slow or too fast",
    severity: Status::Warning,
    about: About::Other,
    main_source: sources::SWITCHES,
    other_sources: super::TOPOLOGY,
    hold: Duration::ZERO,
    explained_by: &[],
    settings: &[],
    runbook: Runbook {
        meaning: "A fan of the switch runs too slowly or too fast.\n\n\
            It is reported when the switch itself says so. If the switch does not say, fabricwatch \
            compares the fan's speed with the switch's own minimum and maximum. It adds no threshold of \
            its own. An empty fan position is not reported.\n\n\
            The fan's number in the finding is that of its speed sensor. One fan drawer can hold two \
            sensors.",
        impact: "There is no effect while the other fans keep up. If the chip overheats, the switch shuts \
            down, and all its links go down.",
        diagnose: "fabricwatch sweep --switches          # every fan, and the temperatures\n\
            mstreg -d lid-LID --reg_name FORE --get   # what the switch itself says, one bit for each fan",
        fix: "1. Find the switch. The finding gives its serial number, because fans have none that can be \
            read.\n\
            2. Reseat the fan drawer whose light is amber.\n\
            3. If the light stays amber, replace the drawer with one that has the same direction of \
            airflow.",
    },
    skip_reason: super::IDLE,
    observe: None,
    judge: |cx, out| round::each_switch(cx, out, "all fans are within their range", judge),
};

fn judge(_: &Context, out: &mut Verdicts, switch: Switch) -> Reading<()> {
    switch.health.fans.as_ref().and_then(|fans| {
        let faults = Vec::from_iter(fans.iter().filter_map(complaint));
        if !faults.is_empty() {
            switch
                .report(out, Status::Warning, &format!("has a fan out of range: {}", faults.join(", ")))
                .fix("Reseat the fan drawer whose light is amber; if it stays amber, replace it.");
        } else if fans.is_empty() {
            return Reading::absent("the switch reports no fan");
        } else if fans.iter().any(|fan| speed(fan).is_none()) {
            return Reading::absent("the switch does not say whether each fan is in range");
        }
        Reading::Present(())
    })
}

fn speed(fan: &Fan) -> Option<FanSpeed> {
    fan.speed.or_else(|| {
        let (least, most) = fan.limits_rpm.filter(|(least, most)| least < most)?;
        Some(match fan.rpm? {
            rpm if rpm < least => FanSpeed::TooSlow,
            rpm if rpm > most => FanSpeed::TooFast,
            _ => FanSpeed::InRange,
        })
    })
}

fn complaint(fan: &Fan) -> Option<String> {
    let how = match speed(fan)? {
        FanSpeed::InRange => return None,
        FanSpeed::TooSlow => "slow",
        FanSpeed::TooFast => "fast",
    };
    let rpm = fan.rpm.map(|rpm| format!(" at {rpm} rpm")).unwrap_or_default();
    let range =
        fan.limits_rpm.map(|(least, most)| format!(" (its range is {least} to {most})")).unwrap_or_default();
    Some(format!("fan {} is too {how}{rpm}{range}", fan.number))
}
