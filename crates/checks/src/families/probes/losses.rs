//! The history of lost echoes: how many, which way, and of which kinds.

use std::collections::{BTreeMap, BTreeSet};

use fabricwatch_model::probe::{EchoKind, Peer, PeerState, PortProbes, Tally};

use crate::history::{LinkState, SavedWindows};
use crate::prelude::*;

const LOST: &str = "lost";
const SENT: &str = "sent";
const OUT: &str = "out";
const BACK: &str = "back";
/// An outage this long is left to the other checks, with the echoes lost as it began. Those checks would miss a shorter
/// one.
const OUTAGE: Duration = Duration::from_secs(10);
/// The last echoes of an outage are counted as lost only after it has ended.
const SETTLING: Duration = Duration::from_secs(3);
/// Losses are blamed on certain kinds of echo only if the probability that chance did it is below this.
const CHANCE: f64 = 1e-4;

/// One way in which echoes differ.
pub type Trait = (&'static str, fn(&EchoKind) -> u32);
pub const FLOW: Trait = ("flow", |kind| kind.flow.into());
pub const DSCP: Trait = ("dscp", |kind| kind.dscp.into());
pub const BYTES: Trait = ("bytes", |kind| kind.bytes);

pub fn key(port: &str, peer: &Peer) -> String {
    format!("{port} {}", peer.address)
}

fn lost(tally: &Tally) -> u64 {
    tally.lost_out + tally.lost_back + tally.lost_either_way
}

pub fn observe(cx: &Context, history: &mut History) {
    for (port, sample) in cx.snapshot.samples.all::<PortProbes>() {
        let Some(probes) = sample.get() else { continue };
        for peer in &probes.peers {
            let key = key(port, peer);
            let is_other_fault =
                peer.largest_passing.is_some() || super::is_unreachable(peer) && peer.state_age >= OUTAGE;
            if is_other_fault {
                history.clear(&key, &mut SavedWindows::default());
            }
            let is_settling =
                peer.state == PeerState::Starting || super::is_reached(peer) && peer.state_age < SETTLING;
            let link = LinkState { down: is_other_fault || is_settling, ..LinkState::default() };
            let total = |of: fn(&Tally) -> u64| peer.echoes.iter().map(|(_, tally)| of(tally)).sum::<u64>();
            history.at(&key, sample.at, probes.instance).on_link(link).record(LOST, total(lost));
            // The rest is kept only while there is loss, so that a healthy mesh adds little to the state file.
            if history.rise(&key, LOST).is_none_or(|rise| rise.count == 0.0) {
                continue;
            }
            history.at(&key, sample.at, probes.instance).record(SENT, total(|tally| tally.sent));
            let mut counts = BTreeMap::from([
                (OUT.to_owned(), total(|tally| tally.lost_out)),
                (BACK.to_owned(), total(|tally| tally.lost_back)),
            ]);
            for (kind, tally) in &peer.echoes {
                for (name, of) in [FLOW, DSCP, BYTES] {
                    *counts.entry(format!("{name} {}", of(kind))).or_default() += lost(tally);
                }
            }
            let mut recorder = history.at(&key, sample.at, probes.instance).on_link(link);
            counts.iter().for_each(|(counter, count)| recorder.record(counter, *count));
        }
    }
}

/// What was lost with one peer in the window.
pub struct Loss {
    pub count: f64,
    pub sent_per_second: Option<f64>,
    /// How much of the window was watched.
    pub over: Duration,
    /// Since the last loss.
    pub quiet_for: Duration,
}

/// None until the peer has been read twice.
pub fn of(cx: &Context, port: &str, peer: &Peer) -> Option<Loss> {
    let key = key(port, peer);
    let lost = cx.rise(&key, LOST)?;
    let sent = cx.rise(&key, SENT).filter(|sent| sent.count > 0.0 && !sent.over.is_zero());
    let quiet_for = cx.history.zip(lost.last).map_or(Duration::MAX, |(history, last)| history.age_of(last));
    let sent_per_second = sent.map(|sent| sent.count / sent.over.as_secs_f64());
    Some(Loss { count: lost.count, sent_per_second, over: lost.over, quiet_for })
}

fn sum(cx: &Context, port: &str, peers: &[&Peer], counter: &str) -> f64 {
    peers.iter().filter_map(|peer| cx.rise(&key(port, peer), counter)).map(|rise| rise.count).sum()
}

/// A word for the evidence, and a phrase.
pub fn direction(cx: &Context, port: &str, peers: &[&Peer]) -> (&'static str, &'static str) {
    let [out, back, all] = [OUT, BACK, LOST].map(|counter| sum(cx, port, peers, counter));
    if out + back < (all / 10.0).max(1.0) {
        ("unknown", "in an unknown direction")
    } else if out >= 9.0 * back {
        ("out", "on the way out")
    } else if back >= 9.0 * out {
        ("back", "on the way back to this port")
    } else {
        ("both", "in both directions")
    }
}

/// If the losses affect only some values of a trait, such as some flows, returns those values and how many there are in
/// all.
pub fn confined_to(
    cx: &Context,
    port: &str,
    peers: &[&Peer],
    (name, of): Trait,
) -> Option<(Vec<u32>, usize)> {
    let values: BTreeSet<_> = peers.iter().flat_map(|peer| &peer.echoes).map(|(kind, _)| of(kind)).collect();
    let mut hit: Vec<_> =
        values.iter().map(|value| (*value, sum(cx, port, peers, &format!("{name} {value}")))).collect();
    let most = hit.iter().map(|(_, lost)| *lost).fold(0.0, f64::max);
    hit.retain(|(_, lost)| *lost > most / 10.0);
    let by_chance = (hit.len() as f64 / values.len() as f64).powf(hit.iter().map(|(_, lost)| lost).sum());
    (by_chance < CHANCE).then(|| (hit.into_iter().map(|(value, _)| value).collect(), values.len()))
}
