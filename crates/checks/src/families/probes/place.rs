//! Locates a fault by comparing what a port sees of its peers with what those peers report of theirs.

use fabricwatch_model::probe::{Peer, PeerState, PortProbes, Symptoms, address_tag};

use super::Port;
use crate::prelude::*;

/// With fewer peers than this, a bad port looks the same as bad peers.
pub const ENOUGH_PEERS: usize = 3;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Place {
    /// Most peers have the symptom, and only as seen from here.
    ThisPort,
    /// Half of the peers or more have it, and others see that too.
    Fabric,
    /// Others have no such trouble with the peer.
    Path,
    /// No other port has reported on the peer.
    PathOrPeer,
    /// Others see the same of the peer.
    Peer,
}

/// Whether a report shows the symptom. None if it says nothing on that.
pub type Symptom = fn(Symptoms) -> Option<bool>;

pub struct Blame<'a> {
    pub place: Place,
    /// Those that the place is about. There is at least one.
    pub peers: Vec<&'a Peer>,
}

/// `affected` are those of the `judged` peers that have the symptom. None if there are none.
pub fn locate<'a>(
    port: &PortProbes,
    affected: &[&'a Peer],
    judged: usize,
    symptom: Symptom,
) -> Option<Blame<'a>> {
    let placed: Vec<_> = affected.iter().map(|peer| (ask_witnesses(port, peer, symptom), *peer)).collect();
    let only_from_here = placed.iter().filter(|(place, _)| *place != Place::Peer).count();
    if only_from_here >= ENOUGH_PEERS && 4 * only_from_here >= 3 * judged {
        return Some(Blame { place: Place::ThisPort, peers: affected.to_vec() });
    }
    let on_bad_paths = placed.iter().filter(|(place, _)| *place == Place::Path).map(|(_, peer)| *peer);
    let on_bad_paths: Vec<_> = on_bad_paths.collect();
    // When two neighbours are down, each may have been the only other port that probes the other. So one confirmed peer
    // is enough.
    let confirmed = affected.len() - only_from_here;
    // Behind a switch that has lost its uplinks, all ports agree that everything else is down. That is the fabric's
    // fault.
    let is_widespread = affected.len() >= ENOUGH_PEERS && 2 * affected.len() >= judged;
    let place = if is_widespread && confirmed > on_bad_paths.len() {
        Place::Fabric
    } else if !on_bad_paths.is_empty() {
        return Some(Blame { place: Place::Path, peers: on_bad_paths });
    } else if confirmed > 0 {
        Place::Peer
    } else {
        Place::PathOrPeer
    };
    (!affected.is_empty()).then(|| Blame { place, peers: affected.to_vec() })
}

/// Counts the suspect's paths to other ports than ours, both as our other peers report them and as the suspect does.
fn ask_witnesses(port: &PortProbes, suspect: &Peer, symptom: Symptom) -> Place {
    let (own, theirs) = (address_tag(port.address), address_tag(suspect.address));
    let (mut bad, mut good) = (0, 0);
    for witness in port.peers.iter().filter(|peer| peer.state == PeerState::Echoing) {
        let is_suspect = witness.address == suspect.address;
        let reports = witness.reports.iter();
        let relevant =
            reports.filter(|report| if is_suspect { report.about != own } else { report.about == theirs });
        for has_it in relevant.filter_map(|report| symptom(report.symptoms)) {
            if has_it { bad += 1 } else { good += 1 }
        }
    }
    match (bad, good) {
        (0, 0) => Place::PathOrPeer,
        _ if bad >= good => Place::Peer,
        _ => Place::Path,
    }
}

impl Blame<'_> {
    /// `own` is the status to use if the fault is at this port. A fault elsewhere is at most a warning, so that a
    /// scheduler drains the bad node and not the nodes that probe it. `what` is a sentence without its full stop.
    pub fn report<'v>(
        &self,
        out: &'v mut Verdicts,
        port: &Port,
        own: Status,
        what: &str,
        advice: &str,
    ) -> &'v mut Verdict {
        let (blamed, conclusion, look_at) = match self.place {
            Place::ThisPort => {
                ("this port", "The fault is at this port", "this port, its cable and its switch port")
            }
            Place::Fabric => (
                "fabric",
                "Other hosts see the same, so the fault is in the fabric or at all of those peers",
                "the switches and uplinks that lead to those hosts, if they are up",
            ),
            Place::Path => (
                "path",
                "Other hosts have no such trouble with that peer, so the fault is on the path",
                "the switches between the two ports",
            ),
            Place::PathOrPeer => (
                "path or peer",
                "No other host can tell whether the fault is on the path or at either end",
                "`fabricwatch status` on the far host, and then at the switches between the two",
            ),
            Place::Peer => {
                ("peer", "Other hosts see the same, so the fault is at the far end", "the far host")
            }
        };
        let summary = format!("{what}. {conclusion}");
        let verdict = match self.place {
            Place::ThisPort => out.add(own, &port.subject, summary),
            Place::Fabric => out.warning(&port.subject, summary).lies_in(Location::Subnet),
            Place::Path | Place::PathOrPeer => out.warning(&port.subject, summary).lies_in(Location::Peer),
            Place::Peer => out.note(&port.subject, summary),
        };
        if verdict.status.is_fault() {
            verdict.fix(format!("Look at {look_at}. {advice}"));
        }
        verdict.with("blamed", blamed).with("peers", super::names(&self.peers))
    }
}
