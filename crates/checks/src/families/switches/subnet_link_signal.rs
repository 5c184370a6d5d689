use fabricwatch_model::subnet::switch::Signal;
use fabricwatch_model::subnet::{Counter, End, Speed};
use fabricwatch_model::{Reason, ReasonKind};

use super::cables::{self, Complaint, Port};
use super::{hooks, round};
use crate::baseline::switches::Count;
use crate::history::LinkState;
use crate::prelude::*;

pub const CHECK: Check = Check {
    id: "subnet_link_signal",
    title: "Errors that FEC could not correct keep rising on a link",
    severity: Status::Warning,
    about: About::Other,
    main_source: sources::SWITCHES,
    other_sources: super::TOPOLOGY,
    hold: Duration::ZERO,
    explained_by: &["subnet_link_down", "subnet_cable_out_of_range"],
    settings: &[
        Setting::minutes("window", 60, "how far back errors count. The limit is meant for an hour."),
        Setting::number(
            "errors",
            100.0,
            "how many errors in the window give a warning. At 200 Gb/s, 100 errors an hour are a seventh \
             of the bit error ratio of 1e-12 that the InfiniBand specification allows. The daemon must see \
             them rise in at least two readings. If two single sweeps are more than a window apart, the \
             limit grows with the time between them.",
        ),
        Setting::number(
            "error_ratio",
            1e-12,
            "the limit for the error ratio that the switch itself reports. It is used by a single sweep \
             that has no earlier sweep to compare with, and only if the port's counters were cleared \
             within the window. The default comes from the InfiniBand specification.",
        ),
    ],
    runbook: Runbook {
        meaning: "A link of the subnet has a poor signal, and its errors are damaging packets.\n\n\
            It is reported when the switch keeps counting errors that the link could not repair:\n\n\
            - Up to EDR, these are called effective errors. They are the errors that forward error \
            correction (FEC) could not correct.\n\
            - From HDR on, they are called symbol errors. These links also resend damaged data, so only \
            the errors that remain after that count.\n\n\
            Raw errors that FEC corrects are normal, and are not reported. Neither are old totals, or the \
            burst of errors that comes with losing the link.",
        impact: "Damaged packets are sent again after a time-out. That stalls every job that uses the \
            link. Such a link often starts to flap later.",
        diagnose: "fabricwatch sweep --switches --verbose   # error ratios before and after FEC, and light \
            levels\n\
            mlxlink -d lid-LID -p PORT -m -c -e      # NVIDIA: the same for each lane, and signal quality",
        fix: "Errors are counted where they arrive, so suspect the cable and its far end.\n\n\
            1. Reseat the cable, and clean its connectors.\n\
            2. If the errors go on, replace the cable. The finding gives its serial number.\n\
            3. After the repair, run `fabricwatch clear SWITCH/PORT` so that the daemon no longer counts \
            the earlier errors.",
    },
    skip_reason: super::IDLE,
    observe: Some(observe),
    judge: |cx, out| {
        cables::each_port(cx, out, "has a poor signal", "no link has rising errors after FEC", judge)
    },
};

/// Errors must occur in at least this many readings, so that a single burst is ignored.
const FEWEST_READINGS: f64 = 2.0;

/// The errors that applications feel on a link.
struct Uncorrected {
    name: &'static str,
    total: u64,
    ratio: Option<f64>,
}

impl Uncorrected {
    /// None without a link.
    fn of(port: Port, signal: &Signal) -> Option<Self> {
        Some(match port.link()?.rate().is_some_and(|rate| rate.speed >= Speed::Hdr) {
            true => {
                Self { name: "symbol errors", total: signal.symbol_errors, ratio: signal.symbol_error_ratio }
            }
            false => Self {
                name: "effective errors",
                total: signal.effective_errors,
                ratio: signal.effective_error_ratio,
            },
        })
    }
}

/// The port's totals now, for the next `sweep` command to compare with.
pub fn totals(port: Port, time: u64) -> Option<Count> {
    Some(Count { time, errors: Uncorrected::of(port, port.said.signal.get()?)?.total, losses: losses(port) })
}

fn losses(port: Port) -> Option<u64> {
    port.subnet.at(port.end)?.port.counters.as_ref()?.get(Counter::LinkDowned)
}

fn observe(cx: &Context, history: &mut History) {
    for (subnet, survey) in round::surveys(cx.snapshot) {
        for switch in &survey.switches {
            for said in switch.health.get().into_iter().flat_map(|health| &health.ports) {
                let port = Port { subnet, end: End { guid: switch.guid, port: said.number }, said };
                let Some(felt) = said.signal.get().and_then(|signal| Uncorrected::of(port, signal)) else {
                    continue;
                };
                // With a cap of 1, the sustained rise is the number of readings at which errors had risen.
                let mut recorder = history
                    .at(&port.end.to_string(), cx.snapshot.subnet.switches.at, 0)
                    .on_link(LinkState { down: false, losses: [losses(port), None] });
                recorder.record_capped(felt.name, felt.total, 1.0);
            }
        }
    }
}

fn judge(cx: &Context, port: Port, link_name: &str) -> Reading<Option<Complaint>> {
    port.said.signal.as_ref().and_then(|signal| {
        let Some(felt) = Uncorrected::of(port, signal) else { return Reading::absent("the link is down") };
        let mut remedy = "Reseat the cable and clean its connectors; if errors go on, replace it.".to_owned();
        let found = if cx.history.is_some() {
            remedy += &format!(" After the repair: {}.", clear(link_name));
            in_window(cx, port, &felt)
        } else {
            since_last_sweep(cx, port, &felt)
                .map_or_else(|| since_clearing(cx, signal, &felt), Reading::Present)
        };
        found.map(|what| what.map(|what| Complaint { what, remedy }))
    })
}

fn rose(felt: &Uncorrected, count: u64, over: Duration) -> String {
    format!("{} after FEC rose by {count} in {}", felt.name, text::span(over))
}

fn in_window(cx: &Context, port: Port, felt: &Uncorrected) -> Reading<Option<String>> {
    let Some(rise) = cx.rise(&port.end.to_string(), felt.name) else { return without_a_rise(cx, felt) };
    let keeps_rising = rise.count >= cx.number("errors") && rise.sustains(FEWEST_READINGS);
    Reading::Present(keeps_rising.then(|| rose(felt, rise.whole(), rise.over)))
}

/// None if there was no such sweep, or the counters were cleared or the link was lost since.
fn since_last_sweep(cx: &Context, port: Port, felt: &Uncorrected) -> Option<Option<String>> {
    let earlier = cx.baseline.subnet.switches.get(port.end.guid)?.earlier_counts.get(&port.end.port)?;
    let count = felt.total.checked_sub(earlier.errors).filter(|_| earlier.losses == losses(port))?;
    let over = Duration::from_secs(hooks::asked_at(cx.snapshot).checked_sub(earlier.time)?);
    let limit = cx.number("errors") * over.div_duration_f64(cx.span("window")).max(1.0);
    Some((count as f64 >= limit).then(|| rose(felt, count, over)))
}

fn since_clearing(cx: &Context, signal: &Signal, felt: &Uncorrected) -> Reading<Option<String>> {
    let is_recent = !signal.since_cleared.is_zero() && signal.since_cleared <= cx.span("window");
    let Some(ratio) = felt.ratio.filter(|_| is_recent) else { return without_a_rise(cx, felt) };
    let (bound, over) = (cx.number("error_ratio"), text::span(signal.since_cleared));
    Reading::Present((ratio > bound).then(|| {
        format!("the ratio of {} after FEC is {ratio:.0e} over the last {over}, above {bound:e}", felt.name)
    }))
}

/// The verdict when only a total is known. A small total proves health, while a large one may be years old and proves
/// nothing.
fn without_a_rise(cx: &Context, felt: &Uncorrected) -> Reading<Option<String>> {
    match (felt.total as f64) < cx.number("errors") {
        true => Reading::Present(None),
        false => Reading::absent(Reason::new(
            ReasonKind::Pending,
            "its errors may be old; a second reading will show whether they are rising",
        )),
    }
}
