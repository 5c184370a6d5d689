//! Storage that fails while the link is perfect: a slow and a stale NFS mount, and NVMe's move to TCP.

use fabricwatch_lab::{Daemon, Guest, Machine, SERVER, User};
use fabricwatch_model::Status::{Critical, Ok, Warning};

const SLOW: &str = "nfs_slow";
const STALE: &str = "nfs_stale";
const FALLBACK: &str = "nvme_rdma_fallback";
const NQN: &str = "nqn.2024-01.org.example:lab";
const SHORT_WAITS: &str = "
    [checks.nfs_slow]
    window = '6s'
    hold = '1s'
    [checks.nfs_stale]
    window = '5s'
    failures = 3
    [checks.nvme_rdma_fallback]
    hold = '0s'";

#[test]
fn slow_and_stale_mounts() {
    Machine::new().with_steady_clock().run(|guest| {
        guest.soft_roce();
        guest.nfs_server();
        guest.nfs_mount("a", "vers=4.2,proto=rdma,port=20049,noac,lookupcache=none");
        guest.nfs_mount("b", "vers=3,proto=tcp,nolock,noac,lookupcache=none");
        let daemon = guest.daemon(SHORT_WAITS);
        ordinary_errors_are_quiet(guest, &daemon);
        let _users = ["a", "b"].map(|name| guest.spawn(&keep_asking(&format!("[ -e /mnt/{name}/. ]"))));
        a_withdrawn_export(guest, &daemon);
        a_slow_path(guest, &daemon);
        daemon.stop();
    });
}

/// A loop of bash's own commands, because starting a program is slow in the guest.
fn keep_asking(test: &str) -> String {
    format!("exec 9<> <(:); while :; do {test} || :; read -t 0.2 -u 9 || :; done")
}

fn errors(daemon: &Daemon, mountpoint: &str, operation: &str) -> f64 {
    let labels = [("mountpoint", mountpoint), ("operation", operation)];
    daemon.metrics().values("fabric_nfs_errors_total", &labels).iter().sum()
}

/// One program holds a file that the server deletes, and nothing else uses that mount. Another looks for a missing file.
fn ordinary_errors_are_quiet(guest: &Guest, daemon: &Daemon) {
    let holds = "echo data >/srv/b/held; exec 8</mnt/b/held; rm /srv/b/held";
    let _holder = guest.spawn(&format!("{holds}; {}", keep_asking("[ -s /dev/fd/8 ]")));
    let _seeker = guest.spawn(&keep_asking("[ -e /mnt/a/missing ]"));
    guest.wait_until("the deleted file fails", || errors(daemon, "/mnt/b", "GETATTR") > 0.0);
    // Longer than the window.
    for _ in 0..3 {
        daemon.assert_no_fault_but(&[]);
    }
    assert!(errors(daemon, "/mnt/a", "LOOKUP") > 5.0);
    guest.log(format_args!("the deleted file failed {} times", errors(daemon, "/mnt/b", "GETATTR")));
}

fn a_withdrawn_export(guest: &Guest, daemon: &Daemon) {
    guest.sh("exportfs -u '*:/srv/a' '*:/srv/b' '*:/'");
    for mountpoint in ["/mnt/a", "/mnt/b"] {
        daemon.wait_for(STALE, mountpoint, Critical);
        let seen = guest.try_sh(User::Root, &format!("stat {mountpoint}/. 2>&1")).stdout;
        assert!(seen.contains("Stale file handle"), "{seen}");
    }
    guest.sh("exportfs -r");
    for mountpoint in ["/mnt/a", "/mnt/b"] {
        daemon.wait_for(STALE, mountpoint, Ok);
    }
    daemon.assert_no_fault_but(&[STALE]);
}

fn a_slow_path(guest: &Guest, daemon: &Daemon) {
    guest.sh("tc qdisc replace dev sw0 root netem delay 200ms");
    for mountpoint in ["/mnt/a", "/mnt/b"] {
        assert_eq!(daemon.wait_for(SLOW, mountpoint, Warning).fact("waits_in"), Some("server"));
    }
    guest.wait_until("the average is the delay", || {
        let report = daemon.report();
        let round_trip =
            report.finding(SLOW, "/mnt/b").and_then(|slow| slow.evidence.get("round_trip_ms")?.as_f64());
        round_trip.is_some_and(|milliseconds| (190.0..600.0).contains(&milliseconds))
    });
    guest.sh("tc qdisc replace dev sw0 root netem delay 0ms");
    for mountpoint in ["/mnt/a", "/mnt/b"] {
        daemon.wait_for(SLOW, mountpoint, Ok);
    }
}

#[test]
fn nvme_moves_to_tcp() {
    Machine::new().with_steady_clock().run(|guest| {
        guest.soft_roce();
        serve_and_connect(guest);
        let daemon = guest.daemon(SHORT_WAITS);
        daemon.wait_for(FALLBACK, NQN, Ok);

        guest.sh(&format!("rm {RDMA_PORT}/subsystems/{NQN}"));
        let lost = daemon.wait_for(FALLBACK, NQN, Critical);
        assert!(lost.summary.contains("runs on TCP; nvme0 cannot connect"), "{lost:?}");
        let listed = guest.sh("nvme list-subsys");
        let has = |words: [&str; 2]| listed.lines().any(|line| words.iter().all(|word| line.contains(word)));
        assert!(has(["nvme0 rdma", "connecting"]) && has(["nvme1 tcp", "live"]), "{listed}");
        guest.sh("dd if=/dev/nvme0n1 of=/dev/null bs=4K count=1 iflag=direct status=none");

        // The kernel gives up at its next attempt.
        guest.write("/sys/class/nvme/nvme0/ctrl_loss_tmo", "1");
        guest.wait_until("the controller is deleted", || {
            !std::path::Path::new("/sys/class/nvme/nvme0").exists()
        });
        daemon.stop();
        let report = guest.check(User::Nobody);
        let deleted = report.finding(FALLBACK, NQN).expect("the baseline has it");
        assert!(deleted.status == Critical && deleted.summary.contains("was deleted"), "{deleted:?}");

        let daemon = guest.daemon(SHORT_WAITS);
        daemon.wait_for(FALLBACK, NQN, Critical);
        guest.sh(&format!("ln -s {TARGET}/subsystems/{NQN} {RDMA_PORT}/subsystems/"));
        guest.follow_remedy(deleted, "nvme connect");
        daemon.wait_for(FALLBACK, NQN, Ok);

        guest.sh(&format!("nvme disconnect --nqn={NQN}"));
        let gone = daemon.wait_for(FALLBACK, NQN, Warning);
        guest.follow_remedy(&gone, "fabricwatch accept");
        daemon.wait_until("it is forgotten", |report| report.finding(FALLBACK, NQN).is_none());
        daemon.stop();
    });
}

const TARGET: &str = "/sys/kernel/config/nvmet";
const RDMA_PORT: &str = "/sys/kernel/config/nvmet/ports/1";

/// The kernel's own target serves one subsystem over RDMA and TCP, which become `nvme0` and `nvme1`.
fn serve_and_connect(guest: &Guest) {
    guest.sh(&format!(
        "modprobe -a configfs loop nvmet-rdma nvmet-tcp nvme-rdma nvme-tcp
        mountpoint -q /sys/kernel/config || mount -t configfs configfs /sys/kernel/config
        mkdir -p /etc/nvme; id=11111111-2222-4333-8444-555555555555
        echo $id >/etc/nvme/hostid; echo nqn.2014-08.org.nvmexpress:uuid:$id >/etc/nvme/hostnqn
        truncate -s 8M /tmp/disk
        subsystem={TARGET}/subsystems/{NQN}
        mkdir $subsystem $subsystem/namespaces/1
        echo 1 >$subsystem/attr_allow_any_host
        losetup --find --show /tmp/disk >$subsystem/namespaces/1/device_path
        echo 1 >$subsystem/namespaces/1/enable
        number=1
        for transport in rdma tcp; do
            port={TARGET}/ports/$((number++)); mkdir $port
            echo ipv4 >$port/addr_adrfam; echo $transport >$port/addr_trtype
            echo {SERVER} >$port/addr_traddr; echo 4420 >$port/addr_trsvcid
            ln -s $subsystem $port/subsystems/
            nvme connect -t $transport -a {SERVER} -s 4420 -n {NQN} --nr-io-queues=1 --reconnect-delay=1
        done"
    ));
}
