//! Turns what becomes of one finding into events.

use std::time::Duration;

use fabricwatch_model::report::{Event, EventKind};
use fabricwatch_model::{Status, text};

use super::debounce::Round;
use crate::verdict::Verdict;

/// What a person did just before a poll. A fault that ends because of it must not be described as fixed.
#[derive(Clone, Copy)]
pub enum Deed {
    Accept,
    Clear,
    Undo,
    Reload,
}

impl Deed {
    fn words(self) -> &'static str {
        match self {
            Self::Accept => "because the present state was accepted",
            Self::Clear => "because its errors were cleared",
            Self::Undo => "because the last acceptance was undone",
            Self::Reload => "as the configuration was reloaded",
        }
    }
}

/// What has to be remembered of a finding in order to tell how it ended.
#[derive(Clone, Default)]
pub struct Story {
    /// The last summary of the fault that was reported, and the Unix time at which it began.
    reported: Option<(String, Option<u64>)>,
    /// The last summary of a fault that is waiting out its hold, and when that was first seen.
    held: Option<(String, Duration)>,
}

impl Story {
    pub fn of(fault: &Verdict) -> Self {
        Self { reported: Some((fault.summary.clone(), fault.onset.map(|onset| onset.time))), held: None }
    }

    /// `verdict` is what is reported now, and `from` the status before. `seen` is the summary of the fault that the
    /// check itself saw, if it saw one.
    pub fn follow(
        &mut self,
        round: &Round,
        verdict: &Verdict,
        from: Option<Status>,
        seen: Option<String>,
    ) -> Option<Event> {
        let (subject, to) = (&verdict.subject.name, verdict.status);
        let was = from.unwrap_or(Status::Ok);
        let change =
            |kind| Event { from, to, ..Event::new(round.time, kind, round.check, subject, &verdict.summary) };
        if to.is_fault() {
            *self = Self::of(verdict);
            let kind = if was.is_fault() { EventKind::FaultChanged } else { EventKind::FaultBegan };
            return (was != to).then(|| change(kind));
        }
        if verdict.pending {
            let since = self.held.take().map_or(round.now, |(_, since)| since);
            self.held = Some((seen.unwrap_or_else(|| verdict.summary.clone()), since));
        }
        match (was, to) {
            (Status::Warning | Status::Critical, _) => {
                let summary = self.ending(round, round.deed.map(Deed::words), Some(&verdict.summary));
                Some(Event { summary, ..change(EventKind::FaultEnded) })
            }
            (Status::Ok, Status::Unknown) => Some(change(EventKind::UnknownBegan)),
            (Status::Unknown, Status::Ok) => Some(change(EventKind::UnknownEnded)),
            (Status::Ok, _) if !verdict.pending => {
                self.brief_fault(round, subject, round.deed.map(Deed::words))
            }
            _ => None,
        }
    }

    /// The subject gets no verdict any more. `why` says so, if that is the configuration's doing, and `skip` is the
    /// reason that the check gives.
    pub fn close(
        &mut self,
        round: &Round,
        subject: &str,
        from: Option<Status>,
        why: Option<String>,
        skip: Option<&String>,
    ) -> Option<Event> {
        let why = why.or(round.deed.map(|deed| deed.words().into())).unwrap_or_else(|| match skip {
            Some(reason) => format!("because it is no longer checked: {reason}"),
            None => "because the fault or its subject is gone".into(),
        });
        let (kind, summary) = match from.unwrap_or(Status::Ok) {
            Status::Ok => return self.brief_fault(round, subject, Some(&why)),
            Status::Unknown => (EventKind::UnknownEnded, format!("No longer unknown, {why}")),
            _ => (EventKind::FaultEnded, self.ending(round, Some(&why), None)),
        };
        Some(Event { from, ..Event::new(round.time, kind, round.check, subject, summary) })
    }

    /// Says how a fault ended. The check's present summary, `now`, is left out if there is another reason, since it
    /// would read like a repair.
    fn ending(&self, round: &Round, why: Option<&str>, now: Option<&str>) -> String {
        let (fault, since) = self.reported.clone().unzip();
        let lasted = since.flatten().and_then(|since| round.time.checked_sub(since)).map(Duration::from_secs);
        let parts = [
            lasted.map(|span| format!(" after {}", text::span(span))),
            why.map(|why| format!(", {why}")),
            fault.map(|fault| format!(". The fault was: {fault}")),
            now.filter(|_| why.is_none()).map(|now| format!(". Now: {now}")),
        ];
        format!("Ended{}", String::from_iter(parts.into_iter().flatten()))
    }

    fn brief_fault(&mut self, round: &Round, subject: &str, why: Option<&str>) -> Option<Event> {
        let (fault, since) = self.held.take()?;
        let lasted = text::span(round.now.saturating_sub(since));
        let summary = match why {
            Some(why) => format!("Ended unconfirmed after about {lasted}, {why}. It was: {fault}"),
            None => format!("For about {lasted}, too short to be reported: {fault}"),
        };
        Some(Event::new(round.time, EventKind::BriefFault, round.check, subject, summary))
    }
}
