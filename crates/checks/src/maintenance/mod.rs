//! Planned work: what is asked for, what is stored of it, what it covers, and what differs when it ends.

mod cover;
mod review;
mod target;

use std::time::Duration;

use fabricwatch_model::report::{Event, EventKind, Maintenance};
use fabricwatch_model::{Snapshot, text};
use serde::{Deserialize, Serialize};

pub(crate) use self::cover::Cover;
pub(crate) use self::review::Picture;
pub use self::review::Review;
pub(crate) use self::target::{Target, resolve};

pub(crate) const MAX_AT_ONCE: usize = 32;
const MAX_SUBJECTS: usize = 64;
const MAX_REASON: usize = 200;
const MAX_DAYS: u64 = 14;
/// The wall clock was stepped if it and the engine's disagree by more than this many seconds.
const CLOCK_STEP: u64 = 5;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Request {
    /// An empty list of subjects means the whole host.
    Start { subjects: Vec<String>, length: Duration, reason: String },
    /// An empty list of subjects ends every maintenance.
    End { subjects: Vec<String> },
}

impl Request {
    /// Says which limit it is past, if any.
    pub fn validate(&self) -> Result<(), String> {
        let (Self::Start { subjects, .. } | Self::End { subjects }) = self;
        check_count(subjects.len())?;
        let Self::Start { length, reason, .. } = self else { return Ok(()) };
        if !(1..=MAX_DAYS * 86_400).contains(&length.as_secs()) {
            return Err(format!("a maintenance lasts from 1 second to {MAX_DAYS} days"));
        }
        if !(1..=MAX_REASON).contains(&reason.trim().chars().count()) {
            return Err(format!("the reason must have from 1 to {MAX_REASON} characters"));
        }
        Ok(())
    }
}

fn check_count(subjects: usize) -> Result<(), String> {
    match subjects {
        0..=MAX_SUBJECTS => Ok(()),
        _ => Err(format!("a maintenance has at most {MAX_SUBJECTS} subjects; name none for the whole host")),
    }
}

/// What a request did.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Done {
    /// `covered` has the faults that it covers already.
    Started {
        maintenance: Maintenance,
        covered: Vec<String>,
    },
    Ended(Vec<Review>),
}

impl Done {
    /// The event for the timeline, if anything started or ended. `user` is None if the maintenance expired.
    pub(crate) fn event(&self, user: Option<&str>, snapshot: &Snapshot) -> Option<Event> {
        let (concerned, summary): (Vec<_>, _) = match self {
            Self::Started { maintenance, .. } => {
                let Maintenance { reason, user, until, .. } = maintenance;
                let length = text::span(Duration::from_secs(until.saturating_sub(snapshot.time)));
                let scope = maintenance.scope();
                (
                    vec![maintenance],
                    format!("Maintenance of {scope} was started by {user} for {length}: {reason}"),
                )
            }
            Self::Ended(reviews) if reviews.is_empty() => return None,
            Self::Ended(reviews) => (
                reviews.iter().map(|review| &review.maintenance).collect(),
                Vec::from_iter(reviews.iter().map(|review| review.summary(user))).join(". "),
            ),
        };
        let subject = match concerned[..] {
            [Maintenance { subjects, .. }] if subjects.len() == 1 => subjects[0].clone(),
            _ => snapshot.host.name.clone(),
        };
        let kind = match self {
            Self::Started { .. } => EventKind::MaintenanceBegan,
            Self::Ended(_) => EventKind::MaintenanceEnded,
        };
        Some(Event::new(snapshot.time, kind, Event::MAINTENANCE, &subject, summary))
    }
}

/// A maintenance that is in force. This is part of the state file's format.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Work {
    /// Empty for the whole host.
    pub targets: Vec<Target>,
    pub reason: String,
    pub user: String,
    /// Seconds since the Unix epoch.
    pub since: u64,
    pub until: u64,
    /// The same as `until`, on the engine's clock, which nobody can set.
    pub deadline: Duration,
    pub before: Picture,
}

impl Work {
    pub fn public(&self) -> Maintenance {
        Maintenance {
            subjects: self.targets.iter().map(|target| target.name.clone()).collect(),
            reason: self.reason.clone(),
            user: self.user.clone(),
            since: self.since,
            until: self.until,
        }
    }

    /// Brings the end forward on a wall clock that was set back. `now` is the engine's time, and `time` the wall's.
    pub fn follow_clock(&mut self, now: Duration, time: u64) {
        let latest = time.saturating_add(self.deadline.saturating_sub(now).as_secs());
        if self.until > latest.saturating_add(CLOCK_STEP) {
            self.until = latest;
        }
    }

    /// Either clock ends it: to page early is safer than to stay silent.
    pub fn is_over(&self, now: Duration, time: u64) -> bool {
        now >= self.deadline || time >= self.until
    }
}
