use fabricwatch_model::device::FunctionKind;

use super::expect::expected;
use crate::families::links::{DEAD_PORT, PORT_DOWN};
use crate::prelude::*;

pub const CHECK: Check = Check {
    id: "roce_mtu_low",
    title: "The RDMA MTU is below the expected one",
    severity: Status::Warning,
    about: About::Other,
    main_source: sources::PORT_STATES,
    other_sources: &[sources::PORTS, &[sources::VERBS]],
    hold: Duration::from_secs(15),
    explained_by: DEAD_PORT,
    settings: &[],
    runbook: Runbook {
        meaning: "The port's RDMA MTU is below `mtu` in `[[expect.roce]]`.\n\n\
            The RDMA MTU can be 256, 512, 1024, 2048 or 4096 bytes. RoCE uses the largest of these that \
            fits into the interface's MTU together with its headers. So an interface MTU of 1500 gives \
            1024, and an interface MTU of 4096 gives only 2048.",
        impact: "More of the link's bandwidth is spent on headers. A peer that uses a larger size may fail \
            to connect, or stall on large messages.",
        diagnose: "ibv_devinfo -d DEVICE | grep mtu\n\
            ip link show dev INTERFACE",
        fix: "1. Raise the MTU on the switches to 4200 or more.\n\
            2. Raise the MTU of the host's interface to match, and put it into the host's network \
            configuration.\n\
            3. Reconnect the programs that use RDMA, because existing connections keep their old size.\n\n\
            On InfiniBand, the subnet manager sets the MTU, so change it there.",
    },
    skip_reason: super::NO_PORT,
    observe: None,
    judge,
};

const LARGEST: u32 = 4096;
const HEADERS: u32 = 96;

/// The driver's own rule, for a host without verbs.
fn estimate(view: PortView<'_>) -> Reading<u32> {
    let driver = view.adapter.identity.driver.as_ref().map(|driver| driver.name.as_str());
    let headers = match driver {
        _ if view.device.location.kind == FunctionKind::Software => 80,
        Some("ice" | "i40e" | "iavf" | "idpf" | "erdma") => 0,
        _ => HEADERS,
    };
    let mtu = view
        .interface
        .map_or(Reading::absent("the port has no interface"), |interface| interface.mtu.clone());
    mtu.map(|mtu| 1 << mtu.saturating_sub(headers).clamp(256, LARGEST).ilog2())
}

/// As verbs give it, or else as the driver would work it out.
pub fn rdma_mtu(view: PortView<'_>) -> Reading<u32> {
    let queried = view.verbs().map(|port| port.active_mtu);
    if queried.get().is_none() && view.is_roce() { estimate(view) } else { queried }
}

fn judge(cx: &Context, out: &mut Verdicts) {
    for view in cx.snapshot.ports() {
        let wanted = expected(cx, view, |entry| entry.mtu);
        if wanted.is_none() && !(view.is_roce() && view.is_physical()) {
            continue;
        }
        if view.port.state.get().is_some() && !view.port.is_active() {
            out.skip(view, PORT_DOWN);
            continue;
        }
        let basis = if view.verbs().get().is_some() { "verbs" } else { "the interface's MTU" };
        let Some(mtu) = out.need(view, rdma_mtu(view)) else { continue };

        let mut summary = format!("The RDMA MTU is {mtu}");
        if let Some(own) = view.interface.and_then(|interface| interface.mtu.value()) {
            summary += &format!(", on an interface with MTU {own}");
        }
        let remedy = |wanted: u32| match &view.port.interface {
            Some(_)
                if view
                    .interface
                    .and_then(|interface| interface.mtu.value())
                    .is_some_and(|own| own >= wanted + HEADERS) =>
            {
                "The interface's MTU is large enough: compare with the adapter's `max_mtu` in `ibv_devinfo`."
                    .into()
            }
            Some(name) => format!(
                "Allow larger frames on the switches, then run `ip link set dev {} mtu {}` and keep it in the network configuration.",
                shell(name),
                (wanted + HEADERS).next_multiple_of(100)
            ),
            None => "Check the MTU of the switch port and the subnet manager's settings.".into(),
        };
        let finding = match wanted {
            Some(wanted) if mtu < wanted => out
                .warning(view, format!("{summary}; {}", because(&Source::Config, wanted)))
                .gap(mtu, wanted, &Source::Config)
                .fix(remedy(wanted)),
            None if mtu < LARGEST => {
                out.note(view, format!("{summary}; larger frames would allow {LARGEST}"))
            }
            _ => out.ok(view, summary),
        };
        finding.with("mtu", mtu).with("mtu_from", basis);
    }
}
