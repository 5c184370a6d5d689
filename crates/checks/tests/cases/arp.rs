//! Several RDMA interfaces in one subnet. The kernel lab holds the same table to `arping`.

use fabricwatch_simhost::arp::Routes;

use crate::bench::*;

const CHECK: &str = "arp_flux";
const FIRST: &str = "ens0np0";
const SECOND: &str = "ens1np0";

fn two_in_one_subnet() -> Host {
    let mut host = Host::new([Adapter::roce(0), Adapter::roce(1)]);
    host.interface(1).ip = Some([10, 0, 0, 8].into());
    host
}

fn set(host: &mut Host, interface: &str, setting: &str, value: u8) {
    host.file(&format!("/proc/sys/net/ipv4/conf/{interface}/{setting}"), format!("{value}\n"));
}

fn judged(host: Host) -> Bench {
    let mut bench = Bench::new(host);
    bench.once();
    bench
}

/// Applies the `sysctl` command of a remedy.
fn follow(host: &mut Host, remedy: &str) {
    let command = remedy.split('`').nth(1).unwrap();
    for assignment in command.strip_prefix("sysctl -w ").unwrap().split(' ') {
        let (key, value) = assignment.strip_prefix("net.ipv4.conf.").unwrap().split_once('=').unwrap();
        let (interface, setting) = key.split_once('.').unwrap();
        set(host, &interface.replace('/', "."), setting, value.parse().unwrap());
    }
}

#[test]
fn each_row_of_the_measured_table_is_told_and_mended_by_its_remedy() {
    let (both, wrong, nobody) =
        (Some("ens0np0 answers too"), Some("only ens0np0 answers"), Some("no interface"));
    // arp_ignore, rp_filter and arp_filter; what happens with plain routes, and with a rule for each address.
    let table = [
        ([0, 0, 0], both, both),
        ([0, 2, 0], both, both),
        ([0, 1, 0], wrong, None),
        ([0, 0, 1], wrong, None),
        ([1, 0, 0], None, None),
        ([1, 2, 0], None, None),
        ([2, 2, 0], None, None),
        ([1, 1, 0], nobody, None),
        ([1, 1, 1], nobody, None),
        ([3, 0, 0], both, both),
        ([8, 0, 0], nobody, nobody),
    ];
    for (values, plain, by_source) in table {
        for (routes, outcome) in [(Routes::Plain, plain), (Routes::BySource, by_source)] {
            for places in [&["all"][..], &[FIRST, SECOND]] {
                let mut host = Host { routes, ..two_in_one_subnet() };
                for (setting, value) in ["arp_ignore", "rp_filter", "arp_filter"].into_iter().zip(values) {
                    places.iter().for_each(|place| set(&mut host, place, setting, value));
                }
                if let Some(words) = outcome {
                    let seen = judged(host.clone()).is(CHECK, SECOND, Warning).says(words).says("10.0.0.8");
                    follow(&mut host, &seen.0.remedy);
                }
                judged(host).quiet().is(CHECK, SECOND, Ok);
            }
        }
    }
}

#[test]
fn the_larger_of_all_and_the_interfaces_own_value_applies() {
    let mut host = two_in_one_subnet();
    set(&mut host, "all", "arp_ignore", 1);
    set(&mut host, "all", "rp_filter", 1);
    let seen = judged(host.clone()).only(&["arp_flux ens1np0"]).is(CHECK, SECOND, Warning);
    seen.advises("`sysctl -w net.ipv4.conf.ens1np0.rp_filter=2`");
    set(&mut host, SECOND, "rp_filter", 2);
    judged(host).quiet();
}

#[test]
fn the_daemon_warns_and_ends_the_warning_once_the_settings_are_applied() {
    let mut bench = Bench::started(two_in_one_subnet());
    bench.after_files().after_files().only(&["arp_flux ens0np0", "arp_flux ens1np0"]);
    let remedy = bench.is(CHECK, FIRST, Warning).0.remedy;
    bench.edit(|host| follow(host, &remedy)).after_files().settle().quiet();
}

#[test]
fn separate_subnets_vrfs_partitions_and_a_dead_link_raise_nothing() {
    judged(Host::new([Adapter::roce(0), Adapter::roce(1)])).does_not_mention(CHECK).quiet();
    judged(Host::new([Adapter::bond(0)])).does_not_mention(CHECK).quiet();

    let mut host = two_in_one_subnet();
    let folder = host.tree().resolve(&format!("/sys/class/net/{SECOND}")).unwrap();
    host.file(&format!("{folder}/master/ifindex"), "40\n");
    judged(host).does_not_mention(CHECK).quiet();

    let mut host = two_in_one_subnet();
    host.port(1).state = State::Down;
    judged(host).does_not_mention(CHECK);

    let mut host = infiniband(2);
    host.interface(0).ip = Some([10, 0, 0, 7].into());
    host.interface(1).ip = Some([10, 0, 0, 8].into());
    judged(host.clone()).is(CHECK, "ib1", Warning).says("ib0 answers too");
    host.interface(1).pkey = 0x8001;
    judged(host).is(CHECK, "ib1", Ok);
}

#[test]
fn the_name_of_a_vlan_is_written_as_sysctl_wants_it() {
    let mut host = two_in_one_subnet();
    host.interface(1).name = "ens1.100".into();
    judged(host).is(CHECK, "ens1.100", Warning).advises(" net.ipv4.conf.ens1/100.arp_ignore=1");
}

#[test]
fn unreadable_settings_are_unknown_and_an_older_capture_is_skipped() {
    Bench::new(two_in_one_subnet()).put("all/rp_filter", EIO).once().is(CHECK, "ARP", Unknown);
    Bench::new(two_in_one_subnet()).remove("replies/route").once().skips(CHECK, "is recorded").quiet();
}
