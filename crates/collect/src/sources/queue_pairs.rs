//! Queue pairs by state and by owner, with a bound on the number of series.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use fabricwatch_model::verbs::{Owner, QueuePairs};
use fabricwatch_model::{Reading, Snapshot};
use fabricwatch_wire::rdma;

use super::{device, rdma_resources};
use crate::schedule::{Context, Period, Source, Target};
use crate::{Reader, query};

const NAMED_OWNERS: usize = 16;
/// The names of this many processes are looked up, those with the most queue pairs first.
const LOOKUPS: usize = 512;

#[derive(Default)]
pub struct QueuePairSource;

impl Source for QueuePairSource {
    type Data = QueuePairs;
    /// With the most that may be listed.
    type Trigger = (u64, u64);
    const NAME: &'static str = "rdma_queue_pairs";
    const PERIOD: Period = Period::Slow;

    fn targets(snapshot: &Snapshot, context: &Context) -> Vec<Target<Self::Trigger>> {
        rdma_resources::device_targets(snapshot, context, context.options.roce.max_queue_pairs)
    }

    fn read(&mut self, reader: &mut Reader, device: &str, (_, limit): &Self::Trigger) -> Reading<QueuePairs> {
        read(reader, device, *limit)
    }

    fn attach(snapshot: &mut Snapshot, _: &Context) {
        device::attach(snapshot, |device| &mut device.queue_pairs);
    }
}

fn read(reader: &mut Reader, device: &str, limit: u64) -> Reading<QueuePairs> {
    // Counted afresh: a job may have started since the last poll.
    let listed =
        query::RDMA.reading(rdma::resources(reader, device)).and_then(|in_use| match in_use.get("qp") {
            Some(count) if *count > limit => Reading::absent(format!(
                "it has more than {limit} queue pairs: raise roce.max_queue_pairs to list them"
            )),
            _ => query::RDMA.reading(rdma::queue_pairs(reader, device)),
        });
    listed.map(|counts| {
        let mut found = QueuePairs::default();
        let mut by_owner = BTreeMap::<_, u64>::new();
        for (pair, count) in counts {
            *found.states.entry((pair.kind, pair.state)).or_default() += count;
            if let Owner::Process(pid) = pair.owner {
                found.processes.insert(pid);
            }
            *by_owner.entry(pair.owner).or_default() += count;
        }
        let other = || ("other", String::new());
        let mut by_name = BTreeMap::<_, u64>::new();
        for (rank, (owner, count)) in ranked(by_owner, |owner| matches!(owner, Owner::Module(_))) {
            let name = match owner {
                Owner::Module(name) => Some(("module", name)),
                Owner::Process(pid) if rank < LOOKUPS => {
                    reader.text(&format!("/proc/{pid}"), "comm").ok().map(|name| ("process", name))
                }
                _ => None,
            };
            *by_name.entry(name.unwrap_or_else(other)).or_default() += count;
        }
        for (rank, (name, count)) in ranked(by_name, |(kind, _)| *kind == "module") {
            *found.owners.entry(if rank < NAMED_OWNERS { name } else { other() }).or_default() += count;
        }
        found
    })
}

/// Modules, which are few, and then the rest from largest to smallest.
fn ranked<K>(counts: BTreeMap<K, u64>, is_module: fn(&K) -> bool) -> impl Iterator<Item = (usize, (K, u64))> {
    let mut counts = Vec::from_iter(counts);
    counts.sort_by_key(|(key, count)| Reverse((is_module(key), *count)));
    counts.into_iter().enumerate()
}
