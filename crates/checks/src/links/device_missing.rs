use fabricwatch_model::pcie::{BareFunction, slot};

use crate::prelude::*;

pub const CHECK: Check = Check {
    id: "device_missing",
    title: "An adapter is gone, or has no RDMA device",
    severity: Status::Critical,
    hold: Duration::from_secs(30),
    explained_by: &[],
    settings: &[],
    runbook: Runbook {
        meaning: "An adapter that is expected or remembered has no RDMA device, or an InfiniBand card is on the PCI bus \
            without one. Renames, short driver reloads, virtual functions, members of a bond, and cards that a guest or \
            container has taken are no faults.",
        impact: "Every port of the adapter is unusable. Programs that pick devices by number may now pick the wrong one.",
        diagnose: "lspci -nnk -s ADDRESS    # is it on the bus, and has it a driver?\n\
            rdma link\n\
            dmesg | grep -i ADDRESS | tail -20",
        fix: "If it is on the bus, load its RDMA driver (`modprobe mlx5_ib`, `mlx4_ib`, `irdma`, `bnxt_re`) and read why that \
            failed in the kernel log. If it is not, power the host off and on, and reseat the card. A Soft-RoCE device does \
            not survive a reboot: create it again with `rdma link add`.\n\n\
            If the card was taken out on purpose, run `fabricwatch accept DEVICE`. To leave alone a card that is there but \
            unused, put its PCI address into `exclude` under `[devices]`.",
    },
    idle: "no RDMA device is present, expected or remembered",
    observe: None,
    judge,
};

fn judge(cx: &Context, out: &mut Verdicts) {
    let snapshot = cx.snapshot;
    if out.need_all("devices", snapshot.listing.clone()).is_none() {
        return;
    }
    let own = || snapshot.devices.iter().filter(|device| !device.location.kind.is_derived());
    for device in own() {
        out.ok(device, "Device is present");
    }
    let bare = snapshot.bare_functions.get().map_or(&[][..], Vec::as_slice);
    let gone = || cx.memory.adapters.iter().filter(|adapter| !adapter.present);
    for adapter in gone().filter(|adapter| !snapshot.excluded.contains(&adapter.name)) {
        let function = bare.iter().find(|function| adapter.pci.as_ref() == Some(&function.address));
        let name = adapter.subject(snapshot);
        let subject = Subject::of_device(&name, Some(&name));
        if let Some(excuse) = function.and_then(|function| excuse(cx, function)) {
            out.ok(subject, excuse);
            continue;
        }
        let (state, remedy) = match (function, &adapter.pci) {
            (Some(function), _) => {
                (format!("its card at {} has no RDMA device", function.address), load_driver(function))
            }
            (None, Some(address)) => (
                format!("its card is no longer at {address}"),
                format!(
                    "Look for the cause with `dmesg | grep {}`, then power the host off and reseat the card.",
                    shell(address)
                ),
            ),
            (None, None) => (
                "it was there before".into(),
                "Load its driver, or create it again with `rdma link add`.".into(),
            ),
        };
        let finding = out.critical(subject, format!("Device {} is gone: {state}", adapter.name));
        finding.gap("absent", "present", &Source::Memory);
        finding.fix(format!("{remedy} If it was removed on purpose: {}.", super::accept(&name)));
        if let Some(guid) = &adapter.guid {
            finding.with("guid", guid.as_str());
        }
    }
    for function in bare.iter().filter(|function| function.infiniband && excuse(cx, function).is_none()) {
        if !gone().any(|adapter| adapter.pci.as_ref() == Some(&function.address)) {
            out.critical(
                function.address.as_str(),
                "An InfiniBand card is on the PCI bus, but has no RDMA device",
            )
            .gap("absent", "present", &Source::host("its PCI class"))
            .with(SHARED, format!("card {}", slot(&function.address)))
            .fix(format!(
                "{} If it is unused, add its address to `exclude` under [devices].",
                load_driver(function)
            ));
        }
    }

    let ports = cx.expect.port.iter().filter(|entry| entry.up).map(|entry| (&entry.device, 1));
    for (pattern, wanted) in
        ports.chain(cx.expect.device.iter().map(|entry| (&entry.device, entry.count.unwrap_or(1))))
    {
        let named = snapshot.device(pattern.as_str()).is_some();
        let found = own()
            .map(|device| &device.name)
            .chain(&snapshot.excluded)
            .filter(|name| pattern.matches(name))
            .count();
        // The finding on a remembered card says which one it is.
        let reported = |name: &String| {
            pattern.matches(name) && out.findings.iter().any(|f| f.subject == *name && f.status.is_fault())
        };
        if found.max(named.into()) + gone().filter(|adapter| reported(&adapter.name)).count() < wanted {
            let summary = format!(
                "The configuration expects {} named {pattern}, and there are {found}",
                text::count(wanted, "device")
            );
            out.critical(pattern.as_str(), summary).gap(found, wanted, &Source::Config).fix(
                "Compare `rdma link` with `lspci -nnk`: a card without a device needs its driver, and one that is not \
                 listed needs reseating. If devices were renamed, correct `device` in the configuration.",
            );
        }
    }
}

fn excuse(cx: &Context, function: &BareFunction) -> Option<&'static str> {
    let any_bond = || cx.snapshot.ports().any(|view| view.is_bond());
    if function.passed_to_guest() {
        Some("The card belongs to a guest or a container")
    } else {
        (function.bonded && any_bond()).then_some("The function is part of a bond's device")
    }
}

fn load_driver(function: &BareFunction) -> String {
    let log = format!("`dmesg | grep {}`", shell(&function.address));
    match function.driver.as_deref() {
        Some("mlx5_core") => {
            format!("Load its RDMA driver with `modprobe mlx5_ib`; if that fails, see {log}.")
        }
        Some("mlx4_core") => {
            format!("Load its RDMA driver with `modprobe mlx4_ib`; if that fails, see {log}.")
        }
        Some(_) => format!("Load its RDMA driver; if that fails, see {log}."),
        None => format!("No driver has taken the card; {log} says why."),
    }
}
