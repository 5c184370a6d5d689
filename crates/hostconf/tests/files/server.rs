use crate::tree::{Tree, tree};

const CONF: &str = "/etc/nfs.conf";

pub fn listener(tree: &Tree) -> String {
    let nfs = tree.nfs();
    let states = [("on", nfs.server_rdma), ("stock", nfs.server_rdma_stock), ("off", nfs.server_rdma_off)];
    states.into_iter().filter_map(|(state, source)| Some(format!("{state} {}", source?))).collect()
}

#[test]
fn nfs_conf_asks_for_a_listener() {
    for (text, expected) in [
        ("[nfsd]\nrdma=y", "stock /etc/nfs.conf:2"),
        ("[ NFSD ]\n RDMA = \"On\"\n rdma-port=20049", "on /etc/nfs.conf:3"),
        ("[nfsd]\nrdma=20049 # the old form", "on /etc/nfs.conf:2"),
        ("[nfsd]\nrdma=y\nrdma-port=20049\nrdma=n", "off /etc/nfs.conf:4"),
        ("[nfsd]\n# rdma=y\nrdma-port=20049", ""),
        ("[mountd]\nrdma=y", ""),
    ] {
        assert_eq!(listener(&tree(&[(CONF, text)])), expected, "{text}");
    }
}

#[test]
fn later_files_win_and_the_command_line_wins_over_all() {
    let tree = tree(&[("/usr/etc/nfs.conf", "[nfsd]\nrdma=y"), (CONF, "[nfsd]\ninclude = nfs.local")]);
    assert_eq!(listener(&tree), "stock /usr/etc/nfs.conf:2");
    let tree = tree.with("/etc/nfs.local", "rdma=nfsrdma");
    assert_eq!(listener(&tree), "on /etc/nfs.local:1");
    let tree = tree
        .with("/etc/nfs.conf.d/10.conf", "[nfsd]\nrdma=n")
        .with("/etc/nfs.conf.d/9.conf", "[nfsd]\nrdma=y");
    assert_eq!(listener(&tree), "off /etc/nfs.conf.d/10.conf:2");
    for arguments in ["--rdma=20049", "\"-N 2 --rdma\"", "'-r'", "\"-U \\\n  -r20049\""] {
        let tree = tree.clone().with("/etc/sysconfig/nfs", format!("RPCNFSDARGS={arguments}"));
        assert_eq!(listener(&tree), "on /etc/sysconfig/nfs:1", "{arguments}");
    }
    let cleared = tree.with("/etc/sysconfig/nfs", "RPCNFSDARGS=--rdma\nRPCNFSDARGS=-U");
    assert_eq!(listener(&cleared), "off /etc/nfs.conf.d/10.conf:2");
}

#[test]
fn what_keeps_the_module_from_loading() {
    for (path, text, disabled, forbidden) in [
        ("/etc/rdma/rdma.conf", "XPRTRDMA_LOAD=yes\nSVCRDMA_LOAD=no", false, false),
        ("/etc/rdma/rdma.conf", "XPRTRDMA_LOAD=no\nSVCRDMA_LOAD=yes", false, false),
        ("/etc/rdma/rdma.conf", "XPRTRDMA_LOAD=no\nSVCRDMA_LOAD=no", true, false),
        ("/etc/rdma/modules/rdma.conf", "# xprtrdma\nsvcrdma", false, false),
        ("/etc/rdma/modules/rdma.conf", "# xprtrdma\nib_iser", true, false),
        ("/etc/modprobe.d/a.conf", "blacklist rpcrdma", true, false),
        ("/etc/modprobe.d/a.conf", "install\trpcrdma \\\n /bin/false", true, true),
        ("/etc/modprobe.d/a.conf", "install rpcrdma /sbin/modprobe -i rpcrdma", false, false),
        ("/etc/modprobe.d/a.conf.bak", "blacklist rpcrdma", false, false),
    ] {
        let nfs = tree(&[(path, text)]).nfs();
        assert_eq!(
            (nfs.module_disabled.is_some(), nfs.module_forbidden.is_some()),
            (disabled, forbidden),
            "{text}"
        );
    }
}
