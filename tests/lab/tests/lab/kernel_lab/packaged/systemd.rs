//! A real systemd, as the first process of a PID namespace. It shares the guest's mounts and network.

use fabricwatch_lab::{Guest, Job, Outcome, User};

pub struct Systemd<'a> {
    guest: &'a Guest,
    pid: String,
    _job: Job<'a>,
}

impl<'a> Systemd<'a> {
    pub fn boot(guest: &'a Guest) -> Self {
        // Nothing starts but the journal. /usr is an overlay, so the host's files are safe.
        guest.sh(
            "rm -rf /usr/lib/systemd/system/*.wants /usr/lib/systemd/system-generators /usr/sbin/policy-rc.d
            mkdir -p /etc/systemd/system /var/lib/dpkg /var/log
            echo 0123456789abcdef0123456789abcdef >/etc/machine-id
            mount -t tmpfs -o mode=755 run /run
            mount -t cgroup2 cgroup2 /sys/fs/cgroup
            mount --make-rshared /",
        );
        let job = guest.spawn(
            "container=lab exec unshare --pid --fork --mount-proc --propagation unchanged sh -c '
                mount --make-shared /proc
                exec /usr/lib/systemd/systemd --system --unit=multi-user.target --show-status=no'",
        );
        guest.wait_until("systemd listens", || std::path::Path::new("/run/systemd/private").exists());
        let pid = guest.read(&format!("/proc/{0}/task/{0}/children", job.pid()));
        let systemd = Self { guest, pid, _job: job };
        systemd.sh("systemctl start systemd-journald");
        systemd
    }

    /// Runs a bash script beside systemd.
    #[track_caller]
    pub fn sh(&self, script: &str) -> String {
        self.guest.sh(&self.enter(script))
    }

    pub fn try_sh(&self, script: &str) -> Outcome {
        self.guest.try_sh(User::Root, &self.enter(script))
    }

    pub fn property(&self, name: &str) -> String {
        self.sh(&format!("systemctl show --value --property {name} fabricwatch"))
    }

    fn enter(&self, script: &str) -> String {
        let quoted = script.replace('\'', r"'\''");
        format!("nsenter --target {} --mount --pid bash -euo pipefail -c '{quoted}'", self.pid)
    }
}

impl Drop for Systemd<'_> {
    fn drop(&mut self) {
        self.try_sh("journalctl --output short-monotonic --unit fabricwatch >/out/daemon.log");
    }
}
