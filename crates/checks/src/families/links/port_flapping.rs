use fabricwatch_model::device::FunctionKind;

use crate::prelude::*;

pub const CHECK: Check = Check {
    id: "port_flapping",
    title: "A link keeps going down and coming back",
    severity: Status::Critical,
    about: About::OwnLink,
    main_source: sources::PORT_STATES,
    other_sources: &[sources::PORTS, &[sources::VERBS_EVENTS, sources::ETHERNET_STATISTICS, sources::HOST]],
    hold: Duration::ZERO,
    // `port_down` is left out on purpose. Otherwise, outages that are each too short for its alert would page nobody.
    explained_by: &["device_missing"],
    settings: &[
        Setting::minutes(
            "window",
            60,
            "how far back link losses count. NVSentinel uses the same time. The count survives a restart \
             of the daemon.",
        ),
        Setting::number(
            "warning",
            3.0,
            "how many link losses in the window give a warning. Reseating a cable causes one or two. gpud \
             acts on the third recovery, and NVSentinel escalates at three events in an hour.",
        ),
        Setting::number(
            "critical",
            6.0,
            "how many link losses in the window are critical. Azure's health check drains a node at 5 in a \
             day, but we page only for a link that is failing now.",
        ),
        Setting::minutes(
            "boot_grace",
            5,
            "link losses this soon after boot do not count, and neither do those in the 15 minutes before \
             it, because drivers and scripts reset links then. A link that was already flapping keeps its \
             earlier losses. Both times are our own choice, and can only lower the count.",
        ),
    ],
    runbook: Runbook {
        meaning: "The link has gone down several times within `window`.\n\n\
            fabricwatch reads the adapter's and the kernel's own counters, so it also sees a loss that \
            begins and ends between two polls. Losses from before the daemon started do not count.",
        impact: "Each loss stalls traffic for seconds, and can break a job's connections (queue pairs). On \
            InfiniBand, it also makes the subnet manager reroute. A flapping link usually fails completely \
            soon after.",
        diagnose: "fabricwatch events --since 1d\n\
            dmesg -T | grep -iE 'link (up|down)|module' | tail\n\
            mlxlink -d DEVICE -m -c     # NVIDIA: signal quality and the module's temperature",
        fix: "1. Check whether many hosts are flapping together. If so, look at their switch.\n\
            2. Reseat the cable, and clean its connectors if it is optical.\n\
            3. If the flapping goes on, replace the cable, then try another switch port.\n\
            4. After the repair, run `fabricwatch clear DEVICE/PORT` so that the earlier losses no longer \
            count.",
    },
    skip_reason: super::NO_PORT,
    observe: None,
    judge,
};

fn judge(cx: &Context, out: &mut Verdicts) {
    let window = text::span(cx.span("window"));
    for view in cx.physical_ports(out) {
        let cx = &cx.about(view);
        let (warning, critical) = (cx.number("warning"), cx.number("critical"));
        let losses = cx.baseline.port(view).map_or(0, |port| port.losses.len());
        let summary = format!("Link was lost {} in the last {window}", text::count(losses, "time"));
        if losses as f64 >= warning.min(critical) {
            let status = if losses as f64 >= critical { Status::Critical } else { Status::Warning };
            let remedy = format!("{} After the repair: {}.", remedy(view), clear(&view.subject()));
            out.add(status, view, summary).with("losses", losses).with("threshold", warning).fix(remedy);
        } else if cx.history.is_none() {
            out.skip(view, NEEDS_HISTORY);
        } else if out.need(view, view.port.state.clone()).is_some() {
            out.ok(view, summary).note = losses > 0;
        }
    }
}

fn remedy(view: PortView<'_>) -> &'static str {
    let location = &view.device.location;
    if location.is_guest_function() {
        "This is a virtual function, whose link the hypervisor owns. Have its operator check the parent port."
    } else if location.kind == FunctionKind::Software {
        "This software device follows the link of its network interface. Find what takes that interface \
         down: a network manager, or its cable."
    } else {
        "Reseat the cable and clean its connectors; if it goes on, replace it, then try another switch port."
    }
}
