//! The worker process: it feeds one port's [`Mesh`] with packets, greetings and the time.

use std::fs::File;
use std::io::{self, BufRead, BufReader};
use std::net::{IpAddr, Ipv4Addr};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::fs::FileExt;
use std::os::unix::net::UnixStream;
use std::process::ExitCode;
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use fabricwatch_model::probe::PortProbes;
use fabricwatch_sys::cm::{AddressVector, Channel, EventKind, Id, Parameters, Service};
use rustix::event::{EventfdFlags, PollFd, PollFlags, Timespec, eventfd, poll};

use super::link::{Link, WayKey};
use super::removal::Removal;
use super::{Answer, Orders, Port, Request, write_line};
use crate::bandwidth;
use crate::echo::socket::{Flows, RECEIVES, Socket};
use crate::mesh::{Arrival, Mesh, Outcome, Time};

const BACKLOG: u32 = 64;
/// How long the port stays closed after it has failed, and after it could not be opened.
const REOPEN: Duration = Duration::from_secs(2);
const RETRY: Duration = Duration::from_secs(30);

/// What the other threads tell the one that probes.
pub enum News {
    Orders(Orders),
    Report(mpsc::Sender<PortProbes>),
    Greeted(IpAddr, Outcome, Option<AddressVector>),
    Way(u32, WayKey, Option<Flows>),
}

#[derive(Clone)]
pub struct Postbox {
    sender: mpsc::Sender<News>,
    bell: Arc<OwnedFd>,
}

impl Postbox {
    pub fn post(&self, news: News) {
        let _ = self.sender.send(news);
        let _ = rustix::io::write(&self.bell, &1u64.to_ne_bytes());
    }
}

/// Standard input is a socket to the daemon. The process ends when that is closed.
pub fn run() -> ExitCode {
    let daemon = io::stdin().as_fd().try_clone_to_owned().map(UnixStream::from);
    match daemon.ok().filter(|daemon| daemon.local_addr().is_ok()) {
        Some(daemon) => _ = write_line(&daemon, &Answer::Err(serve(&daemon).unwrap_err().to_string())),
        None => eprintln!("fabricwatch: {} is started by `fabricwatch serve`", super::COMMAND),
    }
    ExitCode::from(3)
}

fn serve(daemon: &UnixStream) -> io::Result<std::convert::Infallible> {
    // Else `top` would call it "exe".
    let _ = std::fs::write("/proc/self/comm", "fabricwatch-prb");
    let mut lines = BufReader::new(daemon.try_clone()?).lines();
    let port: Port = serde_json::from_str(&lines.next().ok_or(io::ErrorKind::UnexpectedEof)??)?;
    // The daemon watches too. Either of the two may be stopped.
    let removal = Removal::watch(&port.device);
    until_exit("removal", move || removal.wait(None))?;

    let (sender, inbox) = mpsc::channel();
    let postbox =
        Postbox { sender, bell: eventfd(0, EventfdFlags::CLOEXEC | EventfdFlags::NONBLOCK)?.into() };
    let mut probing = Probing::new(port, postbox.clone())?;
    let (daemon, bell) = (daemon.try_clone()?, postbox.bell.clone());
    until_exit("daemon", move || _ = obey(lines, &daemon, &postbox))?;
    loop {
        probing.open_if_due();
        let time = probing.clock.read();
        let next = probing.mesh.tick(time, &mut probing.link);
        let [has_news, has_greetings] = probing.sleep(&bell, next.saturating_sub(time.now))?;
        if let Err(error) = probing.receive() {
            probing.close(format!("the port failed: {error}"), REOPEN);
        }
        if has_news {
            let _ = rustix::io::read(&bell, &mut [0; 8]);
            inbox.try_iter().for_each(|news| probing.take(news));
        }
        if has_greetings {
            probing.answer_greetings()?;
        }
    }
}

/// Starts a thread whose end is the end of the process.
fn until_exit(name: &str, work: impl FnOnce() + Send + 'static) -> io::Result<()> {
    let thread = std::thread::Builder::new().name(name.into()).spawn(|| {
        work();
        std::process::exit(0)
    });
    thread.map(drop)
}

fn obey(
    lines: impl Iterator<Item = io::Result<String>>,
    daemon: &UnixStream,
    postbox: &Postbox,
) -> io::Result<()> {
    for line in lines {
        match serde_json::from_str(&line?)? {
            Request::Follow(orders) => postbox.post(News::Orders(orders)),
            Request::Report => {
                let (reply, report) = mpsc::channel();
                postbox.post(News::Report(reply));
                write_line(daemon, &Answer::Ok(report.recv().map_err(io::Error::other)?))?;
            }
        }
    }
    Ok(())
}

struct Clock {
    start: Instant,
    /// Its second number is the nanoseconds for which this thread has waited for a CPU.
    schedstat: Option<File>,
}

impl Clock {
    fn now(&self) -> Duration {
        self.start.elapsed()
    }

    fn read(&self) -> Time {
        let (now, mut text) = (self.now(), [0; 64]);
        let waited = self.schedstat.as_ref().and_then(|file| {
            let length = file.read_at(&mut text, 0).ok()?;
            str::from_utf8(&text[..length]).ok()?.split(' ').nth(1)?.parse().ok()
        });
        Time { now, waited: Duration::from_nanos(waited.unwrap_or(0)) }
    }
}

struct Probing {
    port: Port,
    mesh: Mesh,
    link: Link,
    clock: Clock,
    listener: Id,
    /// None unless `allow_bandwidth` is set.
    bandwidth: Option<bandwidth::Server>,
    /// When to open the port, while it is closed.
    open_at: Option<Duration>,
}

impl Probing {
    fn new(port: Port, postbox: Postbox) -> io::Result<Self> {
        let listener = Channel::open()?.create(Service::Datagram)?;
        listener.bind((port.address, port.service).into()).and_then(|()| listener.listen(BACKLOG)).map_err(
            |error| {
                let hint = match error.kind() {
                    io::ErrorKind::AddrInUse => ". Does another daemon watch this device?",
                    _ => "",
                };
                io::Error::other(format!(
                    "cannot listen on RDMA port {} of {}: {error}{hint}",
                    port.service, port.address
                ))
            },
        )?;
        let bandwidth = (port.allow_bandwidth && port.may_open)
            .then(|| bandwidth::Server::listen((port.address, port.service).into()))
            .transpose()
            .map_err(|error| io::Error::other(format!("cannot listen for bandwidth tests: {error}")))?;
        let mut mesh = Mesh::new(port.address, crate::echo::new_instance(), &port.classes);
        mesh.set_echoes(Err("verbs are turned off in the configuration".into()));
        Ok(Self {
            mesh,
            link: Link::new(port.clone(), postbox),
            clock: Clock { start: Instant::now(), schedstat: File::open("/proc/thread-self/schedstat").ok() },
            listener,
            bandwidth,
            open_at: port.may_open.then_some(Duration::ZERO),
            port,
        })
    }

    fn open_if_due(&mut self) {
        if self.open_at.take_if(|at| *at <= self.clock.now()).is_some() {
            match self.link.open() {
                Ok(opened) => self.mesh.set_echoes(Ok(opened)),
                Err(error) => self.close(error.to_string(), RETRY),
            }
        }
    }

    fn close(&mut self, reason: String, rest: Duration) {
        if self.link.socket().is_some() {
            self.mesh.lapse();
        }
        self.link.close();
        self.mesh.set_echoes(Err(reason));
        self.open_at = Some(self.clock.now() + rest);
    }

    /// Returns whether another thread woke us through `bell`, and whether the listener has events.
    fn sleep(&mut self, bell: &OwnedFd, longest: Duration) -> io::Result<[bool; 2]> {
        let socket = self.link.socket().map(|socket| Socket::as_fd(socket));
        let descriptors = [bell.as_fd(), self.listener.channel().as_fd()].into_iter().chain(socket);
        let mut waiting: Vec<_> = descriptors.map(|fd| PollFd::from_borrowed_fd(fd, PollFlags::IN)).collect();
        rustix::io::retry_on_intr(|| poll(&mut waiting, Timespec::try_from(longest).ok().as_ref()))?;
        // An adapter that is being reset has cut its users off.
        if waiting.iter().any(|fd| fd.revents().intersects(PollFlags::ERR | PollFlags::HUP)) {
            return Err(io::Error::other("the device has gone"));
        }
        Ok([0, 1].map(|place| !waiting[place].revents().is_empty()))
    }

    fn receive(&mut self) -> io::Result<()> {
        let mut datagrams = Vec::new();
        while let Some(socket) = self.link.socket().filter(|_| datagrams.len() < RECEIVES)
            && let Some(datagram) = socket.receive()?
        {
            datagrams.push((datagram, Instant::now()));
        }
        if datagrams.len() == RECEIVES {
            self.mesh.lapse();
        }
        let waited = if datagrams.is_empty() { Duration::ZERO } else { self.clock.read().waited };
        for (datagram, read) in datagrams {
            let nobody = IpAddr::from(Ipv4Addr::UNSPECIFIED);
            let source = self.port.is_roce.then(|| datagram.source(self.port.address).unwrap_or(nobody));
            self.link.in_hand = Some(((datagram.origin, datagram.header), read));
            let arrival = Arrival { head: &datagram.head, length: datagram.length, source };
            self.mesh.receive(&arrival, Time { now: read - self.clock.start, waited }, &mut self.link);
        }
        self.link.in_hand = None;
        Ok(())
    }

    fn take(&mut self, news: News) {
        let now = self.clock.now();
        match news {
            News::Orders(Orders { peers, listed }) => {
                self.link.paths.retain(|address, _| peers.iter().any(|peer| peer.address == *address));
                if let Some(server) = &self.bandwidth {
                    server.allow(&listed);
                }
                self.mesh.set_peers(peers, listed.into_iter().collect(), now);
            }
            News::Report(reply) => _ = reply.send(self.mesh.report(now)),
            News::Greeted(peer, outcome, path) => {
                if let Some(path) = path {
                    self.link.paths.insert(peer, path);
                    self.link.renew_ways(peer);
                }
                self.mesh.greeted(peer, outcome, now);
            }
            News::Way(queue_pair, key, flows) => self.link.add_way(queue_pair, key, flows),
        }
    }

    fn answer_greetings(&mut self) -> io::Result<()> {
        for _ in 0..BACKLOG {
            let Some((event, request)) = self.listener.channel().next_event()? else { break };
            if event.kind == EventKind::DeviceRemoval {
                return Err(io::Error::other("the device has gone"));
            }
            // Dropping a request refuses it.
            let Some(request) = request else { continue };
            let Some(from) = request.route().ok().and_then(|route| route.destination) else { continue };
            if let Some(answer) =
                self.mesh.welcome(from.ip(), &event.parameters.private_data, self.clock.now())
            {
                self.link.renew_ways(from.ip());
                let (queue_pair, private_data) = (answer.queue_pair, answer.encode());
                let _ = request.accept(&Parameters { queue_pair, private_data, ..Parameters::default() });
            }
        }
        Ok(())
    }
}
