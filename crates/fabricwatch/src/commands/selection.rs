//! Which findings count for `check`: `--only`, `--skip`, `--local` and `--strict`.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Result, bail, ensure};
use fabricwatch_checks::FAMILIES;
use fabricwatch_checks::policy::closest;
use fabricwatch_model::report::{BASELINE_LOST, DAEMON_NOT_ANSWERING, Skipped};
use fabricwatch_model::{Finding, Report, Status, text};

/// These findings mean that the whole verdict cannot be trusted, so no selection leaves them out.
const ALWAYS_COUNTED: [&str; 2] = [BASELINE_LOST, DAEMON_NOT_ANSWERING];
/// The line on what was left out names this many problems.
const MAX_NAMED: usize = 3;

#[derive(clap::Args)]
pub struct Flags {
    /// Count only these checks or families of checks, such as links,pcie. `explain` lists them
    #[arg(long, value_name = "LIST")]
    only: Vec<String>,
    /// Leave out these checks or families
    #[arg(long, value_name = "LIST")]
    skip: Vec<String>,
    /// Leave out faults that are not this host's own: those of the subnet, an NFS server or a peer
    #[arg(long)]
    local: bool,
    /// Also count faults that are too new to be confirmed. Use it before starting a job
    #[arg(long)]
    strict: bool,
}

pub struct Selection {
    /// Check ids. Empty for all.
    only: BTreeSet<&'static str>,
    skip: BTreeSet<&'static str>,
    local: bool,
    strict: bool,
}

impl Selection {
    pub fn new(flags: &Flags) -> Result<Self> {
        let (only, skip) = (checks_in("--only", &flags.only)?, checks_in("--skip", &flags.skip)?);
        Ok(Self { only, skip, local: flags.local, strict: flags.strict })
    }

    pub fn apply(&self, mut report: Report) -> Report {
        if self.strict {
            report.findings.iter_mut().for_each(confirm);
            // A cause is never milder than its effects, so it stays ahead of them.
            report.findings.sort_by_key(|finding| Reverse(finding.status));
        }
        self.leave_out(&mut report);
        let worst = report.findings.iter().map(|finding| finding.status).max();
        Report { status: worst.unwrap_or(Status::Unknown), ..report }
    }

    /// Moves the findings that do not count to `skipped`, and says so in the report's message.
    fn leave_out(&self, report: &mut Report) {
        let mut subjects: BTreeMap<_, Vec<_>> = BTreeMap::new();
        let mut problems = Vec::new();
        report.findings.retain(|finding| {
            let Some(flag) = self.flag_against(finding) else { return true };
            subjects.entry((flag, finding.check.clone())).or_default().push(finding.subject.clone());
            if finding.status != Status::Ok {
                problems
                    .push(format!("{} {} ({}, by {flag})", finding.check, finding.subject, finding.status));
            }
            false
        });
        report.skipped.retain(|skipped| self.flag_against_check(&skipped.check).is_none());
        let selects = !self.only.is_empty() || !self.skip.is_empty() || !subjects.is_empty();
        let nothing = (selects && report.findings.is_empty())
            .then(|| "None of the selected checks can run on this host.".into());
        let sentences: Vec<_> =
            nothing.into_iter().chain(not_counted(problems)).chain(report.message.take()).collect();
        report.message = (!sentences.is_empty()).then(|| sentences.join(" "));
        for ((flag, check), subjects) in subjects {
            report.skipped.push(Skipped { check, reason: format!("left out by {flag}"), subjects });
        }
    }

    fn flag_against(&self, finding: &Finding) -> Option<&'static str> {
        let lies_elsewhere = self.local && finding.fact("lies_in").is_some();
        self.flag_against_check(&finding.check).or(lies_elsewhere.then_some("--local"))
    }

    fn flag_against_check(&self, check: &str) -> Option<&'static str> {
        if ALWAYS_COUNTED.contains(&check) {
            None
        } else if self.skip.contains(check) {
            Some("--skip")
        } else {
            (!self.only.is_empty() && !self.only.contains(check)).then_some("--only")
        }
    }
}

fn not_counted(mut problems: Vec<String>) -> Option<String> {
    let all = problems.len();
    if all > MAX_NAMED {
        problems.truncate(MAX_NAMED);
        problems.push(format!("and {} more", all - MAX_NAMED));
    }
    (all > 0).then(|| format!("{} left out: {}.", text::count(all, "problem"), problems.join(", ")))
}

/// Gives a fault that is waiting out its hold the status and the remedy that it would have.
fn confirm(finding: &mut Finding) {
    let mut take = |key| finding.evidence.remove(key);
    let (Some(status), Some(remedy)) = (take("pending_status"), take("pending_remedy")) else { return };
    finding.status = serde_json::from_value(status).unwrap_or(Status::Unknown);
    finding.remedy = remedy.as_str().unwrap_or_default().into();
    finding.note = false;
}

/// The ids that the lists of one flag stand for.
fn checks_in(flag: &str, lists: &[String]) -> Result<BTreeSet<&'static str>> {
    let mut ids = BTreeSet::new();
    let names = lists.iter().flat_map(|list| list.split(|c: char| c == ',' || c.is_whitespace()));
    for typed in names.filter(|name| !name.is_empty()) {
        let name = typed.to_lowercase().replace('-', "_");
        if let Some(family) = FAMILIES.iter().find(|family| family.name == name) {
            ids.extend(family.checks.iter().map(|check| check.id));
        } else if let Some(check) = fabricwatch_checks::find(&name) {
            ids.insert(check.id);
        } else if ALWAYS_COUNTED.contains(&name.as_str()) {
            bail!("{flag}: {name} always counts, and cannot be selected");
        } else {
            bail!("{flag}: no check or family is named `{typed}`; {}", advice(&name));
        }
    }
    // An empty variable in a script must not turn into "everything".
    ensure!(lists.is_empty() || !ids.is_empty(), "{flag} needs a check or a family, such as `nfs`");
    Ok(ids)
}

fn advice(name: &str) -> String {
    let families = FAMILIES.map(|family| family.name);
    match closest(name, families.into_iter().chain(fabricwatch_checks::checks().map(|check| check.id))) {
        Some(meant) if meant != name => format!("did you mean `{meant}`?"),
        _ => format!("the families are {}, and `fabricwatch explain` lists the checks", families.join(", ")),
    }
}
