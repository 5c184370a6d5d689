use std::cell::LazyCell;
use std::collections::HashMap;

use fabricwatch_model::nfs::{Mount, NfsClient};

use crate::prelude::*;

pub const CHECK: Check = Check {
    id: "nfs_slow",
    title: "A mount's small operations are slow",
    severity: Status::Warning,
    about: About::Other,
    main_source: sources::NFS_CLIENT,
    other_sources: &[sources::PORTS],
    // Longer than the window, so that one long wait has left the average before it could be reported.
    hold: Duration::from_secs(300),
    explained_by: &[
        "nfs_transport_stalled",
        "port_down",
        "port_flapping",
        "port_error_rate",
        "port_congested",
        "roce_pause_storm",
        "rdma_transport_errors",
    ],
    settings: &[
        Setting::minutes(
            "window",
            2,
            "the time over which the average is taken. Keep it shorter than `hold`.",
        ),
        Setting::number(
            "milliseconds",
            100.0,
            "the average time that is always too slow. Raise it for a server that is far away.",
        ),
        Setting::number(
            "times_usual",
            20.0,
            "the mount is also too slow at this many times its own earlier average, if the time is at \
             least a fifth of `milliseconds`. The earlier average covers the time since it was mounted, \
             and needs at least 1,000 operations.",
        ),
        Setting::number(
            "busy_megabytes_per_second",
            10.0,
            "from this rate of reads and writes to one server, small operations may just be waiting behind \
             them. The default is a little less than a 100 Mb/s link carries.",
        ),
    ],
    runbook: Runbook {
        meaning: "Small NFS operations on this mount have been slow for several minutes. These are the \
            operations that carry no data (GETATTR, LOOKUP and ACCESS). On a local network, they take \
            about a millisecond or less.\n\n\
            The finding says where most of the time goes: either waiting on this host to be sent, or \
            waiting for the reply. The second includes both the network and the server.\n\n\
            It is not reported when:\n\n\
            - The mount is idle, with fewer than 10 such operations in the window.\n\
            - The mount is just busy: this host moves a lot of data to or from the same server, and small \
            operations take at most twice as long as those transfers.\n\n\
            fabricwatch reads the counters in `/proc/self/mountstats`, and never touches the mount. The \
            limits are our own choice, so this check is never critical.",
        impact: "Listing directories, opening files and starting programs from the mount are slow. Jobs \
            with many small files suffer most.",
        diagnose: "nfsiostat 5 2 MOUNTPOINT      # queue time and round trip (RTT) of reads and writes\n\
            mountstats MOUNTPOINT         # the same for every operation, since it was mounted\n\
            ping -c5 SERVER               # if this is fast, the time goes in the server\n\
            iostat -x 5 2                 # on the server: are its disks busy?\n\
            cat /proc/fs/nfsd/threads     # on the server",
        fix: "- **If requests wait for the reply, and pings are slow too,** look for congestion or packet \
            loss on the path.\n\
            - **If requests wait for the reply, but pings are fast,** the server is overloaded. Check its \
            disks, and give nfsd more threads.\n\
            - **If requests wait on this host,** there are more than the connection can take at once. Find \
            the program that makes them, or mount with `nconnect=4`.\n\n\
            If the server is simply far away, raise the limit:\n\n\
            ```toml\n\
            [[checks.nfs_slow.for]]\n\
            subject = \"/archive\"\n\
            milliseconds = 500\n\
            ```",
    },
    skip_reason: super::NO_MOUNT,
    observe: Some(observe),
    judge,
};

/// OPEN is left out, because it may create a file or wait for another client.
const SMALL: [&str; 3] = ["GETATTR", "LOOKUP", "ACCESS"];
const TRANSFERS: [&str; 3] = ["READ", "READ_PLUS", "WRITE"];
/// An average of fewer operations says little.
const FEWEST_IN_WINDOW: f64 = 10.0;
const FEWEST_EARLIER: f64 = 1000.0;

/// Some operations, with their times added up.
#[derive(Clone, Copy, Default)]
struct Times {
    requests: f64,
    queue_ms: f64,
    round_trip_ms: f64,
}

impl Times {
    fn since_mounted(mount: &Mount, names: [&str; 3]) -> Self {
        let mut times = Self::default();
        for operation in mount.operations.iter().filter(|operation| names.contains(&operation.name)) {
            times.requests += operation.requests as f64;
            times.queue_ms += operation.queue_ms as f64;
            times.round_trip_ms += operation.round_trip_ms as f64;
        }
        times
    }

    fn total_ms(self) -> f64 {
        self.queue_ms + self.round_trip_ms
    }
}

/// The reads and writes of all mounts of one server, in the window.
#[derive(Default)]
struct Load {
    bytes_per_second: f64,
    requests: f64,
    total_ms: f64,
}

fn observe(cx: &Context, history: &mut History) {
    for mount in cx.snapshot.mounts().iter().filter(|mount| mount.counted_at.is_none()) {
        let [small, transfers] = [SMALL, TRANSFERS].map(|names| Times::since_mounted(mount, names));
        let (read, written) = mount.bytes.unwrap_or_default();
        let mut recorder = history.at(&mount.subject(), cx.snapshot.nfs.at, 0);
        recorder.record("requests", small.requests as u64);
        recorder.record("queue_ms", small.queue_ms as u64);
        recorder.record("round_trip_ms", small.round_trip_ms as u64);
        recorder.record("transfers", transfers.requests as u64);
        recorder.record("transfer_ms", transfers.total_ms() as u64);
        recorder.record("bytes", read.saturating_add(written));
    }
}

fn judge(cx: &Context, out: &mut Verdicts) {
    let Some(client) = super::client(cx, out) else { return };
    let loads = LazyCell::new(|| loads(cx, client));
    for (subject, mount) in super::subjects(cx, client) {
        if mount.operations.is_empty() {
            out.skip(subject, "the kernel shows no statistics of its operations");
            continue;
        }
        let Some(recent) = recent(cx, mount) else {
            out.skip(subject, NEEDS_HISTORY);
            continue;
        };
        if recent.requests < FEWEST_IN_WINDOW {
            out.ok(subject, "Mount is idle, or has hardly any small operations");
            continue;
        }
        let cx = cx.about(&subject);
        let average = recent.total_ms() / recent.requests;
        let Some(comparison) = too_slow(&cx, &subject, average, earlier_average(mount, recent)) else {
            out.ok(subject, "Its small operations take no longer than expected");
            continue;
        };
        let server = server(client, mount);
        let is_busy = loads.get(server).is_some_and(|load| {
            load.bytes_per_second >= cx.number("busy_megabytes_per_second") * 1e6
                && average <= 2.0 * load.total_ms / load.requests
        });
        if is_busy {
            out.ok(subject, "Mount is busy: small operations wait behind large reads and writes");
            continue;
        }
        let (queue, round_trip) = (recent.queue_ms / recent.requests, recent.round_trip_ms / recent.requests);
        let slow = format!("Small operations take {average:.0} ms, {comparison}");
        let finding = if queue > round_trip {
            out.warning(
                subject,
                format!("{slow}. They wait {queue:.0} ms in this client before they are sent"),
            )
            .with("waits_in", "client")
            .fix("Find the program that floods the mount with requests, or mount it with `nconnect=4`.")
        } else {
            out.warning(subject, format!("{slow}. They wait {round_trip:.0} ms for the server's reply"))
                .with("waits_in", "server")
                .lies_in(Location::Server)
                .fix(format!(
                    "If `ping -c5 {}` is slow too, look at the network. Otherwise look at the server's load \
                     and disks.",
                    text::shell_operand(server)
                ))
        };
        finding
            .with("queue_ms", queue.round())
            .with("round_trip_ms", round_trip.round())
            .affects(format!("the slow NFS mounts of {server}"));
    }
}

fn recent(cx: &Context, mount: &Mount) -> Option<Times> {
    let key = super::counted_at(mount);
    let rise = |counter| cx.rise(&key, counter).map(|rise| rise.count);
    Some(Times {
        requests: rise("requests")?,
        queue_ms: rise("queue_ms")?,
        round_trip_ms: rise("round_trip_ms")?,
    })
}

/// In milliseconds, from when it was mounted until the window began.
fn earlier_average(mount: &Mount, recent: Times) -> Option<f64> {
    let all = Times::since_mounted(mount, SMALL);
    let requests = all.requests - recent.requests;
    (requests >= FEWEST_EARLIER).then(|| (all.total_ms() - recent.total_ms()).max(0.0) / requests)
}

/// If the average is too slow, the words that say compared with what.
fn too_slow(cx: &Context, subject: &Subject, average: f64, earlier: Option<f64>) -> Option<String> {
    let limit = cx.number("milliseconds");
    if average >= limit {
        return Some(format!("and the limit is {limit} ms"));
    }
    // A lasting fault slowly raises the earlier average too. That must not make the fault end.
    let factor = cx.number("times_usual");
    let factor = if cx.standing(&subject.name).is_some() { factor.min(2.0) } else { factor };
    let earlier = earlier.filter(|earlier| average >= limit / 5.0 && average >= earlier * factor)?;
    Some(format!("and took {earlier:.1} ms before"))
}

fn server<'a>(client: &'a NfsClient, mount: &'a Mount) -> &'a str {
    super::connection(client, mount).ok().map_or(mount.server(), |connection| &connection.server)
}

/// By server, because a transfer on one mount holds up the others that share its path.
fn loads<'a>(cx: &Context, client: &'a NfsClient) -> HashMap<&'a str, Load> {
    let mut loads = HashMap::<_, Load>::new();
    for mount in client.mounts.iter().filter(|mount| mount.counted_at.is_none()) {
        let key = mount.subject();
        if let [Some(bytes), Some(transfers), Some(time)] =
            ["bytes", "transfers", "transfer_ms"].map(|counter| cx.rise(&key, counter))
            && !bytes.over.is_zero()
        {
            let load = loads.entry(server(client, mount)).or_default();
            load.bytes_per_second += bytes.count / bytes.over.as_secs_f64();
            load.requests += transfers.count;
            load.total_ms += time.count;
        }
    }
    loads
}
