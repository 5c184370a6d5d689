use super::round::{self, Switch};
use crate::baseline::switches::{Usual, is_version};
use crate::policy::latest;
use crate::prelude::*;

pub const CHECK: Check = Check {
    id: "switch_firmware",
    title: "A switch's firmware is not the expected one, or differs from that of identical switches",
    severity: Status::Warning,
    about: About::Other,
    main_source: sources::SWITCHES,
    other_sources: super::TOPOLOGY,
    hold: Duration::ZERO,
    explained_by: &[],
    settings: &[],
    runbook: Runbook {
        meaning: "A switch has a different firmware version than it should.\n\n\
            It is reported when:\n\n\
            - the firmware does not match `[[expect.switch]]`, or\n\
            - no version is configured, and the firmware differs from that of most switches in the subnet \
            with the same board id (PSID). If two versions are equally common, the older one is \
            reported.\n\n\
            Switches with different PSIDs are never compared.",
        impact: "Usually there is no immediate effect. A switch that missed an update keeps its old bugs, \
            and may not get a link with newer cables.",
        diagnose: "fabricwatch sweep --switches   # every switch's PSID and firmware\n\
            flint -d lid-LID query         # NVIDIA: the running and the flashed version",
        fix: "1. Flash the right firmware for this PSID.\n\
            2. Reboot the switch. This takes all its links down, but the new firmware runs only after a \
            reboot.\n\n\
            If the difference is intended, run `fabricwatch accept SWITCH`, or list both versions in \
            `[[expect.switch]]`.",
    },
    skip_reason: super::IDLE,
    observe: None,
    judge,
};

fn judge(cx: &Context, out: &mut Verdicts) {
    let usual = cx.baseline.subnet.switches.usual_firmware();
    round::each_switch(cx, out, "none has unexpected firmware", |cx, out, switch| {
        if !is_version(&switch.health.firmware) {
            return Reading::absent("the switch gives no firmware version");
        }
        judge_switch(cx, out, switch, usual.get(&(&*switch.subnet.name(), &*switch.health.psid)).copied())
    });
}

fn judge_switch(cx: &Context, out: &mut Verdicts, switch: Switch, usual: Option<Usual>) -> Reading<()> {
    let (psid, firmware) = (&switch.health.psid, &switch.health.firmware);
    let covers = |entry: &super::Expect| entry.covers(switch.guid, switch.name, psid);
    let accepted =
        cx.baseline.subnet.switches.get(switch.guid).and_then(|known| known.accepted_firmware.as_ref());
    let (expected, source, why, if_intended) =
        match (latest(&cx.expect.switch, covers, |entry| Some(&entry.firmware)), usual) {
            (Some(expected), _) if !expected.matches(firmware) => (
                expected.to_string(),
                Source::Config,
                because(&Source::Config, expected),
                "correct `firmware` in [[expect.switch]]".into(),
            ),
            (None, Some(Usual { firmware: usual, switches, of }))
                if usual != firmware && accepted != Some(firmware) =>
            {
                (
                    usual.to_owned(),
                    Source::Siblings,
                    format!("{usual} is on {switches} of the {of} switches with PSID {psid}"),
                    accept(switch.to_type),
                )
            }
            (None, None) => return Reading::absent("the switch gives no PSID to compare its firmware by"),
            _ => return Reading::Present(()),
        };
    let finding = switch
        .report(out, Status::Warning, &format!("has firmware {firmware}; {why}"))
        .gap(firmware, expected, &source)
        .with("psid", psid.as_str())
        .affects(format!("every switch of PSID {psid} with firmware {firmware}"))
        .fix(format!(
            "Flash the firmware for this PSID, unless that is done already, then reboot the switch. If the version is intended: {if_intended}."
        ));
    if source == Source::Siblings {
        finding.with("expected_from", "the switches with the same PSID");
    }
    Reading::Present(())
}
