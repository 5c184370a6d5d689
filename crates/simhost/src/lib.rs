//! Simulated hosts, laid out as a real kernel lays them out.
//!
//! Every constructor gives something healthy. Break it through the public fields:
//!
//! ```
//! use fabricwatch_simhost::{Adapter, Host, Mount, State, link};
//!
//! let mut host = Host::new([Adapter::infiniband(0), Adapter::roce(1)]);
//! host.adapters[0].pcie[0].current = link(2.5, 8);
//! host.port(1).state = State::Down;
//! host.port(0).set("symbol_error", 65535);
//! host.mounts.push(Mount::fallback("/data"));
//! host.file("/etc/infiniband/openib.conf", "SET_IPOIB_CM=yes\n");
//! assert!(host.tree().get("/sys/class/infiniband/mlx5_0").is_some());
//! ```

mod adapter;
pub mod arp;
mod demo;
mod folder;
mod gpu;
mod health;
mod host;
mod interface;
pub mod mesh;
mod nfs;
mod nfsd;
mod nvme;
mod pci;
mod port;
pub mod programs;
mod rack;
pub mod roce;
mod subnet;
mod switch;
mod sysfs;

pub use adapter::{Adapter, Chip};
pub use demo::{CYCLE, DEMO_CONFIG, FAULTS, Fault, SUBNET_FAULTS, demo, demo_host};
pub use folder::write_tree;
pub use gpu::Gpu;
pub use health::Health;
pub use host::{Host, Module};
pub use interface::Interface;
pub use nfs::{Calls, Mount};
pub use nfsd::Nfsd;
pub use nvme::NvmeController;
pub use pci::{PcieLink, link};
pub use port::{Port, State};
pub use rack::rack;
pub use subnet::Subnet;
