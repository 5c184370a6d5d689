//! ceph.conf: which of Ceph's programs on this host use RDMA, and through which port.

use std::collections::{BTreeMap, BTreeSet};

use fabricwatch_model::declared::{CephRdma, DeclaredCeph};

use crate::Files;
use crate::host::Host;
use crate::room;
use crate::syntax::ini::{self, Dialect};
use crate::syntax::{Setting, UNKNOWN, checked};

const DAEMONS: [&str; 4] = ["osd", "mon", "mgr", "mds"];
const CLIENT: &str = "client";
const KEYS: [&str; 10] = [
    "ms_type",
    "ms_public_type",
    "ms_cluster_type",
    "ms_async_rdma_device_name",
    "ms_async_rdma_port_num",
    "ms_async_rdma_gid_idx",
    "ms_async_rdma_local_gid",
    "ms_async_rdma_roce_ver",
    "ms_async_rdma_cm",
    "ms_async_rdma_type",
];

pub fn ceph(files: &mut dyn Files) -> DeclaredCeph {
    let mut host = Host::new(files, room::FOR_CEPH);
    let settings = ini::load(&mut host, "/etc/ceph/ceph.conf", Dialect::Ceph, allow).unwrap_or_default();
    // Repeated sections merge, and the last duplicate wins.
    let index: BTreeMap<_, _> = settings.iter().map(|s| ((&*s.section, &*s.key), s)).collect();
    let mut groups = BTreeMap::new();
    let wanted = settings.iter().any(selects_rdma);
    for (user, confirmed) in if wanted { users(&mut host, &settings) } else { BTreeMap::new() } {
        // An empty value also hides those of the wider sections.
        let get = |key| {
            let found = [&user, kind(&user), "global"].into_iter().find_map(|name| index.get(&(name, key)));
            found.copied().filter(|setting| !setting.value.is_empty())
        };
        let [any, public, cluster, options @ ..] = KEYS.map(get);
        let public = public.or(any).filter(|s| selects_rdma(s));
        let cluster = cluster.or(any).filter(|s| selects_rdma(s) && kind(&user) == "osd");
        if public.or(cluster).is_none() {
            continue;
        }
        let group = groups.entry(options.map(|s| s.map(|s| s.line))).or_insert_with(|| rdma(options));
        group.confirmed |= confirmed;
        group.public = group.public.take().or(public.map(Setting::source));
        group.cluster = group.cluster.take().or(cluster.map(Setting::source));
        group.users.push(user);
    }
    let mut rdma: Vec<_> = groups.into_values().collect();
    rdma.sort_by_key(|group| !group.confirmed);
    DeclaredCeph { rdma, unreadable: host.finish() }
}

fn rdma(
    [device, port, gid_index, local_gid, roce_version, manager, rdma_type]: [Option<&Setting>; 7],
) -> CephRdma {
    CephRdma {
        users: Vec::new(),
        confirmed: false,
        public: None,
        cluster: None,
        device: device.and_then(|s| s.intent(name)),
        port: port.and_then(|s| s.intent(number)),
        gid_index: gid_index.and_then(|s| s.intent(number)),
        local_gid: local_gid.and_then(|s| s.intent(name)),
        roce_version: roce_version.and_then(|s| s.intent(number)),
        connection_manager: manager.and_then(|s| s.intent(boolean)),
        rdma_type: rdma_type.and_then(|s| s.intent(name)),
    }
}

/// Who may read the file on this host, and whether that is certain. One file often serves a whole cluster.
fn users(host: &mut Host, settings: &[Setting]) -> BTreeMap<String, bool> {
    let daemons = enabled(host);
    let sections = settings.iter().map(|s| &*s.section).filter(|section| is_section(section));
    let possible = sections.filter(|name| *name != "global").chain(DAEMONS).filter(|_| daemons.is_empty());
    let mut users: BTreeMap<_, _> = possible.map(|name| (name.to_owned(), false)).collect();
    users.extend(daemons.into_iter().chain([CLIENT.to_owned()]).map(|name| (name, true)));
    users
}

/// The daemons that systemd starts. Their data folders would tell too, but only to root and Ceph's own user.
fn enabled(host: &mut Host) -> BTreeSet<String> {
    let mut names = BTreeSet::new();
    for (service, kind) in DAEMONS.map(|kind| (kind, kind)).into_iter().chain([("radosgw", CLIENT)]) {
        // ceph-volume enables OSDs anew at each boot, in /run.
        for root in ["/etc", "/run"] {
            let units = host.list(&format!("{root}/systemd/system/ceph-{service}.target.wants"));
            let ids = units.iter().filter_map(|unit| unit.split_once('@')?.1.strip_suffix(".service"));
            names.extend(ids.map(|id| format!("{kind}.{id}")));
        }
    }
    names
}

fn allow(section: &str, key: &str, value: &str) -> Option<String> {
    let meant = KEYS.into_iter().find(|known| known.eq_ignore_ascii_case(&key.replace('-', "_")))?;
    Some(match meant.strip_prefix("ms_async_rdma_") {
        // Ceph silently ignores `ms-type`, `MS_TYPE`, `[Global]` and `[ global ]`.
        _ if meant != key || !is_section(section) => UNKNOWN.to_owned(),
        Some("port_num" | "gid_idx" | "roce_ver") => checked(value, number),
        Some("cm") => checked(value, boolean),
        _ => checked(value, name),
    })
}

fn kind(name: &str) -> &str {
    name.split('.').next().unwrap_or(name)
}

fn is_section(section: &str) -> bool {
    section == "global" || kind(section) == CLIENT || DAEMONS.contains(&kind(section))
}

fn selects_rdma(setting: &Setting) -> bool {
    setting.key.ends_with("_type") && setting.value.contains("rdma")
}

/// Variables such as `$host` are not expanded.
fn name(word: &str) -> Option<String> {
    word.bytes().all(|b| b.is_ascii_alphanumeric() || b"+-_.:".contains(&b)).then(|| word.to_owned())
}

fn number(word: &str) -> Option<u32> {
    word.parse().ok()
}

/// `yes` and `on` are not among Ceph's words.
fn boolean(word: &str) -> Option<bool> {
    word.to_ascii_lowercase().parse().ok().or_else(|| Some(number(word)? != 0))
}
