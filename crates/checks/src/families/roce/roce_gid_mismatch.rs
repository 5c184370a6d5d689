use fabricwatch_model::device::Gid;

use super::{Expect, gids};
use crate::families::links::DEAD_PORT;
use crate::prelude::*;

pub const CHECK: Check = Check {
    id: "roce_gid_mismatch",
    title: "A RoCE port lacks the GID, index or version that is expected",
    severity: Status::Warning,
    about: About::Other,
    main_source: sources::PORT_DETAILS,
    other_sources: &[sources::PORTS],
    hold: Duration::from_secs(15),
    explained_by: DEAD_PORT,
    settings: &[],
    runbook: Runbook {
        meaning: "The port's GID table does not match `[[expect.roce]]`.\n\n\
            A GID is a RoCE address. The port has one for each of its IP addresses and each RoCE version. \
            Programs choose one by its index in the table, for example with `NCCL_IB_GID_INDEX`. A new \
            address takes the lowest free index, so the indexes change when addresses come up in a \
            different order.",
        impact: "A program that uses a fixed index cannot connect, or sends from the wrong address. If it \
            gets a RoCE v1 GID, its traffic cannot cross a router.",
        diagnose: "ibv_devinfo -v -d DEVICE | grep GID    # the port's GID table\n\
            ip address show dev INTERFACE          # the addresses that the GIDs come from",
        fix: "- **If the address is missing,** bring it up on the port's interface.\n\
            - **If the index has changed,** give the program the index from the finding, or let it choose \
            its GID by address.\n\
            - **If you need the old indexes back,** stop the programs that use RDMA, then add the \
            addresses in their usual order.",
    },
    skip_reason: super::NO_PORT,
    observe: None,
    judge,
};

fn judge(cx: &Context, out: &mut Verdicts) {
    for view in cx.snapshot.ports().filter(PortView::is_roce) {
        let entries =
            Vec::from_iter(cx.expect.roce.iter().filter(|entry| entry.is_about_gids() && entry.covers(view)));
        if entries.is_empty() && !view.is_physical() {
            continue;
        }
        let Some(table) = out.need(view, view.port.gids.as_ref()) else { continue };
        entries.iter().for_each(|entry| compare(out, view, table, entry));
        if entries.is_empty() {
            match gids::best(table, None, None) {
                Some(entry) if entry.address().is_some() => {
                    let summary = format!("GID index {} holds {}", entry.index, gids::content(Some(entry)));
                    let finding = out.ok(view, summary);
                    finding.note = entry.roce_version == Some(1);
                    if let Some(hint) = why_only_v1(view, table) {
                        finding.summary += &format!(". {hint}");
                    }
                }
                Some(_) => drop(out.ok(view, "The port has no IP address, and so only its default GID")),
                None => drop(out.note(view, "The GID table is empty, as when RoCE is turned off")),
            }
        }
    }
    unmatched(cx, out);
}

/// What a ConnectX-3 with nothing but RoCE v1 GIDs can do about it.
fn why_only_v1(view: PortView<'_>, table: &[Gid]) -> Option<&'static str> {
    let only_v1 = table.iter().all(|gid| gid.roce_version == Some(1));
    match view.adapter.identity.model.as_deref().filter(|_| only_v1)? {
        "MT4103" => Some(
            "A ConnectX-3 Pro can do RoCE v2: set `options mlx4_core roce_mode=2` in /etc/modprobe.d, if \
             `modinfo -p mlx4_core` lists that option, and reload the driver.",
        ),
        "MT4099" => Some("A ConnectX-3 that is not a Pro has only RoCE v1, so its peers must use that too."),
        _ => None,
    }
}

fn compare(out: &mut Verdicts, view: PortView<'_>, table: &[Gid], entry: &Expect) {
    if entry.roce_version.is_some() && !table.is_empty() && table.iter().all(|gid| gid.roce_version.is_none())
    {
        return out.skip(view, "the kernel does not report RoCE versions");
    }
    let wanted = gids::describe(entry.gid, entry.roce_version);
    // The default GID exists in every version, but is of no use to a port that is reached by its address.
    let addressed = entry.gid.is_none() && table.iter().any(|gid| gid.address().is_some());
    let right =
        gids::best(table, entry.gid, entry.roce_version).filter(|gid| !addressed || gid.address().is_some());
    let slot = entry.gid_index.map_or(right, |index| gids::at(table, index));
    let stray = |gid| entry.gid.is_none() && gids::is_stray_link_local(table, gid);
    if let Some(gid) = slot.filter(|gid| gids::fits(gid, entry.gid, entry.roce_version) && !stray(gid)) {
        out.ok(view, format!("GID index {} holds {}, as expected", gid.index, gids::content(slot)));
        return;
    }

    let (actual, summary) = match entry.gid_index {
        Some(index) => {
            let actual = gids::content(slot);
            (actual.clone(), format!("GID index {index} holds {actual}"))
        }
        None => {
            let actual = gids::content(gids::best(table, entry.gid, None).or(gids::best(table, None, None)));
            (actual.clone(), format!("The port's closest matching GID is {actual}"))
        }
    };
    let wanted = if slot.is_some_and(stray) { format!("{wanted} with an address") } else { wanted };
    let interface = shell(view.port.interface.as_deref().unwrap_or("INTERFACE"));
    let remedy = match right {
        Some(gid) => format!("{} is at index {}. Use that index in the programs that use a fixed one, and \
            in gid_index.", gids::content(right), gid.index),
        None if gids::best(table, entry.gid, None).is_some() => {
            why_only_v1(view, table).unwrap_or("The port does not offer that RoCE version: check the driver's RoCE mode, or expect the other one.").into()
        }
        None => format!("Bring the address up on the port's interface: `ip address show dev {interface}`."),
    };
    let finding = out.warning(view, format!("{summary}; {}", because(&Source::Config, &wanted)));
    finding.gap(actual, wanted, &Source::Config).fix(remedy);
    if let Some(gid) = right {
        finding.with("right_index", gid.index).with("right_gid", gid.long_form());
    }
}

/// Reports entries that match no port, which would otherwise pass unnoticed.
fn unmatched(cx: &Context, out: &mut Verdicts) {
    let snapshot = cx.snapshot;
    for entry in &cx.expect.roce {
        let needs_roce = entry.needs_roce();
        if snapshot.ports().any(|view| entry.covers(view) && (view.is_roce() || !needs_roce)) {
            continue;
        }
        let name = entry.port.map_or(entry.device.to_string(), |port| format!("{}/{port}", entry.device));
        let subject = Subject::new(if entry.port.is_some() { Kind::Port } else { Kind::Group }, &name);
        let unread = snapshot
            .devices
            .iter()
            .filter(|device| device.adapter.get().is_none())
            .map(|device| &device.name);
        if unread.chain(&snapshot.excluded).any(|device| entry.device.matches(device)) {
            out.skip(&subject, "the device is excluded or cannot be read");
        } else if out.need(&subject, snapshot.listing.clone()).is_some() {
            out.warning(
                &subject,
                format!(
                    "No {}port matches {name}, which [[expect.roce]] names",
                    if needs_roce { "RoCE " } else { "" }
                ),
            )
            .gap("no such port", "a port", &Source::Config)
            .fix("Compare the entry with the names that `rdma link` lists.");
        }
    }
}
