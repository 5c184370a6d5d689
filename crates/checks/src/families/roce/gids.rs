//! Finding and naming entries of a GID table.

use std::cmp::Reverse;
use std::net::Ipv6Addr;

use fabricwatch_model::device::Gid;

/// `10.0.0.7 (RoCE v2)`, leaving out what is not known.
pub fn describe(gid: Option<Ipv6Addr>, version: Option<u8>) -> String {
    match (gid.map(|gid| gid.to_canonical()), version) {
        (Some(address), Some(version)) => format!("{address} (RoCE v{version})"),
        (Some(address), None) => address.to_string(),
        (None, Some(version)) => format!("a RoCE v{version} GID"),
        (None, None) => "a GID".into(),
    }
}

/// What a slot holds.
pub fn content(slot: Option<&Gid>) -> String {
    slot.map_or("nothing".into(), |entry| describe(Some(entry.gid), entry.roce_version))
}

pub fn at(table: &[Gid], index: u32) -> Option<&Gid> {
    table.iter().find(|entry| entry.index == index)
}

/// Whether an entry has this GID and version. If the kernel does not show the version, it is assumed to match.
pub fn fits(entry: &Gid, gid: Option<Ipv6Addr>, version: Option<u8>) -> bool {
    gid.is_none_or(|gid| gid == entry.gid)
        && entry.roce_version.zip(version).is_none_or(|(is, wanted)| is == wanted)
}

/// The entry that people mean: one with an address, RoCE v2 before v1, IPv4 before IPv6, and then the first.
pub fn best(table: &[Gid], gid: Option<Ipv6Addr>, version: Option<u8>) -> Option<&Gid> {
    let rank = |entry: &&Gid| {
        let address = entry.address();
        Reverse((address.is_some(), entry.roce_version, address.is_some_and(|address| address.is_ipv4())))
    };
    table.iter().filter(|entry| fits(entry, gid, version)).min_by_key(rank)
}

/// A second link-local address, as NetworkManager makes, takes the slots that the port's real address had.
pub fn is_stray_link_local(table: &[Gid], entry: &Gid) -> bool {
    entry.address().is_none()
        && table.first().is_some_and(|default| default.gid != entry.gid)
        && table.iter().any(|other| other.address().is_some())
}
