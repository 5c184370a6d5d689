//! Everything but `serve` and `sweep`.

mod accept;
pub mod bandwidth;
mod capture;
mod config;
pub mod events;
pub mod fleet;
pub mod maintenance;
mod manual;
mod opinion;
pub mod ping;
mod record_acs;
pub mod selection;
pub mod status;
pub mod verdict;

use anyhow::{Context, Result};
use fabricwatch_export::DaemonStats;
use fabricwatch_model::Status;

use self::opinion::Daemon;
use crate::cli::{Cli, Command, ConfigCommand, Global};
use crate::setup::Setup;
use crate::{daemon, output, subnet};

pub fn run(Cli { command, global }: &Cli) -> Result<Status> {
    let setup = || Setup::new(global);
    match command {
        Command::Check { format, verbose, counted, wait } => {
            return verdict::check(&setup()?, *format, *verbose, counted, *wait);
        }
        Command::Ping(arguments) => return ping::run(&setup()?, arguments),
        Command::Fleet(arguments) => return fleet::run(global, arguments),
        Command::Sweep(arguments) => return subnet::command(&setup()?, arguments),
        Command::Bandwidth(arguments) => return bandwidth::run(&setup()?, arguments),
        Command::Serve { listen, web } => daemon::serve(setup()?, listen, web.file.as_deref()),
        Command::Metrics { output } => metrics(&setup()?, output.as_deref()),
        Command::Status { format } => status::run(&setup()?, *format),
        Command::Watch { count } => verdict::watch(setup()?, *count),
        Command::Events(arguments) => events::run(&setup()?, arguments),
        Command::Explain { id } => manual::explain(id.as_deref()),
        Command::Capture { file } => capture::run(global, file),
        Command::Accept { subject, dry_run, undo } => {
            accept::accept(&setup()?, subject.as_deref(), *dry_run, *undo)
        }
        Command::Maintenance(arguments) => maintenance::run(&setup()?, arguments),
        Command::Clear { subject } => accept::clear(&setup()?, subject),
        Command::Config(ConfigCommand::Check { file, web, .. }) => config::check(
            &Global { config: file.clone().or(global.config.clone()), ..global.clone() },
            web.file.as_deref(),
        ),
        Command::Config(ConfigCommand::Generate) => config::generate(&setup()?),
        Command::Config(ConfigCommand::Show) => config::show(&setup()?),
        Command::Config(ConfigCommand::Example) => output::print(crate::config::example()),
        Command::RecordAcs => record_acs::run(global.interval),
        Command::Completions { shell } => manual::completions(*shell),
        Command::Man => manual::man(),
    }?;
    Ok(Status::Ok)
}

fn metrics(setup: &Setup, file: Option<&std::path::Path>) -> Result<()> {
    let start = std::time::Instant::now();
    let daemon = Daemon::ask_unless_simulated(setup);
    let snapshot = setup.snapshot();
    let state = daemon.stored_state(setup);
    let state_ok = match &daemon {
        Daemon::Answered(poll) => poll.state_ok,
        _ => state.baseline.lost.is_some().then_some(false),
    };
    let (own, derived) = opinion::judge(setup, state, &snapshot);
    let report = opinion::verdict(setup, &daemon, || own)?;
    if let Some(message) = &report.message {
        tracing::warn!("{message}");
    }
    let stats =
        DaemonStats { polls: 1, poll_duration: start.elapsed(), state_ok, ..daemon::initial_stats(setup) };
    let scrape = fabricwatch_export::encode(&snapshot, &derived, &report, &stats, setup.flags.node_exporter);
    match file {
        Some(file) => output::write_atomically(file, &scrape)
            .with_context(|| format!("cannot write {}", file.display())),
        None => output::print(scrape),
    }
}
