//! `capture`: one poll's readings, with the configuration, the baseline and the history that it was judged by.

use std::collections::HashSet;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result};
use fabricwatch_collect::Host;
use fabricwatch_model::text;
use fabricwatch_model::tree::Node;

use super::opinion::{self, Daemon};
use crate::cli::Global;
use crate::daemon::control;
use crate::setup::{CAPTURED_FAULTS, CAPTURED_STATE, CAPTURED_TIME, Setup};
use crate::{config, output, state};

/// Longer than `check` waits. Recording makes reads slower, and a read that is cut short cannot be replayed.
const DEADLINE: Duration = Duration::from_secs(20);

pub fn run(flags: &Global, file: &Path) -> Result<()> {
    let setup = Setup::with(flags, Host::recording)?;
    let daemon = Daemon::ask_unless_simulated(&setup);
    let running = matches!(daemon, Daemon::Answered(_)).then(|| control::state(&setup));
    let state = running.flatten().unwrap_or_else(|| daemon.stored_state(&setup));
    let mut collector = setup.collector(DEADLINE);
    collector.set_sweep(setup.sweep());
    let snapshot = collector.poll(Duration::ZERO, setup.time());
    let mut tree = setup.host.recorded();
    fabricwatch_collect::capture::drop_foreign_messages(&mut tree, &snapshot);
    if matches!(daemon, Daemon::Answered(_)) && setup.is_live() {
        for (listener, answer) in control::nfs_answers(&setup) {
            tree.insert(
                fabricwatch_collect::nfs::recorded_answer(&listener),
                Node::File(serde_json::to_vec(&answer)?),
            );
        }
        for (port, probes) in control::probes(&setup) {
            tree.insert(
                fabricwatch_collect::mesh::recording(&port),
                Node::File(serde_json::to_vec(&probes)?),
            );
        }
    }
    // The capture gets one merged configuration file, so it does not need those in `conf.d`.
    tree.remove(config::files::DEFAULT_FOLDER);
    tree.insert(config::DEFAULT_PATH, Node::File(setup.config.canonical.clone().into_bytes()));
    tree.insert(CAPTURED_STATE, Node::File(state::encode(&state.baseline, &state.history)));
    let (own, _) = opinion::judge(&setup, state, &snapshot);
    let report = opinion::verdict(&setup, &daemon, || own.clone())?;
    // The daemon may judge by other settings than those in the capture, or see what this user cannot.
    let replayed: HashSet<_> = own.problems().map(|finding| (finding.id(), finding.status)).collect();
    let missed: Vec<_> =
        report.problems().filter(|finding| !replayed.contains(&(finding.id(), finding.status))).collect();
    tree.insert(CAPTURED_FAULTS, Node::File(serde_json::to_vec(&missed)?));
    tree.line(CAPTURED_TIME, snapshot.time);
    if snapshot.host.simulated {
        tree.line(fabricwatch_collect::SIMULATED, "");
    }

    let mut archive = Vec::new();
    fabricwatch_collect::capture::write(&tree, &mut archive)?;
    let name = text::printable(&file.to_string_lossy()).into_owned();
    let replaced = file.symlink_metadata().is_ok();
    output::write_privately(file, &archive).with_context(|| format!("cannot write {name}"))?;
    if replaced {
        output::print(format!("Replaced the existing {name}.\n"))?;
    }
    let status = report.status;
    output::print(format!(
        "Wrote {name} ({} KiB) of a host that is {status}.\n\
         It holds host names, addresses, GUIDs and mount points, and no credentials. Only its owner can read it.\n\
         Replay it with: fabricwatch check --from {}\n",
        archive.len().div_ceil(1024),
        text::shell_path(file)
    ))
}
