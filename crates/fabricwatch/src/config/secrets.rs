//! The settings that must reach no capture, digest or terminal.

/// Each as its table and its key.
const SECRETS: [(&str, &str); 2] = [("subnet", "m_key"), ("subnet", "vs_key")];

/// Whether the value at the end of these keys must be hidden. It is asked of values that are no tables.
pub fn is_secret(path: &[&str]) -> bool {
    // serde also accepts a table written as a list of its values. A secret has no key there, so hide the whole list.
    SECRETS.iter().any(|&(table, key)| path == [table, key] || path == [table])
}

pub fn remove(mut root: toml::Table) -> toml::Table {
    root.retain(|name, value| match value {
        toml::Value::Table(table) => {
            table.retain(|key, _| !is_secret(&[name, key]));
            true
        }
        _ => !is_secret(&[name]),
    });
    root
}
