//! Numbers that are a mistake on any host.

use fabricwatch_model::declared::IpoibMode;

use super::flaw::{Flaws, Place, Weight};
use crate::families::links::MAX_LOSSES;
use crate::policy::ExpectIpoib;
use crate::{Check, Policy, Value};

/// A million times what InfiniBand allows. A link is retrained or lost long before.
const MAX_BIT_ERROR_RATIO: f64 = 1e-6;
/// In bytes: IPv4's least, and the most of each IPoIB mode.
const MIN_MTU: u32 = 68;
const MAX_DATAGRAM_MTU: u32 = 4092;
const MAX_CONNECTED_MTU: u32 = 65520;

pub(super) fn review(policy: &Policy, out: &mut Flaws) {
    for check in crate::checks() {
        let for_all = |name: &str| policy.checks.value(check.id, name);
        let place = |name| Place { path: format!("checks.{}.{name}", check.id), index: None, key: None };
        thresholds(policy, check, &for_all, &place, "", out);
        for (index, entry) in policy.checks.entries(check.id).iter().enumerate() {
            let place = |name| Place::entry(&format!("checks.{}.for", check.id), index, name);
            let subject = entry.subject.as_ref().map(|name| format!("{name} ")).unwrap_or_default();
            thresholds(policy, check, &|name| entry.values.get(name).copied(), &place, &subject, out);
        }
    }
    for (index, entry) in policy.expect.ipoib.iter().enumerate() {
        mtu(index, entry, out);
    }
}

/// Reviews one table, whose keys `set` gives.
fn thresholds(
    policy: &Policy,
    check: &Check,
    set: &dyn Fn(&str) -> Option<Value>,
    place: &dyn Fn(&'static str) -> Place,
    subject: &str,
    out: &mut Flaws,
) {
    let in_force = |name: &str| set(name).or_else(|| policy.setting(check, name));
    for setting in check.settings {
        let Some(value @ Value::Number(number)) = set(setting.name) else { continue };
        if let Some((problem, advice)) = objection(&in_force, check, setting.name, number) {
            let advice = format!("{advice} The default is {}.", setting.default);
            let key = if subject.is_empty() { String::new() } else { format!("{} ", setting.name) };
            out.add(Weight::Fault, place(setting.name), format!("{subject}{key}{value}"), &problem, &advice);
        }
    }
}

/// What is wrong with a threshold, and what to do.
fn objection(
    in_force: &dyn Fn(&str) -> Option<Value>,
    check: &Check,
    name: &str,
    number: f64,
) -> Option<(String, String)> {
    let guess = |meant: f64, most: f64| match meant <= most {
        true => format!("Did you mean {}?", Value::Number(meant)),
        false => format!("Give at most {}.", Value::Number(most)),
    };
    if name == "bit_error_ratio" && number > MAX_BIT_ERROR_RATIO {
        return Some(("allows any number of errors".into(), guess(1.0 / number, MAX_BIT_ERROR_RATIO)));
    }
    if name.ends_with("share") && number > 1.0 {
        return Some(("is more than 1, which means 100 %".into(), guess(number / 100.0, 1.0)));
    }
    if name == "critical_factor" && number < 1.0 {
        return Some(("puts the critical threshold below the warning".into(), "Give at least 1.".into()));
    }
    if check.id == "port_flapping" && number > MAX_LOSSES as f64 {
        let problem = format!("is never reached, as the count stops at {MAX_LOSSES}");
        return Some((problem, "Lower it, and shorten `window` to match.".into()));
    }
    let partner = format!("critical{}", name.strip_prefix("warning")?);
    match in_force(&partner)? {
        Value::Number(critical) if number > critical => Some((
            format!("is above {partner}, which is {critical}"),
            format!("Lower it, or raise `{partner}`."),
        )),
        _ => None,
    }
}

fn mtu(index: usize, entry: &ExpectIpoib, out: &mut Flaws) {
    let most = if entry.mode == Some(IpoibMode::Datagram) { MAX_DATAGRAM_MTU } else { MAX_CONNECTED_MTU };
    let Some(mtu) = entry.mtu.filter(|mtu| !(MIN_MTU..=most).contains(mtu)) else { return };
    let advice = format!(
        "Give {MIN_MTU} to {MAX_DATAGRAM_MTU} in datagram mode, and up to {MAX_CONNECTED_MTU} in connected mode."
    );
    let place = Place::entry("expect.ipoib", index, "mtu");
    out.add(Weight::Fault, place, format!("{} mtu {mtu}", entry.interface), "cannot be met", &advice);
}
