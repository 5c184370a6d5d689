use fabricwatch_model::subnet::Counter::{self, *};
use fabricwatch_model::subnet::{Attachment, Link, Missing, PortCounters, Topology};

use super::unseen::Unseen;
use super::{Ends, Switches, link_at};
use crate::history::LinkState;
use crate::prelude::*;

pub const CHECK: Check = Check {
    id: "subnet_port_errors",
    title: "A link of the subnet has errors",
    severity: Status::Warning,
    about: About::Other,
    main_source: sources::SWEEP,
    other_sources: &[],
    hold: Duration::ZERO,
    explained_by: &["subnet_link_down", "subnet_link_degraded"],
    settings: &[
        Setting::minutes(
            "window",
            60,
            "how far back errors count in the daemon. The limits are meant for an hour.",
        ),
        Setting::number(
            "errors",
            100.0,
            "how many symbol or receive errors in the window give a warning. A single sweep compares the \
             total with this instead. At 200 Gb/s, 100 errors an hour are a seventh of the bit error ratio \
             of 1e-12 that the InfiniBand specification allows.",
        ),
        Setting::number(
            "events",
            5.0,
            "how many link recoveries, integrity errors or buffer overruns give a warning, counted in the \
             same way as `errors`. It also limits how often a link between switches may go down in the \
             window. A healthy link has none of these. The limit is our own choice, so the check only \
             warns.",
        ),
        Setting::number(
            "discards",
            1000.0,
            "how many transmit discards in the window give a warning. Every change of routes causes a few, \
             so a single sweep does not check their total. The limit is our own choice, so the check only \
             warns.",
        ),
    ],
    runbook: Runbook {
        meaning: "A link of the subnet is damaging or dropping packets.\n\n\
            It is reported when an error counter at either end of the link:\n\n\
            - rises by as much as the limits below, or\n\
            - is full, so that new errors no longer show.\n\n\
            The daemon ignores old totals, counter resets, and the burst of errors that comes with losing \
            the link. A single `sweep` sees only the totals, which may be years old.",
        impact: "Damaged or dropped packets are sent again after a time-out. That stalls every job that \
            uses the link.",
        diagnose: "perfquery LID PORT; sleep 60; perfquery LID PORT   # is it still rising?\n\
            mlxlink -d lid-LID -p PORT -m -c -e                # NVIDIA: error ratio, light levels and \
            signal quality",
        fix: "Errors are counted where they arrive, so suspect the cable and its far end.\n\n\
            1. Reseat the cable, and clean its connectors.\n\
            2. If the errors go on, replace the cable.\n\
            3. After the repair, reset the counters with `perfquery -R LID PORT`. fabricwatch never resets \
            a counter itself.\n\
            4. Run `fabricwatch clear SWITCH/PORT` so that the daemon no longer counts the earlier \
            errors.\n\n\
            Discards have a different cause: the far end is not accepting data. Look for a stalled host or \
            a credit loop.",
    },
    skip_reason: super::IDLE,
    observe: Some(observe),
    judge,
};

/// Each counter with the setting that limits it.
const WATCHED: [(Counter, &str); 7] = [
    (SymbolErrors, "errors"),
    (ReceiveErrors, "errors"),
    (LinkRecoveries, "events"),
    (IntegrityErrors, "events"),
    (BufferOverruns, "events"),
    (LinkDowned, "events"),
    (TransmitDiscards, "discards"),
];

fn observe(cx: &Context, history: &mut History) {
    let sweep = &cx.snapshot.subnet.latest;
    for at in sweep.get().into_iter().flatten().flat_map(|subnet| subnet.ports()) {
        let Some(counters) = at.port.counters.as_deref() else { continue };
        let Some(losses) = counters.get(LinkDowned) else { continue };
        let name = at.end().to_string();
        history.at(&name, sweep.at, 0).record(LinkDowned.name(), losses);

        let link = LinkState { down: false, losses: [Some(losses), None] };
        let mut recorder = history.at(&name, sweep.at, 0).on_link(link);
        for (counter, _) in WATCHED {
            match (counter, counters.get(counter)) {
                (LinkDowned, _) | (_, None) => {}
                (SymbolErrors | ReceiveErrors, Some(value)) => recorder.record_errors(counter.name(), value),
                (_, Some(value)) => recorder.record(counter.name(), value),
            }
        }
    }
}

fn judge(cx: &Context, out: &mut Verdicts) {
    let switches = Switches::of(cx.snapshot, &cx.baseline.subnet);
    for subnet in super::subnets(cx, out) {
        Unseen::of(subnet, &cx.baseline.subnet).skip_cables(out, subnet);
        let (before, mut read) = (out.judged.len(), 0);
        for link in subnet.links() {
            let ends = Ends::of(&link);
            let counted = link.ends.into_iter().filter_map(|at| {
                Some((
                    at,
                    at.port.counters.as_deref().filter(|counters| counters.get(SymbolErrors).is_some())?,
                ))
            });
            read += counted.clone().count();
            let cx = &cx.about(link_at(subnet, ends.subject()));
            let complaints: Vec<_> =
                counted.clone().filter_map(|(at, counters)| complaint(cx, &link, at, counters)).collect();
            if let Some(worst) = complaints.iter().map(|(_, sign)| *sign).max() {
                let faulty = counted.filter(|(at, counters)| complaint(cx, &link, *at, counters).is_some());
                let remedy = worst.remedy(subnet, faulty.map(|(at, _)| at));
                let complaints: Vec<_> = complaints.into_iter().map(|(text, _)| text).collect();
                let summary = format!("Link {ends} has errors: {}", complaints.join("; "));
                let finding = ends.add_to(out.warning(link_at(subnet, ends.subject()), summary)).fix(remedy);
                if worst != Sign::OldTotal {
                    finding.remedy +=
                        &format!(" After the repair: {}.", clear(&switches.link_name(ends.subject())));
                }
            } else if counted.count() < 2 {
                out.skip(link_at(subnet, ends.subject()), "the counters of an end were not read");
            }
        }
        let unanswered: Vec<_> = subnet.gaps.iter().filter(|gap| gap.missing == Missing::Counters).collect();
        let whole = super::whole(subnet);
        if let Some(first) = unanswered.first().and_then(|gap| subnet.at(gap.at)) {
            out.unknown(
                whole,
                &format!("{} gave no counters, such as {first}", text::count(unanswered.len(), "port")),
            )
            .fix(remedy_for_silence(subnet));
        } else if read == 0 {
            out.skip(whole, "counters can be read only once a subnet manager has activated the ports");
        } else {
            super::sum_up(out, subnet, out.judged.len() - before, "error counters are within their limits");
        }
    }
    switches.attach_all(cx, out);
}

fn remedy_for_silence(subnet: &Topology) -> &'static str {
    let mut silent = subnet.gaps.iter().filter(|gap| gap.missing == Missing::Counters);
    if silent.all(|gap| subnet.node(gap.at.guid).is_some_and(|node| !node.is_switch())) {
        "Every switch answered. If most adapters did not, make this host a full member of the default partition, or sweep \
         from the subnet manager's host. If few, check that those hosts run."
    } else if subnet.statistics.timed_out {
        "Raise `deadline` under [subnet]."
    } else {
        "Check that a subnet manager runs and has a route to it: `ibtracert` shows where the route ends."
    }
}

/// What a counter points to. The last is the most telling.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Sign {
    OldTotal,
    Discards,
    Damage,
}

impl Sign {
    fn remedy<'a>(self, subnet: &Topology, ends: impl Iterator<Item = Attachment<'a>>) -> String {
        match self {
            Self::OldTotal => {
                let reset = |at| super::diags(subnet, "perfquery -R", at, None);
                let resets = ends.map(reset).collect::<Vec<_>>().join(" and ");
                format!(
                    "The count may be old. Reset it with {resets}, and look at the link only if it rises again."
                )
            }
            Self::Discards => {
                "The far end is not accepting data, so the cable is probably good. Look for a stalled host \
                 or a credit loop."
                    .into()
            }
            Self::Damage => "Reseat the cable and clean its connectors; if errors go on, replace it.".into(),
        }
    }
}

/// What is wrong with the counters at one end of a link.
fn complaint(cx: &Context, link: &Link, at: Attachment, counters: &PortCounters) -> Option<(String, Sign)> {
    let between_switches = link.ends.iter().all(|at| at.node.is_switch());
    let mut parts = Vec::new();
    let mut sign = Sign::OldTotal;
    for (counter, setting) in WATCHED {
        let Some(total) = counters.get(counter).filter(|total| *total > 0) else { continue };
        // Each reboot of a host takes its link down several times.
        if counter == LinkDowned && !between_switches {
            continue;
        }
        let (name, limit) = (counter.name(), cx.number(setting));
        if counters.is_saturated(counter) {
            parts.push(format!("{name} is stuck at its maximum of {total}"));
        } else if let Some(rise) =
            cx.rise(&at.end().to_string(), name).filter(|rise| rise.whole() as f64 >= limit)
        {
            parts.push(format!("{name} rose by {} in {}", rise.whole(), text::span(rise.over)));
            sign = sign.max(if counter == TransmitDiscards { Sign::Discards } else { Sign::Damage });
        } else if cx.history.is_none() && Counter::PHYSICAL_ERRORS.contains(&counter) && total as f64 >= limit
        {
            parts.push(format!("{name} is {total} in total"));
        }
    }
    let end = if at.end() == link.ends[0].end() { "first" } else { "second" };
    let lid = at.port.status.map_or(0, |status| status.lid);
    (!parts.is_empty()).then(|| {
        (format!("at the {end} end (LID {lid} port {}), {}", at.port.number, parts.join(", ")), sign)
    })
}
