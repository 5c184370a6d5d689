//! The entries of the timeline. Their JSON form is public.

use serde::{Deserialize, Serialize};

use crate::Status;

/// A finding changed its status, or something else happened that helps to explain one.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Event {
    /// Seconds since the Unix epoch.
    pub time: u64,
    #[serde(default, skip_serializing_if = "EventKind::is_other")]
    pub kind: EventKind,
    /// A check's id, or one of the constants below.
    pub check: String,
    pub subject: String,
    /// Null for a subject's first finding, and for an event that changes no status.
    pub from: Option<Status>,
    /// `ok` for an event that is no fault.
    pub to: Status,
    pub summary: String,
    /// The number of link losses, or of events that were merged into this one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub count: Option<u64>,
    /// The time of the last event that was merged into this one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub until: Option<u64>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum EventKind {
    FaultBegan,
    /// From a warning to critical, or back.
    FaultChanged,
    FaultEnded,
    /// A fault that ended before its hold had passed, and so was never reported.
    BriefFault,
    UnknownBegan,
    UnknownEnded,
    LinkLost,
    CountersReset,
    FirmwareChanged,
    CardAdded,
    CardRemoved,
    CardReplaced,
    Booted,
    Started,
    Stopped,
    Reloaded,
    ReloadRefused,
    Accepted,
    AcceptUndone,
    Cleared,
    MaintenanceBegan,
    MaintenanceEnded,
    /// A summary of many events, which were merged to keep the timeline within its size.
    Folded,
    /// Written by another version of fabricwatch, with no kind or with one that we do not know.
    #[default]
    #[serde(other)]
    Other,
}

impl EventKind {
    pub fn is_other(&self) -> bool {
        *self == Self::Other
    }

    /// As in JSON, such as `link_lost`.
    pub fn name(self) -> String {
        serde_json::json!(self).as_str().unwrap_or_default().to_owned()
    }

    /// For people, such as `link lost`.
    pub fn words(self) -> String {
        self.name().replace('_', " ")
    }
}

/// The constants fill the `check` field of events that do not come from a check.
impl Event {
    /// A boot. Its subject is the host's name.
    pub const HOST: &str = "host";
    /// A start or a stop of fabricwatch.
    pub const DAEMON: &str = "daemon";
    pub const RELOAD: &str = "reload";
    /// A run of `accept` or `accept --undo`.
    pub const ACCEPT: &str = "accept";
    pub const CLEAR: &str = "clear";
    pub const MAINTENANCE: &str = "maintenance";
    /// A change of a card or of its firmware.
    pub const CARD: &str = "card";
    pub const LINK: &str = "link";
    pub const COUNTERS: &str = "counters";

    /// An event that is no fault, and changes no status.
    pub fn new(time: u64, kind: EventKind, check: &str, subject: &str, summary: impl Into<String>) -> Self {
        Self {
            time,
            kind,
            check: check.into(),
            subject: subject.into(),
            from: None,
            to: Status::Ok,
            summary: summary.into(),
            count: None,
            until: None,
        }
    }

    /// Whether it records something that was done to the host, rather than how the fabric behaved.
    pub fn is_milestone(&self) -> bool {
        [Self::HOST, Self::DAEMON, Self::RELOAD, Self::ACCEPT, Self::CLEAR, Self::MAINTENANCE, Self::CARD]
            .contains(&self.check.as_str())
    }

    pub fn is_of_a_check(&self) -> bool {
        !self.is_milestone() && ![Self::LINK, Self::COUNTERS].contains(&self.check.as_str())
    }
}

/// What `/api/v1/events` serves and `events --format json` prints.
#[derive(Serialize)]
pub struct EventList<'a> {
    schema: u32,
    events: Vec<&'a Event>,
}

impl<'a> EventList<'a> {
    pub fn new(events: impl IntoIterator<Item = &'a Event>) -> Self {
        Self { schema: crate::report::SCHEMA, events: events.into_iter().collect() }
    }
}
