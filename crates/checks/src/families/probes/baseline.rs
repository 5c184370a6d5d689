//! What each port remembers of its peers, and how that is learnt and accepted.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::net::IpAddr;

use fabricwatch_model::probe::PortProbes;
use serde::{Deserialize, Serialize};

use super::{losses, probe_latency, probe_loss};
use crate::baseline::Facts;
use crate::prelude::*;

/// A round trip enters the baseline only after this many readings in a row, and the slowest of them is used.
const READINGS: usize = 5;
/// Round trips within this factor are the same, so that noise does not rewrite the state file.
const SAME: f64 = 1.25;
/// Beyond this many, the ports that are gone are forgotten.
const MOST_PORTS: usize = 256;

/// By port.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct ProbeBaseline(BTreeMap<String, Remembered>);

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
struct Remembered {
    reached: bool,
    /// For each peer, the best lower quartile that held for `READINGS` readings.
    round_trip_nanoseconds: BTreeMap<IpAddr, u64>,
}

impl ProbeBaseline {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(super) fn has_reached(&self, port: &str) -> bool {
        self.0.get(port).is_some_and(|port| port.reached)
    }

    pub(super) fn round_trip(&self, port: &str, peer: IpAddr) -> Option<Duration> {
        self.0.get(port)?.round_trip_nanoseconds.get(&peer).copied().map(Duration::from_nanos)
    }

    pub(crate) fn describe(&self, facts: &mut Facts) {
        for (name, port) in &self.0 {
            facts.add(name, "peers", port.reached.then_some("expected"), "may be switched off");
            for (peer, time) in &port.round_trip_nanoseconds {
                let time = probe_latency::time(Duration::from_nanos(*time));
                facts.add(name, &format!("expected round trip to {peer}"), Some(time), "none");
            }
        }
    }
}

#[derive(Default)]
pub struct ProbeHooks {
    /// By port.
    recent: BTreeMap<String, Recent>,
    /// The ports with an active latency fault.
    slow: BTreeSet<String>,
}

#[derive(Default)]
struct Recent {
    sequence: u64,
    nanoseconds: BTreeMap<IpAddr, VecDeque<u64>>,
}

fn is_meant(port: &str, subject: Option<&str>) -> bool {
    subject.is_none_or(|name| super::subject(port).is_some_and(|port| port.is_covered_by(name)))
}

impl Recent {
    fn add(&mut self, probes: &PortProbes) {
        let mut earlier = std::mem::take(&mut self.nanoseconds);
        for peer in &probes.peers {
            let mut times = earlier.remove(&peer.address).unwrap_or_default();
            times.extend(peer.round_trip.map(|time| time.lowest_quartile.as_nanos() as u64));
            if times.len() > READINGS {
                times.pop_front();
            }
            self.nanoseconds.insert(peer.address, times);
        }
    }
}

impl Hooks for ProbeHooks {
    fn learn(&mut self, baseline: &mut Baseline, seen: &Observation) {
        let samples = &seen.snapshot.samples;
        let ports = &mut baseline.probes.0;
        let is_there = |port: &String| samples.stamp(sources::PROBES, port).is_some();
        self.recent.retain(|port, _| is_there(port));
        if ports.len() > MOST_PORTS {
            ports.retain(|port, _| is_there(port));
        }
        for (port, sample) in samples.all::<PortProbes>().filter(|(port, _)| !seen.work.has(port)) {
            let Some(probes) = sample.get().filter(|probes| !probes.peers.is_empty()) else { continue };
            let recent = self.recent.entry(port.to_owned()).or_default();
            if std::mem::replace(&mut recent.sequence, sample.sequence) != sample.sequence {
                recent.add(probes);
            }
            let known = ports.entry(port.to_owned()).or_default();
            known.reached |= probes.peers.iter().any(super::is_reached);
            known.round_trip_nanoseconds.retain(|peer, _| recent.nanoseconds.contains_key(peer));
            for (peer, times) in recent.nanoseconds.iter().filter(|(_, times)| times.len() == READINGS) {
                let lasted = times.iter().copied().max().unwrap_or_default();
                let best = known.round_trip_nanoseconds.entry(*peer).or_insert(lasted);
                if lasted as f64 * SAME < *best as f64 {
                    *best = lasted;
                }
            }
        }
        let is_slow = |port: &&String| seen.debouncer.standing(probe_latency::CHECK.id, port).is_some();
        self.slow = ports.keys().filter(is_slow).cloned().collect();
    }

    fn accept(&self, baseline: &mut Baseline, snapshot: &Snapshot, subject: Option<&str>) -> Vec<String> {
        let mut matched = Vec::new();
        for (port, known) in baseline.probes.0.iter_mut().filter(|(port, _)| is_meant(port, subject)) {
            let probes = snapshot.samples.read::<PortProbes>(port).ok();
            let peers = probes.map_or(&[][..], |probes| &probes.peers);
            if !peers.is_empty() && peers.iter().all(super::is_unreachable) {
                known.reached = false;
            }
            if self.slow.contains(port) || subject.is_some() && probes.is_some() {
                known.round_trip_nanoseconds.retain(|address, best| {
                    let now =
                        peers.iter().find(|peer| peer.address == *address).and_then(|peer| peer.round_trip);
                    now.map_or(probes.is_some(), |now| {
                        now.lowest_quartile.as_nanos() as f64 <= *best as f64 * SAME
                    })
                });
            }
            matched.push(port.clone());
        }
        matched
    }

    fn sees_rdma(&self, snapshot: &Snapshot, _: &Baseline) -> bool {
        snapshot.samples.all::<PortProbes>().any(|(_, sample)| sample.get().is_some())
    }

    fn history_keys(
        &self,
        check: &Check,
        snapshot: &Snapshot,
        _: &Baseline,
        subject: Option<&str>,
    ) -> Vec<(String, String)> {
        let mut keys = Vec::new();
        for (port, sample) in snapshot.samples.all::<PortProbes>() {
            if let Some(probes) =
                sample.get().filter(|_| check.id == probe_loss::CHECK.id && is_meant(port, subject))
            {
                keys.extend(probes.peers.iter().map(|peer| (port.to_owned(), losses::key(port, peer))));
            }
        }
        keys
    }
}
