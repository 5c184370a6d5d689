//! IP over InfiniBand.

mod absent;
mod hooks;
mod ipoib_link_down;
mod ipoib_mode_mismatch;
mod ipoib_mtu_mismatch;

use std::collections::HashSet;

use fabricwatch_model::declared::DeclaredInterface;
use fabricwatch_model::view::IpoibView;

use crate::prelude::*;

pub const FAMILY: Family = Family {
    name: "ipoib",
    title: "IPoIB",
    checks: &[&ipoib_link_down::CHECK, &ipoib_mode_mismatch::CHECK, &ipoib_mtu_mismatch::CHECK],
    hooks: || Box::new(hooks::IpoibHooks),
};

const NO_INTERFACE: &str = "no IPoIB interface";

/// The interfaces that could be read.
fn interfaces<'a>(cx: &Context<'a>, out: &mut Verdicts) -> impl Iterator<Item = IpoibView<'a>> + use<'a> {
    let snapshot = cx.snapshot;
    if snapshot.interface_listing.is_failed() {
        out.need_all("interfaces", snapshot.interface_listing.clone());
    }
    let ethernet: HashSet<_> = snapshot.ports().filter_map(|view| view.port.interface.as_ref()).collect();
    for (name, netdev) in snapshot.interfaces.iter().filter(|(_, netdev)| netdev.state.reading.is_failed()) {
        if !ethernet.contains(name) {
            out.need(Subject::new(Kind::Interface, name), netdev.state.read());
        }
    }
    snapshot.ipoib()
}

/// The verdict on an interface for which no file asks anything. While a file is unreadable, we cannot know that.
fn undeclared(cx: &Context, out: &mut Verdicts, view: IpoibView<'_>, summary: String) {
    match cx.unread_network_files() {
        Some(reason) => out.skip(view, &reason),
        None => _ = out.ok(view, summary),
    }
}

/// Whether its own profile starts it at boot. openib.conf's ONBOOT loads the drivers, and says nothing of any
/// one interface.
fn own_start(declared: &DeclaredInterface) -> Option<&Intent<bool>> {
    let is_global =
        |source: &Source| matches!(source, Source::File { path, .. } if path.ends_with("openib.conf"));
    declared.at_boot.as_ref().filter(|boot| !is_global(&boot.source))
}

/// A bond's members, or else the interface itself.
fn carriers<'a>(snapshot: &'a Snapshot, view: IpoibView<'a>) -> Vec<IpoibView<'a>> {
    match &view.interface.members {
        Some(members) => {
            snapshot.ipoib().filter(|other| members.iter().any(|name| name == other.name)).collect()
        }
        None => vec![view],
    }
}
