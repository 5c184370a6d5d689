//! The few mount options that matter here.

use std::fmt;

use fabricwatch_model::declared::{Flaw, Transport, TransportOption};
use fabricwatch_model::{Intent, Source};

#[derive(Clone, Copy, Default)]
pub struct Options {
    /// The rightmost that is named. `mountproto=` is about the MOUNT protocol and does not count.
    transport: Option<Transport>,
    has_proto: bool,
    /// Some `proto=` names no transport, or RDMA is asked for in a way that mount.nfs does not know.
    pub misspelled: bool,
    /// There is a space in the list. mount.nfs takes it for part of an option.
    pub spaced: bool,
    /// Some option names RDMA or its port, however badly.
    pub mentions_rdma: bool,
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
            if is_free_text(option) && !option.contains("systemd.automount") {
                continue;
            }
            self.spaced |= !option.contains('"') && option.contains(char::is_whitespace);
            let has_capitals = option.contains(|c: char| c.is_ascii_uppercase());
            let option = option.trim_ascii().replace('"', "").to_ascii_lowercase();
            let names_rdma = option.split(|c: char| !c.is_ascii_alphabetic()).any(resembles_rdma);
            self.mentions_rdma |= names_rdma || option == "port=20049";
            self.misspelled |=
                names_rdma && (has_capitals || !matches!(&*option, "rdma" | "proto=rdma" | "proto=rdma6"));
            match option.split_once('=').unwrap_or((&option, "")) {
                ("tcp" | "udp" | "rdma", "") => self.transport = Transport::parse(&option),
                ("proto", netid) => match Transport::parse(netid) {
                    None => {
                        self.misspelled = true;
                        self.mentions_rdma |=
                            netid.contains("rdm") || netid.contains("dma") || matches!(netid, "roce" | "ib");
                    }
                    named => (self.transport, self.has_proto) = (named, true),
                },
                ("auto" | "noauto", "") => self.noauto = option == "noauto",
                ("x-systemd.automount", _) | ("comment", "systemd.automount") => self.automount = true,
                ("fstype", kind) => self.nfs = Some(matches!(kind, "nfs" | "nfs4")),
                _ => {}
            }
        }
    }

    /// Why a mount that is meant for RDMA cannot be made with these options.
    pub fn flaw(self) -> Option<Flaw> {
        let flaw = if self.spaced { Some(Flaw::Fields) } else { self.misspelled.then_some(Flaw::Transport) };
        flaw.filter(|_| self.mentions_rdma)
    }

    pub fn at_boot(self) -> bool {
        !self.noauto && !self.automount
    }

    pub fn transport(self, source: impl FnOnce() -> Source) -> Option<TransportOption> {
        Some(TransportOption { transport: Intent::new(self.transport?, source()), has_proto: self.has_proto })
    }
}

/// Whether an option's value is a name or a label, or else says nothing of the mount's own transport.
fn is_free_text(option: &str) -> bool {
    let key = option.split('=').next().unwrap_or_default().trim_ascii().to_ascii_lowercase();
    key.starts_with("x-")
        || key.ends_with("context")
        || ["comment", "fsc", "addr", "mounthost", "mountproto"].contains(&&*key)
}

/// Whether a word has the four letters of `rdma`, in any order.
fn resembles_rdma(word: &str) -> bool {
    word.len() == 4 && "rdma".chars().all(|letter| word.contains(letter))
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
            self.flaw().map(|_| "port=20049"),
            self.noauto.then_some("noauto"),
            self.automount.then_some("x-systemd.automount"),
            (self.flaw() == Some(Flaw::Fields)).then_some(" ?"),
        ];
        let options: Vec<&str> = options.into_iter().flatten().collect();
        f.write_str(&if options.is_empty() { "defaults".to_owned() } else { options.join(",") })
    }
}
