use std::collections::BTreeSet;

use fabricwatch_model::arp::{ArpInterface, RoutedAddress, SharedSubnet};

use crate::prelude::*;

pub const CHECK: Check = Check {
    id: "arp_flux",
    title: "RDMA interfaces share a subnet, and the wrong one or none answers ARP",
    severity: Status::Warning,
    about: About::Other,
    main_source: sources::ARP,
    other_sources: &[sources::PORTS],
    // Interfaces get their addresses, rules and settings one after another.
    hold: Duration::from_secs(15),
    explained_by: &[],
    settings: &[],
    runbook: Runbook {
        meaning: "Peers may be sending traffic to the wrong adapter of this host. Two or more of its RDMA \
            interfaces have addresses in the same IPv4 subnet, and ARP requests are not answered by the \
            right one alone.\n\n\
            It is reported when:\n\n\
            - Another interface also answers for an address. This is Linux's default: every interface that \
            hears a request answers for all of the host's addresses.\n\
            - Only the wrong interface answers, or none does. With `rp_filter = 1` or `arp_filter = 1`, \
            only the interface that the routes lead to may answer.\n\n\
            Bond members, interfaces in different VRFs, and interfaces without RDMA are not checked.\n\n\
            fabricwatch works this out from the host's settings and routes, and sends no packets. It \
            assumes that interfaces in the same subnet hear the same broadcasts.",
        impact: "Ping may work while RDMA connections to one address time out, or work only some of the time. Traffic \
            that should use several adapters ends up on one.",
        diagnose: "ip -br address                        # which interfaces share a subnet\n\
            sysctl -ar 'arp_(ignore|filter)|rp_filter'\n\
            ip route get PEER from ADDRESS        # the interface that a reply leaves by\n\
            arping -b -c 2 -I INTERFACE ADDRESS   # on a peer: only the owner's MAC address should answer",
        fix: "1. Run the `sysctl` command from the finding.\n\
            2. Put the same settings into a file in `/etc/sysctl.d/`, so that they survive a reboot.\n\
            3. Run `ip neigh flush all` on the peers, or wait a few minutes.\n\n\
            If you must keep `rp_filter = 1`, set `arp_ignore = 1` and give each address its own routing \
            table, with `ip route add SUBNET dev INTERFACE table N` and `ip rule add from ADDRESS table \
            N`. That also makes TCP traffic leave through the right adapter.\n\n\
            You need none of this if each adapter has its own subnet.",
    },
    skip_reason: NOTHING_TO_SAY,
    observe: None,
    judge,
};

fn judge(cx: &Context, out: &mut Verdicts) {
    // The source has no target on a host with fewer than two addressed interfaces.
    if cx.snapshot.samples.stamp(sources::ARP, "").is_none() {
        return;
    }
    let Some(subnets) = out.need_all("ARP", cx.snapshot.samples.read::<Vec<SharedSubnet>>("")) else {
        return;
    };
    for shared in subnets {
        let faults = Vec::from_iter(
            shared
                .interfaces
                .iter()
                .map(|owner| owner.addresses.iter().find_map(|asked| wrong_answer(shared, owner, asked))),
        );
        let affected = shared.interfaces.iter().zip(&faults).filter(|(_, fault)| fault.is_some());
        let affected = Vec::from_iter(affected.map(|(interface, _)| interface.name.as_str())).join(", ");
        let remedy = remedy(shared);
        for (owner, fault) in shared.interfaces.iter().zip(faults) {
            let subject = Subject::on(Kind::Interface, &owner.name, port_under(cx.snapshot, &owner.name));
            let verdict = match fault {
                Some(summary) => out.warning(subject, summary).fix(&remedy).affects(&affected),
                None => out.ok(subject, format!("It alone answers ARP for its address in {}", shared.subnet)),
            };
            verdict.with("subnet", shared.subnet.to_string());
        }
    }
}

fn port_under<'a>(snapshot: &'a Snapshot, interface: &str) -> Option<PortView<'a>> {
    snapshot.ports().find(|view| {
        let mut gids = view.port.gids.get().into_iter().flatten();
        gids.any(|gid| gid.interface.as_deref() == Some(interface))
            || snapshot.interfaces_of(*view).any(|name| name == interface)
    })
}

/// What goes wrong when a peer asks for this address, if anything does.
fn wrong_answer(shared: &SharedSubnet, owner: &ArpInterface, asked: &RoutedAddress) -> Option<String> {
    let answering = shared.answering(owner, asked);
    let has_address = |name: &str| {
        let mut named = shared.interfaces.iter().filter(|interface| interface.name == name);
        named.any(|interface| interface.addresses.iter().any(|own| own.address == asked.address))
    };
    let wrong = Vec::from_iter(answering.iter().copied().filter(|name| !has_address(name)));
    let who = match (wrong.len(), answering.len()) {
        (0, 0) => "no interface answers".to_owned(),
        (0, _) => return None,
        (wrong_ones, all) if wrong_ones == all => format!("only {} answers", wrong.join(" and ")),
        (1, _) => format!("{} answers too", wrong[0]),
        (wrong_ones, _) => format!("{wrong_ones} other interfaces answer too"),
    };
    let (address, subnet) = (asked.address, shared.subnet);
    Some(format!(
        "When a peer asks by ARP for its address {address}, {who}: several RDMA interfaces are in {subnet}"
    ))
}

/// The settings after which each interface answers for its own addresses and no others.
fn remedy(shared: &SharedSubnet) -> String {
    let host = shared.host_settings;
    let mut changes = BTreeSet::new();
    // The larger of the two values applies, so a large one in `all` has to come down.
    if host.arp_ignore > 2 {
        changes.insert(("all", "arp_ignore=1"));
    }
    for interface in &shared.interfaces {
        let (name, settings) = (interface.name.as_str(), interface.settings.with(host));
        if !matches!(settings.arp_ignore, 1 | 2) {
            // The second keeps its own requests from teaching a peer another interface's address.
            changes.extend([(name, "arp_ignore=1"), (name, "arp_announce=2")]);
        }
        if interface.addresses.iter().all(|own| own.leaves_by.contains(&interface.name)) {
            continue;
        }
        changes.extend((settings.rp_filter == 1).then_some((name, "rp_filter=2")));
        changes.extend((interface.settings.arp_filter != 0).then_some((name, "arp_filter=0")));
        changes.extend((host.arp_filter != 0).then_some(("all", "arp_filter=0")));
    }
    // In a key of sysctl, a slash stands for the dot in the name of a VLAN.
    let assignment = |(name, change): (&str, &str)| {
        let key = shell(&format!("net.ipv4.conf.{}", name.replace('.', "/")));
        format!("{key}.{change}")
    };
    let assignments = Vec::from_iter(changes.into_iter().map(assignment)).join(" ");
    format!("Run `sysctl -w {assignments}`, and put the same settings into a file in /etc/sysctl.d/.")
}
