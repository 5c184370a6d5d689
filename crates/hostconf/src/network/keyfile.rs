//! NetworkManager's connection profiles.

use std::cmp::Reverse;

use fabricwatch_model::Intent;
use fabricwatch_model::declared::{DeclaredInterface, Manager, Matcher, Profiles};

use super::{checked_mtu, is_backup, kind, mode, mtu, partition, pattern};
use crate::host::{Host, whole};
use crate::syntax::ini::{self, Dialect};
use crate::syntax::{Setting, boolean, checked, first_word, last, presence};

const DIRS: [&str; 3] = [
    "/run/NetworkManager/system-connections",
    "/etc/NetworkManager/system-connections",
    "/usr/lib/NetworkManager/system-connections",
];
const NOT_PROFILES: [&str; 6] = [".nmmeta", ".pem", ".der", ".crt", ".key", ".p12"];
const LINKS: [&str; 3] = ["infiniband", "ethernet", "802-3-ethernet"];

pub fn read(host: &mut Host, profiles: &mut Profiles) {
    let mut found = Vec::new();
    for path in host.layered(&DIRS, "") {
        if is_backup(&path) || NOT_PROFILES.iter().any(|suffix| path.ends_with(suffix)) {
            continue;
        }
        let Some(settings) = ini::load(host, &path, Dialect::Keyfile, allow) else { continue };
        // A profile that NetworkManager generated only copies the interface's state, and shows no intent.
        if settings.iter().any(|s| &*s.section == ".nmmeta" && boolean(&s.value) == Some(true)) {
            continue;
        }
        let Some(matcher) = matcher(&settings) else { continue };
        let declared = declared(&settings, &path);
        let number =
            |key| last(&settings, "connection", key).and_then(|s| s.value.parse().ok()).unwrap_or(0_i64);
        let started = declared.at_boot.as_ref().is_some_and(|boot| boot.value);
        found.push((
            Reverse((started, number("autoconnect-priority"), number("timestamp"))),
            matcher,
            declared,
        ));
    }
    found.sort_by_key(|(rank, ..)| *rank);
    for (_, matcher, declared) in found {
        profiles.push(Manager::NetworkManager, matcher, declared);
    }
}

fn allow(section: &str, key: &str, value: &str) -> Option<String> {
    match (section, key) {
        ("connection", "interface-name" | "autoconnect-priority" | "timestamp" | "type")
        | ("match", "interface-name")
        | ("infiniband", "p-key" | "parent")
        | ("vlan", "id" | "parent")
        | (".nmmeta", "nm-generated" | "external") => Some(first_word(value)),
        ("connection", "autoconnect") => Some(checked(value, boolean)),
        ("infiniband", "transport-mode") => Some(checked(value, mode)),
        (_, "mtu") if LINKS.contains(&section) => Some(checked_mtu(value)),
        (_, "mac-address") if LINKS.contains(&section) => Some(first_word(value)),
        ("ipv4" | "ipv6", _) if is_address(key) => Some(presence(value)),
        _ => None,
    }
}

fn is_address(key: &str) -> bool {
    matches!(key.trim_end_matches(|c: char| c.is_ascii_digit()), "address" | "addresses")
}

fn link<'a>(settings: &'a [Setting], key: &str) -> Option<&'a Setting> {
    LINKS.iter().find_map(|section| last(settings, section, key))
}

/// A profile is active on one device at a time, so one that fits several declares nothing about any.
fn matcher(settings: &[Setting]) -> Option<Matcher> {
    let get = |section, key| last(settings, section, key).map(|setting| setting.value.as_str());
    if let Some(name) = get("connection", "interface-name") {
        return Some(Matcher::named(name));
    }
    if let Some(key) = get("infiniband", "p-key").filter(|key| *key != "-1") {
        return Some(Matcher::named(&partition(get("infiniband", "parent")?, key)?));
    }
    if let Some(id) = get("vlan", "id") {
        return Some(Matcher::named(&format!("{}.{id}", get("vlan", "parent")?)));
    }
    if let Some(address) = link(settings, "mac-address") {
        return Some(Matcher::addressed(&address.value));
    }
    let name = get("match", "interface-name")?.trim_end_matches(';');
    Some(Matcher { names: vec![pattern(name)], ..Matcher::default() }).filter(Matcher::is_literal)
}

fn declared(settings: &[Setting], path: &str) -> DeclaredInterface {
    let autoconnect = last(settings, "connection", "autoconnect").and_then(|s| s.intent(boolean));
    DeclaredInterface {
        kind: last(settings, "connection", "type").map(|s| kind(&s.value)),
        mode: last(settings, "infiniband", "transport-mode").and_then(|s| s.intent(mode)),
        mtu: link(settings, "mtu").and_then(|s| s.intent(mtu)),
        at_boot: autoconnect.or_else(|| Some(Intent::new(true, whole(path)))),
        addressed: settings.iter().find(|s| is_address(&s.key) && !s.value.is_empty()).map(Setting::source),
    }
}
