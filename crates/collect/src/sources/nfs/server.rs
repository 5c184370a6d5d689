//! The NFS server's listeners and statistics.

use fabricwatch_model::nfs::NfsServer;
use fabricwatch_model::{Reading, Snapshot};

use crate::Reader;
use crate::schedule::{Context, Period, Source, Target};

/// The other `rdma_stat_*` files are never incremented.
const RDMA_COUNTERS: [(&str, &str); 4] = [
    ("read", "rdma_stat_read"),
    ("recv", "rdma_stat_recv"),
    ("write", "rdma_stat_write"),
    ("sq_starve", "rdma_stat_sq_starve"),
];
const LIMIT: usize = 64 << 10;

#[derive(Default)]
pub struct ServerSource;

impl Source for ServerSource {
    type Data = NfsServer;
    type Trigger = ();
    const NAME: &'static str = "nfsd";
    const PERIOD: Period = Period::Fast;
    const WAITS_FOR: &'static str = "the kernel";
    const OPTIONAL: bool = true;

    fn targets(_: &Snapshot, _: &Context) -> Vec<Target<()>> {
        Target::host(())
    }

    fn read(&mut self, reader: &mut Reader, _: &str, (): &()) -> Reading<NfsServer> {
        server(reader)
    }

    fn attach(snapshot: &mut Snapshot, _: &Context) {
        snapshot.nfsd = snapshot.samples.get("");
    }
}

fn server(reader: &mut Reader) -> Reading<NfsServer> {
    let mut lines = |path| reader.file(path, LIMIT).map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
    let (portlist, statistics) = match (lines("/proc/fs/nfsd/portlist"), lines("/proc/net/rpc/nfsd")) {
        (Reading::Absent(_), Reading::Absent(_)) => return Reading::absent("this host runs no NFS server"),
        (Reading::Failed(reason), _) => return Reading::Failed(reason),
        (portlist, statistics) => (portlist.ok(), statistics.ok().unwrap_or_default()),
    };
    let listener = |line: &str| {
        line.split_once(' ').and_then(|(name, port)| Some((name.to_owned(), port.trim().parse().ok()?)))
    };
    // Each is listed twice, for IPv4 and IPv6.
    let mut listeners: Vec<_> = portlist.iter().flat_map(|text| text.lines()).filter_map(listener).collect();
    listeners.sort();
    listeners.dedup();
    let field = |key: &str, index| -> Option<u64> {
        statistics
            .lines()
            .find_map(|line| line.strip_prefix(key))?
            .split_ascii_whitespace()
            .nth(index)?
            .parse()
            .ok()
    };
    let rdma = |(name, file)| Some((name, reader.number("/proc/sys/sunrpc/svc_rdma", file).ok()?));
    Reading::Present(NfsServer {
        listeners,
        listeners_known: portlist.is_some(),
        // The `threads` file is for root alone.
        threads: field("th ", 0),
        calls: field("rpc ", 0),
        bytes: field("io ", 0).zip(field("io ", 1)),
        rdma: RDMA_COUNTERS.into_iter().filter_map(rdma).collect(),
    })
}
