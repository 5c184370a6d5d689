//! `ping`: whether RDMA reaches other hosts.

use std::collections::BTreeSet;
use std::net::{IpAddr, Ipv6Addr};

use anyhow::{Result, anyhow, bail, ensure};
use fabricwatch_model::{Snapshot, Status, hostlist};
use fabricwatch_probe::ping::{self, MOST_HOSTS, Request};

use crate::cli::Format;
use crate::output;
use crate::setup::Setup;

#[derive(clap::Args)]
pub struct Arguments {
    /// Names or addresses of RDMA interfaces, or ranges such as 'node[01-16]'
    #[arg(required = true, value_name = "HOST")]
    hosts: Vec<String>,
    /// Send from this device, port (mlx5_0/1), interface or address [default: by route]
    #[arg(long, short, value_name = "DEVICE")]
    device: Option<String>,
    /// The packet size, up to the path's MTU. It applies only if a daemon at the far end sends packets back [default:
    /// 64]
    #[arg(long, short, value_name = "BYTES", value_parser = clap::value_parser!(u32).range(64..=4096))]
    size: Option<u32>,
    /// The traffic class, from 0 to 63. A ToS of 106 is DSCP 26
    #[arg(long, default_value_t = 0, value_parser = clap::value_parser!(u8).range(0..=63))]
    dscp: u8,
    /// How many probes to send to each host: echoes if its daemon answers, else connection requests (knocks)
    #[arg(long, short, default_value_t = 5, value_parser = clap::value_parser!(u32).range(1..=10_000))]
    count: u32,
    /// Test the host's NFS server over RDMA, with one connection and one NULL call
    #[arg(long, conflicts_with_all = ["size", "count"])]
    nfs: bool,
    /// The NFS server's RDMA port [default: 20049]
    #[arg(long, requires = "nfs", value_parser = clap::value_parser!(u16).range(1..))]
    port: Option<u16>,
    #[arg(long, value_enum, default_value_t, ignore_case = true)]
    pub format: Format,
}

pub fn run(setup: &Setup, arguments: &Arguments) -> Result<Status> {
    let hosts = hosts(&arguments.hosts)?;
    ensure!(setup.is_live(), "ping sends real packets, so it does not work with --from or --demo");
    ping::check_host()?;
    let sources = match &arguments.device {
        Some(device) => match device.parse() {
            Ok(address) => vec![address],
            Err(_) => addresses(&setup.snapshot(), device)?,
        },
        None => Vec::new(),
    };
    let Arguments { size, dscp, count, .. } = *arguments;
    let usual_port = if arguments.nfs { fabricwatch_model::nfs::RDMA_PORT } else { setup.config.probe.port };
    let request = Request { sources, size, dscp, count, port: arguments.port.unwrap_or(usual_port) };
    let test = if arguments.nfs { ping::nfs } else { ping::ping };

    let mut printed = Ok(());
    let pings = ping::each(
        &hosts,
        |host| test(host, &request),
        |ping| {
            if matches!(arguments.format, Format::Text) && printed.is_ok() {
                printed = output::print(fabricwatch_ui::ping(ping, output::style()));
            }
        },
    );
    printed?;
    let status = pings.iter().map(|ping| ping.status).max().unwrap_or(Status::Unknown);
    match arguments.format {
        Format::Json => output::json(&serde_json::json!({"schema": 1, "status": status, "hosts": pings}))?,
        Format::Text if pings.len() > 1 => {
            output::print(fabricwatch_ui::ping_totals(&pings, output::style()))?
        }
        Format::Text => {}
    }
    Ok(status)
}

/// Each host once, in the order given.
fn hosts(lists: &[String]) -> Result<Vec<String>> {
    let (mut hosts, mut seen) = (Vec::new(), BTreeSet::new());
    for list in lists {
        // An IPv6 address may come in brackets or with its interface, neither of which is a range.
        let bare = list.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')).unwrap_or(list);
        let names = match bare.split('%').next().unwrap_or_default().parse::<Ipv6Addr>() {
            Ok(_) => vec![bare.to_owned()],
            Err(_) => {
                hostlist::expand(list).map_err(|error| anyhow!("cannot read the hosts {list:?}: {error}"))?
            }
        };
        hosts.extend(names.into_iter().filter(|name| seen.insert(name.clone())));
        ensure!(hosts.len() <= MOST_HOSTS, "ping takes at most {MOST_HOSTS} hosts at a time");
    }
    ensure!(!hosts.is_empty(), "name at least one host");
    Ok(hosts)
}

/// The addresses of a device, a port or an interface. A link-local one leads nowhere without its interface.
pub fn addresses(snapshot: &Snapshot, wanted: &str) -> Result<Vec<IpAddr>> {
    let is_wanted = |device: &str, port: u32| wanted == device || wanted == format!("{device}/{port}");
    let (mut found, mut exists) = (Vec::new(), false);
    for device in &snapshot.devices {
        for port in device.adapter.get().iter().flat_map(|adapter| &adapter.ports) {
            let whole = is_wanted(&device.name, port.number);
            let gids = port.gids.get().into_iter().flatten();
            let gids = gids.filter(|gid| whole || gid.interface.as_deref() == Some(wanted));
            found.extend(gids.filter_map(|gid| gid.address()));
            exists |= whole;
        }
    }
    // The GIDs of InfiniBand and iWARP hold no addresses.
    for (name, interface) in &snapshot.interfaces {
        if name == wanted || interface.port.as_ref().is_some_and(|(device, port)| is_wanted(device, *port)) {
            found.extend(interface.link.get().iter().flat_map(|link| &link.addresses));
            exists = true;
        }
    }
    found.retain(|address| !matches!(address, IpAddr::V6(address) if address.is_unicast_link_local()));
    if !found.is_empty() {
        return Ok(found);
    }
    ensure!(
        !exists,
        "{wanted} has no IP address, which ping needs. On InfiniBand, give its IPoIB interface one"
    );
    let device = wanted.split('/').next().unwrap_or_default();
    ensure!(!snapshot.excluded.iter().any(|name| name == device), "the device filter leaves {device} out");
    let names: Vec<_> = snapshot.devices.iter().map(|device| device.name.as_str()).collect();
    bail!("there is no RDMA device, port or interface {wanted}. The devices are: {}", names.join(", "))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn hosts_are_read_as_people_type_them() {
        let read = |lists: &[&str]| hosts(&Vec::from_iter(lists.iter().map(|list| list.to_string())));
        let all = read(&["n[08-10],a", "n09", "[2001:db8::1]", "fe80::1%ib0"]).unwrap();
        assert_eq!(all, ["n08", "n09", "n10", "a", "2001:db8::1", "fe80::1%ib0"]);
        for (list, cause) in [("n[1-", "cannot read"), ("n[1-4097]", "at most 4096"), ("", "at least one")] {
            assert!(read(&[list]).unwrap_err().to_string().contains(cause), "{list}");
        }
    }
}
