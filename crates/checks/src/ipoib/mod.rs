//! IP over InfiniBand.

mod ipoib_link_down;
mod ipoib_mode_mismatch;
mod ipoib_mtu_mismatch;

use fabricwatch_model::view::IpoibView;

use crate::prelude::*;

pub const CHECKS: &[&Check] =
    &[&ipoib_link_down::CHECK, &ipoib_mode_mismatch::CHECK, &ipoib_mtu_mismatch::CHECK];

const NO_INTERFACE: &str = "no IPoIB interface";

/// The interfaces that could be read.
fn interfaces<'a>(cx: &Context<'a>, out: &mut Verdicts) -> impl Iterator<Item = IpoibView<'a>> + use<'a> {
    let snapshot = cx.snapshot;
    if snapshot.interface_listing.is_failed() {
        out.need_all("interfaces", snapshot.interface_listing.clone());
    }
    let is_ethernet = |name: &String| snapshot.ports().any(|view| view.port.interface.as_ref() == Some(name));
    for (name, netdev) in snapshot.interfaces.iter().filter(|(_, netdev)| netdev.state.reading.is_failed()) {
        if !is_ethernet(name) {
            out.need(name.as_str(), netdev.state.read());
        }
    }
    snapshot.ipoib()
}

/// Why what the host's files declare is not known. Files that only root may read are the usual state.
fn files_failed<'a>(cx: &Context<'a>) -> Option<String> {
    match cx.snapshot.declared_network.read() {
        Reading::Present(files) => files
            .unreadable
            .iter()
            .find(|file| !file.denied)
            .map(|file| format!("{}: {}", file.path, file.reason)),
        other => other.reason().filter(|_| other.is_failed()).map(str::to_owned),
    }
}
