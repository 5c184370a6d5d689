//! Replies as the kernel would send them, for simulated hosts.

use std::collections::BTreeMap;
use std::io;
use std::net::{IpAddr, Ipv4Addr};

use fabricwatch_model::declared::IpoibMode;
use fabricwatch_model::ethernet::{Dcb, Fec, LinkModes, Pause};
use fabricwatch_model::health::{LinkDownReason, Reporter};
use fabricwatch_model::link::Link;
use fabricwatch_model::transceiver::Transceiver;
use fabricwatch_model::tree::{Node, Tree};
use fabricwatch_model::verbs::{Listener, Owner, QueuePair, Verbs};

use crate::netlink::Body;
use crate::statistics::NAME_BYTES;
use crate::transceiver::{QSFP_LAYOUT, steps_per_unit};
use crate::{
    Bus, DeviceQuery, InterfaceQuery, KernelQuery, REPLIES, Request, dcb, devlink, ethtool, link, rdma, route,
};

/// Records replies in a tree, and answers from them.
pub struct Replies<'a>(pub &'a mut Tree);

/// A module's memory, by I2C address and page. The lower half is that of page 0.
pub type Memory = BTreeMap<(u8, u8), [u8; 256]>;

fn path(request: &Request) -> String {
    format!("{REPLIES}/{}", request.key())
}

impl KernelQuery for Replies<'_> {
    fn ask(&mut self, request: &Request) -> io::Result<Vec<u8>> {
        match self.0.get(&path(request)) {
            Some(Node::File(reply)) => Ok(reply.clone()),
            Some(Node::Error(errno)) => Err(io::Error::from_raw_os_error(*errno)),
            _ => Err(io::ErrorKind::NotFound.into()),
        }
    }
}

fn named_values<N: AsRef<str>>(table: u16, values: impl IntoIterator<Item = (N, u64)>) -> Body {
    let entries = values.into_iter().fold(Body::default(), |entries, (name, value)| {
        entries.nest(
            table + 1,
            Body::default().text(table + 2, name.as_ref()).put(table + 3, value.to_ne_bytes()),
        )
    });
    Body::default().nest(table, entries)
}

/// One message of a dump.
fn owned(message: u16, table: u16, entry: Body, owner: &Owner) -> Vec<u8> {
    let entry = match owner {
        Owner::Process(pid) => entry.u32(rdma::PID, *pid),
        Owner::Module(name) => entry.text(rdma::KERN_NAME, name),
        Owner::Hidden => entry,
    };
    Body::default().nest(table, Body::default().nest(table + 1, entry)).message(message, 0)
}

fn octets(address: IpAddr) -> Vec<u8> {
    match address {
        IpAddr::V4(address) => address.octets().into(),
        IpAddr::V6(address) => address.octets().into(),
    }
}

fn optional<const N: usize>(body: Body, kind: u16, value: Option<[u8; N]>) -> Body {
    value.into_iter().fold(body, |body, value| body.put(kind, value))
}

impl Replies<'_> {
    pub fn refuse(&mut self, request: Request, errno: i32) {
        self.0.insert(path(&request), Node::Error(errno));
    }

    fn device(&mut self, device: &str, query: DeviceQuery, reply: Vec<u8>) {
        self.0.insert(path(&Request::Device(device, query)), Node::File(reply));
    }

    fn interface(&mut self, interface: &str, query: InterfaceQuery, reply: Vec<u8>) {
        self.0.insert(path(&Request::Interface(interface, query)), Node::File(reply));
    }

    fn ethtool(&mut self, interface: &str, query: InterfaceQuery, fill: impl FnOnce(Body) -> Body) {
        // The kernel picks the family's message type at boot.
        self.interface(interface, query, fill(ethtool::command(0)).message(21, 0));
    }

    pub fn counters<N: AsRef<str>>(
        &mut self,
        device: &str,
        port: u32,
        values: impl IntoIterator<Item = (N, u64)>,
    ) {
        let reply = named_values(rdma::STAT_HWCOUNTERS, values).message(rdma::STAT_GET, 0);
        self.device(device, DeviceQuery::Counters(port), reply);
    }

    pub fn port_interfaces(&mut self, device: &str, interfaces: &[(u32, &str)]) {
        let messages = interfaces.iter().flat_map(|(port, name)| {
            Body::default()
                .u32(rdma::PORT_INDEX, *port)
                .text(rdma::NDEV_NAME, name)
                .message(rdma::PORT_GET, 0)
        });
        self.device(device, DeviceQuery::Ports, messages.collect());
    }

    /// What mlx5 answers for a cage without a module.
    pub fn empty_cage(&mut self, interface: &str) {
        let head = crate::Span { i2c_address: 0x50, page: 0, offset: 0, length: 3 };
        self.ethtool(interface, InterfaceQuery::Module(head), |body| body.put(ethtool::MODULE_DATA, []));
    }

    pub fn resources<N: AsRef<str>>(&mut self, device: &str, values: impl IntoIterator<Item = (N, u64)>) {
        let reply = named_values(rdma::RES_SUMMARY, values).message(rdma::RES_GET, 0);
        self.device(device, DeviceQuery::Resources, reply);
    }

    pub fn queue_pairs(&mut self, device: &str, counts: &[(QueuePair, usize)]) {
        let reply = counts.iter().flat_map(|(pair, count)| {
            let kind = rdma::QP_TYPES.iter().find(|(_, name)| *name == pair.kind).map(|(code, _)| [*code]);
            let state = rdma::QP_STATES.iter().position(|name| *name == pair.state).map(|code| [code as u8]);
            let entry = optional(optional(Body::default(), rdma::TYPE, kind), rdma::STATE, state);
            owned(rdma::RES_QP_GET, rdma::RES_QP, entry, &pair.owner).repeat(*count)
        });
        self.device(device, DeviceQuery::QueuePairs, reply.collect());
    }

    pub fn listeners(&mut self, device: &str, listeners: &[Listener]) {
        let reply = listeners.iter().flat_map(|listener| {
            let storage = listener.address.map(|address| {
                let (family, at) = if address.is_ipv4() { (2u16, 4) } else { (10, 8) };
                let (mut storage, ip) = ([0; 128], octets(address.ip()));
                storage[..2].copy_from_slice(&family.to_ne_bytes());
                storage[2..4].copy_from_slice(&address.port().to_be_bytes());
                storage[at..at + ip.len()].copy_from_slice(&ip);
                storage
            });
            let entry =
                optional(Body::default().put(rdma::STATE, [rdma::CM_LISTEN]), rdma::SRC_ADDR, storage);
            owned(rdma::RES_CM_ID_GET, rdma::RES_CM_ID, entry, &listener.owner)
        });
        self.device(device, DeviceQuery::Connections, reply.collect());
    }

    pub fn verbs(&mut self, device: &str, verbs: &Verbs) {
        self.device(device, DeviceQuery::Verbs, crate::verbs_reply(verbs));
    }

    pub fn link(&mut self, interface: &str, link: &Link) {
        let mut info = Body::default();
        if let Some(ipoib) = link.ipoib {
            let mode = u16::from(ipoib.mode == IpoibMode::Connected).to_ne_bytes();
            let data = Body::default().put(link::IPOIB_PKEY, ipoib.pkey.to_ne_bytes());
            info = info.text(link::KIND, "ipoib").nest(link::DATA, data.put(link::IPOIB_MODE, mode));
        }
        if let Some(bond) = link.bond {
            let lacp = optional(Body::default(), link::AD_AGGREGATOR, bond.aggregator.map(u16::to_ne_bytes));
            info = info
                .text(link::KIND, "bond")
                .nest(link::DATA, Body::default().nest(link::BOND_AD_INFO, lacp));
        }
        if let Some(member) = link.member {
            let data =
                optional(Body::default(), link::MEMBER_AGGREGATOR, member.aggregator.map(u16::to_ne_bytes))
                    .put(link::MEMBER_MII_STATUS, [if member.up { 0 } else { 2 }])
                    .u32(link::MEMBER_FAILURES, member.link_failures);
            info = info.text(link::MEMBER_KIND, "bond").nest(link::MEMBER_DATA, data);
        }
        let body = link.address.iter().fold(link::header::<16>(link.index), |body, address| {
            let bytes = address.split(':').filter_map(|byte| u8::from_str_radix(byte, 16).ok());
            body.put(link::ADDRESS, bytes.collect::<Vec<_>>())
        });
        self.interface(
            interface,
            InterfaceQuery::Link,
            body.nest(link::LINKINFO, info).message(link::RTM_NEWLINK, 0),
        );
        let addresses = link.addresses.iter().flat_map(|address| {
            let mut header = [0; 8];
            header[1] = if address.is_ipv4() { 24 } else { 64 };
            header[4..].copy_from_slice(&link.index.to_ne_bytes());
            Body::after(&header).put(link::ADDRESS, octets(*address)).message(link::RTM_NEWADDR, 0)
        });
        self.interface(interface, InterfaceQuery::Addresses, addresses.collect());
    }

    /// Packets from this address of `interface` leave by the interface with this index.
    pub fn route(&mut self, interface: &str, from: Ipv4Addr, index: u32) {
        let reply = Body::after(&[0; route::HEADER]).u32(route::OUTPUT_INTERFACE, index);
        let query = InterfaceQuery::Route { from, to: Ipv4Addr::UNSPECIFIED, vrf: None };
        self.interface(interface, query, reply.message(route::RTM_NEWROUTE, 0));
    }

    pub fn dcb(&mut self, interface: &str, settings: &Dcb) {
        let pfc = settings.pfc.as_ref().map(|priorities| {
            let mut pfc = [0; 136];
            pfc[1] = priorities.iter().fold(0, |bits, priority| bits | 1 << priority);
            pfc
        });
        let ets = settings.classes.zip(settings.shares).map(|(classes, shares)| {
            let mut ets = [0; 59];
            ets[dcb::ETS_CLASSES..][..8].copy_from_slice(&classes);
            ets[dcb::ETS_SHARES..][..8].copy_from_slice(&shares);
            ets
        });
        let apps = settings.dscp.iter().fold(Body::default(), |apps, (dscp, priority)| {
            apps.put(dcb::APP, [[dcb::SELECTOR_DSCP, *priority], u16::from(*dscp).to_ne_bytes()].concat())
        });
        let ieee =
            optional(optional(Body::default(), dcb::ETS, ets), dcb::PFC, pfc).nest(dcb::APP_TABLE, apps);
        let reply = Body::after(&dcb::HEADER).nest(dcb::IEEE, ieee).message(dcb::RTM_GETDCB, 0);
        self.interface(interface, InterfaceQuery::Dcb, reply);
    }

    /// `values` are under the driver's own names, as `ethtool -S` prints them.
    pub fn statistics<N: AsRef<str>>(&mut self, interface: &str, values: impl IntoIterator<Item = (N, u64)>) {
        let (mut names, mut numbers) = (Vec::new(), Vec::new());
        for (name, value) in values {
            names.extend(name.as_ref().bytes().chain(std::iter::repeat(0)).take(NAME_BYTES));
            numbers.extend(value.to_ne_bytes());
        }
        self.interface(interface, InterfaceQuery::Statistics, [names, numbers].concat());
    }

    pub fn link_modes(&mut self, interface: &str, modes: &LinkModes) {
        let set = |listed: &[String], flagged: &[String]| {
            let bits = listed.iter().fold(Body::default(), |bits, mode| {
                let bit = Body::default().text(ethtool::BIT_NAME, mode);
                bits.nest(
                    ethtool::BIT,
                    optional(bit, ethtool::BIT_VALUE, flagged.contains(mode).then_some([])),
                )
            });
            Body::default().nest(ethtool::BITS, bits)
        };
        self.ethtool(interface, InterfaceQuery::LinkModes, |body| {
            body.nest(ethtool::MODES_OURS, set(&modes.supported, &modes.advertised))
                .nest(ethtool::MODES_PEER, set(&modes.peer, &[]))
        });
    }

    pub fn link_down_reason(&mut self, interface: &str, reason: LinkDownReason) {
        self.ethtool(interface, InterfaceQuery::LinkState, |body| {
            body.put(ethtool::LINK_EXT_STATE, [reason.state]).put(ethtool::LINK_EXT_SUBSTATE, [reason.detail])
        });
    }

    /// The reporters' own handles are not used.
    pub fn health_reporters(&mut self, bus: Bus, device: &str, port: Option<u32>, reporters: &[Reporter]) {
        let reply = reporters.iter().flat_map(|reporter| {
            let fields = Body::default()
                .text(devlink::NAME, &reporter.name)
                .put(devlink::STATE, [reporter.failed.into()])
                .put(devlink::ERRORS, reporter.errors.to_ne_bytes())
                .put(devlink::RECOVERIES, reporter.recoveries.to_ne_bytes());
            let fields = optional(fields, devlink::AUTO_RECOVER, reporter.can_recover.then_some([1]));
            let handle = ethtool::command(devlink::REPORTER_GET)
                .text(devlink::BUS, bus.as_str())
                .text(devlink::DEVICE, device);
            optional(handle, devlink::PORT, port.map(u32::to_ne_bytes))
                .nest(devlink::REPORTER, fields)
                .message(22, 0)
        });
        self.0.insert(path(&Request::HealthReporters(device, bus)), Node::File(reply.collect()));
    }

    pub fn pause(&mut self, interface: &str, pause: Pause) {
        self.ethtool(interface, InterfaceQuery::Pause, |body| {
            body.put(ethtool::PAUSE_RX, [pause.receive.into()])
                .put(ethtool::PAUSE_TX, [pause.transmit.into()])
        });
    }

    pub fn fec(&mut self, interface: &str, fec: &Fec) {
        let active = ethtool::FEC_MODES.iter().find(|(_, name)| Some(*name) == fec.mode);
        let totals = [
            (ethtool::FEC_CORRECTED, fec.corrected_blocks),
            (ethtool::FEC_UNCORRECTABLE, fec.uncorrectable_blocks),
        ];
        let totals = totals
            .iter()
            .fold(Body::default(), |body, (kind, n)| optional(body, *kind, n.map(u64::to_ne_bytes)));
        self.ethtool(interface, InterfaceQuery::Fec, |body| {
            optional(body, ethtool::FEC_ACTIVE, active.map(|(bit, _)| bit.to_ne_bytes()))
                .nest(ethtool::FEC_STATS, totals)
        });
    }

    /// Records the spans that the decoder reads of `memory`. A page that it lacks is refused, as drivers do.
    pub fn module(&mut self, interface: &str, memory: &Memory) {
        const EINVAL: i32 = 22;
        let mut record = |request: &Request| {
            if let Request::Interface(_, query @ InterfaceQuery::Module(span)) = *request {
                match memory.get(&(span.i2c_address, span.page)) {
                    Some(page) => self.ethtool(interface, query, |body| {
                        body.put(ethtool::MODULE_DATA, &page[span.offset.into()..][..span.length.into()])
                    }),
                    None => self.refuse(*request, EINVAL),
                }
            }
            self.ask(request)
        };
        // A module that cannot be decoded is recorded as far as the decoder gets.
        crate::transceiver::transceiver(&mut record, interface).ok();
    }

    /// A QSFP28 module. Without measures it is a passive copper cable.
    pub fn transceiver(&mut self, interface: &str, module: &Transceiver) {
        let (mut base, mut thresholds) = ([0; 256], [0; 256]);
        (base[0], base[147], base[220]) = (0x11, if module.measures.is_empty() { 0xa0 } else { 0 }, 0x3c);
        for (at, text) in [(148, &module.vendor), (168, &module.part), (196, &module.serial)] {
            base[at..at + 16].copy_from_slice(&format!("{text:16}").as_bytes()[..16]);
        }
        for (quantity, (at, _), limits_at) in QSFP_LAYOUT {
            let Some(measure) = module.measure(quantity) else { continue };
            let write = |page: &mut [u8], values: &[f64]| {
                for (word, value) in page.as_chunks_mut().0.iter_mut().zip(values) {
                    *word = ((value * steps_per_unit(quantity)).round() as i32 as u16).to_be_bytes();
                }
            };
            write(&mut base[at..], &measure.values);
            if let Some(l) = measure.limits {
                write(
                    &mut thresholds[limits_at..],
                    &[l.high_alarm, l.low_alarm, l.high_warning, l.low_warning],
                );
            }
        }
        self.module(interface, &Memory::from([((0x50, 0), base), ((0x50, 3), thresholds)]));
    }
}
