//! The sweep of each InfiniBand subnet that the host is on. It sends packets, so it runs only when asked for.

mod access;
mod plan;
pub mod switches;

use std::io;
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use fabricwatch_model::sample::SourceId;
use fabricwatch_model::snapshot::CollectorHealth;
use fabricwatch_model::subnet::{Plan, Topology};
use fabricwatch_model::{Reading, Sample, Snapshot};
use fabricwatch_subnet::{
    NameMap, NameMapError, NoPort, Options, Progress, Scope, choose_ports, each_subnet,
};

use crate::schedule::{Context, Period, Source, Target};
use crate::{DeviceFilter, Reader};

#[derive(Clone, PartialEq)]
pub struct Settings {
    /// From the start of one sweep to the start of the next.
    pub interval: Duration,
    /// `mlx5_0` or `mlx5_0/1`. Every InfiniBand port, if it is empty.
    pub ports: Vec<String>,
    pub node_name_map: Option<PathBuf>,
    /// The cable plan, which is read again for each sweep.
    pub plan: Option<PathBuf>,
    pub options: Options,
    pub switches: switches::Settings,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            interval: Duration::from_secs(60),
            ports: Vec::new(),
            node_name_map: None,
            plan: None,
            options: Options::default(),
            switches: switches::Settings::default(),
        }
    }
}

impl Settings {
    /// The configured map, else that of infiniband-diags if it exists.
    pub fn names(&self) -> Result<NameMap, NameMapError> {
        let default = Some(Path::new(NameMap::DEFAULT_PATH)).filter(|path| path.exists());
        self.node_name_map.as_deref().or(default).map_or(Ok(NameMap::default()), NameMap::read)
    }
}

/// A sweep that reached at least one subnet.
pub struct Sweep {
    subnets: Arc<Vec<Topology>>,
    plan: Option<Reading<Arc<Plan>>>,
    /// What went wrong besides, by the name of a local port or of the node name map.
    problems: Vec<(String, Reading<()>)>,
}

/// One sweep, of the live subnets or of a tree's recordings.
pub struct Request<'a> {
    pub settings: &'a Settings,
    pub watched: &'a DeviceFilter,
    pub scope: Scope,
    pub names: &'a NameMap,
    pub progress: &'a mut dyn FnMut(Progress) -> ControlFlow<()>,
}

impl Request<'_> {
    pub fn run(mut self, reader: &mut Reader) -> Reading<Sweep> {
        let ports = match access::ports(reader) {
            Ok(ports) => ports,
            Err(error) => return reading(&error),
        };
        let ports = match choose_ports(ports, &self.settings.ports, &**self.watched) {
            Ok(ports) => ports,
            Err(reason @ NoPort::Excluded(_)) => return Reading::absent(reason.to_string()),
            Err(reason) => return Reading::failed(reason.to_string()),
        };
        let swept = each_subnet(ports, self.scope, |port| access::sweep(reader, port, &mut self));
        if swept.subnets.is_empty() {
            let errors: Vec<_> = swept.failures.iter().map(|(_, error)| error.to_string()).collect();
            return Reading::failed(errors.join("; "));
        }
        let problems = swept.failures.iter().map(|(port, error)| (port.to_string(), reading(error)));
        let plan = self.settings.plan.as_ref().map(|path| plan::load(reader, path));
        Reading::Present(Sweep { subnets: Arc::new(swept.subnets), plan, problems: problems.collect() })
    }
}

/// A virtual function that may not sweep, or a capture without a sweep, is no failure.
fn reading<T>(error: &io::Error) -> Reading<T> {
    match error.kind() {
        io::ErrorKind::Unsupported => Reading::absent(error.to_string()),
        _ => Reading::failed(error.to_string()),
    }
}

/// Puts a sweep where checks and reports look for it.
pub fn attach(snapshot: &mut Snapshot, sample: &Sample<Sweep>) {
    let reading = sample.read().map(|sweep| sweep.subnets.clone());
    snapshot.subnet.latest = sample.with(reading);
    if let Some(plan) = sample.get().and_then(|sweep| sweep.plan.clone()) {
        snapshot.subnet.plan = plan;
    }
    // Checks name this source by the topologies, which come with the plan.
    let progress = snapshot.samples.progress(SourceId::of::<Sweep>()).unwrap_or_default();
    snapshot.samples.add(progress, [("".into(), snapshot.subnet.latest.clone())]);
    for (target, outcome) in sample.get().into_iter().flat_map(|sweep| &sweep.problems) {
        snapshot.collectors.push(CollectorHealth {
            collector: SubnetSource::NAME,
            target: target.clone(),
            outcome: outcome.clone(),
            optional: false,
            duration: Duration::ZERO,
            age: Some(snapshot.now.saturating_sub(sample.at)),
        });
    }
}

#[derive(Clone)]
pub(crate) struct Trigger {
    settings: Settings,
    watched: DeviceFilter,
    /// The devices that `watched` leaves out, by which a change of it is noticed.
    excluded: Vec<String>,
    /// The most subnets that the host can be on.
    infiniband_ports: u32,
}

impl PartialEq for Trigger {
    fn eq(&self, other: &Self) -> bool {
        self.settings == other.settings && self.excluded == other.excluded
    }
}

#[derive(Default)]
pub(crate) struct SubnetSource {
    /// The map is read for each sweep. While it is bad, the last good one serves.
    names: NameMap,
}

impl Source for SubnetSource {
    type Data = Sweep;
    type Trigger = Trigger;
    const NAME: &'static str = "subnet";
    const PERIOD: Period =
        Period::Configured(|context| context.sweep.as_ref().map_or(Duration::ZERO, |sweep| sweep.interval));
    // The deadline is for each subnet. Each may have to wait for a survey of switches, and one more leaves time to
    // end the last sweep.
    const BACKGROUND: Option<fn(&Trigger) -> Duration> = Some(|trigger| {
        let turns = trigger.infiniband_ports.max(1) * if trigger.settings.switches.enabled { 2 } else { 1 };
        trigger.settings.options.deadline.saturating_mul(turns + 1)
    });

    fn targets(snapshot: &Snapshot, context: &Context) -> Vec<Target<Trigger>> {
        let Some(settings) = context.sweep.clone() else { return Vec::new() };
        let ports = snapshot.ports().filter(|view| view.is_infiniband() && view.is_physical());
        Target::host(Trigger {
            settings,
            watched: context.options.watched.clone(),
            excluded: snapshot.excluded.clone(),
            infiniband_ports: ports.count() as u32,
        })
    }

    fn read(&mut self, reader: &mut Reader, _: &str, trigger: &Trigger) -> Reading<Sweep> {
        let mut bad_map = None;
        // A recording has its names in it.
        if reader.host().is_live() {
            match trigger.settings.names() {
                Ok(names) => self.names = names,
                Err(error) => {
                    bad_map = Some(Reading::failed(format!("{error}; the names stay as they were")))
                }
            }
        }
        let request = Request {
            settings: &trigger.settings,
            watched: &trigger.watched,
            scope: Scope::EverySubnet,
            names: &self.names,
            progress: &mut |_| ControlFlow::Continue(()),
        };
        request.run(reader).map(|mut sweep| {
            sweep.problems.extend(bad_map.map(|outcome| ("node name map".into(), outcome)));
            sweep
        })
    }

    fn attach(snapshot: &mut Snapshot, context: &Context) {
        if context.sweep.is_some() {
            let sample = snapshot.samples.get::<Sweep>("");
            attach(snapshot, &sample);
        }
    }

    /// Keep the last good name map: it is not a cache.
    fn forget(&mut self) {}
}
