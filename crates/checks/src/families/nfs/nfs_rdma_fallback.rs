use std::collections::HashMap;

use fabricwatch_model::declared::Transport;
use fabricwatch_model::nfs::Mount;

use super::expected::Expected;
use super::hooks::{MAX_MOUNTS, own_mounts};
use crate::prelude::*;

pub const CHECK: Check = Check {
    id: "nfs_rdma_fallback",
    title: "A mount that asked for RDMA runs on TCP",
    severity: Status::Critical,
    about: About::Other,
    main_source: sources::NFS_CLIENT,
    other_sources: &[sources::PORTS, &[sources::NFS_FILES]],
    hold: Duration::ZERO,
    explained_by: &[],
    settings: &[],
    runbook: Runbook {
        meaning: "This mount should use RDMA, but it uses TCP.\n\n\
            The usual cause is another mount of the same server. NFSv4 keeps one client for each server \
            and minor version, and a new mount joins that client, whatever transport it asks for. So the \
            first mount decides for all of them, and nothing is logged. Referrals can also fall back to \
            TCP silently.\n\n\
            The kernel does not keep what a mount asked for. fabricwatch finds that in:\n\n\
            - its own configuration,\n\
            - fstab, mount units, automount maps, nfsmount.conf or utab,\n\
            - a `port=20049` that is left in the mount's options, or\n\
            - the baseline, if the mount used RDMA before.\n\n\
            `mountproto=tcp` on NFSv3 is normal, and is not reported.",
        impact: "The data goes through the kernel's TCP stack. That means less throughput, more latency, \
            more CPU use, and no GPUDirect Storage.",
        diagnose: "findmnt -t nfs,nfs4 -o TARGET,SOURCE,OPTIONS   # proto= is the transport in use\n\
            cat /proc/fs/nfsfs/servers                     # one line for each client; port 801 is 2049 in \
            hex, so TCP\n\
            cat /proc/fs/nfsd/portlist                     # on the server: is there an rdma line?",
        fix: "The kernel refuses to change the transport by a remount, so:\n\n\
            1. Unmount every mount of that server and NFS version, including those in containers.\n\
            2. Mount the RDMA one first, then the others.\n\
            3. To keep it from happening again, give all of them `proto=rdma,port=20049`, or give the TCP \
            mounts a different minor version.\n\n\
            If TCP is intended, say so in the configuration:\n\n\
            ```toml\n\
            [[expect.nfs]]\n\
            mountpoint = \"/data\"\n\
            transport = \"tcp\"\n\
            ```",
    },
    skip_reason: super::NO_MOUNT,
    observe: None,
    judge,
};

/// A suggested command names at most this many mounts.
const LISTED: usize = 8;
/// How the source of an expectation begins when a referral has inherited it.
const PARENT: &str = "its parent mount";

fn judge(cx: &Context, out: &mut Verdicts) {
    let Some(client) = super::client(cx, out) else { return };
    let by_place: HashMap<_, _> =
        client.mounts.iter().map(|mount| ((mount.namespace, mount.mountpoint.as_str()), mount)).collect();
    let expected = Expected::new(&cx.expect.nfs);
    let links = cx.snapshot.declared_nfs.get().into_iter().flat_map(|files| &files.links);
    let written: HashMap<_, _> = links.map(|(link, target)| (target, link)).collect();
    let configured = |mount: &Mount| {
        let mut names = [&mount.mountpoint].into_iter().chain(written.get(&mount.mountpoint).copied());
        names.find_map(|name| expected.of(name, |entry| entry.transport))
    };
    without_room(cx, out, |mount| configured(mount).is_some());
    let intents: Vec<_> =
        client.mounts.iter().map(|mount| intent(cx, mount, configured(mount), &by_place)).collect();
    let wants_rdma = |intent: &Option<Intent<Transport>>| {
        intent.as_ref().is_some_and(|intent| intent.value == Transport::Rdma)
    };
    // By connection: the mounts that asked for RDMA, and the others.
    let mut sharing: HashMap<_, [Vec<&Mount>; 2]> = HashMap::new();
    for (mount, intent) in client.mounts.iter().zip(&intents).filter(|(mount, _)| mount.connection.is_some())
    {
        sharing.entry(mount.connection).or_default()[usize::from(!wants_rdma(intent))].push(mount);
    }
    let unread = cx.unread_nfs_files();

    for ((subject, mount), intent) in super::subjects(cx, client).zip(&intents) {
        let Some(transport) = mount.transport else {
            out.unknown(subject, "the mount's options name no known transport");
            continue;
        };
        let actual = super::name(transport);
        let runs = format!("Mount runs on {actual}");
        match (intent, &unread) {
            _ if transport == Transport::Rdma => out.ok(subject, runs),
            (Some(Intent { value: Transport::Rdma, source }), _) => {
                let [asked, others] =
                    sharing.get(&mount.connection).map_or([&[][..]; 2], |[asked, others]| [asked, others]);
                let finding = out.critical(subject, format!("{runs}; {}", because(source, "RDMA")));
                finding.gap(transport.as_str(), "rdma", source).with("export", mount.export.as_str());
                // Only NFSv4 joins a client of another transport.
                if let Some(first) = others.first().filter(|_| is_v4(mount)) {
                    finding.summary += &format!(". It shares the {actual} client of {}", first.subject());
                    finding.with("shares_client_with", first.subject());
                }
                if let Some(connection) = super::connection(client, mount).ok().filter(|_| asked.len() > 1) {
                    super::about(finding, connection);
                }
                finding.fix(remedy(mount, source, asked, others))
            }
            (Some(Intent { value, source }), _) => {
                out.ok(subject, format!("{runs}; {}", because(source, super::name(*value))))
            }
            (None, Some(reason)) => out.unknown(
                subject,
                &format!("it runs on {actual}, and what it asked for is not known: {reason}"),
            ),
            (None, None) => out.ok(subject, format!("{runs}; nothing asks for RDMA")),
        };
    }
}

/// Reports RDMA mounts that did not fit into the baseline. Those that the configuration or a file names do not need it.
fn without_room(cx: &Context, out: &mut Verdicts, is_configured: impl Fn(&Mount) -> bool) {
    let files = cx.snapshot.declared_nfs.get();
    let is_named = |mount: &Mount| {
        is_configured(mount) || files.is_some_and(|files| files.requests.is_declared(&mount.mountpoint))
    };
    let left_out: Vec<_> = own_mounts(cx.snapshot)
        .filter(|mount| mount.transport == Some(Transport::Rdma))
        .filter(|mount| !cx.baseline.rdma_mounts.contains_key(&mount.mountpoint))
        .collect();
    // If the baseline is not full, a mount is missing from it only while it is under maintenance.
    if left_out.is_empty() || cx.baseline.rdma_mounts.len() < MAX_MOUNTS {
        return;
    }
    let subject = Subject::new(Kind::Group, "baseline");
    let full =
        format!("baseline is full at {MAX_MOUNTS} mounts, and has no room for {} more", left_out.len());
    match left_out.iter().find(|mount| !is_named(mount)) {
        Some(mount) => out
            .unknown(subject, &format!("the {full}. A fallback of {} may go unnoticed", mount.mountpoint))
            .fix("Give those mounts a `transport` in [[expect.nfs]]. One pattern can cover them all."),
        None => out.note(subject, format!("The {full}; the configuration or the host's files name them all")),
    };
}

fn is_v4(mount: &Mount) -> bool {
    mount.version.starts_with('4')
}

fn intent(
    cx: &Context,
    mount: &Mount,
    configured: Option<Transport>,
    mounts: &HashMap<(Option<u64>, &str), &Mount>,
) -> Option<Intent<Transport>> {
    let configured = configured.map(|transport| Intent::new(transport, Source::Config));
    if configured.is_some() || mount.transport == Some(Transport::Rdma) {
        return configured;
    }
    let files = cx.snapshot.declared_nfs.get().filter(|_| mount.namespace.is_none());
    let displaced = files.and_then(|files| files.requested_for_another(&mount.mountpoint, &mount.export));
    let displaced = displaced.filter(|intent| intent.value == Transport::Rdma);
    displaced.or_else(|| cx.snapshot.requested_transport(mount)).or_else(|| {
        let remembered = mount.namespace.is_none()
            && cx.baseline.rdma_mounts.get(&mount.mountpoint) == Some(&mount.export);
        let source = referrer(cx.snapshot, mount, mounts).or(remembered.then_some(Source::Baseline))?;
        Some(Intent::new(Transport::Rdma, source))
    })
}

/// The kernel follows an NFSv4 referral by itself, so the mount is below another and in none of the host's files.
fn referrer(
    snapshot: &Snapshot,
    mount: &Mount,
    mounts: &HashMap<(Option<u64>, &str), &Mount>,
) -> Option<Source> {
    let requests = &snapshot.declared_nfs.get()?.requests;
    if requests.is_declared(&mount.mountpoint) || requests.recorded.contains_key(&mount.mountpoint) {
        return None;
    }
    let mut above = mount.mountpoint.rmatch_indices('/').map(|(slash, _)| &mount.mountpoint[..slash]);
    let parent = above.find_map(|folder| mounts.get(&(mount.namespace, folder)))?;
    let inherits =
        is_v4(mount) && parent.version == mount.version && parent.transport == Some(Transport::Rdma);
    inherits.then(|| Source::host(format!("{PARENT} {}", parent.mountpoint)))
}

/// Whether the host's files have a line for the mount that does not ask for RDMA. They outrank the baseline.
pub fn files_allow_tcp(snapshot: &Snapshot, mount: &Mount) -> bool {
    match snapshot.requested_transport(mount) {
        // utab records a script's retry over TCP just like a deliberate choice, so it does not count.
        Some(Intent { value, source }) => {
            value != Transport::Rdma && !matches!(source, Source::File { path, .. } if path.ends_with("utab"))
        }
        None => {
            snapshot.declared_nfs.get().is_some_and(|files| files.requests.is_declared(&mount.mountpoint))
        }
    }
}

fn remedy(mount: &Mount, source: &Source, asked: &[&Mount], others: &[&Mount]) -> String {
    let deliberate = match source {
        Source::Baseline => accept(&mount.subject()),
        _ => "set `transport = \"tcp\"` for it in [[expect.nfs]]".into(),
    };
    format!("{} If TCP is intended: {deliberate}.", steps(mount, source, asked, others))
}

fn steps(mount: &Mount, source: &Source, asked: &[&Mount], others: &[&Mount]) -> String {
    let version = text::plain(&mount.version);
    let server = text::plain(mount.server());
    let every = format!("every NFS {version} mount of {server}, also in containers");
    if matches!(source, Source::Host(sign) if sign.starts_with(PARENT)) {
        return format!(
            "The kernel follows a referral over TCP if RDMA fails: /proc/fs/nfsd/portlist on {server} \
                 must list rdma. Then unmount {every}, and open this folder again."
        );
    }
    let (again, keep) = match super::mount_command(&mount.mountpoint, source) {
        Some(command) => (command, ""),
        None => {
            let [version, own] = [&mount.version, &mount.mountpoint].map(|word| shell(word));
            let export = text::shell_operand(&mount.export);
            let command = format!("mount -t nfs -o vers={version},proto=rdma,port=20049 {export} {own}");
            (command, ", with the other options that it has now")
        }
    };
    let sharing = || asked.iter().chain(others);
    if !is_v4(mount) && mount.namespace.is_some() {
        "Give the container's volume `proto=rdma,port=20049`, and start the container again.".into()
    } else if !is_v4(mount) || asked.is_empty() {
        format!("Mount it again over RDMA: `umount {} && {again}`{keep}.", shell(&mount.mountpoint))
    } else if asked.len() + others.len() > LISTED || sharing().any(|mount| mount.namespace.is_some()) {
        let place = if mount.namespace.is_some() { ", in its container" } else { "" };
        format!("Unmount {every}, then mount this one first{place}: `{again}`{keep}.")
    } else {
        let mut all: Vec<_> = sharing().map(|mount| &mount.mountpoint).collect();
        // Unmount a nested mount before its parent.
        all.sort_by(|a, b| b.cmp(a));
        let words: Vec<_> = all.iter().map(|mountpoint| shell(mountpoint)).collect();
        let rest =
            if all.len() > 1 { " Then mount the others, with `proto=rdma` or another `vers=`." } else { "" };
        format!(
            "The first mount of a server and version sets the transport for all. Unmount them all, also \
                 in containers, and mount this one first: `umount {} && {again}`{keep}.{rest}",
            words.join(" ")
        )
    }
}
