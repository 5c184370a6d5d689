//! Expectations of the switches.

use fabricwatch_model::{ReasonKind, Snapshot};

use super::flaw::{Flaws, Names, Place, Weight};
use crate::families::subnet::names;
use crate::policy::Expect;

pub(super) fn review(expect: &Expect, snapshot: &Snapshot, out: &mut Flaws) {
    let Some(first) = expect.switch.first() else { return };
    let asked = &snapshot.subnet.switches;
    if asked.reading.lacks_because(ReasonKind::TurnedOff) && !expect.scope.asks_switches {
        let problem = "is checked only by `fabricwatch sweep --switches`";
        let advice = "For the daemon, set `enabled = true` and `switches = true` under [subnet].";
        out.add(Weight::Remark, Place::item("expect.switch", 0), &first.firmware, problem, advice);
    }
    let Some((surveys, subnets)) = asked.get().zip(snapshot.subnet.latest.get()) else { return };
    if subnets.iter().any(|subnet| subnet.is_partial()) {
        return;
    }
    let switches = || subnets.iter().flat_map(|subnet| &subnet.nodes).filter(|node| node.is_switch());
    let known = Names::new("switch", switches().map(|node| node.name.as_str()));
    let answers = surveys.iter().flat_map(|survey| &survey.switches).filter_map(|switch| switch.health.get());
    let psids = Names::new("PSID of a switch that answered", answers.map(|health| health.psid.as_str()));
    for (index, entry) in expect.switch.iter().enumerate() {
        let place = |key| Place::entry("expect.switch", index, key);
        let exists = |pattern| switches().any(|node| names(pattern, node.guid, &node.name));
        if let Some(name) = entry.name.as_ref().filter(|name| !exists(name)) {
            out.unmatched(Weight::Fault, place("name"), name, &known);
        } else if let Some(psid) = entry.psid.as_ref().filter(|psid| !psids.has(psid)) {
            // One file can list all boards of a site.
            out.unmatched(Weight::Remark, place("psid"), psid, &psids);
        }
    }
}
