//! Verdicts. The JSON form of these types is the public report.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::Source;
pub use crate::event::{Event, EventKind, EventList};

/// Declared from best to worst, so that `max` gives a report's status.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    Ok,
    Unknown,
    Warning,
    Critical,
}

impl Status {
    /// The exit code and the value of `fabric_check_status`, on Nagios's scale.
    pub fn code(self) -> u8 {
        match self {
            Self::Ok => 0,
            Self::Warning => 1,
            Self::Critical => 2,
            Self::Unknown => 3,
        }
    }

    pub fn is_fault(self) -> bool {
        self >= Self::Warning
    }

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Ok => "ok",
            Self::Warning => "warning",
            Self::Critical => "critical",
            Self::Unknown => "unknown",
        }
    }
}

impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

/// Names a finding. It is unique within a report.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct FindingId {
    pub check: String,
    pub subject: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Finding {
    pub check: String,
    pub status: Status,
    pub subject: String,
    /// The RDMA device, where there is one.
    pub device: Option<String>,
    pub summary: String,
    pub evidence: BTreeMap<String, Value>,
    /// Empty when there is nothing to do.
    pub remedy: String,
    /// An `ok` finding whose summary is worth reading.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub note: bool,
    /// The fault that explains this one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub caused_by: Option<FindingId>,
    /// When the daemon first reported this fault, in seconds since the Unix epoch.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub since: Option<u64>,
}

/// The `check`s of the findings about fabricwatch itself. No setting turns them off.
pub const BASELINE_LOST: &str = "baseline_lost";
pub const DAEMON_NOT_ANSWERING: &str = "daemon_not_answering";

/// The remedy of a finding about fabricwatch itself says all that there is to say.
pub fn has_runbook(check: &str) -> bool {
    ![BASELINE_LOST, DAEMON_NOT_ANSWERING].contains(&check)
}

impl Finding {
    pub fn new(check: &str, status: Status, subject: impl Into<String>, summary: impl Into<String>) -> Self {
        Self {
            check: check.to_owned(),
            status,
            subject: subject.into(),
            device: None,
            summary: summary.into(),
            evidence: BTreeMap::new(),
            remedy: String::new(),
            note: false,
            caused_by: None,
            since: None,
        }
    }

    pub fn id(&self) -> FindingId {
        FindingId { check: self.check.clone(), subject: self.subject.clone() }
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
        self.with("actual", actual.to_string())
            .with("expected", expected.to_string())
            .with("expected_from", source.to_string())
            .with("source", source.kind())
    }

    pub fn fix(&mut self, remedy: impl Into<String>) -> &mut Self {
        self.remedy = remedy.into();
        self
    }

    /// Whether it is a fault that is still waiting for its hold to pass.
    pub fn is_pending(&self) -> bool {
        self.evidence.contains_key("pending")
    }

    /// The reason for the planned work that covers it.
    pub fn maintenance(&self) -> Option<&str> {
        self.fact("maintenance")
    }

    /// A piece of evidence that is text.
    pub fn fact(&self, key: &str) -> Option<&str> {
        self.evidence.get(key)?.as_str()
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Skipped {
    pub check: String,
    pub reason: String,
    /// Empty when the whole check was skipped.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub subjects: Vec<String>,
}

impl Skipped {
    /// The start of the skip reason for a subject in `[[ignore]]`, and for a check that is disabled.
    pub const IGNORED: &str = "ignored in the configuration";
    pub const TURNED_OFF: &str = "turned off in the configuration";

    /// The administrator asked for it to be left out.
    pub fn is_by_choice(&self) -> bool {
        [Self::IGNORED, Self::TURNED_OFF].iter().any(|start| self.reason.starts_with(start))
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct HostIdentity {
    pub name: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub kernel: Option<String>,
    /// True under `--demo`.
    #[serde(default)]
    pub simulated: bool,
}

/// A source that could not be read, with the privilege to grant or the thing to fix.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct UnavailableSource {
    pub collector: String,
    pub target: String,
    /// False where the platform or our privilege does not offer the source.
    pub failed: bool,
    pub reason: String,
}

#[doc(hidden)]
pub use UnavailableSource as Blindness;

/// Whose verdict a command prints.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Judge {
    Daemon,
    /// For each subject, the worse of the daemon's verdict and the command's own.
    DaemonAndCommand,
    Command,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Origin {
    pub judge: Judge,
    /// The age of the daemon's verdict, or 0 without one.
    pub age_seconds: u64,
    /// A sentence that says who gave the verdict, and why.
    pub summary: String,
}

/// Planned work. The findings that it covers keep their status, and page nobody.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Maintenance {
    /// Empty for the whole host.
    pub subjects: Vec<String>,
    pub reason: String,
    pub user: String,
    /// Seconds since the Unix epoch.
    pub since: u64,
    /// When it ends by itself, in seconds since the Unix epoch.
    pub until: u64,
}

impl Maintenance {
    /// What is being worked on, in words.
    pub fn scope(&self) -> String {
        if self.subjects.is_empty() { "the whole host".into() } else { self.subjects.join(", ") }
    }
}

pub const SCHEMA: u32 = 1;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Report {
    pub schema: u32,
    pub status: Status,
    pub host: HostIdentity,
    /// Seconds since the Unix epoch.
    pub time: u64,
    /// A message about the host as a whole, such as that it has no RDMA device.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub message: Option<String>,
    /// Every judged subject: causes before their effects, then worst first.
    pub findings: Vec<Finding>,
    pub skipped: Vec<Skipped>,
    /// The recent rise of each error counter that is not zero. Empty without history.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub error_rises: Vec<crate::error_counters::ErrorRise>,
    /// The peers of each port, where the mesh is on.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub probes: Vec<crate::probed::ProbedPeer>,
    #[serde(default)]
    pub unavailable: Vec<UnavailableSource>,
    /// The recent end of the timeline, oldest first.
    #[serde(default)]
    pub events: Vec<Event>,
    /// The planned work that is going on, oldest first.
    #[serde(default)]
    pub maintenance: Vec<Maintenance>,
    /// Set by the commands. A report that the daemon serves is always its own.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub origin: Option<Origin>,
}

impl Report {
    /// A report that holds nothing but these. `time` is in seconds since the Unix epoch.
    pub fn new(host: HostIdentity, time: u64, status: Status, findings: Vec<Finding>) -> Self {
        Self {
            schema: SCHEMA,
            status,
            host,
            time,
            message: None,
            findings,
            skipped: Vec::new(),
            error_rises: Vec::new(),
            probes: Vec::new(),
            unavailable: Vec::new(),
            events: Vec::new(),
            maintenance: Vec::new(),
            origin: None,
        }
    }

    /// Whether any finding is not `ok`, or is waiting out its hold.
    #[deprecated(note = "no verdict steers collection")]
    pub fn in_doubt(&self) -> bool {
        self.findings
            .iter()
            .any(|finding| finding.status != Status::Ok || finding.evidence.contains_key("pending"))
    }

    pub fn finding(&self, check: &str, subject: &str) -> Option<&Finding> {
        self.findings.iter().find(|f| f.check == check && f.subject == subject)
    }

    /// The findings that are not `ok`.
    pub fn problems(&self) -> impl Iterator<Item = &Finding> {
        self.findings.iter().filter(|f| f.status != Status::Ok)
    }
}
