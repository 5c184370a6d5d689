//! The part of `ipoib_link_down` that is about interfaces which should exist, and do not.

use fabricwatch_model::declared::{InterfaceKind, StartedInterface};
use fabricwatch_model::view::IpoibView;

use crate::families::files::report_too_large;
use crate::port_key::history_key;
use crate::prelude::*;

const LOAD: &str = "Load the driver with `modprobe ib_ipoib`, and list it in /etc/modules-load.d.";

pub fn judge(cx: &Context, out: &mut Verdicts) {
    let files = cx.snapshot.declared_network.get();
    report_too_large(out, "interfaces", files.map_or(&[], |files| &files.unreadable));
    if cx.snapshot.interface_listing.is_absent() {
        return remembered(cx, out);
    }
    if cx.snapshot.interface_listing.is_failed() {
        return;
    }
    expected(cx, out);
    let is_configured = |name: &str| cx.expect.of_ipoib(name, |entry| entry.up) == Some(false);
    let missing = cx.snapshot.missing_interfaces();
    for profile in missing.iter().filter(|profile| profile.kind == InterfaceKind::Ipoib) {
        if !is_configured(&profile.name) {
            started(cx, out, profile);
        }
    }
    remembered(cx, out);
}

/// What to do where no other interface can be the missing one.
fn driver_remedy(cx: &Context) -> &'static str {
    match cx.snapshot.is_ipoib_loaded() {
        Some(false) => LOAD,
        Some(true) => "ib_ipoib is loaded: `dmesg | grep -i ipoib` may say why it made no such interface.",
        None => "See whether the driver is loaded, with `lsmod | grep ib_ipoib`.",
    }
}

fn expected(cx: &Context, out: &mut Verdicts) {
    let exists =
        |pattern: &crate::policy::Glob| cx.snapshot.interfaces.keys().any(|name| pattern.matches(name));
    for entry in cx.expect.ipoib.iter().filter(|entry| entry.up != Some(false) && !exists(&entry.interface)) {
        let remedy = match cx.snapshot.ipoib().next() {
            Some(_) => "If `ip link show type ipoib` has it under another name, correct [[expect.ipoib]].",
            None => driver_remedy(cx),
        };
        let subject = Subject::new(Kind::Interface, entry.interface.as_str());
        out.critical(subject, "The configuration expects this interface, and there is none of that name")
            .depends_on(Dependency::AnyPort)
            .gap("absent", "up", &Source::Config)
            .fix(remedy);
    }
}

fn started(cx: &Context, out: &mut Verdicts, profile: &StartedInterface) {
    let StartedInterface { name, source, .. } = profile;
    let snapshot = cx.snapshot;
    let subject = Subject::new(Kind::Interface, name);
    let ports = Vec::from_iter(snapshot.ports().filter(PortView::is_infiniband));
    let is_unread =
        snapshot.listing.is_failed() || snapshot.devices.iter().any(|device| device.adapter.get().is_none());
    if ports.is_empty() && (is_unread || !snapshot.excluded.is_empty()) {
        return out.skip(subject, "its device may be one that is excluded or cannot be read");
    }
    if !ports.is_empty() && !ports.iter().any(|view| view.port.is_active()) {
        return out.skip(subject, "no InfiniBand port is active");
    }

    let absent = format!("{source} starts {name} at boot, and there is no such interface");
    let (in_use, idle): (Vec<_>, Vec<_>) = without_profile(cx).partition(|view| is_in_use(cx, *view));
    let parent =
        name.rsplit_once('.').and_then(|(parent, _)| snapshot.ipoib().find(|view| view.name == parent));
    let (status, cause, remedy) = if ports.is_empty() {
        let remedy = format!(
            "See whether the card is there (`lspci`) and in InfiniBand mode (`ibstat`). If this host is \
             not meant to have one, remove {source}."
        );
        (Status::Warning, "this host shows no InfiniBand port".to_owned(), remedy)
    } else if snapshot.is_ipoib_loaded() == Some(false) {
        (Status::Critical, "ib_ipoib is not loaded".into(), LOAD.into())
    } else if snapshot.ipoib().next().is_none() {
        (Status::Critical, "no port has an IPoIB interface".into(), driver_remedy(cx).into())
    } else if let Some(parent) = parent {
        if !parent.port.is_some_and(|port| port.port.is_active()) {
            return out.skip(subject, "its port is not active");
        }
        let remedy = "Start the profile with its network manager, whose log says why that failed at boot.";
        (Status::Critical, format!("the partition was not set up on {}", parent.name), remedy.into())
    } else if !idle.is_empty() {
        let names = Vec::from_iter(idle.iter().map(|view| view.name)).join(" or ");
        let remedy =
            format!("Put the present name ({}) into {source}, and start the profile.", text::plain(&names));
        (Status::Critical, format!("it was probably renamed to {names}, which no profile starts"), remedy)
    } else if let Some(other) = in_use.first() {
        out.note(subject, format!("{absent}; {} is in use, and may have taken its place", other.name));
        return;
    } else {
        let remedy = format!(
            "Look for its card with `lspci` and `rdma link`. If it is gone for good, remove {source}."
        );
        (Status::Warning, "a card is gone, or the profile is left over".into(), remedy)
    };
    if !out.may_list(status, "interfaces") {
        return;
    }
    let finding = out.add(status, subject, format!("{absent}: {cause}"));
    finding.depends_on(Dependency::AnyPort).gap("absent", "up", source).affects(cause).fix(remedy);
}

/// The interfaces on active ports for which no profile was written.
fn without_profile<'a>(cx: &Context<'a>) -> impl Iterator<Item = IpoibView<'a>> {
    let snapshot = cx.snapshot;
    snapshot.ipoib().filter(move |view| {
        view.port.is_some_and(|port| port.port.is_active())
            && view.interface.members.is_none()
            && super::own_start(&snapshot.declared_interface(view.name)).is_none()
    })
}

fn is_in_use(cx: &Context, view: IpoibView<'_>) -> bool {
    view.interface.bond.is_some() || cx.snapshot.addresses_on(view.name).next().is_some()
}

fn remembered(cx: &Context, out: &mut Verdicts) {
    let snapshot = cx.snapshot;
    let names = snapshot.interface_names().ok();
    for port in snapshot.ports().filter(|port| port.is_infiniband() && port.is_physical()) {
        for (pkey, name) in cx.baseline.interfaces.ipoib.get(&history_key(port)).into_iter().flatten() {
            let pkey_of = |name| snapshot.interface(name)?.ipoib.as_ref()?.pkey;
            let is_there =
                snapshot.interfaces_of(port).any(|other| pkey_of(other).is_none_or(|own| own == *pkey));
            let is_unread =
                names.is_some_and(|names| names.contains(name)) && snapshot.interface(name).is_none();
            if is_there || is_unread || cx.expect.of_ipoib(name, |entry| entry.up) == Some(false) {
                continue;
            }
            let subject = Subject::on(Kind::Interface, name, Some(port));
            if !port.port.is_active() {
                out.skip(subject, "its port is not active");
                continue;
            }
            let remedy = match snapshot.interfaces_of(port).next() {
                Some(_) => "Set the partition's interface up again with its network manager.",
                None => driver_remedy(cx),
            };
            out.warning(
                subject,
                format!("Port is active, but its interface in partition {pkey:#06x} is gone"),
            )
            .gap("absent", "up", &Source::Baseline)
            .fix(format!("{remedy} If it was removed on purpose: {}.", accept(name)));
        }
    }
}
