//! With an hour between polls, only an event can bring a change into the report.

use fabricwatch_lab::{Daemon, DaemonOptions, Guest};
use fabricwatch_model::Status::{Critical, Ok};

use super::RDMA;

fn sleepy_daemon(guest: &Guest) -> Daemon<'_> {
    let config = "[checks.port_down]\nhold = '0s'";
    guest.daemon_with(&DaemonOptions { config, args: &["--interval", "1h"], ..Default::default() })
}

pub fn carrier(guest: &Guest) {
    let daemon = sleepy_daemon(guest);
    daemon.wait_for("port_down", "rxe1/1", Ok);
    guest.pull_cable();
    daemon.wait_for("port_down", "rxe1/1", Critical);
    guest.plug_cable();
    daemon.wait_for("port_down", "rxe1/1", Ok);
    daemon.stop();
}

pub fn mount_table(guest: &Guest) {
    let daemon = sleepy_daemon(guest);
    guest.nfs_mount("a", RDMA);
    daemon.wait_for("nfs_rdma_fallback", "/mnt/a", Ok);
    guest.nfs_unmount_all();
    daemon.wait_until("the mount is gone", |report| report.finding("nfs_rdma_fallback", "/mnt/a").is_none());
    daemon.stop();
}
