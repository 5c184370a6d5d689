use super::round::{self, Switch};
use crate::prelude::*;

pub const CHECK: Check = Check {
    id: "switch_rebooted",
    title: "A switch has rebooted",
    severity: Status::Warning,
    about: About::Other,
    main_source: sources::SWITCHES,
    other_sources: super::TOPOLOGY,
    hold: Duration::ZERO,
    explained_by: &[],
    settings: &[Setting::minutes(
        "window",
        60,
        "how long a reboot is reported after it was noticed. One hour is our own choice, so that someone \
         who looks into the failed jobs will still see it.",
    )],
    runbook: Runbook {
        meaning: "The switch has rebooted. Its uptime shows that it started again since the daemon, or an \
            earlier `sweep --switches`, last read it.\n\n\
            It is not reported:\n\n\
            - the first time that a switch is read, however short its uptime is, or\n\
            - for a reboot during `fabricwatch maintenance` on that switch.",
        impact: "All the switch's links were down for a minute or more. Jobs that had no other path have \
            failed, and such mounts have stalled. A switch that rebooted by itself is likely to do so \
            again.",
        diagnose: "fabricwatch sweep --switches   # its supplies, temperature and firmware, and the uptime \
            of its neighbours\n\
            fabricwatch events             # what went down with it",
        fix: "1. If several switches in one rack rebooted together, check their power feed.\n\
            2. If only one did, check its power supplies and its temperature, and ask whether someone \
            updated its firmware.\n\
            3. To end the warning early, run `fabricwatch clear SWITCH`.",
    },
    skip_reason: super::IDLE,
    observe: None,
    judge: |cx, out| round::each_switch(cx, out, "none was seen to reboot", judge),
};

fn judge(cx: &Context, out: &mut Verdicts, switch: Switch) -> Reading<()> {
    if switch.health.uptime.is_zero() {
        return Reading::absent("the switch gives no uptime");
    }
    let noticed = cx.baseline.subnet.switches.get(switch.guid).and_then(|known| known.reboot_noticed);
    if noticed.is_some_and(|noticed| cx.snapshot.time.abs_diff(noticed) < cx.span("window").as_secs()) {
        let what = format!(
            "has rebooted: it had been up for {} when it was asked",
            text::span(switch.health.uptime)
        );
        switch
            .report(out, Status::Warning, &what)
            .with("uptime_seconds", switch.health.uptime.as_secs())
            .fix(format!(
                "Check its power feed, supplies and temperature. If the reboot was intended: {}.",
                clear(switch.to_type)
            ));
    }
    Reading::Present(())
}
