use fabricwatch_model::nfs::{RDMA_PORT, RpcRdma};

use super::{SERVER, service};
use crate::prelude::*;

pub const CHECK: Check = Check {
    id: "nfsd_rdma_listener_missing",
    title: "The NFS server is not listening for RDMA",
    severity: Status::Critical,
    about: About::Other,
    main_source: sources::NFS_SERVER,
    other_sources: &[
        sources::PORTS,
        &[sources::NFS_FILES, sources::NFS_MODULE, sources::LISTENERS, sources::QUEUE_PAIRS],
    ],
    hold: Duration::from_secs(15),
    explained_by: &["nfs_rdma_unavailable", "device_missing"],
    settings: &[],
    runbook: Runbook {
        meaning: "The NFS server (nfsd) on this host should serve RDMA, but it is not listening on any \
            RDMA device.\n\n\
            fabricwatch expects RDMA when:\n\n\
            - its own configuration, nfs.conf or `--rdma` asks for it,\n\
            - the server has served RDMA before, or\n\
            - `portlist` names RDMA. That file can name RDMA with no device behind it, so fabricwatch \
            looks for the listener itself wherever RDMA netlink is available.\n\n\
            A stopped server is reported only if `[[expect.nfsd]]` asks for RDMA.\n\n\
            The stock nfs.conf from upstream already has `rdma=y` and `rdma-port=20049`. On a host where \
            RDMA could not have worked, those lines give only a note. They give a warning if the host has \
            an RDMA device and someone has edited other parts of the file.",
        impact: "Clients that are mounted over RDMA hang, and new RDMA mounts are refused. TCP clients \
            notice nothing.",
        diagnose: "cat /proc/fs/nfsd/portlist\n\
            rdma resource show cm_id | grep LISTEN     # there must be one that rpcrdma owns\n\
            journalctl -u nfs-server -b",
        fix: "1. Run `modprobe rpcrdma; echo 'rdma 20049' > /proc/fs/nfsd/portlist`. Clients that were \
            hanging then continue.\n\
            2. To make that survive a restart, put both `rdma=y` and `rdma-port=20049` under `[nfsd]` in \
            /etc/nfs.conf.",
    },
    skip_reason: "this host runs no NFS server",
    observe: None,
    judge,
};

/// What says that the server should listen for RDMA.
pub fn server_wants_rdma(cx: &Context) -> Option<Source> {
    let files = cx.snapshot.declared_nfs.get();
    match cx.expect.nfsd.last() {
        Some(entry) => entry.rdma.then_some(Source::Config),
        None if files.is_some_and(|files| files.server_rdma_off.is_some()) => None,
        None => files
            .and_then(|files| files.server_rdma.clone())
            .or(cx.baseline.nfsd_rdma.then_some(Source::Baseline))
            .or_else(|| put_in_portlist(cx))
            .or_else(|| stock_that_counts(cx)),
    }
}

/// The shipped default `rdma=y` counts as intent only where it should have started a listener, or where somebody has
/// edited the file.
fn stock_that_counts(cx: &Context) -> Option<Source> {
    let files = cx.snapshot.declared_nfs.get()?;
    let has_device = !cx.snapshot.devices.is_empty();
    let counts = has_device && files.stock_names_port && (files.stock_is_edited || module_can_work(cx));
    files.server_rdma_stock.clone().filter(|_| counts)
}

fn module_can_work(cx: &Context) -> bool {
    let is_forbidden = cx.snapshot.declared_nfs.get().is_some_and(|files| files.module_forbidden.is_some());
    cx.snapshot.nfs_module.get().is_some_and(|module| match &module.rpcrdma {
        RpcRdma::Loaded => true,
        RpcRdma::Installed { path } => !(is_forbidden || module.ofed && path.starts_with("kernel/")),
        _ => false,
    })
}

/// The shipped default is weak evidence: whoever edited the file may never have looked at that line.
pub fn severity(cx: &Context, source: &Source) -> Status {
    let stock = cx.snapshot.declared_nfs.get().and_then(|files| files.server_rdma_stock.as_ref());
    if stock == Some(source) && !module_can_work(cx) { Status::Warning } else { Status::Critical }
}

/// RDMA in `portlist` shows that somebody asked for it, unless the shipped default `rdma=y` put it there.
fn put_in_portlist(cx: &Context) -> Option<Source> {
    cx.snapshot.nfsd.get()?.rdma_port()?;
    let stock = cx.snapshot.declared_nfs.get()?.server_rdma_stock.is_some();
    (!stock && cx.unread_nfs_files().is_none()).then(|| Source::host("that entry"))
}

/// A server that was never started has no files to read.
pub fn is_stopped(snapshot: &Snapshot) -> bool {
    match snapshot.nfsd.read() {
        Reading::Present(server) => {
            server.listeners.is_empty()
                && server.threads.map_or(server.listeners_known, |threads| threads == 0)
        }
        unread => unread.is_absent(),
    }
}

fn judge(cx: &Context, out: &mut Verdicts) {
    if cx.expect.nfsd.last().is_some_and(|entry| entry.rdma) && is_stopped(cx.snapshot) {
        out.critical(service(SERVER), "nfsd is not running; the configuration expects an RDMA listener")
            .gap("stopped", "rdma", &Source::Config)
            .fix("Run `systemctl start nfs-server`. If this host serves no NFS, remove [[expect.nfsd]].");
        return;
    }
    let Some(server) = out.need_all(SERVER, cx.snapshot.nfsd.read()) else { return };
    if is_stopped(cx.snapshot) {
        return out.skip(service(SERVER), "the NFS server is stopped");
    }
    let Some(listens) = out.need(service(SERVER), cx.snapshot.nfsd_serves_rdma()) else { return };
    if listens {
        out.ok(
            service(SERVER),
            format!("nfsd listens for RDMA on port {}", server.rdma_port().unwrap_or(RDMA_PORT)),
        );
        return;
    }
    let files = cx.snapshot.declared_nfs.get();
    let stock =
        files.and_then(|files| files.server_rdma_stock.as_ref()).filter(|_| !cx.snapshot.devices.is_empty());
    let Some(source) = server_wants_rdma(cx) else {
        match (cx.unread_nfs_files().filter(|_| cx.expect.nfsd.is_empty()), stock) {
            (Some(reason), _) => out.skip(service(SERVER), &reason),
            (None, Some(stock)) => {
                let why = match files.is_some_and(|files| files.stock_names_port) {
                    true => "that is the stock setting, and the rpcrdma module cannot work here",
                    false => "some versions also need rdma-port",
                };
                out.note(service(SERVER), format!("nfsd serves no RDMA, though {stock} has rdma=y; {why}"));
            }
            (None, None) => _ = out.ok(service(SERVER), "nfsd serves no RDMA, and nothing asks for it"),
        }
        return;
    };
    let is_loaded = cx.snapshot.nfs_module.get().is_some_and(|module| module.rpcrdma == RpcRdma::Loaded);
    let load = match module_can_work(cx) {
        _ if is_loaded => "Run `",
        true => "Run `modprobe rpcrdma; ",
        false => "With a working rpcrdma module, run `",
    };
    let (state, mut remedy) = match server.rdma_port() {
        Some(_) if !cx.snapshot.devices.is_empty() => (
            "nfsd's portlist names RDMA, but it listens on no device",
            "Run `systemctl restart nfs-server`, so that it finds the device.".to_owned(),
        ),
        Some(_) => (
            "nfsd's portlist names RDMA, but it listens on no device",
            "Bring the RDMA device up (`rdma link` must list it), then `systemctl restart nfs-server`."
                .to_owned(),
        ),
        None => (
            "nfsd does not listen for RDMA",
            format!(
                "{load}echo 'rdma {RDMA_PORT}' > /proc/fs/nfsd/portlist`. To keep it, put \
                 `rdma=y` and `rdma-port={RDMA_PORT}` under [nfsd] in /etc/nfs.conf."
            ),
        ),
    };
    if source == Source::Baseline {
        remedy += &format!(" If TCP alone is intended: {}.", accept(SERVER));
    }
    let fault = out.add(
        severity(cx, &source),
        service(SERVER),
        format!("{state}; {}", because(&source, "an RDMA listener")),
    );
    super::over_rdma(fault).gap("no listener", "rdma", &source).fix(remedy);
}
