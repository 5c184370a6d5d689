use std::collections::{BTreeMap, BTreeSet};

use fabricwatch_model::device::Partitions;

use crate::families::links::{PORT_DOWN, model};
use crate::prelude::*;

pub const CHECK: Check = Check {
    id: "pkey_missing",
    title: "An InfiniBand port is not a member of a partition that it needs",
    severity: Status::Warning,
    about: About::Other,
    main_source: sources::PARTITIONS,
    other_sources: &[sources::PORTS],
    hold: Duration::from_secs(30),
    explained_by: &["ipoib_link_down"],
    settings: &[],
    runbook: Runbook {
        meaning: "An InfiniBand port is missing from a partition. A partition is InfiniBand's VLAN, and \
            its number is called the partition key, or P_Key. The subnet manager decides which ports are \
            members.\n\n\
            It is reported when the port is not in a partition that:\n\n\
            - is listed under `partitions` in `[[expect.port]]`,\n\
            - is used by one of the port's IPoIB interfaces that is turned on, or\n\
            - more than half of the host's identical cards are in. This applies only if you have \
            configured no partitions, and compares cards with the same rate and subnet manager.\n\n\
            A limited member is not reported, although two limited members cannot talk to each other. The \
            highest bit of a key is set for a full member and clear for a limited one, so 0x8001 and \
            0x0001 are the same partition.",
        impact: "The port cannot reach anything in that partition. Its IPoIB interface gets no carrier, and jobs that \
            use the partition time out when they connect.",
        diagnose: "grep -v 0x0000 /sys/class/infiniband/DEVICE/ports/PORT/pkeys/*   # the port's partitions\n\
            cat /sys/class/net/INTERFACE/pkey\n\
            ibstat DEVICE PORT                                               # the port's GUID",
        fix: "1. Add the port's GUID to the partition in the subnet manager: in OpenSM's \
            `partitions.conf`, or in UFM. Remember that a replaced card has a new GUID.\n\
            2. With OpenSM, send it SIGHUP so that it reads the file again.\n\n\
            If the port is meant to differ from the other cards, run `fabricwatch accept DEVICE/PORT`, or \
            list the partitions that it needs:\n\n\
            ```toml\n\
            [[expect.port]]\n\
            device = \"mlx5_1\"\n\
            partitions = [0x7fff, 0x0001]\n\
            ```",
    },
    skip_reason: crate::check::NOTHING_TO_SAY,
    observe: None,
    judge,
};

/// The top bit is masked off. It only tells a full member from a limited one.
const PARTITION_BITS: u16 = 0x7fff;

/// An active port, and the partitions that it is in.
struct Member<'a> {
    view: PortView<'a>,
    partitions: BTreeSet<u16>,
}

/// A partition that a port should be in.
struct Need<'a> {
    source: Source,
    /// The IPoIB interface that uses it.
    interface: Option<&'a str>,
}

fn judge(cx: &Context, out: &mut Verdicts) {
    let mut members = Vec::new();
    for view in cx.physical_ports(out).filter(PortView::is_infiniband) {
        if !view.port.is_active() {
            super::keep_fault(cx, out, view.into(), PORT_DOWN);
            continue;
        }
        let keys = cx.snapshot.samples.read::<Partitions>(&view.device.name).and_then(|tables| {
            tables
                .0
                .get(&view.port.number)
                .map_or(Reading::absent("the port shows no partitions"), Reading::Present)
        });
        if let Some(keys) = out.need(view, keys) {
            members.push(Member { view, partitions: keys.iter().map(|key| key & PARTITION_BITS).collect() });
        }
    }
    let mut groups = BTreeMap::<_, Group>::new();
    for member in &members {
        let group = groups.entry(likeness(member.view)).or_default();
        group.ports += 1;
        member.partitions.iter().for_each(|key| *group.members.entry(*key).or_default() += 1);
    }
    for member in &members {
        let siblings = likeness(member.view).map(|likeness| &groups[&Some(likeness)]);
        let mut missing = needs(cx, member.view, siblings);
        missing.retain(|key, _| !member.partitions.contains(key));
        report(out, member, &missing);
    }
}

/// Ports that are alike.
#[derive(Default)]
struct Group {
    ports: usize,
    /// How many of them are in each partition.
    members: BTreeMap<u16, usize>,
}

/// Ports with the same key should have the same partitions: the same port of the same card model, on what looks like
/// the same subnet.
fn likeness(view: PortView<'_>) -> Option<impl Ord + use<'_>> {
    let (_, function) = view.device.location.pci.as_ref()?.rsplit_once('.')?;
    let subnet =
        (view.port.subnet_prefix, view.port.sm_lid.value(), view.rate().value().map(|rate| rate.total.0));
    Some((model(&view.adapter.identity)?, function, view.port.number, subnet))
}

/// The partitions that a port should be in. If there are several reasons for one, the most certain is kept.
fn needs<'a>(cx: &Context<'a>, view: PortView<'a>, siblings: Option<&Group>) -> BTreeMap<u16, Need<'a>> {
    let mut needs = BTreeMap::new();
    let accepted = cx.baseline.port(view).is_some_and(|port| port.accepted);
    match (cx.expect.of_port(view, |entry| entry.partitions.clone()), siblings) {
        (Some(keys), _) => {
            let need = |key: u16| (key & PARTITION_BITS, Need { source: Source::Config, interface: None });
            needs.extend(keys.into_iter().map(need));
        }
        (None, Some(group)) if !accepted => {
            let usual = group.members.iter().filter(|(_, members)| **members * 2 > group.ports);
            needs.extend(usual.map(|(key, _)| (*key, Need { source: Source::Siblings, interface: None })));
        }
        _ => {}
    }
    for name in cx.snapshot.interfaces_of(view) {
        let is_wanted = cx.expect.of_ipoib(name, |entry| entry.up) != Some(false);
        let interface =
            cx.snapshot.interface(name).filter(|found| is_wanted && found.up.value() == Some(true));
        let key = interface.and_then(|found| found.ipoib.as_ref()?.pkey).map(|key| key & PARTITION_BITS);
        if let Some(key @ 1..) = key {
            needs.insert(
                key,
                Need { source: Source::host(format!("its interface {name}")), interface: Some(name) },
            );
        }
    }
    needs
}

fn report(out: &mut Verdicts, member: &Member, missing: &BTreeMap<u16, Need>) {
    let Member { view, partitions } = member;
    let Some(surest) = missing.values().min_by_key(|need| need.source == Source::Siblings) else {
        out.ok(*view, format!("Port's partitions are {}", list(partitions)));
        return;
    };
    let clauses = missing.iter().map(|(key, need)| match (&need.source, need.interface) {
        (_, Some(name)) => format!("{key:#06x}, which {name} uses"),
        (Source::Siblings, _) => format!("{key:#06x}, which most identical cards in this host are in"),
        _ => format!("{key:#06x}, which the configuration expects"),
    });
    let guid = view.port.guid.map_or("GUID".into(), |guid| format!("GUID {guid}"));
    let otherwise = match (&surest.source, surest.interface) {
        (_, Some(name)) => format!("If {name} is left over, turn it off or remove it."),
        (Source::Siblings, _) => format!("If the difference is intended: {}.", accept(&view.subject())),
        _ => "If it is not needed, correct `partitions` in [[expect.port]].".into(),
    };
    let all = partitions.iter().chain(missing.keys()).copied().collect();
    let verdict = out
        .warning(*view, format!("Port is not in partition {}", Vec::from_iter(clauses).join(", nor in ")))
        .gap(list(partitions), list(&all), &surest.source)
        .lies_in(Location::Subnet)
        .fix(format!(
            "In the subnet manager (OpenSM's partitions.conf, or UFM), add the port's {guid} to the partition. \
             {otherwise}"
        ));
    // An interface without its partition has no carrier either, and one page is enough.
    for name in missing.values().filter_map(|need| need.interface) {
        verdict.depends_on(Dependency::Subject(Kind::Interface, name.into()));
    }
}

fn list(keys: &BTreeSet<u16>) -> String {
    match keys.is_empty() {
        true => "none".into(),
        false => Vec::from_iter(keys.iter().map(|key| format!("{key:#06x}"))).join(", "),
    }
}
