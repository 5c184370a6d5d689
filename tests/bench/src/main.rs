//! Run it through `tests/bench/run`. See docs/performance.md.

mod subject;

use std::fs::File;
use std::io::Write;
use std::path::Path;
use std::process::Command;
use std::time::{Duration, Instant};

use fabricwatch_simhost::{Adapter, Host, Mount};
use fabricwatch_testkit::Daemon;

use crate::subject::{Figures, Subject};

/// Whole cycles of twelve polls, one of which reads everything.
const WARM_UP: u32 = 12;

fn main() {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    match arguments.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["cost", peer] => {
            let tree = written(&Host::new((0..8).map(Adapter::infiniband)));
            compare(tree.path(), peer, Duration::from_millis(50), 600, |round| {
                carry_traffic(tree.path(), round)
            });
        }
        // Emulation is many times slower.
        ["live", peer] => compare(Path::new("/"), peer, Duration::from_secs(1), 72, |_| {}),
        ["scale"] => scale(),
        _ => panic!("usage: bench cost NODE_EXPORTER | live NODE_EXPORTER | scale"),
    }
}

fn written(host: &Host) -> tempfile::TempDir {
    let folder = tempfile::tempdir().unwrap();
    host.write_to(folder.path()).unwrap();
    folder
}

/// Moves the counters that a busy port moves, in place as sysfs does. Counters at rest cost less.
fn carry_traffic(root: &Path, round: u32) {
    let pma = ["port_xmit_data", "port_rcv_data", "port_xmit_packets", "port_rcv_packets", "port_xmit_wait"];
    let casts =
        ["unicast_xmit_packets", "unicast_rcv_packets", "multicast_xmit_packets", "multicast_rcv_packets"];
    let files = (pma.iter().chain(&casts).map(|name| format!("counters/{name}")))
        .chain(["rx_write_requests", "rx_read_requests"].map(|name| format!("hw_counters/{name}")));
    for (step, file) in (1009..).zip(files) {
        for adapter in 0..8 {
            let path = root.join(format!("sys/class/infiniband/mlx5_{adapter}/ports/1/{file}"));
            let value = format!("{}\n", 1_000_000_000 + round * (step + adapter));
            File::options().write(true).open(path).unwrap().write_all(value.as_bytes()).unwrap();
        }
    }
}

/// `descriptors` is an argument for `ulimit -n`.
fn ours(root: &Path, period: Duration, descriptors: &str) -> Subject {
    let mut command = Command::new("bash");
    command.args(["-c", r#"ulimit -n "$0" && exec "$@""#, descriptors]);
    command.arg(fabricwatch_testkit::fabricwatch().expect("the daemon"));
    command
        .args([
            "serve",
            "--config",
            "/dev/null",
            "--interval",
            &format!("{}ms", period.as_millis()),
            "--path.rootfs",
        ])
        .arg(root);
    // A directory of its own, so that a real daemon's memory is left alone.
    let state = tempfile::tempdir().unwrap();
    Subject::new(Daemon::listening(command.arg("--state-dir").arg(state.path())), Some(state))
}

/// Scrapes each subject in turn, once a period, so that all meet the same machine.
fn measure<const N: usize>(
    mut subjects: [Subject; N],
    period: Duration,
    rounds: u32,
    before: impl Fn(u32),
) -> [Figures; N] {
    let start = Instant::now();
    for round in 0..WARM_UP + rounds {
        if round == WARM_UP {
            subjects.iter_mut().for_each(Subject::start);
        }
        before(round);
        subjects.iter_mut().for_each(Subject::scrape);
        std::thread::sleep((period * (round + 1)).saturating_sub(start.elapsed()));
    }
    subjects.map(Subject::figures)
}

fn compare(root: &Path, peer: &str, period: Duration, rounds: u32, before: impl Fn(u32)) {
    let mut command = Command::new(peer);
    command.args([
        "--collector.disable-defaults",
        "--collector.infiniband",
        "--web.disable-exporter-metrics",
    ]);
    let peer = Subject::new(Daemon::listening(command.arg("--path.sysfs").arg(root.join("sys"))), None);
    assert!(
        peer.text().contains("node_scrape_collector_success{collector=\"infiniband\"} 1"),
        "node_exporter cannot read the devices"
    );
    let [ours, theirs] = measure([ours(root, period, "hard"), peer], period, rounds, before);
    table(["fabricwatch", "node_exporter"], &ours, &theirs);
}

fn scale() {
    let trees = [10, 1].map(|size: u32| {
        let mut host = Host::new((0..8 * size).map(Adapter::infiniband));
        for (index, adapter) in host.adapters.iter_mut().enumerate() {
            adapter.virtual_functions = 12 + index as u32 % 2;
        }
        // Each mount has a server, and so sixteen lanes, of its own.
        let mount = |n| Mount {
            nconnect: 16,
            server: format!("10.9.{}.{}", n / 250, n % 250 + 1),
            ..Mount::rdma(&format!("/mnt/{n}"))
        };
        host.mounts = (0..100 * size).map(mount).collect();
        written(&host)
    });
    let period = Duration::from_secs(2);
    // With all the descriptors that it wants, only the small host keeps every file open. With 256, neither keeps any.
    for descriptors in ["hard", "256"] {
        let subjects = trees.each_ref().map(|tree| ours(tree.path(), period, descriptors));
        let [large, small] = measure(subjects, period, 24, |_| {});
        println!("\nulimit -n {descriptors}");
        table(["80 adapters, 1,000 VFs, 1,000 mounts", "8 adapters, 100 VFs, 100 mounts"], &large, &small);
    }
}

fn table([first, second]: [&str; 2], a: &Figures, b: &Figures) {
    println!("| | {first} | {second} | Ratio |\n|---|---|---|---|");
    let row = |name: &str, digits: usize, figure: fn(&Figures) -> f64| {
        println!(
            "| {name} | {:.digits$} | {:.digits$} | {:.3} |",
            figure(a),
            figure(b),
            figure(a) / figure(b)
        );
    };
    row("CPU for a poll and a gzip scrape, ms", 2, |figures| figures.cpu.as_secs_f64() * 1e3);
    row("Median scrape latency, ms", 2, |figures| figures.latency.as_secs_f64() * 1e3);
    row("Peak resident memory, MiB", 1, |figures| figures.peak_mib);
    row("Series", 0, |figures| figures.series as f64);
}
