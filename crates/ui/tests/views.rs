//! The views of simulated hosts, as the real collectors read them.

mod common;

use std::sync::Arc;
use std::time::Duration;

use common::{PLAIN, report};
use fabricwatch_collect::{Collector, Options};
use fabricwatch_model::derived::Derived;
use fabricwatch_model::inventory::Inventory;
use fabricwatch_model::probe::{PeerState, Tally};
use fabricwatch_model::probed::ProbedPeer;
use fabricwatch_model::report::{Event, EventKind, Skipped};
use fabricwatch_model::{Finding, Snapshot, Status};
use fabricwatch_simhost::{Adapter, Gpu, Host, Mount, Nfsd, State, link};
use fabricwatch_ui::{Runbook, Serving, Style, page, runbook_page, status, watch};
use textwrap::core::display_width;

/// Two polls, ten seconds apart, with `change` between them.
fn polls(mut host: Host, change: impl FnOnce(&mut Host)) -> (Snapshot, Derived) {
    let tree = Arc::new(fabricwatch_collect::Host::tree(host.tree()));
    let mut collector = Collector::new(tree.clone(), Options::default());
    let before = collector.poll(Duration::ZERO, 0);
    change(&mut host);
    tree.replace(host.tree());
    let mut polls = [before, collector.poll(Duration::from_secs(10), 10)];
    // A sample's time includes how long the poll had run, which varies.
    let mut derived = Derived::default();
    for snapshot in &mut polls {
        snapshot.nfs.at = snapshot.now;
        snapshot.devices.iter_mut().for_each(|device| device.adapter.at = snapshot.now);
        derived.update(snapshot);
    }
    let [_, after] = polls;
    (after, derived)
}

#[track_caller]
fn assert_rows(screen: &str, rows: &[&str]) {
    let lines: Vec<_> =
        screen.lines().map(|line| line.split_whitespace().collect::<Vec<_>>().join(" ")).collect();
    for row in rows {
        assert!(lines.iter().any(|line| line == row), "no row `{row}` in\n{screen}");
    }
}

#[test]
fn each_adapter_s_nearest_gpu_is_shown_where_there_is_one() {
    let views = |gpus| {
        let adapters = [Adapter::infiniband(0).behind_switch(), Adapter::infiniband(1)];
        let (snapshot, derived) = polls(Host { gpus, ..Host::new(adapters) }, |_| {});
        let (rows, report) = (Inventory::of(&snapshot).ports, report(Vec::new()));
        [status(&snapshot, &rows, &report, PLAIN), page(&snapshot, &derived, &report, Duration::from_secs(5))]
    };
    let [screen, html] = views(vec![Gpu::beside(0)]);
    assert_rows(&screen, &["mlx5_0 0000:19:00.0 same PCIe switch", "mlx5_1 0000:19:00.0 other NUMA node"]);
    for words in ["Nearest GPU 0000:19:00.0", "same PCIe switch", "NUMA 1"] {
        assert!(html.contains(words), "{words}");
    }
    assert!(views(Vec::new()).iter().all(|view| !view.contains("GPU")));
}

#[test]
fn status_covers_adapters_links_interfaces_gids_and_mounts() {
    let with_functions = Adapter { virtual_functions: 3, ..Adapter::roce(0) };
    let mut host = Host::new([with_functions, Adapter::mlx4(1), Adapter::infiniband(2), Adapter::bond(3)]);
    host.adapters[1].pcie[0].current = link(2.5, 8);
    host.port(2).state = State::Down;
    host.mounts = vec![Mount { nconnect: 4, ..Mount::rdma("/data") }, Mount::fallback("/home")];
    host.nfsd = Some(Nfsd::rdma());
    let (snapshot, _) = polls(host, |_| {});
    let report =
        report(vec![Finding::new("pcie_link_downtrained", Status::Critical, "0000:21:00.0", "Slow")]);
    assert_rows(
        &status(&snapshot, &Inventory::of(&snapshot).ports, &report, PLAIN),
        &[
            "CRITICAL: 1 critical",
            "! 0000:21:00.0: Slow",
            "mlx5_0 MT4125 22.39.3560 mlx5_core 0c42:a103:0065:0000 3",
            "! mlx4_1 0000:21:00.0 1 2.5 GT/s x8 (16 Gb/s) 8 GT/s x8",
            "mlx4_1/1 InfiniBand ACTIVE 56 Gb/s (4X FDR) 4096 18 1",
            "mlx5_2/1 InfiniBand DOWN (Polling) 4096",
            "ib2 mlx5_2/1 no carrier 2044 datagram",
            "ens3f1np1 mlx5_bond_3/1 up 9000 in bond3",
            "ens0np0 mlx5_0/1 up 9000 10.0.0.7",
            "mlx5_0/1 3 v2 10.0.0.7 ens0np0",
            "/data 10.0.0.1:/export/data 4.2 rdma x4",
            "/home 10.0.0.2:/export/home 4.2 tcp, not rdma",
            "The NFS server listens on rdma 20049, tcp 2049; 16 threads.",
        ],
    );
}

#[test]
fn watch_tells_rdma_from_the_kernels_traffic_and_invents_no_rate() {
    const GBPS_FOR_10_S: u64 = 1_250_000_000;
    let mut host = Host::new([Adapter::roce(0), Adapter::infiniband(1), Adapter::roce(2)]);
    host.mounts.push(Mount::rdma("/data"));
    host.port(2).carried(1 << 50, 1 << 50);
    let (after, derived) = polls(host, |host| {
        for adapter in [0, 1] {
            host.port(adapter).carried(40 * GBPS_FOR_10_S, 0);
            host.interface(adapter).transmit_bytes = 10 * GBPS_FOR_10_S;
        }
        host.port(1).set("symbol_error", 7).set("port_xmit_wait", 900);
        host.port(2).carried(4, 4);
        host.mounts[0].read_bytes = 8 * GBPS_FOR_10_S;
    });
    let report = report(Vec::new());
    assert_rows(
        &watch(&after, &derived, &report, PLAIN),
        &[
            "mlx5_0/1 100 Gb/s 50% 40.0 Gb/s 0 b/s 10.0 Gb/s 0 b/s",
            // An InfiniBand port counts IPoIB too.
            "mlx5_1/1 200 Gb/s 20% 30.0 Gb/s 0 b/s 10.0 Gb/s 0 b/s",
            // Its counters were reset.
            "mlx5_2/1 100 Gb/s - - - 0 b/s 0 b/s",
            "mlx5_1/1 symbol_error +7",
            "/data rdma 8.00 Gb/s 0 b/s 1.09k 0.40 ms",
        ],
    );
    assert_rows(&watch(&after, &Derived::default(), &report, PLAIN), &["mlx5_0/1 100 Gb/s - - - - -"]);
}

#[test]
fn long_wide_and_hostile_names_fit_the_screen_and_send_it_nothing() {
    let mut host = Host::new([Adapter::roce(0), Adapter::bond(1)]);
    host.adapters[0].name = "rocep193s0f0".into();
    host.adapters[0].firmware = "\x1b]0;owned\x07".into();
    host.ofed = Some("24.10-1.1.4".into());
    host.mounts =
        ["/共有/データ".repeat(12), "/a\nb\x1b[2J".into()].map(|name| Mount::fallback(&name)).into();
    let (after, derived) = polls(host, |_| {});
    let report = report(Vec::new());
    for width in [40, 80, 132] {
        let style = Style { width, ..PLAIN };
        let screens = status(&after, &Inventory::of(&after).ports, &report, style)
            + &watch(&after, &derived, &report, style);
        for line in screens.lines() {
            assert!(display_width(line) <= width && !line.contains(char::is_control), "{width}: {line}");
        }
    }
}

#[test]
fn a_huge_host_makes_a_small_page_that_keeps_what_is_wrong() {
    let mut host = Host::new([Adapter { virtual_functions: 100, ..Adapter::roce(0) }]);
    host.mounts = (0..1000).map(|n| Mount::rdma(&format!("/m{n}"))).collect();
    let (after, derived) = polls(host, |_| {});
    let problems = ["mlx5_77/1", "/m987"].map(|subject| Finding::new("check", Status::Warning, subject, ""));
    let page = page(&after, &derived, &report(problems.into()), Duration::from_secs(5));
    for part in ["99 virtual functions", "<b>mlx5_77</b>", "<b>/m987</b>", "975 more"] {
        assert!(page.contains(part), "{part}");
    }
    assert!(page.len() < 40_000, "{}", page.len());
}

#[test]
fn a_placeholder_in_a_runbook_is_not_a_tag() {
    let markdown = "## Fix\n\nRun ibstat <device>.";
    let page = runbook_page(
        &Runbook { id: "port_down", title: "A port is down", markdown, config_file: "" },
        None,
        Default::default(),
        "",
    );
    assert!(page.contains("<h2>Fix</h2>") && page.contains("ibstat &lt;device&gt;."));
}

#[test]
fn only_a_remedy_has_commands() {
    let (snapshot, derived) = polls(Host::new([Adapter::infiniband(0)]), |_| {});
    let hostile = "l1 `reboot`";
    let mut fault = Finding::new("subnet_link_down", Status::Critical, hostile, hostile);
    fault.fix("Run `ibstat`.").with("name", hostile);
    let effect = Finding { caused_by: Some(fault.id()), ..Finding::new("b", Status::Warning, "b", hostile) };
    let note = Finding { note: true, ..Finding::new("c", Status::Ok, "c", hostile) };
    let mut report = report(vec![fault, effect, note]);
    report.message = Some(hostile.into());
    report.skipped.push(Skipped { check: "d".into(), reason: hostile.into(), subjects: Vec::new() });
    report
        .events
        .push(Event { to: Status::Critical, ..Event::new(1, EventKind::FaultBegan, "e", "e", hostile) });
    let html = page(&snapshot, &derived, &report, Duration::from_secs(5));
    assert!(html.contains("<code>ibstat</code>") && html.contains(hostile), "{html}");
    assert!(!html.contains("<code>reboot"), "{html}");
}

#[test]
fn planned_work_is_announced_and_marks_only_what_it_covers() {
    let (snapshot, derived) = polls(Host::new([Adapter::infiniband(0)]), |_| {});
    let [mut covered, other] =
        ["a/1", "b/1"].map(|port| Finding::new("port_down", Status::Critical, port, "Down"));
    covered.with("maintenance", "<new cable>");
    let mut report = report(vec![covered, other]);
    report.maintenance.push(fabricwatch_model::report::Maintenance {
        subjects: vec!["a/1".into()],
        reason: "<new cable>".into(),
        user: "root".into(),
        since: 0,
        until: 7200,
    });
    let html = page(&snapshot, &derived, &report, Duration::from_secs(5));
    assert!(html.contains("on a/1: &lt;new cable&gt;") && html.contains("ends at 1970-01-01 02:00:00 UTC"));
    let marked: Vec<_> =
        html.split("<article").skip(1).map(|card| card.contains("badge maintenance")).collect();
    assert_eq!(marked, [true, false]);
}

#[test]
fn an_old_report_is_served_as_unknown_and_keeps_reloading() {
    let (snapshot, derived) = polls(Host::new([Adapter::infiniband(0)]), |_| {});
    for (age, title) in [(20, "<title>OK: "), (21, "<title>UNKNOWN: ")] {
        let serving = Serving { age: Duration::from_secs(age), ..Duration::from_secs(5).into() };
        let html = page(&snapshot, &derived, &report(vec![Finding::new("a", Status::Ok, "a", "")]), serving);
        assert!(html.contains(title) && html.contains("http-equiv=\"refresh\""), "{age}");
    }
}

#[test]
fn troubled_peers_come_first_and_many_well_ones_share_a_row() {
    let (snapshot, derived) = polls(Host::new([Adapter::roce(0)]), |_| {});
    let peer = |n: u8| ProbedPeer {
        port: format!("mlx5_{}/1", n / 8),
        peer: format!("node{n}"),
        address: [192, 0, 2, n].into(),
        state: PeerState::Echoing,
        round_trip_seconds: Some(f64::from(n + 2) * 1e-6),
        echoes: Tally { sent: 100, ..Tally::default() },
        largest_passing: None,
    };
    let mut report = report(Vec::new());
    report.probes = (0..24).map(peer).collect();
    report.probes[5].echoes = Tally { sent: 100, lost_out: 7, lost_back: 1, lost_either_way: 0 };
    report.probes[6].largest_passing = Some(1024);
    report.probes[7] =
        ProbedPeer { peer: "<b>".into(), state: PeerState::Silent, round_trip_seconds: None, ..peer(7) };
    let screen = status(&snapshot, &Inventory::of(&snapshot).ports, &report, Style { width: 120, ..PLAIN });
    assert_rows(
        &screen,
        &[
            "mlx5_0/1 node5 answers 7.0 µs 7 out, 1 back of 100",
            "mlx5_0/1 node6 answers up to 1024 bytes 8.0 µs 0 of 100",
            "mlx5_0/1 node0 and 4 more answers 2.0 µs to 6.0 µs 0 of 500",
            "mlx5_2/1 node16 and 7 more answers 18.0 µs to 25.0 µs 0 of 800",
        ],
    );
    assert!(screen.find("NO ANSWER").unwrap() < screen.find("node5").unwrap());
    let html = page(&snapshot, &derived, &report, Duration::from_secs(5));
    assert!(html.contains("&lt;b&gt;") && html.contains("7 out, 1 back of 100"), "{html}");

    report.probes.truncate(8);
    assert_rows(
        &status(&snapshot, &Inventory::of(&snapshot).ports, &report, Style { width: 120, ..PLAIN }),
        &["mlx5_0/1 node1 answers 3.0 µs 0 of 100"],
    );
}
