use std::collections::HashMap;

use fabricwatch_model::pcie::{Link, slot};
use fabricwatch_model::rate::Mbps;

use super::Card;
use crate::prelude::*;

pub const CHECK: Check = Check {
    id: "pcie_bandwidth_limited",
    title: "The PCIe path is too slow for the port",
    severity: Status::Warning,
    about: About::Other,
    main_source: sources::PCIE,
    other_sources: &[sources::PORTS],
    hold: Duration::from_secs(10),
    explained_by: &["device_missing", "pcie_link_downtrained"],
    settings: &[Setting::number(
        "share",
        0.95,
        "the share of one port's data rate that the PCIe path must be able to carry. The margin of 5 % is \
         our own choice. It avoids a warning for a path that only just matches its port.",
    )],
    runbook: Runbook {
        meaning: "The adapter's PCIe connection is too slow for its network port.\n\n\
            It is a warning when the slowest PCIe link between the adapter and the processor carries less \
            than one active port can. The rates come from the PCIe and InfiniBand standards. For a card \
            that spans two slots, the two halves are added up.\n\n\
            It is only a note when:\n\n\
            - the path is fast enough for each port alone, but not for all at once,\n\
            - you have described the link in `[[expect.pcie]]`,\n\
            - the slow link is above a switch that the card shares with a GPU, or\n\
            - the card is in a Thunderbolt or USB4 enclosure.\n\n\
            An adapter that is built into the chipset is not checked, because the link that it reports is \
            not a real one.",
        impact: "The port never reaches its full rate. Packet headers take a further 10 to 20 % off the \
            PCIe figure. A receiver that cannot keep up also slows down its senders' other traffic.",
        diagnose: "fabricwatch status\n\
            lspci -vv -s ADDRESS | grep -E 'LnkCap|LnkSta'\n\
            dmidecode -t slot     # the slots that this board has",
        fix: "Move the card to a slot that has more lanes or is of a newer generation. Choose one that is \
            wired to the processor, not to the chipset.\n\n\
            If there is no such slot, put the link's `speed_gts` and `width` into `[[expect.pcie]]`. The \
            warning then becomes a note.",
    },
    skip_reason: super::NO_PATH,
    observe: None,
    judge,
};

fn judge(cx: &Context, out: &mut Verdicts) {
    let cards = super::cards(cx, out);
    let mut by_slot: HashMap<_, Vec<_>> = HashMap::new();
    for view in cx.snapshot.ports().filter(|view| view.is_physical() && view.port.is_active()) {
        if let Some((function, rate)) = view.device.location.link_function.as_deref().zip(payload(view)) {
            by_slot.entry(slot(function)).or_default().push((function, rate, view));
        }
    }
    for card in &cards {
        if card.path.in_guest() {
            out.skip(&card.subject, "a virtual machine's PCIe figures are not real");
            continue;
        }
        let Some((link, mode)) = out.need(&card.subject, card.path.bottleneck()) else { continue };
        let ports = by_slot.get(slot(&card.subject.name)).map_or(&[][..], Vec::as_slice);
        let own = ports.iter().filter(|(function, ..)| *function == card.subject.name);
        let Some((_, fastest, port)) = own.max_by_key(|(_, rate, _)| *rate) else {
            out.skip(&card.subject, "no active port with a known rate");
            continue;
        };
        let half = other_half(&cards, card);
        let path = mode.bandwidth().gbps() + half.map_or(0.0, Mbps::gbps);
        let together: f64 = ports.iter().map(|(_, rate, _)| rate.gbps()).sum();
        let (share, port, needed) = (cx.about(&card.subject).number("share"), port.subject(), fastest.gbps());
        let shape = if half.is_some() { "over two slots".into() } else { mode.to_string() };
        let carries = format!("PCIe path carries {path:.0} Gb/s ({shape})");
        let summary = format!("{carries}, and port {port} can carry {needed:.0} Gb/s");
        if path >= together * share {
            out.ok(&card.subject, "PCIe path is fast enough for its ports");
        } else if path >= needed * share {
            out.note(
                &card.subject,
                format!("{carries}: enough for one port, not for all at once ({together:.0} Gb/s)"),
            );
        } else if card.path.bandwidth_to_gpu().is_some_and(|to_gpu| to_gpu.gbps() >= needed * share) {
            out.note(&card.subject, format!("{summary}; the limit is above the switch that it shares with a GPU, so GPU traffic is not held back"));
        } else if card.path.links().any(|link| link.is_tunnel()) {
            out.note(&card.subject, format!("{summary}; the card is in a Thunderbolt or USB4 enclosure"));
        } else if card.declared(cx) == (None, None) {
            let source = Source::host(format!("the rate of {port}"));
            out.warning(&card.subject, summary)
                .gap(format!("{path:.0} Gb/s"), format!("{needed:.0} Gb/s"), &source)
                .affects(format!("card {}", slot(&card.subject.name)))
                .fix(format!(
                    "{} If it cannot be changed, describe this link in [[expect.pcie]].",
                    remedy(card, link, needed * share - half.map_or(0.0, Mbps::gbps))
                ));
        } else {
            out.note(&card.subject, format!("{summary}; the link is declared in the configuration"));
        }
    }
}

/// `needed` is in Gb/s.
fn remedy(card: &Card, slowest: Link<'_>, needed: f64) -> &'static str {
    let best = card.path.functions.first().and_then(|adapter| adapter.maximum.value());
    if best.is_some_and(|best| best.bandwidth().gbps() < needed) {
        "The card's own PCIe interface is too slow, so no other slot will help. If it is made for two slots, \
         connect its second half."
    } else if slowest.capability().zip(slowest.current().ok()).is_some_and(|(best, now)| now.is_below(best)) {
        "The link has trained below what its ends can do: see `pcie_link_downtrained`."
    } else if slowest.is_own {
        "Move the card to a wider or newer slot."
    } else {
        "The limit is above the card's PCIe switch. Move the card to a slot that is not behind that switch."
    }
}

/// A bond's `rate` file shows one member, which is what one function has to carry.
fn payload(view: PortView<'_>) -> Option<Mbps> {
    if view.is_bond() {
        view.port.rate.value().map(|rate| rate.total)
    } else {
        view.rate().ok().map(|rate| rate.payload())
    }
}

/// Socket Direct: one adapter on two slots, whose functions have the same system GUID.
fn other_half(cards: &[Card], card: &Card) -> Option<Mbps> {
    let system = |card: &Card| card.device?.adapter.get()?.identity.system_guid;
    let own = system(card)?;
    let half = cards
        .iter()
        .find(|other| system(other) == Some(own) && slot(&other.subject.name) != slot(&card.subject.name))?;
    Some(half.path.bottleneck().ok()?.1.bandwidth())
}
