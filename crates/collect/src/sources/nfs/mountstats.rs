//! Parses `/proc/PID/mountstats`. Lines and fields that we do not know are passed over.

use std::net::IpAddr;

use fabricwatch_model::declared::Transport;
use fabricwatch_model::nfs::{Lane, Mount, Operation, RDMA_FIELDS};
use fabricwatch_model::text;

/// The operations that carry data or that most workloads wait on. NFS 4.2 may read with READ_PLUS.
const OPERATIONS: [&str; 8] = ["READ", "READ_PLUS", "WRITE", "COMMIT", "GETATTR", "LOOKUP", "ACCESS", "OPEN"];

/// They need nothing but a valid file handle. NFSv3 calls STATFS FSSTAT.
const HANDLE_OPERATIONS: [&str; 4] = ["GETATTR", "ACCESS", "STATFS", "FSSTAT"];
/// The others that can succeed only with a valid handle. Those that keep a session alive, such as SEQUENCE, go on
/// succeeding on a stale mount.
const FILE_OPERATIONS: [&str; 24] = [
    "READ",
    "READ_PLUS",
    "WRITE",
    "COMMIT",
    "LOOKUP",
    "OPEN",
    "OPEN_NOATTR",
    "SETATTR",
    "READDIR",
    "READDIRPLUS",
    "READLINK",
    "CREATE",
    "MKDIR",
    "SYMLINK",
    "MKNOD",
    "REMOVE",
    "RMDIR",
    "RENAME",
    "LINK",
    "LOCK",
    "LOCKT",
    "GETACL",
    "GETXATTR",
    "LAYOUTGET",
];

/// Each mount is some fifty series.
pub const MAX_MOUNTS: usize = 20_000;
/// The kernel allows 16 lanes, and as many trunked paths.
const MAX_LANES: usize = 256;

#[derive(Debug, Default, PartialEq)]
pub struct Table {
    /// In the kernel's order, each with its `xprt:` lines.
    pub mounts: Vec<(Mount, Vec<Lane>)>,
    pub automounts: Vec<String>,
}

/// Stops at the first mount past [`MAX_MOUNTS`].
pub fn parse(bytes: &[u8]) -> Table {
    let mut table = Table::default();
    let mut in_nfs = false;
    for line in bytes.split(|byte| *byte == b'\n') {
        if table.mounts.len() > MAX_MOUNTS {
            break;
        }
        if line.starts_with(b"device ") || line.starts_with(b"no device ") {
            let head = head(line);
            in_nfs = matches!(head, Some([_, _, b"nfs" | b"nfs4"]));
            match head {
                Some([export, mountpoint, _]) if in_nfs => {
                    let (export, mountpoint) = (text::mount_field(export), text::mount_field(mountpoint));
                    table.mounts.push((Mount { export, mountpoint, ..Mount::default() }, Vec::new()));
                }
                Some([_, mountpoint, b"autofs"]) => table.automounts.push(text::mount_field(mountpoint)),
                _ => {}
            }
        } else if let Some((mount, lanes)) = table.mounts.last_mut().filter(|_| in_nfs)
            && let Some((key, value)) =
                str::from_utf8(line.trim_ascii()).ok().and_then(|line| line.split_once(':'))
        {
            detail(mount, lanes, key, value.trim_ascii());
        }
    }
    table
}

/// The lines of `bytes` that describe NFS mounts and automounts, without what servers say of themselves.
pub fn excerpt(bytes: &[u8]) -> Vec<u8> {
    let mut kept = Vec::new();
    let mut in_nfs = false;
    for line in bytes.split_inclusive(|byte| *byte == b'\n') {
        if line.starts_with(b"device ") || line.starts_with(b"no device ") {
            let head = head(line);
            in_nfs = matches!(head, Some([_, _, b"nfs" | b"nfs4"]));
            // An automount's device is the name of its map, which for LDAP can hold more than we should keep.
            if let Some([_, mountpoint, b"autofs"]) = head {
                kept.extend([b"device autofs mounted on ", mountpoint, b" with fstype autofs\n"].concat());
            }
        }
        if in_nfs && !line.trim_ascii_start().starts_with(b"impl_id:") {
            kept.extend(line);
        }
    }
    kept
}

/// Device, mount point and type. Spaces within them are escaped, so the words can be counted.
fn head(line: &[u8]) -> Option<[&[u8]; 3]> {
    let mut words = line.trim_ascii_end().split(|byte| *byte == b' ');
    match [(); 8].map(|()| words.next().unwrap_or_default()) {
        [b"device", device, b"mounted", b"on", mountpoint, b"with", b"fstype", kind] => {
            Some([device, mountpoint, kind])
        }
        _ => None,
    }
}

fn numbers(text: &str) -> Vec<u64> {
    text.split_ascii_whitespace().map_while(|word| word.parse().ok()).take(64).collect()
}

fn detail(mount: &mut Mount, lanes: &mut Vec<Lane>, key: &str, value: &str) {
    match key {
        "opts" => options(mount, value),
        "age" => mount.age_seconds = value.parse().ok(),
        "bytes" => mount.bytes = numbers(value).get(4..6).map(|server| (server[0], server[1])),
        "xprt" => {
            let (netid, fields) = value.split_once(' ').unwrap_or_default();
            if let Some(transport) = Transport::parse(netid).filter(|_| lanes.len() < MAX_LANES) {
                mount.transport = mount.transport.or(Some(transport));
                lanes.extend(lane(transport, &numbers(fields)));
            }
        }
        _ if HANDLE_OPERATIONS.contains(&key) || FILE_OPERATIONS.contains(&key) => {
            let name = OPERATIONS.into_iter().find(|name| *name == key);
            // Most operations are never used, and their lines need no parsing.
            if name.is_none() && value.starts_with("0 ") {
                return;
            }
            let fields = numbers(value);
            add_results(mount, key, &fields);
            let new = name.filter(|name| mount.operations.iter().all(|known| known.name != *name));
            mount.operations.extend(new.and_then(|name| operation(name, &fields)));
        }
        _ => {}
    }
}

fn add_results(mount: &mut Mount, operation: &str, fields: &[u64]) {
    let &[requests, _, _, _, reply_bytes, _, _, _, errors, ..] = fields else { return };
    let results = mount.results.get_or_insert_default();
    results.successes = results.successes.saturating_add(requests.saturating_sub(errors));
    if HANDLE_OPERATIONS.contains(&operation) {
        results.handle_failures = results.handle_failures.saturating_add(errors);
        results.handle_reply_bytes = results.handle_reply_bytes.saturating_add(reply_bytes);
    }
}

/// `mountproto=` is the side protocol of NFSv3, which never uses RDMA, so keys are matched whole.
fn options(mount: &mut Mount, options: &str) {
    for (key, value) in options.split(',').filter_map(|option| option.split_once('=')) {
        match key {
            "vers" => mount.version = value.to_owned(),
            "minorversion" if mount.version == "4" => mount.version = format!("4.{value}"),
            "proto" => mount.transport = Transport::parse(value),
            "port" => mount.port = value.parse().ok().filter(|port| *port != 0),
            "mountaddr" => mount.server_address = address(value),
            "clientaddr" => mount.client_address = address(value).filter(|address| !address.is_unspecified()),
            _ => {}
        }
    }
}

/// Without brackets or a scope.
pub(super) fn address(text: &str) -> Option<IpAddr> {
    text.trim_matches(['[', ']']).split('%').next()?.parse().ok()
}

fn lane(transport: Transport, fields: &[u64]) -> Option<Lane> {
    let (source_port, connects, rest) = match (transport, fields) {
        (Transport::Udp, [port, _, rest @ ..]) => (*port, None, rest),
        (_, [port, _, connects, _, _, rest @ ..]) => (*port, Some(*connects), rest),
        _ => return None,
    };
    let &[sends, receives, bad_xids, _, backlog, ref more @ ..] = rest else { return None };
    // On a socket, the fields after these are slot and queue figures.
    let rdma =
        more.iter().take(if transport == Transport::Rdma { RDMA_FIELDS.len() } else { 0 }).copied().collect();
    Some(Lane { source_port, connects, sends, receives, bad_xids, backlog, rdma })
}

fn operation(name: &'static str, fields: &[u64]) -> Option<Operation> {
    let &[requests, transmissions, major_timeouts, _, _, queue_ms, round_trip_ms, execute_ms, ref more @ ..] =
        fields
    else {
        return None;
    };
    let errors = more.first().copied();
    Some(Operation {
        name,
        requests,
        transmissions,
        major_timeouts,
        queue_ms,
        round_trip_ms,
        execute_ms,
        errors,
    })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    const SAMPLE: &str = "device proc mounted on /proc with fstype proc\n\
        device systemd-1 mounted on /auto with fstype autofs\n\
        device nas:/a\\040b mounted on /mnt/my\\040data with fstype nfs statvers=1.1\n\
        \topts:\trw,vers=3,proto=rdma6,port=20049,mountaddr=192.0.2.1,mountproto=tcp\n\
        \timpl_id:\tname='x',domain='y'\n\
        \tbytes:\t1 2 3 4 5 6 7 8 \n\
        \txprt:\trdma 0 0 2 0 5 900 899 1 900 7 10 20 0 4096 8192 0 0 0 3 4 0 0 0 64 0 0 0 99 99\n\
        \t        READ: 20 21 0 3600 83000 1 12 14\n\n";

    #[test]
    fn reads_an_rdma_mount_whose_side_protocol_is_tcp() {
        let table = parse(SAMPLE.as_bytes());
        let [(mount, lanes)] = &table.mounts[..] else { panic!("{table:?}") };
        assert_eq!((mount.mountpoint.as_str(), mount.transport), ("/mnt/my data", Some(Transport::Rdma)));
        assert_eq!((mount.bytes, mount.operations[0].errors), (Some((5, 6)), None));
        assert_eq!((lanes[0].connects, lanes[0].receives, lanes[0].backlog), (Some(2), 899, 7));
        assert_eq!(
            ["failed_marshals", "bad_replies"].map(|name| lanes[0].rdma_field(name)),
            [Some(3), Some(4)]
        );
        assert_eq!(table.automounts, ["/auto"]);
        assert_eq!(parse(SAMPLE.replace('\n', "\r\n").as_bytes()), table);
    }

    #[test]
    fn socket_lines_have_no_rdma_fields() {
        let tcp = lane(Transport::Tcp, &[843, 1, 2, 0, 3, 39, 38, 0, 152, 0, 16, 134, 52]).unwrap();
        assert_eq!((tcp.sends, tcp.receives, tcp.rdma.len()), (39, 38, 0));
        let udp = lane(Transport::Udp, &[832, 0, 6428, 6427, 0, 12154, 0, 24, 26, 5726]).unwrap();
        assert_eq!((udp.connects, udp.sends, udp.receives), (None, 6428, 6427));
    }

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

        #[test]
        fn an_excerpt_of_damaged_input_means_the_same(edits in prop::collection::vec((0..SAMPLE.len(), any::<u8>()), 0..6)) {
            let mut bytes = SAMPLE.as_bytes().to_vec();
            // The lines that open a block stay whole: the kernel escapes what could break them.
            let body = SAMPLE.find("\topts").unwrap() + 1;
            for (at, byte) in edits {
                bytes[at.max(body)] = byte;
            }
            prop_assert_eq!(parse(&excerpt(&bytes)), parse(&bytes));
        }
    }
}
