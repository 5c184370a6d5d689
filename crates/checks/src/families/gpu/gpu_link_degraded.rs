use fabricwatch_model::gpu::{Distance, Gpu, GpuLinks};
use fabricwatch_model::pcie::{Link, PciePath};

use crate::prelude::*;

pub const CHECK: Check = Check {
    id: "gpu_link_degraded",
    title: "A GPU's PCIe link uses fewer lanes than it should",
    severity: Status::Warning,
    about: About::Other,
    main_source: sources::GPU_LINKS,
    other_sources: &[&[sources::PCIE, sources::GPUS]],
    hold: Duration::from_secs(60),
    explained_by: &[],
    settings: &[],
    runbook: Runbook {
        meaning: "A GPU's PCIe link uses fewer lanes than both of its ends support.\n\n\
            The check covers GPUs that are on the same PCIe switch or NUMA node as an adapter. Some cards \
            have a bridge of their own, so it reads every link from the GPU up to the switch that it \
            shares with an adapter, or else up to the root port.\n\n\
            It is only a note for:\n\n\
            - A desktop graphics card that does not share a switch with an adapter, because desktop boards \
            often split a slot's lanes.\n\
            - Any AMD graphics card, because these can drop lanes while idle.\n\n\
            The link's speed is not checked, because an idle GPU lowers it. A sleeping GPU is not woken, \
            and nothing is checked in a virtual machine.",
        impact: "With half the lanes, only half as much data can pass between the GPU and the network. A \
            job that spans many GPUs waits for the slowest one.",
        diagnose: "sudo lspci -vv -s ADDRESS | grep -E 'LnkCap|LnkSta'   # at both ends: LnkSta is the \
            link now, LnkCap its maximum\n\
            lspci -tv\n\
            nvidia-smi --query-gpu=pci.bus_id,pcie.link.width.current,pcie.link.width.max --format=csv",
        fix: "1. Power the host off, and reseat the GPU and any riser or cable.\n\
            2. Check in the firmware setup whether the slot is split (bifurcation).\n\n\
            Some slots have fewer lanes wired than they advertise, which looks exactly like a fault. In \
            that case, ignore the GPU:\n\n\
            ```toml\n\
            [[ignore]]\n\
            check = \"gpu_link_degraded\"\n\
            subject = \"0000:19:00.0\"\n\
            reason = \"the slot has 8 lanes\"\n\
            ```",
    },
    skip_reason: NOTHING_TO_SAY,
    observe: None,
    judge,
};

fn judge(cx: &Context, out: &mut Verdicts) {
    let Some(gpus) = super::gpus(cx, out) else { return };
    for (address, sample) in cx.snapshot.samples.all::<GpuLinks>() {
        let Some(gpu) = gpus.all.iter().find(|gpu| gpu.address == address) else { continue };
        let subject = Subject::new(Kind::Gpu, address);
        if let Some(GpuLinks(path)) = out.need(&subject, sample.read()) {
            judge_gpu(cx, out, &subject, gpu, path);
        }
    }
}

/// The lanes that a link has, and those that both of its ends can do.
fn lanes(link: Link<'_>) -> Reading<(u8, u8)> {
    let Some(upper) = link.upper else { return Reading::absent("the GPU's slot is not visible") };
    let best = link.lower.maximum.clone().and_then(|own| upper.maximum.clone().map(|slot| own.lower(slot)));
    link.current().and_then(|current| best.map(|best| (current.width, best.width)))
}

fn judge_gpu(cx: &Context, out: &mut Verdicts, subject: &Subject, gpu: &Gpu, path: &PciePath) {
    let links: Vec<_> =
        path.links().filter(|link| !link.is_nominal()).map(|link| (link, lanes(link))).collect();
    let known = || links.iter().filter_map(|(link, lanes)| Some((link, lanes.value()?)));
    let narrowest =
        known().filter(|(_, (actual, best))| actual < best).min_by_key(|(_, (actual, _))| *actual);
    let Some((link, (actual, best))) = narrowest else {
        let unread = links.iter().map(|(_, lanes)| lanes).filter(|lanes| lanes.get().is_none());
        match unread.max_by_key(|lanes| lanes.is_failed()) {
            Some(lanes) => _ = out.need(subject, lanes.clone()),
            None => _ = out.ok(subject, "The GPU's PCIe link has all the lanes that both ends can do"),
        }
        return;
    };
    let upper = link.upper.map_or("", |upper| &upper.address);
    let name = match link.is_own {
        true => format!("The GPU's PCIe link to {upper}"),
        false => format!("The PCIe link above the GPU, from {} to {upper},", link.lower.address),
    };
    let summary = format!("{name} has {actual} of the {best} lanes that both ends can do");
    let mut adapters = cx.snapshot.pcie.values().filter_map(|path| path.get());
    if gpu.is_graphics_card && gpu.id.is_amd_graphics() {
        out.note(subject, format!("{summary}; this card can drop lanes while it is idle"));
    } else if gpu.is_graphics_card && !adapters.any(|path| gpu.distance(path) == Distance::SameSwitch) {
        out.note(subject, format!("{summary}; desktop boards often split a slot's lanes"));
    } else {
        out.warning(subject, summary)
            .gap(format!("x{actual}"), format!("x{best}"), &Source::host("both ends of the link"))
            .affects(format!("the link at {}", link.lower.address))
            .fix(
                "Power off and reseat the GPU and any riser or cable, then check in firmware setup whether the \
                 slot is split. If the slot is built that way, add an [[ignore]] for this GPU.",
            );
    }
}
