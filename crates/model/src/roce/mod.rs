//! What netlink, verbs and ethtool add to sysfs. Each of them is optional at run time.

mod ethernet;
mod link;
mod paths;
mod rdma;
mod transceiver;
mod view;

use std::collections::BTreeMap;

pub use ethernet::{Dcb, Direction, Fec, LinkModes, Pause, Settings, Stat, Statistics};
pub use link::{Bond, BondMember, IpoibLink, Link};
pub use paths::{Meter, Paths};
pub use rdma::{AsyncEvent, Listener, Owner, QueuePair, QueuePairs, Resources, Verbs, VerbsPort};
pub use transceiver::{Limits, Measure, Quantity, Transceiver};

use crate::declared::DeclaredCeph;
use crate::{Reading, Sample};

#[derive(Clone, Debug, Default)]
pub struct Sources {
    /// By the name of the RDMA device.
    pub devices: BTreeMap<String, DeviceSources>,
    /// By the name of the interface.
    pub interfaces: BTreeMap<String, InterfaceSources>,
    pub ceph: Sample<DeclaredCeph>,
}

#[derive(Clone, Debug, Default)]
pub struct DeviceSources {
    pub resources: Sample<Resources>,
    pub queue_pairs: Sample<QueuePairs>,
    pub listeners: Sample<Vec<Listener>>,
    pub verbs: Sample<Verbs>,
    /// Events since we began to listen, by port. Port 0 is the device itself.
    pub events: Reading<BTreeMap<(u32, AsyncEvent), u64>>,
    /// How often each port's GID table was seen to change.
    pub gid_changes: BTreeMap<u32, u64>,
    /// By port.
    pub paths: BTreeMap<u32, Paths>,
}

#[derive(Clone, Debug, Default)]
pub struct InterfaceSources {
    pub link: Sample<Link>,
    pub statistics: Sample<Statistics>,
    pub settings: Sample<Settings>,
    pub transceiver: Sample<Transceiver>,
}
