use std::net::Ipv6Addr;

use fabricwatch_model::declared::CephRdma;
use fabricwatch_model::device::Gid;

use crate::families::links::DEAD_PORT;
use crate::families::roce::expect::expected;
use crate::families::roce::gids;
use crate::prelude::*;

pub const CHECK: Check = Check {
    id: "ceph_rdma_config",
    title: "Ceph is configured to use an RDMA device, port or GID that is not available",
    severity: Status::Critical,
    about: About::Other,
    main_source: sources::PORT_DETAILS,
    other_sources: &[sources::PORTS, &[sources::CEPH_FILES]],
    hold: Duration::from_secs(15),
    explained_by: DEAD_PORT,
    settings: &[],
    runbook: Runbook {
        meaning: "Ceph's RDMA settings do not match this host. When ceph.conf selects the RDMA messenger, \
            it also names a device, a port and a GID. The defaults are the first device, port 1 and GID \
            index 0.\n\n\
            It is critical when:\n\n\
            - the device, port or GID does not exist,\n\
            - the port is down,\n\
            - the GID has the wrong RoCE version, or\n\
            - the GID has moved to another index. That happens whenever addresses come up in a different \
            order.\n\n\
            It is a warning when `ms_async_rdma_cm = true` is set while `ms_async_rdma_type` is left at \
            `ib`. That aborts OSDs on some releases of Ceph, and fabricwatch does not know which release \
            you run.\n\n\
            Settings that are stored in the monitors' database are not checked.",
        impact: "Ceph's daemons abort when they next start, or they start and cannot reach their peers. \
            Daemons that are already running may keep working until they are restarted.",
        diagnose: "grep -nE 'rdma|ms.(public.|cluster.)?type' /etc/ceph/ceph.conf\n\
            rdma link                              # devices, ports and their state\n\
            ibv_devinfo -v -d DEVICE | grep GID    # the port's GID table",
        fix: "1. Put the value from the finding into ceph.conf.\n\
            2. Restart Ceph's daemons.\n\n\
            Ordinary builds of Ceph choose the GID by `ms_async_rdma_gid_idx` alone. Only builds with the \
            old experimental verbs read `ms_async_rdma_local_gid` and `ms_async_rdma_roce_ver`. In the \
            latter, 0 means RoCE v1 and 1 means RoCE v2.",
    },
    skip_reason: "Ceph is not configured to use RDMA",
    observe: None,
    judge,
};

/// The subject where no port can be named.
const CEPH: &str = "ceph";

fn judge(cx: &Context, out: &mut Verdicts) {
    let Some(declared) = out.need_all(CEPH, cx.snapshot.declared_ceph.read()) else { return };
    for file in &declared.unreadable {
        let reason = format!("{}: {}", file.path, file.reason);
        let reading = if file.denied { Reading::<()>::absent(reason) } else { Reading::failed(reason) };
        out.need_all(CEPH, reading);
    }
    // Stop if a file could not be parsed, or we would check Ceph's default instead of the value in it.
    if declared.unreadable.iter().any(|file| !file.denied) {
        return;
    }
    for settings in &declared.rdma {
        if let Some(view) = usable_port(cx, out, settings) {
            judge_gid(cx, out, settings, view);
            judge_connection_manager(out, settings, view);
        }
    }
}

fn judge_connection_manager(out: &mut Verdicts, settings: &CephRdma, view: PortView<'_>) {
    let Some(manager) = settings.connection_manager.as_ref().filter(|manager| manager.value) else { return };
    let has_osd = settings.users.iter().any(|user| user.starts_with("osd"));
    if !has_osd || settings.rdma_type.as_ref().is_some_and(|kind| kind.value != "ib") {
        return;
    }
    let remedy = match view.is_roce() || view.is_infiniband() {
        true => {
            "Set `ms_async_rdma_cm = false` on every host, and on RoCE name the GID with `ms_async_rdma_gid_idx`."
        }
        false => "This is an iWARP port: set `ms_async_rdma_type = iwarp`.",
    };
    let source = &manager.source;
    out.warning(view, format!("{source} turns ms_async_rdma_cm on while ms_async_rdma_type is ib, which aborts OSDs on some releases"))
        .gap("connection manager with type ib", "one or the other", source)
        .fix(remedy);
}

fn source_of<T>(option: &Option<Intent<T>>, settings: &CephRdma) -> Source {
    let selected =
        || settings.public.clone().or(settings.cluster.clone()).unwrap_or(Source::host("ceph.conf"));
    option.as_ref().map_or_else(selected, |option| option.source.clone())
}

/// `unknown_name` is the device in ceph.conf, if there is none of that name.
fn other_port(snapshot: &Snapshot, settings: &CephRdma, unknown_name: Option<&str>) -> String {
    let options = |view: PortView<'_>| {
        let (device, number) = (text::plain(&view.device.name), view.port.number);
        format!("`ms_async_rdma_device_name = {device}` and `ms_async_rdma_port_num = {number}`")
    };
    let ports = || snapshot.ports().filter(PortView::is_physical);
    if let Some(name) = unknown_name {
        let carries = |view: &PortView| {
            let bond = snapshot.bond_under(*view).map(|(bond, _)| bond);
            snapshot.interfaces_of(*view).chain(bond).any(|interface| interface == name)
        };
        if let Some(view) = ports().find(carries) {
            return format!(
                "That is an interface, and Ceph needs its RDMA device. In ceph.conf, set {}.",
                options(view)
            );
        }
    }
    // One that has an address is the likelier choice.
    let active = ports().filter(|view| view.port.is_active());
    match active.min_by_key(|view| snapshot.addresses_of(*view).is_empty()) {
        Some(view) if super::port(snapshot, settings).is_some() => {
            format!("Bring that port up, or name an active one in ceph.conf, such as {}.", options(view))
        }
        Some(view) => format!("Name an active port in ceph.conf, such as {}.", options(view)),
        None => {
            "Bring an RDMA port up (`rdma link` lists them), or set Ceph's messenger type to async+posix."
                .into()
        }
    }
}

fn usable_port<'a>(cx: &Context<'a>, out: &mut Verdicts, settings: &CephRdma) -> Option<PortView<'a>> {
    let (snapshot, number) = (cx.snapshot, super::port_number(settings));
    let name = super::device_name(snapshot, settings);
    let subject = match name {
        Some(name) => Subject::of_device(Kind::Port, format!("{name}/{number}"), Some(name)),
        None => Subject::new(Kind::Service, CEPH),
    };
    out.need(&subject, snapshot.listing.clone())?;
    let device = name.and_then(|name| snapshot.device(name));
    let (actual, source) = match device {
        None if snapshot.excluded.iter().any(|other| Some(other.as_str()) == name) => {
            out.skip(&subject, "the device is excluded");
            return None;
        }
        None if !settings.confirmed && snapshot.devices.is_empty() => {
            out.skip(&subject, "ceph.conf selects RDMA only for daemons that were not found on this host");
            return None;
        }
        None => ("does not exist", source_of(&settings.device, settings)),
        Some(device) => {
            out.need(&subject, device.adapter.read())?;
            match super::port(snapshot, settings) {
                Some(view) if out.need(view, view.port.state.clone())?.is_active() => return Some(view),
                Some(_) => ("is not active", source_of(&settings.device, settings)),
                None => ("does not exist", source_of(&settings.port, settings)),
            }
        }
    };
    let what = match (name, &settings.device) {
        (None, _) => "an RDMA device, which".into(),
        (_, Some(_)) => format!("{}, which", subject.name),
        (_, None) => format!("the first RDMA device; {}", subject.name),
    };
    let remedy = other_port(snapshot, settings, name.filter(|_| device.is_none()));
    out.critical(&subject, format!("{source} tells Ceph to use {what} {actual}"))
        .gap(actual, "an active port", &source)
        .fix(remedy);
    None
}

/// Ceph reads eight groups of up to four digits, and neither `::` nor a dotted address.
fn parse_gid(text: &str) -> Option<Ipv6Addr> {
    text.parse().ok().filter(|_| text.split(':').filter(|group| !group.is_empty()).count() == 8)
}

fn judge_gid(cx: &Context, out: &mut Verdicts, settings: &CephRdma, view: PortView<'_>) {
    // The connection manager finds the GID from the route.
    if !view.is_roce() || settings.connection_manager.as_ref().is_some_and(|cm| cm.value) {
        out.ok(view, "Ceph's port is active");
        return;
    }
    let Some(table) = out.need(view, view.port.gids.as_ref()) else { return };
    let written = settings.local_gid.as_ref().map(|gid| gid.value.as_str());
    let gid = written.and_then(parse_gid);
    // The old v1.5 is listed by the kernel as v2, where it is at all.
    let version = settings.roce_version.as_ref().map(|version| if version.value == 0 { 1 } else { 2 });
    let (index, meant) = (super::gid_index(settings), cx.baseline.ceph.meant(cx.snapshot, settings, table));
    let slot = gids::at(table, index);

    let loosely =
        written.and_then(|text| text.parse::<std::net::IpAddr>().ok()).map(|address| match address {
            std::net::IpAddr::V4(address) => address.to_ipv6_mapped(),
            std::net::IpAddr::V6(gid) => gid,
        });
    let hints = [
        loosely,
        expected(cx, view, |entry| entry.gid),
        meant.map(|gid| gid.gid),
        slot.filter(|gid| gid.address().is_some()).map(|gid| gid.gid),
    ];
    let wanted_version = version.or(meant.and_then(|gid| gid.roce_version));
    let hinted = hints.into_iter().flatten().find_map(|gid| gids::best(table, Some(gid), wanted_version));
    let right = hinted.or_else(|| gids::best(table, None, wanted_version));

    let at_index = format!("Ceph uses GID index {index}, which holds {}", gids::content(slot));
    let (summary, wanted, source) = if let Some(written) = written.filter(|_| gid.is_none()) {
        let summary = format!("Ceph cannot read the GID {written}, and falls back to index {index}");
        (summary, "a GID written in full, without ::".into(), source_of(&settings.local_gid, settings))
    } else if gid.is_some() && gids::best(table, gid, version.or(Some(2))).is_none() {
        let wanted = gids::describe(gid, version.or(Some(2)));
        ("Ceph's GID is not on the port".into(), wanted, source_of(&settings.local_gid, settings))
    } else if gid.is_some() && settings.gid_index.is_none() {
        let found = gids::best(table, gid, version.or(Some(2))).map_or(0, |gid| gid.index);
        let summary =
            format!("Ceph's GID is at index {found}; ordinary builds of Ceph ignore it and use index 0");
        out.ok(view, summary).fix(format!("Add `ms_async_rdma_gid_idx = {found}`.")).note = found != 0;
        return;
    } else if slot.is_none() {
        (at_index, gids::describe(gid, version), source_of(&settings.gid_index, settings))
    } else if slot.is_some_and(|slot| !gids::fits(slot, gid, version)) {
        let source = if gid.is_some() {
            source_of(&settings.local_gid, settings)
        } else {
            source_of(&settings.roce_version, settings)
        };
        (at_index, gids::describe(gid, version), source)
    } else if gid.is_none()
        && meant.zip(slot).is_some_and(|(meant, slot)| {
            !gids::fits(slot, Some(meant.gid), meant.roce_version) && gids::fits(meant, None, version)
        })
    {
        (at_index, gids::content(meant), Source::Baseline)
    } else {
        let finding = out.ok(view, at_index);
        if let Some(right) = right
            .filter(|right| right.address().is_some() && slot.is_some_and(|slot| slot.address().is_none()))
        {
            finding.summary += "; a link-local GID cannot cross a router";
            finding.fix(advice(settings, right)).note = true;
        }
        return;
    };

    let mut remedy = match right {
        Some(right) => advice(settings, right),
        None => "The port has no such GID: check its addresses with `ip address`, and the RoCE version that ceph.conf asks for.".into(),
    };
    if hinted.is_none() && cx.snapshot.addresses_of(view).len() > 1 {
        remedy += " The port has several addresses: check that this is the one of Ceph's network.";
    }
    if source == Source::Baseline {
        remedy += &format!(" If the present one is intended: {}.", accept(&view.subject()));
    }
    let finding = out.critical(view, format!("{summary}; {}", because(&source, &wanted)));
    finding.gap(gids::content(slot), wanted, &source).fix(remedy);
    if let Some(right) = right {
        finding.with("right_index", right.index).with("right_gid", right.long_form());
    }
}

fn advice(settings: &CephRdma, right: &Gid) -> String {
    let gid = settings
        .local_gid
        .as_ref()
        .map(|_| format!(" and `ms_async_rdma_local_gid = {}`", right.long_form()));
    format!(
        "For {}, set `ms_async_rdma_gid_idx = {}`{} in ceph.conf and restart Ceph's daemons.",
        gids::content(Some(right)),
        right.index,
        gid.unwrap_or_default()
    )
}
