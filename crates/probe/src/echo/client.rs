//! Echoes to one daemon, one at a time.

use std::io;
use std::net::{IpAddr, SocketAddr};
use std::time::{Duration, Instant};

use fabricwatch_model::probe::{EchoKind, Tally};
use fabricwatch_wire::echo::{Echo, FLOWS, Greeting, HEAD};
use rustix::event::{PollFd, PollFlags, Timespec, poll};

use super::greeting::greet;
use super::socket::{Flows, Socket, flows};
use crate::mesh::Outcome;

/// The shortest gap between echoes that a daemon's rate limit allows for long.
const LEAST_GAP: Duration = Duration::from_millis(10);
const WARM_UP: [Duration; 3] =
    [Duration::from_millis(50), Duration::from_millis(200), Duration::from_secs(1)];

/// Holds the device open.
pub struct Client {
    socket: Socket,
    flows: Flows,
    daemon: Greeting,
    dscp: u8,
    sequence: u32,
    sent_at: Instant,
    sent: u64,
    /// The sequence number of each echo without a reply, and whether it arrived.
    lost: Vec<(u32, Option<bool>)>,
}

impl Client {
    /// `source` is an address of the port. None if no daemon answers at `peer`, or if it does not list `source`.
    pub fn connect(
        device: &str,
        port: u8,
        source: IpAddr,
        peer: SocketAddr,
        dscp: u8,
    ) -> io::Result<Option<Self>> {
        let socket = Socket::open(device, port, source)?;
        let (instance, queue_pair) = (super::new_instance(), socket.queue_pair());
        let own = Greeting { instance, queue_pair, mtu: socket.mtu, ..Greeting::default() };
        let (Outcome::Daemon(daemon), Some(path)) = greet(source, peer, Some(own)) else { return Ok(None) };
        let flows = flows(&socket.domain, path, dscp)?;
        let sent_at = Instant::now();
        let mut client =
            Self { socket, flows, daemon, dscp, sequence: 0, sent_at, sent: 0, lost: Vec::new() };
        // The daemon learns the way back from the first request, and may not answer that one.
        for patience in WARM_UP {
            if client.echo(HEAD as u32, patience)?.is_some() {
                break;
            }
        }
        (client.sent, client.lost) = Default::default();
        Ok(Some(client))
    }

    /// The largest echo: the smaller of both ends' MTUs.
    pub fn mtu(&self) -> u32 {
        self.socket.mtu.min(self.daemon.mtu)
    }

    /// The round trip, or None if no reply came in time. `bytes` is brought between 64 and [`Self::mtu`].
    pub fn echo(&mut self, bytes: u32, patience: Duration) -> io::Result<Option<Duration>> {
        std::thread::sleep(LEAST_GAP.saturating_sub(self.sent_at.elapsed()));
        self.sequence = self.sequence.wrapping_add(1);
        let flow = (self.sequence % u32::from(FLOWS)) as u8;
        let kind = EchoKind { flow, dscp: self.dscp, bytes: bytes.clamp(HEAD as u32, self.mtu()) };
        let request = Echo::request(kind, self.daemon.cookie, self.sequence);
        self.sent_at = Instant::now();
        self.socket.send(&self.flows, self.daemon.queue_pair, &request)?;
        self.sent += 1;
        loop {
            let left = patience.saturating_sub(self.sent_at.elapsed());
            while let Some(datagram) = self.socket.receive()? {
                let round_trip = self.sent_at.elapsed();
                let reply = Echo::decode(&datagram.head, datagram.length);
                let Some(reply) = reply.filter(|reply| reply.is_reply && reply.cookie == request.cookie)
                else {
                    continue;
                };
                // A late reply is no loss.
                self.lost.retain(|(sequence, _)| *sequence != reply.sequence);
                if reply.sequence == request.sequence {
                    for (sequence, arrived) in &mut self.lost {
                        *arrived = reply.seen.has(*sequence).or(*arrived);
                    }
                    return Ok(Some(round_trip.saturating_sub(reply.held)));
                }
            }
            if left.is_zero() {
                self.lost.push((request.sequence, None));
                return Ok(None);
            }
            let mut waiting = [PollFd::new(&self.socket, PollFlags::IN)];
            rustix::io::retry_on_intr(|| poll(&mut waiting, Timespec::try_from(left).ok().as_ref()))?;
        }
    }

    /// The totals. Whether an echo was lost on the way out or back is known only once a later reply has come.
    pub fn tally(&self) -> Tally {
        let count = |wanted| self.lost.iter().filter(|(_, arrived)| *arrived == wanted).count() as u64;
        Tally {
            sent: self.sent,
            lost_out: count(Some(false)),
            lost_back: count(Some(true)),
            lost_either_way: count(None),
        }
    }
}
