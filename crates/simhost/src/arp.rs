//! The ARP settings and routes of a simulated host. Each address is in a /24.

use std::net::Ipv4Addr;

use fabricwatch_model::tree::Tree;
use fabricwatch_wire::simulate::Replies;

use crate::Host;

/// Which interface a packet leaves by, where several are in one subnet.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Routes {
    /// The first of them.
    #[default]
    Plain,
    /// The one that has its source address.
    BySource,
}

/// The settings are the kernel's defaults. Lay others over them with [`Host::file`].
pub(crate) fn write(host: &Host, tree: &mut Tree) {
    let interfaces =
        host.adapters.iter().flat_map(|adapter| &adapter.ports).flat_map(|port| &port.interfaces);
    let addressed = Vec::from_iter(interfaces.filter_map(|interface| Some((interface, interface.ip?))));
    for (interface, address) in &addressed {
        let subnet = |address: &Ipv4Addr| address.to_bits() & !0xff;
        let sharing = Vec::from_iter(addressed.iter().filter(|(_, other)| subnet(other) == subnet(address)));
        if sharing.len() < 2 || host.roce.silent {
            continue;
        }
        for folder in ["all", &interface.name] {
            for setting in ["arp_ignore", "arp_filter", "rp_filter"] {
                tree.line(format!("/proc/sys/net/ipv4/conf/{folder}/{setting}"), 0);
            }
        }
        let index = if host.routes == Routes::Plain { sharing[0].0.index } else { interface.index };
        Replies(tree).route(&interface.name, *address, index);
    }
}
