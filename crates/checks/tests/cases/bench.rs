//! A daemon without its process: a simulated host, the collectors with a live host's periods and caches, and the engine.

mod assertions;
mod hosts;

use std::sync::Arc;
pub use std::time::Duration;

use fabricwatch_checks::policy::{Expect, Ignore, Tunings};
use fabricwatch_checks::{Baseline, Engine, Mode, Policy, SavedHistory};
use fabricwatch_collect::{Collector, Options};
pub use fabricwatch_model::Status::{self, Critical, Ok, Unknown, Warning};
use fabricwatch_model::sample::Progress;
use fabricwatch_model::subnet::Topology;
pub use fabricwatch_model::tree::Node;
use fabricwatch_model::{Finding, Reading, Report, Sample, Snapshot};
pub use fabricwatch_simhost::{Adapter, Host, Interface, Module, Mount, Nfsd, State, link};

pub use self::assertions::Seen;
use self::assertions::assert_well_formed;
pub use self::hosts::*;

pub const PORT: &str = "mlx5_0/1";
/// The PCI address of the first adapter.
pub const CARD: &str = "0000:11:00.0";
pub const EIO: Node = Node::Error(5);
pub const HALF_RATE: &str = "100 Gb/sec (2X HDR)";
pub const HOUR: u64 = 3600;
pub const PERIOD: u64 = 5;
const DAEMON: Mode = Mode::Daemon { interval: Duration::from_secs(PERIOD), live: true };

pub struct Bench {
    pub host: Host,
    pub options: Options,
    /// The wall clock.
    pub time: u64,
    /// What becomes of the paths that have this part. None removes them.
    edits: Vec<(String, Option<Node>)>,
    policy: Policy,
    pub mode: Mode,
    /// What the state file holds.
    baseline: Baseline,
    history: SavedHistory,
    boots: u32,
    /// Stands in for the source that sweeps.
    sweep: Option<Sample<Vec<Topology>>>,
    pub sweep_period: Duration,
    /// What the switches answer at each sweep.
    pub switches: Option<fabricwatch_model::subnet::switch::SwitchSurvey>,
    pub plan: Option<Arc<fabricwatch_model::subnet::Plan>>,
    pub probes_nfs_servers: bool,
    daemon: Option<Daemon>,
}

struct Daemon {
    now: u64,
    polls: Vec<Duration>,
    tree: Arc<fabricwatch_collect::Host>,
    collector: Collector,
    engine: Engine,
    last: Option<(Snapshot, Report)>,
}

impl Bench {
    pub fn new(host: Host) -> Self {
        Self {
            host,
            options: Options::default(),
            time: 1_800_000_000,
            edits: Vec::new(),
            policy: Policy::default(),
            mode: DAEMON,
            baseline: Baseline::default(),
            history: SavedHistory::default(),
            boots: 0,
            sweep: None,
            switches: None,
            plan: None,
            sweep_period: Duration::from_secs(60),
            probes_nfs_servers: false,
            daemon: None,
        }
    }

    /// A daemon that has polled once.
    pub fn started(host: Host) -> Self {
        let mut bench = Self::new(host);
        bench.poll();
        bench
    }

    pub fn edit(&mut self, change: impl FnOnce(&mut Host)) -> &mut Self {
        change(&mut self.host);
        self
    }

    pub fn configure(&mut self, text: &str) -> &mut Self {
        #[derive(Default, serde::Deserialize)]
        #[serde(default, deny_unknown_fields)]
        struct Config {
            boot_grace: Option<String>,
            expect: Expect,
            checks: Tunings,
            ignore: Vec<Ignore>,
        }
        let Config { boot_grace, expect, mut checks, ignore } = toml::from_str(text).unwrap();
        checks.boot_grace =
            boot_grace.map(|span| fabricwatch_checks::policy::values::parse_span(&span).unwrap());
        self.policy = Policy { expect, checks, ignore };
        if let Some(daemon) = &mut self.daemon {
            daemon.engine.configure(self.policy.clone(), self.mode);
        }
        self
    }

    /// Puts `node` in place of each file whose path has `part`.
    pub fn put(&mut self, part: &str, node: Node) -> &mut Self {
        self.edits.push((part.into(), Some(node)));
        self
    }

    /// Takes away everything whose path has `part`.
    pub fn remove(&mut self, part: &str) -> &mut Self {
        self.edits.push((part.into(), None));
        self
    }

    /// Undoes `put` and `remove`.
    pub fn mend(&mut self) -> &mut Self {
        self.edits.clear();
        self
    }

    /// Lets time pass, then polls.
    pub fn after(&mut self, seconds: u64) -> &mut Self {
        self.time += seconds;
        self.host.uptime += Duration::from_secs(seconds);
        let mut tree = self.host.tree();
        tree.line("/proc/sys/kernel/random/boot_id", format!("boot-{}", self.boots));
        for (part, node) in &self.edits {
            let hit = |(path, old): (&str, &Node)| {
                let is_file = matches!(old, Node::File(_) | Node::Error(_));
                (path.contains(part) && (is_file || node.is_none())).then(|| path.to_owned())
            };
            let paths: Vec<_> = tree.iter().filter_map(hit).collect();
            assert!(!paths.is_empty(), "no path has {part}");
            for path in paths {
                match node {
                    Some(node) => tree.insert(path, node.clone()),
                    None => tree.remove(&path),
                }
            }
        }
        let daemon = self.daemon.get_or_insert_with(|| {
            let tree = Arc::new(fabricwatch_collect::Host::tree(Default::default()).with_periods());
            let options = Options { deadline: Duration::from_secs(HOUR), ..self.options.clone() };
            let engine = Engine::new(self.policy.clone(), self.baseline.clone(), self.mode)
                .with_history(self.history.clone());
            Daemon {
                now: 0,
                polls: Vec::new(),
                collector: Collector::new(tree.clone(), options),
                tree,
                engine,
                last: None,
            }
        });
        daemon.now += if daemon.last.is_some() { seconds } else { 0 };
        daemon.tree.replace(tree);
        if self.probes_nfs_servers {
            daemon.collector.set_probe(Some(toml::from_str("nfs_servers = true").unwrap()));
        }
        let mut snapshot = daemon.collector.poll(Duration::from_secs(daemon.now), self.time);
        daemon.polls.push(snapshot.now);
        stop_the_clock(&mut snapshot, &daemon.polls);
        if let Some(sweep) = &self.sweep {
            let progress = Progress { changes: sweep.sequence, latest: sweep.at, period: self.sweep_period };
            snapshot.samples.add(progress, [("".into(), sweep.clone())]);
            snapshot.subnet.latest = sweep.clone();
            if let Some(survey) = &self.switches {
                snapshot.subnet.switches = sweep.with(Reading::Present(Arc::new(vec![survey.clone()])));
                snapshot.samples.add(progress, [("".into(), snapshot.subnet.switches.clone())]);
            }
            if let Some(plan) = &self.plan {
                snapshot.subnet.plan = Reading::Present(plan.clone());
            }
        }
        let report = daemon.engine.judge(&snapshot);
        assert_well_formed(&report);
        daemon.last = Some((snapshot, report));
        self
    }

    pub fn poll(&mut self) -> &mut Self {
        self.after(PERIOD)
    }

    /// Lets time pass, then polls just as a sweep has ended.
    pub fn swept(&mut self, seconds: u64, reading: Reading<Topology>) -> &mut Self {
        let now = self.daemon.as_ref().map_or(0, |daemon| daemon.now + seconds);
        self.sweep = Some(Sample {
            at: Duration::from_secs(now),
            sequence: self.sweep.as_ref().map_or(1, |last| last.sequence + 1),
            reading: reading.map(|subnet| Arc::new(vec![subnet])),
            ..Sample::default()
        });
        self.after(seconds)
    }

    /// As when `[subnet]` is not enabled.
    pub fn stop_sweeping(&mut self) -> &mut Self {
        self.sweep = None;
        self
    }

    /// Polls for this long, with a change before each poll.
    pub fn run_for(&mut self, seconds: u64, change: impl FnMut(&mut Host)) -> &Report {
        self.run(seconds / PERIOD, PERIOD, change).report()
    }

    /// Sees a change in rates, PCIe, or any counter.
    pub fn after_details(&mut self) -> &mut Self {
        self.after(15)
    }

    /// Sees a change in any source, also in the host's files and an adapter's identity.
    pub fn after_files(&mut self) -> &mut Self {
        self.after(60)
    }

    /// Sees a change in the hardware, and outlasts every hold.
    pub fn settle(&mut self) -> &mut Self {
        self.after_details().after(60)
    }

    /// Polls `polls` times, `period` seconds apart, with a change before each.
    pub fn run(&mut self, polls: u64, period: u64, mut change: impl FnMut(&mut Host)) -> &mut Self {
        for _ in 0..polls {
            self.edit(&mut change).after(period);
        }
        self
    }

    /// Stops the daemon. The next poll is the first of a new one, with what the state file keeps.
    pub fn stop(&mut self) -> &mut Self {
        if let Some(daemon) = self.daemon.take() {
            self.remember(serde_json::to_value(daemon.engine.baseline()).unwrap());
            self.history =
                serde_json::from_str(&serde_json::to_string(&daemon.engine.history()).unwrap()).unwrap();
        }
        self
    }

    pub fn remember(&mut self, state: serde_json::Value) -> &mut Self {
        self.baseline = serde_json::from_value(state).unwrap();
        self
    }

    /// As after an upgrade from a version that kept none.
    pub fn lose_history(&mut self) -> &mut Self {
        self.stop().history = SavedHistory::default();
        self
    }

    pub fn reboot(&mut self) -> &mut Self {
        self.time += 300;
        self.host.uptime = Duration::from_secs(20);
        self.boots += 1;
        self.host.log.clear();
        self.stop()
    }

    pub fn adopt_empty_state(&mut self) -> &mut Self {
        self.daemon.as_mut().unwrap().engine.adopt(Baseline::default(), Default::default());
        self
    }

    /// Judges as `fabricwatch check` does without a daemon: with the baseline, but leaving it as it is.
    pub fn once(&mut self) -> &mut Self {
        self.daemon.take_if(|_| matches!(self.mode, Mode::Once));
        self.lose_history().mode = Mode::Once;
        self.poll()
    }

    /// Returns the subjects that were covered.
    pub fn accepted(&mut self, subject: Option<&str>) -> Vec<String> {
        let Daemon { engine, last, .. } = self.daemon.as_mut().unwrap();
        engine.accept(&last.as_ref().unwrap().0, subject)
    }

    pub fn accept(&mut self, subject: Option<&str>) -> &mut Self {
        let covered = self.accepted(subject);
        assert!(subject.is_none_or(|subject| covered.iter().any(|other| other == subject)), "{covered:?}");
        self.poll()
    }

    /// The running engine, with what it last judged.
    pub fn engine(&mut self) -> (&mut Engine, &Snapshot) {
        let Daemon { engine, last, .. } = self.daemon.as_mut().unwrap();
        (engine, &last.as_ref().unwrap().0)
    }

    pub fn baseline(&self) -> &Baseline {
        self.daemon.as_ref().unwrap().engine.baseline()
    }

    pub fn snapshot(&self) -> &Snapshot {
        &self.daemon.as_ref().unwrap().last.as_ref().unwrap().0
    }

    pub fn report(&self) -> &Report {
        &self.daemon.as_ref().unwrap().last.as_ref().unwrap().1
    }

    #[track_caller]
    pub fn assert_sources_named(&self, check: &str) {
        let engine = || Engine::new(self.policy.clone(), self.baseline().clone(), Mode::Once);
        let check = fabricwatch_checks::find(check).unwrap();
        crate::sources::assert_reads_only_its_sources(check, std::slice::from_ref(self.snapshot()), engine);
    }

    #[track_caller]
    pub fn is(&self, check: &str, subject: &str, status: Status) -> Seen {
        self.assert_sources_named(check);
        let report = self.report();
        let Some(finding) = report.finding(check, subject).filter(|finding| finding.status == status) else {
            let found: Vec<_> = report.findings.iter().filter(|finding| finding.check == check).collect();
            let skipped: Vec<_> = report.skipped.iter().filter(|skipped| skipped.check == check).collect();
            panic!("{check} on {subject} is not {status}: {found:#?} {skipped:?}");
        };
        Seen(finding.clone())
    }

    /// Every finding that is not `ok`, as `check subject`.
    #[track_caller]
    pub fn only(&mut self, problems: &[&str]) -> &mut Self {
        assert_eq!(
            names(self.report().problems()),
            problems,
            "{:#?}",
            Vec::from_iter(self.report().problems())
        );
        self
    }

    #[track_caller]
    pub fn quiet(&mut self) -> &mut Self {
        self.only(&[])
    }

    /// The same for the faults that nothing explains, which are the alerts.
    #[track_caller]
    pub fn pages(&mut self, faults: &[&str]) -> &mut Self {
        let pages = || self.report().problems().filter(|f| f.status.is_fault() && f.caused_by.is_none());
        assert_eq!(names(pages()), faults, "{:#?}", Vec::from_iter(pages()));
        self
    }

    /// The check has no finding, and is not listed as skipped either.
    #[track_caller]
    pub fn does_not_mention(&mut self, check: &str) -> &mut Self {
        let report = self.report();
        assert!(report.findings.iter().all(|finding| finding.check != check), "{:#?}", report.findings);
        assert!(report.skipped.iter().all(|skipped| skipped.check != check), "{:#?}", report.skipped);
        self
    }

    #[track_caller]
    pub fn skips(&mut self, check: &str, reason: &str) -> &mut Self {
        self.assert_sources_named(check);
        let report = self.report();
        let found: Vec<_> = report.findings.iter().filter(|finding| finding.check == check).collect();
        let skipped: Vec<_> = report.skipped.iter().filter(|skipped| skipped.check == check).collect();
        let said = skipped.iter().any(|skipped| skipped.reason.contains(reason));
        assert!(said && found.is_empty(), "{found:#?} {skipped:?}");
        self
    }
}

/// A reading is dated by when its thread ran, which must not matter on a loaded machine.
fn stop_the_clock(snapshot: &mut Snapshot, polls: &[Duration]) {
    let mut times = vec![&mut snapshot.nfs.at];
    times.extend(
        snapshot.devices.iter_mut().flat_map(|device| [&mut device.adapter.at, &mut device.details_at]),
    );
    times.extend(snapshot.pcie.values_mut().map(|path| &mut path.at));
    times.extend(snapshot.interfaces.values_mut().map(|netdev| &mut netdev.statistics.at));
    for at in times {
        *at = polls.iter().copied().rfind(|poll| poll <= at).unwrap_or_default();
    }
}

fn names<'a>(findings: impl Iterator<Item = &'a Finding>) -> Vec<String> {
    findings.map(|finding| format!("{} {}", finding.check, finding.subject)).collect()
}
