//! A capture of a faulty guest, replayed on the host.

use std::path::Path;
use std::{env, fs};

use fabricwatch_lab::{Guest, User};
use fabricwatch_model::{Report, Status};
use xshell::{Shell, cmd};

use super::fallback::FALLBACK;
use super::{RDMA, TCP};

const SECRET: &str = "hunter2";

/// Leaves the guest broken.
pub fn take(guest: &Guest) {
    guest.nfs_mount("a", TCP);
    guest.nfs_mount("b", &format!("{RDMA},x-backup.token={SECRET}"));
    let planted = format!(
        "//files/share /mnt/share cifs username=backup,password={SECRET} 0 0\n\
         https://backup:{SECRET}@files/dav /mnt/dav davfs noauto 0 0\n\
         # The NFS server's root password is {SECRET}\n"
    );
    guest.write("/etc/fstab", &format!("{planted}{}\n", guest.read("/etc/fstab")));
    // Only the memory knows of this device, so the replay needs the captured state too.
    guest.sh("rdma link delete rxe1");

    let report = guest.check(User::Root);
    guest.write("/out/check.json", &serde_json::to_string(&report).unwrap());
    guest.sh("fabricwatch capture /tmp/capture.tar.gz");
    guest.hand_out("/tmp/capture.tar.gz");
}

pub fn replay(out: &Path) {
    let (sh, capture) = (Shell::new().unwrap(), out.join("capture.tar.gz"));
    let binary = env::var_os("FABRICWATCH_BIN").expect("the guest ran it");
    let replayed = cmd!(sh, "{binary} check --format json --from {capture}").ignore_status().read().unwrap();
    let replayed: Report = serde_json::from_str(&replayed).unwrap();
    let live: Report = serde_json::from_slice(&fs::read(out.join("check.json")).unwrap()).unwrap();

    let faults: Vec<_> = live.problems().map(|f| (f.check.as_str(), f.subject.as_str(), f.status)).collect();
    assert_eq!(
        faults,
        [("device_missing", "rxe1", Status::Critical), (FALLBACK, "/mnt/b", Status::Critical)]
    );
    assert_eq!(replayed.findings, live.findings);
    assert_eq!((replayed.host, replayed.skipped), (live.host, live.skipped));

    let archive = cmd!(sh, "gzip -dc {capture}").output().unwrap().stdout;
    let archive = String::from_utf8_lossy(&archive);
    assert!(archive.contains("/mnt/b nfs "), "the line that asks for RDMA is kept");
    let leaks: Vec<_> = archive.split(['\n', '\0']).filter(|line| line.contains(SECRET)).collect();
    assert!(leaks.is_empty(), "{leaks:#?}");
}
