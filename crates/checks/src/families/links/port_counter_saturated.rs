use fabricwatch_model::counters::{is_traffic, pma_limit, saturated};
use fabricwatch_model::platform::drivers::{KnownDriver, is_routine};

use crate::prelude::*;

pub const CHECK: Check = Check {
    id: "port_counter_saturated",
    title: "An error counter is full, so new errors no longer show",
    severity: Status::Warning,
    about: About::OwnLink,
    main_source: sources::PORT_DETAILS,
    other_sources: &[sources::PORTS],
    hold: Duration::ZERO,
    explained_by: &["device_missing", "port_down", "port_error_rate", "port_flapping"],
    settings: &[],
    runbook: Runbook {
        meaning: "One of the port's error counters is full. InfiniBand's error counters have only 4, 8 or \
            16 bits, and they stay at their maximum once they reach it.\n\n\
            It is only a note for counters that fill up in normal use: `port_xmit_wait`, the traffic \
            counters, and Omni-Path's counts of link replays and recoveries.",
        impact: "The port has had many errors, and new ones cannot be seen. Its graphs are flat, and look \
            healthy.",
        diagnose: "grep . /sys/class/infiniband/DEVICE/ports/PORT/counters/*",
        fix: "1. Write down the values of the counters.\n\
            2. As root, reset them with `perfquery -R -C DEVICE -P PORT`. fabricwatch never resets a \
            counter itself.\n\n\
            If they rise again, `port_error_rate` or `port_flapping` will report it.",
    },
    skip_reason: super::NO_PORT,
    observe: None,
    judge,
};

fn judge(cx: &Context, out: &mut Verdicts) {
    for view in cx.physical_ports(out) {
        let Some(pma) = out.need(view, view.port.pma.as_ref()) else { continue };
        let (harmless, errors): (Vec<_>, Vec<_>) = saturated(pma)
            .partition(|name| is_traffic(name) || *name == "port_xmit_wait" || is_routine(view.device, name));
        let stuck = |names: &[&str]| {
            let values: Vec<_> =
                names.iter().map(|name| format!("{name} at {}", pma.get(name).unwrap_or_default())).collect();
            format!("The counter is full, so new errors no longer show: {}", values.join(", "))
        };
        let in_use = view.port.has_link() || cx.baseline.port(view).is_some_and(|port| port.was_active);
        if !errors.is_empty() && in_use {
            let remedy = format!(
                "Reset the counters with `{}`, and watch whether they rise again.",
                reset_command(view)
            );
            out.warning(view, stuck(&errors)).with("counters", errors).fix(remedy);
        } else if let Some((_, reason)) = pma.failed.iter().find(|(name, _)| pma_limit(name, pma).is_some()) {
            match pma.values.is_empty() {
                true => _ = out.unknown(view, reason),
                false => out.skip(view, reason),
            }
        } else if errors.len() + harmless.len() > 0 {
            out.note(view, stuck(&[errors, harmless].concat()));
        } else {
            out.ok(view, "No counter is full");
        }
    }
}

fn reset_command(view: PortView<'_>) -> String {
    match KnownDriver::of_device(view.device).and_then(|driver| driver.reset_tool) {
        Some(tool) => tool.into(),
        None => format!("perfquery -R -C {} -P {}", shell(&view.device.name), view.port.number),
    }
}
