use fabricwatch_model::ethernet::{Direction, Stat, Statistics};

use super::expect::expected;
use crate::port_key::generation;
use crate::prelude::*;

pub const CHECK: Check = Check {
    id: "roce_pause_storm",
    title: "A RoCE link is paused much of the time, or lacks the expected PFC",
    severity: Status::Critical,
    about: About::Other,
    main_source: sources::ETHERNET_STATISTICS,
    other_sources: &[sources::PORTS, &[sources::ETHERNET_SETTINGS]],
    hold: Duration::ZERO,
    explained_by: &["pcie_link_downtrained"],
    settings: &[
        Setting::minutes("window", 1, "the time over which pauses are measured. It is our own choice."),
        Setting::number(
            "warning_share",
            0.25,
            "the share of the window for which one priority must be paused to give a warning. Ordinary \
             bursts pause a link for far less. No standard gives a limit, so this is our own choice.",
        ),
        Setting::number(
            "critical_share",
            1.0,
            "the share at which it is critical. At 1, the priority was paused for the whole window, so it \
             certainly carried nothing.",
        ),
    ],
    runbook: Runbook {
        meaning: "Flow control is holding up traffic on this link, or is not set as expected. With \
            priority flow control (PFC), a receiver that runs short of buffers tells the sender to pause \
            one priority of traffic.\n\n\
            It is reported when:\n\n\
            - The switch or this host paused one priority for a large share of the time. This is a \
            warning, and critical if the priority was paused for the whole window.\n\
            - The adapter itself reports a pause storm, by its vendor's limits. This is critical if it \
            dropped packets to end the storm.\n\
            - PFC is on for other priorities than `pfc_priorities` in `[[expect.roce]]` lists. This is a \
            warning.",
        impact: "Pauses spread from switch to switch. They slow down all traffic of that priority, \
            including traffic to other hosts. If PFC is off where the network relies on it, bursts cause \
            packet loss and retransmissions.",
        diagnose: "ethtool -S INTERFACE | grep pause      # rx: the switch pauses this host. tx: this host \
            pauses the switch\n\
            dcb pfc show dev INTERFACE\n\
            ethtool -S INTERFACE | grep outbound_pci_stalled",
        fix: "- **If this host sends the pauses,** it takes in data too slowly. Check its PCIe link and \
            its memory bandwidth, and look for a hung process.\n\
            - **If the switch sends the pauses,** follow the pause counters through the switches until you \
            find the slow receiver. Also check that ECN marking starts before PFC does.\n\
            - **If PFC is on for the wrong priorities,** run the command from the finding.",
    },
    skip_reason: super::NO_PORT,
    observe: Some(observe),
    judge,
};

const STORMS: [(Stat, &str, Status); 2] = [
    (Stat::PauseStormErrors, "storm_errors", Status::Critical),
    (Stat::PauseStormWarnings, "storm_warnings", Status::Warning),
];
const SLOW_HOST: &str = "This host takes data too slowly: check its PCIe link and its memory bandwidth, and look for a hung \
     process.";

/// Each count of paused microseconds, under a name for the history.
fn pauses(statistics: &Statistics) -> impl Iterator<Item = (String, Direction, Option<u8>, u64)> {
    Direction::BOTH.into_iter().flat_map(|direction| {
        let each = statistics.each(Stat::PauseMicroseconds(direction));
        each.map(move |(priority, value)| (format!("{direction:?} {priority:?}"), direction, priority, value))
    })
}

fn observe(cx: &Context, history: &mut History) {
    for (name, view) in cx.snapshot.cables() {
        let Some(sample) = cx.snapshot.interfaces.get(name).map(|netdev| &netdev.statistics) else {
            continue;
        };
        let Some(statistics) = sample.get() else { continue };
        let mut recorder = history.at(name, sample.at, generation(view));
        pauses(statistics).for_each(|(counter, _, _, value)| recorder.record(&counter, value));
        for (stat, counter, _) in STORMS {
            statistics.get(stat).into_iter().for_each(|value| recorder.record(counter, value));
        }
    }
}

fn judge(cx: &Context, out: &mut Verdicts) {
    for (name, view) in cx.snapshot.cables() {
        let subject = Subject::on(Kind::Interface, name, Some(view));
        let cx = &cx.about(&subject);
        let enabled =
            cx.snapshot.ethernet_settings(name).and_then(|settings| settings.dcb.as_ref()).and_then(|dcb| {
                dcb.pfc
                    .as_deref()
                    .map_or(Reading::absent("the driver does not report its PFC settings"), Reading::Present)
            });
        let paused = cx.snapshot.ethernet_statistics(name).and_then(|found| storm(cx, out, &subject, found));
        let largest_share = match paused {
            Reading::Present(None) => continue,
            other => other.map(Option::unwrap_or_default),
        };
        match (expected(cx, view, |entry| entry.pfc_priorities.as_deref()), enabled) {
            (Some(wanted), enabled) => {
                let Some(enabled) = out.need(&subject, enabled) else { continue };
                if enabled != wanted {
                    wrong_pfc(out, &subject, enabled, wanted);
                } else if largest_share.is_failed() {
                    out.need(&subject, largest_share);
                } else {
                    out.ok(&subject, format!("PFC is on for {}, as expected", list(enabled)));
                }
            }
            (None, Reading::Present([]))
                if view.is_roce() && view.port.is_active() && !largest_share.is_failed() =>
            {
                out.note(&subject, "PFC is off, so RoCE relies on ECN, link pauses and retransmission");
            }
            (None, _) => {
                if let Some(share) = out.need(&subject, largest_share) {
                    out.ok(&subject, format!("Paused for at most {:.1} % of the time", share * 100.0));
                }
            }
        }
    }
}

/// Reports a storm, or else gives the largest paused share.
fn storm(
    cx: &Context,
    out: &mut Verdicts,
    subject: &Subject,
    statistics: &Statistics,
) -> Reading<Option<f64>> {
    let (window, mut reported) = (cx.span("window"), false);
    for (_, counter, status) in STORMS {
        if let Some(rise) = cx.rise(&subject.name, counter).filter(|rise| rise.count > 0.0) {
            let dropped = if status == Status::Critical { ", and dropped packets to end it" } else { "" };
            out.add(status, subject, format!("The adapter reports that it caused a pause storm{dropped}"))
                .with("events", rise.whole().max(1))
                .fix(SLOW_HOST);
            reported = true;
        }
    }
    // The share is of the whole window, so that a burst just after the daemon starts does not look like a storm.
    let shares = pauses(statistics).filter_map(|(counter, direction, priority, _)| {
        let rise = cx.rise(&subject.name, &counter)?;
        // The readings seldom span the window exactly.
        let span = if rise.over >= window.mul_f64(0.75) { rise.over } else { window };
        Some(((rise.count / 1e6 / span.as_secs_f64()).min(1.0), direction, priority))
    });
    let worst = shares.max_by(|a, b| a.0.total_cmp(&b.0));
    let critical = cx.number("critical_share");
    match worst {
        Some((share, direction, priority)) if share >= cx.number("warning_share").min(critical) => {
            let what = priority.map_or("the whole link".into(), |priority| format!("priority {priority}"));
            let (who, remedy) = match direction {
                Direction::Receive => (
                    "The switch",
                    "Follow the switches' pause counters to the slow receiver, and check their ECN marking.",
                ),
                Direction::Transmit => ("This host", SLOW_HOST),
            };
            let summary =
                format!("{who} paused {what} for {:.0} % of the last {}", share * 100.0, text::span(window));
            // To the nearest percent, since the counter and our clock are not read at the same instant.
            let is_stopped = share + 0.005 >= critical;
            out.add(if is_stopped { Status::Critical } else { Status::Warning }, subject, summary)
                .with("paused_share", share)
                .with("direction", direction.as_str())
                .with("priority", priority)
                .fix(remedy);
            Reading::Present(None)
        }
        _ if reported => Reading::Present(None),
        Some((share, ..)) => Reading::Present(Some(share)),
        None if pauses(statistics).next().is_none() => Reading::absent("the driver counts no pause time"),
        None => Reading::absent(NEEDS_HISTORY),
    }
}

fn list(priorities: &[u8]) -> String {
    match priorities {
        [] => "no priority".into(),
        [one] => format!("priority {one}"),
        _ => format!("priorities {}", priorities.iter().map(u8::to_string).collect::<Vec<_>>().join(", ")),
    }
}

fn wrong_pfc(out: &mut Verdicts, subject: &Subject, enabled: &[u8], wanted: &[u8]) {
    let on: String = wanted.iter().map(|priority| format!(" {priority}:on")).collect();
    out.warning(subject, format!("PFC is on for {}; {}", list(enabled), because(&Source::Config, list(wanted))))
        .gap(list(enabled), list(wanted), &Source::Config)
        .fix(format!(
            "Run `dcb pfc set dev {} prio-pfc all:off{on}`, and repeat it at boot. With DCBX, set it on the switch instead.",
            shell(&subject.name)
        ));
}
