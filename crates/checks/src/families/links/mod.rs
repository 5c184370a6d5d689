//! Adapters, their ports and their cables.

mod bond_member_down;
mod device_fault;
mod device_missing;
mod events;
mod firmware_mismatch;
mod hooks;
mod losses;
mod port_congested;
mod port_counter_saturated;
mod port_down;
mod port_error_rate;
mod port_flapping;
mod port_no_subnet_manager;
mod port_rate_degraded;
mod port_signal_degraded;
mod rdma_transport_errors;
mod transceiver_out_of_range;

use fabricwatch_model::Reading;
use fabricwatch_model::counters::{Counters, Role, saturated};
use fabricwatch_model::device::{Device, FunctionKind, Identity};
use fabricwatch_model::pcie::slot;
use fabricwatch_model::platform::drivers::is_routine;
use fabricwatch_model::text::{self, shell};
use fabricwatch_model::view::PortView;

pub(super) use self::losses::MAX_LOSSES;
pub(super) use self::transceiver_out_of_range::excesses;
use crate::Family;
use crate::context::Context;
use crate::history::{History, LinkState, Recorder, Rise};
use crate::port_key::{generation, history_key};
use crate::verdicts::{NEEDS_HISTORY, Verdicts};

pub const FAMILY: Family = Family {
    name: "links",
    title: "Links",
    checks: &[
        &device_missing::CHECK,
        &device_fault::CHECK,
        &port_down::CHECK,
        &port_no_subnet_manager::CHECK,
        &port_rate_degraded::CHECK,
        &port_flapping::CHECK,
        &port_error_rate::CHECK,
        &port_signal_degraded::CHECK,
        &port_counter_saturated::CHECK,
        &port_congested::CHECK,
        &rdma_transport_errors::CHECK,
        &firmware_mismatch::CHECK,
        &bond_member_down::CHECK,
        &transceiver_out_of_range::CHECK,
    ],
    hooks: || Box::new(hooks::LinkHooks::default()),
};

/// The faults that leave a port unusable, and so explain whatever fails behind it.
pub const DEAD_PORT: &[&str] = &["device_missing", "device_fault", "port_down", "port_no_subnet_manager"];
pub const PORT_DOWN: &str = "the port is down";
const NO_PORT: &str = "no RDMA port";

fn link_state(view: PortView<'_>) -> LinkState {
    let by_adapter = counters(view, Role::LinkLosses).map(|(_, value)| value).next();
    let by_carrier = view.interface.and_then(|interface| interface.carrier_losses.value());
    LinkState { down: !view.port.is_active(), losses: [by_adapter, by_carrier] }
}

/// Where one port's counters are recorded.
struct PortHistory<'a> {
    history: &'a mut History,
    view: PortView<'a>,
    key: String,
}

impl<'a> PortHistory<'a> {
    fn new(history: &'a mut History, view: PortView<'a>) -> Self {
        Self { history, view, key: history_key(view) }
    }

    /// For one counter, at the time when that was read. It leaves out what rises while the port is down.
    fn recorder(&mut self, counter: &str) -> Recorder<'_> {
        let link = LinkState { down: !self.view.port.is_active(), ..LinkState::default() };
        self.history.at(&self.key, self.view.counter_time(counter), generation(self.view)).on_link(link)
    }
}

/// The two ports of a card are often two devices, on two functions of one slot.
fn card(device: &Device) -> &str {
    let pci = device.location.pci.as_deref().filter(|_| device.location.kind != FunctionKind::Software);
    pci.map_or(&device.name, slot)
}

/// What identical cards have in common.
pub fn model(identity: &Identity) -> Option<&str> {
    identity.board.as_deref().or(identity.model.as_deref())
}

/// The value that more than half of `group` reach, if `own` is below it.
pub fn majority_above<T: Copy, K: Ord>(
    own: T,
    group: impl Iterator<Item = T>,
    key: impl Fn(T) -> K,
) -> Option<T> {
    let mut group: Vec<_> = group.collect();
    group.sort_by_key(|value| key(*value));
    group.get(group.len().checked_sub(1)? / 2).copied().filter(|median| key(*median) > key(own))
}

/// The command that shows a port's own view of its link.
fn inspect(view: PortView<'_>) -> String {
    match &view.port.interface {
        Some(interface) => inspect_interface(interface),
        None => format!("`ibstat {} {}`", text::shell_operand(&view.device.name), view.port.number),
    }
}

fn counter_sets(view: PortView<'_>) -> [&Reading<Counters>; 2] {
    [&view.port.pma, &view.port.hw]
}

/// A port's counters of one role, less those that are routine on its kind of link.
fn counters(view: PortView<'_>, role: Role) -> impl Iterator<Item = (&'static str, u64)> {
    let value = move |name| counter_sets(view).into_iter().find_map(|set| set.get()?.get(name));
    let present = role.names().iter().filter_map(move |name| Some((*name, value(name)?)));
    present.filter(move |(name, _)| !is_routine(view.device, name))
}

/// The rise of each role. If none has one, the port is skipped or `unknown`.
fn rises<const N: usize>(
    cx: &Context,
    out: &mut Verdicts,
    view: PortView<'_>,
    roles: [Role; N],
) -> Option<[Option<Rise>; N]> {
    if roles.iter().all(|role| counters(view, *role).next().is_none()) {
        match unreadable(view, &roles) {
            Some((_, reason)) => _ = out.unknown(view, reason),
            None => out.skip(view, "the driver has no such counters"),
        }
        return None;
    }
    let key = history_key(view);
    let rises = roles.map(|role| cx.rise_of(&key, role.names()));
    if rises.iter().all(Option::is_none) {
        out.skip(view, NEEDS_HISTORY);
        return None;
    }
    Some(rises)
}

fn has_role(name: &str, roles: &[Role]) -> bool {
    Role::of(name).is_some_and(|role| roles.contains(&role))
}

/// The first counter of these roles that cannot be read, and why. The name is None if its whole directory is
/// unreadable.
fn unreadable<'a>(view: PortView<'a>, roles: &[Role]) -> Option<(Option<&'a str>, &'a str)> {
    counter_sets(view).into_iter().find_map(|set| match set {
        Reading::Present(set) => {
            let (name, reason) = set.failed.iter().find(|(name, _)| has_role(name, roles))?;
            Some((Some(&**name), &**reason))
        }
        Reading::Failed(reason) => Some((None, &**reason)),
        Reading::Absent(_) => None,
    })
}

fn counter_names(view: PortView<'_>, role: Role) -> Vec<String> {
    counters(view, role).map(|(name, _)| name.to_owned()).collect()
}

/// The verdict on counters that show no fault. If one is full or unreadable, new errors would not show, so the port is
/// skipped instead of `ok`. That does not apply if the port's active fault came from other counters, since it could
/// then never end.
fn ok_unless_blind(cx: &Context, out: &mut Verdicts, view: PortView<'_>, roles: &[Role], summary: &str) {
    let stuck = view.port.pma.get().into_iter().flat_map(saturated).filter(|name| has_role(name, roles));
    let stuck = stuck.filter(|name| !is_routine(view.device, name));
    let stuck = stuck.map(|name| (Some(name), format!("{name} is stuck at its maximum")));
    let failed = unreadable(view, roles).map(|(name, reason)| (name, reason.to_owned()));
    let showed = cx.standing(&view.subject()).and_then(|fault| fault.counters.as_ref());
    let matters = |name: Option<&str>| {
        name.zip(showed).is_none_or(|(name, showed)| showed.iter().any(|counter| counter == name))
    };
    match stuck.chain(failed).find(|(name, _)| matters(*name)) {
        Some((_, reason)) => out.skip(view, &reason),
        None => _ = out.ok(view, summary),
    }
}

/// ethtool has no way to tell a name with a leading dash from an option.
fn inspect_interface(name: &str) -> String {
    let program = if name.starts_with('-') { "ip link show dev" } else { "ethtool" };
    format!("`{program} {}`", shell(name))
}
