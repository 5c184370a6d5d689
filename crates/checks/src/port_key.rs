//! How the history tells one port's counters from another's.

use fabricwatch_model::device::FunctionKind;
use fabricwatch_model::view::PortView;

/// Changes when a port's counters start afresh, or its name passes to another card.
pub fn generation(view: PortView<'_>) -> u64 {
    view.device.location.generation ^ view.adapter.identity.guid.map_or(0, |guid| guid.0)
}

/// Names a port in the history, so that its errors stay with its card through a rename.
pub fn history_key(view: PortView<'_>) -> String {
    let location = &view.device.location;
    let pci = location.pci.as_ref().filter(|_| location.kind != FunctionKind::Software);
    match pci.zip(view.adapter.identity.guid) {
        Some((pci, guid)) => format!("{pci} {} {}", guid.with_colons(), view.port.number),
        None => view.subject(),
    }
}
