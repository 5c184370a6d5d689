//! nfs-utils' configuration files, and the defaults that mount.nfs takes from nfsmount.conf.

use std::collections::BTreeSet;

use fabricwatch_model::declared::{Requests, Transport};

use crate::host::{Host, beside, escaped, normal};
use crate::syntax::ini::{self, Allow, Dialect};
use crate::syntax::{Setting, first_word};

/// The settings of `name` and `name.d`, the vendor's before those in /etc. Later ones win. `allow` must let
/// `include` through.
pub fn load(host: &mut Host, name: &str, allow: Allow) -> Vec<Setting> {
    let (mut settings, mut seen) = (Vec::new(), BTreeSet::new());
    for dir in ["/usr/etc", "/etc"] {
        for path in
            [format!("{dir}/{name}")].into_iter().chain(host.layered(&[format!("{dir}/{name}.d")], ".conf"))
        {
            settings.extend(include(host, &path, allow, 0, &mut seen));
        }
    }
    settings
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
        } else if !setting.value.is_empty() {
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

/// `Defaultproto=` only says where negotiation starts, so it declares nothing.
pub fn mount_defaults(host: &mut Host, requests: &mut Requests) {
    let allow: Allow = |_, key, value| matches!(key, "proto" | "include").then(|| first_word(value));
    for setting in load(host, "nfsmount.conf", allow) {
        let Some(transport) = setting.intent(|netid| Transport::parse(&netid.to_ascii_lowercase())) else {
            continue;
        };
        let (kind, argument) = setting.section.split_once('"').unwrap_or((&setting.section, ""));
        let argument = escaped(argument.trim_end_matches('"'));
        match kind.trim_ascii().to_ascii_lowercase().as_str() {
            "nfsmount_global_options" => requests.default = Some(transport),
            "server" => drop(requests.server_defaults.insert(argument.to_ascii_lowercase(), transport)),
            "mountpoint" => drop(requests.mountpoint_defaults.insert(normal(&argument), transport)),
            _ => {}
        }
    }
}
