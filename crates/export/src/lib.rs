//! A snapshot and its report as Prometheus text. Every metric is one row of a table in `metrics/`.

mod fault_texts;
mod metrics;
mod scrape;
mod table;
mod value;

use std::time::Duration;

use fabricwatch_model::derived::Derived;
use fabricwatch_model::{Report, Snapshot, Status};

pub use fault_texts::FaultTexts;
pub use metrics::node_exporter::{Directory, NODE_EXPORTER_COUNTERS};
use table::Writer;
pub use table::{Kind, Row, Section};

/// The `Content-Type` of a scrape.
pub const CONTENT_TYPE: &str = "text/plain; version=0.0.4; charset=utf-8";

#[derive(Clone, Debug, Default)]
pub struct DaemonStats {
    pub version: &'static str,
    pub polls: u64,
    pub polls_missed: u64,
    pub poll_duration: Duration,
    pub interval: Duration,
    /// The most links of a subnet that get series of their own.
    pub link_budget: usize,
    pub config_ok: bool,
    /// None where no state is kept.
    pub state_ok: Option<bool>,
    /// Leave it out of a file for node_exporter's textfile collector, which has these names itself.
    pub process: Option<ProcessStats>,
    /// What earlier scrapes said of the faults that still stand.
    pub fault_texts: FaultTexts,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct ProcessStats {
    pub cpu_seconds: f64,
    pub resident_bytes: u64,
    /// Seconds since the Unix epoch.
    pub start_time: u64,
}

/// One scrape. `node_exporter` adds that program's `node_infiniband_*` series.
pub fn encode(
    snapshot: &Snapshot,
    derived: &Derived,
    report: &Report,
    daemon: &DaemonStats,
    node_exporter: bool,
) -> Vec<u8> {
    let mut out = Writer::default();
    metrics::write(&mut out, snapshot, derived, report, daemon);
    if node_exporter {
        metrics::node_exporter::write(&mut out, snapshot);
    }
    out.scrape.into_text()
}

/// Every table of our own metrics, with its rows.
pub fn reference() -> Vec<Section> {
    let report = empty_report();
    let mut out = Writer::describing();
    metrics::write(&mut out, &Snapshot::default(), &Derived::default(), &report, &DaemonStats::default());
    out.into_sections()
}

fn empty_report() -> Report {
    Report::new(Default::default(), 0, Status::Unknown, Vec::new())
}
