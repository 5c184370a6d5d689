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
            "how far back losses count, as in NVSentinel. They survive a restart of the daemon.",
        ),
        Setting::number(
            "warning",
            3.0,
            "losses in the window. Reseating a cable costs one or two; gpud acts on the third recovery, and \
             NVSentinel escalates at three events in an hour.",
        ),
        Setting::number(
            "critical",
            6.0,
            "losses in the window. Azure's health check drains a node at 5 in a day, but a page needs a \
             link that is failing now.",
        ),
        Setting::minutes(
            "boot_grace",
            5,
            "losses this soon after boot, or in the 15 minutes before it, do not count: drivers and scripts \
             reset links then. A link that was already flapping keeps its earlier losses. Both times are our \
             choice, and only ever take losses away.",
        ),
    ],
    runbook: Runbook {
        meaning: "The link was lost several times in the window. Losses between two polls count too: they \
            are taken from the adapter's and the kernel's own counters. Totals from before the daemon \
            started do not.",
        impact: "Each loss stalls traffic for seconds, and can fail a job's queue pairs. On InfiniBand it \
            also makes the subnet manager reroute. The link usually fails for good soon after.",
        diagnose: "fabricwatch events --since 1d\n\
            dmesg -T | grep -iE 'link (up|down)|module' | tail\n\
            mlxlink -d DEVICE -m -c     # NVIDIA: signal quality and the module's temperature",
        fix: "Reseat the cable, and clean optical connectors. If it goes on, replace the cable, then try \
            another switch port. Many hosts flapping together point to the switch. After a repair, \
            `fabricwatch clear DEVICE/PORT` forgets the losses.",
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
            let remedy = format!("{} After the repair: {}.", remedy(view), super::clear(&view.subject()));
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
        "The link is that of the interface under this device. Find what takes that down: a network manager, or its cable."
    } else {
        "Reseat the cable and clean its connectors; if it goes on, replace it, then try another switch port."
    }
}
