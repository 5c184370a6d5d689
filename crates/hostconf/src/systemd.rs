//! systemd's search path: layered folders, masks and drop-ins. Units and networkd's files share it.

use std::collections::BTreeMap;

use crate::host::Host;
use crate::syntax::Setting;
use crate::syntax::ini::{self, Allow, Dialect};

/// systemd refuses a longer name.
const MAX_NAME: usize = 255;

/// The entries of a search path: for each name, the folders that hold it, strongest first.
pub struct SearchPath(BTreeMap<String, Vec<&'static str>>);

impl SearchPath {
    pub fn new(host: &mut Host, dirs: &[&'static str]) -> Self {
        let mut entries = BTreeMap::<_, Vec<_>>::new();
        for dir in dirs {
            for name in host.list(dir).into_iter().filter(|name| !name.starts_with('.')) {
                entries.entry(name).or_default().push(*dir);
            }
        }
        Self(entries)
    }

    pub fn names<'a>(&'a self, suffix: &'a str) -> impl Iterator<Item = &'a str> {
        self.0.keys().map(String::as_str).filter(move |name| name.ends_with(suffix))
    }

    pub fn paths(&self, name: &str) -> impl Iterator<Item = String> {
        self.0.get(name).into_iter().flatten().map(move |dir| format!("{dir}/{name}"))
    }

    /// A file's settings followed by those of its drop-ins. None if it is masked or cannot be read.
    pub fn load(&self, host: &mut Host, name: &str, allow: Allow) -> Option<Vec<Setting>> {
        let mut settings = ini::load(host, &self.paths(name).next()?, Dialect::Systemd, allow)?;
        settings.extend(self.drop_ins(host, name, allow));
        Some(settings)
    }

    /// For `a-b.mount`, these are in `a-b.mount.d`, `a-.mount.d` and `mount.d`.
    pub fn drop_ins(&self, host: &mut Host, name: &str, allow: Allow) -> Vec<Setting> {
        if name.len() > MAX_NAME {
            return Vec::new();
        }
        let (stem, kind) = name.rsplit_once('.').unwrap_or((name, ""));
        let prefixes = stem.rmatch_indices('-').map(|(dash, _)| format!("{}.{kind}.d", &stem[..=dash]));
        let names: Vec<_> =
            [format!("{name}.d")].into_iter().chain(prefixes).chain([format!("{kind}.d")]).collect();
        let dirs: Vec<_> = names.iter().flat_map(|name| self.paths(name)).collect();
        let paths = host.layered(&dirs, ".conf");
        paths.iter().filter_map(|path| ini::load(host, path, Dialect::Systemd, allow)).flatten().collect()
    }
}
