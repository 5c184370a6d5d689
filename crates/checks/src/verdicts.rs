//! What one check says about all of its subjects.

use std::collections::BTreeMap;

use fabricwatch_model::{Reading, Reason, Status};

use crate::subject::{Kind, Subject};
use crate::verdict::Verdict;

pub const NEEDS_HISTORY: &str = "needs history from a running daemon";
/// The faults that one check lists from the host's files, whose lines can be many.
const MAX_LISTED: usize = 1000;

/// An active fault stays active if its subject is `unknown` or skipped, or if the check cannot list its subjects. It
/// ends with an `ok`, or when its subject is no longer mentioned.
#[derive(Clone, Default)]
pub struct Verdicts {
    pub(crate) judged: Vec<Verdict>,
    /// The names of subjects, by reason.
    pub(crate) skipped: BTreeMap<String, Vec<String>>,
    /// Why the subjects themselves cannot be listed.
    pub(crate) blind: Option<Reason>,
    /// How many faults were put to `may_list`.
    offered: usize,
    /// The index in `judged` of the verdict that counts the faults beyond the limit.
    rest: Option<usize>,
}

impl Verdicts {
    /// If a subject is judged twice, the worse verdict counts.
    pub fn add(
        &mut self,
        status: Status,
        subject: impl Into<Subject>,
        summary: impl Into<String>,
    ) -> &mut Verdict {
        self.judged.push(Verdict::new(status, subject.into(), summary.into()));
        self.judged.last_mut().expect("just pushed")
    }

    /// Whether there is room to list one more fault. If not, it is counted in a single verdict for all further
    /// `subjects`.
    pub fn may_list(&mut self, status: Status, subjects: &str) -> bool {
        self.offered += 1;
        if self.offered <= MAX_LISTED {
            return true;
        }
        let index = *self.rest.get_or_insert(self.judged.len());
        if index == self.judged.len() {
            self.add(status, Subject::new(Kind::Group, format!("more {subjects}")), "")
                .fix("Fix those that are listed. The next ones will then be listed.");
        }
        let rest = &mut self.judged[index];
        rest.summary = format!("Only {MAX_LISTED} {subjects} are listed, of {} with a fault", self.offered);
        if status == Status::Critical {
            rest.status = status;
        }
        false
    }

    pub fn ok(&mut self, subject: impl Into<Subject>, summary: impl Into<String>) -> &mut Verdict {
        self.add(Status::Ok, subject, summary)
    }

    /// `ok`, with a remark that is worth reading.
    pub fn note(&mut self, subject: impl Into<Subject>, summary: impl Into<String>) -> &mut Verdict {
        let verdict = self.ok(subject, summary);
        verdict.note = true;
        verdict
    }

    pub fn warning(&mut self, subject: impl Into<Subject>, summary: impl Into<String>) -> &mut Verdict {
        self.add(Status::Warning, subject, summary)
    }

    pub fn critical(&mut self, subject: impl Into<Subject>, summary: impl Into<String>) -> &mut Verdict {
        self.add(Status::Critical, subject, summary)
    }

    pub fn unknown(&mut self, subject: impl Into<Subject>, reason: &str) -> &mut Verdict {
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
            self.unknown(Subject::new(Kind::Group, name), reason);
        }
        if let Reading::Absent(reason) | Reading::Failed(reason) = &reading {
            self.blind.get_or_insert_with(|| reason.clone());
        }
        reading.ok()
    }
}
