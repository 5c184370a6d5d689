//! What rtnetlink and ethtool say of each interface.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use fabricwatch_model::interface::Interface;
use fabricwatch_model::roce::{Link, Settings, Stat, Statistics, Transceiver};
use fabricwatch_model::{Reading, Snapshot};
use fabricwatch_wire::{dcb, ethtool, link, statistics, transceiver};
use rustix::io::Errno;

use super::paced::{Pace, Paced, TURNED_OFF, absent};
use super::{Options, ask};
use crate::Reader;
use crate::interface::CLASS;
use crate::poll::Poll;

#[derive(Default)]
pub struct Interfaces {
    watched: BTreeMap<String, Watched>,
    /// The interfaces that ethtool was asked about in this poll.
    cables: BTreeSet<String>,
}

#[derive(Default)]
struct Watched {
    link: Paced<Link>,
    /// Keeps the last count of corrected bits, and when it was read.
    statistics: Paced<Statistics, Option<(u64, Duration)>>,
    settings: Paced<Settings>,
    /// Keeps whether the last read found a module.
    transceiver: Paced<Transceiver, bool>,
    has_module: bool,
}

/// When this changes, the link has been renegotiated or set up anew.
fn epoch(interface: &Interface) -> impl std::hash::Hash + use<> {
    (interface.index, interface.up.value(), interface.carrier.value(), interface.carrier_losses.value())
}

/// A child made over netlink has no `mode` file.
fn lacks_mode(interface: &Interface) -> bool {
    interface.members.is_none() && interface.ipoib.as_ref().is_some_and(|ipoib| ipoib.mode.is_absent())
}

impl Interfaces {
    pub fn start(&mut self, poll: &Poll, snapshot: &Snapshot) {
        let mut names = BTreeSet::new();
        for view in snapshot.ports().filter(|view| view.is_physical()) {
            names.extend(snapshot.interfaces_of(view).chain(snapshot.bond_under(view).map(|(bond, _)| bond)));
            names.extend(snapshot.cables_of(view).iter().map(String::as_str));
        }
        names.extend(
            snapshot
                .ipoib()
                .filter(|view| view.interface.up.value() == Some(true) || lacks_mode(view.interface))
                .map(|view| view.name),
        );

        let mut known = std::mem::take(&mut self.watched);
        for (name, interface) in names.into_iter().filter_map(|name| Some((name, snapshot.interface(name)?)))
        {
            let watched =
                self.watched.entry(name.to_owned()).or_insert(known.remove(name).unwrap_or_default());
            let moves = interface.bond.is_some() || interface.members.is_some() || lacks_mode(interface);
            let name = name.to_owned();
            watched.link.start(poll, Pace::always_if(moves), epoch(interface), move |(), reader| {
                read_link(reader, &name)
            });
        }
        // One that cannot be read for now may have a read in flight, which must not be started twice.
        known.retain(|name, _| {
            snapshot
                .interfaces
                .get(name)
                .map_or(snapshot.devices.iter().any(|d| d.adapter.reading.is_failed()), |n| {
                    n.state.reading.is_failed()
                })
        });
        self.watched.append(&mut known);
    }

    pub fn follow_up(&mut self, poll: &mut Poll, options: &Options, snapshot: &mut Snapshot) {
        for (name, watched) in &mut self.watched {
            let link = watched.link.sample(poll, "link", name);
            let state = snapshot.interfaces.get_mut(name).map(|netdev| &mut netdev.state.reading);
            if let (Some(Reading::Present(interface)), Some(child)) =
                (state, link.get().and_then(|link| link.ipoib))
                && lacks_mode(interface)
                && let Some(ipoib) = &mut Arc::make_mut(interface).ipoib
            {
                ipoib.mode = Reading::Present(child.mode);
            }
            snapshot.roce.interfaces.entry(name.clone()).or_default().link = link;
        }

        self.cables.clear();
        for name in snapshot.ports().flat_map(|view| snapshot.cables_of(view)) {
            let Some((watched, interface)) = self.watched.get_mut(name).zip(snapshot.interface(name)) else {
                continue;
            };
            if snapshot.link(name).reason() != Some(ask::ELSEWHERE) && self.cables.insert(name.clone()) {
                watched.start_ethtool(poll, options, name, interface);
            }
        }
    }

    pub fn finish(&mut self, poll: &mut Poll, options: &Options, snapshot: &mut Snapshot) {
        for (name, sources) in &mut snapshot.roce.interfaces {
            let Some(watched) = self.watched.get_mut(name).filter(|_| self.cables.contains(name)) else {
                if sources.link.reading.reason() == Some(ask::ELSEWHERE) {
                    (sources.statistics, sources.settings, sources.transceiver) =
                        (absent(ask::ELSEWHERE), absent(ask::ELSEWHERE), absent(ask::ELSEWHERE));
                }
                continue;
            };
            (sources.statistics, sources.settings) = match options.ethtool {
                true => (
                    watched.statistics.sample(poll, "ethtool", name),
                    watched.settings.sample(poll, "ethernet_settings", name),
                ),
                false => (absent(TURNED_OFF), absent(TURNED_OFF)),
            };
            sources.transceiver = match options.transceivers {
                true => watched.transceiver.sample(poll, "transceiver", name),
                false => absent(TURNED_OFF),
            };
            watched.has_module = !sources.transceiver.reading.is_absent();
        }
    }
}

impl Watched {
    fn start_ethtool(&mut self, poll: &Poll, options: &Options, name: &str, interface: &Interface) {
        let linked = interface.carrier.value() == Some(true);
        if options.ethtool {
            let owned = name.to_owned();
            self.statistics.start(poll, Pace::always_if(linked), epoch(interface), move |before, reader| {
                read_statistics(reader, &owned, before)
            });
            let owned = name.to_owned();
            self.settings
                .start(poll, Pace::Slow, epoch(interface), move |(), reader| read_settings(reader, &owned));
        }
        if options.transceivers {
            // Drivers log an error each time that they are asked about an empty cage.
            let pace = if self.has_module { Pace::Costly } else { Pace::OnChange };
            let owned = name.to_owned();
            self.transceiver.start(poll, pace, epoch(interface), move |found, reader| {
                read_transceiver(reader, &owned, linked, found)
            });
        }
    }
}

/// In a container, the name that the host's sysfs shows can be that of another interface of our own.
fn read_link(reader: &mut Reader, name: &str) -> Reading<Link> {
    ask::LINK.reading(link::link(reader, name)).and_then(|link| {
        let shown = reader.text(&format!("{CLASS}/{name}"), "address").ok();
        match link.address.as_ref().zip(shown) {
            Some((ours, shown)) if *ours != shown => Reading::absent(ask::ELSEWHERE),
            _ => Reading::Present(link),
        }
    })
}

fn read_statistics(
    reader: &mut Reader,
    name: &str,
    before: &mut Option<(u64, Duration)>,
) -> Reading<Statistics> {
    ask::STATISTICS.reading(statistics::statistics(reader, name)).map(|mut found| {
        let now = found.get(Stat::CorrectedBits).map(|bits| (bits, reader.now()));
        if let Some(((earlier, then), (bits, at))) = std::mem::replace(before, now).zip(now) {
            let rise = bits.checked_sub(earlier).filter(|_| at > then);
            found.corrected_bits_per_second = rise.map(|rise| rise as f64 / (at - then).as_secs_f64());
        }
        found
    })
}

fn read_settings(reader: &mut Reader, name: &str) -> Reading<Settings> {
    Reading::Present(Settings {
        link_modes: ask::SETTING.reading(ethtool::link_modes(reader, name)),
        fec: ask::SETTING.reading(ethtool::fec(reader, name)),
        pause: ask::SETTING.reading(ethtool::pause(reader, name)),
        dcb: ask::SETTING.reading(dcb::dcb(reader, name)),
    })
}

/// An empty cage and a port without one give the same errors as a broken module. It has failed only if
/// it answered before and the link is still up.
fn read_transceiver(reader: &mut Reader, name: &str, linked: bool, found: &mut bool) -> Reading<Transceiver> {
    let reading = match transceiver::transceiver(reader, name) {
        Err(error)
            if !(linked && *found)
                && matches!(
                    Errno::from_io_error(&error),
                    Some(Errno::IO | Errno::NXIO | Errno::NODEV | Errno::TIMEDOUT | Errno::BUSY)
                ) =>
        {
            Reading::absent("no transceiver answers")
        }
        result => ask::MODULE.reading(result),
    };
    *found = !reading.is_absent();
    reading
}
