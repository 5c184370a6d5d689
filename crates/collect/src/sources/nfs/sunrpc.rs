//! `/sys/kernel/sunrpc`, the only place where an outage shows while it lasts.

use std::collections::HashMap;
use std::net::IpAddr;

use fabricwatch_model::Reading;
use fabricwatch_model::declared::Transport;
use fabricwatch_model::nfs::LiveState;

use super::mountstats::address;
use crate::Reader;

const SWITCHES: &str = "/sys/kernel/sunrpc/xprt-switches";

/// A switch is the kernel's set of transports to one server.
#[derive(Default)]
pub struct Switches {
    /// Made only if some mount has no link to its switch, as before Linux 6.5.
    by_destination: Option<Reading<HashMap<Destination, Vec<String>>>>,
}

/// Address, transport and number of lanes.
type Destination = (IpAddr, Transport, usize);

impl Switches {
    pub fn state(
        &mut self,
        reader: &mut Reader,
        device_id: Option<&str>,
        server: Option<IpAddr>,
        transport: Transport,
        lanes: usize,
    ) -> Reading<LiveState> {
        let linked =
            device_id.and_then(|id| reader.canonical(&format!("/sys/fs/nfs/{id}/nfs_client/switch")).ok());
        if let Some(switch) = linked {
            return state(reader, &[switch]);
        }
        // Clients of two NFS versions can look alike here. That does no harm: they share a server and a path, so they
        // fail together.
        self.by_destination.get_or_insert_with(|| index(reader)).as_ref().and_then(|index| {
            match server.and_then(|server| index.get(&(server, transport, lanes))) {
                Some(switches) => state(reader, switches),
                None => Reading::absent("its transports are not in /sys/kernel/sunrpc"),
            }
        })
    }
}

fn transports(reader: &mut Reader, switch: &str) -> Vec<String> {
    let names = reader.list(switch).ok().unwrap_or_default();
    names.iter().filter(|name| name.starts_with("xprt-")).map(|name| format!("{switch}/{name}")).collect()
}

fn index(reader: &mut Reader) -> Reading<HashMap<Destination, Vec<String>>> {
    reader.list(SWITCHES).absent_means("no /sys/kernel/sunrpc, which came with Linux 5.14").map(|names| {
        let mut index: HashMap<_, Vec<_>> = HashMap::new();
        for switch in names.iter().map(|name| format!("{SWITCHES}/{name}")) {
            let lanes = transports(reader, &switch);
            let Some(first) = lanes.first() else { continue };
            // nfsd's callbacks ride on a client's own connection, and have no port of their own.
            let callback = reader.parse(first, "xprt_info", |text| field(text, "dst_port")).ok() == Some(0);
            let transport = first.rsplit('-').next().and_then(Transport::parse).filter(|_| !callback);
            if let Some((transport, server)) = transport.zip(reader.parse(first, "dstaddr", address).ok()) {
                index.entry((server, transport, lanes.len())).or_default().push(switch);
            }
        }
        index
    })
}

fn state(reader: &mut Reader, switches: &[String]) -> Reading<LiveState> {
    let (mut live, mut readable) = (LiveState::default(), false);
    for switch in switches {
        if let Some(queued) = reader.parse(switch, "xprt_switch_info", |text| field(text, "queue_len")).ok() {
            live.queued = Some(live.queued.unwrap_or(0).saturating_add(queued));
        }
        for lane in transports(reader, switch) {
            let Some(flags) = reader.text(&lane, "xprt_state").ok() else { continue };
            let has = |flag| flags.split([' ', '=']).any(|word| word == flag);
            live.connected += u32::from(has("CONNECTED"));
            live.connecting += u32::from(has("CONNECTING") && !has("CONNECTED"));
            readable = true;
        }
    }
    if readable {
        Reading::Present(live)
    } else {
        Reading::absent("its transports are not in /sys/kernel/sunrpc")
    }
}

fn field(text: &str, key: &str) -> Option<u64> {
    text.lines().find_map(|line| line.strip_prefix(key)?.strip_prefix('=')?.trim().parse().ok())
}
