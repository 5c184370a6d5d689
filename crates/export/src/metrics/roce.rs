//! What netlink, verbs and ethtool add to sysfs.

use fabricwatch_model::Snapshot;

use crate::table::Writer;

pub fn write(_out: &mut Writer, _snapshot: &Snapshot) {}
