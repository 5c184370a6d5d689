//! What the switches of each swept subnet say of themselves. It sends packets, so it runs only when asked for.

use std::sync::Arc;
use std::time::Duration;

use fabricwatch_model::sample::SourceId;
use fabricwatch_model::subnet::Topology;
use fabricwatch_model::subnet::switch::{SurveyedSwitch, SwitchSurvey};
use fabricwatch_model::{Reading, Sample, Snapshot};
use fabricwatch_subnet::survey::{Options, Progress};

use super::{access, reading};
use crate::Reader;
use crate::schedule::{Context, Period, Source, Target};

#[derive(Clone, Copy, PartialEq)]
pub struct Settings {
    /// Whether the scheduler asks them. `sweep` has a flag for it.
    pub enabled: bool,
    /// From the start of one survey to the start of the next.
    pub interval: Duration,
    pub options: Options,
}

impl Default for Settings {
    fn default() -> Self {
        Self { enabled: false, interval: Duration::from_secs(300), options: Options::default() }
    }
}

/// One survey of each subnet, live or from a tree's recordings. A subnet that cannot be asked hides no other:
/// each of its switches then carries the reason.
pub fn survey(
    reader: &mut Reader,
    subnets: &[Topology],
    options: Options,
    progress: &mut dyn FnMut(Progress),
) -> Reading<Vec<SwitchSurvey>> {
    let results: Vec<_> =
        subnets.iter().map(|subnet| access::survey(reader, subnet, options, progress)).collect();
    if let Some(Err(error)) = results.first().filter(|_| results.iter().all(Result::is_err)) {
        return reading(error);
    }
    let surveys = subnets.iter().zip(results).map(|(subnet, result)| {
        result.unwrap_or_else(|error| {
            let switches = subnet.nodes.iter().filter(|node| node.is_switch());
            let switches = switches.map(|node| SurveyedSwitch { guid: node.guid, health: reading(&error) });
            SwitchSurvey { subnet: subnet.name(), switches: switches.collect(), ..SwitchSurvey::default() }
        })
    });
    Reading::Present(surveys.collect())
}

/// For the `sweep` command, which has no scheduler: puts its surveys where checks and reports look for them.
pub fn add_to_snapshot(snapshot: &mut Snapshot, sample: Sample<Vec<SwitchSurvey>>) {
    let progress = snapshot.samples.progress(SourceId::of::<Vec<SwitchSurvey>>()).unwrap_or_default();
    snapshot.samples.add(progress, [("".into(), sample.clone())]);
    snapshot.subnet.switches = sample;
}

#[derive(Clone)]
pub(crate) struct Trigger {
    options: Options,
    subnets: Arc<Vec<Topology>>,
}

/// A new sweep of the same subnets is no reason to ask the switches before their time.
impl PartialEq for Trigger {
    fn eq(&self, other: &Self) -> bool {
        self.options == other.options
            && self.subnets.iter().map(Topology::name).eq(other.subnets.iter().map(Topology::name))
    }
}

fn settings(context: &Context) -> Option<Settings> {
    Some(context.sweep.as_ref()?.switches).filter(|settings| settings.enabled)
}

#[derive(Default)]
pub(crate) struct SwitchSource;

impl Source for SwitchSource {
    type Data = Vec<SwitchSurvey>;
    type Trigger = Trigger;
    const NAME: &'static str = "switches";
    const PERIOD: Period =
        Period::Configured(|context| settings(context).map_or(Duration::ZERO, |settings| settings.interval));
    // The deadline is for each subnet, and each may have to wait for a sweep.
    const BACKGROUND: Option<fn(&Trigger) -> Duration> =
        Some(|trigger| trigger.options.deadline.saturating_mul(2 * trigger.subnets.len() as u32 + 1));

    fn targets(snapshot: &Snapshot, context: &Context) -> Vec<Target<Trigger>> {
        let Some(Settings { options, .. }) = settings(context) else { return Vec::new() };
        let subnets = snapshot.subnet.latest.reading.clone();
        vec![Target::provided("", subnets.map(|subnets| Trigger { options, subnets }))]
    }

    fn read(&mut self, reader: &mut Reader, _: &str, trigger: &Trigger) -> Reading<Self::Data> {
        survey(reader, &trigger.subnets, trigger.options, &mut |_| {})
    }

    fn attach(snapshot: &mut Snapshot, context: &Context) {
        if settings(context).is_some() {
            snapshot.subnet.switches = snapshot.samples.get("");
        }
    }
}
