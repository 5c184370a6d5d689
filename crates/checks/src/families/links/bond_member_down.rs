use fabricwatch_model::rate::Mbps;

use crate::prelude::*;

pub const CHECK: Check = Check {
    id: "bond_member_down",
    title: "A RoCE or IPoIB bond runs with a member down or slow",
    severity: Status::Warning,
    about: About::Other,
    main_source: sources::INTERFACE,
    other_sources: &[sources::PORTS],
    hold: Duration::from_secs(10),
    explained_by: &["port_down", "port_no_subnet_manager", "ipoib_link_down"],
    settings: &[],
    runbook: Runbook {
        meaning: "A bond is still up, but one of its members is not doing its share. A bond stays up as \
            long as any member works, so this is easy to miss.\n\n\
            It is reported when a member:\n\n\
            - has no link,\n\
            - has left the bond,\n\
            - has a link, but is not used by the bond or by LACP,\n\
            - is slower than another member, or\n\
            - is slower than it was before.\n\n\
            The standby of an active-backup bond may be slower by design, so it is compared only with its \
            own earlier speed.",
        impact: "The bond has lost its standby, or up to half of its bandwidth. One more fault can take \
            the host off the network.",
        diagnose: "cat /proc/net/bonding/BOND     # each member's state and aggregator\n\
            ethtool MEMBER",
        fix: "1. Check the member's cable, transceiver and switch port.\n\
            2. If the member has a link but is in a different aggregator, put both switch ports into the \
            same link aggregation group.",
    },
    skip_reason: "no RoCE bond, and no IPoIB bond",
    observe: None,
    judge,
};

fn judge(cx: &Context, out: &mut Verdicts) {
    for view in cx.physical_ports(out).filter(PortView::is_bond) {
        let Some(state) = out.need(view, view.port.state.clone()) else { continue };
        let unread = view.port.interface.as_ref().and_then(|name| cx.snapshot.interfaces.get(name));
        match cx.snapshot.bond_under(view) {
            _ if !state.is_active() => out.skip(view, super::PORT_DOWN),
            Some((bond, members)) if !members.is_empty() => {
                let wanted = cx.expect.of_port(view, |entry| entry.rate_gbps);
                judge_bond(cx, out, &view.into(), bond, members, wanted);
            }
            _ if unread.is_some_and(|netdev| netdev.state.reading.is_failed()) => {
                out.unknown(view, "the bond cannot be read");
            }
            _ => out.skip(view, "the bond's members are not shown"),
        }
    }
    for view in cx.snapshot.ipoib() {
        let Some(members) = &view.interface.members else { continue };
        let subject = Subject::new(Kind::Interface, view.name);
        if view.interface.carrier.value() == Some(false) || view.interface.up.value() == Some(false) {
            out.skip(subject, "the bond is down");
        } else if members.is_empty() {
            out.skip(subject, "the bond's members are not shown");
        } else {
            judge_bond(cx, out, &subject, view.name, members, None);
        }
    }
}

/// What is wrong with one member.
struct Fault<'a> {
    member: &'a str,
    state: String,
    remedy: String,
}

fn judge_bond(
    cx: &Context,
    out: &mut Verdicts,
    subject: &Subject,
    bond: &str,
    members: &[String],
    wanted: Option<Mbps>,
) {
    let known = cx.baseline.interfaces.bonds.get(bond).filter(|known| known.len() > members.len());
    let gone = known.into_iter().flat_map(|known| known.keys()).filter(|name| !members.contains(name));
    let mut faults = Vec::from_iter(members.iter().filter_map(|name| fault(cx, bond, members, name)));
    faults.extend(gone.map(|member| Fault {
        member,
        state: "has left it".into(),
        remedy: format!("Start that member's profile again. If it left on purpose: {}.", accept(bond)),
    }));

    let mut carrying = members.iter().filter(|name| !stands_by(cx, bond, name)).peekable();
    let is_known = carrying.peek().is_some();
    let total = carrying
        .try_fold(0u32, |sum, name| sum.checked_add(speed(cx, name)?.0))
        .filter(|_| is_known)
        .map(Mbps);
    let unread = members.iter().map(|name| has_link(cx, name)).filter(|link| link.get().is_none());
    let unread = unread.max_by_key(Reading::is_failed).unwrap_or(Reading::Present(true));
    if let Some(first) = faults.first() {
        let each = Vec::from_iter(faults.iter().map(|fault| format!("{} {}", fault.member, fault.state)));
        let finding = out.warning(subject, format!("Bond {bond} is active, but {}", each.join(" and ")));
        finding.with("members", Vec::from_iter(faults.iter().map(|fault| fault.member))).fix(&first.remedy);
        if let Some(port) = ipoib_port(cx, first.member) {
            finding
                .depends_on(Dependency::Subject(Kind::Port, port.subject()))
                .depends_on(Dependency::Subject(Kind::Interface, first.member.into()));
        }
    } else if let Some((total, wanted)) = total.zip(wanted).filter(|(total, wanted)| total < wanted) {
        out.warning(subject, format!("The members of {bond} add up to {total}; {}", because(&Source::Config, wanted)))
            .gap(total, wanted, &Source::Config)
            .fix("Check that every member is in the bond, and the speed of each with `ethtool`. A standby adds nothing.");
    } else if out.need(subject, unread).is_some() {
        out.ok(
            subject,
            format!("Bond {bond} has {}, and none is down", text::count(members.len(), "member")),
        )
        .note = members.len() == 1;
    }
}

fn fault<'a>(cx: &Context, bond: &str, members: &[String], name: &'a str) -> Option<Fault<'a>> {
    let interface = cx.snapshot.interface(name);
    let member = cx.snapshot.link(name).ok().and_then(|link| link.member);
    let aggregator = cx.snapshot.link(bond).ok().and_then(|link| link.bond?.aggregator);
    let own = speed(cx, name);
    let below = |best: Option<Mbps>| own.zip(best).filter(|(own, best)| own < best);
    let fastest = members.iter().filter_map(|other| speed(cx, other)).max();
    let best = cx.baseline.interfaces.bonds.get(bond).and_then(|known| *known.get(name)?).map(Mbps);
    let port = ipoib_port(cx, name);
    let inspect = port.map_or_else(|| super::inspect_interface(name), super::inspect);
    let cable = format!("Check the cable, module and switch port of that member: {inspect}.");
    let is_down = has_link(cx, name).value() == Some(false);

    let (state, remedy) = if interface.is_some_and(|interface| interface.up.value() == Some(false)) {
        ("is down".into(), format!("It is turned off: `ip link set {} up`.", shell(name)))
    } else if is_down && port.is_some_and(|port| port.port.has_link()) {
        (
            "is down".into(),
            "Its cable is good: look at the subnet manager, and at the port's partitions there.".into(),
        )
    } else if is_down {
        ("is down".into(), cable)
    } else if member.is_some_and(|member| !member.up) {
        let remedy = "Check that the bond's ARP targets can be reached through that member's switch port.";
        ("has a link, but the bond counts it as down".into(), remedy.into())
    } else if let Some((own, fastest)) = below(fastest).filter(|_| !stands_by(cx, bond, name)) {
        let is_by_design =
            below(best).is_none() && cx.snapshot.interface(bond).is_some_and(|bond| bond.active_backup);
        let fail_back = "The slower member carries the traffic: make the faster one the bond's `primary`.";
        (format!("runs at {own}, not {fastest}"), if is_by_design { fail_back.into() } else { cable })
    } else if let Some((own, best)) = below(best) {
        (
            format!("runs at {own}, and ran at {best} before"),
            format!("{cable} If that is intended: {}.", accept(bond)),
        )
    } else if member?.aggregator? != aggregator? {
        let remedy = "Put the switch ports of all members into one link aggregation group.";
        ("is outside the active LACP aggregator".into(), remedy.into())
    } else {
        return None;
    };
    Some(Fault { member: name, state, remedy })
}

fn stands_by(cx: &Context, bond: &str, member: &str) -> bool {
    cx.snapshot
        .interface(bond)
        .is_some_and(|bond| bond.active_backup && bond.active_member.as_deref() != Some(member))
}

fn speed(cx: &Context, member: &str) -> Option<Mbps> {
    cx.snapshot.interface(member)?.speed.value()
}

fn has_link(cx: &Context, member: &str) -> Reading<bool> {
    let state = cx.snapshot.interfaces.get(member).map(|netdev| netdev.state.read()).unwrap_or_default();
    state.and_then(|interface| match interface.up {
        Reading::Present(false) => Reading::Present(false),
        _ => interface.carrier.clone(),
    })
}

fn ipoib_port<'a>(cx: &Context<'a>, member: &str) -> Option<PortView<'a>> {
    let (device, number) = cx.snapshot.interfaces.get(member)?.port.as_ref()?;
    cx.snapshot.port(device, *number)
}
