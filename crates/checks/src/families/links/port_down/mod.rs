mod advice;
mod reason;
mod siblings;

use self::advice::{TypeChange, WrongType, missing_interfaces};
use crate::prelude::*;

pub const CHECK: Check = Check {
    id: "port_down",
    title: "A port that should have a link has none",
    severity: Status::Critical,
    about: About::OwnLink,
    main_source: sources::PORT_STATES,
    other_sources: &[sources::PORTS, &[sources::NETWORK_FILES, sources::LINK_DOWN_REASON]],
    hold: Duration::from_secs(10),
    explained_by: &["device_missing", "device_fault"],
    settings: &[],
    runbook: Runbook {
        meaning: "A port that should be up has no link. On Ethernet, the finding includes the driver's \
            reason if it gives one, as mlx5 does. Examples are no cable, no answer from the other end, or \
            different FEC modes.\n\n\
            It is critical when:\n\n\
            - the configuration expects the port to be up,\n\
            - its interface or its bond has an address,\n\
            - the port was active before, or\n\
            - no port of this host is up.\n\n\
            It is a warning when the only sign is that:\n\n\
            - the same port is up on most cards of the same model in this host, or\n\
            - a ConnectX-3 port may be set to the wrong type (InfiniBand or Ethernet), because a network \
            profile gives an address to a missing interface of the other type.\n\n\
            It is not reported for a port that was never cabled, or for a switchdev representor.",
        impact: "No traffic passes through the port. Jobs that use it fail, and hard NFS mounts that use \
            it hang.",
        diagnose: "ibstat DEVICE PORT     # Polling: nothing answers at the far end. Disabled: the port \
            was turned off\n\
            ethtool INTERFACE      # on Ethernet\n\
            dmesg | grep -iE 'mlx|module|cable' | tail",
        fix: "1. Reseat the cable at both ends.\n\
            2. Check that the switch port is turned on.\n\
            3. On Ethernet, check that the interface is up, and that both ends have the same speed and FEC \
            mode.\n\
            4. Try another cable, then another switch port.\n\n\
            In two cases the cable is not the cause:\n\n\
            - **The port is DOWN, but its physical state is `LinkUp`.** The cable is good. For a virtual \
            function, check that the subnet manager has virtualisation turned on, and check the function's \
            GUIDs and link state on its host.\n\
            - **The port has the wrong type.** A port that can be either InfiniBand or Ethernet gets no \
            link as the wrong one. Check `mlx4_port1` on its PCI function, or `LINK_TYPE_P1` in \
            `mstconfig`.\n\n\
            If the port was unplugged on purpose, run `fabricwatch accept DEVICE/PORT`, or say so in the \
            configuration:\n\n\
            ```toml\n\
            [[expect.port]]\n\
            device = \"mlx5_1\"\n\
            port = 1\n\
            up = false\n\
            ```",
    },
    skip_reason: super::NO_PORT,
    observe: None,
    judge,
};

fn judge(cx: &Context, out: &mut Verdicts) {
    for device in &cx.snapshot.devices {
        out.need(device, device.adapter.read());
    }
    let mut unexplained = Vec::new();
    for view in cx.snapshot.ports().filter(is_judged) {
        let Some(state) = out.need(view, view.port.state.clone()) else { continue };
        let expected = cx.expect.port_up(view);
        if state.has_link() {
            out.ok(view, format!("Port has a link and is {}", state.name()));
        } else if expected == Some(false) {
            out.ok(view, "Port is down, as the configuration intends");
        } else if expected == Some(true) {
            let missing = missing_interfaces(cx.snapshot);
            let wrong_type = WrongType::of(cx, view, &missing).filter(|_| in_use(cx, view).is_none());
            report(cx, out, view, "the configuration expects it up", &Source::Config, wrong_type.as_ref());
        } else if !view.is_physical() {
            out.ok(view, "Virtual function is down; its parent's port is checked instead");
        } else if let Some((reason, source)) = in_use(cx, view) {
            report(cx, out, view, &reason, &source, None);
        } else {
            unexplained.push(view);
        }
    }
    // If a port that is known to be in use has failed, do not also report the spare ports beside it.
    let all_dark = out.judged.iter().all(|finding| finding.status == Status::Ok)
        && !cx.snapshot.ports().filter(is_judged).any(|view| view.port.has_link())
        && cx
            .baseline
            .adapters
            .iter()
            .flat_map(|adapter| adapter.ports.values())
            .all(|port| !port.was_active);
    if !unexplained.is_empty() {
        judge_by_the_host(cx, out, &unexplained, all_dark);
    }
    absent_ports(cx, out);
}

fn is_judged(view: &PortView<'_>) -> bool {
    !view.is_representor() && !view.is_plane()
}

/// Decides about ports that are down and have neither an expectation nor a baseline.
fn judge_by_the_host(cx: &Context, out: &mut Verdicts, ports: &[PortView<'_>], all_dark: bool) {
    let odd_ports = siblings::odd_ports(cx.snapshot);
    let missing = missing_interfaces(cx.snapshot);
    for &view in ports {
        let accepted = cx.baseline.port(view).is_some_and(|port| port.accepted);
        let wrong_type = WrongType::of(cx, view, &missing);
        let wrong_type = wrong_type.as_ref();
        // Newer cards store their port type in firmware, so with them an outdated profile is the more likely cause.
        let suspected = wrong_type.filter(|wrong| wrong.interface.addressed && view.has_type_file());
        if all_dark && !accepted {
            let source = Source::host("no port of this host being up");
            report(cx, out, view, "no port of this host is up", &source, wrong_type)
                .affects("every port of this host");
        } else if let Some(reason) = odd_ports.get(&view.subject()).filter(|_| !accepted) {
            report(cx, out, view, reason, &Source::Siblings, wrong_type)
                .affects(format!("card {}", super::card(view.device)));
        } else if let Some(wrong) = suspected.filter(|_| !accepted) {
            let summary = format!("Port has no link, and {}", wrong.reason(view));
            out.warning(view, summary)
                .gap("down", "up", &wrong.interface.source)
                .affects(format!("the profile of {}", wrong.interface.name))
                .fix(format!("{} If the port is unused: {}.", wrong.remedy(view), accept(&view.subject())));
        } else {
            out.ok(view, "Port is down, and nothing says that it is in use");
        }
    }
}

fn absent_ports(cx: &Context, out: &mut Verdicts) {
    for entry in cx.expect.port.iter().filter(|entry| entry.wants_up()) {
        let Some(number) = entry.port else { continue };
        let devices = cx.snapshot.devices.iter().filter(|device| entry.device.matches(&device.name));
        for device in
            devices.filter(|device| device.adapter.get().is_some() && !device.location.kind.is_derived())
        {
            if cx.snapshot.port(&device.name, number).is_none() {
                let subject =
                    Subject::of_device(Kind::Port, format!("{}/{number}", device.name), Some(&device.name));
                out.critical(subject, "The configuration expects this port, and the device has no such port")
                    .gap("absent", "up", &Source::Config)
                    .fix(
                        "Correct `port` in [[expect.port]]. Most cards show each cable as a device of \
                             its own, with port 1.",
                    );
            }
        }
    }
}

fn in_use(cx: &Context, view: PortView<'_>) -> Option<(String, Source)> {
    let interfaces = || cx.snapshot.interfaces_of(view);
    let bonds = || interfaces().filter_map(|name| cx.snapshot.interface(name)?.bond.as_deref());
    let declared = interfaces().chain(bonds()).find_map(|name| {
        let declared = cx.snapshot.declared_interface(name);
        let source = declared.addressed.filter(|_| declared.at_boot.is_none_or(|at_boot| at_boot.value))?;
        Some((format!("{source} gives {name} an address"), source))
    });
    let addressed = || {
        let address = *cx.snapshot.addresses_of(view).first()?;
        Some((format!("it has the address {address}"), Source::host(format!("its address {address}"))))
    };
    let bonded = || {
        let (bond, address) =
            bonds().find_map(|bond| Some((bond, cx.snapshot.addresses_on(bond).next()?)))?;
        let source = Source::host(format!("the address {address} of {bond}"));
        Some((format!("its bond {bond} has the address {address}"), source))
    };
    let remembered = cx.baseline.port(view).is_some_and(|port| port.was_active);
    declared
        .or_else(addressed)
        .or_else(bonded)
        .or_else(|| remembered.then(|| ("it was active before".into(), Source::Baseline)))
}

fn report<'a>(
    cx: &Context,
    out: &'a mut Verdicts,
    view: PortView<'_>,
    reason: &str,
    source: &Source,
    wrong_type: Option<&WrongType>,
) -> &'a mut Verdict {
    let physical = view.port.physical.value();
    let mut summary = match advice::has_good_cable(view) {
        true => format!("Port is down though its physical link is up, and it should be active: {reason}"),
        false => format!("Port has no link, and should have one: {reason}"),
    };
    if let Some(wrong) = wrong_type {
        summary += &format!("; {}", wrong.reason(view));
    }
    let driver_reason = reason::of(cx, view);
    let mut remedy = match (wrong_type, &driver_reason) {
        (Some(wrong), _) => wrong.remedy(view),
        (None, Some(reason)) => reason.remedy.to_owned(),
        (None, None) => advice::remedy(view),
    };
    if let Some(reason) = &driver_reason {
        summary += &format!("; the driver says that {}", reason.words);
    }
    if cx.baseline.port(view).is_some_and(|port| port.changed_type) {
        let change = TypeChange::of(view);
        summary += &format!("; {}", change.reason());
        remedy = change.remedy();
    }
    let unused = if advice::has_good_cable(view) { "unused" } else { "unplugged on purpose" };
    remedy += &match source {
        Source::Baseline | Source::Siblings => {
            format!(" If it is {unused}: {}.", accept(&view.subject()))
        }
        _ => format!(" If it is {unused}, set `up = false` for it in [[expect.port]]."),
    };
    let finding = out.critical(view, summary).gap("down", "up", source).fix(remedy);
    if let Some(reason) = driver_reason {
        finding.with("driver_reason", reason.words);
    }
    if let Some(physical) = physical {
        finding.with("physical_state", physical.name());
    }
    finding
}
