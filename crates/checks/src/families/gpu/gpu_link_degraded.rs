use fabricwatch_model::gpu::{Distance, Gpu, GpuLinks};
use fabricwatch_model::pcie::{Link, PciePath};

use crate::prelude::*;

pub const CHECK: Check = Check {
    id: "gpu_link_degraded",
    title: "A GPU's PCIe link has fewer lanes than it can",
    severity: Status::Warning,
    about: About::Other,
    main_source: sources::GPU_LINKS,
    other_sources: &[&[sources::PCIE, sources::GPUS]],
    hold: Duration::from_secs(60),
    explained_by: &[],
    settings: &[],
    runbook: Runbook {
        meaning: "A GPU on the PCIe switch or the NUMA node of an adapter has a link with fewer lanes than both \
            of its ends can do. Some cards have a bridge of their own, so every link is judged, up to the switch \
            that the GPU shares with an adapter or else to the root port. Speed is not judged, because an idle GPU \
            lowers it.\n\n\
            For a desktop's graphics card it is only a note, unless the card shares a switch with an adapter: \
            desktop boards often split a slot's lanes. For AMD's graphics cards it is always a note, because they \
            can drop lanes while idle. A GPU that is asleep is not woken, and a virtual machine is not judged.",
        impact: "Half the lanes carry half the data between the GPU and the network. A job that spans many GPUs \
            waits for the slowest.",
        diagnose: "sudo lspci -vv -s ADDRESS | grep -E 'LnkCap|LnkSta'   # for both ends\n\
            lspci -tv\n\
            nvidia-smi --query-gpu=pci.bus_id,pcie.link.width.current,pcie.link.width.max --format=csv",
        fix: "Power the host off, and reseat the GPU and any riser or cable. Check in firmware setup whether the \
            slot is split.\n\n\
            A slot with fewer lanes wired than it advertises looks exactly like a fault. Leave that GPU out:\n\n\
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
