use std::collections::HashMap;

use fabricwatch_model::subnet::{Guid, Link, LinkRate, Modes, NodeKind, Speed, Topology, Width};

use super::unseen::Unseen;
use super::{Ends, Switches, expect, link_at};
use crate::prelude::*;

pub const CHECK: Check = Check {
    id: "subnet_link_degraded",
    title: "A link of the subnet is narrower or slower than it should be",
    severity: Status::Critical,
    about: About::SubnetLink,
    main_source: sources::SWEEP,
    other_sources: &[],
    hold: super::TWO_SWEEPS,
    explained_by: &[],
    settings: &[],
    runbook: Runbook {
        meaning: "A link of the subnet runs with fewer lanes, or at a lower speed, than it should. The \
            check has no threshold of its own: it compares what the ports report.\n\n\
            It is critical when the link:\n\n\
            - has fewer lanes than both of its ends have enabled (up to 4X),\n\
            - has only one lane, at a speed below XDR,\n\
            - is slower than it was before, or\n\
            - is slower than `[[expect.link]]` says.\n\n\
            It is a warning when the link:\n\n\
            - is only slower than both ends could be, or than most links between the same models. The \
            cable may be of an older generation, which a port cannot report.\n\
            - connects a host on two lanes, at HDR or later. Some cards can use either four lanes or their \
            top speed, but not both.\n\n\
            It is not reported for a split port, or for an older adapter that runs at its own best rate.",
        impact: "The subnet manager routes as much traffic over a slow link as over a fast one. Every job \
            that uses the link slows down to its pace, and sees no error.",
        diagnose: "fabricwatch sweep --format json | jq '.topology.nodes[] | select(.guid == \
            \"GUID\").ports[PORT]'\n\
            ibportstate LID PORT query        # the enabled, supported and active rates\n\
            mlxlink -d lid-LID -p PORT -m -c  # NVIDIA: the cable's rating and signal quality",
        fix: "1. Check whether a port has the faster mode turned off. If so, turn it on with \
            `ibportstate`, and check `force_link_speed` and `force_link_width` in the subnet manager.\n\
            2. Otherwise, reseat the cable at both ends, or retrain the link with `ibportstate LID PORT \
            reset`. Either interrupts its traffic.\n\
            3. If the link stays slow, replace the cable with one that is rated for the speed.\n\n\
            If the rate is intended, set `rate_gbps` in `[[expect.link]]`. To remove an earlier, higher \
            rate from the baseline, run `fabricwatch accept SUBJECT`.",
    },
    skip_reason: super::IDLE,
    observe: None,
    judge,
};

fn judge(cx: &Context, out: &mut Verdicts) {
    for subnet in super::subnets(cx, out) {
        Unseen::of(subnet, &cx.baseline.subnet).skip_cables(out, subnet);
        let (norms, managed, before) = (Norms::of(subnet), super::has_master(subnet), out.judged.len());
        for link in subnet.links() {
            let ends = Ends::of(&link);
            // While a host boots, its link trains at whatever the firmware starts with.
            let settled = !managed || link.state().is_some_and(|state| state.is_active());
            let Some(rate) = link.rate().filter(|_| settled && link.statuses().count() == 2) else {
                out.skip(link_at(subnet, ends.subject()), "the link is not active, or its rate is not known");
                continue;
            };
            if let Some(Shortfall { expected, source, why, certain }) =
                shortfall(cx, subnet, &link, rate, &norms)
            {
                // Boot firmware, too, can have the link activated at a rate of its own.
                let certain = certain && !link.ends.iter().any(|at| cx.baseline.subnet.is_booting(at.node));
                let subject = link_at(subnet, ends.subject());
                let summary = format!("Link {ends} runs at {rate}; {why}");
                let finding =
                    if certain { out.critical(subject, summary) } else { out.warning(subject, summary) };
                ends.add_to(finding).gap(rate, expected, &source).fix(format!(
                    "{} If the rate is intended, set rate_gbps in [[expect.link]].",
                    remedy(subnet, &link, rate, certain)
                ));
                if source == Source::Siblings {
                    finding.with("expected_from", "the links between the same models");
                }
            }
        }
        super::sum_up(out, subnet, out.judged.len() - before, "all run at their proper rate");
    }
    Switches::of(cx.snapshot, &cx.baseline.subnet).attach_all(cx, out);
}

fn remedy(subnet: &Topology, link: &Link, rate: LinkRate, certain: bool) -> String {
    let allow_more =
        |modes: Option<Modes>| modes.and_then(Modes::best).is_some_and(|best| rate.is_below(best));
    if !allow_more(link.shared(|port| port.supported)) {
        "One of the two ports cannot run faster, with any cable. Check whether it was split, or its card \
         replaced."
            .into()
    } else if !allow_more(link.shared(|port| port.enabled)) {
        let [near, far] = link.ends.map(|at| super::diags(subnet, "ibportstate", at, Some("query")));
        format!(
            "A port has the faster mode turned off, which {near} or {far} shows. Turn it on there, or in the subnet manager."
        )
    } else if certain {
        "Reseat the cable at both ends; if it stays slow, replace it.".into()
    } else {
        "Check that the cable and both ends are rated for more. If they are, reseat the cable, then replace it.".into()
    }
}

struct Shortfall {
    expected: String,
    source: Source,
    /// A clause that says both.
    why: String,
    /// Whether no healthy card or cable would explain it.
    certain: bool,
}

/// An HDR100 card offers 4X and HDR, and does 4X EDR or 2X HDR. Later cards are alike, and XDR also has single lanes.
fn may_be_narrow_by_design(link: &Link, rate: LinkRate) -> bool {
    let to_a_host = link.ends.iter().any(|at| !at.node.is_switch());
    to_a_host && (rate.speed >= Speed::Xdr || rate.speed >= Speed::Hdr && rate.width == Width(2))
}

fn shortfall(
    cx: &Context,
    subnet: &Topology,
    link: &Link,
    rate: LinkRate,
    norms: &Norms,
) -> Option<Shortfall> {
    if let Some(wanted) = expect::of_cable(&cx.expect.link, subnet, &Ends::of(link), |entry| entry.rate_gbps)
    {
        return (rate.rate().total < wanted).then(|| Shortfall {
            expected: wanted.to_string(),
            source: Source::Config,
            why: because(&Source::Config, wanted),
            certain: true,
        });
    }
    let above = |better: Option<LinkRate>| better.filter(|better| rate.is_below(*better));
    let (enabled, supported) = (link.shared(|port| port.enabled)?, link.shared(|port| port.supported)?);
    let lost_lanes = |best: &LinkRate| rate.width < best.width && !may_be_narrow_by_design(link, rate);
    let remembered = cx.baseline.subnet.cable(link.ends[0].end()).and_then(|cable| cable.best);
    let both_ends = Source::host("both ends of the link");
    let (better, source, why, certain) = if let Some(best) = above(enabled.best()).filter(lost_lanes) {
        (best, both_ends, "both ends have enabled", true)
    } else if let Some(best) = above(remembered) {
        (best, Source::Baseline, "it used to run at", true)
    } else if let Some(best) = above(enabled.best()) {
        (best, both_ends, "both ends have enabled", false)
    // XDR is the first generation to use single lanes by design.
    } else if let Some(best) =
        above(supported.best()).filter(|_| rate.width == Width(1) && rate.speed < Speed::Xdr)
    {
        (best, both_ends, "both ends support", true)
    } else {
        let speed = norms
            .usual_speed(link, rate.speed)
            .filter(|usual| supported.speeds().any(|speed| speed == *usual))?;
        (LinkRate { speed, ..rate }, Source::Siblings, "most links of its kind reach", false)
    };
    Some(Shortfall { expected: better.to_string(), source, why: format!("{why} {better}"), certain })
}

type Models = [(NodeKind, u32, u16); 2];
/// How many links run at each speed.
type Tally = HashMap<Speed, usize>;

/// Lane speeds only: a split port is narrower than its neighbours by design.
#[derive(Default)]
struct Norms {
    by_models: HashMap<Models, Tally>,
    by_switch: HashMap<Guid, Tally>,
}

fn models(link: &Link) -> Models {
    let mut models = link.ends.map(|at| (at.node.kind, at.node.vendor_id, at.node.device_id));
    models.sort();
    models
}

fn switches(link: &Link) -> impl Iterator<Item = Guid> {
    link.ends.into_iter().filter(|at| at.node.is_switch()).map(|at| at.node.guid)
}

fn most(tally: &Tally, counts: impl Fn(Speed) -> bool) -> bool {
    let counted: usize = tally.iter().filter(|(speed, _)| counts(**speed)).map(|(_, links)| links).sum();
    counted * 2 > tally.values().sum()
}

impl Norms {
    fn of(subnet: &Topology) -> Self {
        let mut norms = Self::default();
        for (link, rate) in subnet.links().filter_map(|link| Some((link, link.rate()?))) {
            *norms.by_models.entry(models(&link)).or_default().entry(rate.speed).or_default() += 1;
            for switch in switches(&link) {
                *norms.by_switch.entry(switch).or_default().entry(rate.speed).or_default() += 1;
            }
        }
        norms
    }

    /// The higher speed that most similar links reach. If most links of the switch are as slow as this one, it is
    /// assumed to be an older part of the subnet.
    fn usual_speed(&self, link: &Link, speed: Speed) -> Option<Speed> {
        let like = &self.by_models[&models(link)];
        let usual = like
            .keys()
            .copied()
            .filter(|usual| *usual > speed && most(like, |other| other >= *usual))
            .max()?;
        (!switches(link).any(|switch| most(&self.by_switch[&switch], |other| other <= speed)))
            .then_some(usual)
    }
}
