//! ifcfg files, of the Red Hat family and of SUSE.

use fabricwatch_model::Intent;
use fabricwatch_model::declared::{DeclaredInterface, InterfaceKind, Manager, Matcher, Profiles};

use super::{checked_mtu, is_backup, kind, mode, mode_of, mtu, partition};
use crate::host::{Host, whole};
use crate::syntax::{Setting, boolean, checked, first_word, last, presence, shell};

const RED_HAT: &str = "/etc/sysconfig/network-scripts";
const SUSE: &str = "/etc/sysconfig/network";

pub fn read(host: &mut Host, profiles: &mut Profiles) {
    let files = [RED_HAT, SUSE].map(|dir| host.list(dir).into_iter().map(move |file| (dir, file)));
    let mut found = Vec::new();
    for (dir, file) in files.into_iter().flatten() {
        // `ifcfg-ib0:1` is an alias, which only adds an address.
        let Some(suffix) = file.strip_prefix("ifcfg-").filter(|s| !is_backup(s) && !s.contains(':')) else {
            continue;
        };
        let path = format!("{dir}/{file}");
        let Some(settings) = shell::load(host, &path, allow) else { continue };
        let matcher = if dir == SUSE { Matcher::named(suffix) } else { matcher(&settings, suffix) };
        let declared = declared(&settings, &path, dir == SUSE);
        let started = declared.at_boot.as_ref().is_some_and(|boot| boot.value);
        // Of two files for one device, prefer the one that is started, then the one named after it.
        found.push(((!started, matcher != Matcher::named(suffix)), matcher, declared));
    }
    found.sort_by_key(|(rank, ..)| *rank);
    for (_, matcher, declared) in found {
        profiles.push(Manager::Ifcfg, matcher, declared);
    }
}

fn allow(key: &str, value: &str) -> Option<String> {
    match key {
        "DEVICE" | "HWADDR" | "PHYSDEV" | "PKEY_ID" | "STARTMODE" | "TYPE" => Some(first_word(value)),
        "CONNECTED_MODE" | "ONBOOT" => Some(checked(value, boolean)),
        "BONDING_OPTS" | "BONDING_MODULE_OPTS" => Some(presence(value)),
        "IPOIB_MODE" => Some(checked(value, mode)),
        "MTU" => Some(checked_mtu(value)),
        _ => is_address(key).then(|| presence(value)),
    }
}

/// Further addresses are `IPADDR1` on Red Hat and `IPADDR_label` on SUSE.
fn is_address(key: &str) -> bool {
    key.starts_with("IPADDR") || key == "IPV6ADDR"
}

/// The name wins over HWADDR, so that the file still applies after the card was replaced.
fn matcher(settings: &[Setting], suffix: &str) -> Matcher {
    let get = |key| last(settings, "", key).map(|setting| setting.value.as_str());
    let child = get("PHYSDEV").zip(get("PKEY_ID")).and_then(|(parent, key)| partition(parent, key));
    match (get("DEVICE").filter(|name| !name.contains('$')).or(child.as_deref()), get("HWADDR")) {
        (Some(name), _) => Matcher::named(name),
        (None, Some(address)) => Matcher::addressed(address),
        (None, None) => Matcher::named(suffix),
    }
}

fn declared(settings: &[Setting], path: &str, suse: bool) -> DeclaredInterface {
    let get = |key| last(settings, "", key);
    let at_boot = if suse {
        get("STARTMODE")
            .and_then(|s| s.intent(|word| Some(!matches!(&*word.to_lowercase(), "manual" | "off"))))
    } else {
        get("ONBOOT").and_then(|s| s.intent(boolean))
    };
    let bond = get("BONDING_OPTS").or_else(|| get("BONDING_MODULE_OPTS")).map(|_| InterfaceKind::Bond);
    DeclaredInterface {
        kind: bond.or_else(|| get("TYPE").map(|s| kind(&s.value))),
        // Without either key the interface comes up in datagram mode, but nobody has asked for that.
        mode: (get("CONNECTED_MODE").and_then(|s| s.intent(|word| boolean(word).map(mode_of))))
            .or_else(|| get("IPOIB_MODE")?.intent(mode)),
        mtu: get("MTU").and_then(|s| s.intent(mtu)),
        at_boot: at_boot.or_else(|| Some(Intent::new(!suse, whole(path)))),
        addressed: settings.iter().find(|s| is_address(&s.key) && !s.value.is_empty()).map(Setting::source),
    }
}
