//! `events`: the stored timeline, from the daemon, the state directory or a capture.

mod time;

use anyhow::{Context, Result, bail, ensure};
use clap::Args;
use fabricwatch_checks::Timeline;
use fabricwatch_model::report::{Event, EventList};
use fabricwatch_model::{Status, text};
use jiff::Timestamp;
use jiff::tz::TimeZone;

use super::opinion::Daemon;
use crate::cli::Format;
use crate::daemon::control;
use crate::output;
use crate::setup::Setup;

#[derive(Args)]
pub struct Arguments {
    /// Show only events after this time: an age (1h, 2d) or a date (2026-12-27, "2026-12-27 03:00"), in local time
    /// unless it
    /// has a zone. With a capture, an age counts back from when that was taken
    #[arg(long, value_name = "TIME", allow_hyphen_values = true)]
    since: Option<String>,
    /// Show only events before this time. A date alone means the midnight at which that day begins
    #[arg(long, value_name = "TIME", allow_hyphen_values = true)]
    until: Option<String>,
    #[arg(long, value_enum, default_value_t, ignore_case = true)]
    format: Format,
}

pub fn run(setup: &Setup, Arguments { since, until, format }: &Arguments) -> Result<()> {
    let zone = TimeZone::try_system().unwrap_or(TimeZone::UTC);
    let now = Timestamp::from_second(setup.time().try_into()?)?.to_zoned_datetime(zone.clone());
    let parse = |flag: &'static str, typed: &Option<String>| {
        typed.as_deref().map(|typed| time::parse(typed, &now).context(flag)).transpose()
    };
    let (since, until) = (parse("--since", since)?, parse("--until", until)?);
    if let Some((since, until)) = since.zip(until) {
        let [from, to] = [since, until].map(|time| time::show(time, &zone));
        ensure!(since <= until, "--since ({from}) is later than --until ({to})");
    }

    let timeline = timeline(setup)?;
    let is_wanted = |event: &&Event| {
        since.is_none_or(|since| event.until.unwrap_or(event.time) >= since)
            && until.is_none_or(|until| event.time <= until)
    };
    let events: Vec<_> = timeline.iter().filter(is_wanted).collect();
    match format {
        Format::Json => output::json(&EventList::new(events)),
        Format::Text if events.is_empty() => output::print(nothing(&timeline, since, until, &zone)),
        Format::Text => output::print(table(&events, &zone)),
    }
}

fn timeline(setup: &Setup) -> Result<Timeline> {
    let daemon = Daemon::ask(setup);
    match &daemon {
        Daemon::Answered(_) => match control::timeline(setup) {
            Some(timeline) => return Ok(timeline),
            None => tracing::warn!("The daemon did not send its events, so its latest events may be missing"),
        },
        Daemon::Silent(reason) => tracing::warn!("The daemon {reason}, so its latest events may be missing"),
        Daemon::Absent | Daemon::OfAnotherHost => {}
    }
    let state = daemon.stored_state(setup);
    let timeline = state.history.timeline();
    let is_empty = timeline.iter().len() == 0;
    match &state.baseline.lost {
        Some(reason) if is_empty => bail!("cannot read the events: {reason}"),
        _ if is_empty && setup.state_dir.is_none() && setup.flags.from.is_none() => bail!(
            "no daemon is running and there is no state directory, so there are no events; see --state-dir"
        ),
        _ => Ok(timeline.clone()),
    }
}

fn nothing(timeline: &Timeline, since: Option<u64>, until: Option<u64>, zone: &TimeZone) -> String {
    let Some(first) = timeline.iter().next() else {
        return "No events are stored. The daemon, `fabricwatch serve`, records them.\n".into();
    };
    let bound = |word, time: Option<u64>| {
        time.map(|time| format!(" {word} {}", time::show(time, zone))).unwrap_or_default()
    };
    format!(
        "No events{}{}. The timeline begins at {}.\n",
        bound("since", since),
        bound("until", until),
        time::show(first.time, zone)
    )
}

/// One line for each event however wide, so that `grep` finds all of it.
fn table(events: &[&Event], zone: &TimeZone) -> String {
    /// A longer subject pushes only its own line to the right.
    const MAX_WIDTH: usize = 32;
    let row = |event: &&Event| {
        let status = if event.to == Status::Ok { "-".into() } else { event.to.as_str().to_uppercase() };
        let check = if event.is_of_a_check() { format!("{}: ", event.check) } else { String::new() };
        let summary = check + &event.summary;
        [time::show(event.time, zone), event.kind.words(), status, event.subject.clone(), summary]
            .map(|cell| text::printable(&cell).into_owned())
    };
    let heading = ["TIME", "EVENT", "STATUS", "SUBJECT", "WHAT HAPPENED"].map(String::from);
    let rows: Vec<_> = [heading].into_iter().chain(events.iter().map(row)).collect();
    let [a, b, c, d] = [0, 1, 2, 3]
        .map(|column| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0).min(MAX_WIDTH));
    let line = |[time, kind, status, subject, summary]: &[String; 5]| {
        format!("{time:a$}  {kind:b$}  {status:c$}  {subject:d$}  {summary}\n")
    };
    rows.iter().map(line).collect()
}
