//! The generic netlink family `ethtool`. The numbers are those of `linux/ethtool_netlink.h`.

use std::io;

use fabricwatch_model::ethernet::{Fec, LinkModes, Pause};
use fabricwatch_model::health::LinkDownReason;

use crate::netlink::{self, Attributes, Body, Query};
use crate::{InterfaceQuery, KernelQuery, Request, Span, malformed};

pub(crate) const MODES_OURS: u16 = 3;
pub(crate) const MODES_PEER: u16 = 4;
pub(crate) const BITS: u16 = 3;
pub(crate) const BIT: u16 = 1;
pub(crate) const BIT_NAME: u16 = 2;
pub(crate) const BIT_VALUE: u16 = 3;
pub(crate) const LINK_EXT_STATE: u16 = 5;
pub(crate) const LINK_EXT_SUBSTATE: u16 = 6;
pub(crate) const PAUSE_RX: u16 = 3;
pub(crate) const PAUSE_TX: u16 = 4;
pub(crate) const FEC_ACTIVE: u16 = 4;
pub(crate) const FEC_STATS: u16 = 5;
pub(crate) const FEC_CORRECTED: u16 = 2;
pub(crate) const FEC_UNCORRECTABLE: u16 = 3;
pub(crate) const MODULE_DATA: u16 = 7;

const ENXIO: i32 = 6;
/// FEC modes are bits in the table of link modes.
pub(crate) const FEC_MODES: [(u32, &str); 4] = [(49, "off"), (50, "rs"), (51, "baser"), (74, "llrs")];

/// `struct genlmsghdr`.
pub(crate) fn command(command: u8) -> Body {
    Body::after(&[command, 1, 0, 0])
}

/// Asks the controller for the message type of a generic family.
pub fn family_query(name: &str) -> Query {
    const CONTROLLER: u16 = 16;
    const GET_FAMILY: u8 = 3;
    const FAMILY_NAME: u16 = 2;
    command(GET_FAMILY).text(FAMILY_NAME, name).get(CONTROLLER)
}

pub fn family(reply: &[u8]) -> io::Result<u16> {
    const FAMILY_ID: u16 = 1;
    netlink::only::<4>(reply)?.1.u16(FAMILY_ID).ok_or_else(|| malformed("no family"))
}

/// None for a query that is not of this family.
pub fn query(family: u16, interface: &str, query: InterfaceQuery) -> Option<Query> {
    const WITH_STATISTICS: u32 = 4;
    let get = |code, flags| command(code).nest(1, Body::default().text(2, interface).u32(3, flags));
    let body = match query {
        InterfaceQuery::LinkModes => get(4, 0),
        InterfaceQuery::LinkState => get(6, 0),
        InterfaceQuery::Pause => get(21, 0),
        InterfaceQuery::Fec => get(29, WITH_STATISTICS),
        InterfaceQuery::Module(Span { i2c_address, page, offset, length }) => {
            get(31, 0).u32(2, offset.into()).u32(3, length.into()).put(4, [page]).put(6, [i2c_address])
        }
        _ => return None,
    };
    Some(body.get(family))
}

fn decode<T>(
    host: &mut dyn KernelQuery,
    interface: &str,
    query: InterfaceQuery,
    decode: impl FnOnce(Attributes) -> io::Result<T>,
) -> io::Result<T> {
    decode(netlink::only::<4>(&host.ask(&Request::Interface(interface, query))?)?.1)
}

/// Our own set lists the supported modes and flags the advertised ones. The peer's is a plain list.
pub fn link_modes(host: &mut dyn KernelQuery, interface: &str) -> io::Result<LinkModes> {
    decode(host, interface, InterfaceQuery::LinkModes, |reply| {
        let modes = |set, flagged: bool| -> io::Result<Vec<String>> {
            let bits = reply.nest(set)?.table(BITS, BIT)?;
            let wanted = bits.iter().filter(|bit| !flagged || bit.bytes(BIT_VALUE).is_some());
            // The same table holds port types, pause and FEC abilities.
            let names = wanted.filter_map(|bit| bit.text(BIT_NAME));
            Ok(names.filter(|name| name.contains('/') && LinkModes::speed(name).is_some()).collect())
        };
        Ok(LinkModes {
            supported: modes(MODES_OURS, false)?,
            advertised: modes(MODES_OURS, true)?,
            peer: modes(MODES_PEER, false)?,
        })
    })
}

/// None while there is a link, and from a driver that gives no reason.
pub fn link_down_reason(host: &mut dyn KernelQuery, interface: &str) -> io::Result<Option<LinkDownReason>> {
    decode(host, interface, InterfaceQuery::LinkState, |reply| {
        let detail = reply.u8(LINK_EXT_SUBSTATE).unwrap_or_default();
        Ok(reply.u8(LINK_EXT_STATE).map(|state| LinkDownReason { state, detail }))
    })
}

pub fn pause(host: &mut dyn KernelQuery, interface: &str) -> io::Result<Pause> {
    decode(host, interface, InterfaceQuery::Pause, |reply| {
        let on = |kind| reply.u8(kind).map(|flag| flag != 0).ok_or_else(|| malformed("no pause setting"));
        Ok(Pause { receive: on(PAUSE_RX)?, transmit: on(PAUSE_TX)? })
    })
}

/// Each statistic is an array that starts with the total, and is empty if the driver lacks it.
pub fn fec(host: &mut dyn KernelQuery, interface: &str) -> io::Result<Fec> {
    decode(host, interface, InterfaceQuery::Fec, |reply| {
        let statistics = reply.nest(FEC_STATS)?;
        let mode = FEC_MODES.iter().find(|(bit, _)| Some(*bit) == reply.u32(FEC_ACTIVE));
        Ok(Fec {
            mode: mode.map(|(_, name)| *name),
            corrected_blocks: statistics.u64(FEC_CORRECTED),
            uncorrectable_blocks: statistics.u64(FEC_UNCORRECTABLE),
        })
    })
}

/// Exactly the bytes of `span`.
pub(crate) fn module(host: &mut dyn KernelQuery, interface: &str, span: Span) -> io::Result<Vec<u8>> {
    decode(host, interface, InterfaceQuery::Module(span), |reply| {
        // mlx5 answers for an empty cage with success and no bytes, where other drivers give an error.
        if reply.bytes(MODULE_DATA).is_some_and(<[u8]>::is_empty) {
            return Err(io::Error::from_raw_os_error(ENXIO));
        }
        let data = reply.bytes(MODULE_DATA).filter(|data| data.len() == usize::from(span.length));
        data.map(<[u8]>::to_vec).ok_or_else(|| malformed("the module's page is cut short"))
    })
}
