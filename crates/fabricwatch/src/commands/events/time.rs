//! Times as people type and read them.

use anyhow::{Context, Result};
use jiff::civil::{DateTime, Time};
use jiff::tz::TimeZone;
use jiff::{Span, Timestamp, ZonedDateTime};

/// Seconds since the Unix epoch. A time that has no zone is in that of `now`.
pub fn parse(typed: &str, now: &ZonedDateTime) -> Result<u64> {
    let time = moment(&typed.trim().trim_matches(['"', '\'']).to_lowercase(), now).with_context(|| {
        format!(
            "\"{typed:.80}\" is neither an age, such as 90m or 2d, nor a date, such as 2026-12-27, \
             \"2026-12-27 03:00\" or 2026-12-27T03:00:00Z"
        )
    })?;
    Ok(time.as_second().try_into().unwrap_or(0))
}

fn moment(typed: &str, now: &ZonedDateTime) -> Option<Timestamp> {
    let time = match typed {
        "now" => now.clone(),
        "today" => now.start_of_day().ok()?,
        "yesterday" => now.yesterday().ok()?.start_of_day().ok()?,
        _ => return age(typed, now).or_else(|| date(typed, now)),
    };
    Some(time.timestamp())
}

fn age(typed: &str, now: &ZonedDateTime) -> Option<Timestamp> {
    // `03:00:00` would pass for three hours.
    let span: Span = typed.parse().ok().filter(|_| !typed.contains(':'))?;
    Some(now.checked_sub(span.abs()).ok()?.timestamp())
}

fn date(typed: &str, now: &ZonedDateTime) -> Option<Timestamp> {
    // As in JSON. Eight digits are a date, 20261227.
    if let Some(seconds) = typed.trim_start_matches('@').parse().ok().filter(|_| typed.len() >= 10) {
        return Timestamp::from_second(seconds).ok();
    }
    // `date` and our own output have a space before the offset.
    let typed = typed.replace(" +", "+").replace(" -", "-");
    if let Ok(exact) = typed.parse() {
        return Some(exact);
    }
    let (civil, zone) = match typed.strip_suffix("utc") {
        Some(rest) => (rest.trim_end(), TimeZone::UTC),
        None => (&*typed, now.time_zone().clone()),
    };
    if let Ok(civil) = civil.parse::<DateTime>() {
        return zone.to_timestamp(civil).ok();
    }
    // A time of day means its most recent occurrence.
    let time = ["%H:%M", "%H:%M:%S"].iter().find_map(|format| Time::strptime(format, civil).ok())?;
    let today = now.with_time_zone(zone).with().time(time).build().ok()?;
    Some(if today > *now { today.yesterday().ok()? } else { today }.timestamp())
}

/// Such as `2026-12-27 03:00:05 +01:00`, which [`parse`] takes back.
pub fn show(seconds: u64, zone: &TimeZone) -> String {
    let Some(time) = seconds.try_into().ok().and_then(|seconds| Timestamp::from_second(seconds).ok()) else {
        return format!("@{seconds}");
    };
    let time = time.to_zoned_datetime(zone.clone());
    time.strftime(if time.offset().is_zero() { "%F %T UTC" } else { "%F %T %:z" }).to_string()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn now() -> ZonedDateTime {
        let zone = TimeZone::fixed(jiff::tz::offset(1));
        "2026-12-29T07:00:00Z".parse::<Timestamp>().unwrap().to_zoned_datetime(zone)
    }

    #[test]
    fn ages_and_dates_are_taken_as_people_type_them() {
        for (meant, spellings) in [
            (
                "2026-12-29 06:30",
                &["90m", "1h30m", "1.5h", "1H 30M", "90 minutes ago", "-90min", " '90m'\r"][..],
            ),
            ("2026-12-27 08:00", &["2d", "2 days", "48h"]),
            ("2026-12-22 08:00", &["1w"]),
            ("2026-12-27 00:00", &["2026-12-27", "20261227"]),
            ("2026-12-27 03:00", &["2026-12-27 03:00", "2026-12-27T03:00:00", "2026-12-27 03:00:00 +01:00"]),
            ("2026-12-27 03:00", &["2026-12-27T02:00:00Z", "2026-12-27 02:00 UTC", "2026-12-26 21:00 -0500"]),
            ("2026-12-27 03:00", &["1798336800", "@1798336800"]),
            ("2026-12-29 03:00", &["03:00", "3:00", "03:00:00", "02:00 UTC"]),
            ("2026-12-28 22:00", &["22:00"]),
            ("2026-12-28 00:00", &["Yesterday"]),
            ("2026-12-29 00:00", &["today"]),
        ] {
            for typed in spellings {
                let shown = show(parse(typed, &now()).unwrap(), now().time_zone());
                assert_eq!(shown, format!("{meant}:00 +01:00"), "{typed}");
            }
        }
    }

    #[test]
    fn anything_else_is_refused_with_examples() {
        for typed in
            ["", "5", "soon", "2026-13-01", "2026-02-30", "27/12/2026", "25:00", "2026-12-27 03:00 CET"]
        {
            assert!(parse(typed, &now()).unwrap_err().to_string().contains("such as 90m"), "{typed}");
        }
    }
}
