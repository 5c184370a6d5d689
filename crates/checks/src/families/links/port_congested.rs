use fabricwatch_model::counters::Role::{self, TransmitDiscards, TransmitWaits};
use fabricwatch_model::counters::saturated;

use crate::history::Rise;
use crate::prelude::*;

pub const CHECK: Check = Check {
    id: "port_congested",
    title: "A port keeps waiting to send, or discards what it should send",
    severity: Status::Warning,
    about: About::OwnLink,
    main_source: sources::PORT_DETAILS,
    other_sources: &[sources::PORTS],
    hold: Duration::ZERO,
    explained_by: &["device_missing", "port_down", "port_rate_degraded"],
    settings: &[
        Setting::minutes(
            "window",
            10,
            "how far back congestion counts. Discards must go on for ten readings. Waits must go on for a \
             quarter of the window, or for as long as half of their 32-bit counter lasts, but at least 45 \
             seconds. These times are our choice, so the check only warns.",
        ),
        Setting::number(
            "wait_share",
            0.01,
            "the share of the link's rate that waiting for credit may cost. A tick is 8 bytes on Quantum \
             switches, by ibdiagnet's manual, and is taken to be so on adapters. Waiting is ordinary flow \
             control and no vendor publishes a limit, so one percent is our choice.",
        ),
        Setting::number(
            "waits_per_second",
            DEFAULT_WAITS,
            "ticks in which the port had data and no credit. The default, from SckyzO's exporter, is only a \
             floor under `wait_share`: it is 0.016 % of 400 Gb/s. Any other value takes the place of \
             `wait_share`.",
        ),
        Setting::number(
            "discards_per_second",
            1.0,
            "packets dropped on the way out. A lossless fabric drops none; SckyzO's exporter alerts on this \
             figure after 10 minutes, and NVSentinel on 100.",
        ),
    ],
    runbook: Runbook {
        meaning: "For a sustained time the port had data to send and no credit from the switch, or it \
            dropped packets that had waited too long. The counter of waits has 32 bits, which is 0.7 \
            seconds of a full stall at 400 Gb/s. Once it is full, the check says that it cannot tell.",
        impact: "Throughput falls and latency rises, also for traffic that only shares a switch with the \
            congested path.",
        diagnose: "fabricwatch watch      # is this port simply full?\n\
            fabricwatch sweep      # slow or narrow links further on\n\
            ibqueryerrors --report-port --details   # as root: where others wait or discard",
        fix: "The cause is downstream: many senders to one receiver, a degraded link between switches, or a \
            receiver with a slow PCIe link. Mend that, or spread the load. If the workload always fills the \
            fabric, raise `wait_share`.",
    },
    skip_reason: super::NO_PORT,
    observe: Some(observe),
    judge,
};

const ROLES: [Role; 2] = [TransmitWaits, TransmitDiscards];
const DEFAULT_WAITS: f64 = 1e6;
const FEWEST_READINGS: f64 = 10.0;
/// Three readings. Anything shorter is a burst.
const SHORTEST_SECONDS: f64 = 45.0;
/// The series whose sustained rise is the seconds in which waits were above the limit.
const TIME_WAITING: &str = "seconds of waiting";
const TOO_NARROW: &str =
    "port_xmit_wait is stuck at its maximum: its 32 bits are too narrow to tell what waiting costs";

fn discard_budget(cx: &Context) -> f64 {
    cx.number("discards_per_second") * cx.span("window").as_secs_f64()
}

/// In ticks a second. None while the link's rate is not known.
fn wait_limit(cx: &Context, view: PortView<'_>) -> Option<f64> {
    let waits = cx.number("waits_per_second");
    if waits != DEFAULT_WAITS {
        return Some(waits);
    }
    let rate = view.rate().ok().or_else(|| cx.baseline.port(view)?.best_rate())?;
    Some(waits.max(cx.number("wait_share") * rate.total.wait_ticks_per_second()))
}

/// How long waits must stay above `limit`. On a fast link the counter fills up long before the window does.
fn seconds_to_sustain(cx: &Context, limit: f64) -> f64 {
    let until_half_full = f64::from(u32::MAX / 2) / limit;
    until_half_full.max(SHORTEST_SECONDS).min(cx.span("window").as_secs_f64() / 4.0)
}

fn observe(cx: &Context, history: &mut History) {
    for view in cx.snapshot.ports().filter(PortView::is_physical) {
        let cx = &cx.about(view);
        let mut port = super::PortHistory::new(history, view);
        for (name, value) in super::counters(view, TransmitDiscards) {
            port.recorder(name).record_sustained(name, value, discard_budget(cx), FEWEST_READINGS);
        }
        for (name, value) in super::counters(view, TransmitWaits) {
            port.recorder(name).record(name, value);
            port.recorder(name).record_capped(
                TIME_WAITING,
                value,
                time_above_limit(cx, view).unwrap_or_default().as_secs_f64(),
            );
        }
    }
}

/// The time between the last two readings, if waits were above the limit in it.
fn time_above_limit(cx: &Context, view: PortView<'_>) -> Option<Duration> {
    let waits = cx.derived.port(view)?.waits;
    let is_above = waits.per_second()? >= wait_limit(cx, view)?;
    waits.span().filter(|_| is_above)
}

fn judge(cx: &Context, out: &mut Verdicts) {
    for view in cx.physical_ports(out) {
        let cx = &cx.about(view);
        let Some([_, discards]) = super::rises(cx, out, view, ROLES) else { continue };
        let limit = wait_limit(cx, view);
        let waits = cx.rise(&super::history_key(view), TIME_WAITING).zip(limit);
        let waits = waits.filter(|(rise, limit)| rise.sustains(seconds_to_sustain(cx, *limit)));
        if let Some(rise) = discards.filter(|rise| rise.sustains(discard_budget(cx))) {
            let what =
                format!("{} discarded packets a second over {}", per_second(rise), text::span(rise.over));
            report(out, view, TransmitDiscards, rise, &what);
        } else if let Some((rise, limit)) = waits {
            let lasted = text::span(Duration::from_secs(rise.sustained as u64));
            let what = format!("waiting for credit cost more than {} for {lasted}", cost(view, limit));
            report(out, view, TransmitWaits, rise, &what);
        } else if is_full(view) {
            // A full counter stays full, so it must not keep a fault active forever.
            match cx.standing(&view.subject()) {
                Some(_) => _ = out.note(view, format!("No sustained discards; {TOO_NARROW}")),
                None => out.skip(view, TOO_NARROW),
            }
        } else if limit.is_none() && view.port.has_link() {
            out.skip(view, "the link's rate is not known");
        } else {
            super::ok_unless_blind(cx, out, view, &ROLES, "No sustained congestion");
        }
    }
}

fn is_full(view: PortView<'_>) -> bool {
    view.port.pma.get().into_iter().flat_map(saturated).any(|name| Role::of(name) == Some(TransmitWaits))
}

fn per_second(rise: Rise) -> f64 {
    (rise.count / rise.over.as_secs_f64()).round()
}

fn cost(view: PortView<'_>, ticks_per_second: f64) -> String {
    match view.rate().ok() {
        Some(rate) => {
            format!("{:.2} % of the link", 100.0 * ticks_per_second / rate.total.wait_ticks_per_second())
        }
        None => format!("{ticks_per_second:.0} ticks a second"),
    }
}

fn report(out: &mut Verdicts, view: PortView<'_>, role: Role, rise: Rise, what: &str) {
    let remedy = match view.is_infiniband() {
        true => {
            "Look downstream for many senders to one receiver, or for a degraded link: `fabricwatch sweep`."
        }
        false => "Look at the switch port for pause frames, and downstream for many senders to one receiver.",
    };
    out.warning(view, format!("Port is congested: {what}"))
        .with("per_second", per_second(rise))
        .shown_by(super::counter_names(view, role))
        .fix(remedy);
}
