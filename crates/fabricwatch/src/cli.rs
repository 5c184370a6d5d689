//! The command line. The help, the man page and the completions all come from here.

use std::path::PathBuf;
use std::time::Duration;

use clap::{Args, Parser, Subcommand, ValueEnum};
use regex_lite::Regex;

#[derive(Parser)]
#[command(
    name = "fabricwatch",
    version,
    about,
    max_term_width = 100,
    after_help = "Exit status: 0 ok, 1 warning, 2 critical, 3 unknown or an error. Only `check`, `ping`, `bandwidth`, `fleet` and `sweep` give 1 or 2.\n\
                  No RDMA hardware at hand? Try `fabricwatch check --demo`."
)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
    #[command(flatten, next_help_heading = "Common options")]
    pub global: Global,
}

#[derive(Subcommand)]
pub enum Command {
    /// Run the daemon, which serves Prometheus metrics, a JSON report and a status page
    Serve {
        /// Where to listen. Repeat it for several addresses
        #[arg(long = "web.listen-address", value_name = "ADDRESS", default_value = ":19849")]
        listen: Vec<String>,
        #[command(flatten)]
        web: Web,
    },
    /// Check this host, and print each fault with its fix. The exit code suits Slurm, NHC and Nagios
    Check {
        #[arg(long, value_enum, default_value_t, ignore_case = true)]
        format: Format,
        /// Also list what is healthy, and all that was skipped
        #[arg(long, short)]
        verbose: bool,
        #[command(flatten)]
        counted: crate::commands::selection::Flags,
        /// Wait up to this long, such as 60s, for the host to become healthy, then print the latest result
        #[arg(long, value_name = "DURATION", value_parser = fabricwatch_checks::policy::values::parse_span)]
        wait: Option<Duration>,
    },
    /// Print the Prometheus metrics once
    Metrics {
        /// Write it to a file atomically, as node_exporter's textfile collector needs
        #[arg(long, short, value_name = "FILE")]
        output: Option<PathBuf>,
    },
    /// Show the host's adapters, links and mounts
    Status {
        /// json and csv give the inventory: a row for each port, with its card and cable
        #[arg(long, value_enum, default_value_t)]
        format: crate::commands::status::Format,
    },
    /// Show adapters, links and mounts live, with traffic rates
    Watch {
        /// Stop after this many updates
        #[arg(long, short = 'n')]
        count: Option<u64>,
    },
    /// Print the timeline: faults, link losses, boots, reloads, changed cards and uses of `accept`
    Events(crate::commands::events::Arguments),
    /// Show a check's runbook, or list the checks
    Explain { id: Option<String> },
    /// Save this host's readings to a file, which --from can replay on any machine
    Capture {
        #[arg(value_name = "FILE.tar.gz")]
        file: PathBuf,
    },
    /// Take the present state as the baseline, after a deliberate change
    Accept {
        /// A device, port (mlx5_0/1), PCI address, interface, mount point, NVMe subsystem, "nfsd", or a switch's name
        /// or GUID, alone or with a port (leaf1/7) [default: everything]
        subject: Option<String>,
        /// List what would change and which faults would end, and change nothing
        #[arg(long)]
        dry_run: bool,
        /// Undo the last `accept`
        #[arg(long, conflicts_with = "subject")]
        undo: bool,
    },
    /// Forget the errors, link losses and kernel messages behind a fault, after a repair. Never lowers the baseline
    Clear {
        /// A device, port (mlx5_0/1), PCI address, mount point, or a switch's name or GUID, alone or with a port
        /// (leaf1/7)
        subject: String,
    },
    /// Start or end planned work, during which faults page nobody. With no arguments, list the work in progress
    Maintenance(crate::commands::maintenance::Arguments),
    /// Check, show or generate the configuration
    #[command(subcommand)]
    Config(ConfigCommand),
    /// Test whether RDMA reaches other hosts. They need nothing installed
    Ping(crate::commands::ping::Arguments),
    /// Ask many hosts at once: their faults, and which differ from the rest
    Fleet(crate::commands::fleet::Arguments),
    /// Check every link, switch and subnet manager of the InfiniBand subnet
    Sweep(crate::subnet::Arguments),
    /// Measure RDMA throughput, to another host or through each local port's loopback
    Bandwidth(crate::commands::bandwidth::Arguments),
    /// Leave the ACS settings in a file for the daemon, again after each --interval. fabricwatch-acs.service runs it
    #[command(hide = true)]
    RecordAcs,
    /// Print a shell's completions
    Completions { shell: clap_complete::Shell },
    /// Print the man page
    Man,
}

#[derive(Subcommand)]
pub enum ConfigCommand {
    /// Validate the configuration, and list the settings that have no effect on this host
    Check {
        /// The same as --config
        #[arg(conflicts_with = "config")]
        file: Option<PathBuf>,
        /// Ignored, so that the unit can check with the arguments of `serve`
        #[arg(long = "web.listen-address", hide = true)]
        listen: Vec<String>,
        #[command(flatten)]
        web: Web,
    },
    /// Print expectations that describe this host, to install on hosts that should be identical
    Generate,
    /// Print the settings in effect, and where each comes from
    Show,
    /// Print a configuration with every key, commented out
    Example,
}

#[derive(Args)]
pub struct Web {
    /// TLS and authentication, in the format of Prometheus's exporters
    #[arg(long = "web.config.file", value_name = "FILE", id = "web_config")]
    pub file: Option<PathBuf>,
}

#[derive(Args, Clone)]
pub struct Global {
    /// The configuration, with conf.d/*.toml beside it [default: /etc/fabricwatch/config.toml, if it exists]
    #[arg(long, global = true, value_name = "FILE")]
    pub config: Option<PathBuf>,
    /// Read a capture, or a folder with a copy of a host's /sys, /proc and /etc, instead of this host
    #[arg(long, global = true, value_name = "PATH")]
    pub from: Option<PathBuf>,
    /// Watch a simulated host whose traffic moves and whose faults come and go
    #[arg(long, global = true)]
    pub demo: bool,
    /// Where the host's root is mounted, as in a container [default: /]
    #[arg(long = "path.rootfs", global = true, value_name = "DIR")]
    pub rootfs: Option<PathBuf>,
    /// Where its /sys is [default: sys in the root]
    #[arg(long = "path.sysfs", global = true, value_name = "DIR")]
    pub sysfs: Option<PathBuf>,
    /// Where its /proc is [default: proc in the root]
    #[arg(long = "path.procfs", global = true, value_name = "DIR")]
    pub procfs: Option<PathBuf>,
    /// The poll period, such as 50ms [default: 5s; for watch, 2s]
    #[arg(long, global = true, value_name = "DURATION", value_parser = crate::config::parse_interval)]
    pub interval: Option<Duration>,
    /// Where the baseline and history are kept [default: $STATE_DIRECTORY, else /var/lib/fabricwatch if present; none with
    /// --from or --demo]
    #[arg(long, global = true, value_name = "DIR")]
    pub state_dir: Option<PathBuf>,
    /// Also export node_exporter's node_infiniband_* series
    #[arg(long = "compat.node-exporter", global = true)]
    pub node_exporter: bool,
    /// Watch only the devices that match, as in node_exporter
    #[arg(long = "collector.infiniband.device-include", global = true, value_name = "REGEX")]
    pub include: Option<Regex>,
    /// Leave out the devices that match, as in node_exporter
    #[arg(long = "collector.infiniband.device-exclude", global = true, value_name = "REGEX")]
    pub exclude: Option<Regex>,
    /// debug, info, warn or error
    #[arg(long = "log.level", global = true, value_name = "LEVEL", default_value = "info")]
    pub log_level: tracing::Level,
    /// How log lines are written
    #[arg(long = "log.format", global = true, value_name = "FORMAT", value_enum, default_value_t)]
    pub log_format: LogFormat,
}

#[derive(Clone, Copy, Default, ValueEnum)]
pub enum Format {
    #[default]
    Text,
    Json,
}

#[derive(Clone, Copy, Default, ValueEnum)]
pub enum LogFormat {
    #[default]
    Logfmt,
    Json,
}
