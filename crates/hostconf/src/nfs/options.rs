//! The few mount options that matter here.

use std::fmt;

use fabricwatch_model::declared::{Transport, TransportOption};
use fabricwatch_model::{Intent, Source};

#[derive(Clone, Copy, Default)]
pub struct Options {
    /// The rightmost that is named. `mountproto=` is about the MOUNT protocol and does not count.
    transport: Option<Transport>,
    has_proto: bool,
    /// Some `proto=` names no transport, so the mount fails.
    pub misspelled: bool,
    noauto: bool,
    automount: bool,
    /// The automounter's `fstype=`: whether it names NFS.
    pub nfs: Option<bool>,
    /// There was a list, even if it held none of the above.
    pub given: bool,
}

impl Options {
    pub fn parse(list: &str) -> Self {
        let mut options = Self::default();
        options.add(list);
        options
    }

    /// Reads further options, to the right of those so far.
    pub fn add(&mut self, list: &str) {
        self.given = true;
        // A comma within quotes, as in an SELinux context, separates nothing.
        let mut quoted = false;
        let separates = |c| {
            quoted ^= c == '"';
            c == ',' && !quoted
        };
        for option in list.split(separates) {
            let option = option.trim_ascii().replace('"', "").to_ascii_lowercase();
            match option.split_once('=').unwrap_or((&option, "")) {
                ("tcp" | "udp" | "rdma", "") => self.transport = Transport::parse(&option),
                ("proto", netid) => match Transport::parse(netid) {
                    None => self.misspelled = true,
                    named => (self.transport, self.has_proto) = (named, true),
                },
                ("auto" | "noauto", "") => self.noauto = option == "noauto",
                ("x-systemd.automount", _) | ("comment", "systemd.automount") => self.automount = true,
                ("fstype", kind) => self.nfs = Some(matches!(kind, "nfs" | "nfs4")),
                _ => {}
            }
        }
    }

    pub fn at_boot(self) -> bool {
        !self.noauto && !self.automount
    }

    pub fn transport(self, source: impl FnOnce() -> Source) -> Option<TransportOption> {
        Some(TransportOption { transport: Intent::new(self.transport?, source()), has_proto: self.has_proto })
    }
}

/// A list that parses to the same options.
impl fmt::Display for Options {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let key = if self.has_proto { "proto=" } else { "" };
        let transport = self.transport.map(|transport| format!("{key}{}", transport.as_str()));
        let options = [
            self.nfs.map(|nfs| if nfs { "fstype=nfs" } else { "fstype=other" }),
            transport.as_deref(),
            self.misspelled.then_some("proto=unknown"),
            self.noauto.then_some("noauto"),
            self.automount.then_some("x-systemd.automount"),
        ];
        let options: Vec<&str> = options.into_iter().flatten().collect();
        f.write_str(&if options.is_empty() { "defaults".to_owned() } else { options.join(",") })
    }
}
