use std::collections::HashMap;

use fabricwatch_model::Snapshot;
use fabricwatch_model::declared::Transport;
use fabricwatch_model::nfs::Mount;

use crate::prelude::*;

pub const CHECK: Check = Check {
    id: "nfs_rdma_fallback",
    title: "A mount that asked for RDMA runs on TCP",
    severity: Status::Critical,
    hold: Duration::ZERO,
    explained_by: &[],
    settings: &[],
    runbook: Runbook {
        meaning: "RDMA was asked for, and the mount runs on TCP. NFSv4 keeps one client for each server and minor version, and a \
            new mount joins it whatever transport it asks for: the first mount wins, and nothing is logged. Referrals fall back \
            silently too. The kernel forgets the request, so we take it from our configuration, fstab, mount units, automount \
            maps, nfsmount.conf, utab, a `port=20049` left in the options, or memory. `mountproto=tcp` on NFSv3 is no fallback.",
        impact: "The data goes through the kernel's TCP stack: less throughput, more latency, more CPU, and no GPUDirect Storage.",
        diagnose: "findmnt -t nfs,nfs4 -o TARGET,SOURCE,OPTIONS   # proto= is the transport in use\n\
            cat /proc/fs/nfsfs/servers                     # one line for each client; port 801 is TCP's 2049\n\
            cat /proc/fs/nfsd/portlist                     # on the server: is there an rdma line?",
        fix: "Unmount every mount of that server and version, also those in containers, then mount the RDMA one first. A remount is \
            refused. To keep it so, give all of them `proto=rdma,port=20049`, or give the TCP ones another minor version.\n\n\
            If TCP is intended, declare it:\n\n```toml\n[[expect.nfs]]\nmountpoint = \"/data\"\ntransport = \"tcp\"\n```",
    },
    idle: super::NO_MOUNT,
    observe: None,
    judge,
};

/// A suggested command names at most this many mounts.
const LISTED: usize = 8;

fn judge(cx: &Context, out: &mut Verdicts) {
    let Some(client) = super::client(cx, out) else { return };
    let by_place: HashMap<_, _> =
        client.mounts.iter().map(|mount| ((mount.namespace, mount.mountpoint.as_str()), mount)).collect();
    let intents: Vec<_> = client.mounts.iter().map(|mount| intent(cx, mount, &by_place)).collect();
    let wants_rdma = |intent: &Option<Intent<Transport>>| {
        intent.as_ref().is_some_and(|intent| intent.value == Transport::Rdma)
    };
    // By connection: the mounts that asked for RDMA, and the others.
    let mut sharing: HashMap<_, [Vec<&Mount>; 2]> = HashMap::new();
    for (mount, intent) in client.mounts.iter().zip(&intents).filter(|(mount, _)| mount.connection.is_some())
    {
        sharing.entry(mount.connection).or_default()[usize::from(!wants_rdma(intent))].push(mount);
    }
    let unreadable = match cx.snapshot.declared_nfs.read() {
        Reading::Present(files) => files
            .unreadable
            .iter()
            .find(|file| !file.denied)
            .map(|file| format!("{}: {}", file.path, file.reason)),
        other => other.reason().map(str::to_owned),
    };

    for ((subject, mount), intent) in super::subjects(cx, client).zip(&intents) {
        let Some(transport) = mount.transport else {
            out.unknown(subject, "the mount's options name no transport that we know");
            continue;
        };
        let actual = super::name(transport);
        match (intent, &unreadable) {
            _ if transport == Transport::Rdma => _ = out.ok(subject, "Mount runs on RDMA"),
            (Some(Intent { value: Transport::Rdma, source }), _) => {
                let [asked, others] =
                    sharing.get(&mount.connection).map_or([&[][..]; 2], |[asked, others]| [asked, others]);
                // Only NFSv4 joins a client of another transport.
                let first = others.first().filter(|_| mount.version.starts_with('4'));
                let shares = first
                    .map(|first| format!(". It shares the {actual} client of {}", first.subject()))
                    .unwrap_or_default();
                let finding = out.critical(
                    subject,
                    format!("Mount runs on {actual}; {}{shares}", because(source, "RDMA")),
                );
                finding.gap(transport.as_str(), "rdma", source).with("export", mount.export.as_str());
                finding.fix(remedy(mount, source, asked, others));
                if let Some(first) = first {
                    finding.with("shares_client_with", first.subject());
                }
                if let Some(connection) = super::connection(client, mount).ok().filter(|_| asked.len() > 1) {
                    super::about(finding, connection);
                }
            }
            (Some(intent), _) => {
                _ = out.ok(
                    subject,
                    format!("Mount runs on {actual}; {}", because(&intent.source, super::name(intent.value))),
                )
            }
            (None, Some(reason)) => {
                _ = out.unknown(
                    subject,
                    &format!("it runs on {actual}, and what it asked for is not known: {reason}"),
                )
            }
            (None, None) => _ = out.ok(subject, format!("Mount runs on {actual}; nothing asks for RDMA")),
        }
    }
}

fn intent(
    cx: &Context,
    mount: &Mount,
    mounts: &HashMap<(Option<u64>, &str), &Mount>,
) -> Option<Intent<Transport>> {
    let configured = cx
        .expect
        .of_mount(&mount.mountpoint, |entry| entry.transport)
        .map(|transport| Intent::new(transport, Source::Config));
    if configured.is_some() || mount.transport == Some(Transport::Rdma) {
        return configured;
    }
    cx.snapshot.requested_transport(mount).or_else(|| {
        let remembered =
            mount.namespace.is_none() && cx.memory.rdma_mounts.get(&mount.mountpoint) == Some(&mount.export);
        let source = referrer(cx.snapshot, mount, mounts).or(remembered.then_some(Source::Memory))?;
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
    if requests.declared.contains_key(&mount.mountpoint) || requests.recorded.contains_key(&mount.mountpoint)
    {
        return None;
    }
    let mut above = mount.mountpoint.rmatch_indices('/').map(|(slash, _)| &mount.mountpoint[..slash]);
    let parent = above.find_map(|folder| mounts.get(&(mount.namespace, folder)))?;
    (parent.transport == Some(Transport::Rdma)
        && parent.version == mount.version
        && mount.version.starts_with('4'))
    .then(|| Source::host(format!("its parent mount {}", parent.mountpoint)))
}

/// Whether the host's files have a line for the mount that does not ask for RDMA. They outrank the memory.
pub fn files_allow_tcp(snapshot: &Snapshot, mount: &Mount) -> bool {
    match snapshot.requested_transport(mount) {
        // utab records a script's retry over TCP as faithfully as a decision.
        Some(Intent { value, source }) => {
            value != Transport::Rdma && !matches!(source, Source::File { path, .. } if path.ends_with("utab"))
        }
        None => snapshot
            .declared_nfs
            .get()
            .is_some_and(|files| files.requests.declared.contains_key(&mount.mountpoint)),
    }
}

fn remedy(mount: &Mount, source: &Source, asked: &[&Mount], others: &[&Mount]) -> String {
    let own = shell(&mount.mountpoint);
    let again = match source {
        Source::File { path, .. } if path.ends_with("fstab") => format!("mount {own}"),
        _ => format!(
            "mount -t nfs -o vers={},proto=rdma,port=20049 {} {own}",
            shell(&mount.version),
            shell(&mount.export)
        ),
    };
    let deliberate = match source {
        Source::Memory => crate::links::accept(&mount.subject()),
        _ => "set `transport = \"tcp\"` for it in [[expect.nfs]]".into(),
    };
    let steps = if !mount.version.starts_with('4') {
        format!("Mount it again over RDMA: `umount {own} && {again}`.")
    } else if asked.len() + others.len() > LISTED
        || asked.iter().chain(others).any(|mount| mount.namespace.is_some())
    {
        format!(
            "Unmount every NFS {} mount of {}, also in containers, then mount this one first: `{again}`.",
            mount.version,
            mount.server()
        )
    } else {
        let all: Vec<_> = asked.iter().chain(others).rev().map(|mount| shell(&mount.mountpoint)).collect();
        let all = if all.is_empty() { own.to_string() } else { all.join(" ") };
        format!(
            "The first mount of a server and version sets the transport for all. Unmount them all, also in containers, and \
             mount this one first: `umount {all} && {again}`. Then give the others `proto=rdma` too, or another `vers=`."
        )
    };
    format!("{steps} If TCP is intended: {deliberate}.")
}
