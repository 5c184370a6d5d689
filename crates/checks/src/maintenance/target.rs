//! From the names that someone typed to the things that they mean.

use std::collections::{BTreeMap, BTreeSet};

use fabricwatch_model::subnet::Guid;
use fabricwatch_model::{Report, Snapshot};
use serde::{Deserialize, Serialize};

use crate::families::subnet::Switches;
use crate::policy::{Glob, closest};
use crate::subject::Meaning;
use crate::{Baseline, Refusal};

/// Of a server with more mounts, the rest are covered only while they are mounted.
const MAX_ANCHORS: usize = 1000;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct Target {
    /// As the report spells it.
    pub name: String,
    /// Names that will still identify it after the maintenance: a switch's GUID, a server and its mount points, or a
    /// card's PCI address, since devices are renamed when one is taken out.
    pub anchors: Vec<String>,
}

impl Target {
    fn plain(name: &str) -> Self {
        Self::anchored(name, name)
    }

    fn anchored(name: &str, anchor: &str) -> Self {
        Self { name: name.into(), anchors: vec![anchor.into()] }
    }

    /// Whether `typed` is its name, in any spelling.
    pub fn is_called(&self, typed: &str) -> bool {
        self.name == typed
            || Glob::try_from(typed.to_owned()).is_ok_and(|pattern| pattern.matches(&self.name))
    }
}

/// Finds what the typed names mean. An empty result means the whole host, which can also be given by its name.
/// `meaning` looks up switches and servers.
pub(crate) fn resolve(
    typed: &[String],
    snapshot: &Snapshot,
    baseline: &Baseline,
    report: &Report,
    meaning: impl Fn(&str) -> Result<Option<Meaning>, Refusal>,
) -> Result<Vec<Target>, Refusal> {
    let known = local_targets(snapshot, baseline, report);
    let mut targets = BTreeSet::new();
    let mut is_whole_host = false;
    for name in typed.iter().map(|name| name.trim()) {
        let mut meant: Vec<_> = match known.get(name) {
            Some(target) => vec![target.clone()],
            None => known.values().filter(|target| target.is_called(name)).cloned().collect(),
        };
        if meant.is_empty() && name.eq_ignore_ascii_case(&snapshot.host.name) {
            is_whole_host = true;
            continue;
        }
        if meant.is_empty() {
            let anchors = match meaning(name)? {
                Some(meaning) => vec![meaning.subject],
                None => baseline.subnet.adapters_of(name),
            };
            // The alert rules find a switch's hosts by the name in the label `switch`, however it was typed.
            let switch = anchors.first().and_then(|anchor| anchor.parse::<Guid>().ok());
            let name = match switch.filter(|guid| baseline.subnet.is_switch(*guid)) {
                Some(guid) => Switches::of(snapshot, &baseline.subnet).name(guid),
                None => name.into(),
            };
            meant.extend((!anchors.is_empty()).then_some(Target { name, anchors }));
        }
        if meant.is_empty() {
            let names = known.keys().map(String::as_str).chain(baseline.subnet.node_names());
            let guess = closest(name, names).map(|guess| format!("did you mean {guess}? "));
            return Err(Refusal::Maintenance(format!(
                "nothing is known about {name}; {}`fabricwatch check -v` shows the subjects",
                guess.unwrap_or_default()
            )));
        }
        // `mlx5_*` also fits the ports, which their devices cover anyway.
        let names: BTreeSet<_> = meant.iter().map(|target| target.name.clone()).collect();
        meant.retain(|target| target.name.split_once('/').is_none_or(|(device, _)| !names.contains(device)));
        targets.extend(meant);
    }
    super::check_count(targets.len()).map_err(Refusal::Maintenance)?;
    Ok(targets.into_iter().filter(|_| !is_whole_host).collect())
}

/// All that the report mentions, and the host's cards, interfaces and servers, by name.
fn local_targets(snapshot: &Snapshot, baseline: &Baseline, report: &Report) -> BTreeMap<String, Target> {
    let judged = report.findings.iter().flat_map(|finding| finding.device.iter().chain([&finding.subject]));
    let skipped = report.skipped.iter().flat_map(|skipped| &skipped.subjects);
    let names = judged.chain(skipped).chain(snapshot.interfaces.keys());
    let mut all: Vec<_> = names.map(|name| Target::plain(name)).collect();
    for adapter in &baseline.adapters {
        let name = adapter.subject(snapshot);
        all.extend(adapter.ports.keys().map(|number| Target::plain(&format!("{name}/{number}"))));
        all.push(Target::anchored(&name, adapter.pci.as_ref().unwrap_or(&name)));
        all.extend(adapter.pci.as_deref().map(Target::plain));
    }
    let mut known: BTreeMap<_, _> = all.into_iter().map(|target| (target.name.clone(), target)).collect();
    for (server, mount) in super::cover::mounts_by_server(snapshot, baseline) {
        let anchors = &mut known.entry(server.clone()).or_insert_with(|| Target::plain(&server)).anchors;
        if anchors.len() < MAX_ANCHORS {
            anchors.push(mount);
        }
    }
    known
}
