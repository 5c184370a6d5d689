use fabricwatch_model::view::IpoibView;

use crate::families::links::{majority_above, model};
use crate::port_key::history_key;
use crate::prelude::*;

pub const CHECK: Check = Check {
    id: "ipoib_link_down",
    title: "An IPoIB interface is missing or has no carrier although its port is active",
    severity: Status::Critical,
    about: About::Other,
    main_source: sources::INTERFACE,
    other_sources: &[sources::PORTS, &[sources::NETWORK_FILES]],
    hold: Duration::from_secs(30),
    explained_by: crate::families::links::DEAD_PORT,
    settings: &[],
    runbook: Runbook {
        meaning: "An IP over InfiniBand (IPoIB) interface should be up, but it does not exist, is turned \
            off, or has no carrier. Its port is active. An IPoIB interface gets a carrier only after it \
            has joined its partition's broadcast group.\n\n\
            It is critical when the interface:\n\n\
            - is expected by fabricwatch's configuration,\n\
            - has an address, or\n\
            - has a network profile that starts at boot.\n\n\
            It is only a warning when:\n\n\
            - the only sign is that the interface was up before, or that the same interface is up on most \
            identical cards, or\n\
            - its profile may just be left over.",
        impact: "No IP traffic passes through the interface. RDMA that finds its peers by IP address, such \
            as NFS over RDMA, fails too.",
        diagnose: "ip link show INTERFACE\n\
            dmesg | grep -i 'multicast join' | tail\n\
            cat /sys/class/net/INTERFACE/pkey; grep -v 0x0000 \
            /sys/class/infiniband/DEVICE/ports/PORT/pkeys/*",
        fix: "The finding says which case applies:\n\n\
            - **The interface was renamed.** Find the new name with `ip link show type ipoib`, and put it \
            into the network profile.\n\
            - **The driver is not loaded.** Load `ib_ipoib`.\n\
            - **The interface is turned off.** Bring it up.\n\
            - **It has no carrier.** Look in the subnet manager's partitions.conf. The partition needs the \
            `ipoib` flag, this port must be a member, and the port must support the partition's `rate=` \
            and `mtu=`.",
    },
    skip_reason: super::NO_INTERFACE,
    observe: None,
    judge,
};

fn judge(cx: &Context, out: &mut Verdicts) {
    for view in super::interfaces(cx, out) {
        if view.interface.carrier.value() == Some(true) {
            out.ok(view, "Interface has a carrier");
            continue;
        }
        let Some(source) = wanted(cx, view) else {
            super::undeclared(cx, out, view, "Interface is not in use".into());
            continue;
        };
        let (status, otherwise) = match source {
            Source::Baseline | Source::Siblings => {
                (Status::Warning, format!(" If it is not needed: {}.", accept(view.name)))
            }
            _ => (Status::Critical, String::new()),
        };
        let carriers = super::carriers(cx.snapshot, view);
        if !carriers.iter().filter_map(|view| view.port).any(|port| port.port.is_active()) {
            out.skip(view, "its port is not active");
        } else if view.interface.up.value() == Some(false) {
            out.add(status, view, format!("Interface is turned off, but should be up according to {source}"))
                .gap("down", "up", &source)
                .fix(format!(
                    "Bring it up with its network manager, or with `ip link set {} up`.{otherwise}",
                    shell(view.name)
                ));
        } else if out.need(view, view.interface.carrier.clone()).is_some() {
            let partition =
                view.ipoib.pkey.map_or("its partition".into(), |pkey| format!("partition {pkey:#06x}"));
            out.add(
                status,
                view,
                format!("Port is active, but the interface has no carrier: it has not joined {partition}"),
            )
            .gap("no carrier", "up", &source)
            .fix(
                "In the subnet manager's partitions.conf, the partition needs `ipoib`, this port as a \
                 member, and a `rate=` and `mtu=` that the port supports. `dmesg | grep 'multicast join'` \
                 shows refusals."
                    .to_owned()
                    + &otherwise,
            );
        }
    }
    super::absent::judge(cx, out);
}

fn wanted(cx: &Context, view: IpoibView<'_>) -> Option<Source> {
    if let Some(up) = cx.expect.of_ipoib(view.name, |entry| entry.up) {
        return up.then_some(Source::Config);
    }
    let declared = cx.snapshot.declared_interface(view.name);
    let boot = super::own_start(&declared).cloned();
    let is_held_back = boot.as_ref().is_some_and(|boot| !boot.value);
    let from_files = match boot {
        Some(boot) => boot.value.then(|| declared.addressed.unwrap_or(boot.source)),
        None => declared.addressed,
    };
    let address = || cx.snapshot.addresses_on(view.name).next();
    from_files
        .or_else(|| Some(Source::host(format!("its address {}", address()?))))
        .or_else(|| usual(cx, view).filter(|_| !is_held_back))
}

/// Why the interface should be up: it was before, or the same interface is up on most identical cards.
fn usual(cx: &Context, view: IpoibView<'_>) -> Option<Source> {
    let port = view.port.filter(PortView::is_physical)?;
    let known = &cx.baseline.interfaces;
    if known.accepted.contains(view.name) {
        return None;
    }
    let partitions = known.ipoib.get(&history_key(port));
    if partitions.is_some_and(|names| names.values().any(|name| name == view.name)) {
        return Some(Source::Baseline);
    }
    let own = place(view)?;
    let alike = cx.snapshot.ipoib().filter(|other| place(*other) == Some(own));
    let carriers = alike.map(|other| other.interface.carrier.value() == Some(true));
    majority_above(false, carriers, |up| up).map(|_| Source::Siblings)
}

/// The kind of card, and the PCI function, port and partition on it.
fn place(view: IpoibView<'_>) -> Option<(&str, &str, u32, Option<u16>)> {
    let port = view.port.filter(|port| port.is_physical() && view.interface.members.is_none())?;
    let (_, function) = port.device.location.pci.as_ref()?.rsplit_once('.')?;
    Some((model(&port.adapter.identity)?, function, port.port.number, view.ipoib.pkey))
}
