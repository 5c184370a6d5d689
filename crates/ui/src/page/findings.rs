//! What is wrong, and what was and was not looked at.

use std::collections::{BTreeSet, HashMap};

use fabricwatch_model::pcie::is_address;
use fabricwatch_model::{Finding, Report, Status};
use maud::{Markup, html};

use super::{Text, advice, badge, finding_link, key, runbook_link};
use crate::verdict::{self, Incident, Look};
use crate::words;

pub const INCIDENTS_SHOWN: usize = 50;
const EFFECTS_SHOWN: usize = 5;

pub fn problems(report: &Report) -> Markup {
    let mut cards = one_for_each_blind_spot(verdict::folded(report));
    cards.extend(verdict::pending(report).map(|finding| (alone(finding), Vec::new())));
    html! {
        @if let Some(message) = verdict::message(report) { p.panel.message { (Text(message)) } }
        @if !cards.is_empty() {
            section #findings {
                h2 { "Findings" }
                @for (incident, others) in cards.iter().take(INCIDENTS_SHOWN) {
                    (card(incident, others, report, Some(finding_link(incident.cause))))
                }
                (rest(cards.len(), INCIDENTS_SHOWN))
            }
        }
    }
}

/// One unreadable file makes every check that needs it `unknown`. Show only the first of those incidents.
fn one_for_each_blind_spot(incidents: Vec<Incident>) -> Vec<(Incident, Vec<Incident>)> {
    let mut cards: Vec<(Incident, Vec<Incident>)> = Vec::new();
    let mut first = HashMap::new();
    for incident in incidents {
        let (cause, next) = (incident.cause, cards.len());
        let is_blind = cause.status == Status::Unknown && incident.effects.is_empty();
        let index =
            if is_blind { *first.entry((&cause.summary, cause.maintenance())).or_insert(next) } else { next };
        match cards.get_mut(index) {
            Some((_, others)) => others.push(incident),
            None => cards.push((incident, Vec::new())),
        }
    }
    cards
}

fn alone(finding: &Finding) -> Incident<'_> {
    Incident { cause: finding, effects: Vec::new(), alike: Vec::new() }
}

/// A finding by itself, for its runbook.
pub fn lone_card(finding: &Finding, report: &Report) -> Markup {
    card(&alone(finding), &[], report, None)
}

fn headline(finding: &Finding) -> Option<&'static str> {
    match finding.status {
        Status::Unknown => Some("Could not be checked"),
        Status::Ok if !finding.is_pending() => None,
        _ => fabricwatch_checks::find(&finding.check).map(|check| check.title),
    }
}

/// What people call a finding's subject, and a label for the subject itself where that is an address.
fn name(finding: &Finding) -> (&str, Option<&'static str>) {
    let subject = finding.subject.as_str();
    match (finding.device.as_deref(), finding.fact("switch")) {
        (Some(device), _) if is_address(subject) => (device, Some("PCI address")),
        (None, _) if is_address(subject) => ("Adapter", Some("PCI address")),
        (_, Some(switch)) if finding.fact("lies_in") == Some("subnet") => (switch, Some("Subject")),
        _ => (subject, None),
    }
}

pub fn rest(all: usize, shown: usize) -> Markup {
    html! {
        @if all > shown {
            p.muted { "And " (all - shown) " more, which " code { "fabricwatch check --verbose" } " lists." }
        }
    }
}

/// `others` are the incidents that this one stands for too.
fn card(incident: &Incident, others: &[Incident], report: &Report, runbook: Option<Markup>) -> Markup {
    let Incident { cause, effects, .. } = incident;
    let look = if cause.is_pending() { Look::Confirming } else { cause.status.into() };
    let (name, label) = name(cause);
    let mut incident = incident.clone();
    let subjects = others.iter().flat_map(|other| other.alike.iter().copied().chain([&*other.cause.subject]));
    let known: BTreeSet<_> = incident.alike.iter().copied().chain([&*cause.subject]).collect();
    incident.alike.extend(subjects.collect::<BTreeSet<_>>().difference(&known));
    html! {
        article.panel.finding.(look.max(incident.status().into()).as_str()) data-key=(key((&cause.check, &cause.subject))) {
            div.title {
                (badge(look))
                (maintenance_badge(cause))
                h3 { (Text(name)) @if let Some(headline) = headline(cause) { ": " (headline) } }
                @if let Some(since) = cause.since {
                    span.muted title={ "Since " (words::date(since)) } { "for " (words::between(since, report.time)) }
                }
                @if let Some(runbook) = runbook { span.more { "Runbook: " (runbook) } }
            }
            p.summary { (Text(&cause.summary)) }
            dl {
                @if let Some(label) = label { dt { (label) } dd { (Text(&cause.subject)) } }
                @if let Some(device) = cause.device.as_deref().filter(|device| !name.starts_with(device)) {
                    dt { "Adapter" } dd { (Text(device)) }
                }
                @for (label, value) in incident.evidence() { dt { (label) } dd data-key=(label) { (Text(&value)) } }
                @if !others.is_empty() {
                    dt { "Also unknown" } dd.passed { @for other in others { (finding_link(other.cause)) " " } }
                }
            }
            @if !cause.remedy.is_empty() { p.fix { b { "Fix" } (advice(&cause.remedy)) } }
            @if !effects.is_empty() {
                div.effects {
                    @for effect in effects.iter().take(EFFECTS_SHOWN) {
                        p data-key=(key((&effect.check, &effect.subject))) {
                            span.muted { (incident.relation()) " " } (badge(effect.status)) " " (maintenance_badge(effect)) " "
                            b { (Text(self::name(effect).0)) } " " (Text(&effect.summary)) " " (finding_link(effect))
                        }
                    }
                    (rest(effects.len(), EFFECTS_SHOWN))
                }
            }
        }
    }
}

fn maintenance_badge(finding: &Finding) -> Markup {
    html! {
        @if let Some(reason) = finding.maintenance() { span.badge.maintenance title=(Text(reason)) { "maintenance" } }
    }
}

pub fn coverage(report: &Report) -> Markup {
    let notes: Vec<_> = verdict::notes(report).filter(|note| !note.is_pending()).collect();
    let (passed, skipped) = (verdict::passed(report), verdict::skipped(report));
    let unavailable = verdict::unavailable(report);
    html! {
        section #checks {
            h2 { "Checks" }
            dl.panel {
                @if !notes.is_empty() {
                    dt { "Notes" }
                    dd {
                        @for note in notes.iter().take(INCIDENTS_SHOWN) {
                            p data-key=(key((&note.check, &note.subject))) {
                                b { (Text(&note.subject)) } " " (Text(&note.summary)) " " (finding_link(note))
                            }
                        }
                        (rest(notes.len(), INCIDENTS_SHOWN))
                    }
                }
                dt { "Passed" }
                dd.passed { @for check in &passed { (runbook_link(check)) " " } @if passed.is_empty() { "None" } }
                @if !skipped.is_empty() {
                    dt { "Skipped" }
                    dd {
                        @for (reason, checks) in &skipped {
                            p { span.check { (Text(&checks.join(", "))) } ": " (Text(reason)) }
                        }
                    }
                }
                @if !unavailable.is_empty() {
                    dt { "Not read" }
                    dd {
                        @for (status, source, reason) in &unavailable {
                            p {
                                @if *status != Status::Ok { (badge(*status)) " " }
                                span.check { (Text(source)) } ": " (Text(reason))
                            }
                        }
                    }
                }
            }
        }
    }
}
