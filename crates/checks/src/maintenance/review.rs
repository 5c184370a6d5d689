//! What differs between the start of planned work and its end.

use std::collections::{BTreeMap, BTreeSet};

use fabricwatch_model::report::{FindingId, Maintenance};
use fabricwatch_model::{Finding, Snapshot, Status};
use serde::{Deserialize, Serialize};

use super::Cover;
use crate::baseline::Change;

/// A picture holds at most this many faults, and the facts of as many mounts.
const MAX_KEPT: usize = 500;
/// An event names at most this many items of each kind.
const MAX_NAMED: usize = 10;

/// The covered part of the host at one moment. This is part of the state file's format.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Picture {
    faults: BTreeSet<FindingId>,
    /// By subject, then by property.
    facts: BTreeMap<String, BTreeMap<String, String>>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Review {
    pub maintenance: Maintenance,
    pub new: Vec<String>,
    pub standing: Vec<String>,
    pub mended: Vec<String>,
    /// The faults that were caused only by errors counted during the maintenance.
    pub forgotten: Vec<String>,
    /// What cannot be judged now, and so may be wrong.
    pub unknown: Vec<String>,
    /// Cards, firmware, rates and mounts.
    pub changed: Vec<String>,
    /// What the baseline has learned now that the maintenance is over.
    pub learnt: Vec<String>,
}

impl Picture {
    pub fn take(cover: &Cover, snapshot: &Snapshot, covered: &[&Finding]) -> Self {
        let faults = covered.iter().filter(|finding| is_wrong(finding)).take(MAX_KEPT);
        let mut picture = Self { faults: faults.map(|fault| fault.id()).collect(), ..Self::default() };
        let mut add = |subject: &str, what: &str, value: Option<String>| {
            if let Some(value) = value.filter(|_| cover.has(subject)) {
                picture.facts.entry(subject.into()).or_default().insert(what.into(), value);
            }
        };
        for device in snapshot.devices.iter().filter(|device| !device.location.kind.is_derived()) {
            let identity = device.adapter.get().map(|adapter| &adapter.identity);
            let guid = identity.and_then(|identity| identity.guid);
            add(&device.name, "card", Some(guid.map_or("present".into(), |guid| guid.with_colons())));
            add(&device.name, "board", identity.and_then(|identity| identity.board.clone()));
            add(&device.name, "firmware", identity.and_then(|identity| identity.firmware.get().cloned()));
            add(&device.name, "PCI address", device.location.pci.clone());
        }
        for (address, path) in &snapshot.pcie {
            let link = path.get().and_then(|path| path.links().next()?.current().ok());
            add(address, "PCIe link", link.map(|link| link.to_string()));
        }
        for view in snapshot.ports().filter(|view| view.is_physical()) {
            let link = match view.rate().ok().filter(|_| view.port.is_active()) {
                Some(rate) => Some(rate.to_string()),
                None => view.port.state.value().map(|state| state.name().to_owned()),
            };
            add(&view.subject(), "link", link);
        }
        for mount in snapshot.mounts().iter().filter(|mount| cover.has(&mount.subject())).take(MAX_KEPT) {
            add(&mount.subject(), "export", Some(mount.export.clone()));
        }
        picture
    }

    /// Leaves out what goes on being worked on under other subjects of the same maintenance.
    pub fn without(mut self, rest: &Cover) -> Self {
        self.faults.retain(|fault| !rest.has(&fault.subject));
        self.facts.retain(|subject, _| !rest.has(subject));
        self
    }

    fn changes_since(&self, before: &Self) -> Vec<String> {
        let [old, new] = [before, self].map(|picture| {
            let facts = picture.facts.iter().flat_map(|(subject, facts)| {
                facts.iter().map(move |(what, value)| ((subject.as_str(), what.as_str()), value.as_str()))
            });
            BTreeMap::from_iter(facts)
        });
        let keys: BTreeSet<_> = old.keys().chain(new.keys()).collect();
        let change = |key: &(&str, &str)| {
            let [old, new] = [&old, &new].map(|facts| facts.get(key).copied().unwrap_or("not seen"));
            (old != new).then(|| Change::new(key.0, key.1, old, new).to_string())
        };
        keys.into_iter().filter_map(change).collect()
    }
}

impl Review {
    /// `covered` has the findings that the work would still cover, and `all` those of the whole host.
    pub(crate) fn new(
        maintenance: Maintenance,
        [before, after]: [&Picture; 2],
        covered: &[&Finding],
        all: &[Finding],
    ) -> Self {
        let faults = covered.iter().filter(|finding| is_wrong(finding));
        let (standing, new): (Vec<&Finding>, _) =
            faults.partition(|fault| before.faults.contains(&fault.id()));
        let not_well = all.iter().filter(|finding| finding.status != Status::Ok || finding.is_pending());
        let not_well: BTreeSet<_> = not_well.map(Finding::id).collect();
        let unknown = covered.iter().filter(|finding| finding.status == Status::Unknown);
        Self {
            maintenance,
            new: new.into_iter().map(Self::line).collect(),
            standing: standing.into_iter().map(Self::line).collect(),
            mended: before
                .faults
                .difference(&not_well)
                .map(|id| format!("{} {}", id.check, id.subject))
                .collect(),
            forgotten: Vec::new(),
            unknown: unknown.copied().map(Self::line).collect(),
            changed: after.changes_since(before),
            learnt: Vec::new(),
        }
    }

    pub(crate) fn line(finding: &Finding) -> String {
        format!("{} {}: {}", finding.check, finding.subject, finding.summary)
    }

    /// Those that are not empty, each with its heading.
    pub fn sections(&self) -> impl Iterator<Item = (&'static str, &[String])> {
        let all = [
            ("New faults", &self.new),
            ("Faults that remain", &self.standing),
            ("Cannot be checked", &self.unknown),
            ("Fixed", &self.mended),
            ("Errors from the work, which no longer count", &self.forgotten),
            ("Changed", &self.changed),
            ("New in the baseline", &self.learnt),
        ];
        all.into_iter().filter(|(_, items)| !items.is_empty()).map(|(heading, items)| (heading, &items[..]))
    }

    /// `ended_by` is None where the time ran out.
    pub(super) fn summary(&self, ended_by: Option<&str>) -> String {
        let Maintenance { reason, user, .. } = &self.maintenance;
        let how = ended_by.map_or(format!("by {user} has expired"), |user| format!("was ended by {user}"));
        let mut parts = vec![format!("Maintenance of {} {how}: {reason}", self.maintenance.scope())];
        for (heading, items) in self.sections() {
            let (named, rest) = items.split_at(items.len().min(MAX_NAMED));
            let more = if rest.is_empty() { String::new() } else { format!("; and {} more", rest.len()) };
            parts.push(format!("{heading}: {}{more}", named.join("; ")));
        }
        parts.extend((parts.len() == 1).then(|| "Nothing differs from before".into()));
        parts.join(". ")
    }
}

/// A fault that is waiting out its hold counts: whoever did the work should hear of it before they leave.
fn is_wrong(finding: &Finding) -> bool {
    finding.status.is_fault() || finding.is_pending()
}
