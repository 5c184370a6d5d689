//! The file through which the daemon learns of ACS without holding CAP_SYS_ADMIN. `fabricwatch record-acs` has
//! that capability, and does nothing but write this file.

use std::collections::BTreeMap;
use std::time::Duration;

use fabricwatch_model::gpu::{AcsControl, AcsPorts};
use fabricwatch_model::{Reading, ReasonKind, text};
use serde::{Deserialize, Serialize};

use super::{GpuSource, acs};
use crate::Reader;
use crate::schedule::Source;
use crate::sources::host_facts::uptime;
use crate::sources::pcie;

pub const PATH: &str = "/run/fabricwatch-acs/ports.json";
const ADAPTERS: &str = "/sys/class/infiniband";
/// In bytes: room for thousands of ports.
const MAX_SIZE: usize = 1 << 20;
/// The service writes the file every 30 s.
const MAX_AGE: Duration = Duration::from_secs(300);

#[derive(Serialize, Deserialize)]
struct Record {
    /// When it was written, in seconds since boot.
    uptime: u64,
    ports: BTreeMap<String, Port>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Port {
    Control(AcsControl),
    Absent(String),
    Failed(String),
}

/// What the file should hold now. The error says why the ports cannot be read at all.
pub fn contents(reader: &mut Reader) -> Result<Vec<u8>, String> {
    let gpus = match GpuSource::default().read(reader, "", &()) {
        Reading::Failed(reason) => return Err(reason.to_string()),
        other => other.ok().unwrap_or_default(),
    };
    let devices = reader.list(ADAPTERS).ok().unwrap_or_default();
    let dirs: Vec<_> = devices
        .iter()
        .filter_map(|name| pcie::function_dir(reader, &format!("{ADAPTERS}/{name}/device")))
        .collect();
    let adapters = dirs.iter().map(|dir| {
        let mut bridges: Vec<_> = pcie::chain(dir).skip(1).map(|(_, address)| address).collect();
        bridges.reverse();
        bridges
    });
    let AcsPorts(found) = acs::read_ports(reader, &acs::ports_between(&gpus, adapters));
    if found.values().any(|port| port.lacks_because(ReasonKind::Denied)) {
        return Err("reading ACS needs CAP_SYS_ADMIN".into());
    }
    let port = |reading| match reading {
        Reading::Present(control) => Port::Control(control),
        Reading::Absent(reason) => Port::Absent(reason.to_string()),
        Reading::Failed(reason) => Port::Failed(reason.to_string()),
    };
    let record = Record {
        uptime: uptime(reader).ok_or("cannot read /proc/uptime")?.as_secs(),
        ports: found.into_iter().map(|(address, reading)| (address, port(reading))).collect(),
    };
    serde_json::to_vec(&record).map_err(|error| error.to_string())
}

/// Takes from the file, if there is one, the ports that we may not read ourselves.
pub(super) fn fill_in(reader: &mut Reader, ports: &mut AcsPorts) {
    let record = load(reader);
    if record.is_absent() {
        return;
    }
    for (address, port) in ports.0.iter_mut().filter(|(_, port)| port.lacks_because(ReasonKind::Denied)) {
        *port = record.as_ref().and_then(|record| match record.ports.get(address) {
            Some(Port::Control(control)) => Reading::Present(*control),
            Some(Port::Absent(reason)) => Reading::absent(text::printable(reason).into_owned()),
            Some(Port::Failed(reason)) => Reading::failed(text::printable(reason).into_owned()),
            None => {
                Reading::absent("fabricwatch-acs.service has not yet read the switch ports of this adapter")
            }
        });
    }
}

fn load(reader: &mut Reader) -> Reading<Record> {
    reader.file(PATH, MAX_SIZE).and_then(|bytes| {
        let Ok(record) = serde_json::from_slice::<Record>(&bytes) else {
            return Reading::failed(format!("{PATH} is damaged: restart fabricwatch-acs.service"));
        };
        let age = uptime(reader).unwrap_or_default().saturating_sub(Duration::from_secs(record.uptime));
        if age > MAX_AGE {
            let limit = text::span(MAX_AGE);
            return Reading::failed(format!(
                "{PATH} is more than {limit} old: restart fabricwatch-acs.service"
            ));
        }
        Reading::Present(record)
    })
}
