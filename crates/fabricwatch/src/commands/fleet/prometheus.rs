//! The fleet as Prometheus last scraped it.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};
use std::time::Instant;

use anyhow::{Result, anyhow, bail, ensure};
use fabricwatch_model::report::FindingId;
use fabricwatch_model::{Finding, Report, Status};
use serde::Deserialize;

use super::answer::{Answer, Failure};
use super::client::{self, Client};
use super::series::{self, OF_INVENTORY, Series, index, named};
use super::{Arguments, targets};
use crate::setup::unix_time;

/// The largest answer to one query, in bytes.
const LARGEST_ANSWER: u64 = 256 << 20;
const DEFAULT_PORT: u16 = 9090;
const STATUS: &str = "fabric_check_status";
/// The other metrics that a report is made from.
const OF_REPORT: [&str; 6] = [
    "fabric_status",
    "fabric_fault_info",
    "fabric_fault_since_timestamp_seconds",
    "fabric_check_mismatch_info",
    "fabric_check_explained",
    "fabric_check_maintenance",
];
const FROM_METRICS: &str = "Metrics do not include part and serial numbers, partitions, skipped checks, or which mounts \
 are automounts.";
const NO_WORDS: &str = "Some findings have only their check's title. Ask the host itself for the details.";

/// Prometheus's own address, from that or from the address of one of its pages.
pub fn address(typed: &str, scheme: &str) -> Result<String> {
    ensure!(!typed.contains('@'), "--prometheus: {}", targets::NO_PASSWORD);
    let typed = typed.trim().split(['?', '#']).next().unwrap_or_default();
    let url =
        targets::url(typed, scheme, DEFAULT_PORT).map_err(|problem| anyhow!("--prometheus: {problem}"))?;
    let pages = ["/api/v1/query", "/api/v1", "/graph", "/query", "/targets", "/alerts"];
    Ok(targets::without_route(&url, &pages).into())
}

#[derive(Deserialize)]
struct Reply {
    data: Data,
    /// Thanos and its like say here that a part of the data is missing.
    #[serde(default)]
    warnings: Vec<String>,
}

#[derive(Deserialize)]
struct Data {
    result: Vec<Sample>,
}

#[derive(Deserialize)]
struct Sample {
    metric: BTreeMap<String, String>,
    /// Seconds since the Unix epoch, and the number.
    value: (f64, String),
}

impl Sample {
    /// The job and the instance.
    fn target(&self) -> [String; 2] {
        ["job", "instance"].map(|label| self.metric.get(label).cloned().unwrap_or_default())
    }

    fn into_series(self, name: &'static str) -> Series {
        // Where a target's label has the name of one of ours, Prometheus renames ours.
        let mut labels = Vec::new();
        for (key, value) in self.metric {
            match key.strip_prefix("exported_") {
                Some(ours) => labels.insert(0, (ours.into(), value)),
                None if ["__name__", "job", "instance"].contains(&key.as_str()) => {}
                None => labels.push((key, value)),
            }
        }
        Series { name, labels, value: self.value.1.parse().unwrap_or(f64::NAN) }
    }
}

pub fn ask(client: &Client, url: &str, arguments: &Arguments) -> Result<Vec<Answer>> {
    let until = Instant::now() + arguments.deadline();
    // An empty time is now.
    let query = |query: &str, time: &str| {
        let parameters = [("query", query), ("time", time)];
        let parameters = &parameters[..if time.is_empty() { 1 } else { 2 }];
        let body = client.get(&format!("{url}/api/v1/query"), parameters, until, LARGEST_ANSWER);
        let reply: Reply = serde_json::from_slice(&body.map_err(|error| refusal(url, error))?)
            .map_err(|_| anyhow!("the answer of {url} is not that of Prometheus"))?;
        if let Some(warning) = reply.warnings.first() {
            bail!("the answer of Prometheus at {url} may be incomplete: {warning}");
        }
        Ok(reply.data.result)
    };
    let labels = arguments.selector.as_deref().unwrap_or_default().trim();
    let labels = labels.strip_prefix('{').and_then(|rest| rest.strip_suffix('}')).unwrap_or(labels);

    // Match by job name to find daemons that have never answered, and by series to find those in a job with another
    // name.
    let known = format!("last_over_time(fabric_host_info{{{labels}}}[1d])");
    let ours =
        format!(r#"up{{job=~".*fabricwatch.*",{labels}}} or up{{{labels}}} and on (job, instance) {known}"#);
    let ups = query(&ours, "")?;
    let Some(time) = ups.first().map(|up| up.value.0.to_string()) else {
        bail!(
            "Prometheus at {url} scrapes no fabricwatch daemon{}",
            if labels.is_empty() { "" } else { " with these labels" }
        );
    };
    let mut hosts: BTreeMap<_, _> =
        ups.into_iter().map(|up| (up.target(), vec![up.into_series("up")])).collect();
    let last_names: HashMap<_, _> = query(&known, &time)?
        .into_iter()
        .filter_map(|info| Some((info.target(), info.into_series("").text("hostname")?)))
        .collect();
    for name in OF_INVENTORY.into_iter().chain(OF_REPORT).chain([STATUS]) {
        let expression = match name {
            STATUS if !arguments.wants_passed() => format!("{name}{{{labels}}} != 0"),
            "fabric_collector_success" => format!(r#"{name}{{collector="nfs",{labels}}}"#),
            _ => format!("{name}{{{labels}}}"),
        };
        for sample in query(&expression, &time)? {
            if let Some(series) = hosts.get_mut(&sample.target()) {
                series.push(sample.into_series(name));
            }
        }
    }

    let has_one_job = hosts.keys().next().map(|[job, _]| job) == hosts.keys().next_back().map(|[job, _]| job);
    let answers = hosts.into_iter().map(|(key, series)| {
        let target = if has_one_job { key[1].clone() } else { key.join("/") };
        let name = last_names.get(&key).unwrap_or(&key[1]);
        host(&target, &series, arguments).unwrap_or_else(|failure| Answer::missing(&target, name, failure))
    });
    Ok(answers.collect())
}

fn refusal(url: &str, error: client::Error) -> anyhow::Error {
    #[derive(Deserialize)]
    struct Refusal {
        error: String,
    }
    if let client::Error::Status(400 | 422 | 503, body) = &error
        && let Ok(Refusal { error }) = serde_json::from_slice(body)
    {
        return anyhow!("Prometheus at {url} refused the query; check --selector, if you gave one: {error}");
    }
    anyhow!("cannot ask Prometheus at {url}: {}", Failure::from(error).reason)
}

fn host(target: &str, series: &[Series], arguments: &Arguments) -> Result<Answer, Failure> {
    if named(series, "up").all(|up| up.value != 1.0) {
        return Err(Failure::new(
            "Prometheus cannot scrape it",
            "The Targets page of Prometheus gives the reason.",
        ));
    }
    let (Some(inventory), Some(overall)) = (series::inventory(series), named(series, "fabric_status").next())
    else {
        let remedy = "Check the target's port, and that `metric_relabel_configs` keeps the fabric_* series.";
        return Err(Failure::new("Prometheus scrapes it, but lacks its series", remedy));
    };
    let (findings, lacks_words) = findings(series);
    let mut report = Report::new(inventory.host.clone(), unix_time(), status(overall.value), findings);
    if report.status == Status::Unknown && report.findings.is_empty() {
        report.message = Some("No check could run. The host may have no RDMA device.".into());
    }
    let mut answer = Answer::new(target, report, Some(inventory), arguments.wants_passed());
    answer.member.cannot_tell.extend([FROM_METRICS].into_iter().chain(lacks_words.then_some(NO_WORDS)));
    Ok(answer)
}

fn status(code: f64) -> Status {
    let known = [Status::Ok, Status::Warning, Status::Critical];
    known.into_iter().find(|status| f64::from(status.code()) == code).unwrap_or(Status::Unknown)
}

/// Also returns whether a problem had no summary. Only faults export one, and older daemons export none.
fn findings(series: &[Series]) -> (Vec<Finding>, bool) {
    let by_finding = |name| index(series, name, ["check", "subject"]);
    let (words, starts) =
        (by_finding("fabric_fault_info"), by_finding("fabric_fault_since_timestamp_seconds"));
    let (gaps, causes) = (by_finding("fabric_check_mismatch_info"), by_finding("fabric_check_explained"));
    let planned = by_finding("fabric_check_maintenance");
    let (mut findings, mut lacks_words) = (Vec::new(), false);
    for (key @ [check, subject], verdict) in BTreeMap::from_iter(by_finding(STATUS)) {
        let title = fabricwatch_checks::find(check).map_or(check, |check| check.title);
        let mut finding = Finding::new(check, status(verdict.value), subject, title);
        match finding.status {
            Status::Ok => finding.summary = "Passed".into(),
            Status::Unknown => finding.summary = "Could not be checked".into(),
            _ => {}
        }
        finding.device = verdict.text("device");
        finding.since = starts.get(&key).map(|start| start.value as u64);
        finding.caused_by = causes.get(&key).map(|cause| FindingId {
            check: cause.label("cause").into(),
            subject: cause.label("cause_subject").into(),
        });
        if let Some(gap) = gaps.get(&key) {
            finding.summary += &format!(": {}, expected {}", gap.label("actual"), gap.label("expected"));
            copy_evidence(&mut finding, gap, ["actual", "expected", "source"]);
        }
        match words.get(&key) {
            Some(words) => {
                finding.summary = words.label("summary").into();
                copy_evidence(finding.fix(words.label("remedy")), words, ["switch", "server", "lies_in"]);
            }
            None => lacks_words |= finding.status != Status::Ok,
        }
        if planned.contains_key(&key) {
            finding.with("maintenance", "planned work");
        }
        findings.push(finding);
    }
    findings.sort_by_key(|finding| (Reverse(finding.status), finding.caused_by.is_some()));
    (findings, lacks_words)
}

fn copy_evidence(finding: &mut Finding, series: &Series, labels: [&str; 3]) {
    for label in labels {
        if let Some(value) = series.text(label) {
            finding.with(label, value);
        }
    }
}
