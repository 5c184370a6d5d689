//! The kernel's RDMA connection manager, without librdmacm.
//!
//! That library opens every device and never closes one, which blocks their removal. An id holds no verbs handle,
//! and needs neither privilege nor locked memory. No call here waits, except [`Channel::wait`].

use std::fs::{self, File};
use std::io;
use std::net::SocketAddr;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd};
use std::os::unix::fs::OpenOptionsExt;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use fabricwatch_wire::rdma;
pub use fabricwatch_wire::rdma_cm::{
    AddressVector, DATAGRAM_QKEY, Event, EventKind, Key, Parameters, QueuePairAttributes, QueuePairState,
    Route, Service, Setting,
};
use fabricwatch_wire::rdma_cm::{Command, created_id};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::Errno;
use rustix::net::netlink::RDMA;

pub const DEVICE_NODE: &str = "/dev/infiniband/rdma_cm";

/// Where the events of its ids arrive. Its descriptor is readable when there is one. A clone is the same channel.
#[derive(Clone, Debug)]
pub struct Channel(Arc<File>);

/// An event, and for [`EventKind::ConnectRequest`] the new id. Dropping that refuses the request.
pub type Arrival = (Event, Option<Id>);

impl Channel {
    /// The error keeps its kind, and says what is missing and what to do.
    pub fn open() -> io::Result<Self> {
        let file = File::options().read(true).write(true).custom_flags(libc::O_NONBLOCK).open(DEVICE_NODE);
        file.map(|file| Self(Arc::new(file))).map_err(|error| {
            let advice = match Errno::from_io_error(&error) {
                Some(Errno::NOENT | Errno::NODEV | Errno::NXIO) => {
                    "Load its module with `modprobe rdma_ucm`. A container needs the device passed in"
                }
                Some(Errno::ACCESS) => {
                    "This user must be able to read and write it; rdma-core's udev rules give it mode 0666"
                }
                Some(Errno::PERM) => {
                    "A device policy forbids it. The service needs the drop-in probes.conf and a restart, \
                     and a container needs the device passed in"
                }
                _ => return io::Error::new(error.kind(), format!("cannot open {DEVICE_NODE}: {error}")),
            };
            io::Error::new(error.kind(), format!("cannot open {DEVICE_NODE}: {error}. {advice}"))
        })
    }

    pub fn create(&self, service: Service) -> io::Result<Id> {
        let key = new_key(service);
        let number = created_id(&self.run(0, Command::Create(key))?);
        Ok(Id { channel: self.clone(), number, key })
    }

    /// None when no more are waiting. The events of an id go with it when it is dropped.
    pub fn next_event(&self) -> io::Result<Option<Arrival>> {
        let event = match self.run(0, Command::NextEvent) {
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => return Ok(None),
            reply => Event::decode(&reply?),
        };
        let request = (event.kind == EventKind::ConnectRequest).then(|| Id {
            channel: self.clone(),
            number: event.id,
            key: new_key(event.key.service()),
        });
        Ok(Some((event, request)))
    }

    /// The next event, or None at the deadline.
    pub fn wait(&self, deadline: Instant) -> io::Result<Option<Arrival>> {
        loop {
            // The clock is read first, so that a process that was held up still finds what came in time.
            let left = deadline.saturating_duration_since(Instant::now());
            let arrival = self.next_event()?;
            if arrival.is_some() || left.is_zero() {
                return Ok(arrival);
            }
            match poll(&mut [PollFd::new(self, PollFlags::IN)], Timespec::try_from(left).ok().as_ref()) {
                Ok(_) | Err(Errno::INTR) => {}
                Err(errno) => return Err(errno.into()),
            }
        }
    }

    fn run(&self, id: u32, command: Command) -> io::Result<Vec<u8>> {
        let mut buffer = command.buffer();
        let bytes =
            command.encode(id, buffer.as_mut_ptr().expose_provenance() as u64, buffer.len() as u16)?;
        // SAFETY: the pointer and length describe `bytes`. The only address in them is that of `buffer`, which has
        // the size of the command's reply, and which the kernel uses only during the call.
        match unsafe { libc::write(self.0.as_raw_fd(), bytes.as_ptr().cast(), bytes.len()) } {
            ..0 => Err(io::Error::last_os_error()),
            _ => Ok(buffer),
        }
    }
}

impl AsFd for Channel {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}

fn new_key(service: Service) -> Key {
    static SERIAL: AtomicU64 = AtomicU64::new(0);
    Key::new(SERIAL.fetch_add(1, Ordering::Relaxed), service)
}

/// Like a socket. Dropping it ends whatever it is doing, the kernel's resending of a request included.
#[derive(Debug)]
pub struct Id {
    channel: Channel,
    number: u32,
    key: Key,
}

impl Id {
    /// What its events carry.
    pub fn key(&self) -> Key {
        self.key
    }

    pub fn channel(&self) -> &Channel {
        &self.channel
    }

    pub fn set(&self, setting: Setting) -> io::Result<()> {
        self.run(Command::Set(setting))
    }

    /// Port 0 takes any free one. ENODEV means that no RDMA device has the address.
    pub fn bind(&self, address: SocketAddr) -> io::Result<()> {
        self.run(Command::Bind(address))
    }

    /// Picks the device, by route unless there is a source. Ends in `AddressResolved` or `AddressError`.
    /// With a cold ARP cache it can take the whole timeout and then succeed.
    pub fn resolve_address(
        &self,
        source: Option<SocketAddr>,
        destination: SocketAddr,
        timeout: Duration,
    ) -> io::Result<()> {
        self.run(Command::ResolveAddress { source, destination, timeout })
    }

    /// Ends in `RouteResolved` or `RouteError`. On InfiniBand it asks the subnet manager.
    pub fn resolve_route(&self, timeout: Duration) -> io::Result<()> {
        self.run(Command::ResolveRoute { timeout })
    }

    /// Once for each id. Without an answer the kernel resends for over a minute, so keep a deadline.
    pub fn connect(&self, parameters: &Parameters) -> io::Result<()> {
        self.run(Command::Connect(parameters))
    }

    pub fn listen(&self, backlog: u32) -> io::Result<()> {
        self.run(Command::Listen { backlog })
    }

    /// A connection's queue pair must be ready to send by now. A datagram id can be dropped afterwards.
    pub fn accept(&self, parameters: &Parameters) -> io::Result<()> {
        self.run(Command::Accept(self.key, parameters))
    }

    /// Answers `ConnectResponse`, once the queue pair is ready to send. No event follows.
    pub fn establish(&self) -> io::Result<()> {
        self.run(Command::Establish)
    }

    pub fn reject(&self, private_data: &[u8]) -> io::Result<()> {
        self.run(Command::Reject(private_data))
    }

    pub fn disconnect(&self) -> io::Result<()> {
        self.run(Command::Disconnect)
    }

    /// What takes a queue pair to this state, for this id's connection.
    pub fn queue_pair_attributes(&self, state: QueuePairState) -> io::Result<QueuePairAttributes> {
        Ok(QueuePairAttributes::decode(&self.channel.run(self.number, Command::QueuePairAttributes(state))?))
    }

    /// For the id of an incoming request, the route's destination is the client.
    pub fn route(&self) -> io::Result<Route> {
        Ok(Route::decode(&self.channel.run(self.number, Command::QueryRoute)?))
    }

    fn run(&self, command: Command) -> io::Result<()> {
        self.channel.run(self.number, command).map(drop)
    }
}

impl Drop for Id {
    fn drop(&mut self) {
        // Closing the channel frees it in any case.
        let _ = self.run(Command::Destroy);
    }
}

/// The name of a route's device, such as `mlx5_0`.
pub fn device_name(route: &Route) -> io::Result<String> {
    if route.port == 0 {
        return Err(Errno::NODEV.into());
    }
    // The index comes first, because virtual functions may all have the GUID 0.
    let by_index = route.device_index.and_then(|wanted| {
        let devices = rdma::devices(&crate::exchange(Some(RDMA), &rdma::devices_query()).ok()?).ok()?;
        devices.into_iter().find_map(|(name, index)| (index == wanted).then_some(name))
    });
    let by_guid = || {
        let device = fs::read_dir("/sys/class/infiniband").ok()?.flatten().find(|device| {
            let guid = fs::read_to_string(device.path().join("node_guid")).unwrap_or_default();
            u64::from_str_radix(&guid.trim().replace(':', ""), 16) == Ok(route.node_guid)
        });
        device?.file_name().into_string().ok()
    };
    by_index.or_else(by_guid).ok_or_else(|| Errno::NODEV.into())
}
