use fabricwatch_model::transceiver::{Measure, Quantity};

use super::cables::{self, Complaint, Port};
use crate::families::links::excesses;
use crate::prelude::*;

pub const CHECK: Check = Check {
    id: "subnet_cable_out_of_range",
    title: "A switch transceiver's temperature or light level is outside its limits",
    severity: Status::Warning,
    about: About::Other,
    main_source: sources::SWITCHES,
    other_sources: super::TOPOLOGY,
    hold: Duration::ZERO,
    explained_by: &["subnet_link_down"],
    settings: &[],
    runbook: Runbook {
        meaning: "A transceiver in a switch is too hot or too cold, or its light is too weak or too \
            strong. An optical module or active cable measures its temperature and its light, and it \
            stores its maker's alarm limits for them.\n\n\
            It is reported when a reading is outside one of those limits. fabricwatch adds no threshold of \
            its own.\n\n\
            Passive copper cables measure nothing. Light is checked only while the link is up, and not on \
            lanes below -30 dBm, which are unused.",
        impact: "Bit errors rise, and the link may start to flap or go down.",
        diagnose: "fabricwatch sweep --switches --verbose   # every cable's readings\n\
            mlxlink -d lid-LID -p PORT -m            # NVIDIA: the same, with the limits",
        fix: "- **Weak received light:** clean and reseat both connectors. If that does not help, check \
            the fibre and the module at the far end.\n\
            - **Weak transmitted light:** replace the module. The finding gives its serial number.\n\
            - **Too hot:** check the switch's fans, and the airflow over the module's cage.",
    },
    skip_reason: super::IDLE,
    observe: None,
    judge: |cx, out| {
        cables::each_port(cx, out, "has a module out of range", "no module is past its own limits", judge)
    },
};

fn judge(_: &Context, port: Port, _: &str) -> Reading<Option<Complaint>> {
    port.said.cable.as_ref().and_then(|cable| {
        // A module without a link may dim its lasers. The sweep and the switch were asked at different times.
        let is_lit = port.link().is_some() && !port.said.signal.is_absent();
        let is_meaningful = |measure: &&Measure| match measure.quantity {
            Quantity::Temperature => measure.values.iter().any(|celsius| *celsius != 0.0),
            Quantity::ReceivePower | Quantity::TransmitPower => is_lit,
            Quantity::Voltage | Quantity::Bias => false,
        };
        let limited = cable.module.measures.iter().filter(|measure| measure.limits.is_some());
        let judged = Vec::from_iter(limited.clone().filter(is_meaningful));
        let faults = Vec::from_iter(judged.iter().flat_map(|measure| excesses(measure)));
        if let Some((_, remedy)) = faults.first() {
            let what = Vec::from_iter(faults.iter().map(|(fault, _)| fault.as_str())).join(", and ");
            Reading::Present(Some(Complaint { what, remedy: (*remedy).into() }))
        } else if !is_lit && limited.clone().any(|measure| measure.quantity == Quantity::ReceivePower) {
            Reading::absent("light is not checked without a link")
        } else if judged.is_empty() && !cable.module.measures.is_empty() {
            Reading::absent("the module gives no limits")
        } else {
            Reading::Present(None)
        }
    })
}
