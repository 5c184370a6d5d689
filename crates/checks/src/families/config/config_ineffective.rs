use super::Weight;
use crate::prelude::*;

pub const CHECK: Check = Check {
    id: "config_ineffective",
    title: "A setting of fabricwatch has no effect, or looks like a mistake",
    severity: Status::Warning,
    about: About::Other,
    main_source: sources::DEVICE_LIST,
    other_sources: &[
        sources::PORTS,
        &[sources::PCIE, sources::PCI_BUS, sources::SWEEP, sources::SWITCHES],
        &[sources::NFS_CLIENT, sources::NFS_SERVER, sources::NFS_FILES],
    ],
    hold: Duration::from_secs(30),
    explained_by: &[],
    settings: &[],
    runbook: Runbook {
        meaning: "fabricwatch's own configuration is valid, but part of it does nothing on this host.\n\n\
            It is reported when:\n\n\
            - an expectation, or a name in `include`, matches nothing or matches only devices that are not \
            watched,\n\
            - `[[expect.link]]` is set, but the subnet is not swept,\n\
            - a name is written as a regular expression instead of a shell pattern, or\n\
            - a number is far outside its sensible range.\n\n\
            An `exclude` or `[[ignore]]` that matches nothing is not a fault, because hosts often share \
            one file. A required device, port, interface or mount that is missing is reported by its own \
            check instead. The hold is our own choice, and is meant to last longer than a driver reload.",
        impact: "Whatever the setting was meant to watch is not watched, so a real fault there can show as \
            `ok`.",
        diagnose: "fabricwatch config check    # lists these settings, with their line numbers\n\
            fabricwatch status          # the names that this host has",
        fix: "1. Check the name in the setting. If it is right, the device or mount is really gone, so \
            look for that.\n\
            2. Otherwise, correct or remove the setting.\n\
            3. Run `systemctl reload fabricwatch`.\n\n\
            For a mount that comes and goes, set `mounted = false`. If the setting is meant for other \
            hosts, name this finding's subject in `[[ignore]]`.",
    },
    skip_reason: "no problem was found in the configuration",
    observe: None,
    judge,
};

fn judge(cx: &Context, out: &mut Verdicts) {
    // Keep the active faults while the devices or mounts cannot be listed.
    for listing in [cx.snapshot.listing.clone(), cx.snapshot.nfs.read().map(|_| ())] {
        if let Reading::Failed(reason) = listing {
            out.blind = Some(reason);
        }
    }
    for flaw in super::flaws(cx.policy, cx.snapshot, cx.baseline, None)
        .into_iter()
        .filter(|flaw| flaw.weight == Weight::Fault)
    {
        let summary = format!("The setting {} {}", flaw.subject, flaw.problem);
        out.warning(Subject::new(Kind::Group, flaw.subject), summary)
            .gap("no effect", "an effect", &Source::Config)
            .fix(format!("{} `fabricwatch config check` gives the line.", flaw.advice));
    }
}
