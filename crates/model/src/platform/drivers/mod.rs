//! What each driver's counters and messages mean. A driver is one entry of [`DRIVERS`].

mod table;

use std::ops::RangeInclusive;

pub use table::DRIVERS;

use crate::counters::Role;
use crate::device::Device;
use crate::kernel_log::Meaning;

/// Counters that add up to one figure.
pub type Sum = &'static [&'static str];

#[derive(Debug, PartialEq)]
pub struct KnownDriver {
    /// Also how its devices' names start, unless udev has renamed them.
    pub name: &'static str,
    /// The module that registers the RDMA device.
    pub rdma_module: &'static str,
    /// The modules under that one, with the PCI function's driver first.
    pub other_modules: &'static [&'static str],
    /// The names that libibverbs has had for its library, where that is not just `name`. The newest is first.
    pub provider_names: &'static [&'static str],
    /// A PCI vendor and device ids, all of which can do RDMA with this driver.
    pub cards: &'static [(u16, RangeInclusive<u16>)],
    /// Names in `hw_counters/`. Left out on purpose: flushes (ordinary teardown), receiver-not-ready retries (a slow
    /// application) and the responder's view of losses that the requester already counts.
    pub counters: &'static [(Role, &'static [&'static str])],
    /// Without `counters/`: bytes sent, bytes received, packets sent and packets received. The best sum is first.
    pub traffic: [&'static [Sum]; 4],
    /// Prefixes of the names in `hw_counters/` that are gauges and not counters.
    pub levels: &'static [&'static str],
    /// Standard error counters that rise even on a healthy link of this kind.
    pub routine_counters: &'static [&'static str],
    /// Reading this counter fills the kernel's cache for all the others. Read first, any other would cost its own
    /// firmware command.
    pub read_first: Option<&'static str>,
    /// Substrings of kernel messages, with their meanings. The first match wins. If empty, the driver's messages are
    /// ignored.
    pub messages: &'static [(&'static str, Meaning)],
    /// Where to look for lost packets, if the usual advice for the link layer does not fit.
    pub loss_advice: Option<&'static str>,
    /// What resets the port's counters, if `perfquery` does not.
    pub reset_tool: Option<&'static str>,
}

impl KnownDriver {
    pub fn with_module(module: &str) -> Option<&'static Self> {
        DRIVERS.iter().find(|driver| driver.rdma_module == module || driver.other_modules.contains(&module))
    }

    pub fn of_card(vendor: u16, device: u16) -> Option<&'static Self> {
        let has_card = |(maker, ids): &(u16, RangeInclusive<u16>)| *maker == vendor && ids.contains(&device);
        DRIVERS.iter().find(|driver| driver.cards.iter().any(has_card))
    }

    /// The device's driver. If a copy of sysfs does not show it, it is guessed from the device's name.
    pub fn of_device(device: &Device) -> Option<&'static Self> {
        match device.adapter.get().and_then(|adapter| adapter.identity.driver.as_ref()) {
            Some(driver) => Self::with_module(&driver.name),
            None => DRIVERS.iter().find(|driver| device.name.starts_with(driver.name)),
        }
    }

    /// The libraries through which libibverbs can drive it. One is enough.
    pub fn providers(&self) -> &[&'static str] {
        if self.provider_names.is_empty() { std::slice::from_ref(&self.name) } else { self.provider_names }
    }

    /// The module that takes the PCI function.
    pub fn pci_module(&self) -> &'static str {
        self.other_modules.first().unwrap_or(&self.rdma_module)
    }

    pub fn meaning(&self, message: &str) -> Option<Meaning> {
        self.messages.iter().find(|(text, _)| message.contains(text)).map(|(_, meaning)| *meaning)
    }
}

/// Whether a counter that means errors on other devices rises on this device's healthy links.
pub fn is_routine(device: &Device, counter: &str) -> bool {
    KnownDriver::of_device(device).is_some_and(|driver| driver.routine_counters.contains(&counter))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_two_entries_claim_a_module_or_disagree_on_a_counter() {
        for driver in DRIVERS {
            for module in driver.other_modules.iter().chain([&driver.rdma_module]) {
                assert_eq!(KnownDriver::with_module(module), Some(driver));
            }
            for (role, names) in driver.counters {
                assert!(names.iter().all(|name| Role::of(name) == Some(*role)), "{names:?}");
            }
        }
    }
}
