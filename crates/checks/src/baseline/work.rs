//! Keeps the baseline from learning what it sees during maintenance.

use super::{AdapterBaseline, Baseline};
use crate::maintenance::Cover;

impl Baseline {
    /// Runs `learn`, and then undoes its changes to whatever is under maintenance. `time` is the poll's.
    ///
    /// The subnet's baseline is too large to copy at each poll, so it skips the links under maintenance by itself.
    pub(crate) fn learn_except(&mut self, cover: &Cover, time: u64, learn: impl FnOnce(&mut Self)) {
        if cover.is_empty() {
            return learn(self);
        }
        let subnet = std::mem::take(&mut self.subnet);
        let old = self.clone();
        self.subnet = subnet;
        learn(self);

        self.keep_adapters(&old, cover, time);
        let interfaces = &mut self.interfaces;
        interfaces.ipoib.retain(|port, now| {
            now.retain(|_, name| !cover.has(name));
            let before = old.interfaces.ipoib.get(port).into_iter().flatten();
            now.extend(before.filter(|(_, name)| cover.has(name)).map(|(pkey, name)| (*pkey, name.clone())));
            !now.is_empty() || old.interfaces.ipoib.contains_key(port)
        });
        interfaces.accepted.extend(old.interfaces.accepted.into_iter().filter(|name| cover.has(name)));
        interfaces.bonds.retain(|bond, _| !cover.has(bond));
        interfaces.bonds.extend(old.interfaces.bonds.into_iter().filter(|(bond, _)| cover.has(bond)));
        self.rdma_mounts.retain(|mountpoint, _| !cover.has(mountpoint));
        self.rdma_mounts.extend(old.rdma_mounts.into_iter().filter(|(mountpoint, _)| cover.has(mountpoint)));
        if cover.has("nfsd") {
            self.nfsd_rdma = old.nfsd_rdma;
        }
        self.ceph.keep_ports(old.ceph, |port| cover.has(port));
    }

    /// Restores the adapters under maintenance. Only their presence and names stay up to date, because checks find
    /// cards by those.
    fn keep_adapters(&mut self, old: &Self, cover: &Cover, time: u64) {
        let is_covered = |card: &AdapterBaseline| cover.has(card.pci.as_ref().unwrap_or(&card.name));
        let mut has_dropped_one = false;
        self.adapters.retain_mut(|now| {
            let Some(before) = now.earlier_self(&old.adapters) else {
                has_dropped_one |= is_covered(now);
                return !is_covered(now);
            };
            let mut learnt = now.ports.clone();
            if is_covered(before) {
                *now = AdapterBaseline { name: now.name.clone(), present: now.present, ..before.clone() };
            }
            for (number, earlier) in &before.ports {
                if !is_covered(before) && !cover.has(&format!("{}/{number}", now.name)) {
                    continue;
                }
                // Drop the losses of this poll, which are last and have its time. Earlier ones still expire as usual.
                let mut losses = learnt.remove(number).map(|port| port.losses).unwrap_or_default();
                let of_now = |losses: &[u64]| losses.iter().filter(|loss| **loss == time).count();
                losses.truncate(losses.len() - of_now(&losses).saturating_sub(of_now(&earlier.losses)));
                now.ports.insert(*number, super::PortBaseline { losses, ..earlier.clone() });
            }
            true
        });
        // A card whose absence was accepted may be the one that came back for the work.
        if has_dropped_one {
            let is_away = |card: &&AdapterBaseline| {
                card.earlier_self(&self.adapters).is_none_or(|now| now.guid != card.guid)
            };
            self.removed_adapters = old.removed_adapters.iter().filter(is_away).cloned().collect();
        }
    }
}

impl AdapterBaseline {
    /// The same card, or the one whose place it took.
    fn earlier_self<'a>(&self, earlier: &'a [Self]) -> Option<&'a Self> {
        let same_card = |other: &&Self| self.guid.is_some() && other.guid == self.guid;
        let same_place =
            |other: &&Self| other.pci == self.pci && (self.pci.is_some() || other.name == self.name);
        let all = || earlier.iter();
        all()
            .filter(same_card)
            .find(same_place)
            .or_else(|| all().find(same_card))
            .or_else(|| all().find(same_place))
    }
}
