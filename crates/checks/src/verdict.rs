//! What one check says about one subject, and how that becomes a finding of the report.

use std::collections::BTreeMap;

use fabricwatch_model::report::FindingId;
use fabricwatch_model::{Finding, Source, Status};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::subject::{Dependency, Location, Subject};

/// The condition of [`Verdict::hold_back`] while the host boots.
pub(crate) const OUTLASTS_BOOT: &str = "it remains after the host has booted";

/// Active faults are saved to the state file in this form, so a new field needs a default.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Verdict {
    pub subject: Subject,
    pub status: Status,
    pub summary: String,
    pub remedy: String,
    /// It is `ok`, and its summary is worth reading.
    pub note: bool,
    /// For people and scripts. Nothing in this crate reads it.
    evidence: BTreeMap<String, Value>,
    /// Where the expectation that is not met comes from.
    pub basis: Option<Source>,
    /// Faults with the same check, status and value here count as one fault, such as those of all mounts on one
    /// connection.
    pub shared: Option<String>,
    /// The counters that showed the fault.
    pub counters: Option<Vec<String>>,
    /// What the subject needs beyond [`Subject::needs`].
    pub dependencies: Vec<Dependency>,
    pub location: Location,
    /// When the daemon first reported the fault.
    pub onset: Option<Onset>,
    /// The fault has not yet outlasted its hold.
    #[serde(skip)]
    pub pending: bool,
    /// Why an active fault cannot be checked at present.
    pub unconfirmed: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Onset {
    /// Seconds since the Unix epoch.
    pub time: u64,
    /// False for a fault that was already there when the daemon started, and may be much older.
    pub witnessed: bool,
}

impl Verdict {
    pub(crate) fn new(status: Status, subject: Subject, summary: String) -> Self {
        Self {
            location: subject.location(),
            subject,
            status,
            summary,
            remedy: String::new(),
            note: false,
            evidence: BTreeMap::new(),
            basis: None,
            shared: None,
            counters: None,
            dependencies: Vec::new(),
            onset: None,
            pending: false,
            unconfirmed: None,
        }
    }

    pub fn with(&mut self, key: &str, value: impl Into<Value>) -> &mut Self {
        self.evidence.insert(key.to_owned(), value.into());
        self
    }

    /// Records the gap between fact and intent. Both sides become labels of `fabric_check_mismatch_info`,
    /// so they must be states (`100 Gb/s`, `tcp`), never counts that move from poll to poll.
    pub fn gap(&mut self, actual: impl ToString, expected: impl ToString, source: &Source) -> &mut Self {
        if *source == Source::Siblings {
            self.status = self.status.min(Status::Warning);
        }
        self.basis = Some(source.clone());
        self.with("actual", actual.to_string())
            .with("expected", expected.to_string())
            .with("expected_from", source.to_string())
            .with("source", source.kind())
    }

    pub fn fix(&mut self, remedy: impl Into<String>) -> &mut Self {
        self.remedy = remedy.into();
        self
    }

    /// Names everything that the same fault affects, so that it pages only once.
    pub fn affects(&mut self, all: impl Into<String>) -> &mut Self {
        self.shared = Some(all.into());
        self
    }

    pub fn shown_by(&mut self, counters: Vec<String>) -> &mut Self {
        self.counters = Some(counters);
        self
    }

    pub fn depends_on(&mut self, dependency: Dependency) -> &mut Self {
        // A subject whose device is known does not depend on just any port.
        if dependency != Dependency::AnyPort || self.subject.device.is_none() {
            self.dependencies.push(dependency);
        }
        self
    }

    pub fn lies_in(&mut self, location: Location) -> &mut Self {
        self.location = location;
        self
    }

    /// Turns a fault into a note until `condition` is met. The evidence keeps what it would be.
    pub(crate) fn hold_back(&mut self, condition: &str) {
        let (status, remedy) = (self.status, std::mem::take(&mut self.remedy));
        self.with("pending_status", status.as_str()).with("pending_remedy", remedy);
        self.status = Status::Ok;
        self.note = true;
        self.pending = true;
        self.summary = format!("{} (a fault if {condition})", self.summary);
    }

    /// The public form, in which the typed fields are keys of the evidence.
    pub(crate) fn into_finding(self, check: &str, caused_by: Option<FindingId>) -> Finding {
        let mut finding = Finding {
            check: check.to_owned(),
            status: self.status,
            subject: self.subject.name,
            device: self.subject.device,
            summary: self.summary,
            evidence: self.evidence,
            remedy: self.remedy,
            note: self.note,
            caused_by,
            since: self.onset.map(|onset| onset.time),
        };
        if self.status != Status::Ok || self.pending {
            let names = [
                ("port", self.subject.port),
                ("switch", self.subject.switch),
                ("server", self.subject.server),
            ];
            for (key, name) in names {
                if let Some(name) = name {
                    finding.with(key, name);
                }
            }
        }
        if let Some(shared) = self.shared {
            finding.with("affects", shared);
        }
        if let Some(counters) = self.counters {
            finding.with("counters", counters.join(", "));
        }
        if let Some(reason) = self.unconfirmed {
            finding.with("unconfirmed", reason);
        }
        if self.pending {
            finding.with("pending", true);
        }
        if (self.status != Status::Ok || self.pending) && self.location != Location::Host {
            finding.with("lies_in", self.location.as_str());
        }
        finding
    }
}
