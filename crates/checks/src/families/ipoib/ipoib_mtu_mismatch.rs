use fabricwatch_model::declared::IpoibMode;
use fabricwatch_model::view::IpoibView;

use crate::prelude::*;

pub const CHECK: Check = Check {
    id: "ipoib_mtu_mismatch",
    title: "An IPoIB interface has a smaller MTU than expected",
    severity: Status::Warning,
    about: About::Other,
    main_source: sources::INTERFACE,
    other_sources: &[sources::PORTS, &[sources::NETWORK_FILES]],
    hold: Duration::from_secs(30),
    explained_by: &["device_missing", "port_down", "ipoib_mode_mismatch"],
    settings: &[],
    runbook: Runbook {
        meaning: "The IPoIB interface has a smaller MTU than fabricwatch's configuration or the host's \
            network files ask for.\n\n\
            A common cause is the partition. In datagram mode, the MTU can be at most that of the \
            partition's broadcast group, minus 4 bytes. If you ask for 4092 in a group of 2048 bytes, the \
            command succeeds, but you get 2044.",
        impact: "The same data takes more packets and more CPU. Packets from peers with a larger MTU may \
            be dropped.",
        diagnose: "ip -d link show INTERFACE\n\
            saquery MCMR | grep -i -e mgid -e mtu     # 0x84 is 2048, 0x85 is 4096\n\
            cat /etc/opensm/partitions.conf           # on the subnet manager's host",
        fix: "- **If the MTU stays at 2044 and you want 4092,** first check that every port in the \
            partition supports 4096. Then give the partition `mtu=5` in the subnet manager, as in \
            `Default=0x7fff, ipoib, mtu=5 : ALL=full;`, and restart the subnet manager.\n\
            - **If you want more than 4092,** the interface must be in connected mode.\n\
            - **Otherwise,** run `ip link set INTERFACE mtu N`.",
    },
    skip_reason: super::NO_INTERFACE,
    observe: None,
    judge,
};

/// A broadcast group's MTU, less the IPoIB header.
const DEFAULT_GROUP: u32 = 2044;
const LARGEST_GROUP: u32 = 4092;
const LARGEST_CONNECTED: u32 = 65520;

fn judge(cx: &Context, out: &mut Verdicts) {
    for view in super::interfaces(cx, out) {
        let Some(mtu) = out.need(view, view.interface.mtu.clone()) else { continue };
        if view.interface.up.value() == Some(false) {
            out.skip(view, "the interface is down");
            continue;
        }
        let connected = view.ipoib.mode.value() == Some(IpoibMode::Connected);
        match intent(cx, view) {
            Some(Intent { value: expected, source }) if mtu < expected => {
                out.warning(view, format!("MTU is {mtu}; {}", because(&source, expected)))
                    .gap(mtu, expected, &source)
                    .fix(remedy(cx, view, mtu, expected));
            }
            // Until it has joined its group, an interface shows the most that its port can do.
            Some(_) if !connected && view.interface.carrier.value() == Some(false) => {
                out.skip(view, "the interface has no carrier");
            }
            Some(_) => _ = out.ok(view, format!("MTU is {mtu}, as intended")),
            None if connected && mtu <= LARGEST_GROUP && cx.unread_network_files().is_none() => {
                out.note(view, format!("MTU is {mtu}, though connected mode allows 65520"));
            }
            None => super::undeclared(cx, out, view, format!("MTU is {mtu}")),
        }
    }
}

fn intent(cx: &Context, view: IpoibView<'_>) -> Option<Intent<u32>> {
    if let Some(mtu) = cx.expect.of_ipoib(view.name, |entry| entry.mtu) {
        return Some(Intent::new(mtu, Source::Config));
    }
    // If our configuration overrides a file's connected mode, ignore the file's MTU too, which needs that mode.
    let datagram = cx.expect.of_ipoib(view.name, |entry| entry.mode) == Some(IpoibMode::Datagram);
    cx.snapshot.declared_interface(view.name).mtu.filter(|mtu| !datagram || mtu.value <= LARGEST_GROUP)
}

fn remedy(cx: &Context, view: IpoibView<'_>, mtu: u32, expected: u32) -> String {
    // A bond sets the MTU of its members.
    let owner = view.interface.bond.as_deref().unwrap_or(view.name);
    let set = format!("`ip link set {} mtu {expected}`", shell(owner));
    let carriers = super::carriers(cx.snapshot, view);
    let datagram =
        carriers.iter().map(|view| view.ipoib).find(|ipoib| ipoib.mode.value() != Some(IpoibMode::Connected));
    match datagram {
        Some(ipoib) if expected > LARGEST_GROUP => {
            let way = match ipoib.can_connect {
                _ if ipoib.kernel_lacks_connected_mode => "This kernel has no connected mode, so",
                Some(false) => "This adapter has no other mode, so",
                _ => "Use connected mode, or",
            };
            format!("Datagram mode allows at most {LARGEST_GROUP}. {way} configure a smaller MTU.")
        }
        Some(_) if mtu == DEFAULT_GROUP => format!(
            "The partition's broadcast group probably has OpenSM's default MTU of 2048. Give it `mtu=5` \
             in partitions.conf on the subnet manager and restart that, then {set}."
        ),
        _ if expected > LARGEST_CONNECTED => {
            format!("IPoIB allows at most {LARGEST_CONNECTED}. Configure that instead.")
        }
        _ => format!("Run {set}, and find what started the interface without it."),
    }
}
