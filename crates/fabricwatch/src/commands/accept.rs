//! `accept` and `clear`. They go through the daemon if one runs, since it would overwrite a change made directly to the
//! state file.

use anyhow::{Context, Result, anyhow, bail};
use fabricwatch_checks::{Amendment, Engine, Outcome};
use fabricwatch_model::{Finding, Reading, Snapshot, text};

use crate::daemon::amend::{Order, explain};
use crate::daemon::control;
use crate::output;
use crate::setup::Setup;
use crate::state::{self, State, Store};

pub fn accept(setup: &Setup, subject: Option<&str>, dry_run: bool, undo: bool) -> Result<()> {
    let amendment = if undo { Amendment::Undo } else { Amendment::Accept(subject.map(without_slash)) };
    run(setup, &Order::new(amendment, dry_run))
}

pub fn clear(setup: &Setup, subject: &str) -> Result<()> {
    run(setup, &Order::new(Amendment::Clear(without_slash(subject)), false))
}

/// Completion adds a slash to a mount point.
fn without_slash(subject: &str) -> String {
    subject.strip_suffix('/').filter(|rest| !rest.is_empty()).unwrap_or(subject).into()
}

pub(super) fn send(setup: &Setup, order: &Order) -> Result<Outcome> {
    control::amend(setup, order).unwrap_or_else(|| by_ourselves(setup, order))
}

fn run(setup: &Setup, order: &Order) -> Result<()> {
    let outcome = send(setup, order)?;
    output::print(
        describe(order, &outcome).iter().map(|line| text::printable(line) + "\n").collect::<String>(),
    )
}

fn by_ourselves(setup: &Setup, order: &Order) -> Result<Outcome> {
    let dir = setup.state_dir.as_deref().context(
        "no daemon is running and there is no state directory, so there is no baseline; see --state-dir",
    )?;
    let amend = |baseline, history| -> Result<_> {
        let mut engine =
            Engine::new(setup.config.policy(), baseline, setup.daemon_mode()).with_history(history);
        let outcome = engine.amend_stored(&look(setup), &order.amendment, &order.user());
        Ok((outcome.map_err(|refusal| anyhow!(explain(refusal)))?, engine))
    };
    if order.dry_run {
        let stored = match state::read_whole(dir) {
            Err(state::Error::Unreadable(error)) => {
                bail!("cannot read the baseline in {}: {error}", dir.display())
            }
            other => other.unwrap_or_else(|error| State::lost(error.to_string())),
        };
        return Ok(amend(stored.baseline, stored.history)?.0);
    }
    let failed = || format!("cannot change the baseline in {}", dir.display());
    let (store, baseline) = Store::open(dir).with_context(failed)?;
    let (outcome, engine) = amend(baseline, store.history().clone())?;
    store.save_whole(engine.baseline(), &engine.history()).with_context(failed)?;
    Ok(outcome)
}

/// Reads the host. A subnet that only the daemon sweeps counts as unreadable and not as turned off, so its stored
/// faults stay active.
fn look(setup: &Setup) -> Snapshot {
    let mut snapshot = setup.snapshot();
    if setup.is_live() && setup.sweep().is_some() {
        snapshot.subnet.latest.reading = Reading::absent("only the daemon sweeps the subnet");
    }
    snapshot
}

fn describe(order: &Order, outcome: &Outcome) -> Vec<String> {
    let Outcome { changes, ended, returned, remaining, unseen, .. } = outcome;
    let (done, nothing, stands) = match order.amendment {
        Amendment::Accept(_) => (
            "Changes to the baseline:",
            "The baseline did not have to change.",
            "`accept` cannot clear these, because they cannot be checked now, or because the configuration or \
             the hardware sets the expectation:",
        ),
        Amendment::Clear(_) => ("Forgotten:", "There were no errors to forget.", "Faults that remain:"),
        Amendment::Maintenance(_) => unreachable!("it has its own command"),
        Amendment::Undo => ("Undone:", "The last `accept` had not changed the baseline.", ""),
    };
    let faults = |faults: &[Finding]| -> Vec<String> {
        faults.iter().map(|fault| format!("{} {}: {}", fault.check, fault.subject, fault.summary)).collect()
    };
    let sections = [
        (done, changes.iter().map(ToString::to_string).collect()),
        ("Faults that this clears:", faults(ended)),
        ("Faults that this brings back:", faults(returned)),
        (stands, faults(remaining)),
        ("Left unchanged, because it is excluded or could not be read:", unseen.clone()),
    ];

    let mut lines = Vec::from_iter(changes.is_empty().then(|| nothing.to_owned()));
    for (heading, items) in sections.into_iter().filter(|(_, items)| !items.is_empty()) {
        lines.push(heading.into());
        lines.extend(items.iter().map(|item| format!("  {item}")));
    }
    let can_be_undone =
        matches!(order.amendment, Amendment::Accept(_)) && !(changes.is_empty() && ended.is_empty());
    if order.dry_run {
        lines.push("This was a dry run: nothing was changed.".into());
    } else if can_be_undone {
        lines.push("To undo this: fabricwatch accept --undo".into());
    }
    lines
}
