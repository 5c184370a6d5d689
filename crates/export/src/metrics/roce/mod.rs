//! What netlink, verbs and ethtool add to sysfs.

mod ethernet;
mod rdma;
mod transceivers;

use std::collections::BTreeMap;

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
    // A software device can share an adapter's interface, which must still be counted once.
    let mut cables = BTreeMap::new();
    for view in snapshot.ports() {
        for name in snapshot.cables_of(view) {
            cables.entry(name).or_insert(Cable { name, device: &view.device.name, port: view.port.number });
        }
    }
    out.table(title, ["device", "port", "interface"], cables.into_values(), |cable| {
        [cable.device.to_owned(), cable.port.to_string(), cable.name.to_owned()]
    })
}

struct Cable<'a> {
    name: &'a str,
    device: &'a str,
    port: u32,
}
