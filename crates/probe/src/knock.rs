//! A knock is a connection request to a port number where nothing listens. The remote kernel refuses it, which proves
//! that the path works in both directions.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, UdpSocket};
use std::time::{Duration, Instant};
use std::{fs, io};

use fabricwatch_model::device::PortState;
use fabricwatch_model::ping::Origin;
use fabricwatch_sys::cm::{
    self, Channel, Event, EventKind, Id, Parameters, QueuePairState, Service, Setting,
};
use fabricwatch_sys::queues::{Domain, Grant, Queues};
use rustix::io::Errno;

/// The port of `discard`. Only root could listen on it, and a listener that hangs would make the host look dead.
const UNUSED_PORT: u16 = 9;
/// Long enough for ARP to ask twice.
const RESOLVE_FOR: Duration = Duration::from_secs(2);
/// The kernel sends a request again after about 4 s, which would hide a loss.
pub const ANSWER_WITHIN: Duration = Duration::from_secs(1);

#[derive(Debug)]
pub enum Failure {
    NoRoute,
    /// The route starts at this address, which no RDMA port has.
    NotRdma(IpAddr),
    PortDown(PortState),
    NoNeighbour,
    /// On InfiniBand, the subnet manager gave no path.
    NoPath(io::Error),
    /// This host could not try.
    Local(io::Error),
}

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        Self::Local(error)
    }
}

/// A route from one local port to one address.
pub struct Way {
    channel: Channel,
    source: SocketAddr,
    destination: SocketAddr,
    dscp: u8,
    pub origin: Origin,
    pub is_iwarp: bool,
}

impl Way {
    /// Without a source, the routing table picks one, as it does for applications. Sends nothing.
    pub fn find(source: Option<IpAddr>, destination: SocketAddr, dscp: u8) -> Result<Self, Failure> {
        let channel = Channel::open()?;
        let mut source = match source {
            Some(address) => SocketAddr::new(address, 0),
            None => routed_source(None, destination)?,
        };
        source.set_port(0);
        let id = channel.create(Service::Datagram)?;
        id.bind(source).map_err(|error| match Errno::from_io_error(&error) {
            Some(Errno::NODEV | Errno::ADDRNOTAVAIL) => Failure::NotRdma(source.ip()),
            _ => error.into(),
        })?;
        let route = id.route()?;
        if route.port == 0 {
            return Err(Failure::NotRdma(source.ip()));
        }
        let device = cm::device_name(&route)?;
        let is_iwarp = attribute(&device, "node_type").contains("RNIC");
        let gid = (!is_iwarp).then(|| route.source_gid.into());
        let origin = Origin { device, port: route.port, address: source.ip(), gid };
        Ok(Self { channel, source, destination, dscp, origin, is_iwarp })
    }

    pub fn destination(&self) -> IpAddr {
        self.destination.ip()
    }

    /// An id that is ready to connect to this port of the far end.
    pub fn resolve(&self, service: Service, port: u16) -> Result<Id, Failure> {
        let state = attribute(&self.origin.device, &format!("ports/{}/state", self.origin.port));
        if let Some(state) = PortState::parse(&state).filter(|state| !state.is_active()) {
            return Err(Failure::PortDown(state));
        }
        let id = self.channel.create(service)?;
        // Without a DSCP value the port's default applies, which is also what applications get.
        if self.dscp != 0 {
            id.set(Setting::TypeOfService(self.dscp << 2))?;
        }
        let mut destination = self.destination;
        destination.set_port(port);
        id.resolve_address(Some(self.source), destination, RESOLVE_FOR)?;
        if let Err(error) = self.step(EventKind::AddressResolved) {
            // With a source address, the kernel gives the same error for a missing route as for a missing neighbour.
            routed_source(Some(self.source), destination)?;
            return Err(match Errno::from_io_error(&error) {
                Some(Errno::NETUNREACH) => Failure::NoRoute,
                Some(Errno::NODEV | Errno::ADDRNOTAVAIL) => Failure::NotRdma(self.source.ip()),
                _ => Failure::NoNeighbour,
            });
        }
        id.resolve_route(RESOLVE_FOR)
            .and_then(|()| self.step(EventKind::RouteResolved))
            .map_err(Failure::NoPath)?;
        Ok(id)
    }

    fn step(&self, wanted: EventKind) -> io::Result<()> {
        // The kernel's own timeout comes first, and can still end in success.
        match self.channel.wait(Instant::now() + RESOLVE_FOR + ANSWER_WITHIN)? {
            Some((event, _)) if event.kind == wanted => Ok(()),
            Some((event, _)) => Err(error_of(&event)),
            None => Err(Errno::TIMEDOUT.into()),
        }
    }

    /// The time until the far end answered, or None if it did not. Resolving the address is not part of it.
    pub fn knock(&self) -> Result<Option<Duration>, Failure> {
        let service = if self.is_iwarp { Service::Connected } else { Service::Datagram };
        let id = self.resolve(service, UNUSED_PORT)?;
        // iWARP has only connections, and a connection needs a real queue pair.
        let pair = self.is_iwarp.then(|| self.queue_pair(&id)).transpose()?;
        let queue_pair = pair.as_ref().map_or(0, |(_, number)| *number);
        let started = Instant::now();
        match id.connect(&Parameters { queue_pair, ..Parameters::default() }) {
            // siw connects within the call.
            Err(error) if error.kind() == io::ErrorKind::ConnectionRefused => {
                return Ok(Some(started.elapsed()));
            }
            Err(error) if is_silence(&error) => return Ok(None),
            outcome => outcome?,
        }
        let answer = self.channel.wait(started + ANSWER_WITHIN)?;
        let round_trip = started.elapsed();
        // iWARP's id holds on to the queue pair.
        drop(id);
        match answer {
            Some((event, _)) if event.is_refusal() || event.kind == EventKind::Established => {
                Ok(Some(round_trip))
            }
            Some((event, _)) if !is_silence(&error_of(&event)) => Err(error_of(&event).into()),
            _ => Ok(None),
        }
    }

    fn queue_pair(&self, id: &Id) -> io::Result<(Queues, u32)> {
        let domain = Domain::open(&self.origin.device).map_err(|error| {
            io::Error::new(error.kind(), format!("iWARP needs verbs to connect: {error}"))
        })?;
        let mut queues = Queues::new(&domain, 64, Grant::Nothing, 2)?;
        let pair = queues.add_reliable(1, 1)?;
        queues.change(pair, &id.queue_pair_attributes(QueuePairState::Init)?)?;
        Ok((queues, pair.0))
    }
}

fn is_silence(error: &io::Error) -> bool {
    matches!(Errno::from_io_error(error), Some(Errno::TIMEDOUT | Errno::HOSTUNREACH))
}

fn error_of(event: &Event) -> io::Error {
    match event.status {
        _ if event.kind == EventKind::DeviceRemoval => Errno::NODEV.into(),
        ..0 => io::Error::from_raw_os_error(-event.status),
        status => io::Error::other(format!("the kernel reported {:?} with status {status}", event.kind)),
    }
}

/// Connecting a UDP socket looks the route up, and sends nothing.
fn routed_source(source: Option<SocketAddr>, mut destination: SocketAddr) -> Result<SocketAddr, Failure> {
    let any: IpAddr =
        if destination.is_ipv4() { Ipv4Addr::UNSPECIFIED.into() } else { Ipv6Addr::UNSPECIFIED.into() };
    let socket = UdpSocket::bind(source.unwrap_or((any, 0).into()))?;
    destination.set_port(UNUSED_PORT);
    socket.connect(destination).map_err(|_| Failure::NoRoute)?;
    Ok(socket.local_addr()?)
}

fn attribute(device: &str, path: &str) -> String {
    fs::read_to_string(format!("/sys/class/infiniband/{device}/{path}")).unwrap_or_default()
}
