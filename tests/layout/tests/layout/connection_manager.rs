//! `rdma/rdma_user_cm.h`

use std::mem::offset_of;
use std::net::{Ipv6Addr, SocketAddr, SocketAddrV6};
use std::time::Duration;

use fabricwatch_layout::c;
use fabricwatch_wire::rdma_cm::*;

use crate::padded;

const ID: u32 = 0x0a0b_0c0d;
/// Where the kernel is to put its reply.
const POINTER: u64 = 0x1112_1314_1516_1718;

/// A key, and the number that the kernel sees.
fn key(service: Service) -> (Key, u64) {
    (Key::new(20, service), 42 + u64::from(service == Service::Datagram))
}

fn ipv4() -> (SocketAddr, Vec<u8>) {
    let bytes = bytes!(sockaddr_in {
        sin_family: c::AF_INET as u16,
        sin_port: 19850u16.to_be(),
        sin_addr: [192, 0, 2, 1],
    });
    (([192, 0, 2, 1], 19850).into(), padded(&bytes, size_of::<c::sockaddr_in6>()))
}

fn ipv6() -> (SocketAddr, Vec<u8>) {
    let address = Ipv6Addr::new(0xfe80, 0, 0, 0, 1, 2, 3, 4);
    let bytes = bytes!(sockaddr_in6 {
        sin6_family: c::AF_INET6 as u16,
        sin6_port: 20049u16.to_be(),
        sin6_addr: address.octets(),
        sin6_scope_id: 7u32,
    });
    (SocketAddrV6::new(address, 20049, 0, 7).into(), bytes)
}

fn private_data() -> Vec<u8> {
    padded(b"hello", c::RDMA_MAX_PRIVATE_DATA as usize)
}

fn parameters() -> (Parameters, Vec<u8>) {
    let ours = Parameters {
        queue_pair: 101,
        qkey: 102,
        private_data: b"hello".into(),
        responder_resources: 103,
        initiator_depth: 104,
        retries: 105,
        not_ready_retries: 106,
    };
    let theirs = bytes!(rdma_ucm_conn_param {
        qp_num: 101u32,
        qkey: 102u32,
        private_data: private_data(),
        private_data_len: 5u8,
        responder_resources: 103u8,
        initiator_depth: 104u8,
        retry_count: 105u8,
        rnr_retry_count: 106u8,
        flow_control: 1u8,
        valid: 1u8,
    });
    (ours, theirs)
}

fn address_vector() -> (AddressVector, Vec<u8>) {
    let ours = AddressVector {
        destination_gid: [50; 16],
        flow_label: 51,
        source_gid_index: 52,
        hop_limit: 53,
        traffic_class: 54,
        destination_lid: 55,
        service_level: 56,
        source_path_bits: 57,
        static_rate: 58,
        is_global: true,
        port: 59,
    };
    let route = bytes!(ib_uverbs_global_route {
        dgid: [50; 16],
        flow_label: 51u32,
        sgid_index: 52u8,
        hop_limit: 53u8,
        traffic_class: 54u8,
    });
    let theirs = bytes!(ib_uverbs_ah_attr {
        grh: route,
        dlid: 55u16,
        sl: 56u8,
        src_path_bits: 57u8,
        static_rate: 58u8,
        is_global: 1u8,
        port_num: 59u8,
    });
    (ours, theirs)
}

#[track_caller]
fn assert_command(command: Command, number: u32, body: &[u8], reply_bytes: usize) {
    assert_eq!(command.buffer().len(), reply_bytes);
    let header = bytes!(rdma_ucm_cmd_hdr { cmd: number, in_: body.len() as u16, out: reply_bytes as u16 });
    assert_eq!(command.encode(ID, POINTER, reply_bytes as u16).unwrap(), [&header, body].concat());
}

#[test]
fn commands_for_an_id_and_its_addresses() {
    for (service, ports, queue_pair) in
        [(Service::Datagram, c::RDMA_PS_UDP, 4u8), (Service::Connected, c::RDMA_PS_TCP, 2)]
    {
        let (key, uid) = key(service);
        let body =
            bytes!(rdma_ucm_create_id { uid: uid, response: POINTER, ps: ports as u16, qp_type: queue_pair });
        let reply_bytes = size_of::<c::rdma_ucm_create_id_resp>();
        assert_command(Command::Create(key), c::RDMA_USER_CM_CMD_CREATE_ID, &body, reply_bytes);
    }
    assert_eq!(created_id(&bytes!(rdma_ucm_create_id_resp { id: ID })), ID);

    let body = bytes!(rdma_ucm_destroy_id { response: POINTER, id: ID });
    assert_command(
        Command::Destroy,
        c::RDMA_USER_CM_CMD_DESTROY_ID,
        &body,
        size_of::<c::rdma_ucm_destroy_id_resp>(),
    );

    let body = bytes!(rdma_ucm_bind_ip { addr: ipv4().1, id: ID });
    assert_command(Command::Bind(ipv4().0), c::RDMA_USER_CM_CMD_BIND_IP, &body, 0);

    let timeout = Duration::from_secs(2);
    let resolve = Command::ResolveAddress { source: Some(ipv4().0), destination: ipv6().0, timeout };
    let body =
        bytes!(rdma_ucm_resolve_ip { src_addr: ipv4().1, dst_addr: ipv6().1, id: ID, timeout_ms: 2000u32 });
    assert_command(resolve, c::RDMA_USER_CM_CMD_RESOLVE_IP, &body, 0);

    let body = bytes!(rdma_ucm_resolve_route { id: ID, timeout_ms: 2000u32 });
    assert_command(Command::ResolveRoute { timeout }, c::RDMA_USER_CM_CMD_RESOLVE_ROUTE, &body, 0);

    let body = bytes!(rdma_ucm_query { response: POINTER, id: ID });
    let reply_bytes = size_of::<c::rdma_ucm_query_route_resp>();
    assert_command(Command::QueryRoute, c::RDMA_USER_CM_CMD_QUERY_ROUTE, &body, reply_bytes);

    for (setting, name) in [
        (Setting::TypeOfService(9), c::RDMA_OPTION_ID_TOS),
        (Setting::AckTimeout(9), c::RDMA_OPTION_ID_ACK_TIMEOUT),
    ] {
        let body = bytes!(rdma_ucm_set_option {
            optval: POINTER,
            id: ID,
            level: c::RDMA_OPTION_ID,
            optname: name,
            optlen: 1u32,
        });
        assert_command(Command::Set(setting), c::RDMA_USER_CM_CMD_SET_OPTION, &body, 1);
    }
}

#[test]
fn commands_for_a_connection() {
    let ((ours, theirs), (key, uid)) = (parameters(), key(Service::Connected));

    // We leave out `ece`, a later addition at the end that the kernel does not insist on.
    let body = bytes!(rdma_ucm_connect { conn_param: theirs.clone(), id: ID });
    let body = &body[..offset_of!(c::rdma_ucm_connect, ece)];
    assert_command(Command::Connect(&ours), c::RDMA_USER_CM_CMD_CONNECT, body, 0);

    let end = offset_of!(c::rdma_ucm_accept, ece);
    let body = bytes!(rdma_ucm_accept { uid: uid, conn_param: theirs, id: ID });
    assert_command(Command::Accept(key, &ours), c::RDMA_USER_CM_CMD_ACCEPT, &body[..end], 0);
    let body = bytes!(rdma_ucm_accept { id: ID });
    assert_command(Command::Establish, c::RDMA_USER_CM_CMD_ACCEPT, &body[..end], 0);

    let body = bytes!(rdma_ucm_listen { id: ID, backlog: 9u32 });
    assert_command(Command::Listen { backlog: 9 }, c::RDMA_USER_CM_CMD_LISTEN, &body, 0);

    let body = bytes!(rdma_ucm_reject { id: ID, private_data_len: 5u8, private_data: private_data() });
    assert_command(Command::Reject(b"hello"), c::RDMA_USER_CM_CMD_REJECT, &body, 0);

    let body = bytes!(rdma_ucm_disconnect { id: ID });
    assert_command(Command::Disconnect, c::RDMA_USER_CM_CMD_DISCONNECT, &body, 0);

    let command = Command::QueuePairAttributes(QueuePairState::ReadyToSend);
    let body = bytes!(rdma_ucm_init_qp_attr { response: POINTER, id: ID, qp_state: c::IBV_QPS_RTS });
    assert_command(command, c::RDMA_USER_CM_CMD_INIT_QP_ATTR, &body, size_of::<c::ib_uverbs_qp_attr>());

    let body = bytes!(rdma_ucm_get_event { response: POINTER });
    assert_command(
        Command::NextEvent,
        c::RDMA_USER_CM_CMD_GET_EVENT,
        &body,
        size_of::<c::rdma_ucm_event_resp>(),
    );
}

#[test]
fn events() {
    let decode = |uid: u64, parameters: &[u8]| {
        let union = padded(parameters, size_of::<c::rdma_ucm_ud_param>());
        Event::decode(&bytes!(rdma_ucm_event_resp {
            uid: uid,
            id: ID,
            event: 9u32,
            status: -5,
            param: union
        }))
    };
    let event = |key, parameters, address| Event {
        key,
        id: ID,
        kind: EventKind::Established,
        status: -5,
        parameters,
        address,
    };

    let ((connected, uid), (ours, theirs)) = (key(Service::Connected), parameters());
    assert_eq!(decode(uid, &theirs), event(connected, ours, None));

    let (datagram, uid) = key(Service::Datagram);
    let theirs = bytes!(rdma_ucm_ud_param {
        qp_num: 101u32,
        qkey: 102u32,
        ah_attr: address_vector().1,
        private_data: private_data(),
        private_data_len: 5u8,
    });
    let ours =
        Parameters { queue_pair: 101, qkey: 102, private_data: b"hello".into(), ..Parameters::default() };
    assert_eq!(decode(uid, &theirs), event(datagram, ours, Some(address_vector().0)));
}

#[test]
fn queue_pair_attributes() {
    let reply = bytes!(ib_uverbs_qp_attr {
        qp_attr_mask: 1u32,
        qp_state: 2u32,
        path_mtu: 3u32,
        qkey: 4u32,
        rq_psn: 5u32,
        sq_psn: 6u32,
        dest_qp_num: 7u32,
        qp_access_flags: 8u32,
        ah_attr: address_vector().1,
        pkey_index: 9u16,
        max_rd_atomic: 10u8,
        max_dest_rd_atomic: 11u8,
        min_rnr_timer: 12u8,
        port_num: 13u8,
        timeout: 14u8,
        retry_cnt: 15u8,
        rnr_retry: 16u8,
    });
    let expected = QueuePairAttributes {
        mask: 1,
        qp_state: 2,
        path_mtu: 3,
        qkey: 4,
        rq_psn: 5,
        sq_psn: 6,
        dest_qp_num: 7,
        qp_access_flags: 8,
        address: address_vector().0,
        pkey_index: 9,
        max_rd_atomic: 10,
        max_dest_rd_atomic: 11,
        min_rnr_timer: 12,
        port_num: 13,
        timeout: 14,
        retry_cnt: 15,
        rnr_retry: 16,
    };
    assert_eq!(QueuePairAttributes::decode(&reply), expected);
}

#[test]
fn a_route() {
    let path = bytes!(ib_user_path_rec { dgid: [1; 16], sgid: [2; 16], mtu: 5u32 });
    let reply = bytes!(rdma_ucm_query_route_resp {
        node_guid: 3u64.to_be(),
        ib_route: padded(&path, 2 * path.len()),
        src_addr: ipv4().1,
        dst_addr: ipv6().1,
        port_num: 4u8,
        ibdev_index: 6u32,
    });
    let expected = Route {
        source: Some(ipv4().0),
        destination: Some(ipv6().0),
        source_gid: [2; 16],
        destination_gid: [1; 16],
        node_guid: 3,
        device_index: Some(6),
        port: 4,
        mtu: Some(4096),
    };
    assert_eq!(Route::decode(&reply), expected);
}
