//! A reliable connection, from either end.

use std::io;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use fabricwatch_model::text;
use fabricwatch_sys::cm::{Event, EventKind, Id, Parameters, QueuePairState, Service, Setting};
use fabricwatch_sys::queues::{Completion, Domain, Pair, Queues};

use crate::knock::{self, Way};

/// How long to wait for an answer. The kernel resends a request after about 4 s, and goes on for over a minute.
pub const ANSWER_TIMEOUT: Duration = Duration::from_secs(3);
/// How often a wait checks whether the device is being removed.
pub const TICK: Duration = Duration::from_millis(50);
/// About a second. With less, the queue of a slow switch port breaks the connection.
pub const ACK_TIMEOUT: u8 = 18;

/// Why connecting failed, although a route was found.
#[derive(Debug, thiserror::Error)]
pub enum Failure {
    /// An error on this host, which says nothing about the path.
    #[error(transparent)]
    Local(#[from] io::Error),
    #[error("the address resolves, but a connection over RDMA got no answer")]
    Silent,
    #[error("its kernel answers, and nothing listens on the port")]
    NobodyListens,
    /// With the listener's private data.
    #[error("its listener refused the connection")]
    Rejected(Vec<u8>),
}

/// Detects that a device is being removed. An open handle would block the removal, and gets no event about it.
pub struct RemovalCheck(Option<PathBuf>);

impl RemovalCheck {
    /// Watches the device's verbs node, which leaves sysfs before the kernel starts to wait for open handles.
    pub fn of(device: &str) -> Self {
        let nodes = std::fs::read_dir("/sys/class/infiniband_verbs").into_iter().flatten().flatten();
        let is_ours = |file: &PathBuf| {
            std::fs::read(file).is_ok_and(|name| name.trim_ascii_end() == &*text::bytes(device))
        };
        Self(nodes.map(|node| node.path().join("ibdev")).find(is_ours))
    }

    pub fn check(&self) -> io::Result<()> {
        match &self.0 {
            Some(file) if !file.exists() => Err(removed()),
            _ => Ok(()),
        }
    }

    /// The next completion, or None at the deadline.
    pub fn wait(&self, queues: &mut Queues, deadline: Instant) -> io::Result<Option<Completion>> {
        loop {
            let now = Instant::now();
            let completion = queues.wait(deadline.min(now + TICK))?;
            if completion.is_some() || now >= deadline {
                return Ok(completion);
            }
            self.check()?;
        }
    }
}

fn removed() -> io::Error {
    io::Error::other("the device is being removed")
}

/// Opens a device, with an error that names it.
pub fn open(device: &str) -> io::Result<Domain> {
    Domain::open(device).map_err(|error| {
        let advice = match error.kind() {
            io::ErrorKind::PermissionDenied => {
                "; this user must be able to read and write /dev/infiniband/uverbs*"
            }
            _ => "",
        };
        io::Error::new(error.kind(), format!("cannot open {device}: {error}{advice}"))
    })
}

/// The client's end of a connection. Dropping it disconnects.
pub struct Connection {
    id: Id,
    pub device: String,
    pub presence: RemovalCheck,
    /// The path's MTU. iWARP has none.
    pub mtu: Option<u32>,
}

impl Connection {
    /// Sends nothing but ARP and, on InfiniBand, a path query.
    pub fn resolve(way: &Way, port: u16) -> Result<Self, knock::Failure> {
        let id = way.resolve(Service::Connected, port)?;
        // This fails on iWARP and before Linux 5.1, where the default has to do.
        let _ = id.set(Setting::AckTimeout(ACK_TIMEOUT));
        let device = way.origin.device.clone();
        Ok(Self { presence: RemovalCheck::of(&device), mtu: id.route()?.mtu, id, device })
    }

    /// A queue pair on which receives can be posted.
    pub fn prepare(&self, queues: &mut Queues, sends: u32, receives: u32) -> io::Result<Pair> {
        let pair = queues.add_reliable(sends, receives)?;
        queues.change(pair, &self.id.queue_pair_attributes(QueuePairState::Init)?)?;
        Ok(pair)
    }

    /// Returns the listener's private data. `reads` is how many we may have under way.
    pub fn connect(
        &self,
        queues: &mut Queues,
        pair: Pair,
        reads: u8,
        data: Vec<u8>,
    ) -> Result<Vec<u8>, Failure> {
        let asked = self.id.connect(&Parameters {
            queue_pair: pair.0,
            private_data: data,
            // nfsd rejects a client that offers to serve no reads. Our memory still allows none.
            responder_resources: 1,
            initiator_depth: reads,
            retries: 7,
            not_ready_retries: 7,
            ..Parameters::default()
        });
        // siw connects within the call.
        asked.map_err(|error| match error.kind() {
            io::ErrorKind::ConnectionRefused => Failure::NobodyListens,
            io::ErrorKind::TimedOut | io::ErrorKind::HostUnreachable => Failure::Silent,
            _ => error.into(),
        })?;
        let event = self.answer()?;
        match event.kind {
            EventKind::ConnectResponse => {
                make_ready(&self.id, queues, pair, u8::MAX)?;
                self.id.establish()?;
            }
            EventKind::Established => {}
            EventKind::DeviceRemoval => return Err(removed().into()),
            _ if event.is_nobody_listening() => return Err(Failure::NobodyListens),
            _ if event.is_refusal() => return Err(Failure::Rejected(event.parameters.private_data)),
            _ => return Err(Failure::Silent),
        }
        Ok(event.parameters.private_data)
    }

    fn answer(&self) -> Result<Event, Failure> {
        let deadline = Instant::now() + ANSWER_TIMEOUT;
        loop {
            let now = Instant::now();
            match self.id.channel().wait(deadline.min(now + TICK))? {
                Some((event, _)) => return Ok(event),
                None if now >= deadline => return Err(Failure::Silent),
                None => self.presence.check()?,
            }
        }
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        // It fails if there is no connection.
        let _ = self.id.disconnect();
    }
}

/// Takes a queue pair through its states, with at most this many reads under way in each direction.
pub fn make_ready(id: &Id, queues: &mut Queues, pair: Pair, reads: u8) -> io::Result<()> {
    [QueuePairState::Init, QueuePairState::ReadyToReceive, QueuePairState::ReadyToSend]
        .into_iter()
        .try_for_each(|state| {
            let mut attributes = id.queue_pair_attributes(state)?;
            attributes.max_rd_atomic = attributes.max_rd_atomic.min(reads);
            attributes.max_dest_rd_atomic = attributes.max_dest_rd_atomic.min(reads);
            queues.change(pair, &attributes)
        })
}
