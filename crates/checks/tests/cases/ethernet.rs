use fabricwatch_simhost::roce::Optics;

use crate::roce::*;

const STORM: &str = "roce_pause_storm";
const BOND: &str = "bond_member_down";
const OPTICS: &str = "transceiver_out_of_range";

fn paused(counter: &'static str, share: f64) -> impl FnMut(&mut Host) {
    move |host| {
        *host.roce.cable(CABLE).statistics.entry(counter.into()).or_insert(1 << 40) += (share * 5e6) as u64
    }
}

#[test]
fn pauses_are_judged_by_their_share_of_the_time() {
    let mut bench = expecting(roce(), "");
    found(bench.run_for(70, paused("rx_prio3_pause_duration", 0.05)), STORM, CABLE, Ok);
    found(bench.run_for(5, paused("rx_prio3_pause_duration", 1.0)), STORM, CABLE, Ok);
    let finding = found(bench.run_for(70, paused("rx_prio3_pause_duration", 0.4)), STORM, CABLE, Warning);
    assert!(finding.summary.starts_with("The switch paused priority 3 for "));
    // A reading's time includes how long the poll took to get to it.
    assert!((finding.evidence["paused_share"].as_f64().unwrap() - 0.4).abs() < 0.05);
    found(bench.run_for(70, paused("tx_global_pause_duration", 0.9)), STORM, CABLE, Warning);
    let finding = found(bench.run_for(70, paused("tx_global_pause_duration", 0.998)), STORM, CABLE, Critical);
    assert!(finding.summary.starts_with("This host paused the whole link"));
    found(bench.run_for(70, |_| {}), STORM, CABLE, Ok);
}

#[test]
fn only_new_storm_events_count() {
    let mut bench = expecting(roce(), "");
    bench
        .host
        .roce
        .cable(CABLE)
        .set("tx_pause_storm_warning_events", 9)
        .set("tx_pause_storm_error_events", 4);
    found(bench.run_for(35, |_| {}), STORM, CABLE, Ok);
    bench.host.roce.cable(CABLE).set("tx_pause_storm_warning_events", 10);
    found(bench.run_for(35, |_| {}), STORM, CABLE, Warning);
    bench.host.roce.cable(CABLE).set("tx_pause_storm_error_events", 5);
    found(bench.run_for(35, |_| {}), STORM, CABLE, Critical);
}

#[test]
fn no_pfc_is_a_note_unless_it_is_expected() {
    let mut host = roce();
    found(&once(&host, &expect("pfc_priorities = [3]")), STORM, CABLE, Ok);
    host.roce.cable(CABLE).pfc.clear();
    assert!(found(&once(&host, ""), STORM, CABLE, Ok).note);
    let finding = found(&once(&host, &expect("pfc_priorities = [4, 3]")), STORM, CABLE, Warning);
    assert!(finding.remedy.contains("all:off 3:on 4:on"));
}

#[test]
fn pauses_that_cannot_be_seen_are_not_calm() {
    let mut host = roce();
    assert_eq!(skipped(&once(&host, ""), STORM), "needs history from a running daemon");
    replace(&mut host, "ethtool-statistics", Node::File("cut short".into()));
    found(&once(&host, ""), STORM, CABLE, Unknown);
    found(&once(&host, &expect("pfc_priorities = [3]")), STORM, CABLE, Unknown);
}

#[test]
fn a_bond_is_judged_by_its_members() {
    let bonded = |change: fn(&mut Host), expect: &str, status| {
        let mut host = Host::new([Adapter::bond(0)]);
        change(&mut host);
        found(&once(&host, expect), BOND, "mlx5_bond_0/1", status).summary
    };
    bonded(|_| {}, "", Ok);
    assert!(
        bonded(|host| host.interface(0).members[1].carrier = false, "", Warning)
            .ends_with("ens0f1np1 is down")
    );
    assert!(
        bonded(|host| host.interface(0).members[0].up = false, "", Warning).ends_with("ens0f0np0 is down")
    );
    assert!(
        bonded(|host| host.interface(0).members[1].speed = Some(25_000), "", Warning).contains("25 Gb/s")
    );
    assert!(bonded(|host| host.roce.cable("ens0f1np1").aggregator = 2, "", Warning).contains("LACP"));
    let rate = "[[expect.port]]\ndevice = '*'\nrate_gbps = 200";
    bonded(|_| {}, rate, Ok);
    bonded(|host| host.interface(0).members.truncate(1), rate, Warning);
    bonded(|host| replace(host, "ens0f1np1/carrier", EIO), "", Unknown);
}

#[test]
fn optics_are_held_to_their_own_thresholds() {
    let with = |celsius, third, status| {
        let mut host = roce();
        host.roce.cable(CABLE).optics = Some(Optics { celsius, receive_milliwatts: [0.8, 0.8, third, 0.8] });
        found(&once(&host, ""), OPTICS, CABLE, status).summary
    };
    with(69.0, 0.1, Ok);
    assert!(with(71.0, 0.8, Warning).ends_with("71.0 °C, above its warning limit of 70.0 °C"));
    assert!(
        with(40.0, 0.01, Warning).ends_with("lane 3 receives -20.0 dBm, below its alarm limit of -13.3 dBm")
    );
    // A lane that the link does not use.
    with(40.0, 0.0001, Ok);
}

#[test]
fn copper_an_empty_cage_and_no_privilege_are_no_faults() {
    let mut host = roce();
    host.roce.cable(CABLE).optics = None;
    found(&once(&host, ""), OPTICS, CABLE, Ok);
    replace(&mut host, "replies/module", EPERM);
    assert!(skipped(&once(&host, ""), OPTICS).ends_with("grant CAP_NET_ADMIN"));
    replace(&mut host, "replies/module", EIO);
    assert_eq!(skipped(&once(&host, ""), OPTICS), "no transceiver answers");
}

#[test]
fn a_module_that_stops_answering_is_unknown() {
    let mut bench = expecting(roce(), "");
    found(bench.run_for(35, |_| {}), OPTICS, CABLE, Ok);
    replace(&mut bench.host, "replies/module", EIO);
    found(bench.run_for(60, |_| {}), OPTICS, CABLE, Unknown);
}
