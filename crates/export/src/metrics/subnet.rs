//! The InfiniBand subnet, as a sweep finds it.

use fabricwatch_model::Snapshot;

use crate::table::Writer;

pub fn write(_out: &mut Writer, _snapshot: &Snapshot) {}
