//! `fleet`: asks many hosts, compares them, and stores nothing.

mod answer;
mod ask;
mod client;
mod json;
mod prometheus;
mod series;
mod targets;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Result, ensure};
use fabricwatch_checks::fleet::UNREACHABLE;
use fabricwatch_checks::policy::values::parse_span;
use fabricwatch_model::fleet::{Fleet, Member, Split};
use fabricwatch_model::inventory::Inventory;
use fabricwatch_model::{Status, hostlist, text};

use self::client::Client;
use crate::cli::Global;
use crate::output;

const DEFAULT_DEADLINE: Duration = Duration::from_secs(60);

#[derive(clap::Args)]
pub struct Arguments {
    /// A host, HOST:PORT, a range such as 'node[001-256]', a URL, a capture, a folder of captures, or a file that
    /// lists those (- for standard input)
    #[arg(value_name = "TARGET", required_unless_present = "prometheus")]
    targets: Vec<String>,
    /// Ask this Prometheus about every daemon that it scrapes
    #[arg(long, value_name = "URL", conflicts_with = "targets")]
    prometheus: Option<String>,
    /// Only Prometheus's targets with these labels, such as 'fabric="a"'
    #[arg(long, value_name = "LABELS", requires = "prometheus", conflicts_with = "targets")]
    selector: Option<String>,
    /// csv is the inventory of every host
    #[arg(long, value_enum, default_value_t, ignore_case = true)]
    pub format: Format,
    /// List every host and finding, with the fixes
    #[arg(long, short)]
    verbose: bool,
    /// The daemons' port, where a host is named without one
    #[arg(long, default_value_t = 19849)]
    port: u16,
    /// How long one daemon may take
    #[arg(long, value_name = "DURATION", default_value = "5s", value_parser = parse_span)]
    timeout: Duration,
    /// How long all daemons together, or Prometheus, may take [default: 60s, or --timeout if that is longer]
    #[arg(long, value_name = "DURATION", value_parser = parse_span)]
    deadline: Option<Duration>,
    /// How many daemons are asked at once
    #[arg(long, value_name = "N", default_value_t = 128, value_parser = clap::value_parser!(u16).range(1..=256))]
    parallel: u16,
    #[command(flatten)]
    access: Access,
}

#[derive(clap::Args)]
struct Access {
    /// Use HTTPS where a host is named without a scheme. --ca-file and --cert-file imply it
    #[arg(long)]
    tls: bool,
    /// The CA certificates to trust, as PEM [default: the system's]
    #[arg(long, value_name = "FILE")]
    ca_file: Option<PathBuf>,
    /// A client certificate, as PEM
    #[arg(long, value_name = "FILE")]
    cert_file: Option<PathBuf>,
    /// Its key [default: in --cert-file]
    #[arg(long, value_name = "FILE", requires = "cert_file")]
    key_file: Option<PathBuf>,
    /// The user for basic authentication
    #[arg(long, value_name = "NAME")]
    user: Option<String>,
    /// A file with that user's password [default: the password is $FABRICWATCH_PASSWORD]
    #[arg(long, value_name = "FILE", requires = "user")]
    password_file: Option<PathBuf>,
}

#[derive(Clone, Copy, Default, PartialEq, clap::ValueEnum)]
pub enum Format {
    #[default]
    Text,
    Json,
    Csv,
}

impl Arguments {
    fn deadline(&self) -> Duration {
        self.deadline.unwrap_or(DEFAULT_DEADLINE.max(self.timeout))
    }

    /// Only JSON lists the findings that are `ok`.
    fn wants_passed(&self) -> bool {
        self.format == Format::Json
    }
}

pub fn run(global: &Global, arguments: &Arguments) -> Result<Status> {
    let paths = [&global.from, &global.rootfs, &global.sysfs, &global.procfs, &global.state_dir];
    ensure!(
        !global.demo && paths.iter().all(|path| path.is_none()),
        "--from, --demo, --path.* and --state-dir are about one host; give `fleet` its captures as targets"
    );
    ensure!(
        !arguments.timeout.min(arguments.deadline()).is_zero(),
        "--timeout and --deadline must be above 0"
    );
    let access = &arguments.access;
    let is_tls = access.tls || access.ca_file.is_some() || access.cert_file.is_some();
    let scheme = if is_tls { "https" } else { "http" };
    let answers = match &arguments.prometheus {
        Some(url) => {
            let url = prometheus::address(url, scheme)?;
            prometheus::ask(&Client::new(access, url.starts_with("https:"))?, &url, arguments)?
        }
        None => {
            let targets = targets::read(&arguments.targets, scheme, arguments.port)?;
            let client = Client::new(access, targets.iter().any(targets::Target::needs_tls))?;
            ask::all(&targets, &client, global, arguments)
        }
    };

    let (mut members, mut passed, mut inventories, mut owners) = (vec![], vec![], vec![], vec![]);
    for (position, answer) in answers.into_iter().enumerate() {
        members.push(answer.member);
        passed.push(answer.passed);
        owners.extend(answer.inventory.is_some().then_some(position));
        inventories.extend(answer.inventory);
    }
    let fleet = compare(members, &inventories, &owners);
    match arguments.format {
        Format::Text => output::print(fabricwatch_ui::fleet(&fleet, output::style(), arguments.verbose)),
        Format::Json => json::print(&fleet, &passed),
        Format::Csv => print_inventory(&fleet, inventories, &owners),
    }?;
    Ok(fleet.status())
}

/// `owners` has, for each inventory, the position of its member.
fn compare(mut members: Vec<Member>, inventories: &[Inventory], owners: &[usize]) -> Fleet {
    let comparison = fabricwatch_checks::fleet::compare(inventories);
    for (inventory, finding) in comparison.outliers {
        members[owners[inventory]].add(finding);
    }
    let positions =
        |inventories: &[usize]| Vec::from_iter(inventories.iter().map(|inventory| owners[*inventory]));
    let splits = comparison.splits.into_iter().map(|split| Split {
        about: format!("{}, among the hosts with {}", split.what, comparison.kinds[split.kind].description),
        sides: split.values.into_iter().map(|(value, hosts)| (value, positions(&hosts))).collect(),
    });
    let kinds = comparison.kinds.iter().map(|kind| positions(&kind.hosts));
    Fleet { members, kinds: kinds.collect(), splits: splits.collect() }
}

/// A table has no place for a host that gave no rows, so standard error names it.
fn print_inventory(fleet: &Fleet, mut inventories: Vec<Inventory>, owners: &[usize]) -> Result<()> {
    let names = fleet.names();
    for (inventory, owner) in inventories.iter_mut().zip(owners) {
        inventory.host.name.clone_from(&names[*owner]);
    }
    let mut remarks = BTreeMap::<&str, Vec<&str>>::new();
    for (member, name) in fleet.members.iter().zip(&names) {
        let silence = member.report.problems().filter(|finding| finding.check == UNREACHABLE);
        let said = silence.map(|finding| finding.summary.as_str()).chain(member.cannot_tell.iter().copied());
        said.for_each(|remark| remarks.entry(remark).or_default().push(name));
    }
    for (remark, hosts) in remarks {
        eprintln!("{}", text::printable(&format!("{}: {remark}", hostlist::fold(hosts))));
    }
    output::print(fabricwatch_ui::csv::inventory(&inventories))
}
