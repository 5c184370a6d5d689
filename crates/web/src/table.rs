//! The open connections. A full table drops one of them rather than refuse the newcomer, who may be the scrape.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use rustix::process::{Resource, getrlimit};
use tokio::sync::{Notify, watch};
use tokio::task::JoinHandle;
use tokio::time::Instant;

use crate::password::HashLock;

/// Each takes one descriptor.
pub const MAX_CONNECTIONS: usize = 256;
/// From accepting a connection to the end of its first request's header, TLS included.
const FIRST_REQUEST: Duration = Duration::from_secs(10);
/// From one request to the next, the answer included. Longer than any usual scrape interval.
const NEXT_REQUEST: Duration = Duration::from_secs(150);
/// A connection is not evicted before this age. Otherwise clients that reconnect at once could evict a good one in the
/// middle of its handshake. A full table still accepts 2,560 connections a second.
const GRACE: Duration = Duration::from_millis(100);

/// How far a connection has got. Many connections at one stage evict only each other.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Stage {
    Silent,
    /// In its handshake, or its first header.
    Asking,
    /// Waits for its password to be checked, or for its refusal.
    Waiting,
    /// Has had a request let in.
    Admitted,
    /// Is being sent a large answer.
    Reading,
}

#[derive(Clone, Copy)]
struct Progress {
    stage: Stage,
    last_active: Instant,
    deadline: Instant,
}

/// What a connection and the table know of each other.
pub struct Slot {
    pub peer: IpAddr,
    pub peer_lock: HashLock,
    opened: Instant,
    progress: watch::Sender<Progress>,
    closed: Notify,
}

impl Slot {
    pub fn request_began(&self) {
        self.reach(Stage::Waiting);
        self.progress.send_modify(|progress| progress.deadline = Instant::now() + NEXT_REQUEST);
    }

    pub fn reach(&self, stage: Stage) {
        self.progress.send_modify(|progress| {
            progress.stage = stage;
            progress.last_active = Instant::now();
        });
    }

    pub fn last_active(&self) -> Instant {
        self.progress.borrow().last_active
    }

    pub fn close(&self) {
        self.closed.notify_one();
    }

    async fn expired(&self) {
        let deadline = || self.progress.borrow().deadline;
        while deadline() > Instant::now() {
            tokio::time::sleep_until(deadline()).await;
        }
    }
}

struct Entry {
    slot: Arc<Slot>,
    task: JoinHandle<()>,
}

impl Drop for Entry {
    fn drop(&mut self) {
        self.task.abort();
    }
}

#[derive(Default)]
pub struct Table(Vec<Entry>);

impl Table {
    /// Evicts a connection if the table is full, and gives its address.
    pub async fn make_room(&mut self) -> Option<IpAddr> {
        loop {
            // Connections first take in what has arrived for them, and evicted ones give up their descriptors.
            tokio::task::yield_now().await;
            self.0.retain(|entry| !entry.task.is_finished());
            if self.0.len() < capacity(getrlimit(Resource::Nofile).current) {
                return None;
            }
            let index = self.stalest()?;
            let protected_until = self.0[index].slot.opened + GRACE;
            if protected_until <= Instant::now() {
                return Some(self.0.remove(index).slot.peer);
            }
            tokio::time::sleep_until(protected_until).await;
        }
    }

    /// Runs a new connection until it ends, is late, is evicted, or the table is dropped.
    pub fn admit<F>(&mut self, peer: IpAddr, serve: impl FnOnce(Arc<Slot>) -> F)
    where
        F: Future<Output = ()> + Send + 'static,
    {
        let now = Instant::now();
        let peer = peer.to_canonical();
        let sibling = self.0.iter().find(|entry| entry.slot.peer == peer);
        let slot = Arc::new(Slot {
            peer,
            peer_lock: sibling.map(|entry| entry.slot.peer_lock.clone()).unwrap_or_default(),
            opened: now,
            progress: watch::Sender::new(Progress {
                stage: Stage::Silent,
                last_active: now,
                deadline: now + FIRST_REQUEST,
            }),
            closed: Notify::new(),
        });
        let connection = Box::pin(serve(slot.clone()));
        let watched = slot.clone();
        let task = tokio::spawn(async move {
            tokio::select! {
                () = connection => {}
                () = watched.expired() => {}
                () = watched.closed.notified() => {}
            }
        });
        self.0.push(Entry { slot, task });
    }

    pub fn evict(&mut self) {
        if let Some(index) = self.stalest() {
            self.0.remove(index);
        }
    }

    /// The connection to evict: from the stage with the most connections, and the address with the most of those, the
    /// one that has been idle longest.
    fn stalest(&self) -> Option<usize> {
        let all = Vec::from_iter(self.0.iter().map(|entry| (entry.slot.peer, *entry.slot.progress.borrow())));
        let mut at_stage = [0_usize; Stage::Reading as usize + 1];
        let mut of_peer = HashMap::<_, usize>::new();
        for (peer, progress) in &all {
            at_stage[progress.stage as usize] += 1;
            *of_peer.entry((*peer, progress.stage)).or_default() += 1;
        }
        (0..all.len()).max_by_key(|&index| {
            let (peer, Progress { stage, last_active, .. }) = all[index];
            (at_stage[stage as usize], of_peer[&(peer, stage)], Reverse(last_active))
        })
    }
}

/// Clients get at most half of the file descriptors, so that enough are left for reading the host.
fn capacity(descriptor_limit: Option<u64>) -> usize {
    descriptor_limit.map_or(MAX_CONNECTIONS, |limit| (limit / 2).min(MAX_CONNECTIONS as u64) as usize)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_low_descriptor_limit_shrinks_the_table() {
        assert_eq!([Some(100), Some(1024), None].map(capacity), [50, MAX_CONNECTIONS, MAX_CONNECTIONS]);
    }

    #[tokio::test]
    async fn one_address_evicts_only_its_own() {
        let (scraper, flooder) = (IpAddr::from([127, 0, 0, 2]), IpAddr::from([127, 0, 0, 3]));
        let mut table = Table::default();
        for peer in std::iter::once(scraper).chain([flooder; MAX_CONNECTIONS + 5]) {
            table.make_room().await;
            table.admit(peer, |_| std::future::pending());
        }
        assert_eq!(table.0.len(), MAX_CONNECTIONS);
        assert_eq!(table.0[0].slot.peer, scraper);
    }
}
