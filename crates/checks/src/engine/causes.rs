//! Links each fault to the one that explains it, so that one pulled cable is one page.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::time::Duration;

use fabricwatch_model::Finding;
use fabricwatch_model::report::FindingId;
use serde::{Deserialize, Serialize};

use crate::Check;
use crate::subject::{Dependency, Location};
use crate::verdict::Verdict;

/// An effect takes a while to follow its cause back to health: a client reconnects with a back-off of up to a minute.
const RECOVERY: Duration = Duration::from_secs(120);
/// If we do not know which port a subject uses, its fault is blamed on any port that failed within this many seconds of
/// it. Holds differ, so either may be reported first.
const COINCIDENCE: u64 = 120;
/// No chain of causes is as long.
const MAX_DEPTH: usize = 8;

/// A verdict on its way into the report.
pub struct Entry {
    pub check: &'static Check,
    pub verdict: Verdict,
    pub caused_by: Option<FindingId>,
}

impl Entry {
    fn id(&self) -> FindingId {
        FindingId { check: self.check.id.into(), subject: self.verdict.subject.name.clone() }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Explanation {
    effect: FindingId,
    cause: FindingId,
    /// Where the cause lies, and so the effect too.
    location: Location,
    /// When the cause was last active, on the engine's clock.
    at: Duration,
}

#[derive(Default)]
pub struct Causes {
    by_effect: HashMap<FindingId, Explanation>,
}

/// The faults that break each dependency, by their check.
type Broken<'a> = HashMap<(&'a str, Dependency), Vec<&'a Entry>>;

impl Causes {
    pub fn restore(saved: Vec<Explanation>) -> Self {
        Self { by_effect: saved.into_iter().map(|known| (known.effect.clone(), known)).collect() }
    }

    pub fn save(&self, limit: usize) -> Vec<Explanation> {
        let mut saved: Vec<_> = self.by_effect.values().collect();
        saved.sort_by_key(|known| &known.effect);
        saved.into_iter().take(limit).cloned().collect()
    }

    /// `pace` is the factor by which a short poll period shortens waits.
    pub fn link(&mut self, entries: &mut [Entry], now: Duration, pace: f64, no_port_left: bool) {
        let faults = || entries.iter().enumerate().filter(|(_, entry)| entry.verdict.status.is_fault());
        let mut broken = Broken::new();
        for (_, fault) in faults() {
            for dependency in fault.verdict.subject.provides() {
                broken.entry((fault.check.id, dependency)).or_default().push(fault);
            }
        }

        let mut earlier = std::mem::take(&mut self.by_effect);
        earlier.retain(|_, known| now.saturating_sub(known.at) < RECOVERY.mul_f64(pace));
        let mut first_of_group = HashMap::new();
        let mut links = Vec::new();
        for (index, effect) in faults() {
            let Verdict { status, shared, location, .. } = &effect.verdict;
            let first = shared
                .as_ref()
                .map(|shared| *first_of_group.entry((effect.check.id, status, shared)).or_insert(index));
            let standing = find_cause(effect, &broken, no_port_left).map(|cause| Explanation {
                effect: effect.id(),
                cause: cause.id(),
                location: cause.verdict.location,
                at: now,
            });
            if let Some(known) = standing.or_else(|| earlier.remove(&effect.id())) {
                links.push((index, known.cause.clone(), known.location));
                self.by_effect.insert(effect.id(), known);
            } else if let Some(first) = first.filter(|first| *first != index) {
                links.push((index, entries[first].id(), *location));
            }
        }
        for (index, cause, location) in links {
            entries[index].caused_by = Some(cause);
            entries[index].verdict.location = location;
        }
    }
}

fn find_cause<'a>(effect: &Entry, broken: &Broken<'a>, no_port_left: bool) -> Option<&'a Entry> {
    let mut needs = effect.verdict.subject.needs();
    needs.extend(effect.verdict.dependencies.iter().cloned());
    for check in effect.check.explained_by {
        for need in &needs {
            let certain = *need != Dependency::AnyPort || no_port_left;
            let explains = |cause: &&Entry| {
                // A warning must not be the cause of a critical fault, or nobody would be paged.
                cause.verdict.status >= effect.verdict.status
                    && (certain || began_together(&cause.verdict, &effect.verdict))
            };
            let candidates = broken.get(&(*check, need.clone())).into_iter().flatten();
            if let Some(cause) = candidates.copied().find(explains) {
                return Some(cause);
            }
        }
    }
    None
}

fn began_together(a: &Verdict, b: &Verdict) -> bool {
    let (Some(a), Some(b)) = (a.onset, b.onset) else { return false };
    a.witnessed && b.witnessed && a.time.abs_diff(b.time) <= COINCIDENCE
}

/// Worst first, each cause directly before its effects.
pub fn order(findings: &mut Vec<Finding>) {
    let faults = findings.iter().enumerate().filter(|(_, finding)| finding.status.is_fault());
    let positions: HashMap<_, _> =
        faults.map(|(index, fault)| ((&fault.check, &fault.subject), index)).collect();
    let cause = |index: &usize| {
        let cause = findings[*index].caused_by.as_ref()?;
        positions.get(&(&cause.check, &cause.subject)).copied()
    };
    let key = |index| {
        let chain = std::iter::successors(Some(index), cause).take(MAX_DEPTH);
        let (depth, root) = chain.enumerate().last().unwrap_or((0, index));
        (Reverse(findings[root].status), !findings[root].note, root, depth)
    };
    let keys: Vec<_> = (0..findings.len()).map(key).collect();
    if keys.is_sorted() {
        return;
    }
    let mut keyed: Vec<_> = keys.into_iter().zip(findings.drain(..)).collect();
    keyed.sort_by_key(|(key, _)| *key);
    findings.extend(keyed.into_iter().map(|(_, finding)| finding));
}
