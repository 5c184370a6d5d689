use fabricwatch_model::probe::ServerAnswer;

use crate::prelude::*;

pub const CHECK: Check = Check {
    id: "nfs_server_unreachable",
    title: "A mount's server does not answer over RDMA",
    severity: Status::Critical,
    about: About::Other,
    main_source: sources::NFS_ANSWERS,
    other_sources: &[&[sources::NFS_CLIENT], sources::PORTS],
    hold: Duration::from_secs(30),
    explained_by: &[
        "device_missing",
        "device_fault",
        "port_down",
        "port_no_subnet_manager",
        "ipoib_link_down",
        "nfsd_rdma_listener_missing",
        "nfs_transport_stalled",
        "probe_port_isolated",
    ],
    settings: &[],
    runbook: Runbook {
        meaning: "The server of this mount does not answer over RDMA. The NFS client connects in the same \
            way as this check, so it would fail too. The check finds a lost server while the mount is \
            idle, before any program hangs.\n\n\
            It runs only with `nfs_servers = true` under `[probe]`. The daemon then connects to the server \
            of each RDMA mount once a minute, and makes the NFS call that does nothing (NULL).\n\n\
            - It is critical when the connection is refused or gets no answer twice in a row.\n\
            - It is a warning when the server accepts the connection, but does not answer the call within \
            3 s. The server may only be busy.",
        impact: "The next process that needs a new connection to the server hangs. An RDMA mount never falls back \
            to TCP by itself.",
        diagnose: "fabricwatch ping --nfs SERVER  # names the step that fails\n\
            fabricwatch ping SERVER        # does its kernel answer over RDMA?\n\
            cat /proc/fs/nfsd/portlist     # on the server: is there an rdma line?",
        fix: "- **If the connection is refused,** the network works, and nfsd was probably restarted \
            without RDMA. On the server, run `echo 'rdma 20049' > /proc/fs/nfsd/portlist`.\n\
            - **If nothing answers,** check the path in order: this host's port, the switches, then the \
            server's port.\n\
            - **If only the call gets no answer,** look at the server's load and at its number of nfsd \
            threads.",
    },
    skip_reason: "no NFS server is probed: that needs an RDMA mount, `nfs_servers` under [probe], and the \
        daemon",
    observe: None,
    judge,
};

fn judge(cx: &Context, out: &mut Verdicts) {
    let answers = &cx.snapshot.samples;
    if answers.all::<ServerAnswer>().next().is_none() {
        return;
    }
    let Some(client) = super::client(cx, out) else { return };
    for (subject, mount) in super::subjects(cx, client) {
        let Some(listener) = mount.rdma_listener() else { continue };
        let Some(answer) = out.need(&subject, answers.read::<ServerAnswer>(&listener.to_string())) else {
            continue;
        };
        let (server, port) = (listener.ip(), listener.port());
        let ping = format!("`fabricwatch ping {server}`");
        let (status, trouble, remedy) = match answer {
            ServerAnswer::Answered { .. } => {
                out.ok(subject, format!("Its server {server} answers over RDMA"));
                continue;
            }
            ServerAnswer::Refused => (
                Status::Critical,
                format!("refuses RDMA connections on port {port}"),
                format!("The path works. On the server, run `echo 'rdma {port}' > /proc/fs/nfsd/portlist`."),
            ),
            ServerAnswer::NoReply => (
                Status::Warning,
                "accepts RDMA connections, but does not answer NFS calls".into(),
                "On the server, look at the load and at the number of nfsd threads.".into(),
            ),
            ServerAnswer::Unresolved => (
                Status::Critical,
                "cannot be found from an RDMA port".into(),
                format!(
                    "Check that the server is up, and the route to it. {ping} names the step that fails."
                ),
            ),
            ServerAnswer::Silent => (
                Status::Critical,
                "does not answer over RDMA".into(),
                format!(
                    "Check the server's RDMA port, and that no switch drops RDMA. {ping} tests the path."
                ),
            ),
        };
        // An answer of any kind has come through this host's port.
        let has_way_out = matches!(answer, ServerAnswer::Refused | ServerAnswer::NoReply)
            || cx.snapshot.ports().any(|view| {
                view.port.is_active() && subject.port.as_ref().is_none_or(|port| *port == view.subject())
            });
        let is_own = mount.client_address == Some(server);
        let finding = out.add(status, subject, format!("Its server {server} {trouble}"));
        super::over_rdma(finding).fix(remedy).affects(format!("every NFS mount of {server} over RDMA"));
        if is_own {
            finding
                .depends_on(Dependency::Subject(Kind::Service, super::SERVER.into()))
                .with("served_by", super::SERVER);
        } else {
            finding.lies_in(if has_way_out { Location::Server } else { Location::Host });
        }
    }
}
