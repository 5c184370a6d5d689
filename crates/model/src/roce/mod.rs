//! What netlink, verbs and ethtool add to sysfs.

#[derive(Clone, Debug, Default)]
pub struct Sources {}
