use fabricwatch_model::counters::{PMA_TRAFFIC, Traffic, saturated};
use fabricwatch_model::rate::Mbps;

use super::expect::expected;
use crate::families::ceph_settings;
use crate::port_key::generation;
use crate::prelude::*;

pub const CHECK: Check = Check {
    id: "rdma_bypassed",
    title: "A port that should carry RDMA carries only ordinary network traffic",
    severity: Status::Warning,
    about: About::Other,
    main_source: sources::PORT_STATES,
    other_sources: &[sources::PORTS, &[sources::CEPH_FILES, sources::ETHERNET_STATISTICS]],
    hold: Duration::ZERO,
    explained_by: &["ceph_rdma_config", "roce_gid_mismatch"],
    settings: &[
        Setting::minutes(
            "window",
            5,
            "the time over which traffic is compared. A short burst is ignored; the traffic must last for at least four polls.",
        ),
        Setting::number(
            "bytes_per_second",
            1e7,
            "the port counts as idle while its ordinary network traffic is below this. Logins and \
             monitoring stay well under it.",
        ),
        Setting::number(
            "packets_per_second",
            5000.0,
            "the same limit in packets, for drivers that do not \
         count bytes.",
        ),
        Setting::number(
            "rdma_share",
            0.01,
            "RDMA counts as unused while it is below this share of the ordinary traffic. On InfiniBand the \
             limit is ten times higher, because IPoIB's headers are counted as RDMA.",
        ),
    ],
    runbook: Runbook {
        meaning: "A program has probably fallen back from RDMA to TCP, which many do silently. The port is \
            busy, but nearly all of its traffic goes through the kernel's network stack.\n\n\
            It is reported only for a port that should carry RDMA, according to `carries_rdma` in \
            `[[expect.roce]]` or to ceph.conf. An idle port is not reported.\n\n\
            No limits are published for this. Ours are our own choice, so this check is never critical.",
        impact: "Everything works, with more latency and more processor time.",
        diagnose: "rdma resource show qp          # which programs use RDMA\n\
            ss -tnip                       # which programs send over TCP instead\n\
            ulimit -l                      # RDMA needs locked memory",
        fix: "Find the program that sends the traffic, and check whether it:\n\n\
            1. is configured with the right RDMA device and GID index,\n\
            2. can open /dev/infiniband, if it runs in a container,\n\
            3. may lock enough memory, and\n\
            4. was restarted after its settings were changed.",
    },
    skip_reason: "no port is expected to carry RDMA",
    observe: Some(observe),
    judge,
};

const FEWEST_POLLS: f64 = 4.0;

/// Who wants RDMA on the port, and a factor for the share that counts as none.
fn intent(cx: &Context, view: PortView<'_>) -> Option<(Source, f64)> {
    if let Some(wanted) = expected(cx, view, |entry| entry.carries_rdma) {
        return wanted.then_some((Source::Config, 1.0));
    }
    let uses = |other: PortView<'_>| std::ptr::eq(other.port, view.port);
    let mut here = ceph_settings::settings(cx.snapshot)
        .iter()
        .filter(|s| s.confirmed && ceph_settings::port(cx.snapshot, s).is_some_and(uses));
    // With RDMA only between OSDs, a host that serves reads over TCP has no more than heartbeats on it.
    here.find_map(|settings| {
        settings.public.clone().zip(Some(1.0)).or(settings.cluster.clone().zip(Some(0.001)))
    })
}

/// The totals of RDMA and of the stack, and the setting that has their unit.
fn totals(cx: &Context, view: PortView<'_>) -> Option<([u64; 2], &'static str)> {
    let paths = &cx.derived.port(view)?.paths;
    let both = |total: fn(&Traffic) -> Option<u64>| Some([total(&paths.rdma)?, total(&paths.stack)?]);
    let bytes = both(|traffic| traffic.transmit_bytes?.checked_add(traffic.receive_bytes?));
    let packets = both(|traffic| traffic.transmit_packets?.checked_add(traffic.receive_packets?));
    bytes.zip(Some("bytes_per_second")).or(packets.zip(Some("packets_per_second")))
}

fn budget(cx: &Context, unit: &str) -> f64 {
    cx.number(unit) * cx.span("window").as_secs_f64()
}

fn observe(cx: &Context, history: &mut History) {
    for view in cx.snapshot.ports().filter(|view| intent(cx, *view).is_some()) {
        let cx = &cx.about(view);
        let Some(([rdma, stack], unit)) = totals(cx, view) else { continue };
        let mut recorder = history.at(&view.subject(), view.device.adapter.at, generation(view));
        recorder.record(&format!("rdma {unit}"), rdma);
        recorder.record_capped(&format!("stack {unit}"), stack, budget(cx, unit) / FEWEST_POLLS);
    }
}

fn judge(cx: &Context, out: &mut Verdicts) {
    for view in cx.snapshot.ports() {
        let cx = &cx.about(view);
        let Some((source, factor)) = intent(cx, view) else { continue };
        let sets = [&view.port.pma, &view.port.hw];
        let Some((_, unit)) = totals(cx, view) else {
            match sets
                .iter()
                .any(|set| set.is_failed() || set.get().is_some_and(|set| !set.failed.is_empty()))
            {
                true => drop(out.unknown(view, "the port's traffic counters cannot be read")),
                false => out.skip(view, "the driver does not count RDMA apart from other traffic"),
            }
            continue;
        };
        if view.port.pma.get().is_some_and(|pma| saturated(pma).any(|name| PMA_TRAFFIC.contains(&name))) {
            out.skip(view, "a traffic counter is stuck at its maximum");
            continue;
        }
        let rise = |path| cx.rise(&view.subject(), &format!("{path} {unit}"));
        let Some((rdma, stack)) = rise("rdma").zip(rise("stack")) else {
            out.skip(view, NEEDS_HISTORY);
            continue;
        };
        let rate = |count: f64| match count / stack.over.as_secs_f64() {
            rate if unit == "bytes_per_second" => Mbps((rate / 125e3) as u32).to_string(),
            rate => format!("{rate:.0} packets/s"),
        };
        let summary = format!("RDMA carries {} and the kernel stack {}", rate(rdma.count), rate(stack.count));
        let share = cx.number("rdma_share") * factor * if view.is_infiniband() { 10.0 } else { 1.0 };
        if stack.sustained < budget(cx, unit) * 0.999 || rdma.count >= stack.count * share {
            out.ok(view, summary);
            continue;
        }
        out.warning(view, format!("{summary} over {}; {}", text::span(stack.over), because(&source, "RDMA")))
            .gap("kernel stack", "rdma", &source)
            .fix("Find the sender with `ss -tnip`, and check its RDMA device, its GID index and its limit on locked memory.");
    }
}
