//! A port's test of itself. The data crosses PCIe in both directions, and never the cable.

use std::io;
use std::net::IpAddr;

use fabricwatch_model::view::PortView;
use fabricwatch_sys::cm::{AddressVector, QueuePairAttributes, QueuePairState};
use fabricwatch_sys::queues::Pair;

use super::stream::{DEPTH, Stream};
use super::{Error, Measurement, Operation, Progress, READS, Server, grant_for, largest_queues, to_peer};
use crate::connection::{self, ACK_TIMEOUT, Connection, RemovalCheck};
use crate::knock::{self, Way};

/// Only iWARP needs `address`, which is one of the port's own.
pub fn loopback(
    view: PortView,
    address: Option<IpAddr>,
    operation: Operation,
    progress: &mut dyn FnMut(Progress),
) -> Result<Measurement, Error> {
    let domain = connection::open(&view.device.name)?;
    if !view.is_infiniband() && !view.is_roce() {
        drop(domain);
        // iWARP connects queue pairs only through a listener.
        let own = address.ok_or_else(|| io::Error::other("an iWARP port needs an IP address"))?;
        let server = Server::listen((own, 0).into())?;
        server.allow(&[own]);
        let itself = Way::find(Some(own), server.address(), 0)
            .and_then(|way| Connection::resolve(&way, server.address().port()))
            .map_err(|failure| match failure {
                knock::Failure::Local(error) => error,
                _ => io::Error::other(format!("the port has no route to its own address, {own}")),
            })?;
        return Ok(to_peer(&itself, operation, progress)?.0);
    }
    let presence = RemovalCheck::of(&view.device.name);
    let path = path_to_itself(view)?;
    let port = domain.device().query()?.ports.get(&view.port.number).copied();
    let mtu = port.ok_or_else(|| io::Error::other("verbs give no MTU for this port"))?.active_mtu;
    let (mut queues, room, (near, far)) =
        largest_queues(&domain, grant_for(operation), DEPTH + 3, |queues| {
            Ok((queues.add_reliable(DEPTH, 1)?, queues.add_reliable(1, 1)?))
        })?;
    for (pair, peer) in [(near, far), (far, near)] {
        steps(path, mtu, peer).iter().try_for_each(|step| queues.change(pair, step))?;
    }
    let remote = queues.remote();
    Stream { queues: &mut queues, pair: near, presence: &presence, operation, remote, room }.measure(progress)
}

/// By LID on InfiniBand, so that a port without IPoIB can be tested too.
fn path_to_itself(view: PortView) -> io::Result<AddressVector> {
    let path = AddressVector { port: view.port.number as u8, ..AddressVector::default() };
    if view.is_infiniband() {
        let lid = view.port.lid.value().and_then(|lid| u16::try_from(lid).ok()).filter(|lid| *lid != 0);
        let destination_lid = lid.ok_or_else(|| io::Error::other("the port has no LID"))?;
        return Ok(AddressVector { destination_lid, ..path });
    }
    let gids = view.port.gids.get().into_iter().flatten().filter(|gid| gid.index <= u8::MAX.into());
    let gid = gids.max_by_key(|gid| (gid.address().map(|address| address.is_ipv4()), gid.roce_version));
    let gid = gid.ok_or_else(|| io::Error::other("the port has no GID: give its interface an IP address"))?;
    Ok(AddressVector {
        destination_gid: gid.gid.octets(),
        source_gid_index: gid.index as u8,
        hop_limit: 64,
        is_global: true,
        ..path
    })
}

/// What the connection manager would ask for. The masks are of `ibv_qp_attr_mask`.
fn steps(address: AddressVector, mtu: u32, peer: Pair) -> [QueuePairAttributes; 3] {
    let all = QueuePairAttributes {
        path_mtu: (mtu / 128).ilog2(),
        dest_qp_num: peer.0,
        // `Queues::change` reduces this to what the queues' `Grant` allows.
        qp_access_flags: u32::MAX,
        address,
        max_rd_atomic: READS,
        max_dest_rd_atomic: READS,
        min_rnr_timer: 12,
        port_num: address.port,
        timeout: ACK_TIMEOUT,
        retry_cnt: 7,
        rnr_retry: 7,
        ..QueuePairAttributes::default()
    };
    let step = |state: QueuePairState, bits: &[u32]| QueuePairAttributes {
        qp_state: state as u32,
        mask: bits.iter().fold(1, |mask, bit| mask | (1 << bit)),
        ..all
    };
    [
        // Access, P_Key index and port.
        step(QueuePairState::Init, &[3, 4, 5]),
        // Address, MTU, receive PSN, RNR timer, reads served, and the peer's number.
        step(QueuePairState::ReadyToReceive, &[7, 8, 12, 15, 17, 20]),
        // Timeout, retries, RNR retries, reads issued, and send PSN.
        step(QueuePairState::ReadyToSend, &[9, 10, 11, 13, 16]),
    ]
}
