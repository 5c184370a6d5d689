use std::cell::LazyCell;
use std::collections::HashSet;
use std::net::IpAddr;

use fabricwatch_model::declared::Transport;
use fabricwatch_model::nfs::{Connection, LiveState};

use crate::prelude::*;

pub const CHECK: Check = Check {
    id: "nfs_transport_stalled",
    title: "A mount cannot reach its server",
    severity: Status::Critical,
    about: About::Other,
    main_source: sources::NFS_CLIENT,
    other_sources: &[sources::PORTS],
    hold: Duration::from_secs(30),
    explained_by: &[
        "device_missing",
        "device_fault",
        "port_down",
        "port_no_subnet_manager",
        "ipoib_link_down",
        "nfsd_rdma_listener_missing",
        "probe_port_isolated",
        "probe_mtu_blackhole",
    ],
    settings: &[Setting::seconds(
        "window",
        30,
        "how long requests may go without any reply before the hold begins. Together, the two make up the \
         NFS client's own time-out of 60 s (`timeo=600` in nfs(5)), so a server that is only slow is not \
         reported.",
    )],
    runbook: Runbook {
        meaning: "The mount has lost contact with its server.\n\n\
            It is reported when:\n\n\
            - the client cannot connect to the server, or\n\
            - the client has sent requests, and gets no reply at all.\n\n\
            It is not reported for a connection that closed while idle, or for extra `nconnect` \
            connections that were never used.\n\n\
            fabricwatch reads this from `/sys/kernel/sunrpc`, because mountstats looks healthy throughout \
            an outage.",
        impact: "Every process that touches the mount hangs until the server is back. An RDMA mount never \
            falls back to TCP by itself.",
        diagnose: "# Do not run ls or df on the mount: they will hang too.\n\
            grep . /sys/kernel/sunrpc/xprt-switches/*/xprt-*/{dstaddr,xprt_state}\n\
            ping -c1 SERVER\n\
            cat /proc/fs/nfsd/portlist     # on the server: is there an rdma line?",
        fix: "1. Check this host's port, then the server's port, and repair whichever is down.\n\
            2. If the server answers pings, its nfsd was probably restarted without RDMA. On the server, \
            run `echo 'rdma 20049' > /proc/fs/nfsd/portlist`.\n\n\
            Hard mounts then continue by themselves.",
    },
    skip_reason: super::NO_MOUNT,
    observe: Some(observe),
    judge,
};

fn observe(cx: &Context, history: &mut History) {
    for connection in cx.snapshot.nfs.get().into_iter().flat_map(|client| &client.connections) {
        let mut recorder = history.at(&connection.key(), cx.snapshot.nfs.at, connection.lanes.len() as u64);
        recorder.record("sends", connection.total(|lane| Some(lane.sends)).unwrap_or_default());
        recorder.record("receives", connection.total(|lane| Some(lane.receives)).unwrap_or_default());
    }
}

fn judge(cx: &Context, out: &mut Verdicts) {
    let Some(client) = super::client(cx, out) else { return };
    let troubles: Vec<_> = client.connections.iter().map(|connection| trouble(cx, connection)).collect();
    let own_addresses = LazyCell::new(|| {
        let ports = cx.snapshot.ports().filter(PortView::is_physical);
        ports.flat_map(|view| cx.snapshot.addresses_of(view)).collect::<HashSet<_>>()
    });
    for (subject, mount) in super::subjects(cx, client) {
        let Some(connection) = out.need(&subject, super::connection(client, mount)) else { continue };
        let trouble = mount.connection.map(|index| troubles[index].clone()).unwrap_or_default();
        let Some(trouble) = out.need(&subject, trouble) else { continue };
        let Some(trouble) = trouble else {
            out.ok(subject, "Its transport is connected, or idle");
            continue;
        };
        let (server, transport) = (&connection.server, super::name(connection.transport));
        let listener = match connection.transport {
            Transport::Rdma => "`cat /proc/fs/nfsd/portlist` on the server must list rdma",
            _ => "nfsd must be running on the server",
        };
        let has_way_out = has_way_out(cx, &subject, connection);
        let finding =
            out.critical(subject, format!("Mount is stalled: it {trouble} {server} over {transport}"));
        super::about(finding, connection).fix(format!(
            "Check the path with `ping -c1 {}`; {listener}. Do not touch the mount: it will hang.",
            text::shell_operand(server)
        ));
        if let Some(queued) = connection.live.get().and_then(|live| live.queued) {
            finding.with("requests_waiting", queued);
        }
        let is_own = |address: IpAddr| {
            address.is_loopback() || mount.client_address == Some(address) || own_addresses.contains(&address)
        };
        if !server.parse().is_ok_and(is_own) {
            finding.lies_in(if has_way_out { Location::Server } else { Location::Host });
        } else if connection.transport == Transport::Rdma {
            finding
                .depends_on(Dependency::Subject(Kind::Service, super::SERVER.into()))
                .with("served_by", super::SERVER);
        }
    }
}

/// Whether this host's end of the path works, as far as we know. If a dead port is ignored or accepted, it has no
/// finding to name as the cause, but the server must still not be blamed.
fn has_way_out(cx: &Context, mount: &Subject, connection: &Connection) -> bool {
    let mut ports = cx.snapshot.ports();
    match &mount.port {
        Some(port) => ports.any(|view| view.port.is_active() && view.subject() == *port),
        None => connection.transport != Transport::Rdma || ports.any(|view| view.port.is_active()),
    }
}

/// What is wrong at this moment. The hold decides whether it has lasted.
fn trouble(cx: &Context, connection: &Connection) -> Reading<Option<&'static str>> {
    const SILENT: &str = "gets no replies from";
    let key = connection.key();
    let history = cx.rise(&key, "sends").zip(cx.rise(&key, "receives"));
    let waiting = |live: LiveState| live.queued.is_some_and(|queued| queued > 0);
    Reading::Present(match (connection.live.value(), history) {
        (Some(live), _) if live.connected == 0 && (live.connecting > 0 || waiting(live)) => {
            Some("cannot connect to")
        }
        (Some(live), _) if live.connecting > 0 => Some("cannot open one of its connections to"),
        (Some(live), _) if !waiting(live) => None,
        (Some(_), Some((_, receives))) => (receives.count == 0.0).then_some(SILENT),
        // After an outage, sends stay ahead of receives forever. So compare which of the two rose last.
        (None, Some((sends, receives))) => (sends.last > receives.last).then_some(SILENT),
        (_, None) => return Reading::absent(NEEDS_HISTORY),
    })
}
