//! The baseline of adapters and ports, and what it means for other checks that a device is gone.

use fabricwatch_model::report::{Event, UnavailableSource};
use serde::Deserialize;

use super::events::EventFinder;
use super::losses::Losses;
use super::{device_fault, device_missing, history_key};
use crate::baseline::{AdapterBaseline, adapters};
use crate::prelude::*;

#[derive(Default)]
pub struct LinkHooks {
    losses: Losses,
    witness: EventFinder,
}

impl Hooks for LinkHooks {
    fn learn(&mut self, baseline: &mut Baseline, seen: &Observation) {
        adapters::observe(baseline, seen.snapshot);
        self.losses.observe(baseline, seen);
    }

    fn accept(&self, baseline: &mut Baseline, snapshot: &Snapshot, subject: Option<&str>) -> Vec<String> {
        adapters::accept(baseline, snapshot, subject)
    }

    fn events(&mut self, snapshot: &Snapshot) -> Vec<Event> {
        self.witness.events(snapshot, std::mem::take(&mut self.losses.untold))
    }

    fn notes(&self) -> Option<serde_json::Value> {
        serde_json::to_value(&self.witness).ok()
    }

    fn restore_notes(&mut self, notes: &serde_json::Value) {
        self.witness = EventFinder::deserialize(notes).unwrap_or_default();
    }

    fn history_keys(
        &self,
        check: &Check,
        snapshot: &Snapshot,
        _: &Baseline,
        subject: Option<&str>,
    ) -> Vec<(String, String)> {
        if check.id == device_fault::CHECK.id {
            return device_fault::history_keys(snapshot, subject);
        }
        let is_ours = super::FAMILY.checks.iter().any(|ours| ours.id == check.id);
        let is_meant = |view: &PortView<'_>| {
            let device = view.device;
            subject.is_none_or(|name| {
                name == view.subject() || name == device.name || device.location.pci.as_deref() == Some(name)
            })
        };
        let ports = snapshot.ports().filter(|view| is_ours && view.is_physical()).filter(is_meant);
        ports.map(|view| (view.subject(), history_key(view))).collect()
    }

    /// Adds what a vendor asks for: the part and serial numbers of the card and the cable.
    fn annotate(&self, _: &Check, fault: &mut Verdict, snapshot: &Snapshot, baseline: &Baseline) {
        let Subject { kind, name, device, .. } = fault.subject.clone();
        let port = snapshot.ports().find(|view| kind == Kind::Port && view.subject() == name);
        let cables = match kind {
            Kind::Interface => std::slice::from_ref(&name),
            _ => port.map_or(&[][..], |view| snapshot.cables_of(view)),
        };
        let modules: Vec<_> = cables.iter().filter_map(|cable| snapshot.transceiver(cable).ok()).collect();
        if !modules.is_empty() {
            let parts = Vec::from_iter(modules.iter().map(|module| module.part.as_str()));
            let serials = Vec::from_iter(modules.iter().map(|module| module.serial.as_str()));
            fault.with("cable_part_number", parts.join(", ")).with("cable_serial_number", serials.join(", "));
        }

        let is_its_card = |adapter: &&AdapterBaseline| {
            matches!(kind, Kind::Adapter | Kind::Port)
                && (adapter.pci.as_ref() == Some(&name) || Some(adapter.subject(snapshot)) == device)
        };
        if let Some(card) = baseline.adapters.iter().find(is_its_card).and_then(|known| known.card.as_ref()) {
            for (key, number) in [("card_part_number", &card.part), ("card_serial_number", &card.serial)] {
                if let Some(number) = number {
                    fault.with(key, number.as_str());
                }
            }
        }
    }

    fn out_of_sight(
        &self,
        check: &Check,
        fault: &Verdict,
        snapshot: &Snapshot,
        baseline: &Baseline,
    ) -> Option<String> {
        let name = fault.subject.device.as_deref()?;
        match snapshot.device(name) {
            Some(device) if device.adapter.get().is_some_and(|adapter| adapter.ports.is_empty()) => {
                Some("the device lists no ports yet".into())
            }
            Some(device) => device.adapter.reading.reason().map(str::to_owned),
            None if snapshot.excluded.iter().any(|excluded| excluded == name) => None,
            None if snapshot.listing.is_failed() => snapshot.listing.reason().map(str::to_owned),
            None => {
                let missing =
                    baseline.adapters.iter().any(|adapter| !adapter.present && adapter.name == name);
                (missing && check.id != device_missing::CHECK.id).then(|| "the device is missing".into())
            }
        }
    }

    fn unavailable(&self, snapshot: &Snapshot) -> Vec<UnavailableSource> {
        let first_failure = |view: PortView<'_>| {
            let sets = super::counter_sets(view).into_iter().filter_map(Reading::get);
            let (_, reason) = sets.flat_map(|set| &set.failed).next()?;
            Some(UnavailableSource {
                collector: "counters".into(),
                target: view.subject(),
                failed: true,
                reason: reason.to_string(),
            })
        };
        snapshot.ports().filter_map(first_failure).collect()
    }

    fn sees_rdma(&self, snapshot: &Snapshot, baseline: &Baseline) -> bool {
        let is_watched = |adapter: &AdapterBaseline| !snapshot.excluded.contains(&adapter.name);
        !snapshot.devices.is_empty() || baseline.adapters.iter().any(is_watched)
    }

    fn message(&self, snapshot: &Snapshot, baseline: &Baseline) -> Option<String> {
        if !snapshot.devices.is_empty() || snapshot.listing.is_failed() {
            return None;
        }
        if !snapshot.excluded.is_empty() {
            return Some("Every RDMA device is excluded by the configuration.".into());
        }
        // A host that has lost its adapters has findings that say so.
        if !baseline.adapters.is_empty() {
            return None;
        }
        let mut functions = snapshot.unbound_functions.get().into_iter().flatten();
        let loaded = functions.find_map(|function| match device_missing::next_module(function)? {
            (module, true) => Some((module, &function.address)),
            (_, false) => None,
        });
        let rest = match loaded {
            Some((module, address)) => format!(
                ", although {module} is loaded for the card at {address}. If that should do RDMA, look at the \
                 kernel log and the card's firmware."
            ),
            None => {
                ". If this host has one, load its driver. To try fabricwatch on a simulated host, add --demo."
                    .into()
            }
        };
        Some(format!("No RDMA device found in /sys/class/infiniband{rest}"))
    }
}
