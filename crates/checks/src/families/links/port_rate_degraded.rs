use std::collections::BTreeMap;

use fabricwatch_model::device::LinkLayer;
use fabricwatch_model::rate::{Mbps, Rate};

use crate::prelude::*;

pub const CHECK: Check = Check {
    id: "port_rate_degraded",
    title: "A port is slower than it should be",
    severity: Status::Critical,
    about: About::OwnLink,
    main_source: sources::PORT_DETAILS,
    other_sources: &[sources::PORTS],
    hold: Duration::from_secs(10),
    explained_by: &["device_missing", "port_down"],
    settings: &[],
    runbook: Runbook {
        meaning: "The port is active, but its link is slower than it should be.\n\n\
            It is critical when the port:\n\n\
            - is slower than the configuration expects,\n\
            - is slower than it has been before, or\n\
            - runs InfiniBand on a single lane. Only XDR does that by design.\n\n\
            It is a warning when the port is only slower than most ports of the same board model in this \
            host.\n\n\
            A bond is checked by `bond_member_down` instead, unless the configuration gives it a rate.",
        impact: "Everything works, only slower. A collective job runs at the pace of its slowest link.",
        diagnose: "ibstat DEVICE PORT                  # the rate and width\n\
            ibportstate -C DEVICE -P PORT -D 0 PORT   # as root: the supported, enabled and active rates\n\
            ethtool INTERFACE                   # on Ethernet: what each end advertises",
        fix: "Compare the width and the speed with what they should be.\n\n\
            - **If lanes are missing,** the cable is bad or not fully plugged in. Reseat it at both ends. \
            If that does not help, replace it.\n\
            - **If all lanes run at a lower speed,** the cable or the switch port is of an older \
            generation, or a port is configured for a lower speed. Replace or reconfigure it.\n\n\
            If the lower rate is intended, run `fabricwatch accept DEVICE/PORT`, or put the rate into the \
            configuration:\n\n\
            ```toml\n\
            [[expect.port]]\n\
            device = \"mlx5_1\"\n\
            rate_gbps = 100\n\
            ```",
    },
    skip_reason: "no port is active",
    observe: None,
    judge,
};

/// The rates of the active ports, by board and link layer.
type Siblings<'a> = BTreeMap<(&'a str, LinkLayer), Vec<Rate>>;

fn judge(cx: &Context, out: &mut Verdicts) {
    let configured = |view| cx.expect.of_port(view, |entry| entry.rate_gbps);
    let mut views: Vec<_> = cx.physical_ports(out).collect();
    let mut siblings = Siblings::new();
    for view in views.iter().filter(|view| view.port.is_active() && !view.is_bond()) {
        if let Some((kind, rate)) = kind(*view).zip(view.rate().ok()) {
            siblings.entry(kind).or_default().push(rate);
        }
    }
    views.extend(
        cx.snapshot
            .ports()
            .filter(|view| !view.is_physical() && !view.is_representor() && configured(*view).is_some()),
    );
    for view in views {
        if view.port.state.get().is_some_and(|state| !state.is_active()) {
            out.skip(view, "the port is not active");
            continue;
        }
        // A bond's `rate` file shows one member, and its interface the sum of those that are up.
        if view.is_bond() && (configured(view).is_none() || view.interface.is_none()) {
            out.skip(view, "a bond's members are checked instead");
            continue;
        }
        let Some(rate) = out.need(view, rate(view)) else { continue };
        let shortfall = match configured(view) {
            Some(total) => (rate.total < total)
                .then(|| Intent::new(Rate { total, lanes: None, generation: None }, Source::Config)),
            None => better(cx, &siblings, view, rate),
        };
        match shortfall {
            Some(expected) => report(out, view, rate, expected),
            None => _ = out.ok(view, format!("Port runs at {rate}")),
        }
    }
}

fn kind(view: PortView<'_>) -> Option<(&str, LinkLayer)> {
    Some((super::model(&view.adapter.identity)?, view.port.link_layer))
}

/// Older kernels cap an Ethernet port's `rate` file, so it cannot stand in for a speed that fails to read.
fn rate(view: PortView<'_>) -> Reading<Rate> {
    match view.interface.map(|interface| &interface.speed) {
        Some(Reading::Failed(reason)) => Reading::Failed(reason.clone()),
        _ => view.rate(),
    }
}

/// One lane of XDR is a plane, or a split port.
fn has_lost_lanes(view: PortView<'_>, rate: Rate) -> bool {
    view.is_infiniband() && rate.lanes == Some(1) && rate.generation != Some("XDR")
}

/// A better rate that the port should reach.
fn better(cx: &Context, siblings: &Siblings, view: PortView<'_>, rate: Rate) -> Option<Intent<Rate>> {
    let baseline = cx.baseline.port(view);
    let best = baseline.and_then(|port| port.best_rate());
    if let Some(best) = best.filter(|best| best.payload() > rate.payload()) {
        return Some(Intent::new(best, Source::Baseline));
    }
    if has_lost_lanes(view, rate) {
        let whole = Rate { total: Mbps(rate.total.0.saturating_mul(4)), lanes: Some(4), ..rate };
        return Some(Intent::new(whole, Source::host("the four lanes of an InfiniBand cable")));
    }
    let alike = siblings.get(&kind(view)?).filter(|_| !baseline.is_some_and(|port| port.accepted))?;
    Some(Intent::new(super::majority_above(rate, alike.iter().copied(), Rate::payload)?, Source::Siblings))
}

fn report(
    out: &mut Verdicts,
    view: PortView<'_>,
    rate: Rate,
    Intent { value: expected, source }: Intent<Rate>,
) {
    let clause = match source {
        Source::Host(_) => "only one lane of four has trained".into(),
        _ => because(&source, expected),
    };
    // `accept` does not excuse a single lane.
    let one_lane = has_lost_lanes(view, rate);
    let deliberate = match source {
        Source::Baseline | Source::Siblings if !one_lane => accept(&view.subject()),
        _ => format!("set `rate_gbps = {}` for it in [[expect.port]]", rate.total.gbps()),
    };
    let lanes = rate.lanes.zip(expected.lanes);
    let action = if view.is_virtual() {
        "A virtual function has the rate of its parent port: check that port's cable \
         on the host that owns the card"
            .into()
    } else if lanes.is_some_and(|(actual, expected)| actual >= expected) {
        format!(
            "No lane is lost. Check that the cable and the switch port are rated and configured for {}, \
             then reseat or replace the cable",
            expected.total
        )
    } else {
        format!(
            "Reseat the cable at both ends, check that it and the switch port are rated and configured for \
             {}, then replace the cable",
            expected.total
        )
    };
    let remedy = format!(
        "{action}; {} shows the link. If the lower rate is intended: {deliberate}.",
        super::inspect(view)
    );
    out.critical(view, format!("Port runs at {rate}; {clause}")).gap(rate, expected, &source).fix(remedy);
}
