//! From snapshots, history and intent to findings. Nothing here performs I/O or reads a clock.

mod check;
mod context;
mod engine;
mod history;
mod ipoib;
mod links;
pub mod memory;
mod nfs;
mod pcie;
pub mod policy;
mod prelude;
pub mod roce;
pub mod subnet;
mod verdicts;

pub use check::{Check, Runbook, Setting, Value};
pub use engine::{Engine, Mode};
pub use memory::Memory;
pub use policy::Policy;

/// Every check, by family. Within a report, findings of equal status keep this order.
pub const FAMILIES: [(&str, &[&Check]); 6] = [
    ("Links", links::CHECKS),
    ("PCIe", pcie::CHECKS),
    ("IPoIB", ipoib::CHECKS),
    ("NFS", nfs::CHECKS),
    ("RoCE", roce::CHECKS),
    ("Subnet", subnet::CHECKS),
];

pub fn checks() -> impl Iterator<Item = &'static Check> {
    FAMILIES.iter().flat_map(|(_, checks)| checks.iter().copied())
}

pub fn find(id: &str) -> Option<&'static Check> {
    checks().find(|check| check.id == id)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_check_is_complete() {
        for check in checks() {
            let (id, Runbook { meaning, impact, diagnose, fix }) = (check.id, &check.runbook);
            assert_eq!(checks().filter(|other| other.id == id).count(), 1, "{id}");
            assert!(check.severity.is_fault() && !check.title.is_empty() && !check.idle.is_empty(), "{id}");
            for part in [meaning, impact, diagnose, fix] {
                assert!(part.contains(' '), "{id}'s runbook has a gap");
            }
            for Setting { name, help, .. } in check.settings {
                assert!(help.ends_with('.') && !["hold", "enabled"].contains(name), "{id}.{name}");
            }
            let window = Policy::default().span(check, "window");
            assert!(check.observe.is_none() || window.is_some(), "{id} keeps history, and has no window");
        }
    }

    /// Two faults that explained each other would page nobody.
    #[test]
    fn causes_exist_and_form_no_circle() {
        fn walk(check: &'static Check, effects: &[&str]) {
            assert!(!effects.contains(&check.id), "{effects:?} lead back to {}", check.id);
            for id in check.explained_by {
                let cause = find(id).unwrap_or_else(|| panic!("{} names no such check: {id}", check.id));
                walk(cause, &[effects, &[check.id]].concat());
            }
        }
        checks().for_each(|check| walk(check, &[]));
    }
}
