//! `config check`, `config generate` and `config show`.

use std::fmt::Write;
use std::path::Path;

use anyhow::Result;
use fabricwatch_checks::config::{Flaw, Place, Weight, flaws};
use fabricwatch_checks::{Baseline, Engine, Mode, Policy};
use fabricwatch_model::text;

use super::opinion::{self, Daemon};
use crate::cli::Global;
use crate::config::layers::Locator;
use crate::config::{self, DEFAULT_PATH, File};
use crate::output;
use crate::setup::Setup;

pub fn generate(setup: &Setup) -> Result<()> {
    let daemon = Daemon::ask_unless_simulated(setup);
    let snapshot = setup.snapshot();
    let state = daemon.stored_state(setup);
    let unconfigured = Engine::new(Policy::default(), state.baseline.clone(), Mode::Once).judge(&snapshot);
    let report = opinion::verdict(setup, &daemon, || opinion::judge(setup, state, &snapshot).0)?;
    output::print(config::generate::describe(&snapshot, &report, &unconfigured)?)?;
    if report.problems().next().is_some() {
        eprintln!(
            "warning: this host is not healthy. Fix it and run this again, or run it on a healthy host."
        );
    }
    for finding in report.problems() {
        let line = format!("{} {} {}: {}", finding.status, finding.check, finding.subject, finding.summary);
        eprintln!("  {}", text::printable(&line));
    }
    Ok(())
}

pub fn show(setup: &Setup) -> Result<()> {
    output::print(config::show::in_force(&setup.config.files, &setup.flags))
}

/// A valid configuration exits with 0 whatever is listed: the unit's reload depends on that.
pub fn check(flags: &Global, web: Option<&Path>) -> Result<()> {
    let setup = Setup::new(flags)?;
    output::print(match &setup.config.files[..] {
        [] => format!("There is no {DEFAULT_PATH}; the defaults apply\n"),
        files => {
            let locator = Locator::of(files);
            let (with_peers, _) = locator.find(&Place { path: "probe.peers".into(), index: None, key: None });
            listing(files, &locator, &on_this_host(&setup)) + &peers(&files[with_peers], &setup.config.probe)
        }
    })?;
    let subnet = &setup.config.subnet;
    let remarks = [
        ("subnet.plan", subnet.review_plan()),
        ("subnet.switches", subnet.review_switches().map(String::from)),
    ];
    for (path, remark) in remarks {
        let Some(remark) = remark else { continue };
        let files = &setup.config.files;
        let (with_key, _) = Locator::of(files).find(&Place { path: path.into(), index: None, key: None });
        output::print(format!("{}: {remark}\n", files[with_key].name))?;
    }
    if let Some(web) = web {
        fabricwatch_web::check_config(web)?;
        output::print(format!("{} is valid\n", web.display()))?;
    }
    Ok(())
}

/// Looks up no name, so that a reload never waits for a name server.
fn peers(file: &File, settings: &fabricwatch_probe::Settings) -> String {
    let remark = match fabricwatch_probe::peers::read(&settings.peers) {
        Ok(_) if settings.peers.is_empty() && !settings.allow_bandwidth => return String::new(),
        Ok(_) if settings.peers.is_empty() => {
            "warning: probe.allow_bandwidth has no effect without probe.peers: only listed peers are answered"
                .into()
        }
        Ok(listed) => match (listed.names.len(), listed.addresses.len()) {
            (0, 0 | 1) => "warning: probe.peers lists fewer than two ports. List those of every host".into(),
            (names, addresses) => format!(
                "note: probe.peers lists {}",
                match names + addresses {
                    1 => "1 name".into(),
                    count => format!("{count} names or addresses"),
                }
            ),
        },
        Err(error) => format!("warning: {error}"),
    };
    format!("{}: {remark}\n", file.name)
}

fn on_this_host(setup: &Setup) -> Vec<Flaw> {
    if setup.config.canonical.is_empty() {
        return Vec::new();
    }
    let snapshot = setup.snapshot();
    let policy = setup.config.policy();
    let report = Engine::new(policy.clone(), Baseline::default(), Mode::Once).judge(&snapshot);
    flaws(&policy, &snapshot, &setup.state().baseline, Some(&report))
}

fn listing(files: &[File], locator: &Locator, flaws: &[Flaw]) -> String {
    let mut located = vec![Vec::new(); files.len()];
    for flaw in flaws {
        let (file, line) = locator.find(&flaw.place);
        located[file].push((line, flaw));
    }
    files.iter().zip(located).map(|(file, flaws)| of_file(&file.name, flaws)).collect()
}

/// Each flaw comes with its line.
fn of_file(name: &str, mut flaws: Vec<(usize, &Flaw)>) -> String {
    if flaws.is_empty() {
        return format!("{name} is valid\n");
    }
    flaws.sort_by_key(|(line, _)| *line);
    let settings = text::count(flaws.len(), "setting");
    let mut listing = format!("{name} is valid, with {settings} to look at on this host:\n");
    for (line, Flaw { subject, weight, problem, advice, .. }) in flaws {
        let label = if *weight == Weight::Remark { "note" } else { "warning" };
        let mut entry = format!("{name}:{line}: {label}: {subject} {problem}. {advice}");
        if let Weight::ReportedBy(check) = weight {
            let _ = write!(entry, " The check {check} reports it.");
        }
        let _ = writeln!(listing, "{}", text::printable(&entry));
    }
    listing
}
