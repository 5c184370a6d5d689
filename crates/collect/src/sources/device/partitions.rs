//! The partitions that the subnet manager has put an InfiniBand port into: `ports/N/pkeys`.

use std::collections::BTreeMap;

use fabricwatch_model::device::Partitions;
use fabricwatch_model::view::PortView;
use fabricwatch_model::{Reading, Snapshot};

use super::{CLASS, responsive};
use crate::Reader;
use crate::schedule::{Context, Period, Source, Target};

const TABLE_SIZE: u32 = 128;
/// Each entry can cost a firmware command, and nearly all are empty. A subnet manager fills the table from its
/// start, and leaves a gap only where a partition was removed. So the whole table is read only when the cache has
/// been dropped. In between, the search ends this many entries after the last one that was in use.
const LONGEST_GAP: u32 = 8;
/// The highest bit tells a full member from a limited one. An entry with no other bit is empty.
const PARTITION_BITS: u16 = 0x7fff;

#[derive(Default)]
pub struct PartitionSource {
    /// How many entries of each port's table are worth reading.
    lengths: BTreeMap<u32, u32>,
}

impl Source for PartitionSource {
    type Data = Partitions;
    /// The device's generation, and its active ports. Any other port still has the table of its last link.
    type Trigger = (u64, Vec<u32>);
    const NAME: &'static str = "partitions";
    const PERIOD: Period = Period::Slow;
    const OPTIONAL: bool = true;

    fn targets(snapshot: &Snapshot, _: &Context) -> Vec<Target<Self::Trigger>> {
        let has_table = |view: &PortView| view.is_physical() && view.is_infiniband() && view.port.is_active();
        let targets = responsive(snapshot).filter_map(|device| {
            let ports =
                Vec::from_iter(snapshot.ports_of(device).filter(has_table).map(|view| view.port.number));
            (!ports.is_empty())
                .then(|| Target::new(&device.name, (device.location.generation, ports)).quiet_if(true))
        });
        targets.collect()
    }

    fn read(&mut self, reader: &mut Reader, device: &str, (_, ports): &Self::Trigger) -> Reading<Partitions> {
        let mut partitions = Partitions::default();
        for port in ports {
            let length = self.lengths.entry(*port).or_insert(TABLE_SIZE);
            match keys(reader, &format!("{CLASS}/{device}/ports/{port}/pkeys"), length) {
                Reading::Present(keys) => _ = partitions.0.insert(*port, keys),
                Reading::Absent(_) => {}
                Reading::Failed(reason) => return Reading::failed(format!("partition key {reason}")),
            }
        }
        if partitions.0.is_empty() {
            return Reading::absent("the device shows no partition keys");
        }
        Reading::Present(partitions)
    }
}

/// If one entry cannot be read, the whole reading fails. A partial table would look like a missing partition.
fn keys(reader: &mut Reader, dir: &str, length: &mut u32) -> Reading<Vec<u16>> {
    let (mut keys, mut worth_reading) = (Vec::new(), LONGEST_GAP);
    for index in 0..TABLE_SIZE {
        if index >= worth_reading.max(*length) {
            break;
        }
        match reader.hex::<u16>(dir, &index.to_string()) {
            Reading::Present(key) if key & PARTITION_BITS == 0 => {}
            Reading::Present(key) => {
                keys.push(key);
                worth_reading = index + 1 + LONGEST_GAP;
            }
            Reading::Absent(_) if index > 0 => break,
            unread => return unread.map(|_| Vec::new()),
        }
    }
    *length = worth_reading;
    keys.sort_unstable();
    keys.dedup();
    Reading::Present(keys)
}
