//! What the host's files ask of NFS, and which file applies to a given mount.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::{Automount, Automounts, Unreadable};
use crate::{Intent, Source};

/// An NFS transport, without its address family.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Transport {
    Rdma,
    Tcp,
    Udp,
}

impl Transport {
    /// Reads a netid, such as `rdma6`. RPC over TLS is TCP.
    pub fn parse(netid: &str) -> Option<Self> {
        match netid.trim_end_matches('6') {
            "rdma" => Some(Self::Rdma),
            "tcp" | "tcp-with-tls" => Some(Self::Tcp),
            "udp" => Some(Self::Udp),
            _ => None,
        }
    }

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Rdma => "rdma",
            Self::Tcp => "tcp",
            Self::Udp => "udp",
        }
    }
}

/// An NFS mount in fstab, a mount unit or an automount map.
#[derive(Clone, Debug, PartialEq)]
pub struct DeclaredMount {
    pub mountpoint: String,
    /// `server:/path`.
    pub export: String,
    /// The transport that mount.nfs asks the kernel for, if anything names one.
    pub transport: Option<Intent<Transport>>,
    /// False for `noauto`, automounts and units that nothing starts.
    pub at_boot: bool,
    pub source: Source,
}

/// Why a line cannot be mounted as it is written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flaw {
    /// A stray space or quote, or a field that is missing or of the wrong case.
    Fields,
    /// The transport, or the option that names it, is misspelled.
    Transport,
}

/// A line that mentions RDMA and has a flaw. Its options are not kept, since they may hold a credential.
#[derive(Clone, Debug, PartialEq)]
pub struct BrokenMount {
    pub mountpoint: Option<String>,
    pub at_boot: bool,
    pub flaw: Flaw,
    pub source: Source,
}

/// The files that configure the NFS client and server.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct DeclaredNfs {
    /// From fstab and units, one for each mount point. Those of the automounter are in `requests`.
    pub mounts: Vec<DeclaredMount>,
    pub broken: Vec<BrokenMount>,
    /// Where symbolic links take a mount point. The kernel shows only that path.
    pub links: BTreeMap<String, String>,
    /// The mount points whose links, if they have any, could not be followed.
    pub unfollowed: BTreeSet<String>,
    /// Where the administrator asks for an RDMA listener: in a file or a line that is not the shipped default, or with
    /// `--rdma`.
    pub server_rdma: Option<Source>,
    /// `rdma=y` in the main nfs.conf. Upstream ships the file that way, so it is only weak evidence of intent.
    pub server_rdma_stock: Option<Source>,
    /// The file also has upstream's `rdma-port=20049`, which makes every version of nfsd try to listen.
    pub stock_names_port: bool,
    /// The main nfs.conf has server settings that upstream's does not, so somebody has edited it.
    pub stock_is_edited: bool,
    /// The server's files turn the RDMA listener off.
    pub server_rdma_off: Option<Source>,
    /// rdma.conf keeps the module from being loaded at boot, or modprobe.d forbids it.
    pub module_disabled: Option<Source>,
    /// modprobe.d replaces the loading of `rpcrdma` by a command that does nothing. Unlike the other causes
    /// of `module_disabled`, this also defeats `modprobe rpcrdma`.
    pub module_forbidden: Option<Source>,
    pub requests: Requests,
    pub unreadable: Vec<Unreadable>,
}

impl DeclaredNfs {
    /// The automounter's mounts that ask for RDMA, except where fstab or a unit names the same mount point.
    pub fn rdma_automounts(&self) -> impl Iterator<Item = DeclaredMount> {
        self.requests.automounts.asking_for_rdma().filter_map(|mount| self.automount(mount))
    }

    /// `mounts`, and then the automounter's.
    pub fn all_mounts(&self) -> impl Iterator<Item = DeclaredMount> {
        let automounts = self.requests.automounts.iter().filter_map(|mount| self.automount(mount));
        self.mounts.iter().cloned().chain(automounts)
    }

    fn automount(&self, mount: Automount) -> Option<DeclaredMount> {
        (!self.requests.declared.contains_key(mount.mountpoint)).then(|| DeclaredMount {
            mountpoint: mount.mountpoint.to_owned(),
            export: mount.export.to_owned(),
            transport: self.requests.resolve(mount.mountpoint, mount.export, mount.option.as_ref()),
            at_boot: false,
            source: mount.source,
        })
    }

    /// The transport that was asked for when `export` was mounted on `mountpoint`.
    ///
    /// A line for exactly this export wins over utab, because utab can be stale, and records a script's retry over TCP
    /// just like a deliberate choice. utab wins over a line that only resembles the mount.
    pub fn requested(&self, mountpoint: &str, export: &str) -> Option<Intent<Transport>> {
        let requests = &self.requests;
        let mounted = Export::new(export);
        let declared =
            |test: &dyn Fn(&Request) -> bool| requests.declared.get(mountpoint)?.iter().find(|r| test(r));
        let same = |request: &Request| request.export.as_ref().is_none_or(|e| Export::new(e).is(&mounted));
        let alike =
            |request: &Request| request.export.as_ref().is_some_and(|e| Export::new(e).resembles(&mounted));

        let automount = requests.automounts.get(mountpoint);
        let automount = automount.map(|mount| Request { export: None, option: mount.option });
        let exact = declared(&same).or(automount.as_ref()).or_else(|| requests.wildcard(mountpoint));
        let recorded = requests.recorded.get(mountpoint).and_then(|all| all.iter().rfind(|r| same(r)));
        let loose = if exact.is_none() { declared(&alike) } else { None };
        let found = [exact, recorded, loose];
        if found.iter().all(Option::is_none) && requests.is_below_a_mount(mountpoint) {
            // The kernel makes such submounts by itself, without mount.nfs and its defaults.
            return None;
        }
        let own = found.into_iter().flatten().find_map(|request| request.option.as_ref());
        requests.resolve(mountpoint, export, own)
    }

    /// The transport that `mountpoint` should have, if its lines are all for other exports than the mounted one.
    pub fn requested_for_another(&self, mountpoint: &str, export: &str) -> Option<Intent<Transport>> {
        let lines = self.requests.declared.get(mountpoint)?;
        let mounted = Export::new(export);
        let differs =
            |line: &Request| line.export.as_ref().is_some_and(|own| !Export::new(own).resembles(&mounted));
        let first = lines.first().filter(|_| lines.iter().all(differs))?;
        self.requests.resolve(mountpoint, first.export.as_ref()?, first.option.as_ref())
    }
}

/// The rightmost of `tcp`, `udp`, `rdma` and `proto=` among a mount's options.
#[derive(Clone, Debug, PartialEq)]
pub struct TransportOption {
    pub transport: Intent<Transport>,
    /// Some option is spelled `proto=`, which keeps mount.nfs from appending the one in nfsmount.conf.
    pub has_proto: bool,
}

/// The transport that one line asks for at a mount point.
#[derive(Clone, Debug, PartialEq)]
pub struct Request {
    /// None for the automounter, which picks among replicas and expands variables.
    pub export: Option<String>,
    pub option: Option<TransportOption>,
}

/// Everything that can name a mount's transport, indexed by mount point.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Requests {
    /// From fstab and units, strongest first.
    pub declared: BTreeMap<String, Vec<Request>>,
    /// The named keys of automount maps. `declared` wins over them.
    pub automounts: Automounts,
    /// `*` keys of automount maps: by the map's folder, then by the offset below the key (often empty).
    pub wildcards: BTreeMap<String, BTreeMap<String, Request>>,
    /// Folders of the automounter's `-hosts` map.
    pub host_folders: BTreeMap<String, Request>,
    /// From utab, oldest first.
    pub recorded: BTreeMap<String, Vec<Request>>,
    /// `Proto=` in nfsmount.conf, for a mount point or a server (both in lower case), and for all.
    pub mountpoint_defaults: BTreeMap<String, Intent<Transport>>,
    pub server_defaults: BTreeMap<String, Intent<Transport>>,
    pub default: Option<Intent<Transport>>,
}

impl Requests {
    /// Whether fstab, a unit or a map names this very mount point.
    pub fn is_declared(&self, mountpoint: &str) -> bool {
        self.declared.contains_key(mountpoint) || self.automounts.get(mountpoint).is_some()
    }

    /// Whether a map names this mount point, and neither fstab nor a unit does.
    pub fn is_automount(&self, mountpoint: &str) -> bool {
        !self.declared.contains_key(mountpoint) && self.automounts.get(mountpoint).is_some()
    }

    /// Combines a mount's own option with nfsmount.conf, as mount.nfs does.
    pub fn resolve(
        &self,
        mountpoint: &str,
        export: &str,
        own: Option<&TransportOption>,
    ) -> Option<Intent<Transport>> {
        let appended = || {
            (self.mountpoint_defaults.get(&mountpoint.to_ascii_lowercase()))
                .or_else(|| self.server_defaults.get(&Export::new(export).server))
                .or(self.default.as_ref())
        };
        match own {
            Some(own) if own.has_proto => Some(&own.transport),
            Some(own) => {
                appended().filter(|other| other.value != own.transport.value).or(Some(&own.transport))
            }
            None => appended(),
        }
        .cloned()
    }

    fn wildcard(&self, mountpoint: &str) -> Option<&Request> {
        splits(mountpoint).find_map(|(folder, below)| {
            let offset = below.find('/').map_or("", |slash| &below[slash..]);
            let key = &mountpoint[..mountpoint.len() - offset.len()];
            let offsets = self.wildcards.get(folder).filter(|_| !self.is_declared(key));
            offsets.and_then(|offsets| offsets.get(offset)).or_else(|| self.host_folders.get(folder))
        })
    }

    fn is_below_a_mount(&self, mountpoint: &str) -> bool {
        splits(mountpoint).any(|(folder, _)| self.is_declared(folder) || self.recorded.contains_key(folder))
    }
}

/// Each folder above a path, nearest first, with the rest of the path.
fn splits(path: &str) -> impl Iterator<Item = (&str, &str)> {
    path.rmatch_indices('/').map(|(slash, _)| (&path[..slash], &path[slash + 1..]))
}

/// A `server:/path`, normalised so that different spellings compare equal.
struct Export<'a> {
    server: String,
    path: Vec<&'a str>,
}

impl<'a> Export<'a> {
    fn new(export: &'a str) -> Self {
        let (server, path) =
            export.split_once(":/").or_else(|| export.rsplit_once(':')).unwrap_or(("", export));
        Self {
            server: server.trim_matches(['[', ']']).to_ascii_lowercase(),
            path: path.split('/').filter(|part| !matches!(*part, "" | ".")).collect(),
        }
    }

    /// `nas` and `nas.example.org` are one server.
    fn same_server(&self, other: &Self) -> bool {
        let extends =
            |a: &str, b: &str| a.strip_prefix(b).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'));
        extends(&self.server, &other.server) || extends(&other.server, &self.server)
    }

    fn is(&self, other: &Self) -> bool {
        self.path == other.path && self.same_server(other)
    }

    /// Whether the two may be the same export. We never resolve names, so the same path on another server name may be
    /// an alias. On one server, NFSv4 shows a path without the part above its pseudo-root.
    fn resembles(&self, other: &Self) -> bool {
        let tail = |a: &Self, b: &Self| !b.path.is_empty() && a.path.ends_with(&b.path);
        self.path == other.path || self.same_server(other) && (tail(self, other) || tail(other, self))
    }
}
