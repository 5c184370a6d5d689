use fabricwatch_model::device::FunctionKind;

use crate::prelude::*;

pub const CHECK: Check = Check {
    id: "virtual_function_down",
    title: "An InfiniBand virtual function that is in use is down, although its card's port is active",
    severity: Status::Warning,
    about: About::Other,
    main_source: sources::PORT_STATES,
    other_sources: &[sources::PORTS, &[sources::NETWORK_FILES, sources::QUEUE_PAIRS]],
    hold: Duration::from_secs(60),
    explained_by: &[],
    settings: &[],
    runbook: Runbook {
        meaning: "An InfiniBand virtual function is not active, although the port of its card is. A \
            virtual function is a share of a card (SR-IOV) that has its own RDMA device.\n\n\
            It is reported only if the function is in use, which means that:\n\n\
            - its interface has an address,\n\
            - a network profile gives its interface an address at boot, or\n\
            - a program has queue pairs on it.\n\n\
            A function that was handed to a virtual machine cannot be seen from the host. Run fabricwatch \
            in the guest, where `port_down` checks it. `port_down` also checks a function that is named in \
            `[[expect.port]]`.",
        impact: "The container or service that has this function cannot reach the fabric. The host itself can.",
        diagnose: "ibstat DEVICE                  # Down with LinkUp: the cable is good\n\
            ip link show PARENT_INTERFACE  # each function's GUIDs and link-state\n\
            grep virt_enabled /etc/opensm/opensm.conf   # on the subnet manager's host",
        fix: "The cable is good, so leave it alone. Check these three things in order. The first two are \
            lost at each boot.\n\n\
            1. Give the function its GUIDs: run `ip link set PARENT_INTERFACE vf N node_guid GUID`, and \
            the same with `port_guid`. Then unbind the function from its driver and bind it again.\n\
            2. Let its link state follow the port: `ip link set PARENT_INTERFACE vf N state auto`.\n\
            3. Turn on virtualisation in the subnet manager: `virt_enabled 2` in NVIDIA's OpenSM.\n\n\
            If the function is not needed, remove its address, or set `up = false` for it in \
            `[[expect.port]]`.",
    },
    skip_reason: crate::check::NOTHING_TO_SAY,
    observe: None,
    judge,
};

fn judge(cx: &Context, out: &mut Verdicts) {
    let functions = cx.snapshot.devices.iter().filter(|device| device.location.kind == FunctionKind::Virtual);
    for view in functions.flat_map(|device| cx.snapshot.ports_of(device)).filter(PortView::is_infiniband) {
        // Functions that the configuration names are left to `port_down`, unless they have a link and are only waiting
        // to become active.
        let expected = cx.expect.port_up(view);
        if expected == Some(false) || expected.is_some() && !view.port.has_link() {
            continue;
        }
        let Some((reason, source)) = in_use(cx, view) else { continue };
        let Some(state) = out.need(view, view.port.state.clone()) else { continue };
        if state.is_active() {
            out.ok(view, "Virtual function is active");
            continue;
        }
        let Some(parent) = parent(cx.snapshot, view).filter(|parent| parent.port.is_active()) else {
            out.skip(view, "its card's port is not active, or is not watched");
            continue;
        };
        let (state, card) = (state.name(), parent.subject());
        let interface = cx.snapshot.interfaces_of(parent).next().map_or("PARENT_INTERFACE".into(), shell);
        let first_step = match view.port.guid {
            Some(guid) if guid.0 != 0 => "Check that the function has its GUIDs",
            _ => "The function shows no GUID: give it a node GUID and a port GUID",
        };
        out.warning(view, format!("Virtual function is {state} although {card} is active, and {reason}"))
            .gap(state, "ACTIVE", &source)
            .with("parent", card.as_str())
            .affects(format!("the virtual functions of {card}"))
            .fix(format!(
                "The cable is good. {first_step}, and make sure that its link-state is auto; `ip link show dev \
                 {interface}` shows both. The subnet manager must have virtualisation turned on."
            ));
    }
}

fn parent<'a>(snapshot: &'a Snapshot, function: PortView<'a>) -> Option<PortView<'a>> {
    let card = snapshot.device_on(function.device.location.link_function.as_deref()?)?;
    snapshot.port(&card.name, function.port.number).filter(PortView::is_physical)
}

/// An interface that is merely turned on does not count, since network managers turn on all that they find.
fn in_use(cx: &Context, view: PortView<'_>) -> Option<(String, Source)> {
    let by_interface = cx.snapshot.interfaces_of(view).find_map(|name| {
        if let Some(address) = cx.snapshot.addresses_on(name).next() {
            return Some((
                format!("{name} has the address {address}"),
                Source::host(format!("its address {address}")),
            ));
        }
        let declared = cx.snapshot.declared_interface(name);
        let source = declared.addressed.filter(|_| declared.at_boot.is_none_or(|at_boot| at_boot.value))?;
        Some((format!("{source} gives {name} an address"), source))
    });
    by_interface.or_else(|| {
        super::is_used_by_a_program(view.device)
            .then(|| ("a program has queue pairs on it".into(), Source::host("a program's use of it")))
    })
}
