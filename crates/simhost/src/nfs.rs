//! NFS mounts: the mount tables, fstab and the live state of their transports.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::time::Duration;

use fabricwatch_model::nfs::RDMA_PORT;
use fabricwatch_model::tree::{Node, Tree};

use crate::sysfs::Dir;

const IO_SIZE: u64 = 1 << 20;

/// Mounts of one server, version and transport share a connection, whose state is that of the first.
#[derive(Clone, Debug)]
pub struct Mount {
    pub mountpoint: String,
    /// The server's address.
    pub server: String,
    /// Our own address, which only NFSv4 shows.
    pub client: String,
    pub path: String,
    pub version: String,
    /// The live transport is RDMA, not TCP.
    pub rdma: bool,
    /// The port that was asked for.
    pub port: Option<u16>,
    /// The options of its line in fstab, if it has one.
    pub fstab: Option<String>,
    pub mounted: bool,
    pub nconnect: u32,
    /// The transports try to connect, and cannot.
    pub stalled: bool,
    pub read_bytes: u64,
    pub written_bytes: u64,
    /// The mean round trip of an operation.
    pub latency: Duration,
    /// On each lane.
    pub connects: u64,
    /// On each lane.
    pub bad_replies: u64,
    /// By operation, on top of the calls that the bytes read and written bring.
    pub calls: BTreeMap<&'static str, Calls>,
    /// The host's uptime when it was mounted.
    pub mounted_at: Duration,
}

/// Calls of one operation, with their times added up.
#[derive(Clone, Copy, Debug, Default)]
pub struct Calls {
    pub count: u64,
    pub errors: u64,
    /// Those that got no reply.
    pub unanswered: u64,
    pub queue_ms: u64,
    pub round_trip_ms: u64,
}

impl Mount {
    /// NFS 4.2 over RDMA from 10.0.0.7 to 10.0.0.1, as fstab asks.
    pub fn rdma(mountpoint: &str) -> Self {
        Self {
            mountpoint: mountpoint.into(),
            server: "10.0.0.1".into(),
            client: "10.0.0.7".into(),
            path: format!("/export{mountpoint}"),
            version: "4.2".into(),
            rdma: true,
            port: Some(RDMA_PORT),
            fstab: Some(format!("proto=rdma,port={RDMA_PORT},_netdev")),
            mounted: true,
            nconnect: 1,
            stalled: false,
            read_bytes: 0,
            written_bytes: 0,
            latency: Duration::from_micros(400),
            connects: 1,
            bad_replies: 0,
            calls: BTreeMap::new(),
            mounted_at: Duration::from_secs(40),
        }
    }

    /// On TCP to 10.0.0.2, as fstab asks.
    pub fn tcp(mountpoint: &str) -> Self {
        let fstab = Some("proto=tcp,_netdev".into());
        Self { server: "10.0.0.2".into(), rdma: false, port: None, fstab, ..Self::rdma(mountpoint) }
    }

    /// On TCP to 10.0.0.2, although fstab asks for RDMA.
    pub fn fallback(mountpoint: &str) -> Self {
        Self { server: "10.0.0.2".into(), rdma: false, ..Self::rdma(mountpoint) }
    }

    /// Adds calls that each waited this long to be sent, and then this long for the reply.
    pub fn call(
        &mut self,
        operation: &'static str,
        count: u64,
        queue_ms: u64,
        round_trip_ms: u64,
    ) -> &mut Calls {
        let calls = self.calls.entry(operation).or_default();
        calls.count += count;
        calls.queue_ms += count * queue_ms;
        calls.round_trip_ms += count * round_trip_ms;
        calls
    }

    /// Adds calls that the server refused at once.
    pub fn fail(&mut self, operation: &'static str, count: u64) -> &mut Calls {
        let calls = self.call(operation, count, 0, 0);
        calls.errors += count;
        calls
    }

    fn transport(&self) -> &'static str {
        if self.rdma { "rdma" } else { "tcp" }
    }

    fn connection(&self) -> (&str, &str, bool) {
        (&self.server, &self.version, self.rdma)
    }

    fn is_v4(&self) -> bool {
        self.version.starts_with('4')
    }

    /// The export and the mount point, as the tables spell them.
    fn names(&self) -> [String; 2] {
        let escape = |c: char| if " \t\n\\".contains(c) { format!("\\{:03o}", c as u8) } else { c.into() };
        [format!("{}:{}", self.server, self.path), self.mountpoint.clone()]
            .map(|name| name.chars().map(escape).collect())
    }

    fn options(&self) -> String {
        let nconnect = if self.nconnect > 1 { format!(",nconnect={}", self.nconnect) } else { String::new() };
        let port = self.port.map(|port| format!(",port={port}")).unwrap_or_default();
        let peer = if self.is_v4() {
            format!("clientaddr={}", self.client)
        } else {
            format!("mountaddr={},mountvers=3,mountproto=tcp", self.server)
        };
        format!(
            "rw,vers={},rsize={IO_SIZE},wsize={IO_SIZE},namlen=255,hard,proto={}{nconnect}{port},timeo=600,\
             retrans=2,sec=sys,{peer},local_lock=none",
            self.version,
            self.transport()
        )
    }

    /// Each operation's name, count, bytes sent and bytes received.
    fn operations(&self) -> [(&'static str, u64, u64, u64); 7] {
        let (reads, writes) = (self.read_bytes / IO_SIZE, self.written_bytes / IO_SIZE);
        let small = |name, count| (name, count, count * 160, count * 200);
        [
            small("NULL", 1),
            ("READ", reads, reads * 180, self.read_bytes),
            ("WRITE", writes, self.written_bytes, writes * 140),
            small("COMMIT", writes / 64),
            small("ACCESS", 2 + reads / 50),
            small("GETATTR", 3 + reads / 10),
            small("LOOKUP", 1 + reads / 40),
        ]
    }

    /// The `xprt:` lines of a connection that has made `calls` calls.
    fn lanes(&self, switch: usize, calls: u64) -> String {
        let Self { connects, bad_replies, .. } = self;
        let lanes = u64::from(self.nconnect);
        let line = |lane| {
            let (calls, chunks) = (calls / lanes, calls / lanes / 3);
            let sends = calls + u64::from(self.stalled);
            let common = format!("{connects} 0 0 {sends} {calls} 0 {calls} 0");
            if self.rdma {
                let bytes = chunks * IO_SIZE;
                let rdma =
                    format!("{chunks} {chunks} 0 {bytes} {bytes} 0 0 0 0 {bad_replies} 0 0 0 64 0 0 0");
                format!("\txprt:\trdma 0 0 {common} {rdma}\n")
            } else {
                format!("\txprt:\ttcp {} 1 {common} 16 {calls} {calls}\n", source_port(switch, lane))
            }
        };
        (0..self.nconnect).map(line).collect()
    }

    fn statistics(&self, lanes: &str, age: u64) -> String {
        let (read, written) = (self.read_bytes, self.written_bytes);
        let mut text = format!(
            "\topts:\t{}\n\tage:\t{age}\n\tcaps:\tcaps=0xf,wtmult=512,dtsize=32768,bsize=0,namlen=255\n\
             \tsec:\tflavor=1,pseudoflavor=1\n\tevents:\t{}\n\tbytes:\t{read} {written} 0 0 {read} {written} {} {} \n\
             \tRPC iostats version: 1.1  p/v: 100003/{} (nfs)\n{lanes}\tper-op statistics\n",
            self.options(),
            "0 ".repeat(27),
            read / 4096,
            written / 4096,
            if self.is_v4() { 4 } else { 3 },
        );
        let usual = self.operations();
        let others = self.calls.keys().filter(|name| usual.iter().all(|operation| operation.0 != **name));
        for (name, count, sent, received) in usual.into_iter().chain(others.map(|name| (*name, 0, 0, 0))) {
            let more = self.calls.get(name).copied().unwrap_or_default();
            let trip = (u128::from(count) * self.latency.as_micros() / 1000) as u64;
            let (queue, total) = (trip / 20, trip + trip / 10);
            let (count, errors) = (count + more.count, more.errors);
            let (sent, received) = (sent + more.count * 160, received + (more.count - more.unanswered) * 200);
            let (queue, trip) = (queue + more.queue_ms, trip + more.round_trip_ms);
            let total = total + more.queue_ms + more.round_trip_ms;
            let _ = writeln!(
                text,
                "\t{name:>12}: {count} {count} 0 {sent} {received} {queue} {trip} {total} {errors}"
            );
        }
        text
    }

    fn write_switch(&self, tree: &mut Tree, switch: usize) {
        let lanes = self.nconnect;
        let path = format!("/sys/kernel/sunrpc/xprt-switches/switch-{switch}");
        Dir::new(tree, format!("/sys/kernel/sunrpc/rpc-clients/clnt-{switch}")).link("switch", &path);
        let mut dir = Dir::new(tree, path);
        let queued = if self.stalled { lanes } else { 0 };
        let info =
            format!("num_xprts={lanes}\nnum_active={lanes}\nnum_unique_destaddr=1\nqueue_len={queued}");
        dir.put("xprt_switch_info", info);
        for lane in 0..lanes {
            let (source, source_port, port) = match self.rdma {
                true => ("<not a socket>", 0, RDMA_PORT),
                false => (self.client.as_str(), source_port(switch, lane), 2049),
            };
            let info = format!(
                "last_used=4294895216\ncur_cong=0\ncong_win=16384\nmax_num_slots=128\nmin_num_slots=0\nnum_reqs=0\n\
                 binding_q_len=0\nsending_q_len=0\npending_q_len=0\nbacklog_q_len=0\nmain_xprt={}\n\
                 src_port={source_port}\ntasks_queuelen=0\ndst_port={port}",
                u8::from(lane == 0)
            );
            let state = if self.stalled { "LOCKED  CONNECTING" } else { " CONNECTED " };
            dir.sub(format_args!("xprt-{}-{}", switch * 16 + lane as usize, self.transport()))
                .put("dstaddr", &self.server)
                .put("srcaddr", source)
                .put("xprt_state", format_args!("state={state}  BOUND       "))
                .put("xprt_info", if self.stalled { "<closed>" } else { &info });
        }
    }
}

fn source_port(switch: usize, lane: u32) -> usize {
    665 + switch * 16 + lane as usize
}

pub(crate) fn write(mounts: &[Mount], uptime: Duration, tree: &mut Tree) {
    let mut fstab = String::from("/dev/nvme0n1p2 / xfs defaults 0 1\n");
    for mount in mounts {
        if let Some(options) = &mount.fstab {
            let [export, mountpoint] = mount.names();
            let _ = writeln!(fstab, "{export} {mountpoint} nfs vers={},{options} 0 0", mount.version);
        }
    }

    let mounted = || mounts.iter().filter(|mount| mount.mounted);
    let mut connections = BTreeMap::new();
    for (switch, mount) in mounted().enumerate() {
        let (_, _, calls) = connections.entry(mount.connection()).or_insert((mount, switch, 0));
        *calls += mount.operations().iter().map(|operation| operation.1).sum::<u64>();
    }
    for (first, switch, _) in connections.values() {
        first.write_switch(tree, *switch);
    }

    let mut info = String::from("23 1 259:2 / / rw,relatime shared:1 - xfs /dev/nvme0n1p2 rw\n");
    let mut statistics = String::from("device /dev/nvme0n1p2 mounted on / with fstype xfs\n");
    for (id, mount) in (50..).zip(mounted()) {
        let (first, switch, calls) = connections[&mount.connection()];
        let [export, mountpoint] = mount.names();
        let kind = if mount.is_v4() { "nfs4" } else { "nfs" };
        let options = format!("{},addr={}", mount.options(), mount.server);
        let _ = writeln!(
            info,
            "{id} 23 0:{id} / {mountpoint} rw,relatime shared:{id} - {kind} {export} {options}"
        );
        let block =
            mount.statistics(&first.lanes(switch, calls), uptime.saturating_sub(mount.mounted_at).as_secs());
        let _ = writeln!(
            statistics,
            "device {export} mounted on {mountpoint} with fstype {kind} statvers=1.1\n{block}"
        );
        Dir::new(tree, format!("/sys/fs/nfs/0:{id}"))
            .link("nfs_client", &format!("/sys/kernel/sunrpc/rpc-clients/clnt-{switch}"));
    }
    for (path, text) in
        [("/etc/fstab", fstab), ("/proc/self/mountinfo", info), ("/proc/self/mountstats", statistics)]
    {
        tree.insert(path, Node::File(text.into_bytes()));
    }
}
