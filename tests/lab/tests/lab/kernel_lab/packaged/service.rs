//! The life of both packages, and the unit's sandbox.

use std::net::TcpStream;
use std::path::Path;
use std::process::Command;

use fabricwatch_lab::{Guest, Machine, SERVER};
use fabricwatch_model::Status;

use super::observer::{Observer, live_shares};
use super::systemd::Systemd;

const DROP_INS: &str = "/etc/systemd/system/fabricwatch.service.d";
/// The guest's package databases are empty.
const DPKG: &str = "dpkg --force-depends";
const RPM: &str = "rpm --nodeps --dbpath /var/lib/rpm";

#[test]
fn the_packaged_service_sees_through_its_sandbox() {
    let packages = tempfile::tempdir().unwrap();
    if let Some(binary) = std::env::var_os("FABRICWATCH_BIN") {
        for revision in ["1", "2"] {
            let mut build = Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/../../deploy/packages/build"));
            // Decompressing is slow under emulation.
            build
                .env("DPKG_DEB_COMPRESSOR_LEVEL", "0")
                .arg("--binary")
                .arg(&binary)
                .arg("--out")
                .arg(packages.path())
                .args(["--revision", revision, "deb", "rpm"]);
            assert!(build.output().unwrap().status.success(), "the packages do not build");
        }
    }
    let share = format!(
        "local,path={},mount_tag=packages,security_model=none,readonly=on",
        packages.path().display()
    );
    Machine::new().qemu("-virtfs").qemu(&share).run(|guest| {
        guest.sh("mount --mkdir -t 9p -o trans=virtio,msize=512000,cache=loose packages /packages
            rm /usr/bin/fabricwatch");
        let systemd = Systemd::boot(guest);
        rpm_life(guest, &systemd);
        install_deb(guest, &systemd);
        watch_later_mounts(guest, &systemd);
        upgrade_deb(guest, &systemd);
        Observer(guest).assert_not_blinded(&["collector=\"verbs\""]);
        grant_drop_ins(guest, &systemd);
        restart_beside_a_dead_server(guest, &systemd);
        purge_deb(guest, &systemd);
    });
}

/// The default address is tried only here and in `install_deb`, while loopback is the guest's one interface.
fn rpm_life(guest: &Guest, systemd: &Systemd) {
    // This is how a kernel without IPv6 answers.
    systemd.sh(&format!(
        "{RPM} --install /packages/*-1.*.rpm
        mkdir {DROP_INS}; printf '[Service]\\nRestrictAddressFamilies=~AF_INET6\\n' >{DROP_INS}/ipv4.conf
        systemctl enable --now fabricwatch
        echo '# mine' >>/etc/fabricwatch/config.toml; touch /var/lib/fabricwatch/kept"
    ));
    TcpStream::connect("127.0.0.1:19849").unwrap();
    TcpStream::connect("[::1]:19849").unwrap_err();

    let before = systemd.property("MainPID");
    systemd.sh(&format!(
        "{RPM} --upgrade /packages/*-2.*.rpm
        systemctl is-active fabricwatch; systemctl is-enabled fabricwatch
        grep -x '# mine' /etc/fabricwatch/config.toml; test -e /var/lib/fabricwatch/kept"
    ));
    assert_ne!(systemd.property("MainPID"), before);

    systemd.sh(&format!("{RPM} --erase fabricwatch; rm -r {DROP_INS}"));
    assert_eq!(leftovers(guest), "/etc/fabricwatch\n/var/lib/fabricwatch");
    assert_eq!(systemd.property("ActiveState"), "inactive");
    guest.sh("rm -r /etc/fabricwatch /var/lib/fabricwatch; sed -i /^fabricwatch:/d /etc/{passwd,group,shadow,gshadow}");
}

fn install_deb(guest: &Guest, systemd: &Systemd) {
    systemd.sh(&format!("{DPKG} --install /packages/*-1_*.deb; systemctl is-enabled fabricwatch"));
    for address in ["127.0.0.1:19849", "[::1]:19849"] {
        TcpStream::connect(address).unwrap();
    }
    let status = systemd.sh(&format!("cat /proc/{}/status", systemd.property("MainPID")));
    for line in ["CapBnd:\t0000000000000000", "NoNewPrivs:\t1", "Seccomp:\t2"] {
        assert!(status.contains(line), "{status}");
    }
    assert!(!status.contains("Uid:\t0\t"), "{status}");

    systemd.sh("echo 'ARGS=\"--web.listen-address=127.0.0.1:19849 --interval=2s\"' >/etc/default/fabricwatch
        systemctl restart fabricwatch
        cp /etc/fabricwatch/config.toml /tmp/; echo 'mistake = 1' >/etc/fabricwatch/config.toml");
    let pid = systemd.property("MainPID");
    assert_ne!(systemd.try_sh("systemctl reload fabricwatch").code, Some(0));
    systemd.sh("printf '[[expect.port]]\\ndevice = \"absent0\"\\n' >/etc/fabricwatch/config.toml
        systemctl reload fabricwatch");
    Observer(guest).wait_until("the new expectation is judged", |report| {
        report.findings.iter().any(|finding| finding.subject.contains("absent0"))
    });
    systemd.sh("{ cat /tmp/config.toml; echo '# mine'; } >/etc/fabricwatch/config.toml; systemctl reload fabricwatch");
    assert_eq!(systemd.property("MainPID"), pid);
}

/// The modules, the devices, nfsd and the mounts all come after the service has started.
fn watch_later_mounts(guest: &Guest, systemd: &Systemd) {
    let (observer, pid) = (Observer(guest), systemd.property("MainPID"));
    let fed = systemd.property("WatchdogTimestampMonotonic");
    guest.soft_roce();
    guest.nfs_server();
    // systemd has a /proc of its own.
    systemd.sh("mount -t nfsd nfsd /proc/fs/nfsd");
    guest.nfs_mount("a", "vers=4.2,proto=tcp");
    guest.nfs_mount("b", "vers=4.2,proto=rdma,port=20049");
    guest
        .sh(&format!("mount --mkdir -o vers=3,nolock,actimeo=0,proto=rdma,port=20049 {SERVER}:/srv/c /home"));
    guest.sh(&format!("mount --mkdir -o vers=4.2,proto=tcp {SERVER}:/srv/a /home/nested"));
    observer.wait_for("nfs_rdma_fallback", "/mnt/b", Some(Status::Critical));
    observer.wait_for("nfs_rdma_fallback", "/home", Some(Status::Ok));
    let verdict = systemd.try_sh("fabricwatch check");
    assert!(verdict.code == Some(2) && verdict.stdout.contains("/mnt/b"), "{verdict:?}");

    guest.wait_until("the watchdog is fed", || systemd.property("WatchdogTimestampMonotonic") != fed);
    assert_eq!(systemd.property("MainPID"), pid);
}

fn upgrade_deb(guest: &Guest, systemd: &Systemd) {
    let before = systemd.property("MainPID");
    systemd.sh(&format!(
        "touch /var/lib/fabricwatch/kept
        {DPKG} --install /packages/*-2_*.deb
        grep -x '# mine' /etc/fabricwatch/config.toml; grep 127.0.0.1 /etc/default/fabricwatch
        test -e /var/lib/fabricwatch/kept; test $(ls /var/lib/fabricwatch | wc -l) -gt 1"
    ));
    assert_ne!(systemd.property("MainPID"), before);
    let observer = Observer(guest);
    observer.wait_for("nfs_rdma_fallback", "/home", Some(Status::Ok));

    // This mount is older than the service's namespace, which therefore has a copy of it.
    let before = live_shares(guest);
    guest.sh("umount /mnt/b; sed -i '\\|/mnt/b|d' /etc/fstab");
    guest.wait_until("the share is released", || live_shares(guest) == before - 1);
    observer.wait_for("nfs_rdma_fallback", "/mnt/b", None);
}

fn grant_drop_ins(guest: &Guest, systemd: &Systemd) {
    let without = Observer(guest).sight("127.0.0.1").unwrap();
    systemd.sh(&format!(
        "cp -r /usr/share/fabricwatch/drop-ins {DROP_INS}; mkdir /mnt/d
        systemd-run --unit job -p PrivateMounts=yes sh -c 'mount -o vers=3,nolock {SERVER}:/srv/d /mnt/d; sleep 999'
        systemctl daemon-reload; systemctl restart fabricwatch"
    ));
    guest.wait_for("the kernel log and the job's mount are read", || {
        let gained = &Observer(guest).sight("127.0.0.1")? - &without;
        let has = |text| gained.iter().any(|line| line.contains(text));
        if has("kernel_log") && has("/mnt/d") { Ok(()) } else { Err(format!("{gained:#?}")) }
    });
    // DAC_READ_SEARCH, NET_ADMIN, SYS_PTRACE and SYSLOG.
    systemd.sh(&format!("grep -P 'CapEff:\\t0+400081004' /proc/{}/status", systemd.property("MainPID")));
    systemd.sh(&format!("systemctl stop job; rm -r {DROP_INS}; systemctl daemon-reload"));
}

/// Building the sandbox must not wait on a mount: that is when the daemon is needed most.
/// `/home` has `actimeo=0`, so the way to the mount inside it leads through the server.
fn restart_beside_a_dead_server(guest: &Guest, systemd: &Systemd) {
    guest.sh("rpc.nfsd 0");
    systemd.sh("systemctl restart fabricwatch");
    Observer(guest).wait_for("nfs_rdma_fallback", "/home", Some(Status::Ok));
    guest.restart_nfsd("--rdma=20049");
}

fn purge_deb(guest: &Guest, systemd: &Systemd) {
    systemd.sh(&format!("{DPKG} --remove fabricwatch"));
    assert_eq!(systemd.property("ActiveState"), "inactive");
    assert!(
        Path::new("/etc/fabricwatch/config.toml").exists() && Path::new("/var/lib/fabricwatch/kept").exists()
    );
    systemd.sh(&format!("{DPKG} --purge fabricwatch"));
    assert_eq!(leftovers(guest), "");
}

/// `/.usr/changes` holds what was written to `/usr`. A deleted file is a device there.
fn leftovers(guest: &Guest) -> String {
    guest.sh("find /etc /var /.usr/changes -name '*fabricwatch*' ! -type c -prune -print | sort")
}
