//! The files that configure the NFS client and server.

mod autofs;
mod conffile;
mod maps;
mod module;
mod options;
mod server;
mod tables;
mod units;

use fabricwatch_model::declared::{BrokenMount, DeclaredMount, DeclaredNfs, Flaw, Request, TransportOption};
use fabricwatch_model::{Intent, Source};

use crate::Files;
use crate::host::Host;
use crate::room;

/// A mount as one file describes it, before the defaults of nfsmount.conf are applied.
struct Mount {
    mountpoint: String,
    export: String,
    option: Option<TransportOption>,
    at_boot: bool,
    flaw: Option<Intent<Flaw>>,
    source: Source,
}

pub fn nfs(files: &mut dyn Files) -> DeclaredNfs {
    let mut host = Host::new(files, room::FOR_NFS);
    let mut nfs = DeclaredNfs::default();
    conffile::mount_defaults(&mut host, &mut nfs.requests);
    nfs.requests.recorded = tables::utab(&mut host);

    let fstab = tables::fstab(&mut host, &mut nfs.broken);
    for Mount { mountpoint, export, option, at_boot, flaw, source } in units::apply(&mut host, fstab) {
        if let Some(Intent { value: flaw, source }) = flaw {
            nfs.broken.push(BrokenMount { mountpoint: Some(mountpoint), at_boot, flaw, source });
            continue;
        }
        let transport = nfs.requests.resolve(&mountpoint, &export, option.as_ref());
        let requests =
            nfs.requests.declared.entry(mountpoint.clone()).or_insert_with(|| Vec::with_capacity(1));
        requests.push(Request { export: Some(export.clone()), option });
        // mount(8) and systemd both take the first line for a mount point.
        if requests.len() == 1 {
            nfs.mounts.push(DeclaredMount { mountpoint, export, transport, at_boot, source });
        }
    }

    autofs::read(&mut host, &mut nfs.requests, &mut nfs.broken);
    server::read(&mut host, &mut nfs);
    module::read(&mut host, &mut nfs);
    nfs.unreadable = host.finish();
    nfs
}

/// Whether a mount's source has the form `server:/path`. URLs, CIFS shares and `user@host:` do not.
fn is_export(source: &str) -> bool {
    let is_server = |server: &str| !server.is_empty() && !server.contains(['@', '/', '=', '#']);
    source.split_once(":/").is_some_and(|(server, path)| {
        is_server(server) && !(path.starts_with('/') && path.contains(['@', '?']))
    })
}

/// Whether a type is meant as NFS, even if mount(8) refuses its case or its quotes.
fn resembles_nfs(kind: &str) -> bool {
    matches!(&*kind.trim_matches(|c: char| !c.is_alphanumeric()).to_ascii_lowercase(), "nfs" | "nfs4")
}

/// Whether mount(8) hands a source to mount.nfs, given the file system type.
fn is_nfs(kind: &str, source: &str) -> bool {
    match kind {
        "" | "auto" => is_export(source) && !source.contains("://"),
        _ => kind.split(',').any(|kind| matches!(kind, "nfs" | "nfs4")),
    }
}
