//! What a simulated host answers over netlink, kept as files of its tree.

use fabricwatch_model::tree::Tree;

use crate::Host;

/// The part of a [`Host`] that sysfs does not show.
#[derive(Clone, Debug, Default)]
pub struct Roce {}

pub(crate) fn write(_host: &Host, _tree: &mut Tree) {}

/// Adds to the demonstration host, `_seconds` after its start.
pub(crate) fn demo(_host: &mut Host, _seconds: f64) {}
