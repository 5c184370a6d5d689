//! What the connection manager answers.

use std::net::SocketAddr;

use super::{Key, PRIVATE_DATA_BYTES, Parameters, Service, field, read_socket_address};

fn byte(bytes: &[u8], at: usize) -> u8 {
    field::<1>(bytes, at)[0]
}

fn word(bytes: &[u8], at: usize) -> u32 {
    u32::from_ne_bytes(field(bytes, at))
}

/// `enum rdma_cm_event_type`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum EventKind {
    AddressResolved,
    AddressError,
    RouteResolved,
    RouteError,
    /// On a listener.
    ConnectRequest,
    /// A connection was accepted: make the queue pair ready, then establish. iWARP skips this.
    ConnectResponse,
    ConnectError,
    /// No answer came, or a datagram request was refused: see [`Event::status`].
    Unreachable,
    Rejected,
    /// For a datagram request, the far end's acceptance.
    Established,
    Disconnected,
    /// The kernel has closed the id, so that it does not delay the removal.
    DeviceRemoval,
    AddressChange,
    Other(u32),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Event {
    /// Of the id that it is about, or of the listener.
    pub key: Key,
    /// The kernel's number for the id. In a request, for the new one.
    pub id: u32,
    pub kind: EventKind,
    /// Below zero it is an errno. Above zero the far end gave it, as the reason for a refusal.
    pub status: i32,
    /// The far end's. Its private data is padded with zeros.
    pub parameters: Parameters,
    /// The way to the far end's queue pair, when a datagram request is accepted.
    pub address: Option<AddressVector>,
}

impl Event {
    pub(super) const BYTES: usize = 336;

    pub fn decode(reply: &[u8]) -> Self {
        use EventKind::*;
        let key = Key(u64::from_ne_bytes(field(reply, 0)));
        let kind = match word(reply, 12) {
            0 => AddressResolved,
            1 => AddressError,
            2 => RouteResolved,
            3 => RouteError,
            4 => ConnectRequest,
            5 => ConnectResponse,
            6 => ConnectError,
            7 => Unreachable,
            8 => Rejected,
            9 => Established,
            10 => Disconnected,
            11 => DeviceRemoval,
            14 => AddressChange,
            other => Other(other),
        };
        let datagram = key.service() == Service::Datagram;
        let data_at = if datagram { 60 } else { 28 };
        let end = data_at + PRIVATE_DATA_BYTES;
        let connected_only = |offset| if datagram { 0 } else { byte(reply, end + offset) };
        let parameters = Parameters {
            queue_pair: word(reply, 20),
            qkey: word(reply, 24),
            private_data: field::<PRIVATE_DATA_BYTES>(reply, data_at)[..byte(reply, end).into()].to_vec(),
            responder_resources: connected_only(2),
            initiator_depth: connected_only(3),
            retries: connected_only(5),
            not_ready_retries: connected_only(6),
        };
        let address = (datagram && kind == Established).then(|| AddressVector::decode(field(reply, 28)));
        Self { key, id: word(reply, 8), kind, status: word(reply, 16) as i32, parameters, address }
    }

    /// The far kernel said that nothing listens on the port, which proves the path in both directions.
    pub fn is_nobody_listening(&self) -> bool {
        const SERVICE_UNSUPPORTED: i32 = 1;
        const INVALID_SERVICE_ID: i32 = 8;
        const ECONNREFUSED: i32 = -111;
        matches!(
            (self.kind, self.status),
            (EventKind::Unreachable, SERVICE_UNSUPPORTED)
                | (EventKind::Rejected, INVALID_SERVICE_ID | ECONNREFUSED)
        )
    }

    /// The far end said no, whether its kernel did or a listener.
    pub fn is_refusal(&self) -> bool {
        self.kind == EventKind::Rejected || (self.kind == EventKind::Unreachable && self.status > 0)
    }
}

/// `struct ibv_ah_attr`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct AddressVector {
    pub destination_gid: [u8; 16],
    pub flow_label: u32,
    pub source_gid_index: u8,
    pub hop_limit: u8,
    pub traffic_class: u8,
    pub destination_lid: u16,
    pub service_level: u8,
    pub source_path_bits: u8,
    pub static_rate: u8,
    /// Whether packets carry the fields above the LID. On RoCE they always do.
    pub is_global: bool,
    pub port: u8,
}

impl AddressVector {
    fn decode(bytes: [u8; 32]) -> Self {
        Self {
            destination_gid: field(&bytes, 0),
            flow_label: word(&bytes, 16),
            source_gid_index: bytes[20],
            hop_limit: bytes[21],
            traffic_class: bytes[22],
            destination_lid: u16::from_ne_bytes(field(&bytes, 24)),
            service_level: bytes[26],
            source_path_bits: bytes[27],
            static_rate: bytes[28],
            is_global: bytes[29] != 0,
            port: bytes[30],
        }
    }
}

/// What `ibv_modify_qp` needs for one step. The names are those of `struct ibv_qp_attr`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct QueuePairAttributes {
    /// Which of the others count, as `enum ibv_qp_attr_mask`.
    pub mask: u32,
    pub qp_state: u32,
    pub path_mtu: u32,
    pub qkey: u32,
    pub rq_psn: u32,
    pub sq_psn: u32,
    pub dest_qp_num: u32,
    pub qp_access_flags: u32,
    pub address: AddressVector,
    pub pkey_index: u16,
    pub max_rd_atomic: u8,
    pub max_dest_rd_atomic: u8,
    pub min_rnr_timer: u8,
    pub port_num: u8,
    pub timeout: u8,
    pub retry_cnt: u8,
    pub rnr_retry: u8,
}

impl QueuePairAttributes {
    pub(super) const BYTES: usize = 144;

    pub fn decode(reply: &[u8]) -> Self {
        Self {
            mask: word(reply, 0),
            qp_state: word(reply, 4),
            path_mtu: word(reply, 12),
            qkey: word(reply, 20),
            rq_psn: word(reply, 24),
            sq_psn: word(reply, 28),
            dest_qp_num: word(reply, 32),
            qp_access_flags: word(reply, 36),
            address: AddressVector::decode(field(reply, 40)),
            pkey_index: u16::from_ne_bytes(field(reply, 124)),
            max_rd_atomic: byte(reply, 130),
            max_dest_rd_atomic: byte(reply, 131),
            min_rnr_timer: byte(reply, 132),
            port_num: byte(reply, 133),
            timeout: byte(reply, 134),
            retry_cnt: byte(reply, 135),
            rnr_retry: byte(reply, 136),
        }
    }
}

/// The two ends of an id. It has a device once it is bound to an address or has resolved one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Route {
    pub source: Option<SocketAddr>,
    pub destination: Option<SocketAddr>,
    pub source_gid: [u8; 16],
    pub destination_gid: [u8; 16],
    pub node_guid: u64,
    /// The device's index in RDMA netlink. Older kernels do not give it.
    pub device_index: Option<u32>,
    /// Zero while there is no device.
    pub port: u8,
    /// The path's MTU in bytes, once the route is resolved. iWARP has none.
    pub mtu: Option<u32>,
}

impl Route {
    const DEVICE_INDEX_AT: usize = 200;

    /// A buffer for the reply. Zero is a valid device index, so the field is preset to something else, which older
    /// kernels leave alone.
    pub(super) fn blank() -> Vec<u8> {
        let mut reply = vec![0; 208];
        reply[Self::DEVICE_INDEX_AT..].fill(0xff);
        reply
    }

    pub fn decode(reply: &[u8]) -> Self {
        Self {
            source: read_socket_address(field(reply, 136)),
            destination: read_socket_address(field(reply, 164)),
            source_gid: field(reply, 24),
            destination_gid: field(reply, 8),
            node_guid: u64::from_be_bytes(field(reply, 0)),
            device_index: Some(word(reply, Self::DEVICE_INDEX_AT)).filter(|index| *index != u32::MAX),
            port: byte(reply, 196),
            mtu: Some(word(reply, 56)).filter(|code| (1..=5).contains(code)).map(|code| 128 << code),
        }
    }
}
