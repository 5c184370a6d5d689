//! Compares hosts with each other. That finds a host which has always been wrong, and so matches its own baseline.

mod cards;
mod mounts;
mod ports;
mod roles;
mod runbooks;
mod vote;

use fabricwatch_model::Finding;
use fabricwatch_model::inventory::Inventory;

pub use runbooks::{CHECKS, FleetCheck};

pub const OUTLIER: &str = "fleet_outlier";
pub const UNREACHABLE: &str = "fleet_unreachable";

/// Hosts are given by their index in the list that was compared.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Comparison {
    /// The largest first. Every host is in exactly one.
    pub kinds: Vec<Kind>,
    /// In the order of the hosts.
    pub outliers: Vec<(usize, Finding)>,
    pub splits: Vec<Split>,
}

/// Hosts with one role, which are expected to be alike.
#[derive(Clone, Debug, PartialEq)]
pub struct Kind {
    /// Such as `4 x MT4123 (InfiniBand)`.
    pub description: String,
    pub hosts: Vec<usize>,
}

/// Something on which the hosts of a kind have no clear majority, as in a rolling upgrade. It is no fault.
#[derive(Clone, Debug, PartialEq)]
pub struct Split {
    /// An index into [`Comparison::kinds`].
    pub kind: usize,
    /// Such as `firmware`.
    pub what: String,
    /// Each value with its hosts, the most common first.
    pub values: Vec<(String, Vec<usize>)>,
}

/// Sorts the hosts into kinds, and names what differs within each. The cost is linear in the number of ports and mounts.
pub fn compare(hosts: &[Inventory]) -> Comparison {
    let mut comparison = Comparison { kinds: roles::kinds(hosts), ..Comparison::default() };
    let Comparison { kinds, outliers, splits } = &mut comparison;
    for (index, kind) in kinds.iter().enumerate() {
        let members: Vec<_> = kind.hosts.iter().map(|host| (*host, &hosts[*host])).collect();
        let mut results = vote::Results { kind: index, outliers, splits };
        cards::compare(&members, &mut results);
        ports::compare(&members, &mut results);
        mounts::compare(&members, &mut results);
    }
    outliers.sort_by_key(|(host, _)| *host);
    comparison
}

/// A host of a kind, with its index among all hosts.
type Member<'a> = (usize, &'a Inventory);
