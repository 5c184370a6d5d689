//! A check runs when the sources that it names have news, so it must read no other.

use std::sync::Arc;

use fabricwatch_checks::sources::*;
use fabricwatch_checks::{Baseline, Check, Engine, Mode, Policy, checks, find};
use fabricwatch_model::{Reading, Sample, Snapshot, SourceId};

use crate::bench::*;

const DAEMON: Mode = Mode::Daemon { interval: Duration::from_secs(PERIOD), live: false };

fn fail<T>(sample: &mut Sample<T>) {
    sample.reading = Reading::failed("it is not named");
}

/// Takes what one source delivered out of a snapshot.
type Removal = (SourceId, fn(&mut Snapshot));

const REMOVALS: &[Removal] = &[
    (HOST, |snapshot| snapshot.uptime = Some(Duration::ZERO)),
    (DEVICE_LIST, |snapshot| snapshot.devices.clear()),
    (IDENTITY, |snapshot| snapshot.devices.iter_mut().for_each(|device| fail(&mut device.adapter))),
    (PORT_STATES, |snapshot| snapshot.devices.iter_mut().for_each(|device| fail(&mut device.adapter))),
    (PORT_DETAILS, |snapshot| snapshot.devices.iter_mut().for_each(|device| fail(&mut device.adapter))),
    (VERBS, |snapshot| snapshot.devices.iter_mut().for_each(|device| fail(&mut device.verbs))),
    (VERBS_EVENTS, |snapshot| snapshot.devices.iter_mut().for_each(|device| fail(&mut device.events))),
    (LISTENERS, |snapshot| snapshot.devices.iter_mut().for_each(|device| fail(&mut device.listeners))),
    (QUEUE_PAIRS, |snapshot| snapshot.devices.iter_mut().for_each(|device| fail(&mut device.queue_pairs))),
    (PCIE, |snapshot| snapshot.pcie.values_mut().for_each(fail)),
    (PCI_BUS, |snapshot| fail(&mut snapshot.unbound_functions)),
    (GPUS, |_| {}),
    (GPU_LINKS, |_| {}),
    (ACS, |_| {}),
    (IPOIB_LIST, |snapshot| snapshot.interface_listing = Reading::failed("it is not named")),
    (INTERFACE, |snapshot| snapshot.interfaces.values_mut().for_each(|netdev| fail(&mut netdev.state))),
    (NETLINK, |snapshot| snapshot.interfaces.values_mut().for_each(|netdev| fail(&mut netdev.link))),
    (ETHERNET_STATISTICS, |snapshot| {
        snapshot.interfaces.values_mut().for_each(|netdev| fail(&mut netdev.statistics))
    }),
    (ETHERNET_SETTINGS, |snapshot| {
        snapshot.interfaces.values_mut().for_each(|netdev| fail(&mut netdev.settings))
    }),
    (TRANSCEIVER, |snapshot| {
        snapshot.interfaces.values_mut().for_each(|netdev| fail(&mut netdev.transceiver))
    }),
    (NFS_CLIENT, |snapshot| fail(&mut snapshot.nfs)),
    (NFS_SERVER, |snapshot| fail(&mut snapshot.nfsd)),
    (NFS_MODULE, |snapshot| fail(&mut snapshot.nfs_module)),
    (NETWORK_FILES, |snapshot| fail(&mut snapshot.declared_network)),
    (NFS_FILES, |snapshot| fail(&mut snapshot.declared_nfs)),
    (CEPH_FILES, |snapshot| fail(&mut snapshot.declared_ceph)),
    (KERNEL_LOG, |snapshot| fail(&mut snapshot.kernel_log)),
    // No entity holds these, and the demonstration is not probed here.
    (ARP, |_| {}),
    (DEVLINK, |_| {}),
    (TEMPERATURE, |_| {}),
    (LINK_DOWN_REASON, |_| {}),
    (IPOIB_STATISTICS, |_| {}),
    (PROBES, |_| {}),
    (VERBS_ACCESS, |_| {}),
    (LOCKED_MEMORY, |_| {}),
    (PARTITIONS, |_| {}),
    (NFS_ANSWERS, |_| {}),
    (NVME, |_| {}),
    (SWEEP, |snapshot| fail(&mut snapshot.subnet.latest)),
    (SWITCHES, |snapshot| fail(&mut snapshot.subnet.switches)),
];

/// The demonstration's faults as they come and go, on a host that also serves NFS and runs Ceph.
fn snapshots() -> Vec<Snapshot> {
    let mut bench = Bench::new(roce());
    let poll = |step: u64| {
        bench.host = fabricwatch_simhost::demo_host(Duration::from_secs(20 * step));
        bench.host.nfsd = Some(if step < 8 { Nfsd::rdma() } else { Nfsd::tcp() });
        bench.host.file("/etc/ceph/ceph.conf", "[global]\nms type = async+rdma\n");
        bench.after(20).snapshot().clone()
    };
    (0..16).map(poll).collect()
}

/// Judges the snapshots as they are, and again without the sources that the check does not name.
#[track_caller]
pub fn assert_reads_only_its_sources(
    check: &'static Check,
    snapshots: &[Snapshot],
    engine: impl Fn() -> Engine,
) {
    assert!(check.sources().all(|source| REMOVALS.iter().any(|(id, _)| *id == source)), "{}", check.id);
    let mut whole = engine().only(&[check]);
    let mut reduced = engine().only(&[check]);
    for snapshot in snapshots {
        let mut without = snapshot.clone();
        let unnamed = REMOVALS.iter().filter(|(id, _)| check.sources().all(|source| source != *id));
        unnamed.for_each(|(_, remove)| remove(&mut without));
        let mut expected = whole.judge(snapshot);
        let mut actual = reduced.judge(&without);
        // These are added on each poll, after the check has run.
        for finding in expected.findings.iter_mut().chain(&mut actual.findings) {
            finding.evidence.retain(|key, _| !["cable_part_number", "cable_serial_number"].contains(&&**key));
        }
        assert_eq!(
            (actual.findings, actual.skipped),
            (expected.findings, expected.skipped),
            "{} reads a source that it does not name",
            check.id
        );
    }
}

/// The bench asks the same of a single verdict, whenever a test looks at a finding.
#[test]
fn no_check_reads_a_source_that_it_does_not_name() {
    let snapshots = snapshots();
    for check in checks() {
        assert_reads_only_its_sources(check, &snapshots, || {
            Engine::new(Policy::default(), Baseline::default(), DAEMON)
        });
    }
}

#[test]
fn a_check_runs_again_only_on_news_a_reload_or_accept() {
    let check = find("nfs_mount_missing").unwrap();
    let snapshot = Bench::started(mounting([Mount::rdma("/data")])).snapshot().clone();
    // Its data differs, but it claims to be the same sample.
    let mut tampered = snapshot.clone();
    tampered.nfs.reading = Reading::<Arc<_>>::failed("tampered");
    let prompts: [fn(&mut Engine, &mut Snapshot); 4] = [
        |_, snapshot| snapshot.samples = Bench::started(roce()).poll().snapshot().samples.clone(),
        |engine, _| engine.configure(Policy::default(), DAEMON),
        |engine, snapshot| _ = engine.accept(snapshot, None),
        // The check has a grace period, which ends without news.
        |_, snapshot| snapshot.now += Duration::from_secs(60),
    ];
    for prompt in prompts {
        let mut engine = Engine::new(Policy::default(), Baseline::default(), DAEMON).only(&[check]);
        let mut tampered = tampered.clone();
        assert_eq!(engine.judge(&snapshot).status, Ok);
        assert_eq!(engine.judge(&tampered).status, Ok);
        prompt(&mut engine, &mut tampered);
        assert_eq!(engine.judge(&tampered).status, Unknown);
    }
}

#[test]
fn a_hold_waits_for_a_second_sample() {
    const DOWNTRAINED: &str = "pcie_link_downtrained";
    let mut bench = Bench::started(infiniband(1));
    bench.configure("[checks.pcie_link_downtrained]\nhold = '1s'");
    bench
        .edit(|host| host.adapters[0].pcie[0].current = link(2.5, 8))
        .after(15)
        .is(DOWNTRAINED, CARD, Ok)
        .note();
    bench.poll().poll().quiet().poll().is(DOWNTRAINED, CARD, Critical);
}
