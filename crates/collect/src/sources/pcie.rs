//! The PCI functions from an adapter up to its root port.

use std::collections::BTreeMap;

use fabricwatch_model::pcie::{AerCounts, Function, LinkMode, PciePath, Speed, is_address};
use fabricwatch_model::platform::pci::{PciId, is_gpu};
use fabricwatch_model::{Reading, Snapshot};

use super::inventory;
use crate::Reader;
use crate::schedule::{Context, Period, Source, Target};

const BRIDGE_CLASS: u32 = 0x0604;
const AER_FILES: [&str; 3] = ["aer_dev_correctable", "aer_dev_nonfatal", "aer_dev_fatal"];

/// How far below a switch a GPU is looked for. Some have two more switches of their own above them.
const GPU_DEPTH: u32 = 6;

/// The long names of older kernels, and the short ones that replaced them.
const AER_NAMES: [(&str, &str); 24] = [
    ("Receiver Error", "RxErr"),
    ("Bad TLP", "BadTLP"),
    ("Bad DLLP", "BadDLLP"),
    ("RELAY_NUM Rollover", "Rollover"),
    ("Replay Timer Timeout", "Timeout"),
    ("Advisory Non-Fatal", "NonFatalErr"),
    ("Corrected Internal Error", "CorrIntErr"),
    ("Header Log Overflow", "HeaderOF"),
    ("Data Link Protocol", "DLP"),
    ("Surprise Down Error", "SDES"),
    ("Poisoned TLP", "TLP"),
    ("Flow Control Protocol", "FCP"),
    ("Completion Timeout", "CmpltTO"),
    ("Completer Abort", "CmpltAbrt"),
    ("Unexpected Completion", "UnxCmplt"),
    ("Receiver Overflow", "RxOF"),
    ("Malformed TLP", "MalfTLP"),
    ("Unsupported Request", "UnsupReq"),
    ("ACS Violation", "ACSViol"),
    ("Uncorrectable Internal Error", "UncorrIntErr"),
    ("MC Blocked TLP", "BlockedTLP"),
    ("AtomicOp Egress Blocked", "AtomicOpBlocked"),
    ("TLP Prefix Blocked Error", "TLPBlockedErr"),
    ("Poisoned TLP Egress Blocked", "PoisonTLPBlocked"),
];

/// The directory of the PCI function at or above `path`. virtio and auxiliary devices add a level below it.
pub fn function_dir(reader: &mut Reader, path: &str) -> Option<String> {
    let path = reader.canonical(path).ok()?;
    upwards(&path).find(|(_, name)| is_address(name)).map(|(dir, _)| dir.to_owned())
}

pub fn id(reader: &mut Reader, dir: &str) -> Option<PciId> {
    Some(PciId { vendor: reader.hex(dir, "vendor").ok()?, device: reader.hex(dir, "device").ok()? })
}

/// Reading the link or the configuration space of a sleeping function would wake it and its bridges, or give
/// garbage on older kernels.
pub fn is_asleep(reader: &mut Reader, dir: &str) -> bool {
    reader.parse(dir, "power/runtime_status", |text| Some(text == "suspended")).ok() == Some(true)
}

/// The function in `dir` and each bridge above it, as its directory and its address.
pub fn chain(dir: &str) -> impl Iterator<Item = (&str, &str)> {
    upwards(dir).take_while(|(_, name)| is_address(name))
}

/// `path` and each directory above it, with its last part.
fn upwards(path: &str) -> impl Iterator<Item = (&str, &str)> {
    let dirs = std::iter::successors(Some(path), |dir| dir.rsplit_once('/').map(|(parent, _)| parent));
    dirs.filter_map(|dir| Some((dir, dir.rsplit_once('/')?.1)))
}

#[derive(Default)]
pub struct PcieSource {
    path: PciePath,
    /// The ids and the best link of every function have been read.
    is_identified: bool,
}

impl Source for PcieSource {
    type Data = PciePath;
    /// The function's directory, and the generation of its device.
    type Trigger = (String, u64);
    const NAME: &'static str = "pcie";
    const PERIOD: Period = Period::Normal;
    const WAITS_FOR: &'static str = "the kernel";
    const OPTIONAL: bool = true;

    fn targets(snapshot: &Snapshot, _: &Context) -> Vec<Target<Self::Trigger>> {
        // Virtual functions lead to their parent, so each path is read once.
        let mut functions = BTreeMap::new();
        for paths in inventory::listed(snapshot).iter().filter(|paths| snapshot.device(&paths.name).is_some())
        {
            if let Some((address, dir)) = paths.location.link_function.as_ref().zip(paths.link_dir.as_ref()) {
                functions.entry(address).or_insert_with(|| (dir.clone(), paths.location.generation));
            }
        }
        let unbound = snapshot.unbound_functions.get().into_iter().flatten();
        for function in unbound.filter(|function| function.infiniband && !function.passed_to_guest()) {
            functions.entry(&function.address).or_insert_with(|| (function.dir.clone(), 0));
        }
        functions.into_iter().map(|(address, trigger)| Target::new(address, trigger)).collect()
    }

    fn read(&mut self, reader: &mut Reader, _: &str, (dir, _): &Self::Trigger) -> Reading<PciePath> {
        let asleep = is_asleep(reader, dir);
        let link = |reader: &mut Reader, dir: &str, files| match asleep {
            true => Reading::absent("the adapter is asleep"),
            false => link_mode(reader, dir, files),
        };
        if !self.is_identified {
            self.path.numa_node = reader.number(dir, "numa_node").ok();
            let functions = chain(dir).enumerate().map(|(index, (dir, address))| Function {
                address: address.to_owned(),
                vendor: reader.hex(dir, "vendor").ok(),
                device: reader.hex(dir, "device").ok(),
                removable: reader.text(dir, "removable").get().is_some_and(|text| text == "removable"),
                // From the adapter upwards, every second function is a switch's upstream port.
                leads_to_gpu: index > 0 && index % 2 == 0 && has_gpu_below(reader, dir, GPU_DEPTH),
                maximum: link(reader, dir, ["max_link_speed", "max_link_width"]),
                aer: [(); 3].map(|()| Reading::failed("not read yet")),
                ..Function::default()
            });
            self.path.functions = functions.collect();
            self.is_identified =
                !asleep && !self.path.functions.iter().any(|function| function.maximum.is_failed());
        }
        for ((dir, _), function) in chain(dir).zip(&mut self.path.functions) {
            function.current = link(reader, dir, ["current_link_speed", "current_link_width"]);
            for (counts, file) in
                function.aer.iter_mut().zip(AER_FILES).filter(|(counts, _)| !counts.is_absent())
            {
                *counts = reader.parse(dir, file, aer_counts).absent_means("no AER on this function");
            }
        }
        Reading::Present(self.path.clone())
    }

    fn attach(snapshot: &mut Snapshot, _: &Context) {
        snapshot.pcie = snapshot.samples.all().map(|(address, path)| (address.to_owned(), path)).collect();
    }
}

fn has_gpu_below(reader: &mut Reader, bridge: &str, depth: u32) -> bool {
    let names = reader.list(bridge).ok().unwrap_or_default();
    names.iter().filter(|name| is_address(name)).any(|name| {
        let dir = &format!("{bridge}/{name}");
        match reader.hex::<u32>(dir, "class").ok() {
            Some(class) if class >> 8 == BRIDGE_CLASS => depth > 1 && has_gpu_below(reader, dir, depth - 1),
            Some(class) => reader.hex(dir, "vendor").ok().is_some_and(|vendor| is_gpu(vendor, class)),
            None => false,
        }
    })
}

pub fn link_mode(reader: &mut Reader, dir: &str, [speed, width]: [&str; 2]) -> Reading<LinkMode> {
    let known = |text: &str| Speed::parse(text).map(Some).or(text.starts_with("Unknown").then_some(None));
    let speed =
        reader.parse(dir, speed, known).absent_means("the kernel shows no PCIe link for this function");
    speed.and_then(|speed| {
        reader.number::<u8>(dir, width).and_then(|width| match (speed, width) {
            (_, 63) => Reading::failed("its registers read as all ones: the device is gone or unreachable"),
            (Some(speed), 1..=32) => Reading::Present(LinkMode { speed, width }),
            _ => Reading::absent("the function does not report a PCIe link"),
        })
    })
}

fn aer_counts(text: &str) -> Option<AerCounts> {
    let mut total = None;
    let mut kinds = Vec::new();
    for line in text.lines() {
        let (name, count) = line.trim_ascii_end().rsplit_once(' ')?;
        let count = count.parse().ok()?;
        if name.starts_with("TOTAL_ERR_") {
            total = Some(count);
        } else if count > 0 {
            let short = AER_NAMES.iter().find(|(long, _)| *long == name).map_or(name, |(_, short)| short);
            kinds.push((short.to_owned(), count));
        }
    }
    Some(AerCounts { total: total?, kinds })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn aer_files_of_old_and_new_kernels_agree() {
        let new = aer_counts("RxErr 2\nBadTLP 0\ndev_cor_errs_bit[3] 5\nTOTAL_ERR_COR 5").unwrap();
        let old = aer_counts("Receiver Error 2\nBad TLP 0\ndev_cor_errs_bit[3] 5\nTOTAL_ERR_COR 5").unwrap();
        assert_eq!(new, old);
        assert_eq!((new.total, new.kinds.len()), (5, 2));
        assert_eq!(aer_counts("RxErr 2"), None);
    }
}
