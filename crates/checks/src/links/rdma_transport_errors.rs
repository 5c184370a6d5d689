use fabricwatch_model::counters::Role::{self, Retransmissions, RetriesExhausted};

use crate::prelude::*;

pub const CHECK: Check = Check {
    id: "rdma_transport_errors",
    title: "RDMA packets are being lost and sent again",
    severity: Status::Warning,
    hold: Duration::ZERO,
    explained_by: &["device_missing", "port_down", "port_flapping", "port_error_rate"],
    settings: &[
        Setting::minutes(
            "window",
            5,
            "the time over which the rate is averaged. One poll can spend at most a third of its budget, so a burst is no fault.",
        ),
        Setting::number(
            "retransmissions_per_second",
            1.0,
            "time-outs and sequence errors, as NVSentinel has it for time-outs. Raise it on RoCE that is lossy by design.",
        ),
        Setting::number(
            "retries_exhausted",
            1.0,
            "queue pairs that gave up in the window. Each is a broken connection.",
        ),
    ],
    runbook: Runbook {
        meaning: "The adapter keeps sending packets again because they were lost or not acknowledged, or a connection has used up \
            its retries. Flushes at teardown and receiver-not-ready retries, which come from applications, do not count.",
        impact: "A time-out stalls its connection for many milliseconds. When retries run out, the application sees an error, \
            and most jobs end.",
        diagnose: "rdma statistic show link DEVICE/PORT\n\
            ethtool -S INTERFACE | grep -E 'discard|pause|crc'   # on RoCE\n\
            fabricwatch sweep                                    # on InfiniBand",
        fix: "If many hosts report it at once, look for a peer that crashed or a switch link with errors. On RoCE, check that PFC \
            and ECN are set for the same priority on every hop, and that the MTU is the same all the way.",
    },
    idle: super::NO_PORT,
    observe: Some(observe),
    judge,
};

const ROLES: [Role; 2] = [Retransmissions, RetriesExhausted];
const POLLS_TO_SPEND: f64 = 3.0;

fn budget(cx: &Context) -> f64 {
    cx.number("retransmissions_per_second") * cx.span("window").as_secs_f64()
}

fn observe(cx: &Context, history: &mut History) {
    let cap = budget(cx) / POLLS_TO_SPEND;
    for view in cx.snapshot.ports().filter(PortView::is_physical) {
        let mut recorder = history.at(&view.subject(), view.device.adapter.at, super::generation(view));
        // One burst moves several counters, so the cap is on their sum. Each is kept by itself too, because a
        // sum hides a wrap.
        if let Some(sum) =
            super::counters(view, Retransmissions).map(|(_, value)| value).reduce(u64::wrapping_add)
        {
            let present = super::counters(view, Retransmissions).count();
            recorder.record_capped(&format!("sum of {present}"), sum, cap);
        }
        ROLES
            .into_iter()
            .flat_map(|role| super::counters(view, role))
            .for_each(|(name, value)| recorder.record(name, value));
    }
}

fn judge(cx: &Context, out: &mut Verdicts) {
    for view in cx.physical_ports(out) {
        let Some([resent, exhausted]) = super::rises(cx, out, view, ROLES) else { continue };
        let sum =
            cx.rise(&view.subject(), &format!("sum of {}", super::counters(view, Retransmissions).count()));
        let sustained =
            resent.filter(|rise| sum.is_some_and(|sum| sum.sustained.min(rise.count) >= budget(cx) * 0.999));
        let summary =
            match (exhausted.filter(|rise| rise.whole() as f64 >= cx.number("retries_exhausted")), sustained)
            {
                (Some(rise), _) => format!(
                    "{} ran out of retries in {}",
                    text::count(rise.whole(), "connection"),
                    text::span(rise.over)
                ),
                (None, Some(rise)) => format!(
                    "Packets are being lost: {} in {}",
                    text::count(rise.whole(), "retransmission"),
                    text::span(rise.over)
                ),
                (None, None) => {
                    super::calm(out, view, &ROLES, "No sustained retransmission".into());
                    continue;
                }
            };
        let remedy = match view.is_infiniband() {
            true => {
                "Look for a peer that crashed, and for links with errors further on: `fabricwatch sweep`."
            }
            false => {
                "Look for a peer that crashed, and for drops on the path: PFC, ECN and the MTU must agree on every hop."
            }
        };
        out.warning(view, summary)
            .with("retransmissions", resent.map(|rise| rise.whole()))
            .with("retries_exhausted", exhausted.map(|rise| rise.whole()))
            .fix(remedy)
            .evidence
            .retain(|_, value| !value.is_null());
    }
}
