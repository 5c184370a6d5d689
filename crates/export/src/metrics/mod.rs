//! The tables, in the order of a scrape and of the manual. Help texts go into every scrape: keep them short.

mod cables;
mod checks;
mod daemon;
mod devices;
mod ethernet;
mod health;
mod interfaces;
mod maintenance;
mod nfs;
mod nfsd;
pub mod node_exporter;
mod pcie;
mod ports;
mod probes;
mod subnet;
mod switches;
mod transceivers;
mod verbs;

use fabricwatch_model::derived::Derived;
use fabricwatch_model::{Report, Snapshot};

use crate::DaemonStats;
use crate::table::Writer;

pub fn write(out: &mut Writer, snapshot: &Snapshot, derived: &Derived, report: &Report, stats: &DaemonStats) {
    checks::write(out, report, &stats.fault_texts.following(report));
    checks::write_exemptions(out, report);
    maintenance::write(out, report);
    devices::write(out, snapshot);
    ports::write(out, snapshot);
    health::write(out, snapshot);
    pcie::write(out, snapshot);
    interfaces::write(out, snapshot);
    nfs::write(out, snapshot);
    nfsd::write(out, snapshot);
    verbs::write(out, snapshot, derived);
    ethernet::write(out, snapshot, derived);
    transceivers::write(out, snapshot);
    probes::write(out, snapshot);
    subnet::write(out, snapshot, stats.link_budget);
    switches::write(out, snapshot, stats.link_budget);
    daemon::write(out, snapshot, stats);
}
