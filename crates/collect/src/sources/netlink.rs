//! Whether netlink, ethtool and verbs can be asked at all. A plain copy of sysfs holds none of their replies,
//! which is said here once, and not by each of their sources for each device.

use fabricwatch_model::{Reading, Snapshot};
use fabricwatch_wire::REPLIES;

use super::inventory;
use crate::schedule::{Context, Period, Source, Target};
use crate::{Reader, query};

#[derive(Default)]
pub struct NetlinkSource;

pub struct RepliesRecorded;

impl Source for NetlinkSource {
    type Data = RepliesRecorded;
    type Trigger = ();
    const NAME: &'static str = "netlink";
    const PERIOD: Period = Period::Slow;
    const WAITS_FOR: &'static str = "the kernel";

    fn targets(snapshot: &Snapshot, context: &Context) -> Vec<Target<()>> {
        if context.host.is_kernel() {
            return Vec::new();
        }
        vec![Target::new("", ()).quiet_if(inventory::listed(snapshot).is_empty())]
    }

    fn read(&mut self, reader: &mut Reader, _: &str, (): &()) -> Reading<RepliesRecorded> {
        if reader.exists(REPLIES) {
            Reading::Present(RepliesRecorded)
        } else {
            Reading::absent(query::NOT_RECORDED)
        }
    }
}

/// `trigger`, if requests can be answered on this host.
pub fn if_answered<T>(snapshot: &Snapshot, context: &Context, trigger: T) -> Reading<T> {
    if context.host.is_kernel() {
        return Reading::Present(trigger);
    }
    snapshot.samples.read::<RepliesRecorded>("").map(|_| trigger)
}
