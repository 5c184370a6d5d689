use fabricwatch_model::declared::Transport;
use fabricwatch_model::nfs::Connection;

use crate::prelude::*;

pub const CHECK: Check = Check {
    id: "nfs_rdma_errors",
    title: "An RDMA mount keeps reconnecting, or gets bad replies",
    severity: Status::Warning,
    about: About::Other,
    main_source: sources::NFS_CLIENT,
    other_sources: &[sources::PORTS],
    hold: Duration::ZERO,
    explained_by: &[
        "device_missing",
        "port_down",
        "port_flapping",
        "port_error_rate",
        "nfs_transport_stalled",
    ],
    settings: &[
        Setting::minutes("window", 10, "how far back reconnections and bad replies count."),
        Setting::number(
            "reconnects",
            5.0,
            "how many times one connection must reconnect in the window to give a warning. With \
             `nconnect`, each connection is counted separately. The kernel closes a connection after 5 \
             idle minutes, so two in 10 minutes are normal.",
        ),
        Setting::number(
            "errors",
            5.0,
            "how many bad replies in the window give a warning. A healthy \
         connection has none.",
        ),
    ],
    runbook: Runbook {
        meaning: "The mount's RDMA connection is unreliable.\n\n\
            It is reported when:\n\n\
            - the connection keeps dropping and reconnecting, or\n\
            - the client cannot understand the server's replies.\n\n\
            Totals from before the daemon started do not count. Neither does the kernel's count of failed \
            marshals, which rises whenever the kernel refills its pool of memory regions, as it does in \
            any large transfer.\n\n\
            An idle mount can reconnect twice in 10 minutes, and should have no bad replies. The limits of \
            5 are our own margin above that, so this check is never critical.",
        impact: "Each reconnection stalls the mount for some seconds. A bad reply can reach the application \
            as an I/O error.",
        diagnose: "grep -e ^device -e xprt: /proc/self/mountstats\n\
            rdma statistic show\n\
            dmesg -T | grep -iE 'rpcrdma|nfs' | tail     # here and on the server",
        fix: "- **Reconnections** are caused by the network or the server. Look for link errors at both \
            ends, and for restarts of nfsd.\n\
            - **Bad replies** suggest a bug, or a request that the server refuses as too large. Update the \
            kernel on both sides, and try a smaller `rsize` and `wsize`.\n\n\
            After the repair, run `fabricwatch clear MOUNTPOINT` so that the earlier errors no longer \
            count.",
    },
    skip_reason: "no NFS mount runs on RDMA",
    observe: Some(observe),
    judge,
};

const REMEDY: &str = "Look for link errors here and on the server, and for restarts of nfsd: \
    `dmesg -T | grep -iE 'rpcrdma|nfs'` on both.";
const BAD_REPLIES: &str = "bad_replies";

fn observe(cx: &Context, history: &mut History) {
    let connections = cx.snapshot.nfs.get().into_iter().flat_map(|client| &client.connections);
    for connection in connections.filter(|connection| connection.transport == Transport::Rdma) {
        let mut recorder = history.at(&connection.key(), cx.snapshot.nfs.at, connection.lanes.len() as u64);
        for (index, lane) in connection.lanes.iter().enumerate() {
            recorder.record(&index.to_string(), lane.connects.unwrap_or_default());
        }
        if let Some(total) = connection.total(|lane| lane.rdma_field(BAD_REPLIES)) {
            recorder.record(BAD_REPLIES, total);
        }
    }
}

fn judge(cx: &Context, out: &mut Verdicts) {
    let Some(client) = super::client(cx, out) else { return };
    for (subject, mount) in
        super::subjects(cx, client).filter(|(_, mount)| mount.transport == Some(Transport::Rdma))
    {
        let Some(connection) = out.need(&subject, super::connection(client, mount)) else { continue };
        match trouble(&cx.about(&subject), connection) {
            None => out.skip(subject, NEEDS_HISTORY),
            Some(None) => _ = out.ok(subject, "Its RDMA connection is steady"),
            Some(Some(summary)) => {
                let remedy = format!("{REMEDY} After the repair: {}.", clear(&subject.name));
                super::about(out.warning(subject, summary), connection).fix(remedy);
            }
        }
    }
}

/// None without history.
fn trouble(cx: &Context, connection: &Connection) -> Option<Option<String>> {
    let key = connection.key();
    let reconnects = (0..connection.lanes.len())
        .filter_map(|lane| cx.rise(&key, &lane.to_string()))
        .max_by_key(|rise| rise.whole())?;
    let errors = cx.rise(&key, BAD_REPLIES).map(|rise| (rise, "bad replies", cx.number("errors")));
    let mut all = errors.into_iter().chain([(reconnects, "reconnections", cx.number("reconnects"))]);
    let found = all.find(|(rise, _, limit)| rise.whole() as f64 >= *limit);
    Some(found.map(|(rise, noun, _)| {
        format!(
            "{} {noun} in {} on its RDMA connection to {}",
            rise.whole(),
            text::span(rise.over),
            connection.server
        )
    }))
}
