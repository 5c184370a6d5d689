//! A healthy host at work, watched with every setting at its default. Nothing that it does is a fault.

use std::time::{Duration, Instant};

use fabricwatch_lab::{DaemonOptions, Guest, Machine, SERVER};
use fabricwatch_model::Status;

const MINUTES: &str = "FABRICWATCH_BUSY_MINUTES";

#[test]
fn a_busy_healthy_host_raises_nothing() {
    let minutes = std::env::var(MINUTES).map_or(1, |text| text.parse().expect(MINUTES));
    let length = Duration::from_secs(60 * minutes);
    Machine::new().with_steady_clock().with_variable(MINUTES, minutes).lasting(length).run(|guest| {
        guest.soft_roce();
        guest.nfs_server();
        mount(guest);
        start_automounter(guest);
        let daemon = guest.daemon_with(&DaemonOptions { args: &["--interval", "5s"], ..Default::default() });
        daemon.wait_for("nfs_rdma_fallback", "/mnt/a", Status::Ok);

        work(guest, length / 2);
        reload_driver(guest);
        work(guest, length / 2);

        let report = daemon.fresh_report();
        daemon.stop();
        let events = Vec::from_iter(report.events.iter().filter(|event| event.to != Status::Ok));
        assert!(events.is_empty(), "false alarms: {events:#?}");
        assert_eq!(report.status, Status::Ok, "{:#?}", Vec::from_iter(report.problems()));
        for (check, subject) in [("nfs_rdma_errors", "/mnt/a"), ("rdma_transport_errors", "rxe1/1")] {
            assert!(report.finding(check, subject).is_some(), "{check} did not judge {subject}");
        }
    });
}

fn mount(guest: &Guest) {
    guest.nfs_mount("a", "vers=4.2,proto=rdma,port=20049");
    guest.nfs_mount("b", "vers=3,nolock,proto=rdma,port=20049,nconnect=4");
    assert!(guest.read("/proc/mounts").contains("nconnect=4"));
}

fn start_automounter(guest: &Guest) {
    guest.write("/etc/nsswitch.conf", "automount: files\n");
    // Without `nobind`, it would bind-mount the export of a server on this host.
    guest.write("/etc/auto.master", "/auto /etc/auto.lab nobind --timeout=3\n");
    guest.write("/etc/auto.lab", &format!("c -fstype=nfs,vers=4.1,proto=rdma,port=20049 {SERVER}:/srv/c\n"));
    guest.sh("modprobe autofs4; automount");
    guest.wait_until("the automounter is ready", || guest.read("/proc/mounts").contains(" /auto autofs "));
}

fn work(guest: &Guest, length: Duration) {
    let started = Instant::now();
    // A peer that was sending too is left to retry until it gives up.
    let mut directions = "--bidirectional";
    while started.elapsed() < length {
        guest.sh("echo text >/auto/c/file; grep -q ' /auto/c .*proto=rdma' /proc/mounts");
        large_and_small_files(guest, "/mnt/a");
        large_and_small_files(guest, "/mnt/b");
        kill_a_benchmark(guest, std::mem::take(&mut directions));
        guest.wait_until("the automount expires", || !guest.read("/proc/mounts").contains(" /auto/c "));
    }
}

fn large_and_small_files(guest: &Guest, folder: &str) {
    guest.sh(&format!(
        "cd {folder}
        dd if=/dev/zero of=large bs=1M count=32 conv=fsync status=none
        dd if=large of=/dev/null bs=4M iflag=direct status=none
        for n in {{1..40}}; do echo $n >small$n; read -r <small$n; done
        ls -l >/dev/null; rm large small*"
    ));
}

fn kill_a_benchmark(guest: &Guest, arguments: &str) {
    let benchmark = format!("exec nice ib_write_bw -x 1 -F -s 4096 -t 16 --run_infinitely {arguments}");
    let listens = || !guest.sh("ss -Hltn sport = 18515").is_empty();
    let server = guest.spawn(&format!("{benchmark} -d rxe0"));
    guest.wait_until("ib_write_bw listens", listens);
    let before = guest.hw_counter("rxe1", "sent_pkts");
    let client = guest.spawn(&format!("{benchmark} -d rxe1 {SERVER}"));
    guest.wait_until("ib_write_bw sends", || guest.hw_counter("rxe1", "sent_pkts") > before + 5000);
    drop(client);
    // Longer than the seven retries of a queue pair take.
    guest.sh("sleep 2");
    drop(server);
    guest.wait_until("ib_write_bw is gone", || !guest.sh("rdma resource show qp").contains("ib_write_bw"));
}

/// As an administrator does it: stop what uses the devices, reload, and start it again. fstab stays as it is.
fn reload_driver(guest: &Guest) {
    guest.sh("umount /mnt/a /mnt/b; rpc.nfsd 0; rmmod rdma_rxe
        modprobe rdma_rxe; for n in 0 1; do rdma link add rxe$n type rxe netdev veth$n; done");
    guest.restart_nfsd("--rdma=20049");
    guest.sh("mount -a");
}
