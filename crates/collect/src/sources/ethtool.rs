//! The statistics and settings of the Ethernet interfaces whose cables carry RDMA.

use fabricwatch_model::ethernet::{Settings, Statistics};
use fabricwatch_model::interface::Interface;
use fabricwatch_model::{Reading, ReasonKind, Snapshot};
use fabricwatch_wire::{dcb, ethtool, statistics};

use super::{interface, netlink};
use crate::schedule::{Context, Period, Source, Target, fingerprint};
use crate::{Reader, query};

/// Each interface with a cable under an Ethernet port, unless `turned_on` is false.
pub fn cable_targets<T>(
    snapshot: &Snapshot,
    context: &Context,
    turned_on: bool,
    trigger: fn(&Interface) -> T,
) -> Vec<Target<T>> {
    let cables = snapshot.cables().into_keys();
    cables.filter_map(|name| interface_target(snapshot, context, name, turned_on, trigger)).collect()
}

/// One interface that ethtool is to ask about. None if it was not read.
pub fn interface_target<T>(
    snapshot: &Snapshot,
    context: &Context,
    name: &str,
    turned_on: bool,
    trigger: fn(&Interface) -> T,
) -> Option<Target<T>> {
    let interface = snapshot.interface(name)?;
    let trigger = if snapshot.link(name).lacks_because(ReasonKind::OtherNamespace) {
        query::in_other_namespace()
    } else {
        query::if_turned_on(turned_on)
            .and_then(|()| netlink::if_answered(snapshot, context, trigger(interface)))
    };
    Some(Target::provided(name, trigger))
}

#[derive(Default)]
pub struct StatisticsSource {
    names: statistics::Names,
}

impl Source for StatisticsSource {
    type Data = Statistics;
    type Trigger = u64;
    const NAME: &'static str = "ethtool";
    const PERIOD: Period = Period::Normal;

    fn targets(snapshot: &Snapshot, context: &Context) -> Vec<Target<u64>> {
        // Read at once when frames are damaged. Otherwise a later link loss would be mistaken for their cause.
        let trigger = |interface: &Interface| {
            fingerprint((interface::link_changes(interface), interface.receive_errors))
        };
        cable_targets(snapshot, context, context.options.roce.ethtool, trigger)
    }

    fn read(&mut self, reader: &mut Reader, name: &str, _: &u64) -> Reading<Statistics> {
        query::STATISTICS.reading(self.names.read(reader, name))
    }

    fn attach(snapshot: &mut Snapshot, _: &Context) {
        interface::attach(snapshot, |netdev| &mut netdev.statistics);
    }
}

#[derive(Default)]
pub struct SettingsSource;

impl Source for SettingsSource {
    type Data = Settings;
    type Trigger = u64;
    const NAME: &'static str = "ethernet_settings";
    /// FEC's counters come with its mode, and no counter may be older than this period.
    const PERIOD: Period = Period::Normal;

    fn targets(snapshot: &Snapshot, context: &Context) -> Vec<Target<u64>> {
        cable_targets(snapshot, context, context.options.roce.ethtool, interface::link_changes)
    }

    fn read(&mut self, reader: &mut Reader, name: &str, _: &u64) -> Reading<Settings> {
        Reading::Present(Settings {
            link_modes: query::SETTING.reading(ethtool::link_modes(reader, name)),
            fec: query::SETTING.reading(ethtool::fec(reader, name)),
            pause: query::SETTING.reading(ethtool::pause(reader, name)),
            dcb: query::SETTING.reading(dcb::dcb(reader, name)),
        })
    }

    fn attach(snapshot: &mut Snapshot, _: &Context) {
        interface::attach(snapshot, |netdev| &mut netdev.settings);
    }
}
