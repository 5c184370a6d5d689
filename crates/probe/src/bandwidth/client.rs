//! The client's side of a bandwidth test between two hosts.

use fabricwatch_model::rate::Mbps;
use fabricwatch_sys::queues::{Grant, Remote};
use fabricwatch_wire::bandwidth::Offer;

use super::stream::{DEPTH, Stream};
use super::{Error, Measurement, Operation, Progress, READS, Refusal, largest_queues};
use crate::connection::{self, Connection, Failure};

/// Also returns the rate of the far end's link, if it knows it.
pub fn to_peer(
    peer: &Connection,
    operation: Operation,
    progress: &mut dyn FnMut(Progress),
) -> Result<(Measurement, Option<Mbps>), Error> {
    // iWARP answers a read by writing to the client's memory, so that must be writable.
    let grant =
        if peer.mtu.is_none() && operation == Operation::Read { Grant::Write } else { Grant::Nothing };
    let domain = connection::open(&peer.device)?;
    let (mut queues, bytes, pair) =
        largest_queues(&domain, grant, DEPTH + 1, |queues| peer.prepare(queues, DEPTH, 1))?;
    let reply =
        peer.connect(&mut queues, pair, READS, operation.encode()).map_err(|failure| match failure {
            Failure::Rejected(data) => Refusal::decode(&data).map_or(Error::Stranger, Error::Refused),
            failure => failure.into(),
        })?;
    let offer = Offer::decode(&reply).ok_or(Error::Stranger)?;
    let mut stream = Stream {
        queues: &mut queues,
        pair,
        presence: &peer.presence,
        operation,
        remote: Remote { address: offer.address, key: offer.key },
        room: bytes.min(offer.bytes as usize),
    };
    Ok((stream.measure(progress)?, offer.link))
}
