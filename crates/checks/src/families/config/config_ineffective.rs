use super::Weight;
use crate::prelude::*;

pub const CHECK: Check = Check {
    id: "config_ineffective",
    title: "A setting has no effect, or cannot be meant",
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
        meaning: "fabricwatch's own configuration is valid, but part of it does nothing here. An expectation or a \
            name in `include` matches nothing, or only devices that are not watched; `[[expect.link]]` has no \
            sweep to go by; a name is written as a regular expression; or a number is out of all range.\n\n\
            A device, port, interface or mount that must exist and does not is reported by its own check. An \
            `exclude` or `[[ignore]]` that matches nothing is no fault, as hosts often share one file. The hold \
            is our choice, to outlast a driver reload.",
        impact: "What the setting was meant to watch is not watched, so a real fault there can read as `ok`.",
        diagnose: "fabricwatch config check    # each such setting, with its line\n\
            fabricwatch status          # the names that this host has",
        fix: "Correct or remove the setting, then run `systemctl reload fabricwatch`. If the name is right, the \
            device or mount is gone: look for that. For a mount that comes and goes, set `mounted = false`. For a \
            setting that is meant for other hosts, name this finding's subject in `[[ignore]]`.",
    },
    skip_reason: "no setting is at fault",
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
