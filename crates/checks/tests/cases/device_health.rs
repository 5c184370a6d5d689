//! What a driver says about its adapter: devlink and temperatures in `device_fault`, and the reason in `port_down`.

use fabricwatch_model::health::LinkDownReason;
use fabricwatch_simhost::Health;

use crate::bench::*;

const FAULT: &str = "device_fault";
const DEVICE: &str = "mlx5_0";

/// Two cards, watched by a daemon that may not read the kernel log.
fn unprivileged() -> Bench {
    let mut host = infiniband(2);
    host.adapters.iter_mut().for_each(|adapter| adapter.health = Health::mlx5());
    let mut bench = Bench::new(host);
    bench.put("/dev/kmsg", Node::Error(1));
    bench
}

fn report_error<'a>(bench: &'a mut Bench, name: &str, recovers: bool) -> &'a mut Bench {
    let reporter = bench.host.adapters[0].health.reporter(name);
    reporter.errors += 1;
    reporter.recoveries += u64::from(recovers);
    reporter.failed = !recovers;
    bench
}

fn heat(bench: &mut Bench, sensor: usize, celsius: f64) -> &mut Bench {
    bench.edit(|host| host.adapters[0].health.sensors[sensor].1 = celsius).after_files()
}

#[test]
fn a_reporter_that_has_not_recovered_is_critical_at_first_sight_and_until_it_does() {
    for (name, words, handle) in [
        ("fw_fatal", "The firmware failed", "pci/0000:11:00.0"),
        ("tx", "A transmit queue failed", "auxiliary/mlx5_core.eth.0/65535"),
    ] {
        let command = format!("`devlink health recover {handle} reporter {name}`");
        report_error(&mut unprivileged(), name, false)
            .once()
            .is(FAULT, DEVICE, Critical)
            .says(words)
            .advises(&command);
        let mut bench = unprivileged();
        report_error(&mut bench, name, false).poll().after(48 * HOUR).only(&["device_fault mlx5_0"]);
        bench.edit(|host| host.adapters[0].health.reporter(name).failed = false).after_files().quiet();
    }
}

#[test]
fn old_totals_are_no_fault_and_a_new_error_stands_for_a_while() {
    for (name, status) in [("fw_fatal", Critical), ("rx", Warning)] {
        let mut bench = unprivileged();
        report_error(&mut bench, name, true)
            .poll()
            .after_files()
            .quiet()
            .is(FAULT, DEVICE, Ok)
            .says("log was not read");
        report_error(&mut bench, name, true)
            .after_files()
            .is(FAULT, DEVICE, status)
            .says("1 error")
            .says("recovered");
        bench.run(8, 60, |_| {}).only(&["device_fault mlx5_0"]).run(3, 60, |_| {}).quiet();
    }
}

#[test]
fn a_new_error_outlasts_a_restart_and_can_be_cleared() {
    let mut bench = unprivileged();
    report_error(bench.poll(), "fw_fatal", true).after_files().stop().poll().is(FAULT, DEVICE, Critical);
    let (engine, snapshot) = bench.engine();
    let (outcome, _) = engine.amend(snapshot, &fabricwatch_checks::Amendment::Clear(DEVICE.into()), "root");
    assert_eq!(outcome.unwrap().ended.len(), 1);
    bench.after_files().quiet();
}

#[test]
fn a_reporter_without_a_way_to_recover_is_a_fault_only_with_a_further_sign() {
    let mut bench = unprivileged();
    report_error(&mut bench, "fw", false).poll().quiet().is(FAULT, DEVICE, Ok).note();
    report_error(&mut bench, "fw", false).after_files().is(FAULT, DEVICE, Critical);
    bench.run(11, 60, |_| {}).quiet();
    bench.put("mlx5_0/ports/1/state", EIO).poll().is(FAULT, DEVICE, Critical).says("has not recovered");
}

#[test]
fn a_reloaded_driver_starts_its_counts_again() {
    let mut bench = unprivileged();
    report_error(&mut bench, "fw_fatal", true).poll().after_files();
    bench.edit(|host| host.adapters[0].health = Health::mlx5()).run(3, 60, |_| {}).quiet();
}

#[test]
fn only_the_source_that_showed_a_fault_can_end_it() {
    let mut bench = unprivileged();
    report_error(&mut bench, "fw_fatal", false).poll().mend().remove("devlink-health");
    bench.settle().is(FAULT, DEVICE, Critical).unconfirmed();

    let mut bench = unprivileged();
    bench.mend().poll().host.say(format!("mlx5_core {CARD}: TX timeout detected"));
    bench.poll().put("/dev/kmsg", Node::Error(1)).settle().is(FAULT, DEVICE, Critical).unconfirmed();
}

#[test]
fn what_cannot_be_read_is_unknown() {
    for (part, node) in [("devlink-health", EIO), ("devlink-health", file("nonsense")), ("temp1_input", EIO)]
    {
        unprivileged().put(part, node).once().is(FAULT, DEVICE, Unknown);
    }
    unprivileged().put("temp2_input", EIO).once().quiet();
}

#[test]
fn the_chip_is_judged_by_its_own_limit_and_must_cool_a_little() {
    let mut bench = unprivileged();
    heat(&mut bench, 0, 99.0).quiet();
    heat(&mut bench, 0, 100.0).is(FAULT, DEVICE, Warning).says("100 °C, and is close to its limit of 105 °C");
    heat(&mut bench, 0, 105.0).is(FAULT, DEVICE, Critical).advises("airflow");
    heat(&mut bench, 0, 104.0).is(FAULT, DEVICE, Critical);
    heat(&mut bench, 0, 99.0).is(FAULT, DEVICE, Warning);
    heat(&mut bench, 0, 97.0).quiet();
}

#[test]
fn a_transceiver_is_a_warning_only_at_its_limit() {
    let mut bench = unprivileged();
    heat(&mut bench, 1, 74.0).quiet();
    heat(&mut bench, 1, 80.0).is(FAULT, DEVICE, Warning).says("The transceiver is at 80 °C");
}

#[test]
fn a_sensor_without_a_limit_or_below_freezing_is_no_fault() {
    let mut bench = unprivileged();
    bench.host.adapters[0].health.sensors =
        vec![("asic".into(), 8190.0, 105.0), ("sensor1".into(), 70.0, 0.0)];
    bench.once().quiet();
}

#[test]
fn a_port_that_is_down_gives_the_drivers_reason() {
    let down = |reason| {
        let mut host = roce();
        host.port(0).state = State::Down;
        host.interface(0).carrier = false;
        host.roce.cable("ens0np0").down_reason = reason;
        Bench::new(host).once().is("port_down", PORT, Critical)
    };
    let because = |state, detail| down(Some(LinkDownReason { state, detail }));
    because(4, 0).says("the driver says that no cable is plugged in").advises("Plug the cable in");
    because(0, 5).says("different FEC modes").does_not_advise("Reseat");
    because(3, 99).says("the signal is too poor");
    assert_eq!(because(99, 0).0, down(None).0);
}
