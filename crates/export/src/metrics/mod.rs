//! The tables, in the order of a scrape and of the manual. Help texts go into every scrape: keep them short.

mod checks;
mod daemon;
mod devices;
mod interfaces;
mod nfs;
mod nfsd;
pub mod node_exporter;
mod pcie;
mod ports;
mod roce;
mod subnet;

use fabricwatch_model::{Report, Snapshot};

use crate::DaemonStats;
use crate::table::Writer;

pub fn write(out: &mut Writer, snapshot: &Snapshot, report: &Report, stats: &DaemonStats) {
    checks::write(out, report);
    devices::write(out, snapshot);
    ports::write(out, snapshot);
    pcie::write(out, snapshot);
    interfaces::write(out, snapshot);
    nfs::write(out, snapshot);
    nfsd::write(out, snapshot);
    roce::write(out, snapshot);
    subnet::write(out, snapshot);
    daemon::write(out, snapshot, stats);
}
