//! Our reading of a file against that of the program which owns it.

use std::path::Path;
use std::process::Command;

use fabricwatch_testkit::program;

use crate::ceph::{CONF, running};
use crate::server::listener;
use crate::tree::{tree, value};

/// What a program prints, given a file that holds `text` as its last argument.
fn ask(program: &Path, arguments: &[&str], text: &str) -> String {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, text).unwrap();
    let output = Command::new(program).args(arguments).arg(file.path()).output().unwrap();
    String::from_utf8(output.stdout).unwrap().trim().to_owned()
}

#[test]
fn ceph_conf_finds_the_same_gid_index() {
    let Some(ceph_conf) = program("ceph-conf") else { return };
    for text in [
        "KEY = 3\n[osd]\nKEY = 4\n[osd.3]\nKEY = 5\n[osd.4]\nKEY = 6",
        "[osd]\nKEY = 4\n[global]\nKEY = 3\n[mon]\nKEY = 7",
        "KEY = 3\nms async\trdma  gid idx=\"4\" ; KEY = 5",
        "KEY = 3\nms-async-rdma-gid-idx = 4\n[OSD]\nKEY = 5\n[ osd ]\nKEY = 6",
        "KEY = 3\n[osd]\nKEY = 0x4",
        "KEY = 3\n[osd]\nKEY =",
        "a = 1 # b \\\nKEY = \\\n 010\r",
    ] {
        let text =
            format!("[global]\nms_type = async+rdma\n{text}\n").replace("KEY", "ms_async_rdma_gid_idx");
        let theirs =
            ask(&ceph_conf, &["-n", "osd.3", "--show-config-value", "ms_async_rdma_gid_idx", "-c"], &text);
        let mut groups = running(tree(&[(CONF, &text)]), "osd", "3").ceph().rdma.into_iter();
        let ours = groups.find(|group| group.cluster.is_some()).unwrap().gid_index;
        assert_eq!(value(ours).unwrap_or(0).to_string(), theirs, "{text}");
    }
}

#[test]
fn nfsconf_finds_the_same_switch() {
    let Some(nfsconf) = program("nfsconf") else { return };
    for text in [
        "[nfsd]\nrdma=n\n[gssd]\n[nfsd]\nrdma=y#n\n",
        "[nfsd]\nrdma=y\nrdma=\n",
        "[ NFSD ] ; server\r\n\tRdma = 'n'\r\n",
        "[nfsd]\n;rdma=y\n[mountd]\nrdma=y\n",
        "[nfsd \"other\"]\nrdma=y\n",
        "[nfsd\nrdma=y\n",
        "[nfsd]\nrdma=\\\n  y\n",
    ] {
        // nfsconf takes its options before the names.
        let script = ["-c", r#""$0" --file "$1" --get nfsd rdma"#, nfsconf.to_str().unwrap()];
        let ours = match listener(&tree(&[("/etc/nfs.conf", text)])).split(' ').next() {
            Some("stock") => "y",
            Some("off") => "n",
            _ => "",
        };
        assert_eq!(ours, ask(Path::new("sh"), &script, text), "{text}");
    }
}

#[test]
fn findmnt_finds_the_same_mounts() {
    let Some(findmnt) = program("findmnt") else { return };
    let text = "  a:/1\t/one nfs rdma 0 0\r\n#a:/2 /two nfs rdma\na:/3 /t\\150ree nfs4\na:/4 /four nfs rw, rdma 0 0\n\
                a:/5 /fi ve nfs rdma 0 0\na:/6 /six glusterfs rw 0 0\n[::1]:/7 /seven nfs rw 0 0 # note\n";
    let theirs =
        ask(&findmnt, &["-nr", "-t", "nfs,nfs4", "-o", "SOURCE,TARGET", "--fstab", "--tab-file"], text);
    let mounts = tree(&[("/etc/fstab", text)]).nfs().mounts;
    let ours: Vec<_> = mounts.iter().map(|mount| format!("{} {}", mount.export, mount.mountpoint)).collect();
    assert_eq!((ours.len(), ours.join("\n")), (3, theirs));
}

#[test]
fn systemd_gives_a_mount_the_same_unit_name() {
    let Some(escape) = program("systemd-escape") else { return };
    for path in ["/", "/a-b/c_d", "/.hidden/v1.2", "/my files/caf\u{e9}:x"] {
        let name = Command::new(&escape).args(["--path", "--suffix=mount", path]).output().unwrap().stdout;
        let unit = format!("/etc/systemd/system/{}", fabricwatch_model::text::name(name.trim_ascii()));
        let fstab = format!("fstab:/d {} nfs", path.replace(' ', r"\040"));
        let mounts = tree(&[("/etc/fstab", &fstab), (&unit, "[Mount]\nWhat=unit:/d")]).nfs().mounts;
        let found: Vec<_> = mounts.iter().map(|mount| (&*mount.mountpoint, &*mount.export)).collect();
        assert_eq!(found, [(path, "unit:/d")]);
    }
}
