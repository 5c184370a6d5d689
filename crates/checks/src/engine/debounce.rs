//! The one place where a fault waits out its hold, and where it outlasts a loss of sight.

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use fabricwatch_model::report::Event;
use fabricwatch_model::{Finding, Snapshot, Status, text};

use crate::Memory;
use crate::verdicts::Verdicts;

/// For this long after boot, drivers load, links train and scripts run.
const BOOT: Duration = Duration::from_secs(180);
/// In that time, what has never been healthy gets at least this hold.
const BOOT_HOLD: Duration = Duration::from_secs(90);
/// Marks a fault that stands for want of evidence of health.
const UNCONFIRMED: &str = "unconfirmed";

#[derive(Clone, Copy)]
pub struct Timing {
    pub hold: Duration,
    /// The factor by which a short poll period shortens default holds.
    pub pace: f64,
    pub live: bool,
}

/// By check, then by subject.
#[derive(Default)]
pub struct Debouncer(HashMap<&'static str, HashMap<String, Track>>);

#[derive(Default)]
struct Track {
    reported: Option<Status>,
    was_healthy: bool,
    /// When a fault that is not yet reported was first seen.
    pending: Option<Duration>,
    standing: Option<Finding>,
    /// It has a verdict in this poll.
    judged: bool,
}

impl Debouncer {
    pub fn standing(&self, check: &str, subject: &str) -> Option<&Finding> {
        self.0.get(check)?.get(subject)?.standing.as_ref()
    }

    pub fn forget(&mut self, check: &str, covered: impl Fn(&Finding) -> bool) {
        for track in self.0.get_mut(check).into_iter().flat_map(HashMap::values_mut) {
            track.release_if(&covered);
        }
    }

    /// Returns the subjects of the faults that it ended.
    pub fn release_unconfirmed(&mut self, covered: impl Fn(&Finding) -> bool) -> Vec<String> {
        let ends = |finding: &Finding| finding.evidence.contains_key(UNCONFIRMED) && covered(finding);
        let tracks = self.0.values_mut().flat_map(HashMap::values_mut);
        tracks.filter_map(|track| Some(track.release_if(ends)?.subject)).collect()
    }

    /// Turns what a check sees into what is reported, and adds each change of status to `events`.
    pub fn settle(
        &mut self,
        check: &'static str,
        verdicts: &mut Verdicts,
        timing: Timing,
        snapshot: &Snapshot,
        memory: &Memory,
        events: &mut Vec<Event>,
    ) {
        let first_poll = !self.0.contains_key(check);
        if first_poll && crate::subnet::awaits_sweep(check, snapshot) {
            return;
        }
        let booting = timing.live && snapshot.uptime.is_some_and(|uptime| uptime < BOOT);
        let tracks = self.0.entry(check).or_default();
        let mut changed = |subject: &str, from, to, summary: &str| {
            let (check, subject, summary) = (check.into(), subject.into(), summary.into());
            events.push(Event { time: snapshot.time, check, subject, from, to, summary });
        };

        for finding in &mut verdicts.findings {
            if !tracks.contains_key(&finding.subject) {
                tracks.insert(finding.subject.clone(), Track::default());
            }
            let track = tracks.get_mut(&finding.subject).expect("just inserted");
            let hold = match timing.hold {
                hold if booting && !track.was_healthy && !hold.is_zero() => {
                    hold.max(BOOT_HOLD.mul_f64(timing.pace))
                }
                // What is wrong when we start has been wrong for an unknown time, and a restart must not hide it.
                _ if first_poll => Duration::ZERO,
                hold => hold,
            };
            track.settle(finding, hold, snapshot);
            let from = track.reported.replace(finding.status);
            if from.unwrap_or(Status::Ok) != finding.status {
                changed(&finding.subject, from, finding.status, &finding.summary);
            }
        }

        let mut skips = HashMap::new();
        for (reason, subjects) in &verdicts.skipped {
            skips.extend(subjects.iter().map(|subject| (subject, reason)));
        }
        let mut kept = HashSet::new();
        tracks.retain(|subject, track| {
            if std::mem::take(&mut track.judged) {
                return true;
            }
            if let Some(finding) = &mut track.standing {
                let skipped = skips.get(subject).copied().or(verdicts.blind.as_ref()).cloned();
                let unseen = skipped
                    .or_else(|| lost_device(finding, snapshot, memory))
                    .or_else(|| crate::subnet::unswept(finding, snapshot, &memory.subnet));
                if let Some(reason) = unseen.or_else(|| lost_file(finding, snapshot)) {
                    verdicts.findings.push(finding.with(UNCONFIRMED, reason).clone());
                    kept.insert(subject.clone());
                    return true;
                }
            }
            if track.reported.is_some_and(|status| status != Status::Ok) {
                changed(subject, track.reported, Status::Ok, "The fault is gone, or its subject is");
            }
            false
        });
        verdicts.skipped.retain(|_, subjects| {
            subjects.retain(|subject| !kept.contains(subject));
            !subjects.is_empty()
        });
    }
}

impl Track {
    fn release_if(&mut self, ends: impl Fn(&Finding) -> bool) -> Option<Finding> {
        self.standing.take_if(|finding| ends(finding)).inspect(|_| self.pending = None)
    }

    fn settle(&mut self, finding: &mut Finding, hold: Duration, snapshot: &Snapshot) {
        self.judged = true;
        match (finding.status, &mut self.standing) {
            (Status::Ok, _) => (self.pending, self.standing, self.was_healthy) = (None, None, true),
            (Status::Unknown, Some(standing)) => {
                *finding = standing.with(UNCONFIRMED, finding.summary.clone()).clone()
            }
            (Status::Unknown, None) => {}
            (_, standing) => {
                let waited = snapshot.now - *self.pending.get_or_insert(snapshot.now);
                // Polls come a little early or late, which must not add a whole period to the hold.
                if standing.is_some() || waited >= hold.mul_f64(0.98) {
                    finding.since =
                        standing.as_ref().and_then(|standing| standing.since).or(Some(snapshot.time));
                    *standing = Some(finding.clone());
                } else {
                    (finding.status, finding.note) = (Status::Ok, true);
                    finding.summary =
                        format!("{} (a fault if it lasts {})", finding.summary, text::span(hold));
                    finding.with("pending", true).fix("");
                }
            }
        }
    }
}

/// Why a finding's device cannot be looked at.
fn lost_device(finding: &Finding, snapshot: &Snapshot, memory: &Memory) -> Option<String> {
    let name = finding.device.as_deref()?;
    match snapshot.device(name) {
        Some(device) => device.adapter.reading.reason().map(str::to_owned),
        None if snapshot.excluded.iter().any(|excluded| excluded == name) => None,
        None if snapshot.listing.is_failed() => snapshot.listing.reason().map(str::to_owned),
        None => {
            let missing = memory.adapters.iter().any(|adapter| !adapter.present && adapter.name == name);
            (missing && finding.check != crate::links::MISSING.id).then(|| "the device is missing".into())
        }
    }
}

/// Why the file that a finding's expectation came from cannot be read.
fn lost_file(finding: &Finding, snapshot: &Snapshot) -> Option<String> {
    let source = finding.fact("expected_from")?;
    let is_source = |path: &str| source.strip_prefix(path).is_some_and(|line| line.starts_with([':', '/']));
    let (_, file) = super::summary::unreadable_files(snapshot).find(|(_, file)| is_source(&file.path))?;
    Some(format!("{}: {}", file.path, file.reason))
}
