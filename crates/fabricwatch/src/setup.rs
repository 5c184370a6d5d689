//! Combines the common flags and the configuration: which host to read, how to check it, and where the state is kept.

use std::fs::File;
use std::io::BufReader;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result, bail, ensure};
use fabricwatch_checks::Mode;
use fabricwatch_collect::{Collector, DeviceFilter, Host, Options, Reader, capture, subnet};
use fabricwatch_model::pcie::is_address;
use fabricwatch_model::{Finding, Reading, Snapshot};

use crate::cli::Global;
use crate::config::{self, Config};
use crate::state::{self, State};

pub const DEFAULT_INTERVAL: Duration = Duration::from_secs(5);
/// A firmware command can take seconds, and a single command has no next poll to wait for.
pub const SINGLE_POLL_DEADLINE: Duration = Duration::from_secs(5);
const DEFAULT_STATE_DIR: &str = "/var/lib/fabricwatch";
const ENABLED_UNIT: &str = "/etc/systemd/system/multi-user.target.wants/fabricwatch.service";
/// Where a capture keeps the baseline and the history, the daemon's faults, and the Unix time at which it was taken.
pub const CAPTURED_STATE: &str = "/fabricwatch/state.json";
pub const CAPTURED_FAULTS: &str = "/fabricwatch/faults.json";
pub const CAPTURED_TIME: &str = "/fabricwatch/time";

#[derive(Clone)]
pub struct Setup {
    pub flags: Global,
    pub host: Arc<Host>,
    /// Identifies the host that is read, so that a command can tell whether a daemon watches the same one.
    pub host_id: String,
    pub config: Config,
    pub state_dir: Option<PathBuf>,
    /// When the capture under `--from` was taken, in seconds since the Unix epoch.
    pub captured_at: Option<u64>,
    /// Added to the wall clock, so that a capture is judged at the time when it was taken.
    clock_offset: i64,
}

/// The wall clock, in seconds since the Unix epoch.
pub fn unix_time() -> u64 {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs()
}

impl Setup {
    pub fn new(flags: &Global) -> Result<Self> {
        Self::with(flags, |host| host)
    }

    pub fn with(flags: &Global, prepare: impl FnOnce(Host) -> Host) -> Result<Self> {
        let (host, host_id) = host(flags)?;
        let host = Arc::new(prepare(host));
        let mut setup = Self {
            flags: flags.clone(),
            host,
            host_id,
            config: Config::default(),
            state_dir: None,
            captured_at: None,
            clock_offset: 0,
        };
        // systemd may list several.
        let inherited =
            std::env::var_os("STATE_DIRECTORY").and_then(|dirs| std::env::split_paths(&dirs).next());
        let default = inherited
            .filter(|dir| dir.is_absolute())
            // For a dynamic user, systemd makes it a link into a directory that others cannot enter.
            .or(Some(DEFAULT_STATE_DIR.into()).filter(|dir: &PathBuf| dir.is_dir() || dir.is_symlink()));
        setup.state_dir = flags
            .state_dir
            .as_deref()
            .map(std::path::absolute)
            .transpose()?
            .or(default.filter(|_| setup.is_live()));
        let captured = setup
            .file_in_tree(CAPTURED_TIME, 64)
            .ok()
            .and_then(|time| str::from_utf8(&time).ok()?.trim().parse::<u32>().ok());
        setup.captured_at = captured.map(u64::from);
        setup.clock_offset = captured.map_or(0, |time| i64::from(time) - setup.time() as i64);
        for path in [CAPTURED_STATE, CAPTURED_FAULTS] {
            if let Some(excess) =
                setup.file_in_tree(path, state::LIMIT).get().and_then(|json| state::bounds::excess(json))
            {
                bail!("cannot use the capture: {path} holds more than fabricwatch ever writes: {excess}");
            }
        }
        setup.config = setup.read_config()?;
        Ok(setup)
    }

    pub fn is_live(&self) -> bool {
        self.flags.from.is_none() && !self.flags.demo
    }

    fn file_in_tree(&self, path: &str, limit: usize) -> Reading<Vec<u8>> {
        if self.flags.from.is_some() {
            // Kept out of captures, because the configuration may hold a key.
            Reader::new(self.host.clone()).unrecorded_file(path, limit)
        } else {
            Reading::default()
        }
    }

    /// With `--from`, the default files are the tree's own.
    pub fn read_config(&self) -> Result<Config> {
        match &self.flags.config {
            Some(path) => Config::of(config::files::named(path)?),
            None if self.is_live() => Config::of(config::files::if_present(Path::new(config::DEFAULT_PATH))?),
            None if self.flags.demo => Config::parse("the demo", fabricwatch_simhost::DEMO_CONFIG.as_bytes()),
            None => Config::of(config::files::in_tree(&self.host)?),
        }
    }

    /// The same for two commands that would reach the same verdict on the same host.
    pub fn config_id(&self) -> String {
        let [include, exclude] =
            [&self.flags.include, &self.flags.exclude].map(|regex| regex.as_ref().map(|r| r.as_str()));
        digest(&(env!("CARGO_PKG_VERSION"), &self.config.canonical, include, exclude))
    }

    pub fn interval(&self) -> Duration {
        self.flags.interval.or(self.config.interval).unwrap_or(DEFAULT_INTERVAL)
    }

    pub fn daemon_mode(&self) -> Mode {
        Mode::Daemon { interval: self.interval(), live: self.can_boot() }
    }

    /// Whether the boot grace can apply. A folder can change as a booting host does, but a capture never changes.
    fn can_boot(&self) -> bool {
        let is_folder = self.flags.from.as_ref().is_some_and(|path| path.is_dir());
        self.host.is_kernel() || is_folder && self.file_in_tree(CAPTURED_TIME, 64).get().is_none()
    }

    /// Whether a daemon is to come, on a host that keeps no history from one boot to the next.
    pub fn expects_daemon(&self) -> bool {
        self.config.boot_grace.is_some() || self.is_live() && Path::new(ENABLED_UNIT).exists()
    }

    /// Seconds since the Unix epoch. For a capture, the clock starts at the time when that was taken.
    pub fn time(&self) -> u64 {
        unix_time().saturating_add_signed(self.clock_offset)
    }

    #[cfg(test)]
    pub fn skip_ahead(&mut self, span: Duration) {
        self.clock_offset += span.as_secs() as i64;
    }

    /// Which devices to watch, by the configuration and the flags.
    pub fn device_filter(&self) -> DeviceFilter {
        let devices = self.config.devices.clone();
        let include = self.flags.include.clone();
        // An empty expression means no filter, as in node_exporter.
        let exclude = self.flags.exclude.clone().filter(|regex| !regex.as_str().is_empty());
        let host = self.host.clone();
        let watched = move |name: &str| {
            let address = devices.has_addresses().then(|| config::pci_address(&host, name)).flatten();
            // An adapter without a device has no name that `include` could list, and must not be hidden because of
            // that.
            let included = devices.includes(name, address.as_deref())
                && include.as_ref().is_none_or(|regex| regex.is_match(name));
            (included || is_address(name))
                && !devices.excludes(name, address.as_deref())
                && !exclude.as_ref().is_some_and(|regex| regex.is_match(name))
        };
        Arc::new(watched)
    }

    /// `deadline` is how long each stage of a poll waits for a read.
    pub fn collector_options(&self, deadline: Duration) -> Options {
        Options {
            interval: self.interval(),
            deadline,
            watched: self.device_filter(),
            roce: self.config.roce.clone(),
        }
    }

    /// The settings of the sweep, if `[subnet]` is enabled. Only `serve` and `capture` sweep a live host by them.
    pub fn sweep(&self) -> Option<subnet::Settings> {
        self.config.subnet.enabled.then(|| self.config.subnet.settings())
    }

    /// A collector that sends no packet. It replays the sweep and the probes of a capture or of the demonstration.
    pub fn collector(&self, deadline: Duration) -> Collector {
        let mut collector = Collector::new(self.host.clone(), self.collector_options(deadline));
        collector.set_sweep(self.sweep().filter(|_| !self.is_live()));
        collector.set_probe((!self.is_live()).then(|| self.config.probe.clone()));
        collector
    }

    /// One look at the host.
    pub fn snapshot(&self) -> Snapshot {
        self.collector(SINGLE_POLL_DEADLINE).poll(Duration::ZERO, self.time())
    }

    /// The stored baseline and history, for a command that does not change them.
    pub fn state(&self) -> State {
        let loaded = match (&self.state_dir, self.file_in_tree(CAPTURED_STATE, state::LIMIT)) {
            (Some(dir), _) => state::read_whole(dir),
            (None, Reading::Present(bytes)) => state::decode(&bytes),
            (None, Reading::Failed(reason)) => return State::lost(reason),
            (None, _) => Ok(State::default()),
        };
        loaded.unwrap_or_else(State::lost)
    }

    /// What the daemon reported when the capture was taken, unless a flag asks for it to be judged otherwise.
    pub fn captured_faults(&self) -> Result<Vec<Finding>> {
        let judged_otherwise = self.flags.config.is_some() || self.flags.state_dir.is_some();
        match self.file_in_tree(CAPTURED_FAULTS, state::LIMIT) {
            Reading::Present(bytes) if !judged_otherwise => serde_json::from_slice(&bytes)
                .with_context(|| format!("the capture's {CAPTURED_FAULTS} is damaged")),
            _ => Ok(Vec::new()),
        }
    }
}

pub fn digest(value: &impl std::hash::Hash) -> String {
    use std::hash::BuildHasher;
    format!("{:016x}", std::hash::BuildHasherDefault::<std::hash::DefaultHasher>::default().hash_one(value))
}

fn host(flags: &Global) -> Result<(Host, String)> {
    let relocated = flags.rootfs.is_some() || flags.sysfs.is_some() || flags.procfs.is_some();
    let sources = [flags.demo, flags.from.is_some(), relocated].into_iter().filter(|given| *given).count();
    ensure!(sources <= 1, "--demo, --from and --path.* each name the host to read; give only one of them");
    let existing =
        |flag: &str, path: &Path| path.canonicalize().with_context(|| format!("{flag} {}", path.display()));
    if flags.demo {
        return Ok((Host::simulated(fabricwatch_simhost::demo), digest(&"demo")));
    }
    if let Some(from) = &flags.from {
        let path = existing("--from", from)?;
        let host = if path.is_dir() {
            // Not the resolved path: a link to a folder may be pointed at another between polls.
            capture::open_folder(&std::path::absolute(from)?)
                .with_context(|| format!("cannot use the capture {}", from.display()))?
        } else {
            let file = File::open(&path).with_context(|| format!("cannot open {}", from.display()))?;
            let tree = capture::read(BufReader::new(file));
            Host::tree(tree.with_context(|| format!("cannot use the capture {}", from.display()))?)
        };
        return Ok((host, digest(&path)));
    }
    let root = existing("--path.rootfs", flags.rootfs.as_deref().unwrap_or(Path::new("/")))?;
    let below = |flag, given: &Option<PathBuf>, name| {
        given.as_deref().map_or_else(|| Ok(root.join(name)), |path| existing(flag, path))
    };
    let (sys, proc) =
        (below("--path.sysfs", &flags.sysfs, "sys")?, below("--path.procfs", &flags.procfs, "proc")?);
    let id = digest(&(&root, &sys, &proc));
    Ok((Host::live(root, sys, proc), id))
}
