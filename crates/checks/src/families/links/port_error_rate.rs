use fabricwatch_model::counters::Role::{self, *};
use fabricwatch_model::ethernet::Stat;

use crate::history::{LinkState, Rise};
use crate::prelude::*;

pub const CHECK: Check = Check {
    id: "port_error_rate",
    title: "A link is corrupting data",
    severity: Status::Critical,
    about: About::OwnLink,
    main_source: sources::PORT_STATES,
    other_sources: &[sources::PORTS, &[sources::ETHERNET_STATISTICS]],
    hold: Duration::ZERO,
    explained_by: &["device_missing", "port_down", "port_flapping"],
    settings: &[
        Setting::minutes(
            "window",
            60,
            "how far back errors count. NVSentinel's limit is also for one hour. The fault is reported as \
             soon as a limit is reached, without waiting for the window to end.",
        ),
        Setting::number(
            "bit_error_ratio",
            1e-13,
            "the limit for symbol, receive and CRC errors, as a share of the bits that the link can carry. \
             At 200 Gb/s, the default is 72 errors an hour. InfiniBand allows 1e-12, which is where this \
             check turns critical. For comparison, NVSentinel acts at 120 symbol errors an hour, and UFM \
             isolates a port at 1e-14, which is two or three errors in its 12 minutes.",
        ),
        Setting::number(
            "least_errors",
            10.0,
            "the lowest that this limit can be, which matters on slow links. ibcheckerrs allows a total of \
             10.",
        ),
        Setting::number(
            "recoveries",
            5.0,
            "how many link retrainings in the window give a warning. A healthy link has none. ibcheckerrs \
             allows a total of 10, and NVSentinel 5 a minute.",
        ),
        Setting::number(
            "integrity_errors",
            1.0,
            "how many link integrity errors and buffer overruns in the window give a warning. The hardware \
             counts one only after many errors, and NVSentinel treats any as fatal.",
        ),
        Setting::number(
            "critical_factor",
            10.0,
            "the fault is critical at this many times the limit. At ten times, the errors reach \
             InfiniBand's limit of 1e-12, and retrainings and integrity errors reach at least the totals \
             at which ibcheckerrs fails a port.",
        ),
    ],
    runbook: Runbook {
        meaning: "The link is damaging data on its way to this port.\n\n\
            It is reported when symbol, receive, CRC, recovery or integrity errors rise faster than they \
            would on a healthy link. It is a warning at the limits below, and critical at \
            `critical_factor` times those limits.\n\n\
            These do not count:\n\n\
            - old totals and counter resets,\n\
            - the burst of errors that comes with losing the link,\n\
            - bits that forward error correction (FEC) repaired, and\n\
            - Omni-Path's routine replays and recoveries.",
        impact: "Damaged packets are dropped and sent again, so some messages take much longer than usual. \
            The link may soon go down or lose lanes.",
        diagnose: "grep . /sys/class/infiniband/DEVICE/ports/PORT/counters/*err*\n\
            ethtool -S INTERFACE | grep -E 'crc|symbol'   # on Ethernet\n\
            mlxlink -d DEVICE -m -c -e                    # NVIDIA: error ratio, light levels and signal \
            quality",
        fix: "Errors are counted where they arrive, so the fault is in the cable or at its far end.\n\n\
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

const ROLES: [Role; 5] = [SymbolErrors, ReceiveErrors, CrcErrors, LinkRecoveries, IntegrityErrors];
const NOUNS: [&str; 5] = ["symbol error", "receive error", "CRC error", "link retraining", "integrity error"];
/// What the Ethernet side adds: an index into `ROLES`, the statistic, and its name in the history.
const ETHERNET: [(usize, Stat, &str); 2] =
    [(0, Stat::SymbolErrors, "ethernet_symbols"), (2, Stat::CrcErrors, "ethernet_crc")];

fn observe(cx: &Context, history: &mut History) {
    for view in cx.snapshot.ports().filter(PortView::is_physical) {
        let mut port = super::PortHistory::new(history, view);
        let link = super::link_state(view);
        for role in ROLES {
            for (name, value) in super::counters(view, role) {
                let mut recorder = port.recorder(name).on_link(link);
                match role {
                    // As few as one to five of these are a fault. That is too few to trust what a counter shows just
                    // after it fell.
                    LinkRecoveries | IntegrityErrors => recorder.record(name, value),
                    _ => recorder.record_errors(name, value),
                }
            }
        }
        observe_cables(cx, history, view);
    }
}

/// A bond's members come and go with their old totals, so each has its own windows.
fn observe_cables(cx: &Context, history: &mut History, view: PortView<'_>) {
    let key = super::history_key(view);
    let cables = cx.snapshot.cables_of(view);
    history.set_parts(&key, cables);
    for cable in cables {
        let Some(netdev) = cx.snapshot.interfaces.get(cable) else { continue };
        let Some(statistics) = netdev.statistics.get() else { continue };
        let interface = netdev.state.get();
        let no_carrier = interface.is_some_and(|interface| interface.carrier.value() == Some(false));
        let losses = interface.and_then(|interface| interface.carrier_losses.value());
        let link = LinkState { down: no_carrier || !view.port.is_active(), losses: [None, losses] };
        let mut recorder =
            history.at(&key, netdev.statistics.at, super::generation(view)).on_link(link).of_part(cable);
        for (_, stat, name) in ETHERNET {
            if let Some(value) = statistics.get(stat) {
                recorder.record_errors(name, value);
            }
        }
    }
}

fn judge(cx: &Context, out: &mut Verdicts) {
    for view in cx.physical_ports(out) {
        let cx = &cx.about(view);
        let Some(rises) = rises(cx, out, view) else { continue };
        let budgets = budgets(cx, view);
        let spent =
            |index: usize| rises[index].map(|rise| (index, rise, rise.whole() as f64 / budgets[index]));
        let worst = (0..ROLES.len()).filter_map(spent).max_by(|a, b| a.2.total_cmp(&b.2));
        let Some((index, rise, share)) = worst.filter(|(.., share)| *share >= 1.0) else {
            super::ok_unless_blind(cx, out, view, &ROLES, "Link errors are below the limit");
            continue;
        };
        let status = if share >= cx.number("critical_factor") { Status::Critical } else { Status::Warning };
        let (errors, budget) = (text::count(rise.whole(), NOUNS[index]), budgets[index]);
        let (over, window) = (text::span(rise.over), text::span(cx.span("window")));
        let sound = if budget > 1.0 { format!("fewer than {budget} in {window}") } else { "none".into() };
        let finding = out.add(status, view, format!("{errors} in {over}; a healthy link has {sound}"));
        finding.with("budget", budget).shown_by(super::counter_names(view, ROLES[index]));
        let remedy = remedy(cx, view, ROLES[index]);
        finding.fix(format!("{remedy} After the repair: {}.", clear(&view.subject())));
        for (noun, rise) in NOUNS.into_iter().zip(rises) {
            if let Some(count @ 1..) = rise.map(Rise::whole) {
                finding.with(&format!("{}s", noun.to_lowercase().replace(' ', "_")), count);
            }
        }
    }
}

fn remedy(cx: &Context, view: PortView<'_>, role: Role) -> &'static str {
    let key = super::history_key(view);
    let frames = ETHERNET.map(|(_, _, name)| cx.rise(&key, name));
    // RDMA's own checksum covers the whole path, and a frame's only the last cable.
    if role == CrcErrors && frames[1].is_some() && frames.iter().flatten().all(|rise| rise.whole() == 0) {
        "The frames arrive whole, so this cable is not the cause. Look for a switch or a sender that damages or rewrites packets."
    } else {
        "Reseat the cable and clean its connectors. If errors go on, replace it, then try another switch port."
    }
}

fn rises(cx: &Context, out: &mut Verdicts, view: PortView<'_>) -> Option<[Option<Rise>; 5]> {
    let key = super::history_key(view);
    let ethernet = ETHERNET.map(|(index, _, name)| (index, cx.rise(&key, name)));
    if ethernet.iter().all(|(_, rise)| rise.is_none()) {
        return super::rises(cx, out, view, ROLES);
    }
    let mut rises = ROLES.map(|role| cx.rise_of(&key, role.names()));
    // One damaged frame can show in both places.
    for (index, rise) in ethernet {
        rises[index] = [rises[index], rise].into_iter().flatten().max_by_key(|rise| rise.whole());
    }
    Some(rises)
}

fn budgets(cx: &Context, view: PortView<'_>) -> [f64; 5] {
    // For a port that is down, use the rate in its baseline.
    let rate = view.rate().ok().or_else(|| cx.baseline.port(view)?.best_rate());
    let bits = rate.map_or(0.0, |rate| rate.total.bytes_per_second() * 8.0 * cx.span("window").as_secs_f64());
    let scaled = (bits * cx.number("bit_error_ratio")).round().max(cx.number("least_errors"));
    [scaled, scaled, scaled, cx.number("recoveries"), cx.number("integrity_errors")]
}
