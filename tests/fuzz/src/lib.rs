//! What the targets and their seeds share.

use std::collections::HashSet;
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use fabricwatch_checks::{Baseline, Engine, Mode, Policy};
use fabricwatch_collect::{Collector, Host, Options};
use fabricwatch_export::DaemonStats;
use fabricwatch_model::Snapshot;
use fabricwatch_model::tree::{Node, Tree};
use fabricwatch_simhost::{Adapter, Gpu, Health, Mount, Nfsd, NvmeController};
use fabricwatch_ui::Style;

const INTERVAL: Duration = Duration::from_secs(30);

/// What a poll reads of a small host that has something for every collector.
pub static SOUND: LazyLock<Tree> = LazyLock::new(|| {
    let beside_gpu = Adapter::infiniband(0).behind_switch().labelled("MCX653106A-HDAT", "MT2049X01234");
    let mut host = fabricwatch_simhost::Host::new([beside_gpu, Adapter::roce(1)]);
    host.adapters[0].health = Health::mlx5();
    host.gpus = vec![Gpu::beside(0)];
    host.nvme = vec![NvmeController::rdma("nqn.a"), NvmeController::tcp("nqn.a")];
    host.programs.slurmd = Some(Default::default());
    host.mounts = vec![Mount::rdma("/data"), Mount::fallback("/home")];
    host.nfsd = Some(Nfsd::rdma());
    let host = Arc::new(Host::tree(host.tree()).recording());
    Collector::new(host.clone(), Options::default()).poll(Duration::ZERO, 0);
    host.recorded()
});

pub fn files(tree: &Tree) -> impl Iterator<Item = (&str, &[u8])> {
    tree.iter().filter_map(|(path, node)| match node {
        Node::File(bytes) => Some((path, &bytes[..])),
        _ => None,
    })
}

/// Polls a host that is each of `trees` in turn, and judges it.
pub fn watch(trees: impl IntoIterator<Item = Tree>) {
    judge(poll(trees));
}

pub fn poll(trees: impl IntoIterator<Item = Tree>) -> impl Iterator<Item = Snapshot> {
    let host = Arc::new(Host::tree(Tree::default()));
    let mut collector = Collector::new(host.clone(), Options::default());
    trees.into_iter().zip(0..).map(move |(tree, number)| {
        host.replace(tree);
        let now = INTERVAL * number;
        collector.poll(now, 1_800_000_000 + now.as_secs())
    })
}

pub fn engine(baseline: Baseline) -> Engine {
    Engine::new(Policy::default(), baseline, Mode::Daemon { interval: INTERVAL, live: false })
}

pub fn judge(snapshots: impl IntoIterator<Item = Snapshot>) {
    judge_with(engine(Baseline::default()), snapshots);
}

/// Runs every check and every output. Prometheus must be able to take the metrics.
pub fn judge_with(mut engine: Engine, snapshots: impl IntoIterator<Item = Snapshot>) {
    let stats = DaemonStats { link_budget: 100, ..DaemonStats::default() };
    for snapshot in snapshots {
        let report = engine.judge(&snapshot);
        let scrape = fabricwatch_export::encode(&snapshot, engine.derived(), &report, &stats, true);
        let mut seen = HashSet::new();
        for line in str::from_utf8(&scrape).unwrap().split_terminator('\n').filter(|l| !l.starts_with('#')) {
            let (series, value) = line.rsplit_once(' ').expect(line);
            assert!(value.parse::<f64>().is_ok(), "{line}");
            assert!(seen.insert(series), "twice: {series}");
        }
        let style = Style { color: false, width: 100 };
        let text = fabricwatch_ui::check(&report, style, true)
            + &fabricwatch_ui::watch(&snapshot, engine.derived(), &report, style);
        assert!(!text.contains(|c: char| c.is_control() && c != '\n'), "{text:?}");
        fabricwatch_ui::page(&snapshot, engine.derived(), &report, INTERVAL);
    }
}
