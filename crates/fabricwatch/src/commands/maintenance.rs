//! `maintenance`: starts, ends and lists planned work.

use std::time::Duration;

use anyhow::{Result, anyhow};
use clap::Args;
use fabricwatch_checks::Amendment;
use fabricwatch_checks::maintenance::{Done, Request};
use fabricwatch_checks::policy::values::parse_span;
use fabricwatch_model::text;

use crate::daemon::amend::Order;
use crate::output;
use crate::setup::Setup;

const NONE: &str = "No maintenance is in progress.";

#[derive(Args)]
#[command(group = clap::ArgGroup::new("action").args(["length", "end"]))]
pub struct Arguments {
    /// A device, port (mlx5_0/1), PCI address, interface, mount point, NFS server, or a switch's name or GUID
    /// [default: the whole host]
    #[arg(value_name = "SUBJECT", requires = "action")]
    subjects: Vec<String>,
    /// Start maintenance for this long, such as 2h or 30m. Repeat it with the same subjects to change the end
    #[arg(long = "for", value_name = "DURATION", value_parser = parse_span, requires = "reason")]
    length: Option<Duration>,
    /// What the work is, for whoever sees the findings
    #[arg(long, value_name = "TEXT", requires = "length", conflicts_with = "end")]
    reason: Option<String>,
    /// End maintenance now, and list what has changed since it began. Without subjects, end all of it
    #[arg(long)]
    end: bool,
}

pub fn run(setup: &Setup, arguments: &Arguments) -> Result<()> {
    let subjects = arguments.subjects.clone();
    let lines = match arguments.length.zip(arguments.reason.clone()) {
        Some((length, reason)) => change(setup, Request::Start { subjects, length, reason })?,
        None if arguments.end => change(setup, Request::End { subjects })?,
        None => {
            let report = super::verdict::report(setup)?;
            report
                .maintenance
                .iter()
                .map(|work| fabricwatch_ui::maintenance_line(work, report.time))
                .collect()
        }
    };
    let lines = if lines.is_empty() { vec![NONE.into()] } else { lines };
    output::print(lines.iter().map(|line| text::printable(line) + "\n").collect::<String>())
}

fn change(setup: &Setup, request: Request) -> Result<Vec<String>> {
    // The daemon checks this too, but hangs up on a request that is far too long.
    request.validate().map_err(|reason| anyhow!(reason))?;
    let outcome = super::accept::send(setup, &Order::new(Amendment::Maintenance(request), false))?;
    let indented = |items: &[String]| Vec::from_iter(items.iter().map(|item| format!("  {item}")));
    let mut lines = Vec::new();
    match outcome.maintenance {
        Some(Done::Started { maintenance, covered }) => {
            lines.push(fabricwatch_ui::maintenance_line(&maintenance, setup.time()));
            lines.push(
                "Faults that it covers stay visible, but page nobody. The exit code of `fabricwatch check` \
                 does not change."
                    .into(),
            );
            lines.extend((!covered.is_empty()).then(|| "Existing faults that it covers:".into()));
            lines.extend(indented(&covered));
            let subjects = maintenance.subjects.iter().map(|name| format!(" {}", text::shell_operand(name)));
            lines.push(format!(
                "When the work is done: fabricwatch maintenance --end{}",
                String::from_iter(subjects)
            ));
        }
        Some(Done::Ended(reviews)) => {
            for review in &reviews {
                let work = &review.maintenance;
                lines.push(format!("Maintenance of {} has ended: {}", work.scope(), work.reason));
                lines.extend(
                    review.sections().next().is_none().then(|| "Nothing differs from before.".into()),
                );
                for (heading, items) in review.sections() {
                    lines.push(format!("{heading}:"));
                    lines.extend(indented(items));
                }
            }
            if reviews.iter().any(|review| !review.new.is_empty() || !review.standing.is_empty()) {
                lines.push(
                    "These faults page now, unless another maintenance covers them. `fabricwatch check` gives the fixes.".into(),
                );
            }
        }
        None => {}
    }
    Ok(lines)
}
