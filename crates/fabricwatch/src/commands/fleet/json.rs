//! The fleet as one report. It is written as it is made, since that of 1,000 hosts has 100,000 findings.

use std::cmp::Reverse;
use std::io::{self, BufWriter, ErrorKind, Write};

use anyhow::{Context, Result};
use fabricwatch_model::fleet::{Fleet, Member};
use fabricwatch_model::report::SCHEMA;
use fabricwatch_model::{Report, text};
use serde::Serialize;
use serde::ser::{SerializeMap, Serializer};
use serde_json::{Value, json};

use super::answer::Passed;
use crate::setup::unix_time;

/// A part of one host's report, with the host that it is from.
#[derive(Serialize)]
struct Of<'a, T> {
    host: &'a str,
    target: &'a str,
    #[serde(flatten)]
    part: T,
}

fn of<T>(member: &Member, part: T) -> Of<'_, T> {
    Of { host: &member.report.host.name, target: &member.target, part }
}

/// A list whose items are made while it is written.
struct List<F>(F);

impl<F: Fn() -> I, I: Iterator<Item: Serialize>> Serialize for List<F> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.0())
    }
}

fn of_all<T>(fleet: &Fleet, parts: fn(&Report) -> &[T]) -> Vec<Of<'_, &T>> {
    fleet
        .members
        .iter()
        .flat_map(|member| parts(&member.report).iter().map(|part| of(member, part)))
        .collect()
}

/// `passed` has an item for each member.
pub fn print(fleet: &Fleet, passed: &[Passed]) -> Result<()> {
    let mut out = BufWriter::with_capacity(1 << 16, io::stdout().lock());
    let written = write(fleet, passed, &mut out).map_err(io::Error::from);
    match written.and_then(|()| out.write_all(b"\n")).and_then(|()| out.flush()) {
        // A reader that closes the pipe early, such as `head`, must not change the exit code.
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        result => result.context("cannot write to standard output"),
    }
}

fn write(fleet: &Fleet, passed: &[Passed], out: impl Write) -> serde_json::Result<()> {
    let mut problems = of_all(fleet, |report| &report.findings);
    // A cause is never milder than its effects, so it stays ahead of them.
    problems.sort_by_key(|problem| Reverse(problem.part.status));
    let findings = || {
        let passed = fleet.members.iter().zip(passed);
        let passed = passed.flat_map(|(member, all)| all.unpack().into_iter().map(|one| of(member, one)));
        problems
            .iter()
            .map(|&Of { host, target, part }| Of { host, target, part: part.clone() })
            .chain(passed)
    };

    let mut kinds = vec![None; fleet.members.len()];
    for (kind, members) in fleet.kinds.iter().enumerate() {
        members.iter().for_each(|member| kinds[*member] = Some(kind));
    }
    let hosts = || {
        fleet.members.iter().zip(&kinds).map(|(member, kind)| {
            let Report { host, status, time, message, .. } = &member.report;
            json!({
                "name": host.name, "target": member.target, "status": status, "kernel": host.kernel, "time": time,
                "kind": kind, "message": message, "cannot_tell": member.cannot_tell,
            })
        })
    };
    let side = |(value, hosts): &(String, Vec<usize>)| {
        let names: Vec<_> = hosts.iter().map(|host| &fleet.members[*host].report.host.name).collect();
        json!({"value": value, "hosts": names})
    };
    let splits = fleet
        .splits
        .iter()
        .map(|split| json!({"about": split.about, "sides": split.sides.iter().map(side).collect::<Value>()}));
    let simulated = fleet.members.iter().any(|member| member.report.host.simulated);

    let mut serializer = serde_json::Serializer::pretty(out);
    let mut report = serializer.serialize_map(None)?;
    report.serialize_entry("schema", &SCHEMA)?;
    report.serialize_entry("status", &fleet.status())?;
    let name = text::count(fleet.members.len(), "host");
    report.serialize_entry("host", &json!({"name": name, "simulated": simulated}))?;
    report.serialize_entry("time", &unix_time())?;
    report.serialize_entry("hosts", &List(hosts))?;
    report.serialize_entry("splits", &splits.collect::<Value>())?;
    report.serialize_entry("findings", &List(findings))?;
    report.serialize_entry("skipped", &of_all(fleet, |report| &report.skipped))?;
    report.serialize_entry("unavailable", &of_all(fleet, |report| &report.unavailable))?;
    report.serialize_entry("events", &json!([]))?;
    report.serialize_entry("maintenance", &of_all(fleet, |report| &report.maintenance))?;
    report.end()
}
