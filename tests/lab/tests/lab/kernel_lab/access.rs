//! What keeps a program from using an active port, compared with what real programs find.

use fabricwatch_lab::{Adapter, Guest, Machine, User};
use fabricwatch_model::{Finding, Report, Status};

const CHECK: &str = "fabricwatch check --format json --only access";
const VERBS: &str = "verbs_unavailable";
const MEMLOCK: &str = "memlock_low";

#[test]
fn verbs_locked_memory_and_partitions_are_broken_and_mended() {
    Machine::new().with_adapter().run(|guest| {
        // Soft-RoCE cannot be loaded without ib_uverbs, so the stub comes first.
        module_and_partition(guest, &guest.stub_adapter());
        guest.soft_roce();
        node_and_provider(guest);
        locked_memory(guest);
    });
}

fn report(guest: &Guest, user: User, script: &str) -> Report {
    serde_json::from_str(&guest.try_sh(user, script).stdout).expect("check prints a report")
}

fn check(guest: &Guest) -> Report {
    report(guest, User::Nobody, CHECK)
}

#[track_caller]
fn finding(report: &Report, check: &str, subject: &str, status: Status, words: &str) -> Finding {
    let found = report.finding(check, subject).filter(|f| f.status == status && f.summary.contains(words));
    found.unwrap_or_else(|| panic!("{check} {subject}: {:#?} {:?}", report.findings, report.skipped)).clone()
}

#[track_caller]
fn assert_skipped(report: &Report, check: &str, words: &str) {
    let said = report.skipped.iter().any(|skipped| skipped.check == check && skipped.reason.contains(words));
    assert!(said && report.problems().all(|fault| fault.check != check), "{:#?}", report.findings);
}

fn devinfo_opens(guest: &Guest, device: &str) -> bool {
    guest.try_sh(User::Nobody, &format!("ibv_devinfo -d {device}")).code == Some(0)
}

fn module_and_partition(guest: &Guest, adapter: &Adapter) {
    // Otherwise the kernel loads the module as soon as a program asks for a device.
    guest.sh("mkdir -p /etc/modprobe.d; echo blacklist ib_uverbs >/etc/modprobe.d/verbs.conf");
    guest.sh("rmmod ib_uverbs; echo 0x8001 >/sys/class/net/ib0/create_child; ip link set ib0.8001 up");
    assert!(!devinfo_opens(guest, Adapter::DEVICE));
    let broken = check(guest);
    finding(&broken, "pkey_missing", Adapter::PORT, Status::Warning, "0x0001, which ib0.8001 uses");
    guest.follow_remedy(&finding(&broken, VERBS, Adapter::DEVICE, Status::Warning, "ib_uverbs"), "modprobe");

    adapter.set("last_pkey", 0x8001);
    let mended = check(guest);
    finding(&mended, "pkey_missing", Adapter::PORT, Status::Ok, "0x0001, 0x7fff");
    finding(&mended, VERBS, Adapter::DEVICE, Status::Ok, "kernel only");
}

fn node_and_provider(guest: &Guest) {
    // One device loses its node, and both their provider.
    guest.sh("rm /dev/infiniband/uverbs0");
    assert!(!devinfo_opens(guest, "rxe0") && devinfo_opens(guest, "rxe1"));
    guest.sh("mv /usr/lib/*/libibverbs/librxe-rdmav*.so /tmp/");
    assert!(!devinfo_opens(guest, "rxe1"));
    let broken = check(guest);
    let no_node = finding(&broken, VERBS, "rxe0", Status::Warning, "/dev/infiniband/uverbs0 is missing");
    finding(&broken, VERBS, "rxe1", Status::Warning, "rxe provider library");

    let replay = format!("fabricwatch capture /tmp/host.tar.gz >&2; {CHECK} --from /tmp/host.tar.gz");
    assert_eq!(report(guest, User::Root, &replay).findings, broken.findings);
    // A sandbox with a /dev of its own can tell only if it is shown the host's.
    let sandboxed = |flags: &str| {
        let mounts =
            "mkdir -p /mnt/host; mount --rbind / /mnt/host; mount -t tmpfs dev /dev; mknod /dev/null c 1 3";
        report(guest, User::Root, &format!("unshare --mount sh -ec '{mounts}; {CHECK} {flags}'"))
    };
    assert_skipped(&sandboxed(""), VERBS, "its own /dev");
    assert_eq!(sandboxed("--path.rootfs /mnt/host").findings, broken.findings);

    guest.follow_remedy(&no_node, "mkdir");
    guest.sh("mv /tmp/librxe-rdmav*.so /usr/lib/*/libibverbs/; rm /etc/libibverbs.d/rxe.driver");
    assert!(!devinfo_opens(guest, "rxe0"));
    guest.follow_remedy(&finding(&check(guest), VERBS, "rxe0", Status::Warning, "libibverbs.d"), "mkdir");
    assert!(devinfo_opens(guest, "rxe0"));
}

fn locked_memory(guest: &Guest) {
    const AS_NOBODY: &str = "setpriv --reuid 65534 --regid 65534 --clear-groups";
    let pingpong = |bytes: u32, port: u16| format!("ibv_rc_pingpong -d rxe0 -g 1 -s {bytes} -p {port}");
    let refused = guest.try_sh(User::Nobody, &format!("ulimit -l 8192; {} 2>&1", pingpong(9 << 20, 18515)));
    assert!(refused.stdout.contains("Couldn't register MR"), "{refused:?}");

    // Each waits for a peer with its memory registered. Root is past the limit, and has CAP_IPC_LOCK.
    let user = guest.spawn(&format!("ulimit -l 8192; exec {AS_NOBODY} {}", pingpong(7 << 20, 18515)));
    let _root = guest.spawn(&format!("ulimit -l 8192; exec {}", pingpong(9 << 20, 18516)));
    let launcher = guest.spawn(
        "cp /usr/bin/sleep /tmp/slurmd; mount -t cgroup2 cgroup2 /sys/fs/cgroup
        unit=/sys/fs/cgroup/system.slice/slurmd.service; mkdir -p $unit; echo $$ >$unit/cgroup.procs
        ulimit -l 64; exec /tmp/slurmd 600",
    );
    guest.wait_until("all three are ready", || {
        guest.read(&format!("/proc/{}/comm", launcher.pid())) == "slurmd"
            && guest.sh("rdma resource show qp link rxe0/1").matches("ibv_rc_pingpong").count() == 2
    });
    let broken = check(guest);
    finding(&broken, VERBS, "rxe0", Status::Ok, "the rxe provider");
    finding(&broken, MEMLOCK, "slurmd", Status::Warning, "only 64 KiB");
    let full = finding(&broken, MEMLOCK, "ibv_rc_pingpong", Status::Warning, "of the 8 MiB");
    assert_eq!(full.evidence["pid"], user.pid());
    let replay = format!("fabricwatch capture /tmp/host.tar.gz >&2; {CHECK} --from /tmp/host.tar.gz");
    assert_eq!(report(guest, User::Root, &replay).findings, broken.findings);

    // The packaged unit's ProtectProc=invisible mounts /proc like this.
    let hidden = format!(
        "unshare --mount sh -ec 'mount -t proc -o hidepid=invisible proc /proc; setpriv --reuid 999 --regid 999 --clear-groups {CHECK}'"
    );
    assert_skipped(&report(guest, User::Root, &hidden), MEMLOCK, "processes.conf");

    guest.follow_remedy(&full, "prlimit");
    guest.sh(&format!("prlimit --pid {} --memlock=unlimited", launcher.pid()));
    let mended = check(guest);
    finding(&mended, MEMLOCK, "slurmd", Status::Ok, "any amount");
    assert_eq!(mended.status, Status::Ok, "{:#?}", mended.findings);
}
