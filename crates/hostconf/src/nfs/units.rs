//! systemd's mount units, and what they change about the mounts in fstab.

use std::collections::BTreeSet;

use fabricwatch_model::declared::Flaw;
use fabricwatch_model::{Intent, text};

use super::options::Options;
use super::{Mount, is_export, is_nfs, resembles_nfs};
use crate::host::{Host, escaped, normal};
use crate::syntax::ini::{self, Allow, Dialect};
use crate::syntax::{Setting, UNKNOWN, first_word, last, presence};
use crate::systemd::SearchPath;

const DIRS: [&str; 5] = [
    "/run/systemd/transient",
    "/etc/systemd/system",
    "/run/systemd/system",
    "/usr/lib/systemd/system",
    "/lib/systemd/system",
];

/// The mounts of fstab and of units together. A unit in /etc or /run outranks fstab, and fstab a vendor's.
pub fn apply(host: &mut Host, fstab: Vec<Mount>) -> Vec<Mount> {
    let search = SearchPath::new(host, &DIRS);
    let mut mounts = Vec::new();
    let (mut generated, mut pulled_in) = (BTreeSet::new(), BTreeSet::new());
    for mut mount in fstab {
        let name = unit_name(&mount.mountpoint);
        if let Some(path) =
            search.paths(&name).next().filter(|path| path.starts_with("/etc/") || path.starts_with("/run/"))
        {
            if !host.is_masked(&path) {
                // The line still makes remote-fs.target pull in the unit that replaces it.
                pulled_in.extend(mount.at_boot.then(|| name.clone()));
                continue;
            }
            mount.at_boot = false;
        }
        let drop_ins = search.drop_ins(host, &name, allow);
        report_flaw(host, &drop_ins);
        amend(&mut mount, &drop_ins);
        mounts.push(mount);
        generated.insert(name);
    }

    let mut enabled = None;
    for name in search.names(".mount").filter(|name| !generated.contains(*name)) {
        let Some(settings) = search.load(host, name, allow) else { continue };
        let get = |key| last(&settings, "Mount", key);
        let options = get("Options").map(|s| Options::parse(&s.value)).unwrap_or_default();
        let mistyped = get("Type").filter(|s| s.value == UNKNOWN && options.mentions_rdma);
        let kind = if mistyped.is_some() { "nfs" } else { get("Type").map_or("", |s| &s.value) };
        if kind.is_empty() || resembles_nfs(kind) {
            report_flaw(host, &settings);
        }
        let Some(what) = get("What").filter(|what| is_nfs(kind, &what.value)) else {
            keep_no_places(host, name, &settings);
            continue;
        };
        let stem = name.strip_suffix(".mount").unwrap_or(name);
        let enabled = enabled.get_or_insert_with(|| wanted(host, &search));
        let mut mount = Mount {
            mountpoint: normal(&get("Where").map_or_else(|| unit_path(stem), |s| escaped(&s.value))),
            export: escaped(&what.value),
            option: None,
            flaw: None,
            at_boot: (enabled.contains(name) || pulled_in.contains(name))
                && !enabled.contains(&format!("{stem}.automount")),
            source: what.source(),
        };
        amend(&mut mount, &settings);
        mount.flaw = mistyped.map(|s| Intent::new(Flaw::Fields, s.source())).or(mount.flaw);
        mounts.push(mount);
    }
    mounts
}

fn allow(section: &str, key: &str, value: &str) -> Option<String> {
    match (section, key) {
        ("Mount", "What") => Some(if is_export(value) { value } else { "" }.to_owned()),
        ("Mount", "Where") => Some(value.to_owned()),
        ("Mount", "Type") => {
            let kind = first_word(value);
            Some(if resembles_nfs(&kind) && !is_nfs(&kind, "") { UNKNOWN.to_owned() } else { kind })
        }
        ("Mount", "Options") => Some(Options::parse(value).to_string()),
        ("Unit", _) if key.starts_with("Condition") && key.bytes().all(|b| b.is_ascii_alphabetic()) => {
            Some(presence(value))
        }
        _ => None,
    }
}

/// Keeps the server and path of a mount that is not NFS out of captures. Only the whole unit shows its type, so its
/// files are read again, which replaces the capture's copies.
fn keep_no_places(host: &mut Host, name: &str, settings: &[Setting]) {
    let placeless: Allow = |section, key, value| match key {
        "What" | "Where" => (section == "Mount" && value.is_empty()).then(String::new),
        _ => allow(section, key, value),
    };
    let is_own = |path: &&str| path.split('/').any(|part| part.trim_end_matches(".d") == name);
    let places = settings.iter().filter(|setting| matches!(&*setting.key, "What" | "Where"));
    let paths: BTreeSet<&str> = places.map(|setting| &*setting.path).filter(is_own).collect();
    for path in paths {
        ini::load(host, path, Dialect::Systemd, placeless);
    }
}

fn report_flaw(host: &mut Host, settings: &[Setting]) {
    let Some(setting) = last(settings, "Mount", "Options") else { return };
    let options = Options::parse(&setting.value);
    if options.misspelled || options.flaw().is_some() {
        host.report_line(&setting.path, setting.line, &setting.key);
    }
}

fn amend(mount: &mut Mount, settings: &[Setting]) {
    if let Some(what) = last(settings, "Mount", "What") {
        mount.export = escaped(&what.value);
    }
    if let Some(options) = last(settings, "Mount", "Options") {
        let parsed = Options::parse(&options.value);
        mount.option = parsed.transport(|| options.source());
        mount.flaw = parsed.flaw().map(|flaw| Intent::new(flaw, options.source()));
    }
    // A condition may rightly keep the unit from starting. An empty one clears all before it.
    if settings.iter().rfind(|setting| &*setting.section == "Unit").is_some_and(|s| !s.value.is_empty()) {
        mount.at_boot = false;
    }
}

/// The units that some target pulls in, which is what `systemctl enable` arranges.
fn wanted(host: &mut Host, search: &SearchPath) -> BTreeSet<String> {
    let names = [".target.wants", ".target.requires", ".target.upholds"]
        .into_iter()
        .flat_map(|suffix| search.names(suffix));
    names.flat_map(|name| search.paths(name)).flat_map(|dir| host.list(&dir)).collect()
}

/// As `systemd-escape --path --suffix=mount`, in the escaped form of file names.
fn unit_name(mountpoint: &str) -> String {
    let path = text::bytes(mountpoint);
    let mut name = String::new();
    for (index, &byte) in path.iter().enumerate().skip(usize::from(path.len() > 1)) {
        match byte {
            b'/' => name.push('-'),
            b'.' if index > 1 => name.push('.'),
            b'0'..=b'9' | b'a'..=b'z' | b'A'..=b'Z' | b':' | b'_' => name.push(byte.into()),
            _ => name.push_str(&format!(r"\x{byte:02x}")),
        }
    }
    escaped(&name) + ".mount"
}

/// The mount point that a unit's name stands for, which is the default of `Where=`.
fn unit_path(stem: &str) -> String {
    let stem = text::bytes(stem);
    let (mut path, mut rest) = (Vec::new(), &*stem);
    while let [first, tail @ ..] = rest {
        let hex = rest
            .strip_prefix(br"\x")
            .and_then(|hex| u8::from_str_radix(str::from_utf8(hex.get(..2)?).ok()?, 16).ok());
        path.push(hex.unwrap_or(if *first == b'-' { b'/' } else { *first }));
        rest = if hex.is_some() { &rest[4..] } else { tail };
    }
    text::name(&path)
}
