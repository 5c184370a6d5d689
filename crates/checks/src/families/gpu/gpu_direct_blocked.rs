use std::collections::{BTreeMap, BTreeSet};

use fabricwatch_model::gpu::{AcsControl, AcsPorts, Gpu, Gpus};
use fabricwatch_model::pcie::PciePath;

use super::ALL_GPUS;
use crate::prelude::*;

pub const CHECK: Check = Check {
    id: "gpu_direct_blocked",
    title: "Traffic between a GPU and its adapter takes a detour through the processor",
    severity: Status::Warning,
    about: About::Other,
    main_source: sources::ACS,
    other_sources: &[sources::PORTS, &[sources::PCIE, sources::GPUS]],
    // Many hosts turn ACS off with a script, some time after they boot.
    hold: Duration::from_secs(120),
    explained_by: &[],
    settings: &[],
    runbook: Runbook {
        meaning: "Traffic between a GPU and its adapter goes through the processor instead of taking the \
            direct path. The two share a PCIe switch so that they can exchange data directly (GPUDirect \
            RDMA). But a switch port between them has Access Control Services (ACS) set to redirect that \
            traffic. Linux sets this whenever the IOMMU is on, even with `iommu=pt`.\n\n\
            It is reported when such a port has one of the two redirects on, which `lspci` calls \
            `ReqRedir` and `CmpltRedir`.\n\n\
            It is not reported for:\n\n\
            - `SrcValid` alone, or ACS on any other port. Both are harmless.\n\
            - A virtual machine, or a GPU that is passed to one. These need ACS.\n\n\
            Two related problems are only notes: an IOMMU that translates the GPUs' addresses, and \
            NVIDIA's driver without the module `nvidia_peermem`. Programs that use dma-buf do not need \
            that module.\n\n\
            The kernel shows ACS only to a process with `CAP_SYS_ADMIN`. The following drop-in starts a \
            small service that reads ACS for the daemon, so the daemon itself gains no privilege:\n\n\
            ```sh\n\
            sudo install -Dm 644 -t /etc/systemd/system/fabricwatch.service.d \
            /usr/share/fabricwatch/drop-ins/gpu-acs.conf\n\
            sudo systemctl daemon-reload && sudo systemctl restart fabricwatch\n\
            ```\n\n\
            If no daemon runs on the host, use `sudo fabricwatch check`.",
        impact: "All GPUs and adapters on the switch share its one link to the processor. Jobs that use NCCL or \
            MPI on several hosts run much slower, or hang, while every link looks perfect.",
        diagnose: "fabricwatch status                       # the nearest GPU of each adapter\n\
            lspci -tv                                # the switches between them\n\
            sudo lspci -vvv -s PORT | grep ACSCtl    # ReqRedir+ or CmpltRedir+ is the fault",
        fix: "If the host passes any device on that switch to a virtual machine, leave ACS on: without the \
            redirects, the IOMMU no longer isolates those devices from each other. Set `enabled = false` \
            under `[checks.gpu_direct_blocked]` instead.\n\n\
            Otherwise:\n\n\
            1. Run the `setpci` command from the finding. It turns off the two redirects and nothing else, \
            until the next boot or reset of the port.\n\
            2. To make that permanent, add `pci=disable_acs_redir=PORT;PORT` to the kernel's command line \
            (in quotes for GRUB), or turn off ACS in the firmware setup.",
    },
    skip_reason: NOTHING_TO_SAY,
    observe: None,
    judge,
};

fn judge(cx: &Context, out: &mut Verdicts) {
    let Some(gpus) = super::gpus(cx, out) else { return };
    let mut beside_adapters = BTreeSet::new();
    for (address, sample) in &cx.snapshot.pcie {
        let device = cx.snapshot.device_on(address).map(|device| device.name.as_str());
        let subject = Subject::of_device(Kind::Adapter, device.unwrap_or(address), device);
        let Some(path) = out.need(&subject, sample.read()) else { continue };
        let bridges = path.bridges();
        let (passed_on, own): (Vec<_>, Vec<_>) = (gpus.all.iter())
            .filter(|gpu| gpu.shared_bridges(&bridges).is_some())
            .partition(|gpu| gpu.is_passed_to_guest());
        beside_adapters.extend(own.iter().map(|gpu| &gpu.address));
        if own.is_empty() && passed_on.is_empty() {
            continue;
        } else if gpus.in_virtual_machine || path.in_guest() {
            out.skip(&subject, "this is a virtual machine, so its host controls ACS");
        } else if !passed_on.is_empty() {
            out.skip(&subject, "a GPU on its switch is passed to a virtual machine, which needs ACS");
        } else if let Some(ports) = out.need(&subject, cx.snapshot.samples.read::<AcsPorts>("")) {
            judge_adapter(out, &subject, path, &own, ports);
        }
    }
    // The graphics card of a desktop is not there for RDMA.
    let for_rdma = gpus.own().filter(|gpu| !gpu.is_graphics_card || beside_adapters.contains(&gpu.address));
    add_notes(out, gpus, &Vec::from_iter(for_rdma));
}

fn judge_adapter(out: &mut Verdicts, subject: &Subject, path: &PciePath, gpus: &[&Gpu], all: &AcsPorts) {
    let bridges = path.bridges();
    let control = |port: &str| all.0.get(port).cloned().unwrap_or_default();
    let redirects = |port: &&str| control(port).value().is_some_and(AcsControl::redirects);
    let ports: BTreeMap<_, _> =
        gpus.iter().flat_map(|gpu| gpu.ports_towards(&bridges)).map(|port| (port, control(port))).collect();
    let blocked: Vec<_> =
        gpus.iter().copied().filter(|gpu| gpu.ports_towards(&bridges).iter().any(redirects)).collect();
    if blocked.is_empty() {
        let unread = ports.values().filter(|port| port.get().is_none()).max_by_key(|port| port.is_failed());
        match unread {
            Some(port) => _ = out.need(subject, port.clone()),
            None => _ = out.ok(subject, format!("ACS does not redirect traffic to {}", named(gpus))),
        }
        return;
    }
    let at_fault: Vec<_> = ports.keys().copied().filter(redirects).collect();
    let command = |port: &&str| format!("setpci -s {port} ECAP_ACS+6.w=0000:{:04x}", AcsControl::REDIRECTS);
    let noun = if at_fault.len() == 1 { "port" } else { "ports" };
    let summary = format!(
        "Traffic to {} takes a detour through the processor: ACS redirects it at switch {noun} {}",
        named(&blocked),
        at_fault.join(", ")
    );
    out.warning(subject, summary)
        .with("gpus", addresses(&blocked))
        .with("switch_ports", at_fault.join(", "))
        .affects(format!("PCIe switch {}", bridges[1]))
        .fix(format!(
            "Unless devices on this switch are passed to virtual machines, run as root: `{}`. That lasts until \
             the next boot. To keep it, add \"pci=disable_acs_redir={}\" to the kernel's command line.",
            Vec::from_iter(at_fault.iter().map(command)).join("; "),
            at_fault.join(";")
        ));
}

fn add_notes(out: &mut Verdicts, gpus: &Gpus, for_rdma: &[&Gpu]) {
    let is_translated = |gpu: &&Gpu| !gpu.has_processor_link && gpus.translated.contains(&gpu.address);
    let mut notes = Vec::new();
    if !gpus.in_virtual_machine && for_rdma.iter().any(is_translated) {
        notes.push(
            "The IOMMU translates the GPUs' addresses, which can slow or break direct transfers; iommu=pt \
             on the kernel's command line turns that off",
        );
    }
    if gpus.lacks_peer_memory && !for_rdma.is_empty() {
        notes.push("The module nvidia_peermem is not loaded, so only programs that use dma-buf can send from GPU memory");
    }
    if !notes.is_empty() {
        out.note(Subject::new(Kind::Group, ALL_GPUS), notes.join(". "));
    }
}

fn addresses(gpus: &[&Gpu]) -> String {
    Vec::from_iter(gpus.iter().map(|gpu| gpu.address.as_str())).join(", ")
}

fn named(gpus: &[&Gpu]) -> String {
    format!("{} {}", if gpus.len() == 1 { "GPU" } else { "GPUs" }, addresses(gpus))
}
