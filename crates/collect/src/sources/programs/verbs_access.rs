//! Whether programs can open each active device: the module, the device node and the provider library.

use std::collections::BTreeMap;

use fabricwatch_model::device::Device;
use fabricwatch_model::platform::drivers::KnownDriver;
use fabricwatch_model::programs::{Access, Demand, Missing, VerbsAccess};
use fabricwatch_model::{Reading, Snapshot, text};

use super::{libraries, surroundings};
use crate::Reader;
use crate::schedule::{Context, Period, Source, Target};

/// It exists while `ib_uverbs` is loaded, or built in.
const CLASS: &str = "/sys/class/infiniband_verbs";
const NODES: &str = "/dev/infiniband";
const JOB_SOFTWARE: [&str; 9] = [
    "/usr/sbin/slurmd",
    "/usr/local/sbin/slurmd",
    "/opt/pbs/sbin/pbs_mom",
    "/usr/bin/mpirun",
    "/usr/lib64/openmpi/bin/mpirun",
    "/usr/lib64/mpich/bin/mpirun",
    "/usr/mpi",
    "/opt/amazon/efa",
    "/usr/bin/ucx_info",
];
const TOOLS: [&str; 3] = ["/usr/bin/ibv_devinfo", "/usr/bin/ib_write_bw", "/usr/bin/rping"];
/// What Docker, Podman and Apptainer put into a container. Those can be given the host's `/dev`.
const CONTAINER_MARKS: [&str; 3] = ["/.dockerenv", "/run/.containerenv", "/.singularity.d"];

#[derive(Default)]
pub struct VerbsAccessSource {
    /// The mount table can be long, and the answer hardly ever changes.
    sees_host: Option<bool>,
}

#[derive(Clone, PartialEq)]
pub struct ActiveDevice {
    name: String,
    generation: u64,
    driver: Option<&'static KnownDriver>,
}

impl Source for VerbsAccessSource {
    type Data = VerbsAccess;
    type Trigger = Vec<ActiveDevice>;
    const NAME: &'static str = "verbs_access";
    const PERIOD: Period = Period::Slow;
    const WAITS_FOR: &'static str = "a file system";
    const OPTIONAL: bool = true;

    fn targets(snapshot: &Snapshot, _: &Context) -> Vec<Target<Self::Trigger>> {
        let is_active = |device: &&Device| {
            snapshot.ports_of(device).any(|view| view.is_physical() && view.port.is_active())
        };
        let devices = Vec::from_iter(snapshot.devices.iter().filter(is_active).map(|device| ActiveDevice {
            name: device.name.clone(),
            generation: device.location.generation,
            driver: KnownDriver::of_device(device),
        }));
        Vec::from_iter((!devices.is_empty()).then(|| Target::new("", devices).quiet_if(true)))
    }

    fn read(&mut self, reader: &mut Reader, _: &str, devices: &Self::Trigger) -> Reading<VerbsAccess> {
        self.sees_host = self.sees_host.or_else(|| surroundings(reader, "sees-host-files", sees_host_files));
        // A copy of sysfs or an older capture lacks all of these files, whatever its host had.
        let Some(sees_host) = self.sees_host else {
            return Reading::absent("device nodes and libraries are not recorded");
        };
        let nodes = match nodes(reader, devices) {
            Reading::Failed(reason) => return Reading::Failed(reason),
            nodes => nodes.ok(),
        };
        let mut access = VerbsAccess::default();
        let mut by_driver = BTreeMap::new();
        for device in devices {
            let found = match nodes.as_ref().map(|nodes| nodes.get(&device.name)) {
                None => Access::Lacks(Missing::Module),
                Some(None) => Access::KernelOnlyDriver,
                Some(Some(_)) if !sees_host => Access::Sandboxed,
                Some(Some(node)) => match missing_node(reader, node) {
                    Reading::Present(missing) => Access::Lacks(missing),
                    Reading::Failed(reason) => return Reading::Failed(reason),
                    Reading::Absent(_) => {
                        let library = by_driver.entry(device.driver.map(|driver| driver.name));
                        match library.or_insert_with(|| provider(reader, device.driver)).clone() {
                            Reading::Present(Ok(provider)) => {
                                Access::Ready { node: format!("{NODES}/{node}"), provider }
                            }
                            Reading::Present(Err(missing)) => Access::Lacks(missing),
                            Reading::Absent(_) => Access::NoLibrary,
                            Reading::Failed(reason) => return Reading::Failed(reason),
                        }
                    }
                },
            };
            access.devices.insert(device.name.clone(), found);
        }
        if access.devices.values().any(|found| matches!(found, Access::Lacks(_))) {
            access.demand = demand(reader, sees_host);
        }
        Reading::Present(access)
    }
}

/// The name of each device's node, such as `uverbs0`. Absent without `ib_uverbs`.
fn nodes(reader: &mut Reader, devices: &[ActiveDevice]) -> Reading<BTreeMap<String, String>> {
    reader.list(CLASS).and_then(|mut names| {
        names.retain(|name| name.starts_with("uverbs"));
        // In numerical order, the cards come before their hundreds of virtual functions.
        names.sort_by_key(String::len);
        let mut nodes = BTreeMap::new();
        for name in names {
            match reader.text(&format!("{CLASS}/{name}"), "ibdev") {
                Reading::Present(owner) if devices.iter().any(|device| device.name == owner) => {
                    nodes.insert(owner, name);
                }
                Reading::Failed(reason) => return Reading::Failed(reason),
                _ => {}
            }
            if nodes.len() == devices.len() {
                break;
            }
        }
        Reading::Present(nodes)
    })
}

/// Absent if the node is there.
fn missing_node(reader: &mut Reader, node: &str) -> Reading<Missing> {
    let path = format!("{NODES}/{node}");
    match crate::host::reading(reader.canonical(&path), &path) {
        Reading::Absent(_) => {
            let numbers = |text: &str| {
                let (major, minor) = text.split_once(':')?;
                major.parse().ok().zip(minor.parse().ok())
            };
            let number = reader.parse(&format!("{CLASS}/{node}"), "dev", numbers).ok();
            Reading::Present(Missing::Node { path, number })
        }
        // A site may keep the folder for one group of users.
        found if found.lacks_because(fabricwatch_model::ReasonKind::Denied) => {
            Reading::absent("not ours to see")
        }
        found => found.and_then(|_| Reading::absent("nothing is missing")),
    }
}

/// The provider that libibverbs will load, if we can tell. Absent without libibverbs.
fn provider(reader: &mut Reader, driver: Option<&KnownDriver>) -> Reading<Result<Option<String>, Missing>> {
    if libraries::is_built_on_site(reader) {
        return Reading::Present(Ok(None));
    }
    let Some(folder) = libraries::folder(reader) else { return Reading::absent("no libibverbs") };
    let mut first_lack = None;
    for name in driver.into_iter().flat_map(KnownDriver::providers) {
        match libraries::missing(reader, folder, name) {
            Reading::Present(Some(missing)) => _ = first_lack.get_or_insert(missing),
            outcome => return outcome.map(|_| Ok(Some(name.to_string()))),
        }
    }
    Reading::Present(first_lack.map_or(Ok(None), Err))
}

/// What our own container has installed says nothing about the host.
fn demand(reader: &mut Reader, sees_host: bool) -> Demand {
    let mut installed = |paths: &[&str]| {
        paths.iter().find(|path| sees_host && libraries::is_installed(reader, path)).map(|&path| path.into())
    };
    Demand {
        job_software: installed(&JOB_SOFTWARE),
        tool: installed(&TOOLS),
        gpu_direct: reader.exists("/sys/module/nvidia_peermem") || reader.exists("/sys/module/nv_peer_mem"),
        library: sees_host && libraries::folder(reader).is_some(),
    }
}

/// Whether the `/dev` and the libraries that we see are the host's.
fn sees_host_files(reader: &mut Reader) -> bool {
    let root = reader.host().mount_prefix().unwrap_or_default();
    let mounts = reader.unrecorded_file("/proc/self/mountinfo", 64 << 20).ok().unwrap_or_default();
    has_kernels_dev(&mounts, root.trim_end_matches('/'))
        && !CONTAINER_MARKS.iter().any(|mark| reader.exists(mark))
}

/// The kernel has one devtmpfs, in which it makes every node. A sandbox mounts something else in its place, or
/// over a part of it. Of the mounts on one path, the last one is on top.
fn has_kernels_dev(mountinfo: &[u8], root: &str) -> bool {
    let mut is_kernels = false;
    for line in mountinfo.split(|byte| *byte == b'\n') {
        let mut fields = line.split(|byte| *byte == b' ');
        let Some(mountpoint) = fields.nth(4).map(text::mount_field) else { continue };
        let kind = fields.skip_while(|field| *field != b"-").nth(1);
        match mountpoint.strip_prefix(root) {
            Some("/dev") => is_kernels = kind == Some(b"devtmpfs"),
            Some(NODES) => is_kernels &= kind == Some(b"devtmpfs"),
            _ => {}
        }
    }
    is_kernels
}

#[cfg(test)]
mod tests {
    use super::has_kernels_dev;

    #[test]
    fn only_the_kernels_own_dev_counts() {
        let line = |path: &str, kind: &str| format!("25 1 0:5 / {path} rw shared:2 - {kind} x rw\n");
        let host = line("/dev", "devtmpfs") + &line("/dev/shm", "tmpfs");
        let pod = line("/dev", "tmpfs") + &line("/host/dev", "devtmpfs");
        for (mounts, root, expected) in [
            (host.clone(), "", true),
            (host.clone() + &line("/dev", "tmpfs"), "", false),
            (host.clone() + &line("/dev/infiniband", "tmpfs"), "", false),
            (host, "/host", false),
            (pod.clone(), "", false),
            (pod, "/host", true),
        ] {
            assert_eq!(has_kernels_dev(mounts.as_bytes(), root), expected, "{root} in {mounts}");
        }
    }
}
