//! The server's side of a bandwidth test. It only offers memory: the client does the work, and the adapter serves it.

use std::collections::{HashSet, VecDeque};
use std::io;
use std::net::{IpAddr, SocketAddr};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use fabricwatch_model::rate::{Mbps, Rate};
use fabricwatch_sys::cm::{self, Channel, Event, EventKind, Id, Parameters, Service, Setting};
use fabricwatch_sys::queues::Queues;
use fabricwatch_wire::bandwidth::Offer;

use super::{LONGEST_TEST, Operation, READS, Refusal, grant_for, largest_queues};
use crate::connection::{self, ACK_TIMEOUT, RemovalCheck, TICK};

/// A limit on tests, so that a runaway script cannot keep a port saturated.
const MOST_TESTS: usize = 30;
const MOST_TESTS_IN: Duration = Duration::from_secs(600);
/// How often an idle server checks whether it should stop.
const IDLE_TICK: Duration = Duration::from_millis(500);

/// Listens on a thread of its own until it is dropped. Between tests it holds no device open and no memory locked.
pub struct Server {
    address: SocketAddr,
    shared: Arc<Shared>,
    thread: Option<JoinHandle<()>>,
}

#[derive(Default)]
struct Shared {
    listed: Mutex<HashSet<IpAddr>>,
    stop: AtomicBool,
}

impl Server {
    /// `address` is that of one port. Port number 0 takes any free one. Nobody is allowed yet.
    pub fn listen(address: SocketAddr) -> io::Result<Self> {
        let listener = Channel::open()?.create(Service::Connected)?;
        listener.bind(address)?;
        listener.listen(4)?;
        let address = listener.route()?.source.unwrap_or(address);
        let shared = Arc::new(Shared::default());
        let theirs = shared.clone();
        // After an error the listener is closed, so clients are told that nobody listens.
        let thread =
            thread::Builder::new().name("bandwidth".into()).spawn(move || drop(serve(&listener, &theirs)))?;
        Ok(Self { address, shared, thread: Some(thread) })
    }

    /// From now on these may start tests, and no others.
    pub fn allow(&self, listed: &[IpAddr]) {
        *self.shared.listed.lock().unwrap() = listed.iter().copied().collect();
    }

    pub fn address(&self) -> SocketAddr {
        self.address
    }
}

impl Drop for Server {
    /// Waits up to half a second, so that the port number is free again afterwards.
    fn drop(&mut self) {
        self.shared.stop.store(true, Ordering::Relaxed);
        let _ = self.thread.take().map(JoinHandle::join);
    }
}

/// Who may start a test, and when.
#[derive(Default)]
struct Gate {
    started: VecDeque<Instant>,
}

impl Gate {
    fn admit(
        &mut self,
        now: Instant,
        listed: bool,
        busy: bool,
        request: &[u8],
    ) -> Result<Operation, Refusal> {
        if !listed {
            return Err(Refusal::NotListed);
        }
        let operation = Operation::decode(request).ok_or(Refusal::NotUnderstood)?;
        if busy {
            return Err(Refusal::Busy);
        }
        self.started.retain(|start| now - *start < MOST_TESTS_IN);
        if self.started.len() >= MOST_TESTS {
            return Err(Refusal::TooMany);
        }
        self.started.push_back(now);
        Ok(operation)
    }
}

/// One test. It gets fresh zeroed memory in its own protection domain, so that its key gives access to nothing else.
struct Test {
    _queues: Queues,
    id: Id,
    presence: RemovalCheck,
    ends: Instant,
}

fn serve(listener: &Id, shared: &Shared) -> io::Result<()> {
    let (mut gate, mut test) = (Gate::default(), None::<Test>);
    while !shared.stop.load(Ordering::Relaxed) {
        let arrival =
            listener.channel().wait(Instant::now() + if test.is_some() { TICK } else { IDLE_TICK })?;
        test.take_if(|test| Instant::now() >= test.ends || test.presence.check().is_err());
        match arrival {
            Some((event, Some(id))) => {
                let asker = id.route().ok().and_then(|route| route.destination);
                let listed = asker
                    .is_some_and(|asker| shared.listed.lock().unwrap().contains(&asker.ip().to_canonical()));
                let admitted =
                    gate.admit(Instant::now(), listed, test.is_some(), &event.parameters.private_data);
                match admitted
                    .and_then(|operation| accept(&id, &event, operation).or(Err(Refusal::NoResources)))
                {
                    Ok((_queues, presence)) => {
                        test = Some(Test { _queues, id, presence, ends: Instant::now() + LONGEST_TEST });
                    }
                    // The client may have given up already.
                    Err(refusal) => drop(id.reject(&refusal.encode())),
                }
            }
            Some((event, None)) if event.kind == EventKind::DeviceRemoval => break,
            Some((event, None)) if event.kind != EventKind::Established => {
                if let Some(over) = test.take_if(|test| test.id.key() == event.key) {
                    let _ = over.id.disconnect();
                }
            }
            _ => {}
        }
    }
    Ok(())
}

fn accept(id: &Id, request: &Event, operation: Operation) -> io::Result<(Queues, RemovalCheck)> {
    let route = id.route()?;
    let device = cm::device_name(&route)?;
    let presence = RemovalCheck::of(&device);
    let _ = id.set(Setting::AckTimeout(ACK_TIMEOUT));
    let domain = connection::open(&device)?;
    let (mut queues, bytes, pair) =
        largest_queues(&domain, grant_for(operation), 2, |queues| queues.add_reliable(1, 1))?;
    connection::make_ready(id, &mut queues, pair, READS)?;
    let remote = queues.remote();
    let offer = Offer {
        address: remote.address,
        key: remote.key,
        bytes: bytes as u32,
        link: link_rate(&device, route.port),
    };
    id.accept(&Parameters {
        queue_pair: pair.0,
        private_data: offer.encode(),
        responder_resources: request.parameters.responder_resources.min(READS),
        initiator_depth: request.parameters.initiator_depth.min(1),
        not_ready_retries: 7,
        ..Parameters::default()
    })?;
    Ok((queues, presence))
}

fn link_rate(device: &str, port: u8) -> Option<Mbps> {
    let rate = std::fs::read_to_string(format!("/sys/class/infiniband/{device}/ports/{port}/rate")).ok()?;
    // An unknown speed reads as 1X SDR.
    Rate::parse(&rate).filter(|rate| rate.total != Mbps(2500)).map(Rate::payload)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_listed_peer_gets_a_test_and_only_one_at_a_time() {
        let (mut gate, now, write) = (Gate::default(), Instant::now(), Operation::Write.encode());
        assert_eq!(gate.admit(now, false, true, b"anything"), Err(Refusal::NotListed));
        assert_eq!(gate.admit(now, true, false, b"anything"), Err(Refusal::NotUnderstood));
        assert_eq!(gate.admit(now, true, true, &write), Err(Refusal::Busy));
        assert_eq!(gate.admit(now, true, false, &write), Ok(Operation::Write));
    }

    #[test]
    fn tests_are_limited_and_refusals_do_not_use_them_up() {
        let (mut gate, start, read) = (Gate::default(), Instant::now(), Operation::Read.encode());
        let mut admitted = |seconds: u64, listed| {
            let now = start + Duration::from_secs(seconds);
            (0..100).filter(|_| gate.admit(now, listed, false, &read).is_ok()).count()
        };
        assert_eq!(
            [admitted(0, false), admitted(1, true), admitted(600, true), admitted(601, true)],
            [0, 30, 0, 30]
        );
    }
}
