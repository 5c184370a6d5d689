//! rtnetlink's links and addresses. The numbers are those of `linux/if_link.h` and `linux/if_addr.h`.

use std::io;
use std::net::IpAddr;

use fabricwatch_model::declared::IpoibMode;
use fabricwatch_model::link::{Bond, BondMember, IpoibLink, Link};
use ipnet::IpNet;

use crate::netlink::{self, Attributes, Body, Query};
use crate::{InterfaceQuery, KernelQuery, Request};

pub(crate) const RTM_NEWLINK: u16 = 16;
const RTM_GETLINK: u16 = 18;
pub(crate) const RTM_NEWADDR: u16 = 20;
const RTM_GETADDR: u16 = 22;

pub(crate) const ADDRESS: u16 = 1;
const IFA_LOCAL: u16 = 2;
pub(crate) const LINKINFO: u16 = 18;
pub(crate) const KIND: u16 = 1;
pub(crate) const DATA: u16 = 2;
pub(crate) const MEMBER_KIND: u16 = 4;
pub(crate) const MEMBER_DATA: u16 = 5;
pub(crate) const IPOIB_PKEY: u16 = 1;
pub(crate) const IPOIB_MODE: u16 = 2;
pub(crate) const BOND_AD_INFO: u16 = 23;
pub(crate) const AD_AGGREGATOR: u16 = 1;
pub(crate) const MEMBER_MII_STATUS: u16 = 2;
pub(crate) const MEMBER_FAILURES: u16 = 3;
pub(crate) const MEMBER_AGGREGATOR: u16 = 6;

const SCOPE_LINK: u8 = 253;

/// `struct ifinfomsg` (16 bytes) and `struct ifaddrmsg` (8) both have the index at offset 4.
pub(crate) fn header<const N: usize>(index: u32) -> Body {
    let mut header = [0; N];
    header[4..8].copy_from_slice(&index.to_ne_bytes());
    Body::after(&header)
}

pub fn link_query(index: u32) -> Query {
    header::<16>(index).get(RTM_GETLINK)
}

/// Kernels before 4.20 ignore the index and send every address.
pub fn addresses_query(index: u32) -> Query {
    header::<8>(index).dump(RTM_GETADDR)
}

/// The indexes of the interfaces that a datagram of link notifications is about.
pub fn notified_indexes(datagram: &[u8]) -> io::Result<Vec<u32>> {
    netlink::each::<16>(datagram).map(|message| Ok(index_in(message?.0))).collect()
}

fn index_in(header: &[u8; 16]) -> u32 {
    u32::from_ne_bytes([header[4], header[5], header[6], header[7]])
}

pub fn link(host: &mut dyn KernelQuery, interface: &str) -> io::Result<Link> {
    let reply = host.ask(&Request::Interface(interface, InterfaceQuery::Link))?;
    let (header, link) = netlink::only::<16>(&reply)?;
    let index = index_in(header);
    let info = link.nest(LINKINFO)?;
    // What the data means, and whether it is made of attributes at all, depends on the kind.
    let data = |kind, name: &str, data| {
        (info.text(kind).as_deref() == Some(name)).then(|| info.nest(data)).transpose()
    };
    let bond = data(KIND, "bond", DATA)?.map(|bond| bond.nest(BOND_AD_INFO)).transpose()?;
    let colons = |bytes: &[u8]| bytes.iter().map(|byte| format!("{byte:02x}")).collect::<Vec<_>>().join(":");
    let networks = addresses(&host.ask(&Request::Interface(interface, InterfaceQuery::Addresses))?, index)?;
    Ok(Link {
        index,
        address: link.bytes(ADDRESS).map(colons),
        addresses: networks.iter().map(IpNet::addr).collect(),
        ipoib: data(KIND, "ipoib", DATA)?.as_ref().and_then(ipoib),
        bond: bond.map(|lacp| Bond { aggregator: lacp.u16(AD_AGGREGATOR) }),
        member: data(MEMBER_KIND, "bond", MEMBER_DATA)?.as_ref().and_then(member),
    })
}

fn ipoib(data: &Attributes) -> Option<IpoibLink> {
    let mode = if data.u16(IPOIB_MODE)? == 0 { IpoibMode::Datagram } else { IpoibMode::Connected };
    Some(IpoibLink { mode, pkey: data.u16(IPOIB_PKEY)? })
}

fn member(data: &Attributes) -> Option<BondMember> {
    Some(BondMember {
        up: data.u8(MEMBER_MII_STATUS)? == 0,
        link_failures: data.u32(MEMBER_FAILURES)?,
        aggregator: data.u16(MEMBER_AGGREGATOR),
    })
}

/// An interface's addresses, each with the length of its prefix.
pub fn networks(host: &mut dyn KernelQuery, interface: &str) -> io::Result<Vec<IpNet>> {
    let reply = host.ask(&Request::Interface(interface, InterfaceQuery::Link))?;
    let index = index_in(netlink::only::<16>(&reply)?.0);
    addresses(&host.ask(&Request::Interface(interface, InterfaceQuery::Addresses))?, index)
}

fn address_in(attributes: &Attributes) -> Option<IpAddr> {
    // On a point-to-point link, ADDRESS is the peer's.
    let bytes = attributes.bytes(IFA_LOCAL).or(attributes.bytes(ADDRESS))?;
    <[u8; 4]>::try_from(bytes).map(IpAddr::from).or(<[u8; 16]>::try_from(bytes).map(IpAddr::from)).ok()
}

fn addresses(reply: &[u8], index: u32) -> io::Result<Vec<IpNet>> {
    let mut found = Vec::new();
    for message in netlink::each::<8>(reply) {
        let ([_, length, _, scope, owner @ ..], attributes) = message?;
        if u32::from_ne_bytes(*owner) == index && *scope != SCOPE_LINK {
            found.extend(address_in(&attributes).and_then(|address| IpNet::new(address, *length).ok()));
        }
    }
    Ok(found)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_notification_in_a_datagram_names_its_interface() {
        let notification = |index| header::<16>(index).put(ADDRESS, [1; 6]).message(RTM_NEWLINK, 0);
        let datagram = [notification(7), notification(70_000)].concat();
        assert_eq!(notified_indexes(&datagram).unwrap(), [7, 70_000]);
        assert!(notified_indexes(&datagram[..20]).is_err());
    }
}
