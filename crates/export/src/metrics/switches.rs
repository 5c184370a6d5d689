//! What InfiniBand switches say of themselves and of their cables. docs/switches.md has the series budget.

use fabricwatch_model::subnet::switch::{FanSpeed, Signal, SwitchHealth, SwitchPort, SwitchSurvey};
use fabricwatch_model::subnet::{End, Node, Topology};
use fabricwatch_model::transceiver::Quantity;
use fabricwatch_model::{Reading, Snapshot};

use crate::table::Writer;

pub fn write(out: &mut Writer, snapshot: &Snapshot, link_budget: usize) {
    let sweeps = &snapshot.subnet;
    let surveys = sweeps.switches.get().into_iter().flatten();
    let surveys: Vec<_> = surveys
        .filter_map(|survey| {
            Some((sweeps.latest.get()?.iter().find(|subnet| subnet.name() == survey.subnet)?, survey))
        })
        .collect();
    let mut table = out.table("Switch surveys", ["subnet"], &surveys, |(_, survey)| [survey.subnet.clone()]);
    table.row("fabric_subnet_survey_age_seconds", "Time since the switches were last asked.", |_| {
        snapshot.now.saturating_sub(sweeps.switches.at)
    });
    switches(out, &surveys);
    cables(out, &surveys, link_budget);
}

struct Switch<'a> {
    subnet: &'a str,
    node: &'a Node,
    health: &'a Reading<SwitchHealth>,
}

impl Switch<'_> {
    fn parts<T>(&self, list: fn(&SwitchHealth) -> &Reading<Vec<T>>) -> &[T] {
        self.health.get().and_then(|health| list(health).get()).map_or(&[], Vec::as_slice)
    }
}

/// A switch that the last sweep did not reach has no series, however well it was when it was asked.
fn switches(out: &mut Writer, surveys: &[(&Topology, &SwitchSurvey)]) {
    let switches = surveys.iter().flat_map(|(subnet, survey)| {
        survey.switches.iter().filter_map(|switch| {
            Some(Switch { subnet: &survey.subnet, node: subnet.node(switch.guid)?, health: &switch.health })
        })
    });
    let mut table = out.table("Switch health", ["subnet", "guid", "name"], switches, |switch| {
        [switch.subnet.to_owned(), switch.node.guid.to_string(), switch.node.name.clone()]
    });
    table.row(
        "fabric_subnet_switch_answered",
        "1 if the switch answered, 0 if it did not. Absent if it was skipped.",
        |switch| (!switch.health.is_absent()).then(|| switch.health.get().is_some()),
    );
    let labels = ["product", "part", "serial", "psid", "firmware"];
    table.info("fabric_subnet_switch_info", labels, "The switch's identity and firmware.", |switch| {
        let health = switch.health.get()?;
        let product = health.product.get().cloned().unwrap_or_default();
        Some([
            product.name,
            product.part_number,
            product.serial_number,
            health.psid.clone(),
            health.firmware.clone(),
        ])
    });
    table.row(
        "fabric_subnet_switch_uptime_seconds",
        "The switch's uptime when it was last asked.",
        |switch| switch.health.get().map(|health| health.uptime),
    );

    table.rows("fabric_subnet_switch_fan_speed_rpm", ["fan"], "A fan's speed.", |switch, out| {
        for fan in switch.parts(|health| &health.fans) {
            out.add([&fan.number.to_string()], fan.rpm);
        }
    });
    table.rows(
        "fabric_subnet_switch_fan_ok",
        ["fan"],
        "1 if the switch reports that the fan's speed is in range.",
        |switch, out| {
            for fan in switch.parts(|health| &health.fans) {
                out.add([&fan.number.to_string()], fan.speed.map(|speed| speed == FanSpeed::InRange));
            }
        },
    );

    table.rows(
        "fabric_subnet_switch_supply_ok",
        ["supply"],
        "1 if a supply delivers power.",
        |switch, out| {
            for supply in switch.parts(|health| &health.supplies) {
                out.add([&supply.number.to_string()], supply.delivers);
            }
        },
    );
    table.rows(
        "fabric_subnet_switch_supply_fan_ok",
        ["supply"],
        "1 if the power supply's fan works.",
        |switch, out| {
            for supply in switch.parts(|health| &health.supplies) {
                out.add([&supply.number.to_string()], supply.fan_works);
            }
        },
    );
    table.rows(
        "fabric_subnet_switch_supply_power_watts",
        ["supply"],
        "The power supply's load.",
        |switch, out| {
            for supply in switch.parts(|health| &health.supplies) {
                out.add([&supply.number.to_string()], supply.watts);
            }
        },
    );

    table.rows(
        "fabric_subnet_switch_temperature_celsius",
        ["sensor"],
        "A temperature in the switch. Sensor 0 is the switch chip.",
        |switch, out| {
            for temperature in switch.parts(|health| &health.temperatures) {
                out.add([&temperature.sensor.to_string()], temperature.celsius);
            }
        },
    );
    let name = "fabric_subnet_switch_temperature_limit_celsius";
    table.rows(name, ["sensor"], "The switch's own upper temperature limit.", |switch, out| {
        for temperature in switch.parts(|health| &health.temperatures) {
            out.add([&temperature.sensor.to_string()], temperature.high_limit_celsius);
        }
    });
}

/// An end of a link that is in a switch.
struct CableEnd<'a> {
    subnet: &'a str,
    /// The link's near end, by which all of its series are known.
    link: End,
    end: &'static str,
    port: &'a SwitchPort,
}

impl CableEnd<'_> {
    fn signal(&self) -> Option<&Signal> {
        self.port.signal.get()
    }
}

fn cables(out: &mut Writer, surveys: &[(&Topology, &SwitchSurvey)], budget: usize) {
    let mut ends = Vec::new();
    for (subnet, survey) in surveys {
        for (_, link) in super::subnet::within_budget(subnet, budget) {
            for (end, at) in ["near", "far"].into_iter().zip(link.ends) {
                let port =
                    survey.switch(at.node.guid).and_then(|switch| switch.health.get()?.port(at.port.number));
                ends.extend(port.map(|port| CableEnd {
                    subnet: &survey.subnet,
                    link: link.ends[0].end(),
                    end,
                    port,
                }));
            }
        }
    }
    let mut table = out.table("Subnet cables", ["subnet", "guid", "port", "end"], ends, |at| {
        [at.subnet.to_owned(), at.link.guid.to_string(), at.link.port.to_string(), at.end.to_owned()]
    });
    let labels = ["panel_port", "kind", "vendor", "part", "serial"];
    table.info("fabric_subnet_cable_info", labels, "What is plugged in at an end of a link.", |at| {
        let cable = at.port.cable.get()?;
        let module = &cable.module;
        Some([&at.port.label, cable.kind, &module.vendor, &module.part, &module.serial].map(str::to_owned))
    });
    table.row("fabric_subnet_cable_temperature_celsius", "The module's temperature.", |at| {
        at.port.cable.get()?.module.measure(Quantity::Temperature)?.values.first().copied()
    });
    table.row(
        "fabric_subnet_cable_receive_power_watts",
        "Optical power received on the weakest lane that is in use.",
        |at| at.port.cable.get()?.module.weakest_light(),
    );
    table.row("fabric_subnet_cable_effective_errors_total", "Errors that FEC could not correct.", |at| {
        at.signal().map(|signal| signal.effective_errors)
    });
    table.row(
        "fabric_subnet_cable_symbol_errors_total",
        "Errors that remained after link-level retransmission.",
        |at| at.signal().map(|signal| signal.symbol_errors),
    );
    let help = "The bit error ratio: raw before FEC, effective after it, symbol after retransmission.";
    table.rows("fabric_subnet_cable_error_ratio", ["stage"], help, |at, out| {
        let Some(signal) = at.signal() else { return };
        out.add(["raw"], signal.raw_error_ratio);
        out.add(["effective"], signal.effective_error_ratio);
        out.add(["symbol"], signal.symbol_error_ratio);
    });
}
