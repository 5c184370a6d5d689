//! A port's datagram queue pairs. One receives, and each flow sends from another.
//!
//! Only an echo's header carries information, so all echoes share one buffer for their padding. That lets a queue deep
//! enough for a busy host fit into a locked-memory limit of 64 KiB.

use std::io;
use std::net::{IpAddr, Ipv6Addr};
use std::os::fd::{AsFd, BorrowedFd};
use std::sync::Arc;

use fabricwatch_sys::cm::{AddressVector, Channel, QueuePairState, Service};
use fabricwatch_sys::queues::{
    Address, DATAGRAM_KEY, Domain, Grant, Origin, Pair, Queues, ROUTING_HEADER, Work,
};
use fabricwatch_wire::echo::{Echo, FLOWS, HEAD, LARGEST};

pub const RECEIVES: usize = 128;
const SENDS: usize = 32;
const RECEIVE_BYTES: usize = ROUTING_HEADER + HEAD;
/// The memory holds, in order: received headers, headers to send, zeros to send as padding, and received padding.
const SENT_AT: usize = RECEIVES * RECEIVE_BYTES;
const ZEROS_AT: usize = SENT_AT + SENDS * HEAD;
const UNREAD_AT: usize = ZEROS_AT + LARGEST as usize;
const END: usize = UNREAD_AT + LARGEST as usize;

/// One address handle for each flow.
pub type Flows = Arc<Vec<Address>>;

/// On RoCE this blocks for a second if the peer does not answer ARP.
pub fn flows(domain: &Domain, path: AddressVector, dscp: u8) -> io::Result<Flows> {
    // mlx5 takes the UDP source port from the flow label, and rxe from the queue pair.
    let of_flow =
        |flow| AddressVector { flow_label: 0x7a1 * (u32::from(flow) + 1), traffic_class: dscp << 2, ..path };
    (0..FLOWS).map(|flow| domain.address(&of_flow(flow))).collect::<io::Result<_>>().map(Arc::new)
}

pub struct Datagram {
    pub header: [u8; ROUTING_HEADER],
    pub origin: Origin,
    pub head: Vec<u8>,
    pub length: usize,
}

impl Datagram {
    /// On RoCE, who sent it. None if it was not sent to `own`.
    pub fn source(&self, own: IpAddr) -> Option<IpAddr> {
        let gid = |at: usize| Some(Ipv6Addr::from(*self.header[at..].first_chunk::<16>()?).to_canonical());
        let version_4 = |at: usize| Some(IpAddr::from(*self.header[at..].first_chunk::<4>()?));
        // An IPv4 header is in the second half of the 40 bytes that are reserved for the routing header.
        if gid(24) == Some(own) { gid(8) } else { version_4(32).filter(|_| version_4(36) == Some(own)) }
    }
}

pub struct Socket {
    queues: Queues,
    receiver: Pair,
    senders: Vec<Pair>,
    /// The queue pair of each send under way, and its address handle, which must last until the completion.
    sending: [Option<(Pair, Flows)>; SENDS],
    port: u8,
    partition: u16,
    pub domain: Domain,
    pub mtu: u32,
}

impl Socket {
    /// `address` chooses the InfiniBand partition.
    pub fn open(device: &str, port: u8, address: IpAddr) -> io::Result<Self> {
        let domain = Domain::open(device)?;
        let limits = domain.device().query()?;
        let mtu =
            limits.ports.get(&port.into()).ok_or_else(|| io::Error::other("the port has no MTU"))?.active_mtu;
        let id = Channel::open()?.create(Service::Datagram)?;
        id.bind((address, 0).into())?;
        let partition = id.queue_pair_attributes(QueuePairState::Init)?.pkey_index;

        let mut queues = Queues::new(&domain, END, Grant::Nothing, (RECEIVES + SENDS) as u32)?;
        let receiver = queues.add_datagram(port, partition, 0, RECEIVES as u32)?;
        let mut add_sender = || queues.add_datagram(port, partition, SENDS as u32, 0);
        let mut senders = vec![add_sender()?];
        // Adapters lock each queue pair in memory. Where the limit is low, flows share those that fit.
        senders.extend((1..FLOWS).map_while(|_| add_sender().ok()));
        let mut socket =
            Self { queues, receiver, senders, sending: Default::default(), port, partition, domain, mtu };
        (0..RECEIVES).try_for_each(|slot| socket.expect(slot))?;
        Ok(socket)
    }

    pub fn queue_pair(&self) -> u32 {
        self.receiver.0
    }

    fn expect(&mut self, slot: usize) -> io::Result<()> {
        let pieces = [slot * RECEIVE_BYTES..(slot + 1) * RECEIVE_BYTES, UNREAD_AT..END];
        self.queues.post_split(self.receiver, slot as u64, pieces, Work::Receive)
    }

    pub fn send(&mut self, to: &Flows, queue_pair: u32, echo: &Echo) -> io::Result<()> {
        // The adapter would drop an echo above the MTU without any error.
        if echo.kind.bytes > self.mtu {
            return Err(io::Error::other(format!(
                "{} bytes is more than the RDMA MTU, {}",
                echo.kind.bytes, self.mtu
            )));
        }
        let slot = self.sending.iter().position(Option::is_none).ok_or(io::ErrorKind::WouldBlock)?;
        let (head, flow) = (SENT_AT + slot * HEAD, usize::from(echo.kind.flow));
        let sender = self.senders[flow % self.senders.len()];
        self.queues.store(head, &echo.encode());
        let pieces = [head..head + HEAD, ZEROS_AT..ZEROS_AT + echo.kind.bytes as usize - HEAD];
        let work = Work::Datagram { to: &to[flow], pair: queue_pair, key: DATAGRAM_KEY };
        self.queues.post_split(sender, (RECEIVES + slot) as u64, pieces, work)?;
        self.sending[slot] = Some((sender, to.clone()));
        Ok(())
    }

    /// Does not wait. After an error the socket is of no more use.
    pub fn receive(&mut self) -> io::Result<Option<Datagram>> {
        while let Some(completion) = self.queues.poll()? {
            let slot = completion.id as usize;
            if let Some(sent) = slot.checked_sub(RECEIVES) {
                if let Some((sender, _)) = self.sending[sent].take().filter(|_| completion.outcome.is_err()) {
                    self.replace(sender)?;
                }
                continue;
            }
            completion.outcome.map_err(io::Error::other)?;
            let mut header = self.queues.load(slot * RECEIVE_BYTES..(slot + 1) * RECEIVE_BYTES);
            self.expect(slot)?;
            let length = completion.bytes.saturating_sub(ROUTING_HEADER);
            let head = header.split_off(ROUTING_HEADER);
            let header = header.try_into().expect("the rest was split off");
            return Ok(Some(Datagram { header, origin: completion.origin, head, length }));
        }
        Ok(None)
    }

    /// rxe breaks a queue pair when the interface drops one of its packets, which for us is just a lost echo. All other
    /// sends on that pair fail too, and the pair is replaced when the last of them has completed.
    fn replace(&mut self, broken: Pair) -> io::Result<()> {
        let is_drained = self.sending.iter().flatten().all(|(sender, _)| *sender != broken);
        if let Some(sender) = self.senders.iter_mut().find(|sender| is_drained && **sender == broken) {
            self.queues.remove(broken);
            *sender = self.queues.add_datagram(self.port, self.partition, SENDS as u32, 0)?;
        }
        Ok(())
    }
}

impl AsFd for Socket {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.queues.as_fd()
    }
}
