//! Asks daemons and reads captures, side by side.

use std::path::Path;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Instant;

use fabricwatch_model::inventory::Inventory;
use fabricwatch_model::{Report, text};
use indicatif::{ProgressBar, ProgressStyle};
use serde::de::DeserializeOwned;

use super::answer::{Answer, Failure};
use super::client::{self, Client};
use super::targets::{Place, Target};
use super::{Arguments, series};
use crate::cli::Global;
use crate::commands::opinion::{self, Daemon};
use crate::setup::Setup;

/// The largest answer of a daemon, in bytes.
const LARGEST_ANSWER: u64 = 32 << 20;
/// A capture is unpacked in memory, and judging it keeps a core busy.
const CAPTURES_AT_ONCE: usize = 4;
const OLD_DAEMON: &str = "An older daemon. It does not report part and serial numbers, partitions, or which mounts are \
 automounts.";
const NOT_A_DAEMON: &str =
    "Check that the port is fabricwatch's, and that this command is not older than the daemon.";

/// One answer for each target, in their order.
pub fn all(targets: &[Target], client: &Client, global: &Global, arguments: &Arguments) -> Vec<Answer> {
    // It draws only on a terminal.
    let progress = ProgressBar::new(targets.len() as u64)
        .with_style(ProgressStyle::with_template("{wide_bar} {pos}/{len} hosts").expect("a valid template"));
    progress.tick();
    let start = Instant::now();
    let ask = |target: &Target, client: &Client| match &target.place {
        Place::Capture(path) => capture(target, path, global, arguments),
        Place::Daemon(url) => match arguments.deadline().saturating_sub(start.elapsed()) {
            left if left.is_zero() => Err(Failure::new(
                format!("Not asked, because the deadline of {} had passed", text::span(arguments.deadline())),
                "Raise --deadline or --parallel, or lower --timeout.",
            )),
            left => daemon(target, url, client, Instant::now() + left.min(arguments.timeout), arguments),
        },
    };

    let answers: Vec<OnceLock<Answer>> = targets.iter().map(|_| OnceLock::new()).collect();
    let (captures, daemons): (Vec<_>, Vec<_>) =
        targets.iter().zip(&answers).partition(|(target, _)| matches!(target.place, Place::Capture(_)));
    for (queue, threads) in [(daemons, arguments.parallel.into()), (captures, CAPTURES_AT_ONCE)] {
        let next = AtomicUsize::new(0);
        let work = || {
            let client = client.for_one_thread();
            while let Some((target, answer)) = queue.get(next.fetch_add(1, Ordering::Relaxed)) {
                let missing = |failure| Answer::missing(&target.name, &target.name, failure);
                answer.get_or_init(|| ask(target, &client).unwrap_or_else(missing));
                progress.inc(1);
            }
        };
        std::thread::scope(|scope| {
            // A login node may limit the number of threads. However many start, they work through the whole queue.
            for _ in 1..queue.len().min(threads) {
                let _ = std::thread::Builder::new().spawn_scoped(scope, work);
            }
            work();
        });
    }
    progress.finish_and_clear();
    answers.into_iter().map(|answer| answer.into_inner().expect("every target was taken")).collect()
}

fn capture(target: &Target, path: &Path, global: &Global, arguments: &Arguments) -> Result<Answer, Failure> {
    let failure =
        |reason| Failure::new(reason, "Check the path, or take it again with `fabricwatch capture`.");
    path.metadata().map_err(|error| failure(format!("Cannot be read: {}", error.kind())))?;
    let judge = || {
        let setup = Setup::new(&Global { from: Some(path.into()), ..global.clone() })?;
        let snapshot = setup.snapshot();
        let own_look = || opinion::judge(&setup, setup.state(), &snapshot).0;
        let report = opinion::verdict(&setup, &Daemon::Absent, own_look)?;
        anyhow::Ok(Answer::new(
            &target.name,
            report,
            Some(Inventory::of(&snapshot)),
            arguments.wants_passed(),
        ))
    };
    judge().map_err(|error| failure(format!("{error:#}")))
}

fn daemon(
    target: &Target,
    url: &str,
    client: &Client,
    until: Instant,
    arguments: &Arguments,
) -> Result<Answer, Failure> {
    let get = |route| client.get(&format!("{url}{route}"), &[], until, LARGEST_ANSWER);
    let report: Report = parse(&get("/api/v1/report")?)?;
    let mut answer = Answer::new(&target.name, report, None, arguments.wants_passed());
    let inventory = match get("/api/v1/inventory") {
        Err(client::Error::Status(404, _)) => {
            answer.member.cannot_tell.push(OLD_DAEMON);
            get("/metrics").map_err(Failure::from).and_then(|scrape| {
                let series = series::parse(&String::from_utf8_lossy(&scrape));
                let unreadable = || Failure::new("Its metrics are not those of fabricwatch", NOT_A_DAEMON);
                series.as_deref().and_then(series::inventory).ok_or_else(unreadable)
            })
        }
        other => other.map_err(Failure::from).and_then(|json| parse(&json)),
    };
    match inventory {
        Ok(inventory) => answer.inventory = Some(inventory),
        // The faults in its report still count.
        Err(Failure { reason, remedy }) => {
            let failure = Failure::new(format!("Gave its report but no inventory. {reason}"), remedy);
            answer.member.add(failure.finding(&target.name));
        }
    }
    Ok(answer)
}

/// The parser's message is left out, because it quotes the answer, which may echo our request.
fn parse<T: DeserializeOwned>(json: &[u8]) -> Result<T, Failure> {
    serde_json::from_slice(json)
        .map_err(|_| Failure::new("The answer is not that of fabricwatch", NOT_A_DAEMON))
}
