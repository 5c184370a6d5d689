//! The fixed headers of netlink messages, and the structures inside their attributes.

use std::net::Ipv4Addr;

use fabricwatch_layout::c;
use fabricwatch_wire::netlink::Query;
use fabricwatch_wire::{InterfaceQuery, Request, dcb, ethtool, link, route};

use crate::padded;

const FROM: Ipv4Addr = Ipv4Addr::new(192, 0, 2, 1);
const TO: Ipv4Addr = Ipv4Addr::new(192, 0, 2, 2);

fn attribute(kind: u32, value: &[u8]) -> Vec<u8> {
    let length = size_of::<c::nlattr>() + value.len();
    let header = bytes!(nlattr { nla_len: length as u16, nla_type: kind as u16 });
    padded(&[&header, value].concat(), length.next_multiple_of(4))
}

fn message(kind: u32, parts: &[Vec<u8>]) -> Vec<u8> {
    let payload = parts.concat();
    let length = size_of::<c::nlmsghdr>() + payload.len();
    [bytes!(nlmsghdr { nlmsg_len: length as u32, nlmsg_type: kind as u16 }), payload].concat()
}

#[track_caller]
fn assert_query(query: Query, kind: u32, parts: &[Vec<u8>]) {
    let mut bytes = query.bytes;
    bytes[std::mem::offset_of!(c::nlmsghdr, nlmsg_flags)..][..2].fill(0);
    assert_eq!(bytes, message(kind, parts));
}

#[test]
fn a_link_and_its_addresses() {
    let header = bytes!(ifinfomsg { ifi_index: 70_000 });
    assert_query(link::link_query(70_000), c::RTM_GETLINK, std::slice::from_ref(&header));
    assert_query(
        link::addresses_query(70_000),
        c::RTM_GETADDR,
        &[bytes!(ifaddrmsg { ifa_index: 70_000u32 })],
    );

    let address = |scope: u8, address: Ipv4Addr| {
        let header = bytes!(ifaddrmsg { ifa_prefixlen: 24u8, ifa_scope: scope, ifa_index: 70_000u32 });
        message(c::RTM_NEWADDR, &[header, attribute(c::IFA_LOCAL, &address.octets())])
    };
    let mut host = |request: &Request| match request {
        Request::Interface(_, InterfaceQuery::Link) => {
            Ok(message(c::RTM_NEWLINK, std::slice::from_ref(&header)))
        }
        _ => Ok([address(libc::RT_SCOPE_UNIVERSE, FROM), address(libc::RT_SCOPE_LINK, TO)].concat()),
    };
    assert_eq!(link::networks(&mut host, "ib0").unwrap(), ["192.0.2.1/24".parse().unwrap()]);
}

#[test]
fn a_route_and_its_next_hops() {
    let header = bytes!(rtmsg {
        rtm_family: c::AF_INET as u8,
        rtm_dst_len: 32u8,
        rtm_src_len: 32u8,
        rtm_flags: c::RTM_F_FIB_MATCH,
    });
    let parts = [
        header.clone(),
        attribute(c::RTA_DST, &TO.octets()),
        attribute(c::RTA_SRC, &FROM.octets()),
        attribute(c::RTA_OIF, &9u32.to_ne_bytes()),
    ];
    assert_query(route::query(FROM, TO, Some(9)), c::RTM_GETROUTE, &parts);

    let hop =
        |index: i32| bytes!(rtnexthop { rtnh_len: size_of::<c::rtnexthop>() as u16, rtnh_ifindex: index });
    let reply = message(c::RTM_NEWROUTE, &[header, attribute(c::RTA_MULTIPATH, &[hop(3), hop(4)].concat())]);
    let mut host = |_: &Request| Ok(reply.clone());
    assert_eq!(route::leaves_by(&mut host, "ib0", FROM, TO, None).unwrap(), [3, 4]);
}

#[test]
fn data_center_bridging() {
    let header = bytes!(dcbmsg { cmd: c::DCB_CMD_IEEE_GET as u8 });
    assert_query(
        dcb::query("eth0"),
        c::RTM_GETDCB,
        &[header.clone(), attribute(c::DCB_ATTR_IFNAME, b"eth0\0")],
    );

    let application =
        bytes!(dcb_app { selector: c::IEEE_8021QAZ_APP_SEL_DSCP as u8, priority: 3u8, protocol: 26u16 });
    let settings = [
        attribute(c::DCB_ATTR_IEEE_ETS, &bytes!(ieee_ets { tc_tx_bw: [12; 8], prio_tc: [7; 8] })),
        attribute(c::DCB_ATTR_IEEE_PFC, &bytes!(ieee_pfc { pfc_en: 0b1_0000u8 })),
        attribute(c::DCB_ATTR_IEEE_APP_TABLE, &attribute(c::DCB_ATTR_IEEE_APP, &application)),
    ];
    let reply = message(c::RTM_GETDCB, &[header, attribute(c::DCB_ATTR_IEEE, &settings.concat())]);
    let found = dcb::dcb(&mut |_: &Request| Ok(reply.clone()), "eth0").unwrap();
    assert_eq!((found.shares, found.classes), (Some([12; 8]), Some([7; 8])));
    assert_eq!((found.pfc, found.dscp), (Some(vec![4]), [(26, 3)].into()));
}

#[test]
fn a_generic_family() {
    let header = bytes!(genlmsghdr { cmd: c::CTRL_CMD_GETFAMILY as u8, version: 1u8 });
    let parts = [header.clone(), attribute(c::CTRL_ATTR_FAMILY_NAME, b"ethtool\0")];
    let controller = libc::GENL_ID_CTRL as u32;
    assert_query(ethtool::family_query("ethtool"), controller, &parts);

    let reply = message(controller, &[header, attribute(c::CTRL_ATTR_FAMILY_ID, &21u16.to_ne_bytes())]);
    assert_eq!(ethtool::family(&reply).unwrap(), 21);
}
