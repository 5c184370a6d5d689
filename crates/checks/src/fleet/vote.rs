//! Decides whether a difference is an outlier or a split, and words it.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use fabricwatch_model::{Finding, Status};

use super::{OUTLIER, Split};

/// More hosts than this on one version are a rollout, however large the fleet.
const MOST_STRAGGLERS: usize = 10;

/// One thing on which the hosts of a kind should agree.
pub struct Question<'a> {
    /// Such as `rate`. The subject of a finding starts with it.
    pub what: &'a str,
    pub remedy: &'a str,
    /// Versions differ on purpose during a rollout.
    pub is_version: bool,
}

/// The hosts that give each answer.
#[derive(Default)]
pub struct Answers(BTreeMap<String, Vec<usize>>);

impl FromIterator<(usize, String)> for Answers {
    fn from_iter<I: IntoIterator<Item = (usize, String)>>(answers: I) -> Self {
        let mut all = Self::default();
        for (host, answer) in answers {
            all.0.entry(answer).or_default().push(host);
        }
        all
    }
}

pub struct Results<'a> {
    pub kind: usize,
    pub outliers: &'a mut Vec<(usize, Finding)>,
    pub splits: &'a mut Vec<Split>,
}

impl Results<'_> {
    /// Records the outliers, which it returns, and a split if the other hosts still disagree.
    pub fn vote(&mut self, question: &Question, answers: Answers) -> &mut [(usize, Finding)] {
        let first_new = self.outliers.len();
        let mut answers = Vec::from_iter(answers.0);
        answers.sort_by_key(|(_, hosts)| Reverse(hosts.len()));
        let Some((leader, leading)) = answers.first().map(|(value, hosts)| (value.clone(), hosts.len()))
        else {
            return &mut [];
        };
        let total = count(&answers);
        let (mut odd, mut usual): (Vec<_>, Vec<_>) = answers.into_iter().partition(|(value, hosts)| {
            is_rare(hosts.len(), leading)
                && !(question.is_version && is_rollout(hosts.len(), total, is_newer(value, &leader)))
        });
        // Where nearly every host has an answer of its own, none of them is the odd one.
        if count(&usual) * 2 <= total {
            usual.append(&mut odd);
        }
        let expected = Vec::from_iter(usual.iter().take(3).map(|(value, _)| value.as_str())).join(" or ");
        for (actual, hosts) in &odd {
            self.outliers_with(question, hosts, actual, &expected);
        }
        if usual.len() > 1 {
            self.splits.push(Split { kind: self.kind, what: question.what.into(), values: usual });
        }
        &mut self.outliers[first_new..]
    }

    pub fn outliers_with(&mut self, question: &Question, hosts: &[usize], actual: &str, expected: &str) {
        let Question { what, remedy, .. } = *question;
        let (first, rest) = what.split_at(1);
        let summary =
            format!("{}{rest} is {actual}; on most hosts of its kind it is {expected}", first.to_uppercase());
        let mut finding = Finding::new(OUTLIER, Status::Warning, what, summary);
        finding
            .with("actual", actual)
            .with("expected", expected)
            .with("expected_from", "the other hosts of its kind")
            .with("source", "fleet")
            .fix(remedy);
        self.outliers.extend(hosts.iter().map(|host| (*host, finding.clone())));
    }
}

fn count(answers: &[(String, Vec<usize>)]) -> usize {
    answers.iter().map(|(_, hosts)| hosts.len()).sum()
}

/// Whether the leading value has at least twice as many hosts. So when two hosts disagree, neither is rare.
pub fn is_rare(hosts: usize, leading: usize) -> bool {
    hosts * 2 <= leading
}

/// One host is never a rollout. Several are if they are ahead of the rest, or too many to have been overlooked.
fn is_rollout(hosts: usize, total: usize, is_ahead: bool) -> bool {
    hosts > 1 && (is_ahead || hosts * 5 > total || hosts > MOST_STRAGGLERS)
}

/// Goes by the numbers in each, so that 20.39.1002 is newer than 20.9.3000.
fn is_newer(version: &str, other: &str) -> bool {
    let numbers = |text: &str| -> Vec<u64> {
        text.split(|c: char| !c.is_ascii_digit()).filter_map(|number| number.parse().ok()).collect()
    };
    numbers(version) > numbers(other)
}
