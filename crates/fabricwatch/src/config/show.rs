//! `config show`: each setting that is in force, and where it comes from. Defaults and secrets are comments, so
//! that the output means what the files mean, less their secrets.

use std::collections::BTreeMap;
use std::fmt::Write;

use fabricwatch_model::text;
use toml::{Table, Value};

use super::File;
use super::layers::are_tables;
use super::secrets::is_secret;
use super::syntax::one_line;
use crate::cli::Global;

const DEFAULT: &str = "default";

/// Where a table comes from, and the table.
type Layer<'a> = (&'a str, &'a Table);

pub fn in_force(files: &[File], flags: &Global) -> String {
    let mut out = String::from("# The settings in effect. Defaults and secrets are commented out.\n");
    if files.is_empty() {
        out += "# There is no configuration file.\n";
    }
    for file in files {
        let _ = writeln!(out, "# Read {}", file.name);
    }
    for (flag, regex) in [("include", &flags.include), ("exclude", &flags.exclude)] {
        if let Some(regex) = regex {
            let regex = text::printable(regex.as_str());
            let _ = writeln!(out, "# The flag --collector.infiniband.device-{flag}={regex} also applies.");
        }
    }
    out += "\n";

    let defaults = defaults();
    let interval =
        flags.interval.map(|span| ("interval".into(), humantime::format_duration(span).to_string().into()));
    let by_flag = Table::from_iter(interval);
    let mut layers = vec![(DEFAULT, &defaults)];
    layers.extend(files.iter().map(|file| (file.name.as_str(), &file.table)));
    layers.push(("the flag --interval", &by_flag));
    write_table(&mut out, &[], &layers);
    out
}

fn defaults() -> Table {
    let text = include_str!("defaults.toml").to_owned()
        + &fabricwatch_checks::checks().map(super::defaults_of).collect::<String>();
    text.parse().expect("the defaults are valid TOML")
}

fn write_table(out: &mut String, path: &[&str], layers: &[Layer]) {
    let mut by_key: BTreeMap<&str, Vec<(&str, &Value)>> = BTreeMap::new();
    for &(origin, table) in layers {
        table.iter().for_each(|(key, value)| by_key.entry(key).or_default().push((origin, value)));
    }
    // TOML wants a table's own values before the tables in it. What someone has set comes before mere defaults.
    let (mut values, mut set, mut untouched) = (String::new(), String::new(), String::new());
    for (key, given) in by_key {
        let path = [path, &[key]].concat();
        let (origin, last) = given[given.len() - 1];
        let lists = given.iter().filter_map(|(origin, value)| Some((*origin, value.as_array()?)));
        if last.is_table() {
            let tables = given.iter().filter_map(|(origin, value)| Some((*origin, value.as_table()?)));
            let section = if origin == DEFAULT { &mut untouched } else { &mut set };
            write_table(section, &path, &Vec::from_iter(tables));
        } else if is_secret(&path) {
            let _ = writeln!(values, "#{key} = (hidden)  # {origin}");
        } else if lists.clone().any(|(_, items)| are_tables(items)) {
            for (origin, items) in lists {
                items.iter().for_each(|entry| write_entry(&mut set, &path, origin, entry));
            }
        } else {
            let mark = if origin == DEFAULT { "#" } else { "" };
            let _ = writeln!(values, "{mark}{key} = {}  # {origin}", one_line(last));
        }
    }
    if !path.is_empty() && !values.is_empty() {
        let _ = writeln!(out, "\n[{}]", path.join("."));
    }
    out.extend([values, set, untouched]);
}

fn write_entry(out: &mut String, path: &[&str], origin: &str, entry: &Value) {
    let _ = writeln!(out, "\n[[{}]]  # {origin}", path.join("."));
    for (key, value) in entry.as_table().into_iter().flatten() {
        let _ = writeln!(out, "{key} = {}", one_line(value));
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::config::Config;

    #[test]
    fn the_listed_defaults_are_the_real_ones() {
        let listed = Config::parse("defaults", defaults().to_string().as_bytes()).unwrap();
        let real = Config::default();
        assert!(listed.subnet == real.subnet);
        assert_eq!(format!("{:?}", listed.devices), format!("{:?}", real.devices));
        assert_eq!(format!("{:?}", listed.roce), format!("{:?}", real.roce));
        assert_eq!(format!("{:?}", listed.probe), format!("{:?}", real.probe));
        assert_eq!(listed.interval, Some(crate::setup::DEFAULT_INTERVAL));
    }
}
