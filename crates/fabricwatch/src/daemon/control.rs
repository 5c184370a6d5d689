//! How `check` and `accept` reach a running daemon: one line of JSON each way, over an abstract Unix socket.
//!
//! That needs no address, certificate or password, and keeps the HTTP side read-only. Anyone can take an abstract
//! name, so each side checks who the other is.

use std::io::{Read, Write};
use std::os::linux::net::SocketAddrExt;
use std::os::unix::fs::MetadataExt;
use std::os::unix::net::{SocketAddr, UnixListener, UnixStream};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::mpsc::Sender;
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use fabricwatch_checks::{Outcome, Timeline};
use fabricwatch_model::Report;
use fabricwatch_model::inventory::Inventory;
use fabricwatch_model::probe::{PortProbes, ServerAnswer};
use rustix::net::{AddressFamily, SocketAddrUnix, SocketType, sockopt};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::sync::{Semaphore, oneshot};

use super::amend::{Answer, Order};
use super::poller::Command;
use super::published::Latest;
use crate::setup::{Setup, digest};
use crate::state::{self, State};

const REPORT_PATIENCE: Duration = Duration::from_secs(3);
/// `accept` waits for a whole poll and for the disk.
const ACCEPT_PATIENCE: Duration = Duration::from_secs(30);
/// For a disk that hangs, and for the first poll of a daemon that has just started.
const SHORT_PATIENCE: Duration = Duration::from_secs(2);
const MAX_CLIENTS: usize = 16;
const MAX_REQUEST: u64 = 16 << 10;
const MAX_ANSWER: u64 = 256 << 20;

#[derive(Serialize, Deserialize)]
enum Request {
    /// Answered with a [`LastPoll`], or with null before the first poll.
    LastPoll,
    /// Answered with what the state file would hold now.
    State,
    /// Answered with all events, or with null before the first poll.
    Timeline,
    /// Answered with what each port's probes have measured.
    Probes,
    /// Answered with what each NFS server said when it was last asked.
    NfsAnswers,
    /// Answered with the inventory, or with null before the first poll.
    Inventory,
    Amend(Order),
}

/// `R` is a report, or a reference to one.
#[derive(Serialize, Deserialize)]
pub struct LastPoll<R = Report> {
    pub report: R,
    pub age: Duration,
    pub interval: Duration,
    /// The poll loop is stuck.
    pub stale: bool,
    pub state_ok: Option<bool>,
    pub host_id: String,
    pub config_id: String,
}

/// A daemon is found by its state directory, as given and with its links resolved. Neither is enough: the way to
/// the real directory may be closed to this user, or hanging.
fn state_names(setup: &Setup) -> Vec<String> {
    let Some(dir) = setup.state_dir.clone() else { return Vec::new() };
    let (sender, resolved) = std::sync::mpsc::channel();
    let given = dir.clone();
    std::thread::spawn(move || sender.send(resolve(&given)));
    let resolved = resolved.recv_timeout(SHORT_PATIENCE).ok().flatten().filter(|real| *real != dir);
    resolved.into_iter().chain([dir]).map(|dir| format!("fabricwatch/{}", digest(&dir))).collect()
}

/// The directory need not exist yet.
fn resolve(dir: &Path) -> Option<PathBuf> {
    dir.ancestors().find_map(|above| Some(above.canonicalize().ok()?.join(dir.strip_prefix(above).ok()?)))
}

fn host_name(setup: &Setup) -> String {
    format!("fabricwatch/{}", setup.host_id)
}

fn bind(name: &str) -> std::io::Result<tokio::net::UnixListener> {
    let socket = UnixListener::bind_addr(&SocketAddr::from_abstract_name(name)?)?;
    socket.set_nonblocking(true)?;
    tokio::net::UnixListener::from_std(socket)
}

/// Fails if another daemon uses the state directory.
pub fn listen(setup: &Setup, latest: &Latest, commands: &Sender<Command>) -> Result<()> {
    let clients = Arc::new(Semaphore::new(MAX_CLIENTS));
    for name in state_names(setup).into_iter().chain([host_name(setup)]) {
        let mut bound = bind(&name);
        if let Err(error) = &bound {
            // If another user has taken the socket's name, the daemon must still start.
            anyhow::ensure!(
                name == host_name(setup) || !matches!(connect(setup, &name, REPORT_PATIENCE), Some(Ok(_))),
                "another fabricwatch is using the state directory {}; stop it, or give this one its own --state-dir",
                setup.state_dir.clone().unwrap_or_default().display()
            );
            tracing::info!(
                "`check` and `accept` may not reach this daemon while another watches the same host: {error}"
            );
        }
        let (host, latest, commands, clients) =
            (setup.host_id.clone(), latest.clone(), commands.clone(), clients.clone());
        tokio::spawn(async move {
            let listener = loop {
                if let Ok(listener) = bound {
                    break listener;
                }
                tokio::time::sleep(SHORT_PATIENCE).await;
                bound = bind(&name);
            };
            while let Ok(place) = clients.clone().acquire_owned().await {
                let Ok((stream, _)) = listener.accept().await else {
                    tokio::time::sleep(REPORT_PATIENCE).await;
                    continue;
                };
                let answered = answer(stream, host.clone(), latest.clone(), commands.clone());
                tokio::spawn(
                    async move { (tokio::time::timeout(ACCEPT_PATIENCE, answered).await, drop(place)) },
                );
            }
        });
    }
    Ok(())
}

async fn encode_last_poll(latest: &Latest, host_id: String) -> serde_json::Result<Vec<u8>> {
    let first_poll = async {
        while latest.get().is_none() {
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
    };
    let _ = tokio::time::timeout(SHORT_PATIENCE, first_poll).await;
    serde_json::to_vec(&latest.get().as_deref().map(|published| LastPoll {
        report: &*published.report,
        age: published.age(),
        interval: published.stats.interval,
        stale: published.is_stale(),
        state_ok: published.stats.state_ok,
        host_id,
        config_id: published.config_id.clone(),
    }))
}

async fn answer(
    mut stream: tokio::net::UnixStream,
    own_host: String,
    latest: Latest,
    commands: Sender<Command>,
) -> Result<()> {
    let mut line = String::new();
    tokio::time::timeout(
        REPORT_PATIENCE,
        BufReader::new((&mut stream).take(MAX_REQUEST)).read_line(&mut line),
    )
    .await??;
    let reply = match serde_json::from_str(&line)? {
        Request::LastPoll => encode_last_poll(&latest, own_host).await?,
        Request::Timeline => serde_json::to_vec(&latest.get().as_ref().map(|published| &published.timeline))?,
        Request::Probes => encode_samples::<PortProbes>(&latest)?,
        Request::NfsAnswers => encode_samples::<ServerAnswer>(&latest)?,
        Request::Inventory => {
            serde_json::to_vec(&latest.get().map(|published| Inventory::of(&published.snapshot)))?
        }
        Request::State => {
            anyhow::ensure!(is_root_or_us(stream.peer_cred()?.uid()), "the state directory may be private");
            let (reply, state) = oneshot::channel();
            let _ = commands.send(Command::State(reply));
            state.await?
        }
        Request::Amend(order) => {
            let uid = stream.peer_cred()?.uid();
            let (reply, result) = oneshot::channel();
            if is_root_or_us(uid) {
                let _ = commands.send(Command::Amend(Order { uid, ..order }, reply));
            } else {
                let _ = reply.send(Err(
                    "only root and the daemon's own user may change its baseline or maintenance".into(),
                ));
            }
            serde_json::to_vec(&result.await?)?
        }
    };
    Ok(stream.write_all(&reply).await?)
}

/// What a source last delivered for each of its targets.
fn encode_samples<T: Serialize + Send + Sync + 'static>(latest: &Latest) -> Result<Vec<u8>> {
    let published = latest.get().context("there has been no poll")?;
    let samples = published.snapshot.samples.all::<T>();
    let measured = samples.filter_map(|(target, sample)| Some((target, sample.reading.ok()?)));
    Ok(serde_json::to_vec(&Vec::from_iter(measured))?)
}

fn is_root_or_us(uid: u32) -> bool {
    uid == 0 || uid == rustix::process::geteuid().as_raw()
}

/// None if nobody listens, or the listener is not trusted. We trust whoever can write the state file, since they could
/// mislead us anyway.
fn connect(setup: &Setup, name: &str, patience: Duration) -> Option<Result<UnixStream>> {
    let socket = rustix::net::socket(AddressFamily::UNIX, SocketType::STREAM, None).ok()?;
    // This also bounds the wait for a place in the daemon's queue.
    sockopt::set_socket_timeout(&socket, sockopt::Timeout::Send, Some(REPORT_PATIENCE)).ok()?;
    sockopt::set_socket_timeout(&socket, sockopt::Timeout::Recv, Some(patience)).ok()?;
    match rustix::net::connect(&socket, &SocketAddrUnix::new_abstract_name(name.as_bytes()).ok()?) {
        Err(rustix::io::Errno::AGAIN) => return Some(Err(anyhow!("its queue of requests is full"))),
        connected => connected.ok()?,
    }
    let uid = sockopt::socket_peercred(&socket).ok()?.uid.as_raw();
    let owns_state = || {
        setup.state_dir.as_ref().is_some_and(|dir| dir.metadata().is_ok_and(|metadata| metadata.uid() == uid))
    };
    (is_root_or_us(uid) || owns_state()).then(|| Ok(socket.into()))
}

/// The answers of the daemons that may be ours. An explicit `--state-dir` names the only one.
fn exchange(setup: &Setup, request: Request, patience: Duration) -> impl Iterator<Item = Result<Vec<u8>>> {
    let by_host = setup.flags.state_dir.is_none().then(|| host_name(setup));
    let names = state_names(setup).into_iter().chain(by_host);
    names.filter_map(move |name| connect(setup, &name, patience)).map(move |stream| {
        let mut stream = stream?;
        let mut answer = Vec::new();
        stream.write_all((serde_json::to_string(&request)? + "\n").as_bytes())?;
        stream.take(MAX_ANSWER).read_to_end(&mut answer)?;
        Ok(answer)
    })
}

fn ask<T: DeserializeOwned>(
    setup: &Setup,
    request: Request,
    patience: Duration,
) -> impl Iterator<Item = Result<T>> {
    exchange(setup, request, patience).map(|answer| Ok(serde_json::from_slice(&answer?)?))
}

/// None if no daemon is running. `Ok(None)` if it has not finished its first poll.
pub fn last_poll(setup: &Setup) -> Option<Result<Option<LastPoll>>> {
    ask(setup, Request::LastPoll, REPORT_PATIENCE).next()
}

pub fn timeline(setup: &Setup) -> Option<Timeline> {
    ask(setup, Request::Timeline, REPORT_PATIENCE).next()?.ok()?
}

/// A daemon from before the inventory does not answer.
pub fn inventory(setup: &Setup) -> Option<Inventory> {
    ask(setup, Request::Inventory, REPORT_PATIENCE).next()?.ok()?
}

/// By port. A daemon from before the probes does not answer.
pub fn probes(setup: &Setup) -> Vec<(String, PortProbes)> {
    ask(setup, Request::Probes, REPORT_PATIENCE).next().and_then(Result::ok).unwrap_or_default()
}

/// By listener.
pub fn nfs_answers(setup: &Setup) -> Vec<(String, ServerAnswer)> {
    ask(setup, Request::NfsAnswers, REPORT_PATIENCE).next().and_then(Result::ok).unwrap_or_default()
}

/// The running daemon's baseline and history, which may be newer than its state file.
pub fn state(setup: &Setup) -> Option<State> {
    state::decode(&exchange(setup, Request::State, ACCEPT_PATIENCE).next()?.ok()?).ok()
}

/// None if no daemon is running.
pub fn amend(setup: &Setup, order: &Order) -> Option<Result<Outcome>> {
    let answer = ask::<Answer>(setup, Request::Amend(order.clone()), ACCEPT_PATIENCE).next()?;
    Some(
        answer
            .context("the daemon did not answer")
            .and_then(|answer| answer.map_err(|reason| anyhow!(reason))),
    )
}
