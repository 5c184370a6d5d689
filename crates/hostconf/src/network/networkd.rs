//! systemd-networkd's `.network` and `.netdev` files.

use fabricwatch_model::Intent;
use fabricwatch_model::declared::{DeclaredInterface, Manager, Matcher, Profiles};

use super::{mode, pattern};
use crate::host::{Host, whole};
use crate::syntax::{Setting, boolean, checked, first_word, last, presence};
use crate::systemd::SearchPath;

const DIRS: [&str; 4] =
    ["/etc/systemd/network", "/run/systemd/network", "/usr/lib/systemd/network", "/lib/systemd/network"];
/// Conditions in `[Match]` that a name and an address cannot decide.
const UNDECIDED: [&str; 13] = [
    "Path",
    "Kind",
    "Property",
    "WLANInterfaceType",
    "SSID",
    "BSSID",
    "Host",
    "Virtualization",
    "KernelCommandLine",
    "KernelVersion",
    "Credential",
    "Architecture",
    "Firmware",
];

pub fn read(host: &mut Host, profiles: &mut Profiles) {
    let search = SearchPath::new(host, &DIRS);
    for name in search.names(".network") {
        let Some(settings) = search.load(host, name, allow) else { continue };
        let Some((matcher, certain)) = matcher(&settings) else { continue };
        let unmanaged = last(&settings, "Link", "Unmanaged").and_then(|s| boolean(&s.value)) == Some(true);
        // A file that may or may not match declares nothing, and still hides the files after it.
        let path = search.paths(name).next().filter(|_| certain && !unmanaged);
        profiles.push(
            Manager::Networkd,
            matcher,
            path.map(|path| declared(&settings, &path)).unwrap_or_default(),
        );
    }
    for name in search.names(".netdev") {
        let Some(settings) = search.load(host, name, allow) else { continue };
        let Some(device) = last(&settings, "NetDev", "Name") else { continue };
        profiles.push(Manager::NetworkdDevice, Matcher::named(&device.value), link(&settings, "NetDev"));
    }
}

fn allow(section: &str, key: &str, value: &str) -> Option<String> {
    match (section, key) {
        ("Match", "Name" | "MACAddress" | "PermanentMACAddress" | "Type" | "Driver") => {
            Some(value.split('#').next().unwrap_or_default().to_owned())
        }
        ("Match", _) if UNDECIDED.contains(&key) => Some(presence(value)),
        ("Link", "ActivationPolicy") | ("NetDev", "Name") => Some(first_word(value)),
        ("Link", "Unmanaged") => Some(checked(value, boolean)),
        ("Link" | "NetDev", "MTUBytes") => Some(checked(value, size)),
        ("IPoIB", "Mode") => Some(checked(value, mode)),
        ("Network" | "Address", "Address") => Some(presence(value)),
        _ => None,
    }
}

/// The words of a list in `[Match]`: those wanted, and those of lines that start with `!`. An empty
/// assignment clears the list.
fn list<'a>(settings: &'a [Setting], key: &str) -> (Vec<&'a str>, Vec<&'a str>) {
    let (mut wanted, mut unwanted) = (Vec::new(), Vec::new());
    let words = |text: &'a str| text.split_ascii_whitespace().map(|word| word.trim_matches(['"', '\'']));
    for setting in settings.iter().filter(|setting| setting.is("Match", key)) {
        match setting.value.strip_prefix('!') {
            Some(rest) => unwanted.extend(words(rest)),
            None if setting.value.is_empty() => (wanted, unwanted) = (Vec::new(), Vec::new()),
            None => wanted.extend(words(&setting.value)),
        }
    }
    (wanted, unwanted)
}

/// Whom the file can match, and whether it certainly does. None if it is for no Ethernet or IPoIB link.
fn matcher(settings: &[Setting]) -> Option<(Matcher, bool)> {
    // networkd ignores a file without conditions.
    settings.iter().find(|setting| &*setting.section == "Match" && !setting.value.is_empty())?;
    let (names, except_names) = list(settings, "Name");
    let (types, except_types) = list(settings, "Type");
    let fits = |kind: &str| {
        let listed = |globs: &[&str]| globs.iter().any(|glob| pattern(glob).matches(kind));
        (types.is_empty() || listed(&types)) && !listed(&except_types)
    };
    let mut certain = UNDECIDED.iter().all(|key| last(settings, "Match", key).is_none());
    let mut ipoib = match (fits("infiniband"), fits("ether")) {
        (true, true) => None,
        (false, false) if ["bond", "vlan", "bridge"].into_iter().any(fits) => {
            certain = false;
            None
        }
        (false, false) => return None,
        (infiniband, _) => Some(infiniband),
    };
    match list(settings, "Driver") {
        (drivers, _) if drivers == ["ib_ipoib"] => ipoib = Some(true),
        (drivers, except) => certain &= drivers.is_empty() && except.is_empty(),
    }
    let addresses = ["MACAddress", "PermanentMACAddress"].into_iter().flat_map(|key| list(settings, key).0);
    let matcher = Matcher {
        names: names.into_iter().map(pattern).collect(),
        except_names: except_names.into_iter().map(pattern).collect(),
        addresses: addresses.map(str::to_owned).collect(),
        ipoib,
    };
    // A file that singles out an interface is meant for it, whatever else it tests.
    let certain = certain || matcher.is_literal() || !matcher.addresses.is_empty();
    Some((matcher, certain))
}

fn size(word: &str) -> Option<u32> {
    let (digits, unit) = word.strip_suffix('K').map_or((word, 1), |digits| (digits, 1024));
    digits.parse::<u32>().ok()?.checked_mul(unit)
}

fn link(settings: &[Setting], section: &str) -> DeclaredInterface {
    DeclaredInterface {
        mode: last(settings, "IPoIB", "Mode").and_then(|s| s.intent(mode)),
        mtu: last(settings, section, "MTUBytes").and_then(|s| s.intent(size)).filter(|mtu| mtu.value > 0),
        ..DeclaredInterface::default()
    }
}

fn declared(settings: &[Setting], path: &str) -> DeclaredInterface {
    let starts = |policy: &str| Some(!matches!(policy, "manual" | "down" | "always-down"));
    let policy = last(settings, "Link", "ActivationPolicy").and_then(|s| s.intent(starts));
    let address = settings.iter().rfind(|s| s.key == "Address").filter(|s| !s.value.is_empty());
    DeclaredInterface {
        at_boot: policy.or_else(|| Some(Intent::new(true, whole(path)))),
        addressed: address.map(Setting::source),
        ..link(settings, "Link")
    }
}
