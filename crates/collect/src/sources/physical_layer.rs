//! What ethtool says of a port's physical layer beyond the Ethernet statistics: why a link is down, and the
//! errors before and after FEC on InfiniBand.

use fabricwatch_model::ethernet::Stat;
use fabricwatch_model::health::{IpoibStatistics, LinkDownReason};
use fabricwatch_model::interface::Interface;
use fabricwatch_model::{Reading, Snapshot};
use fabricwatch_wire::{ethtool, statistics};

use super::ethtool::interface_target;
use super::interface::link_changes;
use crate::schedule::{Context, Period, Source, Target};
use crate::{Reader, query};

fn target(snapshot: &Snapshot, context: &Context, name: &str) -> Option<Target<u64>> {
    let target = interface_target(snapshot, context, name, context.options.roce.ethtool, link_changes)?;
    Some(target.quiet_if(true))
}

#[derive(Default)]
pub struct LinkDownReasonSource;

impl Source for LinkDownReasonSource {
    type Data = LinkDownReason;
    type Trigger = u64;
    const NAME: &'static str = "link_down_reason";
    const PERIOD: Period = Period::Slow;
    const OPTIONAL: bool = true;

    /// Only an interface that is turned on and has no carrier has a reason.
    fn targets(snapshot: &Snapshot, context: &Context) -> Vec<Target<u64>> {
        let has_no_carrier = |interface: &Interface| interface.carrier.value() == Some(false);
        let cables = snapshot.cables().into_keys();
        let down = cables.filter(|name| snapshot.interface(name).is_some_and(has_no_carrier));
        down.filter_map(|name| target(snapshot, context, name)).collect()
    }

    fn read(&mut self, reader: &mut Reader, name: &str, _: &u64) -> Reading<LinkDownReason> {
        query::LINK_STATE
            .reading(ethtool::link_down_reason(reader, name))
            .and_then(|reason| reason.map_or(Reading::absent("the driver gives no reason"), Reading::Present))
    }
}

#[derive(Default)]
pub struct IpoibStatisticsSource {
    names: statistics::Names,
    /// Only mlx5 is known to have them. Other drivers are not asked again while this cache lasts.
    has_no_fec_counters: bool,
}

impl Source for IpoibStatisticsSource {
    type Data = IpoibStatistics;
    type Trigger = u64;
    const NAME: &'static str = "ipoib_statistics";
    const PERIOD: Period = Period::Slow;
    const OPTIONAL: bool = true;

    fn targets(snapshot: &Snapshot, context: &Context) -> Vec<Target<u64>> {
        let ports = snapshot.ports().filter(|view| view.port.has_link());
        ports.filter_map(|view| target(snapshot, context, snapshot.first_ipoib_interface(view)?)).collect()
    }

    fn read(&mut self, reader: &mut Reader, name: &str, _: &u64) -> Reading<IpoibStatistics> {
        const NONE: &str = "the driver has no FEC counters";
        if self.has_no_fec_counters {
            return Reading::absent(NONE);
        }
        query::STATISTICS.reading(self.names.read(reader, name)).and_then(|found| {
            self.has_no_fec_counters =
                found.get(Stat::SymbolErrors).or(found.get(Stat::CorrectedBits)).is_none();
            if self.has_no_fec_counters {
                Reading::absent(NONE)
            } else {
                Reading::Present(IpoibStatistics(found))
            }
        })
    }
}
