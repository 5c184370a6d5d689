//! `config generate`: the expectations that this host meets, and that its twins should meet.

mod adapters;
mod nfs;
mod patterns;

use std::collections::{BTreeSet, HashSet};
use std::fmt::Write;

use anyhow::{Result, bail};
use fabricwatch_model::{Report, Snapshot};
use toml::Value;

use super::syntax::one_line;

/// The keys and values of one `[[expect.*]]` table.
type Entry = Vec<(&'static str, Value)>;

struct Section {
    table: &'static str,
    comment: &'static str,
    entries: Vec<Entry>,
}

struct Described<'a> {
    snapshot: &'a Snapshot,
    /// Each as its check and its subject.
    faults: HashSet<(&'a str, &'a str)>,
}

impl Described<'_> {
    /// Whether a value is healthy enough to write down. An expectation overrides everything else, so a faulty one would
    /// hide the fault.
    fn is_sound(&self, check: &str, subject: &str) -> bool {
        !self.faults.contains(&(check, subject))
    }
}

fn faults(report: &Report) -> HashSet<(&str, &str)> {
    let faults = report.findings.iter().filter(|finding| finding.status.is_fault());
    faults.map(|finding| (finding.check.as_str(), finding.subject.as_str())).collect()
}

/// `report` is the host's verdict, and `unconfigured` what that would be without any configuration. A value is left
/// out only if both find fault with it, so that an outdated description can be replaced.
pub fn describe(snapshot: &Snapshot, report: &Report, unconfigured: &Report) -> Result<String> {
    let host = Described { snapshot, faults: &faults(report) & &faults(unconfigured) };
    let mut sections = vec![
        adapters::devices(&host),
        adapters::ports(&host),
        adapters::pcie(&host),
        adapters::ipoib(&host),
        adapters::roce(&host),
        nfs::mounts(&host),
        nfs::server(&host),
    ];
    sections.retain(|section| !section.entries.is_empty());
    if sections.is_empty() {
        bail!(
            "there is nothing to describe: found no RDMA device to watch, and no permanent NFS mount. Run this on a \
             healthy host of the kind that you want to check; `fabricwatch status` shows what is seen here"
        );
    }

    let mut out = String::from(
        "# What hosts of this kind must have, from `fabricwatch config generate`.\n\
         # Copy it to /etc/fabricwatch/conf.d/ on each of them, and run `systemctl reload fabricwatch`.\n",
    );
    let problems = report.problems().map(|finding| format!("{} ({})", finding.check, finding.status));
    let problems = BTreeSet::from_iter(problems);
    if !problems.is_empty() {
        out += "#\n# WARNING: the host was not healthy, so this may expect too little. It had:\n";
        out.extend(
            problems.iter().map(|problem| format!("#   {}\n", fabricwatch_model::text::printable(problem))),
        );
    }
    for Section { table, comment, entries } in sections {
        out += "\n";
        out.extend(comment.lines().map(|line| format!("# {line}\n")));
        for (position, entry) in entries.iter().enumerate() {
            let _ = writeln!(out, "{}[[expect.{table}]]", if position == 0 { "" } else { "\n" });
            out.extend(entry.iter().map(|(key, value)| format!("{key} = {}\n", one_line(value))));
        }
    }
    Ok(out)
}
