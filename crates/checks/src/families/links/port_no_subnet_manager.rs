use fabricwatch_model::device::PortState;

use crate::prelude::*;

pub const CHECK: Check = Check {
    id: "port_no_subnet_manager",
    title: "An InfiniBand link is up, but no subnet manager has activated it",
    severity: Status::Critical,
    about: About::OwnLink,
    main_source: sources::PORT_STATES,
    other_sources: &[sources::PORTS],
    hold: Duration::from_secs(45),
    explained_by: &["device_missing", "device_fault", "port_down", "subnet_manager"],
    settings: &[],
    runbook: Runbook {
        meaning: "The cable works, but no subnet manager has activated the port, so it stays in the state \
            INIT or ARMED. Only a subnet manager can make a port ACTIVE.\n\n\
            A port that has just come up is not reported at once. By default, OpenSM looks for new ports \
            every 10 seconds, and the hold gives it a few tries.",
        impact: "The port carries no traffic. If the subnet manager is dead, ports that are already active \
            keep working, but no host can join the fabric or come back to it.",
        diagnose: "ibstat DEVICE PORT     # shows State: Initializing, SM lid: 0\n\
            sminfo                 # on a host that works: is there a master?\n\
            journalctl -u opensm   # on the subnet manager's host",
        fix: "1. Run `sminfo` on a host that works, to see whether the subnet has a master subnet \
            manager.\n\
            2. If it has none, start one on a managed switch, or on a host with `systemctl enable --now \
            opensm`.\n\
            3. If it has one, read that manager's log, which says why it refuses this port.\n\n\
            Two cards that are joined directly by a cable also need a subnet manager. If both ports of a \
            card are cabled that way, each needs its own OpenSM (`-g PORT_GUID`).",
    },
    skip_reason: "no InfiniBand port has a link",
    observe: None,
    judge,
};

fn judge(cx: &Context, out: &mut Verdicts) {
    for view in cx.physical_ports(out).filter(PortView::is_infiniband) {
        let Some(state) = out.need(view, view.port.state.clone()) else { continue };
        if state.is_active() {
            out.ok(view, "A subnet manager has activated the port");
        } else if cx.expect.port_up(view) == Some(false) {
            out.ok(view, "The configuration says that the port is not in use");
        } else if state.has_link() {
            out.critical(
                view,
                format!(
                    "Link is up, but the port stays in {}: no subnet manager has activated it",
                    state.name()
                ),
            )
            .depends_on(Dependency::Subject(Kind::Subnet, view.subject()))
            .lies_in(Location::Subnet)
            .gap(state.name(), "ACTIVE", &Source::host("its trained link"))
            .fix(remedy(view, state));
        } else if cx.baseline.port(view).is_some_and(|port| port.was_active) {
            out.skip(view, "the port is down");
        }
    }
}

fn remedy(view: PortView<'_>, state: PortState) -> &'static str {
    if view.is_virtual() {
        "This is a virtual function, which cannot run a subnet manager. Check that the subnet has one, with \
         virtualisation turned on (`virt_enabled 2` in opensm.conf), and that the host has given the \
         function a node GUID and a port GUID."
    } else if view.is_omni_path() {
        "Start the fabric manager on the switch or on one host of this fabric: `systemctl enable --now \
         opafm`. If one runs, its log says why it refuses this port."
    } else if state == PortState::ARMED {
        "A subnet manager began to set the port up, and did not finish. Check that it still runs (`sminfo` \
         on a working host), and read its log: `journalctl -u opensm`."
    } else {
        "Start a subnet manager on the switch or on one host of this subnet: `systemctl enable --now \
         opensm`. If one runs (`sminfo` on a working host), its log says why it refuses this port."
    }
}
