//! What netlink, verbs and ethtool add to sysfs.

mod ethernet;
mod rdma;
mod transceivers;

use fabricwatch_model::Snapshot;

use crate::table::{Table, Writer};

pub fn write(out: &mut Writer, snapshot: &Snapshot) {
    rdma::write(out, snapshot);
    ethernet::write(out, snapshot);
    transceivers::write(out, snapshot);
}

/// A table whose subjects are the names of the interfaces that have an Ethernet port's cables.
fn cables<'w, 's>(
    out: &'w mut Writer,
    title: &'static str,
    snapshot: &'s Snapshot,
) -> Table<'w, Cable<'s>, 3> {
    let cables = snapshot.cables().into_iter().map(|(name, view)| Cable {
        name,
        device: &view.device.name,
        port: view.port.number,
    });
    out.table(title, ["device", "port", "interface"], cables, |cable| {
        [cable.device.to_owned(), cable.port.to_string(), cable.name.to_owned()]
    })
}

struct Cable<'a> {
    name: &'a str,
    device: &'a str,
    port: u32,
}
