use std::collections::HashSet;

use fabricwatch_model::declared::{BrokenMount, Flaw, Transport};

use super::expected::Expected;
use crate::families::files::report_too_large;
use crate::prelude::*;

pub const CHECK: Check = Check {
    id: "nfs_mount_missing",
    title: "A mount that asks for RDMA is not mounted",
    severity: Status::Critical,
    about: About::Other,
    main_source: sources::NFS_CLIENT,
    other_sources: &[&[sources::NFS_FILES, sources::HOST]],
    hold: Duration::from_secs(60),
    explained_by: &[
        "nfs_rdma_unavailable",
        "device_missing",
        "port_down",
        "port_no_subnet_manager",
        "ipoib_link_down",
    ],
    settings: &[Setting::minutes(
        "boot_grace",
        3,
        "how long after boot a mount may still be missing. The default is longer than the 2 minutes for \
         which mount.nfs keeps trying, according to nfs(5).",
    )],
    runbook: Runbook {
        meaning: "An NFS file system that should be mounted over RDMA is not mounted.\n\n\
            It is reported when:\n\n\
            - fstab, a mount unit or fabricwatch's configuration asks for the mount, and it is not there. \
            The mount point may be a symbolic link, but the same export at any other path does not count.\n\
            - A line in fstab, a unit or an automount map mentions RDMA, but cannot be mounted as written. \
            Examples are a space in the options, a misspelled transport, or a missing field. This is only \
            a warning if the mount is not made at boot, or is mounted anyway.\n\n\
            Automounts and mounts with `noauto` are not reported when they are absent.",
        impact: "Programs find an empty directory, and what they write there fills the local disk.",
        diagnose: "systemctl status \"$(systemd-escape -p --suffix=mount MOUNTPOINT)\"\n\
            mount -v MOUNTPOINT\n\
            cat /proc/fs/nfsd/portlist     # on the server: is there an rdma line?",
        fix: "1. If the finding names a mistake in a line, correct it.\n\
            2. Run `mount MOUNTPOINT`.\n\n\
            What to do next depends on the result:\n\n\
            - **It works.** The mount was tried at boot before the port was active. Add `_netdev` and \
            `x-systemd.automount` to its options.\n\
            - **\"Connection refused\".** The server is not listening for RDMA. See \
            `nfsd_rdma_listener_missing`.\n\
            - **A protocol error.** The module `rpcrdma` is missing on this host. See \
            `nfs_rdma_unavailable`.",
    },
    skip_reason: "no mount that starts at boot asks for RDMA",
    observe: None,
    judge,
};

fn judge(cx: &Context, out: &mut Verdicts) {
    let files = cx.snapshot.declared_nfs.get();
    let declared = files.map_or(&[][..], |files| &files.mounts);
    let expected = Expected::new(&cx.expect.nfs);
    let configured = |mountpoint: &str| expected.of(mountpoint, |entry| entry.transport);
    let optional = |mountpoint: &str| expected.of(mountpoint, |entry| entry.mounted) == Some(false);
    let from_files = declared.iter().filter(|mount| {
        let transport = configured(&mount.mountpoint).or(mount.transport.as_ref().map(|intent| intent.value));
        mount.at_boot && transport == Some(Transport::Rdma)
    });
    let mut wanted: Vec<_> = from_files
        .map(|mount| (mount.mountpoint.as_str(), Some(mount.export.as_str()), mount.source.clone()))
        .collect();
    let on_demand: HashSet<_> =
        declared.iter().filter(|mount| !mount.at_boot).map(|mount| mount.mountpoint.as_str()).collect();
    for entry in &cx.expect.nfs {
        // A pattern says which transport its mounts use, not that there are any.
        let mountpoint = entry.mountpoint.as_str();
        let implied = entry.transport == Some(Transport::Rdma)
            && !mountpoint.contains(['*', '?', '['])
            && !on_demand.contains(mountpoint)
            && !files.is_some_and(|files| files.requests.is_automount(mountpoint));
        if entry.mounted.unwrap_or(implied) {
            wanted.push((mountpoint, None, Source::Config));
        }
    }
    if files.is_none() {
        out.need_all("mounts", cx.snapshot.declared_nfs.read());
    }
    report_too_large(out, "mounts", files.map_or(&[], |files| &files.unreadable));
    let broken = files.map_or(&[][..], |files| &files.broken);
    if wanted.is_empty() && broken.is_empty() {
        return;
    }
    let Some(client) = super::client(cx, out) else { return };

    let own = || client.mounts.iter().filter(|mount| mount.namespace.is_none());
    let mounted: HashSet<_> = own().map(|mount| mount.mountpoint.as_str()).collect();
    let automounts: HashSet<_> = client.automounts.iter().map(String::as_str).collect();
    let matched = mounted.iter().flat_map(|mountpoint| expected.matching(mountpoint));
    let met_patterns: HashSet<_> = matched.map(|entry| entry.mountpoint.as_str()).collect();
    let is_declared = |mountpoint: &String| files.is_some_and(|files| files.requests.is_declared(mountpoint));
    let elsewhere: HashSet<_> = own()
        .filter(|mount| !is_declared(&mount.mountpoint))
        .map(|mount| mount.export.trim_end_matches('/'))
        .collect();
    let booting = cx.snapshot.uptime.is_some_and(|uptime| uptime < cx.span("boot_grace"));

    for mount in broken {
        let may_be_absent = |mountpoint: &str| mounted.contains(mountpoint) || optional(mountpoint);
        let is_missed = mount.at_boot && !mount.mountpoint.as_deref().is_some_and(may_be_absent);
        let status = if is_missed { Status::Critical } else { Status::Warning };
        if out.may_list(status, "mounts") {
            report_flaw(out, mount, status);
        }
    }
    for (mountpoint, export, source) in wanted.into_iter().filter(|(mountpoint, ..)| !optional(mountpoint)) {
        let server = export.and_then(super::server_of);
        let subject = Subject { server, ..Subject::new(Kind::Mount, mountpoint) };
        let target = files.and_then(|files| files.links.get(mountpoint));
        let real = target.map_or(mountpoint, String::as_str);
        let mut above = real.rmatch_indices('/').map(|(slash, _)| &real[..slash]).chain([real]);
        let may_be_linked = files.is_some_and(|files| files.unfollowed.contains(mountpoint))
            && export.is_some_and(|export| elsewhere.contains(export.trim_end_matches('/')));
        if mounted.contains(mountpoint) || export.is_none() && met_patterns.contains(mountpoint) {
            out.ok(subject, "It is mounted");
        } else if mounted.contains(real) {
            out.ok(subject, format!("It is mounted at {real}, where a symbolic link leads"));
        } else if above.any(|folder| automounts.contains(folder)) {
            out.ok(subject, "It is mounted on demand");
        } else if may_be_linked {
            out.unknown(
                subject,
                "its export is mounted under another path, and the mount point may or may not be a \
                 symbolic link to that path",
            )
            .fix("If the mount point is a symbolic link, name its target instead. Otherwise mount it.");
        } else if booting && cx.standing(mountpoint).is_some() {
            out.skip(subject, "the host is still booting");
        } else if out.may_list(Status::Critical, "mounts") {
            let finding = out.critical(subject, format!("Not mounted; {}", because(&source, "this mount")));
            super::over_rdma(finding).gap("not mounted", "mounted", &source).fix(remedy(mountpoint, &source));
            if let Some(export) = export {
                finding.with("export", export);
            }
            if booting {
                finding.status = cx.severity(&finding.subject, finding.status);
                finding.hold_back(crate::verdict::OUTLASTS_BOOT);
            }
        }
    }
}

fn report_flaw(out: &mut Verdicts, mount: &BrokenMount, status: Status) {
    let source = &mount.source;
    let (flaw, remedy) = match mount.flaw {
        Flaw::Fields => (
            "it has a stray space or quote, or a field is missing or wrong",
            "The type is `nfs`, and the options are joined by commas alone, as in `proto=rdma,port=20049`.",
        ),
        Flaw::Transport => ("its transport is misspelled", "Write `proto=rdma,port=20049`, in lower case."),
    };
    let name = mount.mountpoint.clone().unwrap_or_else(|| source.to_string());
    let summary = format!("{source} mentions RDMA, and cannot be mounted as written: {flaw}");
    out.add(status, Subject::new(Kind::Mount, name), summary)
        .gap("malformed", "mounted", source)
        .fix(format!("Correct {source}. {remedy} Then reload systemd or the automounter, and mount it."));
}

fn remedy(mountpoint: &str, source: &Source) -> String {
    match super::mount_command(mountpoint, source) {
        Some(command) => format!(
            "Run `{command}`. If that works, the mount was tried at boot before the port was active: \
                 make it an automount (`x-systemd.automount` in fstab)."
        ),
        None => "Mount it with `proto=rdma,port=20049`, and give it a line in /etc/fstab. If it comes and \
                 goes, set `mounted = false` for it in [[expect.nfs]]."
            .into(),
    }
}
