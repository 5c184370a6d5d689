//! Remembers which GIDs were at the GID index that ceph.conf names.

use std::collections::BTreeMap;
use std::net::Ipv6Addr;

use fabricwatch_model::Snapshot;
use fabricwatch_model::declared::CephRdma;
use fabricwatch_model::device::Gid;
use serde::{Deserialize, Serialize};

use super::{device_name, gid_index, port, port_number, settings};
use crate::baseline::Facts;
use crate::families::roce::gids;

const MAX_HOLDERS: usize = 8;

/// The GIDs with an IP address that were seen at each index, oldest first, by `DEVICE/PORT#INDEX`.
///
/// We assume that Ceph should use the oldest one that the port still has. So a host with a new address needs no
/// `accept`, and we notice when an address returns to find its index taken.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct CephBaseline(BTreeMap<String, Vec<(Ipv6Addr, Option<u8>)>>);

fn key(snapshot: &Snapshot, ceph: &CephRdma) -> Option<String> {
    Some(format!("{}/{}#{}", device_name(snapshot, ceph)?, port_number(ceph), gid_index(ceph)))
}

impl CephBaseline {
    pub(crate) fn observe(&mut self, snapshot: &Snapshot) {
        let pinned = settings(snapshot).iter().filter_map(|ceph| Some((key(snapshot, ceph)?, ceph)));
        let pinned = BTreeMap::from_iter(pinned);
        // If ceph.conf names no index, the file may just be unreadable for now, so forget nothing.
        if !pinned.is_empty() {
            self.0.retain(|key, _| pinned.contains_key(key));
        }
        for (key, ceph) in pinned {
            let Some(table) = port(snapshot, ceph).and_then(|view| view.port.gids.get()) else { continue };
            let slot = gids::at(table, gid_index(ceph));
            let Some(slot) = slot.filter(|slot| slot.address().is_some()) else { continue };
            let holders = self.0.entry(key).or_default();
            if !holders.contains(&(slot.gid, slot.roce_version)) {
                holders.push((slot.gid, slot.roce_version));
            }
            if holders.len() > MAX_HOLDERS {
                // If the port still has them all, the newest is the least likely to be meant.
                let gone = holders
                    .iter()
                    .position(|(gid, version)| gids::best(table, Some(*gid), *version).is_none());
                holders.remove(gone.unwrap_or(MAX_HOLDERS));
            }
        }
    }

    /// `subject` is a port or its device. Returns the ports that it covers.
    pub(crate) fn accept(&mut self, subject: Option<&str>) -> Vec<String> {
        let mut matched = Vec::new();
        self.0.retain(|key, _| {
            let port = key.rsplit_once('#').map_or(key.as_str(), |(port, _)| port);
            let named = subject.is_none_or(|name| name == port || port.split('/').next() == Some(name));
            matched.extend(named.then(|| port.to_owned()));
            !named
        });
        matched
    }

    /// Restores from `old` the entries of ports whose GID table could not be read.
    pub(crate) fn keep_unseen(&mut self, old: &Self, snapshot: &Snapshot) {
        let is_read =
            |ceph: &&CephRdma| port(snapshot, ceph).is_some_and(|view| view.port.gids.get().is_some());
        let seen: Vec<_> =
            settings(snapshot).iter().filter(is_read).filter_map(|ceph| key(snapshot, ceph)).collect();
        self.0.extend(old.0.clone().into_iter().filter(|(key, _)| !seen.contains(key)));
    }

    /// Restores from `old` the entries of the ports for which `meant` is true.
    pub(crate) fn keep_ports(&mut self, old: Self, meant: impl Fn(&str) -> bool) {
        let is_meant = |key: &str| key.rsplit_once('#').is_some_and(|(port, _)| meant(port));
        self.0.retain(|key, _| !is_meant(key));
        self.0.extend(old.0.into_iter().filter(|(key, _)| is_meant(key)));
    }

    pub(crate) fn describe(&self, facts: &mut Facts) {
        for (key, holders) in &self.0 {
            let Some((port, index)) = key.rsplit_once('#') else { continue };
            let oldest = holders.first().map(|(gid, version)| match version {
                Some(version) => format!("{gid} (RoCE v{version})"),
                None => gid.to_string(),
            });
            facts.add(port, &format!("expected GID at Ceph's index {index}"), oldest, "none");
        }
    }

    pub(super) fn meant<'a>(
        &self,
        snapshot: &Snapshot,
        ceph: &CephRdma,
        table: &'a [Gid],
    ) -> Option<&'a Gid> {
        let holders = self.0.get(&key(snapshot, ceph)?)?;
        holders.iter().find_map(|(gid, version)| gids::best(table, Some(*gid), *version))
    }
}
