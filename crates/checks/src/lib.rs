//! From snapshots, history and intent to findings. Nothing here performs I/O or reads a clock.

pub mod baseline;
mod check;
mod context;
mod engine;
mod families;
mod family;
pub mod fleet;
mod history;
pub mod maintenance;
pub mod policy;
mod port_key;
mod prelude;
mod recent_errors;
mod remedy;
mod subject;
mod verdict;
mod verdicts;

pub use baseline::Baseline;
#[doc(hidden)]
pub use baseline::Baseline as Memory;
pub use check::{About, Check, Runbook, Setting, Value};
pub use engine::{Amendment, Engine, Mode, Outcome, Refusal, SavedHistory, Timeline, may_be_booting};
pub use families::{FAMILIES, config, sources, subnet, switches};
pub use family::Family;
pub use policy::Policy;

/// The names under which release 0.1.0 offered the baseline, for programs that embed it.
#[doc(hidden)]
pub mod memory {
    pub use crate::baseline::{
        AdapterBaseline as AdapterMemory, Baseline as Memory, PortBaseline as PortMemory,
    };
}

/// What the configuration can expect of a RoCE port.
pub mod roce {
    /// Its name in release 0.1.0.
    #[doc(hidden)]
    pub use crate::baseline::CephBaseline as Memory;
    pub use crate::families::roce::*;
}

pub fn checks() -> impl Iterator<Item = &'static Check> {
    FAMILIES.iter().flat_map(|family| family.checks.iter().copied())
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
            assert!(check.severity.is_fault() && !check.title.is_empty(), "{id}");
            for part in [meaning, impact, diagnose, fix] {
                assert!(part.contains(' '), "{id}'s runbook has a gap");
            }
            for Setting { name, help, .. } in check.settings {
                assert!(
                    help.ends_with('.') && !["hold", "enabled", "severity", "subject", "for"].contains(name),
                    "{id}.{name}"
                );
            }
            let window = Policy::default().span(check, "window");
            assert!(check.observe.is_none() || window.is_some(), "{id} keeps history, and has no window");
        }
    }

    #[test]
    fn the_engine_names_no_family_and_no_check_and_reads_no_evidence() {
        let root = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
        let entries = |dir| std::fs::read_dir(root.join(dir)).unwrap().map(|entry| entry.unwrap().path());
        let families = entries("families").filter(|path| path.is_dir());
        let modules = families.map(|path| format!("{}::", path.file_name().unwrap().to_str().unwrap()));
        let mut banned: Vec<_> = modules.chain(checks().map(|check| check.id.to_owned())).collect();
        banned.extend(["families::", ".evidence", ".fact("].map(String::from));
        // "links" is also an ordinary word.
        banned.extend(
            FAMILIES.iter().map(|family| family.title.to_lowercase()).filter(|title| title != "links"),
        );
        for file in entries("engine") {
            let text = std::fs::read_to_string(&file).unwrap().to_lowercase().replace("proce", "");
            let named: Vec<_> = banned.iter().filter(|name| text.contains(*name)).collect();
            assert!(named.is_empty(), "{} names {named:?}", file.display());
        }
    }

    #[test]
    fn imports_between_families_form_no_circle() {
        let root = format!("{}/src/families", env!("CARGO_MANIFEST_DIR"));
        let files = |pattern: &str| glob::glob(&format!("{root}/{pattern}")).unwrap().map(Result::unwrap);
        let names =
            Vec::from_iter(files("*").map(|path| path.file_stem().unwrap().to_str().unwrap().to_owned()));
        let mut imports = std::collections::BTreeSet::new();
        for file in files("**/*.rs").filter(|file| !file.ends_with("families/mod.rs")) {
            let module = file.strip_prefix(&root).unwrap().with_extension("");
            let module = Vec::from_iter(module.iter().filter(|part| *part != "mod"));
            let family = names.iter().find(|name| module[0] == name.as_str()).unwrap();
            // Enough `super::` to leave the family is another way to write `families::`.
            let text = std::fs::read_to_string(&file)
                .unwrap()
                .replace(&"super::".repeat(module.len()), "families::");
            assert!(!text.contains("families::{"), "{}: import each family by its own path", file.display());
            for path in text.split("families::").skip(1) {
                let first = path.split(|c: char| !c.is_alphanumeric() && c != '_').next().unwrap();
                imports.extend(
                    names.iter().find(|name| *name == first && *name != family).map(|to| (family, to)),
                );
            }
        }
        assert!(imports.iter().any(|(from, to)| *from == "switches" && *to == "subnet"), "{imports:?}");
        // An import of a family that itself imports nothing is part of no circle.
        while let Some(&import) = imports.iter().find(|(_, to)| !imports.iter().any(|(from, _)| from == to)) {
            imports.remove(&import);
        }
        assert!(imports.is_empty(), "these imports form a circle, or lead into one: {imports:?}");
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
