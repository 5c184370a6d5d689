//! The simulated hosts that most tests start from, and short ways to change them.

use super::{Adapter, Host, Mount, Node};

pub fn infiniband(adapters: u32) -> Host {
    Host::new((0..adapters).map(Adapter::infiniband))
}

pub fn roce() -> Host {
    Host::new([Adapter::roce(0)])
}

pub fn mounting(mounts: impl IntoIterator<Item = Mount>) -> Host {
    Host { mounts: mounts.into_iter().collect(), ..roce() }
}

pub fn add(host: &mut Host, counter: &str, count: u64) {
    *host.port(0).counters.entry(counter.into()).or_default() += count;
}

pub fn file(text: &str) -> Node {
    Node::File(format!("{text}\n").into_bytes())
}
