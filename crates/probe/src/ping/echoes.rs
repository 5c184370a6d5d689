//! Round trips and loss, where the far end has a daemon.

use std::io;
use std::sync::RwLock;
use std::time::Duration;

use fabricwatch_model::ping::{Echoes, Exchanges, Ping};
use fabricwatch_wire::echo::{FLOWS, HEAD};

use super::Request;
use super::words::Trouble;
use crate::echo::Client;
use crate::knock::Way;

const ECHO_TIMEOUT: Duration = Duration::from_millis(500);
const SMALL: u32 = HEAD as u32;
/// `ping` gives up after this many losses in a row. It is more than the number of flows, so one working flow keeps it
/// going.
const MAX_LOST_IN_A_ROW: u32 = FLOWS as u32 + 2;

/// Sets `ping.echoes`, or says in a note why there are none.
pub fn measure(ping: &mut Ping, way: &Way, request: &Request) -> Result<(), Trouble> {
    // A small locked-memory limit has room for only one client. So a client that fails tries again while no other runs.
    static TURN: RwLock<()> = RwLock::new(());
    let mut outcome = Ok(None);
    if !way.is_iwarp {
        outcome = TURN.read().map_or(Ok(None), |_shared| exchange(way, request));
        if outcome.is_err() {
            outcome = TURN.write().map_or(outcome, |_alone| exchange(way, request));
        }
    }
    let why = match outcome {
        Ok(Some((echoes, small_ones_pass))) => {
            if request.size.is_some_and(|size| size > echoes.bytes) {
                ping.notes.push(format!(
                    "Echoes were cut to {} bytes, the smaller MTU of the two ports.",
                    echoes.bytes
                ));
            }
            let Echoes { bytes, exchanges: Exchanges { answered, .. }, .. } = *ping.echoes.insert(echoes);
            return match answered {
                0 if small_ones_pass => Err(Trouble::TooLarge { bytes }),
                0 => Err(Trouble::NoEchoes),
                _ => Ok(()),
            };
        }
        Ok(None) if way.is_iwarp => "iWARP has no datagrams".into(),
        Ok(None) => {
            format!("no daemon there answers {}, which must be in its `[probe] peers`", way.origin.address)
        }
        Err(error) => error.to_string(),
    };
    let untested = if request.size.is_some() { ", so --size was not tested" } else { "" };
    ping.notes.push(format!("No echoes{untested}: {why}."));
    Ok(())
}

/// Also says whether small echoes pass, if no larger one did.
fn exchange(way: &Way, request: &Request) -> io::Result<Option<(Echoes, bool)>> {
    let (from, daemon) = (&way.origin, (way.destination(), request.port).into());
    let Some(mut client) = Client::connect(&from.device, from.port, from.address, daemon, request.dscp)?
    else {
        return Ok(None);
    };
    let bytes = request.size.unwrap_or(SMALL).min(client.mtu());
    let (mut sent, mut silences, mut round_trips) = (0, 0, Vec::new());
    while sent < request.count && silences < MAX_LOST_IN_A_ROW {
        let reply = client.echo(bytes, ECHO_TIMEOUT)?;
        sent += 1;
        silences = if reply.is_some() { 0 } else { silences + 1 };
        round_trips.extend(reply);
    }
    let tally = client.tally();
    let lost = (tally.lost_out + tally.lost_back + tally.lost_either_way) as u32;
    // A reply that came late is no loss, and has no time.
    let exchanges = Exchanges { answered: sent - lost, ..Exchanges::new(sent, round_trips) };
    let mut small_ones_pass = false;
    if exchanges.answered == 0 && bytes > SMALL {
        small_ones_pass = (0..3).any(|_| matches!(client.echo(SMALL, ECHO_TIMEOUT), Ok(Some(_))));
    }
    let (lost_out, lost_back) = (tally.lost_out as u32, tally.lost_back as u32);
    Ok(Some((Echoes { bytes, exchanges, lost_out, lost_back }, small_ones_pass)))
}
