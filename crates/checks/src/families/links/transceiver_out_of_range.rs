use fabricwatch_model::interface::Interface;
use fabricwatch_model::transceiver::{Measure, Quantity};

use crate::prelude::*;

pub const CHECK: Check = Check {
    id: "transceiver_out_of_range",
    title: "A transceiver's temperature or light level is outside its limits",
    severity: Status::Warning,
    about: About::Other,
    main_source: sources::TRANSCEIVER,
    other_sources: &[sources::PORTS],
    hold: Duration::ZERO,
    explained_by: &["port_down"],
    settings: &[],
    runbook: Runbook {
        meaning: "A transceiver is too hot or too cold, or its light is too weak or too strong. An optical \
            module measures its temperature and the light that it sends and receives, and it stores its \
            maker's limits for them.\n\n\
            It is reported when a reading is outside the maker's warning limit.\n\n\
            Lanes below -30 dBm are not checked. No receiver works at that level, so either the lane is \
            unused, or the link is down and is reported as such.",
        impact: "Bit errors rise, and the link may start to flap or go down.",
        diagnose: "ethtool -m INTERFACE                        # readings and thresholds\n\
            ethtool -S INTERFACE | grep -E 'corrected|symbol|crc'",
        fix: "- **Weak received light:** clean and reseat both connectors. If that does not help, check \
            the fibre and the module at the far end.\n\
            - **Weak transmitted light:** replace this module.\n\
            - **Too hot:** check the airflow over the module's cage.",
    },
    skip_reason: "no Ethernet port",
    observe: None,
    judge,
};

/// -30 dBm. No receiver works near it, and an unlit lane reads less.
const DARK_WATTS: f64 = 1e-6;

fn judge(cx: &Context, out: &mut Verdicts) {
    for (name, view) in cx.snapshot.cables() {
        let subject = Subject::on(Kind::Interface, name, Some(view));
        let Some(module) = out.need(&subject, cx.snapshot.transceiver(name)) else { continue };
        let title = format!("{} {} {}", module.vendor, module.part, module.form);
        let judged =
            Vec::from_iter(module.measures.iter().filter(|m| is_meaningful(m, cx.snapshot.interface(name))));
        let faults = Vec::from_iter(judged.iter().flat_map(|measure| excesses(measure)));
        if let Some((_, remedy)) = faults.first() {
            let each = Vec::from_iter(faults.iter().map(|(fault, _)| fault.as_str()));
            out.warning(&subject, format!("{title}: {}", each.join("; ")))
                .with("serial", module.serial.as_str())
                .fix(*remedy);
        } else if module.measures.is_empty() {
            out.ok(&subject, format!("{title} measures nothing, as is usual for copper"));
        } else if judged.is_empty() {
            out.skip(&subject, "the module gives no thresholds");
        } else {
            out.ok(&subject, format!("{title} is within its thresholds"));
        }
    }
}

/// A module whose link is turned off may dim its lasers or stop measuring light.
fn is_meaningful(measure: &Measure, interface: Option<&Interface>) -> bool {
    let is = |flag: fn(&Interface) -> &Reading<bool>| interface.and_then(|i| flag(i).value()) == Some(true);
    measure.limits.is_some()
        && match measure.quantity {
            Quantity::Temperature => true,
            Quantity::ReceivePower => is(|interface| &interface.up),
            Quantity::TransmitPower => is(|interface| &interface.carrier),
            Quantity::Voltage | Quantity::Bias => false,
        }
}

/// Each reading that is past a limit, and what to do about it.
pub fn excesses(measure: &Measure) -> impl Iterator<Item = (String, &'static str)> {
    let is_light = measure.quantity != Quantity::Temperature;
    let show = move |value: f64| match is_light {
        true => format!("{:.1} dBm", 10.0 * (value * 1e3).log10()),
        false => format!("{value:.1} °C"),
    };
    measure.values.iter().zip(1..).filter_map(move |(&value, lane)| {
        let limits = measure.limits.filter(|_| !is_light || value > DARK_WATTS)?;
        let (side, level, limit) = match value {
            _ if value < limits.low_alarm => ("below", "alarm", limits.low_alarm),
            _ if value < limits.low_warning => ("below", "warning", limits.low_warning),
            _ if value > limits.high_alarm => ("above", "alarm", limits.high_alarm),
            _ if value > limits.high_warning => ("above", "warning", limits.high_warning),
            _ => return None,
        };
        let (what, remedy) = match (measure.quantity, side) {
            (Quantity::ReceivePower, "below") => (format!("lane {lane} receives"), "Clean and reseat both connectors, then check the fibre and the far module."),
            (Quantity::ReceivePower, _) => (format!("lane {lane} receives"), "The far module is too strong for this fibre: fit an attenuator or a module of shorter reach."),
            (Quantity::TransmitPower, _) => (format!("lane {lane} sends"), "Replace the module."),
            (_, "below") => ("its temperature is".into(), "The module is too cold. If the room is not, its sensor is faulty: replace the module."),
            _ => ("its temperature is".into(), "Check the fans and the airflow over the cage."),
        };
        Some((format!("{what} {}, {side} its {level} limit of {}", show(value), show(limit)), remedy))
    })
}
