use fabricwatch_model::declared::IpoibMode;

use crate::prelude::*;

pub const CHECK: Check = Check {
    id: "ipoib_mtu_mismatch",
    title: "An IPoIB interface has a smaller MTU than declared",
    severity: Status::Warning,
    hold: Duration::from_secs(30),
    explained_by: &["device_missing", "port_down", "ipoib_mode_mismatch"],
    settings: &[],
    runbook: Runbook {
        meaning: "The interface's MTU is below the one in our configuration or the host's files. In datagram mode the MTU cannot \
            exceed that of the partition's broadcast group less 4 bytes: asking for 4092 in a 2048-byte group succeeds, and gives 2044.",
        impact: "More packets and more CPU for the same data. Peers with a larger MTU may have their packets dropped.",
        diagnose: "ip -d link show INTERFACE\n\
            saquery MCMR | grep -i -e mgid -e mtu     # 0x84 is 2048, 0x85 is 4096\n\
            cat /etc/opensm/partitions.conf           # on the subnet manager's host",
        fix: "For 4092, give the partition `mtu=5` in the subnet manager, as in `Default=0x7fff, ipoib, mtu=5 : ALL=full;`, and \
            restart it. Every port in the partition must support 4096. More than 4092 needs connected mode. Otherwise run \
            `ip link set INTERFACE mtu N`.",
    },
    idle: super::NO_INTERFACE,
    observe: None,
    judge,
};

/// A broadcast group's MTU, less the IPoIB header.
const DEFAULT_GROUP: u32 = 2044;
const LARGEST_GROUP: u32 = 4092;

fn judge(cx: &Context, out: &mut Verdicts) {
    for view in super::interfaces(cx, out) {
        let Some(mtu) = out.need(view, view.interface.mtu.clone()) else { continue };
        if view.interface.up.value() == Some(false) {
            out.skip(view, "the interface is down");
            continue;
        }
        let configured =
            cx.expect.of_ipoib(view.name, |entry| entry.mtu).map(|mtu| Intent::new(mtu, Source::Config));
        let connected = view.ipoib.mode.value() == Some(IpoibMode::Connected);
        match configured.or_else(|| cx.snapshot.declared_interface(view.name).mtu) {
            Some(Intent { value: expected, source }) if mtu < expected => {
                let set = format!("`ip link set {} mtu {expected}`", shell(view.name));
                let remedy = match (connected, mtu, expected) {
                    (false, DEFAULT_GROUP, ..=LARGEST_GROUP) => format!(
                        "The partition's broadcast group probably has OpenSM's default MTU of 2048. Give it `mtu=5` in \
                         partitions.conf on the subnet manager and restart that, then {set}."
                    ),
                    (false, _, 4093..) if view.ipoib.mode.get().is_some() => {
                        format!(
                            "Datagram mode allows at most {LARGEST_GROUP}. Use connected mode, or declare a smaller MTU."
                        )
                    }
                    _ => format!("Run {set}, and find what started the interface without it."),
                };
                out.warning(view, format!("MTU is {mtu}; {}", because(&source, expected)))
                    .gap(mtu, expected, &source)
                    .fix(remedy);
            }
            None if connected && mtu <= LARGEST_GROUP => {
                _ = out.note(view, format!("MTU is {mtu}, though connected mode allows 65520"))
            }
            None => match super::files_failed(cx) {
                Some(reason) => out.skip(view, &reason),
                None => _ = out.ok(view, format!("MTU is {mtu}")),
            },
            Some(_) => _ = out.ok(view, format!("MTU is {mtu}, as intended")),
        }
    }
}
