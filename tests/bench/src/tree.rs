//! The simulated host that is measured.

use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};

use fabricwatch_simhost::{Adapter, Health, Host};
use tempfile::TempDir;

pub const PORTS: u32 = 8;

/// The counters that a busy port moves.
const TRAFFIC: [&str; 11] = [
    "counters/port_xmit_data",
    "counters/port_rcv_data",
    "counters/port_xmit_packets",
    "counters/port_rcv_packets",
    "counters/port_xmit_wait",
    "counters/unicast_xmit_packets",
    "counters/unicast_rcv_packets",
    "counters/multicast_xmit_packets",
    "counters/multicast_rcv_packets",
    "hw_counters/rx_write_requests",
    "hw_counters/rx_read_requests",
];

/// An mlx5 InfiniBand adapter, with its health reporters and temperature sensors.
pub fn adapter(index: u32) -> Adapter {
    Adapter { health: Health::mlx5(), ..Adapter::infiniband(index) }
}

/// InfiniBand adapters of one port each, in a folder.
pub struct Tree(TempDir);

impl Tree {
    pub fn healthy() -> Self {
        Self::write(|_| {})
    }

    /// One port's error counter is full, which is a warning for as long as it lasts.
    pub fn with_a_warning() -> Self {
        Self::write(|host| _ = host.port(0).set("symbol_error", u16::MAX.into()))
    }

    fn write(change: fn(&mut Host)) -> Self {
        let mut host = Host::new((0..PORTS).map(adapter));
        change(&mut host);
        let tree = Self(tempfile::tempdir().unwrap());
        host.write_to(tree.root()).unwrap();
        tree.carry_traffic(0);
        tree
    }

    pub fn root(&self) -> &Path {
        self.0.path()
    }

    pub fn ports(&self) -> impl Iterator<Item = PathBuf> {
        (0..PORTS).map(|index| self.root().join(format!("sys/class/infiniband/mlx5_{index}/ports/1")))
    }

    /// Writes in place, as sysfs changes. Each counter has a rate of its own, because equal values compress better.
    pub fn carry_traffic(&self, seconds: u64) {
        let files = self.ports().flat_map(|port| TRAFFIC.map(|counter| port.join(counter)));
        for (rate, path) in (1009..).zip(files) {
            let value = format!("{}\n", 1_000_000_000 + seconds * rate);
            File::options().write(true).open(path).unwrap().write_all(value.as_bytes()).unwrap();
        }
    }
}
