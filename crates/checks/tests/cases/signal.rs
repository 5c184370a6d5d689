//! `port_signal_degraded`.

use crate::bench::*;

const SIGNAL: &str = "port_signal_degraded";
const SYMBOLS: &str = "rx_pcs_symbol_err_phy";
const CORRECTED: &str = "rx_corrected_bits_phy";

/// Adds to a statistic, which starts with a large old total.
fn count(interface: &'static str, name: &'static str, more: u64) -> impl FnMut(&mut Host) {
    move |host| *host.roce.cable(interface).statistics.entry(name.into()).or_insert(1 << 40) += more
}

fn started(mut host: Host, interface: &'static str, name: &'static str) -> Bench {
    count(interface, name, 0)(&mut host);
    Bench::started(host)
}

#[test]
fn errors_after_fec_must_keep_rising_on_infiniband() {
    let mut bench = started(infiniband(1), "ib0", SYMBOLS);
    bench.skips(SIGNAL, "needs history").after_files().is(SIGNAL, PORT, Ok);
    bench.run(1, 60, count("ib0", SYMBOLS, 100_000)).run(16, 60, count("ib0", SYMBOLS, 1)).quiet();
    bench.run(3, 60, count("ib0", SYMBOLS, 50)).only(&["port_signal_degraded mlx5_0/1"]);
    bench.is(SIGNAL, PORT, Warning).says("FEC could not correct").advises("fabricwatch clear mlx5_0/1");
    bench.run(16, 60, |_| {}).quiet();
}

#[test]
fn errors_that_come_with_losing_the_link_do_not_count() {
    let mut bench = started(infiniband(1), "ib0", SYMBOLS);
    bench.run(5, 60, |host| {
        count("ib0", SYMBOLS, 1000)(host);
        add(host, "link_downed", 1);
    });
    assert!(bench.report().problems().all(|finding| finding.check != SIGNAL));
}

#[test]
fn the_raw_ratio_is_held_against_what_the_links_fec_can_bear() {
    for (rate, gbps, ratio, status) in [
        ("200 Gb/sec (4X HDR)", 200e9, 1e-6, Ok),
        ("200 Gb/sec (4X HDR)", 200e9, 5e-5, Ok),
        ("200 Gb/sec (4X HDR)", 200e9, 1.5e-4, Warning),
        ("100 Gb/sec (2X HDR)", 100e9, 5e-5, Ok),
        ("100 Gb/sec (4X EDR)", 100e9, 5e-5, Warning),
    ] {
        let mut host = infiniband(1);
        host.port(0).rate = rate.into();
        let mut bench = started(host, "ib0", CORRECTED);
        bench.run(5, 60, count("ib0", CORRECTED, (gbps * ratio * 60.0) as u64)).is(SIGNAL, PORT, status);
    }
    let mut bench = started(roce(), "ens0np0", CORRECTED);
    bench.run(8, 15, count("ens0np0", CORRECTED, 300_000_000)).is(SIGNAL, PORT, Warning).says("2.0e-4");
}

#[test]
fn a_bonds_poor_member_is_named() {
    const BLOCKS: &str = "rx_fec_uncorrectable_blocks";
    let mut bench = started(Host::new([Adapter::bond(0)]), "ens0f1np1", BLOCKS);
    bench.run(4, 15, count("ens0f1np1", BLOCKS, 20));
    bench.is(SIGNAL, "mlx5_bond_0/1", Warning).says("80 damaged blocks").advises("cable on ens0f1np1");
}

#[test]
fn errors_that_port_error_rate_sees_too_are_one_page() {
    let mut bench = started(roce(), "ens0np0", SYMBOLS);
    bench
        .run(4, 15, count("ens0np0", SYMBOLS, 20))
        .pages(&["port_error_rate mlx5_0/1"])
        .is(SIGNAL, PORT, Warning);
}

#[test]
fn a_port_without_the_counters_is_skipped_and_a_failed_read_is_unknown() {
    started(infiniband(1), "ib0", "rx_packets").after_files().skips(SIGNAL, "no FEC counters");
    let mut host = infiniband(1);
    host.port(0).interfaces.clear();
    Bench::started(host).skips(SIGNAL, "no network interface");
    let mut bench = started(infiniband(1), "ib0", SYMBOLS);
    bench.put("ethtool-statistics.ib0", EIO).settle().is(SIGNAL, PORT, Unknown);
}
