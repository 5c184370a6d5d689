//! The links, counters and managers of a whole InfiniBand subnet.
//!
//! A subnet has thousands of links, so a healthy link gets no finding. Each check has one finding for the subnet, and
//! one for each link or node at fault. A link that cannot be seen is skipped by name, which keeps its fault active.

mod accepting;
mod baseline;
mod expect;
mod expected;
mod hooks;
mod moves;
mod replacement;
mod subnet_cabling;
mod subnet_congested;
mod subnet_link_degraded;
mod subnet_link_down;
mod subnet_manager;
mod subnet_port_errors;
mod switches;
mod unseen;
mod work;

use fabricwatch_model::subnet::{Attachment, End, Guid, Link, ManagerState, Topology};

use serde_json::json;

pub use self::baseline::SubnetBaseline;
#[doc(hidden)]
pub use self::baseline::SubnetBaseline as Memory;
pub use self::expect::Expect;
pub(super) use self::expect::names;
pub(crate) use self::switches::Switches;
use crate::prelude::*;

pub const CHECKS: &[&Check] = &[
    &subnet_manager::CHECK,
    &subnet_link_down::CHECK,
    &subnet_link_degraded::CHECK,
    &subnet_port_errors::CHECK,
    &subnet_cabling::CHECK,
    &subnet_congested::CHECK,
];

const IDLE: &str = "no subnet was swept";
/// Between one sweep and two at the default period.
const TWO_SWEEPS: Duration = Duration::from_secs(90);

pub const FAMILY: Family =
    Family { name: "subnet", title: "Subnet", checks: CHECKS, hooks: || Box::new(hooks::SubnetHooks) };

fn subnets<'a>(cx: &Context<'a>, out: &mut Verdicts) -> &'a [Topology] {
    out.need_all("subnet", cx.snapshot.subnet.latest.read()).map_or(&[], Vec::as_slice)
}

fn has_master(subnet: &Topology) -> bool {
    subnet.managers.iter().any(|manager| manager.state == ManagerState::Master)
}

pub(super) fn whole(subnet: &Topology) -> Subject {
    Subject::of_device(Kind::Subnet, subnet.name(), Some(&subnet.device))
}

/// The link that has this as its first end.
pub(super) fn link_at(subnet: &Topology, end: End) -> Subject {
    Subject::of_device(Kind::SubnetLink(end), end.to_string(), Some(&subnet.device))
}

pub(super) fn switch(subnet: &Topology, guid: Guid) -> Subject {
    Subject::of_device(Kind::SubnetNode(guid), guid.to_string(), Some(&subnet.device))
}

/// A command of infiniband-diags about one port, sent through the local port that leads to its subnet.
fn diags(subnet: &Topology, program: &str, at: Attachment, operation: Option<&str>) -> String {
    let lid = at.port.status.map_or(0, |status| status.lid);
    let operation = operation.map(|word| format!(" {word}")).unwrap_or_default();
    let local = format!("-C {} -P {}", shell(&subnet.device), subnet.origin.port);
    format!("`{program} {lid} {}{operation} {local}`", at.port.number)
}

/// The finding for a subnet, after those for `faults` of its links.
fn sum_up(out: &mut Verdicts, subnet: &Topology, faults: usize, healthy: &str) {
    let links = subnet.links().count();
    let summary = match faults {
        0 => format!("{}: {healthy}", text::count(links, "link")),
        _ => format!(
            "{}: {healthy}, apart from {}",
            text::count(links, "link"),
            text::count(faults, "finding")
        ),
    };
    out.ok(whole(subnet), summary).with("links", links).with("partial", subnet.is_partial());
}

/// Both ends of a cable with their names, the one that is its subject first.
pub(crate) struct Ends<'a>(pub [(End, &'a str); 2]);

impl<'a> Ends<'a> {
    fn of(link: &Link<'a>) -> Self {
        Self(link.ends.map(|at| (at.end(), at.node.name.as_str())))
    }

    pub fn subject(&self) -> End {
        self.0[0].0
    }

    pub fn add_to<'f>(&self, finding: &'f mut Verdict) -> &'f mut Verdict {
        finding
            .with("ends", self.0.map(|(end, name)| json!({"name": name, "guid": end.guid, "port": end.port})))
    }
}

impl std::fmt::Display for Ends<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let [near, far] = self.0.map(|(end, name)| end.describe(name));
        write!(f, "{near} to {far}")
    }
}
