use fabricwatch_model::counters::Role::{self, Retransmissions, RetriesExhausted};
use fabricwatch_model::device::FunctionKind;
use fabricwatch_model::platform::drivers::KnownDriver;

use crate::history::Rise;
use crate::prelude::*;

pub const CHECK: Check = Check {
    id: "rdma_transport_errors",
    title: "RDMA packets are being lost and sent again",
    severity: Status::Warning,
    about: About::Other,
    main_source: sources::PORT_DETAILS,
    other_sources: &[sources::PORTS],
    hold: Duration::ZERO,
    explained_by: &[
        "device_missing",
        "port_down",
        "port_flapping",
        "port_error_rate",
        "probe_port_isolated",
        "probe_mtu_blackhole",
    ],
    settings: &[
        Setting::minutes(
            "window",
            5,
            "the time over which the rate is averaged. A short burst is ignored; the rate must stay high \
             for at least three readings. Both are our own choice, so the check only warns.",
        ),
        Setting::number(
            "retransmissions_per_second",
            1.0,
            "how many time-outs and sequence errors per second give a warning. A lossless fabric has \
             almost none, and NVSentinel uses the same limit for time-outs. Raise it if your RoCE network \
             is lossy by design.",
        ),
        Setting::number(
            "retries_exhausted",
            3.0,
            "how many connections (queue pairs) must run out of retries in the window to give a warning. \
             On EFA, it counts peers that did not answer. One peer that exits breaks all its connections \
             at once, so the failures must be spread over three readings, or over this many if you set it \
             lower. No limit is published, so this is our own choice.",
        ),
    ],
    runbook: Runbook {
        meaning: "RDMA packets are being lost between this port and its peers.\n\n\
            It is reported when:\n\n\
            - the adapter keeps resending packets that were lost or not acknowledged, or\n\
            - connections run out of retries again and again.\n\n\
            These do not count:\n\n\
            - Flushes when a connection is closed, and receiver-not-ready retries. Both are caused by \
            applications.\n\
            - A single peer that exits. On Soft-RoCE, killing one `ib_write_bw` caused 241 retries on the \
            healthy side.",
        impact: "A time-out stalls its connection for many milliseconds. When retries run out, the \
            application sees an error, and most jobs end.",
        diagnose: "rdma statistic show link DEVICE/PORT\n\
            ethtool -S INTERFACE | grep -E 'discard|pause|crc'   # on RoCE\n\
            fabricwatch sweep                                    # on InfiniBand",
        fix: "1. If many hosts report this at once, look for a peer that crashed, or for a link between \
            switches that has errors.\n\
            2. On RoCE, check that PFC and ECN are set for the same priority on every hop.\n\
            3. On RoCE, check that the MTU is the same along the whole path.\n\
            4. After the repair, run `fabricwatch clear DEVICE/PORT` so that the earlier errors no longer \
            count.",
    },
    skip_reason: super::NO_PORT,
    observe: Some(observe),
    judge,
};

const ROLES: [Role; 2] = [Retransmissions, RetriesExhausted];
const FEWEST_READINGS: f64 = 3.0;

fn budget(cx: &Context) -> f64 {
    cx.number("retransmissions_per_second") * cx.span("window").as_secs_f64()
}

/// The history's name for the sum of the port's counters. One burst moves several of them, so it is their sum that must
/// stay high. The name changes if a counter is missing, so that sums of different counters are never compared.
fn sum_name(view: PortView<'_>) -> String {
    format!("sum of {}", super::counters(view, Retransmissions).count())
}

/// The history's name for the number of readings at which a connection had run out of retries.
const OCCASIONS: &str = "occasions of giving up";

/// The name of the first counter of a role, and the sum of all.
fn total(view: PortView<'_>, role: Role) -> Option<(&'static str, u64)> {
    super::counters(view, role).reduce(|(first, sum), (_, value)| (first, sum.wrapping_add(value)))
}

fn observe(cx: &Context, history: &mut History) {
    for view in cx.snapshot.ports().filter(PortView::is_physical) {
        let cx = &cx.about(view);
        let mut port = super::PortHistory::new(history, view);
        let last_given_up = |port: &super::PortHistory| port.history.rise(&port.key, OCCASIONS)?.last;
        let before = last_given_up(&port);
        if let Some((first, sum)) = total(view, RetriesExhausted) {
            port.recorder(first).record_capped(OCCASIONS, sum, 1.0);
        }
        if let Some((first, sum)) = total(view, Retransmissions) {
            // The retries that lead up to giving up are part of that one event.
            let budget = if last_given_up(&port) > before { 0.0 } else { budget(cx) };
            port.recorder(first).record_sustained(&sum_name(view), sum, budget, FEWEST_READINGS);
        }
        // Each is kept by itself too, because a sum hides a wrap.
        for (name, value) in ROLES.into_iter().flat_map(|role| super::counters(view, role)) {
            port.recorder(name).record(name, value);
        }
    }
}

fn judge(cx: &Context, out: &mut Verdicts) {
    for view in cx.physical_ports(out) {
        let cx = &cx.about(view);
        let Some([resent, exhausted]) = super::rises(cx, out, view, ROLES) else { continue };
        let sum = cx.rise(&super::history_key(view), &sum_name(view));
        let is_sustained = |each: &Rise| {
            sum.is_some_and(|sum| {
                Rise { sustained: sum.sustained.min(each.count), ..sum }.sustains(budget(cx))
            })
        };
        let allowed = cx.number("retries_exhausted");
        let occasions = cx.rise(&super::history_key(view), OCCASIONS);
        let is_repeated =
            occasions.is_some_and(|rise| rise.sustained.round() >= allowed.min(FEWEST_READINGS));
        let is_spent = |rise: &Rise| is_repeated && rise.whole() as f64 >= allowed;
        let (role, rise, what) = if let Some(rise) = exhausted.filter(is_spent) {
            (
                RetriesExhausted,
                rise,
                format!("{} ran out of retries", text::count(rise.whole(), "connection")),
            )
        } else if let Some(rise) = resent.filter(is_sustained) {
            let count = text::count(rise.whole(), "retransmission");
            (Retransmissions, rise, format!("Packets are being lost: {count}"))
        } else {
            super::ok_unless_blind(cx, out, view, &ROLES, "No sustained retransmission");
            continue;
        };
        let finding = out.warning(view, format!("{what} in {}", text::span(rise.over)));
        finding.shown_by(super::counter_names(view, role));
        finding.fix(format!(
            "Look for a peer that crashed, and for {}. After the repair: {}.",
            where_to_look(view),
            clear(&view.subject())
        ));
        for (name, rise) in [("retransmissions", resent), ("retries_exhausted", exhausted)] {
            if let Some(rise) = rise {
                finding.with(name, rise.whole());
            }
        }
    }
}

fn where_to_look(view: PortView<'_>) -> &'static str {
    if let Some(advice) = KnownDriver::of_device(view.device).and_then(|driver| driver.loss_advice) {
        advice
    } else if view.is_infiniband() {
        "links with errors further on: `fabricwatch sweep`"
    } else if view.is_roce() && view.device.location.kind != FunctionKind::Software {
        "drops on the path: PFC, ECN and the MTU must agree on every hop"
    } else {
        "drops on the path or in the peer's kernel: `ip -s link` on both ends, and the MTU of every hop"
    }
}
