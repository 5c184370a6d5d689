//! The baseline of IPoIB interfaces and bonds, and the network files that cannot be read.

use std::collections::BTreeMap;

use fabricwatch_model::declared::{IpoibMode, Unreadable};
use fabricwatch_model::report::UnavailableSource;
use fabricwatch_model::view::IpoibView;

use crate::families::files;
use crate::port_key::history_key;
use crate::prelude::*;

pub struct IpoibHooks;

impl Hooks for IpoibHooks {
    /// Interfaces start in datagram mode and are switched later, so connected mode counts as the improvement to
    /// remember.
    fn learn(&mut self, baseline: &mut Baseline, seen: &Observation) {
        let snapshot = seen.snapshot;
        baseline.interfaces.observe_bonds(snapshot);
        remember_carriers(baseline, snapshot);
        if snapshot.listing.get().is_some() && snapshot.interface_listing.get().is_some() {
            let ports = snapshot.ports().filter(PortView::is_physical).map(history_key).collect();
            baseline.interfaces.forget_long_gone(snapshot, &ports);
        }
        let mut partitions: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for view in snapshot.ipoib().filter(|view| view.ipoib.mode.get().is_some()) {
            let Some(port) = view.port.filter(PortView::is_physical) else { continue };
            let partition = (&port.device.name, port.port.number, view.ipoib.pkey.unwrap_or_default());
            partitions.entry(partition).or_default().push(view);
        }
        let is_connected = |view: &&IpoibView| view.ipoib.mode.value() == Some(IpoibMode::Connected);
        let declared_datagram = |view: &IpoibView| {
            snapshot.declared_interface(view.name).mode.is_some_and(|mode| mode.value == IpoibMode::Datagram)
        };
        for ((.., pkey), views) in partitions {
            let Some(port) = views[0].port.and_then(|port| baseline.port_mut(port)) else { continue };
            let connected = views.iter().filter(is_connected).count();
            if connected == views.len() {
                port.connected_pkeys.insert(pkey);
            // Two interfaces of one partition in different modes cannot be told apart after a rename.
            } else if connected > 0 || views.iter().any(declared_datagram) {
                port.connected_pkeys.remove(&pkey);
            }
        }
    }

    fn accept(&self, baseline: &mut Baseline, snapshot: &Snapshot, subject: Option<&str>) -> Vec<String> {
        let mut matched = baseline.interfaces.accept_bonds(snapshot, subject);
        for known in baseline.interfaces.ipoib.values_mut() {
            let is_meant = |name: &str| subject.is_none_or(|subject| subject == name);
            matched.extend(known.values().filter(|name| is_meant(name)).cloned());
            known.retain(|_, name| !is_meant(name));
        }
        for view in snapshot.ipoib().filter(|view| subject.is_none_or(|subject| subject == view.name)) {
            if let Some(port) = view.port.and_then(|port| baseline.port_mut(port)) {
                port.connected_pkeys.remove(&view.ipoib.pkey.unwrap_or_default());
            }
            if view.interface.carrier.value() != Some(true) {
                baseline.interfaces.accepted.insert(view.name.to_owned());
            }
            matched.push(view.name.to_owned());
        }
        matched.sort();
        matched.dedup();
        matched
    }

    fn out_of_sight(&self, _: &Check, fault: &Verdict, snapshot: &Snapshot, _: &Baseline) -> Option<String> {
        files::lost_expectation(fault, unreadable(snapshot))
    }

    fn sees_rdma(&self, snapshot: &Snapshot, _: &Baseline) -> bool {
        snapshot.ipoib().next().is_some()
    }

    fn unavailable(&self, snapshot: &Snapshot) -> Vec<UnavailableSource> {
        files::unavailable("network_files", unreadable(snapshot))
    }
}

fn remember_carriers(baseline: &mut Baseline, snapshot: &Snapshot) {
    let working =
        |view: &IpoibView| view.interface.carrier.value() == Some(true) && view.interface.members.is_none();
    for view in snapshot.ipoib().filter(working) {
        let Some((port, pkey)) = view.port.filter(PortView::is_physical).zip(view.ipoib.pkey) else {
            continue;
        };
        baseline.interfaces.ipoib.entry(history_key(port)).or_default().insert(pkey, view.name.to_owned());
        baseline.interfaces.accepted.remove(view.name);
    }
}

fn unreadable(snapshot: &Snapshot) -> &[Unreadable] {
    snapshot.declared_network.get().map_or(&[], |files| &files.unreadable)
}
