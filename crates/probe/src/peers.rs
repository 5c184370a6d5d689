//! Who is in the mesh, and which of them each port probes. Every host works this out alone, from the same list.

mod list;

use std::collections::BTreeSet;
use std::net::{IpAddr, ToSocketAddrs};
use std::time::{Duration, Instant};

use fabricwatch_model::hostlist::LIMIT;
use fabricwatch_model::probe::Member;

pub use self::list::{Error, Listed, check_entry, read};

/// The most peers that a port has.
pub const MOST_PEERS: usize = 8;
const RESOLVERS: usize = 8;
/// No look-up starts later than this. Without a name server, each takes ten seconds or more.
const RESOLVE_FOR: Duration = Duration::from_secs(60);

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Resolved {
    /// Sorted by address, each once.
    pub members: Vec<Member>,
    /// The names that have no address that another host could use.
    pub missing: Vec<String>,
}

/// Only the members that [`resolve`] finds.
pub fn members(entries: &[String]) -> Result<Vec<Member>, Error> {
    Ok(resolve(entries)?.members)
}

/// Reads the files and looks up the names of `[probe] peers`. It can block for over a minute.
pub fn resolve(entries: &[String]) -> Result<Resolved, Error> {
    let deadline = Instant::now() + RESOLVE_FOR;
    let look_up = |name: &str| {
        let found = (Instant::now() < deadline).then(|| (name, 0).to_socket_addrs());
        found.into_iter().flatten().flatten().map(|socket| socket.ip()).collect()
    };
    resolve_with(read(entries)?, &look_up)
}

type LookUp<'a> = &'a (dyn Fn(&str) -> BTreeSet<IpAddr> + Sync);

fn resolve_with(listed: Listed, look_up: LookUp) -> Result<Resolved, Error> {
    let names = Vec::from_iter(listed.names);
    let mut resolved = Resolved::default();
    for (name, mut addresses) in names.iter().zip(look_up_all(&names, look_up)) {
        // Debian's /etc/hosts gives a host's own name the address 127.0.1.1.
        addresses.retain(|address| !address.is_loopback() || name == "localhost");
        if addresses.is_empty() {
            resolved.missing.push(name.clone());
        }
        // A name with several addresses, such as a headless service, cannot tell its ports apart.
        let version_4 = addresses.iter().filter(|address| address.is_ipv4()).count();
        for &address in &addresses {
            let alike = if address.is_ipv4() { version_4 } else { addresses.len() - version_4 };
            let name = if alike == 1 { name.clone() } else { address.to_string() };
            resolved.members.push(Member { address, name });
        }
    }
    let by_address =
        listed.addresses.into_iter().map(|address| Member { address, name: address.to_string() });
    resolved.members.extend(by_address);
    resolved.members.sort_by_key(|member| member.address);
    resolved.members.dedup_by_key(|member| member.address);
    if resolved.members.len() > LIMIT { Err(Error::TooMany) } else { Ok(resolved) }
}

fn look_up_all(names: &[String], look_up: LookUp) -> Vec<BTreeSet<IpAddr>> {
    let each = |names: &[String]| names.iter().map(|name| look_up(name)).collect::<Vec<_>>();
    std::thread::scope(|scope| {
        let shares = names.chunks(names.len().div_ceil(RESOLVERS).max(1));
        let start = |share| (share, std::thread::Builder::new().spawn_scoped(scope, move || each(share)));
        let threads: Vec<_> = shares.map(start).collect();
        let results = threads.into_iter().flat_map(|(share, thread)| {
            thread.ok().and_then(|thread| thread.join().ok()).unwrap_or_else(|| each(share))
        });
        results.collect()
    })
}

/// The peers that the port at `own` probes. The choice is symmetric: each of them chooses `own` too. Empty unless `own`
/// is a member.
///
/// `members` is sorted by address, and may be a part of the list, such as one rail. The members of one IP version form
/// a ring, and a port takes both near neighbours, which tend to share its switch, and far ones, which do not. Each peer
/// is also probed by another of our peers, whose report tells a bad port from a bad path.
pub fn choose(own: IpAddr, members: &[Member]) -> Vec<Member> {
    let (version_4, version_6) = members.split_at(members.partition_point(|member| member.address.is_ipv4()));
    let ring = if own.is_ipv4() { version_4 } else { version_6 };
    let Ok(place) = ring.binary_search_by_key(&own, |member| member.address) else { return Vec::new() };
    let size = ring.len();
    let far = size.isqrt().max(3);
    let offsets = [1, 2, far, far + 1].map(|offset| offset % size);
    let places = offsets.into_iter().flat_map(|offset| [place + offset, place + size - offset]);
    let places: BTreeSet<_> = places.map(|other| other % size).filter(|other| *other != place).collect();
    places.into_iter().map(|other| ring[other].clone()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn peers_are_few_mutual_and_witnessed() {
        for size in (1..=40).chain([99, 100, 254]) {
            let all = members(&[format!("192.0.2.[1-{size}]"), "2001:db8::[1-3]".into()]).unwrap();
            for own in &all[..size] {
                let peers = choose(own.address, &all);
                assert_eq!(peers.len(), MOST_PEERS.min(size - 1));
                for peer in &peers {
                    let theirs = choose(peer.address, &all);
                    assert!(peer != own && theirs.contains(own));
                    assert!(size < 3 || theirs.iter().any(|witness| peers.contains(witness)));
                }
            }
            assert_eq!(choose(all[size].address, &all), all[size + 1..]);
            assert_eq!(choose("192.0.2.255".parse().unwrap(), &all), []);
        }
    }

    #[test]
    fn names_become_members_and_a_missing_one_is_listed() {
        let look_up = |name: &str| {
            let addresses: &[&str] = match name {
                "n1" => &["192.0.2.9", "2001:db8::9"],
                "n2" => &["127.0.1.1"],
                "service" => &["192.0.2.3", "192.0.2.4"],
                _ => &[],
            };
            addresses.iter().map(|address| address.parse().unwrap()).collect()
        };
        let listed = read(&["N[1-3],service".into(), "192.0.2.9".into()]).unwrap();
        let resolved = resolve_with(listed, &look_up).unwrap();
        let names: Vec<_> = resolved.members.iter().map(|member| member.name.as_str()).collect();
        assert_eq!(names, ["192.0.2.3", "192.0.2.4", "n1", "n1"]);
        assert_eq!(resolved.missing, ["n2", "n3"]);
        assert!(members(&["localhost".into()]).unwrap()[0].address.is_loopback());
    }
}
