//! Access Control Services of the switch ports between GPUs and adapters, from their configuration space.

use std::collections::BTreeSet;

use fabricwatch_model::gpu::{AcsControl, AcsPorts, Gpus};
use fabricwatch_model::{Reading, Reason, ReasonKind, Snapshot};

use super::acs_record;
use crate::Reader;
use crate::schedule::{Context, Period, Source, Target};
use crate::sources::pci_bus::BUS;
use crate::sources::pcie::is_asleep;

/// Without CAP_SYS_ADMIN the file ends after this many bytes, with no error.
const PUBLIC_SIZE: usize = 64;
/// The list of extended capabilities lies between these offsets.
const FIRST_CAPABILITY: usize = 0x100;
const FULL_SIZE: usize = 0x1000;
const ACS_ID: u32 = 0x000d;
const DENIED: &str = "reading ACS needs a privilege: install the drop-in gpu-acs.conf, as \
    `fabricwatch explain gpu_direct_blocked` shows";

#[derive(Default)]
pub struct AcsSource;

impl Source for AcsSource {
    type Data = AcsPorts;
    /// The addresses of the ports.
    type Trigger = BTreeSet<String>;
    const NAME: &'static str = "acs";
    const PERIOD: Period = Period::Slow;
    const WAITS_FOR: &'static str = "the kernel";
    const OPTIONAL: bool = true;

    fn targets(snapshot: &Snapshot, _: &Context) -> Vec<Target<Self::Trigger>> {
        let Some(gpus) = snapshot.gpus().ok().filter(|gpus| !gpus.all.is_empty()) else { return Vec::new() };
        let ports =
            ports_between(gpus, snapshot.pcie.values().filter_map(|path| Some(path.get()?.bridges())));
        Vec::from_iter((!ports.is_empty()).then(|| Target::new("", ports).quiet_if(true)))
    }

    fn read(&mut self, reader: &mut Reader, _: &str, ports: &Self::Trigger) -> Reading<AcsPorts> {
        let mut found = read_ports(reader, ports);
        if found.0.values().any(|port| port.lacks_because(ReasonKind::Denied)) {
            acs_record::fill_in(reader, &mut found);
        }
        Reading::Present(found)
    }
}

/// The ports that are worth reading. Each adapter is given as the bridges above it, the root port first.
pub fn ports_between<'a>(gpus: &Gpus, adapters: impl Iterator<Item = Vec<&'a str>>) -> BTreeSet<String> {
    let mut ports = BTreeSet::new();
    for bridges in adapters.filter(|_| !gpus.in_virtual_machine) {
        ports.extend(gpus.own().flat_map(|gpu| gpu.ports_towards(&bridges)).map(String::from));
    }
    ports
}

pub fn read_ports(reader: &mut Reader, ports: &BTreeSet<String>) -> AcsPorts {
    AcsPorts(ports.iter().map(|port| (port.clone(), read_port(reader, port))).collect())
}

fn read_port(reader: &mut Reader, address: &str) -> Reading<AcsControl> {
    let dir = format!("{BUS}/{address}");
    if is_asleep(reader, &dir) {
        return Reading::absent("a switch port on the way to the GPU is asleep");
    }
    let mut space = ConfigSpace { reader, path: format!("{dir}/config"), seen: vec![0; PUBLIC_SIZE] };
    let control = space.acs_control();
    let ConfigSpace { reader, path, seen } = space;
    // If nothing could be read, the file is missing or has failed, and the capture has recorded that already.
    if seen.len() > PUBLIC_SIZE || control.lacks_because(ReasonKind::Denied) {
        reader.record(&path, || seen);
    }
    control
}

/// Is read a word at a time. Each word is a request to the device, and some devices fail on registers that no
/// driver reads.
struct ConfigSpace<'a> {
    reader: &'a mut Reader,
    path: String,
    /// The words that were read, with zeros between them.
    seen: Vec<u8>,
}

impl ConfigSpace<'_> {
    /// None past the end of the file.
    fn word(&mut self, offset: usize) -> Reading<Option<u32>> {
        let read = self.reader.bytes_at::<4>(&self.path, offset);
        read.absent_means("the configuration space of the switch ports is not available").and_then(|bytes| {
            let Some(bytes) = bytes else { return Reading::Present(None) };
            self.seen.resize(self.seen.len().max(offset + 4), 0);
            self.seen[offset..offset + 4].copy_from_slice(&bytes);
            match u32::from_le_bytes(bytes) {
                u32::MAX => {
                    Reading::failed("a switch port's registers read as all ones: it is gone or unreachable")
                }
                word => Reading::Present(Some(word)),
            }
        })
    }

    fn acs_control(&mut self) -> Reading<AcsControl> {
        let mut offset = FIRST_CAPABILITY;
        // A list with more entries than there is room for leads in a circle.
        for _ in 0..(FULL_SIZE - FIRST_CAPABILITY) / 8 {
            // A header has the capability's id in its low 16 bits, and the offset of the next in its top 12.
            let header = match self.word(offset) {
                Reading::Present(Some(header)) => header,
                other => return other.and_then(|_| self.why_it_ends()),
            };
            if header & 0xffff == ACS_ID {
                return self.word(offset + 4).and_then(|word| match word {
                    Some(word) => Reading::Present(AcsControl((word >> 16) as u16)),
                    None => self.why_it_ends(),
                });
            }
            offset = (header >> 20) as usize & !3;
            if offset < FIRST_CAPABILITY {
                return Reading::Present(AcsControl(0));
            }
        }
        Reading::failed("a switch port's list of capabilities has no end")
    }

    fn why_it_ends(&mut self) -> Reading<AcsControl> {
        self.word(PUBLIC_SIZE).and_then(|word| match word {
            None => Reading::absent(Reason::new(ReasonKind::Denied, DENIED)),
            Some(_) => Reading::absent("the kernel cannot reach the extended registers of the switch ports"),
        })
    }
}
