//! What we ask the kernel outside sysfs and the subnet by packet, and what the replies mean. No I/O is done here.
//!
//! A live host answers through `fabricwatch-sys`. A capture or a simulated host answers from files, so
//! every reply is untrusted. The kernel's are in the host's byte order.

pub mod bandwidth;
pub mod dcb;
pub mod devlink;
pub mod echo;
pub mod ethtool;
pub mod link;
pub mod mad;
pub mod netlink;
pub mod nfs_null;
pub mod rdma;
pub mod rdma_cm;
mod request;
pub mod route;
pub mod simulate;
pub mod statistics;
pub mod transceiver;
pub mod vpd;

use std::io;

use fabricwatch_model::verbs::Verbs;
pub use request::{Bus, DeviceQuery, InterfaceQuery, KernelQuery, REPLIES, Request, Span, SubnetReply};

fn malformed(what: impl std::fmt::Display) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, format!("malformed reply: {what}"))
}

/// Verbs are library calls with no format of their own, so their reply is JSON.
pub fn verbs(host: &mut dyn KernelQuery, device: &str) -> io::Result<Verbs> {
    serde_json::from_slice(&host.ask(&Request::Device(device, DeviceQuery::Verbs))?).map_err(malformed)
}

pub fn verbs_reply(verbs: &Verbs) -> Vec<u8> {
    serde_json::to_vec(verbs).expect("the keys are strings and numbers")
}
