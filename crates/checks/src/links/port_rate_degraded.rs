use fabricwatch_model::rate::Rate;

use crate::prelude::*;

pub const CHECK: Check = Check {
    id: "port_rate_degraded",
    title: "A port runs below the rate that it should have",
    severity: Status::Critical,
    hold: Duration::from_secs(10),
    explained_by: &["device_missing", "port_down"],
    settings: &[],
    runbook: Runbook {
        meaning: "The port is active, but slower than the configuration expects or than it has been before, or it is \
            InfiniBand on a single lane. It is a warning if it is only slower than most ports of the same board. \
            Bonds are judged by `bond_member_down`, unless a rate is expected of them.",
        impact: "Everything works, only slower. A collective job runs at the pace of its slowest link.",
        diagnose: "ibstat DEVICE PORT                  # the rate and width\n\
            ibportstate -C DEVICE -P PORT -D 0 PORT   # supported, enabled and active, as root\n\
            ethtool INTERFACE                   # on Ethernet: what each end advertises",
        fix: "Lost lanes mean a bad or half-seated cable: reseat it at both ends, then replace it. A lower speed on all \
            lanes means a cable or switch port of an older generation, or one that is configured down.\n\n\
            If the lower rate is intended, run `fabricwatch accept DEVICE/PORT`, or declare it:\n\n\
            ```toml\n[[expect.port]]\ndevice = \"mlx5_1\"\nrate_gbps = 100\n```",
    },
    idle: "no port is active",
    observe: None,
    judge,
};

fn judge(cx: &Context, out: &mut Verdicts) {
    for view in cx.physical_ports(out) {
        let configured = cx.expect.of_port(view, |entry| entry.rate_gbps);
        if view.port.state.get().is_some_and(|state| !state.is_active()) {
            out.skip(view, "the port is not active");
            continue;
        }
        // A bond's `rate` file shows one member, and its interface the sum of those that are up.
        if view.is_bond() && (configured.is_none() || view.interface.is_none()) {
            out.skip(view, "a bond is judged by its members");
            continue;
        }
        let Some(rate) = out.need(view, view.rate()) else { continue };
        let shortfall = match configured {
            Some(total) => (rate.total < total).then(|| (None, total.to_string(), Source::Config)),
            None => better(cx, view, rate),
        };
        let Some((clause, expected, source)) = shortfall else {
            out.ok(view, format!("Port runs at {rate}"));
            continue;
        };
        let deliberate = match source {
            Source::Memory | Source::Siblings => super::accept(&view.subject()),
            _ => "set `rate_gbps` in [[expect.port]]".into(),
        };
        let remedy = format!(
            "Reseat the cable at both ends, check that it and the switch port are made and set for this rate, then \
             replace the cable; {} shows the link. If the rate is intended: {deliberate}.",
            super::inspect(view)
        );
        let clause = clause.map_or_else(|| because(&source, &expected), str::to_owned);
        out.critical(view, format!("Port runs at {rate}; {clause}")).gap(rate, expected, &source).fix(remedy);
    }
}

/// A better rate that the port should reach, with its source and, if that needs it, a clause of its own.
fn better(cx: &Context, view: PortView<'_>, rate: Rate) -> Option<(Option<&'static str>, String, Source)> {
    let memory = cx.memory.port(view);
    if let Some(best) =
        memory.and_then(|port| port.best_rate()).filter(|best| best.payload() > rate.payload())
    {
        return Some((None, best.to_string(), Source::Memory));
    }
    if view.is_infiniband() && rate.lanes == Some(1) {
        let whole = Rate {
            total: fabricwatch_model::rate::Mbps(rate.total.0.saturating_mul(4)),
            lanes: Some(4),
            ..rate
        };
        let source = Source::host("the four lanes of an InfiniBand cable");
        return Some((Some("only one lane of four has trained"), whole.to_string(), source));
    }
    let model = super::model(&view.adapter.identity).filter(|_| !memory.is_some_and(|port| port.accepted))?;
    let alike = cx.snapshot.ports().filter(|other| {
        other.is_physical()
            && other.port.is_active()
            && !other.is_bond()
            && other.port.link_layer == view.port.link_layer
            && super::model(&other.adapter.identity) == Some(model)
    });
    let usual = super::majority_above(rate, alike.filter_map(|other| other.rate().ok()), Rate::payload)?;
    Some((None, usual.to_string(), Source::Siblings))
}
