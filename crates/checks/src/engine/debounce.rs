//! Delays a new fault until its hold has passed, and keeps a fault active while it cannot be checked.

use std::cmp::Reverse;
use std::time::Duration;

use fabricwatch_model::report::{Event, FindingId};
use fabricwatch_model::{ReasonKind, Status, text};
use foldhash::{HashMap, HashSet};
use serde::{Deserialize, Serialize};

use super::story::{Deed, Story};
use crate::subject::Subject;
use crate::verdict::{OUTLASTS_BOOT, Onset, Verdict};
use crate::verdicts::Verdicts;

/// What the debouncer needs to know of one check in one poll.
pub struct Round<'a> {
    pub check: &'static str,
    pub hold: &'a dyn Fn(&Subject) -> Duration,
    /// The status that the configuration gives to a subject's faults, if it does.
    pub severity: &'a dyn Fn(&Subject) -> Option<Status>,
    pub booting: bool,
    pub now: Duration,
    /// Seconds since the Unix epoch.
    pub time: u64,
    /// Changes with each of a subject's samples from the check's main source. None if they are not counted.
    pub sample: &'a dyn Fn(&Subject) -> Option<u64>,
    pub deed: Option<Deed>,
    /// The devices that the configuration leaves out.
    pub excluded: &'a [String],
    /// Why the configuration ignores a subject, if it does.
    pub ignored: &'a dyn Fn(&Subject) -> Option<String>,
    /// For an active fault whose subject got no verdict: why it may still be there.
    pub out_of_sight: &'a dyn Fn(&Verdict) -> Option<String>,
}

#[derive(Clone, Default)]
pub struct Debouncer {
    /// By check, then by subject.
    tracks: HashMap<&'static str, HashMap<String, Track>>,
    /// The checks that have had a look at their subjects since the daemon started.
    started: HashSet<&'static str>,
    /// The last poll was within the boot grace.
    booting: bool,
}

#[derive(Clone, Default)]
struct Track {
    reported: Option<Status>,
    was_healthy: bool,
    pending: Option<FirstSight>,
    standing: Option<Verdict>,
    /// It comes from the state file, and its subject has had no verdict since.
    restored: bool,
    /// It has a verdict in this poll.
    judged: bool,
    story: Story,
}

/// When a fault that is not yet reported was first seen.
#[derive(Clone, Copy)]
struct FirstSight {
    at: Duration,
    sample: Option<u64>,
}

/// A subject that was last reported as something other than `ok`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SavedProblem {
    check: String,
    subject: String,
    reported: Status,
    fault: Option<Verdict>,
}

impl Debouncer {
    /// The problems of a check that this version lacks are dropped.
    pub fn restore(saved: Vec<SavedProblem>) -> Self {
        let mut debouncer = Self::default();
        for SavedProblem { check, subject, reported, fault } in saved {
            let Some(check) = crate::find(&check) else { continue };
            let story = fault.as_ref().map(Story::of).unwrap_or_default();
            let track = Track {
                reported: Some(reported),
                standing: fault,
                restored: true,
                story,
                ..Track::default()
            };
            debouncer.tracks.entry(check.id).or_default().insert(subject, track);
        }
        debouncer
    }

    /// At most `limit` problems, worst first.
    pub fn save(&self, limit: usize) -> Vec<SavedProblem> {
        let mut problems = Vec::new();
        for (check, tracks) in &self.tracks {
            for (subject, track) in tracks {
                if let Some(reported) = track.reported.filter(|status| *status != Status::Ok) {
                    problems.push((reported, *check, subject, &track.standing));
                }
            }
        }
        problems.sort_by_key(|(reported, check, subject, _)| (Reverse(*reported), *check, *subject));
        problems
            .into_iter()
            .take(limit)
            .map(|(reported, check, subject, fault)| SavedProblem {
                check: check.into(),
                subject: subject.clone(),
                reported,
                fault: fault.clone(),
            })
            .collect()
    }

    /// The subjects that have already worked during the boot grace. After a restart, their faults must not get the
    /// grace either.
    pub fn save_healthy(&self, limit: usize) -> Vec<FindingId> {
        let mut healthy = Vec::new();
        for (check, tracks) in self.tracks.iter().filter(|_| self.booting) {
            let subjects = tracks.iter().filter(|(_, track)| track.was_healthy);
            healthy.extend(
                subjects.map(|(name, _)| FindingId { check: (*check).into(), subject: name.clone() }),
            );
        }
        healthy.sort();
        healthy.truncate(limit);
        healthy
    }

    /// Says which subjects have worked in this boot. No other has.
    pub fn set_healthy(&mut self, healthy: Vec<FindingId>) {
        self.tracks.values_mut().flat_map(HashMap::values_mut).for_each(|track| track.was_healthy = false);
        for FindingId { check, subject } in healthy {
            let Some(check) = crate::find(&check) else { continue };
            self.tracks.entry(check.id).or_default().entry(subject).or_default().was_healthy = true;
        }
    }

    pub fn save_one(&self, id: &FindingId) -> Option<SavedProblem> {
        let fault = self.standing(&id.check, &id.subject)?;
        let FindingId { check, subject } = id.clone();
        Some(SavedProblem { check, subject, reported: fault.status, fault: Some(fault.clone()) })
    }

    /// Makes ended faults active again, so that those which are still there need no new hold.
    pub fn reinstate(&mut self, ended: Vec<SavedProblem>) {
        for SavedProblem { check, subject, fault, .. } in ended {
            let Some(check) = crate::find(&check) else { continue };
            let track = self.tracks.entry(check.id).or_default().entry(subject).or_default();
            track.standing = track.standing.take().or(fault);
        }
    }

    /// Takes over what `other` knows of one finding.
    pub fn copy_from(&mut self, other: &Self, id: &FindingId) {
        let Some((check, theirs)) = other.tracks.get_key_value(id.check.as_str()) else { return };
        let ours = self.tracks.entry(check).or_default();
        match theirs.get(&id.subject) {
            Some(track) => ours.insert(id.subject.clone(), track.clone()),
            None => ours.remove(&id.subject),
        };
    }

    pub fn standing(&self, check: &str, subject: &str) -> Option<&Verdict> {
        self.tracks.get(check)?.get(subject)?.standing.as_ref()
    }

    /// Ends the standing faults of one check that are `covered`.
    pub fn forget(&mut self, check: &str, covered: impl Fn(&Verdict) -> bool) {
        for track in self.tracks.get_mut(check).into_iter().flat_map(HashMap::values_mut) {
            track.release_if(&covered);
        }
    }

    /// Ends the `covered` faults that are active only because they cannot be checked. Returns their subjects.
    pub fn release_unconfirmed(&mut self, covered: impl Fn(&Verdict) -> bool) -> Vec<String> {
        let mut released = Vec::new();
        for track in self.tracks.values_mut().flat_map(HashMap::values_mut) {
            let fault = track.release_if(|fault| fault.unconfirmed.is_some() && covered(fault));
            released.extend(fault.map(|fault| fault.subject.name));
        }
        released
    }

    /// Turns what a check sees into what is reported, and adds what has changed to `events`.
    pub fn settle(&mut self, round: &Round, verdicts: &mut Verdicts, events: &mut Vec<Event>) {
        self.booting = round.booting;
        let first_look = !self.started.contains(round.check);
        if verdicts.blind.as_ref().is_none_or(|reason| reason.kind != ReasonKind::Pending) {
            self.started.insert(round.check);
        }
        let tracks = self.tracks.entry(round.check).or_default();
        // A new severity also applies to a fault that cannot be judged at present.
        for fault in tracks.values_mut().filter_map(|track| track.standing.as_mut()) {
            fault.status = (round.severity)(&fault.subject).unwrap_or(fault.status);
        }
        for verdict in &mut verdicts.judged {
            let track = match tracks.get_mut(&verdict.subject.name) {
                Some(track) => track,
                None => tracks.entry(verdict.subject.name.clone()).or_default(),
            };
            let seen = verdict.status.is_fault().then(|| verdict.summary.clone());
            track.settle(verdict, round, first_look);
            let from = track.reported.replace(verdict.status);
            events.extend(track.story.follow(round, verdict, from, seen));
        }
        keep_unseen_faults(tracks, round, verdicts, events);
    }
}

/// Goes through the subjects that got no verdict. Their faults stay active if the subject is merely unreadable.
fn keep_unseen_faults(
    tracks: &mut HashMap<String, Track>,
    round: &Round,
    verdicts: &mut Verdicts,
    events: &mut Vec<Event>,
) {
    let mut skips = HashMap::default();
    for (reason, subjects) in &verdicts.skipped {
        skips.extend(subjects.iter().map(|subject| (subject, reason)));
    }
    let turned_off = verdicts.blind.as_ref().is_some_and(|reason| reason.kind == ReasonKind::TurnedOff);
    let mut kept = HashSet::default();
    tracks.retain(|subject, track| {
        if std::mem::take(&mut track.judged) {
            return true;
        }
        let ignored = track.standing.as_ref().and_then(|fault| (round.ignored)(&fault.subject));
        if let Some(fault) = track.standing.as_mut().filter(|_| !turned_off && ignored.is_none()) {
            fault.unconfirmed = skips
                .get(subject)
                .map(|reason| reason.to_string())
                .or_else(|| verdicts.blind.as_deref().map(str::to_owned))
                .or_else(|| (round.out_of_sight)(fault))
                .or_else(|| (track.restored && round.booting).then(|| "the host is still booting".into()));
            if fault.unconfirmed.is_some() {
                track.reported = Some(fault.status);
                verdicts.judged.push(fault.clone());
                kept.insert(subject.clone());
                return true;
            }
        }
        let device = track.standing.as_ref().and_then(|fault| fault.subject.device.as_ref());
        let why = if turned_off || device.is_some_and(|device| round.excluded.contains(device)) {
            Some("because it is no longer watched: the configuration turns that off".into())
        } else {
            ignored.map(|reason| format!("because it is no longer checked: {reason}"))
        };
        events.extend(track.story.close(round, subject, track.reported, why, skips.get(subject).copied()));
        false
    });
    if !kept.is_empty() {
        verdicts.judged.sort_by(|a, b| a.subject.name.cmp(&b.subject.name));
        verdicts.skipped.retain(|_, subjects| {
            subjects.retain(|subject| !kept.contains(subject));
            !subjects.is_empty()
        });
    }
}

impl Track {
    fn release_if(&mut self, ends: impl Fn(&Verdict) -> bool) -> Option<Verdict> {
        self.standing.take_if(|fault| ends(fault)).inspect(|_| self.pending = None)
    }

    fn settle(&mut self, verdict: &mut Verdict, round: &Round, first_look: bool) {
        self.judged = true;
        self.restored &= verdict.status == Status::Unknown;
        match (verdict.status, &mut self.standing) {
            (Status::Ok, _) => {
                self.pending = None;
                self.standing = None;
                self.was_healthy |= !verdict.pending;
            }
            (Status::Unknown, Some(standing)) => {
                standing.unconfirmed = Some(verdict.summary.clone());
                verdict.clone_from(standing);
            }
            (Status::Unknown, None) => {}
            (_, Some(standing)) => {
                verdict.onset = standing.onset;
                standing.clone_from(verdict);
            }
            (_, None) => self.hold_or_report(verdict, round, first_look),
        }
    }

    fn hold_or_report(&mut self, fault: &mut Verdict, round: &Round, first_look: bool) {
        let hold = (round.hold)(&fault.subject);
        let in_boot_grace = round.booting && !self.was_healthy && !hold.is_zero();
        // What is wrong when we start has been wrong for an unknown time, and a restart must not hide it.
        let hold = if first_look && !in_boot_grace { Duration::ZERO } else { hold };
        let sample = (round.sample)(&fault.subject);
        let first = *self.pending.get_or_insert(FirstSight { at: round.now, sample });
        // Polls come a little early or late, which must not add a whole period to the hold.
        let lasted = round.now.saturating_sub(first.at) >= hold.mul_f64(0.98);
        // Many polls can see the same sample, which proves nothing about how long the fault has lasted.
        let seen_again = sample.is_none() || sample != first.sample;
        if in_boot_grace {
            fault.hold_back(OUTLASTS_BOOT);
        } else if hold.is_zero() || lasted && seen_again {
            fault.onset = Some(Onset { time: round.time, witnessed: !first_look });
            self.standing = Some(fault.clone());
        } else {
            fault.hold_back(&format!("it lasts {}", text::span(hold)));
        }
    }
}
