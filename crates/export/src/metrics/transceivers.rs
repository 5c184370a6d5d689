//! Pluggable modules.

use fabricwatch_model::Snapshot;
use fabricwatch_model::transceiver::Quantity;

use super::cables::Cable;
use crate::table::Writer;

const OF_MODULE: [(Quantity, &str, &str); 2] = [
    (Quantity::Temperature, "fabric_transceiver_temperature_celsius", "The module's temperature."),
    (Quantity::Voltage, "fabric_transceiver_supply_volts", "The module's supply voltage."),
];
const OF_LANES: [(Quantity, &str, &str); 3] = [
    (Quantity::Bias, "fabric_transceiver_bias_amperes", "A laser's bias current."),
    (Quantity::TransmitPower, "fabric_transceiver_transmit_power_watts", "Optical power sent."),
    (Quantity::ReceivePower, "fabric_transceiver_receive_power_watts", "Optical power received."),
];
const LIMITS: [(Quantity, &str); 3] = [
    (Quantity::Temperature, "fabric_transceiver_temperature_threshold_celsius"),
    (Quantity::TransmitPower, "fabric_transceiver_transmit_power_threshold_watts"),
    (Quantity::ReceivePower, "fabric_transceiver_receive_power_threshold_watts"),
];

pub fn write(out: &mut Writer, snapshot: &Snapshot) {
    let measure = |cable: &Cable, quantity| snapshot.transceiver(cable.name).ok()?.measure(quantity);
    let mut table = super::cables::cables(out, "Transceivers", snapshot);
    table.info(
        "fabric_transceiver_info",
        ["form", "vendor", "part", "serial"],
        "A module or cable.",
        |cable| {
            let module = snapshot.transceiver(cable.name).ok()?;
            Some([module.form, &module.vendor, &module.part, &module.serial].map(str::to_owned))
        },
    );
    for (quantity, name, help) in OF_MODULE {
        table.row(name, help, |cable| measure(cable, quantity)?.values.first().copied());
    }
    for (quantity, name, help) in OF_LANES {
        table.rows(name, ["lane"], help, |cable, out| {
            for (value, lane) in measure(cable, quantity).iter().flat_map(|found| &found.values).zip(1..) {
                out.add([&format!("{lane}")], *value);
            }
        });
    }
    for (quantity, name) in LIMITS {
        table.rows(name, ["threshold"], "The module's own warning and alarm thresholds.", |cable, out| {
            let Some(limits) = measure(cable, quantity).and_then(|found| found.limits) else { return };
            out.add(["low_alarm"], limits.low_alarm);
            out.add(["low_warning"], limits.low_warning);
            out.add(["high_warning"], limits.high_warning);
            out.add(["high_alarm"], limits.high_alarm);
        });
    }
}
