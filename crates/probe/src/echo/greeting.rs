//! The greeting, which asks a peer's daemon for its queue pair. Without an answer, a refusal from the peer's kernel
//! still shows that the path works.

use std::io;
use std::net::{IpAddr, SocketAddr};
use std::time::{Duration, Instant};

use fabricwatch_sys::cm::{AddressVector, Channel, Event, EventKind, Parameters, Service};
use fabricwatch_wire::echo::Greeting;

use crate::mesh::Outcome;

/// How long to wait for each step. The kernel would resend a request after about 4 s.
const STEP_TIMEOUT: Duration = Duration::from_secs(2);
/// The port of the `discard` service. Should something listen there, its answer proves the path just as well.
const UNUSED_PORT: u16 = 9;

/// Blocks for up to 12 s. If a daemon answers, the result includes the path to it.
pub fn greet(
    source: IpAddr,
    peer: SocketAddr,
    greeting: Option<Greeting>,
) -> (Outcome, Option<AddressVector>) {
    let answer = match greeting.map(|greeting| request(source, peer, greeting.encode())) {
        // A daemon that is stopped says nothing, but its kernel still refuses other ports.
        None | Some(Err(Outcome::Silent)) => request(source, (peer.ip(), UNUSED_PORT).into(), Vec::new()),
        Some(answer) => answer,
    };
    match answer {
        Ok(Event { parameters, address: Some(path), .. }) => match Greeting::decode(&parameters.private_data)
        {
            Some(answer) => (Outcome::Daemon(answer), Some(path)),
            None => (Outcome::Kernel, None),
        },
        Ok(_) => (Outcome::Kernel, None),
        Err(outcome) => (outcome, None),
    }
}

/// Returns the far end's acceptance or refusal.
fn request(source: IpAddr, peer: SocketAddr, private_data: Vec<u8>) -> Result<Event, Outcome> {
    let not_sent = |error: io::Error| match error.kind() {
        io::ErrorKind::NetworkUnreachable | io::ErrorKind::HostUnreachable => Outcome::Unresolved,
        _ => Outcome::NotSent,
    };
    let channel = Channel::open().map_err(not_sent)?;
    let id = channel.create(Service::Datagram).map_err(not_sent)?;
    let next =
        |patience| channel.wait(Instant::now() + patience).map(|arrival| arrival.map(|(event, _)| event));
    let resolved = |started: io::Result<()>, wanted| {
        // The kernel reports its own timeout only at the very end, so wait a little longer than it does.
        let event = started.and_then(|()| next(STEP_TIMEOUT + STEP_TIMEOUT / 2)).map_err(not_sent)?;
        event.filter(|event| event.kind == wanted).map(drop).ok_or(Outcome::Unresolved)
    };
    resolved(id.resolve_address(Some((source, 0).into()), peer, STEP_TIMEOUT), EventKind::AddressResolved)?;
    resolved(id.resolve_route(STEP_TIMEOUT), EventKind::RouteResolved)?;
    id.connect(&Parameters { private_data, ..Parameters::default() }).map_err(not_sent)?;
    let answer = next(STEP_TIMEOUT).map_err(not_sent)?;
    answer.filter(|event| event.kind == EventKind::Established || event.is_refusal()).ok_or(Outcome::Silent)
}
