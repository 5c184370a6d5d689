//! The IP network that RDMA connections are set up over.

mod arp_flux;

use crate::Family;
use crate::family::NoHooks;

pub const FAMILY: Family =
    Family { name: "network", title: "IP network", checks: &[&arp_flux::CHECK], hooks: || Box::new(NoHooks) };
