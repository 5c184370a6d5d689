//! What one check says about each of its subjects.

use std::collections::BTreeMap;

use fabricwatch_model::device::Device;
use fabricwatch_model::view::{IpoibView, PortView};
use fabricwatch_model::{Finding, Reading, Status};

pub const NEEDS_HISTORY: &str = "needs history";

#[derive(Clone)]
pub struct Subject {
    pub name: String,
    pub device: Option<String>,
    /// The port that the subject depends on, unless it is one. A fault there may explain a fault here.
    pub port: Option<String>,
}

impl Subject {
    /// Something that uses `port`, such as an interface or a mount.
    pub fn on(name: impl Into<String>, port: Option<PortView<'_>>) -> Self {
        Self {
            name: name.into(),
            device: port.map(|view| view.device.name.clone()),
            port: port.map(|view| view.subject()),
        }
    }

    pub fn of_device(name: impl Into<String>, device: Option<&str>) -> Self {
        Self { name: name.into(), device: device.map(str::to_owned), port: None }
    }
}

impl From<&str> for Subject {
    fn from(name: &str) -> Self {
        Self::of_device(name, None)
    }
}

impl From<&Subject> for Subject {
    fn from(subject: &Subject) -> Self {
        subject.clone()
    }
}

impl From<&Device> for Subject {
    fn from(device: &Device) -> Self {
        Self::of_device(&device.name, Some(&device.name))
    }
}

impl From<PortView<'_>> for Subject {
    fn from(view: PortView<'_>) -> Self {
        Self::of_device(view.subject(), Some(&view.device.name))
    }
}

impl From<IpoibView<'_>> for Subject {
    fn from(view: IpoibView<'_>) -> Self {
        Self::on(view.name, view.port)
    }
}

/// A standing fault outlasts `unknown`, a skip and a blind check. It ends with an `ok`, or when its subject is
/// no longer mentioned.
pub struct Verdicts {
    check: &'static str,
    pub(crate) findings: Vec<Finding>,
    /// Subjects by reason.
    pub(crate) skipped: BTreeMap<String, Vec<String>>,
    /// Why the subjects themselves cannot be listed.
    pub(crate) blind: Option<String>,
}

impl Verdicts {
    pub(crate) fn new(check: &'static str) -> Self {
        Self { check, findings: Vec::new(), skipped: BTreeMap::new(), blind: None }
    }

    /// If a subject is judged twice, the worse verdict counts.
    pub fn add(
        &mut self,
        status: Status,
        subject: impl Into<Subject>,
        summary: impl Into<String>,
    ) -> &mut Finding {
        let Subject { name, device, port } = subject.into();
        self.findings.push(Finding { device, ..Finding::new(self.check, status, name, summary) });
        let finding = self.findings.last_mut().expect("just pushed");
        if let Some(port) = port.filter(|_| status != Status::Ok) {
            finding.with("port", port);
        }
        finding
    }

    pub fn ok(&mut self, subject: impl Into<Subject>, summary: impl Into<String>) -> &mut Finding {
        self.add(Status::Ok, subject, summary)
    }

    /// `ok`, with a remark that is worth reading.
    pub fn note(&mut self, subject: impl Into<Subject>, summary: impl Into<String>) -> &mut Finding {
        let finding = self.ok(subject, summary);
        finding.note = true;
        finding
    }

    pub fn warning(&mut self, subject: impl Into<Subject>, summary: impl Into<String>) -> &mut Finding {
        self.add(Status::Warning, subject, summary)
    }

    pub fn critical(&mut self, subject: impl Into<Subject>, summary: impl Into<String>) -> &mut Finding {
        self.add(Status::Critical, subject, summary)
    }

    pub fn unknown(&mut self, subject: impl Into<Subject>, reason: &str) -> &mut Finding {
        self.add(Status::Unknown, subject, format!("Cannot tell: {reason}"))
    }

    pub fn skip(&mut self, subject: impl Into<Subject>, reason: &str) {
        self.skipped.entry(reason.to_owned()).or_default().push(subject.into().name);
    }

    /// The value of a reading. Without one, the subject is skipped if it is absent and `unknown` if it failed.
    pub fn need<T>(&mut self, subject: impl Into<Subject>, reading: Reading<T>) -> Option<T> {
        match &reading {
            Reading::Present(_) => {}
            Reading::Absent(reason) => self.skip(subject, reason),
            Reading::Failed(reason) => _ = self.unknown(subject, reason),
        }
        reading.ok()
    }

    /// The same for the reading that lists the subjects. `name` stands for all of them if it failed.
    pub fn need_all<T>(&mut self, name: &str, reading: Reading<T>) -> Option<T> {
        if let Reading::Failed(reason) = &reading {
            self.unknown(name, reason);
        }
        self.blind = self.blind.take().or(reading.reason().map(str::to_owned));
        reading.ok()
    }
}
