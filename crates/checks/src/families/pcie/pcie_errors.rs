use fabricwatch_model::pcie::{AerCounts, AerSeverity, Function, PciePath};

use crate::prelude::*;

pub const CHECK: Check = Check {
    id: "pcie_errors",
    title: "PCIe errors are rising on the adapter's path",
    severity: Status::Critical,
    about: About::Other,
    main_source: sources::PCIE,
    other_sources: &[sources::PORTS],
    hold: Duration::ZERO,
    explained_by: &["device_missing"],
    settings: &[
        Setting::minutes("window", 10, "how far back errors count."),
        Setting::number(
            "correctable",
            50.0,
            "how many corrected errors on one PCI function in the window give a warning. Each costs only \
             one resent packet, so occasional ones are harmless. The default is one every 12 seconds. It \
             is our own choice, and is not based on measurements.",
        ),
    ],
    runbook: Runbook {
        meaning: "The adapter, or a PCIe bridge between it and the processor, is reporting errors.\n\n\
            - It is critical at any new uncorrectable error. The PCIe standard defines that as a lost \
            transaction or an unreliable link, so one is enough.\n\
            - It is a warning when correctable errors rise quickly. That limit is our own choice, so they \
            are never critical.\n\
            - Errors from before the daemon started are only a note.\n\n\
            The counts come from the kernel's Advanced Error Reporting (AER). On machines whose firmware \
            handles AER itself, they stay at 0 even if there are errors.",
        impact: "After each corrected error, a packet is sent again, and the link may drop to a lower \
            speed. An uncorrectable error loses a transaction, and can reset the adapter or the host.",
        diagnose: "grep -v ' 0$' /sys/bus/pci/devices/ADDRESS/aer_dev_*\n\
            dmesg -T | grep -A3 'PCIe Bus Error' | tail -20\n\
            ipmitool sel elist | tail",
        fix: "1. If the errors come only while the host is idle, turn off PCIe power saving (ASPM) in the \
            firmware setup.\n\
            2. Otherwise, power the host off, and reseat the card and any riser.\n\
            3. If the errors go on, try another slot.\n\
            4. After the repair, run `fabricwatch clear ADDRESS` so that the earlier errors no longer \
            count.",
    },
    skip_reason: super::NO_PATH,
    observe: Some(observe),
    judge,
};

fn counts(path: &PciePath) -> impl Iterator<Item = (&Function, AerSeverity, &AerCounts)> {
    path.functions.iter().flat_map(|function| {
        AerSeverity::ALL
            .into_iter()
            .zip(&function.aer)
            .filter_map(move |(severity, counts)| Some((function, severity, counts.get()?)))
    })
}

fn observe(cx: &Context, history: &mut History) {
    for sample in cx.snapshot.pcie.values() {
        // A bridge that several adapters share is read once for each, and a later reading may be recorded first.
        for (function, severity, counts) in sample.get().into_iter().flat_map(counts) {
            history.at(&function.address, sample.at, 0).record(severity.as_str(), counts.total);
        }
    }
}

fn remedy(path: &PciePath, function: &Function, counts: &AerCounts) -> &'static str {
    let is_refusal =
        |(kind, _): &(String, u64)| matches!(kind.as_str(), "UnsupReq" | "ACSViol" | "NonFatalErr");
    let is_on_own_link = path.functions.iter().take(2).any(|end| end.address == function.address);
    if !counts.kinds.is_empty() && counts.kinds.iter().all(is_refusal) {
        "These are refused requests, and not damaged signals. The kernel log names the sender: check its \
         driver and firmware, and the ACS and IOMMU settings."
    } else if path.in_guest() {
        "This is a virtual machine: look for the errors in its host's kernel log."
    } else if is_on_own_link {
        "Power off and reseat the card and any riser. If errors go on, try another slot."
    } else {
        "The errors are above the card's own link. Power off and reseat the riser or cable of the PCIe switch."
    }
}

fn judge(cx: &Context, out: &mut Verdicts) {
    for card in super::cards(cx, out) {
        let correctable = cx.about(&card.subject).number("correctable");
        let limit = |severity| if severity == AerSeverity::Correctable { correctable } else { 1.0 };
        let rises = counts(card.path).filter_map(|(function, severity, counts)| {
            let rise = cx
                .rise(&function.address, severity.as_str())
                .filter(|rise| rise.whole() as f64 >= limit(severity))?;
            Some((function, severity, counts, rise))
        });
        if let Some((function, severity, counts, rise)) =
            rises.max_by_key(|(_, severity, _, rise)| (*severity, rise.whole()))
        {
            let status =
                if severity == AerSeverity::Correctable { Status::Warning } else { Status::Critical };
            let errors = text::count(rise.whole(), &format!("{} PCIe error", severity.as_str()));
            let place = if function.address == card.subject.name {
                "the card".into()
            } else {
                format!("bridge {}", function.address)
            };
            let kinds: Vec<_> = counts.kinds.iter().map(|(kind, count)| format!("{kind} {count}")).collect();
            out.add(status, &card.subject, format!("{errors} at {place} in {}", text::span(rise.over)))
                .with("kinds_since_boot", kinds.join(", "))
                .affects(format!("function {}", function.address))
                .fix(format!(
                    "{} After the repair: {}.",
                    remedy(card.path, function, counts),
                    clear(&card.subject.name)
                ));
            continue;
        }
        let mut readings = card.path.functions.iter().flat_map(|function| &function.aer);
        let old = counts(card.path).fold(0u64, |sum, (_, _, counts)| sum.saturating_add(counts.total));
        if let Some(failed) = readings.find(|reading| reading.is_failed()) {
            out.need(&card.subject, failed.as_ref());
        } else if counts(card.path).next().is_none() {
            out.skip(&card.subject, "no device on the PCIe path has error counters (AER)");
        } else if old == 0 {
            out.ok(&card.subject, "No PCIe error since boot");
        } else {
            let trend = if cx.history.is_some() {
                "they are not rising quickly"
            } else {
                "only the daemon can tell whether they are rising"
            };
            out.note(
                &card.subject,
                format!("{} on the path since boot; {trend}", text::count(old, "PCIe error")),
            );
        }
    }
}
