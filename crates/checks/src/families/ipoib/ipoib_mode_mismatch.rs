use fabricwatch_model::declared::{DeclaredInterface, IpoibMode};
use fabricwatch_model::view::IpoibView;

use crate::prelude::*;

pub const CHECK: Check = Check {
    id: "ipoib_mode_mismatch",
    title: "An IPoIB interface is not in the expected mode",
    severity: Status::Warning,
    about: About::Other,
    main_source: sources::INTERFACE,
    other_sources: &[sources::PORTS, &[sources::NETWORK_FILES]],
    hold: Duration::from_secs(30),
    explained_by: &["device_missing", "port_down"],
    settings: &[],
    runbook: Runbook {
        meaning: "The IPoIB interface is in datagram mode when it should be in connected mode, or the \
            other way round.\n\n\
            The expected mode comes from the first of these that gives one:\n\n\
            1. fabricwatch's configuration.\n\
            2. The interface's own network profile.\n\
            3. `SET_IPOIB_CM` in openib.conf.\n\
            4. The baseline, if the interface was seen in connected mode before.",
        impact: "Datagram mode limits the MTU to 2044 or 4092 bytes instead of 65520. On older adapters, \
            that can halve TCP throughput. Native RDMA is not affected.",
        diagnose: "cat /sys/class/net/INTERFACE/mode\n\
            cut -c1-2 /sys/class/net/INTERFACE/address   # 80 means that connected mode is possible\n\
            grep -ri -e IPOIB_CM -e CONNECTED_MODE /etc/infiniband /etc/sysconfig/network-scripts",
        fix: "1. Set the mode now. For connected mode, run `echo connected > \
            /sys/class/net/INTERFACE/mode`.\n\
            2. Make the interface start at boot. Whatever starts the interface also sets its mode, so an \
            interface that is not started at boot stays in datagram mode.\n\n\
            Connected mode is not always possible:\n\n\
            - ConnectX-4 and later use enhanced IPoIB, which has only datagram mode and is faster in it. \
            On these cards, remove the setting that asks for connected mode.\n\
            - If the interface has no `mode` file, the kernel was built without connected mode \
            (`CONFIG_INFINIBAND_IPOIB_CM`).",
    },
    skip_reason: super::NO_INTERFACE,
    observe: None,
    judge,
};

fn judge(cx: &Context, out: &mut Verdicts) {
    for view in super::interfaces(cx, out) {
        let Some(mode) = out.need(view, view.ipoib.mode.clone()) else { continue };
        let declared = cx.snapshot.declared_interface(view.name);
        let configured =
            cx.expect.of_ipoib(view.name, |entry| entry.mode).map(|mode| Intent::new(mode, Source::Config));
        let remembered =
            || cx.baseline.was_connected(view).then(|| Intent::new(IpoibMode::Connected, Source::Baseline));
        let intent = configured.or(declared.mode.clone()).or_else(remembered);
        let actual = mode.as_str();
        match intent {
            None => super::undeclared(
                cx,
                out,
                view,
                format!("Interface is in {actual} mode; no mode is configured"),
            ),
            Some(intent) if intent.value == mode => {
                _ = out.ok(view, format!("Interface is in {actual} mode, as intended"))
            }
            // A setting for the whole host also covers idle virtual functions and ports that were never cabled.
            Some(intent) if intent.source != Source::Config && unused(cx, view, &declared) => {
                out.ok(view, format!("Interface is in {actual} mode, and is not in use"));
            }
            Some(intent) => {
                let (cause, remedy) = cause(view, &declared, &intent);
                let clause = because(&intent.source, format!("{} mode", intent.value.as_str()));
                let finding = out
                    .warning(view, format!("Interface is in {actual} mode; {clause}. Likely cause: {cause}"));
                finding.gap(actual, intent.value.as_str(), &intent.source).fix(remedy);
            }
        }
    }
}

fn unused(cx: &Context, view: IpoibView<'_>, declared: &DeclaredInterface) -> bool {
    let never_used = |port: PortView<'_>| {
        !port.is_physical()
            || !port.port.has_link() && !cx.baseline.port(port).is_some_and(|port| port.was_active)
    };
    view.interface.carrier.value() != Some(true)
        && view.port.is_some_and(never_used)
        && declared.addressed.is_none()
}

fn cause(view: IpoibView<'_>, declared: &DeclaredInterface, intent: &Intent<IpoibMode>) -> (String, String) {
    let deliberate = match &intent.source {
        Source::Baseline => format!("run {}", accept(view.name)),
        source => format!("change {source}"),
    };
    let now = format!(
        "`echo {} > {}`",
        intent.value.as_str(),
        shell(&format!("/sys/class/net/{}/mode", view.name))
    );
    if view.ipoib.kernel_lacks_connected_mode {
        let remedy = format!(
            "Boot a kernel built with CONFIG_INFINIBAND_IPOIB_CM, or keep datagram mode and {deliberate}."
        );
        ("this kernel has no connected mode".into(), remedy)
    } else if intent.value == IpoibMode::Connected && view.ipoib.can_connect == Some(false) {
        let remedy =
            format!("Keep datagram mode, which is the faster one on this adapter, and {deliberate}.");
        ("the driver cannot do connected mode (enhanced IPoIB)".into(), remedy)
    } else if let Some(off) = declared.at_boot.as_ref().filter(|at_boot| !at_boot.value) {
        let remedy = format!("Make it start at boot in {}. For now: {now}.", off.source);
        (format!("it is not started at boot ({}), so nothing sets its mode", off.source), remedy)
    } else if view.interface.up.value() == Some(false) {
        (
            "it is not started at boot, so nothing has set its mode".into(),
            format!("Make the interface start at boot. For now: {now}."),
        )
    } else {
        let remedy = format!(
            "For now: {now}. Then set the mode in the interface's own network profile, or {deliberate}."
        );
        ("whatever brought it up did not apply that setting, or the driver was reloaded since".into(), remedy)
    }
}
