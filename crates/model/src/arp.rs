//! What decides which interface answers ARP, where several share an IPv4 subnet.

use std::net::Ipv4Addr;

use ipnet::Ipv4Net;

/// Two or more RDMA interfaces of one VRF, with addresses in one subnet.
#[derive(Clone, Debug, PartialEq)]
pub struct SharedSubnet {
    /// The widest of the interfaces' subnets.
    pub subnet: Ipv4Net,
    /// The settings in `net.ipv4.conf.all`.
    pub host_settings: ArpSettings,
    pub interfaces: Vec<ArpInterface>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct ArpInterface {
    pub name: String,
    /// The partition of an IPoIB interface. An ARP request stays within its partition, or on Ethernet.
    pub partition: Option<u16>,
    /// The interface's own settings, before those of `all` are applied.
    pub settings: ArpSettings,
    pub addresses: Vec<RoutedAddress>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct RoutedAddress {
    pub address: Ipv4Addr,
    /// The interfaces of this subnet that the route from this address to a peer leaves by. A multipath route has
    /// several.
    pub leaves_by: Vec<String>,
}

/// Three files of a folder in `/proc/sys/net/ipv4/conf`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct ArpSettings {
    pub arp_ignore: i32,
    pub arp_filter: i32,
    pub rp_filter: i32,
}

impl ArpSettings {
    /// What the kernel applies: the larger of an interface's value and that of `all`.
    pub fn with(self, host: Self) -> Self {
        Self {
            arp_ignore: self.arp_ignore.max(host.arp_ignore),
            arp_filter: self.arp_filter.max(host.arp_filter),
            rp_filter: self.rp_filter.max(host.rp_filter),
        }
    }

    /// Whether a request is dropped unless the way back to its sender leaves by the same interface.
    pub fn follows_routes(self) -> bool {
        self.arp_filter != 0 || self.rp_filter == 1
    }
}

impl SharedSubnet {
    /// The interfaces that answer when a peer of `owner` asks for one of its addresses, as the kernel's
    /// `arp_process` decides it.
    pub fn answering(&self, owner: &ArpInterface, asked: &RoutedAddress) -> Vec<&str> {
        let answers = |interface: &&ArpInterface| {
            let settings = interface.settings.with(self.host_settings);
            let willing = match settings.arp_ignore {
                1 | 2 => interface.addresses.iter().any(|own| own.address == asked.address),
                8 => false,
                _ => true,
            };
            let routed = !settings.follows_routes() || asked.leaves_by.contains(&interface.name);
            interface.partition == owner.partition && willing && routed
        };
        self.interfaces.iter().filter(answers).map(|interface| interface.name.as_str()).collect()
    }
}
