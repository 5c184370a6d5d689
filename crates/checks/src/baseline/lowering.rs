//! Undoes an `accept`, and keeps what the baseline has learned since.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::{AdapterBaseline, Baseline};

/// The baseline just before an acceptance, and just after.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Lowering {
    before: Baseline,
    after: Baseline,
}

impl Lowering {
    pub fn new(mut before: Baseline, mut after: Baseline) -> Self {
        // This part can take megabytes.
        if before.subnet == after.subnet {
            before.subnet = Default::default();
            after.subnet = Default::default();
        }
        Self { before, after }
    }

    pub fn undo(self, baseline: &mut Baseline) {
        let [before, after, now] = [&self.before, &self.after, &*baseline].map(to_tree);
        let merged = merge(Some(&before), Some(&after), Some(&now)).and_then(from_tree);
        let present = std::mem::replace(baseline, merged.unwrap_or(self.before));
        // Restore the link losses that `accept` forgot, and add those that came after it.
        for adapter in &mut baseline.adapters {
            let Some(recent) = present.adapters.iter().find(|other| identity(other) == identity(adapter))
            else {
                continue;
            };
            for (number, port) in &mut adapter.ports {
                if let Some(since) = recent.ports.get(number).filter(|since| since.losses != port.losses) {
                    port.losses.extend(&since.losses);
                }
            }
        }
    }
}

/// What stays the same when a device is renamed.
fn identity(adapter: &AdapterBaseline) -> String {
    match &adapter.pci {
        Some(address) => format!("{address} {}", adapter.guid.as_deref().unwrap_or_default()),
        None => adapter.name.clone(),
    }
}

/// The stored form, with the adapters by their identity rather than in a list.
fn to_tree(baseline: &Baseline) -> Value {
    let mut adapters = Map::new();
    for adapter in &baseline.adapters {
        let mut key = identity(adapter);
        // One PCI function can have several devices.
        while adapters.contains_key(&key) {
            key.push('+');
        }
        adapters.insert(key, serde_json::json!(adapter));
    }
    let mut tree = serde_json::json!(baseline);
    tree["adapters"] = adapters.into();
    tree
}

fn from_tree(mut tree: Value) -> Option<Baseline> {
    tree["adapters"] = tree["adapters"].as_object()?.values().cloned().collect();
    serde_json::from_value(tree).ok()
}

/// `now`, with the values of `before` wherever the acceptance changed them.
fn merge(before: Option<&Value>, after: Option<&Value>, now: Option<&Value>) -> Option<Value> {
    match (before, after, now) {
        _ if before == after => now.cloned(),
        // It has been replaced since, as by a new card in the same slot.
        (_, Some(_), None) => None,
        (Some(Value::Object(before)), _, Some(Value::Object(now))) => {
            let keys: BTreeSet<_> = before.keys().chain(now.keys()).collect();
            let merged = keys.into_iter().filter_map(|key| {
                let value = merge(before.get(key), after.and_then(|after| after.get(key)), now.get(key));
                Some((key.clone(), value?))
            });
            Some(Value::Object(merged.collect()))
        }
        _ => before.cloned(),
    }
}
