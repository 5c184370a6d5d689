//! Whether the NFS server is told to listen on RDMA.

use fabricwatch_model::declared::DeclaredNfs;

use super::conffile;
use crate::host::Host;
use crate::syntax::ini::Allow;
use crate::syntax::{Setting, boolean, first_word, last, shell};

/// The variables that distributions pass to rpc.nfsd.
const ARGUMENTS: [&str; 3] = ["RPCNFSDARGS", "RPCNFSDOPTS", "NFSD_OPTIONS"];

pub fn read(host: &mut Host, nfs: &mut DeclaredNfs) {
    let allow: Allow =
        |_, key, value| matches!(key, "rdma" | "rdma-port" | "include").then(|| first_word(value));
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
            // The old form gives the port, by number or by service name.
            (None, _) if rdma.value == "nfsrdma" || rdma.value.parse::<u16>().is_ok() => {
                nfs.server_rdma = Some(rdma.source())
            }
            (None, _) => {}
        }
    }

    for path in ["/etc/sysconfig/nfs", "/etc/default/nfs-kernel-server"] {
        let settings = shell::load(host, path, rdma_flag).unwrap_or_default();
        if let Some(flag) = ARGUMENTS.iter().find_map(|key| last(&settings, "", key)).map(Setting::source) {
            // The command line outranks nfs.conf.
            (nfs.server_rdma, nfs.server_rdma_stock, nfs.server_rdma_off) = (Some(flag), None, None);
        }
    }
}

fn rdma_flag(key: &str, arguments: &str) -> Option<String> {
    let is_rdma = |word: &str| {
        word == "--rdma"
            || word.starts_with("--rdma=")
            || word.trim_end_matches(|c: char| c.is_ascii_digit()) == "-r"
    };
    ARGUMENTS
        .contains(&key)
        .then(|| if arguments.split_ascii_whitespace().any(is_rdma) { "--rdma" } else { "" }.to_owned())
}
