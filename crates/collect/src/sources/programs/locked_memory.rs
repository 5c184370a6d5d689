//! The locked-memory limits of the processes that use RDMA, and of the daemons that start jobs. RDMA netlink names
//! the first and systemd's control groups the second, so `/proc` is never searched.

use std::collections::{BTreeMap, BTreeSet};

use fabricwatch_model::programs::{LockedMemory, Process};
use fabricwatch_model::{Reading, Snapshot, text};

use super::surroundings;
use crate::Reader;
use crate::schedule::{Context, Period, Source, Target};

/// The ranks of one job are alike, so the oldest processes stand for the rest.
const MAX_USERS: usize = 256;
/// A launcher's unit may also hold its jobs, which are younger than it is.
const MAX_IN_UNIT: usize = 16;
const CAP_IPC_LOCK: u64 = 1 << 14;
const LIMIT_LINE: &str = "Max locked memory";
const STATUS_LINES: [&str; 4] = ["Name:", "PPid:", "VmPin:", "CapEff:"];

/// Each launcher's unit, and the name of its process.
const LAUNCHERS: [(&str, &str); 7] = [
    ("slurmd.service", "slurmd"),
    ("pbs.service", "pbs_mom"),
    ("pbs_mom.service", "pbs_mom"),
    ("lsfd.service", "sbatchd"),
    ("sgeexecd.service", "sge_execd"),
    ("gridengine-exec.service", "sge_execd"),
    ("flux.service", "flux-broker"),
];
/// With version 2 of control groups, and with version 1.
const SLICES: [&str; 2] = ["/sys/fs/cgroup/system.slice", "/sys/fs/cgroup/systemd/system.slice"];
/// These find a slurmd that was started by hand, and one outside our container.
const SLURMD_PID_FILES: [&str; 2] = ["/run/slurmd.pid", "/run/slurm/slurmd.pid"];

#[derive(Default)]
pub struct LockedMemorySource;

impl Source for LockedMemorySource {
    type Data = LockedMemory;
    /// The processes that have queue pairs.
    type Trigger = Vec<u32>;
    const NAME: &'static str = "locked_memory";
    const PERIOD: Period = Period::Slow;
    const WAITS_FOR: &'static str = "the kernel";
    const OPTIONAL: bool = true;

    fn targets(snapshot: &Snapshot, _: &Context) -> Vec<Target<Vec<u32>>> {
        if snapshot.devices.is_empty() {
            return Vec::new();
        }
        let listed = snapshot.devices.iter().filter_map(|device| device.queue_pairs.get());
        let users = BTreeSet::from_iter(listed.flat_map(|pairs| &pairs.processes).copied());
        vec![Target::new("", users.into_iter().take(MAX_USERS).collect()).quiet_if(true)]
    }

    fn read(&mut self, reader: &mut Reader, _: &str, users: &Vec<u32>) -> Reading<LockedMemory> {
        let mut found = LockedMemory::default();
        let launchers = launcher_candidates(reader);
        let mut some_unread = false;
        for pid in BTreeSet::from_iter(users.iter().chain(launchers.keys())) {
            match process(reader, *pid) {
                Reading::Present(Some(process)) => match launchers.get(pid) {
                    Some(&(name, unit)) if process.name.starts_with(name) => {
                        found.launchers.push(Process { unit, ..process });
                    }
                    _ if users.contains(pid) => found.users.push(process),
                    _ => {}
                },
                Reading::Present(None) => {}
                Reading::Absent(_) => some_unread = true,
                Reading::Failed(reason) => return Reading::Failed(reason),
            }
        }
        // A hidden process looks like one that has ended. PID 1 never ends, so if we cannot see it, processes are
        // hidden.
        let are_hidden = |reader: &mut Reader| reader.unrecorded_file("/proc/1/limits", 4096).get().is_none();
        found.some_hidden = some_unread && surroundings(reader, "processes-hidden", are_hidden) == Some(true);
        Reading::Present(found)
    }
}

/// The processes that may be launchers, each with the name that it then has, and its unit.
fn launcher_candidates(reader: &mut Reader) -> BTreeMap<u32, (&'static str, Option<&'static str>)> {
    let pids = |reader: &mut Reader, path: &str| {
        let bytes = reader.file(path, 1 << 20).ok().unwrap_or_default();
        let text = String::from_utf8_lossy(&bytes);
        // A control group shows a process of another PID namespace as 0.
        let pids = text.split_whitespace().filter_map(|pid| pid.parse::<u32>().ok()).filter(|pid| *pid != 0);
        BTreeSet::from_iter(pids).into_iter().take(MAX_IN_UNIT)
    };
    let mut candidates = BTreeMap::new();
    for file in SLURMD_PID_FILES {
        candidates.extend(pids(reader, file).map(|pid| (pid, ("slurmd", None))));
    }
    if let Some(slice) = SLICES.iter().find(|slice| reader.exists(slice)) {
        for (unit, name) in LAUNCHERS {
            let members = pids(reader, &format!("{slice}/{unit}/cgroup.procs"));
            candidates.extend(members.map(|pid| (pid, (name, Some(unit)))));
        }
    }
    candidates
}

/// None for our own processes. Absent for one that has ended or is hidden.
fn process(reader: &mut Reader, pid: u32) -> Reading<Option<Process>> {
    lines(reader, pid, "status", &STATUS_LINES).and_then(|status| {
        let name = value(&status, "Name:").unwrap_or_default().to_owned();
        let parent = value(&status, "PPid:").and_then(|parent| parent.parse().ok());
        let is_ours = reader.host().is_kernel() && [Some(pid), parent].contains(&Some(std::process::id()));
        // A daemon starts its probe workers through /proc/self/exe, which gives them that name.
        let owner = match parent.filter(|_| name == "exe") {
            Some(parent) => reader.text(&format!("/proc/{parent}"), "comm").ok(),
            None => Some(name.clone()),
        };
        if is_ours || owner.as_deref() == Some("fabricwatch") {
            return Reading::Present(None);
        }
        lines(reader, pid, "limits", &[LIMIT_LINE]).and_then(|limits| {
            let first_word = |text, key| value(text, key)?.split_whitespace().next();
            // A process that is ending has neither.
            let Some((limit, pinned)) = first_word(&limits, LIMIT_LINE).zip(first_word(&status, "VmPin:"))
            else {
                return Reading::Present(None);
            };
            let limit = if limit == "unlimited" { Ok(None) } else { limit.parse().map(Some) };
            let capabilities = u64::from_str_radix(value(&status, "CapEff:").unwrap_or_default(), 16);
            let (Ok(limit), Ok(kib), Ok(capabilities)) = (limit, pinned.parse::<u64>(), capabilities) else {
                return Reading::failed(format!("the limits or the status in /proc/{pid} make no sense"));
            };
            let is_exempt =
                limit.is_some() && capabilities & CAP_IPC_LOCK != 0 && !in_user_namespace(reader, pid);
            let pinned = kib.saturating_mul(1024);
            Reading::Present(Some(Process { pid, name, limit, pinned, is_exempt, unit: None }))
        })
    })
}

/// In a rootless container a process shows every capability, and the kernel honours none of them for this limit.
fn in_user_namespace(reader: &mut Reader, pid: u32) -> bool {
    let map = reader.file(&format!("/proc/{pid}/uid_map"), 64 << 10).ok();
    map.is_some_and(|map| String::from_utf8_lossy(&map).split_whitespace().ne(["0", "0", "4294967295"]))
}

/// The lines of a process's file that start with one of `keys`. A capture gets no others.
fn lines(reader: &mut Reader, pid: u32, file: &str, keys: &[&str]) -> Reading<Vec<String>> {
    let path = format!("/proc/{pid}/{file}");
    // Reading fails, with ESRCH, when the process ends just then.
    let Some(bytes) = reader.unrecorded_file(&path, 1 << 20).ok() else {
        return Reading::absent("the process has ended, or is hidden");
    };
    let is_wanted = |line: &&[u8]| keys.iter().any(|key| line.starts_with(key.as_bytes()));
    let wanted = Vec::from_iter(bytes.split(|byte| *byte == b'\n').filter(is_wanted));
    reader.record(&path, || wanted.join(&b'\n'));
    let readable = |line: &&[u8]| {
        let words = Vec::from_iter(line.split(|byte| *byte == b'\t').map(text::name));
        words.join(" ")
    };
    Reading::Present(wanted.iter().map(readable).collect())
}

fn value<'a>(lines: &'a [String], key: &str) -> Option<&'a str> {
    lines.iter().find_map(|line| line.strip_prefix(key)).map(str::trim)
}
