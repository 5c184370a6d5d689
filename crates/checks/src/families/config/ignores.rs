//! The tables that name a subject: `[[ignore]]` and `[[checks.ID.for]]`.

use std::collections::BTreeMap;

use fabricwatch_model::{Report, Snapshot};

use super::flaw::{Flaws, Names, Place, Weight, is_other_syntax};
use super::mounts::mountpoints;
use crate::Baseline;
use crate::families::subnet::Switches;
use crate::policy::{Glob, Ignore, Policy, Sweeping};
use crate::subject::is_server;

struct Rule<'a> {
    place: Place,
    /// An id, or a pattern of ids.
    check: Option<&'a str>,
    subject: &'a Glob,
}

fn rules(policy: &Policy) -> Vec<Rule<'_>> {
    let mut rules = Vec::new();
    for (index, ignore) in policy.ignore.iter().enumerate() {
        let place = Place::entry("ignore", index, "subject");
        rules.push(Rule { place, check: ignore.check.as_ref().map(Glob::as_str), subject: &ignore.subject });
    }
    for check in crate::checks() {
        for (index, entry) in policy.checks.entries(check.id).iter().enumerate() {
            let place = Place::entry(&format!("checks.{}.for", check.id), index, "subject");
            rules.extend(entry.subject.as_ref().map(|subject| Rule {
                place,
                check: Some(check.id),
                subject,
            }));
        }
    }
    rules
}

pub(super) fn review(
    policy: &Policy,
    snapshot: &Snapshot,
    baseline: &Baseline,
    report: Option<&Report>,
    out: &mut Flaws,
) {
    let rules = rules(policy);
    if rules.is_empty() {
        return;
    }
    let switches = Switches::of(snapshot, &baseline.subnet);
    shared_names(&policy.ignore, &switches, out);

    let switch_names = Names::new("switch", switches.all_own_names());
    let is_unknown_subnet = switches.is_empty() && policy.expect.scope.sweeping != Sweeping::Unset;
    let may_name_switch_or_server = |rule: &Rule| {
        let name = rule.subject.as_str();
        switches.find(name).is_some()
            || switch_names.has(rule.subject)
            || is_unknown_subnet && rule.check.is_none() && !name.starts_with('/')
            || snapshot.mounts().iter().any(|mount| is_server(name, mount.server()))
    };
    let can_tell = |rule: &Rule| {
        is_other_syntax(rule.subject)
            || report.is_some() && !is_of_subnet(rule) && !may_name_switch_or_server(rule)
    };
    if !rules.iter().any(can_tell) {
        return;
    }
    let by_check = report.map(subjects_by_check).unwrap_or_default();
    let devices = Names::new("device", snapshot.devices.iter().map(|device| device.name.as_str()));
    let ports: Vec<_> = snapshot.ports().map(|view| view.subject()).collect();
    let own = ports.iter().chain(snapshot.pcie.keys()).chain(snapshot.interfaces.keys()).map(String::as_str);
    let mut all = Names::new("subject", own.chain(mountpoints(snapshot)));
    for names in by_check.values().chain([&devices, &switch_names]) {
        all.all.extend(&names.all);
    }
    for rule in rules.into_iter().filter(can_tell) {
        let place = rule.place;
        let of_check = rule.check.and_then(|check| by_check.get(check));
        if !all.has(rule.subject) {
            out.unmatched(Weight::Remark, place, rule.subject, &all);
        } else if let Some(names) =
            of_check.filter(|names| !names.has(rule.subject) && !devices.has(rule.subject))
        {
            out.unmatched(Weight::Remark, place, rule.subject, names);
        }
    }
}

/// Reports each `[[ignore]]` that uses a name which several switches share. Such an entry ignores none of them.
fn shared_names(rules: &[Ignore], switches: &Switches, out: &mut Flaws) {
    for (index, rule) in rules.iter().enumerate() {
        if let Some((guids, _)) = switches.find(rule.subject.as_str()).filter(|(guids, _)| guids.len() > 1) {
            let guids: Vec<_> = guids.iter().map(ToString::to_string).collect();
            let advice = format!("Give the GUID of one: {}.", guids.join(", "));
            let place = Place::entry("ignore", index, "subject");
            out.add(Weight::Fault, place, &rule.subject, "is the name of several switches", &advice);
        }
    }
}

/// Whether a rule is about the subnet. Reports do not list its healthy links and nodes, so we cannot tell whether the
/// rule matches any.
fn is_of_subnet(rule: &Rule) -> bool {
    rule.subject.as_str().starts_with("0x")
        || rule.check.is_some_and(|check| check.starts_with("subnet_") || check.starts_with("switch_"))
}

fn subjects_by_check(report: &Report) -> BTreeMap<&str, Names<'_>> {
    let judged = report.findings.iter().map(|finding| (&finding.check, &finding.subject));
    let skipped =
        report.skipped.iter().flat_map(|skipped| skipped.subjects.iter().map(|name| (&skipped.check, name)));
    let mut by_check = BTreeMap::new();
    for (check, subject) in judged.chain(skipped) {
        let names = by_check.entry(check.as_str()).or_insert_with(|| Names::new("subject of that check", []));
        names.all.insert(subject.as_str());
    }
    by_check
}
