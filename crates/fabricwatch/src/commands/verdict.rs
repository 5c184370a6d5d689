//! `check` and `watch`. Whose verdict they print is decided in [`opinion`].

use std::io::{IsTerminal, Write};
use std::time::{Duration, Instant};

use anyhow::Result;
use fabricwatch_checks::Engine;
use fabricwatch_model::{Finding, Report, Status};

use super::opinion::{self, Daemon};
use super::selection::{self, Selection};
use crate::cli::Format;
use crate::output;
use crate::setup::Setup;
use crate::state::State;

/// Without a daemon there are no holds. Looking again after this delay keeps a link that is just retraining from
/// draining a node.
const SECOND_LOOK: Duration = Duration::from_secs(2);
const WAIT_INTERVAL: Duration = Duration::from_secs(1);
const WATCH_INTERVAL: Duration = Duration::from_secs(2);

pub fn check(
    setup: &Setup,
    format: Format,
    verbose: bool,
    counted: &selection::Flags,
    wait: Option<Duration>,
) -> Result<Status> {
    let report = wait_for_health(setup, &Selection::new(counted)?, wait.unwrap_or_default())?;
    match format {
        Format::Text => output::print(fabricwatch_ui::check(&report, output::style(), verbose)),
        Format::Json => output::json(&report),
    }?;
    Ok(report.status)
}

/// The first healthy verdict, or the last one. A fault that is not yet confirmed does not count as healthy.
fn wait_for_health(setup: &Setup, selection: &Selection, patience: Duration) -> Result<Report> {
    let start = Instant::now();
    loop {
        let report = selection.apply(report(setup)?);
        let left = patience.saturating_sub(start.elapsed());
        if left.is_zero() || report.status == Status::Ok && !report.findings.iter().any(Finding::is_pending) {
            return Ok(report);
        }
        std::thread::sleep(left.min(WAIT_INTERVAL));
    }
}

/// What `check` prints, before any selection.
pub fn report(setup: &Setup) -> Result<Report> {
    let daemon = Daemon::ask(setup);
    let look = || opinion::judge(setup, daemon.stored_state(setup), &setup.snapshot()).0;
    opinion::verdict(setup, &daemon, || {
        let report = look();
        if setup.host.is_kernel() && may_be_passing(&report) {
            std::thread::sleep(SECOND_LOOK);
            return look();
        }
        report
    })
}

fn may_be_passing(report: &Report) -> bool {
    let has_hold = |check| fabricwatch_checks::find(check).is_some_and(|check| !check.hold.is_zero());
    report.problems().any(|finding| finding.status.is_fault() && has_hold(&finding.check))
}

pub fn watch(mut setup: Setup, count: Option<u64>) -> Result<()> {
    let interval = *setup.flags.interval.get_or_insert(WATCH_INTERVAL);
    let mut collector = setup.collector(WATCH_INTERVAL);
    let State { baseline, history } = setup.state();
    let mut engine = Engine::new(setup.config.policy(), baseline, setup.daemon_mode()).with_history(history);
    let start = Instant::now();
    let mut stdout = std::io::stdout();
    for frame in 0..count.unwrap_or(u64::MAX) {
        if frame > 0 {
            std::thread::sleep(
                interval - Duration::from_nanos((start.elapsed().as_nanos() % interval.as_nanos()) as u64),
            );
        }
        let snapshot = collector.poll(start.elapsed(), setup.time());
        let own = engine.judge(&snapshot);
        let report = opinion::verdict(&setup, &Daemon::ask_unless_simulated(&setup), || own)?;
        let screen = fabricwatch_ui::watch(&snapshot, engine.derived(), &report, output::style());
        let screen = match terminal_size::terminal_size_of(&stdout).filter(|_| stdout.is_terminal()) {
            // Drawing over the last screen, and erasing only what is left of it, does not flicker.
            Some((_, height)) => {
                let lines = screen.lines().take(usize::from(height.0).saturating_sub(1));
                format!("\x1b[H{}\x1b[J", lines.flat_map(|line| ["\x1b[2K", line, "\n"]).collect::<String>())
            }
            None => screen + "\n",
        };
        // The reader of a pipe has gone.
        if stdout.write_all(screen.as_bytes()).and_then(|()| stdout.flush()).is_err() {
            break;
        }
    }
    Ok(())
}
