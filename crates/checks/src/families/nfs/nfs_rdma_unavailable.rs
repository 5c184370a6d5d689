use fabricwatch_model::declared::Transport;
use fabricwatch_model::kernel_log::LogKind;
use fabricwatch_model::nfs::RpcRdma;

use super::expected::Expected;
use super::nfsd_rdma_listener_missing::{server_wants_rdma, severity};
use super::{MODULE, service};
use crate::prelude::*;

pub const CHECK: Check = Check {
    id: "nfs_rdma_unavailable",
    title: "NFS over RDMA is configured, but its kernel module cannot work",
    severity: Status::Critical,
    about: About::Other,
    main_source: sources::NFS_MODULE,
    other_sources: &[sources::PORTS, &[sources::NFS_FILES, sources::NFS_SERVER, sources::KERNEL_LOG]],
    hold: Duration::from_secs(15),
    explained_by: &[],
    settings: &[],
    runbook: Runbook {
        meaning: "A mount or the NFS server on this host asks for RDMA, but the kernel module `rpcrdma` \
            cannot work. Both the client and the server need it.\n\n\
            It is reported when the module:\n\n\
            - is not installed,\n\
            - is forbidden in modprobe.d,\n\
            - does not match the running RDMA drivers, or\n\
            - is the dummy that MLNX_OFED installs when it is built without NFS over RDMA.\n\n\
            A module that is just not loaded yet is not reported, because the kernel loads it on demand.",
        impact: "RDMA mounts fail with a protocol error, and the NFS server starts with TCP only.",
        diagnose: "modinfo rpcrdma | grep -E '^(filename|version)'   # version 2.0.1 is the dummy\n\
            modprobe -v rpcrdma; dmesg | tail\n\
            cat /sys/module/ib_core/taint                     # the letter O means a vendor's driver",
        fix: "- **With MLNX_OFED or DOCA,** install the vendor's own module: the package \
            `mlnx-nfsrdma-dkms` or `kmod-mlnx-nfsrdma`, or run `mlnxofedinstall --with-nfsrdma`. The \
            module that comes with the kernel cannot load on top of the vendor's `ib_core`.\n\
            - **With the kernel's own (inbox) drivers,** install the kernel's extra modules, such as \
            `linux-modules-extra-$(uname -r)`.\n\
            - **If modprobe.d forbids the module,** remove the line that the finding names.\n\n\
            Then load the module with `modprobe rpcrdma`.",
    },
    skip_reason: "nothing asks for NFS over RDMA",
    observe: None,
    judge,
};

const INSTALL_OFED: &str = "Install the vendor's module for this kernel (`mlnx-nfsrdma-dkms`, \
    `kmod-mlnx-nfsrdma` or `mlnxofedinstall --with-nfsrdma`), then `modprobe -r rpcrdma; modprobe rpcrdma`.";
const INSTALL_INBOX: &str = "Install the running kernel's full set of modules, such as linux-modules-extra, \
    then `modprobe rpcrdma`.";

fn judge(cx: &Context, out: &mut Verdicts) {
    let Some(source) = wanted(cx) else {
        if cx.snapshot.nfs_module.get().is_some_and(|module| module.rpcrdma == RpcRdma::Dummy) {
            match cx.unread_nfs_files() {
                Some(reason) => out.skip(service(MODULE), &reason),
                None => {
                    _ = out.note(
                        service(MODULE),
                        "The rpcrdma module is the vendor's dummy; nothing here asks for NFS over RDMA",
                    )
                }
            }
        }
        return;
    };
    let Some(module) = out.need(service(MODULE), cx.snapshot.nfs_module.read()) else { return };
    let mut log = cx.snapshot.kernel_log.get().into_iter().flat_map(|log| &log.faults);
    let refused = log.find(|fault| fault.kind == LogKind::ModuleMismatch && fault.recovered.is_none());
    let forbidden = cx.snapshot.declared_nfs.get().and_then(|files| files.module_forbidden.as_ref());
    let misfits = |path: &str| refused.is_some() || module.ofed && path.starts_with("kernel/");
    let vendors = module.ofed || module.rpcrdma == RpcRdma::Dummy;
    let mut remedy = String::from(if vendors { INSTALL_OFED } else { INSTALL_INBOX });
    let (actual, state) = match (&module.rpcrdma, forbidden) {
        (RpcRdma::Loaded, _) => {
            out.ok(service(MODULE), "The rpcrdma module is loaded");
            return;
        }
        (RpcRdma::Dummy, _) => ("dummy", "is the vendor's dummy, which does nothing".into()),
        (RpcRdma::Missing, _) => ("missing", "is not installed for the running kernel".into()),
        (_, Some(rule)) => {
            remedy = format!("Remove {rule}, then `modprobe rpcrdma`.");
            ("forbidden", format!("is forbidden by {rule}"))
        }
        (RpcRdma::Installed { path }, None) if misfits(path) => {
            ("mismatched", "does not fit the running RDMA stack, and cannot load".into())
        }
        (RpcRdma::Installed { .. }, None) => {
            out.ok(service(MODULE), "The rpcrdma module is installed, and loads on demand");
            return;
        }
    };
    let driver = if vendors { "OFED" } else { "inbox" };
    let finding = out.add(
        severity(cx, &source),
        service(MODULE),
        format!("The rpcrdma module {state} ({driver} driver); {}", because(&source, "NFS over RDMA")),
    );
    finding.gap(actual, "loadable", &source).with("driver", driver).fix(remedy);
    if let Some(fault) = refused {
        finding.with("message", fault.message.as_str());
    }
}

fn wanted(cx: &Context) -> Option<Source> {
    if cx.expect.nfs.iter().any(|entry| entry.transport == Some(Transport::Rdma)) {
        return Some(Source::Config);
    }
    // Clients have the server's files too, so those alone do not show that this host is a server.
    let serving = |source: &Source| *source == Source::Config || cx.snapshot.nfsd.get().is_some();
    wanted_by_a_mount(cx).or_else(|| server_wants_rdma(cx).filter(serving))
}

fn wanted_by_a_mount(cx: &Context) -> Option<Source> {
    let files = cx.snapshot.declared_nfs.get()?;
    let expected = Expected::new(&cx.expect.nfs);
    let overridden = |mountpoint: &str| expected.of(mountpoint, |entry| entry.transport).is_some();
    let mounts = files.mounts.iter().filter(|mount| !overridden(&mount.mountpoint));
    let named = mounts.filter_map(|mount| mount.transport.as_ref());
    let wildcards = files.requests.wildcards.values().flat_map(|keys| keys.values());
    let mut intents = named.chain(wildcards.filter_map(|request| Some(&request.option.as_ref()?.transport)));
    let automount = || files.rdma_automounts().find(|mount| !overridden(&mount.mountpoint))?.transport;
    let intent = intents.find(|intent| intent.value == Transport::Rdma).cloned().or_else(automount);
    intent.map(|intent| intent.source)
}
