//! What drivers say about their own adapters.

use fabricwatch_model::Snapshot;
use fabricwatch_model::ethernet::Stat;
use fabricwatch_model::health::{Reporters, Temperatures};

use crate::table::Writer;

pub fn write(out: &mut Writer, snapshot: &Snapshot) {
    let devices = || snapshot.devices.iter().map(|device| &device.name);

    let reporters = devices().flat_map(|device| {
        let found = snapshot.samples.read::<Reporters>(device).ok();
        found.into_iter().flat_map(|all| &all.0).map(move |reporter| (device, reporter))
    });
    let labels = ["device", "handle", "reporter"];
    let mut table = out.table("devlink health reporters", labels, reporters, |(device, reporter)| {
        [device.to_string(), reporter.handle.clone(), reporter.name.clone()]
    });
    table.row(
        "fabric_device_reporter_healthy",
        "1 if the devlink health reporter is healthy.",
        |(_, reporter)| !reporter.failed,
    );
    table.row(
        "fabric_device_reporter_errors_total",
        "Errors that the devlink health reporter has reported.",
        |(_, reporter)| reporter.errors,
    );
    table.row(
        "fabric_device_reporter_recoveries_total",
        "Recoveries that the devlink health reporter has made.",
        |(_, reporter)| reporter.recoveries,
    );

    let sensors = devices().flat_map(|device| {
        let found = snapshot.samples.read::<Temperatures>(device).ok();
        found.into_iter().flat_map(|all| &all.0).map(move |(name, sensor)| (device, name, sensor))
    });
    let mut table = out.table("Adapter temperatures", ["device", "sensor"], sensors, |(device, name, _)| {
        [device.to_string(), name.to_string()]
    });
    table.row("fabric_device_temperature_celsius", "A sensor's temperature.", |(.., sensor)| sensor.celsius);
    table.row(
        "fabric_device_temperature_limit_celsius",
        "The adapter's own critical temperature.",
        |(.., sensor)| sensor.limit,
    );

    let ports =
        snapshot.ports().filter_map(|view| Some((view, snapshot.ipoib_statistics(view)?.reading.ok()?)));
    let mut table = out.table("FEC on InfiniBand", ["device", "port"], ports, |(view, _)| {
        [view.device.name.clone(), view.port.number.to_string()]
    });
    table.row("fabric_port_fec_corrections_total", "Bits that FEC repaired.", |(_, statistics)| {
        statistics.0.get(Stat::CorrectedBits)
    });
    table.row(
        "fabric_port_fec_uncorrected_total",
        "Symbol errors that FEC did not repair.",
        |(_, statistics)| statistics.0.get(Stat::SymbolErrors),
    );
}
