//! The commands and replies of `/dev/infiniband/rdma_cm`, as `rdma/rdma_user_cm.h` lays them out.

use std::io;
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr, SocketAddrV6};
use std::time::Duration;

mod replies;

pub use replies::{AddressVector, Event, EventKind, QueuePairAttributes, Route};

/// The room in a command. What a packet carries is less: see [`Service::request_bytes`].
const PRIVATE_DATA_BYTES: usize = 256;
const SOCKET_ADDRESS_BYTES: usize = 28;
const AF_INET: u16 = 2;
const AF_INET6: u16 = 10;

/// Each has port numbers of its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Service {
    /// `RDMA_PS_UDP`: one request and one reply (SIDR), which names a UD queue pair. iWARP lacks it.
    Datagram,
    /// `RDMA_PS_TCP`: a connection of two RC queue pairs. On iWARP the port numbers are TCP's.
    Connected,
}

impl Service {
    /// The private data that a request carries on InfiniBand and RoCE. Less is padded with zeros.
    pub const fn request_bytes(self) -> usize {
        match self {
            Self::Datagram => 180,
            Self::Connected => 56,
        }
    }

    /// The private data that an acceptance carries.
    pub const fn reply_bytes(self) -> usize {
        match self {
            Self::Datagram => 136,
            Self::Connected => 196,
        }
    }
}

/// Our own name for an id, which the kernel repeats in its events. Unlike the kernel's, it is never used again.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Key(u64);

impl Key {
    /// The key holds the service because an event's layout depends on it. An id whose key is 0 gets no events.
    pub fn new(serial: u64, service: Service) -> Self {
        Self(((serial + 1) << 1) | u64::from(service == Service::Datagram))
    }

    pub fn service(self) -> Service {
        if self.0 & 1 == 1 { Service::Datagram } else { Service::Connected }
    }
}

/// What one end tells the other when it connects or accepts. Datagrams use only the first three.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Parameters {
    /// For a connection this must be a real queue pair of ours: with an invented number, the peer would disconnect
    /// whoever really has it.
    pub queue_pair: u32,
    /// Zero stands for the kernel's own, [`DATAGRAM_QKEY`].
    pub qkey: u32,
    pub private_data: Vec<u8>,
    /// How many reads this end serves at a time. In an event, how many the far end wants to be served.
    pub responder_resources: u8,
    /// How many reads this end issues at a time.
    pub initiator_depth: u8,
    pub retries: u8,
    /// Retries while the receiver has no buffer. Seven means for ever.
    pub not_ready_retries: u8,
}

/// `RDMA_UDP_QKEY`. The client's kernel turns a reply with any other key into an address error.
pub const DATAGRAM_QKEY: u32 = 0x0123_4567;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum QueuePairState {
    Init = 1,
    ReadyToReceive = 2,
    ReadyToSend = 3,
}

/// The options of an id. Those for the path must be set before the route is resolved.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Setting {
    /// The IP header's byte: DSCP times four.
    TypeOfService(u8),
    /// 4.096 µs times two to this power.
    AckTimeout(u8),
}

#[derive(Clone, Copy, Debug)]
pub enum Command<'a> {
    Create(Key),
    Destroy,
    Bind(SocketAddr),
    ResolveAddress {
        source: Option<SocketAddr>,
        destination: SocketAddr,
        timeout: Duration,
    },
    ResolveRoute {
        timeout: Duration,
    },
    QueryRoute,
    Connect(&'a Parameters),
    Listen {
        backlog: u32,
    },
    Accept(Key, &'a Parameters),
    /// The client's final step, once its queue pair is ready.
    Establish,
    Reject(&'a [u8]),
    Disconnect,
    QueuePairAttributes(QueuePairState),
    NextEvent,
    Set(Setting),
}

impl Command<'_> {
    /// The memory that the command points to: zeros for the kernel to fill, or a setting's value for it to read.
    pub fn buffer(&self) -> Vec<u8> {
        match *self {
            Self::Create(_) | Self::Destroy => vec![0; 4],
            Self::QueryRoute => Route::blank(),
            Self::QueuePairAttributes(_) => vec![0; QueuePairAttributes::BYTES],
            Self::NextEvent => vec![0; Event::BYTES],
            Self::Set(Setting::TypeOfService(value) | Setting::AckTimeout(value)) => vec![value],
            _ => Vec::new(),
        }
    }

    /// What to write to the device. `address` and `length` are those of [`Self::buffer`].
    pub fn encode(&self, id: u32, address: u64, length: u16) -> io::Result<Vec<u8>> {
        let (id, pointer, zero) = (&id.to_ne_bytes()[..], &address.to_ne_bytes()[..], &[0; 4][..]);
        let word = u32::to_ne_bytes;
        let millis = |time: Duration| word(time.as_millis().clamp(1, i32::MAX as u128) as u32);
        let (number, body) = match *self {
            Self::Create(key) => {
                let (ports, queue_pair_type): (u16, u8) = match key.service() {
                    Service::Datagram => (0x0111, 4),
                    Service::Connected => (0x0106, 2),
                };
                (
                    0,
                    [&key.0.to_ne_bytes(), pointer, &ports.to_ne_bytes(), &[queue_pair_type, 0], zero]
                        .concat(),
                )
            }
            Self::Destroy => (1, [pointer, id, zero].concat()),
            Self::Bind(own) => (2, [zero, zero, &socket_address(Some(own)), id].concat()),
            Self::ResolveAddress { source, destination, timeout } => (
                3,
                [&socket_address(source), &socket_address(Some(destination)), id, &millis(timeout)].concat(),
            ),
            Self::ResolveRoute { timeout } => (4, [id, &millis(timeout)].concat()),
            Self::QueryRoute => (5, [pointer, id, zero].concat()),
            Self::Connect(own) => (6, [&own.encode()?, id, zero].concat()),
            Self::Listen { backlog } => (7, [id, &word(backlog)].concat()),
            Self::Accept(key, own) => (8, [&key.0.to_ne_bytes(), &own.encode()?[..], id, zero].concat()),
            Self::Establish => (8, [&[0; 280], id, zero].concat()),
            Self::Reject(data) => (9, [id, &[data.len() as u8, 0, 0, 0], &private_data(data)?].concat()),
            Self::Disconnect => (10, id.to_vec()),
            Self::QueuePairAttributes(state) => (11, [pointer, id, &word(state as u32)].concat()),
            Self::NextEvent => (12, pointer.to_vec()),
            Self::Set(setting) => {
                let name = match setting {
                    Setting::TypeOfService(_) => 0,
                    Setting::AckTimeout(_) => 3,
                };
                (14, [pointer, id, zero, &word(name), &word(length.into())].concat())
            }
        };
        Ok([&word(number), &(body.len() as u16).to_ne_bytes()[..], &length.to_ne_bytes(), &body].concat())
    }
}

impl Parameters {
    fn encode(&self) -> io::Result<Vec<u8>> {
        let (shared_queue, flow_control, valid) = (0, 1, 1);
        let tail = [
            self.private_data.len() as u8,
            shared_queue,
            self.responder_resources,
            self.initiator_depth,
            flow_control,
            self.retries,
            self.not_ready_retries,
            valid,
        ];
        let data = private_data(&self.private_data)?;
        Ok([&self.queue_pair.to_ne_bytes()[..], &self.qkey.to_ne_bytes(), &data, &tail].concat())
    }
}

fn private_data(data: &[u8]) -> io::Result<[u8; PRIVATE_DATA_BYTES]> {
    if data.len() > usize::from(u8::MAX) {
        return Err(io::Error::new(io::ErrorKind::InvalidInput, "too much private data"));
    }
    let mut padded = [0; PRIVATE_DATA_BYTES];
    padded[..data.len()].copy_from_slice(data);
    Ok(padded)
}

fn socket_address(address: Option<SocketAddr>) -> [u8; SOCKET_ADDRESS_BYTES] {
    let mut bytes = [0; SOCKET_ADDRESS_BYTES];
    let Some(address) = address else { return bytes };
    bytes[..2].copy_from_slice(&if address.is_ipv4() { AF_INET } else { AF_INET6 }.to_ne_bytes());
    bytes[2..4].copy_from_slice(&address.port().to_be_bytes());
    match address {
        SocketAddr::V4(address) => bytes[4..8].copy_from_slice(&address.ip().octets()),
        SocketAddr::V6(address) => {
            bytes[8..24].copy_from_slice(&address.ip().octets());
            bytes[24..].copy_from_slice(&address.scope_id().to_ne_bytes());
        }
    }
    bytes
}

fn read_socket_address(bytes: [u8; SOCKET_ADDRESS_BYTES]) -> Option<SocketAddr> {
    let port = u16::from_be_bytes(field(&bytes, 2));
    match u16::from_ne_bytes(field(&bytes, 0)) {
        AF_INET => Some((Ipv4Addr::from(field::<4>(&bytes, 4)), port).into()),
        AF_INET6 => {
            let scope = u32::from_ne_bytes(field(&bytes, 24));
            Some(SocketAddrV6::new(Ipv6Addr::from(field::<16>(&bytes, 8)), port, 0, scope).into())
        }
        _ => None,
    }
}

/// Zeros past the end: an older kernel's replies are shorter.
fn field<const N: usize>(bytes: &[u8], at: usize) -> [u8; N] {
    bytes.get(at..).and_then(<[u8]>::first_chunk).copied().unwrap_or([0; N])
}

/// The id in the reply to [`Command::Create`].
pub fn created_id(reply: &[u8]) -> u32 {
    u32::from_ne_bytes(field(reply, 0))
}
