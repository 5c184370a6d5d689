//! Follows `/dev/kmsg`. A driver can be wedged while its port still reads ACTIVE, and says so only here.

pub(crate) mod excerpt;
pub mod messages;

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{ErrorKind, Read};
use std::time::Duration;

use fabricwatch_model::kernel_log::{KernelLog, LogFault, LogKind, Meaning};
use fabricwatch_model::pcie::is_address;
use fabricwatch_model::{Reading, Reason, ReasonKind, Snapshot};

use self::messages::{classify, driver_in_trace, lockup_heading};
use crate::Reader;
use crate::schedule::{Context, Period, Source, Target};
use crate::sources::host_facts;

const PATH: &str = "/dev/kmsg";
/// The most records that one poll reads. During a flood the rest wait for the next poll, or are overwritten.
const RECORDS_PER_POLL: usize = 20_000;
/// The first poll catches up with the whole buffer, so that a fault is not seen without its recovery.
const FIRST_RECORDS: usize = 500_000;
const MAX_FAULTS: usize = 4096;
/// A stack trace follows its heading within this many microseconds, even on a serial console.
const TRACE_MICROS: u64 = 5_000_000;
/// What is over once the driver has brought a function up again.
const ENDED_BY_START: &[LogKind] =
    &[LogKind::PcieRecovery, LogKind::Firmware, LogKind::CommandTimeout, LogKind::Probe, LogKind::SlotPower];
const FILE_LIMIT: usize = 64 << 20;

#[derive(Default)]
pub(crate) struct KernelLogSource {
    device: Option<File>,
    last_sequence: Option<u64>,
    faults: BTreeMap<(String, LogKind), Seen>,
    /// When each PCI function was last brought up.
    starts: BTreeMap<String, f64>,
    /// A lockup whose stack trace has named no driver yet: its time in the log, and its record.
    lockup: Option<(u64, String)>,
}

struct Seen {
    message: String,
    count: u64,
    is_final: bool,
    /// In seconds on the snapshot's clock, which starts with us; so they can be negative.
    at: f64,
    recovered: Option<f64>,
}

impl Source for KernelLogSource {
    type Data = KernelLog;
    type Trigger = ();
    const NAME: &'static str = "kernel_log";
    const PERIOD: Period = Period::Fast;
    const WAITS_FOR: &'static str = "the kernel";

    fn targets(_: &Snapshot, _: &Context) -> Vec<Target<()>> {
        Target::host(())
    }

    fn read(&mut self, reader: &mut Reader, _: &str, (): &()) -> Reading<KernelLog> {
        let mut records = Vec::new();
        let read = if reader.host().is_kernel() {
            self.follow(reader, &mut records)
        } else {
            self.scan(reader, &mut records)
        };
        let now = reader.now().as_secs_f64();
        let ago = |at: f64| Duration::try_from_secs_f64(now - at).unwrap_or_default();
        read.map(|()| {
            reader.record(PATH, || records);
            let faults = self.faults.iter().map(|((target, kind), seen)| LogFault {
                target: target.clone(),
                kind: *kind,
                message: seen.message.clone(),
                count: seen.count,
                is_final: seen.is_final,
                age: ago(seen.at),
                recovered: seen.recovered.map(ago),
            });
            let starts = self.starts.iter().map(|(address, at)| (address.clone(), ago(*at)));
            KernelLog { faults: faults.collect(), starts: starts.collect() }
        })
    }

    fn attach(snapshot: &mut Snapshot, _: &Context) {
        snapshot.kernel_log = snapshot.samples.get("");
    }

    /// Keep our position in the log and the messages so far: they are not a cache.
    fn forget(&mut self) {}
}

impl KernelLogSource {
    fn follow(&mut self, reader: &mut Reader, relevant: &mut Vec<u8>) -> Reading<()> {
        // The log's clock drifts from the system's, so it is used only to date messages from before we started.
        let (mut budget, mut uptime) = (RECORDS_PER_POLL, None);
        let mut device = match self.device.take().map_or_else(|| reader.open(PATH), Ok) {
            Ok(device) => device,
            Err(error) => return denied(crate::host::reading(Err(error), PATH)),
        };
        if self.last_sequence.is_none() {
            (budget, uptime) = (FIRST_RECORDS, host_facts::uptime(reader));
        }
        let mut record = [0; 8192];
        for _ in 0..budget {
            match device.read(&mut record) {
                Ok(0) => break,
                Ok(length) => self.take(&record[..length], reader.now(), uptime, relevant),
                Err(error) if error.kind() == ErrorKind::WouldBlock => break,
                // Records were overwritten before we came to them.
                Err(error) if error.kind() == ErrorKind::BrokenPipe => {}
                Err(error) => return Reading::failed(format!("{PATH}: {error}")),
            }
        }
        self.device = Some(device);
        Reading::Present(())
    }

    /// A tree has the records in a plain file.
    fn scan(&mut self, reader: &mut Reader, relevant: &mut Vec<u8>) -> Reading<()> {
        if reader.host().is_device(PATH) {
            return Reading::absent("the running kernel's log does not describe a copy of sysfs");
        }
        denied(reader.unrecorded_file(PATH, FILE_LIMIT)).map(|bytes| {
            let uptime = host_facts::uptime(reader);
            for record in bytes.split(|byte| *byte == b'\n') {
                self.take(record, reader.now(), uptime, relevant);
            }
        })
    }

    /// Keeps the newest, and adapters before interfaces, which containers make without end.
    fn forget_half(&mut self) {
        let mut faults: Vec<_> = std::mem::take(&mut self.faults).into_iter().collect();
        faults.sort_by_cached_key(|((target, _), seen)| (is_address(target), seen.at as i64));
        self.faults = faults.into_iter().skip(MAX_FAULTS / 2).collect();
    }

    fn take(&mut self, record: &[u8], now: Duration, uptime: Option<Duration>, relevant: &mut Vec<u8>) {
        let text = String::from_utf8_lossy(record);
        let line = text.lines().next().unwrap_or_default();
        let Some((head, message)) = line.split_once(';') else { return };
        let mut fields = head.split(',').map(|field| field.parse::<u64>().ok());
        let [Some(priority), Some(sequence), Some(micros)] = [(); 3].map(|()| fields.next().flatten()) else {
            return;
        };
        if self.last_sequence >= Some(sequence) {
            return;
        }
        self.last_sequence = Some(sequence);
        // Programs can write to the log too, but never with the kernel's facility, 0.
        if priority >= 8 {
            return;
        }
        let found = classify(message).or_else(|| self.follow_lockup(line, message, micros, relevant));
        let Some((target, meaning)) = found else { return };
        relevant.extend([line, "\n"].map(str::as_bytes).concat());
        let age =
            uptime.map_or(Duration::ZERO, |uptime| uptime.saturating_sub(Duration::from_micros(micros)));
        let at = now.as_secs_f64() - age.as_secs_f64();
        self.apply(format!("{target:.64}"), meaning, message, at);
    }

    /// A lockup counts once, against the first known driver in its stack trace.
    fn follow_lockup(
        &mut self,
        line: &str,
        message: &str,
        micros: u64,
        relevant: &mut Vec<u8>,
    ) -> Option<(&'static str, Meaning)> {
        if let Some(heading) = lockup_heading(message) {
            // The rest of the heading names a process, which a capture does not need.
            self.lockup = Some((micros, line.replacen(message, heading, 1)));
            return None;
        }
        self.lockup.take_if(|(began, _)| {
            micros.saturating_sub(*began) > TRACE_MICROS || message.contains("</TASK>")
        });
        let driver = driver_in_trace(message)?;
        let (_, heading) = self.lockup.take()?;
        relevant.extend([&heading, "\n"].map(str::as_bytes).concat());
        Some((driver.name, Meaning::Fault(LogKind::Lockup)))
    }

    fn apply(&mut self, target: String, meaning: Meaning, message: &str, at: f64) {
        let kind = match meaning {
            Meaning::Fault(kind) => kind,
            Meaning::Halt => LogKind::Firmware,
            Meaning::Recovery(kinds) => return self.end(&target, kinds, at),
            Meaning::Start => {
                self.end(&target, ENDED_BY_START, at);
                if self.starts.len() < MAX_FAULTS || self.starts.contains_key(&target) {
                    self.starts.insert(target, at);
                }
                return;
            }
        };
        let key = (target, kind);
        let before = self.faults.get(&key);
        let count = before.map_or(0, |seen| seen.count) + 1;
        let was_final = before.is_some_and(|seen| seen.is_final && seen.recovered.is_none());
        let is_final = was_final || meaning == Meaning::Halt || kind == LogKind::PcieRecovery;
        self.faults
            .insert(key, Seen { message: format!("{message:.300}"), count, is_final, at, recovered: None });
        if self.faults.len() > MAX_FAULTS {
            self.forget_half();
        }
    }

    fn end(&mut self, target: &str, kinds: &[LogKind], at: f64) {
        for kind in kinds {
            if let Some(seen) = self.faults.get_mut(&(target.to_owned(), *kind)) {
                seen.recovered.get_or_insert(at);
            }
        }
    }
}

/// Lacking the privilege is the usual state, and no failure.
fn denied<T>(reading: Reading<T>) -> Reading<T> {
    if reading.lacks_because(ReasonKind::Denied) {
        let text = "reading the kernel log needs CAP_SYSLOG and access to /dev/kmsg";
        return Reading::absent(Reason::new(ReasonKind::Denied, text));
    }
    reading
}
