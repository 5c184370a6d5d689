//! rtnetlink's answer to `ip route get`. The numbers are those of `linux/rtnetlink.h`.

use std::io;
use std::net::Ipv4Addr;

use crate::netlink::{self, Body, Query};
use crate::{InterfaceQuery, KernelQuery, Request};

pub(crate) const RTM_NEWROUTE: u16 = 24;
const RTM_GETROUTE: u16 = 26;
/// Asks for the whole matching route, with all its next hops. Since Linux 4.13.
const RTM_F_FIB_MATCH: u32 = 0x2000;
const AF_INET: u8 = 2;

const DESTINATION: u16 = 1;
const SOURCE: u16 = 2;
pub(crate) const OUTPUT_INTERFACE: u16 = 4;
const MULTIPATH: u16 = 9;

/// The size of `struct rtmsg`.
pub(crate) const HEADER: usize = 12;

/// `vrf` is the index of the VRF whose table is asked.
pub fn query(from: Ipv4Addr, to: Ipv4Addr, vrf: Option<u32>) -> Query {
    let mut header = [0; HEADER];
    header[..3].copy_from_slice(&[AF_INET, 32, 32]);
    header[8..].copy_from_slice(&RTM_F_FIB_MATCH.to_ne_bytes());
    let body = Body::after(&header).put(DESTINATION, to.octets()).put(SOURCE, from.octets());
    body.u32(OUTPUT_INTERFACE, vrf.unwrap_or(0)).get(RTM_GETROUTE)
}

/// The indexes of the interfaces that a packet from one of `interface`'s addresses can leave by.
pub fn leaves_by(
    host: &mut dyn KernelQuery,
    interface: &str,
    from: Ipv4Addr,
    to: Ipv4Addr,
    vrf: Option<u32>,
) -> io::Result<Vec<u32>> {
    let reply = match host.ask(&Request::Interface(interface, InterfaceQuery::Route { from, to, vrf })) {
        Err(e) if matches!(e.kind(), io::ErrorKind::NetworkUnreachable | io::ErrorKind::HostUnreachable) => {
            return Ok(Vec::new());
        }
        reply => reply?,
    };
    let (_, route) = netlink::only::<HEADER>(&reply)?;
    let mut indexes = Vec::from_iter(route.u32(OUTPUT_INTERFACE));
    // Each next hop is a `struct rtnexthop`, whose length includes the attributes after it.
    let mut hops = route.bytes(MULTIPATH).unwrap_or_default();
    while let Some([low, high, _flags, _weight, index @ ..]) = hops.first_chunk::<8>() {
        indexes.push(u32::from_ne_bytes(*index));
        let length = usize::from(u16::from_ne_bytes([*low, *high])).max(8).next_multiple_of(4);
        hops = hops.get(length..).unwrap_or_default();
    }
    Ok(indexes)
}
