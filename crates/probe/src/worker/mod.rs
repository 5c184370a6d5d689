//! Each port of the mesh is probed by a child process, which the daemon talks to in lines of JSON.
//!
//! An open device can block its own removal, and only the end of a process closes it for certain. A process also has
//! its own locked-memory limit, and polls and scrapes cannot disturb its timing.

mod child;
mod link;
mod removal;

use std::io::{self, BufRead, BufReader, Write};
use std::net::IpAddr;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};
use std::thread::JoinHandle;
use std::time::Duration;

use fabricwatch_model::probe::{Member, PortProbes};
use serde::{Deserialize, Serialize};

pub use self::child::run;
use self::removal::Removal;

/// The argument with which the program must call [`run`].
pub const COMMAND: &str = "probe-worker";
/// How long to wait for the worker. It is below the scheduler's limit, whose message would blame the driver.
const WORKER_TIMEOUT: Duration = Duration::from_secs(8);

/// What stays the same for as long as a worker runs.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Port {
    pub device: String,
    pub number: u8,
    /// Changes when the device is registered anew.
    pub generation: u64,
    pub address: IpAddr,
    pub is_roce: bool,
    /// Whether the configuration allows verbs.
    pub may_open: bool,
    /// The RDMA port number on which daemons listen.
    pub service: u16,
    /// DSCP values.
    pub classes: Vec<u8>,
    pub allow_bandwidth: bool,
}

#[derive(Serialize, Deserialize)]
pub struct Orders {
    /// Whom to probe.
    pub peers: Vec<Member>,
    /// Whom to answer.
    pub listed: Vec<IpAddr>,
}

/// The first line is a [`Port`], and each later one is one of these.
#[derive(Serialize, Deserialize)]
enum Request {
    Follow(Orders),
    /// Answered with an [`Answer`].
    Report,
}

/// The worker exits after it has sent an error.
type Answer = Result<PortProbes, String>;

/// Dropping it kills the process, and so does the removal of its device.
pub struct Worker {
    stream: BufReader<UnixStream>,
    /// The part of an overdue answer that has arrived so far.
    overdue: Option<Vec<u8>>,
    /// A thread that watches the worker kills it when this pipe is closed.
    keep: io::PipeWriter,
    keeper: JoinHandle<()>,
}

impl Worker {
    pub fn start(port: &Port) -> io::Result<Self> {
        let (ours, theirs) = UnixStream::pair()?;
        ours.set_read_timeout(Some(WORKER_TIMEOUT))?;
        ours.set_write_timeout(Some(WORKER_TIMEOUT))?;
        let ((stop, keep), removal) = (io::pipe()?, Removal::watch(&port.device));
        // This link still leads to the running version after a package has replaced the file.
        let mut command = Command::new("/proc/self/exe");
        command.arg0("fabricwatch").arg(COMMAND).arg(format!("{}/{}", port.device, port.number));
        command.env_remove("NOTIFY_SOCKET").stdin(OwnedFd::from(theirs)).stdout(Stdio::null());
        let cannot_start = |error| io::Error::other(format!("cannot start the process that probes: {error}"));
        let mut child = command.spawn().map_err(cannot_start)?;
        let keeper = std::thread::Builder::new().name("probe keeper".into()).spawn(move || {
            removal.wait(Some(&stop));
            let _ = child.kill();
            let _ = child.wait();
        })?;
        let mut worker = Self { stream: BufReader::new(ours), overdue: None, keep, keeper };
        worker.send(port)?;
        Ok(worker)
    }

    pub fn order(&mut self, orders: Orders) -> io::Result<()> {
        self.send(&Request::Follow(orders))
    }

    fn send(&mut self, message: &impl Serialize) -> io::Result<()> {
        match write_line(self.stream.get_mut(), message) {
            // The worker has exited. Its error message can still be read.
            Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
            sent => sent,
        }
    }

    /// After any error but `TimedOut`, the worker is of no more use.
    pub fn report(&mut self) -> io::Result<PortProbes> {
        if self.overdue.is_none() {
            self.send(&Request::Report)?;
        }
        let mut line = self.overdue.take().unwrap_or_default();
        match self.stream.read_until(b'\n', &mut line) {
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => {
                self.overdue = Some(line);
                Err(io::Error::new(
                    io::ErrorKind::TimedOut,
                    "the process that probes is stopped, or gets no CPU",
                ))
            }
            Ok(1..) => serde_json::from_slice::<Answer>(&line)?.map_err(io::Error::other),
            _ => Err(io::Error::other("the process that probes has ended, and will be started again")),
        }
    }

    /// Returns once the process has ended, so that another can listen in its place.
    pub fn stop(self) {
        drop(self.keep);
        let _ = self.keeper.join();
    }
}

fn write_line(mut stream: &UnixStream, message: &impl Serialize) -> io::Result<()> {
    let mut line = serde_json::to_vec(message)?;
    line.push(b'\n');
    stream.write_all(&line)
}
