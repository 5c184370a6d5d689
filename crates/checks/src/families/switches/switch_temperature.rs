use fabricwatch_model::subnet::switch::Temperature;

use super::round::{self, Switch};
use crate::prelude::*;

pub const CHECK: Check = Check {
    id: "switch_temperature",
    title: "A switch is near or past its own temperature limit",
    severity: Status::Critical,
    about: About::Other,
    main_source: sources::SWITCHES,
    other_sources: super::TOPOLOGY,
    hold: Duration::ZERO,
    explained_by: &[],
    settings: &[Setting::number(
        "margin",
        10.0,
        "how many °C below the switch's own limit the warning starts. In ibswinfo's example, an MQM8790 \
         has its two limits this far apart, at 95 and 105 °C.",
    )],
    runbook: Runbook {
        meaning: "The switch is too hot. The limits come from the switch itself.\n\n\
            - It is critical when the switch's chip has reached its limit.\n\
            - It is a warning when the chip is within `margin` of its limit, or when another sensor has \
            reached its limit.\n\n\
            The fault ends once the temperature is 2 °C below the point where it began. A sensor that \
            reads 0, or that has no limit, is not checked.",
        impact: "A switch that overheats shuts down, and all its links go down.",
        diagnose: "fabricwatch sweep --switches   # its fans, and whether its neighbours are hot too",
        fix: "1. If several switches are hot, check the room's cooling.\n\
            2. If only one is, look for a failed fan, a blocked air intake or an open slot.\n\
            3. Check that the switch's airflow runs in the same direction as that of the rack.",
    },
    skip_reason: super::IDLE,
    observe: None,
    judge: |cx, out| round::each_switch(cx, out, "all are well below their temperature limits", judge),
};

const CHIP: u16 = 0;
/// In °C. It keeps a reading that wavers at a limit from raising a new alert each time.
const HYSTERESIS: f64 = 2.0;

fn judge(cx: &Context, out: &mut Verdicts, switch: Switch) -> Reading<()> {
    switch.health.temperatures.as_ref().and_then(|sensors| {
        let standing = cx.standing(&switch.subject().name).map(|fault| fault.status);
        let judged = sensors.iter().filter_map(|sensor| {
            let limit = sensor.high_limit_celsius.filter(|limit| *limit > 0.0)?;
            Some((status(cx, sensor, limit, standing), sensor, limit))
        });
        let worst = judged.clone().max_by_key(|(status, sensor, _)| (*status, sensor.sensor == CHIP));
        if let Some((status, sensor, limit)) = worst.filter(|(status, ..)| status.is_fault()) {
            let place =
                if sensor.sensor == CHIP { "its chip".into() } else { format!("sensor {}", sensor.sensor) };
            let what =
                format!("is hot: {place} is at {:.0} °C, and its own limit is {limit:.0} °C", sensor.celsius);
            switch
                .report(out, status, &what)
                .with("celsius", sensor.celsius)
                .with("limit_celsius", limit)
                .fix("Check the switch's fans, its air intake and the room's cooling.");
        } else if !judged.clone().any(|(_, sensor, _)| sensor.sensor == CHIP) {
            return Reading::absent("the switch gives no temperature or no limit for its chip");
        }
        Reading::Present(())
    })
}

fn status(cx: &Context, sensor: &Temperature, limit: f64, standing: Option<Status>) -> Status {
    let reaches = |status, threshold| {
        sensor.celsius >= threshold || standing >= Some(status) && sensor.celsius > threshold - HYSTERESIS
    };
    let is_chip = sensor.sensor == CHIP;
    if is_chip && reaches(Status::Critical, limit) {
        Status::Critical
    } else if reaches(Status::Warning, if is_chip { limit - cx.number("margin") } else { limit }) {
        Status::Warning
    } else {
        Status::Ok
    }
}
