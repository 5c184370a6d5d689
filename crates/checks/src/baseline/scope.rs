//! Limits `accept` to what could be read and to what had a fault.

use std::collections::HashSet;

use fabricwatch_model::view::PortView;
use fabricwatch_model::{Finding, Report, Snapshot};

use super::{AdapterBaseline, Baseline, InterfaceBaseline};
use crate::port_key::history_key;

impl Baseline {
    /// Restores from `old` everything that `snapshot` does not show. Returns the names of those parts that `subject`
    /// covers.
    pub(crate) fn keep_unseen(
        &mut self,
        old: &Self,
        snapshot: &Snapshot,
        subject: Option<&str>,
    ) -> Vec<String> {
        let mut kept = Vec::new();
        for (index, before) in old.adapters.iter().enumerate() {
            let now = self.adapters.iter_mut().find(|now| now.is_same(before));
            match (now, is_seen(before, snapshot)) {
                (Some(now), true) => kept.extend(keep_unseen_parts(now, before, snapshot, subject)),
                (Some(now), false) => kept.extend(restore(now, before).then(|| before.name.clone())),
                (None, true) => {}
                (None, false) => {
                    self.removed_adapters.retain(|removed| !removed.is_same(before));
                    self.adapters.insert(index.min(self.adapters.len()), before.clone());
                    kept.push(before.name.clone());
                }
            }
        }
        let all_seen = old.adapters.iter().all(|adapter| is_seen(adapter, snapshot));
        keep_unseen_interfaces(&mut self.interfaces, &old.interfaces, snapshot, all_seen);
        if snapshot.nfs.get().is_none() {
            self.rdma_mounts.clone_from(&old.rdma_mounts);
            let is_meant =
                old.rdma_mounts.keys().any(|mountpoint| subject.is_none_or(|name| name == mountpoint));
            kept.extend(is_meant.then(|| "the NFS mounts".into()));
        }
        if snapshot.nfsd_serves_rdma().is_failed() && restore(&mut self.nfsd_rdma, &old.nfsd_rdma) {
            kept.push("nfsd".into());
        }
        self.ceph.keep_unseen(&old.ceph, snapshot);
        if self.subnet.keep_unswept(&old.subnet, snapshot, subject) {
            kept.push("the subnet".into());
        }
        kept
    }

    /// `accept` exempts a subject from comparisons and from its kernel messages. This takes the exemption back where
    /// `report` has no such fault, because it could only hide a later one.
    pub(crate) fn drop_needless_exemptions(&mut self, old: &Self, report: &Report) {
        let needs_excuse = |finding: &&Finding| {
            finding.status.is_fault()
                || finding.is_pending()
                || finding.note && finding.check == "device_fault"
        };
        let remarks = report.findings.iter().filter(needs_excuse);
        let remarked: HashSet<_> =
            remarks.map(|finding| (finding.check.as_str(), finding.subject.as_str())).collect();
        for now in &mut self.adapters {
            let Some(before) = old.adapters.iter().find(|before| before.is_same(now)) else { continue };
            if !remarked.contains(&("device_fault", &before.name)) {
                now.keep_log_marks(before);
            }
            if !remarked.contains(&("firmware_mismatch", &before.name)) {
                now.accepted_firmware.clone_from(&before.accepted_firmware);
            }
            if !before.pci.as_ref().is_some_and(|pci| remarked.contains(&("pcie_link_downtrained", pci))) {
                now.pcie_accepted = before.pcie_accepted;
            }
            for (number, port) in &mut now.ports {
                let name = format!("{}/{number}", before.name);
                let has_fault = |check| remarked.contains(&(check, name.as_str()));
                if !has_fault("port_down") && !has_fault("port_rate_degraded") {
                    port.accepted = before.ports.get(number).is_some_and(|port| port.accepted);
                }
            }
        }
        let is_remarked = |name: &String| remarked.contains(&("ipoib_link_down", name));
        self.interfaces.accepted.retain(|name| old.interfaces.accepted.contains(name) || is_remarked(name));
    }
}

impl AdapterBaseline {
    fn is_same(&self, other: &Self) -> bool {
        (&self.name, &self.pci, &self.guid) == (&other.name, &other.pci, &other.guid)
    }

    fn keep_log_marks(&mut self, before: &Self) {
        self.log_accepted = before.log_accepted;
        self.log_accepted_in.clone_from(&before.log_accepted_in);
        self.slot_power_accepted = before.slot_power_accepted;
    }
}

/// Returns whether that changed anything.
fn restore<T: Clone + PartialEq>(now: &mut T, before: &T) -> bool {
    let differs = now != before;
    now.clone_from(before);
    differs
}

/// It was read, or is known to be gone.
fn is_seen(adapter: &AdapterBaseline, snapshot: &Snapshot) -> bool {
    if adapter.present {
        let read = snapshot.device(&adapter.name).and_then(|device| device.adapter.get());
        return read.is_some_and(|read| !read.ports.is_empty());
    }
    let is_excluded =
        snapshot.excluded.iter().any(|name| *name == adapter.name || Some(name) == adapter.pci.as_ref());
    snapshot.listing.get().is_some() && !is_excluded
}

fn keep_unseen_parts(
    now: &mut AdapterBaseline,
    before: &AdapterBaseline,
    snapshot: &Snapshot,
    subject: Option<&str>,
) -> Vec<String> {
    let mut kept = Vec::new();
    let path = before.pci.as_ref().and_then(|address| snapshot.pcie.get(address)?.get());
    let has_links = path.is_some_and(|path| path.links().all(|link| link.current().ok().is_some()));
    if !has_links && before.present && !before.pcie.is_empty() {
        now.pcie.clone_from(&before.pcie);
        let is_meant = |pci: &String| subject.is_none_or(|name| name == pci || name == before.name);
        kept.extend(before.pci.clone().filter(is_meant));
    }
    now.pcie_accepted &= has_links || before.pcie_accepted;
    if snapshot.kernel_log.get().is_none() {
        now.keep_log_marks(before);
    }
    let is_blind = |view: PortView<'_>| {
        view.port.state.value().is_none() || view.port.is_active() && view.rate().is_failed()
    };
    for (number, port) in &mut now.ports {
        let Some((earlier, view)) = before.ports.get(number).zip(snapshot.port(&before.name, *number)) else {
            continue;
        };
        if is_blind(view) && restore(port, earlier) {
            kept.push(view.subject());
        }
        let interfaces = snapshot.interfaces_of(view).map(|name| snapshot.interface(name));
        let mut modes = interfaces.map(|interface| interface.map(|interface| &interface.ipoib));
        let no_mode = modes
            .any(|read| read.is_none_or(|ipoib| ipoib.as_ref().is_some_and(|ipoib| ipoib.mode.is_failed())));
        if no_mode || snapshot.interface_listing.is_failed() {
            port.connected_pkeys.clone_from(&earlier.connected_pkeys);
        }
    }
    kept
}

/// An interface that is not there may belong to an adapter that was not seen.
fn keep_unseen_interfaces(
    now: &mut InterfaceBaseline,
    old: &InterfaceBaseline,
    snapshot: &Snapshot,
    all_seen: bool,
) {
    let is_unseen = |name: &str, is_on_seen_port: bool| match snapshot.interfaces.get(name) {
        Some(netdev) => netdev.state.get().is_none(),
        None => snapshot.interface_listing.is_failed() || !(all_seen || is_on_seen_port),
    };
    let seen_ports: HashSet<_> = snapshot.ports().map(history_key).collect();
    for (port, partitions) in &old.ipoib {
        for (pkey, name) in partitions.iter().filter(|(_, name)| is_unseen(name, seen_ports.contains(port))) {
            now.ipoib.entry(port.clone()).or_default().insert(*pkey, name.clone());
        }
    }
    for (bond, members) in old.bonds.iter().filter(|(bond, _)| is_unseen(bond, false)) {
        now.bonds.insert(bond.clone(), members.clone());
    }
}
