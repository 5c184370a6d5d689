use fabricwatch_model::pcie::{Link, LinkMode, slot};

use super::Card;
use crate::families::links::{majority_above, model};
use crate::prelude::*;

pub const CHECK: Check = Check {
    id: "pcie_link_downtrained",
    title: "A PCIe link runs slower or narrower than it can",
    severity: Status::Critical,
    about: About::Other,
    main_source: sources::PCIE,
    other_sources: &[sources::PORTS],
    hold: Duration::from_secs(10),
    explained_by: &["device_missing"],
    settings: &[],
    runbook: Runbook {
        meaning: "A PCIe link between the adapter and the processor runs at a lower speed, or with fewer \
            lanes, than it should.\n\n\
            It is critical when the link is below:\n\n\
            - what both of its ends support,\n\
            - what the configuration expects, or\n\
            - what it has reached before.\n\n\
            If what the ends support cannot be read, it is a warning when the link is below that of most \
            identical cards. It is only a note when the slot offers less than the card could use.\n\n\
            Some links report figures that are not real, and these are ignored: the bridges in a virtual \
            machine, an adapter that is built into the chipset, and Thunderbolt or USB4 tunnels.",
        impact: "The adapter cannot move data faster than its PCIe path. At 2.5 GT/s x8, that is 16 Gb/s, \
            however fast the cable is. Nothing fails, so this can go unnoticed for months.",
        diagnose: "lspci -vv -s ADDRESS | grep -E 'LnkCap|LnkSta|LnkCtl2'   # as root, at both ends: \
            LnkSta is the link now, LnkCap its maximum\n\
            lspci -tv\n\
            dmesg | grep -E 'ADDRESS.*(bandwidth|AER)'",
        fix: "1. Power the host off, and reseat the card and any riser.\n\
            2. If the speed is still low, check in the firmware setup whether the slot is set to an older \
            PCIe generation.\n\
            3. If lanes are still missing, check whether the slot is split (bifurcation), or shares its \
            lanes with another slot.\n\n\
            Some slots have fewer lanes wired than they advertise, which looks exactly like a fault. In \
            that case, put the real width into the configuration:\n\n\
            ```toml\n\
            [[expect.pcie]]\n\
            device = \"0000:0b:00.0\"   # or the RDMA device's name\n\
            width = 8\n\
            ```",
    },
    skip_reason: super::NO_PATH,
    observe: None,
    judge,
};

fn judge(cx: &Context, out: &mut Verdicts) {
    let cards = super::cards(cx, out);
    for card in &cards {
        let shortfalls = card.path.links().enumerate().filter(|(_, link)| !link.is_nominal()).filter_map(
            |(index, link)| {
                let current = link.current().ok()?;
                Some((link, current, shortfall(cx, &cards, card, index, link, current)?))
            },
        );
        match shortfalls
            .min_by_key(|(_, current, expected)| (expected.source == Source::Siblings, current.bandwidth()))
        {
            Some((link, current, expected)) => report(out, card, link, current, expected),
            None => healthy(out, card),
        }
    }
}

/// What a link should reach, if it does not.
fn shortfall(
    cx: &Context,
    cards: &[Card],
    card: &Card,
    index: usize,
    link: Link<'_>,
    current: LinkMode,
) -> Option<Intent<LinkMode>> {
    let capability = link.capability().filter(|_| !card.path.in_guest());
    let baseline = card.device.and_then(|device| cx.baseline.adapter(&device.name));
    let unmet =
        |expected: LinkMode, source| current.is_below(expected).then(|| Intent::new(expected, source));
    let both_ends = || Source::host("both ends of the link");

    let (speed, width) = card.declared(cx);
    if speed.is_some() || width.is_some() {
        let rest = capability.unwrap_or(current);
        let declared = LinkMode { speed: speed.unwrap_or(rest.speed), width: width.unwrap_or(rest.width) };
        // A link above a PCIe switch may differ, such as being faster and narrower. It only needs enough bandwidth.
        if index > 0 && current.bandwidth() >= declared.bandwidth() {
            return None;
        }
        let own_fault = speed.is_some_and(|speed| current.speed < speed)
            || width.is_some_and(|width| current.width < width);
        return unmet(declared, if own_fault { Source::Config } else { both_ends() });
    }
    let remembered = baseline
        .and_then(|adapter| adapter.pcie.get(index).copied())
        .filter(|best| best.bandwidth() > current.bandwidth());
    let known =
        capability.and_then(|best| unmet(best, both_ends())).or_else(|| unmet(remembered?, Source::Baseline));
    let accepted = baseline.is_some_and(|adapter| adapter.pcie_accepted);
    let by_siblings = index == 0 && capability.is_none() && !card.path.in_guest() && !accepted;
    if known.is_some() || !by_siblings {
        return known;
    }
    let alike = cards.iter().filter(|other| make(other).is_some() && make(other) == make(card));
    let usual = majority_above(
        current,
        alike.filter_map(|other| other.path.functions.first()?.current.value()),
        LinkMode::bandwidth,
    )?;
    unmet(usual, Source::Siblings)
}

/// What identical cards have in common.
fn make<'a>(card: &Card<'a>) -> Option<(Option<u16>, Option<&'a str>)> {
    let board = card.device.and_then(|device| model(&device.adapter.get()?.identity));
    let id = card.path.functions.first()?.device;
    (id.is_some() || board.is_some()).then_some((id, board))
}

fn report(
    out: &mut Verdicts,
    card: &Card,
    link: Link<'_>,
    current: LinkMode,
    Intent { value: expected, source }: Intent<LinkMode>,
) {
    let own = link.is_own;
    let name = match link.upper {
        Some(upper) if own => format!("PCIe link to {}", upper.address),
        Some(upper) => {
            format!("PCIe link above the card, from switch {} to {},", link.lower.address, upper.address)
        }
        None => "PCIe link".into(),
    };
    let clause = match &source {
        Source::Host(_) if own => format!("card and slot can do {expected:#}"),
        Source::Host(_) => format!("both ends can do {expected:#}"),
        source => because(source, format!("{expected:#}")),
    };
    // An expectation in the configuration applies to the card's own link too.
    let least = card.path.functions[0].current.value().map_or(current, |own| own.lower(current));
    let differences = [
        (current.speed < expected.speed, "speed", format!("`speed_gts = {}`", least.speed.gts())),
        (current.width < expected.width, "bifurcation", format!("`width = {}`", least.width)),
    ];
    let (settings, keys): (Vec<_>, Vec<_>) =
        differences.into_iter().filter(|(lower, ..)| *lower).map(|(_, setting, key)| (setting, key)).unzip();
    let setting = format!("the slot's {}", settings.join(" and "));
    let deliberate = match source {
        Source::Baseline | Source::Siblings => accept(&card.subject.name),
        _ => format!("set {} for it in [[expect.pcie]]", keys.join(" and ")),
    };
    let part = if own { "the card and any riser" } else { "the riser or cable of the PCIe switch" };
    let remedy = if card.path.in_guest() {
        format!(
            "This is a virtual machine: check the card's link on its host. If that is intended: \
             {deliberate}."
        )
    } else if link.capability().is_some_and(|best| !current.is_below(best)) {
        format!(
            "The link already runs at the most that its ends support, so reseating will not help. Check \
             {setting} in firmware setup, and whether the card was moved. If that is intended: \
             {deliberate}."
        )
    } else {
        format!(
            "Power off and reseat {part}, then check {setting} in firmware setup. If the slot is built that \
             way: {deliberate}."
        )
    };
    out.critical(&card.subject, format!("{name} runs at {current:#}; {clause}"))
        .gap(current, expected, &source)
        .with("actual_gbps", current.bandwidth().gbps())
        .with("expected_gbps", expected.bandwidth().gbps())
        .affects(format!("the link at {}", slot(&link.lower.address)))
        .fix(remedy);
}

fn healthy(out: &mut Verdicts, card: &Card) {
    let Some((link, current)) = out.need(&card.subject, card.path.bottleneck()) else { return };
    // To call a link healthy, we must know what both of its ends can do.
    let mut ends = card.path.links().flat_map(|link| [Some(link.lower), link.upper]).flatten();
    if let Some(end) = ends.find(|end| end.maximum.is_failed() && !card.path.in_guest()) {
        out.need(&card.subject, end.maximum.clone());
        return;
    }
    let best = card.path.functions.first().and_then(|function| function.maximum.value());
    match best.filter(|best| best.bandwidth() > current.bandwidth() && !card.path.in_guest()) {
        Some(best) => {
            let limit = match link.capability() {
                Some(capability) if current.is_below(capability) => "as the configuration intends",
                Some(_) if link.is_own => "all that the slot offers",
                Some(_) => "all that the link above its switch offers",
                None => "and the slot's limit cannot be read",
            };
            out.note(
                &card.subject,
                format!("PCIe path runs at {current:#}, {limit}; the card could do {best:#}"),
            )
        }
        None => out.ok(&card.subject, format!("PCIe link runs at {current:#}")),
    };
}
