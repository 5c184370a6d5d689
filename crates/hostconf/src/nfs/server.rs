//! Whether the NFS server is told to listen on RDMA.

use fabricwatch_model::declared::DeclaredNfs;

use super::conffile;
use crate::host::Host;
use crate::syntax::ini::Allow;
use crate::syntax::{Setting, boolean, checked, last, presence, shell};

/// The variables that distributions pass to rpc.nfsd.
const ARGUMENTS: [&str; 3] = ["RPCNFSDARGS", "RPCNFSDOPTS", "NFSD_OPTIONS"];
const FLAG: &str = "--rdma";

pub fn read(host: &mut Host, nfs: &mut DeclaredNfs) {
    let allow: Allow = |section, key, value| match key {
        "include" => Some(value.to_owned()),
        // An included file that names no section continues the one that includes it.
        _ if !section.is_empty() && !section.eq_ignore_ascii_case("nfsd") => None,
        "rdma" => Some(checked(value, |word| (boolean(word).is_some() || is_port(word)).then_some(()))),
        "rdma-port" => Some(presence(value)),
        _ => None,
    };
    let settings = conffile::load(host, "nfs.conf", allow);
    let get = |key| {
        settings
            .iter()
            .rfind(|s| s.section.eq_ignore_ascii_case("nfsd") && s.key == key && !s.value.is_empty())
    };
    // `rdma-port` alone enables nothing: it is what remains when `rdma=y` is commented out.
    if let Some(rdma) = get("rdma") {
        match (boolean(&rdma.value), get("rdma-port")) {
            (Some(true), Some(port)) => nfs.server_rdma = Some(port.source()),
            (Some(true), None) => nfs.server_rdma_stock = Some(rdma.source()),
            (Some(false), _) => nfs.server_rdma_off = Some(rdma.source()),
            (None, _) if is_port(&rdma.value) => nfs.server_rdma = Some(rdma.source()),
            (None, _) => {}
        }
    }

    for path in ["/etc/sysconfig/nfs", "/etc/default/nfs-kernel-server"] {
        let settings = shell::load(host, path, rdma_flag).unwrap_or_default();
        if let Some(flag) = ARGUMENTS
            .iter()
            .find_map(|key| last(&settings, "", key).filter(|s| s.value == FLAG))
            .map(Setting::source)
        {
            // The command line outranks nfs.conf.
            (nfs.server_rdma, nfs.server_rdma_stock, nfs.server_rdma_off) = (Some(flag), None, None);
        }
    }
}

/// The old form of `rdma=` gives the port, by number or by service name.
fn is_port(word: &str) -> bool {
    word == "nfsrdma" || word.parse::<u16>().is_ok()
}

fn rdma_flag(key: &str, arguments: &str) -> Option<String> {
    let is_rdma = |word: &str| {
        word == FLAG
            || word.starts_with("--rdma=")
            || word.trim_end_matches(|c: char| c.is_ascii_digit()) == "-r"
    };
    ARGUMENTS
        .contains(&key)
        .then(|| if arguments.split_ascii_whitespace().any(is_rdma) { FLAG } else { "" }.to_owned())
}
