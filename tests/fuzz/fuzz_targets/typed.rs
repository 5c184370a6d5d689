//! The input is a short text, and goes to every parser of one: host lists, addresses, times, versions, the node name
//! map, YAML, and the scrape that `fleet` reads.

#![no_main]

use fabricwatch_checks::policy::{ExpectedVersion, values};
use fabricwatch_model::{Guid, hostlist};
use fabricwatch_subnet::NameMap;
use jiff::Timestamp;
use jiff::tz::TimeZone;

#[path = "../../../crates/probe/src/peers/list.rs"]
#[allow(dead_code, reason = "only the parser is wanted")]
mod peers;
#[path = "../../../crates/fabricwatch/src/commands/fleet/series.rs"]
#[allow(dead_code, reason = "only the parser is wanted")]
mod series;
#[path = "../../../crates/fabricwatch/src/commands/fleet/targets.rs"]
#[allow(dead_code, reason = "only the parser is wanted")]
mod targets;
#[path = "../../../crates/fabricwatch/src/commands/events/time.rs"]
#[allow(dead_code, reason = "only the parser is wanted")]
mod time;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let text = String::from_utf8_lossy(input);
    if let Ok(hosts) = hostlist::expand(&text) {
        assert!(hosts.len() <= hostlist::LIMIT);
        hostlist::fold(hosts.iter().take(100));
    }
    drop((peers::check_entry(&text, &mut peers::Listed::default()), targets::url(&text, "http", 19849)));
    let now = Timestamp::from_second(1_800_000_000).unwrap().to_zoned_datetime(TimeZone::UTC);
    drop((time::parse(&text, &now), values::parse_span(&text), text.parse::<Guid>()));
    if let Ok(version) = ExpectedVersion::try_from(text.to_string()) {
        version.matches("28.39.1002");
    }
    drop((NameMap::parse(input), fabricwatch_yaml::parse(&text)));
    drop(series::parse(&text).and_then(|series| series::inventory(&series)));
});
