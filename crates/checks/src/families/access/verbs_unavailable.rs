use fabricwatch_model::device::Device;
use fabricwatch_model::programs::{Access, Demand, Missing, VerbsAccess};

use crate::prelude::*;

pub const CHECK: Check = Check {
    id: "verbs_unavailable",
    title: "A port is active, but programs cannot open its device",
    severity: Status::Warning,
    about: About::Other,
    main_source: sources::VERBS_ACCESS,
    other_sources: &[sources::PORTS, &[sources::QUEUE_PAIRS, sources::LISTENERS]],
    hold: Duration::from_secs(30),
    explained_by: &["device_missing", "device_fault"],
    settings: &[],
    runbook: Runbook {
        meaning: "The port is active, but programs cannot use RDMA on it. One of these three things is \
            missing, and the finding says which:\n\n\
            - the kernel module `ib_uverbs`,\n\
            - the device's node in `/dev/infiniband`, or\n\
            - the provider, which is the library for this kind of adapter.\n\n\
            How it is reported depends on what the host is used for:\n\n\
            - It is a warning if a program uses RDMA here, or if MPI, UCX, Slurm, PBS or GPUDirect is \
            installed.\n\
            - Otherwise, it is only a note if the kernel uses RDMA here, for example for NFS or NVMe. The \
            kernel needs none of the three.\n\
            - If nothing uses RDMA yet, it is a warning when a test program such as `ibv_devinfo` is \
            installed.\n\n\
            fabricwatch checks this by reading the host's files. If it runs in a container or sandbox with \
            its own `/dev`, it can check only the module, unless `--path.rootfs` shows it the host. It \
            does not look into other containers, and does not notice a provider that was built for another \
            version of libibverbs.",
        impact: "Programs find no RDMA device, although `ibstat` and `rdma link` show an active port. MPI and NCCL \
            then fail, or use TCP without a warning and run many times slower.",
        diagnose: "ibv_devinfo -l                               # the devices that programs can see\n\
            grep . /sys/class/infiniband_verbs/*/ibdev   # nothing here: ib_uverbs is not loaded\n\
            ls -l /dev/infiniband /etc/libibverbs.d",
        fix: "Repair the part that the finding names:\n\n\
            - **Module:** run `modprobe ib_uverbs`. To load it at each boot, install `rdma-core`, or name \
            the module in a file in `/etc/modules-load.d`. Recent kernels load it on demand, unless \
            `/etc/modprobe.d` forbids that.\n\
            - **Device node:** run the `mknod` command from the finding. Then find out what removed the \
            node, because the kernel creates it at each boot.\n\
            - **Provider:** install `ibverbs-providers` on Debian and Ubuntu, or reinstall `libibverbs` on \
            Red Hat. If you use a vendor's driver package, take both libibverbs and the provider from that \
            package.",
    },
    skip_reason: crate::check::NOTHING_TO_SAY,
    observe: None,
    judge,
};

const SANDBOXED: &str = "fabricwatch's container or sandbox has its own /dev; --path.rootfs can show the \
    host's";

fn judge(cx: &Context, out: &mut Verdicts) {
    let access = cx.snapshot.samples.read::<VerbsAccess>("");
    for device in cx.snapshot.devices.iter().filter(|device| !device.location.kind.is_derived()) {
        if !cx.snapshot.ports_of(device).any(|view| view.is_physical() && view.port.is_active()) {
            super::keep_fault(cx, out, device.into(), crate::families::links::PORT_DOWN);
            continue;
        }
        if let Reading::Absent(reason) = &access {
            super::keep_fault(cx, out, device.into(), reason);
            continue;
        }
        let Some(access) = out.need(device, access.clone()) else { continue };
        match access.devices.get(&device.name) {
            Some(Access::Ready { node, provider: Some(provider) }) => {
                out.ok(device, format!("Programs have {node} and the {provider} provider"));
            }
            Some(Access::Ready { node, provider: None }) => {
                out.ok(device, format!("Programs have {node}; the provider library was not checked"));
            }
            Some(Access::KernelOnlyDriver) => _ = out.ok(device, "The driver offers RDMA to the kernel only"),
            Some(Access::NoLibrary) => {
                out.ok(device, "The device node exists. Programs must bring their own libibverbs");
            }
            Some(Access::Sandboxed) => out.skip(device, SANDBOXED),
            Some(Access::Lacks(missing)) => report(cx, out, device, missing, &access.demand),
            None => out.skip(device, "it has not been read yet"),
        }
    }
}

fn report(cx: &Context, out: &mut Verdicts, device: &Device, missing: &Missing, demand: &Demand) {
    let (problem, remedy) = describe(missing);
    let kernel_uses_rdma = cx.snapshot.devices.iter().any(super::is_used_by_the_kernel);
    // A program in a container needs the host's module and node, but brings its own libraries.
    let containers_need_it = matches!(missing, Missing::Module | Missing::Node { .. });
    let installed = |path: &String| format!("{path} is installed");
    let running = containers_need_it && cx.snapshot.devices.iter().any(super::is_used_by_a_program);
    let sign = (running.then(|| "programs use RDMA on this host".to_owned()))
        .or_else(|| demand.job_software.as_ref().map(installed))
        .or_else(|| (containers_need_it && demand.gpu_direct).then(|| "GPUDirect is loaded".into()))
        .or_else(|| demand.tool.as_ref().filter(|_| !kernel_uses_rdma).map(installed));
    let summary = format!("Programs cannot open the device: {problem}");
    let verdict = match sign {
        Some(sign) => out.warning(device, summary).with("needed_because", sign),
        None if kernel_uses_rdma => {
            out.note(device, format!("{summary}. Only the kernel uses RDMA here, and it does not need that"))
        }
        None if demand.library => out.note(device, format!("{summary}. No program here seems to need it")),
        None => {
            out.ok(device, format!("No RDMA program is installed, so it does not matter that {problem}"));
            return;
        }
    };
    verdict.fix(remedy);
    match missing {
        _ if verdict.note => {}
        Missing::Module => _ = verdict.affects("every device of this host"),
        Missing::Node { .. } => _ = verdict.affects("/dev/infiniband"),
        Missing::Provider(name) | Missing::ProviderEntry(name) => {
            verdict.affects(format!("every {name} device"));
        }
    }
}

/// What is missing, and how to get it.
fn describe(missing: &Missing) -> (String, String) {
    match missing {
        Missing::Module => (
            "the kernel module ib_uverbs is not loaded".into(),
            "Run `modprobe ib_uverbs`. To load it at each boot, name it in a file in /etc/modules-load.d.".into(),
        ),
        Missing::Node { path, number } => {
            let remedy = match number {
                Some((major, minor)) => format!(
                    "Create it again with `mkdir -p /dev/infiniband && mknod -m 666 {} c {major} {minor}`, \
                     and find out what removed it.",
                    shell(path)
                ),
                None => "Reload the adapter's driver or reboot, and the kernel creates it again.".into(),
            };
            (format!("its device node {path} is missing"), remedy)
        }
        Missing::Provider(name) => (
            format!("the {name} provider library of libibverbs is not installed"),
            "Install ibverbs-providers (Debian, Ubuntu) or reinstall libibverbs (Red Hat). With a vendor's driver \
             package, take both from that package. `ibv_devinfo -l` should then list the device."
                .into(),
        ),
        Missing::ProviderEntry(name) => (
            format!("no file in /etc/libibverbs.d tells libibverbs to load the {name} provider"),
            format!("Run `mkdir -p /etc/libibverbs.d && echo driver {name} > /etc/libibverbs.d/{name}.driver`."),
        ),
    }
}
