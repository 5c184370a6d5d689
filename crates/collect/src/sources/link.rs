//! What rtnetlink says of each interface: its addresses, and its place in a bond.

use std::collections::BTreeSet;

use fabricwatch_model::link::Link;
use fabricwatch_model::{Reading, Snapshot};
use fabricwatch_wire::link;

use super::{interface, netlink};
use crate::schedule::{Context, Period, Source, Target};
use crate::{Reader, query};

#[derive(Default)]
pub struct LinkSource;

impl Source for LinkSource {
    type Data = Link;
    type Trigger = u64;
    const NAME: &'static str = "link";
    const PERIOD: Period = Period::Normal;
    const WAITS_FOR: &'static str = "the kernel";

    fn targets(snapshot: &Snapshot, context: &Context) -> Vec<Target<u64>> {
        let mut names = BTreeSet::new();
        for view in snapshot.ports().filter(|view| view.is_physical()) {
            names.extend(snapshot.interfaces_of(view));
            names.extend(view.interface.and_then(|interface| interface.bond.as_deref()));
            names.extend(snapshot.bond_under(view).map(|(bond, _)| bond));
            names.extend(snapshot.cables_of(view).iter().map(String::as_str));
        }
        names.extend(
            snapshot.ipoib().filter(|view| view.interface.up.value() == Some(true)).map(|view| view.name),
        );
        let target = |name| {
            let trigger = interface::link_changes(snapshot.interface(name)?);
            Some(Target::provided(name, netlink::if_answered(snapshot, context, trigger)))
        };
        names.into_iter().filter_map(target).collect()
    }

    fn read(&mut self, reader: &mut Reader, name: &str, _: &u64) -> Reading<Link> {
        read(reader, name)
    }

    fn attach(snapshot: &mut Snapshot, _: &Context) {
        interface::attach(snapshot, |netdev| &mut netdev.link);
    }
}

/// In a container, the name that the host's sysfs shows can be that of another interface of our own.
pub fn read(reader: &mut Reader, name: &str) -> Reading<Link> {
    query::LINK.reading(link::link(reader, name)).and_then(|link| {
        let shown = reader.text(&format!("{}/{name}", interface::CLASS), "address").ok();
        match link.address.as_ref().zip(shown) {
            Some((ours, shown)) if *ours != shown => query::in_other_namespace(),
            _ => Reading::Present(link),
        }
    })
}
