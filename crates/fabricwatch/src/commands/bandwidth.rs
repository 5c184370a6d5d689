//! `bandwidth`: each port's loopback, or the way to one host.

mod outcome;

use std::io::{IsTerminal, Write};

use anyhow::{Result, bail, ensure};
use fabricwatch_model::ping::Ping;
use fabricwatch_model::view::PortView;
use fabricwatch_model::{Snapshot, Status, text};
use fabricwatch_probe::bandwidth::{self, Ceilings, Operation, Progress, ROUNDS};
use fabricwatch_probe::ping::{self, Request};

use self::outcome::Outcome;
use crate::cli::Format;
use crate::output;
use crate::setup::Setup;

#[derive(clap::Args)]
pub struct Arguments {
    /// A host whose daemon has allow_bandwidth = true and lists this one [default: each port's own loopback]
    host: Option<String>,
    /// Measure RDMA reads instead of writes
    #[arg(long)]
    read: bool,
    /// Use only this device or port, such as mlx5_0 or mlx5_0/1 [default: by route; for loopback, all]
    #[arg(long, short)]
    device: Option<String>,
    /// The traffic class
    #[arg(long, default_value_t = 0, requires = "host", value_parser = clap::value_parser!(u8).range(..64))]
    dscp: u8,
    #[arg(long, value_enum, default_value_t, ignore_case = true)]
    pub format: Format,
}

pub fn run(setup: &Setup, arguments: &Arguments) -> Result<Status> {
    ensure!(
        setup.is_live(),
        "bandwidth tests this host's own adapters, so it takes neither --from nor --demo"
    );
    let snapshot = setup.snapshot();
    ensure!(!snapshot.devices.is_empty(), "there is no RDMA device to test; `fabricwatch check` may say why");
    let operation = if arguments.read { Operation::Read } else { Operation::Write };
    let mut outcomes = Vec::new();
    let mut report = |outcome: Outcome| {
        show("");
        if matches!(arguments.format, Format::Text) {
            output::print(outcome.text(output::style().width))?;
        }
        outcomes.push(outcome);
        anyhow::Ok(())
    };
    match &arguments.host {
        Some(host) => report(to_host(setup, &snapshot, host, operation, arguments)?)?,
        None => {
            let ports = chosen_ports(&snapshot, arguments.device.as_deref())?;
            // A hypervisor's virtual functions share their parent's PCIe path.
            let tested = ports.iter().filter(|view| arguments.device.is_some() || view.is_physical());
            let active: Vec<_> = tested.filter(|view| view.port.is_active()).collect();
            ensure!(!active.is_empty(), "no port is active; `fabricwatch check` says why");
            for view in active {
                let outcome = Outcome::new(Some(view.subject()), operation);
                let address = snapshot.addresses_of(*view).first().copied();
                let measured = bandwidth::loopback(*view, address, operation, &mut progress(outcome.title()));
                report(
                    outcome.ended(
                        measured.map(|measured| (measured, Ceilings::of(&snapshot, *view, None, None))),
                    ),
                )?;
            }
        }
    }
    let status = outcomes.iter().map(|outcome| outcome.status).max().unwrap_or(Status::Unknown);
    if matches!(arguments.format, Format::Json) {
        let schema = fabricwatch_model::report::SCHEMA;
        output::json(&serde_json::json!({"schema": schema, "status": status, "tests": outcomes}))?;
    }
    Ok(status)
}

fn chosen_ports<'a>(snapshot: &'a Snapshot, wanted: Option<&str>) -> Result<Vec<PortView<'a>>> {
    let all: Vec<_> = snapshot.ports().filter(|view| !view.is_representor() && !view.is_plane()).collect();
    let Some(wanted) = wanted else { return Ok(all) };
    let (named, others): (Vec<_>, Vec<_>) =
        all.into_iter().partition(|view| view.device.name == wanted || view.subject() == wanted);
    let others: Vec<_> = others.iter().map(PortView::subject).collect();
    ensure!(!named.is_empty(), "{wanted} is not a watched device or port; choose from {}", others.join(", "));
    Ok(named)
}

fn to_host(
    setup: &Setup,
    snapshot: &Snapshot,
    host: &str,
    operation: Operation,
    arguments: &Arguments,
) -> Result<Outcome> {
    let sources =
        arguments.device.as_ref().map(|device| super::ping::addresses(snapshot, device)).transpose()?;
    let port = setup.config.probe.port;
    let request =
        Request { sources: sources.unwrap_or_default(), size: None, dscp: arguments.dscp, count: 1, port };
    let mut way = Ping::new(host.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')).unwrap_or(host));
    let connection = ping::approach(&mut way, &request);
    let outcome = Outcome::to_host(&way, operation);
    let (Some(connection), Some(from)) = (connection, &way.from) else { return Ok(outcome) };
    let Some(view) = snapshot.port(&from.device, from.port.into()) else {
        bail!(
            "the route to {host} leaves by {}, which the device filter leaves out; choose another with --device",
            from.device
        );
    };
    let measured = bandwidth::to_peer(&connection, operation, &mut progress(outcome.title()));
    Ok(outcome.ended(
        measured.map(|(measured, link)| (measured, Ceilings::of(snapshot, view, connection.mtu, link))),
    ))
}

fn progress(title: String) -> impl FnMut(Progress) {
    show(&format!("{title}: starting"));
    move |Progress { round, bits_per_second }| {
        show(&format!("{title}: round {round} of {ROUNDS}, {}", outcome::rate(bits_per_second)));
    }
}

/// Rewrites the line of progress, on a terminal.
fn show(line: &str) {
    let mut stderr = std::io::stderr();
    if stderr.is_terminal() {
        let _ = write!(stderr, "\r\x1b[K{}", text::printable(line));
    }
}
