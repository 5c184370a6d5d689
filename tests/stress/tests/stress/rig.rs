//! A simulated host on disk, and the daemon that reads it.

use std::fs;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, Instant};

use fabricwatch_model::tree::{Node, Tree};
use fabricwatch_simhost::{Adapter, Host, Mount, Nfsd};
use fabricwatch_testkit::{Daemon, fabricwatch, get, wait_for};
use rustix::fs::{CWD, Mode, mkfifoat};
use tempfile::TempDir;

use crate::watch::Watch;

/// `ulimit` options for 512 MiB of heap and stacks. Past it, an allocation fails and the daemon aborts.
pub const MEMORY_CAP: &str = "-d 524288";
/// Less than systemd or Kubernetes allow before they kill.
const PROMPT: Duration = Duration::from_secs(20);
/// Every test leaves this adapter alone, and then looks at its metrics.
pub const WITNESS: &str = "mlx5_0";
pub const WITNESS_TRAFFIC: &str = "/sys/class/infiniband/mlx5_0/ports/1/counters/port_xmit_data";

/// The witness, and something for every collector.
pub fn host() -> Host {
    let mut host = Host::new([Adapter::infiniband(0), Adapter::infiniband(1), Adapter::bond(2)]);
    host.mounts = vec![Mount::rdma("/data"), Mount::tcp("/home")];
    host.nfsd = Some(Nfsd::rdma());
    host
}

/// The regular files of a tree.
pub fn files(tree: &Tree) -> impl Iterator<Item = &str> {
    tree.iter().filter(|(_, node)| matches!(node, Node::File(_))).map(|(path, _)| path)
}

pub fn fifo(path: &Path) {
    mkfifoat(CWD, path, Mode::RUSR | Mode::WUSR).unwrap();
}

pub struct Rig {
    binary: PathBuf,
    folder: TempDir,
    /// `--from` reads everything anew on each poll. `--path.rootfs` has the caches and open files of a live host.
    flag: &'static str,
}

/// Runs a test with each way of reading a tree, side by side.
pub fn both_ways(host: &Host, test: impl Fn(&Rig) + Sync) {
    let test = &test;
    std::thread::scope(|scope| {
        for flag in ["--from", "--path.rootfs"] {
            let run = move || Rig::new(host, flag).map(|rig| test(&rig));
            std::thread::Builder::new().name(flag.into()).spawn_scoped(scope, run).unwrap();
        }
    });
}

impl Rig {
    /// None if the test is skipped.
    fn new(host: &Host, flag: &'static str) -> Option<Self> {
        let rig = Self { binary: fabricwatch()?, folder: TempDir::new().unwrap(), flag };
        host.write_to(rig.path("/")).unwrap();
        fs::create_dir(rig.beside("state")).unwrap();
        fs::write(rig.beside("config.toml"), "").unwrap();
        Some(rig)
    }

    pub fn live(host: &Host) -> Option<Self> {
        Self::new(host, "--path.rootfs")
    }

    /// A file of the simulated host.
    pub fn path(&self, path: &str) -> PathBuf {
        self.beside("host").join(path.trim_start_matches('/'))
    }

    /// A file outside the simulated host.
    pub fn beside(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    /// Puts what `make` creates in the place of a host's file, in one step.
    pub fn replace(&self, path: &str, make: impl FnOnce(&Path)) {
        let (new, path) = (self.beside("new"), self.path(path));
        make(&new);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::rename(new, path).unwrap();
    }

    pub fn write(&self, path: &str, contents: impl AsRef<[u8]>) {
        self.replace(path, |new| fs::write(new, contents).unwrap());
    }

    /// `fabricwatch` on this host, under the memory cap. `before` is shell that runs first, in the rig's folder.
    pub fn command(&self, before: &str, arguments: &[&str]) -> Command {
        let mut command = Command::new("sh");
        command.arg("-ec").arg(format!("ulimit {MEMORY_CAP}\n{before}\nexec \"$@\""));
        command.arg("sh").arg(&self.binary).args(arguments).current_dir(self.folder.path());
        command.args([self.flag, "host", "--state-dir", "state", "--config", "config.toml"]);
        command
    }

    pub fn serve(&self, before: &str) -> Command {
        self.command(before, &["serve", "--interval", "100ms"])
    }

    pub fn start(&self) -> Daemon {
        ready(&mut self.serve(""))
    }

    /// Moves the witness's traffic, and waits until a scrape shows it.
    pub fn assert_watching(&self, daemon: &Daemon) {
        let words = u64::from(fastrand::u32(1..));
        // In place and in one write, as sysfs would have it.
        let counter = fs::File::options().write(true).open(self.path(WITNESS_TRAFFIC)).unwrap();
        counter.write_all_at(format!("{words:<20}\n").as_bytes(), 0).unwrap();
        let series = format!("fabric_port_transmit_bytes_total{{device=\"{WITNESS}\",port=\"1\"}}");
        daemon.wait_for_value(&series, words as f64 * 4.0);
    }

    /// What no fault may cost: another device's metrics, the HTTP server, and a prompt stop.
    pub fn assert_survived(&self, mut daemon: Daemon) {
        self.assert_watching(&daemon);
        for path in ["/", "/healthz", "/readyz", "/api/v1/report"] {
            daemon.get(path);
        }
        let asked = Instant::now();
        assert!(daemon.process.stop().success());
        assert!(asked.elapsed() < PROMPT, "the stop took {:?}", asked.elapsed());
        assert!(!daemon.process.log().contains("panicked"));
    }
}

/// Starts a daemon, and waits for its first poll.
pub fn ready(command: &mut Command) -> Daemon {
    let daemon = Daemon::listening(command);
    wait_for("the first poll", || {
        (get(&daemon.url("/readyz")).expect("the daemon answers").0 == 200).then_some(())
    });
    daemon
}
