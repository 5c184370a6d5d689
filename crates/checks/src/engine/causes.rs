//! Links each fault to the one that explains it, so that one pulled cable is one page.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};
use std::time::Duration;

use fabricwatch_model::report::FindingId;
use fabricwatch_model::{Finding, Snapshot};

/// Findings of one check that agree in this piece of evidence are one fault, such as the mounts of a connection.
pub const SHARED: &str = "affects";
/// An effect takes a while to follow its cause back to health: NFS reconnects with a back-off of up to a minute.
const RECOVERY: Duration = Duration::from_secs(120);
/// A mount whose port is not known is put down to a port that failed at most this many seconds before it.
const COINCIDENCE: u64 = 120;

#[derive(Default)]
pub struct Causes {
    /// Each effect's cause, and when that last stood.
    known: HashMap<FindingId, (FindingId, Duration)>,
}

impl Causes {
    pub fn link(&mut self, findings: &mut [Finding], snapshot: &Snapshot, pace: f64) {
        let faults = || findings.iter().enumerate().filter(|(_, finding)| finding.status.is_fault());
        let mut by_check: BTreeMap<&str, Vec<&Finding>> = BTreeMap::new();
        faults().for_each(|(_, fault)| by_check.entry(&fault.check).or_default().push(fault));
        let no_port_left = !snapshot.ports().any(|view| view.port.is_active());

        let (mut known, mut first_of, mut links) = (HashMap::new(), HashMap::new(), Vec::new());
        for (index, effect) in faults() {
            let checks = crate::find(&effect.check).map_or(&[][..], |check| check.explained_by);
            let mut candidates = checks.iter().filter_map(|check| by_check.get(check)).flatten().copied();
            // A warning cannot stand in for a page.
            let cause = candidates
                .find(|cause| cause.status >= effect.status && explains(cause, effect, no_port_left));
            let entry = cause.map(|cause| (cause.id(), snapshot.now)).or_else(|| {
                self.known.remove(&effect.id()).filter(|(_, at)| snapshot.now - *at < RECOVERY.mul_f64(pace))
            });
            let twin = effect
                .fact(SHARED)
                .map(|shared| *first_of.entry((&effect.check, effect.status, shared)).or_insert(effect));
            let twin = twin.filter(|twin| twin.subject != effect.subject).map(Finding::id);
            links.push((index, entry.as_ref().map(|(cause, _)| cause.clone()).or(twin)));
            known.extend(entry.map(|entry| (effect.id(), entry)));
        }
        self.known = known;
        for (index, cause) in links {
            findings[index].caused_by = cause;
        }
    }
}

fn explains(cause: &Finding, effect: &Finding, no_port_left: bool) -> bool {
    let whole_device = !cause.subject.contains('/') && cause.fact("port").is_none();
    let coincides = || {
        cause
            .since
            .zip(effect.since)
            .is_some_and(|(cause, effect)| (cause..=cause + COINCIDENCE).contains(&effect))
    };
    cause.subject == effect.subject
        || effect.fact("port") == Some(&cause.subject)
        || whole_device && effect.device.is_some() && effect.device == cause.device
        || cause.subject == crate::nfs::MODULE
        || effect.device.is_none()
            && effect.fact("transport") == Some("rdma")
            && (no_port_left || coincides())
}

/// Worst first, each cause directly before its effects.
pub fn order(findings: &mut [Finding]) {
    let faults = findings.iter().enumerate().filter(|(_, finding)| finding.status.is_fault());
    let places: HashMap<_, _> =
        faults.map(|(index, fault)| ((&fault.check, &fault.subject), index)).collect();
    let cause = |index: &usize| {
        let cause = findings[*index].caused_by.as_ref()?;
        places.get(&(&cause.check, &cause.subject)).copied()
    };
    let keys: Vec<_> = (0..findings.len())
        .map(|index| {
            let (depth, root) =
                std::iter::successors(Some(index), cause).take(8).enumerate().last().unwrap_or((0, index));
            (Reverse(findings[root].status), !findings[root].note, root, depth)
        })
        .collect();
    let mut keys = keys.into_iter();
    // The key is computed once for each element, in order.
    findings.sort_by_cached_key(|_| keys.next());
}
