use fabricwatch_model::counters::Role::{self, TransmitDiscards, TransmitWaits};
use fabricwatch_model::counters::saturated;

use crate::history::Rise;
use crate::prelude::*;

pub const CHECK: Check = Check {
    id: "port_congested",
    title: "A port keeps waiting to send, or drops outgoing packets",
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
            "how far back congestion counts. Discards must go on for ten readings. Waiting must go on for \
             a quarter of the window. If the 32-bit counter would be half full sooner, that shorter time \
             is enough, but never less than 45 seconds. These times are our own choice, so the check only \
             warns.",
        ),
        Setting::number(
            "wait_share",
            0.01,
            "the share of the link's rate that may be lost to waiting for credit. Waiting is counted in \
             ticks. ibdiagnet's manual says that a tick is 8 bytes on Quantum switches, and we assume the \
             same for adapters. Some waiting is ordinary flow control, and no vendor publishes a limit, so \
             one percent is our own choice.",
        ),
        Setting::number(
            "waits_per_second",
            DEFAULT_WAITS,
            "a limit on the ticks per second in which the port had data but no credit. The default comes \
             from SckyzO's exporter and is only 0.016 % of 400 Gb/s, so it just serves as a minimum for \
             `wait_share`. If you set any other value, it replaces `wait_share`.",
        ),
        Setting::number(
            "discards_per_second",
            1.0,
            "how many outgoing packets may be dropped per second. A lossless fabric drops none. SckyzO's \
             exporter alerts when this rate has lasted 10 minutes, and NVSentinel alerts at 100.",
        ),
    ],
    runbook: Runbook {
        meaning: "The port cannot send its data as fast as it wants to, because something further along \
            the path is congested.\n\n\
            It is reported when, for a sustained time:\n\n\
            - the port had data to send, but the switch gave it no credit (permission to send), or\n\
            - the port dropped packets that had waited too long.\n\n\
            A short burst is not reported.\n\n\
            The counter of waits has only 32 bits. At 400 Gb/s, a complete stall fills it in 0.7 seconds. \
            Once it is full, waiting can no longer be measured, and the check says so.",
        impact: "Throughput falls and latency rises, also for traffic that only shares a switch with the \
            congested path.",
        diagnose: "fabricwatch watch      # is this port simply full?\n\
            fabricwatch sweep      # slow or narrow links further on\n\
            ibqueryerrors --report-port --details   # as root: where others wait or discard",
        fix: "The cause is not at this port, but further along the path.\n\n\
            1. Look for many hosts that send to one receiver, and spread that load.\n\
            2. Look for a degraded link between switches, and repair it.\n\
            3. Look for a receiver with a slow PCIe link.\n\n\
            If your workload always fills the fabric, raise `wait_share`.",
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
const TOO_NARROW: &str = "port_xmit_wait is stuck at its maximum, so waiting can no longer be measured";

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
