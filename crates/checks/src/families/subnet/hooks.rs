//! The baseline of the topology, and what it adds to the faults of this host's own ports.

use fabricwatch_model::subnet::End;

use super::Switches;
use crate::prelude::*;
use crate::subject::Meaning;

pub struct SubnetHooks;

impl Hooks for SubnetHooks {
    fn learn(&mut self, baseline: &mut Baseline, seen: &Observation) {
        baseline.subnet.observe(seen.snapshot, seen.work);
    }

    fn accept(&self, baseline: &mut Baseline, snapshot: &Snapshot, subject: Option<&str>) -> Vec<String> {
        baseline.subnet.accept(snapshot, subject)
    }

    fn meaning(
        &self,
        typed: &str,
        snapshot: &Snapshot,
        baseline: &Baseline,
    ) -> Option<Result<Meaning, Vec<String>>> {
        let subject = match Switches::of(snapshot, &baseline.subnet).find(typed) {
            Some((guids, port)) => {
                let port = port.map(|port| format!("/{port}")).unwrap_or_default();
                let mut subjects: Vec<_> = guids.iter().map(|guid| format!("{guid}{port}")).collect();
                if subjects.len() > 1 {
                    return Some(Err(subjects));
                }
                subjects.pop()?
            }
            None => baseline.subnet.spelling(typed)?,
        };
        let parts = baseline.subnet.history_keys(Some(&subject)).into_iter().map(|(link, _)| link).collect();
        Some(Ok(Meaning { subject, parts }))
    }

    fn sees_rdma(&self, snapshot: &Snapshot, _: &Baseline) -> bool {
        snapshot.subnet.latest.get().is_some()
    }

    fn history_keys(
        &self,
        check: &Check,
        _: &Snapshot,
        baseline: &Baseline,
        subject: Option<&str>,
    ) -> Vec<(String, String)> {
        if [super::subnet_port_errors::CHECK.id, super::subnet_congested::CHECK.id].contains(&check.id) {
            baseline.subnet.history_keys(subject)
        } else {
            Vec::new()
        }
    }

    /// Adds the far end of the cable.
    fn annotate(&self, check: &Check, fault: &mut Verdict, snapshot: &Snapshot, baseline: &Baseline) {
        if check.about != About::OwnLink {
            return;
        }
        let view = snapshot.ports().find(|view| view.is_infiniband() && view.subject() == fault.subject.name);
        let near = view.and_then(|view| {
            Some(End { guid: view.adapter.identity.guid?, port: view.port.number.try_into().ok()? })
        });
        if let Some(far) = near.and_then(|near| baseline.subnet.cable(near)).map(|cable| cable.peer) {
            let name = baseline.subnet.name(far.guid);
            fault.summary += &format!("; the cable's far end is {}", far.describe(name));
            Switches::of(snapshot, &baseline.subnet).attach(&mut fault.subject, far.guid, Some(far.port));
            fault.with("peer_name", name).with("peer_guid", far.guid.to_string()).with("peer_port", far.port);
        }
    }

    /// Keeps a fault active if other subnets were swept, but not the one with its link or node.
    fn out_of_sight(
        &self,
        _: &Check,
        fault: &Verdict,
        snapshot: &Snapshot,
        baseline: &Baseline,
    ) -> Option<String> {
        let (Kind::SubnetLink(End { guid, .. }) | Kind::SubnetNode(guid)) = fault.subject.kind else {
            return None;
        };
        let device = fault.subject.device.as_ref()?;
        let subnets = snapshot.subnet.latest.get()?;
        let swept = subnets.iter().any(|subnet| subnet.node(guid).is_some() || subnet.device == *device);
        (!swept && baseline.subnet.nodes.contains_key(&guid))
            .then(|| format!("its subnet could not be swept from {device}"))
    }
}
