//! Each check fires, stays quiet on its lookalikes, and says when it cannot tell. These are the cases that
//! the simulator in tests/subnet-lab cannot produce, or only slowly.

use fabricwatch_model::device::{PhysicalState, PortState};
use fabricwatch_model::subnet::*;
use fabricwatch_model::{Reading, Reason, ReasonKind, Report};

use crate::bench::{Bench, Duration, Status, infiniband};
use fabricwatch_checks::Mode;

const SPEEDS: [Speed; 3] = [Speed::Sdr, Speed::Edr, Speed::Hdr];
/// The first switch's second port, and the adapter on it.
pub const LINK: &str = "0x0000000000000001/2";

/// Switches 1 and 2, joined by their ports 4 and 5, with adapters 11-13 and 21-23 on ports 1-3.
pub fn subnet() -> Topology {
    let modes = Modes::new([1, 2, 4].map(Width), SPEEDS);
    let status = PortStatus {
        lid: 1,
        state: PortState(4),
        physical: PhysicalState(5),
        active: Some(LinkRate { width: Width(4), speed: Speed::Hdr }),
        enabled: modes,
        supported: modes,
        mtu: None,
        mtu_supported: None,
    };
    let mut counters = Box::<PortCounters>::default();
    Counter::ALL.iter().for_each(|counter| counters.set(*counter, 0, 64));
    let port = |number, guid, port| Port {
        number,
        peer: Some(End { guid: Guid(guid), port }),
        status: Some(status),
        counters: Some(counters.clone()),
        ..Port::default()
    };
    let node = |guid, kind: NodeKind, ports| Node {
        guid: Guid(guid),
        kind,
        name: format!("{}{guid}", kind.as_str()),
        ports,
        ..Node::default()
    };
    let switches = [1, 2].map(|guid| {
        let cable = |n| if n < 4 { port(n, guid * 10 + u64::from(n), 1) } else { port(n, 3 - guid, n) };
        node(guid, NodeKind::Switch, (1..=5).map(cable).collect())
    });
    let adapters = [11, 12, 13, 21, 22, 23]
        .map(|guid| node(guid, NodeKind::Adapter, vec![port(1, guid / 10, guid as u8 % 10)]));
    Topology {
        device: "mlx5_0".into(),
        origin: End { guid: Guid(11), port: 1 },
        nodes: switches.into_iter().chain(adapters).collect(),
        managers: vec![manager(11, ManagerState::Master)],
        ..Topology::default()
    }
}

fn manager(guid: u64, state: ManagerState) -> Manager {
    Manager { at: End { guid: Guid(guid), port: 1 }, state, priority: None, activity: None }
}

/// The subnet with a change to some ports, each given by its node and number.
fn with(ports: &[(u64, u8)], change: impl Fn(&mut Port)) -> Topology {
    let mut subnet = subnet();
    for node in &mut subnet.nodes {
        node.ports.iter_mut().filter(|port| ports.contains(&(node.guid.0, port.number))).for_each(&change);
    }
    subnet
}

fn running_at(lanes: u8, speed: Speed, change: impl Fn(&mut PortStatus)) -> Topology {
    with(&[(1, 2), (12, 1)], |port| {
        let status = port.status.as_mut().unwrap();
        status.active = Some(LinkRate { width: Width(lanes), speed });
        change(status);
    })
}

pub fn counting(port: (u64, u8), values: &[(Counter, u64)]) -> Topology {
    with(&[port], |port| {
        values.iter().for_each(|&(counter, value)| port.counters.as_mut().unwrap().set(counter, value, 16))
    })
}

/// Ports that lost their far end, which is `gone`. They are down, or else the far end is silent.
pub fn without(gone: &[u64], ports: &[(u64, u8)], down: bool) -> Topology {
    let mut subnet = with(ports, |port| {
        port.peer = None;
        port.status.as_mut().unwrap().state = PortState(if down { 1 } else { 4 });
    });
    subnet.nodes.retain(|node| !gone.contains(&node.guid.0));
    let gap = |&(guid, port)| Gap { missing: Missing::Peer, at: End { guid: Guid(guid), port } };
    subnet.gaps = ports.iter().filter(|_| !down).map(gap).collect();
    subnet
}

fn second_switch_silent() -> Topology {
    without(&[2, 21, 22, 23], &[(1, 4), (1, 5)], false)
}

/// A host with no adapter of its own, so that every finding is the subnet's.
pub fn watching(mode: Mode, expect: &str) -> Bench {
    let mut bench = Bench::new(infiniband(0));
    bench.mode = mode;
    bench.configure(&format!("[expect]\n{expect}"));
    bench
}

fn daemon() -> Bench {
    Bench::new(infiniband(0))
}

impl Bench {
    fn report_on(&mut self, reading: Reading<Topology>) -> &Report {
        self.swept(100, reading).report()
    }

    /// `check status subject` for each problem after a further sweep.
    pub fn sweep(&mut self, subnet: Topology) -> Vec<String> {
        self.report_on(Reading::Present(subnet))
            .problems()
            .map(|f| format!("{} {} {}", &f.check["subnet_".len()..], f.status, f.subject))
            .collect()
    }

    fn known_nodes(&self) -> usize {
        serde_json::to_value(&self.baseline().subnet).unwrap()["nodes"].as_object().unwrap().len()
    }
}

/// The problems after the last of some single sweeps that share their baseline.
fn judged<const N: usize>(expect: &str, sweeps: [Topology; N]) -> String {
    let mut watch = watching(Mode::Once, expect);
    sweeps.map(|subnet| watch.sweep(subnet))[N - 1].join(", ").replace(LINK, "LINK")
}

#[test]
fn a_degraded_link_is_judged_by_the_strongest_source() {
    let edr = Modes::new([1, 4].map(Width), [Speed::Sdr, Speed::Edr]);
    let older = || running_at(4, Speed::Edr, |port| (port.enabled, port.supported) = (edr, edr));
    assert_eq!(judged("", [running_at(4, Speed::Edr, |_| ())]), "link_degraded warning LINK");
    assert_eq!(judged("", [running_at(2, Speed::Hdr, |_| ())]), "link_degraded warning LINK");
    assert_eq!(
        judged("", [running_at(4, Speed::Edr, |port| port.enabled = edr)]),
        "link_degraded warning LINK"
    );
    assert_eq!(judged("", [older()]), "");
    assert_eq!(judged("", [subnet(), older()]), "link_degraded critical LINK");
    assert_eq!(
        judged("link = [{ node = 'adapter*', rate_gbps = 200 }]", [older()]),
        "link_degraded critical LINK"
    );
    let intended = "link = [{ node = '0xC', rate_gbps = 100 }]";
    assert_eq!(judged(intended, [subnet(), running_at(4, Speed::Edr, |_| ())]), "");
}

#[test]
fn only_lost_lanes_or_a_better_past_make_a_slow_link_critical() {
    for (lanes, speed) in [(4, Speed::Edr), (2, Speed::Hdr)] {
        assert_eq!(judged("", [subnet(), running_at(lanes, speed, |_| ())]), "link_degraded critical LINK");
    }
    for (lanes, speed) in [(1, Speed::Hdr), (2, Speed::Edr)] {
        assert_eq!(judged("", [running_at(lanes, speed, |_| ())]), "link_degraded critical LINK");
    }
    let uplink = |lanes, speed| {
        let active = Some(LinkRate { width: Width(lanes), speed });
        judged("", [with(&[(1, 4), (2, 4)], |port| port.status.as_mut().unwrap().active = active)])
    };
    assert_eq!(uplink(2, Speed::Hdr), "link_degraded critical 0x0000000000000001/4");
    assert_eq!(uplink(4, Speed::Edr), "link_degraded warning 0x0000000000000001/4");
}

#[test]
fn a_host_that_is_silent_in_init_may_be_booting() {
    let mut booting = without(&[12], &[(1, 2)], false);
    booting.nodes[0].ports[1].status.as_mut().unwrap().state = PortState(2);
    assert_eq!(judged("", [subnet(), booting]), "link_down warning LINK, link_down unknown mlx5_0/1");
}

#[test]
fn no_stage_of_a_reboot_is_critical_even_for_a_host_that_is_expected() {
    let unnamed = |mut subnet: Topology| {
        subnet.nodes[3].name = "MT4123 ConnectX6   Mellanox Technologies".into();
        subnet
    };
    let mut watch = watching(
        Mode::Once,
        "link = [{ node = 'adapter*', count = 6, rate_gbps = 200 }, { node = 'adapter12', port = 1 }, \
         { node = 'switch1', port = 2, peer = 'adapter12' }]",
    );
    assert_eq!(watch.sweep(subnet()), [""; 0]);
    for (stage, subnet) in [
        ("off", without(&[12], &[(1, 2)], true)),
        ("in INIT", unnamed(running_at(1, Speed::Sdr, |port| port.state = PortState(2)))),
        ("in its boot firmware", unnamed(running_at(4, Speed::Sdr, |_| ()))),
        ("off again", without(&[12], &[(1, 2)], true)),
    ] {
        let problems = watch.sweep(subnet);
        assert_eq!(watch.report().status, Status::Warning, "{stage}: {problems:?}");
    }
    assert_eq!(watch.sweep(subnet()), [""; 0]);
    assert!(watch.sweep(running_at(4, Speed::Sdr, |_| ()))[0].contains("critical"), "it has booted");
}

#[test]
fn an_expected_switch_that_is_gone_is_critical_and_named() {
    let mut watch = watching(Mode::Once, "link = [{ node = 'switch*', count = 2 }]");
    watch.sweep(subnet());
    watch.sweep(without(&[2, 21, 22, 23], &[(1, 4), (1, 5)], true));
    assert_eq!(watch.is("subnet_link_down", "switch*", Status::Critical).0.fact("switch"), Some("switch2"));
}

#[test]
fn a_replaced_switch_owes_the_cables_of_the_old_one() {
    let replaced = |mut subnet: Topology, name: &str| {
        (subnet.nodes[1].guid, subnet.nodes[1].name) = (Guid(3), name.into());
        let peers = subnet.nodes.iter_mut().flat_map(|node| &mut node.ports).flat_map(|port| &mut port.peer);
        peers.filter(|peer| peer.guid == Guid(2)).for_each(|peer| peer.guid = Guid(3));
        subnet
    };
    for name in ["switch2", "Quantum Mellanox Technologies"] {
        assert_eq!(judged("", [subnet(), replaced(subnet(), name)]), "");
        let forgetful = || replaced(without(&[23], &[(1, 5), (2, 5), (2, 3)], true), name);
        assert_eq!(
            judged("", [subnet(), forgetful()]),
            "link_down critical 0x0000000000000001/5, link_down warning 0x0000000000000003/3"
        );
        assert_eq!(judged("", [subnet(), forgetful(), replaced(subnet(), name)]), "");
    }
    let elsewhere =
        |name| replaced(recabled(&[(1, 4), (1, 5), (2, 1), (2, 2), (2, 3)], &[[(1, 6), (2, 4)]]), name);
    assert!(!judged("", [subnet(), elsewhere("switch2")]).contains("0x0000000000000002"));
    assert!(judged("", [subnet(), elsewhere("another")]).contains("critical 0x0000000000000002"));
}

#[test]
fn the_remedy_fits_the_evidence() {
    let edr = Modes::new([1, 4].map(Width), [Speed::Sdr, Speed::Edr]);
    let mut disabled = without(&[12], &[(1, 2)], true);
    disabled.nodes[0].ports[1].status.as_mut().unwrap().physical = PhysicalState(3);
    let mut limited = with(&[(12, 1)], |port| port.counters = None);
    limited.gaps.push(Gap { missing: Missing::Counters, at: End { guid: Guid(12), port: 1 } });
    let managers = vec![manager(11, ManagerState::Standby), manager(12, ManagerState::Master)];
    let out_of_time = Statistics { timed_out: true, ..Statistics::default() };
    for (faulty, advice) in [
        (running_at(1, Speed::Hdr, |_| ()), "Reseat"),
        (running_at(4, Speed::Edr, |port| port.enabled = edr), "turned off"),
        (running_at(4, Speed::Edr, |port| (port.enabled, port.supported) = (edr, edr)), "cannot run faster"),
        (without(&[12], &[(1, 2)], true), "rebooting"),
        (disabled, "`ibportstate 1 2 enable -C mlx5_0 -P 1`"),
        (running_at(4, Speed::Hdr, |port| port.state = PortState(2)), "manager's log"),
        (Topology { statistics: out_of_time, ..second_switch_silent() }, "Check that node"),
        (counting((1, 2), &[(Counter::SymbolErrors, 500)]), "Reseat"),
        (counting((1, 2), &[(Counter::SymbolErrors, 65535)]), "may be old"),
        (counting((1, 2), &[(Counter::TransmitDiscards, 5000)]), "stalled host"),
        (limited, "full member"),
        (Topology { managers, ..subnet() }, "priorities"),
    ] {
        let mut watch = daemon();
        watch.sweep(subnet());
        for _ in 0..3 {
            watch.sweep(faulty.clone());
        }
        let problems = Vec::from_iter(watch.report().problems());
        assert!(problems.iter().any(|problem| problem.remedy.contains(advice)), "{advice}: {problems:#?}");
    }
}

#[test]
fn a_split_port_and_a_booting_host_are_not_degraded() {
    let split = running_at(2, Speed::Hdr, |port| port.enabled = Modes::new([1, 2].map(Width), SPEEDS));
    assert_eq!(judged("", [split]), "");
    let mut watch = daemon();
    for sweep in [subnet(), running_at(1, Speed::Sdr, |port| port.state = PortState(2)), subnet()] {
        assert_eq!(watch.sweep(sweep), [""; 0]);
    }
}

#[test]
fn a_link_is_down_only_if_a_port_says_so() {
    let pulled = || without(&[12], &[(1, 2)], true);
    assert_eq!(judged("", [pulled()]), "", "an empty port");
    assert_eq!(judged("", [subnet(), pulled()]), "link_down warning LINK");
    assert_eq!(judged("link = [{ node = 'adapter1?', up = false }]", [subnet(), pulled()]), "");
    assert_eq!(judged("", [subnet(), second_switch_silent()]), "link_down unknown mlx5_0/1");
    assert_eq!(
        judged("", [with(&[(1, 4), (2, 4)], |port| port.status.as_mut().unwrap().state = PortState(2))]),
        "link_down critical 0x0000000000000001/4"
    );

    let mut one_of_two = second_switch_silent();
    one_of_two.nodes[0].ports[3].status.as_mut().unwrap().state = PortState(1);
    assert_eq!(
        judged("", [subnet(), one_of_two]),
        "link_down critical 0x0000000000000001/4, link_down unknown mlx5_0/1"
    );
}

#[test]
fn a_dead_switch_does_not_explain_errors_elsewhere() {
    let mut watch = watching(Mode::Once, "");
    watch.sweep(subnet());
    let mut broken = without(&[2, 21, 22, 23], &[(1, 4), (1, 5)], true);
    broken.nodes[0].ports[1].counters.as_mut().unwrap().set(Counter::SymbolErrors, 500, 16);
    let report = watch.report_on(Reading::Present(broken));
    assert_eq!(report.problems().filter(|finding| finding.caused_by.is_none()).count(), 2);
}

#[test]
fn a_replaced_card_is_no_loss() {
    let mut replaced = with(&[(2, 3)], |port| port.peer = Some(End { guid: Guid(99), port: 1 }));
    replaced.nodes[7].guid = Guid(99);
    let mut watch = watching(Mode::Once, "");
    watch.sweep(subnet());
    assert_eq!(watch.sweep(replaced), [""; 0]);
    assert_eq!(watch.known_nodes(), 8);
}

#[test]
fn expectations_need_no_baseline() {
    let pulled = || [without(&[12], &[(1, 2)], true)];
    assert_eq!(judged("link = [{ node = 'switch1', port = 2 }]", pulled()), "link_down critical LINK");
    assert_eq!(judged("link = [{ node = 'adapter*', count = 6 }]", pulled()), "link_down critical adapter*");
    assert_eq!(
        judged("link = [{ node = 'adapter12', subnet = 'mlx5_1' }]", pulled()),
        "ineffective warning expect.link mlx5_1"
    );
    assert_eq!(
        judged("link = [{ node = 'switch1', peer = 'adaptr*' }]", [subnet()]),
        "ineffective warning expect.link adaptr*"
    );
    assert_eq!(judged("link = [{ node = 'switch1', port = 2, peer = 'adapter12' }]", [subnet()]), "");
    assert_eq!(
        judged("link = [{ node = 'switch1', port = 2, peer = 'adapter13' }]", [subnet()]),
        "link_down critical LINK"
    );
    assert_eq!(
        judged("link = [{ node = 'adapter21' }]", [second_switch_silent()]),
        "link_down unknown mlx5_0/1"
    );
}

#[test]
fn accepting_one_link_or_switch_leaves_the_other_faults() {
    let mut watch = watching(Mode::Once, "");
    watch.sweep(subnet());
    let broken = || without(&[2, 12, 21, 22, 23], &[(1, 2), (1, 4), (1, 5)], true);
    assert_eq!(watch.sweep(broken()).len(), 2);
    assert_eq!(watch.accepted(Some(LINK)), [LINK]);
    assert_eq!(watch.sweep(broken()), ["link_down critical 0x0000000000000002"]);
    watch.accept(Some("0x0000000000000002"));
    assert_eq!(watch.sweep(broken()), [""; 0]);
    assert_eq!(watch.sweep(subnet()), [""; 0]);
    assert_eq!(watch.sweep(broken()).len(), 2, "what has returned is watched again");
}

#[test]
fn the_daemon_counts_only_errors_that_rise_on_a_steady_link() {
    use Counter::{LinkDowned, SymbolErrors};
    let mut watch = daemon();
    let mut sweep =
        |errors, losses| watch.sweep(counting((1, 2), &[(SymbolErrors, errors), (LinkDowned, losses)]));
    for (errors, losses, case) in
        [(9000, 0, "old"), (9010, 0, "few"), (20_000, 9, "reboots"), (0, 9, "a reset")]
    {
        assert_eq!(sweep(errors, losses), [""; 0], "{case}");
    }
    assert_eq!(sweep(200, 9), [format!("port_errors warning {LINK}")]);

    let mut watch = daemon();
    watch.sweep(subnet());
    assert_eq!(
        watch.sweep(counting((2, 4), &[(LinkDowned, 5)])),
        ["port_errors warning 0x0000000000000001/4"]
    );

    let mut unread = with(&[(1, 2)], |port| port.counters = None);
    unread.gaps.push(Gap { missing: Missing::Counters, at: End { guid: Guid(1), port: 2 } });
    assert_eq!(judged("", [unread]), "port_errors unknown mlx5_0/1");
}

#[test]
fn a_fault_outlasts_a_loss_of_sight_and_clears_in_a_partial_sweep_that_sees_it() {
    let mut watch = daemon();
    let stuck = [(Counter::SymbolErrors, 65535)];
    let mut both = counting((2, 1), &stuck);
    both.nodes[0] = counting((1, 2), &stuck).nodes.remove(0);
    assert_eq!(watch.sweep(both).len(), 2);
    assert_eq!(
        watch.report_on(Reading::failed("no permission")).problems().filter(|f| f.status.is_fault()).count(),
        2
    );
    assert_eq!(
        watch.sweep(second_switch_silent()),
        ["port_errors warning 0x0000000000000002/1", "link_down unknown mlx5_0/1"]
    );
    assert_eq!(watch.sweep(subnet()), [""; 0]);
}

#[test]
fn there_must_be_one_master() {
    use ManagerState::{Master, Silent, Standby};
    let managed = |states: &[ManagerState]| {
        let managers = (11..).zip(states).map(|(guid, state)| manager(guid, *state)).collect();
        Topology { managers, ..subnet() }
    };
    for states in [&[Standby][..], &[Silent], &[Master, Master]] {
        assert_eq!(judged("", [managed(states)]), "manager critical mlx5_0/1");
    }
    let lossy =
        Topology { statistics: Statistics { recovered: 3, ..Statistics::default() }, ..managed(&[Silent]) };
    assert_eq!(judged("", [lossy]), "manager unknown mlx5_0/1");
    assert!(
        judged("", [Topology { managers: Vec::new(), ..second_switch_silent() }])
            .starts_with("manager unknown")
    );

    let mut watch = watching(Mode::Once, "");
    assert!(watch.report_on(Reading::Present(subnet())).findings[0].note, "no standby");
    assert_eq!(watch.sweep(managed(&[Standby, Master])), ["manager warning mlx5_0/1"]);
    watch.time += 3600;
    assert_eq!(watch.sweep(managed(&[Standby, Master])), [""; 0]);
}

#[test]
fn a_failed_sweep_is_unknown_and_none_is_skipped() {
    let mut watch = watching(Mode::Once, "");
    let report = watch.report_on(Reading::failed("no permission"));
    assert_eq!((report.status, report.findings.len()), (Status::Unknown, 5));
    let report = watch.report_on(Reading::absent("turned off"));
    assert!(report.findings.is_empty());
    assert_eq!(report.skipped.iter().filter(|skipped| skipped.reason == "turned off").count(), 6);
}

#[test]
fn a_fault_stands_while_only_another_subnet_can_be_swept() {
    let mut watch = daemon();
    let fault = [format!("link_degraded critical {LINK}")];
    assert_eq!(watch.sweep(running_at(1, Speed::Hdr, |_| ())), fault);
    let managers = vec![manager(99, ManagerState::Master)];
    assert_eq!(watch.sweep(Topology { device: "mlx5_1".into(), managers, ..Topology::default() }), fault);
    assert_eq!(watch.sweep(Topology { device: "mlx5_2".into(), ..subnet() }), [""; 0]);
}

#[test]
fn a_fault_waits_for_a_second_sweep_at_any_period() {
    // In seconds.
    for (interval, period) in [(1, 60), (5, 600)] {
        let mut watch = watching(Mode::Daemon { interval: Duration::from_secs(interval), live: false }, "");
        watch.sweep_period = Duration::from_secs(period);
        assert_eq!(watch.sweep(subnet()), [""; 0]);
        assert_eq!(watch.sweep(running_at(1, Speed::Hdr, |_| ())), [""; 0]);
        assert_eq!(watch.after(period - 1).report().status, Status::Ok, "every {period} s");
        let again = Reading::Present(running_at(1, Speed::Hdr, |_| ()));
        assert_eq!(watch.swept(1, again).report().status, Status::Critical, "every {period} s");
    }
}

#[test]
fn a_restart_does_not_hide_what_the_first_sweep_finds() {
    let mut watch = daemon();
    watch.report_on(awaited());
    assert_eq!(watch.sweep(running_at(1, Speed::Hdr, |_| ())), [format!("link_degraded critical {LINK}")]);
}

fn awaited() -> Reading<Topology> {
    Reading::Absent(Reason::new(ReasonKind::Pending, "the first sweep has not ended"))
}

#[test]
fn a_fault_outlasts_a_restart_and_ends_when_sweeping_is_turned_off() {
    let mut watch = daemon();
    watch.sweep(running_at(1, Speed::Hdr, |_| ()));
    let fault = watch.is("subnet_link_degraded", LINK, Status::Critical).0;
    assert_eq!(fault.fact("lies_in"), Some("subnet"));
    let kept = watch.stop().swept(5, awaited()).is("subnet_link_degraded", LINK, Status::Critical);
    assert_eq!(kept.unconfirmed().0.since, fault.since);
    watch.stop().stop_sweeping().poll().quiet();
    assert!(watch.report().events.last().unwrap().summary.contains("no longer watched"));
}

#[test]
fn errors_between_a_reset_and_the_next_sweep_count() {
    let mut watch = daemon();
    let mut sweep = |errors, losses| {
        watch.sweep(counting((1, 2), &[(Counter::SymbolErrors, errors), (Counter::LinkDowned, losses)]))
    };
    sweep(9000, 3);
    sweep(5000, 0);
    assert_eq!(sweep(5000, 0), [format!("port_errors warning {LINK}")]);
}

/// The subnet after the cables at some ports were pulled, and new ones plugged in.
fn recabled(pulled: &[(u64, u8)], plugged: &[[(u64, u8); 2]]) -> Topology {
    let mut subnet = subnet();
    let working = subnet.nodes[0].ports[0].clone();
    let end = |(guid, port): (u64, u8)| End { guid: Guid(guid), port };
    let pulled = Vec::from_iter(pulled.iter().copied().map(end));
    subnet.nodes.push(Node { guid: Guid(99), ports: vec![working.clone()], ..subnet.nodes[7].clone() });
    subnet.nodes[8].ports[0].peer = None;
    subnet.nodes[0].ports.push(Port { number: 6, peer: None, ..working });
    for node in &mut subnet.nodes {
        for port in &mut node.ports {
            let own = End { guid: node.guid, port: port.number };
            let mut ends = plugged.iter().flat_map(|&[a, b]| [(a, b), (b, a)]);
            let new = ends.find(|(near, _)| end(*near) == own).map(|(_, far)| end(far));
            port.peer = new.or(port.peer.filter(|peer| !pulled.contains(peer) && !pulled.contains(&own)));
            if port.peer.is_none() {
                port.status.as_mut().unwrap().state = PortState(1);
            }
        }
    }
    subnet.nodes.retain(|node| node.ports.iter().any(|port| port.peer.is_some()));
    subnet
}

#[test]
fn an_uplink_in_the_place_of_another_is_one_uplink_fewer() {
    let moved = || recabled(&[(1, 4), (1, 5)], &[[(1, 4), (2, 5)]]);
    let fault = "link_down critical 0x0000000000000001/5";
    assert_eq!(judged("", [subnet(), moved(), moved()]), fault);
    assert_eq!(judged("", [subnet(), recabled(&[(1, 4)], &[]), moved()]), fault);
    assert_eq!(judged("", [subnet(), moved(), subnet()]), "");
    let swapped = recabled(&[], &[[(1, 4), (2, 5)], [(1, 5), (2, 4)]]);
    assert_eq!(judged("", [subnet(), moved(), swapped]), "cabling warning 0x0000000000000001/4");

    let mut watch = watching(Mode::Once, "");
    watch.sweep(subnet());
    watch.sweep(moved());
    watch.is("subnet_link_down", "0x0000000000000001/5", Status::Critical).says("one link fewer");
    assert_eq!(watch.accept(Some("0x0000000000000001/5")).sweep(moved()), [""; 0]);
}

#[test]
fn a_host_in_the_place_of_another_link_is_a_loss() {
    let known_host = recabled(&[(1, 2), (1, 4)], &[[(1, 4), (12, 1)]]);
    assert_eq!(judged("", [subnet(), known_host]), "link_down critical LINK");
    let new_host = || recabled(&[(1, 4)], &[[(1, 4), (99, 1)]]);
    assert_eq!(judged("", [subnet(), new_host(), new_host()]), "link_down critical 0x0000000000000001/4");
    let uplink_moved = recabled(&[], &[[(1, 4), (99, 1)], [(1, 6), (2, 4)]]);
    assert_eq!(judged("", [subnet(), new_host(), uplink_moved]), "cabling warning 0x0000000000000001/6");
    let neighbour = recabled(&[(1, 2), (1, 3)], &[[(1, 3), (12, 1)]]);
    assert_eq!(judged("", [subnet(), neighbour]), "link_down warning LINK");
}

#[test]
fn a_move_to_a_free_port_and_a_swap_are_no_losses() {
    for moved in [
        recabled(&[(1, 4)], &[[(1, 6), (2, 4)]]),
        recabled(&[(1, 2)], &[[(1, 6), (12, 1)]]),
        recabled(&[], &[[(1, 4), (2, 5)], [(1, 5), (2, 4)]]),
        recabled(&[], &[[(1, 2), (2, 4)], [(1, 4), (12, 1)]]),
        recabled(&[], &[[(2, 1), (22, 1)], [(2, 2), (23, 1)], [(2, 3), (21, 1)]]),
    ] {
        assert_eq!(judged("", [subnet(), moved, subnet()]), "");
    }
    let moved = recabled(&[(1, 4)], &[[(1, 6), (2, 4)]]);
    assert_eq!(judged("", [subnet(), moved]), "cabling warning 0x0000000000000001/6");
    let swapped = recabled(&[], &[[(1, 4), (2, 5)], [(1, 5), (2, 4)]]);
    assert_eq!(judged("", [subnet(), swapped]), "cabling warning 0x0000000000000001/4");
}

#[test]
fn a_link_or_switch_that_was_accepted_as_down_must_return_as_fast() {
    let edr = Modes::new([1, 4].map(Width), [Speed::Sdr, Speed::Edr]);
    let slower = |ports| {
        with(ports, |port| {
            let status = port.status.as_mut().unwrap();
            status.active = Some(LinkRate { width: Width(4), speed: Speed::Edr });
            status.enabled = edr;
            status.supported = edr;
        })
    };
    let no_switch = || without(&[2, 21, 22, 23], &[(1, 4), (1, 5)], true);
    for (down, subject, ports, link) in [
        (without(&[12], &[(1, 2)], true), Some(LINK), &[(1, 2), (12, 1)], LINK),
        (no_switch(), Some("0x0000000000000002"), &[(2, 1), (21, 1)], "0x0000000000000002/1"),
        (no_switch(), None, &[(1, 4), (2, 4)], "0x0000000000000001/4"),
    ] {
        let mut watch = watching(Mode::Once, "");
        watch.sweep(subnet());
        watch.sweep(down.clone());
        assert_eq!(watch.accept(subject).stop().sweep(down), [""; 0]);
        assert_eq!(watch.sweep(slower(ports)), [format!("link_degraded critical {link}")]);
        assert_eq!(watch.accept(Some(link)).sweep(slower(ports)), [""; 0]);
    }
}

#[test]
fn a_full_baseline_makes_room_for_the_subnet_that_is_there() {
    let node = serde_json::json!({"name": "", "kind": "adapter", "cables": {}});
    let nodes = serde_json::Map::from_iter((0..1 << 16).map(|n| (Guid(1000 + n).to_string(), node.clone())));
    let mut watch = watching(Mode::Once, "");
    watch.remember(serde_json::json!({"subnet": {"nodes": nodes}})).sweep(subnet());
    assert_eq!(watch.known_nodes(), 1 << 16);
    assert_eq!(watch.sweep(without(&[12], &[(1, 2)], true)), [format!("link_down warning {LINK}")]);
}

#[test]
fn more_nodes_than_fit_are_reported() {
    let mut large = subnet();
    let port = Port { counters: None, ..large.nodes[7].ports[0].clone() };
    large.nodes.extend((1000..1000 + (1 << 16)).map(|guid| {
        let peer = Some(End { guid: Guid(guid ^ 1), port: 1 });
        Node { guid: Guid(guid), ports: vec![Port { peer, ..port.clone() }], ..Node::default() }
    }));
    let mut watch = watching(Mode::Once, "");
    assert_eq!(watch.sweep(large), ["link_down unknown baseline"]);
    assert_eq!(watch.known_nodes(), 1 << 16);
}

#[test]
fn an_old_total_is_reset_at_its_own_lid_and_port() {
    let mut old = counting((1, 2), &[(Counter::SymbolErrors, 9000)]);
    old.nodes[0].ports[1].status.as_mut().unwrap().lid = 37;
    let mut watch = watching(Mode::Once, "");
    let report = watch.report_on(Reading::Present(old));
    let remedy = &report.problems().next().unwrap().remedy;
    assert!(remedy.contains("with `perfquery -R 37 2 -C mlx5_0 -P 1`, and"), "{remedy}");
}
