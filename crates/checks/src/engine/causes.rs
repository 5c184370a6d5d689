//! Links each fault to the one that explains it, so that one pulled cable is one page.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::time::Duration;

use fabricwatch_model::report::FindingId;
use fabricwatch_model::{Finding, Snapshot};

use crate::nfs::{MODULE, SERVED_BY, SERVER};

/// Findings of one check that agree in this piece of evidence are one fault, such as the mounts of a connection.
pub const SHARED: &str = "affects";
/// An effect takes a while to follow its cause back to health: NFS reconnects with a back-off of up to a minute.
const RECOVERY: Duration = Duration::from_secs(120);
/// What uses an unknown port is put down to a port that failed within this many seconds of it. Holds differ, so
/// either may be reported first.
const COINCIDENCE: u64 = 120;
/// No chain of causes is as long.
const MAX_DEPTH: usize = 8;

#[derive(Default)]
pub struct Causes {
    /// Each effect's cause, and when that last stood.
    known: HashMap<FindingId, (FindingId, Duration)>,
    /// The Unix time of the first poll. The faults that it found began at unknown times.
    started: Option<u64>,
}

/// What a cause and its effect have in common.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Place<'a> {
    Subject(&'a str),
    Device(&'a str),
    /// An interface on this port.
    Above(&'a str),
    /// Some port, for an effect whose own is not known.
    Anywhere,
}

impl Causes {
    pub fn link(&mut self, findings: &mut [Finding], snapshot: &Snapshot, pace: f64) {
        let faults = || findings.iter().enumerate().filter(|(_, finding)| finding.status.is_fault());
        let mut by_place: HashMap<_, Vec<&Finding>> = HashMap::new();
        for (_, fault) in faults() {
            for place in strikes(fault) {
                by_place.entry((fault.check.as_str(), place)).or_default().push(fault);
            }
        }
        let no_port_left = !snapshot.ports().any(|view| view.port.is_active());
        let started = *self.started.get_or_insert(snapshot.time);
        let coincide = |cause: &Finding, effect: &Finding| {
            let [a, b] = [cause, effect].map(|fault| fault.since.filter(|since| *since != started));
            no_port_left || a.zip(b).is_some_and(|(a, b)| a.abs_diff(b) <= COINCIDENCE)
        };
        let cause_of = |effect: &Finding| {
            let checks = crate::find(&effect.check)?.explained_by;
            let mut keys = checks.iter().flat_map(|check| rests_on(effect).map(move |place| (*check, place)));
            keys.find_map(|(check, place)| {
                // A warning cannot stand in for a page.
                let mut causes = by_place.get(&(check, place))?.iter().filter(|c| c.status >= effect.status);
                causes.find(|cause| place != Place::Anywhere || coincide(cause, effect)).map(|c| c.id())
            })
        };

        let (mut known, mut first_of, mut links) = (HashMap::new(), HashMap::new(), Vec::new());
        for (index, effect) in faults() {
            let recent = |(_, at): &(_, Duration)| snapshot.now - *at < RECOVERY.mul_f64(pace);
            let standing = cause_of(effect).map(|cause| (cause, snapshot.now));
            let entry = standing.or_else(|| self.known.remove(&effect.id()).filter(recent));
            let group = effect.fact(SHARED).map(|shared| (&effect.check, effect.status, shared));
            let first = group.map(|group| *first_of.entry(group).or_insert(effect));
            let twin = first.filter(|first| first.subject != effect.subject).map(Finding::id);
            links.push((index, entry.as_ref().map(|(cause, _)| cause.clone()).or(twin)));
            known.extend(entry.map(|entry| (effect.id(), entry)));
        }
        self.known = known;
        for (index, cause) in links {
            findings[index].caused_by = cause;
        }
    }
}

/// The places where a fault has effects.
fn strikes(cause: &Finding) -> impl Iterator<Item = Place<'_>> {
    let port = cause.fact("port");
    let whole_device = port.is_none() && !cause.subject.contains('/');
    let places = [
        Some(Place::Subject(&cause.subject)),
        port.map(Place::Above),
        cause.device.as_deref().filter(|_| whole_device).map(Place::Device),
        (cause.subject != SERVER).then_some(Place::Anywhere),
    ];
    places.into_iter().flatten()
}

/// The places where a fault may have its cause, surest first.
fn rests_on(effect: &Finding) -> impl Iterator<Item = Place<'_>> {
    let (port, transport) = (effect.fact("port"), effect.fact("transport"));
    let needs_a_port = transport == Some("rdma") || effect.check == crate::ipoib::LINK_DOWN.id;
    let places = [
        Some(Place::Subject(&effect.subject)),
        port.map(Place::Subject),
        port.filter(|_| transport.is_some()).map(Place::Above),
        effect.device.as_deref().map(Place::Device),
        effect.fact(SERVED_BY).map(Place::Subject),
        Some(Place::Subject(MODULE)),
        (needs_a_port && effect.device.is_none()).then_some(Place::Anywhere),
    ];
    places.into_iter().flatten()
}

/// Worst first, each cause directly before its effects.
pub fn order(findings: &mut Vec<Finding>) {
    let faults = findings.iter().enumerate().filter(|(_, finding)| finding.status.is_fault());
    let places: HashMap<_, _> =
        faults.map(|(index, fault)| ((&fault.check, &fault.subject), index)).collect();
    let cause = |index: &usize| {
        let cause = findings[*index].caused_by.as_ref()?;
        places.get(&(&cause.check, &cause.subject)).copied()
    };
    let key = |index| {
        let chain = std::iter::successors(Some(index), cause).take(MAX_DEPTH);
        let (depth, root) = chain.enumerate().last().unwrap_or((0, index));
        (Reverse(findings[root].status), !findings[root].note, root, depth)
    };
    let keys: Vec<_> = (0..findings.len()).map(key).collect();
    let mut keyed: Vec<_> = keys.into_iter().zip(findings.drain(..)).collect();
    keyed.sort_by_key(|(key, _)| *key);
    findings.extend(keyed.into_iter().map(|(_, finding)| finding));
}
