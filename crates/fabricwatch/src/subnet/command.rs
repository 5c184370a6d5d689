//! `sweep`: one sweep of one subnet, judged against the remembered topology.

use std::io::{IsTerminal, Write};
use std::ops::ControlFlow;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Result, bail};
use fabricwatch_checks::{Baseline, Engine, Mode};
use fabricwatch_collect::subnet::{self, Request};
use fabricwatch_collect::{Reader, host_identity};
use fabricwatch_model::subnet::Topology;
use fabricwatch_model::{Reading, Report, Sample, Snapshot, Status};
use fabricwatch_subnet::{NameMap, Progress, Scope, survey};
use fabricwatch_ui::switches::Switches;

use crate::output;
use crate::setup::Setup;
use crate::state::{self, Store};

#[derive(clap::Args)]
pub struct Arguments {
    #[arg(long, value_enum, default_value_t, ignore_case = true)]
    format: Format,
    /// The local port to sweep from, such as mlx5_0 or mlx5_0/1 [default: the first active InfiniBand port]
    #[arg(long, value_name = "DEVICE[/PORT]")]
    port: Option<String>,
    /// Names for GUIDs, as for ibnetdiscover [default: /etc/rdma/ib-node-name-map, if it exists]
    #[arg(long, value_name = "FILE")]
    node_name_map: Option<PathBuf>,
    /// Compare the cabling with this plan: CSV as `--format plan` writes it, or the output of ibnetdiscover
    #[arg(long, value_name = "FILE")]
    plan: Option<PathBuf>,
    /// Also ask NVIDIA switches about their fans, supplies, heat, firmware and cables
    #[arg(long)]
    switches: bool,
    /// Also list every link, switch and cable, and all that is healthy or was skipped
    #[arg(long, short)]
    verbose: bool,
}

#[derive(Clone, Copy, Default, clap::ValueEnum)]
enum Format {
    #[default]
    Text,
    /// The report, with the topology, and with the switches if they were asked
    Json,
    /// A Graphviz graph
    #[value(alias = "graphviz")]
    Dot,
    /// The cabling as CSV, to edit and to give to --plan
    Plan,
    /// With --switches, the switches, supplies and cables with their serial numbers. Otherwise the same as plan
    Csv,
}

pub fn command(setup: &Setup, arguments: &Arguments) -> Result<Status> {
    let snapshot = sweep(setup, arguments)?;
    let latest = &snapshot.subnet.latest;
    // A script that asked for JSON gets a report even so.
    if let Some(reason) = latest.reading.reason().filter(|_| !matches!(arguments.format, Format::Json)) {
        bail!("{reason}");
    }
    let subnet = latest.get().and_then(|subnets| subnets.first());
    let switches = subnet.and_then(|subnet| Switches::of(&snapshot.subnet, subnet));
    match (arguments.format, subnet, &switches) {
        (Format::Csv, Some(subnet), Some(switches)) => return write_inventory(subnet, switches),
        (Format::Plan | Format::Csv, Some(subnet), _) => return write_plan(subnet),
        _ => {}
    }
    let report = judge(setup, &snapshot);
    match (arguments.format, subnet) {
        (Format::Text, Some(subnet)) => {
            let mut text = fabricwatch_ui::subnet::text(&report, subnet, output::style(), arguments.verbose);
            if let Some(switches) = &switches {
                text += &fabricwatch_ui::switches(&report, switches, output::style(), arguments.verbose);
            }
            output::print(text)
        }
        (Format::Dot, Some(subnet)) => {
            let mut graph = Vec::new();
            fabricwatch_ui::subnet::graphviz(&mut graph, subnet, &report.findings)?;
            output::print(graph)
        }
        (_, subnet) => output::print(fabricwatch_ui::subnet::json(&report, subnet, switches.as_ref())?),
    }?;
    Ok(report.status)
}

/// Nothing is judged, so the status only says whether the plan is whole.
fn write_plan(subnet: &Topology) -> Result<Status> {
    output::print(fabricwatch_ui::subnet::plan(subnet))?;
    if subnet.is_partial() {
        bail!(
            "the sweep is partial, so this plan lacks cables; `fabricwatch sweep` says what does not answer"
        );
    }
    Ok(Status::Ok)
}

/// Nothing is judged here either. A switch that did not answer has a row that says so.
fn write_inventory(subnet: &Topology, switches: &Reading<Switches>) -> Result<Status> {
    match switches {
        Reading::Present(switches) => output::print(fabricwatch_ui::switches::csv(*switches))?,
        Reading::Absent(reason) | Reading::Failed(reason) => bail!("{reason}"),
    }
    if subnet.is_partial() {
        bail!(
            "the sweep is partial, so this list may lack switches; `fabricwatch sweep` says what does not answer"
        );
    }
    Ok(Status::Ok)
}

/// A snapshot that holds only the host's identity and one subnet.
fn sweep(setup: &Setup, arguments: &Arguments) -> Result<Snapshot> {
    let mut settings = setup.config.subnet.settings();
    if let Some(port) = &arguments.port {
        settings.ports = vec![port.clone()];
    }
    let names = match &arguments.node_name_map {
        Some(path) => NameMap::read(path)?,
        None if setup.is_live() => settings.names()?,
        // A recording has its names in it.
        None => NameMap::default(),
    };
    let plan = arguments.plan.as_deref().map(fabricwatch_subnet::plan::read);
    // A script that asked for JSON gets the error in a report.
    if let Some(Err(error)) = plan.as_ref().filter(|_| !matches!(arguments.format, Format::Json)) {
        bail!("{error}");
    }
    let request = Request {
        settings: &settings,
        watched: &setup.device_filter(),
        scope: Scope::FirstSubnet,
        names: &names,
        progress: &mut |progress| {
            show(&match progress {
                Progress::Discovering { nodes } => format!("Discovering: {nodes} nodes"),
                Progress::ReadingCounters { ports, of } => format!("Reading counters: {ports} of {of} ports"),
            });
            ControlFlow::Continue(())
        },
    };
    let mut reader = Reader::new(setup.host.clone());
    let reading = request.run(&mut reader).map(Arc::new);
    show("");

    let mut snapshot =
        Snapshot { time: setup.time(), host: host_identity(&mut reader), ..Snapshot::default() };
    subnet::attach(&mut snapshot, &Sample { reading, sequence: 1, ..Sample::default() });
    if arguments.switches {
        ask_switches(&mut reader, &settings, &mut snapshot);
    }
    match plan {
        Some(Ok(plan)) => snapshot.subnet.plan = Reading::Present(Arc::new(plan)),
        Some(Err(error)) => snapshot.subnet.plan = Reading::failed(error.to_string()),
        None => {}
    }
    Ok(snapshot)
}

fn ask_switches(reader: &mut Reader, settings: &subnet::Settings, snapshot: &mut Snapshot) {
    let reading = snapshot.subnet.latest.read().and_then(|subnets| {
        subnet::switches::survey(reader, subnets, settings.switches.options, &mut |progress| {
            let survey::Progress { done, of, requests } = progress;
            show(&format!("Asking switches: {done} of {of} done, {requests} requests"));
        })
    });
    show("");
    subnet::switches::add_to_snapshot(
        snapshot,
        Sample { reading: reading.map(Arc::new), sequence: 1, ..Sample::default() },
    );
}

/// Rewrites the line of progress, on a terminal.
fn show(line: &str) {
    let mut stderr = std::io::stderr();
    if stderr.is_terminal() {
        let _ = write!(stderr, "\r\x1b[K{line}");
    }
}

/// Saves the topology, so that the next sweep can miss a link. A running daemon owns the state, and a user may
/// have no right to write it: it is then only read.
fn judge(setup: &Setup, snapshot: &Snapshot) -> Report {
    let (store, baseline) = match setup.state_dir.as_deref().map(Store::open) {
        Some(Ok((store, baseline))) => (Some(store), baseline),
        Some(Err(state::Error::Busy)) if !setup.config.subnet.enabled => {
            tracing::info!(
                "This sweep is not saved to the baseline: the daemon is using the state directory, and does not sweep. \
                 Set `enabled = true` under [subnet], or give another --state-dir"
            );
            (None, setup.state().baseline)
        }
        _ => (None, setup.state().baseline),
    };
    let mut checks = fabricwatch_checks::subnet::CHECKS.to_vec();
    if !snapshot.subnet.switches.reading.lacks_because(fabricwatch_model::ReasonKind::TurnedOff) {
        checks.extend(fabricwatch_checks::switches::CHECKS);
    }
    let mut engine = Engine::new(setup.config.policy(), baseline.clone(), Mode::Once).only(&checks);
    let report = engine.judge(snapshot);
    let subnet = &engine.baseline().subnet;
    if let Some(store) = store.filter(|_| *subnet != baseline.subnet)
        && let Err(error) = store.save(&Baseline { subnet: subnet.clone(), ..baseline })
    {
        tracing::warn!("This sweep is not saved to the baseline: {error}");
    }
    // The host's own devices were not looked at.
    Report { message: snapshot.subnet.latest.reading.reason().map(str::to_owned), ..report }
}
