//! Reaches the subnet: through libibumad on a live host, and through the recordings of any other.

use std::io;
use std::sync::{Mutex, PoisonError};

use fabricwatch_model::subnet::switch::SwitchSurvey;
use fabricwatch_model::subnet::{LocalPort, Topology};
use fabricwatch_model::{Reading, text};
use fabricwatch_subnet::{Exits, Recorder, Split, Transport, split_exits, survey};
use fabricwatch_sys::umad::{self, Channel};
use fabricwatch_wire::SubnetReply;
use serde::{Deserialize, Serialize};

use super::Request;
use crate::Reader;

/// In bytes. A subnet of 2,000 adapters takes about a quarter of it.
pub const RECORDING_LIMIT: usize = 64 << 20;

/// Held while a port is open, so that a switch never has a sweep and a survey to answer at once.
static SENDING: Mutex<()> = Mutex::new(());

/// An errno would lose the advice that these errors carry.
#[derive(Serialize, Deserialize)]
struct RecordedError {
    message: String,
    unsupported: bool,
}

pub fn ports(reader: &mut Reader) -> io::Result<Vec<LocalPort>> {
    if !reader.host().is_live() {
        let absent = "no sweep is recorded here; `capture` records one on a host with [subnet] enabled";
        let mut ports: Vec<LocalPort> =
            serde_json::from_slice(&recorded(reader, SubnetReply::Ports, absent)?).map_err(|error| {
                io::Error::other(format!("the recorded list of ports is damaged: {error}"))
            })?;
        for port in &mut ports {
            port.device = text::printable(&port.device).to_string();
        }
        return Ok(ports);
    }
    // A missing library is a failure and not just an absence, because the configuration asked for a sweep.
    let ports = umad::ports().map_err(io::Error::other);
    let ports = ports.inspect_err(|error| record_error(reader, SubnetReply::Ports, error))?;
    reader.record(&SubnetReply::Ports.path(), || serde_json::to_vec(&ports).expect("plain data"));
    Ok(ports)
}

pub fn sweep(reader: &mut Reader, port: &LocalPort, request: &mut Request) -> io::Result<Topology> {
    let reply = SubnetReply::Sweep(port);
    if reader.host().is_live() {
        return sweep_live(reader, port, request).inspect_err(|error| record_error(reader, reply, error));
    }
    let recording = recorded(reader, reply, &format!("no sweep from {port} is recorded"))?;
    let mut topology = fabricwatch_subnet::replay(&recording).map_err(|error| unusable(port, error))?;
    request.names.apply(&mut topology);
    Ok(topology)
}

fn sweep_live(reader: &mut Reader, port: &LocalPort, request: &mut Request) -> io::Result<Topology> {
    let options = request.settings.options;
    let run = |transport: &mut dyn Transport| {
        let swept = fabricwatch_subnet::sweep(transport, options, request.progress);
        let mut topology = swept.map_err(|error| unusable(port, error))?;
        request.names.apply(&mut topology);
        Ok(topology)
    };
    let _turn = SENDING.lock().unwrap_or_else(PoisonError::into_inner);
    let finish = |recorder: Recorder, topology: &Topology| recorder.finish(options, topology);
    run_and_record(reader, SubnetReply::Sweep(port), open(port)?.as_mut(), run, finish)
}

pub fn survey(
    reader: &mut Reader,
    subnet: &Topology,
    options: survey::Options,
    progress: &mut dyn FnMut(survey::Progress),
) -> io::Result<SwitchSurvey> {
    let name = subnet.name();
    let reply = SubnetReply::Switches(&name);
    if reader.host().is_live() {
        return survey_live(reader, subnet, options, progress)
            .inspect_err(|error| record_error(reader, reply, error));
    }
    let absent = "no answers of switches are recorded here; `capture` records them with `switches = true` under [subnet]";
    survey::replay(&recorded(reader, reply, absent)?, subnet)
}

fn survey_live(
    reader: &mut Reader,
    subnet: &Topology,
    options: survey::Options,
    progress: &mut dyn FnMut(survey::Progress),
) -> io::Result<SwitchSurvey> {
    let _turn = SENDING.lock().unwrap_or_else(PoisonError::into_inner);
    let all = umad::ports()?;
    // The sweep of an adapter with several planes starts at a plane, whose number its parent need not have.
    let own = all.iter().filter(|port| port.device == subnet.device);
    let port = own.min_by_key(|port| port.number != subnet.origin.port);
    let port = port.ok_or_else(|| io::Error::other(format!("{} is gone", subnet.device)))?;
    let mut channel =
        Channel::open_for_switches(split_exits(port, &all).map_or(port, |exits| exits.performance))?;
    let run = |transport: &mut dyn Transport| {
        survey::survey(transport, subnet, options, progress).map_err(|error| unusable(port, error))
    };
    let finish = |recorder: Recorder, survey: &SwitchSurvey| recorder.finish_survey(survey);
    run_and_record(reader, SubnetReply::Switches(&subnet.name()), &mut channel, run, finish)
}

/// Calls `run` on the channel. If a capture is being taken, `finish` turns the packets into its file for `reply`.
fn run_and_record<T>(
    reader: &mut Reader,
    reply: SubnetReply,
    channel: &mut dyn Transport,
    run: impl FnOnce(&mut dyn Transport) -> io::Result<T>,
    finish: impl FnOnce(Recorder, &T) -> Vec<u8>,
) -> io::Result<T> {
    // Keeping a large subnet's packets would double the daemon's memory.
    if !reader.host().is_recording() {
        return run(channel);
    }
    let mut recorder = Recorder::new(channel);
    let result = run(&mut recorder)?;
    reader.record(&reply.path(), || finish(recorder, &result));
    Ok(result)
}

fn open(port: &LocalPort) -> io::Result<Box<dyn Transport>> {
    let all = umad::ports()?;
    let Some(exits) = split_exits(port, &all) else { return Ok(Box::new(Channel::open(port)?)) };
    Ok(Box::new(Split::new(Exits {
        directed: Channel::open_for_directed_routes(exits.directed)?,
        performance: Channel::open_for_counters(exits.performance)?,
    })))
}

fn unusable(port: &LocalPort, error: io::Error) -> io::Error {
    io::Error::other(format!("cannot use {port}: {error}"))
}

fn record_error(reader: &mut Reader, reply: SubnetReply, error: &io::Error) {
    let unsupported = error.kind() == io::ErrorKind::Unsupported;
    let error = RecordedError { message: error.to_string(), unsupported };
    reader.record(&reply.error_path(), || serde_json::to_vec(&error).expect("plain data"));
}

/// The recorded reply or error. `absent` is the error of a tree that has neither.
fn recorded(reader: &mut Reader, reply: SubnetReply, absent: &str) -> io::Result<Vec<u8>> {
    if let Reading::Present(bytes) = reader.file(&reply.error_path(), RECORDING_LIMIT) {
        let error: RecordedError = serde_json::from_slice(&bytes)?;
        let kind = if error.unsupported { io::ErrorKind::Unsupported } else { io::ErrorKind::Other };
        return Err(io::Error::new(kind, text::printable(&error.message).to_string()));
    }
    match reader.file(&reply.path(), RECORDING_LIMIT) {
        Reading::Present(bytes) => Ok(bytes),
        Reading::Absent(_) => Err(io::Error::new(io::ErrorKind::Unsupported, absent)),
        Reading::Failed(reason) => Err(io::Error::other(reason.to_string())),
    }
}
