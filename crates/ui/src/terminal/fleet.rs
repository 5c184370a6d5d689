//! `fleet`: many hosts on one screen.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use fabricwatch_checks::fleet::{OUTLIER, UNREACHABLE};
use fabricwatch_model::fleet::Fleet;
use fabricwatch_model::{Finding, Status, hostlist, text};

use super::maintenance::mark;
use super::{BOLD, Screen, Style, color, label};
use crate::{verdict, words};

/// The sections are shortened until the answer has no more lines than this.
const SCREEN_LINES: usize = 40;
const MOST_ENTRIES: usize = 12;
/// The most characters of a list of hosts, and of a host's own words.
const LONGEST_LIST: usize = 150;
const LONGEST_SUMMARY: usize = 300;

/// `verbose` leaves nothing out, and adds the fixes.
pub fn fleet(fleet: &Fleet, style: Style, verbose: bool) -> String {
    let view = View { fleet, names: fleet.names(), verbose };
    let sections = [
        ("Faults", view.faults()),
        ("Different from most hosts of their kind", view.outliers()),
        ("No clear majority, as during an upgrade", view.splits()),
        ("No answer", view.unreachable()),
        ("Notes", view.notes()),
    ];
    let draw = |most| view.draw(style, &sections, most);
    if verbose {
        return draw(usize::MAX);
    }
    let width = style.width.max(40);
    let height = |text: &String| -> usize {
        text.lines().map(|line| textwrap::core::display_width(line).div_ceil(width).max(1)).sum()
    };
    (2..=MOST_ENTRIES).rev().map(draw).find(|text| height(text) <= SCREEN_LINES).unwrap_or_else(|| draw(1))
}

struct Entry {
    status: Option<Status>,
    title: String,
    details: Vec<String>,
    /// Only with `verbose`.
    fixes: BTreeSet<String>,
}

impl Entry {
    fn remark(title: String, details: Vec<String>) -> Self {
        Self { status: None, title, details, fixes: BTreeSet::new() }
    }
}

/// Findings that are told together, each with the position of its host.
struct Group<'a>(Vec<(usize, &'a Finding)>);

impl<'a> Group<'a> {
    /// The worst groups first, and of those the largest.
    fn by<Key: Ord>(
        findings: impl IntoIterator<Item = (usize, &'a Finding)>,
        key: impl Fn(&'a Finding) -> Key,
    ) -> Vec<Self> {
        let mut groups: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for (host, finding) in findings {
            groups.entry((finding.status, key(finding))).or_default().push((host, finding));
        }
        let mut groups: Vec<_> = groups.into_values().map(Self).collect();
        groups
            .sort_by_cached_key(|group| (Reverse((group.first().status, group.hosts().len())), group.0[0].0));
        groups
    }

    fn first(&self) -> &'a Finding {
        self.0[0].1
    }

    fn hosts(&self) -> BTreeSet<usize> {
        self.0.iter().map(|(host, _)| *host).collect()
    }

    fn subjects(&self) -> Vec<String> {
        Vec::from_iter(self.0.iter().map(|(_, finding)| verdict::title(finding)).collect::<BTreeSet<_>>())
    }
}

struct View<'a> {
    fleet: &'a Fleet,
    names: Vec<String>,
    verbose: bool,
}

impl<'a> View<'a> {
    fn problems(&self, wanted: impl Fn(&Finding) -> bool) -> Vec<(usize, &'a Finding)> {
        let members = self.fleet.members.iter().enumerate();
        let all = members.flat_map(|(host, member)| member.report.problems().map(move |f| (host, f)));
        all.filter(|(_, finding)| wanted(finding)).collect()
    }

    /// The hosts, folded into ranges.
    fn list(&self, hosts: impl IntoIterator<Item = usize>) -> String {
        let mut names: Vec<_> = hosts.into_iter().map(|host| &self.names[host]).collect();
        names.sort_by_key(|name| (name.len(), *name));
        let mut shown = names.len();
        loop {
            let list = hostlist::fold(&names[..shown]);
            if self.verbose || shown <= 1 || list.len() <= LONGEST_LIST {
                let rest = names.len() - shown;
                return if rest == 0 { list } else { format!("{list} and {rest} more") };
            }
            shown = shown * 3 / 4;
        }
    }

    fn shorten(&self, words: &str) -> String {
        match words.char_indices().nth(LONGEST_SUMMARY) {
            Some((end, _)) if !self.verbose => format!("{}…", &words[..end]),
            _ => words.to_owned(),
        }
    }

    fn subjects(&self, group: &Group) -> String {
        words::some_of(&group.subjects(), if self.verbose { usize::MAX } else { 3 })
    }

    fn entry(&self, group: &Group, title: String, details: Vec<String>) -> Entry {
        let fixes = group.0.iter().map(|(_, finding)| &finding.remedy);
        let fixes = fixes.filter(|fix| self.verbose && !fix.is_empty()).cloned().collect();
        Entry { status: Some(group.first().status), title, details, fixes }
    }

    /// By check. What another fault explains is left to `verbose`.
    fn faults(&self) -> Vec<Entry> {
        let faults = self.problems(|finding| {
            ![OUTLIER, UNREACHABLE].contains(&finding.check.as_str())
                && (self.verbose || finding.caused_by.is_none())
        });
        let entry = |group: &Group| {
            let first = group.first();
            let title = format!("{}{}: {}", first.check, mark(first), self.list(group.hosts()));
            let wordings = Group::by(group.0.iter().copied(), |finding| &finding.summary);
            let shown = if self.verbose { &wordings[..] } else { &wordings[..1] };
            let details = shown.iter().map(|alike| {
                let (subjects, summary) = (self.subjects(alike), self.shorten(&alike.first().summary));
                match (wordings.len(), self.verbose) {
                    (1, _) => format!("{subjects}: {summary}"),
                    (_, true) => format!("{}, {subjects}: {summary}", self.list(alike.hosts())),
                    (_, false) => {
                        let (host, example) = alike.0[0];
                        format!("Such as {}, {}: {summary}", self.names[host], verdict::title(example))
                    }
                }
            });
            self.entry(group, title, details.collect())
        };
        Group::by(faults, |finding| (&finding.check, mark(finding))).iter().map(entry).collect()
    }

    fn outliers(&self) -> Vec<Entry> {
        let groups = Group::by(self.problems(|finding| finding.check == OUTLIER), |finding| &finding.summary);
        let entry = |group: &Group| {
            let (hosts, summary) = (self.list(group.hosts()), self.shorten(&group.first().summary));
            let subjects = self.subjects(group);
            let title = match summary.to_lowercase().starts_with(&subjects.to_lowercase()) {
                true => format!("{hosts}: {summary}"),
                false => format!("{hosts}: {subjects}: {summary}"),
            };
            self.entry(group, title, Vec::new())
        };
        groups.iter().map(entry).collect()
    }

    fn splits(&self) -> Vec<Entry> {
        let side = |(value, hosts): &(String, Vec<usize>)| {
            format!("{value} on {}: {}", text::count(hosts.len(), "host"), self.list(hosts.iter().copied()))
        };
        let entries = self.fleet.splits.iter().map(|split| {
            let most = if self.verbose { usize::MAX } else { 3 };
            let mut sides: Vec<_> = split.sides.iter().take(most).map(side).collect();
            let rest = split.sides.len() - sides.len();
            sides.extend((rest > 0).then(|| format!("and {}", text::count(rest, "other value"))));
            Entry::remark(split.about.clone(), sides)
        });
        entries.collect()
    }

    fn unreachable(&self) -> Vec<Entry> {
        let findings = self.problems(|finding| finding.check == UNREACHABLE);
        let entry = |group: &Group| {
            let title = format!("{}: {}", self.list(group.hosts()), self.shorten(&group.first().summary));
            self.entry(group, title, Vec::new())
        };
        Group::by(findings, |finding| &finding.summary).iter().map(entry).collect()
    }

    fn notes(&self) -> Vec<Entry> {
        let mut notes: BTreeMap<&str, Vec<usize>> = BTreeMap::new();
        for (host, member) in self.fleet.members.iter().enumerate() {
            let simulated = member.report.host.simulated.then_some("Simulated.");
            let said = member.cannot_tell.iter().copied().chain(member.report.message.as_deref());
            said.chain(simulated).for_each(|note| notes.entry(note).or_default().push(host));
        }
        let note = |(note, hosts): (&str, Vec<usize>)| match hosts.len() {
            all if all == self.names.len() && all > 1 => format!("All hosts: {}", self.shorten(note)),
            _ => format!("{}: {}", self.list(hosts), self.shorten(note)),
        };
        let mut lines: Vec<_> = notes.into_iter().map(note).collect();
        if self.fleet.kinds.len() > 1 {
            let kinds: Vec<_> = self.fleet.kinds.iter().map(|kind| self.list(kind.iter().copied())).collect();
            let (all, kinds) = (kinds.len(), self.shorten(&kinds.join("; ")));
            lines.push(format!("{all} kinds of host, which are not compared with each other: {kinds}"));
        }
        lines.into_iter().map(|line| Entry::remark(line, Vec::new())).collect()
    }

    fn hosts_that(&self, wanted: impl Fn(Status) -> bool) -> Vec<usize> {
        (0..self.names.len()).filter(|host| wanted(self.fleet.members[*host].report.status)).collect()
    }

    /// Shows up to `most` entries of each section.
    fn draw(&self, style: Style, sections: &[(&str, Vec<Entry>)], most: usize) -> String {
        let mut screen = Screen::new(style);
        let tally = [Status::Critical, Status::Warning, Status::Unknown, Status::Ok].map(|status| {
            let hosts = self.hosts_that(|other| other == status).len();
            (hosts > 0).then(|| format!("{hosts} {status}"))
        });
        let status = screen.paint(color(self.fleet.status()), &label(self.fleet.status()));
        screen.line(&format!(
            "{status}: {}: {}",
            text::count(self.names.len(), "host"),
            words::joined(tally, ", ")
        ));
        let mut roll = |lead: &str, hosts: Vec<usize>| {
            if !hosts.is_empty() {
                screen.hang("", &format!("{lead}: {}", self.list(hosts)));
            }
        };
        roll("Need attention", self.hosts_that(Status::is_fault));
        roll("Not known", self.hosts_that(|status| status == Status::Unknown));
        if self.verbose {
            roll("Healthy", self.hosts_that(|status| status == Status::Ok));
        }

        for (heading, entries) in sections.iter().filter(|(_, entries)| !entries.is_empty()) {
            screen.heading(heading);
            for entry in entries.iter().take(most) {
                let status = entry.status.map(|status| screen.paint(color(status), &label(status)));
                screen.hang(&format!("{} ", status.as_deref().unwrap_or("-")), &entry.title);
                entry.details.iter().for_each(|detail| screen.hang("    ", detail));
                let lead = format!("    {} ", screen.paint(BOLD, "Fix"));
                entry.fixes.iter().for_each(|fix| screen.advise(&lead, fix));
            }
            if entries.len() > most {
                screen.line(&format!("and {} more", entries.len() - most));
            }
        }
        if !self.verbose
            && (self.fleet.status() != Status::Ok || sections.iter().any(|(_, all)| all.len() > most))
        {
            screen.gap();
            screen.hang("", "--verbose lists every host and finding, with the fixes.");
        }
        screen.text
    }
}

#[cfg(test)]
mod tests {
    use fabricwatch_model::fleet::Member;

    use super::*;

    fn member(name: &str, findings: impl IntoIterator<Item = Finding>) -> Member {
        let report = serde_json::json!({
            "schema": 1, "status": "ok", "host": {"name": name}, "time": 0, "findings": [], "skipped": [],
        });
        let report = serde_json::from_value(report).unwrap();
        let mut member = Member { target: name.into(), report, cannot_tell: Vec::new() };
        findings.into_iter().for_each(|finding| member.add(finding));
        member
    }

    fn show(members: Vec<Member>, verbose: bool) -> String {
        let all = Fleet { members, kinds: Vec::new(), splits: Vec::new() };
        fleet(&all, Style { color: false, width: 80 }, verbose)
    }

    #[test]
    fn a_thousand_hosts_with_scattered_faults_fit_a_screen_and_verbose_has_all() {
        let members = (0..1000).map(|n| {
            let (check, status) = match n % 4 {
                0 => (format!("check_{}", n % 60), Status::Critical),
                1 => (OUTLIER.into(), Status::Warning),
                2 => (UNREACHABLE.into(), Status::Unknown),
                _ => return member(&format!("node{n:04}"), []),
            };
            member(&format!("node{n:04}"), [Finding::new(&check, status, "mlx5_0/1", format!("Words {n}."))])
        });
        let short = show(members.clone().collect(), false);
        assert!(short.starts_with("CRITICAL: 1000 hosts: 250 critical, 250 warning, 250 unknown, 250 ok\n"));
        assert!(short.lines().count() <= SCREEN_LINES, "{short}");
        assert!(["Faults", "Different", "No answer"].iter().all(|heading| short.contains(heading)));
        let long = show(members.collect(), true);
        assert!((0..1000).all(|n| long.contains(&format!(" {n}.\n")) == (n % 4 != 3)));
    }

    #[test]
    fn the_same_fault_is_told_once_and_a_hosts_words_stay_text() {
        let down = Finding::new("port_down", Status::Critical, "mlx5_0/1", "Down\x1b[2J");
        let text = show(["n1", "n2", "n3"].map(|name| member(name, [down.clone()])).into(), false);
        assert!(text.contains("CRITICAL port_down: n[1-3]\n    mlx5_0/1: Down\\u{1b}[2J\n"), "{text}");
    }
}
