//! The difference between two baselines, in plain words.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use fabricwatch_model::Snapshot;
use serde::{Deserialize, Serialize};

use super::{AdapterBaseline, Baseline};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Change {
    pub subject: String,
    pub what: String,
    pub old: String,
    pub new: String,
}

impl Change {
    pub(crate) fn new(subject: &str, what: impl Into<String>, old: &str, new: &str) -> Self {
        Self { subject: subject.into(), what: what.into(), old: old.into(), new: new.into() }
    }
}

impl fmt::Display for Change {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}: {} -> {}", self.subject, self.what, self.old, self.new)
    }
}

/// What a baseline says, by subject and property.
#[derive(Default)]
pub(crate) struct Facts(BTreeMap<(String, String), Fact>);

struct Fact {
    value: String,
    /// What to print for a baseline that lacks this fact.
    otherwise: &'static str,
}

impl Facts {
    pub fn add(&mut self, subject: &str, what: &str, value: Option<impl ToString>, otherwise: &'static str) {
        let fact = value.map(|value| Fact { value: value.to_string(), otherwise });
        self.0.extend(fact.map(|fact| ((subject.into(), what.into()), fact)));
    }
}

impl Baseline {
    pub(crate) fn changes_since(&self, old: &Self, snapshot: &Snapshot) -> Vec<Change> {
        let Facts(before) = old.facts(snapshot);
        let Facts(after) = self.facts(snapshot);
        let keys: BTreeSet<_> = before.keys().chain(after.keys()).collect();
        let change = |key: &(String, String)| {
            let otherwise = before.get(key).or(after.get(key))?.otherwise;
            let [old, new] =
                [&before, &after].map(|facts| facts.get(key).map_or(otherwise, |fact| &fact.value));
            (old != new).then(|| Change::new(&key.0, &key.1, old, new))
        };
        keys.into_iter().filter_map(change).collect()
    }

    fn facts(&self, snapshot: &Snapshot) -> Facts {
        let mut facts = Facts::default();
        for adapter in self.removed_adapters.iter().chain(&self.adapters) {
            describe_adapter(adapter, snapshot, &mut facts);
        }
        for adapter in &self.adapters {
            facts.add(&adapter.subject(snapshot), "adapter", Some("expected"), "may be missing");
        }
        for name in self.interfaces.ipoib.values().flat_map(BTreeMap::values) {
            facts.add(name, "expected state", Some("up"), "may be down");
        }
        for name in &self.interfaces.accepted {
            facts.add(name, "comparison with other interfaces", Some("off"), "on");
        }
        for (bond, members) in &self.interfaces.bonds {
            for (member, speed) in members {
                let speed = speed.map_or("a member".into(), |speed| format!("a member at {speed} Mb/s"));
                facts.add(bond, member, Some(speed), "no member");
            }
        }
        for mountpoint in self.rdma_mounts.keys() {
            facts.add(mountpoint, "expected transport", Some("rdma"), "tcp or rdma");
        }
        facts.add("nfsd", "expected transport", self.nfsd_rdma.then_some("rdma"), "tcp or rdma");
        facts.add("baseline", "state", self.lost.as_ref().map(|_| "lost"), "started again");
        self.ceph.describe(&mut facts);
        self.nvme.describe(&mut facts);
        self.subnet.describe(&mut facts);
        self.probes.describe(&mut facts);
        facts
    }
}

fn describe_adapter(adapter: &AdapterBaseline, snapshot: &Snapshot, facts: &mut Facts) {
    let name = adapter.subject(snapshot);
    facts.add(&name, "accepted firmware", adapter.accepted_firmware.as_ref(), "none");
    facts.add(
        &name,
        "complaint about the slot's power",
        adapter.slot_power_accepted.then_some("accepted"),
        "shown",
    );
    let dealt_with = adapter.log_accepted.map(|time| match snapshot.time.saturating_sub(time) {
        0 => "all so far".into(),
        age => format!("up to {} ago", fabricwatch_model::text::span(std::time::Duration::from_secs(age))),
    });
    facts.add(&name, "kernel messages dealt with", dealt_with, "none");
    if let Some(address) = &adapter.pci {
        for (index, link) in adapter.pcie.iter().enumerate() {
            let what = match index {
                0 => "expected PCIe link".into(),
                _ => format!("expected PCIe link, {index} above its own"),
            };
            facts.add(address, &what, Some(link), "none");
        }
        facts.add(address, "comparison with other cards", adapter.pcie_accepted.then_some("off"), "on");
    }
    for (number, port) in &adapter.ports {
        let name = format!("{name}/{number}");
        let port_type = if port.ethernet != port.changed_type { "Ethernet" } else { "InfiniBand" };
        facts.add(&name, "expected port type", Some(port_type), "none");
        facts.add(&name, "expected state", port.was_active.then_some("up"), "may be down");
        facts.add(&name, "expected rate", port.best_rate.as_ref(), "none");
        facts.add(&name, "comparison with other ports", port.accepted.then_some("off"), "on");
        facts.add(&name, "link losses", Some(port.losses.len()), "0");
        for pkey in &port.connected_pkeys {
            let what = format!("expected IPoIB mode in partition {pkey:#06x}");
            facts.add(&name, &what, Some("connected"), "datagram or connected");
        }
    }
}
