//! The ARP settings and routes of RDMA interfaces that share an IPv4 subnet.

use std::collections::BTreeMap;
use std::net::{IpAddr, Ipv4Addr};

use fabricwatch_model::arp::{ArpInterface, ArpSettings, RoutedAddress, SharedSubnet};
use fabricwatch_model::{Reading, Snapshot};
use fabricwatch_wire as wire;
use ipnet::{IpNet, Ipv4Net};

use super::{interface, link, netlink};
use crate::schedule::{Context, Period, Source, Target};
use crate::{Reader, query};

const SETTINGS: &str = "/proc/sys/net/ipv4/conf";

#[derive(Default)]
pub struct ArpSource;

/// An RDMA interface that has a link and an IPv4 address.
#[derive(Clone, PartialEq)]
pub struct Candidate {
    partition: Option<u16>,
    /// Only so that a new address brings a read at once.
    addresses: Vec<IpAddr>,
}

/// The addresses that each interface has in one subnet.
type Members<'a> = BTreeMap<&'a str, Vec<Ipv4Addr>>;

impl Source for ArpSource {
    type Data = Vec<SharedSubnet>;
    type Trigger = BTreeMap<String, Candidate>;
    const NAME: &'static str = "arp";
    const PERIOD: Period = Period::Slow;
    const WAITS_FOR: &'static str = "the kernel";
    const OPTIONAL: bool = true;

    fn targets(snapshot: &Snapshot, context: &Context) -> Vec<Target<Self::Trigger>> {
        let candidates = candidates(snapshot);
        if candidates.len() < 2 {
            return Vec::new();
        }
        vec![Target::provided("", netlink::if_answered(snapshot, context, candidates)).quiet_if(true)]
    }

    fn read(&mut self, reader: &mut Reader, _: &str, candidates: &Self::Trigger) -> Reading<Self::Data> {
        let mut addresses = Vec::new();
        for name in candidates.keys() {
            let dir = &format!("{}/{name}", interface::CLASS);
            // A bond answers for its members.
            if reader.exists(&format!("{dir}/bonding_slave")) {
                continue;
            }
            // An interface of another network namespace is absent here, and shares nothing with ours.
            let networks = match query::LINK.reading(wire::link::networks(reader, name)) {
                Reading::Failed(reason) => return Reading::Failed(reason),
                networks => networks.ok().unwrap_or_default(),
            };
            let vrf = reader.number::<u32>(dir, "master/ifindex").ok();
            addresses.extend(networks.into_iter().filter_map(|network| match network {
                IpNet::V4(network) if !network.addr().is_link_local() => Some((vrf, network, name.as_str())),
                _ => None,
            }));
        }
        let shared = by_subnet(addresses).into_iter().filter(|(.., members)| members.len() > 1);
        shared.map(|(vrf, subnet, members)| read_subnet(reader, candidates, vrf, subnet, &members)).collect()
    }
}

fn candidates(snapshot: &Snapshot) -> BTreeMap<String, Candidate> {
    let mut found = BTreeMap::<String, Candidate>::new();
    for view in snapshot.ports().filter(|view| view.port.is_active()) {
        // VLANs and the interfaces of virtual functions show only in the GID table.
        let gids = view.port.gids.get().filter(|_| view.is_roce()).into_iter().flatten();
        let by_gid = gids.filter_map(|gid| Some((gid.interface.as_deref()?, gid.address()?)));
        let linked = snapshot
            .interfaces_of(view)
            .filter(|name| snapshot.interface(name).is_some_and(|own| own.carrier.value() == Some(true)));
        let by_name = linked.flat_map(|name| snapshot.addresses_on(name).map(move |address| (name, address)));
        for (name, address) in by_gid.chain(by_name).filter(|(_, address)| address.is_ipv4()) {
            let partition = snapshot.interface(name).and_then(|own| own.ipoib.as_ref()?.pkey);
            let candidate = Candidate { partition, addresses: Vec::new() };
            found.entry(name.to_owned()).or_insert(candidate).addresses.push(address);
        }
    }
    found
}

/// Groups addresses by VRF and subnet. A subnet that lies inside a wider one joins that one.
fn by_subnet(mut addresses: Vec<(Option<u32>, Ipv4Net, &str)>) -> Vec<(Option<u32>, Ipv4Net, Members<'_>)> {
    // In this order a subnet comes just before those inside it.
    addresses.sort_by_key(|(vrf, network, _)| (*vrf, network.network(), network.prefix_len()));
    let mut groups: Vec<(_, Ipv4Net, Members)> = Vec::new();
    for (vrf, network, name) in addresses {
        match groups.last_mut() {
            Some((same, subnet, members)) if *same == vrf && subnet.contains(&network) => {
                members.entry(name).or_default().push(network.addr());
            }
            _ => groups.push((vrf, network.trunc(), [(name, vec![network.addr()])].into())),
        }
    }
    groups
}

fn read_subnet(
    reader: &mut Reader,
    candidates: &BTreeMap<String, Candidate>,
    vrf: Option<u32>,
    subnet: Ipv4Net,
    members: &Members,
) -> Reading<SharedSubnet> {
    // Any address that is not ours stands for the peers. Nothing is sent to it.
    let is_ours = |address: &Ipv4Addr| members.values().any(|own| own.contains(address));
    let peer = subnet.hosts().find(|address| !is_ours(address));
    let indexes = members.keys().map(|name| link::read(reader, name).map(|link| (link.index, *name)));
    let names: Reading<Vec<_>> = indexes.collect();
    let names = names.map(BTreeMap::from_iter);

    names.and_then(|names| {
        let mut read_interface = |(name, addresses): (&&str, &Vec<Ipv4Addr>)| {
            let route = |address: &Ipv4Addr| {
                // Where the host has every address of the subnet, no peer can ask, so no route matters.
                let indexes = peer.map_or(Reading::Present(names.keys().copied().collect()), |peer| {
                    query::LINK.reading(wire::route::leaves_by(reader, name, *address, peer, vrf))
                });
                indexes.map(|indexes| RoutedAddress {
                    address: *address,
                    leaves_by: indexes.iter().filter_map(|n| Some((*names.get(n)?).to_owned())).collect(),
                })
            };
            let routed: Reading<Vec<_>> = addresses.iter().map(route).collect();
            routed.and_then(|addresses| {
                settings(reader, name).map(|settings| ArpInterface {
                    name: (*name).to_owned(),
                    partition: candidates[*name].partition,
                    settings,
                    addresses,
                })
            })
        };
        let interfaces: Reading<Vec<_>> = members.iter().map(&mut read_interface).collect();
        interfaces.and_then(|interfaces| {
            settings(reader, "all").map(|host_settings| SharedSubnet { subnet, host_settings, interfaces })
        })
    })
}

fn settings(reader: &mut Reader, name: &str) -> Reading<ArpSettings> {
    let dir = &format!("{SETTINGS}/{name}");
    let values: Reading<Vec<_>> =
        ["arp_ignore", "arp_filter", "rp_filter"].into_iter().map(|file| reader.number(dir, file)).collect();
    values.map(|values| ArpSettings { arp_ignore: values[0], arp_filter: values[1], rp_filter: values[2] })
}
