//! A daemon without its process: a simulated host, the collectors and the engine.

use std::collections::HashSet;
use std::sync::Arc;
pub use std::time::Duration;

use fabricwatch_checks::policy::{Expect, Ignore, Tunings};
use fabricwatch_checks::{Engine, Memory, Mode, Policy};
use fabricwatch_collect::{Collector, Options};
pub use fabricwatch_model::Status::{self, Critical, Ok, Unknown, Warning};
pub use fabricwatch_model::tree::Node;
use fabricwatch_model::{Finding, Report, Snapshot};
pub use fabricwatch_simhost::{Adapter, Host, Interface, Module, Mount, Nfsd, State, link};

pub const PORT: &str = "mlx5_0/1";
/// The PCI address of the first adapter.
pub const CARD: &str = "0000:11:00.0";
pub const EIO: Node = Node::Error(5);
pub const HALF_RATE: &str = "100 Gb/sec (2X HDR)";
pub const HOUR: u64 = 3600;
const PERIOD: u64 = 5;
const DAEMON: Mode = Mode::Daemon { interval: Duration::from_secs(PERIOD), live: true };

pub fn infiniband(adapters: u32) -> Host {
    Host::new((0..adapters).map(Adapter::infiniband))
}

pub fn roce() -> Host {
    Host::new([Adapter::roce(0)])
}

pub fn mounting(mounts: impl IntoIterator<Item = Mount>) -> Host {
    Host { mounts: mounts.into_iter().collect(), ..roce() }
}

pub fn add(host: &mut Host, counter: &str, count: u64) {
    *host.port(0).counters.entry(counter.into()).or_default() += count;
}

pub fn file(text: &str) -> Node {
    Node::File(format!("{text}\n").into_bytes())
}

pub struct Bench {
    pub host: Host,
    pub options: Options,
    /// The wall clock.
    pub time: u64,
    /// What becomes of the paths that have this part. None removes them.
    edits: Vec<(String, Option<Node>)>,
    policy: Policy,
    mode: Mode,
    memory: Memory,
    daemon: Option<Daemon>,
}

struct Daemon {
    now: u64,
    tree: Arc<fabricwatch_collect::Host>,
    collector: Collector,
    engine: Engine,
    last: Option<(Snapshot, Report)>,
}

impl Bench {
    pub fn new(host: Host) -> Self {
        let (options, edits, policy, memory) = Default::default();
        Self { host, options, time: 1_800_000_000, edits, policy, mode: DAEMON, memory, daemon: None }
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
            expect: Expect,
            checks: Tunings,
            ignore: Vec<Ignore>,
        }
        let Config { expect, checks, ignore } = toml::from_str(text).unwrap();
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
            let tree = Arc::new(fabricwatch_collect::Host::tree(Default::default()));
            let options = Options { deadline: Duration::from_secs(HOUR), ..self.options.clone() };
            let engine = Engine::new(self.policy.clone(), self.memory.clone(), self.mode);
            Daemon { now: 0, collector: Collector::new(tree.clone(), options), tree, engine, last: None }
        });
        daemon.now += if daemon.last.is_some() { seconds } else { 0 };
        daemon.tree.replace(tree);
        let mut snapshot = daemon.collector.poll(Duration::from_secs(daemon.now), self.time);
        stop_the_clock(&mut snapshot);
        let report = daemon.engine.judge(&snapshot);
        assert_well_formed(&report);
        daemon.last = Some((snapshot, report));
        self
    }

    pub fn poll(&mut self) -> &mut Self {
        self.after(PERIOD)
    }

    /// Sees a change, and outlasts every hold.
    pub fn settle(&mut self) -> &mut Self {
        self.poll().after(60)
    }

    /// Polls `polls` times, `period` seconds apart, with a change before each.
    pub fn run(&mut self, polls: u64, period: u64, mut change: impl FnMut(&mut Host)) -> &mut Self {
        for _ in 0..polls {
            self.edit(&mut change).after(period);
        }
        self
    }

    /// Stops the daemon. The next poll is the first of a new one, with the memory as the state file keeps it.
    pub fn stop(&mut self) -> &mut Self {
        if let Some(daemon) = self.daemon.take() {
            self.remember(serde_json::to_value(daemon.engine.memory()).unwrap());
        }
        self
    }

    pub fn remember(&mut self, state: serde_json::Value) -> &mut Self {
        self.memory = serde_json::from_value(state).unwrap();
        self
    }

    pub fn reboot(&mut self) -> &mut Self {
        (self.time, self.host.uptime) = (self.time + 300, Duration::from_secs(20));
        self.host.log.clear();
        self.stop()
    }

    /// Judges as `fabricwatch check` does without a daemon: with the memory, but leaving it as it is.
    pub fn once(&mut self) -> &mut Self {
        self.daemon.take_if(|_| matches!(self.mode, Mode::Once));
        self.stop().mode = Mode::Once;
        self.poll()
    }

    pub fn accept(&mut self, subject: Option<&str>) -> &mut Self {
        let Daemon { engine, last, .. } = self.daemon.as_mut().unwrap();
        let covered = engine.accept(&last.as_ref().unwrap().0, subject);
        assert!(subject.is_none_or(|subject| covered.iter().any(|other| other == subject)), "{covered:?}");
        self.poll()
    }

    pub fn memory(&self) -> &Memory {
        self.daemon.as_ref().unwrap().engine.memory()
    }

    pub fn snapshot(&self) -> &Snapshot {
        &self.daemon.as_ref().unwrap().last.as_ref().unwrap().0
    }

    pub fn report(&self) -> &Report {
        &self.daemon.as_ref().unwrap().last.as_ref().unwrap().1
    }

    #[track_caller]
    pub fn is(&self, check: &str, subject: &str, status: Status) -> Seen {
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

    #[track_caller]
    pub fn skips(&mut self, check: &str, reason: &str) -> &mut Self {
        let report = self.report();
        let found: Vec<_> = report.findings.iter().filter(|finding| finding.check == check).collect();
        let skipped: Vec<_> = report.skipped.iter().filter(|skipped| skipped.check == check).collect();
        let said = skipped.iter().any(|skipped| skipped.reason.contains(reason));
        assert!(said && found.is_empty(), "{found:#?} {skipped:?}");
        self
    }
}

/// A reading is dated by when its thread ran, which must not matter on a loaded machine.
fn stop_the_clock(snapshot: &mut Snapshot) {
    let adapters = snapshot.devices.iter_mut().map(|device| &mut device.adapter.at);
    let paths = snapshot.pcie.values_mut().map(|path| &mut path.at);
    adapters.chain(paths).chain([&mut snapshot.nfs.at]).for_each(|at| *at = snapshot.now);
}

fn names<'a>(findings: impl Iterator<Item = &'a Finding>) -> Vec<String> {
    findings.map(|finding| format!("{} {}", finding.check, finding.subject)).collect()
}

/// What holds for every report.
fn assert_well_formed(report: &Report) {
    let mut seen = HashSet::new();
    for finding in &report.findings {
        let check = fabricwatch_checks::find(&finding.check).unwrap();
        assert!(seen.insert(finding.id()), "twice: {finding:#?}");
        assert!(finding.status <= check.severity && !finding.summary.contains("panicked"), "{finding:#?}");
        if finding.status.is_fault() {
            assert!(!finding.remedy.is_empty(), "{finding:#?}");
            assert!(finding.status == Warning || finding.fact("source") != Some("siblings"), "{finding:#?}");
        }
        let cause = finding.caused_by.as_ref().filter(|id| report.finding(&id.check, &id.subject).is_some());
        let cause = cause.filter(|id| report.finding(&id.check, &id.subject).unwrap().status.is_fault());
        assert!(cause.is_none_or(|id| seen.contains(id)), "before its cause: {finding:#?}");
    }
    for check in fabricwatch_checks::checks() {
        let judged = report.findings.iter().any(|finding| finding.check == check.id);
        assert!(judged || report.skipped.iter().any(|skipped| skipped.check == check.id), "{}", check.id);
    }
}

/// A finding, and what can be asserted of it.
pub struct Seen(pub Finding);

impl Seen {
    #[track_caller]
    fn holds(self, condition: impl FnOnce(&Finding) -> bool) -> Self {
        assert!(condition(&self.0), "{:#?}", self.0);
        self
    }

    #[track_caller]
    pub fn says(self, words: &str) -> Self {
        self.holds(|finding| finding.summary.contains(words))
    }

    #[track_caller]
    pub fn advises(self, words: &str) -> Self {
        self.holds(|finding| finding.remedy.contains(words))
    }

    #[track_caller]
    pub fn does_not_advise(self, words: &str) -> Self {
        self.holds(|finding| !finding.remedy.contains(words))
    }

    #[track_caller]
    pub fn from(self, source: &str) -> Self {
        self.holds(|finding| finding.fact("source") == Some(source))
    }

    #[track_caller]
    pub fn gap(self, actual: &str, expected: &str) -> Self {
        self.holds(|finding| {
            (finding.fact("actual"), finding.fact("expected")) == (Some(actual), Some(expected))
        })
    }

    #[track_caller]
    pub fn note(self) -> Self {
        self.holds(|finding| finding.note)
    }

    #[track_caller]
    pub fn unconfirmed(self) -> Self {
        self.holds(|finding| finding.evidence.contains_key("unconfirmed"))
    }

    #[track_caller]
    pub fn caused_by(self, check: &str) -> Self {
        self.holds(|finding| finding.caused_by.as_ref().is_some_and(|cause| cause.check == check))
    }
}
