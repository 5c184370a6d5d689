//! What a scrape says, and leaves out, for a snapshot.

use std::sync::Arc;
use std::time::Duration;

use fabricwatch_export::DaemonStats;
use fabricwatch_model::counters::Counters;
use fabricwatch_model::declared::Transport;
use fabricwatch_model::device::{Adapter, Device, Port, PortState};
use fabricwatch_model::nfs::{Connection, Lane, Mount, NfsClient, NfsServer};
use fabricwatch_model::probe::{
    EchoKind, Histogram, Peer, PeerState, PortProbes, RoundTrip, ServerAnswer, Tally,
};
use fabricwatch_model::rate::Rate;
use fabricwatch_model::snapshot::CollectorHealth;
use fabricwatch_model::{Finding, Reading, Report, Sample, Snapshot, Source, Status};

fn sample<T>(value: T) -> Sample<T> {
    Sample { reading: Reading::Present(Arc::new(value)), ..Sample::default() }
}

fn counters(values: &[(&str, u64)]) -> Reading<Counters> {
    let mut values: Vec<_> = values.iter().map(|(name, value)| (Arc::from(*name), *value)).collect();
    values.sort();
    Reading::Present(Counters { values, failed: vec![("link_downed".into(), "EINVAL".into())] })
}

fn host(name: &str, port: Port) -> Snapshot {
    let adapter = sample(Adapter { ports: vec![Port { number: 1, ..port }], ..Adapter::default() });
    Snapshot {
        devices: vec![Device { name: name.into(), adapter, ..Device::default() }],
        ..Snapshot::default()
    }
}

fn report(findings: Vec<Finding>) -> Report {
    Report::new(Default::default(), 0, Status::Ok, findings)
}

/// The samples whose names start with `prefix`, without it.
fn scrape(snapshot: &Snapshot, findings: Vec<Finding>, prefix: &str) -> Vec<String> {
    let text = fabricwatch_export::encode(
        snapshot,
        &Default::default(),
        &report(findings),
        &DaemonStats::default(),
        true,
    );
    str::from_utf8(&text)
        .unwrap()
        .lines()
        .filter_map(|line| Some(line.strip_prefix(prefix)?.to_owned()))
        .collect()
}

#[test]
fn a_port_has_only_what_was_read() {
    let port = Port {
        state: Reading::Present(PortState(1)),
        physical: Reading::failed("EIO"),
        rate: Reading::Present(Rate::parse("10 Gb/sec (4X SDR)").unwrap()),
        pma: counters(&[("port_xmit_data", 10), ("symbol_error", 65535)]),
        hw: counters(&[("active_qps", 3), ("new,32", 4)]),
        reads: 7,
        ..Port::default()
    };
    let snapshot = host("a", port);
    let of = |prefix: &str| scrape(&snapshot, Vec::new(), prefix);
    assert_eq!(of("fabric_port_state"), [r#"{device="a",port="1"} 1"#]);
    assert_eq!(of("fabric_port_transmit_"), [r#"bytes_total{device="a",port="1"} 40"#]);
    assert_eq!(of("fabric_port_pma_total"), [r#"{device="a",port="1",counter="symbol_error"} 65535"#]);
    assert_eq!(of("fabric_port_saturated"), [r#"{device="a",port="1",counter="symbol_error"} 1"#]);
    assert_eq!(of("fabric_port_hw_total"), [r#"{device="a",port="1",counter="new,32"} 4"#]);
    assert_eq!(of("fabric_port_hw_value"), [r#"{device="a",port="1",counter="active_qps"} 3"#]);
    for missing in ["fabric_port_physical_state", "fabric_port_rate", "fabric_port_receive", "fabric_devices"]
    {
        assert_eq!(of(missing), [""; 0], "{missing}");
    }
    assert_eq!(of("node_infiniband_rate_bytes_per_second"), [r#"{device="a",port="1"} 1250000000"#]);
    assert_eq!(of("node_infiniband_port_data_"), [r#"transmitted_bytes_total{device="a",port="1"} 40"#]);
}

#[test]
fn hostile_names_stay_in_their_label() {
    let snapshot = host("a\"} 1\nb\\", Port::default());
    let reads = scrape(&snapshot, Vec::new(), "fabric_port_poll_reads");
    assert_eq!(reads, [r#"{device="a\"} 1\nb\\",port="1"} 0"#]);
}

#[test]
fn only_faults_state_their_gap() {
    let mut fault = Finding::new("c", Status::Critical, "/a", "");
    fault.gap("tcp", "rdma", &Source::Baseline);
    let fine = Finding { status: Status::Ok, subject: "/b".into(), ..fault.clone() };
    let effect = Finding { caused_by: Some(fault.id()), ..Finding::new("d", Status::Warning, "/a", "") };
    assert_eq!(
        scrape(&Snapshot::default(), vec![fault, fine, effect], "fabric_check_"),
        [
            r#"status{check="c",subject="/a",device=""} 2"#,
            r#"status{check="c",subject="/b",device=""} 0"#,
            r#"status{check="d",subject="/a",device=""} 1"#,
            r#"mismatch_info{check="c",subject="/a",device="",actual="tcp",expected="rdma",source="memory"} 1"#,
            r#"explained{check="d",subject="/a",device="",cause="c",cause_subject="/a"} 1"#,
        ]
    );
}

#[test]
fn shared_nfs_figures_appear_once() {
    let first =
        Mount { mountpoint: "/a".into(), bytes: Some((5, 6)), connection: Some(0), ..Mount::default() };
    let bound = Mount { namespace: Some(9), counted_at: Some("/a".into()), ..first.clone() };
    let connection = Connection {
        server: "s".into(),
        version: "3".into(),
        transport: Transport::Tcp,
        ordinal: 0,
        lanes: vec![Lane { sends: 2, ..Lane::default() }; 16],
        live: Reading::default(),
    };
    let snapshot = Snapshot {
        nfs: sample(NfsClient {
            mounts: vec![first, bound],
            connections: vec![connection],
            ..NfsClient::default()
        }),
        nfsd: sample(NfsServer { listeners: vec![("rdma".into(), 20049); 2], ..NfsServer::default() }),
        ..Snapshot::default()
    };
    let of = |prefix: &str| scrape(&snapshot, Vec::new(), prefix);
    assert_eq!(of("fabric_nfs_mount_info").len(), 2);
    assert_eq!(of("fabric_nfs_read_bytes_total"), [r#"{mountpoint="/a",mount_namespace=""} 5"#]);
    assert_eq!(
        of("fabric_nfs_connection_sends_total"),
        [r#"{server="s",version="3",transport="tcp",connection="0"} 32"#]
    );
    assert_eq!(of("fabric_nfs_connection_rdma_total"), [""; 0]);
    assert_eq!(of("fabric_nfsd_listener_info"), [r#"{transport="rdma",port="20049"} 1"#]);
}

#[test]
fn an_absent_source_is_not_a_failed_collector() {
    let health = |collector, outcome| CollectorHealth {
        collector,
        target: String::new(),
        outcome,
        optional: false,
        duration: Default::default(),
        age: None,
    };
    let collectors = vec![health("a", Reading::absent("none")), health("b", Reading::failed("stuck"))];
    let snapshot = Snapshot { collectors, ..Snapshot::default() };
    assert_eq!(scrape(&snapshot, Vec::new(), "fabric_collector_"), [r#"success{collector="b",target=""} 0"#]);
}

/// A port with eight peers, of which the first are in `states`.
fn probing(no_echoes: Option<&str>, states: &[PeerState]) -> Snapshot {
    let least = Duration::from_nanos(2_345);
    let tally = Tally { sent: 100, lost_out: 3, lost_back: 2, lost_either_way: 1 };
    let peer = |n: u8| Peer {
        address: [192, 0, 2, n].into(),
        name: format!("n{n}"),
        state: states.get(usize::from(n)).copied().unwrap_or(PeerState::Echoing),
        state_age: Duration::ZERO,
        echoes: (0..8).map(|flow| (EchoKind { flow, dscp: 0, bytes: 64 }, tally)).collect(),
        round_trip: no_echoes.is_none().then_some(RoundTrip { least, lowest_quartile: 2 * least }),
        largest_passing: None,
        reports: Vec::new(),
    };
    let mut round_trips = Histogram::default();
    for microseconds in [2, 7, 1_000_000] {
        round_trips.add(Duration::from_micros(microseconds));
    }
    let probes = PortProbes {
        address: [192, 0, 2, 99].into(),
        instance: 1,
        no_echoes: no_echoes.map(str::to_owned),
        peers: (0..8).map(peer).collect(),
        round_trips,
        dropped: Default::default(),
    };
    let mut snapshot = Snapshot::default();
    snapshot.samples.add(Default::default(), [("a/1".into(), sample(probes))]);
    snapshot
}

#[test]
fn a_probing_port_keeps_its_budget_and_sums_its_flows() {
    let snapshot = probing(None, &[]);
    let of = |prefix: &str| scrape(&snapshot, Vec::new(), prefix);
    assert_eq!(of("fabric_probe_").len(), 71);
    let peer = r#"{device="a",port="1",peer="n0",peer_address="192.0.2.0""#;
    assert_eq!(of(&format!("fabric_probe_sent_total{peer}")), ["} 800"]);
    assert_eq!(
        of(&format!("fabric_probe_lost_total{peer},direction=")),
        [r#""out"} 24"#, r#""back"} 16"#, r#""unknown"} 8"#]
    );
    assert_eq!(of(&format!("fabric_probe_rtt_min_seconds{peer}")), ["} 0.0000023"]);
    let buckets = of(r#"fabric_probe_rtt_seconds_bucket{device="a",port="1",le="#);
    assert_eq!(buckets[..2], [r#""0.000005"} 1"#, r#""0.00001"} 2"#]);
    assert_eq!(buckets[10..], [r#""0.25"} 2"#, r#""+Inf"} 3"#]);
}

#[test]
fn a_peer_is_up_without_its_daemon_and_knocks_claim_no_loss() {
    use PeerState::{KernelOnly, Silent, Starting, Unresolved};
    let snapshot = probing(Some("no verbs"), &[Starting, KernelOnly, Unresolved, Silent]);
    let of = |prefix: &str| scrape(&snapshot, Vec::new(), prefix);
    let up: String = of("fabric_probe_up").iter().filter_map(|line| line.chars().last()).collect();
    assert_eq!(up, "1001111");
    for missing in ["fabric_probe_sent", "fabric_probe_lost", "fabric_probe_rtt"] {
        assert_eq!(of(missing), [""; 0], "{missing}");
    }
}

#[test]
fn an_nfs_server_that_could_not_be_asked_is_not_down() {
    let mut snapshot = Snapshot::default();
    let answers = [
        ("a".into(), sample(ServerAnswer::Answered { round_trip: Duration::from_millis(1) })),
        ("b".into(), sample(ServerAnswer::Refused)),
        ("c".into(), Sample { reading: Reading::failed("no device"), ..Sample::default() }),
    ];
    snapshot.samples.add(Default::default(), answers);
    assert_eq!(
        scrape(&snapshot, Vec::new(), "fabric_probe_nfs_"),
        [r#"up{address="a"} 1"#, r#"up{address="b"} 0"#, r#"rtt_seconds{address="a"} 0.001"#]
    );
}

mod switches {
    use fabricwatch_model::subnet::switch::{
        Cable, Fan, FanSpeed, Signal, Supply, SurveyedSwitch, SwitchHealth, SwitchPort, SwitchSurvey,
        Temperature,
    };
    use fabricwatch_model::subnet::{End, Guid, Node, NodeKind, Port, Topology};
    use fabricwatch_model::transceiver::{Measure, Quantity, Transceiver};

    use super::*;

    /// One of each part, with every value that it can have, and two ports.
    fn complete() -> Reading<SwitchHealth> {
        let measures =
            [(Quantity::Temperature, vec![40.0]), (Quantity::ReceivePower, vec![0.001, 0.0005, 0.0])];
        let measures = measures.map(|(quantity, values)| Measure { quantity, values, limits: None }).into();
        let cable =
            Cable { kind: "optical module", module: Transceiver { measures, ..Transceiver::default() } };
        let ratio = Some(1e-9);
        let signal = Signal {
            raw_error_ratio: ratio,
            effective_error_ratio: ratio,
            symbol_error_ratio: ratio,
            ..Signal::default()
        };
        let port = SwitchPort {
            cable: Reading::Present(cable),
            signal: Reading::Present(signal),
            ..SwitchPort::default()
        };
        Reading::Present(SwitchHealth {
            fans: Reading::Present(vec![Fan {
                rpm: Some(900),
                speed: Some(FanSpeed::TooSlow),
                ..Fan::default()
            }]),
            supplies: Reading::Present(vec![Supply {
                fan_works: Some(true),
                watts: Some(80),
                ..Supply::default()
            }]),
            temperatures: Reading::Present(vec![Temperature {
                high_limit_celsius: Some(105.0),
                ..Temperature::default()
            }]),
            ports: [1, 2].map(|number| SwitchPort { number, ..port.clone() }).into(),
            ..SwitchHealth::default()
        })
    }

    /// The series that asking adds, for two switches that are joined by two links.
    fn added(healths: [Reading<SwitchHealth>; 2], link_budget: usize) -> Vec<String> {
        let nodes = [1, 2].map(|guid| {
            let peer = |port| (port > 0).then_some(End { guid: Guid(3 - guid), port });
            let ports = [0, 1, 2].map(|number| Port { number, peer: peer(number), ..Port::default() }).into();
            Node { guid: Guid(guid), kind: NodeKind::Switch, ports, ..Node::default() }
        });
        let subnet = Topology { nodes: nodes.into(), ..Topology::default() };
        let switches =
            healths.into_iter().zip(1..).map(|(health, guid)| SurveyedSwitch { guid: Guid(guid), health });
        let survey =
            SwitchSurvey { subnet: subnet.name(), switches: switches.collect(), ..SwitchSurvey::default() };
        let series = |snapshot: &Snapshot| -> Vec<String> {
            let stats = DaemonStats { link_budget, ..DaemonStats::default() };
            let text =
                fabricwatch_export::encode(snapshot, &Default::default(), &report(Vec::new()), &stats, true);
            str::from_utf8(&text)
                .unwrap()
                .lines()
                .filter_map(|line| Some(line.strip_prefix("fabric_subnet_")?.into()))
                .collect()
        };
        let mut snapshot = Snapshot::default();
        snapshot.subnet.latest = sample(vec![subnet]);
        let before = series(&snapshot);
        snapshot.subnet.switches = sample(vec![survey]);
        series(&snapshot).into_iter().filter(|line| !before.contains(line)).collect()
    }

    #[test]
    fn switches_and_cables_keep_their_budget() {
        let (switch, fan, supply, sensor, end) = (3, 2, 3, 2, 8);
        for (budget, links) in [(0, 0), (1, 1), (8000, 2)] {
            let series = added([complete(), complete()], budget);
            assert_eq!(
                series.len(),
                1 + 2 * (switch + fan + supply + sensor) + 2 * links * end,
                "{series:#?}"
            );
        }
    }

    #[test]
    fn the_far_end_has_the_labels_of_its_link_and_an_unused_lane_is_not_its_weakest() {
        let series = added([Reading::absent("unknown device"), complete()], 1);
        let light: Vec<_> = series.iter().filter(|line| line.starts_with("cable_receive_power")).collect();
        assert_eq!(light.len(), 1);
        assert!(light[0].ends_with(r#"guid="0x0000000000000001",port="1",end="far"} 0.0005"#), "{light:?}");
    }

    #[test]
    fn what_was_not_read_has_no_series() {
        let names = |healths| -> Vec<String> {
            added(healths, 8000)
                .iter()
                .map(|line| line.split('{').next().unwrap().to_owned() + &line[line.len() - 2..])
                .collect()
        };
        let unanswered = [Reading::failed("silent"), Reading::absent("unknown device")];
        assert_eq!(names(unanswered), ["survey_age_seconds 0", "switch_answered 0"]);
        let vague = SwitchHealth {
            fans: Reading::Present(vec![Fan::default()]),
            supplies: Reading::failed("no reply"),
            ports: vec![SwitchPort { number: 1, ..SwitchPort::default() }],
            uptime: Duration::from_secs(7),
            ..SwitchHealth::default()
        };
        assert_eq!(
            names([Reading::Present(vague), Reading::absent("unknown device")]),
            ["survey_age_seconds 0", "switch_answered 1", "switch_info 1", "switch_uptime_seconds 7"]
        );
    }
}
