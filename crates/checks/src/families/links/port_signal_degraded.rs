use fabricwatch_model::ethernet::{Stat, Statistics};
use fabricwatch_model::rate::Mbps;

use crate::history::LinkState;
use crate::prelude::*;

pub const CHECK: Check = Check {
    id: "port_signal_degraded",
    title: "A link has more bit errors than FEC can repair, or nearly so",
    severity: Status::Warning,
    about: About::OwnLink,
    main_source: sources::ETHERNET_STATISTICS,
    other_sources: &[sources::PORTS, &[sources::ETHERNET_SETTINGS, sources::IPOIB_STATISTICS]],
    hold: Duration::ZERO,
    explained_by: &["device_missing", "port_down", "port_flapping", "port_error_rate"],
    settings: &[
        Setting::minutes("window", 15, "how far back errors count. InfiniBand ports are read once a minute."),
        Setting::number(
            "errors",
            25.0,
            "how many errors that FEC could not correct give a warning, if they fall within the window. \
             The default is 100 an hour, as for `subnet_link_signal`. They must be spread over at least \
             three readings, so one burst is not enough.",
        ),
        Setting::number(
            "share_of_fec_limit",
            0.5,
            "how close the raw error ratio may come to the most that FEC can correct. We take that to be \
             2.4e-4 on lanes of 50 Gb/s and more (PAM4), and 5e-5 on slower lanes. One half is our own \
             choice; healthy links stay far below it.",
        ),
    ],
    runbook: Runbook {
        meaning: "The link's signal is poor. Fast links always have some bit errors, which forward error \
            correction (FEC) repairs. On this link, FEC cannot keep up, or soon may not.\n\n\
            It is reported when:\n\n\
            - errors that FEC could not repair keep coming, or\n\
            - the share of bits that FEC repairs (the raw error ratio) is close to the most that it can \
            handle.\n\n\
            A raw ratio such as 1e-6 is normal on lanes of 50 Gb/s and more. Old totals, a single burst, \
            and the errors that come with losing the link do not count.\n\n\
            The counts come from `ethtool`. An InfiniBand port has them only if it uses the mlx5 driver \
            and has an IPoIB interface. That interface needs no address.",
        impact: "Each error that is not repaired damages a packet, which is sent again after a delay. A \
            link near the limit loses nothing yet, but a little more heat or dust can change that.",
        diagnose: "ethtool -S INTERFACE | grep -E 'corrected|symbol_err|err_lane|fec'   # twice, a minute \
            apart\n\
            ethtool --include-statistics --show-fec INTERFACE                     # on Ethernet\n\
            mlxlink -d DEVICE -m -c -e                                            # NVIDIA: error ratios, \
            light levels and signal quality",
        fix: "Errors are counted where they arrive, so suspect the cable and its far end.\n\n\
            1. Reseat the cable, and clean its connectors if it is optical.\n\
            2. If the errors go on, replace the cable.\n\
            3. If they still go on, try another switch port.\n\
            4. After the repair, run `fabricwatch clear DEVICE/PORT`. Otherwise the fault stays reported \
            until the errors are older than `window`.",
    },
    skip_reason: super::NO_PORT,
    observe: Some(observe),
    judge,
};

const SYMBOLS: &str = "symbol error";
const BLOCKS: &str = "damaged block";
const CORRECTED: &str = "corrected bit";
/// Errors must occur in at least this many readings, so that a single burst is ignored.
const FEWEST_READINGS: f64 = 3.0;
/// The raw error ratios that the Reed-Solomon codes of IEEE 802.3 are made for: RS(544,514) and RS(528,514).
const PAM4_LIMIT: f64 = 2.4e-4;
const NRZ_LIMIT: f64 = 5e-5;

/// One cable's counters of FEC. A bond has a cable for each member.
struct Cable<'a> {
    interface: &'a str,
    at: Duration,
    totals: Reading<Vec<(&'static str, u64)>>,
}

impl Cable<'_> {
    fn counter(&self, name: &str) -> String {
        format!("{} {name}", self.interface)
    }
}

fn cables<'a>(cx: &Context<'a>, view: PortView<'a>) -> Vec<Cable<'a>> {
    let snapshot = cx.snapshot;
    if let Some((interface, sample)) =
        snapshot.first_ipoib_interface(view).zip(snapshot.ipoib_statistics(view))
    {
        let totals = sample.read().and_then(|statistics| totals(&statistics.0, None));
        return vec![Cable { interface, at: sample.at, totals }];
    }
    let cable = |interface: &'a String| {
        let netdev = snapshot.interfaces.get(interface)?;
        let blocks = netdev.settings.get().and_then(|settings| settings.fec.get()?.uncorrectable_blocks);
        let totals = netdev.statistics.read().and_then(|statistics| totals(statistics, blocks));
        Some(Cable { interface, at: netdev.statistics.at, totals })
    };
    snapshot.cables_of(view).iter().filter_map(cable).collect()
}

/// `blocks` is the kernel's standard count, for drivers that have none among their own statistics.
fn totals(statistics: &Statistics, blocks: Option<u64>) -> Reading<Vec<(&'static str, u64)>> {
    let all = [
        (SYMBOLS, statistics.get(Stat::SymbolErrors)),
        (BLOCKS, statistics.get(Stat::UncorrectableBlocks).or(blocks)),
        (CORRECTED, statistics.get(Stat::CorrectedBits)),
    ];
    let present = Vec::from_iter(all.into_iter().filter_map(|(name, total)| Some((name, total?))));
    if present.is_empty() {
        Reading::absent("the driver has no FEC counters")
    } else {
        Reading::Present(present)
    }
}

fn observe(cx: &Context, history: &mut History) {
    for view in cx.snapshot.ports().filter(PortView::is_physical) {
        let (key, budget) = (super::history_key(view), cx.about(view).number("errors"));
        for cable in cables(cx, view) {
            let mut recorder =
                history.at(&key, cable.at, super::generation(view)).on_link(link_state(cx, view, &cable));
            for &(name, total) in cable.totals.get().into_iter().flatten() {
                recorder.record_sustained(&cable.counter(name), total, budget, FEWEST_READINGS);
            }
        }
    }
}

fn link_state(cx: &Context, view: PortView<'_>, cable: &Cable) -> LinkState {
    let port = super::link_state(view);
    let Some(interface) = cx.snapshot.interface(cable.interface).filter(|_| !view.is_infiniband()) else {
        return port;
    };
    let down = port.down || interface.carrier.value() == Some(false);
    LinkState { down, losses: [None, interface.carrier_losses.value()] }
}

fn judge(cx: &Context, out: &mut Verdicts) {
    for view in cx.physical_ports(out) {
        let cx = &cx.about(view);
        let cables = cables(cx, view);
        let key = super::history_key(view);
        let has_history = |cable: &Cable| {
            [SYMBOLS, BLOCKS, CORRECTED].iter().any(|name| cx.rise(&key, &cable.counter(name)).is_some())
        };
        let fault = |cable| uncorrected(cx, &key, cable).or_else(|| near_the_limit(cx, view, &key, cable));
        if let Some((cable, summary)) = cables.iter().find_map(|cable| Some((cable, fault(cable)?))) {
            let member = if cables.len() > 1 { format!(" on {}", cable.interface) } else { String::new() };
            out.warning(view, summary).with("interface", cable.interface).fix(format!(
                "Reseat the cable{member} and clean its connectors. If errors go on, replace it, then try another \
                 switch port. After the repair: {}.",
                clear(&view.subject())
            ));
        } else if !view.port.has_link() {
            out.skip(view, super::PORT_DOWN);
        } else if cables.is_empty() {
            out.skip(view, "the port has no network interface, which is needed to read FEC counters");
        } else if let Some(cable) = cables.iter().find(|cable| cable.totals.get().is_none()) {
            out.need(view, cable.totals.as_ref());
        } else if cables.iter().any(has_history) {
            out.ok(view, "FEC copes with the link's bit errors");
        } else {
            out.skip(view, NEEDS_HISTORY);
        }
    }
}

fn uncorrected(cx: &Context, key: &str, cable: &Cable) -> Option<String> {
    [SYMBOLS, BLOCKS].into_iter().find_map(|name| {
        let rise = cx.rise(key, &cable.counter(name)).filter(|rise| rise.sustains(cx.number("errors")))?;
        Some(format!(
            "FEC could not correct {} in {}",
            text::count(rise.whole(), name),
            text::span(rise.over)
        ))
    })
}

/// A link that is up receives bits at its line rate, busy or idle.
fn near_the_limit(cx: &Context, view: PortView<'_>, key: &str, cable: &Cable) -> Option<String> {
    // Too short a time says little, and a moment's delay of a reading would distort it.
    let rise = cx.rise(key, &cable.counter(CORRECTED)).filter(|rise| rise.over >= cx.span("window") / 15)?;
    let (speed, limit) = speed_and_limit(cx, view, cable)?;
    let ratio = rise.count / (speed.bytes_per_second() * 8.0 * rise.over.as_secs_f64());
    (ratio.is_finite() && ratio >= limit * cx.number("share_of_fec_limit")).then(|| {
        let over = text::span(rise.over);
        format!(
            "The raw bit error ratio was {ratio:.1e} over {over}, and FEC can correct up to about \
            {limit:e}"
        )
    })
}

/// Ethernet does not report its number of lanes, so a link that might be PAM4 gets the higher limit.
fn speed_and_limit(cx: &Context, view: PortView<'_>, cable: &Cable) -> Option<(Mbps, f64)> {
    let (speed, lanes) = match view.is_infiniband() {
        true => view.rate().ok().map(|rate| (rate.total, rate.lanes.unwrap_or(1)))?,
        false => (cx.snapshot.interface(cable.interface)?.speed.value()?, 1),
    };
    let is_pam4 = speed.0 >= 50_000 * u32::from(lanes);
    Some((speed, if is_pam4 { PAM4_LIMIT } else { NRZ_LIMIT }))
}
