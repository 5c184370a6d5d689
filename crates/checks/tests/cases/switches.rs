//! Switches and cables: each check fires, stays quiet on its lookalikes, and says when it cannot tell.

use fabricwatch_checks::switches::CHECKS;
use fabricwatch_checks::{Amendment, Mode};
use fabricwatch_model::Reading::{self, Present};
use fabricwatch_model::subnet::switch::*;
use fabricwatch_model::subnet::{Counter, Guid, Speed, Topology};
use fabricwatch_model::transceiver::{Limits, Measure, Quantity, Transceiver};

use crate::bench::{Bench, Critical, Duration, Ok, Unknown, Warning, infiniband};
use crate::subnet::{LINK, subnet, without};

const FIRST: &str = "0x0000000000000001";
const UPLINK: &str = "0x0000000000000001/4";
const SUBNET: &str = "mlx5_0/1";
const SIGNAL: &str = "subnet_link_signal";
const CABLE: &str = "subnet_cable_out_of_range";
const DAY: u64 = 86_400;

fn cable(serial: String) -> Cable {
    let measure = |quantity, values: &[f64], low, high| Measure {
        quantity,
        values: values.into(),
        limits: Some(Limits { low_alarm: low, low_warning: low, high_warning: high, high_alarm: high }),
    };
    let measures = vec![
        measure(Quantity::Temperature, &[45.0], -10.0, 80.0),
        measure(Quantity::ReceivePower, &[1e-3; 4], 1e-4, 3e-3),
    ];
    let module = Transceiver { form: "QSFP", vendor: "Acme".into(), part: "AOC-3".into(), serial, measures };
    Cable { kind: "optical module", module }
}

fn healthy(guid: u64) -> SwitchHealth {
    let fan = |number| Fan {
        number,
        rpm: Some(5400),
        limits_rpm: Some((4000, 13000)),
        speed: Some(FanSpeed::InRange),
    };
    let supply = |number| Supply {
        number,
        delivers: true,
        serial_number: format!("PS{guid}{number}"),
        ..Supply::default()
    };
    let port = |number| SwitchPort {
        number,
        label: format!("{number}/1"),
        cable: Present(cable(format!("C{guid}{number}"))),
        signal: Present(Signal { since_cleared: Duration::from_secs(30 * DAY), ..Signal::default() }),
        ..SwitchPort::default()
    };
    SwitchHealth {
        psid: "MT_0000000063".into(),
        firmware: "27.2010.3118".into(),
        uptime: Duration::from_secs(30 * DAY),
        product: Present(Product { serial_number: format!("SW{guid}"), ..Product::default() }),
        fans: Present(vec![fan(1), fan(2)]),
        supplies: Present(vec![supply(1), supply(2)]),
        temperatures: Present(vec![Temperature {
            celsius: 53.0,
            high_limit_celsius: Some(105.0),
            ..Temperature::default()
        }]),
        ports: (1..=5).map(port).collect(),
    }
}

fn value<T>(reading: &mut Reading<T>) -> &mut T {
    let Present(value) = reading else { panic!("it has no value") };
    value
}

fn daemon() -> Bench {
    let mut bench = Bench::new(infiniband(0));
    let switches = [1, 2].map(|guid| SurveyedSwitch { guid: Guid(guid), health: Present(healthy(guid)) });
    bench.switches =
        Some(SwitchSurvey { subnet: SUBNET.into(), switches: switches.into(), ..Default::default() });
    bench
}

fn single() -> Bench {
    let mut bench = daemon();
    bench.mode = Mode::Once;
    bench
}

impl Bench {
    fn answer(&mut self, index: usize) -> &mut Reading<SwitchHealth> {
        &mut self.switches.as_mut().unwrap().switches[index].health
    }

    /// Five minutes pass, with a lasting change to the first switch.
    fn ask(&mut self, change: impl FnOnce(&mut SwitchHealth)) -> &mut Self {
        change(value(self.answer(0)));
        self.ask_after(300, subnet())
    }

    /// A single sweep has only what the state file kept of the one before.
    fn ask_after(&mut self, seconds: u64, subnet: Topology) -> &mut Self {
        if matches!(self.mode, Mode::Once) {
            self.stop();
        }
        for switch in &mut self.switches.as_mut().unwrap().switches {
            if let Present(health) = &mut switch.health {
                health.uptime += Duration::from_secs(seconds);
            }
        }
        self.swept(seconds, Present(subnet))
    }

    fn ask_again(&mut self) -> &mut Self {
        self.ask_after(300, subnet())
    }

    fn amended(&mut self, amendment: Amendment) -> &mut Self {
        let (engine, snapshot) = self.engine();
        assert!(!engine.amend(snapshot, &amendment, "root").0.unwrap().changes.is_empty());
        self.poll()
    }

    #[track_caller]
    fn skipped_by_name(&mut self, check: &str, subject: &str, reason: &str) -> &mut Self {
        let skipped = Vec::from_iter(self.report().skipped.iter().filter(|skipped| skipped.check == check));
        let is_it = |skip: &&fabricwatch_model::report::Skipped| {
            skip.reason.contains(reason) && skip.subjects.iter().any(|name| name == subject)
        };
        assert!(skipped.iter().any(is_it), "{skipped:?}");
        self
    }
}

fn slow_fan(switch: &mut SwitchHealth) {
    let fan = &mut value(&mut switch.fans)[1];
    (fan.rpm, fan.speed) = (Some(900), Some(FanSpeed::TooSlow));
}

fn errors(port: usize, count: u64) -> impl Fn(&mut SwitchHealth) {
    move |switch| value(&mut switch.ports[port - 1].signal).symbol_errors += count
}

fn light(port: usize, watts: f64) -> impl Fn(&mut SwitchHealth) {
    move |switch| value(&mut switch.ports[port - 1].cable).module.measures[1].values[2] = watts
}

#[test]
fn silence_is_neither_health_nor_a_fault() {
    for mut bench in [daemon(), single()] {
        bench.ask_again().quiet();
        CHECKS.iter().for_each(|check| _ = bench.is(check.id, SUBNET, Ok).says("2 of 2 switches checked"));
        *bench.answer(0) = Reading::failed("it does not answer");
        bench.ask_again().quiet();
        for check in CHECKS {
            bench.skipped_by_name(check.id, FIRST, "does not answer").is(check.id, SUBNET, Ok).says("1 of 2");
        }
        *bench.answer(1) = Reading::absent("its model is not known");
        bench.ask_again().pages(&[]);
        CHECKS.iter().for_each(|check| _ = bench.is(check.id, SUBNET, Unknown).says("0 of 2"));
        *bench.answer(0) = Reading::absent("its model is not known");
        bench.ask_again();
        CHECKS.iter().for_each(|check| _ = bench.skips(check.id, "not known"));
    }
}

#[test]
fn a_fault_stands_while_its_switch_or_register_is_silent_or_gone() {
    let mut bench = daemon();
    bench.ask(slow_fan).ask(light(2, 5e-5)).ask(|switch| {
        switch.fans = Reading::failed("no answer");
        switch.ports[1].cable = Reading::failed("no answer");
    });
    let stand = |bench: &mut Bench| {
        bench.is("switch_fan", FIRST, Warning).unconfirmed();
        bench.is(CABLE, LINK, Warning).unconfirmed();
    };
    stand(&mut bench);
    *bench.answer(0) = Reading::failed("it does not answer");
    stand(bench.ask_again());
    stand(bench.swept(300, Reading::failed("the sweep failed")));
    bench.switches.as_mut().unwrap().switches[0].guid = Guid(0);
    stand(bench.ask_again());
    bench.switches = daemon().switches;
    bench.ask(|switch| switch.uptime *= 2).quiet();
}

#[test]
fn a_fan_is_held_to_the_switchs_own_verdict_or_range() {
    let mut bench = single();
    let seen = bench.ask(slow_fan).is("switch_fan", FIRST, Warning);
    let seen = seen.says("\"switch1\"").says("fan 2 is too slow at 900 rpm").says("serial SW1");
    assert_eq!([seen.0.fact("switch"), seen.0.fact("lies_in")], [Some("switch1"), Some("subnet")]);
    bench.ask(|switch| value(&mut switch.fans)[1].speed = None).is("switch_fan", FIRST, Warning);
    bench.ask(|switch| value(&mut switch.fans)[1].rpm = None).skipped_by_name(
        "switch_fan",
        FIRST,
        "does not say",
    );
    bench
        .ask(|switch| value(&mut switch.fans).truncate(1))
        .quiet()
        .is("switch_fan", SUBNET, Ok)
        .says("2 of 2");
    bench.ask(|switch| value(&mut switch.fans).clear()).skipped_by_name("switch_fan", FIRST, "no fan");
    bench
        .configure("[[ignore]]\nsubject = 'Switch1'")
        .ask(|switch| *switch = healthy(1))
        .ask(slow_fan)
        .quiet();
}

#[test]
fn a_supply_is_dead_only_beside_one_that_works() {
    let delivers =
        |index: usize, on| move |switch: &mut SwitchHealth| value(&mut switch.supplies)[index].delivers = on;
    let mut bench = daemon();
    bench.ask(delivers(1, false)).is("switch_power", FIRST, Warning).says("supply 2 (serial PS12)");
    bench.amended(Amendment::Accept(Some("switch1".into()))).quiet().ask_again().quiet();
    bench.ask(delivers(1, true)).ask(delivers(1, false)).is("switch_power", FIRST, Warning);
    bench.ask(|switch| value(&mut switch.supplies).truncate(1)).quiet();
    bench
        .ask(|switch| value(&mut switch.supplies)[0].fan_works = Some(false))
        .is("switch_power", FIRST, Ok)
        .note();
    bench.ask(delivers(0, false)).quiet().skipped_by_name("switch_power", FIRST, "no working supply");
}

#[test]
fn heat_is_held_to_the_switchs_own_limit_without_wavering() {
    const HEAT: &str = "switch_temperature";
    let at = |celsius| move |switch: &mut SwitchHealth| value(&mut switch.temperatures)[0].celsius = celsius;
    let mut bench = daemon();
    bench.ask(at(94.0)).quiet();
    for (celsius, status) in
        [(95.0, Warning), (104.0, Warning), (105.0, Critical), (104.0, Critical), (94.0, Warning)]
    {
        bench.ask(at(celsius)).is(HEAT, FIRST, status).says("its own limit is 105 °C");
    }
    bench.ask(at(93.0)).quiet();
    bench.ask(|switch| value(&mut switch.temperatures)[0].high_limit_celsius = None);
    bench.ask(at(120.0)).quiet().skipped_by_name(HEAT, FIRST, "no limit");
    let air =
        Temperature { sensor: 1, celsius: 70.0, high_limit_celsius: Some(60.0), ..Temperature::default() };
    bench.ask(|switch| value(&mut switch.temperatures).push(air)).is(HEAT, FIRST, Warning).says("sensor 1");
}

#[test]
fn firmware_is_compared_within_one_psid_unless_it_is_expected() {
    const FIRMWARE: &str = "switch_firmware";
    let mut bench = daemon();
    bench.ask(|switch| switch.firmware = "27.2000.1886".into()).only(&[&format!("{FIRMWARE} {FIRST}")]);
    bench.is(FIRMWARE, FIRST, Warning).gap("27.2000.1886", "27.2010.3118").from("siblings");
    for listed in ["firmware = ['27.2000.*', '>=27.2010']", "name = 'switch1'\nfirmware = '27.2000.1886'"] {
        bench.configure(&format!("[[expect.switch]]\n{listed}")).poll().quiet();
    }
    bench.configure("[[expect.switch]]\npsid = 'mt_*63'\nfirmware = '>=27.2012'").poll();
    bench.pages(&[&format!("{FIRMWARE} {FIRST}"), &format!("{FIRMWARE} {}", Guid(2))]);
    bench.is(FIRMWARE, FIRST, Warning).from("config");
    bench.configure("").poll().amended(Amendment::Accept(None)).quiet();
    bench.ask(|switch| switch.firmware = "27.2008.1".into()).is(FIRMWARE, FIRST, Warning);
    // The second switch was not exempted with the first.
    bench.ask(|switch| switch.firmware = "27.2012.1".into()).only(&[&format!("{FIRMWARE} {}", Guid(2))]);
    bench.ask(|switch| switch.psid = "MT_0000000579".into()).quiet();
    bench.ask(|switch| switch.firmware = "0.0.0".into()).skipped_by_name(FIRMWARE, FIRST, "no firmware");
}

#[test]
fn an_expectation_that_names_no_switch_is_reported() {
    let entry = |selector| format!("[[expect.switch]]\n{selector}\nfirmware = '27.*'");
    let mut bench = single();
    bench.configure(&entry("name = 'swich1'")).ask_again();
    bench.is("config_ineffective", "expect.switch swich1", Warning).advises("Did you mean switch1?");
    bench.configure(&entry("psid = 'MT_0000000579'")).ask_again().quiet();
}

#[test]
fn a_reboot_is_found_by_the_daemon_and_by_two_single_sweeps() {
    const REBOOTED: &str = "switch_rebooted";
    let reboot = |switch: &mut SwitchHealth| switch.uptime = Duration::ZERO;
    for mut bench in [daemon(), single()] {
        bench.ask(reboot).quiet().ask_again().quiet();
        bench.ask(reboot).is(REBOOTED, FIRST, Warning).says("up for 5");
        bench.ask_again().is(REBOOTED, FIRST, Warning);
        bench.amended(Amendment::Clear("switch1".into())).quiet();
        // Its uptime is now above the last that was seen.
        bench.time += DAY;
        bench.ask(|switch| switch.uptime = Duration::from_secs(7200)).is(REBOOTED, FIRST, Warning);
        bench.ask_after(3600, subnet()).quiet();
    }
}

#[test]
fn a_reboot_during_planned_work_is_no_fault_even_if_it_is_noticed_afterwards() {
    let reboot = |switch: &mut SwitchHealth| switch.uptime = Duration::ZERO;
    let mut bench = daemon();
    bench.ask_again().work_on(&["switch1"]).ask(slow_fan);
    assert!(bench.is("switch_fan", FIRST, Warning).0.maintenance().is_some());
    bench.finish(&["switch1"]);
    bench.ask(|switch| *switch = SwitchHealth { uptime: Duration::ZERO, ..healthy(1) }).quiet();
    bench.ask_again().ask(reboot).is("switch_rebooted", FIRST, Warning);
}

#[test]
fn a_clock_that_is_set_is_no_reboot_and_time_alone_changes_no_state() {
    let mut bench = daemon();
    let before = bench.ask_again().baseline().clone();
    bench.time += DAY;
    assert_eq!(*bench.ask(errors(2, 1)).ask_again().quiet().baseline(), before);
}

#[test]
fn the_daemon_needs_errors_after_fec_that_keep_rising() {
    let corrected = |switch: &mut SwitchHealth| {
        let signal = value(&mut switch.ports[1].signal);
        signal.corrected_bits += 1 << 30;
        signal.effective_errors += 5000;
    };
    let mut bench = daemon();
    bench.ask(errors(2, 1 << 20)).quiet().skipped_by_name(SIGNAL, LINK, "may be old");
    bench.ask(corrected).ask(corrected).quiet().ask(errors(2, 5000)).ask_again().quiet();
    let seen = bench.ask(errors(2, 5000)).is(SIGNAL, LINK, Warning);
    seen.says("rose by 10000")
        .says("panel port 2/1 of \"switch1\"")
        .says("serial C12")
        .advises("clear switch1/2");
    bench.amended(Amendment::Clear("switch1/2".into())).quiet();

    // Up to EDR, nothing is sent again on the link.
    let mut edr = subnet();
    let statuses = edr.nodes.iter_mut().flat_map(|node| &mut node.ports).flat_map(|port| &mut port.status);
    statuses.for_each(|status| status.active.as_mut().unwrap().speed = Speed::Edr);
    let mut bench = daemon();
    for _ in 0..3 {
        corrected(value(bench.answer(0)));
        bench.ask_after(300, edr.clone());
    }
    bench.is(SIGNAL, LINK, Warning).says("effective errors");
}

#[test]
fn single_sweeps_judge_the_rise_between_them_or_a_recent_ratio() {
    let mut bench = single();
    bench.ask(errors(2, 5000)).quiet().ask_again().quiet();
    bench.ask(errors(2, 500)).is(SIGNAL, LINK, Warning).says("rose by 500 in 5");
    errors(2, 500)(value(bench.answer(0)));
    bench.ask_after(DAY, subnet()).quiet();
    errors(2, 500)(value(bench.answer(0)));
    bench.ask_after(300, crate::subnet::counting((1, 2), &[(Counter::LinkDowned, 1)])).quiet();

    let ratio = |ratio, seconds| {
        move |switch: &mut SwitchHealth| {
            let signal = value(&mut switch.ports[1].signal);
            (signal.symbol_error_ratio, signal.since_cleared) = (Some(ratio), Duration::from_secs(seconds));
        }
    };
    single().ask(ratio(1e-9, 600)).is(SIGNAL, LINK, Warning).says("1e-9");
    single().ask(ratio(1e-9, DAY)).quiet();
    single().ask(ratio(1e-14, 600)).quiet();
}

#[test]
fn a_module_is_held_to_its_own_limits_and_a_cable_is_one_finding() {
    let mut bench = daemon();
    light(4, 5e-5)(value(bench.answer(1)));
    bench
        .ask_again()
        .is(CABLE, UPLINK, Warning)
        .says("4/1 of \"switch2\"")
        .says("C24")
        .says("lane 3 receives -13.0 dBm");
    bench
        .ask(light(4, 5e-5))
        .only(&[&format!("{CABLE} {UPLINK}")])
        .is(CABLE, UPLINK, Warning)
        .says("C14")
        .says("C24");

    single().ask(light(2, 0.0)).quiet();
    single().ask(|switch| value(&mut switch.ports[1].cable).module.measures.clear()).quiet();
    let mut bench = single();
    bench.ask(light(2, 5e-5)).ask(|switch| switch.ports[1].signal = Reading::absent("no link")).quiet();
    bench.ask(|switch| value(&mut switch.ports[1].cable).module.measures[0].values[0] = 85.0);
    bench.is(CABLE, LINK, Warning).says("85.0 °C");
    bench.ask(|switch| switch.ports[1].cable = Reading::failed("busy")).skipped_by_name(CABLE, LINK, "busy");
}

#[test]
fn a_links_fault_gains_its_cable_and_the_switchs_reason_unless_that_is_outdated() {
    let mut bench = single();
    bench.ask(|switch| switch.ports[1].last_down = Present("too many errors".into()));
    let down = |bench: &mut Bench| {
        let report = bench.ask_after(300, without(&[12], &[(1, 2)], true)).report();
        report.finding("subnet_link_down", LINK).unwrap().clone()
    };
    let finding = down(&mut bench);
    assert!(
        finding.summary.ends_with("port 2/1 of \"switch1\" (optical module Acme AOC-3, serial C12)"),
        "{finding:?}"
    );
    let port = &mut value(bench.answer(0)).ports[1];
    (port.signal, port.advice) = (Reading::absent("no link"), Present("no signal".into()));
    let finding = down(&mut bench);
    assert!(
        finding.summary.ends_with("the switch says: no signal, last down: too many errors"),
        "{finding:?}"
    );
    assert_eq!(finding.fact("cable_serial_number"), Some("C12"));
}

#[test]
fn congestion_is_a_sustained_share_of_a_link() {
    const CONGESTED: &str = "subnet_congested";
    /// A minute of a full stall at 200 Gb/s.
    const STALL: u64 = 60 * 25_000_000_000 / 8;
    let waiting = |ticks, bits| {
        let mut subnet = subnet();
        subnet.nodes[0].ports[1].counters.as_mut().unwrap().set(Counter::TransmitWait, ticks, bits);
        Present(subnet)
    };
    let after = |percents: &[u64]| {
        let (mut bench, mut total) = (Bench::new(infiniband(0)), 0);
        for percent in percents {
            total += STALL * percent / 100;
            bench.swept(60, waiting(total, 64));
        }
        bench
    };
    after(&[100]).skips(CONGESTED, "needs history");
    after(&[4; 15]).quiet().is(CONGESTED, SUBNET, Ok).says("8 of 8 links checked");
    after(&[0, 100, 100, 100, 0, 0, 0]).quiet();
    let mut bench = after(&[20; 6]);
    bench.is(CONGESTED, LINK, Warning).says("20 % of the link").advises("The host");
    bench.swept(60, waiting(u32::MAX.into(), 32)).is(CONGESTED, SUBNET, Ok).says("7 of 8");
    after(&[20; 6]).amended(Amendment::Clear("switch1".into())).quiet();
}
