//! The host's name, kernel, boot and uptime.

use std::time::Duration;

use fabricwatch_model::report::HostIdentity;
use fabricwatch_model::snapshot::HostFacts;
use fabricwatch_model::{Reading, Snapshot};

use crate::Reader;
use crate::schedule::{Context, Period, Source, Target};

/// Marks a capture of a simulated host.
pub const SIMULATED: &str = "/fabricwatch/simulated";
const KERNEL: &str = "/proc/sys/kernel";

#[derive(Default)]
pub struct HostSource;

impl Source for HostSource {
    type Data = HostFacts;
    type Trigger = ();
    const NAME: &'static str = "host";
    const PERIOD: Period = Period::Fast;
    const WAITS_FOR: &'static str = "the kernel";

    fn targets(_: &Snapshot, _: &Context) -> Vec<Target<()>> {
        Target::host(())
    }

    fn read(&mut self, reader: &mut Reader, _: &str, (): &()) -> Reading<HostFacts> {
        let identity = host_identity(reader);
        let boot_id = reader.text(KERNEL, "random/boot_id").ok();
        Reading::Present(HostFacts { identity, uptime: uptime(reader), boot_id })
    }

    fn attach(snapshot: &mut Snapshot, _: &Context) {
        let facts = snapshot.samples.read::<HostFacts>("").ok().cloned().unwrap_or_default();
        snapshot.host = facts.identity;
        snapshot.uptime = facts.uptime;
        snapshot.boot_id = facts.boot_id;
    }
}

pub fn host_identity(reader: &mut Reader) -> HostIdentity {
    HostIdentity {
        name: reader.text(KERNEL, "hostname").ok().unwrap_or_else(|| "unnamed".into()),
        kernel: reader.text(KERNEL, "osrelease").ok(),
        simulated: reader.host().is_simulated() || reader.exists(SIMULATED),
    }
}

pub fn uptime(reader: &mut Reader) -> Option<Duration> {
    let seconds = |text: &str| Duration::try_from_secs_f64(text.split(' ').next()?.parse().ok()?).ok();
    reader.parse("/proc", "uptime", seconds).ok()
}
