//! nfs-utils' configuration files, and the defaults that mount.nfs takes from nfsmount.conf.

use std::collections::BTreeSet;

use fabricwatch_model::declared::{Requests, Transport};

use crate::host::{Host, beside, escaped, normal};
use crate::syntax::ini::{self, Allow, Dialect};
use crate::syntax::{Setting, UNKNOWN, boolean, checked};

/// The settings of `name` and `name.d`, the vendor's before those in /etc. Later ones win. `allow` must let
/// `include` through.
pub fn load(host: &mut Host, name: &str, allow: Allow) -> Vec<Setting> {
    let (mut settings, mut seen) = (Vec::new(), BTreeSet::new());
    for dir in ["/usr/etc", "/etc"] {
        let mut drop_ins = host.layered(&[format!("{dir}/{name}.d")], ".conf");
        drop_ins.sort_by_cached_key(|path| version_order(path));
        for path in [format!("{dir}/{name}")].into_iter().chain(drop_ins) {
            settings.extend(include(host, &path, allow, 0, &mut seen));
        }
    }
    settings
}

/// As versionsort(3), which puts `9-a.conf` before `10-a.conf`. A number with a leading zero sorts as text.
fn version_order(name: &str) -> Vec<(u8, usize, Vec<u8>)> {
    let runs = name.as_bytes().chunk_by(|a, b| a.is_ascii_digit() && b.is_ascii_digit());
    runs.map(|run| {
        if matches!(run[0], b'1'..=b'9') { (b'1', run.len(), run.into()) } else { (run[0], 0, run.into()) }
    })
    .collect()
}

fn include(
    host: &mut Host,
    path: &str,
    allow: Allow,
    depth: usize,
    seen: &mut BTreeSet<String>,
) -> Vec<Setting> {
    let mut settings = Vec::new();
    if !host.may_include(path, depth, seen) {
        return settings;
    }
    for setting in ini::load(host, path, Dialect::Nfs, allow).unwrap_or_default() {
        if setting.key != "include" {
            settings.push(setting);
        } else if !["", UNKNOWN].contains(&setting.value.as_str()) {
            // A leading dash makes the file optional. The file starts out in the section that includes it.
            let target = beside(path, &escaped(setting.value.trim_start_matches('-')));
            settings.extend(include(host, &target, allow, depth + 1, seen).into_iter().map(|inner| {
                Setting {
                    section: if inner.section.is_empty() { setting.section.clone() } else { inner.section },
                    ..inner
                }
            }));
        }
    }
    settings
}

fn netid(word: &str) -> Option<Transport> {
    Transport::parse(&word.to_ascii_lowercase())
}

/// `Defaultproto=` only says where negotiation starts, so it declares nothing.
pub fn mount_defaults(host: &mut Host, requests: &mut Requests) {
    let allow: Allow = |_, key, value| match key {
        "include" => Some(value.to_owned()),
        "proto" => Some(checked(value, netid)),
        "rdma" | "tcp" | "udp" => Some(checked(value, boolean)),
        _ => None,
    };
    for setting in load(host, "nfsmount.conf", allow) {
        // `Rdma=True` stands for the bare option.
        let bare = |word: &str| netid(&setting.key).filter(|_| word.eq_ignore_ascii_case("true"));
        let Some(transport) = setting.intent(|word| netid(word).or_else(|| bare(word))) else { continue };
        let (kind, argument) = setting.section.split_once('"').unwrap_or((&setting.section, ""));
        let argument = escaped(argument.trim_end_matches('"')).to_ascii_lowercase();
        match kind.trim_ascii().to_ascii_lowercase().as_str() {
            "nfsmount_global_options" => requests.default = Some(transport),
            "server" => drop(requests.server_defaults.insert(argument, transport)),
            "mountpoint" => drop(requests.mountpoint_defaults.insert(normal(&argument), transport)),
            _ => {}
        }
    }
}
