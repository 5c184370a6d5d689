//! `ping`: whether RDMA reaches a host, and if not, at which step it fails.

mod echoes;
mod nfs;
mod words;

use std::net::{IpAddr, SocketAddr, ToSocketAddrs};
use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use fabricwatch_model::Status;
use fabricwatch_model::ping::{Exchanges, Ping};

pub use self::nfs::nfs;
use self::words::Trouble;
use crate::connection::Connection;
use crate::knock::{Failure, Way};

/// The most hosts of one command.
pub const MOST_HOSTS: usize = 4096;
const HOSTS_AT_ONCE: usize = 64;
const RESOLVER_PATIENCE: Duration = Duration::from_secs(5);
/// On InfiniBand each knock costs the subnet manager a path query.
const KNOCK_GAP: Duration = Duration::from_millis(100);
/// How many unanswered knocks in a row end the test: the first if none was ever answered, the second otherwise.
const MAX_UNANSWERED: (u32, u32) = (3, 10);

pub struct Request {
    /// The addresses of the port to send from. Without any, the route picks the port.
    pub sources: Vec<IpAddr>,
    /// Of an echo, in bytes.
    pub size: Option<u32>,
    pub dscp: u8,
    pub count: u32,
    /// Where the far daemon listens.
    pub port: u16,
}

/// Fails, with the cause, if this host can ping nobody.
pub fn check_host() -> std::io::Result<()> {
    if !std::fs::read_dir("/sys/class/infiniband").is_ok_and(|mut devices| devices.next().is_some()) {
        return Err(std::io::Error::other("this host has no RDMA device; `fabricwatch check` may say why"));
    }
    fabricwatch_sys::cm::Channel::open().map(drop)
}

/// Runs `test` on many hosts at once, and gives `show` the results in order, each as soon as it can.
pub fn each(hosts: &[String], test: impl Fn(&str) -> Ping + Sync, mut show: impl FnMut(&Ping)) -> Vec<Ping> {
    let queue = std::sync::Mutex::new(hosts.iter().enumerate());
    let next = || queue.lock().unwrap().next();
    let (sender, finished) = mpsc::channel();
    thread::scope(|scope| {
        let work = |sender: mpsc::Sender<_>| {
            let (next, test) = (&next, &test);
            move || std::iter::from_fn(next).for_each(|(place, host)| drop(sender.send((place, test(host)))))
        };
        let threads = (0..HOSTS_AT_ONCE.min(hosts.len()))
            .map_while(|_| thread::Builder::new().spawn_scoped(scope, work(sender.clone())).ok());
        if threads.count() == 0 {
            work(sender.clone())();
        }
        drop(sender);
        let (mut shown, mut early) = (Vec::new(), std::collections::BTreeMap::new());
        for (place, ping) in finished {
            early.insert(place, ping);
            while let Some(ping) = early.remove(&shown.len()) {
                show(&ping);
                shown.push(ping);
            }
        }
        shown
    })
}

pub fn ping(host: &str, request: &Request) -> Ping {
    let mut ping = Ping::new(host);
    if let Err(trouble) = find_way(&mut ping, request).and_then(|way| reach(&mut ping, &way, request)) {
        trouble.explain(&mut ping, request);
    }
    ping
}

/// Gets ready to connect to `request.port` of the host. If that fails, `ping` says at which step.
pub fn approach(ping: &mut Ping, request: &Request) -> Option<Connection> {
    let resolved = find_way(ping, request).and_then(|way| Ok(Connection::resolve(&way, request.port)?));
    resolved.map_err(|trouble| trouble.explain(ping, request)).ok()
}

/// Of a name's addresses, the first that an RDMA port leads to.
fn find_way(ping: &mut Ping, request: &Request) -> Result<Way, Trouble> {
    let mut first_trouble = None;
    for address in look_up(&ping.host)? {
        match way_to(address, request) {
            Ok(way) => {
                (ping.address, ping.from) = (Some(address.ip()), Some(way.origin.clone()));
                return Ok(way);
            }
            Err(trouble) => first_trouble = first_trouble.or(Some(trouble)),
        }
        ping.address.get_or_insert(address.ip());
    }
    Err(first_trouble.unwrap_or(Trouble::NoSuchName))
}

fn look_up(host: &str) -> Result<Vec<SocketAddr>, Trouble> {
    if let Ok(address) = host.parse::<IpAddr>() {
        return Ok(vec![(address.to_canonical(), 0).into()]);
    }
    // A dead name server holds the call for half a minute, and it cannot be cancelled.
    let (sender, answer) = mpsc::channel();
    let name = host.to_owned();
    let asking = thread::Builder::new().spawn(move || drop(sender.send((name, 0).to_socket_addrs())));
    asking.map_err(Failure::Local)?;
    let found = answer.recv_timeout(RESOLVER_PATIENCE).map_err(|_| Trouble::SilentResolver)?;
    Ok(found.into_iter().flatten().collect())
}

fn way_to(destination: SocketAddr, request: &Request) -> Result<Way, Trouble> {
    let address = destination.ip();
    if address.is_loopback() || address.is_unspecified() || address.is_multicast() {
        return Err(Trouble::NotAHost);
    }
    let source = nearest(&request.sources, address);
    if source.is_none() && !request.sources.is_empty() {
        return Err(Trouble::OtherIpVersion);
    }
    Ok(Way::find(source, destination, request.dscp)?)
}

/// A port has an address in each of its VLANs or partitions. The right one shares the most bits with the far end.
fn nearest(sources: &[IpAddr], destination: IpAddr) -> Option<IpAddr> {
    let distance = |source: &IpAddr| match (source, destination) {
        (IpAddr::V4(own), IpAddr::V4(far)) => Some(u128::from(own.to_bits() ^ far.to_bits())),
        (IpAddr::V6(own), IpAddr::V6(far)) => Some(own.to_bits() ^ far.to_bits()),
        _ => None,
    };
    sources.iter().filter_map(|source| Some((distance(source)?, *source))).min().map(|(_, source)| source)
}

fn reach(ping: &mut Ping, way: &Way, request: &Request) -> Result<(), Trouble> {
    let (mut sent, mut silences, mut round_trips) = (0, 0, Vec::new());
    while sent < request.count
        && silences < if round_trips.is_empty() { MAX_UNANSWERED.0 } else { MAX_UNANSWERED.1 }
    {
        if sent > 0 {
            thread::sleep(KNOCK_GAP);
        }
        let answer = way.knock()?;
        sent += 1;
        silences = if answer.is_some() { 0 } else { silences + 1 };
        round_trips.extend(answer);
        if answer.is_some() && round_trips.len() == 1 {
            ping.knocks = Some(Exchanges::new(sent, round_trips.clone()));
            echoes::measure(ping, way, request)?;
            if ping.echoes.is_some() {
                break;
            }
        }
    }
    let knocks = ping.knocks.insert(Exchanges::new(sent, round_trips));
    if knocks.answered == 0 {
        return Err(Trouble::Silence { is_iwarp: way.is_iwarp });
    }
    ping.status = Status::Ok;
    words::reached(ping, way);
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_source_is_in_the_far_ends_subnet() {
        let ip = |text: &str| text.parse::<IpAddr>().unwrap();
        let sources = ["198.51.100.1", "192.0.2.1", "2001:db8::1"].map(ip);
        assert_eq!(nearest(&sources, ip("192.0.2.200")), Some(sources[1]));
        assert_eq!(nearest(&sources, ip("2001:db8::9")), Some(sources[2]));
        assert_eq!(nearest(&sources[..2], ip("2001:db8::9")), None);
    }

    #[test]
    fn hosts_are_tried_together_and_shown_in_order() {
        let hosts: Vec<_> = (0..200).map(|n| n.to_string()).collect();
        let first_meets_last = std::sync::Barrier::new(2);
        let test = |host: &str| {
            if matches!(host, "0" | "199") {
                first_meets_last.wait();
            }
            Ping::new(host)
        };
        let mut shown = Vec::new();
        assert_eq!(each(&hosts, test, |ping| shown.push(ping.host.clone())).len(), 200);
        assert_eq!(shown, hosts);
    }
}
