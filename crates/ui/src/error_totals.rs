//! The error counters that are not zero, as `status` and the page show them.

use std::collections::HashMap;
use std::time::Duration;

use fabricwatch_model::error_counters::{ErrorCounter, ErrorRise};
use fabricwatch_model::{Report, text};

use crate::inventory::Inventory;

pub struct PortErrors {
    pub port: String,
    /// Those that are rising come first.
    pub counters: Vec<ErrorTotal>,
}

pub struct ErrorTotal {
    /// After its interface's name, if it is an Ethernet counter.
    pub name: String,
    /// In full and without separators, to be copied into a ticket or compared with `perfquery`.
    pub total: u64,
    pub saturated: bool,
    pub is_rising: bool,
    /// `+12 in 40 min`. Empty without history.
    pub rise: String,
}

/// The totals are the snapshot's. Their rises are the report's, because only a daemon, or its stored history, has them.
pub fn of_ports(host: &Inventory, report: &Report) -> Vec<PortErrors> {
    let rises = report.error_rises.iter();
    let rises: HashMap<_, _> =
        rises.map(|rise| ((&*rise.port, &*rise.interface, &*rise.counter), rise)).collect();
    let ports = host.ports().map(|view| {
        let port = view.subject();
        let counted = host.snapshot.error_counters(view).into_iter().filter(|counter| counter.total > 0);
        let mut counters: Vec<_> = counted
            .map(|counter| total(&counter, rises.get(&(&*port, counter.interface, &*counter.name)).copied()))
            .collect();
        counters.sort_by_key(|counter| !counter.is_rising);
        PortErrors { port, counters }
    });
    ports.filter(|port| !port.counters.is_empty()).collect()
}

fn total(counter: &ErrorCounter, rise: Option<&ErrorRise>) -> ErrorTotal {
    // A saturated counter cannot rise, so "+0" would wrongly suggest a quiet link.
    let rise = rise.filter(|rise| rise.rise > 0 || !counter.saturated);
    let words =
        |rise: &ErrorRise| format!("+{} in {}", rise.rise, text::span(Duration::from_secs(rise.seconds)));
    ErrorTotal {
        name: format!("{} {}", counter.interface, counter.name).trim_start().to_owned(),
        total: counter.total,
        saturated: counter.saturated,
        is_rising: rise.is_some_and(|rise| rise.rise > 0),
        rise: rise.map(words).unwrap_or_default(),
    }
}
