//! What many hosts said when they were asked together.

use std::collections::HashMap;

use crate::{Finding, Report, Status};

/// One target of `fleet`.
#[derive(Clone, Debug)]
pub struct Member {
    /// The address or file that was asked. Unlike the host's name, no other member has it.
    pub target: String,
    /// The host's problems, plus those found by comparing hosts. If it did not answer, that is its only problem.
    pub report: Report,
    /// Sentences that say what cannot be learned when the host is read this way.
    pub cannot_tell: Vec<&'static str>,
}

impl Member {
    pub fn add(&mut self, finding: Finding) {
        self.report.status = self.report.status.max(finding.status);
        self.report.findings.push(finding);
    }
}

/// Hosts of one kind that fall into large groups, as during a rolling upgrade. That is no fault.
#[derive(Clone, Debug)]
pub struct Split {
    /// What differs, and among which hosts.
    pub about: String,
    /// Each value, with the positions of the members that have it.
    pub sides: Vec<(String, Vec<usize>)>,
}

#[derive(Clone, Debug)]
pub struct Fleet {
    pub members: Vec<Member>,
    /// The positions of the members that were compared with each other, for each kind of host.
    pub kinds: Vec<Vec<usize>>,
    pub splits: Vec<Split>,
}

impl Fleet {
    /// What each member is called. Where two have the same host name, their targets tell them apart.
    pub fn names(&self) -> Vec<String> {
        let mut bearers: HashMap<&str, usize> = HashMap::new();
        for member in &self.members {
            *bearers.entry(&member.report.host.name).or_default() += 1;
        }
        let names = self.members.iter().map(|member| match member.report.host.name.as_str() {
            "" => member.target.clone(),
            name if bearers[name] == 1 || name == member.target => name.to_owned(),
            name => format!("{name} ({})", member.target),
        });
        names.collect()
    }

    pub fn status(&self) -> Status {
        self.members.iter().map(|member| member.report.status).max().unwrap_or(Status::Unknown)
    }
}
