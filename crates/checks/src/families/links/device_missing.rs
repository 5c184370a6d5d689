use fabricwatch_model::kernel_log::{LogFault, LogKind};
use fabricwatch_model::pcie::{UnboundPciFunction, slot};
use fabricwatch_model::platform::pci::PciId;

use crate::baseline::AdapterBaseline;
use crate::baseline::adapters::MAX_ADAPTERS;
use crate::prelude::*;

pub const CHECK: Check = Check {
    id: "device_missing",
    title: "An adapter is gone, or has no RDMA device",
    severity: Status::Critical,
    about: About::Other,
    main_source: sources::DEVICE_LIST,
    other_sources: &[sources::PORTS, &[sources::PCI_BUS, sources::KERNEL_LOG]],
    hold: Duration::from_secs(30),
    explained_by: &[],
    settings: &[],
    runbook: Runbook {
        meaning: "An adapter has disappeared, or its card is there but has no RDMA device.\n\n\
            It is critical when:\n\n\
            - an adapter that the configuration expects, or that this host had before, has no RDMA \
            device,\n\
            - an InfiniBand card is on the PCI bus without an RDMA device, or\n\
            - the kernel log says that the RDMA-capable driver of an Ethernet card failed to start it.\n\n\
            It is a warning when the driver of such an Ethernet card is loaded, but has not taken the \
            card.\n\n\
            It is only a note, unless `[[expect.device]]` names the device, when:\n\n\
            - this is a virtual machine, and its host has taken back a virtual function, or\n\
            - a card that never had an active port leaves the bus.\n\n\
            It is not reported for a renamed device, a virtual function, a member of a bond, or a card \
            that a guest or container has taken. A short driver reload is not reported either: we chose \
            the hold to last longer than one.",
        impact: "None of the adapter's ports can be used. Programs that pick devices by number may now \
            pick the wrong one.",
        diagnose: "lspci -nnk -s ADDRESS    # is it on the bus, and has it a driver?\n\
            rdma link\n\
            dmesg | grep -i ADDRESS | tail -20",
        fix: "1. Check whether the card is on the PCI bus. If it is not, power the host off, reseat the \
            card, and power it on again.\n\
            2. If the card is on the bus, load its RDMA driver: `modprobe mlx5_ib`, or `mlx4_ib`, `irdma` \
            or `bnxt_re`.\n\
            3. If the driver is already loaded, read the kernel log to see why it refused the card. Old \
            firmware is a common cause.\n\n\
            A Soft-RoCE device does not survive a reboot. Create it again with `rdma link add`.\n\n\
            If the card was taken out on purpose, run `fabricwatch accept DEVICE`. If it is installed but \
            unused, add its PCI address to `exclude` under `[devices]`.",
    },
    skip_reason: "no RDMA device is present, expected or in the baseline",
    observe: None,
    judge,
};

fn judge(cx: &Context, out: &mut Verdicts) {
    let snapshot = cx.snapshot;
    if out.need_all("devices", snapshot.listing.clone()).is_none() {
        // Without any sysfs, a card in the baseline may just be hidden from us. One that the configuration expects is
        // still reported.
        if !snapshot.listing.is_failed() {
            expected(cx, out, &[], &[]);
        }
        return;
    }

    let mut present: Vec<_> = snapshot.excluded.iter().collect();
    for device in snapshot.devices.iter().filter(|device| !device.location.kind.is_derived()) {
        out.ok(device, "Device is present");
        present.push(&device.name);
    }
    without_room(cx, out);
    let mut bare = Vec::from_iter(snapshot.unbound_functions.get().into_iter().flatten());
    let mut reported = Vec::new();
    for adapter in cx.baseline.adapters.iter().filter(|adapter| !adapter.present) {
        let position = bare.iter().position(|function| adapter.pci.as_ref() == Some(&function.address));
        let function = position.map(|position| bare.remove(position));
        if !snapshot.excluded.contains(&adapter.name) && remembered(cx, out, adapter, function) {
            reported.push(&adapter.name);
        }
    }
    for function in bare.into_iter().filter(|function| excuse(cx, function).is_none()) {
        never_seen(cx, out, function);
    }
    expected(cx, out, &present, &reported);
}

fn without_room(cx: &Context, out: &mut Verdicts) {
    let devices = cx.snapshot.devices.iter().filter(|device| !device.location.kind.is_derived());
    let left_out = Vec::from_iter(devices.filter(|device| cx.baseline.adapter(&device.name).is_none()));
    // If the baseline is not full, a card is missing from it only while it is under maintenance.
    let is_full = cx.baseline.adapters.len() >= MAX_ADAPTERS;
    let Some(first) = left_out.first().filter(|_| is_full) else { return };
    let reason = format!(
        "the baseline is full at {MAX_ADAPTERS} adapters. It has no room for {} more, such as {}, whose \
         loss would go unnoticed",
        left_out.len(),
        first.name
    );
    out.unknown(Subject::new(Kind::Group, "baseline"), &reason)
        .fix("Leave out the devices that need no watching, with `exclude` under [devices].");
}

/// Checks a PCI function that has no RDMA device, and has none in the baseline either.
fn never_seen(cx: &Context, out: &mut Verdicts, function: &UnboundPciFunction) {
    let subject = Subject::new(Kind::Adapter, &function.address);
    let is_loaded =
        function.known_driver().is_some_and(|driver| function.loaded_modules.contains(&driver.pci_module()));
    let (status, summary) = if failed_probe(cx, function).is_some() {
        (Status::Critical, "A card is on the PCI bus, but its driver failed to start it")
    } else if function.id.is_some_and(PciId::is_virtual_function) {
        if function.infiniband {
            out.note(subject, format!("A virtual function has no RDMA device{}", loaded_clause(function)));
        }
        return;
    } else if function.infiniband {
        (Status::Critical, "An InfiniBand card is on the PCI bus, but has no RDMA device")
    } else if function.driver.is_none() && is_loaded {
        // Without the log, a failed probe looks like a card that was unbound on purpose.
        (Status::Warning, "An Ethernet card is on the PCI bus, but no driver has taken it")
    } else {
        return;
    };
    out.add(status, subject, format!("{summary}{}", loaded_clause(function)))
        .gap("absent", "present", &Source::host("its PCI class"))
        .affects(format!("card {}", slot(&function.address)))
        .fix(advice(cx, function) + " If it is unused, add its address to `exclude` under [devices].");
}

/// The log message that explains why a function has no device. A driver can also stay bound to a card whose firmware
/// stopped answering before the device was created.
fn failed_probe<'a>(cx: &Context<'a>, function: &UnboundPciFunction) -> Option<&'a LogFault> {
    let is_cause = |fault: &&LogFault| match fault.kind {
        LogKind::Probe => function.driver.is_none(),
        LogKind::Firmware | LogKind::CommandTimeout => fault.recovered.is_none(),
        _ => false,
    };
    cx.snapshot
        .kernel_log
        .get()?
        .faults
        .iter()
        .filter(|fault| fault.target == function.address)
        .find(is_cause)
}

/// Why an adapter may leave the bus with nothing wrong.
fn may_leave(adapter: &AdapterBaseline) -> Option<&'static str> {
    if adapter.guest_function {
        return Some("The host has taken this virtual function back, as clouds do during servicing");
    }
    let was_unused =
        !adapter.ports.is_empty() && adapter.ports.values().all(|port| !port.was_active && !port.never_read);
    (adapter.pci.is_some() && was_unused).then_some(
        "The card has left the bus, and never had an active port; some machines turn off an uncabled card",
    )
}

/// Judges an adapter that was there before. Returns whether its absence is a fault.
fn remembered(
    cx: &Context,
    out: &mut Verdicts,
    adapter: &AdapterBaseline,
    function: Option<&UnboundPciFunction>,
) -> bool {
    let name = adapter.subject(cx.snapshot);
    let subject = Subject::of_device(Kind::Adapter, &name, Some(&name));
    if let Some(excuse) = function.and_then(|function| excuse(cx, function)) {
        out.ok(subject, excuse);
        return false;
    }
    if let Some(reason) = may_leave(adapter).filter(|_| function.is_none()) {
        out.note(subject, reason);
        return false;
    }
    let (state, remedy) = match (function, &adapter.pci) {
        (Some(function), _) => (
            format!("its card at {} has no RDMA device{}", function.address, loaded_clause(function)),
            advice(cx, function),
        ),
        (None, Some(address)) => {
            let log = kernel_log(address);
            let remedy =
                format!("Look for the cause with {log}, then power the host off and reseat the card.");
            match cx.snapshot.unbound_functions.get() {
                Some(_) => (format!("its card is no longer at {address}"), remedy),
                None => (format!("its card was at {address}"), remedy),
            }
        }
        (None, None) => (
            "it was there before".into(),
            "If it is a software device, create it again with `rdma link add`; else see `dmesg`.".into(),
        ),
    };
    let finding = out.critical(subject, format!("Device {} is gone: {state}", adapter.name));
    finding.gap("absent", "present", &Source::Baseline);
    finding.fix(format!("{remedy} If it was removed on purpose: {}.", accept(&name)));
    if let Some(guid) = &adapter.guid {
        finding.with("guid", guid.as_str());
    }
    if let Some(address) = &adapter.pci {
        finding.affects(format!("card {}", slot(address)));
    }
    true
}

/// Checks the devices that the configuration expects. Those in `reported` already have a more exact finding, from the
/// baseline.
fn expected(cx: &Context, out: &mut Verdicts, present: &[&String], reported: &[&String]) {
    let ports = cx.expect.port.iter().filter(|entry| entry.wants_up()).map(|entry| (&entry.device, None, 1));
    let devices =
        cx.expect.device.iter().map(|entry| (&entry.device, entry.board.as_ref(), entry.least_count()));
    for (pattern, board, wanted) in devices.chain(ports) {
        // A device that was not read may be of any board.
        let may_have_board = |name: &str| {
            let adapter = cx.snapshot.device(name).and_then(|device| device.adapter.get());
            board.zip(adapter).is_none_or(|(wanted, adapter)| {
                adapter.identity.board.as_deref().is_some_and(|board| wanted.matches(board))
            })
        };
        let count = |names: &[&String]| {
            names.iter().filter(|name| pattern.matches(name) && may_have_board(name)).count()
        };
        // A virtual function counts only if it is named.
        let is_named =
            cx.snapshot.devices.iter().any(|device| pattern.is(&device.name) && may_have_board(&device.name));
        let found = count(present).max(is_named.into());
        if found + count(reported) < wanted {
            let devices = text::count(wanted, "device");
            let group = board.map_or(pattern.to_string(), |board| format!("{pattern} with board {board}"));
            out.critical(
                Subject::new(Kind::Group, &group),
                format!("The configuration expects {devices} named {group}, and the host has {found}"),
            )
            .gap(found, wanted, &Source::Config)
            .fix(
                "Compare `rdma link` with `lspci -nnk`: a card without a device needs its driver, \
                         and one that is not listed needs reseating. If devices were renamed, correct \
                         `device` in the configuration.",
            );
        }
    }
}

fn kernel_log(address: &str) -> String {
    format!("`dmesg | grep {}`", shell(address))
}

fn excuse(cx: &Context, function: &UnboundPciFunction) -> Option<&'static str> {
    let any_bond = || cx.snapshot.ports().any(|view| view.is_bond());
    if function.passed_to_guest() {
        Some("The card belongs to a guest or a container")
    } else {
        (function.bonded && any_bond()).then_some("The function is part of a bond's device")
    }
}

/// The module that should have taken the next step with the card, and whether it is loaded.
pub fn next_module(function: &UnboundPciFunction) -> Option<(&'static str, bool)> {
    let driver = function.known_driver()?;
    let module = if function.driver.is_some() { driver.rdma_module } else { driver.pci_module() };
    Some((module, function.loaded_modules.contains(&module)))
}

fn loaded_clause(function: &UnboundPciFunction) -> String {
    match next_module(function) {
        Some((module, true)) => format!(", although {module} is loaded"),
        _ => String::new(),
    }
}

fn advice(cx: &Context, function: &UnboundPciFunction) -> String {
    let log = kernel_log(&function.address);
    if let Some(probe) = failed_probe(cx, function) {
        return format!(
            "The kernel logged \"{}\"; {log} says why. Power the host off and on; if it fails again, check the \
             card's firmware.",
            text::plain(&probe.message)
        );
    }
    match next_module(function) {
        Some((module, true)) => format!(
            "{module} is loaded and did not take the card. Look for the reason with {log} and `dmesg | grep \
             {module}`, and check that the card's firmware is recent enough and has RDMA turned on."
        ),
        Some((module, false)) => {
            format!("Load its driver with `modprobe {module}`; if that fails, see {log}.")
        }
        None => format!(
            "See with `lspci -k` whether it has a driver, and look for the driver's messages \
            with {log}."
        ),
    }
}
