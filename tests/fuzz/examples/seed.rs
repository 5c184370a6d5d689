//! Fills `corpus/` from simulated hosts, and from any trees of real hosts that are given as arguments.

use std::fs;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::time::Duration;

use fabricwatch_fuzz::{SOUND, files};
use fabricwatch_model::tree::{Node, Tree};
use fabricwatch_wire::echo::{Echo, Greeting};

#[path = "../../../crates/hostconf/tests/files/samples.rs"]
#[expect(dead_code, reason = "shared with other tests")]
mod samples;
#[path = "../../../crates/hostconf/tests/files/tree.rs"]
#[expect(dead_code, reason = "shared with other tests")]
mod tree;

const STATE_SAMPLES: &str = "../../crates/fabricwatch/tests/cli/formats";

fn main() {
    let mut count = 0;
    let mut seed = |target: &str, parts: &[&[u8]]| {
        let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("corpus").join(target);
        fs::create_dir_all(&folder).unwrap();
        count += 1;
        fs::write(folder.join(format!("seed-{count}")), parts.concat()).unwrap();
    };

    let demo = fabricwatch_simhost::demo(Duration::from_secs(200));
    let roots: Vec<PathBuf> = std::env::args_os().skip(1).map(Into::into).collect();
    for root in roots.iter().map(Some).chain([None]) {
        let read = |path: &str| match root {
            Some(root) => fs::read(root.join(&path[1..])).unwrap_or_default(),
            None => files(&demo).find(|file| file.0 == path).unwrap_or_default().1.into(),
        };
        let tables = ["/proc/self/mountstats", "/proc/self/mountinfo", "/proc/fs/nfsfs/volumes"].map(read);
        seed("mountstats", &[&tables.join(&0)]);
        seed("kernel_log", &[&read("/dev/kmsg")]);
        for (pick, (path, _)) in (0..).zip(samples::SAMPLES) {
            seed("host_files", &[&[pick], &read(path)]);
        }
    }
    for (pick, (_, text)) in (0..).zip(samples::SAMPLES) {
        seed("host_files", &[&[pick], text.replace(tree::SECRET, "word").as_bytes()]);
    }
    for message in ["Health issue observed, x, severity(3) ERROR:", "Fatal error 1", "Cable error, x"] {
        let record = |number, text| format!("3,{number},900000000,-;mlx5_core 0000:0c:00.0: {text}\n");
        seed("kernel_log", &[(record(1, message) + &record(2, "health recovery succeeded")).as_bytes()]);
    }
    for (_, reply) in files(&demo).filter(|(path, _)| path.starts_with(fabricwatch_wire::REPLIES)) {
        seed("replies", &[reply]);
    }
    for (pick, (_, contents)) in (0u16..).zip(files(&SOUND)) {
        seed("poll", &[&pick.to_be_bytes(), b"F", contents]);
        if contents.trim_ascii().iter().all(u8::is_ascii_digit) {
            seed("poll", &[&pick.to_be_bytes(), b"F", u64::MAX.to_string().as_bytes()]);
        }
    }
    let kind = fabricwatch_model::probe::EchoKind { flow: 1, dscp: 26, bytes: 64 };
    seed("echo", &[&Echo::request(kind, 7, 1).encode()]);
    seed("echo", &[&Greeting { queue_pair: 17, mtu: 1024, ..Greeting::default() }.encode()]);
    seed("capture", &[&small_capture()]);
    seed("plan", &[b"Rack 4\r\nnode;port;peer;peer_port\r\nleaf1;7.0;\"n1 (0x1f)\";1\r\n"]);
    seed("plan", &[b"Switch 8 \"S-01\" # \"a\"\n[1] \"H-02\"[1](3) # \"b\" lid 2 4xHDR\n"]);
    seed("plan", &[b"SW 3 7 0x01 4x HDR - CA 9 1 0x02 ( 'a' - 'b' )\n"]);
    for sample in fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join(STATE_SAMPLES)).unwrap() {
        seed("state", &[&fs::read(sample.unwrap().path()).unwrap()]);
    }
    for text in [
        "node[01-04,7]-ib[0-1], login # comment",
        "https://[2001:db8::1]:19849/metrics",
        "0x0002c90300001234 \"leaf 1\"\n",
        "a: &a [1, {b: 'c'}]\nd: *a\n",
        "2026-12-27T03:00:00Z",
        "1h 30m",
        ">=28.39.1002",
        "fabric_host_info{hostname=\"a\"} 1\nfabric_port_info{device=\"a\",port=\"1\"} 1\n",
    ] {
        seed("typed", &[text.as_bytes()]);
    }
    // Every word says that registers are offered, and that there is one fan.
    seed("switch", &[&[&[0xff][..], &[0, 0x10, 0, 0].repeat(56)].concat().repeat(30)]);
    for nodes in [2, 5] {
        seed("subnet", &[&(0..60).flat_map(|number| switch_reply(1 + number % nodes)).collect::<Vec<_>>()]);
    }
}

/// Has each kind of entry, and a long name.
fn small_capture() -> Vec<u8> {
    let (mut tree, mut gzipped, mut tar) = (Tree::default(), Vec::new(), Vec::new());
    tree.line(format!("/{}/ports/1/state", "d".repeat(100)), "4: ACTIVE");
    tree.link("/sys/class/infiniband/a", format!("../../../{}", "d".repeat(100)));
    tree.link("/etc", "/sys");
    tree.insert("/proc/uptime", Node::Error(5));
    fabricwatch_collect::capture::write(&tree, &mut gzipped).unwrap();
    flate2::read::GzDecoder::new(&gzipped[..]).read_to_end(&mut tar).unwrap();
    tar
}

/// Undamaged. As NodeInfo it is a switch with three ports, and as PortInfo an active port.
fn switch_reply(guid: u8) -> [u8; 65] {
    let mut reply = [0; 65];
    reply[0] = 0xff;
    for (offset, value) in [(2, 2), (3, 3), (17, guid), (19, guid), (31, 2), (32, 4), (35, 0x10), (36, 1)] {
        reply[1 + offset] = value;
    }
    reply
}
