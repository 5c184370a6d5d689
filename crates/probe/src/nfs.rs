//! Whether an NFS server's RDMA listener answers: a connection and one empty call, with no mount and no privilege.

use std::io;
use std::net::SocketAddr;
use std::os::unix::process::CommandExt;
use std::process::{Command, ExitCode, Stdio};
use std::time::Instant;

use fabricwatch_model::probe::ServerAnswer;
use fabricwatch_sys::queues::{Grant, Queues, Work};
use fabricwatch_wire::nfs_null;
use serde::{Deserialize, Serialize};

use crate::connection::{self, ANSWER_TIMEOUT, Connection, Failure};
use crate::knock::{self, Way};

/// The argument with which the program must call [`run`].
pub const COMMAND: &str = "probe-nfs";
const CALL: u64 = 0;
const REPLY: u64 = 1;
/// A server sends no more than 1 KiB to a client that has not asked for more.
const REPLY_BYTES: std::ops::Range<usize> = 1024..4096;

/// An error is this host's own, and says nothing of the server.
pub fn call(connection: Connection, nfs_version: u32) -> io::Result<ServerAnswer> {
    exchange(&connection, nfs_version).or_else(|failure| match failure {
        Failure::Local(error) => Err(error),
        Failure::Silent => Ok(ServerAnswer::Silent),
        Failure::NobodyListens | Failure::Rejected(_) => Ok(ServerAnswer::Refused),
    })
}

fn exchange(server: &Connection, nfs_version: u32) -> Result<ServerAnswer, Failure> {
    let mut queues = Queues::new(&connection::open(&server.device)?, REPLY_BYTES.end, Grant::Nothing, 2)?;
    let pair = server.prepare(&mut queues, 1, 1)?;
    queues.post(pair, REPLY, REPLY_BYTES, Work::Receive)?;
    server.connect(&mut queues, pair, 0, Vec::new())?;

    let id = fastrand::u32(..);
    let call = nfs_null::call(id, nfs_version);
    queues.store(0, &call);
    let sent = Instant::now();
    queues.post(pair, CALL, 0..call.len(), Work::Send)?;
    while let Some(done) = server.presence.wait(&mut queues, sent + ANSWER_TIMEOUT)? {
        if done.outcome.is_err() {
            break;
        }
        if done.id == REPLY {
            let round_trip = sent.elapsed();
            let reply = queues.load(REPLY_BYTES);
            if nfs_null::is_reply(&reply[..done.bytes.min(reply.len())], id) {
                return Ok(ServerAnswer::Answered { round_trip });
            }
            break;
        }
    }
    Ok(ServerAnswer::NoReply)
}

/// What the daemon wants to know of one server.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Question {
    pub listener: SocketAddr,
    pub nfs_version: u32,
    /// The devices that the filter leaves out.
    pub excluded: Vec<String>,
}

/// None if the route leaves by a device that is excluded. The daemon itself never holds a device or locked memory.
pub fn ask_in_child(question: &Question) -> io::Result<Option<ServerAnswer>> {
    // This link still leads to the running version after a package has replaced the file.
    let mut command = Command::new("/proc/self/exe");
    command.arg0("fabricwatch").arg(COMMAND).arg(serde_json::to_string(question)?);
    let output =
        command.env_remove("NOTIFY_SOCKET").stdin(Stdio::null()).stderr(Stdio::inherit()).output()?;
    match serde_json::from_slice::<Result<_, String>>(&output.stdout) {
        Ok(answer) => answer.map_err(io::Error::other),
        Err(_) => Err(io::Error::other(format!("the process that asks ended with {}", output.status))),
    }
}

/// The child process. Each of its waits has a deadline, and ends when the device is being removed.
pub fn run() -> ExitCode {
    let question =
        std::env::args_os().nth(2).and_then(|json| serde_json::from_slice(json.as_encoded_bytes()).ok());
    let Some(question) = question else {
        eprintln!("fabricwatch: {COMMAND} is started by `fabricwatch serve`; use `fabricwatch ping --nfs`");
        return ExitCode::from(3);
    };
    let answer = ask(&question).map_err(|error| error.to_string());
    serde_json::to_writer(io::stdout(), &answer).map_or(ExitCode::from(3), |()| ExitCode::SUCCESS)
}

fn ask(question: &Question) -> io::Result<Option<ServerAnswer>> {
    let resolved = match Way::find(None, question.listener, 0) {
        Ok(way) if question.excluded.contains(&way.origin.device) => return Ok(None),
        way => way.and_then(|way| Connection::resolve(&way, question.listener.port())),
    };
    match resolved {
        Ok(connection) => call(connection, question.nfs_version).map(Some),
        Err(knock::Failure::Local(error)) => Err(error),
        Err(_) => Ok(Some(ServerAnswer::Unresolved)),
    }
}
